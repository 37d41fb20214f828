import type { ResourceGroup } from '../../api/kueue/index.ts';
import { amountOrZero, type Quantity } from '../../api/quantity.ts';

/** A flavor and a resource, as `flavor/resource`. A flavor's name has no slash. */
export type FlavorResource = string;
export type Usage = Map<FlavorResource, number>;

/** A string that is built anew has to be hashed anew, at every look-up of a cell. */
const flavorResources = new Map<string, Map<string, FlavorResource>>();
const MAX_NAMES = 4096;

export function flavorResourceOf(flavor: string, resource: string): FlavorResource {
  const known = flavorResources.get(flavor)?.get(resource);
  if (known) return known;
  if (flavorResources.size >= MAX_NAMES || (flavorResources.get(flavor)?.size ?? 0) >= MAX_NAMES)
    flavorResources.clear();
  const flavorResource = `${flavor}/${resource}`;
  flavorResources.set(
    flavor,
    (flavorResources.get(flavor) ?? new Map<string, FlavorResource>()).set(resource, flavorResource),
  );
  return flavorResource;
}

export function splitFlavorResource(flavorResource: FlavorResource): [flavor: string, resource: string] {
  const slash = flavorResource.indexOf('/');
  return [flavorResource.slice(0, slash), flavorResource.slice(slash + 1)];
}

export interface Quota {
  readonly nominal: number;
  readonly borrowingLimit: number;
  readonly lendingLimit: number;
}

const NO_QUOTA: Quota = { nominal: 0, borrowingLimit: Infinity, lendingLimit: Infinity };

export function quotasOf(groups: readonly ResourceGroup[] = []): Map<FlavorResource, Quota> {
  const quotas = new Map<FlavorResource, Quota>();
  for (const flavor of groups.flatMap(({ flavors }) => flavors)) {
    for (const { name, nominalQuota, borrowingLimit, lendingLimit } of flavor.resources) {
      const read = (quantity: Quantity = Infinity): number =>
        quantity === Infinity ? quantity : amountOrZero(name, quantity);
      const quota = {
        nominal: read(nominalQuota),
        borrowingLimit: read(borrowingLimit),
        lendingLimit: read(lendingLimit),
      };
      quotas.set(flavorResourceOf(flavor.name, name), quota);
    }
  }
  return quotas;
}

/** The account of one resource of one flavor, in one ClusterQueue or cohort. */
export class QuotaCell {
  readonly node: QuotaNode;
  readonly flavorResource: FlavorResource;
  readonly parent: QuotaCell | undefined;
  readonly own: Quota;
  /** The nominal quota, plus what the children lend. */
  quota = 0;
  /** A queue's reservations; for a cohort, what its children use beyond what they keep back. */
  used = 0;

  constructor(node: QuotaNode, flavorResource: FlavorResource, own: Quota, parent: QuotaCell | undefined) {
    this.node = node;
    this.flavorResource = flavorResource;
    this.own = own;
    this.parent = parent;
    if (own.nominal !== 0) this.#grow(own.nominal);
  }

  /** The part of the quota that is never lent. */
  get kept(): number {
    return Math.max(0, this.quota - this.own.lendingLimit);
  }

  /** What could be taken now, by borrowing if need be. It is negative after quota was lowered. */
  get available(): number {
    if (!this.parent) return this.quota - this.used;
    return Math.min(this.#keptUnused + this.parent.available, this.quota + this.own.borrowingLimit - this.used);
  }

  /** What could be taken if the whole tree were idle. */
  get ceiling(): number {
    if (!this.parent) return this.quota;
    return Math.min(this.kept + this.parent.ceiling, this.quota + this.own.borrowingLimit);
  }

  get isBorrowing(): boolean {
    return this.used > this.quota;
  }

  charge(amount: number): void {
    const before = Math.max(0, this.used - this.kept);
    this.used += amount;
    this.parent?.charge(Math.max(0, this.used - this.kept) - before);
  }

  /** The lowest cell on the way to the root that could take this much more without borrowing. */
  holder(amount: number): QuotaCell | undefined {
    if (this.used + amount <= this.quota) return this;
    return this.parent?.holder(amount - this.#keptUnused);
  }

  /** How far up the tree a request reaches: 0 within the queue's own quota. */
  borrowLevel(amount: number): number {
    return (this.holder(amount)?.node ?? this.node.root).height;
  }

  get #keptUnused(): number {
    return Math.max(0, this.kept - this.used);
  }

  #grow(amount: number): void {
    const lent = Math.min(this.quota, this.own.lendingLimit);
    this.quota += amount;
    if (this.parent) this.parent.#grow(Math.min(this.quota, this.own.lendingLimit) - lent);
  }
}

/** A ClusterQueue or a cohort. A whole tree must be built before anything is charged to it. */
export class QuotaNode {
  readonly name: string;
  readonly parent: QuotaNode | undefined;
  readonly root: QuotaNode;
  /** From the root down to this node. */
  readonly path: readonly QuotaNode[];
  readonly children: QuotaNode[] = [];
  readonly cells = new Map<FlavorResource, QuotaCell>();
  readonly weight: number;
  /** 0 for a ClusterQueue, 1 for a cohort of ClusterQueues, and so on. */
  height = 0;

  constructor(name: string, parent: QuotaNode | undefined, quotas: ReadonlyMap<FlavorResource, Quota>, weight: number) {
    this.name = name;
    this.parent = parent;
    this.root = parent?.root ?? this;
    this.path = [...(parent?.path ?? []), this];
    this.weight = weight;
    parent?.children.push(this);
    for (let above = parent, height = 1; above && above.height < height; above = above.parent) above.height = height++;
    for (const [flavorResource, quota] of quotas) this.#open(flavorResource, quota);
  }

  /** For one that the node neither lists nor has been charged for, it gives an empty cell that is not kept. */
  cell(flavorResource: FlavorResource): QuotaCell {
    return (
      this.cells.get(flavorResource) ?? new QuotaCell(this, flavorResource, NO_QUOTA, this.parent?.cell(flavorResource))
    );
  }

  /** The cell that is kept and charged. What is reserved counts even where the node lists no quota. */
  #open(flavorResource: FlavorResource, own = NO_QUOTA): QuotaCell {
    let cell = this.cells.get(flavorResource);
    if (!cell) {
      cell = new QuotaCell(this, flavorResource, own, this.parent ? this.parent.#open(flavorResource) : undefined);
      this.cells.set(flavorResource, cell);
    }
    return cell;
  }

  /** The cells that have too little left. */
  shortOf(usage: Usage): QuotaCell[] {
    const short: QuotaCell[] = [];
    for (const [flavorResource, amount] of usage) {
      const cell = this.cell(flavorResource);
      if (amount > 0 && amount > cell.available) short.push(cell);
    }
    return short;
  }

  charge(usage: ReadonlyMap<FlavorResource, number>, sign: 1 | -1): void {
    for (const [flavorResource, amount] of usage) this.#open(flavorResource).charge(sign * amount);
  }

  get isBorrowing(): boolean {
    for (const cell of this.cells.values()) if (cell.isBorrowing) return true;
    return false;
  }

  /** Answers a question as if this usage had come, or gone. */
  charged<T>(usage: ReadonlyMap<FlavorResource, number>, sign: 1 | -1, ask: () => T): T {
    this.charge(usage, sign);
    try {
      return ask();
    } finally {
      this.charge(usage, sign > 0 ? -1 : 1);
    }
  }
}

export function addUsage(total: Usage, usage: ReadonlyMap<FlavorResource, number>, sign: 1 | -1 = 1): Usage {
  for (const [flavorResource, amount] of usage)
    total.set(flavorResource, (total.get(flavorResource) ?? 0) + sign * amount);
  return total;
}

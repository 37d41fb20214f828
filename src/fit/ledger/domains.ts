import { type Labels, own } from '../../api/meta.ts';
import type { Address } from '../model/shape.ts';
import { BoundedCache } from './bounded-cache.ts';
import type { Ledger, NodeInfo } from './ledger.ts';

const MAX_CACHED = 64;

/** The work for each node of reading its labels and sorting it in, and for each of its levels of building a tree. */
const SORT_WORK = 60;
const BUILD_WORK = 3;

export interface Domain {
  /** Its place in the order of the tree, which is that of the values. */
  readonly id: number;
  readonly depth: number;
  /** The value of its own level's label. The root has none. */
  readonly value: string;
  readonly children: Domain[];
  /** The indexes of all its nodes. */
  readonly nodes: number[];
}

/** A node that has every level's label. */
interface Member {
  readonly index: number;
  readonly values: readonly string[];
  /** The values and the node's name, which give the order of the tree. */
  readonly key: string;
}

/** The nodes that have every level's label, grouped by those labels. It never changes. */
export class DomainTree {
  readonly root: Domain = { id: 0, depth: 0, value: '', children: [], nodes: [] };
  /** The number of domains. */
  readonly size: number = 1;
  #order: Map<number, number> | undefined;

  constructor(sorted: readonly Member[]) {
    for (const { index, values } of sorted) {
      let parent = this.root;
      parent.nodes.push(index);
      for (const value of values) {
        let domain = parent.children.at(-1);
        if (domain?.value === value) domain.nodes.push(index);
        else {
          domain = { id: this.size++, depth: parent.depth + 1, value, children: [], nodes: [index] };
          parent.children.push(domain);
        }
        parent = domain;
      }
    }
  }

  /** By node index, its place in the order of the tree. */
  get order(): ReadonlyMap<number, number> {
    this.#order ??= new Map(this.root.nodes.map((index, place) => [index, place]));
    return this.#order;
  }

  find(values: readonly string[]): Domain | undefined {
    return values.reduce<Domain | undefined>((parent, value) => parent && childOf(parent, value), this.root);
  }
}

function childOf({ children }: Domain, value: string): Domain | undefined {
  let [low, high] = [0, children.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((children[middle] as Domain).value < value) low = middle + 1;
    else high = middle;
  }
  return children[low]?.value === value ? children[low] : undefined;
}

/** A tree, and what it takes to make the next one without reading every node again. */
interface Cached {
  version: number;
  tree: DomainTree;
  sorted: Member[];
  readonly byIndex: (Member | undefined)[];
}

/** A tree of the Ready nodes for each list of levels in use, kept until a node joins it, leaves it or moves in it. */
export class Domains {
  readonly #ledger: Ledger;
  readonly #cache = new BoundedCache<Cached>(MAX_CACHED);
  readonly #includes: (node: NodeInfo) => boolean;

  constructor(ledger: Ledger, includes: (node: NodeInfo) => boolean = ({ isReady }) => isReady) {
    this.#ledger = ledger;
    this.#includes = includes;
  }

  of(levels: readonly string[]): DomainTree {
    const key = domainKey(levels);
    const cached =
      this.#cache.get(key) ??
      this.#cache.add(key, { version: -Infinity, tree: new DomainTree([]), sorted: [], byIndex: [] });
    if (cached.version !== this.#ledger.nodesVersion) this.#refresh(cached, levels);
    return cached.tree;
  }

  nodesAt({ levels, values }: Address): readonly number[] {
    return this.of(levels).find(values)?.nodes ?? [];
  }

  #refresh(cached: Cached, levels: readonly string[]): void {
    const { byIndex } = cached;
    const { budget, nodesVersion } = this.#ledger;
    const arrived: Member[] = [];
    let hasChanged = false;
    for (const node of this.#ledger.changedSince(cached.version)) {
      budget.count(SORT_WORK);
      const values = node.present && this.#includes(node) ? valuesAt(node.labels, levels) : undefined;
      const member = values && { index: node.index, values, key: `${domainKey(values)} ${node.name}` };
      if (member?.key === byIndex[node.index]?.key) continue;
      hasChanged = true;
      byIndex[node.index] = member;
      if (member) arrived.push(member);
    }
    cached.version = nodesVersion;
    if (!hasChanged) return;
    // Those that stay are in order already, which the sort makes use of.
    const staying = cached.sorted.filter((member) => byIndex[member.index] === member);
    cached.sorted = staying.concat(arrived).sort((a, b) => (a.key < b.key ? -1 : 1));
    cached.tree = new DomainTree(cached.sorted);
    budget.count(BUILD_WORK * (levels.length + 1) * cached.sorted.length);
  }
}

/** Undefined if a label is missing. */
export function valuesAt(labels: Labels | undefined, levels: readonly string[]): string[] | undefined {
  const values = levels.map((level) => own(labels, level));
  return values.every((value) => value !== undefined) ? values : undefined;
}

/** A space sorts before anything that a label can hold, so a domain's keys stay together. */
export function domainKey(values: readonly string[]): string {
  return values.map((value) => `${value} `).join('');
}

/** The domains at a depth below this one, or itself if it is that deep. */
export function domainsAt(domain: Domain, depth: number): Domain[] {
  return domain.depth >= depth ? [domain] : domain.children.flatMap((child) => domainsAt(child, depth));
}

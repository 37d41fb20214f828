import { trueCondition } from '../../api/conditions.ts';
import type { Node, Taint } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import { type Amounts, amountsOf } from '../../api/quantity.ts';
import { Budget } from '../model/budget.ts';
import type { PodShape } from '../model/shape.ts';
import { Directory } from './directory.ts';
import { Room } from './room.ts';

/** Something that takes room on a node: a bound pod, a reserved slot or a pod of a what-if. */
export interface Occupant {
  readonly node: string;
  readonly shape: PodShape;
  /** How many alike pods it stands for, if more than one. Pods with volumes or host ports are never taken together. */
  readonly pods?: number | undefined;
  /** It stays whatever leaves: a DaemonSet or static pod. */
  readonly permanent?: boolean;
  /** A foreign pod of negative priority, which kube-scheduler may preempt. */
  readonly placeholder?: boolean;
  readonly terminating?: boolean;
  /** When a terminating pod's grace period ends. */
  readonly endsBy?: number | undefined;
  /** The key of the Workload that it belongs to. */
  readonly workload?: string | undefined;
  /** Room that a waiting Workload has first call on. */
  readonly isClaim?: boolean;
  /** A slot's hold, which no bound pod fills. */
  readonly promised?: boolean;
}

export interface NodeInfo {
  readonly name: string;
  readonly index: number;
  readonly occupants: Set<Occupant>;
  /** False while pods name a node that is not, or no longer, in the cluster. */
  present: boolean;
  labels: Labels;
  taints: readonly Taint[];
  unschedulable: boolean;
  /** No filter reads this. It decides only whether the node is part of a Topology. */
  isReady: boolean;
  allocatable: Amounts;
  /** Devices that are unhealthy count here, and not in what is allocatable. No filter reads this. */
  capacity: Amounts;
  /** The ledger's `nodesVersion` when any of the above last changed. */
  version: number;
}

/** Past this, taking a request back out of a floating-point sum may not restore it, so the node is recounted. */
const EXACT_AMOUNT = 2 ** 44;

/** The nodes and whatever takes room on them. Flavors share nodes, so there is one ledger. */
export class Ledger {
  /** Room as it is. */
  readonly room = new Room();
  /** Room as it would be with only permanent occupants. */
  readonly floor = new Room();
  readonly placeholders = new Set<Occupant>();
  readonly terminating = new Set<Occupant>();
  readonly withVolumes = new Set<Occupant>();
  readonly directory = new Directory(() => this.nodes.values().flatMap((node) => node.occupants));
  /** By index. An entry that is not `present` is no node. */
  readonly nodes: NodeInfo[] = [];
  readonly #byName = new Map<string, NodeInfo>();
  readonly #spareIndexes: number[] = [];
  /** What the present question may still spend. Every part of the engine draws on it. */
  budget = new Budget(Infinity);
  #nodesVersion = 0;
  #ranks: Int32Array | undefined;

  /** Rises whenever a node comes, goes or changes in a way that a filter could see. */
  get nodesVersion(): number {
    return this.#nodesVersion;
  }

  /** By index, each node's place in the order of names. Ties are broken by it, so that a rebuild decides alike. */
  get ranks(): Int32Array {
    if (this.#ranks) return this.#ranks;
    const ranks = new Int32Array(this.nodes.length);
    const byName = this.nodes.filter(({ present }) => present).sort((a, b) => (a.name < b.name ? -1 : 1));
    for (const [rank, { index }] of byName.entries()) ranks[index] = rank;
    this.#ranks = ranks;
    return ranks;
  }

  node(name: string): NodeInfo | undefined {
    const info = this.#byName.get(name);
    return info?.present ? info : undefined;
  }

  /** Returns whether anything changed that a filter could see, which a heartbeat does not. */
  setNode(node: Node): boolean {
    const next = {
      present: true,
      labels: node.metadata.labels ?? {},
      taints: (node.spec?.taints ?? []).map(({ key, value, effect }) => ({ key, value, effect })),
      unschedulable: node.spec?.unschedulable ?? false,
      isReady: trueCondition(node.status?.conditions, 'Ready') !== undefined,
      allocatable: amountsOf(node.status?.allocatable),
      capacity: amountsOf(node.status?.capacity),
    };
    const info = this.#entry(node.metadata.name);
    if (fingerprint(info) === fingerprint(next)) return false;
    if (!info.present) this.#ranks = undefined;
    Object.assign(info, next, { version: ++this.#nodesVersion });
    if (this.#recount(info)) for (const other of this.#byName.values()) this.#recount(other);
    return true;
  }

  deleteNode(name: string): void {
    const info = this.node(name);
    if (!info) return;
    Object.assign(info, { present: false, version: ++this.#nodesVersion });
    this.#dropIfUnused(info);
  }

  add(occupant: Occupant): void {
    const info = this.#entry(occupant.node);
    info.occupants.add(occupant);
    if (occupant.placeholder) this.placeholders.add(occupant);
    if (occupant.shape.spec.volumes) this.withVolumes.add(occupant);
    if (occupant.terminating) this.terminating.add(occupant);
    this.directory.add(occupant);
    this.#charge(info, occupant, 1);
  }

  /** Returns whether it was there. */
  remove(occupant: Occupant): boolean {
    const info = this.#byName.get(occupant.node);
    if (!info?.occupants.delete(occupant)) return false;
    this.placeholders.delete(occupant);
    this.withVolumes.delete(occupant);
    this.terminating.delete(occupant);
    this.directory.delete(occupant);
    this.#charge(info, occupant, -1);
    for (const amount of occupant.shape.requests.values()) {
      if (amount * (occupant.pods ?? 1) > EXACT_AMOUNT) this.#recount(info);
    }
    this.#dropIfUnused(info);
    return true;
  }

  /** Answers a question on this budget. If that runs out, it throws OutOfWork and leaves the ledger as it was. */
  within<T>(budget: Budget, ask: () => T): T {
    const outer = this.budget;
    this.budget = budget;
    try {
      return ask();
    } finally {
      this.budget = outer;
    }
  }

  /** Answers a question as if these occupants had left. */
  without<T>(occupants: Iterable<Occupant>, ask: () => T): T {
    const lifted = [...occupants].filter((occupant) => this.remove(occupant));
    try {
      return ask();
    } finally {
      for (const occupant of lifted) this.add(occupant);
    }
  }

  /** Answers a question as if these occupants had come. */
  with<T>(occupants: readonly Occupant[], ask: () => T): T {
    for (const occupant of occupants) this.add(occupant);
    try {
      return ask();
    } finally {
      for (const occupant of occupants) this.remove(occupant);
    }
  }

  #charge({ index }: NodeInfo, { shape, permanent, pods = 1 }: Occupant, sign: 1 | -1): void {
    this.room.charge(index, shape.requests, sign * pods);
    if (permanent) this.floor.charge(index, shape.requests, sign * pods);
  }

  /** Returns whether the node brought a new resource, which pods on other nodes may already be asking for. */
  #recount(info: NodeInfo): boolean {
    this.floor.reset(info.index, info.allocatable);
    const isNew = this.room.reset(info.index, info.allocatable);
    for (const occupant of info.occupants) this.#charge(info, occupant, 1);
    return isNew;
  }

  #entry(name: string): NodeInfo {
    const known = this.#byName.get(name);
    if (known) return known;
    const info: NodeInfo = {
      name,
      index: this.#spareIndexes.pop() ?? this.nodes.length,
      occupants: new Set(),
      present: false,
      labels: {},
      taints: [],
      unschedulable: false,
      isReady: false,
      allocatable: new Map(),
      capacity: new Map(),
      version: this.#nodesVersion,
    };
    this.nodes[info.index] = info;
    this.#byName.set(name, info);
    this.#recount(info);
    return info;
  }

  #dropIfUnused(info: NodeInfo): void {
    if (info.present || info.occupants.size > 0) return;
    this.#byName.delete(info.name);
    this.#spareIndexes.push(info.index);
  }
}

function fingerprint(node: Omit<NodeInfo, 'name' | 'index' | 'occupants' | 'version'>): string {
  return JSON.stringify([
    node.present,
    node.labels,
    node.taints,
    node.unschedulable,
    node.isReady,
    [...node.allocatable],
    [...node.capacity],
  ]);
}

import { trueCondition } from '../../api/conditions.ts';
import type { Node } from '../../api/core.ts';
import { amountsOf } from '../../api/quantity.ts';
import { isScaleDownCandidate } from '../../api/scale-down.ts';
import { Budget } from '../model/budget.ts';
import type { PodShape } from '../model/shape.ts';
import { Directory } from './directory.ts';
import { type Layer, LayeredSet } from './layer.ts';
import { LedgerNode, type NodeInfo } from './node-info.ts';
import { Room } from './room.ts';

/** Something that takes room on a node: a bound pod, a reserved slot or a pod of a what-if. */
export interface Occupant {
  readonly node: string;
  readonly shape: PodShape;
  /** How many alike pods it stands for, if more than one. */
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
  /** It is room of a pending reservation. */
  readonly isPending?: boolean;
  /** It is a slot that no bound pod fills yet. */
  readonly promised?: boolean;
}

export type { NodeInfo };

/** The work of adding or removing one occupant, and of showing, hiding or emptying on one node. */
const CHANGE_WORK = 10;
const TOGGLE_WORK = 3;
/** The work for each node of sorting names that are nearly in order. */
const RANK_WORK = 8;

/** Past this, taking a request back out of a floating-point sum may not restore it, so the node is recounted. */
const EXACT_AMOUNT = 2 ** 44;

/** The nodes and whatever takes room on them. Flavors share nodes, so there is one ledger. */
export class Ledger {
  /** Room as it is. */
  readonly room = new Room();
  /** Room as it would be with only permanent occupants. */
  readonly floor = new Room();
  readonly terminating = new Set<Occupant>();
  #placeholders = new Set<Occupant>();
  #isEmptying = false;
  readonly #withVolumes = new LayeredSet();
  readonly #layerOf = new Map<Occupant, Layer>();
  readonly #nodes: LedgerNode[] = [];
  /** By index. One that is not `present` is no node. */
  readonly nodes: readonly NodeInfo[] = this.#nodes;
  readonly directory = new Directory({
    nodes: this.#nodes,
    budget: (): Budget => this.budget,
    isHidden: (occupant) => this.#layerOf.get(occupant)?.isVisible === false || this.#isEmptiedOut(occupant),
  });
  readonly #byName = new Map<string, LedgerNode>();
  readonly #spareIndexes: number[] = [];
  /** What the present question may still spend. Every part of the engine draws on it. */
  budget = new Budget(Infinity);
  #nodesVersion = 0;
  /** The node that each of the latest versions changed, the oldest first. */
  #changes: NodeInfo[] = [];
  #ranks: Int32Array | undefined;
  /** As it was when the ranks were last worked out, and then the nodes that have come since. */
  #inNameOrder = new Set<NodeInfo>();

  /** Rises whenever a node comes, goes or changes in a way that a filter could see. */
  get nodesVersion(): number {
    return this.#nodesVersion;
  }

  /** By index, each node's place in the order of names. Ties are broken by it, so that a rebuild decides alike. */
  get ranks(): Int32Array {
    if (this.#ranks) return this.#ranks;
    const ranks = new Int32Array(this.nodes.length);
    const byName = [...this.#inNameOrder].sort((a, b) => (a.name < b.name ? -1 : 1));
    this.#inNameOrder = new Set(byName);
    this.budget.count(RANK_WORK * byName.length);
    for (const [rank, { index }] of byName.entries()) ranks[index] = rank;
    this.#ranks = ranks;
    return ranks;
  }

  get withVolumes(): ReadonlySet<Occupant> {
    const { shown } = this.#withVolumes;
    return this.#isEmptying ? this.#lessEmptiedOut(shown) : shown;
  }

  get placeholders(): ReadonlySet<Occupant> {
    return this.#placeholders;
  }

  /** Takes time for each node that the layer has occupants on, however many they are. */
  show(layer: Layer, isShown: boolean): void {
    if (layer.isShown === isShown) return;
    this.budget.count((TOGGLE_WORK + this.#widthWork) * layer.taken.size);
    this.room.toggle(layer);
  }

  /** The record at each index where a node has come, gone or changed since `nodesVersion` was this. It may name more. */
  changedSince(version: number): readonly NodeInfo[] {
    const count = this.#nodesVersion - version;
    if (count > this.#changes.length) return this.nodes;
    const indexes = new Set(this.#changes.slice(this.#changes.length - count).map(({ index }) => index));
    return Array.from(indexes, (index) => this.nodes[index] as NodeInfo);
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
    const info = this.#recordOf(node.metadata.name);
    if (fingerprint(info) === fingerprint(next)) return false;
    if (!info.present) this.#ranks = undefined;
    this.#inNameOrder.add(info);
    Object.assign(info, next);
    this.room.setLastResort(info.index, isScaleDownCandidate(info.taints));
    this.#changed(info);
    if (this.#recount(info)) for (const other of this.#byName.values()) this.#recount(other);
    return true;
  }

  deleteNode(name: string): void {
    const info = this.#byName.get(name);
    if (!info?.present) return;
    info.present = false;
    this.room.setLastResort(info.index, false);
    this.#inNameOrder.delete(info);
    this.#changed(info);
    this.#dropIfUnused(info);
  }

  /** An occupant in a layer counts only while that is shown. It is never permanent, a placeholder or terminating. */
  add(occupant: Occupant, layer?: Layer): void {
    const info = this.#recordOf(occupant.node);
    if (info.contents.layerOf(occupant)) throw new Error(`an occupant of node ${info.name} is in a layer already`);
    info.contents.add(occupant, layer);
    if (layer) this.#layerOf.set(occupant, layer);
    if (occupant.placeholder) this.#placeholders.add(occupant);
    if (occupant.shape.spec.volumes) this.#withVolumes.add(occupant, layer);
    if (occupant.terminating) this.terminating.add(occupant);
    this.directory.add(occupant);
    this.#charge(info, occupant, 1, layer);
  }

  /** Whether it is there, and in no layer. */
  has(occupant: Occupant): boolean {
    return this.#byName.get(occupant.node)?.contents.hasPlain(occupant) === true;
  }

  /** Returns whether it was there, hidden or not. */
  remove(occupant: Occupant): boolean {
    const info = this.#byName.get(occupant.node);
    const layer = info?.contents.layerOf(occupant);
    if (!info?.contents.delete(occupant)) return false;
    if (occupant.placeholder) this.#placeholders.delete(occupant);
    if (occupant.shape.spec.volumes) this.#withVolumes.delete(occupant);
    if (occupant.terminating) this.terminating.delete(occupant);
    if (layer) this.#layerOf.delete(occupant);
    this.directory.delete(occupant);
    this.#charge(info, occupant, -1, layer);
    if (isHuge(occupant)) this.#recount(info);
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
    const lifted: Occupant[] = [];
    const layers: (Layer | undefined)[] = [];
    // The list may be one that removing changes.
    for (const occupant of [...occupants]) {
      const layer = this.#layerOf.get(occupant);
      if (!this.remove(occupant)) continue;
      lifted.push(occupant);
      layers.push(layer);
    }
    try {
      return ask();
    } finally {
      for (let i = 0; i < lifted.length; i++) this.add(lifted[i] as Occupant, layers[i]);
    }
  }

  /**
   * Answers a question as if all but the permanent occupants and those of layers had left these nodes. It takes no time
   * for each of them. The question must not empty nodes itself, or read `terminating`.
   */
  withEmptied<T>(nodes: readonly NodeInfo[], ask: () => T): T {
    const emptied = nodes.flatMap(({ name }) => this.#byName.get(name) ?? []);
    const layers = new Map(emptied.map(({ index, contents }) => [index, contents.layers]));
    const placeholders = this.#placeholders;
    this.budget.count(4 * (TOGGLE_WORK + this.#widthWork) * emptied.length);
    for (const node of emptied) node.isEmptied = true;
    this.#isEmptying = true;
    this.#placeholders = this.#lessEmptiedOut(placeholders);
    try {
      return this.room.withEmptied(this.floor, layers, ask);
    } finally {
      this.#placeholders = placeholders;
      this.#isEmptying = false;
      for (const node of emptied) node.isEmptied = false;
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

  /** Every change to a node reads all its columns, which counts where there are many. */
  get #widthWork(): number {
    return this.room.width >> 3;
  }

  #isEmptiedOut(occupant: Occupant): boolean {
    const node = this.#isEmptying ? this.#byName.get(occupant.node) : undefined;
    return node?.isEmptied === true && !node.keeps(occupant);
  }

  #lessEmptiedOut(occupants: ReadonlySet<Occupant>): Set<Occupant> {
    this.budget.count(TOGGLE_WORK * occupants.size);
    return new Set(occupants.values().filter((occupant) => !this.#isEmptiedOut(occupant)));
  }

  #charge({ index }: NodeInfo, { shape, permanent, pods = 1 }: Occupant, sign: 1 | -1, layer?: Layer): void {
    this.budget.count(CHANGE_WORK + this.#widthWork + shape.requests.size);
    this.room.charge(index, shape.requests, sign * pods, layer);
    if (permanent) this.floor.charge(index, shape.requests, sign * pods);
  }

  /** Returns whether the node brought a new resource, which pods on other nodes may already be asking for. */
  #recount(info: LedgerNode): boolean {
    this.floor.reset(info.index, info.allocatable);
    const isNew = this.room.reset(info.index, info.allocatable, info.contents.layers);
    for (const occupant of info.contents.all) this.#charge(info, occupant, 1, info.contents.layerOf(occupant));
    return isNew;
  }

  #changed(info: NodeInfo): void {
    info.version = ++this.#nodesVersion;
    // Whoever is further behind than there are nodes may as well look at them all.
    if (this.#changes.push(info) > 2 * this.nodes.length) this.#changes = this.#changes.slice(-this.nodes.length);
  }

  #recordOf(name: string): LedgerNode {
    const known = this.#byName.get(name);
    if (known) return known;
    const info = new LedgerNode(name, this.#spareIndexes.pop() ?? this.nodes.length);
    info.version = this.#nodesVersion;
    this.#nodes[info.index] = info;
    this.#byName.set(name, info);
    this.#recount(info);
    return info;
  }

  #dropIfUnused(info: LedgerNode): void {
    if (info.present || !info.contents.isEmpty) return;
    this.#byName.delete(info.name);
    this.#spareIndexes.push(info.index);
  }
}

function isHuge({ shape, pods = 1 }: Occupant): boolean {
  for (const amount of shape.requests.values()) if (amount * pods > EXACT_AMOUNT) return true;
  return false;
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

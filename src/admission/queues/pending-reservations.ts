import { Layer } from '../../fit/ledger/layer.ts';
import type { Ledger, Occupant } from '../../fit/ledger/ledger.ts';
import type { Placement, PodSetRequest } from '../../fit/model/shape.ts';
import type { Demand } from '../headroom/source.ts';
import type { Usage } from '../quota/quota-tree.ts';
import type { PodSetResources } from '../requests/pod-set-requests.ts';
import { timeLimitMs } from '../requests/time-limit.ts';
import type { EquivalenceClass } from './pending-queue.ts';
import { byPendingOrder } from './pending-queue.ts';
import type { ClusterQueueInfo } from './queue-info.ts';
import { byQueueOrder, type WorkloadInfo } from './workload-info.ts';

/** Quota and room that a waiting Workload has first call on. */
interface Reserved {
  /** The Workload's own. The reservation ends with it. */
  readonly eqClass: EquivalenceClass;
  readonly queue: ClusterQueueInfo;
  readonly usage: Usage;
  /** How far up the cohort tree it borrows. */
  readonly level: number;
  readonly room: readonly PodsOnNode[];
  /** Its other pods, for which headroom is kept. */
  readonly awaited?: readonly Demand[] | undefined;
}

/** A pod set's pods on one node. */
export interface PodsOnNode extends Occupant {
  /** Where each of them comes among all the pods of the gang. */
  readonly positions: readonly number[];
}

/** What a preemptor's victims are releasing. Nobody else may take it. */
export interface Nomination extends Reserved {
  readonly kind: 'nomination';
  readonly victims: readonly string[];
  /** For each resource group of each pod set, its flavor. */
  readonly flavors: readonly string[];
  /** With the counts that it is to get. */
  readonly podSets: readonly PodSetResources[];
}

/** Nodes that are kept for a long-waiting Workload as they drain. */
export interface Hold extends Reserved {
  readonly kind: 'hold';
  readonly since: number;
  /** When the nodes will have drained, going by their Workloads' time limits. */
  startsBy: number;
  /** The fewest occupants that have stood in its way so far, and since when. */
  blockers: number;
  progressedAt: number;
  expiresAt: number;
}

/** Quota that is kept for a StrictFIFO head that cannot reclaim, so that borrowers do not starve it. */
export interface Precedence extends Reserved {
  readonly kind: 'precedence';
}

export type PendingReservation = Nomination | Hold | Precedence;

/**
 * Pending reservations count only while they are enabled, that is, while decisions are being made. At other times they
 * would take the room of the slots of jobs that are already running. Their room stays in the ledger, each in a layer
 * within one for its kind, so enabling and disabling them takes time for each node but for no pod and no reservation.
 */
export class PendingReservations {
  readonly nominations = new Set<Nomination>();
  readonly holds = new Map<ClusterQueueInfo, Hold>();
  /** Set when a hold has ended or been restored, so that holds are looked at again. Whoever acts on that clears it. */
  needsHoldReview = false;
  readonly #byClass = new Map<EquivalenceClass, PendingReservation>();
  readonly #nominationsOf = new WeakMap<ClusterQueueInfo, Set<Nomination>>();
  /** The holds and precedences. */
  readonly #ranked = new Set<PendingReservation>();
  readonly #awaitingNodes = new Set<PendingReservation>();
  readonly #ledger: Ledger;
  readonly #layers = new Map<PendingReservation, Layer>();
  readonly #byKind = { nomination: new Layer(), hold: new Layer(), precedence: new Layer() };
  readonly #kindLayers = Object.values(this.#byKind);
  readonly #nodesEver = new Map<EquivalenceClass, Set<string>>();
  readonly #onEnd: (pendingReservation: PendingReservation, nodes: Iterable<string>) => void;

  constructor(ledger: Ledger, onEnd: (pendingReservation: PendingReservation, nodes: Iterable<string>) => void) {
    this.#ledger = ledger;
    this.#onEnd = onEnd;
  }

  get all(): Iterable<PendingReservation> {
    return this.#byClass.values();
  }

  of(eqClass: EquivalenceClass): PendingReservation | undefined {
    return this.#byClass.get(eqClass);
  }

  /**
   * What a revised reservation gives back is announced only when it ends: Workloads that woke each other with every
   * revision might never come to rest.
   */
  set(reservation: PendingReservation): void {
    const { eqClass, queue, room } = reservation;
    const old = this.#byClass.get(eqClass);
    if (old) this.#remove(old);
    const nodes = this.#nodesEver.get(eqClass) ?? new Set<string>();
    for (const { node } of room) nodes.add(node);
    this.#nodesEver.set(eqClass, nodes);
    this.#byClass.set(eqClass, reservation);
    if (reservation.kind === 'nomination') {
      this.nominations.add(reservation);
      this.#nominationsOf.set(queue, (this.#nominationsOf.get(queue) ?? new Set<Nomination>()).add(reservation));
    } else this.#ranked.add(reservation);
    if (reservation.kind === 'hold') this.holds.set(queue, reservation);
    if (reservation.awaited?.length) this.#awaitingNodes.add(reservation);
    const layer = new Layer(this.#byKind[reservation.kind]);
    this.#layers.set(reservation, layer);
    for (const occupant of room) this.#ledger.add(occupant, layer);
  }

  delete(eqClass: EquivalenceClass): void {
    const reservation = this.#byClass.get(eqClass);
    if (!reservation) return;
    this.#remove(reservation);
    this.needsHoldReview ||= reservation.kind === 'hold';
    this.#onEnd(reservation, this.#nodesEver.get(eqClass) ?? []);
    this.#nodesEver.delete(eqClass);
  }

  enable(): void {
    for (const layer of this.#kindLayers) this.#ledger.show(layer, true);
  }

  disable(): void {
    for (const layer of this.#kindLayers) this.#ledger.show(layer, false);
  }

  /** Answers a question as if these reservations did not exist. The question must not set or delete any. */
  without<T>(reservations: Iterable<PendingReservation>, ask: () => T): T {
    if (this.#byClass.size === 0) return ask();
    const hidden = this.#visibleLayersOf(reservations);
    for (const layer of hidden) this.#ledger.show(layer, false);
    try {
      return ask();
    } finally {
      for (const layer of hidden) this.#ledger.show(layer, true);
    }
  }

  get enabled(): PendingReservation[] {
    return [...this.all].filter((each) => this.#isEnabled(each));
  }

  /** The pods for which the enabled reservations keep headroom. */
  get awaited(): Demand[] {
    return [...this.#awaitingNodes].flatMap((each) => (this.#isEnabled(each) ? (each.awaited ?? []) : []));
  }

  get enabledNominations(): Nomination[] {
    return [...this.nominations].filter((nomination) => this.#isEnabled(nomination));
  }

  nominationsIn(queues: readonly ClusterQueueInfo[]): Nomination[] {
    const found: Nomination[] = [];
    if (this.nominations.size === 0) return found;
    for (const queue of queues) for (const nomination of this.#nominationsOf.get(queue) ?? []) found.push(nomination);
    return found;
  }

  /** The enabled nominations of these queues. They are not charged to the tree: their victims still are. */
  enabledNominationsIn(queues: readonly ClusterQueueInfo[]): Nomination[] {
    return this.nominationsIn(queues).filter((nomination) => this.#isEnabled(nomination));
  }

  /** The reservations whose quota is kept from a Workload because they rank ahead of it. It is never a reason to preempt. */
  ahead(queue: ClusterQueueInfo, info: WorkloadInfo, level: number): PendingReservation[] {
    if (this.#ranked.size === 0) return [];
    return [...this.#ranked].filter(
      (other) =>
        other.queue.quotaNode.root === queue.quotaNode.root &&
        this.#isEnabled(other) &&
        (other.kind === 'hold' || other.queue !== queue) &&
        (other.level - level || byQueueOrder(other.eqClass.head, info)) < 0,
    );
  }

  /** The layer of a kind stands for all of that kind's. */
  #visibleLayersOf(reservations: Iterable<PendingReservation>): Set<Layer> {
    const { nominations, holds } = this;
    const others = { nomination: nominations.size, hold: holds.size, precedence: this.#ranked.size - holds.size };
    const known = new Map<PendingReservation, Layer>();
    for (const reservation of reservations) {
      const layer = this.#layers.get(reservation);
      if (!layer || known.has(reservation)) continue;
      known.set(reservation, layer);
      others[reservation.kind]--;
    }
    const visible = new Set<Layer>();
    for (const [{ kind }, own] of known) {
      const layer = others[kind] === 0 ? this.#byKind[kind] : own;
      if (layer.isVisible) visible.add(layer);
    }
    return visible;
  }

  #isEnabled(reservation: PendingReservation): boolean {
    return this.#layers.get(reservation)?.isVisible === true;
  }

  #remove(reservation: PendingReservation): void {
    for (const occupant of reservation.room) this.#ledger.remove(occupant);
    this.#layers.delete(reservation);
    this.#awaitingNodes.delete(reservation);
    this.#byClass.delete(reservation.eqClass);
    if (reservation.kind === 'nomination') {
      this.nominations.delete(reservation);
      this.#nominationsOf.get(reservation.queue)?.delete(reservation);
    } else this.#ranked.delete(reservation);
    if (reservation.kind === 'hold') this.holds.delete(reservation.queue);
  }
}

/** The room that a gang takes, as one occupant for each pod set on each node. */
export function roomOf(gang: readonly PodSetRequest[], placement: Placement): PodsOnNode[] {
  const runs: PodsOnNode[] = [];
  let position = 0;
  for (const [index, { shape }] of gang.entries()) {
    const byNode = new Map<string, number[]>();
    for (const node of placement[index] ?? []) {
      if (!byNode.get(node)?.push(position)) byNode.set(node, [position]);
      position++;
    }
    for (const [node, positions] of byNode)
      runs.push({ node, shape, pods: positions.length, isPending: true, positions });
  }
  return runs;
}

/** One occupant for each pod, in the order of the placement. */
export function podsIn(room: readonly PodsOnNode[]): Occupant[] {
  const pods = new Array<Occupant>(room.reduce((sum, { positions }) => sum + positions.length, 0));
  for (const { node, shape, positions } of room) for (const position of positions) pods[position] = { node, shape };
  return pods;
}

/** A job that outranks the holder or borrows less is not held up, nor is one that will be over before the holder could start. */
export function mayUse(hold: Hold, eqClass: EquivalenceClass, level: number, now: number): boolean {
  const { priority, workload } = eqClass.head;
  const isAhead =
    priority > hold.eqClass.head.priority ||
    (eqClass.pendingQueue === hold.eqClass.pendingQueue && byPendingOrder(eqClass, hold.eqClass) < 0);
  return isAhead || level < hold.level || now + timeLimitMs(workload) <= hold.startsBy;
}

import type { Ledger, Occupant } from '../../fit/ledger/ledger.ts';
import type { Placement, PodSetRequest } from '../../fit/model/shape.ts';
import type { Usage } from '../quota/quota-tree.ts';
import type { PodSetResources } from '../requests/pod-set-requests.ts';
import { timeLimitMs } from '../requests/time-limit.ts';
import type { EquivalenceClass } from './pending-queue.ts';
import { byPendingOrder } from './pending-queue.ts';
import type { ClusterQueueInfo } from './queue-info.ts';
import { byQueueOrder, type WorkloadInfo } from './workload-info.ts';

/** Quota and room that a waiting Workload has first call on. */
interface Reserved {
  /** The Workload's own. The claim ends with it. */
  readonly eqClass: EquivalenceClass;
  readonly queue: ClusterQueueInfo;
  readonly usage: Usage;
  readonly level: number;
  readonly room: readonly Occupant[];
}

/** A preemptor's claim on what its victims are releasing. Nobody else may take it. */
export interface Nomination extends Reserved {
  readonly kind: 'nomination';
  readonly victims: readonly string[];
  /** For each need, its flavor. */
  readonly flavors: readonly string[];
  /** With the counts that it is to get. */
  readonly podSets: readonly PodSetResources[];
}

/** A long-waiting Workload's claim on nodes as they drain. */
export interface Hold extends Reserved {
  readonly kind: 'hold';
  /** When the nodes will have drained, going by their Workloads' time limits. */
  startsBy: number;
  /** The fewest occupants that have stood in its way so far, and since when. */
  blockers: number;
  progressedAt: number;
  expiresAt: number;
}

/** The claim of a StrictFIFO head that cannot reclaim, so that borrowers do not starve it. */
export interface Precedence extends Reserved {
  readonly kind: 'precedence';
}

export type PendingReservation = Nomination | Hold | Precedence;

/**
 * Claims count only while they are raised, that is, while decisions are being made.
 * At other times they would crowd out the slots of jobs that are already running.
 */
export class PendingReservations {
  readonly nominations = new Set<Nomination>();
  readonly holds = new Map<ClusterQueueInfo, Hold>();
  /** Set when a hold has ended or been restored, so that holds are looked at again. Whoever acts on that clears it. */
  needsHoldReview = false;
  readonly #byClass = new Map<EquivalenceClass, PendingReservation>();
  readonly #nominationsOf = new WeakMap<ClusterQueueInfo, Set<Nomination>>();
  readonly #raised = new Set<PendingReservation>();
  readonly #ledger: Ledger;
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
   * Only while claims are raised. What a revised claim gives back is announced only when the claim ends: claimants
   * that woke each other with every revision might never come to rest.
   */
  set(pendingReservation: PendingReservation): void {
    const old = this.#byClass.get(pendingReservation.eqClass);
    if (old) this.#remove(old);
    const nodes = this.#nodesEver.get(pendingReservation.eqClass) ?? new Set<string>();
    for (const { node } of pendingReservation.room) nodes.add(node);
    this.#nodesEver.set(pendingReservation.eqClass, nodes);
    this.#byClass.set(pendingReservation.eqClass, pendingReservation);
    if (pendingReservation.kind === 'nomination') {
      this.nominations.add(pendingReservation);
      this.#nominationsOf.set(
        pendingReservation.queue,
        (this.#nominationsOf.get(pendingReservation.queue) ?? new Set<Nomination>()).add(pendingReservation),
      );
    }
    if (pendingReservation.kind === 'hold') this.holds.set(pendingReservation.queue, pendingReservation);
    this.#raise(pendingReservation);
  }

  delete(eqClass: EquivalenceClass): void {
    const pendingReservation = this.#byClass.get(eqClass);
    if (!pendingReservation) return;
    this.#remove(pendingReservation);
    this.needsHoldReview ||= pendingReservation.kind === 'hold';
    this.#onEnd(pendingReservation, this.#nodesEver.get(eqClass) ?? []);
    this.#nodesEver.delete(eqClass);
  }

  raiseAll(): void {
    for (const pendingReservation of this.#byClass.values()) this.#raise(pendingReservation);
  }

  lowerAll(): void {
    for (const pendingReservation of this.#raised) this.#lower(pendingReservation);
  }

  /** Answers a question as if these claims did not exist. */
  without<T>(pendingReservations: Iterable<PendingReservation>, ask: () => T): T {
    const lowered = [...pendingReservations].filter((pendingReservation) => this.#lower(pendingReservation));
    try {
      return ask();
    } finally {
      for (const pendingReservation of lowered) this.#raise(pendingReservation);
    }
  }

  get raisedNominations(): Nomination[] {
    return [...this.nominations].filter((pendingReservation) => this.#raised.has(pendingReservation));
  }

  nominationsIn(queues: readonly ClusterQueueInfo[]): Nomination[] {
    return this.nominations.size === 0 ? [] : queues.flatMap((queue) => [...(this.#nominationsOf.get(queue) ?? [])]);
  }

  /** The raised nominations of these queues. They are not charged to the tree: their victims still are. */
  raisedIn(queues: readonly ClusterQueueInfo[]): Nomination[] {
    return this.nominationsIn(queues).filter((pendingReservation) => this.#raised.has(pendingReservation));
  }

  /** The claims whose quota is kept from a Workload because they rank ahead of it. It is never a reason to preempt. */
  ahead(queue: ClusterQueueInfo, info: WorkloadInfo, level: number): PendingReservation[] {
    if (this.#byClass.size === this.nominations.size) return [];
    return [...this.#raised].filter(
      (pendingReservation) =>
        pendingReservation.kind !== 'nomination' &&
        pendingReservation.queue.node.root === queue.node.root &&
        (pendingReservation.kind === 'hold' || pendingReservation.queue !== queue) &&
        (pendingReservation.level - level || byQueueOrder(pendingReservation.eqClass.head, info)) < 0,
    );
  }

  #remove(pendingReservation: PendingReservation): void {
    this.#lower(pendingReservation);
    this.#byClass.delete(pendingReservation.eqClass);
    if (pendingReservation.kind === 'nomination') {
      this.nominations.delete(pendingReservation);
      this.#nominationsOf.get(pendingReservation.queue)?.delete(pendingReservation);
    }
    if (pendingReservation.kind === 'hold') this.holds.delete(pendingReservation.queue);
  }

  #raise(pendingReservation: PendingReservation): void {
    if (this.#raised.has(pendingReservation)) return;
    this.#raised.add(pendingReservation);
    for (const occupant of pendingReservation.room) this.#ledger.add(occupant);
  }

  #lower(pendingReservation: PendingReservation): boolean {
    if (!this.#raised.delete(pendingReservation)) return false;
    for (const occupant of pendingReservation.room) this.#ledger.remove(occupant);

    return true;
  }
}

export function roomOf(gang: readonly PodSetRequest[], placement: Placement): Occupant[] {
  return gang.flatMap(({ shape }, index) => (placement[index] ?? []).map((node) => ({ node, shape, isClaim: true })));
}

/** A job that outranks the holder or borrows less is not held up, nor is one that will be over before the holder could start. */
export function mayUse(hold: Hold, eqClass: EquivalenceClass, level: number, now: number): boolean {
  const { priority, workload } = eqClass.head;
  const isAhead =
    priority > hold.eqClass.head.priority ||
    (eqClass.pendingQueue === hold.eqClass.pendingQueue && byPendingOrder(eqClass, hold.eqClass) < 0);
  return isAhead || level < hold.level || now + timeLimitMs(workload) <= hold.startsBy;
}

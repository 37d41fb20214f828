import type { Ledger, Occupant } from '../../fit/ledger/ledger.ts';
import type { Placement, PodSetRequest } from '../../fit/model/shape.ts';
import type { Usage } from '../quota/quota-tree.ts';
import type { PodSetDemand } from '../requests/pod-set-requests.ts';
import type { Group } from './pending-queue.ts';
import type { Queue } from './queue-info.ts';
import { byQueueOrder, type Entry } from './workload-info.ts';

/** Quota and room that a waiting Workload has first call on. */
interface Stake {
  /** The Workload's own. The claim ends with it. */
  readonly group: Group;
  readonly queue: Queue;
  readonly usage: Usage;
  readonly level: number;
  readonly room: readonly Occupant[];
}

/** A preemptor's claim on what its victims are releasing. Nobody else may take it. */
export interface Nomination extends Stake {
  readonly kind: 'nomination';
  readonly victims: readonly string[];
  /** For each need, its flavor. */
  readonly flavors: readonly string[];
  /** With the counts that it is to get. */
  readonly podSets: readonly PodSetDemand[];
}

/** A long-waiting Workload's claim on nodes as they drain. */
export interface Hold extends Stake {
  readonly kind: 'hold';
  /** When the nodes will have drained, going by their Workloads' time limits. */
  startsBy: number;
  /** The fewest occupants that have stood in its way so far, and since when. */
  blockers: number;
  progressedAt: number;
  expiresAt: number;
}

/** The claim of a StrictFIFO head that cannot reclaim, so that borrowers do not starve it. */
export interface Precedence extends Stake {
  readonly kind: 'precedence';
}

export type Claim = Nomination | Hold | Precedence;

/**
 * Claims count only while they are raised, that is, while decisions are being made.
 * At other times they would crowd out the slots of jobs that are already running.
 */
export class Claims {
  readonly nominations = new Set<Nomination>();
  readonly holds = new Map<Queue, Hold>();
  readonly #byGroup = new Map<Group, Claim>();
  readonly #nominationsOf = new WeakMap<Queue, Set<Nomination>>();
  readonly #raised = new Set<Claim>();
  readonly #ledger: Ledger;
  readonly #nodesEver = new Map<Group, Set<string>>();
  readonly #onEnd: (claim: Claim, nodes: Iterable<string>) => void;

  constructor(ledger: Ledger, onEnd: (claim: Claim, nodes: Iterable<string>) => void) {
    this.#ledger = ledger;
    this.#onEnd = onEnd;
  }

  get all(): Iterable<Claim> {
    return this.#byGroup.values();
  }

  of(group: Group): Claim | undefined {
    return this.#byGroup.get(group);
  }

  /**
   * Only while claims are raised. What a revised claim gives back is announced only when the claim ends: claimants
   * that woke each other with every revision might never come to rest.
   */
  set(claim: Claim): void {
    const old = this.#byGroup.get(claim.group);
    if (old) this.#remove(old);
    const nodes = this.#nodesEver.get(claim.group) ?? new Set<string>();
    for (const { node } of claim.room) nodes.add(node);
    this.#nodesEver.set(claim.group, nodes);
    this.#byGroup.set(claim.group, claim);
    if (claim.kind === 'nomination') {
      this.nominations.add(claim);
      this.#nominationsOf.set(claim.queue, (this.#nominationsOf.get(claim.queue) ?? new Set<Nomination>()).add(claim));
    }
    if (claim.kind === 'hold') this.holds.set(claim.queue, claim);
    this.#raise(claim);
  }

  delete(group: Group): void {
    const claim = this.#byGroup.get(group);
    if (!claim) return;
    this.#remove(claim);
    this.#onEnd(claim, this.#nodesEver.get(group) ?? []);
    this.#nodesEver.delete(group);
  }

  raiseAll(): void {
    for (const claim of this.#byGroup.values()) this.#raise(claim);
  }

  lowerAll(): void {
    for (const claim of this.#raised) this.#lower(claim);
  }

  /** Answers a question as if these claims did not exist. */
  without<T>(claims: Iterable<Claim>, ask: () => T): T {
    const lowered = [...claims].filter((claim) => this.#lower(claim));
    try {
      return ask();
    } finally {
      for (const claim of lowered) this.#raise(claim);
    }
  }

  get raisedNominations(): Nomination[] {
    return [...this.nominations].filter((claim) => this.#raised.has(claim));
  }

  nominationsIn(queues: readonly Queue[]): Nomination[] {
    return this.nominations.size === 0 ? [] : queues.flatMap((queue) => [...(this.#nominationsOf.get(queue) ?? [])]);
  }

  /** The raised nominations of these queues. They are not charged to the tree: their victims still are. */
  raisedIn(queues: readonly Queue[]): Nomination[] {
    return this.nominationsIn(queues).filter((claim) => this.#raised.has(claim));
  }

  /** The claims whose quota is kept from a Workload because they rank ahead of it. It is never a reason to preempt. */
  ahead(queue: Queue, entry: Entry, level: number): Claim[] {
    if (this.#byGroup.size === this.nominations.size) return [];
    return [...this.#raised].filter(
      (claim) =>
        claim.kind !== 'nomination' &&
        claim.queue.node.root === queue.node.root &&
        (claim.kind === 'hold' || claim.queue !== queue) &&
        (claim.level - level || byQueueOrder(claim.group.head, entry)) < 0,
    );
  }

  #remove(claim: Claim): void {
    this.#lower(claim);
    this.#byGroup.delete(claim.group);
    if (claim.kind === 'nomination') {
      this.nominations.delete(claim);
      this.#nominationsOf.get(claim.queue)?.delete(claim);
    }
    if (claim.kind === 'hold') this.holds.delete(claim.queue);
  }

  #raise(claim: Claim): void {
    if (this.#raised.has(claim)) return;
    this.#raised.add(claim);
    for (const occupant of claim.room) this.#ledger.add(occupant);
  }

  #lower(claim: Claim): boolean {
    if (!this.#raised.delete(claim)) return false;
    for (const occupant of claim.room) this.#ledger.remove(occupant);

    return true;
  }
}

export function roomOf(gang: readonly PodSetRequest[], placement: Placement): Occupant[] {
  return gang.flatMap(({ shape }, index) => (placement[index] ?? []).map((node) => ({ node, shape, isClaim: true })));
}

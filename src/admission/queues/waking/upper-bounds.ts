import type { PodSpec } from '../../../api/core.ts';
import type { Amounts } from '../../../api/quantity.ts';
import type { Engine } from '../../../fit/engine/engine.ts';
import { SITE_FILTERS } from '../../../fit/filters/predicates/index.ts';
import type { NodeInfo, Occupant } from '../../../fit/ledger/ledger.ts';
import type { EquivalenceClass } from '../pending-queue.ts';
import { type Hold, mayUse, type PendingReservations } from '../pending-reservations.ts';
import { type ClusterQueueInfo, preempts } from '../queue-info.ts';
import type { Queues } from '../queues.ts';
import { isLeaving, type WorkloadInfo } from '../workload-info.ts';
import { addRequests, roomOn } from './node-events.ts';

/** The part of the core's state that waking reads. */
export interface WakingContext {
  readonly queues: Queues;
  readonly workloads: ReadonlyMap<string, WorkloadInfo>;
  readonly occupancy: { readonly engine: Engine };
  readonly pendingReservations: PendingReservations;
  readonly formerVictims: { of(info: WorkloadInfo): readonly string[] };
  readonly policy: { readonly config: { readonly fairSharing?: unknown; readonly admissionFairSharing?: unknown } };
}

/** What a cheap test is worth in a budget's units. */
export const TEST_WORK = 25;

const NOT_HELD: ReadonlyMap<Hold, Amounts> = new Map();

/** By ClusterQueue, the lowest priority that holds its quota, as of the queue's `version`. */
const lowestPriorities = new WeakMap<ClusterQueueInfo, { version: number; priority: number }>();

/**
 * Upper bounds on the room and the victims that a waiting Workload could get. It remembers its answers, so it is good
 * for one moment only. Pending reservations must be disabled.
 */
export class UpperBounds {
  readonly engine: Engine;
  readonly #context: WakingContext;
  readonly #now: number;
  readonly #rooms = new Map<NodeInfo, Map<string, Amounts>>();
  readonly #lowestBorrowed = new Map<readonly ClusterQueueInfo[], number>();
  #held: Map<string, Map<Hold, Amounts>> | undefined;
  #placeholderNodes: NodeInfo[] | undefined;

  constructor(context: WakingContext, now: number) {
    this.engine = context.occupancy.engine;
    this.#context = context;
    this.#now = now;
  }

  get placeholderNodes(): readonly NodeInfo[] {
    const { ledger } = this.engine;
    this.#placeholderNodes ??= [...new Set(ledger.placeholders.values().map(({ node }) => node))].flatMap(
      (name) => ledger.node(name) ?? [],
    );
    return this.#placeholderNodes;
  }

  /** The most that anyone could have of a node: without preempting Workloads, or by preempting all of them. */
  mostOn(node: NodeInfo, isPreemptor: boolean): Amounts {
    return isPreemptor
      ? this.#roomWithout(node, 'all', ({ workload, terminating }) => workload !== undefined || terminating === true)
      : this.#roomWithout(node, 'none', () => false);
  }

  /** The most that this class could have of a node, with its victims gone and with the holds that it may not use in place. */
  roomFor(eqClass: EquivalenceClass, node: NodeInfo, isPreemptor: boolean): Amounts {
    const { head, wait } = eqClass;
    const most = isPreemptor
      ? this.#roomWithout(node, `${head.priority} ${head.localQueue.queue?.name}`, (each) => this.#yields(each, head))
      : this.mostOn(node, false);
    let room = most;
    for (const [hold, amounts] of this.#heldOn(node)) {
      // A Workload with several flavors may borrow less on another one.
      const level = wait?.refused?.length === 1 && !wait.lacksQuota ? (wait.missingRoom?.level ?? 0) : 0;
      if (hold.eqClass === eqClass || mayUse(hold, eqClass, level, this.#now)) continue;
      if (room === most) room = new Map(most);
      for (const [resource, amount] of amounts) room.set(resource, (room.get(resource) ?? 0) - amount);
    }
    return room;
  }

  /** Whether the filters that read only the pod and the node let it pass. */
  mayRunOn(spec: PodSpec, node: NodeInfo): boolean {
    const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
    this.engine.ledger.budget.count(TEST_WORK * (1 + (terms?.length ?? 0) / 4));
    return node.present && SITE_FILTERS.every((filter) => filter.passes(spec, node));
  }

  isHeld(node: NodeInfo): boolean {
    return this.#heldOn(node).size > 0;
  }

  /** False if preemption can do nothing for the class. */
  mayHaveVictims({ head }: EquivalenceClass): boolean {
    const { queues, formerVictims, pendingReservations, policy } = this.#context;
    const { queue } = head.localQueue;
    if (!queue || !preempts(queue)) return false;
    const mayTakeOver = policy.config.fairSharing !== undefined && pendingReservations.nominations.size > 0;
    if (mayTakeOver || formerVictims.of(head).length > 0) return true;
    const { withinClusterQueue, reclaimWithinCohort = 'Never' } = queue.spec.preemption ?? {};
    return (
      allows(withinClusterQueue, head.priority, lowestPriorityIn(queue)) ||
      (reclaimWithinCohort !== 'Never' &&
        allows(reclaimWithinCohort, head.priority, this.#lowestBorrowedIn(queues.inCohortTree(queue))))
    );
  }

  #lowestBorrowedIn(tree: readonly ClusterQueueInfo[]): number {
    const lowest =
      this.#lowestBorrowed.get(tree) ??
      tree.reduce(
        (least, each) => (each.quotaNode.isBorrowing ? Math.min(least, lowestPriorityIn(each)) : least),
        Infinity,
      );
    this.#lowestBorrowed.set(tree, lowest);
    return lowest;
  }

  /** Whether the occupant is leaving anyway, or the preemptor's policies let it be evicted. */
  #yields({ workload, terminating }: Occupant, { localQueue: { queue }, priority }: WorkloadInfo): boolean {
    if (terminating || workload === undefined) return terminating === true;
    const holder = this.#context.workloads.get(workload);
    if (!holder?.reservation || isLeaving(holder)) return true;
    const theirs = holder.reservation.queue;
    const { withinClusterQueue, reclaimWithinCohort } = queue?.spec.preemption ?? {};
    if (theirs === queue) return allows(withinClusterQueue, priority, holder.priority);
    return theirs.quotaNode.root === queue?.quotaNode.root && allows(reclaimWithinCohort, priority, holder.priority);
  }

  /** Placeholders yield to everyone. */
  #roomWithout(node: NodeInfo, key: string, yields: (occupant: Occupant) => boolean): Amounts {
    const rooms = this.#rooms.get(node) ?? new Map<string, Amounts>();
    let room = rooms.get(key);
    if (room) return room;
    const { ledger } = this.engine;
    ledger.budget.count(TEST_WORK * (1 + node.occupants.size));
    room = roomOn(ledger, node);
    for (const occupant of key === 'none' && ledger.placeholders.size === 0 ? [] : node.occupants)
      if (occupant.placeholder || yields(occupant)) addRequests(room, occupant, 1);
    this.#rooms.set(node, rooms.set(key, room));
    return room;
  }

  #heldOn({ name }: NodeInfo): ReadonlyMap<Hold, Amounts> {
    if (!this.#held) {
      this.#held = new Map();
      for (const hold of this.#context.pendingReservations.holds.values()) {
        for (const [node, amounts] of amountsByNode(hold.room))
          this.#held.set(node, (this.#held.get(node) ?? new Map()).set(hold, amounts));
      }
    }
    return this.#held.get(name) ?? NOT_HELD;
  }
}

const totals = new WeakMap<readonly Occupant[], Map<string, Amounts>>();

/** What the room of a pending reservation comes to on each node. */
export function amountsByNode(room: readonly Occupant[]): ReadonlyMap<string, Amounts> {
  let byNode = totals.get(room);
  if (byNode) return byNode;
  byNode = new Map();
  for (const occupant of room) {
    const amounts = byNode.get(occupant.node) ?? new Map();
    addRequests(amounts, occupant, 1);
    byNode.set(occupant.node, amounts);
  }
  totals.set(room, byNode);
  return byNode;
}

/** `holder` is Infinity where there is none. */
function allows(policy: string | undefined, preemptor: number, holder: number): boolean {
  if (policy === 'Any') return holder < Infinity;
  return policy === 'LowerOrNewerEqualPriority'
    ? holder <= preemptor
    : policy === 'LowerPriority' && holder < preemptor;
}

function lowestPriorityIn(queue: ClusterQueueInfo): number {
  const known = lowestPriorities.get(queue);
  if (known?.version === queue.version) return known.priority;
  let priority = Infinity;
  for (const holder of queue.usage.workloads) priority = Math.min(priority, holder.priority);
  lowestPriorities.set(queue, { version: queue.version, priority });
  return priority;
}

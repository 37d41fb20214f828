/** Who may be a victim. */
import { keyOf } from '../../api/meta.ts';
import { ADDS_TO } from '../../api/pod-set-notes.ts';
import type { Queue } from '../queues/queue-info.ts';
import type { Entry, Grant } from '../queues/workload-info.ts';
import type { Pair, QuotaNode, Usage } from '../quota/quota-tree.ts';
import type { Bid } from '../state/attempt.ts';

export type PreemptionReason =
  'InClusterQueue' | 'InCohortReclamation' | 'InCohortFairSharing' | 'InCohortReclaimWhileBorrowing';

export type Holder = Entry & { readonly grant: Grant };

export interface Victim {
  readonly entry: Holder;
  readonly reason: PreemptionReason;
}

/** What a preemptor is after. */
export interface Contest {
  readonly bid: Bid;
  readonly usage: Usage;
  /** The pairs that are short. If there are none, only nodes are. */
  readonly short: readonly Pair[];
}

/** One way of choosing victims. */
export interface Rules {
  /** Whether the preemptor's queue may end up beyond its nominal quota. */
  readonly mayBorrow: boolean;
  /** The candidates, in the order in which they should go. */
  readonly pool: readonly Holder[];
  /** Yields, from these candidates, each that may go. It expects each to be lifted before the next is asked for. */
  pick(pool: readonly Holder[]): Iterable<Victim>;
}

export function preempts({ spec: { preemption }, node }: Queue): boolean {
  const reclaims = node.parent !== undefined && (preemption?.reclaimWithinCohort ?? 'Never') !== 'Never';
  return reclaims || (preemption?.withinClusterQueue ?? 'Never') !== 'Never';
}

/** The Workloads that the preemptor's policies let it evict. Those of an inactive queue are out of reach, as is the one that it adds pods to. */
export function permitted({ state, queue, entry }: Bid): Holder[] {
  const { withinClusterQueue = 'Never', reclaimWithinCohort = 'Never' } = queue.spec.preemption ?? {};
  const { namespace, annotations } = entry.workload.metadata;
  const extended = annotations?.[ADDS_TO] && keyOf({ namespace, name: annotations[ADDS_TO] });
  const found: Holder[] = [];
  for (const other of reclaimWithinCohort === 'Never' ? [queue] : state.queues.kin(queue)) {
    const policy = other === queue ? withinClusterQueue : reclaimWithinCohort;
    const isBorrower = other === queue || other.node.isBorrowing;
    if (policy === 'Never' || other.inactivity || !isBorrower) continue;
    for (const holder of other.holdings.entries) {
      const isNewerPeer = holder.priority === entry.priority && holder.queuedAt > entry.queuedAt;
      const passes =
        policy === 'Any' || holder.priority < entry.priority || (policy === 'LowerOrNewerEqualPriority' && isNewerPeer);
      if (passes && holder.key !== extended) found.push(holder as Holder);
    }
  }
  return found;
}

/** Within a queue the heavier user first; then lower priority, then the latest to get quota. */
export function byExpendability(a: Holder, b: Holder): number {
  return (
    (a.grant.queue === b.grant.queue && b.local.standing - a.local.standing) ||
    a.priority - b.priority ||
    b.grant.reservedAt - a.grant.reservedAt ||
    (a.uid < b.uid ? -1 : 1)
  );
}

/** The two children of the lowest common ancestor that the queues are under. They must share a root, and differ. */
export function branchesOf(ours: QuotaNode, theirs: QuotaNode): [ours: QuotaNode, theirs: QuotaNode] {
  const fork = ours.path.findIndex((node, depth) => node !== theirs.path[depth]);
  return [ours.path[fork] as QuotaNode, theirs.path[fork] as QuotaNode];
}

/**
 * Another queue's Workload is a victim only while that queue, and each cohort between it and the common ancestor,
 * borrows what is contested. Where only nodes are short, that is whatever either Workload uses.
 */
export function isBorrowed({ bid, usage, short }: Contest, { grant }: Holder): boolean {
  const pairs = short.length > 0 ? short : [...usage.keys(), ...grant.usage.keys()];
  const borrows = (node: QuotaNode): boolean => pairs.some((pair) => node.cells.get(pair)?.isBorrowing);
  return grant.queue.node.path.every((node, depth) => node === bid.queue.node.path[depth] || borrows(node));
}

/** The pairs by which the preemptor's own standing is judged. */
export function contested({ usage, short }: Contest): readonly Pair[] {
  return short.length > 0 ? short : [...usage.keys()].filter((pair) => usage.get(pair) !== 0);
}

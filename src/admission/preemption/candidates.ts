/** Who may be a victim. */
import { keyOf } from '../../api/meta.ts';
import { ADDS_TO } from '../../api/pod-set-notes.ts';
import type { PreemptionReason, QuotaReservation, WorkloadInfo } from '../queues/workload-info.ts';
import type { FlavorResource, QuotaNode, Usage } from '../quota/quota-tree.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';

export type ReservingWorkload = WorkloadInfo & { readonly reservation: QuotaReservation };

export interface Victim {
  readonly info: ReservingWorkload;
  readonly reason: PreemptionReason;
}

/** What a preemptor is after. */
export interface Contest {
  readonly attempt: AdmissionAttempt;
  readonly usage: Usage;
  /** The flavors' resources that are short. If there are none, only nodes are. */
  readonly short: readonly FlavorResource[];
}

/** One way of choosing victims. */
export interface Rules {
  /** Whether the preemptor's queue may end up beyond its nominal quota. */
  readonly mayBorrow: boolean;
  /** The candidates, in the order in which they should go. */
  readonly pool: readonly ReservingWorkload[];
  /** Yields, from these candidates, each that may go. It expects each to be lifted before the next is asked for. */
  readonly pick: (pool: readonly ReservingWorkload[]) => Iterable<Victim>;
}

/** The Workloads that the preemptor's policies let it evict. Those of an inactive queue are out of reach, as is the one that it adds pods to. */
export function permitted({ state, queue, info }: AdmissionAttempt): ReservingWorkload[] {
  const { withinClusterQueue = 'Never', reclaimWithinCohort = 'Never' } = queue.spec.preemption ?? {};
  const { namespace, annotations } = info.workload.metadata;
  const extended = annotations?.[ADDS_TO] && keyOf({ namespace, name: annotations[ADDS_TO] });
  const found: ReservingWorkload[] = [];
  for (const other of reclaimWithinCohort === 'Never' ? [queue] : state.queues.inCohortTree(queue)) {
    const policy = other === queue ? withinClusterQueue : reclaimWithinCohort;
    const isBorrower = other === queue || other.quotaNode.isBorrowing;
    if (policy === 'Never' || other.inactivity || !isBorrower) continue;
    for (const holder of other.usage.workloads) {
      const isNewerPeer = holder.priority === info.priority && holder.queuedAt > info.queuedAt;
      const passes =
        policy === 'Any' || holder.priority < info.priority || (policy === 'LowerOrNewerEqualPriority' && isNewerPeer);
      if (passes && holder.key !== extended) found.push(holder as ReservingWorkload);
    }
  }
  return found;
}

/** Within a queue the heavier user first; then lower priority, then the latest to get quota. */
export function byExpendability(a: ReservingWorkload, b: ReservingWorkload): number {
  return (
    (a.reservation.queue === b.reservation.queue && b.localQueue.weightedUsage - a.localQueue.weightedUsage) ||
    a.priority - b.priority ||
    b.reservation.reservedAt - a.reservation.reservedAt ||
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
export function isBorrowed({ attempt, usage, short }: Contest, { reservation }: ReservingWorkload): boolean {
  const flavorResources = short.length > 0 ? short : [...usage.keys(), ...reservation.usage.keys()];
  const borrows = (node: QuotaNode): boolean =>
    flavorResources.some((flavorResource) => node.cells.get(flavorResource)?.isBorrowing);
  return reservation.queue.quotaNode.path.every(
    (node, depth) => node === attempt.queue.quotaNode.path[depth] || borrows(node),
  );
}

/** The flavors' resources by which it is judged whether the preemptor borrows. */
export function contested({ usage, short }: Contest): readonly FlavorResource[] {
  return short.length > 0 ? short : [...usage.keys()].filter((flavorResource) => usage.get(flavorResource) !== 0);
}

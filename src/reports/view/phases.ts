/** Each Workload that waits for quota or holds it is in one phase, and every count that users see is a sum of phases. */
import type { LocalQueueInfo, QueueUsage } from '../../admission/queues/queue-info.ts';
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import type { State } from '../../admission/state/state.ts';
import { admissionGates, conditionOf, is } from '../../api/workload-state.ts';
import { QueueCache } from './queue-cache.ts';

export type Phase =
  | 'Admitted'
  /** It holds quota, and waits for its admission checks or for the nodes that they provision. */
  | 'QuotaReserved'
  /** It has a turn to come without anything else changing, or waits only for its victims. */
  | 'Active'
  /** It was refused, backs off, or its queue is missing or inactive. */
  | 'Inadmissible'
  /** Its job keeps it back: it has an admission gate, is on hold, or lacks pods. */
  | 'Gated'
  /** Its LocalQueue is stopped. */
  | 'Stopped';

export type Counts = Readonly<Record<Phase, number>>;
type WaitingPhase = Exclude<Phase, 'Admitted' | 'QuotaReserved'>;
export type WaitingCounts = Pick<Counts, WaitingPhase>;

/** `reservingWorkloads` in a queue's status, and `kueue_reserving_active_workloads`. */
export const RESERVING: readonly Phase[] = ['Admitted', 'QuotaReserved'];
/** `kueue_pending_workloads`, which shows each apart, and `kueue_cluster_queue_resource_pending`. */
export const PENDING_IN_METRICS: readonly Phase[] = ['Active', 'Inadmissible'];
/** `pendingWorkloads` in a queue's status. */
export const PENDING_IN_STATUS: readonly Phase[] = [...PENDING_IN_METRICS, 'Gated'];
/** What `berth queues` counts as waiting in a LocalQueue. In a ClusterQueue it leaves out `Stopped`, as the status does. */
export const NOT_ADMITTED: readonly Phase[] = [...PENDING_IN_STATUS, 'QuotaReserved', 'Stopped'];

export function sumOf(counts: Counts, phases: readonly Phase[]): number {
  return phases.reduce((sum, phase) => sum + counts[phase], 0);
}

export function phaseOf(state: State, info: WorkloadInfo): Phase {
  if (info.reservation) return info.reservation.isAdmitted ? 'Admitted' : 'QuotaReserved';
  if (info.localQueue.isStopped) return 'Stopped';
  if (isGated(info)) return 'Gated';
  return isActive(state, info) ? 'Active' : 'Inadmissible';
}

const gatedCounts = new QueueCache<number>();

/** The scheduler parks and wakes Workloads without changing their queue's version, so `Active` is counted afresh. */
export function waitingCountsOf(state: State, localQueue: LocalQueueInfo): WaitingCounts {
  const { waiting, isStopped, version } = localQueue;
  if (isStopped) return { Active: 0, Inadmissible: 0, Gated: 0, Stopped: waiting.size };
  const Gated = gatedCounts.of(localQueue, [version], () => count(waiting, isGated));
  const Active = count(waiting, (info) => isActive(state, info));
  return { Active, Inadmissible: waiting.size - Active - Gated, Gated, Stopped: 0 };
}

/** Quota counts in the ClusterQueue that gave it, even if its LocalQueue has since been pointed elsewhere. */
export function countsOf({ workloads, admittedCount }: QueueUsage, waiting: readonly WaitingCounts[]): Counts {
  const total = (phase: WaitingPhase): number => waiting.reduce((sum, counts) => sum + counts[phase], 0);
  return {
    Admitted: admittedCount,
    QuotaReserved: workloads.size - admittedCount,
    Active: total('Active'),
    Inadmissible: total('Inadmissible'),
    Gated: total('Gated'),
    Stopped: total('Stopped'),
  };
}

/** One that the scheduler has queued is never gated, which spares reading its conditions. */
function isGated({ eqClass, workload }: WorkloadInfo): boolean {
  if (eqClass) return false;
  const isOnHold = conditionOf(workload, 'QuotaReserved')?.reason === 'OnHold';
  return isOnHold || !!admissionGates(workload) || !!is(workload, 'WaitingForReplacementPods');
}

function isActive({ pendingReservations }: State, { eqClass }: WorkloadInfo): boolean {
  return !!eqClass && (eqClass.position >= 0 || pendingReservations.of(eqClass)?.kind === 'nomination');
}

function count(workloads: Iterable<WorkloadInfo>, isCounted: (info: WorkloadInfo) => boolean): number {
  let total = 0;
  for (const info of workloads) if (isCounted(info)) total++;
  return total;
}

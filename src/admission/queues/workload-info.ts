import type { Admission, Workload } from '../../api/kueue/index.ts';
import { conditionOf, is, since } from '../../api/workload-state.ts';
import type { Verdict } from '../../fit/model/verdict.ts';

import type { Usage } from '../quota/quota-tree.ts';
import type { SharedRequests } from '../requests/pod-set-requests.ts';
import type { Heaped } from './heap.ts';
import type { EquivalenceClass } from './pending-queue.ts';
import type { ClusterQueueInfo, LocalQueueInfo } from './queue-info.ts';
import type { NodesFit } from './wait.ts';

/** A Workload that waits for quota or holds it. */
export interface WorkloadInfo extends Heaped {
  readonly key: string;
  readonly uid: string;
  workload: Workload;
  localQueue: LocalQueueInfo;
  priority: number;
  queuedAt: number;
  /** What it asks for, once it has been queued. */
  sharedRequests: SharedRequests | undefined;
  /** Its class in its ClusterQueue, while it is eligible and its queues are active. */
  eqClass: EquivalenceClass | undefined;
  reservation: QuotaReservation | undefined;
  /** An eviction that has been decided, until the Workload shows it. */
  eviction: Eviction | undefined;
  /** Its job is over, and it finishes once the pods have been deleted. */
  isEnding?: boolean | undefined;
  /** Its room was found again after its checks passed, so it may be admitted. */
  fitRecheck: FitRecheck | undefined;
  /** Why it is kept out of its queue for now, after the API server refused its admission. */
  setAside: string | undefined;
  /** It is in a class of its own, because it has a pending reservation or a refusal depended on its own labels. */
  isIsolated: boolean;
  /** How many of its holds have expired, and when it may next have one. */
  holdBackoff?: { readonly expired: number; readonly until: number } | undefined;
  displacement?: Displacement | undefined;
  /** Whether a pod has ever named it as its Workload. */
  hasHadPods?: boolean | undefined;
}

/** Who has preempted a Workload lately, directly or through others. */
export interface Displacement {
  /** By UID, with the priority that each had then. */
  readonly displacers: ReadonlyMap<string, number>;
  /** Its own priority, and its cohort tree's quotas and policies. Under others, what was a circle may not be one. */
  readonly priority: number;
  readonly terms: string;
  readonly at: number;
  /** How many Workloads had ended by then. */
  readonly ends: number;
  /** Whether it has since preempted one of them, to get back its queue's nominal quota. */
  readonly hasReclaimed: boolean;
}

/** The quota that a Workload holds. */
export interface QuotaReservation {
  readonly queue: ClusterQueueInfo;
  readonly admission: Admission;
  readonly usage: Usage;
  readonly reservedAt: number;
  readonly isAdmitted: boolean;
  /** Its topology assignment has been changed, and the Workload has yet to show that. */
  readonly isRevised: boolean;
  /** Present until the Workload shows the admission. */
  readonly assumed: { readonly generation: number | undefined; readonly verdict: Verdict | undefined } | undefined;
}

export interface FitRecheck {
  /** What the checks said at the time. */
  readonly terms: string;
  readonly verdict: Verdict | undefined;
  /** Set while the nodes that were provisioned for it have yet to come. */
  readonly awaitsNodes?: boolean;
}

/** The underlying cause of an eviction for room that was planned and then lost. */
export const ROOM_LOST = 'RoomLost';

/** And of one for new nodes that did not come. */
export const SCALE_UP_FAILED = 'ScaleUpFailed';

export interface Eviction {
  readonly reason: string;
  readonly underlyingCause?: string;
  readonly message: string;
  /** What the nodes said, if that is the cause. */
  readonly nodesFit?: NodesFit;
  readonly preemption?: {
    readonly reason: PreemptionReason;
    readonly preemptor: string;
    readonly clusterQueue: string;
  };
}

export type Ranked = Pick<WorkloadInfo, 'priority' | 'queuedAt' | 'uid'>;

/** Higher priority, then longer in the queue, then by UID. */
export function byQueueOrder(a: Ranked, b: Ranked): number {
  return b.priority - a.priority || a.queuedAt - b.queuedAt || (a.uid < b.uid ? -1 : 1);
}

/** When it last joined its queue. It goes by what the Workload shows, so a restart does not set it back. */
export function waitingSince({ workload, queuedAt }: WorkloadInfo, now: number): number {
  // A drained Workload is back in its queue before its status says so.
  const isJustBack = conditionOf(workload, 'Requeued')?.status === 'False';
  return isJustBack ? now : (since(workload, 'Requeued') ?? queuedAt);
}

/** Whether a Workload that holds quota is being evicted, or is about to finish. */
export function isLeaving({ eviction, isEnding, reservation, workload }: WorkloadInfo): boolean {
  return (
    eviction !== undefined || isEnding === true || (!reservation?.assumed && is(workload, 'Evicted') !== undefined)
  );
}

export type PreemptionReason =
  'InClusterQueue' | 'InCohortReclamation' | 'InCohortFairSharing' | 'InCohortReclaimWhileBorrowing';

/** Whether a Workload holds quota and has passed its checks, but has yet to be let in. */
export function awaitsFitRecheck(info: WorkloadInfo): boolean {
  const { reservation, workload } = info;
  return (
    !!reservation && !reservation.assumed && !reservation.isAdmitted && !isLeaving(info) && hasPassedChecks(workload)
  );
}

/** A fit recheck is for one set of updates to the pods, and is void once a check has gone back on it. */
export function checkStatesOf({ status }: Workload): string {
  return JSON.stringify(status?.admissionChecks?.map(({ name, state, podSetUpdates }) => [name, state, podSetUpdates]));
}

function hasPassedChecks(workload: Workload): boolean {
  const checks = workload.status?.admissionChecks ?? [];
  return !is(workload, 'DeactivationTarget') && checks.every(({ state }) => state === 'Ready');
}

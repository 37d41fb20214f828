/** What a Workload's spec and conditions say about where it stands. */
import { type Condition, findCondition, trueCondition } from './conditions.ts';
import type { PodTemplate } from './core.ts';
import { ADMISSION_GATED_BY, IN_USE_FINALIZER } from './keys.ts';
import type { PodSet, Workload } from './kueue/index.ts';
import { keyOf } from './meta.ts';

export type NamedPodSet = PodSet & { name: string; count: number; template: PodTemplate };

/** The pod sets, with the defaults that the API server would give them. */
export function podSetsOf({ spec }: Workload): readonly NamedPodSet[] {
  const podSets = spec.podSets ?? [];
  if (podSets.every(({ name, count }) => name !== undefined && count !== undefined)) return podSets as NamedPodSet[];
  return podSets.map((podSet) => ({ name: 'main', count: 1, ...podSet }));
}

export function conditionOf(workload: Workload, type: string): Condition | undefined {
  return findCondition(workload.status?.conditions, type);
}

/** The condition of this type, if it is True. */
export function is(workload: Workload, type: string): Condition | undefined {
  return trueCondition(workload.status?.conditions, type);
}

/** When a condition that is True became so, in milliseconds. */
export function since(workload: Workload, type: string): number | undefined {
  const condition = is(workload, type);
  return condition && Date.parse(condition.lastTransitionTime);
}

export function isActive({ spec }: Workload): boolean {
  return spec.active !== false;
}

export function isReserved(workload: Workload): boolean {
  return workload.status?.admission !== undefined && is(workload, 'QuotaReserved') !== undefined;
}

/** `spec.active` plays no part: it can be switched back before anything has stopped. */
export function holdsQuota(workload: Workload): boolean {
  return isReserved(workload) && !is(workload, 'Finished') && !isForfeited(workload);
}

/**
 * Whether a hand-made Workload has been evicted by deactivation, and still shows that admission. No job controller is
 * there to release it, so it is void from then on, also if the Workload is activated again.
 */
export function isForfeited(workload: Workload): boolean {
  const isDeactivated = is(workload, 'Evicted')?.reason.startsWith('Deactivated') === true;
  const hasJob = workload.metadata.finalizers?.includes(IN_USE_FINALIZER) === true;
  return isDeactivated && !hasJob && isReserved(workload) && !is(workload, 'Finished');
}

/** Begins the message of `NodesFit` while an admitted Workload lacks room that it had. */
export const LOST_ROOM = 'The job has lost room';
/** And while it is refused the new nodes that it counted on, which is treated alike. */
export const NO_NEW_NODES = 'The job gets no new nodes';

export function hasLostRoom(workload: Workload): boolean {
  const isRunning = is(workload, 'Admitted') && !is(workload, 'Evicted') && !is(workload, 'Finished');
  const message = (isRunning && conditionOf(workload, 'NodesFit')?.message) || '';
  return message.startsWith(LOST_ROOM) || message.startsWith(NO_NEW_NODES);
}

/** Whether it counts as pending, even if something keeps it out of the queue for now. */
export function wantsQuota(workload: Workload): boolean {
  const isOver = workload.metadata.deletionTimestamp !== undefined || is(workload, 'Finished') !== undefined;
  return !isOver && isActive(workload) && !isReserved(workload);
}

export function admissionGates({ metadata }: Workload): string | undefined {
  return metadata.annotations?.[ADMISSION_GATED_BY] || undefined;
}

/**
 * A drained Workload is kept back by its queue alone. If it also waited for its `Requeued` to be written, those
 * that never ran would start ahead of it when the queue resumes.
 */
function awaitsRequeuing(workload: Workload): boolean {
  const requeued = conditionOf(workload, 'Requeued');
  return requeued?.status === 'False' && !['ClusterQueueStopped', 'LocalQueueStopped'].includes(requeued.reason);
}

/** Whether an active queue may give it quota now. A back-off ends when its `requeueAt` is cleared, so this needs no clock. */
export function isEligible(workload: Workload): boolean {
  const { admission, requeueState, admissionChecks = [] } = workload.status ?? {};
  return (
    wantsQuota(workload) &&
    !admission &&
    !admissionGates(workload) &&
    !requeueState?.requeueAt &&
    !awaitsRequeuing(workload) &&
    conditionOf(workload, 'QuotaReserved')?.reason !== 'OnHold' &&
    !is(workload, 'WaitingForReplacementPods') &&
    !is(workload, 'DeactivationTarget') &&
    admissionChecks.every(({ state }) => state !== 'Retry' && state !== 'Rejected')
  );
}

/** How many pods of a pod set still need quota. */
export function podsNeeded(workload: Workload, { name, count }: NamedPodSet): number {
  const reclaimable = workload.status?.reclaimablePods?.find((entry) => entry.name === name)?.count ?? 0;
  return Math.max(0, count - reclaimable);
}

/** Whether some pod set needs more pods than it did in an earlier version. */
export function needsMorePods(workload: Workload, earlier: Workload): boolean {
  const counts = workload.status?.reclaimablePods;
  return (earlier.status?.reclaimablePods ?? []).some(
    ({ name, count }) => count > (counts?.find((entry) => entry.name === name)?.count ?? 0),
  );
}

export function localQueueKey({ metadata, spec }: Workload): string {
  return keyOf({ namespace: metadata.namespace, name: spec.queueName ?? '' });
}

/** Whether a job of any kind may run on its Workload, and if not, why. */
import { sameJson } from '../api/json.ts';
import type { Workload } from '../api/kueue/index.ts';
import { is, isActive, isReserved } from '../api/workload-state.ts';

/** Why a job cannot be started on its Workload. The Workload finishes with this reason once the job has stopped. */
export interface Failure {
  readonly reason: 'FailedToStart' | 'OutOfSync';
  readonly message: string;
}

export interface Stop {
  /** What a pod that is deleted gets in its `TerminationTarget` condition. */
  readonly reason: string;
  readonly message: string;
  /** Whether the Workload will never be admitted again. */
  readonly isFinal: boolean;
}

/** Undefined if the job may run. */
export function whyStop(workload: Workload | undefined, failure?: Failure): Stop | undefined {
  if (!workload) return { reason: 'NoMatchingWorkload', message: 'It has no Workload', isFinal: true };
  if (workload.metadata.deletionTimestamp)
    return { reason: 'WorkloadDeleted', message: 'The Workload is being deleted', isFinal: true };
  const [evicted, finished] = [is(workload, 'Evicted'), is(workload, 'Finished')];
  const isFinal = finished !== undefined || failure !== undefined;
  if (evicted) return { reason: `WorkloadEvictedDueTo${evicted.reason}`, message: evicted.message, isFinal };
  if (!isActive(workload)) {
    const message = is(workload, 'DeactivationTarget')?.message ?? 'The Workload is inactive';
    return { reason: 'WorkloadEvictedDueToDeactivated', message, isFinal };
  }
  const notAdmitted = (message: string): Stop => ({ reason: 'NotAdmitted', message, isFinal });
  if (finished) return notAdmitted(`The Workload has finished: ${finished.message || finished.reason}`);
  if (failure) return notAdmitted(failure.message);
  return is(workload, 'Admitted') && isReserved(workload) ? undefined : notAdmitted('The Workload is not admitted');
}

export function mayRun(workload: Workload): boolean {
  return whyStop(workload) === undefined;
}

/**
 * Whether two versions of a Workload let its job do the same. They may differ in what follows from the job's own
 * progress, such as the owners and the reclaimable pods.
 */
export function haveSameTerms(a: Workload, b: Workload): boolean {
  return a === b || sameJson(termsOf(a), termsOf(b));
}

function termsOf({ metadata: { uid, generation, deletionTimestamp }, status }: Workload): unknown {
  const { conditions, admissionChecks, admission } = status ?? {};
  const assignments = admission?.podSetAssignments?.map(({ flavors, count }) => [flavors, count]);
  return [uid, generation, deletionTimestamp, conditions, admissionChecks, admission?.clusterQueue, assignments];
}

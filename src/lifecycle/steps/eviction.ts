/** The way out and back in: mark, stop, release, requeue. */
import { type Eviction, ROOM_LOST, SCALE_UP_FAILED } from '../../admission/index.ts';
import { timestamp } from '../../api/meta.ts';
import { conditionOf, is, isActive, isForfeited, isReserved, since } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';
import { showFit } from './admission.ts';
import { BACKING_OFF, backOff } from './backoff.ts';

/** The reason of an eviction for needing quota again that was given back. */
export const RESTARTED = 'Restarted';

/** After these the Workload is at no fault, and queues again at once unless it is backing off. */
const REQUEUED_AT_ONCE = ['Preempted', 'NodeFailures', RESTARTED];

const MAX_ROOM_BACKOFF_MS = 3_600_000;

export const DEACTIVATED = 'Deactivated';
/** Followed by the cause, it is the reason of a deactivation that was not a user's. */
export const DEACTIVATED_DUE_TO = 'DeactivatedDueTo';
export const OUT_OF_TIME = 'MaximumExecutionTimeExceeded';

/** Marks the Workload, and returns the reason that it shows. Its quota stays held until its job has stopped. */
export function evict(
  draft: StatusDraft,
  { reason, underlyingCause = '', message, nodesFit, preemption }: Eviction,
): string {
  const shown = reason === DEACTIVATED && underlyingCause ? DEACTIVATED_DUE_TO + underlyingCause : reason;
  draft.set('Evicted', 'True', shown, message);
  resetPlacement(draft);
  if (preemption) draft.set('Preempted', 'True', preemption.reason, message);
  if (nodesFit) showFit(draft, nodesFit);
  const counts = draft.status.schedulingStats?.evictions ?? [];
  const old = counts.find((count) => count.reason === reason && count.underlyingCause === underlyingCause);
  const next = { reason, underlyingCause, count: (old?.count ?? 0) + 1 };
  draft.status.schedulingStats = { evictions: old ? counts.map((c) => (c === old ? next : c)) : [...counts, next] };
  // One loss is bad luck. More suggest a cause that Berth does not model, which the next attempt would meet again.
  if ([ROOM_LOST, SCALE_UP_FAILED].includes(underlyingCause) && next.count > 1) {
    backOff(draft, next.count - 1, { baseMs: draft.facts.raceTimeoutMs, maxMs: MAX_ROOM_BACKOFF_MS });
  }
  return shown;
}

/** Writes the eviction that the core has decided on, such as a preemption. */
export function evictAsDecided(draft: StatusDraft): void {
  const { eviction } = draft.facts;
  if (eviction && isReserved(draft.workload) && !is(draft.workload, 'Evicted')) evict(draft, eviction);
}

/**
 * An evicted Workload gives up its quota once its job has stopped. One without a managed job keeps its admission until
 * whoever made it releases it, or activates it again after it has stopped counting.
 */
export function releaseQuota(draft: StatusDraft): void {
  const { observed, facts } = draft;
  const evicted = is(draft.workload, 'Evicted');
  const isStopped = facts.job?.isStopped ?? (isForfeited(observed) && isActive(observed) && !facts.reservation);
  if (!evicted || !is(observed, 'Evicted') || !isReserved(observed) || !isStopped) return;
  dropQuota(draft, 'Pending', evicted.message);
  // A check may have answered for this reservation while the job was stopping.
  resetPlacement(draft);
  const { reason, message } = evicted;
  if (!REQUEUED_AT_ONCE.includes(reason) || facts.job?.isSpent) draft.set('Requeued', 'False', reason, message);
  else if (draft.status.requeueState?.requeueAt) draft.set('Requeued', 'False', BACKING_OFF, message);
  else draft.set('Requeued', 'True', reason, message);
}

export function dropQuota(draft: StatusDraft, reason: string, message: string): void {
  const { workload, status } = draft;
  const admittedAt = since(workload, 'Admitted');
  status.admission = undefined;
  draft.set('QuotaReserved', 'False', reason, message);
  if (conditionOf(workload, 'NodesFit')?.status !== 'False') draft.unset('NodesFit');
  if (admittedAt === undefined) return;
  const isReady = status.admissionChecks?.every(({ state }) => state === 'Ready') ?? true;
  draft.set(
    'Admitted',
    'False',
    isReady ? 'NoReservation' : 'NoReservationUnsatisfiedChecks',
    'Its quota was released',
  );
  // A Workload that ran out of time has all of it again when it is reactivated.
  if (is(workload, 'Evicted')?.reason === DEACTIVATED_DUE_TO + OUT_OF_TIME) return;
  const seconds = Math.max(0, Math.floor((draft.facts.now - admittedAt) / 1000));
  status.accumulatedPastExecutionTimeSeconds = (status.accumulatedPastExecutionTimeSeconds ?? 0) + seconds;
}

/** What other controllers settled for one reservation does not carry over to the next. */
export function resetPlacement({ status, facts }: StatusDraft): void {
  status.clusterName = undefined;
  status.nominatedClusterNames = undefined;
  status.unhealthyNodes = undefined;
  status.admissionChecks = status.admissionChecks?.map((check) =>
    check.state === 'Pending'
      ? check
      : {
          name: check.name,
          state: 'Pending',
          message: `The check starts over with the next quota reservation; it was ${check.state}`,
          lastTransitionTime: timestamp(facts.now),
          requeueAfterSeconds: check.requeueAfterSeconds,
          retryCount: check.state === 'Retry' ? (check.retryCount ?? 0) + 1 : undefined,
        },
  );
}

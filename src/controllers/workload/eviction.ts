/** The way out and back in: mark, stop, release, requeue. */
import type { Eviction } from '../../admission/entry.ts';
import { conditionOf, is, isActive, isReserved, since } from '../../api/workload-state.ts';
import { showFit } from './admission.ts';
import { BACKING_OFF, backOff } from './backoff.ts';
import type { Draft } from './draft.ts';

/** After these the Workload is at no fault, and queues again at once unless it is backing off. */
const REQUEUED_AT_ONCE = ['Preempted', 'NodeFailures'];

/** The underlying cause of an eviction for a lost race. */
export const ROOM_LOST = 'RoomLost';
const MAX_ROOM_BACKOFF_MS = 3_600_000;

/** Marks the Workload. Its quota stays held until its job has stopped. */
export function evict(draft: Draft, { reason, underlyingCause = '', message, nodesFit, preemption }: Eviction): void {
  draft.set('Evicted', 'True', reason, message);
  if (preemption) draft.set('Preempted', 'True', preemption.reason, message);
  if (nodesFit) showFit(draft, nodesFit);
  const counts = draft.status.schedulingStats?.evictions ?? [];
  const old = counts.find((count) => count.reason === reason && count.underlyingCause === underlyingCause);
  const next = { reason, underlyingCause, count: (old?.count ?? 0) + 1 };
  draft.status.schedulingStats = { evictions: old ? counts.map((c) => (c === old ? next : c)) : [...counts, next] };
  // One loss is bad luck. More suggest a cause that Berth does not model, which the next attempt would meet again.
  if (underlyingCause === ROOM_LOST && next.count > 1) {
    backOff(draft, next.count - 1, { baseMs: draft.facts.raceTimeoutMs, maxMs: MAX_ROOM_BACKOFF_MS });
  }
}

export function evictAsDecided(draft: Draft): void {
  const { eviction } = draft.facts.entry ?? {};
  if (eviction && isReserved(draft.workload) && !is(draft.workload, 'Evicted')) evict(draft, eviction);
}

export function evictIfInactive(draft: Draft): void {
  if (isActive(draft.workload) || is(draft.workload, 'Evicted')?.reason.startsWith('Deactivated')) return;
  evict(draft, { reason: 'Deactivated', message: 'The workload is deactivated' });
  draft.status.requeueState = undefined;
}

/** A Workload without a managed job keeps its quota until whoever made it releases it. */
export function release(draft: Draft): void {
  const evicted = is(draft.observed, 'Evicted');
  if (!evicted || !is(draft.workload, 'Evicted') || !isReserved(draft.observed) || !draft.facts.job?.isStopped) return;
  dropQuota(draft, 'Pending', evicted.message);
  const { reason, message } = evicted;
  if (!REQUEUED_AT_ONCE.includes(reason)) draft.set('Requeued', 'False', reason, message);
  else if (draft.status.requeueState?.requeueAt) draft.set('Requeued', 'False', BACKING_OFF, message);
  else draft.set('Requeued', 'True', reason, message);
}

export function dropQuota(draft: Draft, reason: string, message: string): void {
  const { workload, status } = draft;
  const admittedAt = since(workload, 'Admitted');
  status.admission = undefined;
  draft.set('QuotaReserved', 'False', reason, message);
  if (conditionOf(workload, 'NodesFit')?.status !== 'False') draft.unset('NodesFit');
  if (admittedAt === undefined) return;
  const seconds = Math.max(0, Math.floor((draft.facts.now - admittedAt) / 1000));
  status.accumulatedPastExecutionTimeSeconds = (status.accumulatedPastExecutionTimeSeconds ?? 0) + seconds;
  draft.set('Admitted', 'False', 'NoReservation', 'The workload has no reservation');
}

export function requeue(draft: Draft): void {
  const requeued = conditionOf(draft.workload, 'Requeued');
  if (requeued?.status !== 'False' || !isActive(draft.workload)) return;
  if (requeued.reason.startsWith('Deactivated'))
    draft.set('Requeued', 'True', 'Reactivated', 'The workload was reactivated');
}

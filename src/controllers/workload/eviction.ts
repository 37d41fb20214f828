/** The way out and back in: mark, stop, release, requeue. */
import type { Eviction } from '../../admission/entry.ts';
import { conditionOf, is, isActive, isReserved, since } from '../../api/workload-state.ts';
import { showFit } from './admission.ts';
import type { Draft } from './draft.ts';

/** After these the Workload is at no fault, and queues again at once. */
const REQUEUED_AT_ONCE = ['Preempted', 'NodeFailures'];

/** Marks the Workload. Its quota stays held until its job has stopped. */
export function evict(draft: Draft, { reason, underlyingCause = '', message, nodesFit }: Eviction): void {
  draft.set('Evicted', 'True', reason, message);
  if (nodesFit) showFit(draft, nodesFit);
  const counts = draft.status.schedulingStats?.evictions ?? [];
  const old = counts.find((count) => count.reason === reason && count.underlyingCause === underlyingCause);
  const next = { reason, underlyingCause, count: (old?.count ?? 0) + 1 };
  draft.status.schedulingStats = { evictions: old ? counts.map((c) => (c === old ? next : c)) : [...counts, next] };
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
  draft.set('Requeued', REQUEUED_AT_ONCE.includes(evicted.reason) ? 'True' : 'False', evicted.reason, evicted.message);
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

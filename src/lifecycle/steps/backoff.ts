/** Keeping an evicted Workload out of its queue for a while. The deadline is in its status, so it outlasts a leader. */
import { timestamp } from '../../api/meta.ts';
import { conditionOf, isActive } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';

/**
 * The reason of `Requeued=False` during a back-off, whatever the eviction's. Kueue ends a back-off only under this
 * reason or an admission check's, so under another a Workload would wait for good after a swap.
 */
export const BACKING_OFF = 'PodsReadyTimeout';

/** Enough to pass any maximum, while the product stays a number for a base of 0. */
const MAX_DOUBLINGS = 64;

export interface Backoff {
  readonly baseMs: number;
  readonly maxMs: number;
}

/** Begins the n-th back-off, counting from 1. Each is twice as long as the last. */
export function backOff(draft: StatusDraft, n: number, { baseMs, maxMs }: Backoff): void {
  backOffUntil(draft, draft.facts.now + Math.min(baseMs * 2 ** Math.min(n - 1, MAX_DOUBLINGS), maxMs));
}

export function backOffUntil(draft: StatusDraft, end: number): void {
  const requeueAt = timestamp(Math.ceil(end / 1000) * 1000);
  draft.status.requeueState = { ...draft.status.requeueState, requeueAt };
}

export function endBackoff(draft: StatusDraft): void {
  const { requeueAt, count } = draft.status.requeueState ?? {};
  if (requeueAt) {
    if (!draft.hasReached(Date.parse(requeueAt))) return;
    draft.status.requeueState = count === undefined ? undefined : { count };
    draft.isUrgent = true;
  }
  const requeued = conditionOf(draft.workload, 'Requeued');
  if (
    requeued?.status === 'False' &&
    [BACKING_OFF, 'AdmissionCheck'].includes(requeued.reason) &&
    isActive(draft.workload)
  ) {
    draft.set('Requeued', 'True', 'BackoffFinished', 'The back-off is over');
  }
}

/** What only the Workloads of pod groups and StatefulSets show. */
import { conditionOf, is, isReserved } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';
import { dropQuota, resetPlacement } from './eviction.ts';

export const WAITING_FOR_PODS = 'WaitingForReplacementPods';
export const ON_HOLD = 'OnHold';

/** While the condition is True the Workload stays out of its queue: it could not use its quota. */
export function awaitReplacements(draft: StatusDraft): void {
  const { lacksPods } = draft.facts.job ?? {};
  if (lacksPods === undefined) return;
  const shown = is(draft.workload, WAITING_FOR_PODS);
  const evicted = is(draft.workload, 'Evicted');
  const { reason, message } = evicted ?? { reason: 'PodsFailed', message: 'Some pods have to be replaced' };
  if (lacksPods && shown?.reason !== reason) draft.set(WAITING_FOR_PODS, 'True', reason, message);
  else if (!lacksPods && shown) draft.set(WAITING_FOR_PODS, 'False', 'PodsReady', 'The group has all its pods');
}

/** A StatefulSet that is scaled to zero keeps its Workload, and gives up its quota once its pods have stopped. */
export function holdIfScaledToZero(draft: StatusDraft): void {
  const { isScaledToZero, isStopped } = draft.facts.job ?? {};
  const wasHeld = conditionOf(draft.observed, 'QuotaReserved')?.reason === ON_HOLD;
  const message = 'The StatefulSet is scaled to zero';
  if (isScaledToZero && isReserved(draft.workload)) {
    if (!isStopped || !isReserved(draft.observed)) return;
    dropQuota(draft, ON_HOLD, message);
    resetPlacement(draft);
  } else if (isScaledToZero) draft.set('QuotaReserved', 'False', ON_HOLD, message);
  else if (isScaledToZero === false && wasHeld && !isReserved(draft.workload))
    draft.set('QuotaReserved', 'False', 'Pending', 'The StatefulSet was scaled up');
}

/** A StatefulSet that is scaled while it runs keeps its admission, with another count. */
export function resize(draft: StatusDraft): void {
  const { resized } = draft.facts.job ?? {};
  // The new admission is worked out from the one that was observed.
  if (!resized || draft.status.admission !== draft.observed.status?.admission) return;
  draft.status.admission = resized;
  draft.isUrgent = true;
}

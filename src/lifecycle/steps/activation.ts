/** `spec.active`, switched off by a user or, by way of the condition `DeactivationTarget`, by Berth. */
import type { Workload } from '../../api/kueue/index.ts';
import { deactivated } from '../../api/phrases.ts';
import { conditionOf, is, isActive, isReserved } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';
import { DEACTIVATED, evict } from './eviction.ts';

/** The cause is stored before the spec is changed, so that a new leader can tell it from a user's choice. */
export function targetForDeactivation(draft: StatusDraft, cause: string, message: string): void {
  draft.set('DeactivationTarget', 'True', cause, message);
}

export function awaitsDeactivation(workload: Workload): boolean {
  return is(workload, 'DeactivationTarget') !== undefined && isActive(workload) && !is(workload, 'Finished');
}

export function evictIfInactive(draft: StatusDraft): void {
  const { workload } = draft;
  const target = is(workload, 'DeactivationTarget');
  if (isActive(workload) || (!target && showsDeactivation(workload))) return;
  const message = deactivated(target?.message);
  // Retention counts from this eviction, not from one that still shows.
  draft.unset('Evicted');
  draft.unset('DeactivationTarget');
  const reason = evict(draft, { reason: DEACTIVATED, underlyingCause: target?.reason ?? '', message });
  draft.status.requeueState = undefined;
  if (!isReserved(workload) && conditionOf(workload, 'Requeued')) draft.set('Requeued', 'False', reason, message);
}

export function reactivate(draft: StatusDraft): void {
  const requeued = conditionOf(draft.workload, 'Requeued');
  if (requeued?.status === 'False' && requeued.reason.startsWith(DEACTIVATED) && isActive(draft.workload)) {
    draft.set('Requeued', 'True', 'Reactivated', 'The Workload is active again, and back in its queue');
  }
}

/** `Evicted` stays True until the next reservation, so on a reactivated Workload that waits it tells of the past. */
function showsDeactivation(workload: Workload): boolean {
  const isPast = !isReserved(workload) && is(workload, 'Requeued')?.reason === 'Reactivated';
  return !isPast && is(workload, 'Evicted')?.reason.startsWith(DEACTIVATED) === true;
}

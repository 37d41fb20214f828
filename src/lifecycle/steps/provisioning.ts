import type { AdmissionCheckState } from '../../api/kueue/index.ts';
import { timestamp } from '../../api/meta.ts';
import { is, isReserved } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';
import { progressOf } from '../provisioning/check-progress.ts';
import { needsCapacity } from '../provisioning/identity.ts';
import { verdictOn } from '../provisioning/verdict.ts';
import { dropQuota, resetPlacement } from './eviction.ts';

/** Sets the state of each provisioning check from its request. Later steps act on it in the same write. */
export function followProvisioning(draft: StatusDraft): void {
  const { workload, status, facts } = draft;
  const { provisioning } = facts;
  if (!provisioning || !status.admissionChecks?.length || !needsCapacity(workload)) return;
  let inactivity: string | undefined;
  status.admissionChecks = status.admissionChecks.map((check): AdmissionCheckState => {
    const progress = progressOf(workload, check, provisioning);
    const verdict = progress && verdictOn(progress, is(workload, 'Admitted') !== undefined);
    if (!verdict) return check;
    if (progress.need?.kind === 'inactive')
      inactivity = `AdmissionCheck ${check.name} is inactive: ${progress.need.message}`;
    if (verdict.state === check.state) return { ...check, message: verdict.message };
    draft.isUrgent = true;
    return { name: check.name, retryCount: check.retryCount, lastTransitionTime: timestamp(facts.now), ...verdict };
  });
  if (inactivity) cancelReservation(draft, inactivity);
}

/**
 * As under a stopped queue, the quota goes back without an eviction, so the Workload keeps its place and its retries.
 * A check that has asked for a retry or rejected it is obeyed instead.
 */
function cancelReservation(draft: StatusDraft, message: string): void {
  const { observed, workload, status } = draft;
  const hasFailed = status.admissionChecks?.some(({ state }) => state === 'Retry' || state === 'Rejected');
  if (hasFailed || !isReserved(observed) || is(workload, 'Admitted')) return;
  resetPlacement(draft);
  dropQuota(draft, 'Inadmissible', message);
}

import type { AdmissionCheckState } from '../../api/kueue/index.ts';
import { timestamp } from '../../api/meta.ts';
import { is } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';
import { progressOf } from '../provisioning/check-progress.ts';
import { needsCapacity } from '../provisioning/identity.ts';
import { verdictOn } from '../provisioning/verdict.ts';

/** Sets the state of each provisioning check from its request. Later steps act on it in the same write. */
export function followProvisioning(draft: StatusDraft): void {
  const { workload, status, facts } = draft;
  const { provisioning } = facts;
  if (!provisioning || !status.admissionChecks?.length || !needsCapacity(workload)) return;
  status.admissionChecks = status.admissionChecks.map((check): AdmissionCheckState => {
    const progress = progressOf(workload, check, provisioning);
    const verdict = progress && verdictOn(progress, is(workload, 'Admitted') !== undefined);
    if (!verdict) return check;
    if (verdict.state === check.state) return { ...check, message: verdict.message };
    draft.isUrgent = true;
    return { name: check.name, retryCount: check.retryCount, lastTransitionTime: timestamp(facts.now), ...verdict };
  });
}

import type { Workload } from '../api/kueue/index.ts';
import { is } from '../api/workload-state.ts';
import { StatusDraft } from './draft.ts';
import type { StatusFacts } from './facts.ts';
import { evictIfInactive, reactivate } from './steps/activation.ts';
import { admit, dropVoidAdmission, explainWait, reserve, revise } from './steps/admission.ts';
import { endBackoff } from './steps/backoff.ts';
import { checksInTheWay, mirrorChecks, obeyChecks } from './steps/checks.ts';
import { limitExecution, limitUnreadiness } from './steps/deadlines.ts';
import { evictAsDecided, release } from './steps/eviction.ts';
import { awaitReplacements, hold } from './steps/pod-group.ts';
import { finish, reclaim, requeueIfRestarted, trackReadiness } from './steps/progress.ts';
import { followProvisioning } from './steps/provisioning.ts';
import { trackRoom } from './steps/room.ts';
import { cancelIfStopped, drain, restart } from './steps/stop-policy.ts';

const STEPS: readonly ((draft: StatusDraft) => void)[] = [
  finish,
  reclaim,
  evictIfInactive,
  reserve,
  revise,
  cancelIfStopped,
  mirrorChecks,
  followProvisioning,
  obeyChecks,
  admit,
  evictAsDecided,
  requeueIfRestarted,
  drain,
  release,
  awaitReplacements,
  // Readiness comes before its deadline: pods may have become ready while no leader was looking.
  trackReadiness,
  trackRoom,
  limitExecution,
  limitUnreadiness,
  reactivate,
  restart,
  endBackoff,
  dropVoidAdmission,
  (draft) => explainWait(draft, checksInTheWay(draft)),
  hold,
];

/** The status that a Workload should have. `Finished` is final, and leaves everything else as it was. */
export function nextStatus(workload: Workload, facts: StatusFacts): StatusDraft {
  const draft = new StatusDraft(workload, facts);
  for (const step of STEPS) {
    if (!is(draft.workload, 'Finished')) step(draft);
  }
  return draft;
}

import type { Workload } from '../api/kueue/index.ts';
import { is } from '../api/workload-state.ts';
import { StatusDraft } from './draft.ts';
import type { StatusFacts } from './facts.ts';
import { evictIfInactive, reactivate } from './steps/activation.ts';
import { admit, dropVoidAdmission, explainWait, reserveQuota, reviseTopology } from './steps/admission.ts';
import { endBackoff } from './steps/backoff.ts';
import { checksInTheWay, listChecks, obeyChecks } from './steps/checks.ts';
import { limitExecution, limitUnreadiness } from './steps/deadlines.ts';
import { evictAsDecided, releaseQuota } from './steps/eviction.ts';
import { showOutlook } from './steps/outlook.ts';
import { awaitReplacements, holdIfScaledToZero, resize } from './steps/pod-group.ts';
import { evictIfRestarted, finish, reclaimPods, trackReadiness } from './steps/progress.ts';
import { followProvisioning } from './steps/provisioning.ts';
import { trackRoom } from './steps/room.ts';
import { cancelIfStopped, evictIfDrained, requeueIfResumed } from './steps/stop-policy.ts';

/**
 * Each step does nothing unless it applies. A plain Workload meets `explainWait` while it waits, `reserveQuota` and
 * `admit` in one write, `trackReadiness` while it runs, and `finish`.
 */
const STEPS: readonly ((draft: StatusDraft) => void)[] = [
  // What its job and its owner say.
  finish,
  reclaimPods,
  evictIfInactive,

  // Quota, admission checks and admission.
  reserveQuota,
  reviseTopology,
  cancelIfStopped,
  listChecks,
  followProvisioning,
  obeyChecks,
  admit,

  // Eviction, and the release of quota once the job has stopped.
  evictAsDecided,
  evictIfRestarted,
  evictIfDrained,
  releaseQuota,

  // While it runs. Readiness comes before its deadline: pods may have become ready while no leader was looking.
  awaitReplacements,
  trackReadiness,
  trackRoom,
  limitExecution,
  limitUnreadiness,

  // Back into its queue, and why it waits there.
  reactivate,
  requeueIfResumed,
  endBackoff,
  dropVoidAdmission,
  (draft) => explainWait(draft, checksInTheWay(draft)),

  // StatefulSets that are scaled.
  resize,
  holdIfScaledToZero,
];

/** The status that a Workload should have. `Finished` is final, and leaves all but the outlook as it was. */
export function nextStatus(workload: Workload, facts: StatusFacts): StatusDraft {
  const draft = new StatusDraft(workload, facts);
  for (const step of STEPS) {
    if (!is(draft.workload, 'Finished')) step(draft);
  }
  showOutlook(draft);
  return draft;
}

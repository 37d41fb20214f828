/** An admitted gang that loses room says so at once, and is requeued if it does not get other room in time. */
import type { NodesFit } from '../../admission/index.ts';
import { type Eviction, ROOM_LOST } from '../../admission/index.ts';
import type { Pod } from '../../api/core.ts';
import { formatDuration } from '../../api/duration.ts';
import { controllerOf } from '../../api/meta.ts';
import { conditionOf, hasLostRoom, is, LOST_ROOM } from '../../api/workload-state.ts';
import { describeVerdict } from '../../fit/model/describe.ts';
import { isIrreplaceable } from '../../fit/slots/pins.ts';
import type { StatusDraft } from '../draft.ts';
import { evict } from './eviction.ts';

const LEADER_WORKER_SET = 'leaderworkerset.sigs.k8s.io/name';

export function trackRoom(draft: StatusDraft): void {
  const { observed, workload, facts } = draft;
  if (!is(observed, 'Admitted') || !is(workload, 'Admitted') || is(workload, 'Evicted')) return;
  const loss = facts.pods?.loss();
  const isRecovering = conditionOf(workload, 'PodsReady')?.reason === 'WaitForRecovery';
  // Room that no pod needs, such as that of a step which has ended, is no loss.
  if (!loss || !(loss.pod || isRecovering)) {
    if (hasLostRoom(workload)) draft.set('NodesFit', 'True', 'Fits', 'The job has room again');
    return;
  }
  const { pod, verdict } = loss;
  const hasRun = isRecovering || is(workload, 'PodsReady') !== undefined;
  const waitsForEver = hasRun && facts.config.waitForPodsReady.recoveryTimeout === 0;
  const isRequeued = !waitsForEver && !(pod && standsAlone(pod));
  const outlook = isRequeued
    ? `is requeued unless it gets other room within ${formatDuration(facts.roomGraceMs)}`
    : 'waits for other room';
  const lead = `${LOST_ROOM}, and ${outlook}: `;
  if (!conditionOf(workload, 'NodesFit')?.message.startsWith(lead))
    draft.set('NodesFit', 'False', 'NotNow', lead + describeVerdict({ ...verdict, kind: 'NotNow' }));
  const since = Date.parse(conditionOf(workload, 'NodesFit')?.lastTransitionTime ?? '');
  if (isRequeued && draft.hasTimedOut(since + facts.roomGraceMs) && pod)
    evict(draft, roomLost(pod, { kind: verdict.kind, message: describeVerdict(verdict) }));
}

export function roomLost(pod: Pod, nodesFit: NodesFit): Eviction {
  const message = `Requeued because pod ${pod.metadata.name} no longer has the room that was planned for it: ${nodesFit.message}`;
  return { reason: 'NodeFailures', underlyingCause: ROOM_LOST, message, nodesFit };
}

/** Requeuing would lose the pod for good, or stop the other replicas of a StatefulSet, which serve without it. */
function standsAlone(pod: Pod): boolean {
  const isReplica = controllerOf(pod.metadata)?.kind === 'StatefulSet' && !pod.metadata.labels?.[LEADER_WORKER_SET];
  return isReplica || isIrreplaceable(pod);
}

/**
 * An admitted gang that loses room, or is refused the new nodes that it counted on, says so at once. It is requeued if
 * it does not get other room in time.
 */
import { type Eviction, type NodesFit, ROOM_LOST, SCALE_UP_FAILED } from '../../admission/index.ts';
import type { Pod } from '../../api/core.ts';
import { formatDuration } from '../../api/duration.ts';
import { controllerOf } from '../../api/meta.ts';
import { AWAITING_AUTOSCALER } from '../../api/phrases.ts';
import { conditionOf, hasLostRoom, is, LOST_ROOM, NO_NEW_NODES } from '../../api/workload-state.ts';
import { describeVerdict } from '../../fit/model/describe.ts';
import { isIrreplaceable } from '../../fit/slots/pins.ts';
import type { StatusDraft } from '../draft.ts';
import type { StatusFacts } from '../facts.ts';
import { evict } from './eviction.ts';

const LEADER_WORKER_SET = 'leaderworkerset.sigs.k8s.io/name';

/** What a gang lacks, and what becomes of it. */
interface Lack {
  readonly pod: Pod | undefined;
  readonly message: string;
  readonly graceMs: number;
  readonly eviction: Eviction | undefined;
}

export function trackRoom(draft: StatusDraft): void {
  const { observed, workload, facts } = draft;
  if (!is(observed, 'Admitted') || !is(workload, 'Admitted') || is(workload, 'Evicted')) return;
  const isRecovering = conditionOf(workload, 'PodsReady')?.reason === 'WaitForRecovery';
  const hasRun = isRecovering || is(workload, 'PodsReady') !== undefined;
  const lack = lackOf(facts, hasRun);
  // Room that no pod needs, such as that of a step which has ended, is no loss.
  if (!lack || !(lack.pod || isRecovering)) {
    if (!hasLostRoom(workload)) return;
    if (facts.pods?.awaitNodes()) draft.set('NodesFit', 'Unknown', 'Unknown', AWAITING_AUTOSCALER);
    else draft.set('NodesFit', 'True', 'Fits', 'The job has room again');
    return;
  }
  const { pod, message, graceMs, eviction } = lack;
  const waitsForEver = hasRun && facts.config.waitForPodsReady.recoveryTimeout === 0;
  const isRequeued = !waitsForEver && !(pod && standsAlone(pod));
  const outlook = isRequeued
    ? `is requeued unless it gets other room within ${formatDuration(graceMs)}`
    : 'waits for other room';
  const lead = `${eviction?.underlyingCause === SCALE_UP_FAILED ? NO_NEW_NODES : LOST_ROOM}, and ${outlook}: `;
  if (!conditionOf(workload, 'NodesFit')?.message.startsWith(lead))
    draft.set('NodesFit', 'False', 'NotNow', lead + message);
  const since = Date.parse(conditionOf(workload, 'NodesFit')?.lastTransitionTime ?? '');
  if (isRequeued && draft.hasTimedOut(since + graceMs) && eviction) evict(draft, eviction);
}

function lackOf({ pods, roomGraceMs, scaleUpGraceMs }: StatusFacts, hasRun: boolean): Lack | undefined {
  const refusal = pods?.scaleUpRefusal();
  if (refusal) {
    const { pod, message } = refusal;
    const eviction: Eviction = {
      reason: 'NodeFailures',
      underlyingCause: SCALE_UP_FAILED,
      message: `Requeued because ${message}`,
      nodesFit: { kind: 'NotNow', message },
    };
    return { pod, message, graceMs: hasRun ? roomGraceMs : scaleUpGraceMs, eviction };
  }
  const { pod, verdict } = pods?.loss() ?? {};
  return (
    verdict && {
      pod,
      message: describeVerdict({ ...verdict, kind: 'NotNow' }),
      graceMs: roomGraceMs,
      eviction: pod && roomLost(pod, { kind: verdict.kind, message: describeVerdict(verdict) }),
    }
  );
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

import { JOB_UID } from '../../api/keys.ts';
import { preemptedFor } from '../../api/phrases.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import type { Eviction } from '../queues/workload-info.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import type { Victim } from './candidates.ts';

export function evictionOf({ info, queue }: AdmissionAttempt, victim: Victim): Eviction {
  const preemptor = { uid: info.uid, jobUid: info.workload.metadata.labels?.[JOB_UID], path: pathOf(queue) };
  return {
    reason: 'Preempted',
    message: preemptedFor(preemptor, victim.reason, pathOf(victim.info.reservation.queue)),
    preemption: { reason: victim.reason, preemptor: info.key, clusterQueue: queue.name },
  };
}

function pathOf({ quotaNode: node }: ClusterQueueInfo): string[] {
  return node.path.map(({ name }) => name);
}

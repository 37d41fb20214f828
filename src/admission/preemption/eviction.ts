import { JOB_UID } from '../../api/keys.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import type { Eviction, PreemptionReason } from '../queues/workload-info.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import type { Victim } from './candidates.ts';

const WHY: Record<PreemptionReason, string> = {
  InClusterQueue: 'prioritization in the ClusterQueue',
  InCohortReclamation: 'reclamation within the cohort',
  InCohortFairSharing: 'Fair Sharing within the cohort',
  InCohortReclaimWhileBorrowing: 'reclamation within the cohort while borrowing',
};

/** The message has Kueue's format, which tools parse for the preemptor's UID. */
export function evictionOf({ info, queue }: AdmissionAttempt, victim: Victim): Eviction {
  const job = info.workload.metadata.labels?.[JOB_UID] ?? 'UNKNOWN';
  const paths = `preemptor path: ${pathOf(queue)}; preemptee path: ${pathOf(victim.info.reservation.queue)}`;
  return {
    reason: 'Preempted',
    message: `Preempted to accommodate a workload (UID: ${info.uid}, JobUID: ${job}) due to ${WHY[victim.reason]}; ${paths}`,
    preemption: { reason: victim.reason, preemptor: info.key, clusterQueue: queue.name },
  };
}

function pathOf({ node }: ClusterQueueInfo): string {
  return node.path.map(({ name }) => `/${name}`).join('');
}

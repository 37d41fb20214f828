/** What a stopped queue does to the Workloads that hold its quota. The core keeps back those that wait. */

import type { QueueRef } from '../../admission/index.ts';
import { stopPolicyOf } from '../../admission/index.ts';
import type { ClusterQueue, LocalQueue } from '../../api/kueue/index.ts';
import { inactiveQueue, missingQueue } from '../../api/phrases.ts';
import { conditionOf, is, isReserved } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';
import { dropQuota, evict, resetPlacement } from './eviction.ts';

interface AnyQueue extends QueueRef<ClusterQueue | LocalQueue> {
  readonly kind: 'LocalQueue' | 'ClusterQueue';
}

/** A Workload that is not admitted yet has nothing to stop, so it loses its quota without an eviction. */
export function cancelIfStopped(draft: StatusDraft): void {
  const { observed, workload } = draft;
  const { queues, reservation } = draft.facts;
  if (!queues || !reservation || !isReserved(observed) || is(workload, 'Admitted') || is(workload, 'Evicted')) return;
  const stopped = bothQueues(queues.localQueue, reservation.clusterQueue).find(
    ({ object }) => stopPolicyOf(object) !== 'None',
  );
  if (!stopped) return;
  resetPlacement(draft);
  const { kind, name, object } = stopped;
  dropQuota(draft, 'Inadmissible', object ? inactiveQueue(kind, name) : missingQueue(kind, name));
}

export function evictIfDrained(draft: StatusDraft): void {
  const { queues, reservation } = draft.facts;
  if (!queues || !reservation || !is(draft.workload, 'Admitted') || is(draft.workload, 'Evicted')) return;
  const drained = bothQueues(queues.localQueue, reservation.clusterQueue).find(
    ({ object }) => stopPolicyOf(object) === 'HoldAndDrain',
  );
  if (drained)
    evict(draft, { reason: `${drained.kind}Stopped`, message: `${drained.kind} ${drained.name} is stopped` });
}

/**
 * A Workload is requeued when the queue that evicted it runs again. One that has quota again is requeued too, even if
 * the queue has been stopped anew since that was decided.
 */
export function requeueIfResumed(draft: StatusDraft): void {
  const { queues } = draft.facts;
  const requeued = conditionOf(draft.workload, 'Requeued');
  if (!queues || requeued?.status !== 'False') return;
  const stopper = bothQueues(queues.localQueue, queues.clusterQueue).find(
    ({ kind }) => requeued.reason === `${kind}Stopped`,
  );
  if (!stopper || (stopPolicyOf(stopper.object) !== 'None' && !isReserved(draft.workload))) return;
  draft.set('Requeued', 'True', `${stopper.kind}Restarted`, `${stopper.kind} ${stopper.name} was restarted`);
}

function bothQueues(localQueue: QueueRef<LocalQueue>, clusterQueue: QueueRef<ClusterQueue>): AnyQueue[] {
  return [
    { kind: 'LocalQueue', ...localQueue },
    { kind: 'ClusterQueue', ...clusterQueue },
  ];
}

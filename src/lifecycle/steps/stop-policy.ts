/** What a stopped queue does to the Workloads that hold its quota. Those that wait are kept out of line elsewhere. */

import type { ClusterQueueInfo } from '../../admission/queues/queue-info.ts';
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import type { ClusterQueue, LocalQueue } from '../../api/kueue/index.ts';
import { conditionOf, is, isReserved } from '../../api/workload-state.ts';
import type { Draft } from '../draft.ts';
import { dropQuota, evict, resetPlacement } from './eviction.ts';

type Stoppable = ClusterQueue | LocalQueue | undefined;

interface Route {
  readonly kind: 'LocalQueue' | 'ClusterQueue';
  readonly name: string;
  readonly object: Stoppable;
}

/** A missing or terminating queue acts like `Hold`. */
export function stopPolicyOf(queue: Stoppable): 'None' | 'Hold' | 'HoldAndDrain' {
  const policy = queue?.spec?.stopPolicy ?? 'None';
  return policy === 'None' && (!queue || queue.metadata.deletionTimestamp) ? 'Hold' : policy;
}

/** A Workload that is not admitted yet has nothing to stop, so it loses its quota without an eviction. */
export function cancelIfStopped(draft: Draft): void {
  const { observed, workload } = draft;
  const { info } = draft.facts;
  if (!info?.reservation || !isReserved(observed) || is(workload, 'Admitted') || is(workload, 'Evicted')) return;
  const stopped = routeOf(info, info.reservation.queue).find(({ object }) => stopPolicyOf(object) !== 'None');
  if (!stopped) return;
  resetPlacement(draft);
  dropQuota(
    draft,
    'Inadmissible',
    `${stopped.kind} ${stopped.name} ${stopped.object ? 'is inactive' : "doesn't exist"}`,
  );
}

export function drain(draft: Draft): void {
  const { info } = draft.facts;
  if (!info?.reservation || !is(draft.workload, 'Admitted') || is(draft.workload, 'Evicted')) return;
  const drained = routeOf(info, info.reservation.queue).find(({ object }) => stopPolicyOf(object) === 'HoldAndDrain');
  if (drained)
    evict(draft, { reason: `${drained.kind}Stopped`, message: `${drained.kind} ${drained.name} is stopped` });
}

/** The write that gives it quota again says so too, even if the queue has been stopped anew since that was decided. */
export function restart(draft: Draft): void {
  const { info } = draft.facts;
  const requeued = conditionOf(draft.workload, 'Requeued');
  if (!info?.localQueue || requeued?.status !== 'False') return;
  const stopper = routeOf(info, info.localQueue.queue).find(({ kind }) => requeued.reason === `${kind}Stopped`);
  if (!stopper || (stopPolicyOf(stopper.object) !== 'None' && !isReserved(draft.workload))) return;
  draft.set('Requeued', 'True', `${stopper.kind}Restarted`, `${stopper.kind} ${stopper.name} was restarted`);
}

function routeOf({ workload, localQueue }: WorkloadInfo, queue: ClusterQueueInfo | undefined): Route[] {
  return [
    { kind: 'LocalQueue', name: workload.spec.queueName ?? '', object: localQueue.object },
    { kind: 'ClusterQueue', name: queue?.name ?? '', object: queue?.object },
  ];
}

/** Berth's own gauges: what the nodes do to a queue. */
import type { ClusterQueueInfo } from '../admission/queues/queue-info.ts';
import { type Measure, perQueue, type Sample } from './gauges.ts';

export const nodeGauges: Record<string, Measure> = {
  berth_holds: perQueue(
    'Waiting Workloads that hold nodes as they drain. A ClusterQueue has at most one.',
    [],
    ({ state }) =>
      (queue) => [[[], Number(state.pendingReservations.holds.has(queue))]],
  ),
  berth_workloads_refused_by_nodes: perQueue(
    'Waiting Workloads whose refusal by the nodes names this predicate.',
    ['predicate', 'verdict'],
    () => refusals,
  ),
};

/** A Workload counts once for a predicate and a verdict, however many of its flavors were refused in that way. */
function refusals({ localQueues }: ClusterQueueInfo): Sample[] {
  const waiting = localQueues.values().flatMap((localQueue) => localQueue.waiting);
  return [...Map.groupBy(waiting, ({ eqClass }) => eqClass?.wait?.refused)].flatMap(([refused = [], { length }]) => {
    const named = refused.flatMap(({ verdict: { kind, refusal } }) =>
      refusal.tallies.map(({ predicate }) => `${predicate} ${kind}`),
    );
    return [...new Set(named)].map((labels): Sample => [labels.split(' '), length]);
  });
}

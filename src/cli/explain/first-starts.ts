/** For `berth queues`: the estimates of the first jobs of each queue, where the controller has published none. */
import { keyOf } from '../../api/meta.ts';
import { isWhole } from '../../reports/access.ts';
import { Estimator } from '../../reports/explain/estimator.ts';
import type { QueueNode, Waiter } from '../../reports/queue-tree.ts';
import type { KnownPolicy } from '../cluster/policy.ts';
import { type ClusterReading, readCluster } from '../cluster/reading.ts';
import { Session } from '../cluster/session.ts';

/** A forecast takes a second reading, with all nodes and pods, so it is made only where it can add something. */
export async function withFirstStarts(
  session: Session,
  policy: KnownPolicy,
  seen: ClusterReading,
  roots: readonly QueueNode[],
  first: number,
): Promise<readonly QueueNode[]> {
  const waitersIn = ({ waiting, inactive, children }: QueueNode): Waiter[] => [
    ...(inactive ? [] : waiting.filter(({ place, outlook }) => place && outlook === 'Waits').slice(0, first)),
    ...children.flatMap(waitersIn),
  ];
  const missing = roots.flatMap(waitersIn).filter(({ estimate }) => !estimate);
  const maySeeAll = isWhole({ ...seen.access, nodes: true, runtimes: true, storage: true });
  if (missing.length === 0 || !maySeeAll || !estimatorOf(seen, policy).hasRunTimes) return roots;

  // What this reading may not see is no gap in the rest of the answer.
  const whole = await readCluster(new Session(session.client, session.flags), policy, true);
  const outlooks = new Map(missing.map((waiter) => [workloadKeyOf(waiter), waiter.outlook]));
  const starts = estimatorOf(whole, policy).startsOf(outlooks);
  const filled = (node: QueueNode): QueueNode => ({
    ...node,
    waiting: node.waiting.map((it) => ({ ...it, estimate: it.estimate ?? starts.get(workloadKeyOf(it))?.estimate })),
    children: node.children.map(filled),
  });
  return roots.map(filled);
}

function estimatorOf({ core, access, caches }: ClusterReading, policy: KnownPolicy): Estimator {
  return new Estimator(core, access, caches.workloads.values(), policy, Date.now());
}

function workloadKeyOf({ job, workload }: Waiter): string {
  return keyOf({ namespace: job.namespace, name: workload });
}

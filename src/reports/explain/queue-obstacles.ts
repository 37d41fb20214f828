/** A queue that is missing, or that admits nothing. */
import type { Catalog } from '../../admission/index.ts';
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import type { State } from '../../admission/state/state.ts';
import { findCondition } from '../../api/conditions.ts';
import { QUEUE_NAME } from '../../api/keys.ts';
import { type Access, seesLocalQueuesIn } from '../access.ts';
import type { Summary } from '../explanation.ts';
import { some } from '../job-ref.ts';

export function obstacleBefore(
  state: State,
  access: Access,
  { localQueue, workload }: WorkloadInfo,
  isDraft: boolean,
): Summary | undefined {
  const { namespace = '' } = workload.metadata;
  if (!seesLocalQueuesIn(access, namespace)) return undefined;
  const { object, queue, obstacle } = localQueue;
  if (!object)
    return {
      outlook: 'Never',
      summary: `cannot start: ${obstacle}`,
      remedies: [labelAdvice(state.catalog, namespace)],
    };
  const waits = isDraft ? 'would wait' : 'waits';
  if (localQueue.isStopped)
    return { outlook: 'Waits', summary: `${waits} for LocalQueue ${object.metadata.name}, which is stopped` };
  // Where the user cannot see the ClusterQueue or its checks, a queue's status tells whether it is active.
  const shown = findCondition((queue?.object ?? object).status?.conditions, 'Active');
  const told = shown?.status === 'False' ? shown : undefined;
  const inactivity = access.queues ? (queue?.inactivity ?? (access.checks ? undefined : told)) : told;
  if (!inactivity) return undefined;
  if (['NotFound', 'ClusterQueueDoesNotExist'].includes(inactivity.reason))
    return { outlook: 'Never', summary: `cannot start: ClusterQueue ${queue?.name} doesn't exist` };
  const details = access.queues ? [inactivity.message] : [];
  return { outlook: 'Waits', summary: `${waits} for ClusterQueue ${queue?.name}, which is inactive`, details };
}

export function labelAdvice(catalog: Catalog, namespace: string): string {
  const names = [...catalog.localQueues.values()]
    .filter(({ metadata }) => metadata.namespace === namespace)
    .map(({ metadata }) => metadata.name);
  if (names.length === 0) return `Namespace ${namespace} has no LocalQueue: have one made, or use another namespace`;
  return `Set the label ${QUEUE_NAME} to a LocalQueue of namespace ${namespace}, which has ${some(names.sort(), 5)}`;
}

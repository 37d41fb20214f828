import type { Inactivity } from '../../admission/catalog/checks.ts';
import type { ClusterQueueInfo, LocalQueueInfo, QueueUsage } from '../../admission/queues/queue-info.ts';
import { flavorResourceOf, type Usage } from '../../admission/quota/quota-tree.ts';
import { type Condition, withCondition } from '../../api/conditions.ts';
import type { ClusterQueue, ClusterQueueStatus, LocalQueue, LocalQueueStatus } from '../../api/kueue/index.ts';
import { formatAmount } from '../../api/quantity.ts';

type Figures = NonNullable<ClusterQueueStatus['flavorsUsage']>;

/** The most flavors that the schema lets a status list. */
const MAX_FLAVORS = 64;

export function clusterQueueStatus(object: ClusterQueue, queue: ClusterQueueInfo, now: number): ClusterQueueStatus {
  const borrowed = (flavorResource: string, total: number): number =>
    queue.spec.cohortName ? Math.max(0, total - queue.node.cell(flavorResource).own.nominal) : 0;
  return {
    conditions: withActive(object, queue.inactivity, 'Can admit new workloads', now),
    pendingWorkloads: queue.pendingCount,
    ...usageStatus(queue, queue.usage, borrowed),
  };
}

export function localQueueStatus(object: LocalQueue, localQueue: LocalQueueInfo, now: number): LocalQueueStatus {
  return {
    conditions: withActive(object, localInactivity(localQueue), 'Can submit new workloads to localQueue', now),
    pendingWorkloads: localQueue.pendingCount,
    ...usageStatus(localQueue.queue, localQueue.usage),
  };
}

export function localInactivity({ isStopped, queue }: LocalQueueInfo): Inactivity | undefined {
  if (isStopped) return { reason: 'Stopped', message: 'LocalQueue is stopped' };
  const cannot = `Can't submit new workloads to ClusterQueue ${queue?.name}`;
  if (!queue?.object) return { reason: 'ClusterQueueDoesNotExist', message: `${cannot}: it doesn't exist` };
  return queue.inactivity && { reason: 'ClusterQueueIsInactive', message: `${cannot}: it is inactive` };
}

function withActive(
  object: ClusterQueue | LocalQueue,
  why: Inactivity | undefined,
  ready: string,
  now: number,
): Condition[] {
  const state = why
    ? { status: 'False' as const, ...why }
    : { status: 'True' as const, reason: 'Ready', message: ready };
  const change = { type: 'Active', ...state, observedGeneration: object.metadata.generation };
  return withCondition(object.status?.conditions, change, now);
}

function usageStatus(
  queue: ClusterQueueInfo | undefined,
  { workloads, admittedCount, reserved, admitted }: QueueUsage,
  borrowed?: (flavorResource: string, total: number) => number,
): Pick<ClusterQueueStatus, 'reservingWorkloads' | 'admittedWorkloads' | 'flavorsReservation' | 'flavorsUsage'> {
  const flavors = (queue?.spec.resourceGroups ?? []).flatMap((group) => group.flavors);
  const distinct = [...new Map(flavors.map((flavor) => [flavor.name, flavor])).values()].slice(0, MAX_FLAVORS);
  const figures = (usage: Usage): Figures | undefined =>
    distinct.length === 0
      ? undefined
      : distinct.map(({ name: flavor, resources }) => ({
          name: flavor,
          resources: resources
            .map(({ name }) => name)
            .sort()
            .map((name) => {
              const flavorResource = flavorResourceOf(flavor, name);
              const total = usage.get(flavorResource) ?? 0;
              return {
                name,
                total: formatAmount(name, total),
                borrowed: borrowed && formatAmount(name, borrowed(flavorResource, total)),
              };
            }),
        }));
  return {
    reservingWorkloads: workloads.size,
    admittedWorkloads: admittedCount,
    flavorsReservation: figures(reserved),
    flavorsUsage: figures(admitted),
  };
}

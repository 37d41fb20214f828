/** The status of a ClusterQueue or a LocalQueue, apart from fair sharing. */
import { type Condition, withCondition } from '../../api/conditions.ts';
import type { ClusterQueue, ClusterQueueStatus, LocalQueue, LocalQueueStatus } from '../../api/kueue/index.ts';
import { formatAmount } from '../../api/quantity.ts';
import { type Counts, PENDING_IN_STATUS, RESERVING, sumOf } from '../../reports/view/phases.ts';
import type { ClusterQueueView, LocalQueueView, ResourceView } from '../../reports/view/queues.ts';

type Inactivity = ClusterQueueView['inactivity'];
type Figures = Pick<ClusterQueueStatus, 'flavorsReservation' | 'flavorsUsage'>;

/** The most flavors that the schema lets a status list. */
const MAX_FLAVORS = 64;

export function clusterQueueStatus(object: ClusterQueue, queue: ClusterQueueView, now: number): ClusterQueueStatus {
  const mayBorrow = !!queue.object?.spec?.cohortName;
  return {
    conditions: withActive(object, queue.inactivity, 'Admits Workloads', now),
    ...countsStatus(queue.counts),
    ...figuresOf(queue.object, queue.resources, ({ nominal }, total) => (mayBorrow ? Math.max(0, total - nominal) : 0)),
  };
}

export function localQueueStatus(object: LocalQueue, localQueue: LocalQueueView, now: number): LocalQueueStatus {
  const { clusterQueue, counts, resources } = localQueue;
  const ready = `Passes Workloads to ClusterQueue ${clusterQueue?.name}`;
  return {
    conditions: withActive(object, inactivityOf(localQueue), ready, now),
    ...countsStatus(counts),
    ...figuresOf(clusterQueue?.object, resources),
  };
}

function inactivityOf({ isStopped, clusterQueue }: LocalQueueView): Inactivity {
  if (isStopped) return { reason: 'Stopped', message: 'Its Workloads wait: it is stopped' };
  const waitFor = `Its Workloads wait: ClusterQueue ${clusterQueue?.name}`;
  if (!clusterQueue?.object) return { reason: 'ClusterQueueDoesNotExist', message: `${waitFor} doesn't exist` };
  return clusterQueue.inactivity && { reason: 'ClusterQueueIsInactive', message: `${waitFor} is inactive` };
}

function withActive(object: ClusterQueue | LocalQueue, why: Inactivity, ready: string, now: number): Condition[] {
  const state = why
    ? { status: 'False' as const, ...why }
    : { status: 'True' as const, reason: 'Ready', message: ready };
  const change = { type: 'Active', ...state, observedGeneration: object.metadata.generation };
  return withCondition(object.status?.conditions, change, now);
}

function countsStatus(
  counts: Counts,
): Pick<ClusterQueueStatus, 'pendingWorkloads' | 'reservingWorkloads' | 'admittedWorkloads'> {
  return {
    pendingWorkloads: sumOf(counts, PENDING_IN_STATUS),
    reservingWorkloads: sumOf(counts, RESERVING),
    admittedWorkloads: counts.Admitted,
  };
}

/** The flavors in the order of the spec, each with its resources by name. One that an invalid spec repeats is given once. */
function figuresOf<R extends ResourceView>(
  clusterQueue: ClusterQueue | undefined,
  resources: readonly R[],
  borrowed?: (held: R, total: number) => number,
): Figures {
  const flavors = clusterQueue?.spec?.resourceGroups?.flatMap((group) => group.flavors) ?? [];
  const distinct = [...new Map(flavors.map((flavor) => [flavor.name, flavor])).values()].slice(0, MAX_FLAVORS);
  if (distinct.length === 0) return {};
  const byFlavor = Map.groupBy(resources, ({ flavor }) => flavor);
  const figures = (part: 'reserved' | 'admitted'): Figures['flavorsUsage'] =>
    distinct.map(({ name, resources: listed }) => ({
      name,
      resources: (byFlavor.get(name) ?? [])
        .filter(({ resource }) => listed.some((each) => each.name === resource))
        .sort((a, b) => (a.resource < b.resource ? -1 : 1))
        .map((held) => ({
          name: held.resource,
          total: formatAmount(held.resource, held[part]),
          borrowed: borrowed && formatAmount(held.resource, borrowed(held, held[part])),
        })),
    }));
  return { flavorsReservation: figures('reserved'), flavorsUsage: figures('admitted') };
}

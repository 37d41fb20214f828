/** The counts, quota and usage of queues and cohorts. Amounts are in millicores for CPU, and else in base units. */
import type { Inactivity } from '../../admission/catalog/checks.ts';
import type { ClusterQueueInfo, Consumption, LocalQueueInfo, QueueUsage } from '../../admission/queues/queue-info.ts';
import { weightedShare } from '../../admission/quota/fair-share.ts';
import {
  addUsage,
  type FlavorResource,
  flavorResourceOf,
  type Quota,
  type QuotaNode,
  splitFlavorResource,
  type Usage,
} from '../../admission/quota/quota-tree.ts';
import type { State } from '../../admission/state/state.ts';
import type { ClusterQueue, LocalQueue } from '../../api/kueue/index.ts';
import { type Counts, countsOf, type WaitingCounts, waitingCountsOf } from './phases.ts';
import { QueueCache } from './queue-cache.ts';

export interface QueuesView {
  readonly clusterQueues: readonly ClusterQueueView[];
  readonly localQueues: readonly LocalQueueView[];
  readonly cohorts: readonly CohortSubtreeView[];
}

/** What a queue holds of one resource in one flavor. */
export interface ResourceView {
  readonly flavor: string;
  readonly resource: string;
  /** Whether the ClusterQueue's spec has it. A Workload keeps what it holds after an edit has dropped that. */
  readonly isListed: boolean;
  readonly reserved: number;
  readonly admitted: number;
}

export interface ClusterQueueView {
  readonly name: string;
  /** Absent for one that is only named. */
  readonly object: ClusterQueue | undefined;
  readonly inactivity: Inactivity | undefined;
  /** From the root down. Empty if its cohorts form a cycle. */
  readonly cohorts: readonly string[];
  /** Their keys. */
  readonly localQueues: readonly string[];
  readonly counts: Counts;
  readonly resources: readonly (ResourceView & Quota)[];
  /** What it borrows, by weight. It is infinite for a borrower of weight 0. */
  readonly share: number;
  /** Whether one of its Workloads holds nodes as they drain. */
  readonly hasHold: boolean;
}

export interface LocalQueueView {
  readonly key: string;
  /** Absent for one that is only named. */
  readonly object: LocalQueue | undefined;
  readonly clusterQueue: Pick<ClusterQueueView, 'name' | 'object' | 'inactivity'> | undefined;
  readonly isStopped: boolean;
  /** Why its Workloads are not queued, as their status says it. */
  readonly obstacle: string | undefined;
  readonly counts: Counts;
  readonly resources: readonly ResourceView[];
  /** Under admission fair sharing, its recent usage, and that as one weighted number. */
  readonly consumption: Consumption | undefined;
  readonly recentUsage: number;
}

export interface CohortView {
  readonly name: string;
  /** Those above it, from the root down. */
  readonly cohorts: readonly string[];
  /** As a ClusterQueue's. */
  readonly share: number;
}

export interface CohortSubtreeView extends CohortView {
  /** The ClusterQueues at any depth below it. */
  readonly clusterQueues: readonly ClusterQueueView[];
  readonly resources: readonly {
    readonly flavor: string;
    readonly resource: string;
    /** Its own nominal quota and all that is below it. */
    readonly nominal: number;
    /** Its own nominal quota and what its children lend. */
    readonly quota: number;
    readonly reserved: number;
  }[];
}

const clusterQueueResources = new QueueCache<ClusterQueueView['resources']>();
const localQueueResources = new QueueCache<LocalQueueView['resources']>();

export function queuesView(state: State): QueuesView {
  const { byName, localQueues, cohorts } = state.queues;
  const locals = new Map(localQueues.values().map((localQueue) => [localQueue, localQueueView(state, localQueue)]));
  const waitingIn = (localQueue: LocalQueueInfo): WaitingCounts =>
    locals.get(localQueue)?.counts ?? waitingCountsOf(state, localQueue);
  const queues = [...byName.values()].map((info) => ({ info, view: clusterQueueView(state, info, waitingIn) }));
  const below = Map.groupBy(
    queues.flatMap((queue) => queue.view.cohorts.map((cohort) => ({ ...queue, cohort }))),
    ({ cohort }) => cohort,
  );
  return {
    clusterQueues: queues.map(({ view }) => view),
    localQueues: [...locals.values()],
    cohorts: [...cohorts.values()].map((node) => subtreeView(node, below.get(node.name) ?? [])),
  };
}

export function clusterQueueView(
  state: State,
  queue: ClusterQueueInfo,
  waitingIn = (localQueue: LocalQueueInfo): WaitingCounts => waitingCountsOf(state, localQueue),
): ClusterQueueView {
  const { name, object, inactivity, quotaNode: node, usage, version } = queue;
  const localQueues = [...queue.localQueues];
  return {
    name,
    object,
    inactivity,
    cohorts: cohortsAbove(node),
    localQueues: localQueues.map(({ key }) => key),
    counts: countsOf(usage, localQueues.map(waitingIn)),
    resources: clusterQueueResources.of(queue, [version, node], () =>
      resourcesOf(object, usage).map((held) => ({
        ...held,
        ...node.cell(flavorResourceOf(held.flavor, held.resource)).own,
      })),
    ),
    share: weightedShare(node),
    hasHold: state.pendingReservations.holds.has(queue),
  };
}

export function localQueueView(state: State, localQueue: LocalQueueInfo): LocalQueueView {
  const { key, object, queue, isStopped, obstacle, usage, consumption, recentUsage, version } = localQueue;
  return {
    key,
    object,
    clusterQueue: queue && { name: queue.name, object: queue.object, inactivity: queue.inactivity },
    isStopped,
    obstacle,
    counts: countsOf(usage, [waitingCountsOf(state, localQueue)]),
    resources: localQueueResources.of(localQueue, [version, queue?.object], () => resourcesOf(queue?.object, usage)),
    consumption,
    recentUsage,
  };
}

export function cohortView(node: QuotaNode): CohortView {
  return { name: node.name, cohorts: cohortsAbove(node), share: weightedShare(node) };
}

function subtreeView(
  node: QuotaNode,
  queues: readonly { info: ClusterQueueInfo; view: ClusterQueueView }[],
): CohortSubtreeView {
  const reserved = queues.reduce<Usage>((sum, { info }) => addUsage(sum, info.usage.reserved), new Map());
  const nominal = addNominal(new Map(), node);
  return {
    ...cohortView(node),
    clusterQueues: queues.map(({ view }) => view),
    resources: [...node.cells].map(([flavorResource, { quota }]) => ({
      ...named(flavorResource),
      nominal: nominal.get(flavorResource) ?? 0,
      quota,
      reserved: reserved.get(flavorResource) ?? 0,
    })),
  };
}

function addNominal(total: Usage, { cells, children }: QuotaNode): Usage {
  for (const [flavorResource, { own }] of cells)
    total.set(flavorResource, (total.get(flavorResource) ?? 0) + own.nominal);
  return children.reduce(addNominal, total);
}

/** Those that the spec lists come first, in its order. */
function resourcesOf(clusterQueue: ClusterQueue | undefined, { reserved, admitted }: QueueUsage): ResourceView[] {
  const flavors = clusterQueue?.spec?.resourceGroups?.flatMap((group) => group.flavors) ?? [];
  const listed = new Set(
    flavors.flatMap(({ name, resources }) => resources.map((it) => flavorResourceOf(name, it.name))),
  );
  return [...new Set([...listed, ...reserved.keys()])].map((flavorResource) => ({
    ...named(flavorResource),
    isListed: listed.has(flavorResource),
    reserved: reserved.get(flavorResource) ?? 0,
    admitted: admitted.get(flavorResource) ?? 0,
  }));
}

function named(flavorResource: FlavorResource): { flavor: string; resource: string } {
  const [flavor, resource] = splitFlavorResource(flavorResource);
  return { flavor, resource };
}

function cohortsAbove({ parent }: QuotaNode): string[] {
  return parent?.path.map(({ name }) => name) ?? [];
}

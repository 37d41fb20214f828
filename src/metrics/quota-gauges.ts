/** Quota, what is taken of it and what is asked for, in cores for CPU and in base units for the rest. */

import type { ClusterQueueInfo } from '../admission/queues/queue-info.ts';
import type { WorkloadInfo } from '../admission/queues/workload-info.ts';
import { shareOf } from '../admission/quota/fair-share.ts';
import {
  addUsage,
  type FlavorResource,
  flavorResourceOf,
  type Quota,
  type QuotaNode,
  splitFlavorResource,
  type Usage,
} from '../admission/quota/quota-tree.ts';
import { totalsOf } from '../admission/requests/group-requests.ts';
import type { PodSetResources } from '../admission/requests/pod-set-requests.ts';
import type { State } from '../admission/state/state.ts';
import type { Configuration } from '../api/configuration/index.ts';
import type { Amounts } from '../api/quantity.ts';
import { type Measure, perCohort, perLocal, perQueue, queuesBelow, type Sample } from './gauges.ts';
import { pendingIn } from './source.ts';

const PAIR = ['flavor', 'resource'];
const RESERVED = 'Quota reserved.';
const USED = 'Quota used by admitted Workloads.';

const ALWAYS: Record<string, Measure> = {
  kueue_local_queue_resource_reservation: heldByLocal(RESERVED, 'reserved'),
  kueue_local_queue_resource_usage: heldByLocal(USED, 'admitted'),
  kueue_cohort_subtree_quota: perCohort(
    "The cohort's own quota and what its children lend.",
    PAIR,
    () =>
      ({ cells }) =>
        positive(cells.values().map(({ flavorResource, quota }) => [flavorResource, quota])),
  ),
  kueue_cohort_subtree_resource_reservations: perCohort('Quota reserved below the cohort.', PAIR, (source) => {
    const below = queuesBelow(source);
    return (cohort) =>
      positive(below(cohort).reduce<Usage>((sum, { usage }) => addUsage(sum, usage.reserved), new Map()));
  }),
};

const RESOURCES: Record<string, Measure> = {
  kueue_cluster_queue_resource_reservation: perPair(RESERVED, ({ usage }, flavorResource) =>
    usage.reserved.get(flavorResource),
  ),
  kueue_cluster_queue_resource_usage: perPair(USED, ({ usage }, flavorResource) => usage.admitted.get(flavorResource)),
  kueue_cluster_queue_nominal_quota: configured('Nominal quota.', 'nominal'),
  kueue_cluster_queue_borrowing_limit: configured('Borrowing limit, or +Inf.', 'borrowingLimit'),
  kueue_cluster_queue_lending_limit: configured('Lending limit, or +Inf.', 'lendingLimit'),
  kueue_cluster_queue_resource_pending: perQueue(
    'Quota that waiting Workloads ask for.',
    ['resource'],
    ({ state }) =>
      (queue) =>
        [...askedOf(state, queue)].map(([resource, amount]) => [[resource], inUnits(resource, amount)]),
  ),
};

const COHORT_SHARE = perCohort(
  'What the cohort borrows, by weight. +Inf for a borrower of weight 0.',
  [],
  () => (node) => [[[], share(node, Infinity)]],
);

const QUEUE_SHARE = perQueue(
  'What the ClusterQueue borrows, by weight. NaN for a borrower of weight 0.',
  ['cohort'],
  () =>
    ({ spec, node }) => [[[spec.cohortName ?? ''], share(node, Number.NaN)]],
);

export function quotaGauges({
  metrics: { enableClusterQueueResources },
  fairSharing,
}: Configuration): Record<string, Measure> {
  return {
    ...ALWAYS,
    ...(enableClusterQueueResources && RESOURCES),
    ...(fairSharing && { kueue_cohort_weighted_share: COHORT_SHARE }),
    ...(fairSharing && enableClusterQueueResources && { kueue_cluster_queue_weighted_share: QUEUE_SHARE }),
  };
}

function perPair(
  help: string,
  read: (queue: ClusterQueueInfo, flavorResource: FlavorResource) => number | undefined,
): Measure {
  return perQueue(
    help,
    ['cohort', ...PAIR],
    () => (queue) =>
      pairsOf(queue).map((flavorResource) =>
        sample(flavorResource, read(queue, flavorResource), queue.spec.cohortName ?? ''),
      ),
  );
}

function configured(help: string, field: keyof Quota): Measure {
  return perPair(help, ({ node }, flavorResource) => node.cell(flavorResource).own[field]);
}

function heldByLocal(help: string, part: 'reserved' | 'admitted'): Measure {
  return perLocal(
    help,
    PAIR,
    () =>
      ({ queue, usage }) =>
        pairsOf(queue).map((flavorResource) => sample(flavorResource, usage[part].get(flavorResource))),
  );
}

/** Those that its spec lists. Its node also has a cell for every other pair that was ever looked up. */
function pairsOf(queue: ClusterQueueInfo | undefined): FlavorResource[] {
  const flavors = queue?.spec.resourceGroups?.flatMap((group) => group.flavors) ?? [];
  return [
    ...new Set(flavors.flatMap(({ name, resources }) => resources.map((each) => flavorResourceOf(name, each.name)))),
  ];
}

function askedOf(state: State, queue: ClusterQueueInfo): Amounts {
  const covered = queue.spec.resourceGroups?.flatMap(({ coveredResources }) => coveredResources) ?? [];
  const asked: Amounts = new Map(covered.map((resource) => [resource, 0]));
  const waiting = queue.localQueues.values().flatMap(pendingIn);
  for (const [podSets, { length }] of Map.groupBy(waiting, (info) => podSetsAsked(state, info))) {
    for (const podSet of podSets) addUsage(asked, totalsOf({ ...podSet, count: podSet.count * length }));
  }
  return asked;
}

/** One list for all Workloads that ask for the same thing. It is worked out once, and the scheduler shares it. */
function podSetsAsked({ requestsCache, catalog, policy }: State, info: WorkloadInfo): readonly PodSetResources[] {
  try {
    info.sharedRequests ??= requestsCache.sharedBy(info.workload);
    const demand = requestsCache.of(info.sharedRequests, info.workload, catalog, policy);
    return demand.kind === 'valid' ? demand.podSets : [];
  } catch {
    // The scheduler logs a Workload that cannot be judged. It must not cost the whole scrape.
    return [];
  }
}

function share(node: QuotaNode, ofWeightless: number): number {
  const value = shareOf(node);
  return node.weight === 0 && value > 0 ? ofWeightless : value;
}

function positive(amounts: Iterable<[FlavorResource, number]>): Sample[] {
  return [...amounts]
    .filter(([, amount]) => amount > 0)
    .map(([flavorResource, amount]) => sample(flavorResource, amount));
}

function sample(flavorResource: FlavorResource, amount = 0, ...before: string[]): Sample {
  const [flavor, resource] = splitFlavorResource(flavorResource);
  return [[...before, flavor, resource], inUnits(resource, amount)];
}

function inUnits(resource: string, amount: number): number {
  return resource === 'cpu' ? amount / 1000 : amount;
}

/** Quota, what is taken of it and what is asked for, in cores for CPU and in base units for the rest. */
import type { Configuration } from '../api/configuration/index.ts';
import type { ClusterQueueView } from '../reports/view/queues.ts';
import { type Measure, perCohort, perLocal, perQueue, type Sample } from './gauges.ts';

const FLAVOR_RESOURCE = ['flavor', 'resource'];
const RESERVED = 'Quota reserved.';
const USED = 'Quota used by admitted Workloads.';

const ALWAYS: Record<string, Measure> = {
  kueue_local_queue_resource_reservation: ofLocalQueue(RESERVED, 'reserved'),
  kueue_local_queue_resource_usage: ofLocalQueue(USED, 'admitted'),
  kueue_cohort_subtree_quota: ofCohort("The cohort's own quota and what its children lend.", 'quota'),
  kueue_cohort_subtree_resource_reservations: ofCohort('Quota reserved below the cohort.', 'reserved'),
};

const RESOURCES: Record<string, Measure> = {
  kueue_cluster_queue_resource_reservation: ofClusterQueue(RESERVED, 'reserved'),
  kueue_cluster_queue_resource_usage: ofClusterQueue(USED, 'admitted'),
  kueue_cluster_queue_nominal_quota: ofClusterQueue('Nominal quota.', 'nominal'),
  kueue_cluster_queue_borrowing_limit: ofClusterQueue('Borrowing limit, or +Inf.', 'borrowingLimit'),
  kueue_cluster_queue_lending_limit: ofClusterQueue('Lending limit, or +Inf.', 'lendingLimit'),
  kueue_cluster_queue_resource_pending: perQueue(
    'Quota that waiting Workloads ask for.',
    ['resource'],
    ({ name }, { requests }) =>
      [...(requests.get(name) ?? [])].map(([resource, amount]) => [[resource], inUnits(resource, amount)]),
  ),
};

const COHORT_SHARE = perCohort(
  'What the cohort borrows, by weight. +Inf for a borrower of weight 0.',
  [],
  ({ share }) => [[[], share]],
);

const QUEUE_SHARE = perQueue(
  'What the ClusterQueue borrows, by weight. NaN for a borrower of weight 0.',
  ['cohort'],
  (queue) => [[[cohortOf(queue)], queue.share === Infinity ? Number.NaN : queue.share]],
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

function ofClusterQueue(
  help: string,
  field: 'reserved' | 'admitted' | 'nominal' | 'borrowingLimit' | 'lendingLimit',
): Measure {
  return perQueue(help, ['cohort', ...FLAVOR_RESOURCE], (queue) =>
    queue.resources.filter(({ isListed }) => isListed).map((each) => sample(each, each[field], cohortOf(queue))),
  );
}

function ofLocalQueue(help: string, field: 'reserved' | 'admitted'): Measure {
  return perLocal(help, FLAVOR_RESOURCE, ({ resources }) =>
    resources.filter(({ isListed }) => isListed).map((each) => sample(each, each[field])),
  );
}

function ofCohort(help: string, field: 'quota' | 'reserved'): Measure {
  return perCohort(help, FLAVOR_RESOURCE, ({ resources }) =>
    resources.filter((each) => each[field] > 0).map((each) => sample(each, each[field])),
  );
}

function cohortOf({ object }: ClusterQueueView): string {
  return object?.spec?.cohortName ?? '';
}

function sample(
  { flavor, resource }: { flavor: string; resource: string },
  amount: number,
  ...before: string[]
): Sample {
  return [[...before, flavor, resource], inUnits(resource, amount)];
}

export function inUnits(resource: string, amount: number): number {
  return resource === 'cpu' ? amount / 1000 : amount;
}

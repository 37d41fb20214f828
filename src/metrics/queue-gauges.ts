/** Whether queues are active, where they are in their cohorts, and how many Workloads they have. */
import type { Configuration } from '../api/configuration/index.ts';
import { RESERVING, sumOf } from '../reports/view/phases.ts';
import type { ClusterQueueView, LocalQueueView } from '../reports/view/queues.ts';
import { type Measure, perCohort, perLocal, perQueue, type Sample, type Sampler } from './gauges.ts';
import type { Reading } from './reading.ts';

type Queue = ClusterQueueView | LocalQueueView;

const ANCESTRY = ['parent_cohort', 'root_cohort'];

export function queueGauges({ admissionFairSharing }: Configuration): Record<string, Measure> {
  return {
    ...twins('pending_workloads', 'Workloads that wait.', ['status'], ({ counts }) => [
      [['active'], counts.Active],
      [['inadmissible'], counts.Inadmissible],
    ]),
    ...twins('reserving_active_workloads', 'Workloads that hold quota.', [], ({ counts }) => [
      [[], sumOf(counts, RESERVING)],
    ]),
    ...twins('admitted_active_workloads', 'Admitted Workloads.', [], ({ counts }) => [[[], counts.Admitted]]),
    ...twins('finished_workloads', 'Finished Workloads that still exist.', [], finishedIn),
    kueue_cluster_queue_status: perQueue('Whether the ClusterQueue admits Workloads.', ['status'], (queue) =>
      oneOf(['pending', 'active', 'terminating'], statusOf(queue)),
    ),
    kueue_local_queue_status: perLocal('Whether the LocalQueue takes Workloads.', ['active'], ({ obstacle }) =>
      oneOf(['True', 'False', 'Unknown'], obstacle ? 'False' : 'True'),
    ),
    kueue_admission_cycle_preemption_skips: perQueue(
      'Preemptors skipped for another of the same cycle. Always 0, as Workloads are decided one at a time.',
      [],
      () => [[[], 0]],
    ),
    kueue_cluster_queue_info: perQueue(
      'The cohorts above the ClusterQueue. Always 1.',
      ANCESTRY,
      ({ object, cohorts }) => [[[object?.spec?.cohortName ?? '', cohorts[0] ?? ''], 1]],
    ),
    kueue_cohort_info: perCohort('The cohorts above the cohort. Always 1.', ANCESTRY, ({ name, cohorts }) => [
      [[cohorts.at(-1) ?? '', cohorts[0] ?? name], 1],
    ]),
    kueue_cohort_subtree_admitted_active_workloads: perCohort(
      'Admitted Workloads below the cohort.',
      [],
      ({ clusterQueues }) => [[[], clusterQueues.reduce((sum, { counts }) => sum + counts.Admitted, 0)]],
    ),
    ...(admissionFairSharing && {
      kueue_local_queue_admission_fair_sharing_usage: perLocal(
        'Recent usage, by weight, as admission fair sharing ranks it.',
        ['cluster_queue'],
        ({ clusterQueue, recentUsage }) => [[[clusterQueue?.name ?? ''], recentUsage]],
      ),
    }),
  };
}

/** One gauge for ClusterQueues, and the same for LocalQueues. */
function twins(name: string, help: string, labels: string[], sampler: Sampler<Queue>): Record<string, Measure> {
  return {
    [`kueue_${name}`]: perQueue(help, labels, sampler),
    [`kueue_local_queue_${name}`]: perLocal(help, labels, sampler),
  };
}

function finishedIn(queue: Queue, { finished }: Reading): Sample[] {
  const keys = 'localQueues' in queue ? queue.localQueues : [queue.key];
  return [[[], keys.reduce((sum, key) => sum + (finished.get(key) ?? 0), 0)]];
}

function statusOf({ inactivity }: ClusterQueueView): string {
  if (!inactivity) return 'active';
  return inactivity.reason === 'Terminating' ? 'terminating' : 'pending';
}

function oneOf(states: readonly string[], current: string): Sample[] {
  return states.map((state) => [[state], Number(state === current)]);
}

/** How queues and cohorts stand, and how many Workloads they have. */
import type { ClusterQueueInfo, LocalQueueInfo } from '../admission/queues/queue-info.ts';
import type { Configuration } from '../api/configuration/index.ts';
import { is, localQueueKey } from '../api/workload-state.ts';
import { type Measure, perCohort, perLocal, perQueue, queuesBelow, type Reader, type Sample } from './gauges.ts';
import { pendingIn, type Source } from './source.ts';

const ANCESTRY = ['parent_cohort', 'root_cohort'];

export function queueGauges({ admissionFairSharing }: Configuration): Record<string, Measure> {
  return {
    ...twins(
      'pending_workloads',
      'Workloads that wait.',
      ['status'],
      (source) => (subject) => pending(source, localsOf(subject)),
    ),
    ...twins('reserving_active_workloads', 'Workloads that hold quota.', [], () => ({ usage }) => [
      [[], usage.workloads.size],
    ]),
    ...twins('admitted_active_workloads', 'Admitted Workloads.', [], () => (subject) => [admitted(subject)]),
    ...twins('finished_workloads', 'Finished Workloads that still exist.', [], finished),
    kueue_cluster_queue_status: perQueue(
      'Whether the ClusterQueue admits Workloads.',
      ['status'],
      () => (queue) => oneOf(['pending', 'active', 'terminating'], statusOf(queue)),
    ),
    kueue_local_queue_status: perLocal(
      'Whether the LocalQueue takes Workloads.',
      ['active'],
      () =>
        ({ obstacle }) =>
          oneOf(['True', 'False', 'Unknown'], obstacle ? 'False' : 'True'),
    ),
    kueue_admission_cycle_preemption_skips: perQueue(
      'Preemptors skipped for another of the same cycle. Always 0, as Workloads are decided one at a time.',
      [],
      () => () => [[[], 0]],
    ),
    kueue_cluster_queue_info: perQueue(
      'The cohorts above the ClusterQueue. Always 1.',
      ANCESTRY,
      () =>
        ({ spec, node }) => [[[spec.cohortName ?? '', node.parent?.root.name ?? ''], 1]],
    ),
    kueue_cohort_info: perCohort('The cohorts above the cohort. Always 1.', ANCESTRY, () => ({ parent, root }) => [
      [[parent?.name ?? '', root.name], 1],
    ]),
    kueue_cohort_subtree_admitted_active_workloads: perCohort('Admitted Workloads below the cohort.', [], (source) => {
      const below = queuesBelow(source);
      return (cohort) => [[[], 0], ...below(cohort).map(admitted)];
    }),
    ...(admissionFairSharing && {
      kueue_local_queue_admission_fair_sharing_usage: perLocal(
        'Recent usage, by weight, as admission fair sharing ranks it.',
        ['cluster_queue'],
        () =>
          ({ queue, recentUsage }) => [[[queue?.name ?? ''], recentUsage]],
      ),
    }),
  };
}

function twins(
  name: string,
  help: string,
  labels: string[],
  reader: Reader<ClusterQueueInfo | LocalQueueInfo>,
): Record<string, Measure> {
  return {
    [`kueue_${name}`]: perQueue(help, labels, reader),
    [`kueue_local_queue_${name}`]: perLocal(help, labels, reader),
  };
}

function localsOf(subject: ClusterQueueInfo | LocalQueueInfo): LocalQueueInfo[] {
  return 'localQueues' in subject ? [...subject.localQueues] : [subject];
}

function admitted({ usage }: ClusterQueueInfo | LocalQueueInfo): Sample {
  return [[], usage.admittedCount];
}

/** A Workload is active while it has a turn to come without anything else changing, or waits only for its victims. */
function pending({ state }: Source, localQueues: readonly LocalQueueInfo[]): Sample[] {
  const all = localQueues.flatMap(pendingIn);
  const active = all.filter(
    ({ eqClass }) => eqClass && (eqClass.position >= 0 || state.pendingReservations.of(eqClass)?.kind === 'nomination'),
  ).length;
  return [
    [['active'], active],
    [['inadmissible'], all.length - active],
  ];
}

function finished({ workloads }: Source): (subject: ClusterQueueInfo | LocalQueueInfo) => Sample[] {
  const byLocal = Map.groupBy(
    Iterator.from(workloads.values()).filter((workload) => is(workload, 'Finished')),
    localQueueKey,
  );
  return (subject) => [[[], localsOf(subject).reduce((sum, { key }) => sum + (byLocal.get(key)?.length ?? 0), 0)]];
}

function statusOf({ inactivity }: ClusterQueueInfo): string {
  if (!inactivity) return 'active';
  return inactivity.reason === 'Terminating' ? 'terminating' : 'pending';
}

function oneOf(states: readonly string[], current: string): Sample[] {
  return states.map((state) => [[state], Number(state === current)]);
}

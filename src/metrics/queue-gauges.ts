/** How queues and cohorts stand, and how many Workloads they have. */
import type { Local, Queue } from '../admission/queues/queue-info.ts';
import type { Configuration } from '../api/configuration/index.ts';
import { is, localQueueKey } from '../api/workload-state.ts';
import { type Measure, perCohort, perLocal, perQueue, queuesBelow, type Reader, type Sample } from './gauges.ts';
import { pendingIn, type View } from './view.ts';

const ANCESTRY = ['parent_cohort', 'root_cohort'];

export function queueGauges({ admissionFairSharing }: Configuration): Record<string, Measure> {
  return {
    ...twins(
      'pending_workloads',
      'Workloads that wait.',
      ['status'],
      (view) => (subject) => pending(view, localsOf(subject)),
    ),
    ...twins('reserving_active_workloads', 'Workloads that hold quota.', [], () => ({ holdings }) => [
      [[], holdings.entries.size],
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
    kueue_cohort_subtree_admitted_active_workloads: perCohort('Admitted Workloads below the cohort.', [], (view) => {
      const below = queuesBelow(view);
      return (cohort) => [[[], 0], ...below(cohort).map(admitted)];
    }),
    ...(admissionFairSharing && {
      kueue_local_queue_admission_fair_sharing_usage: perLocal(
        'Recent usage, by weight, as admission fair sharing ranks it.',
        ['cluster_queue'],
        () =>
          ({ queue, usage }) => [[[queue?.name ?? ''], usage]],
      ),
    }),
  };
}

function twins(name: string, help: string, labels: string[], reader: Reader<Queue | Local>): Record<string, Measure> {
  return {
    [`kueue_${name}`]: perQueue(help, labels, reader),
    [`kueue_local_queue_${name}`]: perLocal(help, labels, reader),
  };
}

function localsOf(subject: Queue | Local): Local[] {
  return 'locals' in subject ? [...subject.locals] : [subject];
}

function admitted({ holdings }: Queue | Local): Sample {
  return [[], holdings.admittedCount];
}

/** A Workload is active while it has a turn to come without anything else changing, or waits only for its victims. */
function pending({ state }: View, locals: readonly Local[]): Sample[] {
  const all = locals.flatMap(pendingIn);
  const active = all.filter(
    ({ group }) => group && (group.position >= 0 || state.claims.of(group)?.kind === 'nomination'),
  ).length;
  return [
    [['active'], active],
    [['inadmissible'], all.length - active],
  ];
}

function finished({ workloads }: View): (subject: Queue | Local) => Sample[] {
  const byLocal = Map.groupBy(
    Iterator.from(workloads.values()).filter((workload) => is(workload, 'Finished')),
    localQueueKey,
  );
  return (subject) => [[[], localsOf(subject).reduce((sum, { key }) => sum + (byLocal.get(key)?.length ?? 0), 0)]];
}

function statusOf({ inactivity }: Queue): string {
  if (!inactivity) return 'active';
  return inactivity.reason === 'Terminating' ? 'terminating' : 'pending';
}

function oneOf(states: readonly string[], current: string): Sample[] {
  return states.map((state) => [[state], Number(state === current)]);
}

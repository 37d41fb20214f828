/** A simulation knows where a job runs by its pods. These notes name the jobs and pods that the input does not tie. */
import type { Snapshot } from '../../admission/index.ts';
import type { Pod } from '../../api/core.ts';
import { WORKLOAD } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { controllerOf, keyOf } from '../../api/meta.ts';
import { holdsQuota } from '../../api/workload-state.ts';
import { workloadOf } from '../../fit/ledger/occupant.ts';
import { jobOf, some } from '../../reports/job-ref.ts';

export function podlessNote(snapshot: Snapshot): string[] {
  const tied = new Set(boundPods(snapshot).map(workloadOf));
  const names = running(snapshot)
    .filter(({ metadata }) => !tied.has(keyOf(metadata)))
    .map((workload) => jobOf(workload).name);
  return names.length > 0 ? [`Deleting a node does not stop jobs that have no pod on a node: ${some(names)}`] : [];
}

export function untiedNote(snapshot: Snapshot): string[] {
  const jobs = new Set(
    running(snapshot)
      .map(jobOf)
      .map((job) => `${job.kind} ${keyOf(job)}`),
  );
  const names = boundPods(snapshot).flatMap((pod) => {
    const { namespace, name } = pod.metadata;
    const owner = controllerOf(pod.metadata);
    return owner && !workloadOf(pod) && jobs.has(`${owner.kind} ${keyOf({ namespace, name: owner.name })}`) ? name : [];
  });
  return names.length > 0
    ? [`Pods that outlast their job, for lack of the annotation ${WORKLOAD}: ${some(names)}`]
    : [];
}

function boundPods({ events }: Snapshot): Pod[] {
  return events.flatMap((event) => (event.kind === 'Pod' && event.object?.spec.nodeName ? event.object : []));
}

function running({ events }: Snapshot): Workload[] {
  return events.flatMap((event) => (event.kind === 'Workload' && event.object) || []).filter(holdsQuota);
}

/** MPIJob, as the MPI operator 0.8 runs it: bare pods for the workers, and a Job for the launcher. */
import type { Json } from '../api.ts';
import { merge } from '../builders.ts';
import type { Client } from './client.ts';
import type { Controller } from './operator.ts';
import {
  atStage,
  cleanUp,
  countPhases,
  isFinished,
  JOB_NAME,
  REPLICA_INDEX,
  type Stage,
  withSuspension,
} from './replicas.ts';
import { isReady, isTrue } from './status.ts';
import { indexes, podFrom } from './templates.ts';

const ROLE = 'training.kubeflow.org/job-role';

export const mpiJobs: Controller = { kind: 'MPIJob', reads: ['Pod', 'Job'], reconcile };

async function reconcile(job: Json, client: Client): Promise<void> {
  const { runPolicy, launcherCreationPolicy } = job.spec;
  const suspend = runPolicy?.suspend === true;
  const wanted = wantedWorkers(job);
  const names = new Set(wanted.map(({ metadata }) => metadata.name));
  const pods = client.owned(job, 'Pod');
  const workers = pods.filter(({ metadata }) => names.has(metadata.name));
  if (isFinished(job)) return cleanUp(job, workers, client);

  // A suspension deletes only the workers that the spec names now. A worker that has failed is not replaced.
  const unwanted = suspend ? workers : pods.filter((pod) => !workers.includes(pod));
  await Promise.all(unwanted.map((pod) => client.delete(pod)));
  if (!suspend) await Promise.all(wanted.map((pod) => client.create(job, pod)));

  // A suspended job has no workers to wait for, so its launcher is made at once, and starts with them later.
  const [launcher] = client.owned(job, 'Job');
  const isAwaited = launcherCreationPolicy === 'WaitForWorkersReady' && !suspend;
  if (launcher) await followSuspension(job, launcher, client);
  else if (!isAwaited || workers.filter(isReady).length === wanted.length) await client.create(job, launcherJob(job));

  const phases = (all: Json[]): string[] => all.map(({ status }) => status.phase);
  const replicaStatuses = {
    Launcher: launcher && countPhases(phases(client.owned(launcher, 'Pod'))),
    Worker: countPhases(phases(suspend ? [] : workers)),
  };
  const runs = !suspend && replicaStatuses.Launcher?.active > 0 && replicaStatuses.Worker.active === wanted.length;
  const stage = outcomeOf(launcher) ?? (runs ? 'Running' : undefined);
  await client.setStatus(job, atStage({ ...withSuspension(job), replicaStatuses }, stage));
}

function outcomeOf(launcher: Json): Stage | undefined {
  if (isTrue(launcher, 'Complete')) return 'Succeeded';
  return isTrue(launcher, 'Failed') ? 'Failed' : undefined;
}

/**
 * The launcher outlasts a suspension. When it resumes, labels and annotations are merged into those that it had, the
 * node selector, tolerations and gates are replaced, and the rest of its template stays as it was first made.
 */
async function followSuspension(job: Json, launcher: Json, client: Client): Promise<void> {
  const suspend = job.spec.runPolicy?.suspend === true;
  if (suspend === launcher.spec.suspend) return;
  if (!suspend && launcher.status.startTime)
    return client.setStatus(launcher, { ...launcher.status, startTime: undefined });
  await client.update(launcher, ({ spec }) => {
    spec.suspend = suspend;
    if (suspend) return;
    const wanted = launcherJob(job).spec.template;
    const { nodeSelector, tolerations, schedulingGates } = wanted.spec;
    spec.template.metadata = merge(spec.template.metadata, wanted.metadata);
    Object.assign(spec.template.spec, { nodeSelector, tolerations, schedulingGates });
  });
}

function launcherJob({ metadata, spec }: Json): Json {
  const { template, restartPolicy = 'OnFailure' } = spec.mpiReplicaSpecs.Launcher;
  const { suspend, backoffLimit, activeDeadlineSeconds } = spec.runPolicy ?? {};
  const index = spec.runLauncherAsWorker ? '0' : undefined;
  const labels = { [JOB_NAME]: metadata.name, [ROLE]: 'launcher', [REPLICA_INDEX]: index };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: `${metadata.name}-launcher` },
    spec: {
      suspend,
      backoffLimit,
      activeDeadlineSeconds,
      template: merge(template, { metadata: { labels }, spec: { restartPolicy } }),
    },
  };
}

function wantedWorkers({ metadata, spec }: Json): Json[] {
  const { template, replicas = 0, restartPolicy = 'Never' } = spec.mpiReplicaSpecs.Worker ?? {};
  return indexes(replicas).map((index) => {
    const rank = String(spec.runLauncherAsWorker ? index + 1 : index);
    const labels = { [JOB_NAME]: metadata.name, [ROLE]: 'worker', [REPLICA_INDEX]: rank };
    return podFrom(template, `${metadata.name}-worker-${index}`, { metadata: { labels }, spec: { restartPolicy } });
  });
}

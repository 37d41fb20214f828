/** The kinds of Kubeflow's training operator 1.9. `backoffLimit` and elastic PyTorch are not simulated. */
import type { Json } from '../api.ts';
import type { Client } from './client.ts';
import { hasElapsed } from './delays.ts';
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
import { indexes, podFrom, withInitContainer } from './templates.ts';

const REPLICA_TYPE = 'training.kubeflow.org/replica-type';

/** Where each kind has its replicas, the name of its main container, and its default restart policy. */
export const TRAINING_KINDS = {
  PyTorchJob: { field: 'pytorchReplicaSpecs', container: 'pytorch', restartPolicy: 'OnFailure' },
  TFJob: { field: 'tfReplicaSpecs', container: 'tensorflow', restartPolicy: 'Never' },
  XGBoostJob: { field: 'xgbReplicaSpecs', container: 'xgboost', restartPolicy: 'Never' },
  PaddleJob: { field: 'paddleReplicaSpecs', container: 'paddle', restartPolicy: 'OnFailure' },
  JAXJob: { field: 'jaxReplicaSpecs', container: 'jax', restartPolicy: 'Never' },
};

export type TrainingKind = keyof typeof TRAINING_KINDS;

interface Group {
  type: string;
  replicas: number;
  restartPolicy: string;
  template: Json;
  pods: Json[];
}

export const trainingJobs: Controller[] = Object.keys(TRAINING_KINDS).map((kind) => ({
  kind,
  reads: ['Pod'],
  reconcile,
}));

async function reconcile(job: Json, client: Client): Promise<void> {
  const pods = client.owned(job, 'Pod');
  if (isFinished(job)) return cleanUp(job, pods, client);
  const status = withSuspension(job);
  if (job.spec.runPolicy?.suspend) {
    await Promise.all(pods.map((pod) => client.delete(pod)));
    // No pod counts as active from now on, however long it takes to stop.
    const idle = Object.entries<Json>(status.replicaStatuses).map(([type, counts]) => [type, { ...counts, active: 0 }]);
    return client.setStatus(job, { ...status, replicaStatuses: Object.fromEntries(idle) });
  }
  if (hasElapsed(client, status.startTime, job.spec.runPolicy?.activeDeadlineSeconds))
    return client.setStatus(job, atStage(status, 'Failed'));

  const groups = groupsOf(job, pods);
  await Promise.all(groups.map((group) => keepPods(job, group, client)));
  const replicaStatuses = Object.fromEntries(groups.map(({ type, pods }) => [type, countPhases(pods.map(phaseOf))]));
  await client.setStatus(job, atStage({ ...status, replicaStatuses }, stageOf(job, groups)));
}

function groupsOf({ kind, spec }: Json, pods: Json[]): Group[] {
  const { field, restartPolicy } = TRAINING_KINDS[kind as TrainingKind];
  return Object.entries<Json>(spec[field]).map(([type, given]) => ({
    type,
    replicas: 1,
    restartPolicy,
    ...given,
    pods: pods.filter(({ metadata }) => metadata.labels[REPLICA_TYPE] === type.toLowerCase()),
  }));
}

async function keepPods(job: Json, group: Group, client: Client): Promise<void> {
  const unwanted = group.pods.filter(
    (pod) => indexOf(pod) >= group.replicas || (pod.status.phase === 'Failed' && isRetried(pod, group)),
  );
  await Promise.all([
    ...unwanted.map((pod) => client.delete(pod)),
    ...indexes(group.replicas).map((index) => client.create(job, podOf(job, group, index))),
  ]);
}

function podOf({ kind, metadata, spec }: Json, { type, template, restartPolicy }: Group, index: number): Json {
  const role = type.toLowerCase();
  const labels = { [JOB_NAME]: metadata.name, [REPLICA_TYPE]: role, [REPLICA_INDEX]: String(index) };
  const waits = kind === 'PyTorchJob' && role === 'worker' && spec.pytorchReplicaSpecs.Master;
  const full = waits ? withInitContainer(template, 'init-pytorch', { cpu: '50m', memory: '10Mi' }) : template;
  return podFrom(full, `${metadata.name}-${role}-${index}`, {
    metadata: { labels },
    spec: { restartPolicy: restartPolicy === 'ExitCode' ? 'Never' : restartPolicy },
  });
}

/** The master or the chief speaks for the job. Without one the workers do, and for TensorFlow the first of them. */
function stageOf({ kind, spec }: Json, groups: Group[]): Stage | undefined {
  const named = (...types: string[]): Group | undefined =>
    groups.find(({ type }) => types.includes(type.toLowerCase()));
  const lead = named('chief', 'master') ?? named('worker');
  const succeeded = lead?.pods.filter((pod) => phaseOf(pod) === 'Succeeded') ?? [];
  const firstDecides = kind === 'TFJob' && spec.successPolicy !== 'AllWorkers';
  if (succeeded.length === lead?.replicas || (firstDecides && succeeded.some((pod) => indexOf(pod) === 0)))
    return 'Succeeded';
  const essential = groups.filter((group) => !(spec.enableDynamicWorker && group === named('worker')));
  const retries = essential.flatMap((group) =>
    group.pods.filter((pod) => phaseOf(pod) === 'Failed').map((pod) => isRetried(pod, group)),
  );
  if (retries.length > 0) return retries.every(Boolean) ? 'Restarting' : 'Failed';
  return lead?.pods.some((pod) => phaseOf(pod) === 'Running') ? 'Running' : undefined;
}

/** A running pod that is being deleted counts as failed, even if a suspension or scaling down deleted it. */
function phaseOf({ metadata, status }: Json): string {
  return metadata.deletionTimestamp && status.phase === 'Running' ? 'Failed' : status.phase;
}

/** Under `ExitCode`, only a pod that a signal ended is tried again. */
function isRetried({ status }: Json, { restartPolicy }: Group): boolean {
  if (restartPolicy !== 'ExitCode') return restartPolicy !== 'Never';
  return (status.containerStatuses?.[0]?.state.terminated?.exitCode ?? 128) >= 128;
}

function indexOf({ metadata }: Json): number {
  return Number(metadata.labels[REPLICA_INDEX]);
}

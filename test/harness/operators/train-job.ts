/** Kubeflow Trainer 2.3. Of what the ML policies add, it has only the counts of pods. */
import { isDeepStrictEqual } from 'node:util';
import type { Api, Json } from '../api.ts';
import { merge } from '../builders.ts';
import { condition } from '../queues.ts';
import type { Client } from './client.ts';
import { sha1 } from './exclusive.ts';
import type { Operator } from './operator.ts';
import { isTrue, withCondition } from './status.ts';

const GROUP = 'trainer.kubeflow.org';
const STEP = `${GROUP}/trainjob-ancestor-step`;
const APPLIED = 'sim.berth.dev/applied';
const RUNTIMES = ['TrainingRuntime', 'ClusterTrainingRuntime'];
/** The lists of a runtime patch that merge by name. Any other is replaced. */
const NAMED_LISTS = ['replicatedJobs', 'containers', 'initContainers', 'volumes', 'env', 'schedulingGates'];

/** By the TrainJob's uid. A TrainJob keeps the runtime that it first saw, whatever becomes of that. */
const snapshots = new Map<string, Json>();

export const trainerOperator: Operator = {
  name: 'trainer',
  needs: ['jobset'],
  crds: ['TrainJob', ...RUNTIMES].map((kind) => ({
    group: GROUP,
    version: 'v1alpha1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: kind !== 'ClusterTrainingRuntime',
  })),
  controllers: [{ kind: 'TrainJob', reads: ['JobSet', ...RUNTIMES], reconcile }],
  webhooks: [
    {
      type: 'Validating',
      group: GROUP,
      resource: 'trainjobs',
      operations: ['UPDATE'],
      review: (trainJob, { old, api }) => checkEdit(trainJob, old, api),
    },
  ],
};

async function reconcile(trainJob: Json, client: Client): Promise<void> {
  const [jobSet] = client.owned(trainJob, 'JobSet');
  const { suspend = false } = trainJob.spec;
  const hasEnded = isTrue(trainJob, 'Complete') || isTrue(trainJob, 'Failed');
  // A JobSet that runs, and should, is left alone.
  if (!hasEnded && (!jobSet || suspend || jobSet.spec.suspend)) await applyJobSet(trainJob, jobSet, client);

  let conditions = trainJob.status?.conditions;
  if (suspend || condition(trainJob, 'Suspended')) {
    conditions = withCondition(conditions, 'Suspended', suspend, suspend ? 'Suspended' : 'Resumed');
  }
  for (const [theirs, own] of Object.entries({ Completed: 'Complete', Failed: 'Failed' })) {
    if (isTrue(jobSet, theirs)) conditions = withCondition(conditions, own, true, condition(jobSet, theirs).reason);
  }
  const left = timeLeft(trainJob);
  if (!hasEnded && !suspend && left !== undefined) {
    if (left > 0) client.requeueAfter(left);
    else conditions = withCondition(conditions, 'Failed', true, 'DeadlineExceeded');
  }
  if (jobSet && condition(trainJob, 'Failed')?.reason === 'DeadlineExceeded') await client.delete(jobSet);
  const jobsStatus = jobSet?.status?.replicatedJobsStatus?.map(
    ({ name, ready, succeeded, failed, active, suspended }: Json) => ({
      name,
      ready,
      succeeded,
      failed,
      active,
      suspended,
    }),
  );
  const status = { ...trainJob.status, conditions, jobsStatus: jobsStatus ?? trainJob.status?.jobsStatus };
  if (conditions || status.jobsStatus) await client.setStatus(trainJob, status);
}

/** In milliseconds. The deadline counts from the latest resume. */
function timeLeft(trainJob: Json): number | undefined {
  const { activeDeadlineSeconds } = trainJob.spec;
  if (!activeDeadlineSeconds || isTrue(trainJob, 'Suspended')) return undefined;
  const start = condition(trainJob, 'Suspended')?.lastTransitionTime ?? trainJob.metadata.creationTimestamp;
  return Date.parse(start) + activeDeadlineSeconds * 1000 - Date.now();
}

async function applyJobSet(trainJob: Json, old: Json | undefined, client: Client): Promise<void> {
  const { apiVersion, kind, metadata, spec } = trainJob;
  const { name, namespace, uid } = metadata;
  const { kind: runtimeKind = 'ClusterTrainingRuntime', name: runtimeName } = spec.runtimeRef;
  const runtime =
    snapshots.get(uid) ??
    client.find(runtimeKind, runtimeName, runtimeKind === 'TrainingRuntime' ? namespace : undefined);
  if (!runtime) return;
  snapshots.set(uid, runtime);
  const patches = (spec.runtimePatches ?? []).map((each: Json) => each.trainingRuntimeSpec?.template);
  const template = patches.reduce((sum: Json, patch: Json) => patched(sum, patch), runtime.spec.template);
  const replicatedJobs = template.spec.replicatedJobs.map((job: Json) =>
    sized(job, runtime.spec.mlPolicy, spec.trainer),
  );
  const jobSet = merge(template, { spec: { suspend: spec.suspend ?? false, replicatedJobs } });
  const annotations = { [APPLIED]: sha1(JSON.stringify(jobSet)) };
  if (old?.metadata.annotations[APPLIED] === annotations[APPLIED] && old.spec.suspend === jobSet.spec.suspend) return;
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
  const identity = { name, namespace, annotations, ownerReferences };
  const whole = merge(jobSet, { apiVersion: 'jobset.x-k8s.io/v1alpha2', kind: 'JobSet', metadata: identity });
  await client.api.apply(whole, { fieldManager: 'trainer' });
}

function patched(base: Json, patch: Json, field = ''): Json {
  if (base === undefined || patch === undefined) return patch ?? base;
  if (NAMED_LISTS.includes(field)) {
    const named = (list: Json[], name: string): Json => list.find((item) => item.name === name);
    const names = new Set<string>([...base, ...patch].map(({ name }) => name));
    return [...names].map((name) => patched(named(base, name), named(patch, name)));
  }
  if (patch.constructor !== Object) return patch;
  return {
    ...base,
    ...Object.fromEntries(Object.keys(patch).map((key) => [key, patched(base[key], patch[key], key)])),
  };
}

function sized(job: Json, policy: Json | undefined, { numNodes, resourcesPerNode }: Json = {}): Json {
  const step = job.template.metadata?.labels?.[STEP];
  const isLauncherANode = policy?.mpi?.runLauncherAsNode;
  const isWorkers = policy?.mpi ? job.name === 'node' : step === 'trainer';
  const standard = (step === 'trainer' && policy ? policy.numNodes : job.template.spec.parallelism) ?? 1;
  const count = isWorkers && numNodes ? Math.max(1, numNodes - (isLauncherANode ? 1 : 0)) : standard;
  const trains = step === 'trainer' || (isWorkers && isLauncherANode);
  const containers = job.template.spec.template.spec.containers.map((container: Json) =>
    trains && container.name === 'node' ? merge(container, { resources: resourcesPerNode }) : container,
  );
  return merge(job, {
    replicas: step ? 1 : job.replicas,
    template: { spec: { parallelism: count, completions: count, template: { spec: { containers } } } },
  });
}

async function checkEdit(trainJob: Json, old: Json, api: Api): Promise<void> {
  if (isDeepStrictEqual(trainJob.spec.runtimePatches, old.spec.runtimePatches)) return;
  if (!trainJob.spec.suspend && !old.spec.suspend)
    throw new Error('spec.runtimePatches: the TrainJob is not suspended');
  const jobSet = await api.find('JobSet', old.metadata.name, old.metadata.namespace);
  if (jobSet?.status?.replicatedJobsStatus?.some(({ active }: Json) => active > 0)) {
    throw new Error('spec.runtimePatches: the JobSet is still active');
  }
}

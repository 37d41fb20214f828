/**
 * JobSet 0.11. It makes no Service or claims, and knows neither in-place restarts nor a time to live. The defaults that
 * the real webhook writes into a JobSet reach only its Jobs.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Api, Json } from '../api.ts';
import { merge } from '../builders.ts';
import { condition } from '../queues.ts';
import { type Client, controllerOf } from './client.ts';
import { besideLeader, claimDomain, sha1 } from './exclusive.ts';
import type { Operator } from './operator.ts';
import { isTrue, withCondition } from './status.ts';

const GROUP = 'jobset.x-k8s.io';
const KEY = 'jobset.sigs.k8s.io';
const EXCLUSIVE = `alpha.${KEY}/exclusive-topology`;
const INDEX = 'batch.kubernetes.io/job-completion-index';
const FOREGROUND = { propagationPolicy: 'Foreground' };

/** A replicated job, with its Jobs of the present attempt. */
interface Step {
  spec: Json;
  replicas: number;
  jobs: Json[];
  counts: Record<'ready' | 'active' | 'suspended' | 'succeeded' | 'failed', number>;
}

export const jobSetOperator: Operator = {
  name: 'jobset',
  crds: [{ group: GROUP, version: 'v1alpha2', kind: 'JobSet', plural: 'jobsets', namespaced: true }],
  controllers: [{ kind: 'JobSet', reads: ['Job'], reconcile }],
  webhooks: [
    {
      type: 'Mutating',
      group: '',
      resource: 'pods',
      operations: ['CREATE'],
      label: `${KEY}/jobset-name`,
      review: (pod, { api }) => placePod(pod, api),
    },
    {
      type: 'Validating',
      group: GROUP,
      resource: 'jobsets',
      operations: ['UPDATE'],
      review: (jobSet, { old }) => checkEdit(jobSet, old),
    },
  ],
};

async function reconcile(jobSet: Json, client: Client): Promise<void> {
  if ((jobSet.spec.managedBy ?? `${KEY}/jobset-controller`) !== `${KEY}/jobset-controller`) return;
  const restarts = jobSet.status?.restarts ?? 0;
  const { earlier = [], present = [] } = Object.groupBy(client.owned(jobSet, 'Job'), ({ metadata }) =>
    Number(metadata.labels[`${KEY}/restart-attempt`]) < restarts ? 'earlier' : 'present',
  );
  const steps: Step[] = jobSet.spec.replicatedJobs.map((spec: Json) => stepOf(spec, present));
  // The Jobs of an earlier attempt are not counted, though their pods may still run.
  const replicatedJobsStatus = steps.map(({ spec, counts }) => ({ name: spec.name, ...counts }));
  const status = { ...jobSet.status, restarts, replicatedJobsStatus };
  const unwanted = status.terminalState ? present.filter(isOpen) : earlier;
  await Promise.all(unwanted.map((job) => client.delete(job, FOREGROUND)));
  if (status.terminalState) return client.setStatus(jobSet, status);

  const turn = afterFailure(jobSet, present) ?? afterSuccess(jobSet, steps);
  if (turn) return client.setStatus(jobSet, { ...status, ...turn });

  const { suspend = false, failurePolicy } = jobSet.spec;
  const isBlocked = failurePolicy?.restartStrategy === 'BlockingRecreate' && earlier.length > 0;
  const due = dueSteps(jobSet, steps);
  await Promise.all([
    ...(isBlocked ? [] : due.flatMap((step) => jobsOf(jobSet, step))).map((job) => client.create(jobSet, job)),
    ...(suspend ? steps : due).flatMap(({ spec, jobs }) =>
      jobs
        .filter((job) => isOpen(job) && job.spec.suspend !== suspend)
        .map((job) => (suspend ? suspendJob(job, client) : resumeJob(job, spec.template.spec.template, client))),
    ),
  ]);
  if (suspend || condition(jobSet, 'Suspended')) {
    const reason = suspend ? 'SuspendedJobs' : 'ResumeJobs';
    status.conditions = withCondition(status.conditions, 'Suspended', suspend, reason);
  }
  await client.setStatus(jobSet, status);
}

function isOpen(job: Json): boolean {
  return !isTrue(job, 'Complete') && !isTrue(job, 'Failed');
}

function stepName(job: Json): string {
  return job.metadata.labels[`${KEY}/replicatedjob-name`];
}

/** An empty list selects everything. */
function selects(list: string[] | undefined, value: string): boolean {
  return !list?.length || list.includes(value);
}

function stepOf(spec: Json, present: Json[]): Step {
  const jobs = present.filter((job) => stepName(job) === spec.name);
  const open = jobs.filter(isOpen);
  const isUp = ({ spec: { parallelism, completions = parallelism }, status: { ready = 0, succeeded = 0 } }: Json) =>
    ready + succeeded >= Math.min(parallelism, completions);
  const counts = {
    ready: open.filter(isUp).length,
    active: open.filter((job) => job.status.active > 0).length,
    suspended: open.filter((job) => job.spec.suspend).length,
    succeeded: jobs.filter((job) => isTrue(job, 'Complete')).length,
    failed: jobs.filter((job) => isTrue(job, 'Failed')).length,
  };
  return { spec, replicas: spec.replicas ?? 1, jobs, counts };
}

function hasReached({ replicas, counts }: Step, stage: 'Ready' | 'Complete'): boolean {
  return replicas === counts.succeeded + (stage === 'Ready' ? counts.ready + counts.failed : 0);
}

/** The steps whose Jobs should exist, and run unless the JobSet is suspended. */
function dueSteps({ spec }: Json, steps: Step[]): Step[] {
  const isInOrder = spec.startupPolicy?.startupPolicyOrder === 'InOrder' && !spec.suspend;
  const isMet = ({ name, status }: Json) => steps.some((step) => step.spec.name === name && hasReached(step, status));
  return steps.filter(
    (step, index) =>
      (step.spec.dependsOn ?? []).every(isMet) &&
      (!isInOrder || steps.slice(0, index).every((before) => hasReached(before, 'Ready'))),
  );
}

function ending({ status }: Json, terminalState: string, reason: string): Json {
  return { terminalState, conditions: withCondition(status?.conditions, terminalState, true, reason) };
}

function afterFailure(jobSet: Json, present: Json[]): Json | undefined {
  const failed = present.filter((job) => isTrue(job, 'Failed'));
  if (failed.length === 0) return undefined;
  if (!jobSet.spec.failurePolicy) return ending(jobSet, 'Failed', 'FailedJobs');
  const { rules = [], maxRestarts = 0 } = jobSet.spec.failurePolicy;
  const rule = rules.find(({ targetReplicatedJobs: targets, onJobFailureReasons: reasons }: Json) =>
    failed.some((job) => selects(targets, stepName(job)) && selects(reasons, condition(job, 'Failed').reason)),
  );
  const { restarts = 0, restartsCountTowardsMax: counted = 0 } = jobSet.status ?? {};
  if (rule?.action === 'FailJobSet') return ending(jobSet, 'Failed', 'FailJobSetFailurePolicyAction');
  if (rule?.action === 'RestartJobSetAndIgnoreMaxRestarts') return { restarts: restarts + 1 };
  if (counted >= maxRestarts) return ending(jobSet, 'Failed', 'ReachedMaxRestarts');
  return { restarts: restarts + 1, restartsCountTowardsMax: counted + 1 };
}

function afterSuccess(jobSet: Json, steps: Step[]): Json | undefined {
  const { operator = 'All', targetReplicatedJobs } = jobSet.spec.successPolicy ?? {};
  const targets = steps.filter(({ spec }) => selects(targetReplicatedJobs, spec.name));
  const isDone =
    targets.some(({ counts }) => counts.succeeded > 0) &&
    (operator === 'Any' || targets.every((step) => hasReached(step, 'Complete')));
  return isDone ? ending(jobSet, 'Completed', 'AllJobsCompleted') : undefined;
}

function jobsOf({ metadata, spec, status }: Json, { spec: { name: step, template }, replicas }: Step): Json[] {
  const exclusive = template.metadata?.annotations?.[EXCLUSIVE] ?? metadata.annotations?.[EXCLUSIVE];
  return Array.from({ length: replicas }, (_, index) => {
    const name = `${metadata.name}-${step}-${index}`;
    const labels = {
      [`${KEY}/jobset-name`]: metadata.name,
      [`${KEY}/jobset-uid`]: metadata.uid,
      [`${KEY}/replicatedjob-name`]: step,
      [`${KEY}/replicatedjob-replicas`]: String(replicas),
      [`${KEY}/restart-attempt`]: String(status?.restarts ?? 0),
      [`${KEY}/job-index`]: String(index),
      [`${KEY}/job-key`]: sha1(`${metadata.namespace}/${name}`),
    };
    const marks = { labels, annotations: { ...labels, [EXCLUSIVE]: exclusive } };
    const defaults = { spec: { completionMode: 'Indexed', template: { spec: { restartPolicy: 'OnFailure' } } } };
    return merge(merge(defaults, template), {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name, ...marks },
      spec: { suspend: spec.suspend ?? false, template: { metadata: marks, spec: { subdomain: metadata.name } } },
    });
  });
}

function suspendJob(job: Json, client: Client): Promise<void> {
  return client.update(job, ({ spec }) => Object.assign(spec, { suspend: true }));
}

/** The JobSet's template is laid over the Job's. Nothing is taken away, so what an earlier start put there stays. */
function resumeJob(job: Json, { metadata = {}, spec }: Json, client: Client): Promise<void> {
  // The API server lets the template change only while the Job has no start time.
  if (job.status.startTime) return client.setStatus(job, { ...job.status, startTime: undefined });
  const union = (field: string): Json[] => {
    const had = job.spec.template.spec[field] ?? [];
    return [
      ...had,
      ...(spec[field] ?? []).filter((item: Json) => !had.some((old: Json) => isDeepStrictEqual(old, item))),
    ];
  };
  const template = merge(job.spec.template, {
    metadata: { labels: metadata.labels, annotations: metadata.annotations },
    spec: {
      nodeSelector: spec.nodeSelector,
      tolerations: union('tolerations'),
      schedulingGates: union('schedulingGates'),
    },
  });
  return client.update(job, (copy) => Object.assign(copy.spec, { suspend: false, template }));
}

/** Under exclusive placement, a Job's other pods are refused until the one of index 0 is bound. */
async function placePod(pod: Json, api: Api): Promise<void> {
  const { labels, annotations, namespace } = pod.metadata;
  const priority = String(pod.spec.priority ?? 0);
  labels[`${KEY}/priority`] = priority;
  const topologyKey = annotations?.[EXCLUSIVE];
  if (!topologyKey) return;
  const key = `${KEY}/job-key`;
  if (annotations[INDEX] === '0') {
    const rivals = [{ key: `${KEY}/priority`, operator: 'In', values: [priority] }];
    return claimDomain(pod, { topologyKey, key, rivals, namespaceSelector: {} });
  }
  const leaders = await api.list('Pod', { namespace, labelSelector: `${key}=${labels[key]},${INDEX}=0` });
  const [leader, ...more] = leaders.filter(({ metadata }) => !metadata.deletionTimestamp);
  if (!leader?.spec.nodeName || more.length > 0 || controllerOf(leader)?.uid !== controllerOf(pod)?.uid) {
    throw new Error("the Job's first pod is not bound yet");
  }
  pod.spec.nodeSelector = { ...pod.spec.nodeSelector, ...(await besideLeader(api, leader, topologyKey)) };
}

/** Only what steers pods may change, and only if the JobSet is suspended before or after the edit. */
function checkEdit(jobSet: Json, old: Json): void {
  const steering = {
    metadata: { labels: null, annotations: null },
    spec: { nodeSelector: null, tolerations: null, schedulingGates: null },
  };
  const mask = jobSet.spec.suspend || old.spec.suspend ? { template: { spec: { template: steering } } } : {};
  const fixed = ({ spec }: Json): Json[] => spec.replicatedJobs.map((each: Json) => merge(each, mask));
  if (!isDeepStrictEqual(fixed(jobSet), fixed(old))) throw new Error('spec.replicatedJobs: field is immutable');
}

/**
 * RayJob, as KubeRay 1.7 runs it. The Ray job ends as its submitter does: the Job, or in SidecarMode the head pod. In
 * the modes without a submitter it runs until its deadline.
 */
import type { Json } from '../api.ts';
import { merge } from '../builders.ts';
import type { Client } from './client.ts';
import { hasElapsed } from './delays.ts';
import type { Controller } from './operator.ts';
import { clusterOf } from './ray-cluster.ts';
import { isTrue, timestamp } from './status.ts';
import { randomSuffix } from './templates.ts';

/** Does the work of one state, and returns what changes in the status. */
type Step = (job: Json, client: Client) => Promise<Json>;

const STEPS: Record<string, Step> = {
  // A job that is created suspended is initialized all the same, and then suspended.
  New: async ({ metadata }) => ({
    jobDeploymentStatus: 'Initializing',
    rayClusterName: `${metadata.name}-${randomSuffix()}`,
    startTime: timestamp(),
  }),
  Initializing: interruptible(initialize),
  // Neither a suspension nor the deadline is looked at here.
  Waiting: async ({ spec }) => (spec.jobId ? { jobDeploymentStatus: 'Running' } : {}),
  Running: interruptible(run),
  Suspending: tearDown('Suspended'),
  Retrying: tearDown(undefined),
  Suspended: async ({ spec }) => (spec.suspend ? {} : { jobDeploymentStatus: undefined }),
  Complete: shutDown,
  Failed: shutDown,
};

export const rayJobs: Controller = {
  kind: 'RayJob',
  reads: ['RayCluster', 'Job', 'Pod'],
  async reconcile(job, client) {
    const change = await STEPS[job.status?.jobDeploymentStatus || 'New']?.(job, client);
    await client.setStatus(job, { ...job.status, ...change });
  },
};

function interruptible(step: Step): Step {
  return async (job, client) => {
    if (job.spec.suspend) return { jobDeploymentStatus: 'Suspending' };
    if (!hasElapsed(client, job.status.startTime, job.spec.activeDeadlineSeconds)) return step(job, client);
    return { jobDeploymentStatus: 'Failed', reason: 'DeadlineExceeded', endTime: timestamp() };
  };
}

async function initialize(job: Json, client: Client): Promise<Json> {
  const rayClusterStatus = (await ensureCluster(job, client))?.status;
  if (rayClusterStatus?.state !== 'ready') return { rayClusterStatus };
  if (modeOf(job) === 'InteractiveMode') return { jobDeploymentStatus: 'Waiting' };
  if (modeOf(job) === 'K8sJobMode') await client.create(job, submitterJob(job));
  return { jobDeploymentStatus: 'Running' };
}

async function run(job: Json, client: Client): Promise<Json> {
  const cluster = await ensureCluster(job, client);
  const outcome = outcomeOf(job, cluster, client);
  const seen = { rayClusterStatus: cluster?.status, jobStatus: outcome ?? 'RUNNING' };
  if (!outcome) return seen;
  if (outcome === 'SUCCEEDED') return { ...seen, jobDeploymentStatus: 'Complete', succeeded: 1, endTime: timestamp() };
  const failed = (job.status.failed ?? 0) + 1;
  if (failed <= (job.spec.backoffLimit ?? 0)) return { ...seen, failed, jobDeploymentStatus: 'Retrying' };
  return { ...seen, failed, jobDeploymentStatus: 'Failed', reason: 'AppFailed', endTime: timestamp() };
}

function outcomeOf(job: Json, cluster: Json, client: Client): 'SUCCEEDED' | 'FAILED' | undefined {
  const [submitter] = client.owned(job, 'Job');
  const isSidecar = cluster && modeOf(job) === 'SidecarMode';
  const head = isSidecar && client.find('Pod', `${cluster.metadata.name}-head`, job.metadata.namespace);
  if (isTrue(submitter, 'Complete') || head?.status?.phase === 'Succeeded') return 'SUCCEEDED';
  return isTrue(submitter, 'Failed') || head?.status?.phase === 'Failed' ? 'FAILED' : undefined;
}

/** Waits for the cluster and the submitter to go, but not for their pods. */
function tearDown(next: string | undefined): Step {
  return async (job, client) => {
    const children = [...client.owned(job, 'RayCluster'), ...client.owned(job, 'Job')];
    await Promise.all(children.map((child) => client.delete(child)));
    const forgotten = { rayClusterName: undefined, rayClusterStatus: undefined, jobStatus: undefined };
    return children.length > 0 ? {} : { ...forgotten, jobDeploymentStatus: next };
  };
}

async function shutDown(job: Json, client: Client): Promise<Json> {
  const { shutdownAfterJobFinishes, ttlSecondsAfterFinished = 0 } = job.spec;
  if (shutdownAfterJobFinishes && hasElapsed(client, job.status.endTime, ttlSecondsAfterFinished))
    await Promise.all(client.owned(job, 'RayCluster').map((cluster) => client.delete(cluster)));
  return {};
}

/** A cluster that exists is never updated. */
async function ensureCluster(job: Json, client: Client): Promise<Json | undefined> {
  const { metadata, spec, status } = job;
  const selected = spec.clusterSelector?.['ray.io/cluster'];
  if (!selected) await client.create(job, clusterOf(job, status.rayClusterName, clusterSpec(job)));
  return client.find('RayCluster', selected ?? status.rayClusterName, metadata.namespace);
}

function clusterSpec(job: Json): Json {
  const { rayClusterSpec } = job.spec;
  if (modeOf(job) !== 'SidecarMode') return rayClusterSpec;
  const containers = [...rayClusterSpec.headGroupSpec.template.spec.containers, submitterContainer(job)];
  return merge(rayClusterSpec, { headGroupSpec: { template: { spec: { containers, restartPolicy: 'Never' } } } });
}

function submitterJob(job: Json): Json {
  const { submitterConfig, submitterPodTemplate } = job.spec;
  const template = submitterPodTemplate ?? { spec: { containers: [submitterContainer(job)], restartPolicy: 'Never' } };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: job.metadata.name },
    spec: { backoffLimit: submitterConfig?.backoffLimit ?? 2, template },
  };
}

function submitterContainer({ spec }: Json): Json {
  return {
    name: 'ray-job-submitter',
    image: spec.rayClusterSpec?.headGroupSpec.template.spec.containers[0].image ?? 'ray',
    resources: { requests: { cpu: '500m', memory: '200Mi' }, limits: { cpu: '1', memory: '1Gi' } },
  };
}

function modeOf({ spec }: Json): string {
  return spec.submissionMode ?? 'K8sJobMode';
}

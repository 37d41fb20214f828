/** The Jobs that Kubeflow Trainer makes of a TrainJob and its runtime, as far as their size and placement go. */
import type { Container, PodSpec, PodTemplate, ResourceRequirements } from '../../api/core.ts';
import type { KubeObject } from '../../api/meta.ts';
import { nonEmpty, overlaid, templateIn } from '../templates.ts';
import { customResource } from './declaring.ts';
import type { ReplicatedJob } from './jobset.ts';

export const TRAINER_API = 'trainer.kubeflow.org/v1alpha1';
export const RUNTIMES = customResource<Runtime>(TRAINER_API, 'TrainingRuntime');
export const CLUSTER_RUNTIMES = customResource<Runtime>(TRAINER_API, 'ClusterTrainingRuntime', false);

const STEP = 'trainer.kubeflow.org/trainjob-ancestor-step';
const SINGLE_JOB_STEPS = ['trainer', 'dataset-initializer', 'model-initializer'];
/** The name of the container that trains, and under MPI of the workers' Job. */
const NODE = 'node';

interface Policy {
  numNodes?: number;
  mpi?: { runLauncherAsNode?: boolean };
}

export interface Runtime extends KubeObject {
  spec?: { mlPolicy?: Policy; template?: { spec?: { replicatedJobs?: ReplicatedJob[] } } };
}

export interface Trainer {
  image?: string;
  command?: string[];
  args?: string[];
  env?: Container['env'];
  numNodes?: number;
  resourcesPerNode?: ResourceRequirements;
}

interface PodPatch {
  metadata?: PodTemplate['metadata'];
  spec?: Pick<PodSpec, 'nodeSelector' | 'tolerations' | 'schedulingGates' | 'affinity' | 'volumes'>;
}

export interface JobPatch {
  name: string;
  template?: { metadata?: PodTemplate['metadata']; spec?: { template?: PodPatch } };
}

export function jobsOf({ spec }: Runtime, trainer: Trainer, patches: readonly JobPatch[]): ReplicatedJob[] {
  return (spec?.template?.spec?.replicatedJobs ?? []).map((job) => {
    const own = patches.filter(({ name }) => name === job.name).map(({ template }) => template);
    const step = [job.template, ...own].map((each) => each?.metadata?.labels?.[STEP]).findLast(Boolean) ?? '';
    const pod = own.reduce((sum, each) => patched(sum, each?.spec?.template), templateIn(job.template?.spec?.template));
    const trains = step === 'trainer' || (job.name === NODE && spec?.mlPolicy?.mpi?.runLauncherAsNode === true);
    const overrides = step === 'trainer' ? trainer : { resourcesPerNode: trainer.resourcesPerNode, env: trainer.env };
    const containers = pod.spec.containers.map((each) =>
      trains && each.name === NODE ? overridden(each, overrides) : each,
    );
    const parallelism = podCount(job, step, spec?.mlPolicy, trainer);
    return {
      name: job.name,
      replicas: SINGLE_JOB_STEPS.includes(step) ? 1 : job.replicas,
      template: { spec: { parallelism, template: { ...pod, spec: { ...pod.spec, containers } } } },
    };
  });
}

function podCount(
  { name, template }: ReplicatedJob,
  step: string,
  policy: Policy | undefined,
  { numNodes }: Trainer,
): number {
  const standard = (step === 'trainer' && policy ? policy.numNodes : template?.spec?.parallelism) ?? 1;
  if (numNodes === undefined || !(policy?.mpi ? name === NODE : step === 'trainer')) return standard;
  return policy?.mpi?.runLauncherAsNode ? Math.max(1, numNodes - 1) : numNodes;
}

/** The command and the variables bear on no decision, but Kueue stops a job whose Workload lacks them. */
function overridden(container: Container, trainer: Trainer): Container {
  const { image = container.image, resourcesPerNode: resources = container.resources, command, args } = trainer;
  const variables = new Map([...(container.env ?? []), ...(trainer.env ?? [])].map((each) => [each.name, each]));
  const env = nonEmpty([...variables.values()]);
  return { ...container, image, resources, env, ...(command && { command }), ...(args && { args }) };
}

/** A strategic merge patch: maps merge, gates and volumes merge by name, and tolerations are replaced. */
function patched(template: PodTemplate, { metadata, spec = {} }: PodPatch = {}): PodTemplate {
  const { nodeSelector, schedulingGates, tolerations = template.spec.tolerations } = spec;
  const next = overlaid(template, { ...metadata, nodeSelector, schedulingGates });
  const kept = template.spec.volumes?.filter(({ name }) => !spec.volumes?.some((volume) => volume.name === name));
  const volumes = spec.volumes ? [...spec.volumes, ...(kept ?? [])] : kept;
  return { ...next, spec: { ...next.spec, tolerations, volumes, affinity: merged(next.spec.affinity, spec.affinity) } };
}

function merged<T>(base: T, patch: T): T {
  const isMap = (value: unknown): value is Record<string, unknown> =>
    typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isMap(base) || !isMap(patch)) return patch ?? base;
  return { ...base, ...Object.fromEntries(Object.keys(patch).map((key) => [key, merged(base[key], patch[key])])) };
}

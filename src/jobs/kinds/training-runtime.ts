/** The Jobs that Kubeflow Trainer makes of a TrainJob and its runtime. */
import type { Container, PodSpec, PodTemplate } from '../../api/core.ts';
import type { KubeObject } from '../../api/meta.ts';
import { overlaid, templateIn } from '../templates.ts';
import { customResource } from './declaring.ts';
import type { JobSetSpec, ReplicatedJob } from './replicated-jobs.ts';
import { merged, mergedBy } from './strategic-merge.ts';
import {
  asInitializer,
  asTrainer,
  type Initializer,
  patchedContainers,
  raisingOnly,
  type Trainer,
  withTrainerPort,
} from './training-containers.ts';

export const TRAINER_API = 'trainer.kubeflow.org/v1alpha1';
export const RUNTIMES = customResource<Runtime>(TRAINER_API, 'TrainingRuntime');
export const CLUSTER_RUNTIMES = customResource<Runtime>(TRAINER_API, 'ClusterTrainingRuntime', false);

const STEP = 'trainer.kubeflow.org/trainjob-ancestor-step';
const SINGLE_JOB_STEPS = ['trainer', 'dataset-initializer', 'model-initializer'];
/** The name of the container that trains, and under MPI of the workers' Job. */
const NODE = 'node';

interface Policy {
  numNodes?: number;
  torch?: object;
  jax?: object;
  xgboost?: object;
  mpi?: { runLauncherAsNode?: boolean };
}

export interface Runtime extends KubeObject {
  spec?: { mlPolicy?: Policy; template?: { spec?: JobSetSpec } };
}

export interface Overrides {
  trainer?: Trainer;
  initializer?: { dataset?: Initializer; model?: Initializer };
}

interface PodPatch {
  metadata?: PodTemplate['metadata'];
  spec?: Partial<PodSpec>;
}

export interface JobPatch {
  name: string;
  template?: { metadata?: PodTemplate['metadata']; spec?: { template?: PodPatch } };
}

export function jobsOf({ spec }: Runtime, overrides: Overrides, patches: readonly JobPatch[]): ReplicatedJob[] {
  return (spec?.template?.spec?.replicatedJobs ?? []).map((job) => {
    const own = patches.filter(({ name }) => name === job.name).map(({ template }) => template);
    const step = [job.template, ...own].map((each) => each?.metadata?.labels?.[STEP]).findLast(Boolean) ?? '';
    const pod = own.reduce((sum, each) => patched(sum, each?.spec?.template), templateIn(job.template?.spec?.template));
    const containers = pod.spec.containers.map((each) => overridden(each, job.name, step, spec?.mlPolicy, overrides));
    const parallelism = podCount(job, step, spec?.mlPolicy, overrides.trainer ?? {});
    return {
      name: job.name,
      replicas: SINGLE_JOB_STEPS.includes(step) ? 1 : job.replicas,
      dependsOn: job.dependsOn,
      template: {
        spec: {
          ...job.template?.spec,
          parallelism,
          completions: undefined,
          template: { ...pod, spec: { ...pod.spec, containers } },
        },
      },
    };
  });
}

function overridden(
  container: Container,
  jobName: string,
  step: string,
  policy: Policy | undefined,
  { trainer, initializer }: Overrides,
): Container {
  if (container.name === step && step === 'dataset-initializer')
    return asInitializer(container, initializer?.dataset ?? {});
  if (container.name === step && step === 'model-initializer')
    return asInitializer(container, initializer?.model ?? {});
  if (container.name !== NODE || !trainer) return container;
  if (step === 'trainer' && !policy) return asTrainer(container, raisingOnly(container, trainer));
  if (step === 'trainer')
    return asTrainer(policy?.torch || policy?.jax || policy?.xgboost ? withTrainerPort(container) : container, trainer);
  const isWorker = jobName === NODE && policy?.mpi?.runLauncherAsNode;
  return isWorker ? asTrainer(container, { resourcesPerNode: trainer.resourcesPerNode, env: trainer.env }) : container;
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

/** A strategic merge patch: maps merge, gates, volumes and containers merge by name, and tolerations are replaced. */
function patched(template: PodTemplate, { metadata, spec = {} }: PodPatch = {}): PodTemplate {
  const { nodeSelector, schedulingGates, tolerations = template.spec.tolerations } = spec;
  const next = overlaid(template, { ...metadata, nodeSelector, schedulingGates });
  return {
    ...next,
    spec: {
      ...next.spec,
      tolerations,
      volumes: mergedBy('name', next.spec.volumes, spec.volumes),
      affinity: merged(next.spec.affinity, spec.affinity),
      containers: patchedContainers(next.spec.containers, spec.containers) ?? [],
      initContainers: patchedContainers(next.spec.initContainers, spec.initContainers),
    },
  };
}

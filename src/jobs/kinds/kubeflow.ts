/** The jobs of Kubeflow's training operator and MPI operator, which differ only in the names of their replica types. */
import type { PodTemplate } from '../../api/core.ts';
import { POD_INDEX_OFFSET } from '../../api/keys.ts';
import type { FieldError, KubeObject } from '../../api/meta.ts';
import { equivalent } from '../../api/validation/equivalence.ts';
import type { JobKind, Role } from '../kind.ts';
import { overlaid, overwrite, templateIn } from '../templates.ts';
import { type Conditions, customResource, endsWith, holds } from './declaring.ts';

export const REPLICA_INDEX = 'training.kubeflow.org/replica-index';
const POD_SET_GROUP = 'kueue.x-k8s.io/podset-group-name';

type SpecsField = `${string}ReplicaSpecs`;

interface KubeflowJob extends KubeObject {
  spec?: {
    runPolicy?: {
      suspend?: boolean;
      activeDeadlineSeconds?: number;
      cleanPodPolicy?: string;
      schedulingPolicy?: { priorityClass?: string };
    };
    launcherCreationPolicy?: string;
    runLauncherAsWorker?: boolean;
    [field: SpecsField]: Record<string, { replicas?: number; template?: PodTemplate }> | undefined;
  };
  status?: Conditions & { replicaStatuses?: Record<string, { active?: number }> };
}

export const pyTorchJob = scalable(kubeflow('v1', 'PyTorchJob', 'pytorchReplicaSpecs', ['master', 'worker']));
export const tfJob = kubeflow('v1', 'TFJob', 'tfReplicaSpecs', ['chief', 'master', 'ps', 'worker', 'evaluator']);
export const xgBoostJob = kubeflow('v1', 'XGBoostJob', 'xgbReplicaSpecs', ['master', 'worker']);
export const paddleJob = scalable(kubeflow('v1', 'PaddleJob', 'paddleReplicaSpecs', ['master', 'worker']));
export const jaxJob = scalable(kubeflow('v1', 'JAXJob', 'jaxReplicaSpecs', ['worker']));

const plainMpiJob = kubeflow('v2beta1', 'MPIJob', 'mpiReplicaSpecs', ['launcher', 'worker']);

export const mpiJob: JobKind<KubeflowJob> = {
  ...plainMpiJob,
  keepsChildJobs: true,
  needsOldPodsGone: false,
  validate: launcherErrors,
  // The deadline is that of the launcher's Job, so it does not count while the launcher waits for the workers.
  timeLimitSeconds: (job) => (job.spec?.launcherCreationPolicy === 'WaitForWorkersReady' ? undefined : deadline(job)),
  roles(job) {
    const roles = plainMpiJob.roles(job);
    const launcher = roles.find(({ name }) => name === 'launcher');
    // A launcher that works takes index 0. In a pod set group, ranks already run across both sets.
    const isShifted =
      job.spec?.runLauncherAsWorker && launcher?.template.metadata?.annotations?.[POD_SET_GROUP] === undefined;
    return roles.map((role) => (launcher && isShifted && role.name === 'worker' ? numberedFromOne(role) : role));
  },
};

/** The operator makes the launcher's Job at once, even while suspended, and never changes its containers. */
function launcherErrors(job: KubeflowJob, old: KubeflowJob | undefined): FieldError[] {
  const size = (each: KubeflowJob): unknown => {
    const { spec } = templateIn(each.spec?.mpiReplicaSpecs?.Launcher?.template);
    return [spec, ...(spec.initContainers ?? []), ...spec.containers].map(({ resources }) => resources);
  };
  if (!old?.status?.replicaStatuses?.Launcher || equivalent(size(job), size(old))) return [];
  const message = "its resources cannot change, since the launcher's Job has been made: create the MPIJob anew";
  return [{ path: 'spec.mpiReplicaSpecs.Launcher', message }];
}

function scalable(kind: JobKind<KubeflowJob>): JobKind<KubeflowJob> {
  return { ...kind, isScalable: true };
}

/** A job that passes its deadline is marked as failed, but its pods stop only if they are to be cleaned up. */
function deadline({ spec }: KubeflowJob): number | undefined {
  const { activeDeadlineSeconds, suspend, cleanPodPolicy = suspend ? 'Running' : 'None' } = spec?.runPolicy ?? {};
  return cleanPodPolicy === 'None' ? undefined : activeDeadlineSeconds;
}

function numberedFromOne(role: Role): Role {
  const template = overlaid(role.template, { annotations: { [POD_INDEX_OFFSET]: '1' } });
  const restore = ({ metadata, spec }: PodTemplate): void => {
    const { [POD_INDEX_OFFSET]: _, ...rest } = metadata?.annotations ?? {};
    const annotations = Object.keys(rest).length > 0 ? rest : undefined;
    overwrite(role.template, { metadata: { ...metadata, annotations }, spec });
  };
  return { ...role, template, write: (next) => overwrite(role.template, next), restore };
}

function kubeflow(version: string, kind: string, field: SpecsField, types: readonly string[]): JobKind<KubeflowJob> {
  return {
    framework: `kubeflow.org/${kind.toLowerCase()}`,
    resource: customResource(`kubeflow.org/${version}`, kind),
    needsOldPodsGone: true,
    // The training operator takes a replica type in any case, so `worker` must be counted like `Worker`.
    roles: ({ spec }) =>
      types.flatMap((name) =>
        Object.entries(spec?.[field] ?? {})
          .filter(([type]) => type.toLowerCase() === name)
          .map(([, { replicas = 1, template }]) => ({
            name,
            count: replicas,
            ranks: { podIndexLabel: REPLICA_INDEX },
            template: templateIn(template),
          })),
      ),
    isSuspended: ({ spec }) => spec?.runPolicy?.suspend === true,
    setSuspended(draft, suspend) {
      draft.spec ??= {};
      draft.spec.runPolicy = { ...draft.spec.runPolicy, suspend };
      // The operators' own default would leave the pods running past the deadline.
      if (draft.spec.runPolicy.activeDeadlineSeconds !== undefined) draft.spec.runPolicy.cleanPodPolicy ??= 'Running';
    },
    isActive: ({ status }) => Object.values(status?.replicaStatuses ?? {}).some(({ active = 0 }) => active > 0),
    isReady: ({ status }) => holds(status, 'Running'),
    outcome: endsWith('Succeeded'),
    timeLimitSeconds: deadline,
    priorityClass: ({ spec }) => spec?.runPolicy?.schedulingPolicy?.priorityClass,
  };
}

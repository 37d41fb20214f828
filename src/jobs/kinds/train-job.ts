import type { PodTemplate } from '../../api/core.ts';
import type { KubeObject } from '../../api/meta.ts';
import type { Find, JobKind } from '../kind.ts';
import { nonEmpty, overlayOf } from '../templates.ts';
import { bySpecSuspend, type Conditions, customResource, endsWith } from './declaring.ts';
import {
  allReady,
  anyActive,
  type ReplicatedJob,
  type ReplicatedJobStatus,
  replicatedRole,
  succeededPods,
} from './jobset.ts';
import {
  CLUSTER_RUNTIMES,
  type JobPatch,
  jobsOf,
  type Overrides,
  RUNTIMES,
  type Runtime,
  TRAINER_API,
} from './training-runtime.ts';

const MANAGER = 'kueue.x-k8s.io/manager';

interface RuntimePatch {
  manager: string;
  trainingRuntimeSpec?: { template?: { spec?: { replicatedJobs?: JobPatch[] } } };
}

interface TrainJob extends KubeObject {
  spec?: Overrides & {
    suspend?: boolean;
    runtimeRef?: { kind?: string; name: string };
    runtimePatches?: RuntimePatch[];
  };
  status?: Conditions & { jobsStatus?: ReplicatedJobStatus[] };
}

export const trainJob: JobKind<TrainJob> = reading(() => undefined);

function reading(find: Find): JobKind<TrainJob> {
  const jobs = (job: TrainJob): ReplicatedJob[] => {
    const runtime = runtimeOf(job, find);
    return runtime ? jobsOf(runtime, job.spec ?? {}, job.spec?.runtimePatches?.flatMap(jobPatches) ?? []) : [];
  };
  return {
    framework: 'trainer.kubeflow.org/trainjob',
    resource: customResource(TRAINER_API, 'TrainJob'),
    blueprints: {
      resources: [RUNTIMES, CLUSTER_RUNTIMES],
      bind: reading,
      missing(job) {
        const { kind = CLUSTER_RUNTIMES.kind, name = '' } = job.spec?.runtimeRef ?? {};
        return runtimeOf(job, find) ? undefined : `${kind} ${name}`;
      },
    },
    isLockedWhileActive: true,
    isDerived: true,
    roles: (job) =>
      jobs(job).map((each) => ({
        ...replicatedRole(each),
        write: (next) =>
          setOwnPatches(job, [...ownPatches(job).filter(({ name }) => name !== each.name), patchTo(each.name, next)]),
        restore: () => setOwnPatches(job, []),
      })),
    isSuspended: bySpecSuspend.isSuspended,
    setSuspended(draft, suspended) {
      bySpecSuspend.setSuspended(draft, suspended);
      // Kueue can start only a job that has the entry, so one that waits has it too.
      if (!draft.spec?.runtimePatches?.some(isOwn)) setOwnPatches(draft, []);
    },
    isActive: ({ status }) => anyActive(status?.jobsStatus),
    isReady: (job) => allReady(jobs(job), job.status?.jobsStatus),
    outcome: endsWith('Complete'),
    reclaimable: (job) => succeededPods(jobs(job), job.status?.jobsStatus),
  };
}

function runtimeOf({ metadata, spec }: TrainJob, find: Find): Runtime | undefined {
  const { kind = CLUSTER_RUNTIMES.kind, name = '' } = spec?.runtimeRef ?? {};
  if (kind === RUNTIMES.kind) return find(RUNTIMES, { namespace: metadata.namespace, name });
  return kind === CLUSTER_RUNTIMES.kind ? find(CLUSTER_RUNTIMES, { name }) : undefined;
}

function isOwn({ manager }: RuntimePatch): boolean {
  return manager === MANAGER;
}

function jobPatches({ trainingRuntimeSpec }: RuntimePatch): JobPatch[] {
  return trainingRuntimeSpec?.template?.spec?.replicatedJobs ?? [];
}

function ownPatches({ spec }: TrainJob): JobPatch[] {
  return spec?.runtimePatches?.filter(isOwn).flatMap(jobPatches) ?? [];
}

/** The entry goes last, since a later one's tolerations would replace its own. */
function setOwnPatches({ spec = {} }: TrainJob, patches: JobPatch[]): void {
  const all = spec.runtimePatches ?? [];
  const trainingRuntimeSpec = { template: { spec: { replicatedJobs: nonEmpty(patches) } } };
  spec.runtimePatches = [
    ...all.filter((each) => !isOwn(each)),
    { ...all.find(isOwn), manager: MANAGER, trainingRuntimeSpec },
  ];
}

function patchTo(name: string, template: PodTemplate): JobPatch {
  const { labels, annotations, ...spec } = overlayOf(template);
  return { name, template: { spec: { template: { metadata: { labels, annotations }, spec } } } };
}

import type { PodTemplate } from '../../api/core.ts';
import type { KubeObject } from '../../api/meta.ts';
import type { Find, JobKind } from '../kind.ts';
import { nonEmpty, overlayOf } from '../templates.ts';
import { bySpecSuspend, type Conditions, customResource, endsWith } from './declaring.ts';
import { replicatedRole } from './jobset.ts';
import {
  allReady,
  anyActive,
  awaitsLaterStep,
  finishedPods,
  type JobSetSpec,
  longestRunSeconds,
  type ReplicatedJob,
  type ReplicatedJobStatus,
} from './replicated-jobs.ts';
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
    activeDeadlineSeconds?: number;
    runtimeRef?: { kind?: string; name: string };
    runtimePatches?: RuntimePatch[];
  };
  status?: Conditions & { jobsStatus?: ReplicatedJobStatus[] };
}

const TRAIN_JOBS = customResource<TrainJob>(TRAINER_API, 'TrainJob');

export const trainJob: JobKind<TrainJob> = reading(() => undefined);

function reading(find: Find): JobKind<TrainJob> {
  const jobs = (job: TrainJob): ReplicatedJob[] => {
    const runtime = runtimeOf(job, find);
    return runtime ? jobsOf(runtime, job.spec ?? {}, job.spec?.runtimePatches?.flatMap(jobPatches) ?? []) : [];
  };
  const jobSetOf = (job: TrainJob): JobSetSpec => runtimeOf(job, find)?.spec?.template?.spec ?? {};
  return {
    framework: 'trainer.kubeflow.org/trainjob',
    resource: TRAIN_JOBS,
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
    keepsChildJobs: true,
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
    isReady(job) {
      const { jobsStatus = [] } = job.status ?? {};
      const expected = jobs(job);
      const isAsStarted =
        expected
          .map(({ name }) => name)
          .sort()
          .join() ===
        jobsStatus
          .map(({ name }) => name)
          .sort()
          .join();
      if (isAsStarted) return allReady(expected, jobsStatus);
      // The runtime was edited or deleted after the start, so only the status tells which Jobs there are.
      return anyActive(jobsStatus) && jobsStatus.every(({ active = 0, ready = 0 }) => ready >= active);
    },
    isStartingStep: (job) => awaitsLaterStep(jobs(job), job.status?.jobsStatus),
    outcome: endsWith('Complete'),
    // A TrainJob does not show how many restarts its JobSet has used.
    reclaimable: (job, podSets = []) =>
      finishedPods({ ...jobSetOf(job), replicatedJobs: jobs(job) }, job.status?.jobsStatus ?? [], 0, podSets),
    timeLimitSeconds(job) {
      const limits = [job.spec?.activeDeadlineSeconds, longestRunSeconds(jobSetOf(job))].flatMap((each) => each ?? []);
      return limits.length > 0 ? Math.min(...limits) : undefined;
    },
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

import type { KubeObject } from '../../api/meta.ts';
import type { JobKind, Role } from '../kind.ts';
import { templateIn } from '../templates.ts';
import type { Ranks } from '../topology.ts';
import { bySpecSuspend, type Conditions, customResource, endsWith } from './declaring.ts';
import {
  allReady,
  anyActive,
  awaitsLaterStep,
  finishedPods,
  type JobSetSpec,
  longestRunSeconds,
  podsPerJob,
  type ReplicatedJob,
  type ReplicatedJobStatus,
} from './replicated-jobs.ts';

export const COMPLETION_INDEX = 'batch.kubernetes.io/job-completion-index';

interface JobSet extends KubeObject {
  spec?: JobSetSpec & { suspend?: boolean };
  status?: Conditions & { replicatedJobsStatus?: ReplicatedJobStatus[]; restartsCountTowardsMax?: number };
}

export const jobSet: JobKind<JobSet> = {
  framework: 'jobset.x-k8s.io/jobset',
  resource: customResource('jobset.x-k8s.io/v1alpha2', 'JobSet'),
  ...bySpecSuspend,
  keepsChildJobs: true,
  roles: ({ spec }) => spec?.replicatedJobs?.map(replicatedRole) ?? [],
  isActive: ({ status }) => anyActive(status?.replicatedJobsStatus),
  isReady: ({ spec, status }) => allReady(spec?.replicatedJobs, status?.replicatedJobsStatus),
  isStartingStep: ({ spec, status }) => awaitsLaterStep(spec?.replicatedJobs, status?.replicatedJobsStatus),
  outcome: endsWith('Completed'),
  reclaimable: ({ spec = {}, status }, podSets = []) =>
    finishedPods(spec, status?.replicatedJobsStatus ?? [], status?.restartsCountTowardsMax ?? 0, podSets),
  timeLimitSeconds: ({ spec = {} }) => longestRunSeconds(spec),
};

export function replicatedRole(job: ReplicatedJob): Role {
  const { name, replicas = 1, template } = job;
  return {
    name: name.toLowerCase(),
    count: replicas * podsPerJob(job),
    ranks: jobSetRanks(replicas),
    template: templateIn(template?.spec?.template),
  };
}

export function jobSetRanks(replicas: number): Ranks {
  return {
    podIndexLabel: COMPLETION_INDEX,
    subGroupIndexLabel: 'jobset.sigs.k8s.io/job-index',
    subGroupCount: replicas,
  };
}

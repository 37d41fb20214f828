import type { PodTemplate } from '../../api/core.ts';
import type { ReclaimablePod } from '../../api/kueue/index.ts';
import type { KubeObject, Labels } from '../../api/meta.ts';
import type { JobKind, Role } from '../kind.ts';
import { templateIn } from '../templates.ts';
import type { Ranks } from '../topology.ts';
import { bySpecSuspend, type Conditions, customResource, endsWith } from './declaring.ts';

export const COMPLETION_INDEX = 'batch.kubernetes.io/job-completion-index';

export interface ReplicatedJob {
  name: string;
  replicas?: number;
  template?: {
    metadata?: { labels?: Labels };
    spec?: { parallelism?: number; completions?: number; template?: PodTemplate };
  };
}

/** Counts of Jobs, not of pods. */
export interface ReplicatedJobStatus {
  name: string;
  active?: number;
  ready?: number;
  succeeded?: number;
}

interface JobSet extends KubeObject {
  spec?: { suspend?: boolean; replicatedJobs?: ReplicatedJob[] };
  status?: Conditions & { replicatedJobsStatus?: ReplicatedJobStatus[] };
}

export const jobSet: JobKind<JobSet> = {
  framework: 'jobset.x-k8s.io/jobset',
  resource: customResource('jobset.x-k8s.io/v1alpha2', 'JobSet'),
  ...bySpecSuspend,
  roles: ({ spec }) => spec?.replicatedJobs?.map(replicatedRole) ?? [],
  isActive: ({ status }) => anyActive(status?.replicatedJobsStatus),
  isReady: ({ spec, status }) => allReady(spec?.replicatedJobs, status?.replicatedJobsStatus),
  outcome: endsWith('Completed'),
  reclaimable: ({ spec, status }) => succeededPods(spec?.replicatedJobs, status?.replicatedJobsStatus),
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

export function anyActive(statuses: ReplicatedJobStatus[] = []): boolean {
  return statuses.some(({ active = 0 }) => active > 0);
}

export function allReady(jobs: ReplicatedJob[] = [], statuses: ReplicatedJobStatus[] = []): boolean {
  const up = statuses.reduce((sum, { ready = 0, succeeded = 0 }) => sum + ready + succeeded, 0);
  return jobs.length > 0 && up === jobs.reduce((sum, { replicas = 1 }) => sum + replicas, 0);
}

export function succeededPods(jobs: ReplicatedJob[] = [], statuses: ReplicatedJobStatus[] = []): ReclaimablePod[] {
  return jobs.flatMap((job) => {
    const succeeded = statuses.find(({ name }) => name === job.name)?.succeeded ?? 0;
    const count = Math.min(succeeded, job.replicas ?? 1) * podsPerJob(job);
    return count > 0 ? [{ name: job.name.toLowerCase(), count }] : [];
  });
}

function podsPerJob({ template }: ReplicatedJob): number {
  const { parallelism = 1, completions = parallelism } = template?.spec ?? {};
  return Math.min(parallelism, completions);
}

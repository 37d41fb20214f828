/** The Jobs of a JobSet, which is also what a TrainJob becomes: which are due, which are done, and how long they last. */
import type { PodTemplate } from '../../api/core.ts';
import type { ReclaimablePod } from '../../api/kueue/index.ts';
import type { Labels } from '../../api/meta.ts';
import type { NamedPodSet } from '../../api/workload-state.ts';

export interface ReplicatedJob {
  name: string;
  replicas?: number;
  dependsOn?: { name: string; status: string }[];
  template?: {
    metadata?: { labels?: Labels };
    spec?: {
      parallelism?: number;
      completions?: number;
      activeDeadlineSeconds?: number;
      ttlSecondsAfterFinished?: number;
      template?: PodTemplate;
    };
  };
}

interface FailureRule {
  action: string;
  onJobFailureReasons?: string[];
  onJobFailureMessagePatterns?: string[];
  targetReplicatedJobs?: string[];
}

export interface JobSetSpec {
  replicatedJobs?: ReplicatedJob[];
  failurePolicy?: { maxRestarts?: number; rules?: FailureRule[] };
  startupPolicy?: { startupPolicyOrder?: string };
}

/** Counts of Jobs, not of pods. */
export interface ReplicatedJobStatus {
  name: string;
  active?: number;
  ready?: number;
  succeeded?: number;
  failed?: number;
}

export function podsPerJob({ template }: ReplicatedJob): number {
  const { parallelism = 1, completions = parallelism } = template?.spec ?? {};
  return Math.min(parallelism, completions);
}

export function anyActive(statuses: ReplicatedJobStatus[] = []): boolean {
  return statuses.some(({ active = 0 }) => active > 0);
}

/**
 * The replicated jobs that could be up and are not. One whose dependencies are unmet has no pods. Nor has one that an
 * `InOrder` start has yet to reach, but then an earlier one is awaited anyway.
 */
export function awaited(jobs: ReplicatedJob[] = [], statuses: ReplicatedJobStatus[] = []): ReplicatedJob[] {
  const hasReached = (job: ReplicatedJob | undefined, status: string): boolean => {
    const { ready = 0, succeeded = 0 } = statuses.find(({ name }) => name === job?.name) ?? {};
    return succeeded + (status === 'Complete' ? 0 : ready) >= (job?.replicas ?? 1);
  };
  const named = (name: string): ReplicatedJob | undefined => jobs.find((job) => job.name === name);
  const isDue = ({ dependsOn = [] }: ReplicatedJob): boolean =>
    dependsOn.every(({ name, status }) => hasReached(named(name), status));
  return jobs.filter((job) => isDue(job) && !hasReached(job, 'Ready'));
}

export function allReady(jobs: ReplicatedJob[] = [], statuses: ReplicatedJobStatus[] = []): boolean {
  return statuses.length > 0 && awaited(jobs, statuses).length === 0;
}

/** Whether all that is awaited follows a step that has completed. */
export function awaitsLaterStep(jobs?: ReplicatedJob[], statuses?: ReplicatedJobStatus[]): boolean {
  const due = awaited(jobs, statuses);
  return due.length > 0 && due.every(({ dependsOn }) => dependsOn?.length);
}

/** The pods of the Jobs that have succeeded and will not be made again. `restarts` are those that count to the limit. */
export function finishedPods(
  spec: JobSetSpec,
  statuses: ReplicatedJobStatus[],
  restarts: number,
  podSets: readonly NamedPodSet[],
): ReclaimablePod[] {
  // The status that counts a restart still shows the Jobs of the attempt before it, the failed one among them.
  const isRestarting = restarts > 0 && statuses.some(({ failed = 0 }) => failed > 0);
  const actions = failureActions(spec);
  const hasRestartsLeft = isRestarting || restarts < (spec.failurePolicy?.maxRestarts ?? 0);
  if (actions.includes('RestartJobSetAndIgnoreMaxRestarts') || (actions.includes('RestartJobSet') && hasRestartsLeft))
    return [];
  return (spec.replicatedJobs ?? []).flatMap((job) => {
    const name = job.name.toLowerCase();
    // The Workload has the sizes that the Jobs were made with, whatever has been edited since.
    const podSet = podSets.find((each) => each.name === name);
    const replicas = podSet?.topologyRequest?.subGroupCount ?? job.replicas ?? 1;
    const succeeded = Math.min(replicas, statuses.find((status) => status.name === job.name)?.succeeded ?? 0);
    const count = succeeded * (podSet ? Math.floor(podSet.count / replicas) : podsPerJob(job));
    return count > 0 && !isRemade(job) ? [{ name, count }] : [];
  });
}

/** A JobSet has no deadline of its own. It is bounded if each of its Jobs is, and so is the number of its attempts. */
export function longestRunSeconds(spec: JobSetSpec): number | undefined {
  const { replicatedJobs = [], startupPolicy, failurePolicy } = spec;
  const actions = failureActions(spec);
  if (actions.some((action) => action.endsWith('IgnoreMaxRestarts')) || replicatedJobs.some(isRemade)) return undefined;
  const ends = new Map<string, number>();
  for (const { name, dependsOn = [], template } of replicatedJobs) {
    const before =
      startupPolicy?.startupPolicyOrder === 'InOrder'
        ? [...ends.values()]
        : dependsOn.map((dependency) => ends.get(dependency.name) ?? Infinity);
    ends.set(name, Math.max(0, ...before) + (template?.spec?.activeDeadlineSeconds ?? Infinity));
  }
  const restarts = actions.every((action) => action === 'FailJobSet') ? 0 : (failurePolicy?.maxRestarts ?? 0);
  const seconds = (1 + Math.max(0, restarts)) * Math.max(0, ...ends.values());
  return seconds > 0 && seconds < Infinity ? seconds : undefined;
}

/** What the failure of a Job may lead to. The first rule that matches decides, and if none does, the JobSet restarts. */
function failureActions({ failurePolicy }: JobSetSpec): string[] {
  if (!failurePolicy) return ['FailJobSet'];
  const rules = [...(failurePolicy.rules ?? []), { action: 'RestartJobSet' }];
  return rules.slice(0, rules.findIndex(matchesAll) + 1).map(({ action }) => action);
}

function matchesAll(rule: FailureRule): boolean {
  return !(
    rule.onJobFailureReasons?.length ||
    rule.onJobFailureMessagePatterns?.length ||
    rule.targetReplicatedJobs?.length
  );
}

/** A Job that is deleted once it has finished is then missing from its JobSet, which makes it again. */
function isRemade({ template }: ReplicatedJob): boolean {
  return template?.spec?.ttlSecondsAfterFinished !== undefined;
}

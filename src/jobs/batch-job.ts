import { trueCondition } from '../api/conditions.ts';
import { JOBS, type Job } from '../api/core.ts';
import { jobControllerLabels } from '../api/injection.ts';
import { JOB_COMPLETIONS_EQUAL_PARALLELISM, JOB_MIN_PARALLELISM } from '../api/keys.ts';
import type { FieldError } from '../api/meta.ts';
import type { JobKind } from './kind.ts';
import { annotationPath, positiveInteger } from './settings.ts';

const MAIN = 'main';

export const batchJob: JobKind<Job> = {
  framework: 'batch/job',
  resource: JOBS,
  ownLabels: Object.keys(jobControllerLabels('', '')),
  roles: (job) => [
    {
      name: MAIN,
      count: podCount(job),
      minCount: minParallelism(job),
      template: job.spec.template,
      ranks:
        job.spec.completionMode === 'Indexed'
          ? { podIndexLabel: 'batch.kubernetes.io/job-completion-index' }
          : undefined,
    },
  ],
  isSuspended: (job) => job.spec.suspend === true,
  setSuspended(draft, suspended) {
    draft.spec.suspend = suspended;
  },
  isActive: (job) => (job.status?.active ?? 0) > 0,
  isReady,
  outcome({ status }) {
    const end = trueCondition(status?.conditions, 'Complete') ?? trueCondition(status?.conditions, 'Failed');
    return end && { succeeded: end.type === 'Complete', message: end.message ?? '' };
  },
  reclaimable(job, [podSet] = []) {
    // A Job that was admitted in part has fewer pods than its pod set.
    const asked = podSet?.count ?? podCount(job);
    const count = asked - Math.max(podsLeft(job), job.status?.active ?? 0);
    return asked > 1 && count > 0 && doneCount(job) > 0 ? [{ name: MAIN, count }] : [];
  },
  timeLimitSeconds: (job) => job.spec.activeDeadlineSeconds,
  setCount(draft, _role, count) {
    draft.spec.parallelism = count;
    if (completionsFollow(draft)) draft.spec.completions = count;
  },
  unlock: (job) => (job.status?.startTime ? { startTime: null } : undefined),
  validate,
};

function podCount({ spec: { parallelism = 1, completions = parallelism } }: Job): number {
  return Math.min(parallelism, completions);
}

function isReady(job: Job): boolean {
  const { ready = 0, active = 0, succeeded = 0, uncountedTerminatedPods, conditions } = job.status ?? {};
  const isEnding = ['SuccessCriteriaMet', 'FailureTarget'].some((type) => trueCondition(conditions, type));
  // Without `completions`, no pod is made or replaced after the first success.
  const isDraining = job.spec.completions === undefined && succeeded > 0 && ready >= active;
  const done = doneCount(job) + (uncountedTerminatedPods?.succeeded?.length ?? 0);
  return isEnding || isDraining || ready + done >= podCount(job);
}

/** The completions that need no more pods: those that succeeded, and the indexes that failed for good. */
function doneCount({ spec: { completions = Infinity }, status }: Job): number {
  const { succeeded = 0, completedIndexes, failedIndexes } = status ?? {};
  // For a moment after `completions` is lowered, the status still has the indexes above it.
  const completed = completedIndexes ? countIndexes(completedIndexes, completions) : succeeded;
  return completed + countIndexes(failedIndexes, completions);
}

/** However high its parallelism, the Job will not run more pods at once than this. */
function podsLeft(job: Job): number {
  const { parallelism = 1, completions = parallelism } = job.spec;
  return Math.max(0, completions - doneCount(job));
}

function minParallelism({ metadata }: Job): number | undefined {
  return positiveInteger(metadata.annotations?.[JOB_MIN_PARALLELISM]);
}

function completionsFollow({ metadata }: Job): boolean {
  return metadata.annotations?.[JOB_COMPLETIONS_EQUAL_PARALLELISM] === 'true';
}

/** How many indexes a list such as `1,3-5` names below `limit`. */
function countIndexes(list: string | undefined, limit: number): number {
  return (list ?? '')
    .split(',')
    .filter(Boolean)
    .map((range) => range.split('-').map(Number))
    .reduce((sum, [first = 0, last = first]) => sum + Math.max(0, Math.min(last + 1, limit) - first), 0);
}

function validate(job: Job, old: Job | undefined): FieldError[] {
  const errors: FieldError[] = [];
  const changed = (key: string): boolean => job.metadata.annotations?.[key] !== old?.metadata.annotations?.[key];
  const isRunning = old !== undefined && !old.spec.suspend && !job.spec.suspend;
  const isPartial = job.metadata.annotations?.[JOB_MIN_PARALLELISM] !== undefined;
  const isResized = job.spec.parallelism !== old?.spec.parallelism;
  if (
    isPartial &&
    (changed(JOB_MIN_PARALLELISM) || isResized) &&
    !((minParallelism(job) ?? Infinity) < podCount(job))
  ) {
    const message = `must be a whole number from 1 to ${podCount(job) - 1}, one less than the Job's pods`;
    errors.push({ path: annotationPath(JOB_MIN_PARALLELISM), message });
  }
  if (isPartial && isRunning && isResized) {
    errors.push({ path: 'spec.parallelism', message: 'cannot change while a Job that allows partial admission runs' });
  }
  const follow = job.metadata.annotations?.[JOB_COMPLETIONS_EQUAL_PARALLELISM];
  const path = annotationPath(JOB_COMPLETIONS_EQUAL_PARALLELISM);
  if (follow !== undefined && follow !== 'true' && follow !== 'false')
    errors.push({ path, message: 'must be true or false' });
  if (follow === 'true' && (job.spec.completionMode !== 'Indexed' || job.spec.completions !== job.spec.parallelism)) {
    errors.push({ path, message: 'needs an Indexed Job whose completions equal its parallelism' });
  }
  for (const key of [JOB_MIN_PARALLELISM, JOB_COMPLETIONS_EQUAL_PARALLELISM]) {
    if (isRunning && changed(key))
      errors.push({ path: annotationPath(key), message: 'cannot change while the Job runs' });
  }
  return errors;
}

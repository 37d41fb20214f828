import type { KubeObject } from '../../api/meta.ts';
import type { JobKind, Outcome } from '../kind.ts';
import { bySpecSuspend, customResource, differsBeyond } from './declaring.ts';
import { type SparkSpec, sparkRole } from './spark-pods.ts';
import { executorCount, sizeErrors } from './spark-sizes.ts';

const DYNAMIC = 'spark.dynamicAllocation.enabled';
/** In every other state the application has a driver, or its operator is about to make one. */
const IDLE = ['', 'SUSPENDED', 'COMPLETED', 'FAILED'];
/** By default the operator shows no more executors than this. */
const MAX_TRACKED_EXECUTORS = 1000;

interface SparkApplication extends KubeObject {
  spec?: SparkSpec & {
    suspend?: boolean;
    mode?: string;
    dynamicAllocation?: { enabled?: boolean };
    restartPolicy?: { type?: string; onSubmissionFailureRetries?: number };
  };
  status?: {
    applicationState?: { state?: string; errorMessage?: string };
    executorState?: Record<string, string>;
    submissionAttempts?: number;
  };
}

export const sparkApplication: JobKind<SparkApplication> = {
  framework: 'sparkoperator.k8s.io/sparkapplication',
  resource: customResource('sparkoperator.k8s.io/v1beta2', 'SparkApplication'),
  ...bySpecSuspend,
  isDerived: true,
  isRerunnable: true,
  // The operator's webhook gives each new executor the node selector that the spec has at that moment.
  isLockedWhileActive: true,
  roles: ({ spec }) => (spec ? [sparkRole(spec, 'driver'), sparkRole(spec, 'executor')] : []),
  isActive: (job) => !IDLE.includes(stateOf(job)),
  isReady(job) {
    if (stateOf(job) !== 'RUNNING') return false;
    // The driver asks for executors when its program does, and may go on after it has dismissed them.
    if (executorsIn(job, 'PENDING', 'RUNNING') === 0) return true;
    return executorsIn(job, 'RUNNING', 'COMPLETED') >= Math.min(executorCount(job.spec ?? {}), MAX_TRACKED_EXECUTORS);
  },
  isStartingStep: (job) => stateOf(job) === 'RUNNING' && executorsIn(job, 'FAILED', 'UNKNOWN') === 0,
  outcome,
  redeploys: (job, old) =>
    outcome(old) !== undefined && differsBeyond(['suspend', 'timeToLiveSeconds'], job.spec, old.spec),
  validate({ spec }) {
    const errors = sizeErrors(spec ?? {});
    if ((spec?.mode ?? 'cluster') !== 'cluster')
      errors.push({ path: 'spec.mode', message: 'must be cluster in a queued job' });
    const message = 'needs an elastic job, and those are not supported';
    if (spec?.dynamicAllocation?.enabled) errors.push({ path: 'spec.dynamicAllocation.enabled', message });
    if (spec?.sparkConf?.[DYNAMIC]?.trim().toLowerCase() === 'true')
      errors.push({ path: `spec.sparkConf[${DYNAMIC}]`, message });
    return errors;
  },
};

function stateOf({ status }: SparkApplication): string {
  return status?.applicationState?.state ?? '';
}

function executorsIn({ status }: SparkApplication, ...states: string[]): number {
  return Object.values(status?.executorState ?? {}).filter((state) => states.includes(state)).length;
}

function outcome(job: SparkApplication): Outcome | undefined {
  const state = stateOf(job);
  const hasEnded = state === 'COMPLETED' || state === 'FAILED' || (state === 'SUBMISSION_FAILED' && !resubmits(job));
  const message = job.status?.applicationState?.errorMessage ?? '';
  return hasEnded ? { succeeded: state === 'COMPLETED', message } : undefined;
}

function resubmits({ spec, status }: SparkApplication): boolean {
  const { type, onSubmissionFailureRetries = -1 } = spec?.restartPolicy ?? {};
  return type === 'Always' || (type === 'OnFailure' && (status?.submissionAttempts ?? 0) <= onSubmissionFailureRetries);
}

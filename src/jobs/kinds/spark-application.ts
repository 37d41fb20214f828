import type { FieldError, KubeObject } from '../../api/meta.ts';
import type { JobKind } from '../kind.ts';
import { bySpecSuspend, customResource } from './declaring.ts';
import { type SparkSpec, sparkRole } from './spark-pods.ts';

const DYNAMIC = 'spark.dynamicAllocation.enabled';
const ENDED = ['COMPLETED', 'FAILED', 'SUBMISSION_FAILED'];

interface SparkApplication extends KubeObject {
  spec?: SparkSpec & {
    suspend?: boolean;
    mode?: string;
    dynamicAllocation?: { enabled?: boolean };
    sparkConf?: Record<string, string>;
  };
  status?: { applicationState?: { state?: string; errorMessage?: string }; executorState?: Record<string, string> };
}

export const sparkApplication: JobKind<SparkApplication> = {
  framework: 'sparkoperator.k8s.io/sparkapplication',
  resource: customResource('sparkoperator.k8s.io/v1beta2', 'SparkApplication'),
  ...bySpecSuspend,
  isDerived: true,
  roles: ({ spec }) =>
    spec ? [sparkRole(spec, 'driver', 1), sparkRole(spec, 'executor', spec.executor?.instances ?? 0)] : [],
  isActive: isRunning,
  isReady(job) {
    const up = Object.values(job.status?.executorState ?? {}).filter(
      (state) => state === 'RUNNING' || state === 'COMPLETED',
    );
    return isRunning(job) && up.length >= (job.spec?.executor?.instances ?? 0);
  },
  outcome({ status }) {
    const { state = '', errorMessage = '' } = status?.applicationState ?? {};
    return ENDED.includes(state) ? { succeeded: state === 'COMPLETED', message: errorMessage } : undefined;
  },
  validate({ spec }) {
    const errors: FieldError[] = [];
    if ((spec?.mode ?? 'cluster') !== 'cluster')
      errors.push({ path: 'spec.mode', message: 'must be cluster in a queued job' });
    const message = 'needs an elastic job, and those are not supported';
    if (spec?.dynamicAllocation?.enabled) errors.push({ path: 'spec.dynamicAllocation.enabled', message });
    if (spec?.sparkConf?.[DYNAMIC]?.trim().toLowerCase() === 'true')
      errors.push({ path: `spec.sparkConf[${DYNAMIC}]`, message });
    return errors;
  },
};

function isRunning({ status }: SparkApplication): boolean {
  return status?.applicationState?.state === 'RUNNING';
}

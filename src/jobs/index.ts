import type { Configuration } from '../api/configuration.ts';
import { batchJob } from './batch-job.ts';
import type { JobKind } from './kind.ts';

export const JOB_KINDS: readonly JobKind[] = [batchJob];

export function enabledKinds({ integrations }: Configuration): JobKind[] {
  return JOB_KINDS.filter(({ framework }) => integrations.frameworks.includes(framework));
}

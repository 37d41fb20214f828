import type { Configuration } from '../api/configuration/index.ts';
import { batchJob } from './batch-job.ts';
import type { JobKind } from './kind.ts';
import { appWrapper } from './kinds/app-wrapper.ts';
import { jobSet } from './kinds/jobset.ts';
import { jaxJob, mpiJob, paddleJob, pyTorchJob, tfJob, xgBoostJob } from './kinds/kubeflow.ts';
import { rayCluster } from './kinds/ray-cluster.ts';
import { rayJob } from './kinds/ray-job.ts';
import { rayService } from './kinds/ray-service.ts';
import { sparkApplication } from './kinds/spark-application.ts';
import { trainJob } from './kinds/train-job.ts';

export const JOB_KINDS: readonly JobKind[] = [
  batchJob,
  jobSet,
  rayJob,
  rayCluster,
  rayService,
  pyTorchJob,
  tfJob,
  xgBoostJob,
  paddleJob,
  jaxJob,
  mpiJob,
  trainJob,
  appWrapper,
  sparkApplication,
];

export function enabledKinds({ integrations }: Configuration): JobKind[] {
  return JOB_KINDS.filter(({ framework }) => integrations.frameworks.includes(framework));
}

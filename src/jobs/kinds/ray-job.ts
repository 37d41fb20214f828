import { isDeepStrictEqual } from 'node:util';
import type { Container, PodTemplate } from '../../api/core.ts';
import type { FieldError, KubeObject, Labels } from '../../api/meta.ts';
import type { JobKind, Role } from '../kind.ts';
import { overlayOf, overwrite, templateIn } from '../templates.ts';
import { bySpecSuspend, customResource } from './declaring.ts';
import { type ClusterSpec, clusterErrors, clusterRoles } from './ray-cluster.ts';

/** As KubeRay makes it, but for the image. */
const SUBMITTER: Container = {
  name: 'ray-job-submitter',
  resources: { requests: { cpu: '500m', memory: '200Mi' }, limits: { cpu: '1', memory: '1Gi' } },
};

/** KubeRay never looks again at a job that has failed its validation. */
const ENDED = ['Complete', 'Failed', 'ValidationFailed'];

interface Spec {
  suspend?: boolean;
  shutdownAfterJobFinishes?: boolean;
  activeDeadlineSeconds?: number;
  backoffLimit?: number;
  ttlSecondsAfterFinished?: number;
  deletionStrategy?: object;
  clusterSelector?: Labels;
  submissionMode?: string;
  submitterPodTemplate?: PodTemplate;
  rayClusterSpec?: ClusterSpec;
}

interface RayJob extends KubeObject {
  spec?: Spec;
  status?: {
    jobDeploymentStatus?: string;
    jobStatus?: string;
    message?: string;
    endTime?: string;
    rayClusterStatus?: { state?: string };
  };
}

export const rayJob: JobKind<RayJob> = {
  framework: 'ray.io/rayjob',
  resource: customResource('ray.io/v1', 'RayJob'),
  ...bySpecSuspend,
  roles(job) {
    const { spec = {} } = job;
    const { submissionMode = 'K8sJobMode' } = spec;
    const cluster = clusterRoles(job, spec.rayClusterSpec, submissionMode === 'SidecarMode' ? [SUBMITTER] : []);
    return submissionMode === 'K8sJobMode' ? [...cluster, submitter(spec)] : cluster;
  },
  isActive: ({ status }) => !['', 'Suspended'].includes(status?.jobDeploymentStatus ?? ''),
  isReady: ({ status }) => status?.rayClusterStatus?.state === 'ready',
  outcome: ({ status }) =>
    ENDED.includes(status?.jobDeploymentStatus ?? '')
      ? { succeeded: status?.jobStatus === 'SUCCEEDED', message: status?.message ?? '' }
      : undefined,
  keptUntil: ({ spec, status }) =>
    spec?.ttlSecondsAfterFinished && status?.endTime
      ? Date.parse(status.endTime) + 1000 * spec.ttlSecondsAfterFinished
      : 0,
  timeLimitSeconds: ({ spec = {} }) => longestRunSeconds(spec),
  // It runs on a cluster that has quota of its own.
  isExempt: ({ spec }) => selectsCluster(spec) && !spec?.rayClusterSpec,
  validate,
};

/** The default template is written out while the job runs, since what is injected needs a place. */
function submitter(spec: Spec): Role {
  const image = spec.rayClusterSpec?.headGroupSpec?.template?.spec?.containers?.[0]?.image;
  const standard: PodTemplate = { spec: { containers: [{ ...SUBMITTER, image }], restartPolicy: 'Never' } };
  const template = templateIn(spec.submitterPodTemplate ?? structuredClone(standard));
  return {
    name: 'submitter',
    count: 1,
    template,
    write(next) {
      overwrite(template, next);
      spec.submitterPodTemplate ??= template;
    },
    restore(original) {
      overwrite(template, original);
      const isBare = !template.metadata && Object.values(overlayOf(template)).every((value) => value === undefined);
      if (isBare && isDeepStrictEqual(asSent(template.spec), asSent(standard.spec)))
        spec.submitterPodTemplate = undefined;
    },
  };
}

/** The deadline counts anew for each attempt, and the cluster outlives the last one by its time to live. */
function longestRunSeconds(spec: Spec): number | undefined {
  const { activeDeadlineSeconds, backoffLimit = 0, ttlSecondsAfterFinished = 0 } = spec;
  // KubeRay ignores the deadline while it waits for a user to submit, and a deletion strategy can keep the cluster.
  if (!activeDeadlineSeconds || spec.submissionMode === 'InteractiveMode' || spec.deletionStrategy) return undefined;
  return (1 + Math.max(0, backoffLimit)) * activeDeadlineSeconds + Math.max(0, ttlSecondsAfterFinished);
}

function asSent(value: object): unknown {
  return JSON.parse(JSON.stringify(value));
}

function selectsCluster(spec: Spec | undefined): boolean {
  return Object.keys(spec?.clusterSelector ?? {}).length > 0;
}

function validate({ spec }: RayJob): FieldError[] {
  if (!spec?.rayClusterSpec) return [{ path: 'spec.rayClusterSpec', message: 'is required without a clusterSelector' }];
  const errors = clusterErrors(spec.rayClusterSpec, 'spec.rayClusterSpec');
  if (selectsCluster(spec))
    errors.push({ path: 'spec.clusterSelector', message: 'cannot be combined with rayClusterSpec in a queued job' });
  if (!spec.shutdownAfterJobFinishes)
    errors.push({ path: 'spec.shutdownAfterJobFinishes', message: 'must be true, or the cluster outlives its quota' });
  return errors;
}

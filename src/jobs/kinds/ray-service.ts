import type { KubeObject } from '../../api/meta.ts';
import type { JobKind } from '../kind.ts';
import { type Conditions, customResource, differsBeyond, holds } from './declaring.ts';
import { type ClusterSpec, clusterErrors, clusterRoles } from './ray-cluster.ts';

/** The fields of a cluster whose change makes KubeRay build no new one. */
const NO_UPGRADE = [
  'suspend',
  'replicas',
  'minReplicas',
  'maxReplicas',
  'scaleStrategy',
  'tolerations',
  'schedulingGates',
];

interface RayService extends KubeObject {
  spec?: { suspend?: boolean; upgradeStrategy?: { type?: string }; rayClusterConfig?: ClusterSpec };
  status?: Conditions & Partial<Record<'activeServiceStatus' | 'pendingServiceStatus', { rayClusterName?: string }>>;
}

/**
 * From KubeRay 1.7, `spec.suspend` deletes the service's clusters, and `rayClusterConfig.suspend` is read only when a
 * cluster is created. Earlier CRDs drop the first, and Kueue knows only the second, so both are set.
 */
export const rayService: JobKind<RayService> = {
  framework: 'ray.io/rayservice',
  resource: customResource('ray.io/v1', 'RayService'),
  roles: (job) => clusterRoles(job, job.spec?.rayClusterConfig),
  isSuspended: ({ spec }) => spec?.suspend === true || spec?.rayClusterConfig?.suspend === true,
  isHalfSuspended: ({ spec }) => (spec?.suspend === true) !== (spec?.rayClusterConfig?.suspend === true),
  setSuspended(draft, suspend) {
    const rayClusterConfig = { ...draft.spec?.rayClusterConfig, suspend };
    draft.spec = { ...draft.spec, suspend: suspend || undefined, rayClusterConfig };
  },
  isWindingDown,
  isActive: (job) => holds(job.status, 'Ready') || isWindingDown(job),
  isReady: ({ status }) => holds(status, 'Ready'),
  outcome: () => undefined,
  // An upgrade without downtime runs a second cluster beside the first.
  redeploys: ({ spec }, old) =>
    spec?.upgradeStrategy?.type !== 'None' &&
    differsBeyond(NO_UPGRADE, spec?.rayClusterConfig, old.spec?.rayClusterConfig),
  validate: ({ spec }) => clusterErrors(spec?.rayClusterConfig, 'spec.rayClusterConfig'),
};

/** The status names the clusters until KubeRay has seen the suspension, and then says `Suspending` until they are gone. */
function isWindingDown({ spec, status }: RayService): boolean {
  const cluster = status?.activeServiceStatus?.rayClusterName || status?.pendingServiceStatus?.rayClusterName;
  return holds(status, 'Suspending') || (spec?.suspend === true && Boolean(cluster));
}

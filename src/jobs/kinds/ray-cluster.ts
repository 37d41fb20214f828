/** RayCluster and RayService, and the cluster that a RayJob has in common with them. */
import type { Container, PodTemplate } from '../../api/core.ts';
import type { FieldError, KubeObject } from '../../api/meta.ts';
import { parseNanos } from '../../api/quantity.ts';
import type { JobKind, Role } from '../kind.ts';
import { overwrite, templateIn } from '../templates.ts';
import { bySpecSuspend, type Conditions, customResource, holds } from './declaring.ts';

/** What the Job asks for that cleans Redis once a fault-tolerant cluster has gone. It runs on the head's quota. */
const REDIS_CLEANUP = { cpu: '200m', memory: '256Mi' };

export interface ClusterSpec {
  suspend?: boolean;
  enableInTreeAutoscaling?: boolean;
  gcsFaultToleranceOptions?: object;
  headGroupSpec?: { template?: PodTemplate };
  workerGroupSpecs?: { groupName: string; replicas?: number; numOfHosts?: number; template?: PodTemplate }[];
}

interface RayCluster extends KubeObject {
  spec?: ClusterSpec;
  status?: { state?: string };
}

interface RayService extends KubeObject {
  spec?: { rayClusterConfig?: ClusterSpec };
  status?: Conditions;
}

export const rayCluster: JobKind<RayCluster> = {
  framework: 'ray.io/raycluster',
  resource: customResource('ray.io/v1', 'RayCluster'),
  ...bySpecSuspend,
  roles: (job) => clusterRoles(job, job.spec),
  isActive: ({ status }) => status?.state === 'ready',
  isReady: ({ status }) => status?.state === 'ready',
  outcome: () => undefined,
  validate: ({ spec }) => clusterErrors(spec, 'spec'),
};

export const rayService: JobKind<RayService> = {
  framework: 'ray.io/rayservice',
  resource: customResource('ray.io/v1', 'RayService'),
  roles: (job) => clusterRoles(job, job.spec?.rayClusterConfig),
  isSuspended: ({ spec }) => spec?.rayClusterConfig?.suspend === true,
  setSuspended(draft, suspend) {
    draft.spec = { ...draft.spec, rayClusterConfig: { ...draft.spec?.rayClusterConfig, suspend } };
  },
  isActive: ({ status }) => holds(status, 'Ready'),
  isReady: ({ status }) => holds(status, 'Ready'),
  outcome: () => undefined,
  validate: ({ spec }) => clusterErrors(spec?.rayClusterConfig, 'spec.rayClusterConfig'),
};

/** `sidecars` are the containers that the operator adds to the head. */
export function clusterRoles({ metadata }: KubeObject, spec: ClusterSpec = {}, sidecars: Container[] = []): Role[] {
  const head = templateIn(spec.headGroupSpec?.template);
  const isFaultTolerant =
    spec.gcsFaultToleranceOptions !== undefined ||
    metadata.annotations?.['ray.io/ft-enabled']?.toLowerCase() === 'true';
  const [ray, ...others] = head.spec.containers;
  const containers = ray ? [isFaultTolerant ? withRoomForCleanup(ray) : ray, ...others, ...sidecars] : [];
  const workers = (spec.workerGroupSpecs ?? []).map(({ groupName, replicas = 1, numOfHosts = 1, template }) => ({
    name: groupName.toLowerCase(),
    count: replicas * Math.max(1, numOfHosts),
    template: templateIn(template),
  }));
  const template = { ...head, spec: { ...head.spec, containers } };
  return [{ name: 'head', count: 1, template, write: (next) => overwrite(head, next) }, ...workers];
}

export function clusterErrors(spec: ClusterSpec | undefined, path: string): FieldError[] {
  const errors: FieldError[] = [];
  if (spec?.enableInTreeAutoscaling) {
    const message = 'autoscaling needs an elastic job, and those are not supported';
    errors.push({ path: `${path}.enableInTreeAutoscaling`, message });
  }
  for (const [index, { groupName }] of (spec?.workerGroupSpecs ?? []).entries()) {
    if (groupName.toLowerCase() !== 'head') continue;
    errors.push({ path: `${path}.workerGroupSpecs[${index}].groupName`, message: 'is reserved for the head' });
  }
  return errors;
}

function withRoomForCleanup(container: Container): Container {
  const requests = { ...container.resources?.requests };
  for (const [name, least] of Object.entries(REDIS_CLEANUP)) {
    // A limit stands in for an absent request.
    const held = requests[name] ?? container.resources?.limits?.[name] ?? 0;
    if ((parseNanos(held) ?? 0n) < (parseNanos(least) ?? 0n)) requests[name] = least;
  }
  return { ...container, resources: { ...container.resources, requests } };
}

/** RayCluster, and what RayJob and RayService have in common with it. */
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
  workerGroupSpecs?: (GroupSize & { groupName: string; template?: PodTemplate })[];
}

interface GroupSize {
  suspend?: boolean;
  replicas?: number;
  minReplicas?: number;
  maxReplicas?: number;
  numOfHosts?: number;
}

interface RayCluster extends KubeObject {
  spec?: ClusterSpec;
  status?: Conditions & { state?: string };
}

export const rayCluster: JobKind<RayCluster> = {
  framework: 'ray.io/raycluster',
  resource: customResource('ray.io/v1', 'RayCluster'),
  ...bySpecSuspend,
  roles: (job) => clusterRoles(job, job.spec),
  isActive: ({ status }) => status?.state === 'ready' || holds(status, 'RayClusterSuspending'),
  isReady: ({ status }) => status?.state === 'ready',
  outcome: () => undefined,
  validate: ({ spec }) => clusterErrors(spec, 'spec'),
};

/** `sidecars` are the containers that the operator adds to the head. */
export function clusterRoles({ metadata }: KubeObject, spec: ClusterSpec = {}, sidecars: Container[] = []): Role[] {
  const head = templateIn(spec.headGroupSpec?.template);
  const isFaultTolerant =
    spec.gcsFaultToleranceOptions !== undefined ||
    metadata.annotations?.['ray.io/ft-enabled']?.toLowerCase() === 'true';
  const [ray, ...others] = head.spec.containers;
  const containers = ray ? [isFaultTolerant ? withRoomForCleanup(ray) : ray, ...others, ...sidecars] : [];
  const workers = (spec.workerGroupSpecs ?? []).map((group) => ({
    name: group.groupName.toLowerCase(),
    count: workerCount(group),
    nominal: { count: (group.replicas ?? 1) * Math.max(1, group.numOfHosts ?? 1) },
    template: templateIn(group.template),
  }));
  const template = { ...head, spec: { ...head.spec, containers } };
  return [{ name: 'head', count: 1, template, write: (next) => overwrite(head, next) }, ...workers];
}

/** KubeRay keeps `replicas` within the group's bounds, with or without its autoscaler. */
export function workerCount(group: GroupSize): number {
  const { suspend, replicas = 0, minReplicas = 0, maxReplicas = Infinity, numOfHosts = 1 } = group;
  return suspend ? 0 : Math.max(minReplicas, Math.min(replicas, maxReplicas)) * Math.max(1, numOfHosts);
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

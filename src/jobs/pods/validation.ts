/** What the webhooks refuse of queued pods and of their parents. */
import type { Pod, PodSpec, ResourceRequirements } from '../../api/core.ts';
import { ADMISSION_GATED_BY, MANAGED, QUEUE_NAME } from '../../api/keys.ts';
import type { FieldError, KubeObject } from '../../api/meta.ts';
import { containerPeak, type Nanos, nanosIn } from '../../api/pod-requests.ts';
import type { ResourceList } from '../../api/quantity.ts';
import { isDnsLabel, isDnsSubdomain, validateAdmissionGates } from '../../api/validation/index.ts';
import { annotationPath, changeErrors, labelPath, prebuiltWorkloadOf, queueOf, valueErrors } from '../settings.ts';
import { topologyErrors } from '../topology.ts';
import { GROUP_NAME, GROUP_TOTAL, RETRIABLE, ROLE_HASH, SERVING, SUSPENDING_PARENT } from './keys.ts';
import { groupNameOf, isGated, roleOf, totalOf } from './pod.ts';
import { roleFields, roleHash } from './role-hash.ts';
import {
  deployment,
  groupSize,
  isMarked,
  leaderWorkerSet,
  MAX_GROUPS,
  replicasOf,
  type Serving,
  type ServingKind,
} from './serving.ts';

export function validatePod(pod: Pod, old: Pod | undefined): FieldError[] {
  return [
    ...settingErrors(pod, old, old !== undefined && isGated(old)),
    ...groupErrors(pod),
    ...(old ? membershipErrors(pod, old) : []),
    // The other pod sets of a pod set group are in other pods.
    ...topologyErrors([{ name: roleOf(pod), count: totalOf(pod) ?? 1, template: pod }], 'metadata').filter(
      ({ path }) => !path.includes('podset-group-name'),
    ),
  ];
}

export function validateServing(kind: ServingKind, parent: Serving, old: Serving | undefined): FieldError[] {
  const errors = settingErrors(parent, old, !old?.status?.readyReplicas);
  if (!isMarked(kind, parent)) return errors;
  if (groupSize(kind, parent) > 0) errors.push(...topologyErrors(kind.roles(parent)));
  if (kind === leaderWorkerSet && replicasOf(parent) > MAX_GROUPS)
    errors.push({ path: 'spec.replicas', message: `must be at most ${MAX_GROUPS}, since each is a Workload` });
  return old && kind !== deployment && isMarked(kind, old) ? [...errors, ...reshapeErrors(kind, parent, old)] : errors;
}

function settingErrors(object: KubeObject, old: KubeObject | undefined, isIdle: boolean): FieldError[] {
  const gates = (each: KubeObject | undefined): string | undefined => each?.metadata.annotations?.[ADMISSION_GATED_BY];
  const errors = [...valueErrors(object, old), ...validateAdmissionGates(gates(object), gates(old), old !== undefined)];
  if (!old) return errors;
  if (queueOf(old) && !queueOf(object))
    return [...errors, { path: labelPath(QUEUE_NAME), message: 'cannot be removed' }];
  const changes = changeErrors(object, old, isIdle, isIdle).map(({ path, message }) => ({
    path,
    message: message.replace('the job is suspended', 'no pod has started'),
  }));
  return [...errors, ...changes];
}

function groupErrors(pod: Pod): FieldError[] {
  const { labels, annotations } = pod.metadata;
  const name = groupNameOf(pod);
  const errors: FieldError[] = [];
  const refuse = (path: string, message: string): number => errors.push({ path, message });
  if ((labels?.[MANAGED] ?? 'true') !== 'true') refuse(labelPath(MANAGED), 'must be "true"');
  if (name === undefined) {
    if (annotations?.[GROUP_TOTAL] !== undefined) refuse(labelPath(GROUP_NAME), 'is required with a total count');
    return errors;
  }
  const path = annotations?.[GROUP_NAME] ? annotationPath(GROUP_NAME) : labelPath(GROUP_NAME);
  if (!isDnsSubdomain(name)) refuse(path, "must be a Workload's name: lower-case letters, digits, '-' and '.'");
  if ((prebuiltWorkloadOf(pod) ?? name) !== name) refuse(path, 'must be the name of the prebuilt Workload');
  if (!totalOf(pod)) refuse(annotationPath(GROUP_TOTAL), 'is required in a pod group, as a whole number above 0');
  if (!isDnsLabel(roleOf(pod))) refuse(annotationPath(ROLE_HASH), "must be a pod set's name");
  return errors;
}

/** A pod that left its Workload would run on quota that is thought free. */
function membershipErrors(pod: Pod, old: Pod): FieldError[] {
  const { metadata } = pod;
  const before = old.metadata;
  if (before.labels?.[MANAGED] === undefined)
    return metadata.labels?.[MANAGED] ? [{ path: labelPath(MANAGED), message: 'is set only at creation' }] : [];
  const fixed = [ROLE_HASH, SERVING, SUSPENDING_PARENT];
  if (!isGated(old)) fixed.push(GROUP_TOTAL);
  const paths = fixed.filter((key) => metadata.annotations?.[key] !== before.annotations?.[key]).map(annotationPath);
  if (metadata.labels?.[MANAGED] === undefined) paths.push(labelPath(MANAGED));
  if (groupNameOf(pod) !== groupNameOf(old)) paths.push(labelPath(GROUP_NAME));
  if (before.annotations?.[RETRIABLE] === 'false' && metadata.annotations?.[RETRIABLE] !== 'false')
    paths.push(annotationPath(RETRIABLE));
  return paths.map((path) => ({ path, message: 'cannot be changed on a queued pod' }));
}

/** Pods are replaced one by one on the quota that the group holds, so they must keep their shape. */
function reshapeErrors(kind: ServingKind, parent: Serving, old: Serving): FieldError[] {
  const [roles, before] = [kind.roles(parent), kind.roles(old)];
  if (roles.length !== before.length)
    return [{ path: 'spec.leaderWorkerTemplate.leaderTemplate', message: 'cannot be added or removed' }];
  const errors = roles.flatMap(({ name, template: { spec } }, index): FieldError[] => {
    const was = before[index]?.template.spec ?? spec;
    const path = `spec: pod set ${name}`;
    if (roleHash(spec) === roleHash(was)) {
      const message = (resource: string): string => `cannot ask for more ${resource} while it is queued`;
      return raisedRequests(spec, was).map((resource) => ({ path, message: message(resource) }));
    }
    const [fields, oldFields] = [roleFields(spec), roleFields(was)];
    const changed = Object.keys({ ...fields, ...oldFields })
      .filter((key) => JSON.stringify(fields[key]) !== JSON.stringify(oldFields[key]))
      .map((key) => (/ontainers$/.test(key) ? `the requests and ports of ${key}` : key));
    return [{ path, message: `cannot change ${changed.join(', ')} while it is queued` }];
  });
  if (kind === leaderWorkerSet && groupSize(kind, parent) !== groupSize(kind, old))
    errors.push({ path: 'spec.leaderWorkerTemplate.size', message: 'cannot be changed' });
  return errors;
}

/** A pod's missing request is its limit, and an init container may become a sidecar. The role hash shows neither. */
export function raisedRequests(spec: PodSpec, was: PodSpec): string[] {
  const orLimits = (resources: ResourceRequirements = {}): ResourceList => ({
    ...resources.limits,
    ...resources.requests,
  });
  const asks = (pod: PodSpec): Nanos[] => [
    containerPeak(pod, ({ resources }) => nanosIn(orLimits(resources))),
    nanosIn(orLimits(pod.resources)),
  ];
  const before = asks(was);
  return asks(spec).flatMap((amounts, level) =>
    [...amounts]
      .filter(([resource, nanos]) => nanos > (before[level]?.get(resource) ?? 0n))
      .map(([resource]) => resource),
  );
}

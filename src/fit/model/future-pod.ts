import type { Container, LimitRangeItem, PodSpec, PriorityClass, RuntimeClass, Toleration } from '../../api/core.ts';
import { own } from '../../api/meta.ts';
import { containerPeak, isExtendedResource, isPodLevelResource } from '../../api/pod-requests.ts';
import type { ResourceList } from '../../api/quantity.ts';
import { mergeTolerations } from '../../api/taints.ts';

/** What the API server consults when it admits a pod. */
export interface PodDefaults {
  /** The items of the namespace's LimitRanges, as the API server stores them. */
  readonly limits?: readonly LimitRangeItem[] | undefined;
  readonly runtimeClass?: Omit<RuntimeClass, 'metadata'> | undefined;
  /** The class that the pod names, or else the global default. */
  readonly priorityClass?: Omit<PriorityClass, 'metadata'> | undefined;
  /** Whether the cluster gives pods a toleration for each extended resource that they request. */
  readonly toleratesExtendedResources?: boolean | undefined;
}

const UNHEALTHY_NODE_TAINTS = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

/** The spec of the pod that the API server will make of a template. */
export function futurePod(template: PodSpec, defaults: PodDefaults = {}): PodSpec {
  const { limits = [], runtimeClass, priorityClass } = defaults;
  const each = (spec: PodSpec, change: (container: Container) => Container): PodSpec => ({
    ...spec,
    containers: spec.containers.map(change),
    initContainers: spec.initContainers?.map(change),
  });
  // The API server's own defaults come before LimitRanger's, so a limit beats a LimitRange's default request.
  const defaulted = withPodLevelRequests(each(template, (container) => withDefaults(container, template)));
  const spec = each(defaulted, (container) => withLimitRanges(container, limits));
  const tolerations = mergeTolerations(spec.tolerations, runtimeClass?.scheduling?.tolerations);
  return {
    ...spec,
    overhead: runtimeClass?.overhead?.podFixed ?? spec.overhead,
    nodeSelector: { ...runtimeClass?.scheduling?.nodeSelector, ...spec.nodeSelector },
    tolerations: mergeTolerations(tolerations, [
      ...unhealthyNodeTolerations(spec.tolerations),
      ...(defaults.toleratesExtendedResources ? extendedResourceTolerations(spec) : []),
    ]),
    priority: priorityClass?.value ?? spec.priority,
    preemptionPolicy: priorityClass?.preemptionPolicy ?? spec.preemptionPolicy,
  };
}

/** Why the API server would refuse to create the pod, as far as its RuntimeClass goes. */
export function rejectionOf(
  { runtimeClassName, nodeSelector }: PodSpec,
  { runtimeClass }: PodDefaults,
): string | undefined {
  if (!runtimeClassName) return undefined;
  if (!runtimeClass) return `RuntimeClass ${runtimeClassName} doesn't exist`;
  const required = Object.entries(runtimeClass.scheduling?.nodeSelector ?? {});
  const [key] = required.find(([each, value]) => (own(nodeSelector, each) ?? value) !== value) ?? [];
  return key && `its node selector contradicts that of RuntimeClass ${runtimeClassName} on ${key}`;
}

function withDefaults(container: Container, { hostNetwork }: PodSpec): Container {
  const { limits, requests } = container.resources ?? {};
  return {
    ...container,
    resources: { limits, requests: { ...limits, ...requests } },
    ports: hostNetwork
      ? container.ports?.map((port) => ({ ...port, hostPort: port.hostPort || port.containerPort }))
      : container.ports,
  };
}

/** With pod-level limits, a missing pod-level request is what the containers ask for, or else the limit. */
function withPodLevelRequests(spec: PodSpec): PodSpec {
  const { limits, requests } = spec.resources ?? {};
  if (!limits || Object.keys(limits).length === 0) return spec;
  const ofContainers: ResourceList = {};
  for (const [resource, nanos] of containerPeak(spec)) {
    if (resource === 'cpu' || resource === 'memory') ofContainers[resource] = `${nanos}n`;
  }
  const ofLimits = Object.fromEntries(Object.entries(limits).filter(([resource]) => isPodLevelResource(resource)));
  return { ...spec, resources: { limits, requests: { ...ofLimits, ...ofContainers, ...requests } } };
}

/** Fills a container's missing limits and requests. The first LimitRange item to give a value wins. */
function withLimitRanges(container: Container, items: readonly LimitRangeItem[]): Container {
  let { limits, requests } = container.resources ?? {};
  for (const item of items.filter(({ type }) => type === 'Container')) {
    limits = { ...item.default, ...limits };
    requests = { ...item.defaultRequest, ...requests };
  }
  return { ...container, resources: { limits, requests } };
}

/** Each is added unless some toleration names the taint, whatever its operator and value. */
function unhealthyNodeTolerations(tolerations: readonly Toleration[] = []): Toleration[] {
  const isCovered = (taint: string): boolean =>
    tolerations.some(({ key, effect }) => (!key || key === taint) && (!effect || effect === 'NoExecute'));
  return UNHEALTHY_NODE_TAINTS.filter((key) => !isCovered(key)).map((key) => ({
    key,
    operator: 'Exists',
    effect: 'NoExecute',
  }));
}

function extendedResourceTolerations(spec: PodSpec): Toleration[] {
  const keys = [...containerPeak(spec).keys()].filter(isExtendedResource).sort();
  return keys.map((key) => ({ key, operator: 'Exists', effect: 'NoSchedule' }));
}

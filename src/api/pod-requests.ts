import type { Container, ContainerStatus, PodSpec, PodStatus } from './core.ts';
import { type Amounts, nanosOf, type ResourceList, roundUp } from './quantity.ts';

/** Exact amounts, in billionths. Rounding comes last, once per pod. */
export type Nanos = Map<string, bigint>;

export function nanosIn(list: ResourceList | undefined): Nanos {
  const nanos: Nanos = new Map();
  for (const [resource, quantity] of Object.entries(list ?? {})) nanos.set(resource, nanosOf(quantity));
  return nanos;
}

export function isSidecar(initContainer: Container): boolean {
  return initContainer.restartPolicy === 'Always';
}

export function isPodLevelResource(resource: string): boolean {
  return resource === 'cpu' || resource === 'memory' || resource.startsWith('hugepages-');
}

/** A resource that a device plugin or an administrator advertises, such as a GPU. */
export function isExtendedResource(resource: string): boolean {
  return resource.includes('/') && !resource.includes('kubernetes.io/');
}

/** The peak of a pod's containers: all that run together, or an init container with the sidecars started before it. */
export function containerPeak(
  spec: PodSpec,
  read: (container: Container) => Nanos = (container) => nanosIn(container.resources?.requests),
): Nanos {
  const running: Nanos = new Map();
  const starting: Nanos = new Map();
  for (const container of spec.initContainers ?? []) {
    if (isSidecar(container)) addTo(running, read(container));
    else raiseTo(starting, addTo(read(container), running));
  }
  for (const container of spec.containers) addTo(running, read(container));
  return raiseTo(running, starting);
}

/**
 * What a pod asks of a node: its containers' peak, or its pod-level requests, plus overhead. With its status, it is
 * what the pod holds, which differs while it is resized in place.
 */
export function podRequests(spec: PodSpec, status?: PodStatus): Nanos {
  const total = containerPeak(spec, status && ((container) => heldByContainer(container, spec, status)));
  const asked = nanosIn(spec.resources?.requests);
  const held = status ? heldWhileResized(asked, status, status) : asked;
  for (const resource of asked.keys()) {
    if (isPodLevelResource(resource)) total.set(resource, held.get(resource) ?? 0n);
  }
  return addTo(total, nanosIn(spec.overhead));
}

function heldByContainer(container: Container, spec: PodSpec, status: PodStatus): Nanos {
  const asked = nanosIn(container.resources?.requests);
  const isInit = spec.initContainers?.includes(container);
  if (isInit && !isSidecar(container)) return asked;
  const statuses = isInit ? status.initContainerStatuses : status.containerStatuses;
  const actual = statuses?.find(({ name }) => name === container.name);
  return heldWhileResized(asked, actual, status);
}

/** A pod or container holds the larger of what it has and what it asks for, unless its node has refused the resize. */
function heldWhileResized(
  asked: Nanos,
  actual: Pick<ContainerStatus, 'resources' | 'allocatedResources'> | undefined,
  { conditions }: PodStatus,
): Nanos {
  if (!actual?.resources) return asked;
  const held = raiseTo(nanosIn(actual.resources.requests), nanosIn(actual.allocatedResources));
  const isInfeasible = conditions?.some(({ type, reason }) => type === 'PodResizePending' && reason === 'Infeasible');
  return isInfeasible ? held : raiseTo(held, asked);
}

export function rounded(nanos: Nanos): Amounts {
  const amounts: Amounts = new Map();
  for (const [resource, value] of nanos) amounts.set(resource, roundUp(resource, value));
  return amounts;
}

export function addTo(total: Nanos, more: Nanos): Nanos {
  for (const [resource, nanos] of more) total.set(resource, (total.get(resource) ?? 0n) + nanos);
  return total;
}

export function raiseTo(peak: Nanos, other: Nanos): Nanos {
  for (const [resource, nanos] of other) {
    if (nanos >= (peak.get(resource) ?? 0n)) peak.set(resource, nanos);
  }
  return peak;
}

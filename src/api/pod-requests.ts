import type { Container, PodSpec } from './core.ts';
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

/** What a pod asks of a node: its containers' peak, or its pod-level requests, plus overhead. */
export function podRequests(spec: PodSpec, read?: (container: Container) => Nanos): Nanos {
  const total = containerPeak(spec, read);
  for (const [resource, nanos] of nanosIn(spec.resources?.requests)) {
    if (isPodLevelResource(resource)) total.set(resource, nanos);
  }
  return addTo(total, nanosIn(spec.overhead));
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

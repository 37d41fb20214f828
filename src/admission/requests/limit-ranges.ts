/** What the API server refuses in a pod's resources, once it has given the pod its defaults. */
import type { LimitRangeItem, PodSpec } from '../../api/core.ts';
import { containerPeak, isPodLevelResource, type Nanos, nanosIn, podRequests } from '../../api/pod-requests.ts';

const NANO = 1_000_000_000n;

/** Without overhead. A container that has no limit adds nothing. */
export function podLimits(spec: PodSpec): Nanos {
  const total = containerPeak(spec, ({ resources }) => nanosIn(resources?.limits));
  for (const [resource, nanos] of nanosIn(spec.resources?.limits)) {
    if (isPodLevelResource(resource)) total.set(resource, nanos);
  }
  return total;
}

export function limitViolations(pod: PodSpec, items: readonly LimitRangeItem[]): string[] {
  const violations: string[] = [];
  const check = (subject: string, type: string, requests: Nanos, limits: Nanos): void => {
    const ranges = items.filter((item) => item.type === type);
    const faults = [
      ...exceeding(requests, limits).map((resource) => `requests more ${resource} than its limit`),
      ...ranges.flatMap((range) => outOfRange(range, requests, limits)),
    ];
    violations.push(...faults.map((fault) => `${subject} ${fault}`));
  };
  for (const { name, resources } of [...(pod.initContainers ?? []), ...pod.containers])
    check(`container ${JSON.stringify(name)}`, 'Container', nanosIn(resources?.requests), nanosIn(resources?.limits));
  const requests = podRequests({ ...pod, overhead: undefined });
  for (const range of items.filter(({ type }) => type === 'Pod'))
    violations.push(...outOfRange(range, requests, podLimits(pod)).map((fault) => `the pod ${fault}`));
  return [...new Set([...violations, ...podLevelViolations(pod)])];
}

function outOfRange({ min, max, maxLimitRequestRatio }: LimitRangeItem, requests: Nanos, limits: Nanos): string[] {
  const faults: string[] = [];
  for (const [resource, least] of nanosIn(min)) {
    const request = requests.get(resource);
    if (request === undefined) faults.push(`has no request for ${resource}, for which the LimitRange has a minimum`);
    else if (request < least || (limits.get(resource) ?? least) < least)
      faults.push(`is below the LimitRange's minimum for ${resource}`);
  }
  for (const [resource, most] of nanosIn(max)) {
    const limit = limits.get(resource);
    if ((limit ?? 0n) > most || (requests.get(resource) ?? 0n) > most)
      faults.push(`is above the LimitRange's maximum for ${resource}`);
    else if (limit === undefined) faults.push(`has no limit for ${resource}, for which the LimitRange has a maximum`);
  }
  for (const [resource, ratio] of nanosIn(maxLimitRequestRatio)) {
    const [request, limit] = [requests.get(resource), limits.get(resource)];
    if (!request || !limit || limit * NANO > request * ratio)
      faults.push(`needs a request and a limit for ${resource} within the LimitRange's maxLimitRequestRatio`);
  }
  return faults;
}

/** A LimitRange's defaults can take the containers past what the pod as a whole has. */
function podLevelViolations(pod: PodSpec): string[] {
  if (!pod.resources) return [];
  const [requests, limits] = [nanosIn(pod.resources.requests), nanosIn(pod.resources.limits)];
  return [
    ...exceeding(requests, limits).map((resource) => `the pod requests more ${resource} than its limit`),
    ...exceeding(containerPeak(pod), requests).map(
      (resource) => `the containers request more ${resource} than the pod`,
    ),
    ...pod.containers.flatMap(({ name, resources }) =>
      exceeding(nanosIn(resources?.limits), limits).map(
        (resource) => `container ${JSON.stringify(name)} has a higher limit for ${resource} than the pod`,
      ),
    ),
  ];
}

function exceeding(values: Nanos, bounds: Nanos): string[] {
  return [...values]
    .filter(([resource, value]) => value > (bounds.get(resource) ?? value))
    .map(([resource]) => resource);
}

/** What a pod counts for against quota. This follows Kueue, and differs in places from what the real pod gets. */
import type { Configuration } from '../api/configuration.ts';
import type { Container, LimitRangeItem, PodSpec, ResourceRequirements } from '../api/core.ts';
import { addTo, type Nanos, nanosIn, podRequests, rounded } from '../api/pod-requests.ts';
import type { Amounts } from '../api/quantity.ts';
import { fillFrom, type PodDefaults } from '../fit/future-pod.ts';

const NANO = 1_000_000_000n;

/** Fills in what the template leaves out. Unlike on a real pod, a LimitRange's default request beats a limit. */
export function withQuotaDefaults(spec: PodSpec, { limits = [], runtimeClass }: PodDefaults): PodSpec {
  const filled = (type: 'Container' | 'Pod', resources: ResourceRequirements | undefined): ResourceRequirements => {
    const { limits: own, requests } = fillFrom(limits, type, resources);
    return { limits: own, requests: { ...own, ...requests } };
  };
  const container = (each: Container): Container => ({ ...each, resources: filled('Container', each.resources) });
  return {
    ...spec,
    containers: spec.containers.map(container),
    initContainers: spec.initContainers?.map(container),
    resources: spec.resources && filled('Pod', spec.resources),
    overhead: Object.keys(spec.overhead ?? {}).length > 0 ? spec.overhead : runtimeClass?.overhead?.podFixed,
  };
}

export function quotaRequests(spec: PodSpec, rules: Configuration['resources']): Amounts {
  const requests = podRequests(spec);
  for (const resource of requests.keys()) {
    if (rules.excludeResourcePrefixes.some((prefix) => resource.startsWith(prefix))) requests.delete(resource);
  }
  return rounded(rules.transformations.length > 0 ? transformed(requests, rules.transformations) : requests);
}

/** One pass: an output is never itself transformed. */
function transformed(requests: Nanos, transformations: Configuration['resources']['transformations']): Nanos {
  const retained: Nanos = new Map(requests);
  const generated: Nanos = new Map();
  for (const { input, strategy, multiplyBy, outputs } of transformations) {
    const amount = requests.get(input);
    if (amount === undefined) continue;
    const multiplier = (multiplyBy === undefined ? undefined : requests.get(multiplyBy)) ?? NANO;
    for (const [output, factor] of nanosIn(outputs)) {
      addTo(generated, new Map([[output, (amount * factor * multiplier) / (NANO * NANO)]]));
    }
    if (strategy === 'Replace') retained.delete(input);
  }
  for (const [output, amount] of generated) generated.set(output, amount < 0n ? 0n : amount);
  return addTo(retained, generated);
}

/** What the API server would refuse in the pod's resources, if anything. */
export function limitViolations(spec: PodSpec, limits: readonly LimitRangeItem[]): string[] {
  const violations: string[] = [];
  for (const { name, resources } of [...(spec.initContainers ?? []), ...spec.containers]) {
    const subject = `container ${JSON.stringify(name)}`;
    const requests = nanosIn(resources?.requests);
    const own = nanosIn(resources?.limits);
    violations.push(
      ...exceeding(requests, own).map((resource) => `${subject} requests more ${resource} than its limit`),
    );
    violations.push(...outOfRange(subject, 'Container', limits, requests, own));
  }
  if (limits.length > 0) violations.push(...outOfRange('the pod', 'Pod', limits, podRequests(spec), new Map()));
  return violations;
}

function outOfRange(subject: string, type: string, items: readonly LimitRangeItem[], ...values: Nanos[]): string[] {
  const messages = items
    .filter((item) => item.type === type)
    .flatMap(({ min, max }) =>
      values.flatMap((value) => [
        ...exceeding(value, nanosIn(max)).map((r) => `${subject} is above the LimitRange's maximum for ${r}`),
        ...exceeding(nanosIn(min), value).map((r) => `${subject} is below the LimitRange's minimum for ${r}`),
      ]),
    );
  return [...new Set(messages)];
}

function exceeding(values: Nanos, bounds: Nanos): string[] {
  return [...values]
    .filter(([resource, value]) => value > (bounds.get(resource) ?? value))
    .map(([resource]) => resource);
}

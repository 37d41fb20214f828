/** What a pod counts for against quota: its requests, as the configuration excludes and transforms them. */
import type { Configuration } from '../../api/configuration/index.ts';
import type { PodSpec, PodStatus } from '../../api/core.ts';
import { addTo, type Nanos, nanosIn, podRequests, rounded } from '../../api/pod-requests.ts';
import type { Amounts } from '../../api/quantity.ts';

const NANO = 1_000_000_000n;

/** The pod must have been given its defaults. With its status, this is what it holds while it is resized. */
export function quotaRequests(spec: PodSpec, rules: Configuration['resources'], status?: PodStatus): Amounts {
  const requests = podRequests(spec, status);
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

import type { PodShape } from '../model/shape.ts';
import type { SlotSet } from './slot-set.ts';
import { isSameSize } from './tracked-pods.ts';

export interface Observation {
  readonly expected: PodShape;
  readonly real: PodShape;
}

/** What checking a real pod against its slot has shown. */
export interface Findings {
  /** The pod settles a domain for others, whose rules then hold for this attempt alone. */
  readonly sharesDomain: boolean;
  /** Whether it is refused where the planned pod is not. */
  isHarder(): boolean;
}

/**
 * Real pods that turned out harder to place than their template, because a webhook changed them. The next attempt
 * plans for the real pod, so that it does not fail in the same way.
 */
export class ObservedPods {
  readonly #byWorkload = new Map<string, Map<string, Observation>>();

  has(workload: string): boolean {
    return this.#byWorkload.has(workload);
  }

  /**
   * The shape to plan a pod set for, if a real pod has changed that. A pod's size is taken for its siblings' too. Its
   * rules are only once two pods have the same and none has others: operators give each pod its own volumes or domain.
   */
  observe(set: SlotSet, real: PodShape, { sharesDomain, isHarder }: Findings): PodShape | undefined {
    const { gang, name, expected, shape: planned } = set;
    const { workload } = gang;
    if (sharesDomain) for (const each of gang.sets) each.sample = 'mixed';
    const sample = sampled(set, real);
    const isLarger = real.requests
      .entries()
      .some(([resource, amount]) => amount > (planned.requests.get(resource) ?? 0));
    const requests = isLarger ? real.requests : planned.requests;
    let shape: PodShape;
    if (sample !== 'mixed' && sample.pods.size >= Math.min(2, set.count) && isHarder())
      shape = { ...real, requests, spec: { ...real.spec, schedulingGates: undefined } };
    else if (sample === 'mixed' && planned.spec !== expected.spec)
      shape = isSameSize(requests, expected.requests) ? expected : { ...expected, requests };
    else if (isLarger) shape = { ...planned, requests };
    else return undefined;
    const known = this.#byWorkload.get(workload) ?? new Map<string, Observation>();
    if (shape === expected) known.delete(name);
    else known.set(name, { expected, real: shape });
    if (known.size > 0) this.#byWorkload.set(workload, known);
    else this.forget(workload);
    return shape;
  }

  /** By pod set. */
  of(workload: string): Map<string, Observation> | undefined {
    const known = this.#byWorkload.get(workload);
    return known && new Map(known);
  }

  restore(workload: string, observations: ReadonlyMap<string, Observation>): void {
    this.#byWorkload.set(workload, new Map(observations));
  }

  forget(workload: string): void {
    this.#byWorkload.delete(workload);
  }

  /** On another flavor only the real pod's size carries over. Once the template's size changes, nothing does. */
  informed(workload: string, podSet: string, expected: PodShape): PodShape {
    const observation = this.#byWorkload.get(workload)?.get(podSet);
    if (!observation || !isSameSize(observation.expected.requests, expected.requests)) return expected;
    const isSame = JSON.stringify(observation.expected.spec) === JSON.stringify(expected.spec);
    return isSame ? observation.real : { ...expected, requests: observation.real.requests };
  }
}

function sampled(set: SlotSet, real: PodShape): NonNullable<SlotSet['sample']> {
  if (set.sample === 'mixed') return set.sample;
  const rules = placementRules(real);
  set.sample ??= { rules, pods: new Set() };
  if (set.sample.rules !== rules) set.sample = 'mixed';
  else if (set.sample.pods.size < 2) set.sample.pods.add(real.podName ?? '');
  return set.sample;
}

/** What may differ between the pods of one template, and bears on where they run. */
function placementRules({ spec }: PodShape): string {
  const claims = spec.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
  return JSON.stringify([spec.nodeSelector, spec.affinity, spec.topologySpreadConstraints, claims]);
}

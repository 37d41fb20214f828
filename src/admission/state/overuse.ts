import type { Configuration } from '../../api/configuration/index.ts';
import type { Pod } from '../../api/core.ts';
import { POD_SET } from '../../api/keys.ts';
import type { Admission } from '../../api/kueue/index.ts';
import { own } from '../../api/meta.ts';
import { amountOrZero } from '../../api/quantity.ts';
import type { TrackedPod } from '../../fit/slots/tracked-pods.ts';
import { addUsage, flavorResourceOf, splitFlavorResource, type Usage } from '../quota/quota-tree.ts';
import type { FitContext } from '../requests/pod-set-fits.ts';
import { quotaRequests } from '../requests/quota-requests.ts';

type Assignment = NonNullable<Admission['podSetAssignments']>[number];

const NONE: Usage = new Map();

/**
 * What bound pods hold beyond their share of their Workload's admission, because they were resized in place or a webhook
 * enlarged them. An admission cannot be edited, so this is charged on top of it.
 */
export class Overuse {
  readonly #context: FitContext;
  readonly #byWorkload = new Map<string, { readonly total: Usage; readonly byPod: Map<string, Usage> }>();

  constructor(context: FitContext) {
    this.#context = context;
  }

  of(workload: string): Usage {
    return this.#byWorkload.get(workload)?.total ?? NONE;
  }

  measure(workload: string, admission: Admission): void {
    this.forget(workload);
    const sizes = new BySize((pod) => ({ usage: this.#excess(pod, admission) }));
    const byPod = new Map<string, Usage>();
    for (const tracked of this.#context.occupancy.podsOf(workload)) {
      const excess = tracked.occupant ? sizes.add(tracked).usage : NONE;
      if (excess.size > 0) byPod.set(tracked.key, excess);
    }
    if (byPod.size > 0) this.#byWorkload.set(workload, { total: sizes.total, byPod });
  }

  /** Looks at one pod again, and returns by how much the Workload's overuse has changed, if it may have. */
  update(workload: string, pod: string, admission: Admission): Usage | undefined {
    const tracked = this.#context.occupancy.pod(pod);
    const excess = tracked?.occupant && tracked.workload === workload ? this.#excess(tracked.pod, admission) : NONE;
    const known = this.#byWorkload.get(workload);
    const old = known?.byPod.get(pod) ?? NONE;
    if (excess.size === 0 && old.size === 0) return undefined;
    const { total, byPod } = known ?? { total: new Map(), byPod: new Map() };
    const change = new Map(excess);
    addUsage(change, old, -1);
    addUsage(total, change, 1);
    if (excess.size > 0) byPod.set(pod, excess);
    else byPod.delete(pod);
    this.#byWorkload.set(workload, { total, byPod });
    return change;
  }

  forget(workload: string): void {
    this.#byWorkload.delete(workload);
  }

  #excess(pod: Pod, admission: Admission): Usage {
    const { count, resourceUsage } = assignmentOf(pod, admission) ?? {};
    const excess: Usage = new Map();
    for (const [flavorResource, amount] of count ? usageOfPod(pod, admission, this.#context.policy.config) : NONE) {
      const [, resource] = splitFlavorResource(flavorResource);
      const share = Math.ceil(amountOrZero(resource, own(resourceUsage, resource) ?? 0) / (count ?? 1));
      if (amount > share) excess.set(flavorResource, amount - share);
    }
    return excess;
  }
}

/** Adds up some usage of a Workload's pods, and works it out only once for the pods of one pod set and size. */
export class BySize<T extends { readonly usage: Usage }> {
  readonly #measure: (pod: Pod) => T;
  readonly #sizes = new Map<TrackedPod['size'], { readonly measured: T; pods: number }>();

  constructor(measure: (pod: Pod) => T) {
    this.#measure = measure;
  }

  get total(): Usage {
    const total: Usage = new Map();
    for (const { measured, pods } of this.#sizes.values())
      for (const [key, amount] of measured.usage) total.set(key, (total.get(key) ?? 0) + amount * pods);
    return total;
  }

  /** The pod must not be gated. Alike pods get the same object. */
  add({ pod, size }: TrackedPod): T {
    let known = this.#sizes.get(size);
    if (!known) {
      known = { measured: this.#measure(pod), pods: 0 };
      this.#sizes.set(size, known);
    }
    known.pods++;
    return known.measured;
  }
}

/** What a real pod holds, on its pod set's flavors. A resource that was given no flavor has no quota to be charged to. */
export function usageOfPod(pod: Pod, admission: Admission, { resources }: Configuration): Usage {
  const flavors = assignmentOf(pod, admission)?.flavors;
  const usage: Usage = new Map();
  for (const [resource, amount] of quotaRequests(pod.spec, resources, pod.status).set('pods', 1)) {
    const flavor = own(flavors, resource);
    if (flavor !== undefined) usage.set(flavorResourceOf(flavor, resource), Math.min(amount, Number.MAX_SAFE_INTEGER));
  }
  return usage;
}

function assignmentOf({ metadata }: Pod, { podSetAssignments }: Admission): Assignment | undefined {
  return podSetAssignments?.find(({ name = 'main' }) => name === metadata.labels?.[POD_SET]);
}

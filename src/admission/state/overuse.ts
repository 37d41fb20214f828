import type { Configuration } from '../../api/configuration/index.ts';
import type { Pod } from '../../api/core.ts';
import { POD_SET } from '../../api/keys.ts';
import type { Admission } from '../../api/kueue/index.ts';
import { own } from '../../api/meta.ts';
import { type Amounts, amountOrZero } from '../../api/quantity.ts';
import { isSameSize } from '../../fit/slots/observed-pods.ts';
import type { Resident } from '../../fit/slots/resident.ts';
import { addUsage, flavorResourceOf, splitFlavorResource, type Usage } from '../quota/quota-tree.ts';
import type { FitContext } from '../requests/pod-set-fits.ts';
import { quotaRequests } from '../requests/quota-requests.ts';

type Assignment = NonNullable<Admission['podSetAssignments']>[number];

const NONE: Usage = new Map();
/** A pod is compared with this many of the latest sizes. */
const SIZES_COMPARED = 8;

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
    const sizes = new BySize((pod) => this.#excess(pod, admission));
    const byPod = new Map<string, Usage>();
    for (const resident of this.#context.occupancy.podsOf(workload)) {
      const excess = resident.occupant ? sizes.add(resident) : NONE;
      if (excess.size > 0) byPod.set(resident.key, excess);
    }
    if (byPod.size > 0) this.#byWorkload.set(workload, { total: sizes.total, byPod });
  }

  /** Looks at one pod again, and returns by how much the Workload's overuse has changed, if it may have. */
  update(workload: string, pod: string, admission: Admission): Usage | undefined {
    const resident = this.#context.occupancy.pod(pod);
    const excess = resident?.occupant && resident.workload === workload ? this.#excess(resident.pod, admission) : NONE;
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
export class BySize {
  readonly #usageOf: (pod: Pod) => Usage;
  readonly #byPodSet = new Map<string | undefined, { requests: Amounts | undefined; usage: Usage; pods: number }[]>();

  constructor(usageOf: (pod: Pod) => Usage) {
    this.#usageOf = usageOf;
  }

  get total(): Usage {
    const total: Usage = new Map();
    for (const { usage, pods } of [...this.#byPodSet.values()].flat())
      for (const [key, amount] of usage) total.set(key, (total.get(key) ?? 0) + amount * pods);
    return total;
  }

  /** Returns the pod's usage, which alike pods share. */
  add({ pod, podSet, shape }: Resident): Usage {
    const sizes = this.#byPodSet.get(podSet) ?? [];
    if (sizes.length === 0) this.#byPodSet.set(podSet, sizes);
    for (let i = sizes.length - 1; shape && i >= Math.max(0, sizes.length - SIZES_COMPARED); i--) {
      const size = sizes[i];
      if (!size?.requests || !isSameSize(size.requests, shape.requests)) continue;
      size.pods++;
      return size.usage;
    }
    const usage = this.#usageOf(pod);
    sizes.push({ requests: shape?.requests, usage, pods: 1 });
    return usage;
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

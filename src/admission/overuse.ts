import type { Pod } from '../api/core.ts';
import { POD_SET } from '../api/keys.ts';
import type { Admission } from '../api/kueue/index.ts';
import { keyOf, own } from '../api/meta.ts';
import { amountOrZero } from '../api/quantity.ts';
import type { Surroundings } from './members.ts';
import { quotaRequests } from './quota-requests.ts';
import { addUsage, pairOf, type Usage } from './quota-tree.ts';

const NONE: Usage = new Map();

/**
 * What bound pods hold beyond their share of their Workload's admission, because they were resized in place or a webhook
 * enlarged them. An admission cannot be edited, so this is charged on top of it.
 */
export class Overuse {
  readonly #around: Surroundings;
  readonly #byWorkload = new Map<string, { readonly total: Usage; readonly byPod: Map<string, Usage> }>();

  constructor(around: Surroundings) {
    this.#around = around;
  }

  of(workload: string): Usage {
    return this.#byWorkload.get(workload)?.total ?? NONE;
  }

  measure(workload: string, admission: Admission): void {
    this.forget(workload);
    for (const { pod } of this.#around.occupancy.residentsOf(workload)) {
      this.update(workload, keyOf(pod.metadata), admission);
    }
  }

  /** Looks at one pod again, and returns by how much the Workload's overuse has changed, if it may have. */
  update(workload: string, pod: string, admission: Admission): Usage | undefined {
    const resident = this.#around.occupancy.resident(pod);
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

  /** A resource that the pod set was given no flavor for has no quota to be charged to. */
  #excess({ metadata, spec, status }: Pod, { podSetAssignments }: Admission): Usage {
    const assignment = podSetAssignments?.find(({ name = 'main' }) => name === metadata.labels?.[POD_SET]);
    if (!assignment?.count) return NONE;
    const excess: Usage = new Map();
    for (const [resource, amount] of quotaRequests(spec, this.#around.policy.config.resources, status)) {
      const flavor = own(assignment.flavors, resource);
      const share = Math.ceil(amountOrZero(resource, own(assignment.resourceUsage, resource) ?? 0) / assignment.count);
      if (flavor !== undefined && amount > share) excess.set(pairOf(flavor, resource), amount - share);
    }
    return excess;
  }
}

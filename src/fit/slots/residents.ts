import type { Pod } from '../../api/core.ts';
import { controllerOf } from '../../api/meta.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { Occupant } from '../ledger/ledger.ts';
import type { PodShape } from '../model/shape.ts';
import type { Run } from './slot-set.ts';

/** A pod that is bound, or belongs to a Workload, or both. */
export interface Resident {
  readonly key: string;
  readonly workload: string | undefined;
  readonly podSet: string | undefined;
  pod: Pod;
  /** Absent while it has a scheduling gate. */
  shape: PodShape | undefined;
  /** The requests of that shape. A Workload's pods of one pod set and size have the very same object. */
  size: Amounts | undefined;
  /** Whether it has a controller, and is not being deleted. */
  isOwned: boolean;
  /** The room that it takes, once it is bound. */
  occupant: Occupant | undefined;
  /** Its own slot, until it is bound and again while it terminates. In between, slots are only counted by node. */
  slot: Run | undefined;
}

interface WorkloadPods {
  readonly all: Set<Resident>;
  /** The latest few sizes. */
  sizes: readonly { readonly podSet: string | undefined; readonly size: Amounts }[];
  /** How many are bound and not being deleted. */
  running: number;
}

/** Twice as many as a Workload can have pod sets. */
const MAX_SIZES = 36;

/** The pods by key and by Workload, with what a pass over all the pods of a large gang must not have to work out. */
export class Residents {
  readonly #byKey = new Map<string, Resident>();
  readonly #byWorkload = new Map<string | undefined, WorkloadPods>();

  get(key: string): Resident | undefined {
    return this.#byKey.get(key);
  }

  of(workload: string): IteratorObject<Resident> {
    return (this.#byWorkload.get(workload)?.all ?? []).values();
  }

  isRunning(workload: string): boolean {
    return (this.#byWorkload.get(workload)?.running ?? 0) > 0;
  }

  /** `update` has to follow. */
  add(key: string, pod: Pod, workload: string | undefined, podSet: string | undefined): Resident {
    const resident: Resident = {
      key,
      workload,
      podSet,
      pod,
      shape: undefined,
      size: undefined,
      isOwned: false,
      occupant: undefined,
      slot: undefined,
    };
    this.#byKey.set(key, resident);
    if (workload === undefined) return resident;
    const pods = this.#byWorkload.get(workload) ?? { all: new Set(), sizes: [], running: 0 };
    this.#byWorkload.set(workload, pods);
    pods.all.add(resident);
    return resident;
  }

  update(resident: Resident, pod: Pod, shape: PodShape | undefined, occupant: Occupant | undefined): void {
    const pods = this.#byWorkload.get(resident.workload);
    if (pods) {
      pods.running += Number(runs(occupant)) - Number(runs(resident.occupant));
      if (shape !== resident.shape) resident.size = shape && sizeIn(pods, resident.podSet, shape.requests);
      resident.isOwned = !pod.metadata.deletionTimestamp && controllerOf(pod.metadata) !== undefined;
    }
    resident.pod = pod;
    resident.shape = shape;
    resident.occupant = occupant;
  }

  delete(resident: Resident): void {
    this.#byKey.delete(resident.key);
    const pods = this.#byWorkload.get(resident.workload);
    if (!pods?.all.delete(resident)) return;
    pods.running -= Number(runs(resident.occupant));
    if (pods.all.size === 0) this.#byWorkload.delete(resident.workload);
  }
}

export function isSameSize(a: Amounts, b: Amounts): boolean {
  if (a.size !== b.size) return false;
  for (const [resource, amount] of a) if (b.get(resource) !== amount) return false;
  return true;
}

function runs(occupant: Occupant | undefined): boolean {
  return occupant !== undefined && !occupant.terminating;
}

function sizeIn(pods: WorkloadPods, podSet: string | undefined, requests: Amounts): Amounts {
  const known = pods.sizes.find((each) => each.podSet === podSet && isSameSize(each.size, requests));
  if (known) return known.size;
  pods.sizes = [{ podSet, size: requests }, ...pods.sizes.slice(0, MAX_SIZES - 1)];
  return requests;
}

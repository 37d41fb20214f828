import type { Pod } from '../../api/core.ts';
import { controllerOf } from '../../api/meta.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { Occupant } from '../ledger/ledger.ts';
import type { PodShape } from '../model/shape.ts';
import type { Run } from './slot-set.ts';

/** A pod that is bound, or belongs to a Workload, or both. */
export interface TrackedPod {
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
  readonly all: Set<TrackedPod>;
  /** The latest few sizes. */
  sizes: readonly { readonly podSet: string | undefined; readonly size: Amounts }[];
  /** How many are bound and not being deleted. */
  running: number;
}

/** Twice as many as a Workload can have pod sets. */
const MAX_SIZES = 36;

/** The pods by key and by Workload, with what a pass over all the pods of a large gang must not have to work out. */
export class TrackedPods {
  readonly #byKey = new Map<string, TrackedPod>();
  readonly #byWorkload = new Map<string | undefined, WorkloadPods>();

  get(key: string): TrackedPod | undefined {
    return this.#byKey.get(key);
  }

  of(workload: string): IteratorObject<TrackedPod> {
    return (this.#byWorkload.get(workload)?.all ?? []).values();
  }

  isRunning(workload: string): boolean {
    return (this.#byWorkload.get(workload)?.running ?? 0) > 0;
  }

  /** `update` has to follow. */
  add(key: string, pod: Pod, workload: string | undefined, podSet: string | undefined): TrackedPod {
    const tracked: TrackedPod = {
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
    this.#byKey.set(key, tracked);
    if (workload === undefined) return tracked;
    const pods = this.#byWorkload.get(workload) ?? { all: new Set(), sizes: [], running: 0 };
    this.#byWorkload.set(workload, pods);
    pods.all.add(tracked);
    return tracked;
  }

  update(tracked: TrackedPod, pod: Pod, shape: PodShape | undefined, occupant: Occupant | undefined): void {
    const pods = this.#byWorkload.get(tracked.workload);
    if (pods) {
      pods.running += Number(runs(occupant)) - Number(runs(tracked.occupant));
      if (shape !== tracked.shape) tracked.size = shape && sizeIn(pods, tracked.podSet, shape.requests);
      tracked.isOwned = !pod.metadata.deletionTimestamp && controllerOf(pod.metadata) !== undefined;
    }
    tracked.pod = pod;
    tracked.shape = shape;
    tracked.occupant = occupant;
  }

  delete(tracked: TrackedPod): void {
    this.#byKey.delete(tracked.key);
    const pods = this.#byWorkload.get(tracked.workload);
    if (!pods?.all.delete(tracked)) return;
    pods.running -= Number(runs(tracked.occupant));
    if (pods.all.size === 0) this.#byWorkload.delete(tracked.workload);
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

import type { Pod } from '../../api/core.ts';
import type { Admission } from '../../api/kueue/index.ts';
import { controllerOf } from '../../api/meta.ts';
import type { ClusterQueueInfo, LocalQueueInfo } from '../queues/queue-info.ts';
import type { Usage } from '../quota/quota-tree.ts';
import type { FitContext } from '../requests/pod-set-fits.ts';
import { BySize, usageOfPod } from './overuse.ts';

/** Where a Workload's pods are charged. */
export interface Account {
  readonly admission: Admission;
  readonly queue: ClusterQueueInfo;
  readonly localQueue: LocalQueueInfo;
}

interface Leftover {
  readonly account: Account;
  readonly usage: Usage;
}

/**
 * Pods that run on after their Workload has let go of its quota, as the workers of a finished MPIJob do by default.
 * Each stays charged until it ends, is deleted, or is orphaned.
 */
export class Leftovers {
  readonly #context: FitContext;
  readonly #charge: (account: Account, usage: Usage, sign: 1 | -1) => void;
  readonly #byPod = new Map<string, Leftover>();

  constructor(context: FitContext, charge: (account: Account, usage: Usage, sign: 1 | -1) => void) {
    this.#context = context;
    this.#charge = charge;
  }

  /** Charges those of the Workload's pods that can still run, and are not charged yet. */
  keep(workload: string, account: Account): void {
    const sizes = new BySize((pod) => this.#leftoverOf(pod, account));
    const known = this.#byPod.size;
    for (const tracked of this.#context.occupancy.podsOf(workload)) {
      const { key, size, isOwned } = tracked;
      if (isOwned && size && (known === 0 || !this.#byPod.has(key))) this.#byPod.set(key, sizes.add(tracked));
    }
    if (this.#byPod.size > known) this.#charge(account, sizes.total, 1);
  }

  /** By pod, where it is charged. */
  get accounts(): IteratorObject<[string, Account]> {
    return this.#byPod.entries().map(([key, { account }]) => [key, account]);
  }

  /** Charges a pod that another core has charged. */
  restore(key: string, account: Account): void {
    const pod = this.#context.occupancy.pod(key)?.pod;
    if (pod) this.#add(key, pod, account);
  }

  /** Looks at a pod again. One that is replaced under the same name is looked at in between, when it is gone. */
  update(key: string): void {
    const old = this.#byPod.get(key);
    if (!old) return;
    this.#byPod.delete(key);
    this.#charge(old.account, old.usage, -1);
    const pod = this.#context.occupancy.pod(key)?.pod;
    if (pod && isLeftOver(pod)) this.#add(key, pod, old.account);
  }

  /** The names of the Workload's pods that are charged in this way. */
  podsOf(workload: string): string[] {
    const pods = this.#context.occupancy.podsOf(workload);
    return [...pods.filter(({ key }) => this.#byPod.has(key)).map(({ pod }) => pod.metadata.name)];
  }

  #add(key: string, pod: Pod, account: Account): void {
    const leftover = this.#leftoverOf(pod, account);
    this.#byPod.set(key, leftover);
    this.#charge(account, leftover.usage, 1);
  }

  #leftoverOf(pod: Pod, account: Account): Leftover {
    return { account, usage: usageOfPod(pod, account.admission, this.#context.policy.config) };
  }
}

/** A pod without a controller has been orphaned on purpose. */
export function isLeftOver({ metadata }: Pod): boolean {
  return !metadata.deletionTimestamp && controllerOf(metadata) !== undefined;
}

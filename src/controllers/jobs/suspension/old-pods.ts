import type { Workload } from '../../../api/kueue/index.ts';
import { keyOf } from '../../../api/meta.ts';
import { workloadOf } from '../../../fit/ledger/occupant.ts';
import type { Context } from '../../context.ts';

/** A pod leaves Berth's cache when it stops. Its kubelet deletes it just after, and its operator then has to see that. */
const SETTLING_MS = 3000;

/** The pods of jobs' earlier runs, for an operator that must not meet them again. */
export class OldPods {
  readonly #context: Context;
  /** By Workload, when the last of its deleted pods will have gone for everyone. */
  readonly #goneBy = new Map<string, number>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** `jobOf` gives the job's key for the Workloads to follow. `left` is called with it when one of them loses a pod. */
  follow(jobOf: (workload: Workload) => string | undefined, left: (job: string) => void): void {
    const { caches, now } = this.#context;
    caches.pods.onChange((next, old) => {
      const key = !next && old ? workloadOf(old) : undefined;
      const workload = key && caches.workloads.get(key);
      const job = workload && jobOf(workload);
      if (!key || !job) return;
      for (const [each, time] of this.#goneBy) if (time <= now() || each === key) this.#goneBy.delete(each);
      this.#goneBy.set(key, now() + SETTLING_MS);
      left(job);
    });
  }

  /** How long until none is left. Infinite while one has yet to stop. */
  remainingMs({ metadata }: Workload): number {
    const { core, now } = this.#context;
    const [pod] = core.factsOf(keyOf(metadata)).pods.all();
    return pod ? Infinity : Math.max(0, (this.#goneBy.get(keyOf(metadata)) ?? 0) - now());
  }
}

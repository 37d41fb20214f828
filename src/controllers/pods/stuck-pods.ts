/** So many pods of one Workload are woken at a time. */
const WAKE_BATCH = 16;

/**
 * The pods that have no room, and since when. A large gang's pods mostly share one fate, so they are woken a few at a
 * time, in turn, and each that gets through wakes two more.
 */
export class StuckPods {
  readonly #byPod = new Map<string, { readonly workload: string; readonly since: number }>();
  /** The one that has gone longest without being woken comes first. */
  readonly #byWorkload = new Map<string, Set<string>>();
  readonly #wake: (pod: string) => void;

  constructor(wake: (pod: string) => void) {
    this.#wake = wake;
  }

  /** Since when the pod has been stuck, which is now unless it already was. */
  since(pod: string, workload: string, now: number): number {
    const known = this.#byPod.get(pod);
    if (known) return known.since;
    this.#byPod.set(pod, { workload, since: now });
    this.#byWorkload.set(workload, (this.#byWorkload.get(workload) ?? new Set<string>()).add(pod));
    return now;
  }

  /** Returns the pod's Workload, if it was stuck. */
  delete(pod: string): string | undefined {
    const workload = this.#byPod.get(pod)?.workload;
    if (workload === undefined) return undefined;
    this.#byPod.delete(pod);
    const siblings = this.#byWorkload.get(workload);
    if (siblings?.delete(pod) && siblings.size === 0) this.#byWorkload.delete(workload);
    return workload;
  }

  /** The pod has been let go, so there may be room for its siblings too. */
  freed(pod: string): void {
    const workload = this.delete(pod);
    if (workload !== undefined) this.wakeSome(workload, 2);
  }

  wakeSome(workload: string, count = WAKE_BATCH): void {
    const pods = this.#byWorkload.get(workload);
    for (const pod of pods?.values().take(count).toArray() ?? []) {
      pods?.delete(pod);
      pods?.add(pod);
      this.#wake(pod);
    }
  }

  wakeSomeOfEach(): void {
    for (const workload of this.#byWorkload.keys()) this.wakeSome(workload);
  }
}

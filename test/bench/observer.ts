import { type Api, condition, type Json } from '../harness/index.ts';

const STALL_MS = 120_000;
const TICK_MS = 50;

/** Times are `performance.now()` when the watch first showed the state. */
export interface Sighting {
  workload: Json;
  seenAt: number;
  explainedAt?: number;
  admittedAt?: number;
  /** Differs from `admittedAt` after an eviction. */
  lastAdmittedAt?: number;
  finishedAt?: number;
}

export function holds(object: Json, type: string): boolean {
  return condition(object, type)?.status === 'True';
}

/** One watch of all Workloads, the same for every subject. An event costs it a constant amount of work. */
export class Observer {
  readonly sightings = new Map<string, Sighting>();
  /** How many Workloads have ever said why they wait, been admitted, and finished. */
  readonly counts = { explained: 0, admitted: 0, finished: 0 };
  onChange: (sighting: Sighting) => void = () => {};
  readonly #failed: AbortSignal;
  #changedAt = performance.now();

  /** `failed` ends every wait. */
  constructor(failed: AbortSignal) {
    this.#failed = failed;
  }

  async start(api: Api): Promise<void> {
    await api.watch('Workload', (_, workload) => this.#see(workload));
  }

  /** Polls memory only, and times come from the sightings, so the tick adds nothing to a figure. */
  async until(what: string, reached: () => unknown): Promise<void> {
    const start = performance.now();
    while (!reached()) {
      this.#failed.throwIfAborted();
      if (performance.now() - Math.max(start, this.#changedAt) > STALL_MS)
        throw new Error(`nothing changed for ${STALL_MS} ms while waiting for ${what}: ${JSON.stringify(this.counts)}`);
      await new Promise((resolve) => setTimeout(resolve, TICK_MS));
    }
  }

  /** A controller does not announce that it has nothing left to write, so silence stands for it. */
  quiet(milliseconds: number): Promise<void> {
    return this.until('silence', () => performance.now() - this.#changedAt >= milliseconds);
  }

  async admission(name: string): Promise<number> {
    await this.until(`the admission of ${name}`, () => this.sightings.get(name)?.admittedAt);
    return this.sightings.get(name)?.admittedAt ?? Number.NaN;
  }

  latest(state: 'explainedAt' | 'admittedAt' | 'finishedAt'): number {
    return this.sightings.values().reduce((latest, sighting) => Math.max(latest, sighting[state] ?? 0), 0);
  }

  #see(workload: Json): void {
    const now = performance.now();
    const sighting: Sighting = this.sightings.get(workload.metadata.name) ?? { workload, seenAt: now };
    this.#changedAt = now;
    if (holds(workload, 'Admitted') && !holds(sighting.workload, 'Admitted')) sighting.lastAdmittedAt = now;
    sighting.workload = workload;
    this.sightings.set(workload.metadata.name, sighting);
    const reserved = condition(workload, 'QuotaReserved');
    if (reserved?.status === 'False' && reserved.message) this.#mark(sighting, 'explained', now);
    if (holds(workload, 'Admitted')) this.#mark(sighting, 'admitted', now);
    if (holds(workload, 'Finished')) this.#mark(sighting, 'finished', now);
    this.onChange(sighting);
  }

  #mark(sighting: Sighting, state: keyof Observer['counts'], now: number): void {
    if (sighting[`${state}At`] !== undefined) return;
    sighting[`${state}At`] = now;
    this.counts[state]++;
  }
}

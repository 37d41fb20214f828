/** The longest stall of the event loop in each phase of a run, and where its time went. */
import { PerformanceObserver } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Stall {
  phase: string;
  ms: number;
  /** CPU time of the main thread. For the rest of the stall it was waiting for a core. */
  cpuMs: number;
  /** The part spent collecting garbage. */
  gcMs: number;
  /** CPU time of the main thread in the kernel, which is nearly all page faults. */
  kernelMs: number;
}

export class Stalls {
  readonly #longest = new Map<string, { from: number; to: number; cpuMs: number; kernelMs: number }>();
  readonly #collections: PerformanceEntry[] = [];
  readonly #observer = new PerformanceObserver((list) => this.#collections.push(...list.getEntries()));
  readonly #timer: NodeJS.Timeout;
  #phase: string;
  #last = { at: performance.now(), ...process.threadCpuUsage() };

  constructor(phase: string) {
    this.#phase = phase;
    this.#observer.observe({ entryTypes: ['gc'] });
    this.#timer = setInterval(() => this.#tick(), 1);
  }

  async begin(phase: string): Promise<void> {
    await sleep(5);
    this.#phase = phase;
  }

  async end(): Promise<Stall[]> {
    await sleep(50);
    clearInterval(this.#timer);
    this.#observer.disconnect();
    return [...this.#longest].map(([phase, { from, to, ...cpu }]) => {
      const during = this.#collections.filter(({ startTime }) => startTime >= from && startTime < to);
      return { phase, ms: to - from, gcMs: during.reduce((sum, { duration }) => sum + duration, 0), ...cpu };
    });
  }

  #tick(): void {
    const [last, now] = [this.#last, { at: performance.now(), ...process.threadCpuUsage() }];
    const { from = 0, to = 0 } = this.#longest.get(this.#phase) ?? {};
    const kernelMs = (now.system - last.system) / 1000;
    const cpuMs = kernelMs + (now.user - last.user) / 1000;
    if (now.at - last.at > to - from) this.#longest.set(this.#phase, { from: last.at, to: now.at, cpuMs, kernelMs });
    this.#last = now;
  }
}

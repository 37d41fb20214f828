/** The longest stall of the event loop in each phase of a run, and where its time went. */
import { PerformanceObserver } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Stall {
  phase: string;
  ms: number;
  /** The part spent collecting garbage. */
  gcMs: number;
  /** CPU time of the main thread in the kernel, which is nearly all page faults. */
  kernelMs: number;
}

export class Stalls {
  readonly #longest = new Map<string, { from: number; to: number; kernelMs: number }>();
  readonly #collections: PerformanceEntry[] = [];
  readonly #observer = new PerformanceObserver((list) => this.#collections.push(...list.getEntries()));
  readonly #timer: NodeJS.Timeout;
  #phase: string;
  #last = { at: performance.now(), kernel: process.threadCpuUsage().system };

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
    return [...this.#longest].map(([phase, { from, to, kernelMs }]) => {
      const during = this.#collections.filter(({ startTime }) => startTime >= from && startTime < to);
      return { phase, ms: to - from, gcMs: during.reduce((sum, { duration }) => sum + duration, 0), kernelMs };
    });
  }

  #tick(): void {
    const [last, now] = [this.#last, { at: performance.now(), kernel: process.threadCpuUsage().system }];
    const { from = 0, to = 0 } = this.#longest.get(this.#phase) ?? {};
    if (now.at - last.at > to - from)
      this.#longest.set(this.#phase, { from: last.at, to: now.at, kernelMs: (now.kernel - last.kernel) / 1000 });
    this.#last = now;
  }
}

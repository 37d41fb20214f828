import { setImmediate } from 'node:timers/promises';

/** How long one piece of work may keep the event loop from leases and webhooks. */
const SLICE_MS = 10;

/** Tells a long run of synchronous work when to let the event loop turn. */
export class TimeSlice {
  #endsAt = performance.now() + SLICE_MS;

  get spent(): boolean {
    return performance.now() >= this.#endsAt;
  }

  restart(): void {
    this.#endsAt = performance.now() + SLICE_MS;
  }

  async next(): Promise<void> {
    await setImmediate();
    this.restart();
  }
}

/** Resolves after `ms`, or as soon as `signal` is aborted. It never rejects. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener('abort', end);
  });
}

/** The wait after `failures` failures in a row: doubling up to `maxMs`, less up to half in jitter. */
export function backOff(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(maxMs, firstMs * 2 ** (failures - 1)) * (1 - Math.random() / 2);
}

/** A token bucket that serves callers in order of arrival. */
export class RateLimiter {
  readonly #perMs: number;
  readonly #burst: number;
  #tokens: number;
  #filledAt = performance.now();

  constructor(qps: number, burst: number) {
    this.#perMs = qps / 1000;
    this.#burst = burst;
    this.#tokens = burst;
  }

  /** Takes a token, on credit if need be, and returns how many milliseconds to wait before using it. */
  reserve(): number {
    const now = performance.now();
    this.#tokens = Math.min(this.#burst, this.#tokens + (now - this.#filledAt) * this.#perMs) - 1;
    this.#filledAt = now;
    return Math.max(0, -this.#tokens / this.#perMs);
  }
}

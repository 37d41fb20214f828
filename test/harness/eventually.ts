import { setTimeout as sleep } from 'node:timers/promises';

export interface EventuallyOptions {
  timeout?: number;
  /** The longest pause between attempts, in milliseconds. The first ones come sooner. */
  interval?: number;
  signal?: AbortSignal;
  /** Names the awaited state in the time-out error. */
  what?: string;
}

/**
 * Retries `check` until it neither throws nor returns `false` or `null`, and returns its value.
 * `undefined` passes, as that is what a block of assertions returns; `until` waits for a value.
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeout = 30_000, interval = 100, signal, what }: EventuallyOptions = {},
): Promise<Exclude<T, false | null>> {
  const deadline = Date.now() + timeout;
  const expired = new Error(`timed out after ${timeout} ms waiting for ${what ?? check.toString()}`);
  for (let pause = 10; ; pause *= 1.5) {
    signal?.throwIfAborted();
    let failure: unknown = expired;
    try {
      const value = await check();
      if (value !== false && value !== null) return value as Exclude<T, false | null>;
    } catch (error) {
      failure = what ? new Error(`${expired.message}: ${(error as Error).message}`, { cause: error }) : error;
    }
    if (Date.now() >= deadline) throw failure;
    await sleep(Math.min(pause, interval));
  }
}

/** Retries `find` until it returns something truthy. */
export function until<T>(find: () => T | Promise<T>, options: EventuallyOptions = {}): Promise<NonNullable<T>> {
  const found = eventually(async () => (await find()) || null, { what: find.toString(), ...options });
  return found as Promise<NonNullable<T>>;
}

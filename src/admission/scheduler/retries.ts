/** When to try again after a search that was costly, ran out of its budget, or threw. */
import { WORK_PER_MS } from '../../fit/model/budget.ts';
import { Timers } from '../queues/timers.ts';
import type { Waker } from '../queues/waker.ts';
import type { Ended } from './searches.ts';

/** A search rests this many times as long as it took, so that it keeps only a small share of a CPU busy. */
const REST_FACTOR = 20;
const MAX_REST_MS = 30_000;
const MAX_STALE_REST_MS = 600_000;
const RETRY_FAILED_MS = 10_000;

export function restAfter(work: number): number {
  return Math.min(Math.ceil((REST_FACTOR * work) / WORK_PER_MS), MAX_REST_MS);
}

export class Retries<K extends object> {
  readonly #waker: Waker;
  readonly #timers = new Timers<K>();
  /** For those whose answer can differ only after a change, the waker's version when they last tried. */
  readonly #triedAt = new Map<K, number>();
  /** Those of them that have rested, and wait for the version to rise above `#version`. */
  readonly #rested = new Set<K>();
  readonly #staleInARow = new WeakMap<K, number>();
  #version = 0;

  constructor(waker: Waker) {
    this.#waker = waker;
  }

  get dueAt(): number {
    return this.#rested.size > 0 && this.#version !== this.#waker.version ? 0 : this.#timers.dueAt;
  }

  has(key: K): boolean {
    return this.#rested.has(key) || this.#timers.get(key) !== undefined;
  }

  at(key: K, time: number): void {
    this.#triedAt.delete(key);
    this.#timers.set(key, time);
  }

  /** Not before that time, and not until something has changed. */
  afterChange(key: K, time: number): void {
    this.#triedAt.set(key, this.#waker.version);
    this.#timers.set(key, time);
  }

  /** Arranges another try if a search's answer is missing, or may be out of date. */
  after(key: K, { kind, work, isStale, mayHaveMissedRoom }: Ended<unknown>, now: number): void {
    const earlier = isStale ? (this.#staleInARow.get(key) ?? 0) : 0;
    this.#staleInARow.set(key, isStale ? earlier + 1 : 0);
    if (kind === 'failed') this.at(key, now + RETRY_FAILED_MS);
    // Nothing else wakes a search that has no answer, so its rests do not grow.
    else if (isStale && kind === 'exhausted') this.at(key, now + restAfter(work));
    // Room that came free during the search must not go to those behind it, so the first repetition is at once.
    else if (mayHaveMissedRoom && earlier === 0) this.at(key, now);
    // On a busy cluster every long search is stale, and whatever could help it is seen by the waker soon enough.
    else if (isStale) this.at(key, now + Math.min(restAfter(work) * 4 ** Math.max(0, earlier - 1), MAX_STALE_REST_MS));
    else if (kind === 'exhausted') this.afterChange(key, now + restAfter(work));
  }

  takeDue(now: number): K[] {
    const { version } = this.#waker;
    const due = version === this.#version ? [] : [...this.#rested];
    if (due.length > 0) this.#rested.clear();
    this.#version = version;
    for (let key = this.#timers.take(now); key !== undefined; key = this.#timers.take(now)) {
      if (this.#triedAt.get(key) === version) this.#rested.add(key);
      else due.push(key);
      this.#triedAt.delete(key);
    }
    return due;
  }
}

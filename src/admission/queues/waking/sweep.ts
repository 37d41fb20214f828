import type { EquivalenceClass } from '../pending-queue.ts';
import type { UpperBounds } from './upper-bounds.ts';

/** So many classes are woken at a time. */
export const SWEEP_SIZE = 64;
/** And no more than this many are looked at. */
const MAX_LOOKS = 2048;

/** Whether to wake a class. A `costly` no counts against the rate as a yes does. */
export type SweepTest = (eqClass: EquivalenceClass, bounds: UpperBounds) => boolean | 'costly';

interface Source {
  readonly list: () => EquivalenceClass[];
  readonly test: SweepTest;
  /** Those that have yet to be looked at, last first. */
  rest: EquivalenceClass[] | undefined;
  /** What it was asked for again while it was under way. */
  next: Source | undefined;
}

/**
 * Wakes, at a bounded rate, classes that an event is unlikely to have helped. An event only names a source, which
 * costs nothing however many classes that has. The sources take turns, so a long one holds up no other.
 */
export class Sweep {
  readonly #sources = new Map<object, Source>();
  readonly #gapMs: number;
  #notBefore = 0;

  constructor(gapMs: number) {
    this.#gapMs = gapMs;
  }

  get dueAt(): number {
    return this.#sources.size > 0 ? this.#notBefore : Infinity;
  }

  add(key: object, list: Source['list'], test: SweepTest = () => true): void {
    const [source, known] = [{ list, test, rest: undefined, next: undefined }, this.#sources.get(key)];
    if (known?.rest) known.next = source;
    else this.#sources.set(key, source);
  }

  /** Returns whether it did anything. */
  step(now: number, bounds: UpperBounds): boolean {
    if (now < this.dueAt) return false;
    let [woken, looks] = [0, 0];
    // A source that is put back goes to the end of the map, and so comes round again.
    for (const [key, source] of this.#sources) {
      if (woken === SWEEP_SIZE) this.#notBefore = now + this.#gapMs;
      if (woken === SWEEP_SIZE || looks++ === MAX_LOOKS) break;
      source.rest ??= source.list().reverse();
      const eqClass = source.rest.pop();
      const outcome = eqClass?.pendingQueue.parked.has(eqClass) && source.test(eqClass, bounds);
      if (eqClass && outcome === true) eqClass.pendingQueue.wake(eqClass);
      if (outcome) woken++;
      const next = source.rest.length > 0 ? source : source.next;
      this.#sources.delete(key);
      if (next) this.#sources.set(key, next);
    }
    return true;
  }
}

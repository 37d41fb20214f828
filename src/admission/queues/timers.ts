import { Heap, type Heaped } from './heap.ts';

interface Timer<K> extends Heaped {
  readonly key: K;
  at: number;
}

/** When each of some keys is next due. It reads no clock: whoever asks says what time it is. */
export class Timers<K> {
  readonly #byKey = new Map<K, Timer<K>>();
  readonly #heap = new Heap<Timer<K>>((a, b) => a.at - b.at);

  get dueAt(): number {
    return this.#heap.first?.at ?? Infinity;
  }

  get(key: K): number | undefined {
    return this.#byKey.get(key)?.at;
  }

  /** Of two times for one key, the earlier stands. */
  set(key: K, at: number): void {
    if (at === Infinity) return;
    const timer = this.#byKey.get(key) ?? { key, at, position: -1 };
    timer.at = Math.min(timer.at, at);
    this.#byKey.set(key, timer);
    this.#heap.set(timer);
  }

  delete(key: K): void {
    const timer = this.#byKey.get(key);
    if (timer) this.#heap.delete(timer);
    this.#byKey.delete(key);
  }

  /** Removes and returns the key that is due first, if its time has come. */
  take(now: number): K | undefined {
    const { first } = this.#heap;
    if (!first || first.at > now) return undefined;
    this.delete(first.key);
    return first.key;
  }
}

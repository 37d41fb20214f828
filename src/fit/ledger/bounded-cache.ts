/**
 * A cache whose entries' weights add up to no more than a limit. It drops entries in a fixed pseudo-random order: one
 * that dropped the oldest would never hit when asked for slightly too many keys in turn.
 */
export class BoundedCache<V> {
  readonly #limit: number;
  readonly #values = new Map<string, V>();
  readonly #entries: { key: string; weight: number }[] = [];
  #weight = 0;
  #random = 1;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get(key: string): V | undefined {
    return this.#values.get(key);
  }

  /** The key must be new. Its entry stays until the next call, however heavy it is. */
  add(key: string, value: V, weight = 1): V {
    this.#weight += weight;
    while (this.#weight > this.#limit && this.#entries.length > 0) this.#dropOne();
    this.#entries.push({ key, weight });
    this.#values.set(key, value);
    return value;
  }

  #dropOne(): void {
    // The Lehmer generator.
    this.#random = (this.#random * 48_271) % 2_147_483_647;
    const position = this.#random % this.#entries.length;
    const [dropped, last] = [this.#entries[position], this.#entries.pop()];
    if (!dropped || !last) return;
    if (dropped !== last) this.#entries[position] = last;
    this.#values.delete(dropped.key);
    this.#weight -= dropped.weight;
  }
}

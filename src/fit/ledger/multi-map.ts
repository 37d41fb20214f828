/** Sets by key. Most keys have one value, which is kept without a Set, so a value must not be a Set itself. */
export class MultiMap<K, V extends object> {
  readonly #byKey = new Map<K, V | Set<V>>();

  /** The number of keys. */
  get size(): number {
    return this.#byKey.size;
  }

  keys(): Iterable<K> {
    return this.#byKey.keys();
  }

  get(key: K): Iterable<V> {
    const found = this.#byKey.get(key);
    return found instanceof Set ? found : found ? [found] : [];
  }

  /** As `get`, without making a list for each key. */
  appendTo(list: V[], key: K): void {
    const found = this.#byKey.get(key);
    if (found instanceof Set) for (const value of found) list.push(value);
    else if (found) list.push(found);
  }

  sizeOf(key: K): number {
    const found = this.#byKey.get(key);
    return found instanceof Set ? found.size : found ? 1 : 0;
  }

  /** Returns whether the key is new. */
  add(key: K, value: V): boolean {
    const found = this.#byKey.get(key);
    if (found instanceof Set) found.add(value);
    else if (found !== value) this.#byKey.set(key, found ? new Set([found, value]) : value);
    return !found;
  }

  /** Returns whether the key went with its last value. */
  delete(key: K, value: V): boolean {
    const found = this.#byKey.get(key);
    const isLast = found instanceof Set ? found.delete(value) && found.size === 0 : found === value;
    return isLast && this.#byKey.delete(key);
  }
}

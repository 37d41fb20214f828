/** Characters of JSON in each of the two generations. */
const GENERATION_SIZE = 2 ** 20;

/**
 * Makes equal values one object, so that the thousands of pods or Workloads of one template hold it once. It remembers
 * only what it met lately: a value that it has forgotten costs one more copy.
 */
export class Interner {
  #recent = new Map<string, unknown>();
  #older = new Map<string, unknown>();
  #size = 0;

  /** The result is shared: never change it. */
  intern<T>(value: T): T {
    if (value === undefined) return value;
    const key = JSON.stringify(value);
    if (this.#recent.has(key)) return this.#recent.get(key) as T;
    const shared = (this.#older.get(key) ?? value) as T;
    this.#size += key.length;
    if (this.#size > GENERATION_SIZE) {
      this.#older = this.#recent;
      this.#recent = new Map();
      this.#size = key.length;
    }
    this.#recent.set(key, shared);
    return shared;
  }
}

export interface Heaped {
  /** The item's index in the heap that holds it, or -1. An item is in one heap at most. */
  position: number;
}

/** A binary heap whose items can be removed or re-ranked in place. */
export class Heap<T extends Heaped> {
  readonly #items: T[] = [];
  readonly #compare: (a: T, b: T) => number;

  constructor(compare: (a: T, b: T) => number) {
    this.#compare = compare;
  }

  get first(): T | undefined {
    return this.#items[0];
  }

  /** In no particular order. */
  get items(): readonly T[] {
    return this.#items;
  }

  /** Adds the item, or moves it to where its rank now puts it. */
  set(item: T): void {
    if (item.position < 0) item.position = this.#items.push(item) - 1;
    this.#rise(item);
    this.#sink(item);
  }

  delete(item: T): void {
    if (item.position < 0) return;
    const last = this.#items.pop() as T;
    if (last !== item) {
      last.position = item.position;
      this.#items[last.position] = last;
      this.set(last);
    }
    item.position = -1;
  }

  /** Restores the order after the ranks of many items changed. */
  reorder(): void {
    for (let index = (this.#items.length >> 1) - 1; index >= 0; index--) this.#sink(this.#items[index] as T);
  }

  #rise(item: T): void {
    while (item.position > 0) {
      const parent = this.#items[(item.position - 1) >> 1] as T;
      if (this.#compare(item, parent) >= 0) return;
      this.#swap(item, parent);
    }
  }

  #sink(item: T): void {
    for (;;) {
      const left = this.#items[2 * item.position + 1];
      const right = this.#items[2 * item.position + 2];
      const child = left && right && this.#compare(right, left) < 0 ? right : left;
      if (!child || this.#compare(child, item) >= 0) return;
      this.#swap(item, child);
    }
  }

  #swap(a: T, b: T): void {
    [a.position, b.position] = [b.position, a.position];
    this.#items[a.position] = a;
    this.#items[b.position] = b;
  }
}

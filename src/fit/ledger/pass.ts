import type { Budget } from '../model/budget.ts';

/** About a millisecond. */
const WORK_BETWEEN_STOPS = 50_000;

/** Goes through a list to fill a cache. A budget may stop a long pass, which then goes on where it was. */
export class Pass<T> {
  readonly #items: readonly T[];
  readonly #visit: (item: T) => number;
  #next = 0;

  /** `visit` returns the work that it did. */
  constructor(items: readonly T[], visit: (item: T) => number) {
    this.#items = [...items];
    this.#visit = visit;
  }

  finish(budget: Budget): void {
    for (let work = 0; this.#next < this.#items.length; ) {
      const more = this.#visit(this.#items[this.#next++] as T);
      budget.count(more);
      work += more;
      if (work < WORK_BETWEEN_STOPS) continue;
      work = 0;
      budget.progressed();
      budget.spend(0);
    }
  }
}

import { type Budget, WORK_PER_MS } from '../model/budget.ts';

/** A pass is never stopped before it has done this much in a call, so a short one is done in one piece. */
const LEAST_WORK = WORK_PER_MS;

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
      if (work < LEAST_WORK) continue;
      budget.progressed();
      budget.spend(0);
    }
  }
}

/**
 * Keeps the bookings of started gangs up to date. A new one is added at once. After any other change they are all counted
 * again, which for thousands of gangs takes several calls; until then the old count stands.
 */
import { Bookings } from './bookings.ts';
import type { Demand } from './source.ts';
import type { Sources } from './sources.ts';

export class CurrentBookings {
  bookings: Bookings;
  readonly #sources: Sources;
  readonly #listAll: () => Demand[];
  #recount: { readonly bookings: Bookings; readonly demands: Demand[]; next: number } | undefined;
  #isOutdated = false;

  constructor(sources: Sources, listAll: () => Demand[]) {
    this.bookings = new Bookings(sources);
    this.#sources = sources;
    this.#listAll = listAll;
  }

  get hasWork(): boolean {
    return this.#isOutdated || this.#recount !== undefined;
  }

  add(demand: Demand): void {
    this.bookings.add(demand);
    this.#recount?.demands.push(demand);
  }

  outdated(): void {
    this.#isOutdated = true;
  }

  /** Goes on counting for as long as it may. Returns whether a new count has taken the old one's place. */
  work(mayGoOn: () => boolean): boolean {
    if (!this.hasWork) return false;
    if (!this.#recount) this.#isOutdated = false;
    const recount = this.#recount ?? { bookings: new Bookings(this.#sources), demands: this.#listAll(), next: 0 };
    this.#recount = recount;
    for (let demand = recount.demands[recount.next]; demand; demand = recount.demands[recount.next]) {
      if (!mayGoOn()) return false;
      recount.next++;
      recount.bookings.add(demand);
    }
    this.bookings = recount.bookings;
    this.#recount = undefined;
    return true;
  }
}

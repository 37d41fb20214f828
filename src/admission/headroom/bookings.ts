/** The headroom that is spoken for: by the pods of started gangs that have no node yet, and by holds and nominations. */
import { Account } from './account.ts';
import { addTo, type Demand, type NodeSource, type Offer } from './source.ts';
import type { Answer, Sources } from './sources.ts';
import { kindOf } from './stock-outs.ts';

/** The work of counting one pod set against one source. */
export const BOOKING_WORK = 150;

export class Bookings {
  readonly #sources: Sources;
  readonly #accounts = new Map<NodeSource, Account>();
  readonly #demands: Demand[] = [];
  readonly #base: Bookings | undefined;
  /** The kinds of the first `#kindsRead` demands. Only a stock-out needs them. */
  readonly #kinds = new Set<string>();
  #kindsRead = 0;

  /** With a `base`, it adds to that and leaves it as it is. */
  constructor(sources: Sources, base?: Bookings) {
    this.#sources = sources;
    this.#base = base;
  }

  /** Nodes that are on their way are taken first, whichever source they come from, and so count once. */
  add(demand: Demand): void {
    const offers = this.#sources.offersTo(demand);
    let left = demand.count;
    const take = ({ source, offer }: Answer<Offer>, mayGrow: boolean): void => {
      if (left === 0) return;
      const limits = new Map(source.coming);
      if (mayGrow) addTo(limits, source.spare);
      const account = this.#accounts.get(source) ?? this.#accountOf(source).less();
      const taken = account.take(limits, offer, demand.shape, left);
      account.isBooked ||= taken > 0 || mayGrow;
      this.#accounts.set(source, account);
      left -= taken;
    };
    for (const answer of offers) if (answer.source.coming.values().some((amount) => amount > 0)) take(answer, false);
    for (const isLikely of [true, false])
      for (const answer of offers) if (answer.offer.isLikely === isLikely && !answer.source.halt) take(answer, true);
    this.#demands.push(demand);
  }

  /** An account for one more gang, to be drawn on within the source's `spare`. */
  open(source: NodeSource): Account {
    return this.#accountOf(source).less(source.coming);
  }

  /** Whether pods of this kind, by `kindOf`, are waiting for nodes. */
  has(kind: string): boolean {
    for (; this.#kindsRead < this.#demands.length; this.#kindsRead++)
      this.#kinds.add(kindOf(this.#demands[this.#kindsRead] as Demand));
    return this.#kinds.has(kind) || this.#base?.has(kind) === true;
  }

  #accountOf(source: NodeSource): Account {
    return this.#accounts.get(source) ?? (this.#base ? this.#base.#accountOf(source) : new Account());
  }
}

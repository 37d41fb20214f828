/** The headroom that is spoken for: by the pods of started gangs that have no node yet, and by holds and nominations. */
import { Account } from './account.ts';
import { allOf, type Demand, NODES, type NodeSource, type Offer } from './source.ts';
import type { Answer, Sources } from './sources.ts';
import { kindOf } from './stock-outs.ts';

/** Only ever copied. */
const UNUSED = new Account();

export class Bookings {
  readonly #sources: Pick<Sources, 'offersTo'>;
  /** By the source's title, so that they outlast a change to its figures. */
  readonly #accounts = new Map<string, Account>();
  readonly #base: Bookings | undefined;
  /** Kinds are seldom asked for, so they are worked out only then. */
  readonly #byKind = new Map<string, Demand[]>();
  readonly #unread: Demand[] = [];

  /** With a `base`, it adds to that and leaves it as it is. */
  constructor(sources: Pick<Sources, 'offersTo'>, base?: Bookings) {
    this.#sources = sources;
    this.#base = base;
  }

  /** Nodes that are on their way are taken first, whichever source they come from, and so count once. */
  add(demand: Demand): void {
    const offers = this.#sources.offersTo(demand);
    let left = demand.count;
    const take = ({ source, offer }: Answer<Offer>, mayGrow: boolean): void => {
      if (left === 0) return;
      const limits = mayGrow ? allOf(source) : source.coming;
      const account = this.#accounts.get(source.title) ?? this.#accountOf(source).less();
      const taken = account.take(limits, offer, demand.shape, left);
      const isInDoubt = !offer.isLikely || (offer.sizes.length === 0 && limits.has(NODES));
      const isBeyond = mayGrow && taken < left && offer.tryAfterMs < Infinity;
      account.isTried ||= !demand.isIdle && (isBeyond || (taken > 0 && isInDoubt));
      this.#accounts.set(source.title, account);
      left -= taken;
    };
    const usable = offers.filter(({ offer }) => offer.isLikely || offer.tryAfterMs < Infinity);
    for (const answer of usable) if (answer.source.coming.values().some((amount) => amount > 0)) take(answer, false);
    for (const isLikely of [true, false])
      for (const answer of usable) if (answer.offer.isLikely === isLikely && !answer.source.halt) take(answer, true);
    if (!demand.isIdle) this.#unread.push(demand);
  }

  /** An account for one more gang, to be drawn on within the source's `spare`. */
  open(source: NodeSource): Account {
    return this.#accountOf(source).less(source.coming);
  }

  /** The same, to be drawn on within `allOf` the source: nodes that are on their way for no gang count too. */
  openWithComing(source: NodeSource): Account {
    return this.#accountOf(source).less();
  }

  isTried(source: NodeSource): boolean {
    return this.#accountOf(source).isTried;
  }

  /** Whether pods of this kind, by `kindOf`, that pass the test are waiting for nodes. */
  has(kind: string, test: (demand: Demand) => boolean): boolean {
    for (const demand of this.#unread.splice(0)) {
      const own = kindOf(demand);
      if (!this.#byKind.get(own)?.push(demand)) this.#byKind.set(own, [demand]);
    }
    return this.#byKind.get(kind)?.some(test) === true || this.#base?.has(kind, test) === true;
  }

  #accountOf(source: NodeSource): Account {
    return this.#accounts.get(source.title) ?? (this.#base ? this.#base.#accountOf(source) : UNUSED);
  }
}

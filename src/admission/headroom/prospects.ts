/** Whether the pods of a gang that has started can still expect new nodes. It errs towards yes: a no requeues the gang. */
import { isExtendedResource } from '../../api/pod-requests.ts';
import { Account } from './account.ts';
import type { Demand, Offer } from './source.ts';
import type { Answer } from './sources.ts';
import { kindOf, type StockOut } from './stock-outs.ts';
import { isAboutStock, mayPass } from './wording.ts';

export interface Timing {
  readonly waitingSince: number;
  readonly startedAt: number;
  readonly now: number;
}

interface Prospect extends Answer<Offer> {
  readonly arriving: number;
  /** How many of the pods it could add nodes for besides, were no other gang to ask. */
  readonly more: number;
  readonly failure: string | undefined;
}

export class Prospects {
  /** How many of the pods the nodes that are on their way could take. */
  readonly arriving: number;
  readonly areEnough: boolean;
  readonly #demand: Demand;
  readonly #prospects: readonly Prospect[];

  constructor(demand: Demand, offers: readonly Answer<Offer>[], { waitingSince, startedAt, now }: Timing) {
    const { shape, count } = demand;
    this.#demand = demand;
    this.#prospects = offers.map(({ source, offer }) => {
      const { arriving, failure } = source.outlook(demand, offer, startedAt, now);
      // Times in a Workload's status are whole seconds.
      const isCounted = offer.isLikely || waitingSince + offer.tryAfterMs <= startedAt + 1000;
      const mayGrow = isCounted && !source.halt && !failure;
      const most = (): number =>
        offer.tryAfterMs < Infinity
          ? new Account().takeAtBest(source.spare, shape, count)
          : new Account().take(source.spare, offer, shape, count);
      return { source, offer, arriving, more: mayGrow ? most() : 0, failure };
    });
    this.arriving = this.#prospects.reduce((sum, { arriving }) => sum + arriving, 0);
    this.areEnough = this.#prospects.reduce((sum, { more }) => sum + more, this.arriving) >= count;
  }

  /** Why they are not enough, or what was refused in an autoscaler's own words, which may leave out the source. */
  why(refusal: string | undefined): string {
    if (!this.areEnough) return [this.#whyTooFew(), refusal].filter(Boolean).join('; ');
    const counted = this.#prospects.filter(({ more, arriving }) => more + arriving > 0).slice(0, 3);
    return `${counted.map(({ source }) => source.title).join(', ')} added none: ${refusal}`;
  }

  /** Failures come first. */
  #whyTooFew(): string {
    const failed = this.#prospects.filter(({ source, failure }) => failure ?? source.halt);
    const named = (failed.length > 0 ? failed : this.#prospects).slice(0, 3);
    const causes = named.map(
      ({ source, failure }) => `${source.title}: ${failure ?? source.halt?.why ?? source.standing}`,
    );
    return causes.join('; ') || 'no autoscaler adds such nodes';
  }

  /**
   * The sources to avoid: those that have failed and, if an autoscaler has refused a pod with this message, those that
   * seemed able. One that is simply at its limit is not among them.
   */
  stockOuts(refusal: string | undefined, fitsSomeNode: () => boolean): StockOut[] {
    const demand = this.#demand;
    const { requests, namespace } = demand.shape;
    const flavors = demand.flavors.map(({ metadata }) => metadata.name);
    return this.#prospects.flatMap(({ source, offer, more, failure }) => {
      const failed = failure ?? (source.halt?.isStockOut ? source.halt.why : undefined);
      const message = failed ?? (more > 0 ? refusal : undefined);
      if (message === undefined) return [];
      const lacksStock = failed !== undefined || isAboutStock(message);
      // Pods without devices come in all sizes, of which a pool may lack only the largest.
      const isPlain = source.autoscaler === 'karpenter' && !requests.keys().some(isExtendedResource);
      return {
        ...{ source: source.title, kind: kindOf(demand), flavors, message, requests },
        isForAnySize: offer.sizes.length > 0 || (lacksStock && !isPlain) || fitsSomeNode(),
        // The pod may be at fault in a way that its kind does not show, and its tenant may have written the Event.
        namespace: failed === undefined ? namespace : undefined,
        isLongShot: !offer.isLikely && offer.tryAfterMs > 0,
        isPassing: lacksStock || offer.sizes.length > 0 || mayPass(message, source.autoscaler),
      };
    });
  }
}

/** What has been counted on of one source's headroom. Pods are packed onto the nodes to come, first fit. */
import type { Amounts } from '../../api/quantity.ts';
import { matchesSelector } from '../../api/selectors.ts';
import { HOSTNAME } from '../../api/topology.ts';
import { hostPortsOf } from '../../fit/filters/predicates/node-ports.ts';
import { termsOf } from '../../fit/filters/predicates/pod-terms.ts';
import type { PodShape } from '../../fit/model/shape.ts';
import type { Sibling } from './siblings.ts';
import { addTo, NODES, type Offer, timesIn } from './source.ts';

/** Room on further nodes is left uncounted until they have come. */
const MAX_PARTLY_FILLED = 32;

/** Nodes to come that have the same room left. */
interface PartlyFilled {
  readonly size: Sibling;
  readonly room: Amounts;
  readonly nodes: number;
}

export class Account {
  /** By resource, what the nodes that are counted on take of the source's limits. */
  paid: Amounts = new Map();
  /** Whether some gang counts on nodes of unknown size, or on more than the siblings allow. */
  isTried = false;
  #partlyFilled: readonly PartlyFilled[] = [];

  /** A copy in which nodes that are on their way have paid for as much as they can. */
  less(coming: Amounts = new Map()): Account {
    const copy = new Account();
    copy.paid = new Map(this.paid.entries().map(([name, paid]) => [name, Math.max(0, paid - (coming.get(name) ?? 0))]));
    copy.isTried = this.isTried;
    copy.#partlyFilled = this.#partlyFilled;
    return copy;
  }

  /**
   * Counts on nodes within `limits` for up to `count` pods, and returns for how many it could. While no size is known,
   * each pod is taken to need a node of its own.
   */
  take(limits: Amounts, { sizes }: Offer, shape: PodShape, count: number): number {
    if (limits.size === 0) return count;
    if (this.#partlyFilled.length === 0 && !this.#hasNodeLeft(limits)) return 0;
    if (sizes.length === 0) return this.#pay(limits, leastFor(shape, true), count);
    const most = isAloneOnNode(shape) ? 1 : Infinity;
    let left = count - this.#fill(sizes, shape, most, count);
    for (let best = this.#cheapest(limits, sizes, shape, most, left); best; ) {
      const { size, each } = best;
      const nodes = this.#pay(limits, size.capacity, Math.ceil(left / each));
      const pods = Math.min(left, nodes * each);
      const filled = split({ size, room: size.room, nodes }, shape, each, pods);
      this.#partlyFilled = [...this.#partlyFilled, ...filled].slice(-MAX_PARTLY_FILLED);
      left -= pods;
      best = this.#cheapest(limits, sizes, shape, most, left);
    }
    return count - left;
  }

  /** The same, if nodes of just the right size can be had. It is the most that the limits allow. */
  takeAtBest(limits: Amounts, shape: PodShape, count: number): number {
    return this.#hasNodeLeft(limits) ? this.#pay(limits, leastFor(shape, isAloneOnNode(shape)), count) : 0;
  }

  #hasNodeLeft(limits: Amounts): boolean {
    return (limits.get(NODES) ?? Infinity) - (this.paid.get(NODES) ?? 0) >= 1;
  }

  #left(limits: Amounts): Amounts {
    return new Map(limits.entries().map(([resource, limit]) => [resource, limit - (this.paid.get(resource) ?? 0)]));
  }

  /** A source that is over one limit adds nothing at all. */
  #affordable(limits: Amounts, each: Amounts): number {
    const left = this.#left(limits);
    return left.values().some((amount) => amount < 0) ? 0 : timesIn(left, each, Infinity);
  }

  #pay(limits: Amounts, each: Amounts, most: number): number {
    const times = Math.min(most, this.#affordable(limits, each));
    addTo(this.paid, each, times);
    return times;
  }

  #fill(sizes: readonly Sibling[], shape: PodShape, most: number, count: number): number {
    let left = count;
    this.#partlyFilled = this.#partlyFilled.flatMap((run) => {
      const each =
        left > 0 && sizes.some(({ id }) => id === run.size.id)
          ? Math.min(most, timesIn(run.room, shape.requests, 0))
          : 0;
      const pods = Math.min(left, each * run.nodes);
      left -= pods;
      return pods > 0 ? split(run, shape, each, pods) : run;
    });
    return count - left;
  }

  /** The size that takes the most of the pods, and of those the one that leaves the most of the limits. */
  #cheapest(
    limits: Amounts,
    sizes: readonly Sibling[],
    { requests }: PodShape,
    most: number,
    count: number,
  ): { size: Sibling; each: number } | undefined {
    const choices = (count > 0 ? sizes : []).map((size) => {
      const each = Math.min(most, count, timesIn(size.room, requests, 0));
      const nodes = Math.min(this.#affordable(limits, size.capacity), Math.ceil(count / each));
      const share = Math.max(...limits.entries().map(([name, limit]) => (size.capacity.get(name) ?? 0) / (limit || 1)));
      return { size, each, pods: Math.min(count, nodes * each), cost: nodes * share };
    });
    return choices.filter(({ pods }) => pods > 0).sort((a, b) => b.pods - a.pods || a.cost - b.cost)[0];
  }
}

/** What is left of these nodes once so many pods have been put on them, `each` to a node. */
function split(
  { size, room, nodes }: PartlyFilled,
  { requests }: PodShape,
  each: number,
  pods: number,
): PartlyFilled[] {
  const [full, rest] = [Math.floor(pods / each), pods % each];
  const after = (count: number, taken: number): PartlyFilled => {
    const left = new Map(room);
    addTo(left, requests, -taken);
    return { size, room: left, nodes: count };
  };
  return [after(full, each), after(Math.sign(rest), rest), after(nodes - full - Math.sign(rest), 0)].filter(
    ({ nodes }) => nodes > 0,
  );
}

/** The least that one pod takes of a source's limits. Every node has some CPU and memory. */
function leastFor({ requests }: PodShape, hasOwnNode: boolean): Amounts {
  return new Map([['cpu', 1], ['memory', 1], ...requests, [NODES, Number(hasOwnNode)]]);
}

/** Whether two such pods can never share a node. Other rules between pods are not judged for nodes that do not exist. */
export function isAloneOnNode(shape: PodShape): boolean {
  return (
    hostPortsOf(shape.spec).length > 0 ||
    termsOf(shape, 'podAntiAffinity').some(
      ({ topologyKey, selector, namespaces }) =>
        topologyKey === HOSTNAME &&
        matchesSelector(selector, shape.labels) &&
        namespaces?.includes(shape.namespace) !== false,
    )
  );
}

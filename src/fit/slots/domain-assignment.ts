import type { Pod } from '../../api/core.ts';
import { POD_INDEX_OFFSET } from '../../api/keys.ts';
import { type Labels, own } from '../../api/meta.ts';
import { type Allotment, HOSTNAME, type TopologyRequest } from '../../api/topology.ts';
import { domainKey, valuesAt } from '../ledger/domains.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Address } from '../model/shape.ts';

/** So many ranks from `first` on are in one domain. */
export interface Ranks {
  readonly domain: Address;
  readonly first: number;
  count: number;
}

/** A pod set's topology assignment: the domain of each rank. Ranks in one domain share one address. */
export class DomainAssignment {
  readonly levels: readonly string[];
  /** In order. A domain comes up more than once only if other ranks lie between. */
  readonly ranks: Ranks[] = [];
  /** It says how a pod's rank is read. */
  readonly request: TopologyRequest;
  readonly #byKey = new Map<string, Address>();

  constructor(levels: readonly string[], allotments: readonly Allotment[], request: TopologyRequest = {}) {
    this.levels = levels;
    this.request = request;
    const byValues = new Map<readonly string[], Address>();
    for (const { values, count } of allotments) {
      const domain = byValues.get(values) ?? this.#addressOf(values);
      byValues.set(values, domain);
      const last = this.ranks.at(-1);
      if (last?.domain === domain) last.count += count;
      else if (count > 0) this.ranks.push({ domain, first: this.size, count });
    }
  }

  /** The domain of each of these nodes, in order. */
  static of(
    ledger: Ledger,
    levels: readonly string[],
    nodes: readonly string[],
    request?: TopologyRequest,
  ): DomainAssignment {
    const byNode = new Map<string, string[]>();
    const allotments: { values: string[]; count: number }[] = [];
    for (let rank = 0; rank < nodes.length; rank++) {
      const node = nodes[rank] as string;
      const last = allotments.at(-1);
      if (last && node === nodes[rank - 1]) last.count++;
      else {
        const values = byNode.get(node) ?? valuesAt(ledger.node(node)?.labels, levels) ?? [];
        byNode.set(node, values);
        allotments.push({ values, count: 1 });
      }
    }
    return new DomainAssignment(levels, allotments, request);
  }

  /** How many ranks there are. */
  get size(): number {
    const last = this.ranks.at(-1);
    return last ? last.first + last.count : 0;
  }

  get domains(): IteratorObject<Address> {
    return this.#byKey.values();
  }

  /** Whether each domain is one node. */
  get isByHost(): boolean {
    return this.levels.at(-1) === HOSTNAME;
  }

  get hosts(): string[] {
    return this.isByHost ? [...this.#byKey.values()].map(({ values }) => values.at(-1) as string) : [];
  }

  get allotments(): Allotment[] {
    return this.ranks.map(({ domain, count }) => ({ values: domain.values, count }));
  }

  /** The domain that these labels, or this node selector, name, if it is among those assigned. */
  find(labels: Labels | undefined): Address | undefined {
    const values = valuesAt(labels, this.levels);
    return values && this.#byKey.get(domainKey(values));
  }

  /** Where the pod belongs by its rank, if it has a usable one. */
  forRankOf({ metadata: { labels, annotations } }: Pod): Address | undefined {
    const { podIndexLabel, subGroupIndexLabel, subGroupCount = 1 } = this.request;
    const numberIn = (text: string | undefined): number => (/^\d+$/.test(text ?? '') ? Number(text) : Number.NaN);
    const index =
      numberIn(podIndexLabel && own(labels, podIndexLabel)) - numberIn(annotations?.[POD_INDEX_OFFSET] ?? '0');
    const subGroup = subGroupIndexLabel ? numberIn(own(labels, subGroupIndexLabel)) : 0;
    const size = Math.floor(this.size / Math.max(1, subGroupCount));
    return index >= 0 && index < size ? this.#domainOf(subGroup * size + index) : undefined;
  }

  #domainOf(rank: number): Address | undefined {
    if (!(rank < this.size)) return undefined;
    let [low, high] = [0, this.ranks.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.ranks[middle] as Ranks).first <= rank) low = middle;
      else high = middle;
    }
    return this.ranks[low]?.domain;
  }

  #addressOf(values: readonly string[]): Address {
    const key = domainKey(values);
    const address = this.#byKey.get(key) ?? { levels: this.levels, values };
    this.#byKey.set(key, address);
    return address;
  }
}

export function selectorFor({ levels, values }: Address): Labels {
  return Object.fromEntries(values.map((value, index) => [levels[index], value]));
}

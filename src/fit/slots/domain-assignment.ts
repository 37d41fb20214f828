import type { Pod } from '../../api/core.ts';
import { POD_INDEX_OFFSET } from '../../api/keys.ts';
import { type Labels, own } from '../../api/meta.ts';
import { type Allotment, HOSTNAME, type TopologyRequest } from '../../api/topology.ts';
import { domainKey, valuesAt } from '../ledger/domains.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Address } from '../model/shape.ts';

/** A pod set's topology assignment: the domain of each rank. Ranks in one domain share one address. */
export class DomainAssignment {
  readonly levels: readonly string[];
  readonly byRank: Address[] = [];
  readonly #byKey = new Map<string, Address>();
  /** It says how a pod's rank is read. */
  readonly request: TopologyRequest;

  constructor(levels: readonly string[], allotments: readonly Allotment[], request: TopologyRequest = {}) {
    this.levels = levels;
    this.request = request;
    for (const { values, count } of allotments) {
      const address = this.#byKey.get(domainKey(values)) ?? { levels, values };
      this.#byKey.set(domainKey(values), address);
      for (let i = 0; i < count; i++) this.byRank.push(address);
    }
  }

  /** The domain of each of these nodes, in order. */
  static of(
    ledger: Ledger,
    levels: readonly string[],
    nodes: readonly string[],
    request?: TopologyRequest,
  ): DomainAssignment {
    const allotments = nodes.map((node) => ({ values: valuesAt(ledger.node(node)?.labels, levels) ?? [], count: 1 }));
    return new DomainAssignment(levels, allotments, request);
  }

  /** Whether each domain is one node. */
  get isByHost(): boolean {
    return this.levels.at(-1) === HOSTNAME;
  }

  get hosts(): string[] {
    return this.isByHost ? [...this.#byKey.values()].map(({ values }) => values.at(-1) as string) : [];
  }

  get allotments(): Allotment[] {
    const runs: { values: readonly string[]; count: number }[] = [];
    for (const { values } of this.byRank) {
      const last = runs.at(-1);
      if (last?.values === values) last.count++;
      else runs.push({ values, count: 1 });
    }
    return runs;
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
    const size = Math.floor(this.byRank.length / Math.max(1, subGroupCount));
    return index >= 0 && index < size ? this.byRank[subGroup * size + index] : undefined;
  }
}

export function selectorFor({ levels, values }: Address): Labels {
  return Object.fromEntries(values.map((value, index) => [levels[index], value]));
}

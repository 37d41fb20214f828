import { own } from '../../api/meta.ts';
import type { Ledger, NodeInfo } from '../ledger/ledger.ts';

/** The domain of a node that lacks the label. */
export const NO_DOMAIN = -1;

/** The work of reading one label of one node. */
const LABEL_WORK = 3;

/** The domains of one node label, numbered so that pods can be counted in arrays. It never changes. */
export class TopologyKey {
  readonly name: string;
  /** The number of domains. */
  readonly size: number;
  readonly #byNode: Int32Array;

  constructor(name: string, nodes: readonly NodeInfo[]) {
    const domains = new Map<string, number>();
    this.name = name;
    this.#byNode = new Int32Array(nodes.length).fill(NO_DOMAIN);
    for (const { index, present, labels } of nodes) {
      const value = present ? own(labels, name) : undefined;
      if (value === undefined) continue;
      const domain = domains.get(value) ?? domains.size;
      if (domain === domains.size) domains.set(value, domain);
      this.#byNode[index] = domain;
    }
    this.size = domains.size;
  }

  domainOf(index: number): number {
    return index < this.#byNode.length ? (this.#byNode[index] as number) : NO_DOMAIN;
  }
}

/** The labels that rules between pods use as their `topologyKey`, kept until a node changes. */
export class TopologyKeys {
  readonly #ledger: Ledger;
  readonly #byName = new Map<string, TopologyKey>();
  /** Every label that a node has had. Rules may name thousands of others, which must not cost a pass each. */
  readonly #seen = new Set<string>();
  #version = -Infinity;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  of(name: string): TopologyKey {
    const { nodes, nodesVersion, budget } = this.#ledger;
    if (this.#version !== nodesVersion) this.#refresh();
    if (!this.#seen.has(name)) return new TopologyKey(name, []);
    let key = this.#byName.get(name);
    if (!key) {
      budget.count(2 * LABEL_WORK * nodes.length);
      key = new TopologyKey(name, nodes);
      this.#byName.set(name, key);
    }
    return key;
  }

  #refresh(): void {
    for (const { labels } of this.#ledger.changedSince(this.#version)) {
      const names = Object.keys(labels);
      this.#ledger.budget.count(LABEL_WORK + names.length);
      for (const name of names) this.#seen.add(name);
    }
    this.#byName.clear();
    this.#version = this.#ledger.nodesVersion;
  }
}

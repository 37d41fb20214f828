import { type Labels, own } from '../../api/meta.ts';
import type { Address } from '../model/shape.ts';
import type { Ledger, NodeInfo } from './ledger.ts';

const MAX_CACHED = 64;

export interface Domain {
  /** Its place in the order of the tree, which is that of the values. */
  readonly id: number;
  readonly depth: number;
  readonly children: Domain[];
  /** The indexes of all its nodes. */
  readonly nodes: number[];
}

/** The nodes that have every level's label, grouped by those labels. */
export class DomainTree {
  readonly root: Domain = { id: 0, depth: 0, children: [], nodes: [] };
  /** By node index, its place in the order of the tree. */
  readonly order = new Map<number, number>();
  readonly #byKey = new Map<string, Domain>([[domainKey([]), this.root]]);

  constructor(nodes: readonly NodeInfo[], levels: readonly string[]) {
    const placed = nodes.flatMap((node) => {
      const values = node.present ? valuesAt(node.labels, levels) : undefined;
      return values ? { node, values, key: `${domainKey(values)} ${node.name}` } : [];
    });
    for (const { node, values } of placed.sort((a, b) => (a.key < b.key ? -1 : 1))) this.#add(node.index, values);
  }

  get size(): number {
    return this.#byKey.size;
  }

  find(values: readonly string[]): Domain | undefined {
    return this.#byKey.get(domainKey(values));
  }

  #add(node: number, values: readonly string[]): void {
    this.order.set(node, this.order.size);
    let parent = this.root;
    parent.nodes.push(node);
    for (let depth = 1; depth <= values.length; depth++) {
      const key = domainKey(values.slice(0, depth));
      const known = this.#byKey.get(key);
      const domain = known ?? { id: this.size, depth, children: [], nodes: [] };
      if (!known) parent.children.push(domain);
      this.#byKey.set(key, domain);
      domain.nodes.push(node);
      parent = domain;
    }
  }
}

/** A tree of the Ready nodes for each list of levels in use, kept until a node changes. */
export class Domains {
  readonly #ledger: Ledger;
  readonly #trees = new Map<string, DomainTree>();
  readonly #includes: (node: NodeInfo) => boolean;
  #version = -1;

  constructor(ledger: Ledger, includes: (node: NodeInfo) => boolean = ({ isReady }) => isReady) {
    this.#ledger = ledger;
    this.#includes = includes;
  }

  of(levels: readonly string[]): DomainTree {
    if (this.#version !== this.#ledger.nodesVersion || this.#trees.size > MAX_CACHED) this.#trees.clear();
    this.#version = this.#ledger.nodesVersion;
    const key = domainKey(levels);
    const tree = this.#trees.get(key) ?? new DomainTree(this.#ledger.nodes.filter(this.#includes), levels);
    this.#trees.set(key, tree);
    return tree;
  }

  nodesAt({ levels, values }: Address): readonly number[] {
    return this.of(levels).find(values)?.nodes ?? [];
  }
}

/** Undefined if a label is missing. */
export function valuesAt(labels: Labels | undefined, levels: readonly string[]): string[] | undefined {
  const values = levels.map((level) => own(labels, level));
  return values.every((value) => value !== undefined) ? values : undefined;
}

/** A space sorts before anything that a label can hold, so a domain's keys stay together. */
export function domainKey(values: readonly string[]): string {
  return values.map((value) => `${value} `).join('');
}

/** The domains at a depth below this one, or itself if it is that deep. */
export function domainsAt(domain: Domain, depth: number): Domain[] {
  return domain.depth >= depth ? [domain] : domain.children.flatMap((child) => domainsAt(child, depth));
}

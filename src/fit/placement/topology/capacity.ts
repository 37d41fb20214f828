import type { View } from '../../filters/filter.ts';
import type { Probe } from '../../filters/probe.ts';
import type { Domain, DomainTree } from '../../ledger/domains.ts';
import type { TopologyRule } from '../../model/shape.ts';
import type { Task } from '../../model/task.ts';
import { capacitiesOf } from '../open-set.ts';

/** Pods that must stay within one domain, and its nodes in the order in which they are best filled. */
export interface Share {
  readonly count: number;
  readonly nodes: readonly number[];
}

/** An upper bound on the pods of one pod set that each domain can take, in whole slices. */
export class Capacity {
  readonly #rule: TopologyRule;
  readonly #ofNode: Float64Array;
  readonly #ofDomain: Float64Array;
  /** The same without the nodes that are a last resort, if any of those has room. */
  readonly #preferred: Capacity | undefined;

  /** `ofNode` is the bound for each node, by index. */
  constructor(tree: DomainTree, rule: TopologyRule, ofNode: Float64Array, lastResorts: readonly number[] = []) {
    this.#rule = rule;
    this.#ofNode = ofNode;
    this.#ofDomain = new Float64Array(tree.size);
    this.#add(tree.root);
    if (lastResorts.length === 0) return;
    const others = ofNode.slice();
    for (const node of lastResorts) others[node] = 0;
    this.#preferred = new Capacity(tree, rule, others);
  }

  static *of({ ledger, room }: View, tree: DomainTree, probe: Probe): Task<Capacity> {
    const { filters, eligible, resources, request } = probe;
    const ofNode = new Float64Array(ledger.nodes.length);
    if (filters.rules.length === 0) for (const node of eligible) ofNode[node] = resources.capacity(node);
    else for (const [{ index }, pods] of (yield* capacitiesOf(probe)).capacity) ofNode[index] = pods;
    const lastResorts = [...room.lastResorts].filter((node) => ofNode[node]);
    ledger.budget.count(eligible.length * resources.work + (lastResorts.length > 0 ? 4 : 2) * tree.size);
    return new Capacity(tree, request.topology as TopologyRule, ofNode, lastResorts);
  }

  of({ id }: Domain): number {
    return this.#ofDomain[id] as number;
  }

  ofNode(index: number): number {
    return this.#ofNode[index] ?? 0;
  }

  /** Whether a domain that holds this many pods does so only with nodes that are a last resort. */
  needsLastResort(domain: Domain, count: number): boolean {
    return this.#preferred !== undefined && this.#preferred.of(domain) < count;
  }

  /** Divides pods among the domains of the narrowest slices. The domain must hold them. */
  shares(domain: Domain, count: number): Share[] {
    if (domain.depth >= (this.#rule.slices.at(-1)?.depth ?? 0)) return [{ count, nodes: this.order(domain, count) }];
    return fewest(domain.children, (child) => this.of(child), count).flatMap(([child, pods]) =>
      this.shares(child, pods),
    );
  }

  /** The nodes that this many pods would fill, in as few domains as will do at each level, and then the others. */
  order(domain: Domain, count: number): number[] {
    const best = (this.needsLastResort(domain, count) ? this : (this.#preferred ?? this)).#fill(domain, count);
    return [...new Set([...best, ...domain.nodes.filter((node) => this.ofNode(node) > 0)])];
  }

  #fill({ children, nodes }: Domain, count: number): number[] {
    if (children.length === 0) return fewest(nodes, (node) => this.ofNode(node), count).map(([node]) => node);
    return fewest(children, (child) => this.of(child), count).flatMap(([child, pods]) => this.#fill(child, pods));
  }

  #add(domain: Domain): number {
    let pods = 0;
    for (const child of domain.children) pods += this.#add(child);
    if (domain.children.length === 0) for (const node of domain.nodes) pods += this.ofNode(node);
    for (const { depth, size } of this.#rule.slices) if (depth === domain.depth) pods -= pods % size;
    this.#ofDomain[domain.id] = pods;
    return pods;
  }
}

/** The roomiest are taken whole until the rest fits one, and that goes to the tightest which holds it. */
function fewest<T>(items: readonly T[], roomOf: (item: T) => number, count: number): [item: T, pods: number][] {
  const roomiest = items.filter((item) => roomOf(item) > 0).sort((a, b) => roomOf(b) - roomOf(a));
  const taken: [T, number][] = [];
  let left = count;
  for (const [index, item] of roomiest.entries()) {
    if (roomOf(item) >= left) {
      const holders = roomiest.slice(index).filter((other) => roomOf(other) >= left);
      const least = roomOf(holders.at(-1) as T);
      return [...taken, [holders.find((other) => roomOf(other) === least) as T, left]];
    }
    taken.push([item, roomOf(item)]);
    left -= roomOf(item);
  }
  return taken;
}

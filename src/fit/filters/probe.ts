import type { NodeInfo } from '../ledger/ledger.ts';
import type { PodSetRequest, PodShape } from '../model/shape.ts';
import { byPredicate, type Objection, type Predicate, type Tally } from '../model/verdict.ts';
import type { FilterFactory, NodeFilter, View } from './filter.ts';
import { AFTER_RESOURCES, BEFORE_RESOURCES } from './predicates/index.ts';
import { NodeResources } from './predicates/node-resources.ts';
import type { Site } from './sites.ts';

/** Stands in for the preparing of a filter. */
export type Preparer = (factory: FilterFactory) => NodeFilter | undefined;

/** Every filter, prepared once for a pod set so that each node is cheap to test. */
export class Probe {
  readonly request: PodSetRequest;
  readonly site: Site;
  /** The indexes of the site's nodes that are in its domain. */
  readonly eligible: Int32Array;
  /** Whether they are to be filled in that order, and not the fullest first. */
  readonly isOrdered: boolean;
  readonly resources: NodeResources;
  /** The filters besides site and resources that have something to check. For most pods there is none. */
  readonly rules: readonly NodeFilter[];
  readonly #view: View;
  readonly #inOrder: readonly NodeFilter[];
  readonly #prepared: (NodeFilter | undefined)[] = [];
  #inDomain: Set<number> | undefined;

  constructor(
    view: View,
    request: PodSetRequest,
    gang: readonly PodShape[],
    preparer: Preparer = (factory) => factory(request.shape, view, gang),
    ordered?: readonly number[],
  ) {
    const { shape } = request;
    const prepare = (factories: readonly FilterFactory[]): NodeFilter[] => {
      const filters = factories.map(preparer);
      this.#prepared.push(...filters);
      return filters.filter((filter) => filter !== undefined);
    };
    const before = prepare(BEFORE_RESOURCES);
    const after = prepare(AFTER_RESOURCES);
    this.request = request;
    this.site = view.sites.of(shape.spec);
    const { topology, within = topology && { levels: topology.levels, values: [] } } = request;
    const nodes = ordered ?? (within && view.domains.nodesAt(within));
    const isOfSite = (index: number): boolean => this.site.admits(view.ledger.nodes[index] as NodeInfo);
    this.eligible = nodes ? Int32Array.from(nodes.filter(isOfSite)) : this.site.eligible;
    this.isOrdered = ordered !== undefined;
    this.resources = new NodeResources(shape, view);
    this.rules = before.concat(after);
    this.#view = view;
    this.#inOrder = [...before, this.resources, ...after];
  }

  /** Some of the pods on some of the nodes. The filters are shared, so each part sees the others' pods. */
  narrowed(nodes: readonly number[], count = this.request.count): Probe {
    const { name, shape } = this.request;
    return this.alike({ name, shape, count }, nodes);
  }

  /** For other pods of the same shape, under the same filters. */
  alike(request: PodSetRequest, ordered?: readonly number[]): Probe {
    const filters = this.#prepared.values();
    return new Probe(this.#view, request, [], () => filters.next().value, ordered);
  }

  /** Whether no filter that reads the node alone refuses it. */
  mayUse(node: NodeInfo): boolean {
    if (this.eligible === this.site.eligible) return this.site.admits(node);
    this.#inDomain ??= new Set(this.eligible);
    return this.#inDomain.has(node.index);
  }

  /** Whether a node of the site takes one more pod. */
  accepts(node: NodeInfo): boolean {
    return this.resources.hasRoom(node.index) && this.rules.every((rule) => !rule.test(node));
  }

  dependsOn(shape: PodShape): boolean {
    return this.rules.some((rule) => rule.dependsOn?.(shape));
  }

  objection(node: NodeInfo): Objection | undefined {
    const predicate = this.site.objection(node);
    if (predicate) return { predicate, causes: [] };
    if (!this.mayUse(node)) return outside(this.request);
    for (const filter of this.#inOrder) {
      const causes = filter.test(node);
      if (causes) return { predicate: filter.predicate, causes };
    }
    return undefined;
  }

  /** Counts the nodes that each predicate refuses.  */
  tally(): Tally[] {
    const counts = new Map<Predicate, { nodes: number; causes: Set<string> }>();
    for (const node of this.#view.ledger.nodes) {
      const objection = node.present ? this.objection(node) : undefined;
      if (!objection) continue;
      const count = counts.get(objection.predicate) ?? { nodes: 0, causes: new Set() };
      counts.set(objection.predicate, count);
      count.nodes++;
      for (const cause of objection.causes) count.causes.add(cause);
    }
    return [...counts]
      .map(([predicate, { nodes, causes }]) => ({ predicate, nodes, causes: [...causes].sort() }))
      .sort(byPredicate);
  }
}

/** What is said of a node of the site that is not eligible. */
export function outside({ within }: PodSetRequest): Objection {
  return {
    predicate: 'Topology',
    causes: [within?.values.length ? 'in another domain' : "not Ready, or lacks a level's label"],
  };
}

export function probesFor(view: View, gang: readonly PodSetRequest[]): Probe[] {
  const shapes = gang.map(({ shape }) => shape);
  // An assigned pod set comes as one request for each domain, and preparing the filters for each would be slow.
  const firsts = new Map<PodShape, Probe>();
  return gang.map((request) => {
    if (!request.within || request.topology) return new Probe(view, request, shapes);
    const probe = firsts.get(request.shape)?.alike(request) ?? new Probe(view, request, shapes);
    firsts.set(request.shape, probe);
    return probe;
  });
}

/** The one probe of a gang whose pods are all alike and independent of each other, wherever they would prefer to be. */
export function soleAlike(probes: readonly Probe[]): Probe | undefined {
  const [first] = probes;
  if (!first || probes.length > 1 || first.rules.length > 0 || first.request.count === 0) return undefined;
  const { topology } = first.request;
  return topology?.mode === 'required' || topology?.slices.length ? undefined : first;
}

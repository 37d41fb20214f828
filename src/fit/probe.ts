import type { FilterFactory, NodeFilter, View } from './filter.ts';
import type { NodeInfo } from './ledger.ts';
import { AFTER_RESOURCES, BEFORE_RESOURCES } from './predicates/index.ts';
import { NodeResources } from './predicates/node-resources.ts';
import type { PodSetRequest, PodShape } from './shape.ts';
import type { Site } from './sites.ts';
import { byPredicate, type Objection, type Predicate, type Tally } from './verdict.ts';

/** Stands in for the preparing of a filter. */
export type Preparer = (factory: FilterFactory) => NodeFilter | undefined;

/** Every filter, prepared once for a pod set so that each node is cheap to test. */
export class Probe {
  readonly request: PodSetRequest;
  readonly site: Site;
  readonly resources: NodeResources;
  /** The filters besides site and resources that have something to check. For most pods there is none. */
  readonly rules: readonly NodeFilter[];
  readonly #view: View;
  readonly #inOrder: readonly NodeFilter[];

  constructor(
    view: View,
    request: PodSetRequest,
    gang: readonly PodShape[],
    preparer: Preparer = (factory) => factory(request.shape, view, gang),
  ) {
    const { shape } = request;
    const prepare = (factories: readonly FilterFactory[]): NodeFilter[] =>
      factories.map(preparer).filter((filter) => filter !== undefined);
    const before = prepare(BEFORE_RESOURCES);
    const after = prepare(AFTER_RESOURCES);
    this.request = request;
    this.site = view.sites.of(shape.spec);
    this.resources = new NodeResources(shape, view);
    this.rules = before.concat(after);
    this.#view = view;
    this.#inOrder = [...before, this.resources, ...after];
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

export function probesFor(view: View, gang: readonly PodSetRequest[]): Probe[] {
  const shapes = gang.map(({ shape }) => shape);
  return gang.map((request) => new Probe(view, request, shapes));
}

/** The one probe of a gang whose pods are all alike and independent of each other. */
export function soleAlike(probes: readonly Probe[]): Probe | undefined {
  const [first] = probes;
  return first && probes.length === 1 && first.rules.length === 0 && first.request.count > 0 ? first : undefined;
}

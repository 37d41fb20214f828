import type { NodeInfo } from '../ledger/ledger.ts';
import { RoomScan } from '../ledger/room-scan.ts';
import type { PodSetRequest, PodShape } from '../model/shape.ts';
import { atOnce, Pace, type Task } from '../model/task.ts';
import { byPredicate, type Objection, type Predicate, type Tally } from '../model/verdict.ts';
import type { View } from './filter.ts';
import { type FilterMaker, Filters } from './filters.ts';
import type { NodeResources } from './predicates/node-resources.ts';
import type { Site } from './sites.ts';

/** Up to this many nodes, a list is searched instead of indexed. */
const FEW_NODES = 64;

/** The work of making a probe, and of noting why one node refuses it. */
const CREATE_WORK = 30;
const OBJECTION_WORK = 12;

/** Some alike pods, with the nodes that they may use and the filters that judge those. */
export class Probe {
  readonly request: PodSetRequest;
  /** The probes of one shape share theirs, so each sees the others' pods. */
  readonly filters: Filters;
  /** The indexes of the site's nodes that are in its domain. */
  readonly eligible: Int32Array;
  /** Whether they are to be filled in that order, and not the fullest first. */
  readonly isOrdered: boolean;
  /** Whether the gang has no other pods of the shape. */
  readonly isAll: boolean;
  readonly #view: View;
  readonly #isConfined: boolean;
  #whole: Probe = this;
  #inDomain: Uint8Array | undefined;

  constructor(view: View, request: PodSetRequest, filters: Filters, isAll = true, ordered?: Int32Array) {
    const { site } = filters;
    const { topology, within = topology && { levels: topology.levels, values: [] } } = request;
    this.request = request;
    this.filters = filters;
    this.eligible = ordered ?? (within ? ofSite(view, site, view.domains.nodesAt(within)) : site.eligible);
    this.isOrdered = ordered !== undefined;
    this.isAll = isAll;
    this.#view = view;
    this.#isConfined = this.isOrdered || within !== undefined;
    view.ledger.budget.count(CREATE_WORK);
  }

  get resources(): NodeResources {
    return this.filters.resources;
  }

  /** The room of its nodes in the ledger, until that changes. */
  scan(): RoomScan {
    return new RoomScan(this.#view, this.request.shape.requests, this.eligible);
  }

  /** Some of the pods on some of the nodes, which are to be filled in this order. */
  narrowed(nodes: ArrayLike<number>, count = this.request.count, only?: (index: number) => boolean): Probe {
    const { name, shape } = this.request;
    const ordered = ofSite(this.#view, this.filters.site, nodes, only);
    const isAll = this.isAll && count >= this.request.count;
    const part = new Probe(this.#view, { name, shape, count }, this.filters, isAll, ordered);
    part.#whole = this.#whole;
    return part;
  }

  /** The probe that it was narrowed from, or else itself. */
  get whole(): Probe {
    return this.#whole;
  }

  /** Whether no filter that reads the node alone refuses it. */
  mayUse(node: NodeInfo): boolean {
    if (!this.#isConfined) return this.filters.site.admits(node);
    if (this.eligible.length <= FEW_NODES) return this.eligible.includes(node.index);
    if (!this.#inDomain) {
      this.#inDomain = new Uint8Array(this.#view.ledger.nodes.length);
      for (const index of this.eligible) this.#inDomain[index] = 1;
      this.#view.ledger.budget.count(CREATE_WORK + (this.eligible.length >> 2));
    }
    return this.#inDomain[node.index] === 1;
  }

  /** The filters must be prepared. */
  objection(node: NodeInfo): Objection | undefined {
    const predicate = this.filters.site.objection(node);
    if (predicate) return { predicate, causes: [] };
    return this.mayUse(node) ? this.filters.objection(node) : outside(this.request);
  }

  /** Counts the nodes that each predicate refuses. The filters must be prepared. */
  *tally(): Task<Tally[]> {
    const { nodes, budget } = this.#view.ledger;
    const pace = new Pace(budget);
    const counts = new Map<Predicate, { nodes: number; causes: Set<string> }>();
    for (const node of nodes) {
      const objection = node.present ? this.objection(node) : undefined;
      if (pace.after(OBJECTION_WORK + 3 * this.filters.work)) yield;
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

function ofSite({ ledger }: View, site: Site, nodes: ArrayLike<number>, only?: (index: number) => boolean): Int32Array {
  const kept = new Int32Array(nodes.length);
  let length = 0;
  for (let position = 0; position < nodes.length; position++) {
    const index = nodes[position] as number;
    if (site.admits(ledger.nodes[index] as NodeInfo) && (!only || only(index))) kept[length++] = index;
  }
  ledger.budget.count(nodes.length);
  return length < kept.length ? kept.slice(0, length) : kept;
}

/** What is said of a node of the site that is not eligible. */
export function outside({ within }: PodSetRequest): Objection {
  return {
    predicate: 'Topology',
    causes: [within?.values.length ? 'in another domain' : "not Ready, or lacks a level's label"],
  };
}

/** For pods that are a gang by themselves. */
export function probeFor(view: View, request: PodSetRequest, make?: FilterMaker): Probe {
  return new Probe(view, request, new Filters(view, request.shape, [request.shape], make));
}

/** As `probeFor`, with the rules ready for use. */
export function preparedProbe(view: View, request: PodSetRequest, make?: FilterMaker): Probe {
  const probe = probeFor(view, request, make);
  if (probe.filters.rules.length > 0) atOnce(view.ledger.budget, probe.filters.prepare());
  return probe;
}

/** An assigned pod set comes as one request for each domain, so a gang may have thousands that share a shape. */
export function* makeProbes(view: View, gang: readonly PodSetRequest[], make?: FilterMaker): Task<Probe[]> {
  const byShape = Map.groupBy(gang, ({ shape }) => shape);
  const shapes = [...byShape.keys()];
  const made = new Map<PodShape, Filters>();
  const pace = new Pace(view.ledger.budget);
  const probes: Probe[] = [];
  for (const request of gang) {
    const { shape } = request;
    const filters = made.get(shape) ?? new Filters(view, shape, shapes, make);
    made.set(shape, filters);
    probes.push(new Probe(view, request, filters, byShape.get(shape)?.length === 1));
    if (pace.after(0)) yield;
  }
  return probes;
}

export function probesFor(view: View, gang: readonly PodSetRequest[]): Probe[] {
  return atOnce(view.ledger.budget, makeProbes(view, gang)) as Probe[];
}

/** The one probe of a gang whose pods are all alike and independent of each other, wherever they would prefer to be. */
export function soleAlike(probes: readonly Probe[]): Probe | undefined {
  const [first] = probes;
  if (!first || probes.length > 1 || first.filters.rules.length > 0 || first.request.count === 0) return undefined;
  const { topology } = first.request;
  return topology?.mode === 'required' || topology?.slices.length ? undefined : first;
}

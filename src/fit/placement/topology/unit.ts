import type { View } from '../../filters/filter.ts';
import type { Probe } from '../../filters/probe.ts';
import { type Domain, type DomainTree, domainsAt } from '../../ledger/domains.ts';
import type { TopologyRule } from '../../model/shape.ts';
import type { Task } from '../../model/task.ts';
import { Capacity } from './capacity.ts';

/** The work for each node of a domain of ordering its nodes. */
const ORDER_WORK = 12;

/** A pod set that is placed by topology, or two of a group. It knows the room that there was when it was made. */
export class Unit {
  /** The one with the most pods first. */
  readonly probes: readonly [Probe, ...Probe[]];
  readonly rule: TopologyRule;
  readonly tree: DomainTree;
  readonly #view: View;
  readonly #capacities: readonly [Capacity, ...Capacity[]];

  constructor(view: View, probes: Unit['probes'], tree: DomainTree, capacities: readonly Capacity[]) {
    this.probes = probes;
    this.rule = probes[0].request.topology as TopologyRule;
    this.tree = tree;
    this.#view = view;
    this.#capacities = capacities as [Capacity];
  }

  /** The filters must be prepared. */
  static *of(view: View, probes: readonly Probe[]): Task<Unit> {
    const sorted = probes.toSorted((a, b) => b.request.count - a.request.count) as [Probe];
    const tree = view.domains.of((sorted[0].request.topology as TopologyRule).levels);
    const capacities: Capacity[] = [];
    for (const probe of sorted) capacities.push(yield* Capacity.of(view, tree, probe));
    return new Unit(view, sorted, tree, capacities);
  }

  /** The most pods of the larger pod set that a domain which it may use could take. */
  get roomiest(): number {
    const domains = this.#domainsAt(this.rule.mode === 'required' ? this.rule.depth : 0);
    return domains.reduce((most, domain) => Math.max(most, this.#capacities[0].of(domain)), 0);
  }

  /** Whether only its short last slice, for which a whole one's room is sought, may be what finds no room. */
  get mayFitUnrounded(): boolean {
    const [main] = this.probes;
    const size = this.rule.slices[0]?.size ?? 1;
    return podsOf(main) > main.request.count && this.roomiest >= podsOf(main) - size;
  }

  /** The domains that may hold it: tightest first, and those that need a node of last resort last. A preference widens level by level. */
  *domains(): Generator<Domain> {
    const { mode, depth: deepest } = this.rule;
    const [main] = this.#capacities;
    const pods = podsOf(this.probes[0]);
    const rank = (domain: Domain): number => Number(main.needsLastResort(domain, pods));
    for (let depth = deepest; depth >= (mode === 'required' ? deepest : 0); depth--) {
      const holders = this.#domainsAt(depth).filter((domain) =>
        this.probes.every((probe, index) => (this.#capacities[index] as Capacity).of(domain) >= podsOf(probe)),
      );
      this.#view.ledger.budget.count(2 * holders.length);
      yield* holders.sort((a, b) => rank(a) - rank(b) || main.of(a) - main.of(b));
    }
  }

  /** Its pods, narrowed to the nodes of a domain that may hold them. */
  partsIn(domain: Domain): Probe[] {
    const [main, ...others] = this.probes;
    const [capacity] = this.#capacities;
    this.#view.ledger.budget.count(ORDER_WORK * domain.nodes.length);
    if (this.rule.slices.length > 0) {
      const shares = capacity.shares(domain, podsOf(main));
      return shares.map(({ nodes, count }) => main.narrowed(nodes, count));
    }
    const worth = others.reduce((sum, other) => sum + displaces(other, main), main.request.count);
    const best =
      this.rule.mode === 'unconstrained'
        ? this.#fullestFirst(domain)
        : capacity.order(domain, Math.min(worth, capacity.of(domain)));
    return this.probes.map((probe) => probe.narrowed(probe === main ? best : [...new Set([...best, ...domain.nodes])]));
  }

  #domainsAt(depth: number): Domain[] {
    const start = this.tree.find(this.probes[0].request.within?.values ?? []);
    const domains = start ? domainsAt(start, depth) : [];
    this.#view.ledger.budget.count(5 * domains.length);
    return domains;
  }

  /** The tightest node that holds all the pods comes first, if there is one. Equal nodes keep the order of the tree. */
  #fullestFirst(domain: Domain): number[] {
    const [capacity] = this.#capacities;
    const { slack, lastResorts } = this.#view.room;
    const compare = (a: number, b: number): number => (slack[a] as number) - (slack[b] as number);
    const roomy = domain.nodes.filter((node) => capacity.ofNode(node) > 0);
    const { count } = this.probes[0].request;
    const mayUseAny = capacity.needsLastResort(domain, count);
    const whole = roomy.filter((node) => capacity.ofNode(node) >= count && (mayUseAny || !lastResorts.has(node)));
    if (whole.length === 0) return roomy.sort(compare);
    const best = whole.reduce((least, node) => (compare(node, least) < 0 ? node : least));
    return [best, ...roomy.filter((node) => node !== best)];
  }
}

/** A last slice that is short takes the room of a whole one. */
function podsOf({ request: { count, topology } }: Probe): number {
  const size = topology?.slices[0]?.size ?? 1;
  return Math.ceil(count / size) * size;
}

/** How many workers' room a leader takes at least. It only guides which nodes are filled first. */
function displaces(leader: Probe, workers: Probe): number {
  const shares = [...workers.request.shape.requests]
    .filter(([resource]) => resource !== 'pods')
    .map(([resource, amount]) => Math.floor((leader.request.shape.requests.get(resource) ?? 0) / amount));
  return leader.request.count * Math.max(0, ...shares);
}

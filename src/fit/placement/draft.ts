import type { NodeFilter, View } from '../filters/filter.ts';
import type { Probe } from '../filters/probe.ts';
import type { NodeInfo, Occupant } from '../ledger/ledger.ts';
import type { Placement } from '../model/shape.ts';
import { inOrder, withRoom } from './packing.ts';

/** One pod set of a placement in the making. */
export interface OpenSet {
  readonly probe: Probe;
  /** The nodes that could take one of its pods in some order of placing, tightest first. */
  readonly candidates: NodeInfo[];
  /** For each candidate, an upper bound on the pods that it and all later ones can take. */
  readonly capacityFrom: number[];
  /** An upper bound on the pods that can be placed at all. */
  readonly limit: number;
  /** The position in `candidates` of each pod placed so far. */
  readonly placed: number[];
}

/** A gang's placement in the making. Its pods are really in the ledger until `undo` or `discard` takes them out. */
export class Draft {
  /** In the gang's order. */
  readonly sets: readonly OpenSet[];
  readonly #view: View;
  readonly #trail: { set: OpenSet; node: NodeInfo; occupant: Occupant }[] = [];
  readonly #pods: number;
  /** Parts of one pod set share theirs. */
  readonly #rules: ReadonlySet<NodeFilter>;

  constructor(view: View, probes: readonly Probe[]) {
    this.#view = view;
    this.#rules = new Set(probes.flatMap(({ rules }) => rules));
    this.sets = probes.map((probe) => open(view, probe, probes));
    this.#pods = probes.reduce((sum, { request }) => sum + request.count, 0);
  }

  get isComplete(): boolean {
    return this.#trail.length === this.#pods;
  }

  /** Whether some pod set could not be placed even with the nodes to itself. */
  get isHopeless(): boolean {
    return this.sets.some((set) => set.limit < set.probe.request.count);
  }

  placement(): Placement {
    return this.sets.map((set) => set.placed.map((position) => (set.candidates[position] as NodeInfo).name));
  }

  put(set: OpenSet, position: number): void {
    const node = set.candidates[position] as NodeInfo;
    // Permanent, so that the gang's own pods count in the emptied view too.
    const occupant = { node: node.name, shape: set.probe.request.shape, permanent: true };
    this.#view.ledger.add(occupant);
    this.#trail.push({ set, node, occupant });
    set.placed.push(position);
    this.#track(occupant, node, 1);
  }

  undo(): void {
    const last = this.#trail.pop();
    if (!last) return;
    this.#view.ledger.remove(last.occupant);
    last.set.placed.pop();
    this.#track(last.occupant, last.node, -1);
  }

  discard(): void {
    while (this.#trail.length > 0) this.undo();
  }

  /** Places what it can without going back on any choice. Returns the first pod set left incomplete. */
  fill(order: readonly OpenSet[]): OpenSet | undefined {
    // Where order matters, a pod that was refused may be accepted once others are in place.
    const repeats =
      this.#rules.size > 0 &&
      order.some(({ probe }) => order.some((other) => probe.dependsOn(other.probe.request.shape)));
    let before: number;
    do {
      before = this.#trail.length;
      for (const set of order) this.#sweep(set);
    } while (repeats && !this.isComplete && this.#trail.length > before);
    return order.find((set) => remaining(set) > 0);
  }

  #sweep(set: OpenSet): void {
    for (let position = 0; position < set.candidates.length && remaining(set) > 0; ) {
      if (set.probe.accepts(set.candidates[position] as NodeInfo)) this.put(set, position);
      else position++;
    }
  }

  #track({ shape }: Occupant, node: NodeInfo, change: 1 | -1): void {
    for (const rule of this.#rules) rule.track?.(shape, node, change);
  }

  /** Whether the pod sets together ask for more than there is. Nothing may be placed yet. */
  get exceedsRoom(): boolean {
    const resources = new Set(this.sets.flatMap(({ probe }) => [...probe.request.shape.requests.keys()]));
    return resources.values().some((resource) => this.#exceeds(resource));
  }

  /** The pods must fit the total, and those that ask for some size or more must each find a piece of that size. */
  #exceeds(resource: string): boolean {
    const column = this.#view.room.column(resource);
    const sizeOf = ({ probe }: OpenSet): number => probe.request.shape.requests.get(resource) ?? 0;
    const exceeds = (least: number, worth: (amount: number) => number): boolean => {
      const askers = this.sets.filter((set) => sizeOf(set) >= least);
      let balance = 0;
      for (const { index } of new Set(askers.flatMap((set) => set.candidates))) balance += worth(column?.[index] ?? 0);
      for (const set of askers) balance -= set.probe.request.count * worth(sizeOf(set));
      return balance < 0;
    };
    const sizes = [...new Set(this.sets.map(sizeOf))].filter((size) => size > 0);
    return (
      exceeds(Math.min(...sizes), (amount) => amount) ||
      sizes.some((size) => exceeds(size, (amount) => Math.floor(amount / size)))
    );
  }
}

export function remaining({ probe, placed }: OpenSet): number {
  return probe.request.count - placed.length;
}

/** Upper bounds on a pod set's pods: for each node, and as each rule sees it for all together. */
export function capacitiesOf(
  view: View,
  probe: Probe,
  gang: readonly Probe[],
): { usable: NodeInfo[]; capacity: Map<NodeInfo, number>; limits: number[] } {
  const settled = probe.rules.filter((rule) => !gang.some(({ request }) => rule.dependsOn?.(request.shape)));
  const usable = withRoom(view, probe).filter((node) => settled.every((rule) => !rule.test(node)));
  const capacity = new Map(usable.map((node) => [node, probe.resources.capacity(node.index)]));
  // Twice over, since what one rule takes from a node's capacity can tighten the bound of another.
  const limits = [...probe.rules, ...probe.rules].map(
    (rule) => rule.limit?.(capacity, probe.request.count) ?? Number.POSITIVE_INFINITY,
  );
  return { usable, capacity, limits };
}

function open(view: View, probe: Probe, gang: readonly Probe[]): OpenSet {
  const { usable, capacity, limits } = capacitiesOf(view, probe, gang);
  // Where a limit already refutes the pod set, every usable node stays, to show how far placing gets.
  const isRefuted = Math.min(...limits) < probe.request.count;
  const candidates = inOrder(
    view,
    probe,
    usable.filter((node) => isRefuted || capacity.has(node)),
  );
  const capacityFrom = new Array<number>(candidates.length);
  let total = 0;
  for (let position = candidates.length - 1; position >= 0; position--) {
    total += capacity.get(candidates[position] as NodeInfo) ?? 0;
    capacityFrom[position] = total;
  }
  return { probe, candidates, capacityFrom, limit: Math.min(total, ...limits), placed: [] };
}

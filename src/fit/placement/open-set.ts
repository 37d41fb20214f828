import type { View } from '../filters/filter.ts';
import type { Probe } from '../filters/probe.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import type { Task } from '../model/task.ts';
import { inOrder } from './packing.ts';

/** The work of one rule's look at one node's capacity, besides what the rule counts for itself. */
const LIMIT_WORK = 2;

/** One pod set of a placement in the making, or a part of one. */
export interface OpenSet {
  readonly probe: Probe;
  /** Its position among the sets of its draft. */
  readonly part: number;
  /** The indexes of the nodes to try, in order. */
  candidates: ArrayLike<number>;
  /** The number of pods placed so far. */
  placed: number;
  /** If set, it takes no more than so many further pods to each node. */
  allowance?: Map<NodeInfo, number>;
}

/** Its candidates are the nodes that could take one of its pods in some order of placing, tightest first. */
export interface BoundedSet extends OpenSet {
  /** For each candidate, an upper bound on the pods that it and all later ones can take. */
  readonly capacityFrom: readonly number[];
  /** An upper bound on the pods that can be placed at all. */
  readonly limit: number;
}

export function remaining({ probe, placed }: OpenSet): number {
  return probe.request.count - placed;
}

/** Whether it could not be placed even with the nodes to itself. */
export function isHopeless({ probe, limit }: BoundedSet): boolean {
  return limit < probe.request.count;
}

interface Capacities {
  /** The nodes that have room for a pod and that no settled rule refuses. */
  readonly usable: NodeInfo[];
  /** An upper bound for each node that a complete placement could use. */
  readonly capacity: Map<NodeInfo, number>;
  /** The least of the rules' upper bounds for all nodes together. */
  readonly limit: number;
}

export function* capacitiesOf({ filters, eligible, request, isAll }: Probe): Task<Capacities> {
  const capacity = yield* filters.capacities(eligible);
  const usable = [...capacity.keys()];
  let limit = Infinity;
  // Twice over, since what one rule takes from a node's capacity can tighten the bound of another.
  for (const rule of filters.rules.length > 1 ? [...filters.rules, ...filters.rules] : filters.rules) {
    limit = Math.min(limit, rule.limit?.(capacity, request.count, isAll) ?? Infinity);
    if (capacity.size > 100) yield;
  }
  return { usable, capacity, limit };
}

/** The filters must be prepared. */
export function* bounded(view: View, probe: Probe, part: number): Task<BoundedSet> {
  const { usable, capacity, limit } = yield* capacitiesOf(probe);
  // Where a limit already refutes the pod set, every usable node stays, to show how far placing gets.
  const isRefuted = limit < probe.request.count;
  const nodes = inOrder(view, probe, isRefuted ? usable : [...capacity.keys()]);
  view.ledger.budget.count(LIMIT_WORK * usable.length * (1 + probe.filters.rules.length));
  const capacityFrom = new Array<number>(nodes.length);
  let total = 0;
  for (let position = nodes.length - 1; position >= 0; position--) {
    total += capacity.get(nodes[position] as NodeInfo) ?? 0;
    capacityFrom[position] = total;
  }
  const candidates = nodes.map(({ index }) => index);
  return { probe, part, candidates, placed: 0, capacityFrom, limit: Math.min(total, limit) };
}

/** The fewer of a set's pods the nodes could hold, the larger or choosier each of them is. */
export function largestFirst(sets: readonly BoundedSet[]): BoundedSet[] {
  return sets.toSorted((a, b) => a.limit - b.limit);
}

export function scarcestFirst(sets: readonly BoundedSet[]): BoundedSet[] {
  const spare = ({ limit, probe }: BoundedSet): number => limit / Math.max(1, probe.request.count);
  return sets.toSorted((a, b) => spare(a) - spare(b));
}

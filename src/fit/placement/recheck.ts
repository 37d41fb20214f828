/** Checks placements that were found earlier against the ledger as it is. A check must see one state, so it cannot pause. */
import type { View } from '../filters/filter.ts';
import type { FilterMaker } from '../filters/filters.ts';
import type { Probe } from '../filters/probe.ts';
import type { NodeInfo, Occupant } from '../ledger/ledger.ts';
import { WORK_PER_MS } from '../model/budget.ts';
import type { PodSetRequest } from '../model/shape.ts';
import { atOnce, Pace, type Task } from '../model/task.ts';
import { Draft } from './draft.ts';
import { type OpenSet, remaining } from './open-set.ts';
import { inOrder, withRoom } from './packing.ts';
import type { Move, Plan } from './plan.ts';
import { Question } from './question.ts';

/** A check that would take more than this fails. */
const MOST_WORK = 50 * WORK_PER_MS;

/** Keeps the moves that still stand, and finds the other pods nodes in the same domains, as far as there are any. */
export function repair(view: View, gang: readonly PodSetRequest[], plan: Plan, make?: FilterMaker): Plan | undefined {
  const { ledger } = view;
  // A node that has changed may have left its domain.
  const isUnchanged = (index: number): boolean => (ledger.nodes[index] as NodeInfo).version <= plan.nodesVersion;
  const task = new Question(view, gang, make).task(function* (probes) {
    const draft = yield* Draft.of(view, probes);
    const areRulesMet =
      plan.premise !== undefined &&
      plan.premise === draft.premise &&
      (plan.nodesVersion === ledger.nodesVersion || plan.moves.every(({ node }) => isUnchanged(node.index)));
    if (areRulesMet && (yield* hasResources(view, gang, plan))) return plan;
    const parts = plan.parts.map(({ set, count, nodes }) => {
      const probe = probes[set] as Probe;
      return nodes ? probe.narrowed(nodes, count, isUnchanged) : probe;
    });
    const sets = draft.add(parts);
    yield* replay(draft, sets, plan.moves);
    const open = sets.filter((set) => remaining(set) > 0);
    for (const set of open) {
      set.candidates = inOrder(view, set.probe, withRoom(view, set.probe)).map(({ index }) => index);
      yield;
    }
    yield* draft.fill(open);
    return draft.plan;
  });
  return atOnce(ledger.budget, task, MOST_WORK);
}

/** Whether all these pods could be bound where they are put, in this order or one that a greedy pass finds. */
export function canBind(view: View, room: readonly Occupant[], make?: FilterMaker): boolean {
  const gang = gangOf(room);
  const parts = new Map(gang.map(({ shape }, part) => [shape, part]));
  const moves: Move[] = [];
  for (const { node: name, shape, pods = 1 } of room) {
    const node = view.ledger.node(name);
    if (!node) return false;
    moves.push({ part: parts.get(shape) as number, node, pods });
  }
  view.ledger.budget.count(6 * room.length);
  const task = new Question(view, gang, make).task(function* (probes) {
    const draft = yield* Draft.of(view, probes);
    const sets = draft.add(probes);
    const refused = yield* replay(draft, sets, moves);
    for (const [part, own] of Map.groupBy(refused, ({ part }) => part)) {
      const set = sets[part] as OpenSet;
      const allowance = new Map<NodeInfo, number>();
      for (const { node, pods } of own) allowance.set(node, (allowance.get(node) ?? 0) + pods);
      set.allowance = allowance;
      set.candidates = [...allowance.keys()].filter((node) => set.probe.mayUse(node)).map(({ index }) => index);
    }
    view.ledger.budget.count(4 * refused.length);
    return !(yield* draft.fill(sets.filter((set) => remaining(set) > 0)));
  });
  return atOnce(view.ledger.budget, task, MOST_WORK) ?? false;
}

/** A pod set for each shape. */
export function gangOf(room: readonly Occupant[]): PodSetRequest[] {
  return Array.from(
    Map.groupBy(room, ({ shape }) => shape),
    ([shape, occupants]) => ({
      name: '',
      shape,
      count: occupants.reduce((sum, { pods = 1 }) => sum + pods, 0),
    }),
  );
}

/** Whether the nodes have the resources for all the moves. */
function* hasResources({ ledger, room }: View, gang: readonly PodSetRequest[], { parts, moves }: Plan): Task<boolean> {
  const totalsOf = (amounts: readonly number[]): Float64Array => {
    const byNode = new Float64Array(ledger.nodes.length);
    for (const { part, node, pods } of moves)
      byNode[node.index] = (byNode[node.index] as number) + pods * (amounts[part] as number);
    ledger.budget.count(moves.length >> 1);
    return byNode;
  };
  const pods = totalsOf(parts.map(() => 1));
  for (const resource of new Set(gang.flatMap(({ shape }) => [...shape.requests.keys()]))) {
    const free = room.column(resource);
    const isWithin = (byNode: Float64Array, factor: number): boolean =>
      byNode.every((amount, index) => amount === 0 || amount * factor <= (free?.[index] ?? 0));
    const amounts = parts.map(({ set }) => gang[set]?.shape.requests.get(resource) ?? 0);
    ledger.budget.count(2 * parts.length + (pods.length >> 1));
    // Of most resources there would be enough even if every pod were the largest.
    if (
      !isWithin(
        pods,
        amounts.reduce((a, b) => Math.max(a, b), 0),
      ) &&
      !isWithin(totalsOf(amounts), 1)
    )
      return false;
    yield;
  }
  return true;
}

/** Makes the moves again, and returns what is refused of them. */
function* replay(draft: Draft, sets: readonly OpenSet[], moves: readonly Move[]): Task<Move[]> {
  const { ledger } = draft.view;
  const pace = new Pace(ledger.budget);
  const refused: Move[] = [];
  for (const move of moves) {
    const { node } = move;
    const set = sets[move.part] as OpenSet;
    let pods = move.pods;
    // A node that has left may have given its index to another.
    let isOpen = ledger.nodes[node.index] === node && set.probe.mayUse(node);
    while (isOpen && pods > 0) {
      const placed = draft.put(set, node, pods);
      pods -= placed;
      isOpen = placed > 0;
    }
    if (pods > 0) refused.push({ ...move, pods });
    if (pace.after(1)) yield;
  }
  return refused;
}

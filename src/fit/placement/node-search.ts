import type { Probe } from '../filters/probe.ts';
import type { Task } from '../model/task.ts';
import { backtrack } from './backtracking.ts';
import { exceedsRoom } from './bounds.ts';
import type { Draft } from './draft.ts';
import { isHopeless, largestFirst, type OpenSet, scarcestFirst } from './open-set.ts';
import type { SearchResult } from './plan.ts';

/**
 * Makes the draft anew with these pods, taking no notice of how close together they end up. It tries two greedy orders,
 * and then backtracks for so many tests of a node.
 */
export function* searchNodes(draft: Draft, probes: readonly Probe[], mostTests: number): Task<SearchResult['kind']> {
  yield* draft.drop();
  const sets = yield* draft.addBounded(probes, isHopeless);
  if (sets.some(isHopeless)) return 'impossible';
  const [largest, scarcest] = [largestFirst(sets), scarcestFirst(sets)];
  for (const order of scarcest.every((set, position) => set === largest[position]) ? [largest] : [largest, scarcest]) {
    if (!(yield* draft.fill(order))) return 'placed';
    yield* draft.unplace();
  }
  if (yield* exceedsRoom(draft.view, sets)) return 'impossible';
  const end = yield* backtrack(draft, largest, mostTests);
  return end === 'gaveUp' && (yield* inTurn(draft, largest)) ? 'placed' : end;
}

/** Bounds each set's room beside the earlier ones, so that pods with affinity to each other start where all have room. */
function* inTurn(draft: Draft, order: readonly OpenSet[]): Task<boolean> {
  if (order.length < 2 || !order.some(({ probe }) => probe.request.shape.spec.affinity?.podAffinity)) return false;
  yield* draft.drop();
  for (const { probe } of order) if (yield* draft.fill(yield* draft.addBounded([probe]))) return false;
  return true;
}

import type { NodeInfo } from '../ledger/ledger.ts';
import { type Draft, type OpenSet, remaining } from './draft.ts';

export type SearchEnd = 'placed' | 'impossible' | 'gaveUp';

/** Putting a pod on a node and taking it off again costs about as much as this many tests of a node. */
const MOVE_COST = 10;

interface Move {
  readonly set: OpenSet;
  readonly position: number;
}

/** Searches every placement, depth first, for at most `budget` tests of a node. On `placed` the draft is complete. */
export function backtrack(draft: Draft, order: readonly OpenSet[], budget: number): SearchEnd {
  const dependsOn = (set: OpenSet, other: OpenSet): boolean => set.probe.dependsOn(other.probe.request.shape);
  const isCoupled = order.some((set) => order.some((other) => other !== set && dependsOn(set, other)));
  const isOrdered = new Set(order.filter((set) => isCoupled || dependsOn(set, set)));
  const seen = new Set<string>();
  let work = 0;

  function* moves(): Generator<Move> {
    const unfinished = order.filter((set) => remaining(set) > 0);
    for (const set of isCoupled ? unfinished : unfinished.slice(0, 1)) {
      // Where order does not matter, alike pods take nodes in the candidates' order, so no placement is tried twice.
      const isFree = !isOrdered.has(set);
      for (let position = isFree ? (set.placed.at(-1) ?? 0) : 0; position < set.candidates.length; position++) {
        if (isFree && (set.capacityFrom[position] as number) < remaining(set)) break;
        work++;
        if (set.probe.accepts(set.candidates[position] as NodeInfo)) yield { set, position };
      }
    }
  }

  /** Where order matters, many orders lead to the same partial placement, and one visit is enough. */
  function isRevisit(): boolean {
    const state = order.map((set) => set.placed.toSorted((a, b) => a - b).join()).join(';');
    work += state.length;
    return seen.size === seen.add(state).size;
  }

  const stack = [moves()];
  while (!draft.isComplete) {
    const top = stack.at(-1);
    if (!top) return 'impossible';
    if (work > budget) return 'gaveUp';
    const { done, value: move } = top.next();
    if (done) {
      stack.pop();
      draft.undo();
      continue;
    }
    work += MOVE_COST;
    draft.put(move.set, move.position);
    if (isOrdered.has(move.set) && isRevisit()) draft.undo();
    else stack.push(moves());
  }
  return 'placed';
}

import type { Filters } from '../filters/filters.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import { Pace, type Task } from '../model/task.ts';
import type { Draft } from './draft.ts';
import { type BoundedSet, remaining } from './open-set.ts';
import type { SearchResult } from './plan.ts';

/** Putting a pod on a node and taking it off again takes about as long as this many tests of a node. */
const MOVE_TESTS = 10;

/** A set, with the position among its candidates of each pod placed so far. */
interface Cursor {
  readonly set: BoundedSet;
  readonly positions: number[];
  /** Whether the order matters in which its pods are placed. */
  readonly isOrdered: boolean;
}

/** The choice of the next pod and its node, as far as it has got. */
interface Frame {
  readonly cursors: readonly Cursor[];
  cursor: number;
  position: number;
}

/** Searches every placement, depth first, for at most so many tests of a node. On `placed` the draft is complete. */
export function* backtrack(draft: Draft, order: readonly BoundedSet[], mostTests: number): Task<SearchResult['kind']> {
  const { nodes, budget } = draft.view.ledger;
  const pace = new Pace(budget);
  const isCoupled = yield* dependOnEachOther(order, pace);
  const all = order.map((set): Cursor => {
    const { filters } = set.probe;
    return { set, positions: [], isOrdered: isCoupled || filters.dependsOn(filters.shape) };
  });
  const seen = new Set<string>();
  let tests = 0;

  /** Where order does not matter, alike pods take nodes in the candidates' order, so no placement is tried twice. */
  const firstPosition = (cursor: Cursor | undefined): number =>
    cursor && !cursor.isOrdered ? (cursor.positions.at(-1) ?? 0) : 0;

  function nextFrame(): Frame {
    const unfinished = all.filter(({ set }) => remaining(set) > 0);
    budget.count(MOVE_TESTS + (all.length >> 1));
    tests += all.length >> 5;
    return {
      cursors: isCoupled ? unfinished : unfinished.slice(0, 1),
      cursor: 0,
      position: firstPosition(unfinished[0]),
    };
  }

  function undo({ cursors, cursor }: Frame): void {
    cursors[cursor]?.positions.pop();
    draft.undo();
  }

  /** Where order matters, many orders lead to the same partial placement, and one visit is enough. */
  function isRevisit(): boolean {
    const state = all.map(({ positions }) => positions.toSorted((a, b) => a - b).join()).join(';');
    tests += state.length;
    budget.count(2 * state.length + 10 * all.length);
    return seen.size === seen.add(state).size;
  }

  const stack = [nextFrame()];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    if (top.cursors.length === 0) return 'placed';
    if (tests > mostTests) return 'gaveUp';
    if (pace.after(1)) yield;
    const cursor = top.cursors[top.cursor];
    if (!cursor) {
      stack.pop();
      const parent = stack.at(-1);
      if (parent) undo(parent);
      continue;
    }
    const { set, positions, isOrdered } = cursor;
    const position = top.position++;
    if (position >= set.candidates.length || (!isOrdered && (set.capacityFrom[position] as number) < remaining(set))) {
      top.position = firstPosition(top.cursors[++top.cursor]);
      continue;
    }
    tests++;
    if (!draft.put(set, nodes[set.candidates[position] as number] as NodeInfo, 1)) continue;
    tests += MOVE_TESTS;
    positions.push(position);
    if (isOrdered && isRevisit()) undo(top);
    else stack.push(nextFrame());
  }
  return 'impossible';
}

/** Whether the order matters in which the pods of two of the sets are placed. */
function* dependOnEachOther(sets: readonly BoundedSet[], pace: Pace): Task<boolean> {
  const byFilters = Map.groupBy(sets, ({ probe }): Filters => probe.filters);
  for (const [filters, { length }] of byFilters) {
    if (filters.settled.length === filters.rules.length) continue;
    if (byFilters.keys().some((other) => (other !== filters || length > 1) && filters.dependsOn(other.shape)))
      return true;
    if (pace.after(4 * byFilters.size)) yield;
  }
  return false;
}

/** The searches for a gang's nodes. None of them changes the ledger. */
import type { View } from '../filters/filter.ts';
import type { FilterMaker } from '../filters/filters.ts';
import type { Probe } from '../filters/probe.ts';
import type { PodSetRequest } from '../model/shape.ts';
import type { Outcome, Task } from '../model/task.ts';
import { lacksResources } from './bounds.ts';
import { Draft } from './draft.ts';
import { searchNodes } from './node-search.ts';
import { addsUp, packAlike } from './packing.ts';
import { IMPOSSIBLE, type Plan, type SearchResult } from './plan.ts';
import { Question } from './question.ts';
import { searchDomains } from './topology/search.ts';

/**
 * Tests of a node that one search may take to go back over its choices: some tens of milliseconds. They are counted
 * apart from the budget, so that a search ends alike however it is sliced.
 */
export const MOST_TESTS = 300_000;

/** Finds a node for every pod of a gang. */
export function placeGang(
  view: View,
  gang: readonly PodSetRequest[],
  mostTests = MOST_TESTS,
  make?: FilterMaker,
): Outcome<SearchResult> {
  const question = new Question(view, gang, make);
  const { alike } = question;
  if (alike && !alike.request.topology) {
    const moves = packAlike(view, alike);
    if (!moves) return { value: IMPOSSIBLE, isFresh: true };
    const parts = [{ set: 0, count: alike.request.count }];
    const plan = { parts, moves, nodesVersion: view.ledger.nodesVersion, premise: '', isComplete: true };
    return { value: { kind: 'placed', plan }, isFresh: true };
  }
  return question.ask('place', function* (probes) {
    // The search for the domain of pods without rules begins with such a count itself.
    if (!alike && (yield* lacksResources(view, probes))) return IMPOSSIBLE;
    const draft = yield* Draft.of(view, probes);
    const kind = yield* search(draft, probes, mostTests);
    return kind === 'placed' ? { kind, plan: draft.plan } : { kind };
  });
}

/** Whether a finished search finds no placement. */
export function isImpossible(view: View, gang: readonly PodSetRequest[]): boolean {
  const question = new Question(view, gang);
  const { alike } = question;
  if (alike) return !addsUp(alike);
  return question.ask('refute', function* (probes) {
    if (yield* lacksResources(view, probes)) return true;
    const draft = yield* Draft.of(view, probes);
    // Any placement will do, and the nodes as they come mostly have one.
    if (!hasTopology(probes) && !(yield* draft.fill(draft.add(probes)))) return false;
    return (yield* search(draft, probes, MOST_TESTS)) === 'impossible';
  }).value;
}

/** Nodes for as many of the pods as one greedy pass can place, whatever their topology. */
export function placeGreedily(view: View, gang: readonly PodSetRequest[], make?: FilterMaker): Outcome<Plan> {
  return new Question(view, gang, make).ask('fill', function* (probes) {
    const draft = yield* Draft.of(view, probes);
    yield* draft.fill(yield* draft.addBounded(probes));
    return draft.plan;
  });
}

export function hasTopology(probes: readonly Probe[]): boolean {
  return probes.some(({ request }) => request.topology);
}

function search(draft: Draft, probes: readonly Probe[], mostTests: number): Task<SearchResult['kind']> {
  return hasTopology(probes) ? searchDomains(draft, probes, mostTests) : searchNodes(draft, probes, mostTests);
}

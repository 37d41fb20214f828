import type { View } from '../filters/filter.ts';
import { type Probe, probesFor, soleAlike } from '../filters/probe.ts';
import type { Placement, PodSetRequest } from '../model/shape.ts';
import type { Refusal } from '../model/verdict.ts';
import { backtrack } from './backtracking.ts';
import { Draft, type OpenSet } from './draft.ts';
import { addsUp, explainAlike, packAlike } from './packing.ts';
import { explainDomains, searchDomains } from './topology/search.ts';

/** Tests of a node that one search may spend on going back over its choices: some tens of milliseconds. */
const SEARCH_BUDGET = 300_000;

export type Attempt = { kind: 'placed'; placement: Placement } | { kind: 'impossible' } | { kind: 'gaveUp' };

/** Finds a node for every pod of a gang. The ledger is left as it was. */
export function placeGang(view: View, gang: readonly PodSetRequest[], budget = SEARCH_BUDGET): Attempt {
  return search(view, probesFor(view, gang), budget);
}

/** As `placeGang`, for pod sets whose filters are prepared. */
export function search(view: View, probes: readonly Probe[], budget = SEARCH_BUDGET): Attempt {
  if (!probes.some(({ request }) => request.topology)) return searchNodes(view, probes, budget);
  return searchDomains(view, probes, budget, (parts, share) => searchNodes(view, parts, share));
}

/** Takes no notice of how close together the pods end up. */
function searchNodes(view: View, probes: readonly Probe[], budget: number): Attempt {
  const alike = soleAlike(probes);
  if (alike) {
    const nodes = packAlike(view, alike);
    return nodes ? { kind: 'placed', placement: [nodes] } : { kind: 'impossible' };
  }
  const draft = new Draft(view, probes);
  if (draft.isHopeless) return { kind: 'impossible' };
  try {
    const orders = [largestFirst(draft), scarcestFirst(draft)] as const;
    for (const order of orders) {
      if (!draft.fill(order)) return { kind: 'placed', placement: draft.placement() };
      draft.discard();
    }
    if (draft.exceedsRoom) return { kind: 'impossible' };
    const end = backtrack(draft, orders[0], budget);
    return end === 'placed' ? { kind: end, placement: draft.placement() } : { kind: end };
  } finally {
    draft.discard();
  }
}

/** Whether a finished search finds no placement. */
export function isImpossible(view: View, gang: readonly PodSetRequest[]): boolean {
  const probes = probesFor(view, gang);
  const alike = soleAlike(probes);
  return alike ? !addsUp(alike) : search(view, probes).kind === 'impossible';
}

/** Nodes for as many of the pods as one greedy pass can place. The ledger is left as it was. */
export function placeGreedily(view: View, probes: readonly Probe[]): Placement {
  const draft = new Draft(view, probes);
  try {
    draft.fill(draft.sets);
    return draft.placement();
  } finally {
    draft.discard();
  }
}

/** Says where a gang that could not be placed gets stuck. */
export function explainGang(view: View, gang: readonly PodSetRequest[], gaveUp: boolean): Refusal {
  const probes = probesFor(view, gang);
  const alike = soleAlike(probes);
  if (alike) return explainAlike(alike);
  const draft = new Draft(view, probes);
  try {
    // A pod set that fails even with the nodes to itself is the cause, whatever the others do.
    const hopeless = draft.sets.find((set) => set.limit < set.probe.request.count);
    const stuck = (hopeless && draft.fill([hopeless])) ?? draft.fill(largestFirst(draft));
    if (!stuck && probes.some(({ request }) => request.topology)) {
      draft.discard();
      return explainDomains(view, probes, gaveUp);
    }
    if (!stuck) throw new Error('asked to explain a gang that fits');
    const { name, count } = stuck.probe.request;
    const tallies = stuck.probe.tally();
    const nodes = tallies.reduce((sum, tally) => sum + tally.nodes, 0);
    return { podSet: name, placed: stuck.placed.length, count, nodes, tallies, gaveUp };
  } finally {
    draft.discard();
  }
}

/** The fewer of a set's pods the nodes could hold, the larger or choosier each of them is. */
function largestFirst({ sets }: Draft): OpenSet[] {
  return sets.toSorted((a, b) => a.limit - b.limit);
}

function scarcestFirst({ sets }: Draft): OpenSet[] {
  const spare = ({ limit, probe }: OpenSet): number => limit / Math.max(1, probe.request.count);
  return sets.toSorted((a, b) => spare(a) - spare(b));
}

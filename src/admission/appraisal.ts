import { type Cause, quotaCause } from './causes.ts';
import type { PodSetDemand } from './demand.ts';
import type { Entry } from './entry.ts';
import { choicesOf, type Pick, usageOfPicks } from './needs.ts';
import { checkNever, checkNodes, gangOf, type NodeAnswer } from './node-check.ts';
import type { Queue } from './queue.ts';
import type { State } from './state.ts';

/** A Workload at the head of its queue, with the pod counts being tried. */
export interface Bid {
  readonly state: State;
  readonly entry: Entry;
  readonly queue: Queue;
  readonly podSets: readonly PodSetDemand[];
}

/** A way to run. */
export interface Offer {
  readonly kind: 'offer';
  readonly picks: readonly Pick[];
  /** How far up the cohort tree it borrows. */
  readonly level: number;
  /** Present once every need has its flavor. */
  readonly nodes: Extract<NodeAnswer, { kind: 'go' }> | undefined;
}

export type Appraisal = Offer | { readonly kind: 'refused'; readonly causes: readonly Cause[] };

/** Judges flavors against quota and, if they are all that the Workload needs, against the nodes. */
export function appraise(bid: Bid, picks: readonly Pick[], isComplete: boolean): Appraisal {
  const { state, entry, queue } = bid;
  const last = picks.at(-1);
  const podSet = (last?.need.podSets ?? bid.podSets)[0]?.name ?? '';
  const shortages: Cause[] = [];
  let level = 0;
  for (const [pair, amount] of usageOfPicks(picks)) {
    const cell = queue.node.cell(pair);
    if (amount > Math.max(0, cell.available)) shortages.push(quotaCause(podSet, cell, amount));
    if (amount > 0) level = Math.max(level, cell.borrowLevel(amount));
  }
  if (!isComplete) {
    return shortages.length > 0
      ? { kind: 'refused', causes: shortages }
      : { kind: 'offer', picks, level, nodes: undefined };
  }
  const gang = gangOf(state, entry.workload, queue.name, choicesOf(bid.podSets, picks));
  if ('conflict' in gang) {
    return { kind: 'refused', causes: [{ kind: 'mismatch', podSet, text: `its flavors disagree: ${gang.conflict}` }] };
  }
  const nodes = shortages.length > 0 ? checkNever(state, gang) : checkNodes(state, gang);
  if (!nodes) return { kind: 'refused', causes: shortages };
  if (nodes.kind === 'go') return { kind: 'offer', picks, level, nodes };
  const stuck = gang.find(({ name }) => name === nodes.verdict.refusal.podSet);
  const flavor = stuck?.flavors.map(({ metadata }) => metadata.name).join('+') || undefined;
  const cause: Cause = { kind: 'nodes', podSet: stuck?.name ?? podSet, text: nodes.message, flavor, gang: nodes };
  return { kind: 'refused', causes: [cause] };
}

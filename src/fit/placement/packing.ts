import type { View } from '../filters/filter.ts';
import type { NodeResources } from '../filters/predicates/node-resources.ts';
import { outside, type Probe } from '../filters/probe.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import { sortWork } from '../model/task.ts';
import { byPredicate, type Refusal, type Tally } from '../model/verdict.ts';
import type { Move } from './plan.ts';

/** Up to this many pods, picking the tightest node again and again beats sorting. */
const FEW = 8;

/** Fullest first, which keeps whole nodes free for big pods. */
function byTightness({ room: { slack }, ledger: { ranks } }: View): (a: NodeInfo, b: NodeInfo) => number {
  return (a, b) =>
    (slack[a.index] as number) - (slack[b.index] as number) || (ranks[a.index] as number) - (ranks[b.index] as number);
}

/**
 * Places pods that are alike and independent of each other. Each node's capacity is then a plain number, so filling
 * nodes in any order finds a placement whenever there is one.
 */
export function packAlike(view: View, probe: Probe): Move[] | undefined {
  let left = probe.request.count;
  if (left > 1 && !addsUp(view, probe)) return undefined;
  const moves: Move[] = [];
  for (const node of left <= FEW ? tightestFirst(view, probe) : inOrder(view, probe, withRoom(view, probe))) {
    const pods = Math.min(probe.resources.capacity(node.index), left);
    moves.push({ part: 0, node, pods });
    left -= pods;
    if (left === 0) return moves;
  }
  return undefined;
}

/** Sorts nodes that are in the order of `eligible` into that in which they are to be filled. */
export function inOrder(view: View, { isOrdered }: Probe, nodes: NodeInfo[]): NodeInfo[] {
  if (isOrdered) return nodes;
  view.ledger.budget.count(sortWork(nodes.length));
  return nodes.sort(byTightness(view));
}

/** The nodes of the pod's site that have the resources for one more. */
export function withRoom({ ledger }: View, { eligible, resources }: Probe): NodeInfo[] {
  const nodes: NodeInfo[] = [];
  ledger.budget.count(eligible.length * resources.work);
  for (const index of eligible) {
    if (resources.hasRoom(index)) nodes.push(ledger.nodes[index] as NodeInfo);
  }
  return nodes;
}

/** Whether the nodes' capacities add up to the pod count. */
export function addsUp({ ledger }: View, { eligible, resources, request }: Probe): boolean {
  const isEnough = resources.total(eligible, request.count) >= request.count;
  ledger.budget.count(scanWork(isEnough ? Math.min(eligible.length, request.count) : eligible.length, resources));
  return isEnough;
}

/** Why alike, independent pods do not fit: once every node has taken what it can, each lacks some resource. */
export function explainAlike({ ledger }: View, { filters: { site }, eligible, resources, request }: Probe): Refusal {
  const { name, count } = request;
  ledger.budget.count(scanWork(eligible.length, resources) * (1 + request.shape.requests.size));
  const apart = site.eligible.length - eligible.length;
  const short: Tally[] =
    eligible.length > 0
      ? [{ predicate: resources.predicate, nodes: eligible.length, causes: resources.exhausted(eligible) }]
      : [];
  const tallies = [...site.tallies, ...short, ...(apart > 0 ? [{ ...outside(request), nodes: apart }] : [])].sort(
    byPredicate,
  );
  const nodes = tallies.reduce((sum, tally) => sum + tally.nodes, 0);
  return { podSet: name, placed: resources.total(eligible, count), count, nodes, tallies, gaveUp: false };
}

/** A scan refuses most nodes by one comparison. */
function scanWork(nodes: number, { work }: NodeResources): number {
  return 1 + ((nodes * work) >> 2);
}

function* tightestFirst(view: View, probe: Probe): Generator<NodeInfo> {
  const taken: number[] = [];
  for (let index = tightest(view, probe, taken); index >= 0; index = tightest(view, probe, taken)) {
    view.ledger.budget.count(scanWork(probe.eligible.length, probe.resources));
    taken.push(index);
    yield view.ledger.nodes[index] as NodeInfo;
  }
}

function tightest(
  { ledger: { ranks }, room: { slack } }: View,
  { eligible, resources }: Probe,
  taken: readonly number[],
): number {
  const { scarcest, amount } = resources.lead;
  let best = -1;
  let least = Number.POSITIVE_INFINITY;
  let rank = 0;
  for (let i = 0; i < eligible.length; i++) {
    const index = eligible[i] as number;
    const own = slack[index] as number;
    if ((scarcest[index] as number) < amount || own > least || (own === least && (ranks[index] as number) > rank))
      continue;
    if (!resources.hasRoom(index) || taken.includes(index)) continue;
    best = index;
    least = own;
    rank = ranks[index] as number;
  }
  return best;
}

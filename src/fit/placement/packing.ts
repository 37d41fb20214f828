import type { View } from '../filters/filter.ts';
import { causeFor } from '../filters/predicates/node-resources.ts';
import { outside, type Probe } from '../filters/probe.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import { sortWork } from '../model/task.ts';
import { byPredicate, type Refusal, type Tally } from '../model/verdict.ts';
import type { Move } from './plan.ts';

/** Up to this many pods, picking the tightest node again and again beats sorting. */
const FEW = 8;
/** Up to this many, keeping the tightest nodes in one pass does. */
const SOME = 64;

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
  if (left > 1 && !addsUp(probe)) return undefined;
  const moves: Move[] = [];
  for (const node of left <= FEW ? tightestFirst(view, probe) : tightestOf(view, withRoom(view, probe), left)) {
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

/** At least the first `count` of these nodes, tightest first. */
function tightestOf(view: View, nodes: NodeInfo[], count: number): NodeInfo[] {
  const compare = byTightness(view);
  view.ledger.budget.count(count > SOME ? sortWork(nodes.length) : 2 * nodes.length);
  if (count > SOME) return nodes.sort(compare);
  const kept: NodeInfo[] = [];
  for (const node of nodes) {
    if (kept.length === count && compare(node, kept[count - 1] as NodeInfo) > 0) continue;
    let position = Math.min(kept.length, count - 1);
    for (; position > 0 && compare(node, kept[position - 1] as NodeInfo) < 0; position--)
      kept[position] = kept[position - 1] as NodeInfo;
    kept[position] = node;
  }
  return kept;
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
export function addsUp(probe: Probe): boolean {
  const { count } = probe.request;
  return probe.scan().total(count) >= count;
}

/** Why alike, independent pods do not fit: once every node has taken what it can, each lacks some resource. */
export function explainAlike(probe: Probe): Refusal {
  const { filters, eligible, resources, request } = probe;
  const { name, count } = request;
  const scan = probe.scan();
  const apart = filters.site.eligible.length - eligible.length;
  const tallies: Tally[] = [...filters.site.tallies];
  if (eligible.length > 0)
    tallies.push({
      predicate: resources.predicate,
      nodes: eligible.length,
      causes: scan.exhausted().map(causeFor).sort(),
    });
  if (apart > 0) tallies.push({ ...outside(request), nodes: apart });
  const nodes = tallies.reduce((sum, tally) => sum + tally.nodes, 0);
  return { podSet: name, placed: scan.total(count), count, nodes, tallies: tallies.sort(byPredicate), gaveUp: false };
}

function* tightestFirst({ ledger }: View, probe: Probe): Generator<NodeInfo> {
  const scan = probe.scan();
  const taken: number[] = [];
  for (let index = scan.tightest(taken); index >= 0; index = scan.tightest(taken)) {
    taken.push(index);
    yield ledger.nodes[index] as NodeInfo;
  }
}

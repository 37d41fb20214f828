import type { View } from './filter.ts';
import type { NodeInfo } from './ledger.ts';
import type { Probe } from './probe.ts';

/** Up to this many pods, picking the tightest node again and again beats sorting. */
const FEW = 8;

/** Fullest first, which keeps whole nodes free for big pods. Ties go by name, so that a rebuild decides alike. */
export function byTightness({ room: { slack } }: View): (a: NodeInfo, b: NodeInfo) => number {
  return (a, b) => (slack[a.index] as number) - (slack[b.index] as number) || (a.name < b.name ? -1 : 1);
}

/**
 * Places pods that are alike and independent of each other. Each node's capacity is then a plain number, so filling
 * nodes in any order finds a placement whenever there is one.
 */
export function packAlike(view: View, probe: Probe): string[] | undefined {
  const { count } = probe.request;
  const nodes: string[] = [];
  for (const node of count <= FEW ? tightestFirst(view, probe) : withRoom(view, probe).sort(byTightness(view))) {
    const pods = Math.min(probe.resources.capacity(node.index), count - nodes.length);
    for (let i = 0; i < pods; i++) nodes.push(node.name);
    if (nodes.length === count) return nodes;
  }
  return undefined;
}

/** The nodes of the pod's site that have the resources for one more. */
export function withRoom({ ledger }: View, { site, resources }: Probe): NodeInfo[] {
  const nodes: NodeInfo[] = [];
  for (const index of site.eligible) {
    if (resources.hasRoom(index)) nodes.push(ledger.nodes[index] as NodeInfo);
  }
  return nodes;
}

function* tightestFirst(view: View, probe: Probe): Generator<NodeInfo> {
  const taken: number[] = [];
  for (let node = tightest(view, probe, taken); node; node = tightest(view, probe, taken)) {
    taken.push(node.index);
    yield node;
  }
}

function tightest({ ledger, room: { slack } }: View, probe: Probe, taken: readonly number[]): NodeInfo | undefined {
  const { eligible } = probe.site;
  let best: NodeInfo | undefined;
  let least = Number.POSITIVE_INFINITY;
  for (let i = 0; i < eligible.length; i++) {
    const index = eligible[i] as number;
    const own = slack[index] as number;
    if (own > least || !probe.resources.hasRoom(index) || taken.includes(index)) continue;
    const node = ledger.nodes[index] as NodeInfo;
    if (best && own === least && best.name < node.name) continue;
    best = node;
    least = own;
  }
  return best;
}

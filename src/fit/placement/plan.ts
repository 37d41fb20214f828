import type { View } from '../filters/filter.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import type { Placement, PodSetRequest } from '../model/shape.ts';

/** Up to this many moves, sorting them beats a pass over the tree. */
const FEW_MOVES = 64;

/** Some alike pods go to a node, one after another. */
export interface Move {
  /** The position of their part in the plan. */
  readonly part: number;
  readonly node: NodeInfo;
  readonly pods: number;
}

/** A pod set, or those of its pods that a topology keeps together. */
export interface Part {
  /** The position of the pod set in the gang. */
  readonly set: number;
  readonly count: number;
  /** The indexes of the nodes that its topology leaves it. */
  readonly nodes?: Int32Array | undefined;
}

/** A placement, in an order in which its pods can be bound, and with what it takes to check it again. */
export interface Plan {
  readonly parts: readonly Part[];
  readonly moves: readonly Move[];
  /** The ledger's, from before any node was looked at. */
  readonly nodesVersion: number;
  /** What its rules rest on besides its own nodes, unless that includes pods outside the gang. */
  readonly premise: string | undefined;
  /** Whether every pod has a node. */
  readonly isComplete: boolean;
}

export type SearchResult =
  { readonly kind: 'placed'; readonly plan: Plan } | { readonly kind: 'impossible' | 'gaveUp' };

export const IMPOSSIBLE: SearchResult = { kind: 'impossible' };

/** Pods with a topology are in the order of its tree, so that neighbouring ranks are close and a slice's are together. */
export function placementOf(view: View, gang: readonly PodSetRequest[], { parts, moves }: Plan): Placement {
  const bySet = gang.map((): Move[] => []);
  for (const move of moves) bySet[(parts[move.part] as Part).set]?.push(move);
  const confined = new Set(parts.filter(({ nodes }) => nodes).map(({ set }) => set));
  return gang.map(({ topology, count }, set) => {
    const own = bySet[set] as Move[];
    const names: string[] = [];
    view.ledger.budget.count(own.length + (count >> 2));
    for (const { node, pods } of topology && confined.has(set) ? inTreeOrder(view, topology.levels, own) : own) {
      // A short last slice has been given the room of a whole one.
      for (let i = 0; i < pods && names.length < count; i++) names.push(node.name);
    }
    return names;
  });
}

function inTreeOrder(
  { ledger, domains }: View,
  levels: readonly string[],
  moves: readonly Move[],
): Omit<Move, 'part'>[] {
  const tree = domains.of(levels);
  if (moves.length <= FEW_MOVES) {
    const placeOf = ({ node }: Move): number => tree.order.get(node.index) ?? 0;
    return moves.toSorted((a, b) => placeOf(a) - placeOf(b));
  }
  const byNode = new Int32Array(ledger.nodes.length);
  for (const { node, pods } of moves) byNode[node.index] = (byNode[node.index] as number) + pods;
  const ordered: Omit<Move, 'part'>[] = [];
  for (const index of tree.root.nodes) {
    const pods = byNode[index] as number;
    if (pods > 0) ordered.push({ node: ledger.nodes[index] as NodeInfo, pods });
  }
  ledger.budget.count(moves.length + (byNode.length >> 2));
  return ordered;
}

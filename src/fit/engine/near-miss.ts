/** The node that comes closest to taking the next pod of a gang that was refused. */
import type { View } from '../filters/filter.ts';
import { SITE_FILTERS } from '../filters/predicates/index.ts';
import { type Probe, preparedProbe } from '../filters/probe.ts';
import type { NodeInfo, Occupant } from '../ledger/ledger.ts';
import type { PodSetRequest, PodShape } from '../model/shape.ts';
import type { Objection } from '../model/verdict.ts';
import { placeGreedily } from '../placement/gang.ts';

/** A rule in the way counts for a little less than having none of a resource. */
const RULE_DISTANCE = 0.9;
/** Listing all that a node fails takes this many times the work of testing it. */
const MISS_WORK = 30;

export interface NearMiss {
  readonly node: NodeInfo;
  readonly shape: PodShape;
  /** Whether the gang's other pods have taken some of the node's room. */
  readonly isShared?: boolean;
  /** Every filter that it fails, resources aside. */
  readonly objections: readonly Objection[];
  readonly lacks: readonly { readonly resource: string; readonly needs: number; readonly has: number }[];
}

export function nearestMiss(view: View, gang: readonly PodSetRequest[], podSet: string): NearMiss | undefined {
  const stuck = gang.find(({ name }) => name === podSet);
  if (!stuck) return undefined;
  // The other pod sets matter only if this one would fit without them.
  for (const sets of [[stuck], [...gang.filter((set) => set !== stuck), stuck]]) {
    const { moves } = placeGreedily(view, sets).value;
    if (moves.reduce((sum, { part, pods }) => sum + (part === sets.length - 1 ? pods : 0), 0) === stuck.count) continue;
    const placed = moves.map(({ part, node, pods }): Occupant => {
      return { node: node.name, shape: (sets[part] as PodSetRequest).shape, pods, permanent: view.emptied };
    });
    const nearest = view.ledger.with(placed, () => closest(view, stuck));
    // A node that the gang itself has filled is no near miss.
    if (!nearest || (placed.length > 0 && distanceOf(nearest) >= 1)) return undefined;
    return { ...nearest, isShared: placed.some(({ node }) => node === nearest.node.name) };
  }
  return undefined;
}

function closest(view: View, request: PodSetRequest): NearMiss | undefined {
  const probe = preparedProbe(view, request);
  const { ranks, nodes } = view.ledger;
  let best: { miss: NearMiss; distance: number } | undefined;
  for (const node of nodes) {
    // Where pods need only leave, a node that the pod could never use is of no interest.
    if (!node.present || (!view.emptied && !probe.mayUse(node))) continue;
    view.ledger.budget.spend(MISS_WORK * probe.filters.work);
    const miss = missOn(view, probe, node);
    const distance = distanceOf(miss);
    if (distance === 0 || (!view.emptied && isTooSmall(view, miss))) continue;
    if (!best || (distance - best.distance || (ranks[node.index] ?? 0) - (ranks[best.miss.node.index] ?? 0)) < 0)
      best = { miss, distance };
  }
  return best?.miss;
}

function missOn({ room }: View, { filters: { shape, rules } }: Probe, node: NodeInfo): NearMiss {
  const ofSite = SITE_FILTERS.filter((filter) => !filter.passes(shape.spec, node));
  const objections = [
    ...ofSite.map(({ predicate }) => ({ predicate, causes: [] })),
    ...rules.flatMap((rule) => {
      const causes = rule.test(node);
      return causes ? { predicate: rule.predicate, causes } : [];
    }),
  ];
  const lacks = [...shape.requests]
    .map(([resource, needs]) => ({ resource, needs, has: Math.max(0, room.column(resource)?.[node.index] ?? 0) }))
    .filter(({ needs, has }) => has < needs);
  return { node, shape, objections, lacks };
}

function isTooSmall({ ledger }: View, { node, lacks }: NearMiss): boolean {
  return lacks.some(({ resource, needs }) => (ledger.floor.column(resource)?.[node.index] ?? 0) < needs);
}

function distanceOf({ objections, lacks }: NearMiss): number {
  return objections.length * RULE_DISTANCE + Math.max(0, ...lacks.map(({ needs, has }) => 1 - has / needs));
}

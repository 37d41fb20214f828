/** Topology only narrows and orders the nodes that a pod set may use. The usual search places it, under every filter. */
import type { View } from '../../filters/filter.ts';
import type { Probe } from '../../filters/probe.ts';
import type { Domain } from '../../ledger/domains.ts';
import type { Occupant } from '../../ledger/ledger.ts';
import type { Placement } from '../../model/shape.ts';
import type { Refusal } from '../../model/verdict.ts';
import type { Attempt } from '../gang.ts';
import { type Part, Unit } from './unit.ts';

/** Trying one more domain costs about as much as this many tests of a node, besides those of its own nodes. */
const TRY_COST = 20;
/** The share of the budget that backtracking within one choice of domains may spend. */
const INNER_SHARE = 1 / 8;

type PlainSearch = (probes: readonly Probe[], budget: number) => Attempt;

/** Chooses a domain for each unit in turn, tightest first, and goes back on a choice that leaves no way on. */
export function searchDomains(view: View, gang: readonly Probe[], budget: number, plain: PlainSearch): Attempt {
  const units = unitsOf(view, gang);
  const free = gang.filter(({ request }) => !request.topology).map((probe) => ({ of: probe, probe }));
  const isIndependent = gang.length === 1 && gang[0]?.rules.length === 0;
  const homeless = units.filter((unit) => unit.domains().next().done);
  if (homeless.length > 0) return { kind: homeless.every((unit) => unit.mayFitUnrounded) ? 'gaveUp' : 'impossible' };
  if (gang.length > 1 && plain(gang, budget * INNER_SHARE).kind === 'impossible') return { kind: 'impossible' };
  // Slices are dealt out by bounds on the room, which are exact only for pods that have the nodes to themselves.
  const isSliced = units.some(({ rule }) => rule.slices.length > 0);
  let isProof = isIndependent || !isSliced;
  let work = 0;

  function place(parts: readonly Part[]): Placement | undefined {
    const probes = parts.map(({ probe }) => probe);
    work += probes.reduce((sum, { eligible }) => sum + eligible.length, TRY_COST);
    const batches = isIndependent ? probes.map((probe) => [probe]) : [probes];
    const placement: Placement = [];
    for (const batch of batches) {
      const attempt = plain(batch, budget * INNER_SHARE);
      if (attempt.kind === 'gaveUp') [isProof, work] = [false, work + budget * INNER_SHARE];
      if (attempt.kind !== 'placed') return undefined;
      placement.push(...attempt.placement);
    }
    return placement;
  }

  function extend([unit, ...rest]: readonly Unit[], chosen: readonly Part[], placed: Placement): Placement | undefined {
    const isLast = rest.length === 0;
    for (const option of optionsOf(view, unit as Unit, gang, occupantsOf(chosen, placed))) {
      const parts = [...chosen, ...option, ...(isLast ? free : [])];
      const placement = place(parts);
      const whole = placement && (isLast ? gathered(view, gang, parts, placement) : extend(rest, parts, placement));
      if (whole) return whole;
      if (work > budget) break;
    }
    return undefined;
  }

  // Slices are dealt once to a domain, and may take the only nodes that a smaller pod set can use.
  const isOrderFelt = isSliced && units.length > 1;
  const placement = extend(units, [], []) ?? (isOrderFelt ? extend(units.toReversed(), [], []) : undefined);
  if (placement) return { kind: 'placed', placement };
  return { kind: isProof && work <= budget ? 'impossible' : 'gaveUp' };
}

/** For a gang that would fit but for its topology. */
export function explainDomains(view: View, gang: readonly Probe[], gaveUp: boolean): Refusal {
  const units = unitsOf(view, gang);
  const isStrict = ({ rule }: Unit): boolean => rule.mode === 'required' || rule.slices.length > 0;
  const { probes, rule, roomiest } = (units.find((unit) => unit.domains().next().done) ??
    units.find(isStrict) ??
    units[0]) as Unit;
  const [{ request, eligible }] = probes;
  const levelAt = (depth: number): string => rule.levels[depth - 1] as string;
  return {
    podSet: request.name,
    placed: Math.min(roomiest, request.count),
    count: request.count,
    nodes: eligible.length,
    tallies: [
      { predicate: 'Topology', nodes: eligible.length, causes: [] },
      ...probes[0].rules.map(({ predicate }) => ({ predicate, nodes: 0, causes: [] })),
    ],
    gaveUp,
    confinement: {
      level: rule.mode === 'required' ? levelAt(rule.depth) : undefined,
      slices: rule.slices.map(({ depth, size }) => ({ level: levelAt(depth), size })),
    },
  };
}

/** Those with the most pods first. */
function unitsOf(view: View, gang: readonly Probe[]): Unit[] {
  const placed = gang.filter(({ request }) => request.topology);
  return [...Map.groupBy(placed, (probe) => probe.request.topology?.group ?? probe).values()]
    .map((probes) => new Unit(view, probes, gang))
    .sort((a, b) => b.probes[0].request.count - a.probes[0].request.count);
}

/** First what is tightest beside the pods placed so far, then what would hold the unit if those made way. */
function* optionsOf(view: View, unit: Unit, gang: readonly Probe[], others: readonly Occupant[]): Generator<Part[]> {
  const tried = new Set<Domain>();
  const beside = others.length > 0 ? [view.ledger.with(others, () => new Unit(view, unit.probes, gang))] : [];
  for (const measured of [...beside, unit]) {
    for (const domain of measured.domains()) {
      if (tried.size < tried.add(domain).size) yield measured.partsIn(domain);
    }
  }
}

/** Permanent, so that they count in the emptied view too. */
function occupantsOf(parts: readonly Part[], placement: Placement): Occupant[] {
  return parts.flatMap(({ of }, index) =>
    (placement[index] ?? []).map((node) => ({ node, shape: of.request.shape, permanent: true })),
  );
}

/** Each pod set's nodes in the order of its tree, so that neighbouring ranks are close and a slice's are together. */
function gathered(
  { ledger, domains }: View,
  gang: readonly Probe[],
  parts: readonly Part[],
  placed: Placement,
): Placement {
  return gang.map((probe) => {
    const nodes = parts.flatMap(({ of }, index) => (of === probe ? (placed[index] ?? []) : []));
    const { topology, count } = probe.request;
    if (!topology) return nodes;
    const { order } = domains.of(topology.levels);
    const placeOf = (name: string): number => order.get(ledger.node(name)?.index ?? -1) ?? 0;
    return nodes.sort((a, b) => placeOf(a) - placeOf(b)).slice(0, count);
  });
}

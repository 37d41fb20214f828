/** Topology only narrows and orders the nodes that a pod set may use. The usual search places it, under every filter. */
import type { View } from '../../filters/filter.ts';
import type { Probe } from '../../filters/probe.ts';
import type { Domain } from '../../ledger/domains.ts';
import { Pace, type Task } from '../../model/task.ts';
import type { Refusal } from '../../model/verdict.ts';
import type { Draft } from '../draft.ts';
import { searchNodes } from '../node-search.ts';
import { largestFirst } from '../open-set.ts';
import type { SearchResult } from '../plan.ts';
import { Unit } from './unit.ts';

/** Trying one more domain takes about as long as this many tests of a node, besides those of its own nodes. */
const TRY_TESTS = 20;
/** The share of the tests that backtracking within one choice of domains may take. */
const INNER_SHARE = 1 / 8;
/** The full search places the earlier units again for each later one. A larger gang is first tried without that. */
const MAX_PODS_SEARCHED_FIRST = 1024;

/** The draft must be empty. On `placed` it is complete. */
export function* searchDomains(draft: Draft, gang: readonly Probe[], mostTests: number): Task<SearchResult['kind']> {
  const units = yield* unitsOf(draft.view, gang);
  const free = gang.filter(({ request }) => !request.topology);
  // The bounds on the room are exact for pods that have no rules and the nodes to themselves.
  const isExact = gang.length === 1 && gang[0]?.filters.rules.length === 0;
  if (isExact && (yield* oneByOne(draft, units, free))) return 'placed';
  const homeless = units.filter((unit) => unit.domains().next().done);
  if (homeless.length > 0) return homeless.every((unit) => unit.mayFitUnrounded) ? 'gaveUp' : 'impossible';
  const isLarge = gang.reduce((sum, { request }) => sum + request.count, 0) > MAX_PODS_SEARCHED_FIRST;
  if (isLarge && (yield* oneByOne(draft, units, free))) return 'placed';
  if (gang.length > 1 && (yield* searchNodes(draft, gang, mostTests * INNER_SHARE)) === 'impossible')
    return 'impossible';
  const end = yield* searchChoices(draft, units, free, mostTests);
  return end === 'gaveUp' && !isLarge && (yield* oneByOne(draft, units, free)) ? 'placed' : end;
}

/** Gives each unit in turn the tightest domain that takes it beside the earlier ones, whose pods stay where they are. */
function* oneByOne(draft: Draft, units: readonly Unit[], free: readonly Probe[]): Task<boolean> {
  const pace = new Pace(draft.view.ledger.budget);
  function* settle(unit: Unit): Task<boolean> {
    for (const domain of unit.domains()) {
      const sets = draft.add(unit.partsIn(domain));
      if (pace.after(TRY_TESTS)) yield;
      // The few pods of a group's leader are the choosier ones.
      if (!(yield* draft.fill(unit.probes.length > 1 ? sets.toReversed() : sets))) return true;
      yield* draft.drop(sets[0]?.part);
    }
    return false;
  }
  yield* draft.drop();
  for (const [position, unit] of units.entries()) {
    if (!(yield* settle(position === 0 ? unit : yield* Unit.of(draft.view, unit.probes)))) return false;
  }
  return !(yield* draft.fill(largestFirst(yield* draft.addBounded(free))));
}

/** Chooses a domain for each unit in turn, tightest first, and goes back on a choice that leaves no way on. */
function* searchChoices(
  draft: Draft,
  units: readonly Unit[],
  free: readonly Probe[],
  mostTests: number,
): Task<SearchResult['kind']> {
  const pace = new Pace(draft.view.ledger.budget);
  // Slices are dealt out by bounds on the room, so that failing with them proves nothing.
  const isSliced = units.some(({ rule }) => rule.slices.length > 0);
  let isProof = !isSliced;
  let tests = 0;

  function* place(parts: readonly Probe[]): Task<boolean> {
    tests += parts.reduce((sum, { eligible }) => sum + eligible.length, TRY_TESTS);
    const end = yield* searchNodes(draft, parts, mostTests * INNER_SHARE);
    if (end === 'gaveUp') [isProof, tests] = [false, tests + mostTests * INNER_SHARE];
    if (pace.after(TRY_TESTS)) yield;
    return end === 'placed';
  }

  /** The draft holds the chosen parts. */
  function* extend([unit, ...rest]: readonly Unit[], chosen: readonly Probe[]): Task<boolean> {
    if (!unit) return true;
    // First what is tightest beside the pods placed so far, then what would hold the unit if those made way.
    const measures = chosen.length > 0 ? [yield* Unit.of(draft.view, unit.probes), unit] : [unit];
    for (const option of optionsOf(measures)) {
      const parts = [...chosen, ...option, ...(rest.length === 0 ? free : [])];
      if ((yield* place(parts)) && (yield* extend(rest, parts))) return true;
      if (tests > mostTests) break;
    }
    return false;
  }

  if (yield* extend(units, [])) return 'placed';
  // Slices are dealt once to a domain, and may take the only nodes that a smaller pod set can use.
  if (isSliced && units.length > 1 && (yield* extend(units.toReversed(), []))) return 'placed';
  return isProof && tests <= mostTests ? 'impossible' : 'gaveUp';
}

function* optionsOf(measures: readonly Unit[]): Generator<Probe[]> {
  const tried = new Set<Domain>();
  for (const unit of measures) {
    for (const domain of unit.domains()) if (tried.size < tried.add(domain).size) yield unit.partsIn(domain);
  }
}

/** For a gang that would fit but for its topology. None of its pods may be placed. */
export function* explainDomains(view: View, gang: readonly Probe[], gaveUp: boolean): Task<Refusal> {
  const units = yield* unitsOf(view, gang);
  const isStrict = ({ rule }: Unit): boolean => rule.mode === 'required' || rule.slices.length > 0;
  const { probes, rule, roomiest } = (units.find((unit) => unit.domains().next().done) ??
    units.find(isStrict) ??
    units[0]) as Unit;
  const [{ request, eligible, filters }] = probes;
  const levelAt = (depth: number): string => rule.levels[depth - 1] as string;
  return {
    podSet: request.name,
    placed: Math.min(roomiest, request.count),
    count: request.count,
    nodes: eligible.length,
    tallies: [
      { predicate: 'Topology', nodes: eligible.length, causes: [] },
      ...filters.rules.map(({ predicate }) => ({ predicate, nodes: 0, causes: [] })),
    ],
    gaveUp,
    confinement: {
      level: rule.mode === 'required' ? levelAt(rule.depth) : undefined,
      slices: rule.slices.map(({ depth, size }) => ({ level: levelAt(depth), size })),
    },
  };
}

/** Those with the most pods first. */
function* unitsOf(view: View, gang: readonly Probe[]): Task<Unit[]> {
  const placed = gang.filter(({ request }) => request.topology);
  const units: Unit[] = [];
  for (const probes of Map.groupBy(placed, (probe) => probe.request.topology?.group ?? probe).values()) {
    units.push(yield* Unit.of(view, probes));
    yield;
  }
  return units.sort((a, b) => b.probes[0].request.count - a.probes[0].request.count);
}

/** Finding new nodes for the pods of a gang that has lost one, without moving the rest. */
import type { Engine } from '../engine/engine.ts';
import { domainKey, valuesAt } from '../ledger/domains.ts';
import type { PodSetRequest, TopologyRule } from '../model/shape.ts';
import type { Never, NotNow } from '../model/verdict.ts';

/** A pod set with the node of each rank. */
export interface RankedSet extends PodSetRequest {
  readonly topology: TopologyRule;
  /** Undefined for the ranks that need a new one, and empty for those that have finished on a node that is gone. */
  readonly nodes: readonly (string | undefined)[];
}

/** Lost ranks that the same surviving pods tie to the same domain. */
interface Vacancy {
  readonly set: RankedSet;
  readonly ranks: number[];
  readonly request: PodSetRequest;
}

/** For each pod set, the new node of each lost rank. A preference is kept at the narrowest level that still has room. */
export function replace(engine: Engine, gang: readonly RankedSet[]): Map<number, string>[] | NotNow | Never {
  const preferred = gang.map(({ topology }) => (topology.mode === 'preferred' ? topology.depth : 0));
  for (let reach = Math.max(0, ...preferred); ; reach--) {
    const vacancies = gang.flatMap((set) => vacanciesOf(engine, set, gang, reach));
    const verdict = engine.check(vacancies.map(({ request }) => request));
    if (verdict.kind === 'NotNow' || verdict.kind === 'Never') {
      if (reach === 0) return verdict;
      continue;
    }
    const found = new Map(gang.map((set) => [set, new Map<number, string>()]));
    for (const [index, { set, ranks }] of vacancies.entries())
      for (const [i, rank] of ranks.entries()) found.get(set)?.set(rank, verdict.placement?.[index]?.[i] as string);
    return [...found.values()];
  }
}

function vacanciesOf({ ledger }: Engine, set: RankedSet, gang: readonly RankedSet[], reach: number): Vacancy[] {
  const { name, shape, nodes, topology: rule } = set;
  const pathOf = (survivors: RankedSet['nodes'], depth: number): string[] | undefined => {
    const node = survivors.find((each) => each && ledger.node(each));
    return node === undefined ? undefined : valuesAt(ledger.node(node)?.labels, rule.levels.slice(0, depth));
  };
  const together = gang.filter((other) => other === set || (rule.group && other.topology.group === rule.group));
  const wholeDepth = rule.mode === 'required' ? rule.depth : Math.min(reach, rule.depth);
  const ofWhole = together.map((each) => pathOf(each.nodes, wholeDepth)).find((values) => values !== undefined);
  const ofSlices = new Map<string, string[] | undefined>();
  // The narrowest slice that still has a pod somewhere ties a rank down. Those within it were lost whole.
  const anchorOf = (rank: number): { values: string[] | undefined; layer: number } => {
    for (const [layer, { depth, size }] of [...rule.slices.entries()].reverse()) {
      const first = rank - (rank % size);
      const slice = `${layer} ${first}`;
      if (!ofSlices.has(slice)) ofSlices.set(slice, pathOf(nodes.slice(first, first + size), depth));
      const values = ofSlices.get(slice);
      if (values) return { values, layer };
    }
    return { values: ofWhole, layer: -1 };
  };
  const lost: ({ rank: number } & ReturnType<typeof anchorOf>)[] = [];
  for (let rank = nodes.indexOf(undefined); rank >= 0; rank = nodes.indexOf(undefined, rank + 1))
    lost.push({ rank, ...anchorOf(rank) });
  return [...Map.groupBy(lost, ({ values = [], layer }) => `${layer} ${domainKey(values)}`).values()].map((run) => {
    const { values, layer } = run[0] as (typeof run)[number];
    const slices = rule.slices.slice(layer + 1);
    const topology: TopologyRule = values ? { levels: rule.levels, mode: 'unconstrained', depth: 0, slices } : rule;
    const within = values && { levels: rule.levels, values };
    return { set, ranks: run.map(({ rank }) => rank), request: { name, shape, count: run.length, topology, within } };
  });
}

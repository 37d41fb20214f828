/** Finding new nodes for the pods of a gang that has lost one, without moving the rest. */
import type { Engine } from '../engine/engine.ts';
import { domainKey, valuesAt } from '../ledger/domains.ts';
import type { PodSetRequest, TopologyRule } from '../model/shape.ts';
import type { Never, NotNow } from '../model/verdict.ts';

/** A pod set with the node of each rank. */
export interface Seated extends PodSetRequest {
  readonly topology: TopologyRule;
  /** Undefined for the ranks that need a new one. */
  readonly nodes: readonly (string | undefined)[];
}

/** Lost ranks that the same surviving pods tie to the same domain. */
interface Vacancy {
  readonly set: Seated;
  readonly ranks: number[];
  readonly request: PodSetRequest;
}

/** For each pod set, the node of every rank. A preference is kept at the narrowest level that still has room. */
export function replace(engine: Engine, gang: readonly Seated[]): string[][] | NotNow | Never {
  const preferred = gang.map(({ topology }) => (topology.mode === 'preferred' ? topology.depth : 0));
  for (let reach = Math.max(0, ...preferred); ; reach--) {
    const vacancies = gang.flatMap((set) => vacanciesOf(engine, set, gang, reach));
    const verdict = engine.check(vacancies.map(({ request }) => request));
    if (verdict.kind === 'NotNow' || verdict.kind === 'Never') {
      if (reach === 0) return verdict;
      continue;
    }
    const nodes = new Map(gang.map((set) => [set, [...set.nodes] as string[]]));
    for (const [index, { set, ranks }] of vacancies.entries()) {
      for (const [i, rank] of ranks.entries())
        (nodes.get(set) as string[])[rank] = verdict.placement?.[index]?.[i] as string;
    }
    return [...nodes.values()];
  }
}

function vacanciesOf({ ledger }: Engine, set: Seated, gang: readonly Seated[], reach: number): Vacancy[] {
  const { name, shape, nodes, topology: rule } = set;
  const pathOf = (survivors: Seated['nodes'], depth: number): string[] | undefined => {
    const node = survivors.find((each) => each !== undefined && ledger.node(each));
    return node === undefined ? undefined : valuesAt(ledger.node(node)?.labels, rule.levels.slice(0, depth));
  };
  const together = gang.filter((other) => other === set || (rule.group && other.topology.group === rule.group));
  const ofWhole = pathOf(
    together.flatMap((each) => each.nodes),
    rule.mode === 'required' ? rule.depth : Math.min(reach, rule.depth),
  );
  // The narrowest slice that still has a pod somewhere ties a rank down. Those within it were lost whole.
  const anchorOf = (rank: number): { values: string[] | undefined; layer: number } => {
    for (const [layer, { depth, size }] of [...rule.slices.entries()].reverse()) {
      const first = rank - (rank % size);
      const values = pathOf(nodes.slice(first, first + size), depth);
      if (values) return { values, layer };
    }
    return { values: ofWhole, layer: -1 };
  };
  const lost = nodes.flatMap((node, rank) => (node === undefined ? { rank, ...anchorOf(rank) } : []));
  return [...Map.groupBy(lost, ({ values = [], layer }) => `${layer} ${domainKey(values)}`).values()].map((run) => {
    const { values, layer } = run[0] as (typeof run)[number];
    const slices = rule.slices.slice(layer + 1);
    const topology: TopologyRule = values ? { levels: rule.levels, mode: 'unconstrained', depth: 0, slices } : rule;
    const within = values && { levels: rule.levels, values };
    return { set, ranks: run.map(({ rank }) => rank), request: { name, shape, count: run.length, topology, within } };
  });
}

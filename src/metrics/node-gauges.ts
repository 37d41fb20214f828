/** Berth's own gauges: what the nodes do to a queue. */
import { type Measure, perQueue } from './gauges.ts';

export const nodeGauges: Record<string, Measure> = {
  berth_holds: perQueue(
    'Waiting Workloads that hold nodes as they drain. A ClusterQueue has at most one.',
    [],
    ({ hasHold }) => [[[], Number(hasHold)]],
  ),
  berth_workloads_refused_by_nodes: perQueue(
    'Waiting Workloads whose refusal by the nodes names this predicate.',
    ['predicate', 'verdict'],
    ({ name }, { nodeRefusals }) =>
      nodeRefusals.get(name)?.map(({ predicate, verdict, workloads }) => [[predicate, verdict], workloads]) ?? [],
  ),
};

/** Where a Workload that holds quota runs, or why it cannot. */
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import { checkNever } from '../../admission/requests/node-check.ts';
import { reservedGangOf } from '../../admission/state/quota-reservation.ts';
import type { State } from '../../admission/state/state.ts';
import { is } from '../../api/workload-state.ts';
import type { Assignment, Explanation, Summary } from '../explanation.ts';
import { obstacleOn } from '../node-obstacles.ts';
import { STRANDED } from '../status/summary.ts';
import { describeMiss, missOf, nodeShortage } from './shortages.ts';
import { WorkLimit } from './work-limit.ts';

export function assignmentsOf({ occupancy }: State, { key, reservation }: WorkloadInfo): Assignment[] {
  const planned = occupancy.plannedNodesOf(key);
  const residents = Map.groupBy(occupancy.podsOf(key), (resident) => occupancy.setOf(resident)?.name);
  return (reservation?.admission.podSetAssignments ?? []).map(({ name = 'main', count = 0, flavors = {} }) => {
    // Of a job that runs, the controller's plan is not known here; only its pods are.
    const nodes = reservation?.assumed
      ? planned.get(name)
      : residents.get(name)?.flatMap(({ pod }) => pod.spec.nodeName ?? []);
    return { name, count, flavors: [...new Set(Object.values(flavors))], nodes: [...new Set(nodes)].sort() };
  });
}

/** Kueue, or Berth where it only advises, admits a job that fits no node. Nodes may have come or gone since. */
export function strandingOf(state: State, info: WorkloadInfo, told: Summary): Partial<Explanation> {
  const { key, workload, reservation } = info;
  if (!reservation?.isAdmitted || is(workload, 'PodsReady') || (told.outlook !== 'Admitted' && !isStranded(told)))
    return {};
  const gang = reservedGangOf(state, workload, reservation.admission).map((podSetFit) => ({
    ...podSetFit,
    mode: 'enforce' as const,
  }));
  const bound = [...state.occupancy.podsOf(key)].filter(({ occupant }) => occupant).length;
  const lacksPods = bound < gang.reduce((sum, { count }) => sum + count, 0);
  const limit = new WorkLimit(state);
  const never = lacksPods
    ? limit.ask(() => checkNever(state, state.scaleUps.withShortfalls(info, gang, reservation.reservedAt)))
    : undefined;
  if (limit.isReached) return {};
  if (!never) return isStranded(told) ? { outlook: 'Admitted', summary: 'is admitted', details: [] } : {};
  const { podSet } = never.verdict.refusal;
  const miss = limit.ask(() => missOf(state, never));
  return {
    outlook: 'Never',
    summary: STRANDED,
    details: [],
    nodes: [nodeShortage({ flavor: undefined, podSet, text: never.message, gang: never }, miss && describeMiss(miss))],
    remedies: miss?.objections.flatMap((objection) => obstacleOn(miss, objection).remedy ?? []),
  };
}

function isStranded({ summary }: Summary): boolean {
  return summary === STRANDED;
}

/** The nodes whose room is kept for pods that are not on them. An autoscaler takes that room to be unused. */
import type { Gang } from '../../fit/slots/slot-set.ts';
import { fitPolicy } from '../catalog/flavor-policy.ts';
import { isLeaving } from '../queues/workload-info.ts';
import type { State } from '../state/state.ts';

/** The id of every nomination and hold. */
export const PENDING = 0;

/**
 * By node, the id of the oldest promise of its room. The slots of one pod set keep their id until the last of them is
 * filled, so a node that shows the same id twice has been promised all the time in between.
 */
export function promisedNodes(state: State): Map<string, number> {
  const nodes = new Map<string, number>();
  for (const gang of state.occupancy.reservations.all) {
    if (gang.sets.every(({ runs }) => runs.size === 0) || !isBinding(state, gang)) continue;
    for (const { runs } of gang.sets)
      for (const { room } of runs)
        if (room && room.serial < (nodes.get(room.node) ?? Infinity)) nodes.set(room.node, room.serial);
  }
  for (const { room } of state.pendingReservations.all) for (const { node } of room) nodes.set(node, PENDING);
  return nodes;
}

/** Room is no promise to a Workload that is on its way out, or whose fit is not enforced. */
function isBinding({ workloads, catalog, policy }: State, { workload }: Gang): boolean {
  const info = workloads.get(workload);
  if (!info?.reservation || isLeaving(info)) return false;
  const { clusterQueue = '', podSetAssignments = [] } = info.reservation.admission;
  return podSetAssignments.some(({ flavors = {} }) => {
    const assigned = Object.values(flavors).flatMap((name) => catalog.flavors.get(name) ?? []);
    return fitPolicy(assigned, clusterQueue, catalog, policy).mode === 'enforce';
  });
}

/** The second phase of an admission: once the last check is Ready, the room is looked at again. */

import { CONSUME_REQUEST } from '../../api/autoscaling.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { tallied } from '../../fit/slots/slots.ts';
import { checkStatesOf, type QuotaReservation, ROOM_LOST, type WorkloadInfo } from '../queues/workload-info.ts';
import { checkNodes, type NodeAnswer, slotsFor } from '../requests/node-check.ts';
import type { PodSetFit } from '../requests/pod-set-fits.ts';
import { isDelayed, withDomainAssignments } from '../requests/topology.ts';
import { reservedGangOf } from '../state/quota-reservation.ts';
import type { State } from '../state/state.ts';

/**
 * Looks for room for the pods as the checks have changed them, and changes nothing. The function that it returns
 * reserves that room or gives the quota back, and makes no search. Pending reservations must be enabled.
 */
export function planFitRecheck(state: State, info: WorkloadInfo, now: number): () => void {
  const { key, workload } = info;
  const { occupancy } = state;
  const { admission } = info.reservation as QuotaReservation;
  const terms = checkStatesOf(workload);
  const gang = state.scaleUps.withShortfalls(info, reservedGangOf(state, workload, admission), now);
  const { ledger } = occupancy.engine;
  // Only the search for other room takes more than one slice.
  const answer = ledger.without(
    occupancy.occupantsOf(key),
    () => (ledger.budget.isResumed ? undefined : onReservedRoom(state, key, gang)) ?? checkNodes(state, gang),
  );
  if (answer.kind === 'go') {
    return () => {
      occupancy.reserve(key, answer.slots, now);
      info.fitRecheck = { terms, verdict: answer.verdict };
      state.revise(info, withDomainAssignments(admission, occupancy.domainAssignmentsOf(key)));
    };
  }
  const { verdict, message } = answer;
  if (isDelayed(admission) && isProvisioned(workload)) {
    // The booking's expiry bounds this wait.
    return () => {
      info.fitRecheck = { terms, verdict, awaitsNodes: true };
      state.awaitingNodes.add(info);
      state.dirty.explained.add(key);
    };
  }
  return () =>
    state.evict(key, {
      reason: 'NodeFailures',
      underlyingCause: ROOM_LOST,
      message: `Requeued because the pods had no room when the admission checks passed: ${message}`,
      nodesFit: { kind: verdict.kind, message },
    });
}

/** An autoscaler says so once it has asked for the nodes, which may be long before they register. */
function isProvisioned({ status }: Workload): boolean {
  const updates = status?.admissionChecks?.flatMap(({ podSetUpdates = [] }) => podSetUpdates) ?? [];
  return updates.some(({ annotations }) => annotations?.[CONSUME_REQUEST] !== undefined);
}

/** The room that it has had all along is its own, even if a pending reservation has since been made on those nodes. */
function onReservedRoom(
  { pendingReservations, occupancy }: State,
  key: string,
  gang: readonly PodSetFit[],
): NodeAnswer | undefined {
  const { engine } = occupancy;
  const [planned, domainAssignments] = [occupancy.plannedNodesOf(key), occupancy.domainAssignmentsOf(key)];
  const placement = gang.map(({ name }) => planned.get(name) ?? []);
  const isWhole = gang.every(({ count, shape }, i) => placement[i]?.length === count && !engine.doubt(shape));
  const isUnplaced = gang.some(({ name, topology }) => topology && !domainAssignments.has(name));
  if (gang.length === 0 || !isWhole || isUnplaced) return undefined;
  const room = gang.flatMap(({ shape }, index) =>
    Array.from(tallied(placement[index] ?? []), ([node, pods]) => ({ node, shape, pods })),
  );
  if (!pendingReservations.without(pendingReservations.all, () => engine.takesAll(room))) return undefined;
  return {
    kind: 'go',
    verdict: { kind: 'Fits', placement },
    slots: slotsFor(occupancy, gang, placement, true),
  };
}

/** The second phase of an admission: once the last check is Ready, the room is looked at again. */

import { CONSUME_REQUEST } from '../../api/autoscaling.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { is } from '../../api/workload-state.ts';
import type { Occupant } from '../../fit/ledger/ledger.ts';
import { isDelayed, withSeatings } from '../catalog/topology.ts';
import { roomOf } from '../queues/pending-reservations.ts';
import { type Entry, type Grant, isLeaving, ROOM_LOST } from '../queues/workload-info.ts';
import { checkNodes, type NodeAnswer, reservationsFor } from '../requests/node-check.ts';
import type { Member } from '../requests/pod-set-fits.ts';
import { gangHolding } from '../state/quota-reservation.ts';
import type { State } from '../state/state.ts';

/** Whether a Workload holds quota and has passed its checks, but has yet to be let in. */
export function awaitsClearance(entry: Entry): boolean {
  const { grant, workload } = entry;
  return !!grant && !grant.assumed && !grant.isAdmitted && !isLeaving(entry) && hasPassedChecks(workload);
}

/** A clearance is for one set of updates to the pods, and is void once a check has gone back on it. */
export function termsOf({ status }: Workload): string {
  return JSON.stringify(status?.admissionChecks?.map(({ name, state, podSetUpdates }) => [name, state, podSetUpdates]));
}

function hasPassedChecks(workload: Workload): boolean {
  const checks = workload.status?.admissionChecks ?? [];
  return !is(workload, 'DeactivationTarget') && checks.every(({ state }) => state === 'Ready');
}

/** Reserves room for the pods as the checks have changed them, or gives the quota back. Claims must be raised. */
export function clear(state: State, entry: Entry, now: number): void {
  const { key, workload } = entry;
  const { occupancy } = state;
  const { admission } = entry.grant as Grant;
  const gang = gangHolding(state, workload, admission);
  const held = occupancy.heldBy(key);
  const answer = occupancy.engine.ledger.without(
    occupancy.occupantsOf(key),
    () => onHeldRoom(state, gang, held, occupancy.seatingsOf(key)) ?? checkNodes(state, gang),
  );
  if (answer.kind === 'refused' && isDelayed(admission) && isProvisioned(workload)) {
    // The booking's expiry bounds this wait.
    entry.clearance = { terms: termsOf(workload), verdict: answer.verdict, awaitsNodes: true };
    state.expectant.add(entry);
    state.observer.explained(key);
    return;
  }
  if (answer.kind === 'refused') {
    const { verdict, message } = answer;
    state.evict(key, {
      reason: 'NodeFailures',
      underlyingCause: ROOM_LOST,
      message: `Requeued because the pods had no room when the admission checks passed: ${message}`,
      nodesFit: { kind: verdict.kind, message },
    });
    return;
  }
  occupancy.reserve(key, answer.reservations, now);
  entry.clearance = { terms: termsOf(workload), verdict: answer.verdict };
  state.revise(entry, withSeatings(admission, occupancy.seatingsOf(key)));
}

/** An autoscaler says so once it has asked for the nodes, which may be long before they register. */
function isProvisioned({ status }: Workload): boolean {
  const updates = status?.admissionChecks?.flatMap(({ podSetUpdates = [] }) => podSetUpdates) ?? [];
  return updates.some(({ annotations }) => annotations?.[CONSUME_REQUEST] !== undefined);
}

/** The room that it has held all along is its own, whoever has since laid claim to those nodes. */
function onHeldRoom(
  { claims, occupancy }: State,
  gang: readonly Member[],
  held: ReadonlyMap<string, string[]>,
  seatings: ReadonlyMap<string, unknown>,
): NodeAnswer | undefined {
  const { engine } = occupancy;
  const placement = gang.map(({ name }) => held.get(name) ?? []);
  const isWhole = gang.every(({ count, shape }, i) => placement[i]?.length === count && !engine.doubt(shape));
  const isUnplaced = gang.some(({ name, topology }) => topology && !seatings.has(name));
  if (gang.length === 0 || !isWhole || isUnplaced) return undefined;
  const room: Occupant[] = roomOf(gang, placement);
  if (!claims.without(claims.all, () => engine.takesAll(room))) return undefined;
  return {
    kind: 'go',
    verdict: { kind: 'Fits', placement },
    reservations: reservationsFor(occupancy, gang, placement),
  };
}

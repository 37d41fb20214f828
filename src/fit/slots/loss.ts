/** Why slots have no node. */
import type { Pod } from '../../api/core.ts';
import type { PodSetRequest } from '../model/shape.ts';
import type { Never, NotNow, Verdict } from '../model/verdict.ts';
import { Effort, SEARCH_WORK } from './effort.ts';
import type { Occupancy } from './occupancy.ts';
import { requestsFor } from './placer.ts';
import type { Gang } from './slot-set.ts';

/** The work of taking one terminating pod off the ledger and putting it back. */
const LIFT_WORK = 50;

/** Room that a gang was promised and no longer has. */
export interface Loss {
  readonly verdict: NotNow | Never;
  /** A pod that waits for it. There is none until the job has made a replacement. */
  readonly pod: Pod | undefined;
}

/**
 * Room that terminating pods are about to free is not lost: unplaced slots have the first call on it. A loss can evict
 * the job, so none is reported unless a search has proved it. A gang without credit is told what it was told before.
 */
export function lossOf(occupancy: Occupancy, workload: string): Loss | undefined {
  const gang = occupancy.reservations.of(workload);
  if (!gang || !occupancy.lacksNodes(workload)) return undefined;
  const { ledger } = occupancy.engine;
  const effort = new Effort(ledger);
  if (!gang.loss) gang.credit = Math.max(gang.credit, 0);
  if (effort.allows(gang)) {
    const requests = (): PodSetRequest[] => requestsFor(gang.unplaced.values().filter(({ set }) => set.steered));
    const verdict = verdictOn(occupancy, effort, gang, requests, (ask) => {
      ledger.budget.spend(ledger.terminating.size * LIFT_WORK);
      return ledger.without(ledger.terminating, ask);
    });
    gang.loss = { verdict: verdict === 'fits' ? undefined : verdict };
  }
  return gang.loss?.verdict && { verdict: gang.loss.verdict, pod: waitingPodOf(occupancy, gang) };
}

/** What the nodes say to some unplaced slots of a gang. Undefined if there was not enough work left to find out. */
export function verdictOn(
  { engine, placer }: Occupancy,
  effort: Effort,
  gang: Gang,
  requestsOf: () => PodSetRequest[],
  assuming = (ask: () => Verdict): Verdict => ask(),
): NotNow | Never | 'fits' | undefined {
  if (gang.isGivenUp || placer.isSearching(gang) || !effort.allows(gang)) return undefined;
  const requests = requestsOf();
  const check = (some: readonly PodSetRequest[]): Verdict | undefined =>
    effort.try(gang, () => assuming(() => engine.check(some)), SEARCH_WORK / 2);
  const whole = check(requests);
  if (whole?.kind === 'Fits' || whole?.kind === 'Unknown') return 'fits';
  // If even one of the pods has no room, then they all have none.
  const verdict = whole ?? check(requests.slice(0, 1).map((request) => ({ ...request, count: 1 })));
  return verdict?.kind === 'NotNow' || verdict?.kind === 'Never' ? verdict : undefined;
}

/** A pod whose own slot is unplaced, or else one of a pod set that has only unplaced slots to give. */
function waitingPodOf(occupancy: Occupancy, gang: Gang): Pod | undefined {
  const full = new Set<string | undefined>();
  for (const { set, taker } of gang.unplaced) {
    if (set.steered && taker) return taker.pod;
    if (set.steered && set.all.placed.size === 0) full.add(set.name);
  }
  if (full.size === 0) return undefined;
  return occupancy.podsOf(gang.workload).find(({ occupant, slot, podSet }) => !occupant && !slot && full.has(podSet))
    ?.pod;
}

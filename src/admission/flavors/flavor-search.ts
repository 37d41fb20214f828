/** Kueue's flavor assignment. Each choice is put to `checkFlavors` (flavor-check.ts), which asks the quota and the nodes. */
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { uncoveredResource } from '../../api/phrases.ts';
import { mismatch } from '../catalog/flavor-match.ts';
import { hasPreempted } from '../preemption/victims.ts';
import { preempts } from '../queues/queue-info.ts';
import { type FlavorChoice, type GroupRequest, groupRequestsOf, usageOfChoices } from '../requests/group-requests.ts';
import { topologyMismatch } from '../requests/topology.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import { quotaViolationOf } from '../state/resource-quotas/check.ts';
import type { Cause } from './causes.ts';
import { checkFlavors, type FlavorAssignment, type FlavorResult } from './flavor-check.ts';

/** How often the search may start over because the nodes refused a combination of flavors. */
const MAX_ROUNDS = 32;

/** The best way to run. A ResourceQuota is no reason to preempt, but what victims give back of it counts. */
export function searchFlavors(attempt: AdmissionAttempt): FlavorResult {
  const question = `${attempt.countsOn} ${attempt.podSets.map(({ count }) => count)}`;
  return attempt.state.budget.step(question, () => withinResourceQuotas(attempt));
}

function withinResourceQuotas(attempt: AdmissionAttempt): FlavorResult {
  const violation = attempt.countsOn === 'rank' ? undefined : quotaViolationOf(attempt);
  if (violation?.isBeyondReach) return { kind: 'refused', causes: [violation] };
  const result = searchGroupRequests(attempt);
  if (!violation || attempt.countsOn === 'ever') return result;
  if (result.kind === 'refused') return { kind: 'refused', causes: [violation, ...result.causes] };
  if (result.victims) return result;
  const isComing = attempt.countsOn !== 'free' && hasPreempted(attempt) && !quotaViolationOf(attempt, []);
  return isComing ? { ...result, victims: [] } : { kind: 'refused', causes: [violation] };
}

/**
 * Chooses a flavor for each request in turn: a request is what a pod set, or a group of them, needs of one resource group.
 * The nodes can be asked only about the whole gang, that is, at the last request.
 * So when they refuse it, the search starts over without one of the earlier choices.
 */
function searchGroupRequests(attempt: AdmissionAttempt): FlavorResult {
  const requests = groupRequestsOf(attempt.podSets, attempt.queue, attempt.state.policy);
  if ('uncovered' in requests) {
    const text = uncoveredResource(requests.uncovered);
    return { kind: 'refused', causes: [{ kind: 'mismatch', podSet: requests.podSet, text }] };
  }
  if (requests.length === 0) return checkFlavors(attempt, [], true);
  const causes: Cause[] = [];
  let rounds = 0;

  function search(all: readonly GroupRequest[], excluded: readonly FlavorChoice[]): FlavorAssignment | undefined {
    let assignment: FlavorAssignment | undefined;
    for (const request of all) {
      const choices = assignment?.choices ?? [];
      const isLast = request === all.at(-1);
      const result = chooseFlavor(attempt, request, assignment, excluded, isLast);
      if (result.kind === 'assigned') {
        assignment = result;
        continue;
      }
      causes.push(...result.causes);
      if (!isLast) return undefined;
      for (const suspect of suspects(choices, result.causes)) {
        const other = ++rounds < MAX_ROUNDS && search(all, [...excluded, suspect]);
        if (other) return other;
      }
      return undefined;
    }
    return assignment;
  }

  return search(requests, []) ?? { kind: 'refused', causes };
}

/** How good an assignment is for the request that was met last. Lower is better. */
interface Merit {
  readonly assignment: FlavorAssignment;
  /** 0 if it fits, 1 if it waits for what is leaving anyway, 2 if it evicts in other queues only, 3 if in its own. */
  readonly harm: number;
  readonly level: number;
}

function chooseFlavor(
  attempt: AdmissionAttempt,
  request: GroupRequest,
  earlier: FlavorAssignment | undefined,
  excluded: readonly FlavorChoice[],
  isLast: boolean,
): FlavorResult {
  const { whenCanBorrow, whenCanPreempt = 'TryNextFlavor', preference } = attempt.queue.spec.flavorFungibility ?? {};
  const choices = earlier?.choices ?? [];
  const byLevelFirst = preference === 'PreemptionOverBorrowing';
  const maySeekVictims = (attempt.countsOn === 'victims' || attempt.countsOn === 'leaving') && preempts(attempt.queue);
  const hasChoice = isLast && !attempt.only && !earlier?.victims && request.group.flavors.length > 1;
  if (maySeekVictims && hasChoice && whenCanPreempt === 'TryNextFlavor') {
    // A flavor that is free wins, so no victims are sought on those before it.
    const free = attempt.state.budget.step('free', () =>
      chooseFlavor({ ...attempt, countsOn: 'free' }, request, earlier, excluded, isLast),
    );
    const borrows = free.kind === 'assigned' && meritOf(attempt, free, earlier).level > 0;
    if (free.kind === 'assigned' && !(borrows && byLevelFirst && whenCanBorrow === 'TryNextFlavor')) return free;
  }
  const causes: Cause[] = [];
  const merits: Merit[] = [];
  for (const { name } of request.group.flavors) {
    const flavor = attempt.state.catalog.flavors.get(name) as ResourceFlavor;
    const isBarred = excluded.some((choice) => choice.request === request && choice.flavor === flavor);
    if (isBarred || (attempt.only && attempt.only[choices.length] !== name)) continue;
    const check = (): FlavorResult =>
      mismatchOf(attempt, request, flavor) ?? checkFlavors(attempt, [...choices, { request, flavor }], isLast);
    const result = isLast && merits.length > 0 ? attempt.state.budget.optionalStep(`or ${name}`, check) : check();
    if (!result) break;
    if (result.kind === 'refused') {
      causes.push(...result.causes);
      continue;
    }
    const merit = meritOf(attempt, result, earlier);
    const looksOn =
      (merit.harm > 0 && whenCanPreempt === 'TryNextFlavor') || (merit.level > 0 && whenCanBorrow === 'TryNextFlavor');
    if (!looksOn) return result;
    merits.push(merit);
  }
  merits.sort((a, b) => (byLevelFirst && a.level - b.level) || a.harm - b.harm || a.level - b.level);
  return merits[0]?.assignment ?? { kind: 'refused', causes };
}

/** An assignment covers the earlier requests too. What they already cost is not held against this one. */
function meritOf(
  { queue }: AdmissionAttempt,
  assignment: FlavorAssignment,
  earlier: FlavorAssignment | undefined,
): Merit {
  const cells = earlier
    ? [...usageOfChoices(assignment.choices.slice(-1))].map(([flavorResource, amount]) => ({
        cell: queue.quotaNode.cell(flavorResource),
        amount,
      }))
    : [];
  const isFree =
    earlier?.victims !== undefined && cells.every(({ cell, amount }) => amount <= Math.max(0, cell.available));
  const isWithin =
    earlier !== undefined &&
    earlier.level >= assignment.level &&
    cells.every(({ cell, amount }) => cell.borrowLevel(amount) === 0);
  const preemptsOwn = assignment.victims?.some(({ reason }) => reason === 'InClusterQueue');
  const harm = !assignment.victims || isFree ? 0 : assignment.victims.length === 0 ? 1 : preemptsOwn ? 3 : 2;
  return { assignment, harm, level: isWithin ? 0 : assignment.level };
}

function mismatchOf(
  { state, queue }: AdmissionAttempt,
  { podSets, group }: GroupRequest,
  flavor: ResourceFlavor,
): FlavorResult | undefined {
  const { name } = flavor.metadata;
  for (const podSet of podSets) {
    const text =
      podSet.onlyFlavors?.includes(name) === false
        ? `flavor ${name} is not that of the running pods`
        : (mismatch(podSet.pod, flavor) ?? topologyMismatch(podSet, group, flavor, queue.spec, state.catalog));
    if (text) return { kind: 'refused', causes: [{ kind: 'mismatch', podSet: podSet.name, text }] };
  }
  return undefined;
}

/** The earlier choices that may be to blame for a refusal, those of the refused pod set first. */
function suspects(choices: readonly FlavorChoice[], causes: readonly Cause[]): FlavorChoice[] {
  const refused = new Set(causes.filter(({ kind }) => kind !== 'quota').map(({ podSet }) => podSet));
  if (refused.size === 0) return [];
  const isOwn = ({ request }: FlavorChoice): number => Number(request.podSets.some(({ name }) => refused.has(name)));
  return choices.filter(({ request }) => request.group.flavors.length > 1).sort((a, b) => isOwn(b) - isOwn(a));
}

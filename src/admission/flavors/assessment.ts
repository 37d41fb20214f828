/**
 * Whether a Workload can run, and how. The work is done by `searchFlavors` (flavor-search.ts). This file only says on what
 * terms to call it: as a preemptor that waits for its victims, in the place of such a one (`withTakeOver`), on room that
 * is held for another (`withHolds`), or with fewer pods (`withPartialAdmission`). For a plain Workload none applies, and
 * it is called once.
 */
import { NAMESPACE_NOT_SELECTED } from '../../api/phrases.ts';
import { matchesSelector } from '../../api/selectors.ts';
import { Budget, OutOfWork, WORK_PER_MS } from '../../fit/model/budget.ts';
import { covers, nominationsOpenTo, nominationsToTakeOver } from '../preemption/takeover.ts';
import type { EquivalenceClass } from '../queues/pending-queue.ts';
import type { Hold, Nomination } from '../queues/pending-reservations.ts';
import { mayUse, podsIn } from '../queues/pending-reservations.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import type { Wait } from '../queues/wait.ts';
import { isLeaving } from '../queues/workload-info.ts';
import { groupRequestsOf, totalsOf, usageOfChoices } from '../requests/group-requests.ts';
import type { SharedRequests } from '../requests/pod-set-requests.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import type { State } from '../state/state.ts';
import { type Cause, waitFor } from './causes.ts';
import type { FlavorAssignment, FlavorResult } from './flavor-check.ts';
import { searchFlavors } from './flavor-search.ts';

/** With victims in the assignment, the Workload runs once they have left. */
export interface WayToRun {
  readonly kind: 'run';
  readonly attempt: AdmissionAttempt;
  readonly assignment: FlavorAssignment;
  /** Others' nominations, which end in its favour. */
  readonly takesOver?: readonly Nomination[];
}

export type Assessment =
  | WayToRun
  /** `refusal` is absent if no flavor was tried. */
  | { kind: 'wait'; wait: Wait; refusal?: { attempt: AdmissionAttempt; causes: readonly Cause[] } };

type Refused = Extract<FlavorResult, { kind: 'refused' }>;

/** The most work that one decision may take. */
export const DECISION_WORK = 2000 * WORK_PER_MS;

const LIMIT_REACHED = 'the search for a way to admit it reached its limit; it is tried again after the cluster changes';

/** The wait of a Workload whose decision has used up its budget. */
export const UNDECIDED: Wait = {
  reason: 'Pending',
  message: LIMIT_REACHED,
  nodesFit: { kind: 'NotNow', message: LIMIT_REACHED },
  blocks: true,
};

/**
 * What would happen to the head of a class if it were its turn. It changes nothing, and draws on the state's budget.
 * Pending reservations must be enabled.
 */
export function assess(state: State, queue: ClusterQueueInfo, eqClass: EquivalenceClass, now: number): Assessment {
  const attempt = attemptFor(state, queue, eqClass, now);
  if (!('info' in attempt)) return { kind: 'wait', wait: attempt };
  for (;;) {
    let result = assessOnce(attempt, eqClass);
    // The best way to run may have been found in an earlier slice. Then it is looked for again, with no other choice.
    while (result.kind === 'run' && result.assignment.slice < state.budget.slice) {
      state.budget.extend();
      result = assessOnce(narrowed(attempt, result), eqClass);
    }
    if (result.kind === 'run' || !result.refusal?.attempt.only) return result;
  }
}

/** As `assess`, in one go and on a budget of its own. */
export function assessWithin(
  state: State,
  queue: ClusterQueueInfo,
  eqClass: EquivalenceClass,
  now: number,
): Assessment {
  try {
    return state.within(new Budget(DECISION_WORK), () => assess(state, queue, eqClass, now));
  } catch (error) {
    if (error instanceof OutOfWork) return { kind: 'wait', wait: UNDECIDED };
    throw error;
  }
}

function assessOnce(attempt: AdmissionAttempt, eqClass: EquivalenceClass): Assessment {
  const { pendingReservations } = attempt.state;
  const own = pendingReservations.of(eqClass);
  if (!own) return asFormerNominee(attempt, eqClass) ?? withTakeOver(attempt, eqClass);
  return pendingReservations.without(
    [own],
    () => (own.kind === 'nomination' && asNominee(attempt, eqClass, own)) || withTakeOver(attempt, eqClass),
  );
}

/** The attempt, limited to the flavors and the pod counts of a way to run. */
function narrowed(attempt: AdmissionAttempt, found: WayToRun): AdmissionAttempt {
  return {
    ...attempt,
    only: found.assignment.choices.map(({ flavor }) => flavor.metadata.name),
    podSets: attempt.podSets.map((podSet, index) => ({
      ...podSet,
      count: found.attempt.podSets[index]?.count ?? podSet.count,
      minCount: undefined,
    })),
  };
}

export function attemptFor(
  state: State,
  queue: ClusterQueueInfo,
  eqClass: EquivalenceClass,
  now: number,
): AdmissionAttempt | Wait {
  const info = eqClass.head;
  const namespace = state.catalog.namespaces.get(info.workload.metadata.namespace ?? '');
  if (!matchesSelector(queue.spec.namespaceSelector, namespace?.metadata.labels)) {
    const hint = queue.spec.namespaceSelector ? '' : '; it has none, and only {} matches every namespace';
    return { reason: 'Pending', message: NAMESPACE_NOT_SELECTED + hint, isHopeless: true };
  }
  const requests = state.requestsCache.of(
    info.sharedRequests as SharedRequests,
    info.workload,
    state.catalog,
    state.policy,
  );
  if (requests.kind === 'invalid') return { reason: requests.reason, message: requests.message, isHopeless: true };
  return { state, info, queue, podSets: requests.podSets, now, countsOn: 'victims' };
}

/** A preemptor sticks to its plan for as long as that works, so that it never picks further victims needlessly. */
function asNominee(
  attempt: AdmissionAttempt,
  eqClass: EquivalenceClass,
  nomination: Nomination,
): Assessment | undefined {
  const { pendingReservations, workloads } = attempt.state;
  const podSets = attempt.podSets.map((podSet, i) => ({
    ...podSet,
    count: nomination.podSets[i]?.count ?? podSet.count,
  }));
  const planned: AdmissionAttempt = { ...attempt, podSets, only: nomination.flavors, preemptedOn: nomination.flavors };
  const isStopping = (key: string): boolean => {
    const victim = workloads.get(key);
    return victim?.reservation !== undefined && isLeaving(victim);
  };
  // Nominees all fit together in the end, so one whose victims have gone need not wait for another's.
  const others = nomination.victims.some(isStopping) ? [] : [...pendingReservations.nominations];
  const usable = usableHolds(attempt, eqClass);
  // It starts elsewhere only if its queue would choose that over the flavors that are being cleared for it.
  const choice = pendingReservations.without(usable, () =>
    wayToRun({ ...planned, only: attempt.only, countsOn: 'leaving' }),
  );
  if (choice?.kind === 'run' && !choice.assignment.victims) return choice;
  return (
    pendingReservations.without([...usable, ...others], () => onOwnRoom(planned, nomination)) ??
    pendingReservations.without(usable, () => wayToRun({ ...planned, countsOn: 'leaving' }))
  );
}

/** A change of leader loses the nomination, but not the victims: what they release comes before any new ones. */
function asFormerNominee(attempt: AdmissionAttempt, eqClass: EquivalenceClass): Assessment | undefined {
  const { pendingReservations, formerVictims } = attempt.state;
  if (formerVictims.of(attempt.info).length === 0) return undefined;
  return pendingReservations.without(usableHolds(attempt, eqClass), () =>
    wayToRun({ ...attempt, countsOn: 'leaving' }),
  );
}

/** The planned way to run, on exactly the nominated room, if that is free by now. Other room may be spoken for. */
function onOwnRoom(planned: AdmissionAttempt, { room }: Nomination): Assessment | undefined {
  if (!planned.state.occupancy.engine.takesAll(room)) return undefined;
  const result = wayToRun({ ...planned, countsOn: 'free' });
  if (result?.kind !== 'run' || !result.assignment.nodes) return undefined;
  const { attempt, assignment } = result;
  const sets = result.assignment.nodes.slots;
  const nodes = podsIn(room).map(({ node }) => node);
  if (sets.reduce((sum, set) => sum + (set.nodes?.length ?? 0), 0) !== nodes.length) return undefined;
  const slots = sets.map((set) => ({ ...set, nodes: nodes.splice(0, set.nodes?.length ?? 0) }));
  return { kind: 'run', attempt, assignment: { ...assignment, nodes: { ...result.assignment.nodes, slots } } };
}

/** Taking over from a nominee comes after starting at once, and before evicting anybody. */
function withTakeOver(attempt: AdmissionAttempt, eqClass: EquivalenceClass): Assessment {
  const result = withHolds(attempt, eqClass);
  const isSettled = result.kind === 'run' ? !result.assignment.victims?.length : result.wait.isHopeless;
  if (isSettled || (attempt.only && result.kind === 'run') || nominationsOpenTo(attempt).length === 0) return result;
  const likely = result.kind === 'run' ? result.assignment : searchFlavors({ ...attempt, countsOn: 'rank' });
  const rivals = likely.kind === 'assigned' ? nominationsToTakeOver(attempt, usageOfChoices(likely.choices)) : [];
  const usable = rivals.length > 0 ? usableHolds(attempt, eqClass) : [];
  for (const index of rivals.keys()) {
    const takesOver = rivals.slice(0, index + 1);
    const assignment = attempt.state.pendingReservations.without([...usable, ...takesOver], () =>
      searchFlavors({ ...attempt, countsOn: 'leaving' }),
    );
    if (assignment.kind === 'assigned' && assignment.victims && covers(usageOfChoices(assignment.choices), takesOver))
      return { kind: 'run', attempt, assignment, takesOver };
  }
  return result;
}

/** Held room is a last resort for those who may use it, and the others are told that it is what they wait for. */
function withHolds(attempt: AdmissionAttempt, eqClass: EquivalenceClass): Assessment {
  const { pendingReservations } = attempt.state;
  if (pendingReservations.holds.size === 0) return withPartialAdmission(attempt);
  const usable = usableHolds(attempt, eqClass);
  const result =
    (usable.length > 0 && wayToRun({ ...attempt, countsOn: 'free' })) ||
    pendingReservations.without(usable, () => withPartialAdmission(attempt));
  if (result.kind === 'run' || !result.wait.blocks) return result;
  const others = [...pendingReservations.holds.values()].filter((hold) => hold.eqClass !== eqClass);
  if (
    others.length === usable.length ||
    pendingReservations.without(others, () => withPartialAdmission({ ...attempt, countsOn: 'free' })).kind !== 'run'
  )
    return result;
  const { wait } = result;
  const note =
    'the room that it needs is on hold for a Workload that has waited longer; only a job whose time limit ends before that one can start may use it';
  const nodesFit = wait.nodesFit && { ...wait.nodesFit, message: `${wait.nodesFit.message}; ${note}` };
  return { ...result, wait: { ...wait, message: `${wait.message}; ${note}`, holdNote: note, nodesFit } };
}

function usableHolds(attempt: AdmissionAttempt, eqClass: EquivalenceClass): Hold[] {
  const holds = [...attempt.state.pendingReservations.holds.values()].filter((hold) => hold.eqClass !== eqClass);
  const likely = holds.some(({ level }) => level > 0) ? searchFlavors({ ...attempt, countsOn: 'rank' }) : undefined;
  return holds.filter((hold) =>
    mayUse(hold, eqClass, likely?.kind === 'assigned' ? likely.level : Infinity, attempt.now),
  );
}

/** The full count first, with preemption. Failing that, the largest count that a pod set's minimum allows. */
function withPartialAdmission(attempt: AdmissionAttempt): Assessment {
  const full = searchFlavors(attempt);
  if (full.kind === 'assigned') return { kind: 'run', attempt, assignment: full };
  const reducible = attempt.podSets.find(({ minCount = Infinity, count }) => minCount < count);
  const isInDoubt = full.causes.some((cause) => cause.kind === 'nodes' && cause.gang.isInDoubt);
  if (!reducible || isInDoubt) return waiting(attempt, attempt, full);
  const sized = (count: number): AdmissionAttempt => ({
    ...attempt,
    podSets: attempt.podSets.map((p) => (p === reducible ? { ...p, count } : p)),
  });
  let [low, high] = [reducible.minCount as number, reducible.count];
  const smallest = sized(low);
  const least = searchFlavors(smallest);
  if (least.kind === 'refused') return waiting(attempt, smallest, least);
  let best: Assessment = { kind: 'run', attempt: smallest, assignment: least };
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    const larger = attempt.state.budget.optionalStep(`size ${middle}`, () => wayToRun(sized(middle)));
    if (larger) [best, low] = [larger, middle];
    else high = middle;
  }
  return best;
}

function wayToRun(attempt: AdmissionAttempt): Assessment | undefined {
  const result = searchFlavors(attempt);
  return result.kind === 'assigned' ? { kind: 'run', attempt, assignment: result } : undefined;
}

/** `least` is the attempt with as few pods as it allows. */
function waiting({ podSets }: AdmissionAttempt, least: AdmissionAttempt, refused: Refused): Assessment {
  const requests = podSets.map((podSet) => ({ name: podSet.name, amounts: totalsOf(podSet) }));
  const { causes } = laterObstacle(least, refused) ?? refused;
  const wait = waitFor(causes);
  // With several pod sets, what one is short of depends on the flavors that the others get.
  const hasChoice = least.queue.spec.resourceGroups?.some(({ flavors }) => flavors.length > 1);
  const shortOf = podSets.length > 1 && hasChoice ? undefined : wait.shortOf;
  return { kind: 'wait', wait: { ...wait, requests, shortOf }, refusal: { attempt: least, causes } };
}

/** The search stops at the first request that lacks quota, which must not hide a later one that can never be met. */
function laterObstacle(attempt: AdmissionAttempt, { causes }: Refused): Refused | undefined {
  const requests = groupRequestsOf(attempt.podSets, attempt.queue, attempt.state.policy);
  if ('uncovered' in requests || requests.length < 2 || !causes.some(({ kind }) => kind === 'quota')) return undefined;
  const ever = searchFlavors({ ...attempt, countsOn: 'ever' });
  return ever.kind === 'refused' ? ever : undefined;
}

/** Finds victims whose leaving gives a Workload both quota and nodes, and spares every one that it can. */

import { isInTheWay } from '../../fit/engine/what-if.ts';
import { WORK_PER_MS } from '../../fit/model/budget.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import { isLeaving } from '../queues/workload-info.ts';
import type { Usage } from '../quota/quota-tree.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import {
  byExpendability,
  type Contest,
  isBorrowed,
  permitted,
  type ReservingWorkload,
  type Rules,
  type Victim,
} from './candidates.ts';
import { classicRules } from './classic.ts';
import { fairRules } from './fair.ts';
import { fewest, spare } from './fewest.ts';
import type { HeadroomTrial } from './headroom.ts';
import { Trial } from './trial.ts';

const MAX_BLOCKER_ROUNDS = 8;
/** A busy cluster changes during every round, so the rounds have to end. */
const MAX_SPARING_ROUNDS = 3;
/** What it takes to see whether a Workload may be a victim, and to rank it. */
const CANDIDATE_WORK = WORK_PER_MS / 2000;

/**
 * Runs `then` on the cluster without the victims, or returns undefined if no permitted victims are enough. There may
 * be no victim at all, if enough is leaving anyway.
 */
export function withVictims<T>(
  attempt: AdmissionAttempt,
  usage: Usage,
  gang: readonly PodSetRequest[],
  headroom: HeadroomTrial | undefined,
  then: (victims: readonly Victim[]) => T,
): T | undefined {
  const { state, info, queue, countsOn, now } = attempt;
  const cells = [...usage].map(([flavorResource, amount]) => ({ cell: queue.quotaNode.cell(flavorResource), amount }));
  const isWithinNominal = cells.every(({ cell, amount }) => cell.borrowLevel(amount) === 0);
  const holders =
    countsOn === 'victims' ? state.displacements.safe(info, permitted(attempt), isWithinNominal, now) : [];
  if (holders.length === 0 && !hasPreempted(attempt)) return undefined;
  const mayJustWait =
    hasPreempted(attempt) || holders.some(isLeaving) || cells.some(({ cell, amount }) => amount > cell.available);
  const { budget } = state;
  budget.count(CANDIDATE_WORK * holders.length);
  return Trial.run(attempt, usage, gang, (trial) => {
    trial.headroom = headroom;
    const isWaitingEnough = (): boolean => trial.hasQuota(true) && budget.step('wait', () => trial.nodes.fits());
    if ((mayJustWait || headroom || gang.length === 0) && isWaitingEnough()) return trial.onNodes(() => then([]));
    const contest = { attempt, usage, short: trial.short };
    const { isBarred } = trial;
    // They are kept in order, so that ranking them again in each slice is quick.
    const found = budget.step('candidates', () =>
      holders.filter((holder) => isCandidate(contest, gang, isBarred, holder, headroom)).sort(byExpendability),
    );
    const stillThere = budget.isResumed ? new Set(holders) : undefined;
    const candidates = stillThere ? found.filter((holder) => stillThere.has(holder) && !isLeaving(holder)) : found;
    for (const rules of rulesFor(contest, candidates)) {
      const since = budget.step('gains', () => state.waker.gains);
      const chosen = trial.step(
        'victims',
        () => choose(trial, rules, rules.pool) ?? (gang.length > 0 ? chooseBlockersFirst(trial, rules) : undefined),
      );
      const needed = chosen && stillNeeded(attempt, trial, rules, chosen, since);
      const victims = needed && budget.isResumed ? stillAllowed(trial, rules, needed) : needed;
      if (victims) return trial.onNodes(() => then(victims));
    }
    return undefined;
  });
}

/** Jobs may end while victims are being chosen. So if anything has been gained `since` then, each is tried again. */
function stillNeeded(
  { state }: AdmissionAttempt,
  trial: Trial,
  rules: Rules,
  chosen: Victim[],
  since: number,
): Victim[] | undefined {
  let victims: Victim[] | undefined = chosen;
  for (let round = 0, seen = since; victims && seen !== state.waker.gains && round < MAX_SPARING_ROUNDS; round++) {
    seen = trial.budget.step('gains', () => state.waker.gains);
    const mayBorrow = rules.mayBorrow || victims.every(isOfOwnQueue);
    victims = spare(trial, victims, () => trial.hasQuota(mayBorrow));
  }
  return victims;
}

/** Victims that were chosen over several slices must pass the rules, and free enough quota, as things are now. */
function stillAllowed(trial: Trial, rules: Rules, chosen: readonly Victim[]): Victim[] | undefined {
  const pool = new Set(rules.pool);
  const victims = chosen.every(({ info }) => pool.has(info)) ? allowedTogether(trial, rules, chosen) : undefined;
  return victims && trial.hasQuota(rules.mayBorrow || victims.every(isOfOwnQueue)) ? victims : undefined;
}

function isOfOwnQueue({ reason }: Victim): boolean {
  return reason === 'InClusterQueue';
}

/** Whether victims have been evicted for it already, by this leader or an earlier one. */
export function hasPreempted({ state, info, countsOn }: AdmissionAttempt): boolean {
  return countsOn === 'leaving' || state.formerVictims.of(info).length > 0;
}

/** A Workload that stands in the way on a node, or in a ResourceQuota, counts even if it uses nothing of what is short. */
function isCandidate(
  contest: Contest,
  gang: readonly PodSetRequest[],
  isBarred: boolean,
  holder: ReservingWorkload,
  headroom: HeadroomTrial | undefined,
): boolean {
  const {
    state: { occupancy },
    queue,
    info,
  } = contest.attempt;
  if (isLeaving(holder) || (holder.reservation.queue !== queue && !isBorrowed(contest, holder))) return false;
  return (
    contest.short.some((flavorResource) => holder.reservation.usage.get(flavorResource)) ||
    headroom?.bookers.has(holder) === true ||
    (isBarred && holder.workload.metadata.namespace === info.workload.metadata.namespace) ||
    (gang.length > 0 &&
      occupancy.occupantsOf(holder.key).some((occupant) => isInTheWay(occupancy.engine, gang, occupant)))
  );
}

function rulesFor(contest: Contest, candidates: readonly ReservingWorkload[]): Rules[] {
  if (candidates.length === 0) return [];
  const { fairSharing } = contest.attempt.state.policy.config;
  return fairSharing
    ? [fairRules(contest, candidates, fairSharing.preemptionStrategies)]
    : classicRules(contest, candidates);
}

/** On success the victims stay lifted. */
function choose(trial: Trial, rules: Rules, pool: readonly ReservingWorkload[]): Victim[] | undefined {
  const hasQuota = (): boolean => trial.hasQuota(rules.mayBorrow);
  const needed = fewest(trial, pool, rules.pick, hasQuota);
  if (!needed) return undefined;
  // If those of other queues are unfair victims once one of its own is spared, try again and spare those first.
  const isOwn = ({ reservation }: ReservingWorkload): boolean => reservation.queue === trial.queue;
  const ownFirst = (all: readonly ReservingWorkload[]): Iterable<Victim> =>
    [all.filter(isOwn), all.filter((holder) => !isOwn(holder))].values().flatMap((part) => rules.pick(part));
  return confirmed(trial, rules, needed) ?? confirmed(trial, rules, fewest(trial, pool, ownFirst, hasQuota));
}

/** The victims that are left after sparing, if the rules still allow them. */
function confirmed(trial: Trial, rules: Rules, needed: Victim[] | undefined): Victim[] | undefined {
  if (!needed) return undefined;
  // Staying within nominal quota is the price of evicting from other queues. If it evicts from none, it may borrow.
  if (needed.every(isOfOwnQueue)) return rules.mayBorrow ? needed : spare(trial, needed, () => trial.hasQuota(true));
  // Sparing a Workload of the preemptor's own queue raises its share, so the rest must pass the rules afresh.
  return trial.step('allowed', () => {
    // This takes as long as lifting them all, so it gets a slice of its own.
    trial.budget.spend(0);
    return allowedTogether(trial, rules, needed);
  });
}

/** The victims with their reasons, if the rules allow every one. They then stay lifted. */
function allowedTogether(trial: Trial, rules: Rules, needed: readonly Victim[]): Victim[] | undefined {
  if (needed.every(isOfOwnQueue)) return [...needed];
  trial.liftOnly([]);
  const victims: Victim[] = [];
  for (const victim of rules.pick(needed.map(({ info }) => info))) {
    trial.lift(victim.info);
    victims.push(victim);
  }
  return victims.length === needed.length ? victims : undefined;
}

/**
 * A queue can be reclaimed from only for as long as it borrows. Taken in order, its Workloads may use up that
 * allowance all over the cluster without clearing one node. So those that would clear one are put first.
 */
function chooseBlockersFirst(trial: Trial, rules: Rules): Victim[] | undefined {
  // Another order helps only if this one got as far as the nodes, and left some candidate out.
  if (!trial.hasAskedNodes || rules.pool.every(({ reservation }) => reservation.queue === trial.queue))
    return undefined;
  trial.liftOnly([]);
  if (trial.budget.step('fits', () => trial.nodes.fits())) return undefined;
  const banned = trial.budget.notes(() => new Set<ReservingWorkload>());
  while (banned.size < MAX_BLOCKER_ROUNDS) {
    const { victims, last } = trial.budget.notedStep('blockers', () => {
      const anyone = rules.pool.filter((holder) => !banned.has(holder));
      const found =
        fewest(
          trial,
          anyone,
          (all) => all.map((info) => ({ info })),
          () => true,
        ) ?? [];
      const blockers = new Set(found.map(({ info }) => info));
      const pool = [...blockers, ...rules.pool.filter((holder) => !blockers.has(holder))];
      return { victims: blockers.size > 0 ? choose(trial, rules, pool) : undefined, last: found.at(-1)?.info };
    });
    if (victims || !last) return victims;
    banned.add(last);
  }
  return undefined;
}

/** Finds victims whose leaving gives a Workload both quota and nodes, and spares every one that it can. */

import { isInTheWay } from '../../fit/engine/what-if.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import { isLeaving } from '../queues/workload-info.ts';
import type { Usage } from '../quota/quota-tree.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import { type Contest, isBorrowed, permitted, type ReservingWorkload, type Rules, type Victim } from './candidates.ts';
import { classicRules } from './classic.ts';
import { fairRules } from './fair.ts';
import { Trial } from './trial.ts';

/** Where asking the nodes takes a search, they are asked after each of this many picks, and then ever more rarely. */
const EXACT_PICKS = 64;
/** Searches that sparing may spend. Past them, the remaining victims on the chosen nodes all go. */
const MAX_SPARING_SEARCHES = 128;
const MAX_BLOCKER_ROUNDS = 8;

/**
 * Runs `then` on the cluster without the victims, or returns undefined if no permitted victims are enough. There may
 * be no victim at all, if enough is leaving anyway.
 */
export function withVictims<T>(
  attempt: AdmissionAttempt,
  usage: Usage,
  gang: readonly PodSetRequest[],
  then: (victims: readonly Victim[]) => T,
): T | undefined {
  const { state, info, queue, reach, now } = attempt;
  const cells = [...usage].map(([flavorResource, amount]) => ({ cell: queue.node.cell(flavorResource), amount }));
  const isWithinNominal = cells.every(({ cell, amount }) => cell.borrowLevel(amount) === 0);
  const holders = reach === 'victims' ? state.displacements.safe(info, permitted(attempt), isWithinNominal, now) : [];
  if (holders.length === 0 && !hasPreempted(attempt)) return undefined;
  const mayJustWait =
    hasPreempted(attempt) || holders.some(isLeaving) || cells.some(({ cell, amount }) => amount > cell.available);
  return Trial.run(attempt, usage, gang, (trial) => {
    if ((mayJustWait || gang.length === 0) && trial.hasQuota(true) && trial.nodes.fits()) return then([]);
    const contest = { attempt, usage, short: trial.short };
    const { isBarred } = trial;
    const candidates = holders.filter((holder) => isCandidate(contest, gang, isBarred, holder));
    for (const rules of rulesFor(contest, candidates)) {
      const victims = choose(trial, rules, rules.pool) ?? (gang.length > 0 && chooseBlockersFirst(trial, rules));
      if (victims) return then(victims);
    }
    return undefined;
  });
}

/** Whether victims have been evicted for it already, by this leader or an earlier one. */
export function hasPreempted({ state, info, reach }: AdmissionAttempt): boolean {
  return reach === 'leaving' || state.formerVictims.of(info).length > 0;
}

/** A Workload that stands in the way on a node, or in a ResourceQuota, counts even if it uses nothing of what is short. */
function isCandidate(
  contest: Contest,
  gang: readonly PodSetRequest[],
  isBarred: boolean,
  holder: ReservingWorkload,
): boolean {
  const {
    state: { occupancy },
    queue,
    info,
  } = contest.attempt;
  if (isLeaving(holder) || (holder.reservation.queue !== queue && !isBorrowed(contest, holder))) return false;
  return (
    contest.short.some((flavorResource) => holder.reservation.usage.get(flavorResource)) ||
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
  const needed = fewest(trial, rules.pick(pool), hasQuota);
  if (!needed) return undefined;
  // If the picks from other queues are unfair once one of its own is spared, try again and spare those of others first.
  const isOwn = ({ reservation }: ReservingWorkload): boolean => reservation.queue === trial.queue;
  const ownFirst = [pool.filter(isOwn), pool.filter((holder) => !isOwn(holder))].values();
  const picks = ownFirst.flatMap((part) => rules.pick(part));
  return confirmed(trial, rules, needed) ?? confirmed(trial, rules, fewest(trial, picks, hasQuota));
}

/** The victims that are left after sparing, if the rules still allow them. If not, they are put back. */
function confirmed(trial: Trial, rules: Rules, needed: Victim[] | undefined): Victim[] | undefined {
  if (!needed) return undefined;
  // Staying within nominal quota is the price of evicting from other queues. If it evicts from none, it may borrow.
  if (needed.every(({ reason }) => reason === 'InClusterQueue'))
    return rules.mayBorrow ? needed : spare(trial, needed, () => trial.hasQuota(true));
  // Sparing a Workload of the preemptor's own queue raises its share, so the rest must pass the rules afresh.
  for (const { info } of needed) trial.restore(info);
  const victims: Victim[] = [];
  for (const victim of rules.pick(needed.map(({ info }) => info))) {
    trial.lift(victim.info);
    victims.push(victim);
  }
  if (victims.length === needed.length) return victims;
  for (const { info } of victims) trial.restore(info);
  return undefined;
}

/**
 * A queue can be reclaimed from only for as long as it borrows. Taken in order, its Workloads may use up that
 * allowance all over the cluster without clearing one node. So those that would clear one are put first.
 */
function chooseBlockersFirst(trial: Trial, rules: Rules): Victim[] | undefined {
  // Another order helps only if this one got as far as the nodes, and left some candidate out.
  if (!trial.hasAskedNodes || rules.pool.every(({ reservation }) => reservation.queue === trial.queue))
    return undefined;
  const banned = new Set<ReservingWorkload>();
  for (let round = 0; round < MAX_BLOCKER_ROUNDS && !trial.nodes.fits(); round++) {
    const anyone = rules.pool
      .values()
      .filter((holder) => !banned.has(holder))
      .map((info) => ({ info }));
    const blockers = new Set(fewest(trial, anyone, () => true)?.map(({ info }) => info));
    for (const blocker of blockers) trial.restore(blocker);
    if (blockers.size === 0) return undefined;
    const victims = choose(trial, rules, [...blockers, ...rules.pool.filter((holder) => !blockers.has(holder))]);
    if (victims) return victims;
    banned.add([...blockers].at(-1) as ReservingWorkload);
  }
  return undefined;
}

/** Takes picks until there is enough, then spares what it can. Those that remain stay lifted. */
function fewest<V extends { info: ReservingWorkload }>(
  trial: Trial,
  picks: Iterable<V>,
  hasQuota: () => boolean,
): V[] | undefined {
  const taken: V[] = [];
  let askedAt = 0;
  for (const pick of picks) {
    trial.lift(pick.info);
    taken.push(pick);
    if (!hasQuota()) continue;
    if (!trial.nodes.isCheap && taken.length > EXACT_PICKS && taken.length < askedAt * 1.25) continue;
    askedAt = taken.length;
    if (trial.nodes.fits()) return spare(trial, taken, hasQuota);
  }
  if (askedAt < taken.length && hasQuota() && trial.nodes.fits()) return spare(trial, taken, hasQuota);
  for (const { info } of taken) trial.restore(info);
  return undefined;
}

/** From the last pick back to the first. */
function spare<V extends { info: ReservingWorkload }>(trial: Trial, taken: readonly V[], hasQuota: () => boolean): V[] {
  const { nodes } = trial;
  const kept = new Set(taken);
  const letStay = (victim: V, isRoomy: () => boolean): void => {
    trial.restore(victim.info);
    if (hasQuota() && isRoomy()) kept.delete(victim);
    else trial.lift(victim.info);
  };
  if (!nodes.isCheap && taken.length > EXACT_PICKS) {
    // Those away from the placement can almost surely stay as far as the nodes go, which one search confirms.
    const used = nodes.nodesUsed;
    const away = taken.filter(({ info }) => !trial.occupantsOf(info).some(({ node }) => used.has(node)));
    for (const victim of away.toReversed()) letStay(victim, () => true);
    if (!nodes.fits()) {
      for (const victim of away.filter((each) => !kept.has(each))) {
        trial.lift(victim.info);
        kept.add(victim);
      }
    }
  }
  let searches = 0;
  for (const victim of taken.toReversed()) {
    if (kept.has(victim)) letStay(victim, () => (nodes.isCheap || searches++ < MAX_SPARING_SEARCHES) && nodes.fits());
  }
  return taken.filter((victim) => kept.has(victim));
}

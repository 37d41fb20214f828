import { WORK_PER_MS } from '../../fit/model/budget.ts';
import type { Victim } from '../preemption/candidates.ts';
import { HeadroomTrial } from '../preemption/headroom.ts';
import { withVictims } from '../preemption/victims.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import { preempts } from '../queues/queue-info.ts';
import type { Wait } from '../queues/wait.ts';
import type { QuotaCell, Usage } from '../quota/quota-tree.ts';
import { type FlavorChoice, flavorsByPodSet, usageOfChoices } from '../requests/group-requests.ts';
import {
  checkNever,
  checkNodes,
  type NodeAnswer,
  type NodeRefusal,
  partAwaitingNodes,
  partNeedingRoom,
} from '../requests/node-check.ts';
import { gangOf, type PodSetFit } from '../requests/pod-set-fits.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import type { Lifted } from '../state/scale-ups.ts';
import { type Cause, quotaCause, withheldCause } from './causes.ts';

/** A flavor for each request so far, and what it takes to run on them. */
export interface FlavorAssignment {
  readonly kind: 'assigned';
  readonly choices: readonly FlavorChoice[];
  /** How far up the cohort tree it borrows. */
  readonly level: number;
  /** The slice of the decision in which it was found. One from an earlier slice may no longer be possible. */
  readonly slice: number;
  /** Present once every request has its flavor. */
  readonly nodes: Extract<NodeAnswer, { kind: 'go' }> | undefined;
  /** Present if it must wait for others to leave. Those that are leaving anyway are not among them. */
  readonly victims: readonly Victim[] | undefined;
}

export type FlavorResult = FlavorAssignment | { readonly kind: 'refused'; readonly causes: readonly Cause[] };

/** What it takes to test a request's flavor against quota, and to work out a pod set's pods on its flavors. */
const QUOTA_WORK = WORK_PER_MS / 250;
const POD_SET_WORK = WORK_PER_MS / 100;

/** A nominee's victims have left, and it may count on the nodes that they called. */
const NOBODY: Lifted = { among: [], victims: [] };

/** Judges flavors against quota. With `isComplete`, every request has its flavor, and the nodes are asked too. */
export function checkFlavors(
  attempt: AdmissionAttempt,
  choices: readonly FlavorChoice[],
  isComplete: boolean,
): FlavorResult {
  const question = `flavors ${choices.map(({ flavor }) => flavor.metadata.name)}`;
  const result = attempt.state.budget.step(question, () => againstQuotaAndNodes(attempt, choices, isComplete));
  return result.kind === 'assigned' && result.choices !== choices ? { ...result, choices } : result;
}

/** It tries what is free, then preemption, and otherwise says why not. A cause that no waiting can remove is given first. */
function againstQuotaAndNodes(
  attempt: AdmissionAttempt,
  choices: readonly FlavorChoice[],
  isComplete: boolean,
): FlavorResult {
  const { state, info, queue } = attempt;
  const { budget } = state;
  budget.spend(QUOTA_WORK * (choices.length + 1) + (isComplete ? POD_SET_WORK * attempt.podSets.length : 0));
  const podSet = (choices.at(-1)?.request.podSets ?? attempt.podSets)[0]?.name ?? '';
  const usage = usageOfChoices(choices);
  const short = queue.quotaNode.shortOf(usage);
  const mayPreemptForQuota = short.every((cell) =>
    preemptionApplies(attempt, cell, usage.get(cell.flavorResource) ?? 0),
  );
  const assignment = (nodes: FlavorAssignment['nodes'], victims: FlavorAssignment['victims']): FlavorAssignment => ({
    kind: 'assigned',
    choices,
    level: borrowLevelOf(attempt, usage),
    slice: budget.slice,
    nodes,
    victims,
  });
  if (attempt.countsOn === 'rank' && mayPreemptForQuota)
    return assignment(undefined, short.length > 0 ? [] : undefined);

  const asksNodes = isComplete && attempt.countsOn !== 'rank';
  const pods = asksNodes ? gangOf(state, info.workload, queue.name, flavorsByPodSet(attempt.podSets, choices)) : [];
  if ('conflict' in pods) return refused({ kind: 'mismatch', podSet, text: pods.conflict });
  const gang = state.scaleUps.withShortfalls(info, pods, attempt.now, attempt.preemptedOn && NOBODY);
  const beyondMaximum = short.filter((cell) => (usage.get(cell.flavorResource) ?? 0) > cell.ceiling);
  const lacking = (cells: readonly QuotaCell[], preemptible?: Wait['preemptible']): FlavorResult =>
    refused(...cells.map((cell) => quotaCause(podSet, cell, usage.get(cell.flavorResource) ?? 0, preemptible)));
  if (attempt.countsOn === 'ever' || beyondMaximum.length > 0) {
    const never = checkNever(state, gang);
    if (never) return refused(nodeCause(attempt, podSet, gang, never, usage));
    return beyondMaximum.length > 0 ? lacking(beyondMaximum) : assignment(undefined, undefined);
  }
  const isKeptForEarlier = short.length === 0 && isNeededByEarlier(attempt, choices);
  const isKeptForNominees = short.length === 0 && isNeededByNominees(attempt, usage);
  const nodes =
    short.length > 0 || isKeptForEarlier || isKeptForNominees
      ? budget.step('never', () => checkNever(state, gang))
      : budget.step('nodes', () => checkNodes(state, gang));
  if (nodes?.kind === 'go') return assignment(asksNodes ? nodes : undefined, undefined);
  const lacksHeadroom = nodes?.verdict.kind === 'NotNow' && nodes.headroomAt !== undefined && !nodes.isInDoubt;
  if (nodes && !isCurable(nodes) && !lacksHeadroom) return refused(nodeCause(attempt, podSet, gang, nodes, usage));
  if (isKeptForEarlier) return refused(withheldCause(podSet));

  if (mayPreemptForQuota && attempt.countsOn !== 'free' && preempts(queue)) {
    const preempt = (headroom?: HeadroomTrial): FlavorAssignment | undefined =>
      withVictims(attempt, usage, headroom?.gang ?? partNeedingRoom(gang), headroom, (victims) => {
        const after = checkNodes(state, headroom?.podsWithout(victims.map((victim) => victim.info)) ?? gang);
        return after.kind === 'go' && !isNeededByEarlier(attempt, choices)
          ? assignment(asksNodes ? after : undefined, victims)
          : undefined;
      });
    // Jobs that still await their nodes lose less than those that run.
    const headroom = HeadroomTrial.of(attempt, pods, gang);
    const mayHelp = (!nodes || isCurable(nodes)) && !gang.some(({ shortfall }) => shortfall?.isInDoubt);
    const preempting =
      (headroom && budget.step('headroom', () => preempt(headroom))) ?? (mayHelp ? preempt() : undefined);
    if (preempting) return preempting;
  }
  if (nodes) return refused(nodeCause(attempt, podSet, gang, nodes, usage));
  if (isKeptForNominees) return refused(withheldCause(podSet));
  return lacking(short, mayPreemptForQuota ? { usage, level: borrowLevelOf(attempt, usage) } : undefined);
}

function refused(...causes: Cause[]): FlavorResult {
  return { kind: 'refused', causes };
}

function borrowLevelOf({ queue }: AdmissionAttempt, usage: Usage): number {
  let level = 0;
  for (const [flavorResource, amount] of usage)
    if (amount > 0) level = Math.max(level, queue.quotaNode.cell(flavorResource).borrowLevel(amount));
  return level;
}

/** A queue may preempt for what is nominally its own, or its cohort's, and beyond that only if it is set up to. */
function preemptionApplies({ state, queue }: AdmissionAttempt, cell: QuotaCell, amount: number): boolean {
  const { borrowWithinCohort, reclaimWithinCohort = 'Never' } = queue.spec.preemption ?? {};
  return (
    amount <= cell.ceiling &&
    (amount <= cell.own.nominal ||
      cell.holder(amount)?.parent !== undefined ||
      (borrowWithinCohort?.policy ?? 'Never') !== 'Never' ||
      (state.policy.config.fairSharing !== undefined && reclaimWithinCohort !== 'Never'))
  );
}

/** Whether the free quota will be needed once the nominees have taken their victims' places. */
function isNeededByNominees(attempt: AdmissionAttempt, usage: Usage): boolean {
  const { pendingReservations, queues, workloads, leaving } = attempt.state;
  const nominations = pendingReservations.enabledNominationsIn(queues.inCohortTree(attempt.queue));
  if (nominations.length === 0) return false;
  const awaited = new Set(nominations.flatMap(({ victims }) => victims));
  const releasing = [...awaited].flatMap((key) => {
    const victim = workloads.get(key);
    return victim?.reservation && leaving.has(victim) ? victim.reservation : [];
  });
  return isShortWith(attempt, usage, nominations, releasing);
}

type Charge = { readonly queue: ClusterQueueInfo; readonly usage: Usage };

function isShortWith(
  attempt: AdmissionAttempt,
  usage: Usage,
  coming: readonly Charge[],
  going: readonly Charge[] = [],
): boolean {
  const swap = (added: readonly Charge[], removed: readonly Charge[]): void => {
    for (const charge of removed) charge.queue.quotaNode.charge(charge.usage, -1);
    for (const charge of added) charge.queue.quotaNode.charge(charge.usage, 1);
  };
  swap(coming, going);
  try {
    return attempt.queue.quotaNode.shortOf(usage).length > 0;
  } finally {
    swap(going, coming);
  }
}

/** Whether the free quota is needed by pending reservations that rank ahead. */
function isNeededByEarlier(attempt: AdmissionAttempt, choices: readonly FlavorChoice[]): boolean {
  // A nominee's plan has cost evictions already, so nothing that came later may upset it.
  if (
    attempt.preemptedOn &&
    choices.every(({ flavor }, index) => flavor.metadata.name === attempt.preemptedOn?.[index])
  )
    return false;
  const usage = usageOfChoices(choices);
  const ahead = attempt.state.pendingReservations.ahead(attempt.queue, attempt.info, borrowLevelOf(attempt, usage));
  return ahead.length > 0 && isShortWith(attempt, usage, ahead);
}

/** Whether the end of other pods could help. It cannot while the gang needs nodes that are out of service, or yet to come. */
function isCurable({ verdict, isInDoubt }: NodeRefusal): boolean {
  return verdict.kind === 'NotNow' && !isInDoubt && !verdict.refusal.outages;
}

function nodeCause(
  attempt: AdmissionAttempt,
  podSet: string,
  gang: readonly PodSetFit[],
  nodes: NodeRefusal,
  usage: Usage,
): Cause {
  const stuck = gang.find(({ name }) => name === nodes.verdict.refusal.podSet);
  const flavor = stuck?.flavors.map(({ metadata }) => metadata.name).join('+') || undefined;
  const missingRoom = isCurable(nodes)
    ? { gang: partNeedingRoom(gang), awaited: partAwaitingNodes(gang), usage, level: borrowLevelOf(attempt, usage) }
    : undefined;
  return { kind: 'nodes', podSet: stuck?.name ?? podSet, text: nodes.message, flavor, gang: nodes, missingRoom };
}

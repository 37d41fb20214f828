/** The part of a decision that changes the state. It makes no search, and after a throw in it the core has to be rebuilt. */
import type { Admission } from '../../api/kueue/index.ts';
import { AWAITING_VICTIMS } from '../../api/phrases.ts';
import type { WayToRun } from '../flavors/assessment.ts';
import { evictionOf } from '../preemption/eviction.ts';
import { countedOn } from '../preemption/trial.ts';
import type { EquivalenceClass } from '../queues/pending-queue.ts';
import { type Hold, roomOf } from '../queues/pending-reservations.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import { differsInSubstance, isRefusedByPods, type Wait } from '../queues/wait.ts';
import type { Usage } from '../quota/quota-tree.ts';
import { admissionOf, totalsOf, usageOfChoices } from '../requests/group-requests.ts';
import { isOfQueuedPods } from '../requests/queued-pods.ts';
import { withDomainAssignments } from '../requests/topology.ts';
import type { State } from '../state/state.ts';
import type { Decision } from './decision.ts';

/** Counts change all the time on a busy cluster, so new figures alone are shown no more often than this. */
const NEW_FIGURES_MS = 10 * 60_000;

/** Takes quota and slots in memory, and marks the Workload dirty. controllers/workloads/reconciler.ts then writes the admission. */
export function admit({ attempt, assignment }: WayToRun): Decision {
  const { state, info, queue, podSets, now } = attempt;
  const { choices, nodes, level } = assignment;
  const admission: Admission = withDomainAssignments(admissionOf(queue, podSets, choices), new Map(), nodes?.delayed);
  state.waker.forget(info.eqClass as EquivalenceClass);
  state.assume(info, admission, usageOfChoices(choices), nodes?.slots ?? [], nodes?.verdict, now);
  // A queue that borrows can be reclaimed from.
  if (level > 0) state.waker.victimsChanged(queue);
  return { kind: 'admitted', workload: info.key };
}

/** Evicts the victims, and keeps what they release for the preemptor, which waits as a nominee. */
export function nominate({ attempt, assignment, takesOver = [] }: WayToRun): Decision {
  const { state, info, queue, podSets, now } = attempt;
  const { victims = [], choices, level, nodes } = assignment;
  const old = state.pendingReservations.of(info.eqClass as EquivalenceClass);
  const keys = victims.map((victim) => victim.info.key);
  // One that found enough already on its way out waits for all of that.
  const leaving = keys.length > 0 ? [] : countedOn(attempt);
  const inherited = old?.kind === 'nomination' ? [old, ...takesOver] : takesOver;
  const awaited = inherited.length > 0 ? inherited.flatMap((each) => each.victims) : leaving.map(({ key }) => key);
  const displaced = [...victims.map((victim) => victim.info), ...takesOver.map(({ eqClass }) => eqClass.head)];
  state.displacements.record(info, displaced, now);
  for (const { eqClass } of takesOver) {
    state.pendingReservations.delete(eqClass);
    state.formerVictims.forget(eqClass.head);
    state.resourceQuotas.changed(eqClass.namespace);
    eqClass.pendingQueue.wake(eqClass);
  }
  for (const victim of victims) state.evict(victim.info.key, evictionOf(attempt, victim));
  const eqClass = state.isolate(info);
  const sets = nodes?.slots ?? [];
  state.pendingReservations.set({
    kind: 'nomination',
    eqClass,
    queue,
    usage: usageOfChoices(choices),
    level,
    room: roomOf(
      sets,
      sets.map(({ nodes = [] }) => nodes.filter((node) => node !== undefined)),
    ),
    awaited: nodes?.awaited,
    victims: [...new Set([...state.formerVictims.of(info), ...awaited, ...keys])],
    flavors: choices.map(({ flavor }) => flavor.metadata.name),
    podSets,
  });
  state.toRank.add(queue);
  const requests = podSets.map((podSet) => ({ name: podSet.name, amounts: totalsOf(podSet) }));
  const wait: Wait = { reason: 'Pending', message: AWAITING_VICTIMS, requests, blocks: true };
  const decision = park(state, queue, eqClass, wait, now);
  return keys.length > 0 ? { kind: 'preempts', workload: info.key, victims: keys } : decision;
}

/** Parks a class that cannot run, and ends what was kept for it. Its head may be in a class of its own afterwards. */
export function refuse(
  state: State,
  queue: ClusterQueueInfo,
  refused: EquivalenceClass,
  wait: Wait,
  now: number,
): Decision {
  const { pendingReservations, resourceQuotas } = state;
  // Another pod's anti-affinity may select this Workload's labels and not those of the others in its class.
  // Likewise, Workloads of queued pods differ in how many of those exist.
  const isOwn = isRefusedByPods(wait) || (wait.overResourceQuota && isOfQueuedPods(refused.head.workload));
  const eqClass = isOwn ? state.isolate(refused.head) : refused;
  if (pendingReservations.of(eqClass)?.kind === 'nomination') resourceQuotas.changed(eqClass.namespace);
  // A hold outlasts a passing lack of quota, which a job that used the held room may have caused.
  const own = pendingReservations.of(eqClass);
  if (own?.kind !== 'hold' || !wait.blocks || wait.overResourceQuota || isOutdated(own, wait)) {
    const precedence = precedenceOf(queue, wait);
    if (precedence) pendingReservations.set({ kind: 'precedence', eqClass, queue, room: [], ...precedence });
    else pendingReservations.delete(eqClass);
  }
  return park(state, queue, eqClass, wait, now);
}

/** With other headroom than it had, a gang needs more or fewer of the nodes that exist. */
function isOutdated({ awaited = [] }: Hold, { missingRoom }: Wait): boolean {
  const podsIn = (part: readonly { count: number }[]): number => part.reduce((sum, { count }) => sum + count, 0);
  return missingRoom !== undefined && podsIn(missingRoom.awaited) !== podsIn(awaited);
}

/** Takes a class out of the order until something wakes it. */
export function park(
  state: State,
  queue: ClusterQueueInfo,
  eqClass: EquivalenceClass,
  wait: Wait,
  now: number,
): Decision {
  queue.pendingQueue.park(eqClass, wait.blocks === true && queue.spec.queueingStrategy === 'StrictFIFO');
  return explain(state, eqClass, wait, now);
}

/** Gives the members of a class their reason for waiting. */
export function explain(state: State, eqClass: EquivalenceClass, wait: Wait, now: number): Decision {
  const { waker, dirty, pendingReservations } = state;
  const isDue = now - eqClass.toldAt >= NEW_FIGURES_MS && wait.message !== eqClass.told;
  const isNews = isDue || differsInSubstance(eqClass.wait?.message, wait.message);
  eqClass.wait = { ...wait, isNews };
  if (isNews || eqClass.toldAt === -Infinity) Object.assign(eqClass, { toldAt: now, told: wait.message });
  eqClass.pendingQueue.unexamined.delete(eqClass);
  if (wait.overResourceQuota || pendingReservations.of(eqClass)?.kind === 'nomination')
    state.resourceQuotas.bar(eqClass);
  waker.refused(eqClass);
  if (isNews) for (const { key } of eqClass.members.items) dirty.explained.add(key);
  return { kind: 'waits', workload: eqClass.head.key, wait };
}

/** A StrictFIFO head that cannot reclaim at will keeps what it is entitled to from later heads in its cohort. */
function precedenceOf(
  { spec, quotaNode: node }: ClusterQueueInfo,
  { preemptible }: Wait,
): { usage: Usage; level: number } | undefined {
  const applies =
    node.parent && spec.queueingStrategy === 'StrictFIFO' && spec.preemption?.reclaimWithinCohort !== 'Any';
  if (!applies || !preemptible) return undefined;
  const capped = [...preemptible.usage].map(([flavorResource, amount]): [string, number] => {
    const { quota, used, own } = node.cell(flavorResource);
    return [
      flavorResource,
      Math.max(0, Math.min(amount, quota + (preemptible.level > 0 ? own.borrowingLimit : 0) - used)),
    ];
  });
  return { usage: new Map(capped), level: preemptible.level };
}

import type { FlavorAssignment } from '../flavors/appraisal.ts';
import { assess } from '../flavors/assessment.ts';
import { evictionOf } from '../preemption/eviction.ts';
import { countedOn } from '../preemption/trial.ts';
import type { EquivalenceClass } from '../queues/pending-queue.ts';
import { type Nomination, type PendingReservation, roomOf } from '../queues/pending-reservations.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import { preempts } from '../queues/queue-info.ts';
import { differsInSubstance, isRefusedByPods, type Wait } from '../queues/wait.ts';
import { ROOM_LOST, type WorkloadInfo } from '../queues/workload-info.ts';
import type { Usage } from '../quota/quota-tree.ts';
import { admissionOf, totalsOf, usageOfChoices } from '../requests/group-requests.ts';
import { isOfQueuedPods } from '../requests/queued-pods.ts';
import { withDomainAssignments } from '../requests/topology.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import { refresh } from '../state/refresh.ts';
import { quotaViolationOf } from '../state/resource-quotas/check.ts';
import type { State } from '../state/state.ts';
import type { Decision } from './decision.ts';
import { FairRanking } from './fair-ranking.ts';
import { recheckFit } from './fit-recheck.ts';
import { Holds } from './holds.ts';
import { replaceFailedNode } from './node-replacement.ts';
import { BUSY, ClassicRanking, type Ranking } from './ranking.ts';
import { lapseSlots } from './slot-lapses.ts';

/** Counts change all the time on a busy cluster, so new figures alone are shown no more often than this. */
const REFIGURE_MS = 10 * 60_000;
/** A preemptor may be counting on a terminating pod that turns out to be stuck, which no event announces. */
const NOMINEE_RECHECK_MS = 10_000;

const SLOW_MS = 50;
const REST_FACTOR = 20;
const MAX_REST_MS = 30_000;

const AWAITS_READINESS: Wait = {
  reason: 'Waiting',
  message: 'waiting for all admitted workloads to be in PodsReady condition',
  blocks: true,
};

/** Decides one Workload at a time, and assumes the outcome at once. */
export class Scheduler {
  readonly #state: State;
  readonly #ranking: Ranking;
  readonly #holds: Holds;
  /** Queues in which a group may stand behind a blocked head, with no reason to show. */
  readonly #blocked = new Set<ClusterQueueInfo>();
  readonly #slow = new WeakSet<EquivalenceClass>();
  /** The groups of nominees that have been woken, and some that no longer are. */
  readonly #nominees = new Set<EquivalenceClass>();
  #now = 0;
  #nomineesDueAt = Infinity;

  constructor(state: State) {
    this.#state = state;
    this.#holds = new Holds(state);
    this.#ranking = state.policy.config.fairSharing ? new FairRanking(state) : new ClassicRanking(state);
  }

  /** When a pass is needed even if nothing happens. */
  get dueAt(): number {
    const { meter, waker, slotLapses, retries } = this.#state;
    return Math.min(this.#nomineesDueAt, this.#holds.dueAt, meter.dueAt, waker.dueAt, slotLapses.dueAt, retries.dueAt);
  }

  /**
   * Decides until nothing is left to decide. It yields undefined between decisions that take long to reach. The caller
   * may stop at any yield, and must not change the state before it has.
   */
  *decide(now: number): Generator<Decision | undefined> {
    const state = this.#state;
    this.#now = now;
    for (let key = state.retries.take(now); key !== undefined; key = state.retries.take(now)) state.retry(key);
    yield* lapseSlots(state, now);
    const changes = refresh(state);
    state.meter.sample(now);
    if (now >= this.#nomineesDueAt) {
      for (const { eqClass } of state.pendingReservations.nominations) eqClass.pendingQueue.wake(eqClass);
      this.#nomineesDueAt = Infinity;
    }
    state.pendingReservations.raiseAll();
    try {
      this.#holds.review(changes, now);
      yield undefined;
      for (;;) {
        // A hold that falls due must begin before the next small job is let in.
        for (const { eqClass, room } of now < this.#holds.dueAt ? [] : this.#holds.tend(now)) {
          yield { kind: 'holds', workload: eqClass.head.key, nodes: [...new Set(room.map(({ node }) => node))] };
        }
        const decision = this.#step();
        if (!decision) return;
        yield decision === BUSY ? undefined : decision;
      }
    } finally {
      state.pendingReservations.lowerAll();
    }
  }

  /** Keeps a Workload that is slow to refuse from taking more than a small share of the time. */
  charge(workload: string, costMs: number): void {
    const eqClass = costMs >= SLOW_MS ? this.#state.workloads.get(workload)?.eqClass : undefined;
    if (!eqClass) return;
    // Once may be a pause of the process, which is not the Workload's doing.
    if (this.#slow.has(eqClass)) eqClass.restsUntil = this.#now + Math.min(costMs * REST_FACTOR, MAX_REST_MS);
    this.#slow.add(eqClass);
  }

  #step(): Decision | typeof BUSY | undefined {
    const state = this.#state;
    refresh(state);
    const [checked] = state.toRecheck;
    if (checked && state.toRecheck.delete(checked)) return this.#revisit(checked, recheckFit);
    const [suspect] = state.occupancy.hosts.suspects;
    if (suspect && state.occupancy.hosts.suspects.delete(suspect))
      return this.#revisit(state.workloads.get(suspect), replaceFailedNode);
    state.resourceQuotas.wake((eqClass) => this.#mayPass(eqClass));
    for (const queue of state.toRank) {
      this.#ranking.update(queue);
      if (queue.pendingQueue.unexamined.size > 0) this.#blocked.add(queue);
      for (const { eqClass } of state.pendingReservations.nominationsIn([queue]))
        if (!queue.pendingQueue.parked.has(eqClass)) this.#nominees.add(eqClass);
    }
    state.toRank.clear();
    // What is nominated is of no use to anyone else, so a nominee does not wait for its turn.
    const nominee = this.#nextNominee();
    const queue = nominee?.queue ?? this.#ranking.next(this.#now);
    if (queue === BUSY) return BUSY;
    const eqClass = nominee?.eqClass ?? queue?.pendingQueue.next;
    if (queue && eqClass && !nominee && eqClass.restsUntil > this.#now) {
      queue.pendingQueue.park(eqClass, eqClass.wait?.blocks === true && queue.spec.queueingStrategy === 'StrictFIFO');
      state.waker.postpone(eqClass);
      return BUSY;
    }
    if (queue && eqClass) return this.#guarded(queue, eqClass, () => this.#judge(queue, eqClass));
    for (const blocked of this.#blocked) {
      const [behind] = blocked.pendingQueue.unexamined;
      if (behind) return this.#guarded(blocked, behind, () => this.#explainBehind(blocked, behind));
      this.#blocked.delete(blocked);
    }
    return state.waker.wakeIdly(this.#now) ? BUSY : undefined;
  }

  /** A Workload that holds quota already goes before all that wait. */
  #revisit(
    info: WorkloadInfo | undefined,
    decide: (state: State, info: WorkloadInfo, now: number) => void,
  ): Decision | typeof BUSY {
    if (!info) return BUSY;
    try {
      decide(this.#state, info, this.#now);
      return BUSY;
    } catch (error) {
      const message = `Berth could not judge this Workload: ${error}`;
      this.#state.evict(info.key, { reason: 'NodeFailures', underlyingCause: ROOM_LOST, message });
      return { kind: 'failed', workload: info.key, error };
    }
  }

  /** Whether a group is worth judging again after a change in its ResourceQuotas. A preemptor's victims may make up the rest. */
  #mayPass({ head: info, wait }: EquivalenceClass): boolean {
    if (!wait?.overResourceQuota) return true;
    const queue = info.localQueue.queue as ClusterQueueInfo;
    const violation = quotaViolationOf({
      state: this.#state,
      info,
      queue,
      podSets: wait.overResourceQuota,
      now: this.#now,
      reach: 'free',
    });
    return !violation || (!violation.isBeyondReach && preempts(queue) && wait.blocks === true);
  }

  #nextNominee(): PendingReservation | undefined {
    for (const eqClass of this.#nominees) {
      const pendingReservation = this.#state.pendingReservations.of(eqClass);
      if (pendingReservation?.kind === 'nomination' && !eqClass.pendingQueue.parked.has(eqClass))
        return pendingReservation;
      this.#nominees.delete(eqClass);
    }
    return undefined;
  }

  #guarded(queue: ClusterQueueInfo, eqClass: EquivalenceClass, decide: () => Decision): Decision {
    const { head } = eqClass;
    try {
      return decide();
    } catch (error) {
      const wait: Wait = { reason: 'Inadmissible', message: `Berth could not judge this Workload: ${error}` };
      if (head.eqClass) this.#refuse(queue, head.eqClass, wait);
      return { kind: 'failed', workload: head.key, error };
    }
  }

  #judge(queue: ClusterQueueInfo, eqClass: EquivalenceClass): Decision {
    const state = this.#state;
    const assessment = assess(state, queue, eqClass, this.#now);
    if (assessment.kind === 'wait') return this.#refuse(queue, eqClass, assessment.wait);
    const { attempt, assignment, takesOver = [] } = assessment;
    if (assignment.victims) return this.#nominate(attempt, assignment, takesOver);
    if (state.isAwaitingReadiness) return this.#park(queue, eqClass, AWAITS_READINESS);
    const admission = withDomainAssignments(
      admissionOf(queue, attempt.podSets, assignment.choices),
      new Map(),
      assignment.nodes?.delayed,
    );
    state.waker.refusalGroups.leave(eqClass);
    state.assume(
      attempt.info,
      admission,
      usageOfChoices(assignment.choices),
      assignment.nodes?.reservations ?? [],
      assignment.nodes?.verdict,
      this.#now,
    );
    if (assignment.level > 0) state.waker.victimsChanged(queue);
    return { kind: 'admitted', workload: attempt.info.key };
  }

  #nominate(
    attempt: AdmissionAttempt,
    { victims = [], choices, level, nodes }: FlavorAssignment,
    takesOver: readonly Nomination[],
  ): Decision {
    const { state, info, queue, podSets } = attempt;
    const old = state.pendingReservations.of(info.eqClass as EquivalenceClass);
    const keys = victims.map((victim) => victim.info.key);
    // One that found enough already on its way out waits for all of that.
    const leaving = keys.length > 0 ? [] : countedOn(attempt);
    const inherited = old?.kind === 'nomination' ? [old, ...takesOver] : takesOver;
    const awaited = inherited.length > 0 ? inherited.flatMap((each) => each.victims) : leaving.map(({ key }) => key);
    const displaced = [...victims.map((victim) => victim.info), ...takesOver.map(({ eqClass }) => eqClass.head)];
    state.displacements.record(info, displaced, this.#now);
    for (const { eqClass } of takesOver) {
      state.pendingReservations.delete(eqClass);
      state.formerVictims.forget(eqClass.head);
      state.resourceQuotas.changed(eqClass.head.workload.metadata.namespace);
      eqClass.pendingQueue.wake(eqClass);
    }
    for (const victim of victims) state.evict(victim.info.key, evictionOf(attempt, victim));
    const eqClass = state.isolate(info);
    const sets = nodes?.reservations ?? [];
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
      victims: [...new Set([...state.formerVictims.of(info), ...awaited, ...keys])],
      flavors: choices.map(({ flavor }) => flavor.metadata.name),
      podSets,
    });
    state.toRank.add(queue);
    this.#nomineesDueAt = Math.min(this.#nomineesDueAt, this.#now + NOMINEE_RECHECK_MS);
    const message =
      'Pending the preemption of other workloads; the quota and room that they release are kept for this one';
    const requests = podSets.map((podSet) => ({ name: podSet.name, amounts: totalsOf(podSet) }));
    const decision = this.#park(queue, eqClass, { reason: 'Pending', message, requests, blocks: true });
    return keys.length > 0 ? { kind: 'preempts', workload: info.key, victims: keys } : decision;
  }

  /** A Workload behind a blocked head is told so, unless its turn would not help it either. */
  #explainBehind(queue: ClusterQueueInfo, eqClass: EquivalenceClass): Decision {
    const assessment = assess(this.#state, queue, eqClass, this.#now);
    if (assessment.kind === 'wait' && !assessment.wait.blocks) return this.#refuse(queue, eqClass, assessment.wait);
    if (assessment.kind === 'wait' && assessment.wait.isHopeless) return this.#explain(eqClass, assessment.wait);
    const message = `waiting behind an earlier Workload in ClusterQueue ${queue.name}, which is StrictFIFO`;
    return this.#explain(eqClass, { reason: 'Pending', message });
  }

  #refuse(queue: ClusterQueueInfo, refused: EquivalenceClass, wait: Wait): Decision {
    const { pendingReservations, resourceQuotas } = this.#state;
    // Another pod's anti-affinity may select this Workload's labels and not those of others that are in its group, or join it.
    // Likewise, Workloads of queued pods differ in how many of those exist.
    const isOwn = isRefusedByPods(wait) || (wait.overResourceQuota && isOfQueuedPods(refused.head.workload));
    const eqClass = isOwn ? this.#state.isolate(refused.head) : refused;
    if (pendingReservations.of(eqClass)?.kind === 'nomination')
      resourceQuotas.changed(eqClass.head.workload.metadata.namespace);
    // A hold outlasts a passing lack of quota, which a job that used the held room may have caused.
    if (pendingReservations.of(eqClass)?.kind !== 'hold' || !wait.blocks || wait.overResourceQuota) {
      const precedence = precedenceOf(queue, wait);
      if (precedence) pendingReservations.set({ kind: 'precedence', eqClass, queue, room: [], ...precedence });
      else pendingReservations.delete(eqClass);
    }
    if (wait.missingRoom && !pendingReservations.of(eqClass)) this.#holds.consider(queue, eqClass, this.#now);
    return this.#park(queue, eqClass, wait);
  }

  #park(queue: ClusterQueueInfo, eqClass: EquivalenceClass, wait: Wait): Decision {
    queue.pendingQueue.park(eqClass, wait.blocks === true && queue.spec.queueingStrategy === 'StrictFIFO');
    return this.#explain(eqClass, wait);
  }

  #explain(eqClass: EquivalenceClass, wait: Wait): Decision {
    const { waker, dirty, pendingReservations } = this.#state;
    const isDue = this.#now - eqClass.toldAt >= REFIGURE_MS && wait.message !== eqClass.told;
    const isNews = isDue || differsInSubstance(eqClass.wait?.message, wait.message);
    eqClass.wait = { ...wait, isNews };
    if (isNews || eqClass.toldAt === -Infinity) Object.assign(eqClass, { toldAt: this.#now, told: wait.message });
    eqClass.pendingQueue.unexamined.delete(eqClass);
    if (wait.overResourceQuota || pendingReservations.of(eqClass)?.kind === 'nomination')
      this.#state.resourceQuotas.bar(eqClass);
    waker.refusalGroups.refused(
      eqClass,
      wait,
      preempts(eqClass.head.localQueue.queue as ClusterQueueInfo),
      pendingReservations.holds.size === 0,
    );
    if (isNews) for (const { key } of eqClass.members.items) dirty.explained.add(key);
    return { kind: 'waits', workload: eqClass.head.key, wait };
  }
}

/** A StrictFIFO head that cannot reclaim at will keeps what it is entitled to from later heads in its cohort. */
function precedenceOf(
  { spec, node }: ClusterQueueInfo,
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

import { withSeatings } from '../catalog/topology.ts';
import type { Offer } from '../flavors/appraisal.ts';
import { assess } from '../flavors/assessment.ts';
import { preempts } from '../preemption/candidates.ts';
import { evictionOf } from '../preemption/eviction.ts';
import { countedOn } from '../preemption/trial.ts';
import type { Group } from '../queues/pending-queue.ts';
import { type Claim, type Nomination, roomOf } from '../queues/pending-reservations.ts';
import type { Queue } from '../queues/queue-info.ts';
import { differsInSubstance, type Entry, isRefusedByPods, ROOM_LOST, type Wait } from '../queues/workload-info.ts';
import type { Usage } from '../quota/quota-tree.ts';
import { admissionOf, totalsOf, usageOfPicks } from '../requests/group-requests.ts';
import { isOfQueuedPods } from '../requests/queued-pods.ts';
import type { Bid } from '../state/attempt.ts';
import { barOf } from '../state/resource-quotas/check.ts';
import type { State } from '../state/state.ts';
import { FairRanking } from './fair-ranking.ts';
import { clear } from './fit-recheck.ts';
import { repair } from './node-replacement.ts';
import { BUSY, ClassicRanking, type Ranking } from './ranking.ts';

export type Decision =
  | { readonly kind: 'admitted'; readonly workload: string }
  | { readonly kind: 'waits'; readonly workload: string; readonly wait: Wait }
  | { readonly kind: 'preempts'; readonly workload: string; readonly victims: readonly string[] }
  | { readonly kind: 'holds'; readonly workload: string; readonly nodes: readonly string[] }
  /** Judging the Workload threw. It waits, and the others carry on. */
  | { readonly kind: 'failed'; readonly workload: string; readonly error: unknown };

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
  /** Queues in which a group may stand behind a blocked head, with no reason to show. */
  readonly #blocked = new Set<Queue>();
  readonly #slow = new WeakSet<Group>();
  /** The groups of nominees that have been woken, and some that no longer are. */
  readonly #nominees = new Set<Group>();
  #now = 0;
  #nomineesDueAt = Infinity;

  constructor(state: State) {
    this.#state = state;
    this.#ranking = state.policy.config.fairSharing ? new FairRanking(state) : new ClassicRanking(state);
  }

  /** When a pass is needed even if nothing happens. */
  get dueAt(): number {
    const { holds, meter, waker } = this.#state;
    return Math.min(this.#nomineesDueAt, holds.dueAt, meter.dueAt, waker.dueAt);
  }

  /**
   * Decides until nothing is left to decide. It yields undefined between decisions that take long to reach. The caller
   * may stop at any yield, and must not change the state before it has.
   */
  *pass(now: number): Generator<Decision | undefined> {
    const state = this.#state;
    this.#now = now;
    const changes = state.refresh();
    state.meter.sample(now);
    if (now >= this.#nomineesDueAt) {
      for (const { group } of state.claims.nominations) group.line.wake(group);
      this.#nomineesDueAt = Infinity;
    }
    state.claims.raiseAll();
    try {
      state.holds.review(changes, now);
      yield undefined;
      for (;;) {
        // A hold that falls due must begin before the next small job is let in.
        for (const { group, room } of now < state.holds.dueAt ? [] : state.holds.tend(now)) {
          yield { kind: 'holds', workload: group.head.key, nodes: [...new Set(room.map(({ node }) => node))] };
        }
        const decision = this.#step();
        if (!decision) return;
        yield decision === BUSY ? undefined : decision;
      }
    } finally {
      state.claims.lowerAll();
    }
  }

  /** Keeps a Workload that is slow to refuse from taking more than a small share of the time. */
  charge(workload: string, costMs: number): void {
    const group = costMs >= SLOW_MS ? this.#state.entries.get(workload)?.group : undefined;
    if (!group) return;
    // Once may be a pause of the process, which is not the Workload's doing.
    if (this.#slow.has(group)) group.restsUntil = this.#now + Math.min(costMs * REST_FACTOR, MAX_REST_MS);
    this.#slow.add(group);
  }

  #step(): Decision | typeof BUSY | undefined {
    const state = this.#state;
    state.refresh();
    const [checked] = state.uncleared;
    if (checked && state.uncleared.delete(checked)) return this.#revisit(checked, clear);
    const [suspect] = state.occupancy.hosts.suspects;
    if (suspect && state.occupancy.hosts.suspects.delete(suspect))
      return this.#revisit(state.entries.get(suspect), repair);
    state.resourceQuotas.wake((group) => this.#mayPass(group));
    for (const queue of state.stirred) {
      this.#ranking.update(queue);
      if (queue.line.unexamined.size > 0) this.#blocked.add(queue);
      for (const { group } of state.claims.nominationsIn([queue]))
        if (!queue.line.parked.has(group)) this.#nominees.add(group);
    }
    state.stirred.clear();
    // What is nominated is of no use to anyone else, so a nominee does not wait for its turn.
    const nominee = this.#nextNominee();
    const queue = nominee?.queue ?? this.#ranking.next(this.#now);
    if (queue === BUSY) return BUSY;
    const group = nominee?.group ?? queue?.line.next;
    if (queue && group && !nominee && group.restsUntil > this.#now) {
      queue.line.park(group, group.wait?.blocks === true && queue.spec.queueingStrategy === 'StrictFIFO');
      state.waker.postpone(group);
      return BUSY;
    }
    if (queue && group) return this.#guarded(queue, group, () => this.#decide(queue, group));
    for (const blocked of this.#blocked) {
      const [behind] = blocked.line.unexamined;
      if (behind) return this.#guarded(blocked, behind, () => this.#explainBehind(blocked, behind));
      this.#blocked.delete(blocked);
    }
    return state.waker.wakeIdly(this.#now) ? BUSY : undefined;
  }

  /** A Workload that holds quota already goes before all that wait. */
  #revisit(
    entry: Entry | undefined,
    decide: (state: State, entry: Entry, now: number) => void,
  ): Decision | typeof BUSY {
    if (!entry) return BUSY;
    try {
      decide(this.#state, entry, this.#now);
      return BUSY;
    } catch (error) {
      const message = `Berth could not judge this Workload: ${error}`;
      this.#state.evict(entry.key, { reason: 'NodeFailures', underlyingCause: ROOM_LOST, message });
      return { kind: 'failed', workload: entry.key, error };
    }
  }

  /** Whether a group is worth judging again after a change in its ResourceQuotas. A preemptor's victims may make up the rest. */
  #mayPass({ head: entry, wait }: Group): boolean {
    if (!wait?.barred) return true;
    const queue = entry.local.queue as Queue;
    const bar = barOf({ state: this.#state, entry, queue, podSets: wait.barred, now: this.#now, reach: 'free' });
    return !bar || (!bar.isBeyondReach && preempts(queue) && wait.blocks === true);
  }

  #nextNominee(): Claim | undefined {
    for (const group of this.#nominees) {
      const claim = this.#state.claims.of(group);
      if (claim?.kind === 'nomination' && !group.line.parked.has(group)) return claim;
      this.#nominees.delete(group);
    }
    return undefined;
  }

  #guarded(queue: Queue, group: Group, decide: () => Decision): Decision {
    const { head } = group;
    try {
      return decide();
    } catch (error) {
      const wait: Wait = { reason: 'Inadmissible', message: `Berth could not judge this Workload: ${error}` };
      if (head.group) this.#refuse(queue, head.group, wait);
      return { kind: 'failed', workload: head.key, error };
    }
  }

  #decide(queue: Queue, group: Group): Decision {
    const state = this.#state;
    const assessment = assess(state, queue, group, this.#now);
    if (assessment.kind === 'wait') return this.#refuse(queue, group, assessment.wait);
    const { bid, offer, takesOver = [] } = assessment;
    if (offer.victims) return this.#nominate(bid, offer, takesOver);
    if (state.isAwaitingReadiness) return this.#park(queue, group, AWAITS_READINESS);
    const admission = withSeatings(admissionOf(queue, bid.podSets, offer.picks), new Map(), offer.nodes?.delayed);
    state.waker.crowds.leave(group);
    state.assume(
      bid.entry,
      admission,
      usageOfPicks(offer.picks),
      offer.nodes?.reservations ?? [],
      offer.nodes?.verdict,
      this.#now,
    );
    if (offer.level > 0) state.waker.victimsChanged(queue);
    return { kind: 'admitted', workload: bid.entry.key };
  }

  #nominate(bid: Bid, { victims = [], picks, level, nodes }: Offer, takesOver: readonly Nomination[]): Decision {
    const { state, entry, queue, podSets } = bid;
    const old = state.claims.of(entry.group as Group);
    const keys = victims.map((victim) => victim.entry.key);
    // One that found enough already on its way out waits for all of that.
    const leaving = keys.length > 0 ? [] : countedOn(bid);
    const inherited = old?.kind === 'nomination' ? [old, ...takesOver] : takesOver;
    const awaited = inherited.length > 0 ? inherited.flatMap((each) => each.victims) : leaving.map(({ key }) => key);
    const displaced = [...victims.map((victim) => victim.entry), ...takesOver.map(({ group }) => group.head)];
    state.displacements.record(entry, displaced, this.#now);
    for (const { group } of takesOver) {
      state.claims.delete(group);
      state.formerVictims.forget(group.head);
      state.resourceQuotas.changed(group.head.workload.metadata.namespace);
      group.line.wake(group);
    }
    for (const victim of victims) state.evict(victim.entry.key, evictionOf(bid, victim));
    const group = state.isolate(entry);
    const sets = nodes?.reservations ?? [];
    state.claims.set({
      kind: 'nomination',
      group,
      queue,
      usage: usageOfPicks(picks),
      level,
      room: roomOf(
        sets,
        sets.map(({ nodes = [] }) => nodes.filter((node) => node !== undefined)),
      ),
      victims: [...new Set([...state.formerVictims.of(entry), ...awaited, ...keys])],
      flavors: picks.map(({ flavor }) => flavor.metadata.name),
      podSets,
    });
    state.stirred.add(queue);
    this.#nomineesDueAt = Math.min(this.#nomineesDueAt, this.#now + NOMINEE_RECHECK_MS);
    const message =
      'Pending the preemption of other workloads; the quota and room that they release are kept for this one';
    const requests = podSets.map((podSet) => ({ name: podSet.name, amounts: totalsOf(podSet) }));
    const decision = this.#park(queue, group, { reason: 'Pending', message, requests, blocks: true });
    return keys.length > 0 ? { kind: 'preempts', workload: entry.key, victims: keys } : decision;
  }

  /** A Workload behind a blocked head is told so, unless its turn would not help it either. */
  #explainBehind(queue: Queue, group: Group): Decision {
    const assessment = assess(this.#state, queue, group, this.#now);
    if (assessment.kind === 'wait' && !assessment.wait.blocks) return this.#refuse(queue, group, assessment.wait);
    if (assessment.kind === 'wait' && assessment.wait.isHopeless) return this.#explain(group, assessment.wait);
    const message = `waiting behind an earlier Workload in ClusterQueue ${queue.name}, which is StrictFIFO`;
    return this.#explain(group, { reason: 'Pending', message });
  }

  #refuse(queue: Queue, refused: Group, wait: Wait): Decision {
    const { claims, holds, resourceQuotas } = this.#state;
    // Another pod's anti-affinity may select this Workload's labels and not those of others that are in its group, or join it.
    // Likewise, Workloads of queued pods differ in how many of those exist.
    const isOwn = isRefusedByPods(wait) || (wait.barred && isOfQueuedPods(refused.head.workload));
    const group = isOwn ? this.#state.isolate(refused.head) : refused;
    if (claims.of(group)?.kind === 'nomination') resourceQuotas.changed(group.head.workload.metadata.namespace);
    // A hold outlasts a passing lack of quota, which a job that used the held room may have caused.
    if (claims.of(group)?.kind !== 'hold' || !wait.blocks || wait.barred) {
      const precedence = precedenceOf(queue, wait);
      if (precedence) claims.set({ kind: 'precedence', group, queue, room: [], ...precedence });
      else claims.delete(group);
    }
    if (wait.lack && !claims.of(group)) holds.consider(queue, group, this.#now);
    return this.#park(queue, group, wait);
  }

  #park(queue: Queue, group: Group, wait: Wait): Decision {
    queue.line.park(group, wait.blocks === true && queue.spec.queueingStrategy === 'StrictFIFO');
    return this.#explain(group, wait);
  }

  #explain(group: Group, wait: Wait): Decision {
    const { waker, observer, claims } = this.#state;
    const isDue = this.#now - group.toldAt >= REFIGURE_MS && wait.message !== group.told;
    const isNews = isDue || differsInSubstance(group.wait?.message, wait.message);
    group.wait = { ...wait, isNews };
    if (isNews || group.toldAt === -Infinity) Object.assign(group, { toldAt: this.#now, told: wait.message });
    group.line.unexamined.delete(group);
    if (wait.barred || claims.of(group)?.kind === 'nomination') this.#state.resourceQuotas.bar(group);
    waker.crowds.refused(group, wait, preempts(group.head.local.queue as Queue), claims.holds.size === 0);
    if (isNews) for (const { key } of group.members.items) observer.explained(key);
    return { kind: 'waits', workload: group.head.key, wait };
  }
}

/** A StrictFIFO head that cannot reclaim at will keeps what it is entitled to from later heads in its cohort. */
function precedenceOf({ spec, node }: Queue, { claimable }: Wait): { usage: Usage; level: number } | undefined {
  const applies =
    node.parent && spec.queueingStrategy === 'StrictFIFO' && spec.preemption?.reclaimWithinCohort !== 'Any';
  if (!applies || !claimable) return undefined;
  const capped = [...claimable.usage].map(([pair, amount]): [string, number] => {
    const { quota, used, own } = node.cell(pair);
    return [pair, Math.max(0, Math.min(amount, quota + (claimable.level > 0 ? own.borrowingLimit : 0) - used))];
  });
  return { usage: new Map(capped), level: claimable.level };
}

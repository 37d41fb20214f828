/**
 * Decides one Workload at a time, and assumes the outcome at once. A decision has three parts:
 *
 * 1. turns/ says whose turn it is.
 * 2. flavors/assessment.ts computes what would happen to that Workload. It changes nothing, and searches.ts runs it on
 *    a budget, so that neither a long search nor a throw costs anybody else a turn.
 * 3. commits.ts admits the Workload, preempts for it, or parks it with its reason.
 *
 * A plain Workload goes through `decide`, `#step`, `#turnStep`, `#takeTurn` and `#commit`. A long decision is computed in
 * slices of a few milliseconds, between which others have their turns. These have nothing to do with Workload slices.
 */

import { publishedHold } from '../../api/outlook.ts';
import { behindHead } from '../../api/phrases.ts';
import { WORK_PER_MS } from '../../fit/model/budget.ts';
import { type Assessment, assess, DECISION_WORK, UNDECIDED } from '../flavors/assessment.ts';
import type { EquivalenceClass } from '../queues/pending-queue.ts';
import type { Wait } from '../queues/wait.ts';
import { byQueueOrder } from '../queues/workload-info.ts';
import { refresh } from '../state/refresh.ts';
import type { State } from '../state/state.ts';
import { admit, explain, nominate, park, refuse } from './commits.ts';
import { BUSY, type Decision, type Step } from './decision.ts';
import { Holds } from './holds/holds.ts';
import { restoreWaits, type SchedulerMemory, saveWaits } from './memory.ts';
import { Retries, restAfter } from './retries.ts';
import { Revisits } from './revisits.ts';
import { type Ended, Searches } from './searches.ts';
import { lapseSlots } from './slot-lapses.ts';
import type { Rivals } from './turns/rivals.ts';
import type { Turn } from './turns/time-shares.ts';
import { Turns } from './turns/turns.ts';

/** A preemptor may be counting on a terminating pod that turns out to be stuck, which no event announces. */
const NOMINEE_RECHECK_MS = 10_000;
/** A nominee is a preemptor whose victims have been evicted, so its decision is given up much later than another's. */
const NOMINEE_WORK = 8 * DECISION_WORK;
/** Refusals of this much work or more may keep a fifth of a CPU busy for each class, and all of it for a few seconds. */
const COSTLY_WORK = 50 * WORK_PER_MS;
const COSTLY_FACTOR = 5;
const COSTLY_ALLOWANCE_MS = 30_000;
/** Holds and revisits go before the Workloads that wait until they have had this much more work than those. */
const MAX_WORK_AHEAD_OF_TURNS = 20 * WORK_PER_MS;

const AWAITS_READINESS: Wait = {
  reason: 'Waiting',
  message: 'waiting until the pods of every admitted Workload are ready',
  blocks: true,
};

export class Scheduler {
  readonly #state: State;
  readonly #searches: Searches;
  readonly #turns: Turns;
  readonly #holds: Holds;
  readonly #revisits: Revisits;
  readonly #retries: Retries<EquivalenceClass>;
  #nomineesDueAt = Infinity;
  /** How much more work holds and revisits have had of late than the Workloads that wait. */
  #workAheadOfTurns = 0;

  constructor(state: State) {
    this.#state = state;
    this.#searches = new Searches(state);
    this.#turns = new Turns(state, this.#searches);
    this.#holds = new Holds(state, this.#searches);
    this.#revisits = new Revisits(state, this.#searches);
    this.#retries = new Retries(state.waker);
  }

  /** All the work that its decisions have taken. */
  get work(): number {
    return this.#searches.work;
  }

  /** When a pass is needed even if nothing happens. */
  get dueAt(): number {
    const { meter, waker, slotLapses, retries, scaleUps } = this.#state;
    const timed = [this.#holds, this.#revisits, this.#retries, meter, waker, slotLapses, retries];
    return Math.min(this.#nomineesDueAt, scaleUps.sources.autoscaler.dueAt, ...timed.map(({ dueAt }) => dueAt));
  }

  /** Unless it is at rest, some event may yet wake a parked class, so a fork judges them all again. */
  save(isAtRest: boolean): SchedulerMemory {
    const isSettled = isAtRest && this.#state.waker.dueAt === Infinity;
    const waits = saveWaits(this.#state, (eqClass) => isSettled && !this.#retries.has(eqClass));
    return { nomineesDueAt: this.#nomineesDueAt, waits };
  }

  adoptHolds(now: number): void {
    const { workloads, pendingReservations, waker, occupancy, scaleUps } = this.#state;
    const holders = [...workloads.values().filter(({ workload }) => (publishedHold(workload)?.until ?? 0) > now)];
    if (holders.length === 0) return;
    do this.#takeUpEvents(now);
    while (waker.isBusy || occupancy.isRestoring || scaleUps.isBusy);
    pendingReservations.enable();
    try {
      for (const info of holders.sort(byQueueOrder)) this.#holds.adopt(info, now);
    } finally {
      pendingReservations.disable();
    }
  }

  *restore({ nomineesDueAt, waits }: SchedulerMemory): Generator<undefined> {
    this.#nomineesDueAt = nomineesDueAt;
    yield* restoreWaits(this.#state, waits);
  }

  /**
   * Decides until nothing is left to decide. It yields undefined between the slices of a long decision. The caller may
   * stop at any yield, and must not change the state before it has.
   */
  *decide(now: number): Generator<Decision | undefined> {
    const state = this.#state;
    for (let key = state.retries.take(now); key !== undefined; key = state.retries.take(now)) state.retry(key);
    yield* lapseSlots(state, now);
    this.#takeUpEvents(now);
    state.meter.sample(now);
    if (now >= this.#nomineesDueAt) {
      for (const { eqClass } of state.pendingReservations.nominations) eqClass.pendingQueue.wake(eqClass);
      this.#nomineesDueAt = Infinity;
    }
    state.pendingReservations.enable();
    try {
      yield undefined;
      for (let step = this.#step(now); step; step = this.#step(now)) yield step === BUSY ? undefined : step;
      this.#turns.shares.reset();
    } finally {
      state.pendingReservations.disable();
    }
  }

  /** Wakes the parked classes that recent events may have helped, and shows the holds what has changed on the nodes. */
  #takeUpEvents(now: number): void {
    this.#holds.review(refresh(this.#state, now));
  }

  /** Does the most urgent piece of work. Returns nothing if none is left. */
  #step(now: number): Step | undefined {
    const state = this.#state;
    const { occupancy, waker, scaleUps } = state;
    this.#takeUpEvents(now);
    const failure = state.failures.pop() ?? occupancy.placer.failures.pop();
    if (failure) return { kind: 'failed', ...failure };
    const stockOut = scaleUps.begun.pop();
    if (stockOut) return { kind: 'stockOut', ...stockOut };
    if (waker.isBusy || occupancy.isRestoring || scaleUps.isBusy) return BUSY;
    for (const eqClass of this.#retries.takeDue(now))
      if (eqClass.pendingQueue.parked.has(eqClass)) eqClass.pendingQueue.wake(eqClass);
    // Holds and revisits come first, so that a small job cannot take their room. Long ones get half of the time.
    const step =
      this.#workAheadOfTurns < MAX_WORK_AHEAD_OF_TURNS
        ? (this.#holdOrRevisitStep(now) ?? this.#turnStep(now))
        : (this.#turnStep(now) ?? this.#holdOrRevisitStep(now));
    if (step) return step;
    this.#workAheadOfTurns = 0;
    return occupancy.hasSearchesLeft || scaleUps.hasWork || waker.wakeIdly(now) ? BUSY : undefined;
  }

  /** Works on a hold, or on new room for a Workload that has quota already. */
  #holdOrRevisitStep(now: number): Step | undefined {
    const before = this.work;
    const step = this.#holds.step(now) ?? this.#revisits.begin(now) ?? this.#revisits.resume(now);
    this.#workAheadOfTurns = Math.min(this.#workAheadOfTurns + this.work - before, 1.5 * MAX_WORK_AHEAD_OF_TURNS);
    return step;
  }

  /** Gives the next Workload its turn. If there is none, it finds a reason for one that is behind a StrictFIFO head. */
  #turnStep(now: number): Step | undefined {
    const before = this.work;
    const turn = this.#turns.next(now);
    if (turn === BUSY) return BUSY;
    const behind = turn ? undefined : this.#turns.nextUnexplained();
    const step = turn ? this.#takeTurn(turn, now) : behind && this.#explainBehind(behind, now);
    this.#workAheadOfTurns = Math.max(0, this.#workAheadOfTurns - (this.work - before));
    return step;
  }

  /** Gives the head of a class one slice of its decision. */
  #takeTurn(turn: Turn, now: number): Step {
    const state = this.#state;
    const { queue, eqClass } = turn;
    const isNominee = state.pendingReservations.of(eqClass)?.kind === 'nomination';
    if (eqClass.restsUntil > now && !isNominee) {
      queue.pendingQueue.park(eqClass, eqClass.wait?.blocks === true && queue.spec.queueingStrategy === 'StrictFIFO');
      this.#retries.at(eqClass, eqClass.restsUntil);
      return BUSY;
    }
    const before = this.work;
    // A Workload that is judged ahead of its turn must not take what an earlier one, a rival, could use.
    const judge = (): { assessment: Assessment; rivals: Rivals } => {
      const assessment = assess(state, queue, eqClass, now);
      const mayOvertake = turn.isOutOfTurn && assessment.kind === 'run';
      return { assessment, rivals: mayOvertake ? this.#turns.rivalsFor(assessment) : 'none' };
    };
    const ended = this.#searches.run(eqClass, judge, isNominee ? NOMINEE_WORK : DECISION_WORK);
    const { assessment, rivals = 'none' } = ended?.kind === 'found' ? ended.value : {};
    this.#turns.shares.charge(turn, this.work - before, assessment?.kind === 'run');
    if (ended && rivals === 'some') this.#turns.shares.gaveWay(turn, ended.work);
    if (!ended || rivals !== 'none') return BUSY;
    return this.#commit(turn, ended, assessment, now);
  }

  /** Parks the Workload, admits it, or evicts its victims. Without an assessment, the search ran out of its budget or threw. */
  #commit(turn: Turn, ended: Ended<unknown>, assessment: Assessment | undefined, now: number): Decision {
    const state = this.#state;
    const { queue, eqClass } = turn;
    if (assessment?.kind !== 'run') return this.#refuse(turn, ended, assessment?.wait, now);
    if (!assessment.assignment.victims)
      return state.isAwaitingReadiness ? park(state, queue, eqClass, AWAITS_READINESS, now) : admit(assessment);
    // Its victims may all have left while it was being judged, so after a stale search it is looked at again soon.
    this.#nomineesDueAt = Math.min(
      this.#nomineesDueAt,
      now + (ended.isStale ? restAfter(ended.work) / 10 : NOMINEE_RECHECK_MS),
    );
    return nominate(assessment);
  }

  /** A Workload behind a blocked head is told so, unless its turn would not help it either. */
  #explainBehind(turn: Turn, now: number): Step {
    const state = this.#state;
    const { queue, eqClass } = turn;
    const ended = this.#searches.run(eqClass, () => assess(state, queue, eqClass, now));
    if (!ended) return BUSY;
    const wait = ended.kind === 'found' && ended.value.kind === 'wait' ? ended.value.wait : undefined;
    if (ended.kind === 'failed' || (wait && !wait.blocks)) return this.#refuse(turn, ended, wait, now);
    return explain(
      state,
      eqClass,
      wait?.isHopeless ? wait : { reason: 'Pending', message: behindHead(queue.name) },
      now,
    );
  }

  /** Without a `wait`, the search ran out of its budget or threw. */
  #refuse({ queue, eqClass }: Turn, ended: Ended<unknown>, wait: Wait | undefined, now: number): Decision {
    const state = this.#state;
    const { head } = eqClass;
    const hasFailed = ended.kind === 'failed';
    const why: Wait = hasFailed
      ? { reason: 'Inadmissible', message: `Berth could not judge this Workload, and will try again: ${ended.error}` }
      : (wait ?? UNDECIDED);
    // Whatever threw may be particular to this Workload, so the others in its class get their own turn.
    const decision = refuse(state, queue, hasFailed ? state.isolate(head) : eqClass, why, now);
    const parked = head.eqClass as EquivalenceClass;
    if (ended.kind === 'exhausted') parked.restsUntil = now + restAfter(ended.work);
    else if (ended.work >= COSTLY_WORK) {
      const from = Math.max(parked.restsUntil, now - COSTLY_ALLOWANCE_MS);
      parked.restsUntil = from + (COSTLY_FACTOR * ended.work) / WORK_PER_MS;
    }
    if ((why.headroomAt ?? Infinity) < Infinity) this.#retries.at(parked, why.headroomAt as number);
    this.#retries.after(parked, ended, now);
    if (why.missingRoom && !state.pendingReservations.of(parked)) this.#holds.consider(queue, parked, now);
    return hasFailed ? { kind: 'failed', workload: head.key, error: ended.error } : decision;
  }
}

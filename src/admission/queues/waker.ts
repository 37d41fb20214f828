import type { Changes } from '../../fit/engine/changes.ts';
import { Budget, WORK_PER_MS } from '../../fit/model/budget.ts';
import type { EquivalenceClass } from './pending-queue.ts';
import type { Hold } from './pending-reservations.ts';
import { type ClusterQueueInfo, type LocalQueueInfo, preempts } from './queue-info.ts';
import { Timers } from './timers.ts';
import type { Wait } from './wait.ts';
import { Candidates, type Steps, type WakeTest } from './waking/candidates.ts';
import { NodeEvents } from './waking/node-events.ts';
import { QuotaWaits } from './waking/quota-waits.ts';
import { RefusalGroups } from './waking/refusal-groups.ts';
import { SWEEP_SIZE, Sweep } from './waking/sweep.ts';
import { amountsByNode, TEST_WORK, UpperBounds, type WakingContext } from './waking/upper-bounds.ts';

/** A round is done in parts of this much work. */
const PART_WORK = 2 * WORK_PER_MS;
/** Decisions wait for this many parts of a round. A longer one goes on between them. */
const MAX_PARTS_AWAITED = 24;
/** A test that a caller brings is taken to cost this many cheap ones. */
const CALLERS_TEST = 16;

/** After more edits to RuntimeClasses and PriorityClasses than this, every class is taken to be concerned. */
const MAX_NEW_DEFAULTS = 16;

const UNLIKELY_GAP_MS = 100;
const REVIEW_GAP_MS = 500;
/** The sweeps wait for the scheduler to be idle, but no longer than this. */
const MAX_SWEEP_DELAY_MS = 1000;

/** An edit in a namespace has all its classes judged again. The next edit then waits this long for each of them. */
const EDIT_GAP_MS_PER_CLASS = 5;
const MAX_EDIT_GAP_MS = 60_000;

/**
 * Wakes a parked class only after something that could help it, where Kueue requeues a cohort's inadmissible Workloads.
 *
 * 1. `refused` indexes the class by what it lacks: quota (waking/quota-waits.ts) or nodes (waking/refusal-groups.ts).
 * 2. Events are collected: by `quotaFreed` and its like, and for the nodes by `wake`.
 * 3. `wake` acts on them together, in a round (`#newRound`). The classes that may now start become candidates, which are
 *    put back in their queues one at a time (waking/candidates.ts).
 * 4. Those that probably cannot start, or may only have a new reason to show, are woken slowly (waking/sweep.ts).
 */
export class Waker {
  /** Rises whenever something has happened that could change any verdict. Changes to the nodes count from `wake`. */
  version = 0;
  #arrivals = 0;
  readonly refusalGroups: RefusalGroups;
  readonly #context: WakingContext;
  readonly #candidates = new Candidates();
  /** Classes that may be able to start, but probably are not. */
  readonly #unlikely = new Sweep(UNLIKELY_GAP_MS);
  /** Classes that are judged again mainly to keep their reason true. */
  readonly #reviews = new Sweep(REVIEW_GAP_MS);
  readonly #quotaWaits = new QuotaWaits();
  readonly #awaitingReadiness = new Set<EquivalenceClass>();
  readonly #awaitingHeadroom = new Set<EquivalenceClass>();
  /** The classes that have been told that a hold is in their way, and the holds that there were then. */
  readonly #behindHolds = new Set<EquivalenceClass>();
  readonly #blamedHolds = new Set<Hold>();
  /** By namespace, when its edits may next be acted on, and the same for those that have one outstanding. */
  readonly #editGaps = new Map<string, number>();
  readonly #edits = new Timers<string>();

  /** What has happened since the last round began. */
  #events: NodeEvents | undefined;
  readonly #quotaFreed = new Set<ClusterQueueInfo>();
  readonly #withFreedQuota = new Set<ClusterQueueInfo>();
  readonly #toConsider = new Map<object, { list: () => Iterable<EquivalenceClass>; mayHelp: WakeTest | undefined }>();
  #newPodDefaults: ((eqClass: EquivalenceClass) => boolean)[] = [];
  #round: Steps | undefined;
  #parts = 0;

  /** What has happened since the sweeps were last told. */
  readonly #newVictims = new Set<ClusterQueueInfo>();
  #hasNewRoom = false;
  #hasOtherNodes = false;
  #sweepsOwedSince: number | undefined;

  constructor(context: WakingContext) {
    const { fairSharing, admissionFairSharing } = context.policy.config;
    this.#context = context;
    this.refusalGroups = new RefusalGroups(
      { candidates: this.#candidates, unlikely: this.#unlikely, reviews: this.#reviews },
      context.occupancy.engine.ledger,
      (fairSharing ?? admissionFairSharing) === undefined,
    );
  }

  /** As `version`, but it does not rise when pods only take room. */
  get gains(): number {
    return this.version - this.#arrivals;
  }

  get dueAt(): number {
    return this.#hasWork ? 0 : Math.min(this.#unlikely.dueAt, this.#reviews.dueAt, this.#edits.dueAt);
  }

  /** Whether decisions are to wait for a round. Until it ends, a class that is entitled to go first may be parked. */
  get isBusy(): boolean {
    return this.#round !== undefined && this.#parts < MAX_PARTS_AWAITED;
  }

  /** The parked classes of a queue that are to be woken when their turn comes. */
  dueIn({ pendingQueue }: ClusterQueueInfo): Iterable<EquivalenceClass> {
    return this.#candidates.in(pendingQueue);
  }

  /** Call when a class has been given a reason to wait. */
  refused(eqClass: EquivalenceClass): void {
    const [wait, queue] = [eqClass.wait as Wait, eqClass.head.localQueue.queue as ClusterQueueInfo];
    this.#unindex(eqClass);
    const { holds } = this.#context.pendingReservations;
    this.refusalGroups.add(eqClass, wait, preempts(queue), holds.size === 0);
    this.#quotaWaits.add(eqClass, queue, wait);
    if (wait.reason === 'Waiting') this.#awaitingReadiness.add(eqClass);
    if (wait.headroomAt !== undefined) this.#awaitingHeadroom.add(eqClass);
    if (!wait.holdNote) return;
    this.#behindHolds.add(eqClass);
    for (const hold of holds.values()) this.#blamedHolds.add(hold);
  }

  /** Call when a class's head is admitted, or the class has no members left. */
  forget(eqClass: EquivalenceClass): void {
    this.#unindex(eqClass);
    this.refusalGroups.delete(eqClass);
  }

  quotaFreed(queue: ClusterQueueInfo): void {
    this.version++;
    this.#quotaFreed.add(queue);
  }

  /** A Workload of this queue may have become a possible victim. */
  victimsChanged(queue: ClusterQueueInfo): void {
    this.version++;
    this.#newVictims.add(queue);
  }

  /** Every Workload that holds quota has ready pods now. */
  podsReady(): void {
    this.consider(this.#awaitingReadiness, () => this.#awaitingReadiness);
  }

  /** The autoscalers can add something else than before, or less of it is spoken for. */
  headroomChanged(): void {
    this.#hasNewRoom = true;
    this.#hasOtherNodes = true;
    for (const { eqClass, awaited } of this.#context.pendingReservations.nominations)
      if (awaited?.length) eqClass.pendingQueue.wake(eqClass);
    this.consider(this.#awaitingHeadroom, () => [...this.#awaitingHeadroom]);
  }

  /** Something has changed that all of a queue's Workloads are judged by. */
  reconfigured(queue: ClusterQueueInfo): void {
    this.consider(queue, () => queue.pendingQueue.classes.map(withReasonDue));
  }

  /** The API server will make other pods of the templates of some classes, in any queue. */
  podDefaultsChanged(concerns: (eqClass: EquivalenceClass) => boolean): void {
    const all = (): Iterable<EquivalenceClass> =>
      this.#context.queues.byName.values().flatMap(({ pendingQueue }) => pendingQueue.parked);
    this.#newPodDefaults.push(concerns);
    if (this.#newPodDefaults.length > MAX_NEW_DEFAULTS) this.#newPodDefaults = [() => true];
    const tests = this.#newPodDefaults;
    this.consider(this, all, (eqClass) => tests.some((test) => test(eqClass)) && Boolean(withReasonDue(eqClass)));
  }

  /** Something has changed that all Workloads of a namespace are judged by. */
  namespaceChanged(name: string): void {
    this.version++;
    if (this.#context.queues.localQueuesIn(name).size > 0) this.#edits.set(name, this.#editGaps.get(name) ?? 0);
  }

  /** Has the next round make candidates of the listed classes that pass the test. It replaces an earlier call with that `key`. */
  consider(key: object, list: () => Iterable<EquivalenceClass>, mayHelp?: WakeTest): void {
    this.version++;
    this.#toConsider.set(key, { list, mayHelp });
  }

  /** Call before every decision. Returns the queues in whose cohort tree quota has been freed. */
  wake(changes: Changes, now: number): readonly ClusterQueueInfo[] {
    const { queues } = this.#context;
    if (!changes.isEmpty) this.#note(changes);
    const withFreedQuota = this.#inCohortTrees(this.#quotaFreed);
    for (const queue of withFreedQuota) if (queue.pendingQueue.parked.size > 0) this.#withFreedQuota.add(queue);
    for (const { pendingQueue } of queues.takeReordered()) this.#candidates.queueChanged(pendingQueue);
    if (this.#hasWork || this.#edits.dueAt <= now) this.#withBounds(now, (bounds) => this.#work(bounds, now));
    this.#sweepsOwedSince ??= now;
    if (now - this.#sweepsOwedSince > MAX_SWEEP_DELAY_MS && !this.#round) this.#sweep(now);
    return withFreedQuota;
  }

  /** Call when nothing else is left to decide. Returns whether there may be more to decide. */
  wakeIdly(now: number): boolean {
    if (this.#hasWork || this.#sweep(now)) return true;
    this.#sweepsOwedSince = undefined;
    return false;
  }

  get #hasWork(): boolean {
    const hasEvents = this.#events !== undefined || this.#withFreedQuota.size + this.#toConsider.size > 0;
    return hasEvents || this.#round !== undefined || this.#candidates.hasWork;
  }

  #unindex(eqClass: EquivalenceClass): void {
    this.#candidates.delete(eqClass);
    this.#quotaWaits.delete(eqClass);
    this.#awaitingReadiness.delete(eqClass);
    this.#awaitingHeadroom.delete(eqClass);
    this.#behindHolds.delete(eqClass);
  }

  #note(changes: Changes): void {
    const { occupancy, pendingReservations } = this.#context;
    this.version++;
    if (changes.isArrivalOnly) this.#arrivals++;
    const isAwaited = changes.isArrivalOnly
      ? this.refusalGroups.awaitsArrivals
      : this.refusalGroups.size + this.#quotaWaits.lacking.size > 0;
    if (!isAwaited) return;
    const reserved = new Set<string>();
    for (const { room } of changes.left.length > 0 ? pendingReservations.all : [])
      for (const node of amountsByNode(room).keys()) reserved.add(node);
    this.#events ??= new NodeEvents();
    this.#events.add(changes, occupancy.engine.ledger, reserved);
  }

  #withBounds<T>(now: number, act: (bounds: UpperBounds) => T): T {
    const { pendingReservations } = this.#context;
    return pendingReservations.without(pendingReservations.all, () => act(new UpperBounds(this.#context, now)));
  }

  #work(bounds: UpperBounds, now: number): void {
    const round = this.#round ?? this.#newRound(now);
    this.#parts = this.#round ? this.#parts + 1 : 0;
    this.#round = undefined;
    const budget = new Budget(Infinity);
    bounds.engine.ledger.within(budget, () => {
      while (budget.spent < PART_WORK) {
        const { done, value } = round.next(bounds);
        if (done) return;
        budget.count(value * TEST_WORK);
      }
      this.#round = round;
    });
  }

  *#newRound(now: number): Steps {
    const [events, withFreedQuota, lists] = [this.#events, [...this.#withFreedQuota], [...this.#toConsider.values()]];
    this.#events = undefined;
    this.#newPodDefaults = [];
    this.#withFreedQuota.clear();
    this.#toConsider.clear();
    for (let name = this.#edits.take(now); name !== undefined; name = this.#edits.take(now))
      lists.push({ list: () => this.#editedIn(name, now), mayHelp: undefined });
    for (const { list, mayHelp } of lists) {
      for (const eqClass of list()) {
        const bounds = yield mayHelp ? CALLERS_TEST : 2;
        if (!eqClass.pendingQueue.parked.has(eqClass) || mayHelp?.(eqClass, bounds) === false) continue;
        // What is reserved for a class may have to be given up, whether or not its turn comes.
        if (this.#context.pendingReservations.of(eqClass)) eqClass.pendingQueue.wake(eqClass);
        else this.#candidates.add(eqClass, mayHelp);
      }
    }
    for (const queue of withFreedQuota) yield* this.#quotaWaits.findHelped(queue, this.#candidates);
    if (events) {
      this.#hasNewRoom ||= events.openings.size + events.left.size > 0;
      this.#hasOtherNodes ||= events.nodes.values().some(({ isLasting }) => isLasting);
      yield* this.refusalGroups.findHelped(events);
    }
    yield* this.#candidates.advance();
  }

  *#editedIn(namespace: string, now: number): Iterable<EquivalenceClass> {
    const localQueues = [...this.#context.queues.localQueuesIn(namespace)];
    const classes = new Set(localQueues.values().flatMap(classesIn));
    this.#editGaps.delete(namespace);
    if (classes.size > SWEEP_SIZE)
      this.#editGaps.set(namespace, now + Math.min(classes.size * EDIT_GAP_MS_PER_CLASS, MAX_EDIT_GAP_MS));
    for (const eqClass of classes) yield withReasonDue(eqClass);
  }

  #sweep(now: number): boolean {
    this.#sweepsOwedSince = now;
    if (this.refusalGroups.resume()) return true;
    this.#feedSweeps();
    const sweep = [this.#unlikely, this.#reviews].find(({ dueAt }) => dueAt <= now);
    return sweep !== undefined && this.#withBounds(now, (bounds) => sweep.step(now, bounds));
  }

  #feedSweeps(): void {
    for (const { pendingQueue } of this.#inCohortTrees(this.#newVictims).filter(preempts))
      if (pendingQueue.parked.size > 0) this.#unlikely.add(pendingQueue, () => [...pendingQueue.parked], mayPreempt);
    const { lacking, preempting, withPodAffinity } = this.#quotaWaits;
    // Victims may have had the quota to give, and only the room was missing.
    if (this.#hasNewRoom && preempting.size > 0) this.#reviews.add(preempting, () => [...preempting], mayPreempt);
    // A class that lacks quota may now be unable to fit at all, and then must say so and stop blocking its queue.
    for (const [queue, classes] of this.#hasOtherNodes ? lacking : []) this.#reviews.add(queue, () => [...classes]);
    if (this.#hasNewRoom && withPodAffinity.size > 0) this.#reviews.add(withPodAffinity, () => [...withPodAffinity]);
    for (const hold of this.#blamedHolds) {
      if (this.#context.pendingReservations.holds.get(hold.queue) === hold) continue;
      this.#blamedHolds.delete(hold);
      this.#reviews.add(this.#behindHolds, () => [...this.#behindHolds]);
    }
    this.#hasNewRoom = false;
    this.#hasOtherNodes = false;
  }

  #inCohortTrees(queues: Set<ClusterQueueInfo>): readonly ClusterQueueInfo[] {
    if (queues.size === 0) return [];
    const trees = new Set<readonly ClusterQueueInfo[]>();
    for (const queue of queues) trees.add(this.#context.queues.inCohortTree(queue));
    queues.clear();
    return trees.size === 1 ? (trees.values().next().value ?? []) : [...trees].flat();
  }
}

function mayPreempt(eqClass: EquivalenceClass, bounds: UpperBounds): boolean {
  return Boolean(eqClass.wait?.lacksQuota || eqClass.wait?.missingRoom) && bounds.mayHaveVictims(eqClass);
}

/** After an edit, the next reason is shown even if only its figures are new. */
function withReasonDue(eqClass: EquivalenceClass): EquivalenceClass {
  eqClass.toldAt = -Infinity;
  return eqClass;
}

function* classesIn({ waiting }: LocalQueueInfo): Iterable<EquivalenceClass> {
  for (const { eqClass } of waiting) if (eqClass) yield eqClass;
}

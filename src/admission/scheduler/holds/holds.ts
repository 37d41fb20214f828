/** Lets a job that has quota but no room keep nodes as they drain, so that small jobs cannot starve it. */
import { publishedHold } from '../../../api/outlook.ts';
import type { Changes } from '../../../fit/engine/changes.ts';
import type { Occupant } from '../../../fit/ledger/ledger.ts';
import type { Placement } from '../../../fit/model/shape.ts';
import { assessWithin } from '../../flavors/assessment.ts';
import { byPendingOrder, type EquivalenceClass } from '../../queues/pending-queue.ts';
import { type Hold, roomOf } from '../../queues/pending-reservations.ts';
import type { ClusterQueueInfo } from '../../queues/queue-info.ts';
import type { MissingRoom } from '../../queues/wait.ts';
import { byQueueOrder, type WorkloadInfo, waitingSince } from '../../queues/workload-info.ts';
import type { State } from '../../state/state.ts';
import { BUSY, type Step } from '../decision.ts';
import { Retries, restAfter } from '../retries.ts';
import type { Searches } from '../searches.ts';
import { blockersOn, planHold, UNLIMITED } from './plan.ts';
import { planPublishedHold } from './published.ts';

/** How soon at the earliest to try again when other pending reservations leave no nodes to hold. */
const REPLAN_MS = 5000;
/** How long a job may take to stop once its time is up. */
const STOPPING_MS = 300_000;
/** In the whole cluster. More would idle much of it, and every decision has to reckon with each. */
const MAX_HOLDS = 32;
/** With more than this many classes waiting for room, they are searched for new holders only so often. */
const MANY = 1000;
const SEARCH_GAP_MS = 1000;
/** How many held nodes one step looks at. */
const NODES_AT_ONCE = 256;

/** A class that is due a hold, with the way to run that the hold is for. */
interface Candidate extends MissingRoom {
  readonly eqClass: EquivalenceClass;
}

/** What stands in a hold's way. */
interface Drain {
  /** By held node, when each pod ends that has to leave it. */
  readonly ends: Map<string, readonly number[]>;
  /** The nodes for which that may be out of date. */
  readonly stale: Set<string>;
}

export class Holds {
  readonly #state: State;
  readonly #searches: Searches;
  /** Queues in which no hold could be planned. */
  readonly #retries: Retries<ClusterQueueInfo>;
  /** The classes for which none could. Others of their queues may hold in the meantime. */
  readonly #unplannedUntil = new WeakMap<EquivalenceClass, number>();
  readonly #drains = new WeakMap<Hold, Drain>();
  readonly #toMeasure = new Set<Hold>();
  #candidates: Candidate[] = [];
  #dueAt = Infinity;
  /** When the waiting classes may next be searched for new holders, and when that could first find one. */
  #searchAt = 0;
  #searchDueAt = Infinity;

  constructor(state: State, searches: Searches) {
    this.#state = state;
    this.#searches = searches;
    this.#retries = new Retries(state.waker);
  }

  /** When to look again at who should hold, and at whose hold has expired. */
  get dueAt(): number {
    const isBusy =
      this.#state.pendingReservations.needsHoldReview || this.#toMeasure.size + this.#candidates.length > 0;
    return isBusy ? 0 : Math.min(this.#dueAt, this.#retries.dueAt);
  }

  /** Call when a class has been refused for lack of room alone. */
  consider(queue: ClusterQueueInfo, eqClass: EquivalenceClass, now: number): void {
    const holder = this.#state.pendingReservations.holds.get(queue)?.eqClass;
    // One that is behind the queue's holder gets its turn when that hold ends.
    if (!holder || byPendingOrder(eqClass, holder) < 0) this.#searchBy(this.#eligibleAt(eqClass.head, now));
  }

  /** Follows the nodes: a hold makes progress as they drain, and is planned anew if one of them is no use any more. */
  review(changes: Changes): void {
    const { pendingReservations } = this.#state;
    for (const hold of changes.isEmpty ? [] : [...pendingReservations.holds.values()]) {
      if (changes.reshaped && !this.#canEverHold(hold.room)) {
        pendingReservations.delete(hold.eqClass);
        continue;
      }
      const { ends, stale } = this.#drainOf(hold);
      for (const node of changes.freed) if (ends.has(node)) stale.add(node);
      if (stale.size > 0) this.#toMeasure.add(hold);
    }
  }

  /** Measures a hold, ends the expired ones, or gives the plan for a new one a slice. */
  step(now: number): Step | undefined {
    if (now < this.dueAt) return undefined;
    const { pendingReservations, policy, waker } = this.#state;
    const [unmeasured] = this.#toMeasure;
    if (unmeasured) {
      this.#measure(unmeasured, now);
      return BUSY;
    }
    const candidate = this.#candidates.pop();
    if (candidate) return this.#plan(candidate, now);
    for (const hold of [...pendingReservations.holds.values()]) {
      if (now < hold.expiresAt) continue;
      const { head } = hold.eqClass;
      head.holdBackoff = { expired: (head.holdBackoff?.expired ?? 0) + 1, until: now + policy.holdExpiryMs };
      pendingReservations.delete(hold.eqClass);
    }
    if (this.#retries.takeDue(now).length > 0 || pendingReservations.needsHoldReview) this.#searchBy(0);
    pendingReservations.needsHoldReview = false;
    if (now >= Math.max(this.#searchDueAt, this.#searchAt)) {
      this.#searchDueAt = Infinity;
      this.#candidates = this.#findCandidates(now);
      this.#searchAt = waker.refusalGroups.size > MANY ? now + SEARCH_GAP_MS : 0;
    }
    this.#dueAt = pendingReservations.holds
      .values()
      .reduce((soonest, { expiresAt }) => Math.min(soonest, expiresAt), Math.max(this.#searchDueAt, this.#searchAt));
    return BUSY;
  }

  /** Gives a waiting Workload the hold that it shows, if it still lacks nothing but room. */
  adopt(info: WorkloadInfo, now: number): void {
    const state = this.#state;
    const queue = info.localQueue.queue;
    const published = publishedHold(info.workload);
    if (!published || !queue || !info.eqClass || state.pendingReservations.holds.has(queue)) return;
    const eqClass = state.isolate(info);
    const assessment = assessWithin(state, queue, eqClass, now);
    const missingRoom = assessment.kind === 'wait' && assessment.wait.missingRoom;
    const placement = missingRoom && planPublishedHold(state, missingRoom.gang, published);
    if (!missingRoom || !placement) return;
    this.#begin({ ...missingRoom, eqClass }, queue, roomOf(missingRoom.gang, placement), published.since);
    const hold = state.pendingReservations.holds.get(queue) as Hold;
    while (this.#toMeasure.has(hold)) this.#measure(hold, now);
    hold.progressedAt = published.until - state.policy.holdExpiryMs;
    this.#measure(hold, now);
  }

  #searchBy(time: number): void {
    this.#searchDueAt = Math.min(this.#searchDueAt, time);
    this.#dueAt = Math.min(this.#dueAt, time);
  }

  /** Of each queue, the first in order that is due a hold. The one that ranks highest comes last. */
  #findCandidates(now: number): Candidate[] {
    const { waker, pendingReservations } = this.#state;
    const first = new Map<ClusterQueueInfo, EquivalenceClass>();
    for (const eqClass of waker.refusalGroups.classes) {
      if (!eqClass.wait?.missingRoom || pendingReservations.of(eqClass)) continue;
      if (now < (this.#unplannedUntil.get(eqClass) ?? 0)) continue;
      const queue = eqClass.head.localQueue.queue as ClusterQueueInfo;
      const rival = first.get(queue) ?? pendingReservations.holds.get(queue)?.eqClass;
      if (rival && byPendingOrder(eqClass, rival) > 0) continue;
      const eligibleAt = this.#eligibleAt(eqClass.head, now);
      if (eligibleAt <= now) first.set(queue, eqClass);
      else this.#searchDueAt = Math.min(this.#searchDueAt, eligibleAt);
    }
    return [...first.values()]
      .sort((a, b) => byQueueOrder(b.head, a.head))
      .slice(-2 * MAX_HOLDS)
      .map((eqClass) => ({ ...(eqClass.wait?.missingRoom as MissingRoom), eqClass }));
  }

  #eligibleAt(info: WorkloadInfo, now: number): number {
    return Math.max(waitingSince(info, now) + this.#state.policy.holdAfterMs, info.holdBackoff?.until ?? 0);
  }

  #plan(candidate: Candidate, now: number): Step {
    const state = this.#state;
    const { pendingReservations } = state;
    const { eqClass, gang } = candidate;
    const head = eqClass.members.first;
    const queue = head?.localQueue.queue;
    if (!head || !queue || !eqClass.wait?.missingRoom || pendingReservations.of(eqClass)) return BUSY;
    const old = pendingReservations.holds.get(queue);
    if (!old && pendingReservations.holds.size >= MAX_HOLDS) return BUSY;
    const plan = (): Placement | undefined =>
      pendingReservations.without(old ? [old] : [], () => planHold(state, gang));
    const ended = this.#searches.run(candidate, plan);
    // A long plan must not keep the other queues from theirs.
    if (!ended) this.#candidates.unshift(candidate);
    if (!ended) return BUSY;
    const room = ended.kind === 'found' && ended.value ? roomOf(gang, ended.value) : undefined;
    if (room && (!ended.isStale || this.#canEverHold(room))) return this.#begin(candidate, queue, room, now);
    const until = now + Math.max(REPLAN_MS, restAfter(ended.work));
    this.#unplannedUntil.set(eqClass, until);
    if (ended.isStale || ended.kind === 'failed') this.#retries.at(queue, until);
    else this.#retries.afterChange(queue, until);
    return ended.kind === 'failed' ? { kind: 'failed', workload: head.key, error: ended.error } : BUSY;
  }

  #begin(
    { eqClass: { head }, usage, level, awaited }: Candidate,
    queue: ClusterQueueInfo,
    room: Hold['room'],
    now: number,
  ): Step {
    const { pendingReservations, policy } = this.#state;
    const old = pendingReservations.holds.get(queue);
    if (old) pendingReservations.delete(old.eqClass);
    const eqClass = this.#state.isolate(head);
    const progress = { startsBy: now, blockers: Infinity, progressedAt: now, expiresAt: now + policy.holdExpiryMs };
    const idle = awaited.map((demand) => ({ ...demand, isIdle: true }));
    const hold: Hold = { kind: 'hold', eqClass, queue, usage, level, room, awaited: idle, since: now, ...progress };
    pendingReservations.set(hold);
    this.#measure(hold, now);
    eqClass.pendingQueue.wake(eqClass);
    return { kind: 'holds', workload: head.key, nodes: [...this.#drainOf(hold).ends.keys()] };
  }

  /** Whether each pod would fit its node if that were empty. */
  #canEverHold(room: readonly Occupant[]): boolean {
    const { ledger, now } = this.#state.occupancy.engine;
    return room.every(({ node, shape }) => {
      const info = ledger.node(node);
      if (!info || !now.sites.of(shape.spec).admits(info)) return false;
      for (const [resource, amount] of shape.requests)
        if ((ledger.floor.column(resource)?.[info.index] ?? 0) < amount) return false;
      return true;
    });
  }

  #drainOf(hold: Hold): Drain {
    const known = this.#drains.get(hold);
    if (known) return known;
    const nodes = new Set(hold.room.map(({ node }) => node));
    const drain = { ends: new Map(nodes.values().map((node): [string, number[]] => [node, []])), stale: nodes };
    this.#drains.set(hold, drain);
    return drain;
  }

  /** Looks at some of the nodes that have changed, and once it has seen all, says when the hold starts and expires. */
  #measure(hold: Hold, now: number): void {
    const state = this.#state;
    const { ends, stale } = this.#drainOf(hold);
    this.#toMeasure.delete(hold);
    if (state.pendingReservations.of(hold.eqClass) !== hold) return;
    for (const node of stale.values().take(NODES_AT_ONCE)) {
      stale.delete(node);
      ends.set(node, blockersOn(state, node));
    }
    if (stale.size > 0) {
      this.#toMeasure.add(hold);
      return;
    }
    let [blockers, lastLimited, isUnlimited] = [0, 0, false];
    for (const ofNode of ends.values()) {
      blockers += ofNode.length;
      isUnlimited ||= (ofNode.at(-1) ?? 0) >= UNLIMITED;
      lastLimited = Math.max(lastLimited, ofNode.findLast((end) => end < UNLIMITED) ?? 0);
    }
    if (blockers < hold.blockers) Object.assign(hold, { blockers, progressedAt: now });
    // Each hold of a Workload is twice as patient as its last, so that in the end it outlasts any job.
    const patience = state.policy.holdExpiryMs * 2 ** (hold.eqClass.head.holdBackoff?.expired ?? 0);
    // What has no time limit is taken to last until the hold would expire. What has one is worth waiting for.
    const expiry = hold.progressedAt + patience;
    hold.startsBy = Math.max(now, lastLimited, isUnlimited ? expiry : 0);
    hold.expiresAt = isUnlimited ? expiry : Math.max(expiry, lastLimited + STOPPING_MS);
    state.dirty.explained.add(hold.eqClass.head.key);
    this.#dueAt = Math.min(this.#dueAt, hold.expiresAt);
  }
}

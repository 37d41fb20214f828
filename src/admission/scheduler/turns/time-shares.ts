/**
 * Shares the scheduler's time between ClusterQueues, and within one between namespaces. It counts the work that each
 * has had since the scheduler was last idle. Once the one whose turn it is has had much more than another, up to half
 * of the time goes out of turn to whoever has had least. What may be admitted out of turn is for rivals.ts to say.
 */
import { WORK_PER_MS } from '../../../fit/model/budget.ts';
import { byPendingOrder, type EquivalenceClass } from '../../queues/pending-queue.ts';
import type { ClusterQueueInfo } from '../../queues/queue-info.ts';
import type { Queues } from '../../queues/queues.ts';

/** By how much work one may be ahead of another before they take turns. */
const LEAD = 5 * WORK_PER_MS;
/** A turn of up to this much work delays nobody unduly. */
const ORDINARY_TURN = WORK_PER_MS / 5;
/** A namespace that had to give way sits out for this much work, or this many times that of its own search. */
const SIT_OUT = 5 * WORK_PER_MS;
const SIT_OUT_FACTOR = 4;
/** A scheduler that is never idle forgets all the same, after this much work. */
const MEMORY = 20_000 * WORK_PER_MS;
/** What it takes to look at one queue or class. */
const GLANCE_WORK = 5;

export interface Turn {
  readonly queue: ClusterQueueInfo;
  readonly eqClass: EquivalenceClass;
  readonly isOutOfTurn?: boolean;
}

interface NamespaceShare {
  work: number;
  /** The part of it that went, beyond ordinary turns, into refusals and searches of many slices. */
  delay: number;
  sitsOutUntil: number;
}

interface QueueShare {
  work: number;
  readonly namespaces: Map<string, NamespaceShare>;
}

export class TimeShares {
  readonly #queues: Queues;
  readonly #shares = new Map<ClusterQueueInfo, QueueShare>();
  #total = 0;
  /** The work that may yet be done out of turn. */
  #credit = 0;

  constructor(queues: Queues) {
    this.#queues = queues;
  }

  /** Call when nothing is left to decide. */
  reset(): void {
    if (this.#total === 0) return;
    this.#shares.clear();
    this.#total = 0;
    this.#credit = 0;
  }

  /** The turn to take in place of the one that is next in order, which may be that one. */
  next(inOrder: Turn): Turn {
    if (this.#total > MEMORY) this.reset();
    const lead = this.#workOf(inOrder.queue) - LEAD;
    if (this.#credit <= 0 || lead < 0) return inOrder;
    this.#credit -= GLANCE_WORK * this.#queues.byName.size;
    const behind = [...this.#queues.byName.values()]
      .filter((queue) => queue.pendingQueue.next && this.#workOf(queue) <= lead)
      .sort((a, b) => this.#workOf(a) - this.#workOf(b));
    const ownLead = (this.#shareOf(inOrder.queue, inOrder.eqClass)?.work ?? 0) - LEAD;
    for (const queue of [...behind, inOrder.queue]) {
      const eqClass = this.#leastServedIn(queue, queue === inOrder.queue ? ownLead : Infinity);
      if (eqClass) return { queue, eqClass, isOutOfTurn: true };
    }
    // Looking is not free, so nobody is looked for again at once.
    this.#credit = -Math.max(LEAD / 2, -SIT_OUT_FACTOR * this.#credit);
    return inOrder;
  }

  charge({ queue, eqClass, isOutOfTurn }: Turn, work: number, isAdmitted: boolean): void {
    const ofQueue = this.#shares.get(queue) ?? { work: 0, namespaces: new Map<string, NamespaceShare>() };
    const share = ofQueue.namespaces.get(eqClass.namespace) ?? { work: 0, delay: 0, sitsOutUntil: 0 };
    this.#shares.set(queue, ofQueue);
    ofQueue.namespaces.set(eqClass.namespace, share);
    ofQueue.work += work;
    share.work += work;
    if (!isAdmitted) share.delay += Math.max(0, work - ORDINARY_TURN);
    this.#total += work;
    this.#credit = Math.min(this.#credit + (isOutOfTurn ? -work : work), LEAD);
  }

  /** The turn found a way to run at this cost, but had to leave it to a Workload that is ahead. Charge it first. */
  gaveWay({ queue, eqClass }: Turn, work: number): void {
    const share = this.#shareOf(queue, eqClass) as NamespaceShare;
    share.sitsOutUntil = this.#total + Math.max(SIT_OUT, SIT_OUT_FACTOR * work);
    this.#credit -= Math.min(SIT_OUT_FACTOR * work, LEAD);
  }

  /** How much work of the class's namespace, in this queue, has delayed others. */
  delayOf(queue: ClusterQueueInfo, eqClass: EquivalenceClass): number {
    return this.#shareOf(queue, eqClass)?.delay ?? 0;
  }

  /** The first class of the namespace that has had least, if that is no more than `most`. StrictFIFO has only its head. */
  #leastServedIn(queue: ClusterQueueInfo, most: number): EquivalenceClass | undefined {
    const { awake, next } = queue.pendingQueue;
    const namespaces = this.#shares.get(queue)?.namespaces;
    const classes = !next || most < 0 ? [] : queue.spec.queueingStrategy === 'StrictFIFO' ? [next] : awake;
    this.#credit -= GLANCE_WORK * classes.length;
    let best: EquivalenceClass | undefined;
    let least = most;
    for (const eqClass of classes) {
      const { work = 0, sitsOutUntil = 0 } = namespaces?.get(eqClass.namespace) ?? {};
      if (work > least || sitsOutUntil > this.#total || queue.pendingQueue.parked.has(eqClass)) continue;
      if (!best || work < least || byPendingOrder(eqClass, best) < 0) [best, least] = [eqClass, work];
    }
    return best;
  }

  #workOf(queue: ClusterQueueInfo): number {
    return this.#shares.get(queue)?.work ?? 0;
  }

  #shareOf(queue: ClusterQueueInfo, { namespace }: EquivalenceClass): NamespaceShare | undefined {
    return this.#shares.get(queue)?.namespaces.get(namespace);
  }
}

import { Heap, type Heaped } from '../heap.ts';
import type { EquivalenceClass, PendingQueue } from '../pending-queue.ts';
import type { LocalQueueInfo } from '../queue-info.ts';
import { byQueueOrder, type Ranked } from '../workload-info.ts';
import type { UpperBounds } from './upper-bounds.ts';

/** Whether what happened can still help a class. It is asked again later, when others may have taken what was freed. */
export type WakeTest = (eqClass: EquivalenceClass, bounds: UpperBounds) => boolean;

/** Work that can be paused. It yields how many cheap tests each step was worth, and is given the present `UpperBounds`. */
export type Steps<T = void> = Generator<number, T, UpperBounds>;

/** With more tests than this, a class is woken without asking. */
const MAX_TESTS = 4;
/** After so many have failed their tests, one pass over the rest is cheaper than taking them in order. */
const MAX_MISSES = 32;

interface Candidate extends Heaped {
  readonly eqClass: EquivalenceClass;
  /** Copied, since the head may change while it is in the heap. */
  readonly head: Ranked;
  readonly lane: Lane;
  /** Undefined if it is to be woken in any case. */
  tests: WakeTest[] | undefined;
}

/** The candidates of one LocalQueue. Under every policy they take their turns in queue order. */
interface Lane {
  heap: Heap<Candidate>;
  lastWoken: EquivalenceClass | undefined;
}

/**
 * Parked classes that an event may have helped. Of each LocalQueue only the first is woken, and the next once that one
 * has had its turn. So the order of admission is as if all were awake, but those that come too late cost no judgement.
 */
export class Candidates {
  readonly #byClass = new Map<EquivalenceClass, Candidate>();
  readonly #lanes = new Map<PendingQueue, Map<LocalQueueInfo, Lane>>();
  readonly #toAdvance = new Set<PendingQueue>();

  get hasWork(): boolean {
    return this.#toAdvance.size > 0;
  }

  /** Those of a queue that have yet to be woken. */
  *in(pendingQueue: PendingQueue): Iterable<EquivalenceClass> {
    for (const { heap } of this.#lanes.get(pendingQueue)?.values() ?? [])
      for (const { eqClass } of heap.items) yield eqClass;
  }

  add(eqClass: EquivalenceClass, mayHelp?: WakeTest): void {
    const { pendingQueue } = eqClass;
    if (!pendingQueue.parked.has(eqClass)) return;
    const known = this.#byClass.get(eqClass);
    if (known) {
      if (!mayHelp || !known.tests?.includes(mayHelp))
        known.tests = mayHelp && known.tests && known.tests.length < MAX_TESTS ? [...known.tests, mayHelp] : undefined;
      return;
    }
    const { priority, queuedAt, uid, localQueue } = eqClass.head;
    const lanes = this.#lanes.get(pendingQueue) ?? new Map<LocalQueueInfo, Lane>();
    const lane = lanes.get(localQueue) ?? { heap: newHeap(), lastWoken: undefined };
    this.#lanes.set(pendingQueue, lanes.set(localQueue, lane));
    const candidate = { eqClass, head: { priority, queuedAt, uid }, lane, tests: mayHelp && [mayHelp], position: -1 };
    this.#byClass.set(eqClass, candidate);
    lane.heap.set(candidate);
    this.#toAdvance.add(pendingQueue);
  }

  delete(eqClass: EquivalenceClass): void {
    const candidate = this.#byClass.get(eqClass);
    candidate?.lane.heap.delete(candidate);
    this.#byClass.delete(eqClass);
  }

  /** Call when a class of this queue may have been parked, or have left. */
  queueChanged(pendingQueue: PendingQueue): void {
    if (this.#lanes.has(pendingQueue)) this.#toAdvance.add(pendingQueue);
  }

  /** Wakes candidates until one that is awake is ahead of the rest in each LocalQueue. */
  *advance(): Steps {
    for (const pendingQueue of [...this.#toAdvance]) {
      const lanes = this.#lanes.get(pendingQueue) ?? new Map<LocalQueueInfo, Lane>();
      this.#toAdvance.delete(pendingQueue);
      for (const [localQueue, lane] of lanes) {
        if (!hasOneAwakeInFront(lane)) yield* this.#advance(lane);
        if (!lane.heap.first) lanes.delete(localQueue);
      }
      if (lanes.size === 0) this.#lanes.delete(pendingQueue);
    }
  }

  *#advance(lane: Lane): Steps {
    for (let misses = 0; lane.heap.first && !hasOneAwakeInFront(lane); ) {
      const bounds = yield 4;
      const { first } = lane.heap;
      if (!first) return;
      const { eqClass } = first;
      const isWorthWaking = mayBeHelped(first, bounds);
      this.delete(eqClass);
      if (isWorthWaking) {
        eqClass.pendingQueue.wake(eqClass);
        lane.lastWoken = eqClass;
      } else if (++misses === MAX_MISSES) yield* this.#sift(lane);
    }
  }

  *#sift(lane: Lane): Steps {
    const all = lane.heap.items;
    lane.heap = newHeap();
    for (const candidate of all) candidate.position = -1;
    for (const candidate of all) {
      const bounds = yield 2;
      if (this.#byClass.get(candidate.eqClass) !== candidate) continue;
      if (mayBeHelped(candidate, bounds)) lane.heap.set(candidate);
      else this.#byClass.delete(candidate.eqClass);
    }
  }
}

function newHeap(): Heap<Candidate> {
  return new Heap<Candidate>((a, b) => byQueueOrder(a.head, b.head));
}

function mayBeHelped({ eqClass, tests }: Candidate, bounds: UpperBounds): boolean {
  return eqClass.pendingQueue.parked.has(eqClass) && (tests?.some((mayHelp) => mayHelp(eqClass, bounds)) ?? true);
}

function hasOneAwakeInFront({ heap: { first }, lastWoken }: Lane): boolean {
  if (!first || !lastWoken?.members.first || lastWoken.pendingQueue.parked.has(lastWoken)) return false;
  return byQueueOrder(lastWoken.head, first.head) < 0;
}

import { timeLimitMs } from '../requests/time-limit.ts';
import { Heap, type Heaped } from './heap.ts';
import type { Wait } from './wait.ts';
import { byQueueOrder, type WorkloadInfo } from './workload-info.ts';

/**
 * Waiting Workloads that ask for the same thing, so that refusing the first, its head, refuses them all. It is what the
 * scheduler queues, parks and wakes. Comments call it a class.
 */
export class EquivalenceClass implements Heaped {
  readonly key: string;
  readonly pendingQueue: PendingQueue;
  readonly namespace: string;
  readonly members = new Heap<WorkloadInfo>(byQueueOrder);
  position = -1;
  /** The last refusal. It outlives a wake-up, so that the members always have a reason to show. */
  wait: Wait | undefined;
  /** When the members were last told to show a refusal, and its text. */
  toldAt = -Infinity;
  told = '';
  /** Refusing it took long, so it is not judged again before this time. */
  restsUntil = 0;

  constructor(key: string, namespace: string, pendingQueue: PendingQueue) {
    this.key = key;
    this.namespace = namespace;
    this.pendingQueue = pendingQueue;
  }

  get head(): WorkloadInfo {
    return this.members.first as WorkloadInfo;
  }
}

/** The Workloads that wait in one ClusterQueue. */
export class PendingQueue {
  /** Classes that were refused, and wait for something to change: Kueue's inadmissible Workloads. */
  readonly parked = new Set<EquivalenceClass>();
  /** Classes that have no reason to show yet. */
  readonly unexamined = new Set<EquivalenceClass>();
  readonly #classes = new Map<string, EquivalenceClass>();
  /** Classes worth trying, and parked ones that block those behind them. */
  readonly #order = new Heap<EquivalenceClass>(byPendingOrder);
  readonly #onChange: () => void;

  /** `onChange` runs when the next class to try may have changed. */
  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  get classes(): IteratorObject<EquivalenceClass> {
    return this.#classes.values();
  }

  /** The classes that have a turn to come, and parked ones that block. They are in no particular order. */
  get awake(): readonly EquivalenceClass[] {
    return this.#order.items;
  }

  /** The class in front, which may be a parked one that blocks the rest. */
  get first(): EquivalenceClass | undefined {
    return this.#order.first;
  }

  /** The class to try next, unless a parked one is in front. */
  get next(): EquivalenceClass | undefined {
    const { first } = this.#order;
    return first && !this.parked.has(first) ? first : undefined;
  }

  add(info: WorkloadInfo, key: string): void {
    const known = this.#classes.get(key);
    const eqClass = known ?? new EquivalenceClass(key, info.workload.metadata.namespace ?? '', this);
    info.eqClass = eqClass;
    eqClass.members.set(info);
    if (!known) {
      this.#classes.set(key, eqClass);
      this.unexamined.add(eqClass);
    }
    // An older head may be allowed victims that the last one was not.
    if (!known || (eqClass.head === info && this.parked.has(eqClass))) this.wake(eqClass);
    else if (eqClass.head === info) this.#rerank(eqClass);
  }

  remove(info: WorkloadInfo): void {
    const { eqClass } = info;
    if (!eqClass) return;
    const wasHead = eqClass.head === info;
    info.eqClass = undefined;
    eqClass.members.delete(info);
    if (eqClass.members.first) {
      if (wasHead) this.#rerank(eqClass);
      return;
    }
    this.#classes.delete(eqClass.key);
    this.parked.delete(eqClass);
    this.unexamined.delete(eqClass);
    this.#order.delete(eqClass);
    this.#onChange();
  }

  /** With `blocks` it keeps its place, so that those behind it in a StrictFIFO queue get no turn. */
  park(eqClass: EquivalenceClass, blocks: boolean): void {
    this.parked.add(eqClass);
    if (!blocks) this.#order.delete(eqClass);
    this.#onChange();
  }

  wake(eqClass: EquivalenceClass): void {
    this.parked.delete(eqClass);
    this.#order.set(eqClass);
    this.#onChange();
  }

  /** Call after a LocalQueue's weighted usage changed. */
  reorder(): void {
    this.#order.reorder();
    this.#onChange();
  }

  #rerank(eqClass: EquivalenceClass): void {
    if (eqClass.position < 0) return;
    this.#order.set(eqClass);
    this.#onChange();
  }
}

/** With admission fair sharing, the LocalQueue that has used least comes first. */
export function byPendingOrder({ head: a }: EquivalenceClass, { head: b }: EquivalenceClass): number {
  return a.localQueue.weightedUsage - b.localQueue.weightedUsage || byQueueOrder(a, b);
}

/** Equal for Workloads that any decision would treat alike. */
export function classKey(
  { key, workload, localQueue, priority, sharedRequests }: WorkloadInfo,
  isIsolated: boolean,
): string {
  return `${sharedRequests?.id} ${priority} ${timeLimitMs(workload)} ${isIsolated ? key : ''} ${localQueue.key}`;
}

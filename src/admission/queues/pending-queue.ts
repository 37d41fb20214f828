import { timeLimitMs } from '../requests/time-limit.ts';
import { Heap, type Heaped } from './heap.ts';
import { byQueueOrder, type Entry, type Wait } from './workload-info.ts';

/** Waiting Workloads that ask for the same thing, so that refusing the first refuses them all. */
export class Group implements Heaped {
  readonly key: string;
  readonly line: Line;
  readonly members = new Heap<Entry>(byQueueOrder);
  position = -1;
  /** The last refusal. It outlives a wake-up, so that the members always have a reason to show. */
  wait: Wait | undefined;
  /** When the members were last told to show a refusal, and its text. */
  toldAt = -Infinity;
  told = '';
  /** Refusing it took long, so it is not judged again before this time. */
  restsUntil = 0;

  constructor(key: string, line: Line) {
    this.key = key;
    this.line = line;
  }

  get head(): Entry {
    return this.members.first as Entry;
  }
}

/** The Workloads that wait in one ClusterQueue. */
export class Line {
  /** Groups that were refused, and wait for something to change. */
  readonly parked = new Set<Group>();
  /** Groups that have no reason to show yet. */
  readonly unexamined = new Set<Group>();
  readonly #groups = new Map<string, Group>();
  /** Groups worth trying, and parked ones that block those behind them. */
  readonly #order = new Heap<Group>(byLineOrder);
  readonly #onChange: () => void;

  /** `onChange` runs when the next group to try may have changed. */
  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  get groups(): IteratorObject<Group> {
    return this.#groups.values();
  }

  /** The group in front, which may be a parked one that blocks the rest. */
  get first(): Group | undefined {
    return this.#order.first;
  }

  /** The group to try next, unless a parked one is in front. */
  get next(): Group | undefined {
    const { first } = this.#order;
    return first && !this.parked.has(first) ? first : undefined;
  }

  add(entry: Entry, key: string): void {
    const known = this.#groups.get(key);
    const group = known ?? new Group(key, this);
    entry.group = group;
    group.members.set(entry);
    if (!known) {
      this.#groups.set(key, group);
      this.unexamined.add(group);
    }
    // An older head may be allowed victims that the last one was not.
    if (!known || (group.head === entry && this.parked.has(group))) this.wake(group);
    else if (group.head === entry) this.#rerank(group);
  }

  remove(entry: Entry): void {
    const { group } = entry;
    if (!group) return;
    const wasHead = group.head === entry;
    entry.group = undefined;
    group.members.delete(entry);
    if (group.members.first) {
      if (wasHead) this.#rerank(group);
      return;
    }
    this.#groups.delete(group.key);
    this.parked.delete(group);
    this.unexamined.delete(group);
    this.#order.delete(group);
    this.#onChange();
  }

  park(group: Group, blocks: boolean): void {
    this.parked.add(group);
    if (!blocks) this.#order.delete(group);
    this.#onChange();
  }

  wake(group: Group): void {
    this.parked.delete(group);
    this.#order.set(group);
    this.#onChange();
  }

  /** Call after a LocalQueue's standing changed. */
  reorder(): void {
    this.#order.reorder();
    this.#onChange();
  }

  #rerank(group: Group): void {
    if (group.position < 0) return;
    this.#order.set(group);
    this.#onChange();
  }
}

/** With admission fair sharing, the LocalQueue that has used least comes first. */
export function byLineOrder({ head: a }: Group, { head: b }: Group): number {
  return a.local.standing - b.local.standing || byQueueOrder(a, b);
}

/** Equal for Workloads that any decision would treat alike. */
export function groupKey({ key, workload, local, priority, asks }: Entry, isSolitary: boolean): string {
  return `${asks?.id} ${priority} ${timeLimitMs(workload)} ${isSolitary ? key : ''} ${local.key}`;
}

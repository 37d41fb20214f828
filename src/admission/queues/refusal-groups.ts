import type { PodSpec } from '../../api/core.ts';
import { type Changes, followsOtherPods, mayCure, type RefusedGang } from '../../fit/engine/changes.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import { Heap } from './heap.ts';
import type { EquivalenceClass } from './pending-queue.ts';
import { isRefusedByPods, type Wait } from './wait.ts';
import { byQueueOrder, type Ranked } from './workload-info.ts';

/** A crowd of up to this many is woken whole, so that the usual order alone decides who gets the room. */
const SMALL = 32;
/** Of a larger one, this many are awake at a time. */
const WINDOW = 4;

/** Groups, of any queues, whose pods the nodes refused alike. */
interface RefusalGroup {
  readonly key: string | EquivalenceClass;
  readonly tickets: Heap<Ticket>;
  readonly preempts: boolean;
  refused: readonly RefusedGang[];
}

interface Ticket {
  readonly group: RefusalGroup;
  readonly eqClass: EquivalenceClass;
  readonly head: Ranked;
  readonly level: number;
  position: number;
}

/**
 * When one node frees up, thousands of groups may want it. So a large crowd is woken from the front, one more for each
 * that leaves it, until one of them is refused again.
 */
export class RefusalGroups {
  readonly #engine: Engine;
  readonly #byKey = new Map<string | EquivalenceClass, RefusalGroup>();
  readonly #tickets = new Map<EquivalenceClass, Ticket>();
  /** Crowds that the arrival of a pod can help. */
  readonly #followers = new Set<RefusalGroup>();
  /** Large crowds for which there may still be room. */
  readonly #open = new Set<RefusalGroup>();
  /** Large crowds that were closed on the word of one member, although another might fare better. */
  readonly #doubtful = new Set<RefusalGroup>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  get classes(): IteratorObject<EquivalenceClass> {
    return this.#tickets.keys();
  }

  get size(): number {
    return this.#tickets.size;
  }

  /** Files a group under its latest refusal. `isSure` is false if a hold may have played a part in it. */
  refused(eqClass: EquivalenceClass, wait: Wait, preempts: boolean, isSure: boolean): void {
    const { refused = [], missingRoom } = wait;
    const key = refused.length > 0 ? keyOf(eqClass, wait, preempts) : undefined;
    const old = this.#tickets.get(eqClass)?.group;
    if (old && old.key === key && this.#open.delete(old) && (preempts || !isSure)) this.#doubtful.add(old);
    this.leave(eqClass);
    if (key === undefined) return;
    const group = this.#byKey.get(key) ?? { key, tickets: new Heap<Ticket>(byTicketOrder), preempts, refused };
    group.refused = refused;
    this.#byKey.set(key, group);
    if (refused.some(({ shapes }) => shapes.some(followsOtherPods))) this.#followers.add(group);
    const { priority, queuedAt, uid } = eqClass.head;
    const ticket = { group, eqClass, head: { priority, queuedAt, uid }, level: missingRoom?.level ?? 0, position: -1 };
    group.tickets.set(ticket);
    this.#tickets.set(eqClass, ticket);
  }

  leave(eqClass: EquivalenceClass): void {
    const ticket = this.#tickets.get(eqClass);
    if (!ticket) return;
    const { group } = ticket;
    this.#tickets.delete(eqClass);
    group.tickets.delete(ticket);
    if (this.#open.has(group)) this.#admit(group, 1);
    if (group.tickets.first || this.#byKey.get(group.key) !== group) return;
    this.#byKey.delete(group.key);
    for (const set of [this.#followers, this.#open, this.#doubtful]) set.delete(group);
  }

  /** `isOrderFixed` is false where the order among queues changes with every admission. */
  wake(changes: Changes, isOrderFixed: boolean): void {
    if (changes.isEmpty) return;
    for (const group of changes.isArrivalOnly ? this.#followers : this.#byKey.values()) {
      if (!group.refused.some((gang) => mayCure(this.#engine, changes, gang, group.preempts))) continue;
      const isWhole = group.tickets.items.length <= SMALL || (!isOrderFixed && !group.preempts);
      if (!isWhole) this.#open.add(group);
      this.#admit(group, isWhole ? Infinity : WINDOW);
    }
  }

  /** Those that were woken may never get a turn, behind a StrictFIFO head. Returns whether it woke any others. */
  resume(): boolean {
    const open = [...this.#open];
    for (const group of open) this.#admit(group, WINDOW);
    return open.length > 0;
  }

  /** The groups that deserve another look when there is time. */
  takeDoubtful(): EquivalenceClass[] {
    const classes = [...this.#doubtful].flatMap(({ tickets }) => tickets.items.map(({ eqClass }) => eqClass));
    this.#doubtful.clear();
    return classes;
  }

  #admit(group: RefusalGroup, count: number): void {
    const { tickets } = group;
    for (let left = count; left > 0 && tickets.first; left--) {
      const { eqClass } = tickets.first;
      tickets.delete(tickets.first);
      eqClass.pendingQueue.wake(eqClass);
    }
    if (!tickets.first) this.#open.delete(group);
  }
}

function byTicketOrder(a: Ticket, b: Ticket): number {
  return a.level - b.level || byQueueOrder(a.head, b.head);
}

const placementRules = new WeakMap<PodSpec, string>();

/** Equal for groups that the nodes would answer alike. Rules between pods go by labels, so those stand alone. */
function keyOf(eqClass: EquivalenceClass, wait: Wait, preempts: boolean): string | EquivalenceClass {
  if (isRefusedByPods(wait)) return eqClass;
  let key = String(preempts);
  for (const { shapes, counts, topologies, verdict } of wait.refused ?? []) {
    if (shapes.some(followsOtherPods)) return eqClass;
    key += `|${verdict.kind}${counts}${topologies.some(Boolean) ? JSON.stringify(topologies) : ''}`;
    for (const { spec, requests, namespace } of shapes) {
      const ports = (): unknown[] =>
        [...(spec.initContainers ?? []), ...spec.containers].flatMap((each) => each.ports ?? []);
      const rules =
        placementRules.get(spec) ?? JSON.stringify({ ...spec, containers: ports(), initContainers: undefined });
      placementRules.set(spec, rules);
      key += `${rules}${[...requests]}${spec.volumes ? namespace : ''}`;
    }
  }
  return key;
}

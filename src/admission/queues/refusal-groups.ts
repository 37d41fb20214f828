import type { PodSpec } from '../../api/core.ts';
import { type Changes, followsOtherPods, mayCure, type RefusedGang } from '../../fit/engine/changes.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import { Heap } from './heap.ts';
import type { Group } from './pending-queue.ts';
import { byQueueOrder, isRefusedByPods, type Ranked, type Wait } from './workload-info.ts';

/** A crowd of up to this many is woken whole, so that the usual order alone decides who gets the room. */
const SMALL = 32;
/** Of a larger one, this many are awake at a time. */
const WINDOW = 4;

/** Groups, of any queues, whose pods the nodes refused alike. */
interface Crowd {
  readonly key: string | Group;
  readonly tickets: Heap<Ticket>;
  readonly preempts: boolean;
  refused: readonly RefusedGang[];
}

interface Ticket {
  readonly crowd: Crowd;
  readonly group: Group;
  readonly head: Ranked;
  readonly level: number;
  position: number;
}

/**
 * When one node frees up, thousands of groups may want it. So a large crowd is woken from the front, one more for each
 * that leaves it, until one of them is refused again.
 */
export class Crowds {
  readonly #engine: Engine;
  readonly #byKey = new Map<string | Group, Crowd>();
  readonly #tickets = new Map<Group, Ticket>();
  /** Crowds that the arrival of a pod can help. */
  readonly #followers = new Set<Crowd>();
  /** Large crowds for which there may still be room. */
  readonly #open = new Set<Crowd>();
  /** Large crowds that were closed on the word of one member, although another might fare better. */
  readonly #doubtful = new Set<Crowd>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  get groups(): IteratorObject<Group> {
    return this.#tickets.keys();
  }

  get size(): number {
    return this.#tickets.size;
  }

  /** Files a group under its latest refusal. `isSure` is false if a hold may have played a part in it. */
  refused(group: Group, wait: Wait, preempts: boolean, isSure: boolean): void {
    const { refused = [], lack } = wait;
    const key = refused.length > 0 ? keyOf(group, wait, preempts) : undefined;
    const old = this.#tickets.get(group)?.crowd;
    if (old && old.key === key && this.#open.delete(old) && (preempts || !isSure)) this.#doubtful.add(old);
    this.leave(group);
    if (key === undefined) return;
    const crowd = this.#byKey.get(key) ?? { key, tickets: new Heap<Ticket>(byTicketOrder), preempts, refused };
    crowd.refused = refused;
    this.#byKey.set(key, crowd);
    if (refused.some(({ shapes }) => shapes.some(followsOtherPods))) this.#followers.add(crowd);
    const { priority, queuedAt, uid } = group.head;
    const ticket = { crowd, group, head: { priority, queuedAt, uid }, level: lack?.level ?? 0, position: -1 };
    crowd.tickets.set(ticket);
    this.#tickets.set(group, ticket);
  }

  leave(group: Group): void {
    const ticket = this.#tickets.get(group);
    if (!ticket) return;
    const { crowd } = ticket;
    this.#tickets.delete(group);
    crowd.tickets.delete(ticket);
    if (this.#open.has(crowd)) this.#admit(crowd, 1);
    if (crowd.tickets.first || this.#byKey.get(crowd.key) !== crowd) return;
    this.#byKey.delete(crowd.key);
    for (const set of [this.#followers, this.#open, this.#doubtful]) set.delete(crowd);
  }

  /** `isOrderFixed` is false where the order among queues changes with every admission. */
  wake(changes: Changes, isOrderFixed: boolean): void {
    if (changes.isEmpty) return;
    for (const crowd of changes.isArrivalOnly ? this.#followers : this.#byKey.values()) {
      if (!crowd.refused.some((gang) => mayCure(this.#engine, changes, gang, crowd.preempts))) continue;
      const isWhole = crowd.tickets.items.length <= SMALL || (!isOrderFixed && !crowd.preempts);
      if (!isWhole) this.#open.add(crowd);
      this.#admit(crowd, isWhole ? Infinity : WINDOW);
    }
  }

  /** Those that were woken may never get a turn, behind a StrictFIFO head. Returns whether it woke any others. */
  resume(): boolean {
    const open = [...this.#open];
    for (const crowd of open) this.#admit(crowd, WINDOW);
    return open.length > 0;
  }

  /** The groups that deserve another look when there is time. */
  takeDoubtful(): Group[] {
    const groups = [...this.#doubtful].flatMap(({ tickets }) => tickets.items.map(({ group }) => group));
    this.#doubtful.clear();
    return groups;
  }

  #admit(crowd: Crowd, count: number): void {
    const { tickets } = crowd;
    for (let left = count; left > 0 && tickets.first; left--) {
      const { group } = tickets.first;
      tickets.delete(tickets.first);
      group.line.wake(group);
    }
    if (!tickets.first) this.#open.delete(crowd);
  }
}

function byTicketOrder(a: Ticket, b: Ticket): number {
  return a.level - b.level || byQueueOrder(a.head, b.head);
}

const placementRules = new WeakMap<PodSpec, string>();

/** Equal for groups that the nodes would answer alike. Rules between pods go by labels, so those stand alone. */
function keyOf(group: Group, wait: Wait, preempts: boolean): string | Group {
  if (isRefusedByPods(wait)) return group;
  let key = String(preempts);
  for (const { shapes, counts, topologies, verdict } of wait.refused ?? []) {
    if (shapes.some(followsOtherPods)) return group;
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

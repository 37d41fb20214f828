import type { Engine } from '../engine/engine.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import type { PodShape } from '../model/shape.ts';
import { isSpread } from './disturbances.ts';
import { Effort, uninterrupted } from './effort.ts';
import type { Gang, ReservedRoom, Run } from './slot-set.ts';
import type { Slots } from './slots.ts';

/**
 * Asks whether nodes still take the slots that are on them. An answer is undefined if the node itself has no objection,
 * and there was no work left for the rules between pods. The slots then stay: kube-scheduler enforces those rules anyway.
 */
export class Rechecks {
  readonly #engine: Engine;
  readonly #slots: Slots;

  constructor(engine: Engine, slots: Slots) {
    this.#engine = engine;
    this.#slots = slots;
  }

  /** Whether the node takes one more pod. */
  takes(effort: Effort, gang: Gang, node: string, pod: PodShape): boolean | undefined {
    if (!this.#takesByItself(node, pod)) return false;
    return effort.try(gang, () => this.#engine.takes(node, pod));
  }

  /** Whether the node would take this pod as the last of `count` in the room. */
  honours(effort: Effort, room: ReservedRoom, pod = room.shape, count = room.count): boolean | undefined {
    const { disturbances } = this.#slots;
    const { set, node } = room;
    const isSpared = disturbances.spares(room, pod);
    const answer = this.#slots.without(new Map([[room, room.count - count + 1]]), () =>
      isSpared ? this.#takesByItself(node, pod) : this.takes(effort, set.gang, node, pod),
    );
    // Under a spread constraint, that one pod passes says nothing of the next.
    if (answer && !isSpared && count === room.count && !isSpread(pod) && disturbances.isAlike(room.shape, pod))
      room.checkedAt = disturbances.count;
    return answer;
  }

  /** How many of the room's slots its node has no place for. */
  excessIn(effort: Effort, room: ReservedRoom): number {
    if (this.honours(effort, room) !== false) return 0;
    let [fitting, failing] = [0, room.count];
    while (failing - fitting > 1) {
      const middle = (fitting + failing) >> 1;
      if (this.honours(effort, room, room.shape, middle) === false) failing = middle;
      else fitting = middle;
    }
    return room.count - fitting;
  }

  /** Unplaces the slots that a node no longer takes, the latest first. One whose pod is pinned to it has to stay. */
  review(node: NodeInfo): void {
    const effort = new Effort(this.#engine.ledger);
    for (const room of this.#slots.roomsOn(node)) {
      if (room.open.length === 0 && !room.taken?.values().some(({ isPinned }) => !isPinned)) continue;
      let excess = this.excessIn(effort, room);
      if (excess === 0) continue;
      for (const run of [...room.open.toReversed(), ...[...(room.taken ?? [])].reverse()]) {
        const count = run.isPinned ? 0 : Math.min(excess, run.count);
        if (count > 0) this.#slots.unplace(run, count);
        excess -= count;
      }
    }
  }

  /** Unplaces the open slots of its own gang that are in the way of a slot on its node. */
  clearWayFor(effort: Effort, { set, room }: Run): void {
    const node = room && this.#engine.ledger.node(room.node);
    if (!room || !node) return;
    for (const other of this.#slots.roomsOn(node)) {
      if (other.set.gang !== set.gang) continue;
      for (let [run] = other.open; run; [run] = other.open) {
        const isClear = this.honours(effort, room);
        if (isClear) return;
        // Without an answer they all make way, as a search is going to find them room again.
        this.#slots.unplace(run, isClear === false && !effort.isSpent ? 1 : run.count);
      }
    }
  }

  #takesByItself(node: string, pod: PodShape): boolean {
    return uninterrupted(this.#engine.ledger, () => this.#engine.takes(node, pod, true));
  }
}

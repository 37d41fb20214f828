import type { Changes } from '../engine/changes.ts';
import type { Engine } from '../engine/engine.ts';
import type { Ledger, NodeInfo, Occupant } from '../ledger/ledger.ts';
import { Disturbances, isSpread } from './disturbances.ts';
import {
  copyOf,
  type Gang,
  isUnplaced,
  type ReservedRoom,
  type Run,
  type RunningPods,
  type SlotSet,
  shapeFor,
} from './slot-set.ts';
import type { TrackedPod } from './tracked-pods.ts';

/** The ledger entry of a room leads back to it. */
type SlotsOccupant = Occupant & { readonly room?: ReservedRoom };

/** The work of changing one room, besides the ledger's own. */
const ROOM_WORK = 80;

const OPEN = { taker: undefined, isLeaving: false, isPinned: false, ownShape: undefined };

/**
 * Moves slots from state to state, and keeps the ledger in step. It makes no search. A method that changes slots returns
 * the run that they are then in. For a slot that keeps its taker, that is the same run.
 */
export class Slots {
  readonly disturbances: Disturbances;
  /** The gangs that have unplaced slots, and those of them that have got more since someone last cleared `displaced`. */
  readonly incomplete = new Set<Gang>();
  readonly displaced = new Set<Gang>();
  readonly #ledger: Ledger;
  readonly #changes: () => Changes;
  readonly #onUnplaced: (gang: Gang) => void;
  #serial = 0;

  /** `onUnplaced` is told of each change to a gang that has unplaced slots, or had some until then. */
  constructor(engine: Engine, changes: () => Changes, onUnplaced: (gang: Gang) => void) {
    this.#onUnplaced = onUnplaced;
    this.disturbances = new Disturbances(engine.now);
    this.#ledger = engine.ledger;
    this.#changes = changes;
  }

  /** How many rooms have ever been made. */
  get roomsMade(): number {
    return this.#serial;
  }

  /** New slots. */
  add(run: Run): Run {
    const added = run.set.add(copyOf(run, run.count));
    this.#weigh(run.room);
    if (isUnplaced(added)) this.displaced.add(run.set.gang);
    this.#track(run.set.gang);
    return added;
  }

  drop(run: Run, count = run.count): void {
    this.#weigh(run.set.remove(run, count).room);
    this.#track(run.set.gang);
  }

  /** Drops runs of one gang. Each room changes in the ledger once, however many of them are in it. */
  dropAll(runs: Iterable<Run>): void {
    const rooms = new Set<ReservedRoom | undefined>();
    let gang: Gang | undefined;
    for (const run of runs) {
      rooms.add(run.set.remove(run, run.count).room);
      gang = run.set.gang;
    }
    for (const room of rooms) this.#weigh(room);
    if (gang) this.#track(gang);
  }

  /** The room to put slots of this shape in. `isChecked` says that the node is known to take one more such pod. */
  roomOn(set: SlotSet, node: string, isChecked: boolean, shape = set.shape): ReservedRoom {
    const known = set.rooms.get(node);
    const room: ReservedRoom =
      known?.shape === shape
        ? known
        : {
            set,
            node,
            shape,
            serial: ++this.#serial,
            count: 0,
            open: [],
            taken: undefined,
            occupant: undefined,
            checkedAt: -1,
          };
    if (shape === set.shape) set.rooms.set(node, room);
    if (isChecked && shape === set.shape) room.checkedAt = this.disturbances.count;
    else this.disturbances.note({ kind: 'came', shape });
    return room;
  }

  move(run: Run, room: ReservedRoom, count = run.count): Run {
    run.set.gang.loss = undefined;
    return this.#change(run, count, { room });
  }

  /** Puts the first of an unplaced run's slots on these nodes, which a search has found for them. */
  place(run: Run, nodes: readonly (string | undefined)[]): void {
    const { set } = run;
    set.gang.loss = undefined;
    for (const [node, count] of tallied(nodes)) {
      const room = this.roomOn(set, node, true, shapeFor(run));
      const part = set.remove(run, count);
      part.room = room;
      set.add(part);
      this.#weigh(room);
    }
    this.#track(set.gang);
    if (run.domain || run.taker || nodes.length === 0 || !isSpread(set.shape)) return;
    const planned = nodes.filter((node) => node !== undefined);
    set.order = { nodes: set.order?.nodes.slice(set.order.next).concat(planned) ?? planned, next: 0 };
  }

  unplace(run: Run, count = run.count): Run {
    this.displaced.add(run.set.gang);
    return this.#change(run, count, { room: undefined });
  }

  /** Gives one of a run's slots to a pod. The slot of a pod that is leaving needs a node again. */
  take(run: Run, taker: TrackedPod): Run {
    if (run.isLeaving) this.displaced.add(run.set.gang);
    return this.#change(run, 1, { ...OPEN, taker });
  }

  /** Takes a slot from its pod. */
  open(slot: Run): Run {
    if (slot.isLeaving || (slot.ownShape && !slot.room)) this.displaced.add(slot.set.gang);
    return this.#change(slot, 1, OPEN);
  }

  /** Running pods now take the room themselves, so the slots take none. */
  fill(run: Run, pods: RunningPods, count: number): void {
    this.#weigh(run.set.remove(run, count).room, pods.node);
    run.set.countRunning(pods, 0, count);
    this.#track(run.set.gang);
  }

  /** The latest first. */
  roomsOn({ occupants }: NodeInfo): ReservedRoom[] {
    const rooms: ReservedRoom[] = [];
    for (const { room } of occupants as ReadonlySet<SlotsOccupant>) if (room) rooms.push(room);
    return rooms.sort((a, b) => b.serial - a.serial);
  }

  /** Answers a question as if each of these rooms had so many fewer slots. */
  without<T>(fewer: ReadonlyMap<ReservedRoom, number>, ask: () => T): T {
    const [lifted, rest]: [Occupant[], Occupant[]] = [[], []];
    for (const [{ occupant, count }, less] of fewer) {
      if (!occupant) continue;
      lifted.push(occupant);
      if (count > less) rest.push({ ...occupant, pods: count - less });
    }
    return this.#ledger.without(lifted, () => this.#ledger.with(rest, ask));
  }

  #change(run: Run, count: number, to: Partial<Run>): Run {
    const { set, room } = run;
    const changed = set.add(Object.assign(set.remove(run, count), to));
    this.#weigh(room);
    this.#weigh(changed.room);
    this.#track(set.gang);
    return changed;
  }

  /** Brings the ledger in line with a room's count. Room that a pod takes over on the same node is not freed. */
  #weigh(room: ReservedRoom | undefined, staysOn?: string): void {
    const old = room?.occupant;
    const before = old?.pods ?? 0;
    if (!room || room.count === before) return;
    const { set, node, shape, count } = room;
    const occupant = count > 0 ? occupantFor(room, count) : undefined;
    room.occupant = occupant;
    this.#ledger.budget.count(ROOM_WORK);
    if (old) this.#ledger.remove(old);
    if (occupant) this.#ledger.add(occupant);
    else if (set.rooms.get(node) === room) set.rooms.delete(node);
    if (!old || count === 0) this.disturbances.follow(shape, old ? -1 : 1);
    if (count > before) this.#changes().occupantCame(occupantFor(room, count - before));
    else if (node !== staysOn) {
      this.#changes().occupantLeft(occupantFor(room, before - count));
      this.disturbances.note({ kind: 'left', shape });
    }
  }

  #track(gang: Gang): void {
    if (gang.unplaced.size > 0 || this.incomplete.has(gang)) this.#onUnplaced(gang);
    if (gang.unplaced.size > 0) {
      this.incomplete.add(gang);
      return;
    }
    this.incomplete.delete(gang);
    this.displaced.delete(gang);
    gang.isOwed = false;
    if (gang.plan.length > 0) gang.plan = [];
    gang.isGivenUp = false;
    gang.loss = undefined;
  }
}

function occupantFor(room: ReservedRoom, pods: number): SlotsOccupant {
  return { node: room.node, shape: room.shape, pods, workload: room.set.gang.workload, promised: true, room };
}

/** How often each node occurs. */
export function tallied(nodes: readonly (string | undefined)[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (let first = 0, end = 1; first < nodes.length; first = end++) {
    const node = nodes[first];
    while (end < nodes.length && nodes[end] === node) end++;
    if (node !== undefined) counts.set(node, (counts.get(node) ?? 0) + end - first);
  }
  return counts;
}

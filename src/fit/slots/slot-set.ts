/**
 * A slot is the room promised to one pod of an admitted Workload. Slots that are alike and in the same place are kept
 * as one run, so that a gang costs by the nodes that it covers, and not by its pods.
 */
import type { Occupant } from '../ledger/ledger.ts';
import type { Address, PodShape } from '../model/shape.ts';
import type { Never, NotNow } from '../model/verdict.ts';
import type { DomainAssignment } from './domain-assignment.ts';
import { FULL_CREDIT } from './effort.ts';
import type { TrackedPod } from './tracked-pods.ts';

/** A call that has made or dropped this many rooms leaves the gang's other pod sets to later calls. */
export const ROOMS_PER_CALL = 8000;

/** Alike slots that no running pod fills. A slot that a pod has taken is a run of its own. */
export interface Run {
  readonly set: SlotSet;
  /** Under a topology assignment, the domain that they have to stay in. */
  readonly domain: Address | undefined;
  count: number;
  /** Whether a pod has ever filled them. */
  used: boolean;
  /** Absent if they are unplaced, which is to say that they have no node, or if the taker is leaving. */
  room?: ReservedRoom | undefined;
  /** The pod that is on its way to the slot, or is leaving it. Slots without one are open. */
  taker?: TrackedPod | undefined;
  /** Whether the taker is terminating on its node, where it takes the room itself. */
  isLeaving?: boolean | undefined;
  /** Whether the taker can run on no other node. */
  isPinned?: boolean | undefined;
  /** The taker's shape, if it has rules that the pod set lacks. */
  ownShape?: PodShape | undefined;
}

/** What the slots of one pod set and shape take on one node. */
export interface ReservedRoom {
  readonly set: SlotSet;
  readonly node: string;
  readonly shape: PodShape;
  /** Room that was reserved later has a higher one. */
  readonly serial: number;
  count: number;
  open: readonly Run[];
  taken: Set<Run> | undefined;
  /** What stands for all the slots in the ledger. */
  occupant: Occupant | undefined;
  /** How many disturbances there had been when its rules between pods were last known to hold, or -1. */
  checkedAt: number;
}

/** The bound pods of a pod set on one node, apart from those that terminate. */
export interface RunningPods {
  readonly node: string;
  readonly domain: Address | undefined;
  count: number;
  /** How many of them fill a slot. The others are surplus. */
  filled: number;
}

/** Finds slots by their state, within a whole pod set or one of its domains. */
export class SlotIndex {
  /** How many slots there are, in any state. */
  size = 0;
  /** The open runs, with a node and without. */
  readonly placed = new Set<Run>();
  readonly unplaced = new Set<Run>();
  // Few pod sets ever have either of these.
  leaving: Set<Run> | undefined;
  surplus: Set<RunningPods> | undefined;

  /** One with a node comes first. */
  get firstOpen(): Run | undefined {
    return firstOf(this.placed) ?? firstOf(this.unplaced);
  }
}

/** The slots of one Workload. */
export class Gang {
  readonly workload: string;
  readonly sets: SlotSet[] = [];
  /** Since when its unused slots have been waiting for pods. */
  since: number;
  /** The runs that have no node, taken or not, and how many unused slots of steered pod sets are in them. */
  readonly unplaced = new Set<Run>();
  unusedUnplaced = 0;
  /** The work that its searches may still do. See `Effort`. */
  credit = FULL_CREDIT;
  /** Whether it was promised room that is not in the ledger yet: it has been rebuilt, or is too wide for one call. */
  isOwed = false;
  /** The nodes that have been found for pod sets which had to wait for a later call. */
  plan: { readonly set: SlotSet; readonly nodes: readonly string[] }[] = [];
  /** Whether the search for its unplaced slots has thrown or taken too long. kube-scheduler then places their pods. */
  isGivenUp = false;
  /** What `lossOf` last found, unless a slot has since been placed. */
  loss: { readonly verdict: NotNow | Never | undefined } | undefined;

  constructor(workload: string, since: number) {
    this.workload = workload;
    this.since = since;
  }
}

export type SlotSetSpec = Pick<SlotSet, 'name' | 'expected' | 'shape' | 'count' | 'steered' | 'domainAssignment'>;

/** The slots of one pod set. It only keeps their books: `Slots` changes them, and the ledger with them. */
export class SlotSet {
  readonly gang: Gang;
  readonly name: string;
  /** The pod that the template and the flavors led Berth to expect. */
  readonly expected: PodShape;
  /** What room is reserved for: the expected pod, and what the real ones have shown to be true of them all. */
  shape: PodShape;
  /** How many pods have quota. Once slots have lapsed, there are fewer slots. */
  count: number;
  /** Whether its pods are pointed at their slots. */
  steered: boolean;
  readonly domainAssignment: DomainAssignment | undefined;
  /** The rules of its real pods so far and two of those pods, or `mixed` once they are known to differ. */
  sample: { readonly rules: string; readonly pods: Set<string> } | 'mixed' | undefined;
  readonly runs = new Set<Run>();
  readonly all = new SlotIndex();
  /** By node. `rooms` has those for the pod set's own shape. */
  readonly rooms = new Map<string, ReservedRoom>();
  readonly running = new Map<string, RunningPods>();
  /** Counts of slots. */
  open = 0;
  unused = 0;
  openUnused = 0;
  /** Under a spread constraint a plan holds only in its own order, so these nodes are handed out from `next` on. */
  order: { readonly nodes: readonly string[]; next: number } | undefined;
  /** How many disturbances it has been compared with, and how many there had been when one last bore on it. */
  disturbancesSeen = 0;
  disturbedAt = 0;
  #byDomain: Map<Address, SlotIndex> | undefined;

  constructor(gang: Gang, spec: SlotSetSpec) {
    this.gang = gang;
    this.name = spec.name;
    this.expected = spec.expected;
    this.shape = spec.shape;
    this.count = spec.count;
    this.steered = spec.steered;
    this.domainAssignment = spec.domainAssignment;
    gang.sets.push(this);
  }

  /** From now on, kube-scheduler places the pods that have not been steered yet. */
  stopSteering(): void {
    for (const { set, used, count } of this.steered ? this.gang.unplaced : [])
      if (set === this && !used) this.gang.unusedUnplaced -= count;
    this.steered = false;
  }

  /** Without a domain, the whole pod set. */
  in(domain: Address | undefined): SlotIndex {
    if (!domain) return this.all;
    this.#byDomain ??= new Map();
    let index = this.#byDomain.get(domain);
    if (!index) {
      index = new SlotIndex();
      this.#byDomain.set(domain, index);
    }
    return index;
  }

  /** Returns the run that the slots are now in, which for open slots may be an older one. */
  add(run: Run): Run {
    const { room, taker, domain, used } = run;
    this.#count(run, run.count);
    if (!taker) {
      for (const twin of room?.open ?? this.in(domain).unplaced) {
        if (twin.used !== used || twin.domain !== domain) continue;
        twin.count += run.count;
        return twin;
      }
    }
    this.runs.add(run);
    if (isUnplaced(run)) this.gang.unplaced.add(run);
    if (taker) taker.slot = run;
    if (room && taker) room.taken = (room.taken ?? new Set<Run>()).add(run);
    else if (room) room.open = room.open.length > 0 ? [...room.open, run] : [run];
    listFor(this.all, run)?.add(run);
    if (domain) listFor(this.in(domain), run)?.add(run);
    return run;
  }

  /** Takes so many slots out of a run, and returns them as a run that is in no list. */
  remove(run: Run, count: number): Run {
    const { room, taker, domain } = run;
    this.#count(run, -count);
    if (count < run.count) {
      run.count -= count;
      return copyOf(run, count);
    }
    this.runs.delete(run);
    this.gang.unplaced.delete(run);
    if (taker) taker.slot = undefined;
    if (room && taker) room.taken?.delete(run);
    else if (room) room.open = room.open.filter((other) => other !== run);
    listFor(this.all, run)?.delete(run);
    if (domain) listFor(this.in(domain), run)?.delete(run);
    return run;
  }

  /** Changes how many pods run on a node, and how many slots they fill. */
  countRunning(pods: RunningPods, change: number, filled: number): void {
    pods.count += change;
    pods.filled += filled;
    this.all.size += filled;
    const index = this.in(pods.domain);
    if (pods.domain) index.size += filled;
    if (pods.count > pods.filled) index.surplus = (index.surplus ?? new Set<RunningPods>()).add(pods);
    else index.surplus?.delete(pods);
    if (pods.count > 0 || pods.filled > 0) this.running.set(pods.node, pods);
    else this.running.delete(pods.node);
  }

  #count(run: Run, change: number): void {
    const { room, taker, domain, used } = run;
    this.all.size += change;
    if (domain) this.in(domain).size += change;
    if (room) room.count += change;
    if (!taker) this.open += change;
    if (used) return;
    this.unused += change;
    if (!taker) this.openUnused += change;
    if (this.steered && isUnplaced(run)) this.gang.unusedUnplaced += change;
  }
}

/** Every field is spelt out, so that all runs have one layout in memory. */
export function copyOf({ set, domain, used, room, taker, isLeaving, isPinned, ownShape }: Run, count: number): Run {
  return { set, domain, count, used, room, taker, isLeaving, isPinned, ownShape };
}

export function isUnplaced({ room, isLeaving }: Run): boolean {
  return !room && !isLeaving;
}

/** The pod that room for these slots has to suit. */
export function shapeFor({ ownShape, set }: Run): PodShape {
  return ownShape ?? set.shape;
}

export function firstOf<T>(items: ReadonlySet<T> | undefined): T | undefined {
  return items?.values().next().value;
}

function listFor(index: SlotIndex, { room, taker, isLeaving }: Run): Set<Run> | undefined {
  if (!taker) return room ? index.placed : index.unplaced;
  if (!isLeaving) return undefined;
  index.leaving ??= new Set();
  return index.leaving;
}

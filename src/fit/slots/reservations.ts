import type { Ledger, Occupant } from '../ledger/ledger.ts';
import type { PodSetRequest } from '../model/shape.ts';
import type { DomainAssignment } from './domain-assignment.ts';
import { Effort } from './effort.ts';
import type { Filling } from './filling.ts';
import { Hosts } from './hosts.ts';
import { ObservedPods } from './observed-pods.ts';
import type { Rechecks } from './rechecks.ts';
import { Gang, ROOMS_PER_CALL, type Run, SlotSet, type SlotSetSpec } from './slot-set.ts';
import { type Slots, tallied } from './slots.ts';
import type { TrackedPod } from './tracked-pods.ts';

/** The slots to reserve for one pod set. */
export interface PodSetSlots extends PodSetRequest {
  readonly steered: boolean;
  /** The node of each pod. Absent when the plan has to be rebuilt from the Workload's pods. */
  readonly nodes?: readonly (string | undefined)[] | undefined;
  /** For a pod set that is placed by topology: its assignment, given the nodes. */
  readonly assignDomains?: ((nodes: readonly string[]) => DomainAssignment) | undefined;
}

interface Parts {
  readonly ledger: Ledger;
  readonly slots: Slots;
  readonly rechecks: Rechecks;
  readonly filling: Filling;
  podsOf(workload: string): Iterable<TrackedPod>;
}

/** The slots of each Workload, from when they are reserved until they are given back. It never runs out of work. */
export class Reservations {
  readonly observedPods = new ObservedPods();
  readonly hosts = new Hosts();
  readonly #gangs = new Map<string, Gang>();
  readonly #toRelease: SlotSet[] = [];
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get isEmpty(): boolean {
    return this.#gangs.size === 0;
  }

  get all(): Iterable<Gang> {
    return this.#gangs.values();
  }

  of(workload: string | undefined): Gang | undefined {
    return workload === undefined ? undefined : this.#gangs.get(workload);
  }

  /** `hasRun` tells a rebuilt plan that every slot has been filled before. */
  reserve(workload: string, sets: readonly PodSetSlots[], since: number, hasRun: boolean): void {
    const { slots, filling, podsOf } = this.#parts;
    const specs = sets.map(({ name, shape: expected, count, steered, nodes, assignDomains }): SlotSetSpec => {
      const domainAssignment = assignDomains?.(nodes?.filter((node) => node !== undefined) ?? []);
      const shape = this.observedPods.informed(workload, name, expected);
      return { name, expected, shape, count: domainAssignment?.size ?? count, steered, domainAssignment };
    });
    const gang = this.begin(workload, specs, since);
    const unbound = Map.groupBy(podsOf(workload), ({ occupant, podSet }) => (occupant ? null : podSet));
    const full = slots.roomsMade + ROOMS_PER_CALL;
    const plan: Gang['plan'] = [];
    for (const [index, set] of gang.sets.entries()) {
      const { nodes = [], count: needed } = sets[index] as PodSetSlots;
      const isPutOff = slots.roomsMade >= full && !set.domainAssignment && nodes.length > 0;
      if (isPutOff) plan.push({ set, nodes: nodes.filter((node) => node !== undefined) });
      for (const { domain, first, count } of set.domainAssignment?.ranks ?? [
        { domain: undefined, first: 0, count: set.count },
      ]) {
        const run = count > 0 && slots.add({ set, domain, count, used: hasRun });
        if (run && !isPutOff) slots.place(run, nodes.slice(first, first + count));
      }
      for (const pods of set.running.values()) filling.fill(set, pods);
      for (const tracked of unbound.get(set.name) ?? []) filling.steered(set, tracked);
      // An assignment keeps the ranks that have finished, and only the pods tell which those are.
      this.#shrink(set, needed, this.#overbooked(set));
    }
    if (gang.unplaced.size === 0) return;
    gang.plan = plan;
    gang.isOwed = plan.length > 0 || sets.some(({ steered, nodes }) => steered && !nodes);
  }

  /** Gives a Workload these pod sets in place of any that it had. They have no slots yet, but know their running pods. */
  begin(workload: string, specs: readonly SlotSetSpec[], since: number): Gang {
    const { slots, filling, podsOf } = this.#parts;
    this.release(workload);
    while (this.isReleasing) this.releaseMore();
    const gang = new Gang(workload, since);
    this.#gangs.set(workload, gang);
    const sets = new Map(specs.map((spec) => [spec.name as string | undefined, new SlotSet(gang, spec)]));
    for (const set of gang.sets) set.disturbancesSeen = slots.disturbances.count;
    this.hosts.assign(
      workload,
      specs.flatMap(({ domainAssignment }) => domainAssignment?.hosts ?? []),
    );
    for (const { pod, podSet, occupant } of podsOf(workload)) {
      const set = occupant && !occupant.terminating && sets.get(podSet);
      if (!set) continue;
      const pods = set.running.get(occupant.node);
      // The first pod has marked the node's pods as surplus, which more of them does not change.
      if (pods) pods.count++;
      else filling.count(set, pod, occupant.node);
    }
    return gang;
  }

  /** Gives back the slots of pods that will not be needed again, unused room first. */
  shrink(workload: string, podSet: string, count: number): void {
    const set = this.#gangs.get(workload)?.sets.find(({ name }) => name === podSet);
    if (set) this.#shrink(set, count, []);
  }

  /** The Workload's pods keep their own room until they are gone. */
  release(workload: string): void {
    const gang = this.#gangs.get(workload);
    if (!gang) return;
    this.#gangs.delete(workload);
    this.hosts.release(workload);
    gang.plan = [];
    gang.isGivenUp = true;
    this.#toRelease.push(...gang.sets);
    this.releaseMore();
  }

  /** Whether a Workload that has been released still has room in the ledger. */
  get isReleasing(): boolean {
    return this.#toRelease.length > 0;
  }

  releaseMore(): void {
    for (let rooms = 0; rooms < ROOMS_PER_CALL && this.isReleasing; ) {
      const set = this.#toRelease.shift() as SlotSet;
      rooms += set.rooms.size;
      this.#parts.slots.dropAll(set.runs);
    }
  }

  /** Gives back the slots that no pod has ever filled, and counts them. A wide gang takes several calls. */
  lapse(gang: Gang): number {
    let [lapsed, rooms] = [0, 0];
    for (const set of gang.sets.filter(canLapse)) {
      if (rooms >= ROOMS_PER_CALL) break;
      rooms += set.rooms.size;
      lapsed += set.unused;
      this.#parts.slots.dropAll(set.runs.values().filter(({ used }) => !used));
      set.order = undefined;
    }
    return lapsed;
  }

  #shrink(set: SlotSet, count: number, overbooked: Iterable<[Run, number]>): void {
    if (count >= set.count) return;
    set.count = count;
    const excess = (): number => set.all.size - count;
    const whole = (runs: Iterable<Run>): Iterable<[Run, number]> => Iterator.from(runs).map((run) => [run, run.count]);
    for (const spare of [whole(set.gang.unplaced), overbooked, whole(set.all.placed), whole(set.runs)]) {
      for (const [run, most] of excess() > 0 ? spare : []) {
        if (run.set === set) this.#parts.slots.drop(run, Math.min(most, excess()));
        if (excess() <= 0) return;
      }
    }
    for (const pods of set.running.values()) {
      if (excess() <= 0) return;
      set.countRunning(pods, 0, -Math.min(pods.filled, excess()));
    }
  }

  /** A rebuilt assignment has room for its finished ranks too, which others may have taken since. */
  *#overbooked(set: SlotSet): Generator<[Run, number]> {
    const effort = new Effort(this.#parts.ledger);
    for (const run of set.all.placed) {
      const excess = run.room ? this.#parts.rechecks.excessIn(effort, run.room) : 0;
      if (excess > 0) yield [run, Math.min(excess, run.count)];
    }
  }
}

/** A topology assignment stands. */
export function canLapse({ unused, domainAssignment }: SlotSet): boolean {
  return unused > 0 && !domainAssignment;
}

/** What stands for the pod set's slots in the ledger. */
export function reservedBy({ runs }: SlotSet): Set<Occupant> {
  const occupants = new Set<Occupant>();
  for (const { room } of runs) if (room?.occupant) occupants.add(room.occupant);
  return occupants;
}

/** The node of each slot that has one and that no pod fills: by rank, or else in the order of the plan. */
export function plannedNodes({ runs, domainAssignment, order }: SlotSet): string[] {
  const nodes: string[] = [];
  const byDomain = Map.groupBy(runs, ({ domain }) => domain);
  const listed = new Map(
    byDomain.entries().map(([domain, some]) => {
      const all: string[] = [];
      for (const { room, count } of some) for (let i = 0; room && i < count; i++) all.push(room.node);
      return [domain, { all, next: 0 }];
    }),
  );
  for (const { domain, count } of domainAssignment?.ranks ?? []) {
    const list = listed.get(domain);
    for (let i = 0; list && i < count && list.next < list.all.length; i++) nodes.push(list.all[list.next++] as string);
  }
  const loose = listed.get(undefined)?.all ?? [];
  if (!order) return nodes.concat(loose);
  const left = tallied(loose);
  for (const node of order.nodes.concat(loose)) {
    const count = left.get(node) ?? 0;
    if (count > 0) nodes.push(node);
    left.set(node, count - 1);
  }
  return nodes;
}

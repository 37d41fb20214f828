import { isTerminal, type Node, type Pod } from '../../api/core.ts';
import { POD_SET, STEERED_TO } from '../../api/keys.ts';
import { controllerOf, type KubeObject, keyOf } from '../../api/meta.ts';
import { Changes } from '../engine/changes.ts';
import { Engine } from '../engine/engine.ts';
import type { Occupant } from '../ledger/ledger.ts';
import { isSameOccupant, occupantOf, shapeOfPod, workloadOf } from '../ledger/occupant.ts';
import type { StorageKind } from '../ledger/storage.ts';
import { Budget } from '../model/budget.ts';
import type { PodSetRequest } from '../model/shape.ts';
import type { DomainAssignment } from './domain-assignment.ts';
import { Hosts } from './hosts.ts';
import { Nominees } from './nominees.ts';
import { ObservedPods } from './observed-pods.ts';
import { type Slot, type SlotSet, Slots } from './slots.ts';
import { isPinned } from './steering.ts';

/** A pod that is bound, or belongs to a Workload, or both. */
export interface Resident {
  pod: Pod;
  readonly workload: string | undefined;
  occupant: Occupant | undefined;
  slot: Slot | undefined;
}

export interface SetReservation extends PodSetRequest {
  readonly steered: boolean;
  /** Absent when the plan has to be rebuilt from the Workload's pods. */
  readonly nodes?: readonly (string | undefined)[] | undefined;
  /** For a pod set that is placed by topology: its assignment, given the nodes. */
  readonly assignDomains?: ((nodes: readonly string[]) => DomainAssignment) | undefined;
}

export interface OccupancyListener {
  /** A Workload's pod has gone or been orphaned, or the room that it takes has changed. */
  podChanged(workload: string, pod: string): void;
  /** A Workload may have slots that have been waiting for their first pod since that time. */
  slotsUnused(workload: string, since: number): void;
}

/** Whose room is whose: follows nodes, pods and reservations, and counts each pod's room exactly once. */
export class Occupancy {
  readonly engine = new Engine();
  readonly slots = new Slots(this.engine, () => this.#changes);
  readonly observedPods = new ObservedPods();
  readonly hosts = new Hosts();
  readonly #residents = new Map<string, Resident>();
  readonly #residentsOf = new Map<string, Set<Resident>>();
  /** By Workload, how many of its pods are bound and not being deleted. */
  readonly #onNodes = new Map<string, number>();
  readonly #reservations = new Map<string, readonly SlotSet[]>();
  /** Bound pods that found every slot of their pod set taken. */
  readonly #unseated = new WeakMap<SlotSet, Set<Resident>>();
  readonly #nominees = new Nominees(this.engine.ledger);
  readonly #listener: OccupancyListener | undefined;
  #changes = new Changes();

  constructor(listener?: OccupancyListener) {
    this.#listener = listener;
  }

  /** What has changed since `takeChanges`, to add to. */
  get changes(): Changes {
    return this.#changes;
  }

  /** Whether slots that have lost their nodes are still being given others. Nothing may be admitted meanwhile. */
  get isRestoring(): boolean {
    return this.slots.isUnsettled;
  }

  /** Whether `takeChanges` has more searching to do, even if nothing happens. */
  get hasSearchesLeft(): boolean {
    return this.slots.isUnsettled;
  }

  /** Gives homeless slots their turn, then hands over what has changed since the last call. */
  takeChanges(): Changes {
    this.slots.settle();
    const changes = this.#changes;
    if (!changes.isEmpty) this.#changes = new Changes();
    return changes;
  }

  setNode(node: Node): void {
    const known = this.engine.ledger.node(node.metadata.name);
    const before = known && { ...known };
    const { labels } = before ?? node.metadata;
    if (!this.engine.ledger.setNode(node)) return;
    this.#changes.nodeChanged(node.metadata.name, before);
    if (labels) this.hosts.disturbed({ labels });
    const info = this.engine.ledger.node(node.metadata.name);
    if (info) this.slots.review(info);
  }

  deleteNode(name: string): void {
    const info = this.engine.ledger.node(name);
    if (!info) return;
    this.#changes.nodeChanged(name, { ...info });
    this.engine.ledger.deleteNode(name);
    this.hosts.disturbed(info);
    this.slots.review(info);
  }

  setStorage(kind: StorageKind, key: string, object: KubeObject | undefined): void {
    if (this.engine.storage.set(kind, key, object)) this.#changes.storage = true;
  }

  setPod(pod: Pod): void {
    const key = keyOf(pod.metadata);
    const workload = workloadOf(pod);
    const { nodeName } = pod.spec;
    const old = this.#residents.get(key);
    // A pod that is deleted before it was bound never takes room.
    const isGone = isTerminal(pod) || (!nodeName && (!workload || pod.metadata.deletionTimestamp !== undefined));
    if (isGone || old?.pod.metadata.uid !== pod.metadata.uid || old?.workload !== workload) this.#dismiss(key);
    this.#nominate(key, pod);
    if (isGone) return;
    const known = this.#residents.get(key);
    const resident = known ?? this.#admit(key, pod, workload);
    const wasOwned = controllerOf(resident.pod.metadata) !== undefined;
    resident.pod = pod;
    const before = resident.occupant;
    if (nodeName) this.#occupy(resident, occupantOf(pod, nodeName));
    else if (!known) this.#seat(resident);
    const isOrphaned = wasOwned && controllerOf(pod.metadata) === undefined;
    if (workload !== undefined && (resident.occupant !== before || isOrphaned))
      this.#listener?.podChanged(workload, key);
  }

  deletePod(key: string): void {
    this.#nominate(key, undefined);
    this.#dismiss(key);
  }

  /** Promises room to a Workload. `hasRun` tells a rebuilt plan that every slot has been filled before. */
  reserve(workload: string, sets: readonly SetReservation[], since: number, hasRun = false): void {
    this.engine.ledger.within(new Budget(Infinity), () => this.#reserve(workload, sets, since, hasRun));
  }

  #reserve(workload: string, sets: readonly SetReservation[], since: number, hasRun: boolean): void {
    this.release(workload);
    const gang: SlotSet[] = [];
    for (const { name, shape: expected, count: needed, steered, nodes, assignDomains } of sets) {
      const shape = this.observedPods.informed(workload, name, expected);
      const domainAssignment = assignDomains?.(nodes?.filter((node) => node !== undefined) ?? []);
      const count = domainAssignment?.byRank.length ?? needed;
      const places = { slots: new Set<Slot>(), open: new Set<Slot>(), domainAssignment, byDomain: new Map() };
      const set: SlotSet = { workload, name, expected, shape, count, steered, gang, ...places };
      gang.push(set);
      for (let i = 0; i < count; i++) {
        const slot = this.slots.add(set, since, hasRun, domainAssignment?.byRank[i]);
        const node = nodes?.[i];
        if (node !== undefined) this.slots.hold(slot, node, shape);
      }
    }
    this.#reservations.set(workload, gang);
    if (!hasRun && gang.length > 0) this.#listener?.slotsUnused(workload, since);
    this.hosts.assign(
      workload,
      gang.flatMap(({ domainAssignment }) => domainAssignment?.hosts ?? []),
    );
    for (const resident of this.#residentsOf.get(workload) ?? []) this.#seat(resident);
    // An assignment keeps the ranks that have finished, and only the pods tell which those are.
    for (const { name, count, assignDomains } of sets) if (assignDomains) this.shrink(workload, name, count);
  }

  /** Takes slots that were made elsewhere, with their pods in them, for the Workload's. */
  adopt(workload: string, gang: readonly SlotSet[]): void {
    this.#reservations.set(workload, gang);
    this.hosts.assign(
      workload,
      gang.flatMap(({ domainAssignment }) => domainAssignment?.hosts ?? []),
    );
    for (const resident of this.podsOf(workload)) {
      const set = this.setOf(resident);
      if (set && !resident.slot && !resident.occupant?.terminating) this.#awaitSlot(set, resident);
    }
  }

  setsOf(workload: string): readonly SlotSet[] {
    return this.#reservations.get(workload) ?? [];
  }

  /** By pod set. */
  domainAssignmentsOf(workload: string): Map<string, DomainAssignment> {
    return new Map(
      this.setsOf(workload).flatMap(({ name, domainAssignment }) =>
        domainAssignment ? [[name, domainAssignment] as const] : [],
      ),
    );
  }

  podsOf(workload: string): IteratorObject<Resident> {
    return (this.#residentsOf.get(workload) ?? new Set<Resident>()).values();
  }

  /** Whether any of the Workload's pods is bound and is not being deleted. */
  isOnNodes(workload: string): boolean {
    return this.#onNodes.has(workload);
  }

  /** Whether a slot that one of the Workload's pods is to be steered to has no node. */
  lacksNodes(workload: string): boolean {
    return this.slots.homelessOf(this.setsOf(workload)).some(({ set }) => set.steered);
  }

  /** Gives back the slots of pods that will not be needed again, unused room first. */
  shrink(workload: string, podSet: string, count: number): void {
    const set = this.#reservations.get(workload)?.find(({ name }) => name === podSet);
    if (!set || count >= set.count) return;
    set.count = count;
    for (const spare of [this.slots.homelessOf(set.gang), this.slots.overbooked(set), set.open, set.slots]) {
      for (const slot of spare) {
        if (set.slots.size <= count) return;
        if (slot.set !== set) continue;
        if (slot.taker) this.#awaitSlot(set, slot.taker as Resident);
        this.slots.drop(slot);
      }
    }
  }

  /** The Workload's pods keep their own room until they are gone. */
  release(workload: string): void {
    for (const slot of this.#slotsOf(workload)) this.slots.drop(slot);
    this.#reservations.delete(workload);
    this.hosts.release(workload);
  }

  /** Since when the slots that no pod has ever filled have been waiting for one, if any of them can lapse. */
  unusedSince(workload: string): number | undefined {
    const oldest = this.#idleSlotsOf(workload).reduce((min, { since }) => Math.min(min, since), Infinity);
    return Number.isFinite(oldest) ? oldest : undefined;
  }

  /** Gives back the slots that have been waiting since that time, and counts them. */
  lapse(workload: string, waitingSince: number): number {
    const lapsed = this.#idleSlotsOf(workload).filter(({ since }) => since <= waitingSince);
    for (const slot of lapsed) this.slots.drop(slot);
    return lapsed.length;
  }

  /** Gives the unused slots their whole time again, as the next step of a job may be about to start. */
  renew(workload: string, now: number): void {
    for (const slot of this.#idleSlotsOf(workload)) slot.since = now;
    if (this.#reservations.has(workload)) this.#listener?.slotsUnused(workload, now);
  }

  /** All the room that would be freed if the Workload stopped: its bound pods and its held slots. */
  occupantsOf(workload: string): Occupant[] {
    const occupants: Occupant[] = [];
    for (const { occupant } of this.#residentsOf.get(workload) ?? []) if (occupant) occupants.push(occupant);
    for (const { hold } of this.#slotsOf(workload)) if (hold) occupants.push(hold);
    return occupants;
  }

  /** By pod set, the nodes of the Workload's slots that no pod has filled. */
  plannedNodesOf(workload: string): Map<string, string[]> {
    const sets = this.#reservations.get(workload) ?? [];
    return new Map(sets.map(({ name, slots }) => [name, [...slots].flatMap(({ hold }) => hold?.node ?? [])]));
  }

  /** Notes that something has changed which may bring nodes that were ruled out before. */
  reshaped(): void {
    this.#changes.reshaped = true;
  }

  /** Notes that room which was kept from waiting gangs is open to them again. */
  reopened(nodes: Iterable<string>): void {
    for (const node of nodes) this.#changes.reopened(node);
  }

  pod(pod: string): Resident | undefined {
    return this.#residents.get(pod);
  }

  /** The pod set, if any, in which room is reserved for a pod. */
  setOf({ workload, pod }: Resident): SlotSet | undefined {
    const gang = workload === undefined ? undefined : this.#reservations.get(workload);
    return gang?.find(({ name }) => name === pod.metadata.labels?.[POD_SET]);
  }

  #slotsOf(workload: string): Slot[] {
    const all: Slot[] = [];
    for (const { slots } of this.#reservations.get(workload) ?? []) for (const slot of slots) all.push(slot);
    return all;
  }

  /** While a pod of the gang is on a node, the others may be waiting for it to end. A topology assignment stands. */
  #idleSlotsOf(workload: string): Slot[] {
    if (this.isOnNodes(workload)) return [];
    return this.#slotsOf(workload).filter(({ used, domain }) => !used && !domain);
  }

  #dismiss(key: string): void {
    const resident = this.#residents.get(key);
    if (!resident) return;
    const { workload, occupant, slot } = resident;
    this.#residents.delete(key);
    const siblings = workload === undefined ? undefined : this.#residentsOf.get(workload);
    if (siblings?.delete(resident) && siblings.size === 0) this.#residentsOf.delete(workload as string);
    if (occupant) this.#vacate(occupant);
    const set = slot?.set ?? this.setOf(resident);
    if (set) this.#unseated.get(set)?.delete(resident);
    if (slot) {
      this.#reopen(slot, occupant);
      this.#passOn(slot);
    }
    if (workload !== undefined) this.#listener?.podChanged(workload, key);
  }

  #nominate(key: string, pod: Pod | undefined): void {
    const change = this.#nominees.set(key, pod);
    if (!change) return;
    this.slots.assurance.disturb();
    if (change.left !== undefined) this.#changes.reopened(change.left);
    const node = change.taken === undefined ? undefined : this.engine.ledger.node(change.taken);
    if (node) this.slots.review(node);
  }

  #admit(key: string, pod: Pod, workload: string | undefined): Resident {
    const resident: Resident = { pod, workload, occupant: undefined, slot: undefined };
    this.#residents.set(key, resident);
    if (workload)
      this.#residentsOf.set(workload, (this.#residentsOf.get(workload) ?? new Set<Resident>()).add(resident));
    return resident;
  }

  #occupy(resident: Resident, occupant: Occupant): void {
    const old = resident.occupant;
    if (old && isSameOccupant(old, occupant)) return;
    if (old) this.#vacate(old);
    resident.occupant = occupant;
    this.slots.assurance.arrived(occupant, resident.slot?.hold);
    this.engine.ledger.add(occupant);
    this.#count(occupant, 1);
    this.#changes.occupantCame(occupant);
    this.#seat(resident);
    const node = this.engine.ledger.node(occupant.node);
    // A pod that nobody planned for can spoil a slot through a port or an affinity, with room to spare.
    const isIntruder = !old && !resident.slot && this.#reservations.size > 0;
    if (node && (isIntruder || this.engine.ledger.room.isOverdrawn(node.index))) this.slots.review(node);
  }

  #reopen(slot: Slot, occupant: Occupant | undefined): void {
    this.slots.leave(slot);
    if (!occupant) return;
    // The slot keeps the room for a retry or the next completion.
    if (this.engine.takes(occupant.node, slot.set.shape)) this.slots.hold(slot, occupant.node, slot.set.shape);
    else this.slots.unhouse(slot);
  }

  #awaitSlot(set: SlotSet, resident: Resident): void {
    if (resident.occupant) this.#unseated.set(set, (this.#unseated.get(set) ?? new Set<Resident>()).add(resident));
  }

  /** An open slot goes to a bound pod that has none, or that pod's room would be counted twice. */
  #passOn({ set }: Slot): void {
    const unseated = this.#unseated.get(set);
    for (const resident of unseated ?? []) {
      if (set.open.size === 0) return;
      unseated?.delete(resident);
      if (!resident.slot) this.#seat(resident);
    }
  }

  #count({ workload, terminating }: Occupant, change: 1 | -1): void {
    if (workload === undefined || terminating) return;
    const count = (this.#onNodes.get(workload) ?? 0) + change;
    if (count > 0) this.#onNodes.set(workload, count);
    else this.#onNodes.delete(workload);
  }

  #vacate(occupant: Occupant): void {
    this.#count(occupant, -1);
    this.engine.ledger.remove(occupant);
    this.slots.assurance.disturb();
    this.#changes.occupantLeft(occupant);
    const node = this.engine.ledger.node(occupant.node);
    if (node && (!node.isReady || node.unschedulable || node.taints.length > 0)) this.hosts.disturbed(node);
  }

  /** Gives a slot to a pod that is bound, or that an earlier leader pointed at a node. */
  #seat(resident: Resident): void {
    const { pod, occupant } = resident;
    const set = this.setOf(resident);
    const node = occupant?.node ?? pod.metadata.annotations?.[STEERED_TO];
    // A terminating pod without a slot is left over from an earlier admission.
    if (!set || node === undefined || (occupant?.terminating && !resident.slot)) return;
    const hasLapsed = occupant && !set.domainAssignment && set.slots.size < set.count;
    const domain = set.domainAssignment?.find(this.engine.ledger.node(node)?.labels ?? pod.spec.nodeSelector);
    if (resident.slot && resident.slot.domain !== domain) this.slots.leave(resident.slot);
    if (set.domainAssignment && !domain) return;
    const slot =
      resident.slot ?? this.slots.openSlotFor(set, node, domain) ?? (hasLapsed && this.slots.add(set, 0, true));
    if (!slot) {
      this.#awaitSlot(set, resident);
      return;
    }
    this.slots.take(slot, resident);
    slot.isPinned = isPinned(pod);
    if (occupant) this.slots.fill(slot, node);
    else this.slots.hold(slot, node, shapeOfPod(pod));
  }
}

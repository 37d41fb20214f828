import { isTerminal, type Node, type Pod } from '../../api/core.ts';
import { sameJson } from '../../api/json.ts';
import { POD_SET } from '../../api/keys.ts';
import { type KubeObject, keyOf } from '../../api/meta.ts';
import { Changes } from '../engine/changes.ts';
import { Engine } from '../engine/engine.ts';
import type { Occupant } from '../ledger/ledger.ts';
import { isSameOccupant, occupantOf, shapeOfPod, workloadOf } from '../ledger/occupant.ts';
import type { StorageKind } from '../ledger/storage.ts';
import type { DomainAssignment } from './domain-assignment.ts';
import { Filling } from './filling.ts';
import { NominatedPods } from './nominated-pods.ts';
import { Placer } from './placer.ts';
import { Rechecks } from './rechecks.ts';
import { canLapse, type PodSetSlots, plannedNodes, Reservations, reservedBy } from './reservations.ts';
import type { SlotSet } from './slot-set.ts';
import { Slots } from './slots.ts';
import { type TrackedPod, TrackedPods } from './tracked-pods.ts';

export type { PodSetSlots, TrackedPod };

export interface OccupancyListener {
  /** A Workload's pod has gone or been orphaned, or the room that it takes has changed. */
  podChanged(workload: string, pod: string): void;
  /** A Workload may have more or fewer slots without a node. */
  unplacedChanged(workload: string): void;
  /** A Workload may have slots that have been waiting for their first pod since that time. */
  slotsUnused(workload: string, since: number): void;
}

/**
 * Whose room is whose. It follows nodes and pods into the ledger, and is the way in to the slots of admitted Workloads,
 * so that each pod's room is counted exactly once: as a slot until it is bound, and as a pod from then on.
 */
export class Occupancy {
  readonly engine = new Engine();
  readonly slots = new Slots(
    this.engine,
    () => this.#changes,
    ({ workload }) => this.#listener?.unplacedChanged(workload),
  );
  readonly rechecks = new Rechecks(this.engine, this.slots);
  readonly placer = new Placer(this.engine, this.slots);
  readonly #filling = new Filling(this.engine.ledger, this.slots, this.rechecks);
  readonly reservations = new Reservations({
    ledger: this.engine.ledger,
    slots: this.slots,
    rechecks: this.rechecks,
    filling: this.#filling,
    podsOf: (workload) => this.podsOf(workload),
  });
  readonly observedPods = this.reservations.observedPods;
  readonly hosts = this.reservations.hosts;
  readonly #trackedPods = new TrackedPods();
  readonly #nominatedPods = new NominatedPods(this.engine.ledger);
  readonly #listener: OccupancyListener | undefined;
  #changes = new Changes();

  constructor(listener?: OccupancyListener) {
    this.#listener = listener;
  }

  /** What has changed since `takeChanges`, to add to. */
  get changes(): Changes {
    return this.#changes;
  }

  /** Whether the ledger lacks room that was promised, or still has some that was released. Nothing may be admitted meanwhile. */
  get isRestoring(): boolean {
    return this.placer.isUrgent || this.reservations.isReleasing;
  }

  /** Whether `takeChanges` has more to do, even if nothing happens. */
  get hasSearchesLeft(): boolean {
    return this.placer.hasWork || this.reservations.isReleasing;
  }

  /** Gives unplaced slots their turn, then hands over what has changed since the last call. */
  takeChanges(): Changes {
    this.reservations.releaseMore();
    this.placer.settle(this.#changes);
    const changes = this.#changes;
    if (!changes.isEmpty) this.#changes = new Changes();
    return changes;
  }

  setNode(node: Node): void {
    const { ledger } = this.engine;
    const known = ledger.node(node.metadata.name);
    const before = known && { ...known };
    const { labels } = before ?? node.metadata;
    if (!ledger.setNode(node)) return;
    this.#changes.nodeChanged(node.metadata.name, before);
    if (labels) this.hosts.disturbed({ labels });
    const info = ledger.node(node.metadata.name);
    if (!info) return;
    const movesPods = info.occupants.size > 0 && !sameJson(before?.labels, info.labels);
    this.slots.disturbances.note({ kind: 'node', movesPods });
    this.rechecks.review(info);
  }

  deleteNode(name: string): void {
    const info = this.engine.ledger.node(name);
    if (!info) return;
    this.#changes.nodeChanged(name, { ...info });
    this.engine.ledger.deleteNode(name);
    this.hosts.disturbed(info);
    this.slots.disturbances.note({ kind: 'node', movesPods: info.occupants.size > 0 });
    this.rechecks.review(info);
  }

  setStorage(kind: StorageKind, key: string, object: KubeObject | undefined): void {
    if (this.engine.storage.set(kind, key, object)) this.#changes.storage = true;
  }

  setPod(pod: Pod): void {
    const key = keyOf(pod.metadata);
    const workload = workloadOf(pod);
    const podSet = workload === undefined ? undefined : pod.metadata.labels?.[POD_SET];
    const { nodeName, schedulingGates } = pod.spec;
    const old = this.#trackedPods.get(key);
    // A pod that is deleted before it was bound never takes room.
    const isGone = isTerminal(pod) || (!nodeName && (!workload || pod.metadata.deletionTimestamp !== undefined));
    const isOther = old?.pod.metadata.uid !== pod.metadata.uid || old?.workload !== workload || old?.podSet !== podSet;
    if (isGone || isOther || (old?.occupant && old.occupant.node !== nodeName)) this.#remove(key);
    this.#nominate(key, pod);
    if (isGone) return;
    const known = this.#trackedPods.get(key);
    const tracked = known ?? this.#trackedPods.add(key, pod, workload, podSet);
    const { occupant: before, isOwned: wasOwned } = tracked;
    if (nodeName) this.#occupy(tracked, pod, occupantOf(pod, nodeName));
    else {
      this.#trackedPods.update(tracked, pod, schedulingGates?.length ? undefined : shapeOfPod(pod), undefined);
      const set = known ? undefined : this.setOf(tracked);
      if (set) this.#filling.steered(set, tracked);
    }
    if (workload !== undefined && (tracked.occupant !== before || (wasOwned && !tracked.isOwned)))
      this.#listener?.podChanged(workload, key);
  }

  deletePod(key: string): void {
    this.#nominate(key, undefined);
    this.#remove(key);
  }

  /** Promises room to a Workload. `hasRun` tells a rebuilt plan that every slot has been filled before. */
  reserve(workload: string, sets: readonly PodSetSlots[], since: number, hasRun = false): void {
    this.reservations.reserve(workload, sets, since, hasRun);
    if (!hasRun && sets.length > 0) this.#listener?.slotsUnused(workload, since);
  }

  shrink(workload: string, podSet: string, count: number): void {
    this.reservations.shrink(workload, podSet, count);
  }

  release(workload: string): void {
    this.reservations.release(workload);
  }

  /**
   * Since when the slots that no pod has ever filled have been waiting for one, if any of them can lapse. None can while
   * a pod of the gang is on a node, as the others may be waiting for it to end.
   */
  unusedSince(workload: string): number | undefined {
    const gang = this.reservations.of(workload);
    return !this.isOnNodes(workload) && gang?.sets.some(canLapse) ? gang.since : undefined;
  }

  /** Gives back the unused slots if they have been waiting since that time, and counts them. */
  lapse(workload: string, waitingSince: number): number {
    const gang = this.reservations.of(workload);
    return gang && (this.unusedSince(workload) ?? Infinity) <= waitingSince ? this.reservations.lapse(gang) : 0;
  }

  /** Gives the unused slots their whole time again, as the next step of a job may be about to start. */
  renew(workload: string, now: number): void {
    const gang = this.reservations.of(workload);
    if (!gang) return;
    gang.since = now;
    this.#listener?.slotsUnused(workload, now);
  }

  /** Notes that room which was kept from waiting gangs is open to them again. */
  reopened(nodes: Iterable<string>): void {
    for (const node of nodes) this.#changes.reopened(node);
  }

  pod(pod: string): TrackedPod | undefined {
    return this.#trackedPods.get(pod);
  }

  podsOf(workload: string): IteratorObject<TrackedPod> {
    return this.#trackedPods.of(workload);
  }

  /** The pod set, if any, in which room is reserved for a pod. */
  setOf({ workload, podSet }: TrackedPod): SlotSet | undefined {
    return this.reservations.of(workload)?.sets.find(({ name }) => name === podSet);
  }

  setsOf(workload: string): readonly SlotSet[] {
    return this.reservations.of(workload)?.sets ?? [];
  }

  /** By pod set. */
  domainAssignmentsOf(workload: string): Map<string, DomainAssignment> {
    return new Map(
      this.setsOf(workload).flatMap(({ name, domainAssignment }) =>
        domainAssignment ? [[name, domainAssignment] as const] : [],
      ),
    );
  }

  /** Whether any of the Workload's pods is bound and is not being deleted. */
  isOnNodes(workload: string): boolean {
    return this.#trackedPods.isRunning(workload);
  }

  /** Whether a slot that one of the Workload's pods is to be steered to has no node. */
  lacksNodes(workload: string): boolean {
    const gang = this.reservations.of(workload);
    return gang?.unplaced.values().some(({ set }) => set.steered) === true;
  }

  /** All the room that would be freed if the Workload stopped: its bound pods and its slots. */
  occupantsOf(workload: string): Occupant[] {
    const occupants: Occupant[] = [];
    for (const { occupant } of this.podsOf(workload)) if (occupant) occupants.push(occupant);
    for (const set of this.setsOf(workload)) for (const occupant of reservedBy(set)) occupants.push(occupant);
    return occupants;
  }

  /** By pod set, the nodes of the Workload's slots that no pod has filled. */
  plannedNodesOf(workload: string): Map<string, string[]> {
    return new Map(this.setsOf(workload).map((set) => [set.name, plannedNodes(set)]));
  }

  #remove(key: string): void {
    const tracked = this.#trackedPods.get(key);
    if (!tracked) return;
    const { workload, occupant } = tracked;
    this.#trackedPods.delete(tracked);
    if (occupant) this.#vacate(occupant);
    const set = this.setOf(tracked);
    if (set) this.#filling.gone(set, tracked);
    if (workload !== undefined) this.#listener?.podChanged(workload, key);
  }

  #nominate(key: string, pod: Pod | undefined): void {
    const { left, taken } = this.#nominatedPods.set(key, pod) ?? {};
    if (left) {
      this.#follow(left, -1, false);
      this.#changes.reopened(left.node);
    }
    if (!taken) return;
    this.#follow(taken, 1, false);
    const node = this.engine.ledger.node(taken.node);
    if (node) this.rechecks.review(node);
  }

  #occupy(tracked: TrackedPod, pod: Pod, latest: Occupant): void {
    const { ledger } = this.engine;
    const { occupant: old, slot } = tracked;
    const occupant = old && isSameOccupant(old, latest) ? old : latest;
    this.#trackedPods.update(tracked, pod, occupant.shape, occupant);
    if (occupant === old) return;
    if (old) this.#vacate(old);
    const isPlanned =
      slot?.room?.node === occupant.node && this.slots.disturbances.isAlike(slot.room.shape, occupant.shape);
    ledger.add(occupant);
    this.#follow(occupant, 1, isPlanned);
    this.#changes.occupantCame(occupant);
    const set = this.setOf(tracked);
    const hasSlot = set && !old && this.#filling.bound(set, tracked, occupant);
    if (set && old && !old.terminating && occupant.terminating) this.#filling.terminates(set, tracked, occupant.node);
    const node = ledger.node(occupant.node);
    // A pod that nobody planned for can spoil a slot through a port or an affinity, with room to spare.
    const isIntruder = !old && !hasSlot && !this.reservations.isEmpty;
    if (node && (isIntruder || ledger.room.isOverdrawn(node.index))) this.rechecks.review(node);
  }

  #vacate(occupant: Occupant): void {
    this.engine.ledger.remove(occupant);
    this.#follow(occupant, -1, false);
    this.#changes.occupantLeft(occupant);
    const node = this.engine.ledger.node(occupant.node);
    if (node && (!node.isReady || node.unschedulable || node.taints.length > 0)) this.hosts.disturbed(node);
  }

  #follow({ shape }: Occupant, change: 1 | -1, isPlanned: boolean): void {
    const { disturbances } = this.slots;
    disturbances.follow(shape, change);
    if (!isPlanned) disturbances.note({ kind: change > 0 ? 'came' : 'left', shape });
  }
}

import type { Pod } from '../../api/core.ts';
import { STEERED_TO } from '../../api/keys.ts';
import type { Ledger, Occupant } from '../ledger/ledger.ts';
import { shapeOfPod } from '../ledger/occupant.ts';
import type { Address } from '../model/shape.ts';
import { Effort } from './effort.ts';
import { isPinned } from './pins.ts';
import type { Rechecks } from './rechecks.ts';
import { firstOf, type Run, type RunningPods, type SlotSet } from './slot-set.ts';
import type { Slots } from './slots.ts';
import { isSameSize, type TrackedPod } from './tracked-pods.ts';

/**
 * Puts pods into the slots of their pod set as they come, and opens the slots again as they go. No slot stays open while
 * a running pod in its domain has none, or that pod's room would be counted twice.
 */
export class Filling {
  readonly #ledger: Ledger;
  readonly #slots: Slots;
  readonly #rechecks: Rechecks;

  constructor(ledger: Ledger, slots: Slots, rechecks: Rechecks) {
    this.#ledger = ledger;
    this.#slots = slots;
    this.#rechecks = rechecks;
  }

  /** The pod has been bound, or has come to light as running. Returns whether it has a slot. */
  bound(set: SlotSet, tracked: TrackedPod, { node, terminating }: Occupant): boolean {
    const { pod, slot } = tracked;
    const domain = this.#domainOf(set, pod, node);
    if (slot && slot.domain !== domain) this.#passOn(this.#slots.open(slot));
    const own = tracked.slot;
    if (terminating) {
      // A terminating pod without a slot is left over from an earlier admission.
      if (!own) return false;
      this.#slots.drop(own);
      this.#slots.add({ set, domain, count: 1, used: true, taker: tracked, isLeaving: true });
      return true;
    }
    const pods = this.count(set, pod, node);
    if (!pods) return false;
    if (own) this.#slots.fill(own, pods, 1);
    else this.fill(set, pods);
    return pods.filled === pods.count;
  }

  /** A running pod has begun to terminate. It keeps its slot until it has gone or is replaced. */
  terminates(set: SlotSet, taker: TrackedPod, node: string): void {
    const pods = this.#uncount(set, node);
    if (pods) this.#slots.add({ set, domain: pods.domain, count: 1, used: true, taker, isLeaving: true });
  }

  /** The pod has gone, and the ledger shows it. Its slot keeps the room for a retry or the next completion. */
  gone(set: SlotSet, { slot, occupant }: TrackedPod): void {
    const pods = occupant && !occupant.terminating ? this.#uncount(set, occupant.node) : undefined;
    let run: Run;
    if (slot) run = this.#slots.open(slot);
    else if (pods) run = this.#slots.add({ set, domain: pods.domain, count: 1, used: true });
    else return;
    if (this.#passOn(run) || !occupant) return;
    const takes = this.#rechecks.takes(new Effort(this.#ledger), set.gang, occupant.node, set.shape);
    if (takes !== false) this.#slots.move(run, this.#slots.roomOn(set, occupant.node, takes === true), 1);
  }

  /** Gives a slot to an unbound pod that an earlier leader pointed at a node. */
  steered(set: SlotSet, tracked: TrackedPod): void {
    const { pod } = tracked;
    const node = pod.metadata.annotations?.[STEERED_TO];
    if (node === undefined) return;
    const domain = this.#domainOf(set, pod, node);
    const run = set.domainAssignment && !domain ? undefined : openRunFor(set, node, domain);
    if (!run) return;
    const slot = this.#slots.take(run, tracked);
    slot.isPinned = isPinned(pod);
    const real = tracked.shape ?? shapeOfPod(pod);
    const shape = isSameSize(real.requests, set.shape.requests) ? set.shape : real;
    if (slot.room?.node !== node || slot.room.shape !== shape)
      this.#slots.move(slot, this.#slots.roomOn(set, node, false, shape));
  }

  /** Counts a running pod without giving it a slot, unless it is outside the topology assignment. */
  count(set: SlotSet, pod: Pod, node: string): RunningPods | undefined {
    const domain = this.#domainOf(set, pod, node);
    if (set.domainAssignment && !domain) return undefined;
    const pods = set.running.get(node) ?? { node, domain, count: 0, filled: 0 };
    set.countRunning(pods, 1, 0);
    return pods;
  }

  /** Gives slots to the running pods on a node that have none. Slots that have lapsed are theirs again. */
  fill(set: SlotSet, pods: RunningPods): void {
    while (pods.count > pods.filled) {
      const run = openRunFor(set, pods.node, pods.domain);
      if (!run) break;
      this.#slots.fill(run, pods, Math.min(run.count, pods.count - pods.filled));
    }
    const lapsed = set.domainAssignment ? 0 : Math.min(set.count - set.all.size, pods.count - pods.filled);
    if (lapsed > 0) set.countRunning(pods, 0, lapsed);
  }

  /** Gives one slot of an open run to a surplus pod. Returns whether there was one. */
  #passOn(run: Run): boolean {
    const pods = firstOf(run.set.in(run.domain).surplus);
    if (pods) this.#slots.fill(run, pods, 1);
    return pods !== undefined;
  }

  /** Counts one pod less on a node. Returns the node's pods if that has taken a slot out of the pod set. */
  #uncount(set: SlotSet, node: string): RunningPods | undefined {
    const pods = set.running.get(node);
    if (!pods) return undefined;
    const hadSlot = pods.filled === pods.count;
    set.countRunning(pods, -1, hadSlot ? -1 : 0);
    return hadSlot ? pods : undefined;
  }

  /** The pods on one node stay in one domain, even if the node is relabelled meanwhile. */
  #domainOf({ domainAssignment, running }: SlotSet, pod: Pod, node: string): Address | undefined {
    return (
      running.get(node)?.domain ?? domainAssignment?.find(this.#ledger.node(node)?.labels ?? pod.spec.nodeSelector)
    );
  }
}

/** The open slots that a pod on this node should take: those that are there, else those that are nowhere, else any. */
function openRunFor(set: SlotSet, node: string, domain: Address | undefined): Run | undefined {
  const { placed, unplaced } = set.in(domain);
  return set.rooms.get(node)?.open.find((run) => run.domain === domain) ?? firstOf(unplaced) ?? firstOf(placed);
}

/** Lets a job that has quota but no room keep nodes as they drain, so that small jobs cannot starve it. */

import { conditionOf, since } from '../../api/workload-state.ts';
import type { Changes } from '../../fit/engine/changes.ts';
import { probesFor } from '../../fit/filters/probe.ts';
import type { NodeInfo, Occupant } from '../../fit/ledger/ledger.ts';
import type { Placement, PodSetRequest } from '../../fit/model/shape.ts';
import { withRoom } from '../../fit/placement/packing.ts';
import { byPendingOrder, type EquivalenceClass } from '../queues/pending-queue.ts';
import { type Hold, roomOf } from '../queues/pending-reservations.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import type { MissingRoom, Wait } from '../queues/wait.ts';
import { byQueueOrder, isLeaving, type WorkloadInfo } from '../queues/workload-info.ts';
import { timeLimitMs } from '../requests/time-limit.ts';
import type { State } from '../state/state.ts';

/** How soon to try again when other claims leave no nodes to hold. */
const REPLAN_MS = 5000;
/** Besides two for each pod, this many of the emptiest nodes are compared by when they will drain. */
const SHORTLIST = 64;
/** And this many times as many are tried after them. Emptying the whole cluster on paper would take too long. */
const RESERVES = 4;

/** How long a job may take to stop once its time is up. */
const STOPPING_MS = 300_000;

/** In the whole cluster. More would idle much of it, and every decision has to reckon with each. */
const MAX_HOLDS = 32;
/** With more than this many groups waiting for room, they are searched for new holders only so often. */
const MANY = 1000;
const SEARCH_GAP_MS = 1000;

export class Holds {
  readonly #state: State;
  #dueAt = Infinity;
  #due: EquivalenceClass[] = [];
  /** When the waiting groups may next be searched for new holders, and when that could first find one. */
  #searchAt = 0;
  #searchDueAt = Infinity;

  constructor(state: State) {
    this.#state = state;
  }

  /** When to look again at who should hold, and at whose hold has expired. */
  get dueAt(): number {
    return this.#state.pendingReservations.needsHoldReview ? 0 : this.#dueAt;
  }

  /** Call when a group has been refused for lack of room alone. */
  consider(queue: ClusterQueueInfo, eqClass: EquivalenceClass, now: number): void {
    const holder = this.#state.pendingReservations.holds.get(queue)?.eqClass;
    // One that is behind the queue's holder gets its turn when that hold ends.
    if (!holder || byPendingOrder(eqClass, holder) < 0) this.searchBy(this.#eligibleAt(eqClass.head, now));
  }

  /** Asks for the waiting groups to be searched for new holders by that time. */
  searchBy(time: number): void {
    this.#searchDueAt = Math.min(this.#searchDueAt, time);
    this.#dueAt = Math.min(this.#dueAt, time);
  }

  /** Follows the nodes: a hold makes progress as they drain, and is planned anew if one of them is no use any more. */
  review(changes: Changes, now: number): void {
    const { pendingReservations, occupancy } = this.#state;
    for (const hold of changes.isEmpty ? [] : [...pendingReservations.holds.values()]) {
      const fits = ({ node, shape }: Occupant): boolean => {
        const info = occupancy.engine.ledger.node(node);
        const hasFloor = ([resource, amount]: [string, number]): boolean =>
          (occupancy.engine.ledger.floor.column(resource)?.[info?.index ?? -1] ?? 0) >= amount;
        return (
          info !== undefined &&
          occupancy.engine.now.sites.of(shape.spec).admits(info) &&
          shape.requests.entries().every(hasFloor)
        );
      };
      if (changes.reshaped && !hold.room.every(fits)) pendingReservations.delete(hold.eqClass);
      else if (hold.room.some(({ node }) => changes.freed.has(node))) this.#measure(hold, now);
    }
  }

  /** Ends expired holds and begins due ones, one at each step. */
  *tend(now: number): Iterable<Hold> {
    const { pendingReservations, policy, waker } = this.#state;
    for (const hold of [...pendingReservations.holds.values()]) {
      if (now < hold.expiresAt) continue;
      const { head } = hold.eqClass;
      head.holdBackoff = { expired: (head.holdBackoff?.expired ?? 0) + 1, until: now + policy.holdExpiryMs };
      pendingReservations.delete(hold.eqClass);
    }
    if (pendingReservations.needsHoldReview) this.searchBy(0);
    pendingReservations.needsHoldReview = false;
    if (now >= Math.max(this.#searchDueAt, this.#searchAt) && this.#due.length === 0) {
      this.#searchDueAt = Infinity;
      this.#due = this.#firstPending(now);
      this.#searchAt = waker.refusalGroups.size > MANY ? now + SEARCH_GAP_MS : 0;
    }
    for (let eqClass = this.#due.pop(); eqClass; eqClass = this.#due.pop()) {
      const queue = eqClass.members.first?.localQueue.queue;
      const mayHold =
        queue &&
        eqClass.wait?.missingRoom &&
        !pendingReservations.of(eqClass) &&
        (pendingReservations.holds.has(queue) || pendingReservations.holds.size < MAX_HOLDS);
      const hold = mayHold && this.#begin(queue, eqClass, now);
      if (hold) yield hold;
    }
    this.#dueAt = pendingReservations.holds
      .values()
      .reduce((soonest, { expiresAt }) => Math.min(soonest, expiresAt), Math.max(this.#searchDueAt, this.#searchAt));
  }

  /** Of each queue, the first in line that is due a hold. The one that ranks highest comes last. */
  #firstPending(now: number): EquivalenceClass[] {
    const { waker, pendingReservations } = this.#state;
    const first = new Map<ClusterQueueInfo, EquivalenceClass>();
    for (const eqClass of waker.refusalGroups.classes) {
      if (!eqClass.wait?.missingRoom || pendingReservations.of(eqClass)) continue;
      const queue = eqClass.head.localQueue.queue as ClusterQueueInfo;
      const rival = first.get(queue) ?? pendingReservations.holds.get(queue)?.eqClass;
      if (rival && byPendingOrder(eqClass, rival) > 0) continue;
      const eligibleAt = this.#eligibleAt(eqClass.head, now);
      if (eligibleAt <= now) first.set(queue, eqClass);
      else this.#searchDueAt = Math.min(this.#searchDueAt, eligibleAt);
    }
    return [...first.values()].sort((a, b) => byQueueOrder(b.head, a.head)).slice(-2 * MAX_HOLDS);
  }

  /** It counts from times that the Workload shows, so a restart does not set it back. */
  #eligibleAt(info: WorkloadInfo, now: number): number {
    // A drained Workload is back in line before its status says so.
    const isJustBack = conditionOf(info.workload, 'Requeued')?.status === 'False';
    const waitingSince = isJustBack ? now : (since(info.workload, 'Requeued') ?? info.queuedAt);
    return Math.max(waitingSince + this.#state.policy.holdAfterMs, info.holdBackoff?.until ?? 0);
  }

  #begin(queue: ClusterQueueInfo, { head, wait }: EquivalenceClass, now: number): Hold | undefined {
    const { pendingReservations } = this.#state;
    const { gang, usage, level } = (wait as Wait).missingRoom as MissingRoom;
    const old = pendingReservations.holds.get(queue);
    const placement = pendingReservations.without(old ? [old] : [], () => this.#plan(gang));
    if (!placement) {
      head.holdBackoff = { expired: head.holdBackoff?.expired ?? 0, until: now + REPLAN_MS };
      this.searchBy(now + REPLAN_MS);
      return undefined;
    }
    if (old) pendingReservations.delete(old.eqClass);
    const eqClass = this.#state.isolate(head);
    const room = roomOf(gang, placement);
    const hold: Hold = {
      kind: 'hold',
      eqClass,
      queue,
      usage,
      level,
      room,
      startsBy: now,
      blockers: Infinity,
      progressedAt: now,
      expiresAt: now,
    };
    pendingReservations.set(hold);
    this.#measure(hold, now);
    eqClass.pendingQueue.wake(eqClass);
    return hold;
  }

  /** Where the gang would go if the nodes that drain soonest were empty, taking as few of them as will do. */
  #plan(gang: readonly PodSetRequest[]): Placement | undefined {
    const { engine } = this.#state.occupancy;
    const { nodes, room } = engine.ledger;
    const usable = new Set(
      probesFor(engine.emptied, gang).flatMap((probe) => withRoom(engine.emptied, probe).map(({ index }) => index)),
    );
    const emptiest = [...usable]
      .sort((a, b) => (room.slack[b] as number) - (room.slack[a] as number))
      .map((i) => nodes[i] as NodeInfo);
    const shortlist = emptiest.splice(0, SHORTLIST + 2 * gang.reduce((sum, { count }) => sum + count, 0));
    const ends = new Map(
      shortlist.map((node) => [node, Math.max(0, ...this.#leavers(node).map((o) => this.#endOf(o)))]),
    );
    const reserves = emptiest.slice(0, RESERVES * shortlist.length);
    const order = [...shortlist.sort((a, b) => (ends.get(a) as number) - (ends.get(b) as number)), ...reserves];
    const placeWith = (count: number): Placement | undefined =>
      engine.ledger.without(
        order.slice(0, count).flatMap((node) => this.#leavers(node)),
        () => engine.place(gang),
      );
    let [low, high] = [0, 1];
    let placement = placeWith(high);
    for (; !placement && high < order.length; placement = placeWith(high)) [low, high] = [high, 2 * high];
    while (placement && high - low > 1) {
      const middle = (low + high) >> 1;
      const fewer = placeWith(middle);
      if (fewer) [placement, high] = [fewer, middle];
      else low = middle;
    }
    return placement;
  }

  /** On each node, the occupants that end soonest have to leave until there is room. */
  #measure(hold: Hold, now: number): void {
    const { ledger } = this.#state.occupancy.engine;
    const ends: number[] = [];
    for (const name of new Set(hold.room.map(({ node }) => node))) {
      const node = ledger.node(name) as NodeInfo;
      const leavers = this.#leavers(node).sort((a, b) => this.#endOf(a) - this.#endOf(b));
      const drain = (index: number): void => {
        const next = leavers[index];
        if (!next || !ledger.room.isOverdrawn(node.index)) return;
        ends.push(this.#endOf(next));
        ledger.without([next], () => drain(index + 1));
      };
      drain(0);
    }
    if (ends.length < hold.blockers) Object.assign(hold, { blockers: ends.length, progressedAt: now });
    // Each hold of a Workload is twice as patient as its last, so that in the end it outlasts any job.
    const patience = this.#state.policy.holdExpiryMs * 2 ** (hold.eqClass.head.holdBackoff?.expired ?? 0);
    // What has no time limit is taken to last until the hold would expire. What has one is worth waiting for.
    const expiry = hold.progressedAt + patience;
    const last = ends.reduce((latest, end) => Math.max(latest, end), 0);
    hold.startsBy = ends.reduce((latest, end) => Math.max(latest, end >= UNLIMITED ? expiry : end), now);
    hold.expiresAt = last >= UNLIMITED ? expiry : Math.max(expiry, last + STOPPING_MS);
    this.#dueAt = Math.min(this.#dueAt, hold.expiresAt);
  }

  #leavers(node: NodeInfo): Occupant[] {
    return [...node.occupants].filter(({ permanent, isClaim }) => !permanent && !isClaim);
  }

  #endOf({ workload, endsBy }: Occupant): number {
    const info = workload === undefined ? undefined : this.#state.workloads.get(workload);
    // The pods of a Workload that has ended or is being evicted are about to go, even if they are not terminating yet.
    if (!info?.reservation || isLeaving(info)) return endsBy ?? (workload === undefined ? FOREIGN : 0);
    const startedAt = since(info.workload, 'Admitted') ?? info.reservation.reservedAt;
    return Math.min(startedAt + timeLimitMs(info.workload), UNLIMITED);
  }
}

/** Later than any time limit. A pod that Berth did not start is probably a service, so it ranks later still. */
const UNLIMITED = 2 ** 52;
const FOREIGN = UNLIMITED + 1;

/** Choosing the slot of a gated pod. To steer a pod is to give it node affinity for that slot's node. */
import type { Pod } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import { HOSTNAME } from '../../api/topology.ts';
import { shapeOfPod } from '../ledger/occupant.ts';
import type { PodShape } from '../model/shape.ts';
import type { Never, NotNow } from '../model/verdict.ts';
import { selectorFor } from './domain-assignment.ts';
import { Effort, uninterrupted } from './effort.ts';
import { verdictOn } from './loss.ts';
import type { Occupancy } from './occupancy.ts';
import { isIrreplaceable, pinDistortsSpread } from './pins.ts';
import { requestsFor } from './placer.ts';
import { relocate, sharedDomainKey } from './relocation.ts';
import { firstOf, type Run, type SlotSet } from './slot-set.ts';

export type Steering =
  /** Require this node. */
  | { kind: 'pin'; node: string }
  | { kind: 'prefer'; node: string }
  /** There is no plan for the pod: kube-scheduler decides. */
  | { kind: 'free' }
  /** Without a verdict, the search for room ran out of work. That proves nothing, so ask again shortly. */
  | { kind: 'wait'; verdict: NotNow | Never | undefined };

/** Checks a gated pod's slot against the real pod, and takes the slot for it. It may be asked again. */
export function steer(occupancy: Occupancy, podKey: string, now: number): Steering {
  const tracked = occupancy.pod(podKey);
  const set = tracked && occupancy.setOf(tracked);
  if (!tracked || !set?.steered || tracked.occupant) return { kind: 'free' };
  const { engine, slots, placer, rechecks } = occupancy;
  const { pod } = tracked;
  // A patch that timed out may have pinned the pod, so it keeps the slot that it was given.
  const run = tracked.slot ?? (set.domainAssignment ? runByRank(set, pod) : nextRun(occupancy, set, now));
  if (!run) return { kind: 'free' };
  const slot = tracked.slot ?? slots.take(run, tracked);
  const effort = new Effort(engine.ledger);
  const real = shapeOfPod(pod);
  const sharesDomain = !slot.domain && sharedDomainKey(engine, set, real) !== undefined;
  learnFrom(occupancy, effort, slot, real, sharesDomain);

  if (lacksRoom(slot)) placer.place(effort, set.gang);
  let isSuited = slot.room ? rechecks.honours(effort, slot.room, real) : !slot.ownShape;
  if (isSuited === false || (sharesDomain && slot.room && !slot.ownShape)) {
    if (!relocate(occupancy, effort, slot, real)) return { kind: 'wait', verdict: undefined };
    if (set.gang.unplaced.size > 0) placer.place(effort, set.gang);
    isSuited = true;
  }
  if (!slot.room || lacksRoom(slot)) return wait(occupancy, effort, slot);
  const { node } = slot.room;
  if (set.order?.nodes[set.order.next] === node) set.order.next++;
  // If there was no work left to check the rules between pods, a preference leaves the last word to kube-scheduler.
  const isLoose =
    !isSuited ||
    slot.used ||
    isIrreplaceable(pod) ||
    pinDistortsSpread(real.spec) ||
    (set.domainAssignment && uninterrupted(engine.ledger, () => engine.doubt(real)));
  slot.isPinned = !isLoose;
  return { kind: isLoose ? 'prefer' : 'pin', node };
}

/** The node selector of a pod that is placed by topology. It keeps to its assignment even when it has no room. */
export function domainSelector(occupancy: Occupancy, podKey: string): Labels | undefined {
  const tracked = occupancy.pod(podKey);
  const set = tracked && occupancy.setOf(tracked);
  if (!tracked || !set?.domainAssignment) return undefined;
  const { pod, slot = runByRank(set, pod) } = tracked;
  const domain = slot?.domain ?? set.domainAssignment.forRankOf(pod) ?? set.domainAssignment.ranks[0]?.domain;
  return domain && selectorFor(domain);
}

/** Whether a pod without a node is tied to a host that its Workload has given up. */
export function isStranded(occupancy: Occupancy, podKey: string): boolean {
  const tracked = occupancy.pod(podKey);
  const domainAssignment = tracked && occupancy.setOf(tracked)?.domainAssignment;
  const selector = tracked?.pod.spec.nodeSelector;
  return (
    !!domainAssignment?.isByHost &&
    !tracked?.occupant &&
    selector?.[HOSTNAME] !== undefined &&
    !domainAssignment.find(selector)
  );
}

/** Whether a pod belongs to a steered gang that has yet to get all its first pods onto nodes. */
export function isStarting(occupancy: Occupancy, podKey: string): boolean {
  const tracked = occupancy.pod(podKey);
  const set = tracked && occupancy.setOf(tracked);
  if (!tracked || !set?.steered) return false;
  return tracked.slot ? !tracked.slot.used : !tracked.occupant && set.openUnused > 0;
}

/** A gang starts whole or not at all, whereas a later pod needs only its own room. */
function lacksRoom({ set, room, used }: Run): boolean {
  return !room || (!used && set.gang.unusedUnplaced > 0);
}

function wait(occupancy: Occupancy, effort: Effort, slot: Run): Steering {
  const { gang } = slot.set;
  const own = slot.used ? [{ ...slot }] : undefined;
  if (!slot.ownShape) occupancy.slots.open(slot);
  const missing = (): Run[] => own ?? [...gang.unplaced].filter(({ used, set }) => !used && set.steered);
  const verdict = verdictOn(occupancy, effort, gang, () => requestsFor(missing()));
  if (verdict === 'fits' || gang.isGivenUp) return { kind: 'free' };
  // One pod's own rules prove nothing about the pods of the next attempt.
  const isOwn = verdict && missing().some(({ ownShape }) => ownShape);
  return { kind: 'wait', verdict: isOwn ? { ...verdict, kind: 'NotNow' } : verdict };
}

/** Open slots with a node come first; last, the slot of a terminating pod that this one replaces. */
function nextRun({ slots }: Occupancy, set: SlotSet, now: number): Run | undefined {
  for (const { order } = set; order && order.next < order.nodes.length; order.next++) {
    const run = set.rooms.get(order.nodes[order.next] as string)?.open[0];
    if (run) return run;
  }
  if (set.open > 0) return set.all.firstOpen;
  if (set.all.size >= set.count) return firstOf(set.all.leaving);
  // A slot that has lapsed is promised anew.
  set.gang.since = now;
  return slots.add({ set, domain: undefined, count: 1, used: false });
}

/** In the domain of its rank, if need be in place of a terminating pod. Failing that, any slots that are open. */
function runByRank(set: SlotSet, pod: Pod): Run | undefined {
  const domain = set.domainAssignment?.forRankOf(pod);
  return (domain && (set.in(domain).firstOpen ?? firstOf(set.in(domain).leaving))) ?? set.all.firstOpen;
}

/** If the real pod shows that the pod set needs other room, the slots whose pods have not been let go are unplaced. */
function learnFrom(occupancy: Occupancy, effort: Effort, slot: Run, real: PodShape, sharesDomain: boolean): void {
  const { slots, rechecks, observedPods } = occupancy;
  const { set, room } = slot;
  const shape = observedPods.observe(set, real, {
    sharesDomain,
    isHarder: () =>
      !!room && rechecks.honours(effort, room, real) === false && rechecks.honours(effort, room, set.shape) === true,
  });
  if (!shape) return;
  set.shape = shape;
  set.order = undefined;
  set.rooms.clear();
  for (const run of [slot, ...set.gang.unplaced]) if (run.set === set) run.ownShape = undefined;
  for (const run of [slot, ...set.all.placed]) slots.unplace(run);
}

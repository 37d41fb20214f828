import type { Affinity, Pod, PodSpec } from '../../api/core.ts';
import { MANAGED, STEERED_TO } from '../../api/keys.ts';
import { controllerOf, type Labels } from '../../api/meta.ts';
import { HOSTNAME } from '../../api/topology.ts';
import { isEmptyTerm } from '../filters/predicates/node-affinity.ts';
import { shapeOfPod } from '../ledger/occupant.ts';
import type { PodShape } from '../model/shape.ts';
import type { Never, NotNow } from '../model/verdict.ts';
import { selectorFor } from './domain-assignment.ts';
import type { Occupancy } from './occupancy.ts';
import { relocate, sharedDomainKey } from './relocation.ts';
import { alike, requestFor, type Slot, type SlotSet } from './slots.ts';

/** The controllers that are known to make a pod again. */
const REPLACERS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'Job'];

export type Steering =
  /** Require this node. */
  | { kind: 'pin'; node: string }
  | { kind: 'prefer'; node: string }
  /** There is no plan for the pod: kube-scheduler decides. */
  | { kind: 'free' }
  | { kind: 'wait'; verdict: NotNow | Never };

/** Checks a gated pod's slot against the real pod, and takes the slot for it. It may be asked again. */
export function steer(occupancy: Occupancy, podKey: string, now: number): Steering {
  const resident = occupancy.pod(podKey);
  const set = resident && occupancy.setOf(resident);
  if (!resident || !set?.steered || resident.occupant) return { kind: 'free' };
  const { engine, slots, observedPods } = occupancy;
  const real = shapeOfPod(resident.pod);
  // A patch that timed out may have pinned the pod, so it keeps the slot that it was given.
  const slot =
    resident.slot ?? (set.domainAssignment ? slotByRank(occupancy, set, resident.pod) : nextSlot(occupancy, set, now));
  if (!slot) return { kind: 'free' };
  slots.take(slot, resident);
  const sharesDomain = !slot.domain && sharedDomainKey(engine, set, real) !== undefined;
  const plan = observedPods.observe(set, real, {
    sharesDomain,
    isHarder: () => !!slot.hold && !slots.honours(slot.hold, real) && slots.honours(slot.hold, set.shape),
  });
  if (plan) replan(occupancy, slot, plan);

  // A gang starts whole or not at all, whereas a later pod needs only its own room.
  const lacking = (): Slot[] => [...slots.homelessOf(set.gang)].filter((s) => s === slot || !(slot.used || s.used));
  if (lacking().length > 0) slots.house(set.gang);
  const isMisplaced = slot.hold ? !slots.honours(slot.hold, real) : slot.ownShape !== undefined;
  if (isMisplaced || (sharesDomain && slot.hold && !slot.ownShape)) {
    relocate(engine, slots, slot, real);
    if (slots.homelessOf(set.gang).some(() => true)) slots.house(set.gang);
  }
  const missing = lacking();
  if (!slot.hold || missing.length > 0) {
    if (!slot.ownShape) slots.leave(slot);
    const verdict = engine.check(alike(missing).map(requestFor));
    if (verdict.kind !== 'NotNow' && verdict.kind !== 'Never') return { kind: 'free' };
    // One pod's own rules prove nothing about the pods of the next attempt.
    const isOwn = missing.some(({ ownShape }) => ownShape);
    return { kind: 'wait', verdict: isOwn ? { ...verdict, kind: 'NotNow' } : verdict };
  }
  const isLoose =
    slot.used ||
    isIrreplaceable(resident.pod) ||
    pinDistortsSpread(real.spec) ||
    (set.domainAssignment && engine.doubt(real));
  slot.isPinned = !isLoose;
  return { kind: isLoose ? 'prefer' : 'pin', node: slot.hold.node };
}

/** Whether stopping the pod's Workload would delete it for good. A pin cannot be undone, so such a pod gets none. */
export function isIrreplaceable({ metadata }: Pod): boolean {
  return metadata.labels?.[MANAGED] !== undefined && !REPLACERS.includes(controllerOf(metadata)?.kind ?? '');
}

/** The node selector of a pod that is placed by topology. It keeps to its assignment even when it has no room. */
export function domainSelector(occupancy: Occupancy, podKey: string): Labels | undefined {
  const resident = occupancy.pod(podKey);
  const set = resident && occupancy.setOf(resident);
  if (!resident || !set?.domainAssignment) return undefined;
  const { slot = slotByRank(occupancy, set, resident.pod), pod } = resident;
  const domain = slot?.domain ?? set.domainAssignment.forRankOf(pod) ?? set.domainAssignment.byRank[0];
  return domain && selectorFor(domain);
}

/** Whether a pod without a node is tied to a host that its Workload has given up. */
export function isStranded(occupancy: Occupancy, podKey: string): boolean {
  const resident = occupancy.pod(podKey);
  const domainAssignment = resident && occupancy.setOf(resident)?.domainAssignment;
  const selector = resident?.pod.spec.nodeSelector;
  return (
    !!domainAssignment?.isByHost &&
    !resident?.occupant &&
    selector?.[HOSTNAME] !== undefined &&
    !domainAssignment.find(selector)
  );
}

/** Whether a pod belongs to a steered gang that has yet to get all its first pods onto nodes. */
export function isStarting(occupancy: Occupancy, podKey: string): boolean {
  const resident = occupancy.pod(podKey);
  const set = resident && occupancy.setOf(resident);
  if (!resident || !set?.steered) return false;
  return resident.slot ? !resident.slot.used : set.open.values().some((slot) => !slot.used);
}

/** Whether Berth has tied the pod to one node. The pod itself tells, as a pin outlasts its slot and its leader. */
export function isPinned({ metadata, spec }: Pod): boolean {
  const node = metadata.annotations?.[STEERED_TO];
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  if (node === undefined || !terms) return false;
  return terms.every(
    (term) =>
      isEmptyTerm(term) || term.matchFields?.some(({ operator, values }) => operator === 'In' && values?.[0] === node),
  );
}

/** The pod's node affinity, narrowed to a node or leaning to it, in a way that the API server allows on a gated pod. */
export function steeredAffinity(spec: PodSpec, to: { kind: 'pin' | 'prefer'; node: string }): Affinity['nodeAffinity'] {
  const own = spec.affinity?.nodeAffinity;
  const field = { key: 'metadata.name', operator: 'In', values: [to.node] };
  if (to.kind === 'prefer') {
    const preferred = own?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
    const leaning = { weight: 100, preference: { matchFields: [field] } };
    return { preferredDuringSchedulingIgnoredDuringExecution: [...preferred, leaning] };
  }
  const terms = own?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms.map((term) =>
    isEmptyTerm(term) ? term : { ...term, matchFields: [...(term.matchFields ?? []), field] },
  );
  return { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: terms ?? [{ matchFields: [field] }] } };
}

/** An open slot with a home comes first; last, the slot of a terminating pod that this one replaces. */
function nextSlot({ slots }: Occupancy, set: SlotSet, now: number): Slot | undefined {
  const open = set.open.values().find((slot) => slot.hold) ?? set.open.values().next().value;
  if (open) return open;
  if (set.slots.size < set.count) return slots.add(set, now, false);
  const leaving = set.slots.values().find(({ taker }) => taker?.occupant?.terminating);
  if (leaving) {
    slots.leave(leaving);
    slots.unhouse(leaving);
  }
  return leaving;
}

/** In the domain of its rank, if need be in place of a terminating pod. Failing that, any slot that is open. */
function slotByRank({ slots }: Occupancy, { domainAssignment, byDomain, open }: SlotSet, pod: Pod): Slot | undefined {
  const domain = domainAssignment?.forRankOf(pod);
  const own = [...((domain && byDomain.get(domain)) ?? [])];
  const free = own.find((slot) => open.has(slot) && slot.hold) ?? own.find((slot) => open.has(slot));
  const leaving = free ? undefined : own.find(({ taker }) => taker?.occupant?.terminating);
  if (leaving) {
    slots.leave(leaving);
    slots.unhouse(leaving);
  }
  return free ?? leaving ?? open.values().find((slot) => slot.hold) ?? open.values().next().value;
}

/** Finds new homes for the slots whose pods have not been let go. */
function replan({ slots }: Occupancy, taken: Slot, shape: PodShape): void {
  const { set } = taken;
  set.shape = shape;
  const waiting = [...slots.homelessOf(set.gang)].filter((slot) => slot.set === set);
  for (const slot of new Set([taken, ...set.open, ...waiting])) {
    slot.ownShape = undefined;
    slots.unhouse(slot);
  }
}

/** Under the default policy a pinned pod would see one node only, so its constraint would mean something else. */
function pinDistortsSpread({ topologySpreadConstraints = [] }: PodSpec): boolean {
  return topologySpreadConstraints.some(
    (constraint) => constraint.whenUnsatisfiable === 'DoNotSchedule' && constraint.nodeAffinityPolicy !== 'Ignore',
  );
}

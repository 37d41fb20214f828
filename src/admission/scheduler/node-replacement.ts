/** Replacing a failed node in a running Workload's topology assignment. */
import type { Admission, Workload } from '../../api/kueue/index.ts';
import { controllerOf } from '../../api/meta.ts';
import { HOSTNAME } from '../../api/topology.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import type { NodeInfo } from '../../fit/ledger/ledger.ts';
import { describeVerdict } from '../../fit/model/describe.ts';
import type { Address } from '../../fit/model/shape.ts';
import { DomainAssignment } from '../../fit/slots/domain-assignment.ts';
import { replace, type Seated } from '../../fit/slots/replacement.ts';
import type { SlotSet } from '../../fit/slots/slots.ts';
import { isLeaving, type WorkloadInfo } from '../queues/workload-info.ts';
import { ruleOn, withDomainAssignments } from '../requests/topology.ts';
import { planAdmittedRoom, reservedGangOf } from '../state/quota-reservation.ts';
import type { State } from '../state/state.ts';

/**
 * Looks for other nodes for the pods of a failed one, and changes nothing. The function that it returns moves the slots
 * or evicts the Workload, and makes no search. Pending reservations must be raised.
 */
export function planNodeReplacement(state: State, info: WorkloadInfo, now: number): (() => void) | undefined {
  const { key, workload, reservation } = info;
  if (!reservation?.isAdmitted || reservation.assumed || isLeaving(info) || isSinglePod(workload)) return undefined;
  const { occupancy } = state;
  const sets = occupancy.setsOf(key).filter(({ domainAssignment }) => domainAssignment?.isByHost);
  const hosts = new Set(
    sets.flatMap((set) => failedIn(occupancy.engine, set, sets)).map(({ values }) => values.at(-1)),
  );
  if (hosts.size === 0) return undefined;
  const admission = without(state, workload, reservation.admission, sets, hosts);
  if (typeof admission === 'string') return () => state.evict(key, { reason: 'NodeFailures', message: admission });
  const reserve = planAdmittedRoom(state, key, workload, admission, now);
  return () => {
    reserve();
    state.revise(info, admission);
  };
}

/** The admission with the failed host replaced, or why that cannot be done. */
function without(
  state: State,
  workload: Workload,
  admission: Admission,
  sets: readonly SlotSet[],
  hosts: ReadonlySet<string | undefined>,
): Admission | string {
  const {
    pendingReservations,
    occupancy: { engine },
  } = state;
  const names = [...hosts].slice(0, 3).join(', ');

  if (hosts.size > 1) return `More than one of its nodes has failed: ${names}`;

  const podSetFits = reservedGangOf(state, workload, admission);
  const gang = sets.flatMap((set): Seated[] => {
    const podSetFit = podSetFits.find(({ name }) => name === set.name);
    // On an elastic flavor a pod set gets no assignment unasked, but it keeps one that it has.
    const topology = podSetFit && ruleOn(podSetFit.topologyRequest, podSetFit.flavors, state.catalog);
    return topology && !('conflict' in topology) ? [{ ...set, topology, nodes: nodesOf(engine, set, hosts) }] : [];
  });
  if (gang.length < sets.length) return `Node ${names} has failed, and its flavor no longer has its Topology`;
  // A job that runs comes before one that waits for nodes to drain.
  const found = pendingReservations.without(pendingReservations.holds.values(), () => replace(engine, gang));
  if (!Array.isArray(found)) return `Node ${names} has failed, and none can replace it: ${describeVerdict(found)}`;
  const domainAssignments = sets.map(
    (set, index) => [set.name, reseated(engine, set, gang[index] as Seated, found[index] ?? [])] as const,
  );
  return withDomainAssignments(admission, new Map(domainAssignments));
}

/** Stands for the node of a rank that has finished, and whose node has since gone. */
const GONE = '';

/** By rank. A failed host leaves as many ranks without a node as it has slots: the others have finished. */
function nodesOf(engine: Engine, set: SlotSet, failed: ReadonlySet<string | undefined>): Seated['nodes'] {
  const seen = new Map<Address, number>();
  return (set.domainAssignment?.byRank ?? []).map((address) => {
    if (!failed.has(address.values.at(-1))) return nodeAt(engine, set, address) ?? GONE;
    const earlier = seen.get(address) ?? 0;
    seen.set(address, earlier + 1);
    return earlier < (set.byDomain.get(address)?.size ?? 0) ? undefined : GONE;
  });
}

/** A pod cannot be moved, and nothing would make another. */
function isSinglePod({ metadata }: Workload): boolean {
  return controllerOf(metadata)?.kind === 'Pod';
}

/** The domains that still have slots but no node that would take their pods, and in which none of the gang lives on. */
function failedIn(engine: Engine, set: SlotSet, gang: readonly SlotSet[]): Address[] {
  const site = engine.now.sites.of(set.shape.spec);
  const isUsable = (address: Address): boolean =>
    engine.now.domains.nodesAt(address).some((index) => site.admits(engine.ledger.nodes[index] as NodeInfo));
  const livesOn = ({ values }: Address): boolean =>
    gang.some((other) => {
      const address = other.domainAssignment?.find({ [HOSTNAME]: values.at(-1) as string });
      return address !== undefined && liveNodeAt(engine, other, address) !== undefined;
    });
  return [...set.byDomain]
    .filter(([address, slots]) => slots.size > 0 && !isUsable(address) && !livesOn(address))
    .map(([address]) => address);
}

function nodeAt(engine: Engine, set: SlotSet, address: Address): string | undefined {
  const [index] = engine.now.domains.nodesAt(address);
  return index === undefined ? liveNodeAt(engine, set, address) : engine.ledger.nodes[index]?.name;
}

function liveNodeAt({ ledger }: Engine, { byDomain }: SlotSet, address: Address): string | undefined {
  const occupants = [...(byDomain.get(address) ?? [])].flatMap(({ taker }) => taker?.occupant ?? []);
  return occupants.find(({ node, terminating }) => !terminating && ledger.node(node))?.node;
}

/** Kueue expects a domain to be listed once. Only slices need every rank to keep its place. */
function reseated(
  { ledger }: Engine,
  set: SlotSet,
  { nodes: before, topology }: Seated,
  after: readonly string[],
): DomainAssignment {
  const { levels, byRank } = set.domainAssignment as DomainAssignment;
  const fresh = DomainAssignment.of(ledger, levels, after).byRank;
  // The finished ranks of a failed host follow the others, as nothing tells which are which.
  const moved = new Map<Address, Address>();
  const ranks = byRank.map((address, rank) => {
    if (before[rank] === undefined) moved.set(address, fresh[rank] as Address);
    return { values: (moved.get(address) ?? address).values, count: 1 };
  });
  const merged = [...Map.groupBy(ranks, ({ values }) => values.at(-1)).values()].flat();
  return new DomainAssignment(levels, topology.slices.length > 0 ? ranks : merged);
}

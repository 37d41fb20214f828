/** Replacing a failed node in a running Workload's topology assignment. */
import type { Admission, Workload } from '../../api/kueue/index.ts';
import { controllerOf } from '../../api/meta.ts';
import type { Allotment } from '../../api/topology.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import { valuesAt } from '../../fit/ledger/domains.ts';
import type { NodeInfo } from '../../fit/ledger/ledger.ts';
import { describeVerdict } from '../../fit/model/describe.ts';
import type { Address } from '../../fit/model/shape.ts';
import { DomainAssignment } from '../../fit/slots/domain-assignment.ts';
import { type RankedSet, replace } from '../../fit/slots/replacement.ts';
import type { SlotSet } from '../../fit/slots/slot-set.ts';
import { isLeaving, type WorkloadInfo } from '../queues/workload-info.ts';
import { ruleOn, withDomainAssignments } from '../requests/topology.ts';
import { planAdmittedRoom, reservedGangOf } from '../state/quota-reservation.ts';
import type { State } from '../state/state.ts';

/**
 * Looks for other nodes for the pods of a failed one, and changes nothing. The function that it returns moves the slots
 * or evicts the Workload, and makes no search. Pending reservations must be enabled.
 */
export function planNodeReplacement(state: State, info: WorkloadInfo, now: number): (() => void) | undefined {
  const { key, workload, reservation } = info;
  if (!reservation?.isAdmitted || reservation.assumed || isLeaving(info) || isSinglePod(workload)) return undefined;
  const { occupancy } = state;
  const sets = occupancy.setsOf(key).filter(({ domainAssignment }) => domainAssignment?.isByHost);
  const hosts = failedHosts(occupancy.engine, sets);
  if (hosts.size === 0) return undefined;
  const admission = withReplacement(state, workload, reservation.admission, sets, hosts);
  if (typeof admission === 'string') return () => state.evict(key, { reason: 'NodeFailures', message: admission });
  const reserve = planAdmittedRoom(state, key, workload, admission, now);
  return () => {
    reserve();
    state.revise(info, admission);
  };
}

/** The admission with the failed host replaced, or why that cannot be done. */
function withReplacement(
  state: State,
  workload: Workload,
  admission: Admission,
  sets: readonly SlotSet[],
  hosts: ReadonlySet<string>,
): Admission | string {
  const {
    pendingReservations,
    occupancy: { engine },
  } = state;
  const names = [...hosts].slice(0, 3).join(', ');

  if (hosts.size > 1) return `More than one of its nodes has failed: ${names}`;

  const podSetFits = reservedGangOf(state, workload, admission);
  const gang = sets.flatMap((set): RankedSet[] => {
    const podSetFit = podSetFits.find(({ name }) => name === set.name);
    // On an elastic flavor a pod set gets no assignment unasked, but it keeps one that it has.
    const topology = podSetFit && ruleOn(podSetFit.topologyRequest, podSetFit.flavors, state.catalog);
    return topology && !('conflict' in topology)
      ? [{ name: set.name, shape: set.shape, count: set.count, topology, nodes: nodesOf(engine, set, hosts) }]
      : [];
  });
  if (gang.length < sets.length) return `Node ${names} has failed, and its flavor no longer has its Topology`;
  // A job that runs comes before one that waits for nodes to drain.
  const found = pendingReservations.without(pendingReservations.holds.values(), () => replace(engine, gang));
  if (!Array.isArray(found)) return `Node ${names} has failed, and none can replace it: ${describeVerdict(found)}`;
  const domainAssignments = sets.map(
    (set, index) => [set.name, reassigned(engine, set, gang[index] as RankedSet, found[index] ?? new Map())] as const,
  );
  return withDomainAssignments(admission, new Map(domainAssignments));
}

/** The work of looking at one host of an assignment. */
const HOST_WORK = 20;

/** Stands for the node of a rank that has finished, and whose node has since gone. */
const GONE = '';

/** By rank. A failed host leaves as many ranks without a node as it has slots: the others have finished. */
function nodesOf({ ledger, now }: Engine, set: SlotSet, failed: ReadonlySet<string>): RankedSet['nodes'] {
  const { size, ranks } = set.domainAssignment as DomainAssignment;
  const nodes = new Array<string | undefined>(size).fill(GONE);
  const seen = new Map<Address, number>();
  // A node that is not Ready is no part of the Topology, but its pods may run on.
  const known = new Map<Address | undefined, string>();
  for (const { domain, node } of set.running.values()) if (ledger.node(node)) known.set(domain, node);
  for (const { domain, first, count } of ranks) {
    if (failed.has(hostOf(domain))) {
      const earlier = seen.get(domain) ?? 0;
      seen.set(domain, earlier + count);
      nodes.fill(undefined, first, first + Math.max(0, Math.min(count, set.in(domain).size - earlier)));
    } else {
      if (!known.has(domain)) known.set(domain, ledger.nodes[now.domains.nodesAt(domain)[0] ?? -1]?.name ?? GONE);
      nodes.fill(known.get(domain), first, first + count);
    }
  }
  return nodes;
}

/** A pod cannot be moved, and nothing would make another. */
function isSinglePod({ metadata }: Workload): boolean {
  return controllerOf(metadata)?.kind === 'Pod';
}

/** The hosts that still have slots but would not take their pods, and on which no pod of the gang lives on. */
function failedHosts(engine: Engine, gang: readonly SlotSet[]): Set<string> {
  const { ledger, now } = engine;
  const inUse = new Set<string>();
  for (const { running } of gang)
    for (const { node, domain } of running.values()) if (domain && ledger.node(node)) inUse.add(hostOf(domain));
  const nodesByHost = new Map<string, readonly number[]>();
  const failed = new Set<string>();
  for (const set of gang) {
    ledger.budget.count(HOST_WORK * (set.domainAssignment?.ranks.length ?? 0));
    const site = now.sites.of(set.shape.spec);
    for (const domain of set.domainAssignment?.domains ?? []) {
      const host = hostOf(domain);
      if (inUse.has(host) || set.in(domain).size === 0) continue;
      const nodes = nodesByHost.get(host) ?? now.domains.nodesAt(domain);
      nodesByHost.set(host, nodes);
      if (!nodes.some((index) => site.admits(ledger.nodes[index] as NodeInfo))) failed.add(host);
    }
  }
  return failed;
}

function hostOf({ values }: Address): string {
  return values.at(-1) ?? '';
}

/** Kueue expects a domain to be listed once. Only slices need every rank to keep its place. */
function reassigned(
  { ledger }: Engine,
  set: SlotSet,
  { topology }: RankedSet,
  found: ReadonlyMap<number, string>,
): DomainAssignment {
  const { levels, ranks } = set.domainAssignment as DomainAssignment;
  // The finished ranks of a failed host follow the others, as nothing tells which are which.
  const moved = new Map<Address, readonly string[]>();
  const allotments: Allotment[] = [];
  for (const { domain, first, count } of ranks) {
    let rank = first;
    for (; rank < first + count && found.has(rank); rank++) {
      const values = valuesAt(ledger.node(found.get(rank) as string)?.labels, levels) ?? [];
      moved.set(domain, values);
      allotments.push({ values, count: 1 });
    }
    allotments.push({ values: moved.get(domain) ?? domain.values, count: first + count - rank });
  }
  const merged = [...Map.groupBy(allotments, ({ values }) => values.at(-1)).values()].flat();
  return new DomainAssignment(levels, topology.slices.length > 0 ? allotments : merged);
}

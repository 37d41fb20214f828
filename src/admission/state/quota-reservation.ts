import { sameJson } from '../../api/json.ts';
import type { Admission, TopologyAssignment, Workload } from '../../api/kueue/index.ts';
import { own } from '../../api/meta.ts';
import { amountOrZero } from '../../api/quantity.ts';
import { allotmentsOf, type TopologyRequest } from '../../api/topology.ts';
import {
  conditionOf,
  holdsQuota,
  is,
  isEligible,
  isForfeited,
  needsMorePods,
  podSetsOf,
  podsNeeded,
  since,
} from '../../api/workload-state.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import { DomainAssignment } from '../../fit/slots/domain-assignment.ts';
import type { Occupancy, PodSetSlots } from '../../fit/slots/occupancy.ts';
import type { QuotaReservation, WorkloadInfo } from '../queues/workload-info.ts';
import { addUsage, flavorResourceOf, type Usage } from '../quota/quota-tree.ts';
import { flawOf, MAX_PODS } from '../requests/flaws.ts';
import { slotsFor } from '../requests/node-check.ts';
import {
  countsOnHeadroom,
  type FitContext,
  gangOf,
  type PodSetFit,
  type PodSetFlavors,
} from '../requests/pod-set-fits.ts';
import { podSetResources } from '../requests/pod-set-requests.ts';
import type { State } from './state.ts';

/**
 * The quota that a new version of a Workload holds. Its slots are brought in line too, without a search: those
 * that have no node get one in the scheduler's next pass. An assumption stands until the Workload shows it, or changes
 * so that it no longer applies. In that case the resourceVersion has moved on, so a write that is still under way
 * cannot land.
 */
export function reservationFor(state: State, info: WorkloadInfo, workload: Workload): QuotaReservation | undefined {
  const { key, reservation } = info;
  const shown = workload.status?.admission;
  if (!shown || !isCharged(state.occupancy, key, workload)) {
    const stands =
      reservation?.assumed && reservation.assumed.generation === workload.metadata.generation && isEligible(workload);
    return stands && !needsMorePods(workload, info.workload) ? reservation : undefined;
  }
  const queue = state.queues.queue(shown.clusterQueue ?? '');
  const isSameQuota = reservation?.queue === queue && quotaIn(reservation.admission) === quotaIn(shown);
  const isShown = isSameQuota && hasSameDomains(reservation.admission, shown);
  const isRevised = isSameQuota && reservation.isRevised && !isShown;
  const isSame = isSameQuota && (isShown || isRevised);
  const admission = isRevised ? reservation.admission : shown;
  const reservedAt = isSame ? reservation.reservedAt : (since(workload, 'QuotaReserved') ?? 0);
  const usage = usageOf(workload, admission);
  try {
    if (isSame && state.occupancy.reservations.of(key)) {
      for (const [podSet, count] of chargedCounts(workload, admission)) state.occupancy.shrink(key, podSet, count);
    } else planAdmittedRoom(state, key, workload, admission, since(workload, 'Admitted') ?? reservedAt)();
    if (!isSame || reservation.assumed) state.overuse.measure(key, admission);
  } catch (error) {
    // It runs on without slots, and its pods take room where they land. Its next version is tried again.
    state.occupancy.release(key);
    state.failures.push({ workload: key, error });
  }
  addUsage(usage, state.overuse.of(key), 1);
  const isAdmitted = is(workload, 'Admitted') !== undefined;
  return {
    queue,
    admission,
    usage,
    reservedAt,
    isAdmitted,
    isRevised,
    assumed: undefined,
  };
}

/** Quota is given back only once the pods have stopped, so a forfeited admission counts while one of them runs. */
export function isCharged(occupancy: Occupancy, key: string, workload: Workload): boolean {
  return holdsQuota(workload) || (isForfeited(workload) && occupancy.isOnNodes(key));
}

/** One assignment can be written in several ways. */
function hasSameDomains({ podSetAssignments: a = [] }: Admission, { podSetAssignments: b = [] }: Admission): boolean {
  return a.every(({ topologyAssignment: ours }, index) => {
    const theirs = b[index]?.topologyAssignment;
    return sameJson(ours, theirs) || (!!ours && !!theirs && sameJson(allotmentsOf(ours), allotmentsOf(theirs)));
  });
}

function quotaIn({ podSetAssignments = [] }: Admission): string {
  return podSetAssignments.map(({ count, flavors = {} }) => [count, ...Object.values(flavors).sort()]).join(';');
}

/** For each pod set, how many pods hold quota: those admitted, less those that will not be needed again. */
export function chargedCounts(workload: Workload, admission: Admission): Map<string, number> {
  return new Map(
    podSetsOf(workload).map((podSet) => {
      const admitted = admission.podSetAssignments?.find(({ name = 'main' }) => name === podSet.name)?.count;
      return [podSet.name, Math.min(admitted ?? podSet.count, podsNeeded(workload, podSet))];
    }),
  );
}

/** Once quota is reserved, usage is what the admission records, whatever the template would come to today. */
export function usageOf(workload: Workload, admission: Admission): Usage {
  const counts = chargedCounts(workload, admission);
  const usage: Usage = new Map();
  for (const { name = 'main', count, flavors, resourceUsage = {} } of admission.podSetAssignments ?? []) {
    const admitted = count ?? podSetsOf(workload).find((podSet) => podSet.name === name)?.count ?? 0;
    const charged = counts.get(name) ?? admitted;
    for (const [resource, quantity] of Object.entries(resourceUsage)) {
      const flavor = own(flavors, resource);
      if (flavor === undefined) continue;
      const whole = Math.min(amountOrZero(resource, quantity), Number.MAX_SAFE_INTEGER);
      const flavorResource = flavorResourceOf(flavor, resource);
      usage.set(
        flavorResource,
        (usage.get(flavorResource) ?? 0) + (charged < admitted ? Math.ceil(whole / admitted) * charged : whole),
      );
    }
  }
  return usage;
}

/** Works out the room that a Workload's admission says it has. The function that it returns reserves that room. */
export function planAdmittedRoom(
  context: FitContext,
  key: string,
  workload: Workload,
  admission: Admission,
  at: number,
): () => void {
  const { occupancy } = context;
  // Whether there was headroom at its start is not recorded. A gang that had room keeps it as on a fixed flavor.
  const isWhole = is(workload, 'NodesFit') !== undefined;
  const gang = reservedGangOf(context, workload, admission)
    .filter(({ awaits }) => !awaits)
    .map((set) => (countsOnHeadroom(set) ? { ...set, isContested: true } : set));
  const sets = slotsFor(occupancy, gang, undefined, isWhole).map((set, index): PodSetSlots => {
    const assigned = admission.podSetAssignments?.find(({ name = 'main' }) => name === set.name)?.topologyAssignment;
    const domainAssignment = assigned && domainAssignmentOf(assigned, gang[index]?.topologyRequest);
    if (!domainAssignment) return set;
    const nodes = domainAssignment.isByHost ? hostsOf(occupancy.engine, domainAssignment) : undefined;
    return { ...set, steered: true, assignDomains: () => domainAssignment, nodes };
  });
  const podsReady = conditionOf(workload, 'PodsReady');
  return () => {
    occupancy.reserve(key, sets, at, podsReady?.status === 'True' || podsReady?.reason === 'WaitForRecovery');
    occupancy.hosts.suspect(key);
  };
}

/** Undefined for one that is larger than any Workload. */
function domainAssignmentOf(
  assigned: TopologyAssignment,
  request: TopologyRequest | undefined,
): DomainAssignment | undefined {
  if (assigned.slices.reduce((sum, { domainCount }) => sum + domainCount, 0) > MAX_PODS) return undefined;
  const domainAssignment = new DomainAssignment(assigned.levels, allotmentsOf(assigned), request);
  return domainAssignment.size > MAX_PODS ? undefined : domainAssignment;
}

/** The node of each rank, if its host is there. */
function hostsOf({ ledger, now }: Engine, { size, ranks, domains }: DomainAssignment): (string | undefined)[] {
  const names = new Map(domains.map((domain) => [domain, ledger.nodes[now.domains.nodesAt(domain)[0] ?? -1]?.name]));
  const nodes = new Array<string | undefined>(size);
  for (const { domain, first, count } of ranks) nodes.fill(names.get(domain), first, first + count);
  return nodes;
}

/** The pods of a Workload that holds quota. It has none if they could never be made. */
export function reservedGangOf(context: FitContext, workload: Workload, admission: Admission): PodSetFit[] {
  if (flawOf(workload)) return [];
  const counts = chargedCounts(workload, admission);
  const choices = podSetsOf(workload).map((podSet): PodSetFlavors => {
    const group = podSet.topologyRequest?.podSetGroupName;
    const together = podSetsOf(workload).filter(
      (other) => other.name === podSet.name || (group && other.topologyRequest?.podSetGroupName === group),
    );
    const assigned = (admission.podSetAssignments ?? [])
      .filter(({ name = 'main' }) => together.some((other) => other.name === name))
      .flatMap(({ flavors = {} }) => Object.values(flavors));
    const resources = podSetResources(workload, podSet, context.catalog, context.policy);
    return {
      resources: { ...resources, count: counts.get(podSet.name) ?? 0 },
      flavors: [...new Set(assigned)].flatMap((name) => context.catalog.flavors.get(name) ?? []),
    };
  });
  const gang = gangOf(context, workload, admission.clusterQueue ?? '', choices);
  return 'conflict' in gang ? [] : gang;
}

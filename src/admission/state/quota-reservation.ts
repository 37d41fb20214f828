import type { Admission, Workload } from '../../api/kueue/index.ts';
import { own } from '../../api/meta.ts';
import { amountOrZero } from '../../api/quantity.ts';
import { allotmentsOf } from '../../api/topology.ts';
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
import type { Address } from '../../fit/model/shape.ts';
import { DomainAssignment } from '../../fit/slots/domain-assignment.ts';
import type { Occupancy, SetReservation } from '../../fit/slots/occupancy.ts';
import type { QuotaReservation, WorkloadInfo } from '../queues/workload-info.ts';
import { addUsage, flavorResourceOf, type Usage } from '../quota/quota-tree.ts';
import { flawOf, MAX_PODS } from '../requests/flaws.ts';
import { reservationsFor } from '../requests/node-check.ts';
import { type FitContext, gangOf, type PodSetFit, type PodSetFlavors } from '../requests/pod-set-fits.ts';
import { podSetResources } from '../requests/pod-set-requests.ts';
import type { State } from './state.ts';

/**
 * The quota that a new version of a Workload holds. Its room is brought in line too. An assumption stands until the
 * Workload shows it, or changes so that it no longer applies. In that case the resourceVersion has moved on, so a write
 * that is still under way cannot land.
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
  const isShown = isSameQuota && domainsIn(reservation.admission) === domainsIn(shown);
  const isRevised = isSameQuota && reservation.isRevised && !isShown;
  const isSame = isSameQuota && (isShown || isRevised);
  const admission = isRevised ? reservation.admission : shown;
  const reservedAt = isSame ? reservation.reservedAt : (since(workload, 'QuotaReserved') ?? 0);
  if (isSame) {
    for (const [podSet, count] of chargedCounts(workload, admission)) state.occupancy.shrink(key, podSet, count);
  } else {
    planAdmittedRoom(state, key, workload, admission, since(workload, 'Admitted') ?? reservedAt)();
  }
  if (!isSame || reservation.assumed) state.overuse.measure(key, admission);
  const usage = usageOf(workload, admission);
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

function domainsIn({ podSetAssignments = [] }: Admission): string {
  return podSetAssignments.map(({ topologyAssignment: it }) => it && JSON.stringify(allotmentsOf(it))).join(';');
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
  const { now, ledger } = occupancy.engine;
  const gang = reservedGangOf(context, workload, admission).filter(({ awaits }) => !awaits);
  const sets = reservationsFor(occupancy, gang).map((set, index): SetReservation => {
    const assigned = admission.podSetAssignments?.find(({ name = 'main' }) => name === set.name)?.topologyAssignment;
    const allotments = assigned ? allotmentsOf(assigned) : [];
    if (!assigned || allotments.reduce((sum, { count }) => sum + count, 0) > MAX_PODS) return set;
    const domainAssignment = new DomainAssignment(assigned.levels, allotments, gang[index]?.topologyRequest);
    const hostAt = (address: Address): string | undefined => ledger.nodes[now.domains.nodesAt(address)[0] ?? -1]?.name;
    return {
      ...set,
      steered: true,
      assignDomains: () => domainAssignment,
      nodes: domainAssignment.isByHost ? domainAssignment.byRank.map(hostAt) : undefined,
    };
  });
  const podsReady = conditionOf(workload, 'PodsReady');
  return () => {
    occupancy.reserve(key, sets, at, podsReady?.status === 'True' || podsReady?.reason === 'WaitForRecovery');
    occupancy.hosts.suspect(key);
  };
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

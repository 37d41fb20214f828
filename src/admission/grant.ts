import type { Admission, Workload } from '../api/kueue/index.ts';
import { own } from '../api/meta.ts';
import { amountOrZero } from '../api/quantity.ts';
import { conditionOf, holdsQuota, is, isEligible, podSetsOf, podsNeeded, since } from '../api/workload-state.ts';
import type { SetReservation } from '../fit/occupancy.ts';
import { podSetDemand } from './demand.ts';
import type { Entry, Grant } from './entry.ts';
import { flawOf } from './flaws.ts';
import { type Choice, gangOf, type Member, reservationsFor, type Surroundings } from './node-check.ts';
import { pairOf, type Usage } from './quota-tree.ts';
import type { State } from './state.ts';

/**
 * The quota that a new version of a Workload holds. Its room is brought in line too. An assumption stands until the
 * Workload shows it, or changes so that it no longer applies. In that case the resourceVersion has moved on, so a write
 * that is still under way cannot land.
 */
export function grantFor(state: State, { key, grant }: Entry, workload: Workload): Grant | undefined {
  const admission = workload.status?.admission;
  if (!admission || !holdsQuota(workload)) {
    const stands = grant?.assumed && grant.assumed.generation === workload.metadata.generation && isEligible(workload);
    return stands ? grant : undefined;
  }
  const queue = state.queues.queue(admission.clusterQueue ?? '');
  const isSame = grant?.queue === queue && flavorsIn(grant.admission) === flavorsIn(admission);
  const reservedAt = isSame ? grant.reservedAt : (since(workload, 'QuotaReserved') ?? 0);
  if (isSame) {
    for (const [podSet, count] of chargedCounts(workload, admission)) state.occupancy.shrink(key, podSet, count);
  } else {
    const podsReady = conditionOf(workload, 'PodsReady');
    const hasRun = podsReady?.status === 'True' || podsReady?.reason === 'WaitForRecovery';
    state.occupancy.reserve(
      key,
      owedRoom(state, workload, admission),
      since(workload, 'Admitted') ?? reservedAt,
      hasRun,
    );
  }
  const isAdmitted = is(workload, 'Admitted') !== undefined;
  return { queue, admission, usage: usageOf(workload, admission), reservedAt, isAdmitted, assumed: undefined };
}

function flavorsIn({ podSetAssignments = [] }: Admission): string {
  return podSetAssignments.map(({ flavors = {} }) => Object.values(flavors).sort()).join(';');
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
      const pair = pairOf(flavor, resource);
      usage.set(pair, (usage.get(pair) ?? 0) + (charged < admitted ? Math.ceil(whole / admitted) * charged : whole));
    }
  }
  return usage;
}

/** The room owed to a Workload that was given quota by an earlier leader, or by someone else. */
function owedRoom(around: Surroundings, workload: Workload, admission: Admission): SetReservation[] {
  return reservationsFor(
    around.occupancy,
    gangHolding(around, workload, admission).filter(({ awaits }) => !awaits),
  );
}

/** The pods of a Workload that holds quota. It has none if they could never be made. */
export function gangHolding(around: Surroundings, workload: Workload, admission: Admission): Member[] {
  if (flawOf(workload)) return [];
  const counts = chargedCounts(workload, admission);
  const choices = podSetsOf(workload).map((podSet): Choice => {
    const assigned = admission.podSetAssignments?.find(({ name = 'main' }) => name === podSet.name)?.flavors ?? {};
    const demand = podSetDemand(workload, podSet, around.catalog, around.policy);
    return {
      demand: { ...demand, count: counts.get(podSet.name) ?? 0 },
      flavors: [...new Set(Object.values(assigned))].flatMap((name) => around.catalog.flavors.get(name) ?? []),
    };
  });
  const gang = gangOf(around, workload, admission.clusterQueue ?? '', choices);
  return 'conflict' in gang ? [] : gang;
}

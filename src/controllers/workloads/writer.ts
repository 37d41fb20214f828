import { findCondition } from '../../api/conditions.ts';
import { sameJson } from '../../api/json.ts';
import { MANAGER } from '../../api/keys.ts';
import type { Workload, WorkloadStatus } from '../../api/kueue/index.ts';
import { NODES_HELD, START_ESTIMATED } from '../../api/outlook.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Informer } from '../../kube/informers/informer.ts';
import { applyStatus, type StatusWrite } from '../../kube/status.ts';
import { WAITING_FOR_PODS } from '../../lifecycle/steps/pod-group.ts';

const ADMISSION_CONDITIONS = [
  'QuotaReserved',
  'NodesFit',
  'Admitted',
  'PodsReady',
  'Evicted',
  'Preempted',
  'Requeued',
  'DeactivationTarget',
  'Finished',
  START_ESTIMATED,
  NODES_HELD,
];

/** Applies a status on top of exactly the `observed` version. */
export async function writeStatus(
  client: KubeClient,
  workloads: Informer<Workload>,
  observed: Workload,
  desired: WorkloadStatus,
): Promise<void> {
  let current = observed;
  for (const write of statusWrites(observed.status ?? {}, desired))
    current = await applyStatus(client, workloads, current, write);
}

/**
 * Shares a change out among the field managers that Kueue uses, so that either controller can clear what the other
 * wrote. The admission manager resends `PodsReady`, so a change to both takes one write.
 */
export function statusWrites(was: WorkloadStatus, desired: WorkloadStatus): StatusWrite[] {
  const { reclaimablePods, conditions, ...rest } = desired;
  const withoutReadiness = (status: WorkloadStatus): WorkloadStatus => ({
    ...status,
    reclaimablePods: undefined,
    conditions: status.conditions?.filter(({ type }) => type !== 'PodsReady' && type !== WAITING_FOR_PODS) ?? [],
  });
  const podsReady = findCondition(conditions, 'PodsReady');
  const interim = { ...desired, reclaimablePods: was.reclaimablePods };
  const writes: StatusWrite[] = [];
  // It goes first, so that a group without pods is never queued between the two writes.
  const waiting = findCondition(conditions, WAITING_FOR_PODS);
  if (waiting && !sameJson(waiting, findCondition(was.conditions, WAITING_FOR_PODS))) {
    const others = was.conditions?.filter(({ type }) => type !== WAITING_FOR_PODS) ?? [];
    const only = { ...was, conditions: [...others, waiting] };
    writes.push({ fieldManager: MANAGER.podGroup, status: { conditions: [waiting] }, desired: only });
  }
  if (!sameJson(withoutReadiness(desired), withoutReadiness(was))) {
    const status = { ...rest, conditions: conditions?.filter(({ type }) => ADMISSION_CONDITIONS.includes(type)) };
    writes.push({ fieldManager: MANAGER.admission, status, desired: interim });
  } else if (!sameJson(podsReady, findCondition(was.conditions, 'PodsReady'))) {
    writes.push({ fieldManager: MANAGER.podsReady, status: { conditions: [podsReady] }, desired: interim });
  }
  if (!sameJson(reclaimablePods, was.reclaimablePods)) {
    writes.push({ fieldManager: MANAGER.reclaimablePods, status: { reclaimablePods }, desired });
  }
  return writes;
}

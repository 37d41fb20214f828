/** Workloads whose pods exist, behind a gate, before they are admitted. */
import { PODS } from '../../api/core.ts';
import { IS_GROUP_WORKLOAD } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import type { OwnerReference } from '../../api/meta.ts';
import { ADDS_TO } from '../../api/pod-set-notes.ts';
import { podSetsOf } from '../../api/workload-state.ts';

/** Whether it stands for a Pod, a pod group, or the pods of a serving kind. */
export function isOfQueuedPods({ metadata }: Workload): boolean {
  return metadata.annotations?.[IS_GROUP_WORKLOAD] === 'true' || metadata.ownerReferences?.some(isPod) === true;
}

/** Whether its templates were copied from pods, to which the API server has given their defaults already. */
export function isCopiedFromPods({ metadata: { ownerReferences = [] } }: Workload): boolean {
  return ownerReferences.length > 0 && ownerReferences.every(isPod);
}

/** The pods that a Workload adds to another's are created whether or not it is admitted, and count as the other's. */
export function hasAllItsPods(workload: Workload): boolean {
  if (workload.metadata.annotations?.[ADDS_TO] !== undefined) return true;
  const pods = workload.metadata.ownerReferences?.filter(isPod).length ?? 0;
  return pods > 0 && pods >= podSetsOf(workload).reduce((sum, { count }) => sum + count, 0);
}

function isPod({ apiVersion, kind }: OwnerReference): boolean {
  return apiVersion === PODS.version && kind === PODS.kind;
}

import { isTerminal, PODS, type Pod } from '../../api/core.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { is } from '../../api/workload-state.ts';
import { refersTo } from './composition.ts';
import type { PodGroup, Roster } from './group.ts';
import { hasPodFinalizer, isDeleted, isLive } from './pod.ts';

/**
 * The pods whose finalizer has done its work. It keeps a pod's outcome until the Workload shows it, and keeps the
 * Workload of an evicted group, which the pods own, until their replacements come.
 */
export function releasable(
  group: PodGroup,
  roster: Roster,
  workload: Workload,
  { isNamespaceDeleted, now }: { isNamespaceDeleted: boolean; now: number },
): readonly Pod[] {
  const { pods } = group;
  if (is(workload, 'Finished') || workload.metadata.deletionTimestamp) return pods;
  // A namespace deletes its Workloads only once its pods are gone.
  if (isNamespaceDeleted) return pods.filter((pod) => !isLive(pod));
  if (group.isSingle) return [];
  const isAbandoned = !is(workload, 'Evicted') && pods.every(isDeleted) && !group.isRunning(now);
  if (isAbandoned) return pods;
  if (!group.isServing) return roster.replaced;
  // A serving pod's replacement may have its name, and so cannot come while it is there.
  return [...pods.filter(isDeleted), ...roster.replaced.filter((pod) => isTerminal(pod) && !isDeleted(pod))];
}

/**
 * Whether the garbage collector may be deleting the Workload, as every pod that owns it has gone or is about to. It does
 * so even if an owner is added meanwhile, and that pod would be deleted along with the Workload.
 */
export function isGarbage({ metadata: { ownerReferences = [] } }: Workload, pods: readonly Pod[]): boolean {
  const isStaying = (pod: Pod): boolean => !isDeleted(pod) || !isTerminal(pod) || hasPodFinalizer(pod);
  const staying = new Set(pods.filter(isStaying).map(({ metadata }) => metadata.uid));
  return (
    ownerReferences.length > 0 && ownerReferences.every((owner) => refersTo(PODS, owner) && !staying.has(owner.uid))
  );
}

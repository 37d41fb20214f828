import { isTerminal, type Pod } from '../../api/core.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { is } from '../../api/workload-state.ts';
import type { PodGroup, Roster } from '../../jobs/pods/group.ts';
import { isDeleted, isLive } from '../../jobs/pods/pod.ts';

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

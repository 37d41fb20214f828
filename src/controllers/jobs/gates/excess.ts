import type { Core } from '../../../admission/index.ts';
import { podSetResources } from '../../../admission/index.ts';
import type { Pod } from '../../../api/core.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { podSetsOf } from '../../../api/workload-state.ts';
import { roleOf } from '../../../jobs/pods/pod.ts';

/** A resource of which the pod asks for more than its pod set is charged, if there is one. */
export function excessOf({ catalog, policy }: Core, workload: Workload, pod: Pod): string | undefined {
  const podSet = podSetsOf(workload).find(({ name }) => name === roleOf(pod));
  if (!podSet) return undefined;
  const charged = podSetResources(workload, podSet, catalog, policy).perPod;
  const asked = podSetResources(workload, { ...podSet, template: { spec: pod.spec } }, catalog, policy).perPod;
  return asked.entries().find(([resource, amount]) => amount > (charged.get(resource) ?? 0))?.[0];
}

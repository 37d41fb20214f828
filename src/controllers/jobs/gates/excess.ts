import { type Core, podSetResources } from '../../../admission/index.ts';
import type { Pod } from '../../../api/core.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { schedulingView } from '../../../api/scheduling-view.ts';
import { podSetsOf } from '../../../api/workload-state.ts';
import { roleOf } from '../../../jobs/pods/pod.ts';

/** Gives a resource of which a pod asks for more than its pod set is charged, if there is one. */
export function excessOver({ catalog, policy }: Core, workload: Workload): (pod: Pod) => string | undefined {
  const excessOf = (pod: Pod): string | undefined => {
    const podSet = podSetsOf(workload).find(({ name }) => name === roleOf(pod));
    if (!podSet) return undefined;
    const charged = podSetResources(workload, podSet, catalog, policy).perPod;
    const asked = podSetResources(workload, { ...podSet, template: { spec: pod.spec } }, catalog, policy).perPod;
    return asked.entries().find(([resource, amount]) => amount > (charged.get(resource) ?? 0))?.[0];
  };
  const byShape = new Map<string, string | undefined>();
  return (pod) => {
    const shape = JSON.stringify([roleOf(pod), schedulingView(pod.spec)]);
    if (!byShape.has(shape)) byShape.set(shape, excessOf(pod));
    return byShape.get(shape);
  };
}

import { podSetDemand } from '../../admission/demand.ts';
import type { State } from '../../admission/state.ts';
import type { Pod } from '../../api/core.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { podSetsOf } from '../../api/workload-state.ts';
import { roleOf } from '../../jobs/pods/pod.ts';
import { prebuiltWorkloadOf } from '../../jobs/settings.ts';

/** Names a pod that asks for more than its prebuilt Workload was charged for it, if there is one. */
export function excessOver({ catalog, policy }: State, workload: Workload, pods: readonly Pod[]): string | undefined {
  for (const pod of pods.filter(prebuiltWorkloadOf)) {
    const podSet = podSetsOf(workload).find(({ name }) => name === roleOf(pod));
    if (!podSet) continue;
    const charged = podSetDemand(workload, podSet, catalog, policy).perPod;
    const asked = podSetDemand(workload, { ...podSet, template: { spec: pod.spec } }, catalog, policy).perPod;
    for (const [resource, amount] of asked) {
      if (amount > (charged.get(resource) ?? 0))
        return `pod ${pod.metadata.name} asks for more ${resource} than the prebuilt Workload does`;
    }
  }
  return undefined;
}

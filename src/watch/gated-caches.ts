import type { Configuration } from '../api/configuration/index.ts';
import { PODS, type Pod } from '../api/core.ts';
import { MANAGED } from '../api/keys.ts';
import { type KubeObject, keyOf, type Resource } from '../api/meta.ts';
import { workloadNameOf } from '../jobs/pods/pod.ts';
import { type GroupedKind, groupedKinds, isMarked, type Serving } from '../jobs/pods/serving.ts';
import type { Informer, InformerOptions } from '../kube/informers/informer.ts';
import { metadataOnly } from './projections.ts';

type Watch = <T extends KubeObject>(resource: Resource<T>, options?: Partial<InformerOptions<T>>) => Informer<T>;

/** What the leader watches only where pods are queued. */
export class GatedCaches {
  /** Queued pods, with their whole specs, also after they have ended. */
  readonly pods: Informer<Pod>;
  /** The pods that name a Workload, by its key. */
  readonly podsOf: (workload: string) => Pod[];
  readonly parents: ReadonlyMap<GroupedKind, Informer<Serving>>;

  constructor(config: Configuration, watch: Watch, watchIfServed: Watch) {
    this.pods = watch(PODS, { labelSelector: `${MANAGED}=true`, project: projectQueuedPod });
    this.podsOf = this.pods.index((pod) => [workloadKeyOf(pod)]);
    this.parents = new Map(
      groupedKinds(config).map((kind) => {
        const project = (parent: Serving): Serving => (isMarked(kind, parent) ? parent : metadataOnly(parent));
        return [kind, (kind.resource.group === 'apps' ? watch : watchIfServed)(kind.resource, { project })];
      }),
    );
  }
}

export function workloadKeyOf(pod: Pod): string {
  return keyOf({ namespace: pod.metadata.namespace, name: workloadNameOf(pod) });
}

function projectQueuedPod({ status, ...pod }: Pod): Pod {
  const conditions = status?.conditions?.filter(({ type }) => type === 'Ready' || type === 'PodScheduled');
  return { ...pod, status: { phase: status?.phase, reason: status?.reason, conditions } };
}

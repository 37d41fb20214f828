/** RayCluster, as KubeRay 1.7 runs it without its autoscaler. */
import type { Json } from '../api.ts';
import type { Client } from './client.ts';
import type { Controller } from './operator.ts';
import { hasEnded, isReady, isTrue, withCondition } from './status.ts';
import { indexes, podFrom, withInitContainer } from './templates.ts';

const SUSPENDING = 'RayClusterSuspending';
const SUSPENDED = 'RayClusterSuspended';

export const rayClusters: Controller = { kind: 'RayCluster', reads: ['Pod'], reconcile };

/** The cluster of a RayJob or a RayService has all of its owner's labels and annotations. */
export function clusterOf({ kind, metadata }: Json, name: string, spec: Json, annotations: Json = {}): Json {
  const origin = { 'ray.io/originated-from-cr-name': metadata.name, 'ray.io/originated-from-crd': kind };
  return {
    apiVersion: 'ray.io/v1',
    kind: 'RayCluster',
    metadata: {
      name,
      labels: { ...metadata.labels, ...origin },
      annotations: { ...metadata.annotations, ...annotations },
    },
    spec,
  };
}

async function reconcile(cluster: Json, client: Client): Promise<void> {
  const pods = client.owned(cluster, 'Pod');
  const wanted = wantedPods(cluster);
  // A suspension is recorded before it is carried out, and is then carried out whatever the spec says.
  if (isTrue(cluster, SUSPENDING)) {
    await Promise.all(pods.map((pod) => client.delete(pod)));
  } else if (!cluster.spec.suspend && !isTrue(cluster, SUSPENDED)) {
    const names = new Set(wanted.map(({ metadata }) => metadata.name));
    const unwanted = pods.filter((pod) => hasEnded(pod) || !names.has(pod.metadata.name));
    await Promise.all([
      ...unwanted.map((pod) => client.delete(pod)),
      ...wanted.map((pod) => client.create(cluster, pod)),
    ]);
  }
  await client.setStatus(cluster, statusOf(cluster, pods, wanted.length));
}

function wantedPods({ metadata, spec }: Json): Json[] {
  const pod = (template: Json, type: string, group: string, suffix: string): Json => {
    const labels = { 'ray.io/cluster': metadata.name, 'ray.io/node-type': type, 'ray.io/group': group };
    return podFrom(template, `${metadata.name}-${suffix}`.toLowerCase(), { metadata: { labels } });
  };
  const workers = (spec.workerGroupSpecs ?? []).flatMap((group: Json) => {
    const template = withInitContainer(group.template, 'wait-gcs-ready', { cpu: '200m', memory: '256Mi' });
    const { groupName } = group;
    return indexes(sizeOf(group)).map((index) => pod(template, 'worker', groupName, `${groupName}-worker-${index}`));
  });
  return [pod(spec.headGroupSpec.template, 'head', 'headgroup', 'head'), ...workers];
}

function sizeOf({ suspend, replicas = 0, minReplicas = 0, maxReplicas = Infinity, numOfHosts = 1 }: Json): number {
  return suspend ? 0 : Math.max(minReplicas, Math.min(replicas, maxReplicas)) * numOfHosts;
}

/** `state` only ever moves to `ready` or to `suspended`, so it stays as it was while pods start or fail. */
function statusOf(cluster: Json, pods: Json[], wanted: number): Json {
  const suspend = cluster.spec.suspend === true;
  let { state, conditions } = cluster.status ?? {};
  if (pods.length === wanted && pods.every(isReady)) state = 'ready';
  if (suspend && pods.length === 0) state = 'suspended';

  const wasSuspending = isTrue(cluster, SUSPENDING);
  const wasSuspended = isTrue(cluster, SUSPENDED);
  const head = pods.find(({ metadata }) => metadata.labels['ray.io/node-type'] === 'head');
  conditions = withCondition(conditions, 'HeadPodReady', head !== undefined && isReady(head));
  conditions = withCondition(conditions, SUSPENDING, wasSuspending ? pods.length > 0 : suspend && !wasSuspended);
  conditions = withCondition(conditions, SUSPENDED, wasSuspending ? pods.length === 0 : suspend && wasSuspended);
  return { state, conditions };
}

import { ignore, type Json } from './api.ts';
import { type ClusterQueueOptions, clusterQueue, FLAVOR, flavor, localQueue } from './builders.ts';
import type { Cluster } from './cluster.ts';
import { until } from './eventually.ts';

/** Creates a ClusterQueue, a LocalQueue of the same name, and those of its flavors that do not exist yet. */
export async function queues(
  { api }: Cluster,
  options: ClusterQueueOptions & { nodeLabels?: Record<string, string> } = {},
): Promise<{ clusterQueue: Json; localQueue: Json }> {
  const { name, namespace, nodeLabels, flavors = [{ name: options.flavor ?? FLAVOR }] } = options;
  const [cluster, local] = await Promise.all([
    api.create(clusterQueue(options)),
    api.create(localQueue({ name, namespace })),
    ...flavors.map((each) => api.create(flavor({ name: each.name, nodeLabels })).catch(ignore(409))),
  ]);
  return { clusterQueue: cluster, localQueue: local };
}

export function condition(object: Json, type: string): Json | undefined {
  return object?.status?.conditions?.find((each: Json) => each.type === type);
}

function ownedBy(owner: Json): (object: Json) => boolean {
  const { name, uid } = owner.metadata;
  return (object) =>
    object.metadata.ownerReferences?.some((ref: Json) => (uid ? ref.uid === uid : ref.name === name)) ?? false;
}

/** The Workload of a job, once there is one. */
export function workloadOf({ api }: Cluster, owner: Json): Promise<Json> {
  const { name, namespace } = owner.metadata;
  return until(async () => (await api.list('Workload', { namespace })).find(ownedBy(owner)), {
    what: `the Workload of ${name}`,
  });
}

/** The pods that a job has now. */
export async function podsOf({ api }: Cluster, owner: Json): Promise<Json[]> {
  return (await api.list('Pod', { namespace: owner.metadata.namespace })).filter(ownedBy(owner));
}

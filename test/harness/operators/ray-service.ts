/** RayService, as KubeRay 1.7 runs it. A cluster serves as soon as its head is ready. */
import { hash } from 'node:crypto';
import type { Json } from '../api.ts';
import { merge } from '../builders.ts';
import { condition } from '../queues.ts';
import type { Client } from './client.ts';
import { hasElapsed } from './delays.ts';
import type { Controller } from './operator.ts';
import { clusterOf } from './ray-cluster.ts';
import { isTrue, withCondition } from './status.ts';
import { randomSuffix } from './templates.ts';

const UPGRADING = 'UpgradeInProgress';
const HASH = 'ray.io/hash-without-replicas-and-workers-to-delete';
const GROUPS = 'ray.io/num-worker-groups';

export const rayServices: Controller = {
  kind: 'RayService',
  reads: ['RayCluster'],
  async reconcile(service, client) {
    const isStopping = service.spec.suspend || isTrue(service, 'Suspending') || isTrue(service, 'Suspended');
    await client.setStatus(service, await (isStopping ? suspend : serve)(service, client));
  },
};

/** Once it has begun, a suspension runs to its end. That is when the clusters have gone, though their pods may not. */
async function suspend(service: Json, client: Client): Promise<Json> {
  const clusters = client.owned(service, 'RayCluster');
  const [wasSuspending, wasSuspended] = [isTrue(service, 'Suspending'), isTrue(service, 'Suspended')];
  if (wasSuspending) await Promise.all(clusters.map((cluster) => client.delete(cluster)));
  const hasEnded = wasSuspended || (wasSuspending && clusters.length === 0);
  return statusWith(service, {
    Ready: false,
    [UPGRADING]: false,
    Suspending: !hasEnded,
    Suspended: wasSuspended ? service.spec.suspend === true : hasEnded,
  });
}

async function serve(service: Json, client: Client): Promise<Json> {
  const { metadata, spec, status } = service;
  const find = (name: string | undefined): Json => name && client.find('RayCluster', name, metadata.namespace);
  let active = status?.activeServiceStatus?.rayClusterName;
  let pending = status?.pendingServiceStatus?.rayClusterName;
  await deleteReplaced(service, [active, pending], client);

  const latest = find(pending ?? active);
  if (pending && !latest) await client.create(service, wantedCluster(service, pending));
  else if (!latest) pending = `${metadata.name}-${randomSuffix()}`;
  else if (!(await updateInPlace(service, latest, client)) && spec.upgradeStrategy?.type !== 'None')
    pending = `${metadata.name}-${randomSuffix()}`;
  if (isTrue(find(pending), 'HeadPodReady')) [active, pending] = [pending, undefined];

  return {
    ...statusWith(service, { Ready: isTrue(find(active), 'HeadPodReady'), [UPGRADING]: Boolean(active && pending) }),
    activeServiceStatus: { rayClusterName: active },
    pendingServiceStatus: { rayClusterName: pending },
  };
}

async function deleteReplaced(service: Json, inUse: unknown[], client: Client): Promise<void> {
  const replaced = client.owned(service, 'RayCluster').filter(({ metadata }) => !inUse.includes(metadata.name));
  const since = condition(service, UPGRADING)?.lastTransitionTime;
  if (replaced.length > 0 && hasElapsed(client, since, service.spec.rayClusterDeletionDelaySeconds ?? 60))
    await Promise.all(replaced.map((cluster) => client.delete(cluster)));
}

/** Whether the cluster will do. Only new worker groups are passed on to it, and never `suspend`. */
async function updateInPlace(service: Json, cluster: Json, client: Client): Promise<boolean> {
  const { annotations, name } = cluster.metadata;
  const config = service.spec.rayClusterConfig;
  if (annotations[HASH] === hashOf(config)) return true;
  if (annotations[HASH] !== hashOf(config, Number(annotations[GROUPS]))) return false;
  const { metadata, spec } = wantedCluster(service, name);
  await client.update(cluster, (copy) => {
    Object.assign(copy.metadata, metadata);
    copy.spec = { ...spec, suspend: copy.spec.suspend };
  });
  return true;
}

function wantedCluster(service: Json, name: string): Json {
  const config = service.spec.rayClusterConfig;
  const groups = String(config.workerGroupSpecs?.length ?? 0);
  return clusterOf(service, name, config, { [HASH]: hashOf(config), [GROUPS]: groups });
}

/** Counts, tolerations, gates and `suspend` may change without a new cluster, and do not reach the old one. */
function hashOf({ headGroupSpec, workerGroupSpecs = [], ...rest }: Json, groups = Infinity): string {
  const blank = { template: { spec: { tolerations: null, schedulingGates: null } } };
  const counts = { replicas: null, minReplicas: null, maxReplicas: null, scaleStrategy: null };
  const all = [headGroupSpec, ...workerGroupSpecs.slice(0, groups)].map((group) =>
    merge(group, { ...blank, ...counts }),
  );
  const text = JSON.stringify([{ ...rest, suspend: null }, all], (_, value) => value ?? undefined);
  return hash('sha1', text);
}

function statusWith(service: Json, met: Record<string, boolean>): Json {
  const conditions = Object.entries(met).reduce(
    (all, [type, isMet]) => withCondition(all, type, isMet),
    service.status?.conditions,
  );
  return { conditions };
}

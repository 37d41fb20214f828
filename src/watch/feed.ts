import { sameJson } from '../api/json.ts';
import type { KubeObject } from '../api/meta.ts';
import type { Context } from '../controllers/context.ts';
import type { Informer } from '../kube/informers/informer.ts';
import { follow } from './caches.ts';

/**
 * Pours the caches into the state, and keeps it current. The order matters at the start: a Workload's room is
 * rebuilt from its flavors and its pods.
 */
export async function feedState({
  caches,
  state,
  log,
  schedule,
}: Pick<Context, 'caches' | 'state' | 'log' | 'schedule'>): Promise<void> {
  const { catalog, occupancy } = state;
  const feed = <T extends KubeObject>(
    informer: Informer<T>,
    apply: (key: string, next: T | undefined, old: T | undefined) => void,
  ): Promise<void> =>
    follow(informer, log, (key, next, old) => {
      apply(key, next, old);
      schedule();
    });
  const file = <T extends KubeObject>(
    informer: Informer<T>,
    map: Map<string, T>,
    changed: (key: string) => void,
    alsoReads?: (object: T) => unknown,
  ): Promise<void> =>
    feed(informer, (key, next, old) => {
      if (next) map.set(key, next);
      else map.delete(key);
      if (!next || !old || !sameJson([intentOf(next), alsoReads?.(next)], [intentOf(old), alsoReads?.(old)]))
        changed(key);
    });
  const reconfigured = (): void => state.reconfigured();

  await file(caches.flavors, catalog.flavors, reconfigured);
  await file(caches.topologies, catalog.topologies, reconfigured);
  await file(caches.cohorts, catalog.cohorts, reconfigured);
  await file(caches.clusterQueues, catalog.clusterQueues, reconfigured);
  await file(caches.localQueues, catalog.localQueues, reconfigured);
  await file(caches.provisioningConfigs, catalog.provisioningConfigs, reconfigured);
  // A check's status is part of its intent: it says whether queues may admit.
  await file(caches.admissionChecks, catalog.admissionChecks, reconfigured, (check) => check.status);
  await feed(caches.nodePools, (name, next, old) => {
    if (next) catalog.nodePools.set(name, next);
    else catalog.nodePools.delete(name);
    if (!next || !old || !sameJson(intentOf(next), intentOf(old))) reconfigured();
    else if (!sameJson(next.status, old.status)) occupancy.reshaped();
  });
  const noteServed = (): void => {
    catalog.servesProvisioningRequests = caches.provisioningRequests.isServed;
    reconfigured();
    schedule();
  };
  caches.provisioningRequests.onServed(noteServed);
  noteServed();
  await file(caches.limitRanges, catalog.limitRanges, reconfigured);
  await file(caches.runtimeClasses, catalog.runtimeClasses, reconfigured);
  await file(caches.priorityClasses, catalog.priorityClasses, reconfigured);
  await file(caches.namespaces, catalog.namespaces, (name) => state.waker.namespaceChanged(name));
  await feed(caches.autoscalerStatus, (_key, next) => {
    if (catalog.hasAutoscaler !== (next !== undefined)) reconfigured();
    catalog.hasAutoscaler = next !== undefined;
  });
  for (const [kind, informer] of caches.storage) {
    await feed(informer, (key, object) => occupancy.setStorage(kind, key, object));
  }
  await feed(caches.nodes, (name, node) => (node ? occupancy.setNode(node) : occupancy.deleteNode(name)));
  await feed(caches.resourceQuotas, (key, quota) => state.resourceQuotas.setQuota(key, quota));
  await feed(caches.pods, (key, pod) => {
    state.resourceQuotas.setPod(key, pod);
    if (pod) occupancy.setPod(pod);
    else occupancy.deletePod(key);
  });
  await feed(caches.workloads, (key, workload) => (workload ? state.setWorkload(workload) : state.deleteWorkload(key)));
}

/** An object without what its controllers write, so that a status update is no reconfiguration. */
function intentOf(object: KubeObject): object {
  const { labels, annotations, deletionTimestamp } = object.metadata;
  return { ...object, status: undefined, metadata: { labels, annotations, deletionTimestamp } };
}

import type { Logger } from 'pino';
import type { CoreEvent, CoreObjects } from '../admission/index.ts';
import type { Informer } from '../kube/informers/informer.ts';
import type { Caches } from './caches.ts';
import { follow } from './follow.ts';

/**
 * Turns the cached objects, and every later change, into events for the core. The order matters at the start: a
 * Workload's room is rebuilt from its flavors and its pods.
 */
export async function feed(caches: Caches, apply: (event: CoreEvent) => void, log: Logger): Promise<void> {
  const pour = <K extends keyof CoreObjects>(kind: K, informer: Informer<CoreObjects[K]>): Promise<void> =>
    follow(informer, log, (key, object) => apply({ kind, key, object } as CoreEvent));
  const tellAutoscaling = (): void =>
    apply({
      kind: 'autoscaling',
      hasAutoscaler: caches.autoscalerStatus.size > 0,
      servesProvisioningRequests: caches.provisioningRequests.isServed,
    });

  await pour('ResourceFlavor', caches.flavors);
  await pour('Topology', caches.topologies);
  await pour('Cohort', caches.cohorts);
  await pour('ClusterQueue', caches.clusterQueues);
  await pour('LocalQueue', caches.localQueues);
  await pour('ProvisioningRequestConfig', caches.provisioningConfigs);
  await pour('AdmissionCheck', caches.admissionChecks);
  await pour('NodePool', caches.nodePools);
  await pour('LimitRange', caches.limitRanges);
  await pour('RuntimeClass', caches.runtimeClasses);
  await pour('PriorityClass', caches.priorityClasses);
  await pour('Namespace', caches.namespaces);
  caches.provisioningRequests.onServed(tellAutoscaling);
  caches.autoscalerStatus.onChange(tellAutoscaling);
  tellAutoscaling();
  for (const [kind, informer] of caches.storage) await pour(kind, informer as Informer<CoreObjects[typeof kind]>);
  await pour('Node', caches.nodes);
  await pour('ResourceQuota', caches.resourceQuotas);
  await pour('Pod', caches.pods);
  await pour('Workload', caches.workloads);
}

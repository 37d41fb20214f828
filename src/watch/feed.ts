import type { Logger } from 'pino';
import type { CoreEvent, CoreObjects } from '../admission/index.ts';
import type { Informer } from '../kube/informers/informer.ts';
import type { Caches } from './caches.ts';
import { follow } from './follow.ts';

/**
 * Turns the cached objects, and every later change, into events for `Core.apply` (admission/index.ts). Each event also
 * wakes the scheduling loop (controllers/scheduling-loop.ts). The order matters at the start: a Workload's room is
 * rebuilt from its flavors and its pods.
 */
export async function feed(caches: Caches, apply: (event: CoreEvent) => void, log: Logger): Promise<void> {
  const feedKind = <K extends keyof CoreObjects>(kind: K, informer: Informer<CoreObjects[K]>): Promise<void> =>
    follow(informer, log, (key, object) => apply({ kind, key, object } as CoreEvent));
  const tellAutoscaling = (): void =>
    apply({
      kind: 'autoscaling',
      seesNodeClaims: caches.nodeClaims.isServed,
      servesProvisioningRequests: caches.provisioningRequests.isServed,
    });

  await feedKind('ResourceFlavor', caches.flavors);
  await feedKind('Topology', caches.topologies);
  await feedKind('Cohort', caches.cohorts);
  await feedKind('ClusterQueue', caches.clusterQueues);
  await feedKind('LocalQueue', caches.localQueues);
  await feedKind('ProvisioningRequestConfig', caches.provisioningConfigs);
  await feedKind('AdmissionCheck', caches.admissionChecks);
  await feedKind('NodePool', caches.nodePools);
  await feedKind('LimitRange', caches.limitRanges);
  await feedKind('RuntimeClass', caches.runtimeClasses);
  await feedKind('PriorityClass', caches.priorityClasses);
  await feedKind('Namespace', caches.namespaces);
  caches.provisioningRequests.onServed(tellAutoscaling);
  caches.nodeClaims.onServed(tellAutoscaling);
  tellAutoscaling();
  await feedKind('AutoscalerStatus', caches.autoscalerStatus);
  await feedKind('NodeClaim', caches.nodeClaims);
  for (const [kind, informer] of caches.storage) await feedKind(kind, informer as Informer<CoreObjects[typeof kind]>);
  await feedKind('Node', caches.nodes);
  await feedKind('ResourceQuota', caches.resourceQuotas);
  await feedKind('Pod', caches.pods);
  await feedKind('Workload', caches.workloads);
  await feedKind('AutoscalerEvent', caches.autoscalerEvents);
}

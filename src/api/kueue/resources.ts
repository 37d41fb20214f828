import { KUEUE_GROUP } from '../keys.ts';
import type { KubeObject, Resource } from '../meta.ts';
import type { AdmissionCheck } from './admission-check.ts';
import type { ClusterQueue } from './cluster-queue.ts';
import type { Cohort } from './cohort.ts';
import type { LocalQueue } from './local-queue.ts';
import type { ProvisioningRequestConfig } from './provisioning-request-config.ts';
import type { ResourceFlavor } from './resource-flavor.ts';
import type { Topology } from './topology.ts';
import type { Workload } from './workload.ts';
import type { WorkloadPriorityClass } from './workload-priority-class.ts';

function served<T extends KubeObject>(kind: string, plural: string, namespaced = false): Resource<T> {
  return { group: KUEUE_GROUP, version: 'v1beta2', kind, plural, namespaced };
}

export const WORKLOADS = served<Workload>('Workload', 'workloads', true);
export const CLUSTER_QUEUES = served<ClusterQueue>('ClusterQueue', 'clusterqueues');
export const LOCAL_QUEUES = served<LocalQueue>('LocalQueue', 'localqueues', true);
export const RESOURCE_FLAVORS = served<ResourceFlavor>('ResourceFlavor', 'resourceflavors');
export const WORKLOAD_PRIORITY_CLASSES = served<WorkloadPriorityClass>(
  'WorkloadPriorityClass',
  'workloadpriorityclasses',
);
export const COHORTS = served<Cohort>('Cohort', 'cohorts');
export const ADMISSION_CHECKS = served<AdmissionCheck>('AdmissionCheck', 'admissionchecks');
export const PROVISIONING_REQUEST_CONFIGS = served<ProvisioningRequestConfig>(
  'ProvisioningRequestConfig',
  'provisioningrequestconfigs',
);
export const TOPOLOGIES = served<Topology>('Topology', 'topologies');

export const KUEUE_RESOURCES: readonly Resource[] = [
  WORKLOADS,
  CLUSTER_QUEUES,
  LOCAL_QUEUES,
  RESOURCE_FLAVORS,
  WORKLOAD_PRIORITY_CLASSES,
  COHORTS,
  ADMISSION_CHECKS,
  PROVISIONING_REQUEST_CONFIGS,
  TOPOLOGIES,
];

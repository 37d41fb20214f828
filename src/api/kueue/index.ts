/** Types and addresses of the kinds in kueue.x-k8s.io. Only types leave the schema files, so this loads no zod. */
export type { AdmissionCheck } from './admission-check.ts';
export type { ClusterQueue, ClusterQueueSpec, ClusterQueueStatus } from './cluster-queue.ts';
export type { Cohort } from './cohort.ts';
export type { LocalQueue, LocalQueueStatus } from './local-queue.ts';
export type { ProvisioningRequestConfig } from './provisioning-request-config.ts';
export type { ResourceGroup } from './quota.ts';
export type { ResourceFlavor } from './resource-flavor.ts';
export * from './resources.ts';
export type { Topology } from './topology.ts';
export type { TopologyAssignment } from './topology-assignment.ts';
export type { PodSet, Workload, WorkloadSpec } from './workload.ts';
export type { WorkloadPriorityClass } from './workload-priority-class.ts';
export type {
  Admission,
  AdmissionCheckState,
  PodSetAssignment,
  PodSetUpdate,
  ReclaimablePod,
  WorkloadStatus,
} from './workload-status.ts';

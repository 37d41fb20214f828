import { AUTOSCALER_EVENTS } from '../api/autoscaler-events.ts';
import { AUTOSCALER_STATUS, POD_TEMPLATES, PROVISIONING_REQUESTS } from '../api/autoscaling.ts';
import type { Configuration } from '../api/configuration/index.ts';
import { LIMIT_RANGES, NAMESPACES, NODES, PODS, PRIORITY_CLASSES, RUNTIME_CLASSES } from '../api/core.ts';
import { NODE_CLAIMS, NODE_POOLS } from '../api/karpenter.ts';
import {
  ADMISSION_CHECKS,
  CLUSTER_QUEUES,
  COHORTS,
  LOCAL_QUEUES,
  PROVISIONING_REQUEST_CONFIGS,
  RESOURCE_FLAVORS,
  TOPOLOGIES,
  WORKLOAD_PRIORITY_CLASSES,
  WORKLOADS,
} from '../api/kueue/index.ts';
import type { Resource } from '../api/meta.ts';
import { RESOURCE_QUOTAS } from '../api/resource-quota.ts';
import { STORAGE_RESOURCES } from '../api/storage.ts';
import { enabledKinds } from '../jobs/index.ts';
import { parentResources } from '../jobs/parents.ts';
import { groupedKinds, queuesPods } from '../jobs/pods/serving.ts';
import { DEFINITIONS } from '../kube/informers/definitions.ts';

export interface Permission {
  group: string;
  /** A subresource follows a slash. */
  resource: string;
  verbs: string[];
  namespace?: string;
  name?: string;
  /** Berth starts and works without it, since the role of an earlier release lacks it. */
  isOptional?: boolean;
}

const WATCH = ['list', 'watch'];

/** All that the reconcilers do to the cluster. They never create a pod. */
export function requiredPermissions(config: Configuration): Permission[] {
  const on = ({ group, plural }: Resource, verbs: string[]): Permission => ({ group, resource: plural, verbs });
  const status = ({ group, plural }: Resource): Permission => ({
    group,
    resource: `${plural}/status`,
    verbs: ['patch'],
  });
  // Some clusters ask for this before an owner reference may block the owner's deletion.
  const finalizers = ({ group, plural }: Resource): Permission => ({
    group,
    resource: `${plural}/finalizers`,
    verbs: ['update'],
  });
  const readOnly = [
    COHORTS,
    WORKLOAD_PRIORITY_CLASSES,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
    LIMIT_RANGES,
    NAMESPACES,
    NODES,
    NODE_POOLS,
    DEFINITIONS,
    PROVISIONING_REQUEST_CONFIGS,
    ...STORAGE_RESOURCES,
  ];
  const deletesJobs = config.objectRetentionPolicies.workloads.afterDeactivatedByKueue !== undefined;
  return [
    ...[...readOnly, LOCAL_QUEUES].map((resource) => on(resource, WATCH)),
    ...[RESOURCE_QUOTAS, NODE_CLAIMS, AUTOSCALER_EVENTS].map((resource) => ({
      ...on(resource, WATCH),
      isOptional: true,
    })),
    { ...on(NODES, ['patch']), isOptional: true },
    ...[CLUSTER_QUEUES, RESOURCE_FLAVORS, ADMISSION_CHECKS, TOPOLOGIES, PODS].map((resource) =>
      on(resource, [...WATCH, 'patch']),
    ),
    on(WORKLOADS, [...WATCH, 'create', 'patch', 'delete']),
    ...[WORKLOADS, CLUSTER_QUEUES, LOCAL_QUEUES, COHORTS, ADMISSION_CHECKS, PODS].map(status),
    on(PROVISIONING_REQUESTS, [...WATCH, 'create', 'delete']),
    on(POD_TEMPLATES, ['get', ...WATCH, 'create', 'patch', 'delete']),
    ...[WORKLOADS, PROVISIONING_REQUESTS].map(finalizers),
    ...enabledKinds(config).flatMap(({ resource, blueprints, unlock }) => [
      ...(blueprints?.resources ?? []).map((each) => on(each, WATCH)),
      on(resource, ['get', ...WATCH, 'patch', ...(deletesJobs ? ['delete'] : [])]),
      ...(unlock ? [status(resource)] : []),
      finalizers(resource),
    ]),
    ...(queuesPods(config)
      ? [on(PODS, ['get', 'delete']), status(PODS), finalizers(PODS), on(WORKLOADS, ['get'])]
      : []),
    ...parentResources(config).map((resource) => on(resource, ['get'])),
    ...groupedKinds(config).map(({ resource }) => on(resource, ['get', ...WATCH])),
    { group: '', resource: 'configmaps', verbs: WATCH, ...AUTOSCALER_STATUS },
    { group: '', resource: 'events', verbs: ['create', 'patch'] },
  ];
}

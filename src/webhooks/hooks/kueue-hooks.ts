import { IN_USE_FINALIZER } from '../../api/keys.ts';
import { CLUSTER_QUEUES, COHORTS, RESOURCE_FLAVORS, WORKLOADS } from '../../api/kueue/index.ts';
import type { FieldError, KubeObject, Resource } from '../../api/meta.ts';
import {
  validateClusterQueue,
  validateCohort,
  validateResourceFlavor,
  validateWorkload,
} from '../../api/validation/index.ts';
import type { Hook } from '../hook.ts';
import { WORKLOAD_NEEDS_REVIEW } from './conditions.ts';

/** The rules of the queueing API that its CRD schemas cannot hold, and its one default. */
export const KUEUE_HOOKS: readonly Hook[] = [
  {
    ...validating(WORKLOADS, validateWorkload),
    subresources: ['status'],
    scopes: () => [{ name: 'all', matchConditions: WORKLOAD_NEEDS_REVIEW }],
  },
  validating(CLUSTER_QUEUES, validateClusterQueue),
  validating(COHORTS, validateCohort),
  validating(RESOURCE_FLAVORS, validateResourceFlavor),
  finalizing(CLUSTER_QUEUES),
  finalizing(RESOURCE_FLAVORS),
];

/** An object that is deleted right after its creation must already be held back if it is in use. */
function finalizing<T extends KubeObject>(resource: Resource<T>): Hook<T> {
  return {
    type: 'mutating',
    resource,
    operations: ['CREATE'],
    // During an upgrade a replica may not know the path. The leader adds the finalizer in any case.
    failurePolicy: 'Ignore',
    scopes: () => [{ name: 'all' }],
    review({ object }) {
      const finalizers = [...new Set([...(object.metadata?.finalizers ?? []), IN_USE_FINALIZER])];
      return { object: { ...object, metadata: { ...object.metadata, finalizers } } };
    },
  };
}

function validating<T extends KubeObject>(
  resource: Resource<T>,
  validate: (next: T, old?: T) => FieldError[],
): Hook<T> {
  return {
    type: 'validating',
    resource,
    operations: ['CREATE', 'UPDATE'],
    failurePolicy: 'Fail',
    scopes: () => [{ name: 'all' }],
    review: ({ object, oldObject }) => ({ errors: validate(object, oldObject) }),
  };
}

import { CLUSTER_QUEUES, COHORTS, RESOURCE_FLAVORS, WORKLOADS } from '../api/kueue/index.ts';
import type { FieldError, KubeObject, Resource } from '../api/meta.ts';
import {
  validateClusterQueue,
  validateCohort,
  validateResourceFlavor,
  validateWorkload,
} from '../api/validation/index.ts';
import { WORKLOAD_NEEDS_REVIEW } from './conditions.ts';
import type { Hook } from './hook.ts';

/** The rules of the queueing API that its CRD schemas cannot hold. */
export const KUEUE_HOOKS: readonly Hook[] = [
  {
    ...validating(WORKLOADS, validateWorkload),
    subresources: ['status'],
    scopes: () => [{ name: 'all', matchConditions: WORKLOAD_NEEDS_REVIEW }],
  },
  validating(CLUSTER_QUEUES, validateClusterQueue),
  validating(COHORTS, validateCohort),
  validating(RESOURCE_FLAVORS, validateResourceFlavor),
];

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

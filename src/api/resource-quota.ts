import type { KubeObject, Resource } from './meta.ts';
import type { ResourceList } from './quantity.ts';

export interface ScopeRequirement {
  scopeName: string;
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  values?: string[];
}

export interface ResourceQuota extends KubeObject {
  spec?: {
    hard?: ResourceList;
    scopes?: string[];
    scopeSelector?: { matchExpressions?: ScopeRequirement[] };
  };
  /** The API server enforces these figures, which the quota controller fills in a moment after the spec is written. */
  status?: { hard?: ResourceList; used?: ResourceList };
}

export const RESOURCE_QUOTAS: Resource<ResourceQuota> = {
  group: '',
  version: 'v1',
  kind: 'ResourceQuota',
  plural: 'resourcequotas',
  namespaced: true,
};

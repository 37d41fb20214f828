/** The keys under which the caches index objects by their controller. */

import { WORKLOADS } from '../api/kueue/index.ts';
import { controllerOf, type KubeObject, keyOf } from '../api/meta.ts';

export function ownerKey(kind: string, key: string): string {
  return `${kind}/${key}`;
}

/** The key of the Workload that is the object's controller, if one is. */
export function owningWorkloadOf(object: KubeObject | undefined): string | undefined {
  const owner = object && controllerOf(object.metadata);
  if (owner?.kind !== WORKLOADS.kind) return undefined;
  return keyOf({ namespace: object?.metadata.namespace, name: owner.name });
}

export function byOwningWorkload(object: KubeObject): string[] {
  const key = owningWorkloadOf(object);
  return key ? [key] : [];
}

export function byOwner({ metadata }: KubeObject): string[] {
  const owner = controllerOf(metadata);
  return owner ? [ownerKey(owner.kind, keyOf({ namespace: metadata.namespace, name: owner.name }))] : [];
}

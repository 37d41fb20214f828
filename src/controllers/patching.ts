import { IN_USE_FINALIZER } from '../api/keys.ts';
import { type KubeObject, keyOf } from '../api/meta.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, hasStatus, isNotFound } from '../kube/errors.ts';
import type { Informer } from '../kube/informer.ts';
import { diff } from '../kube/json-patch.ts';

const INTENT_FIELDS = ['uid', 'generation', 'labels', 'annotations', 'ownerReferences', 'deletionTimestamp'] as const;

/** Merge-patches exactly the version that was seen. Returns undefined if the object is gone. */
export async function patchObserved<T extends KubeObject>(
  client: KubeClient,
  informer: Informer<T>,
  { metadata }: T,
  patch: { metadata?: object } & Record<string, unknown>,
  subresource?: string,
): Promise<T | undefined> {
  const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: metadata.resourceVersion } };
  try {
    const reply = await client.patch(informer.resource, metadata, body, { subresource });
    informer.observe(reply);
    return reply;
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}

/**
 * Changes the spec of the version that was seen, whatever has been written to its status since. Every change of spec
 * raises the generation, so a copy of this request that arrives late is refused.
 */
export async function patchSpec<T extends KubeObject>(
  client: KubeClient,
  informer: Informer<T>,
  seen: T,
  next: T,
): Promise<void> {
  const { metadata } = seen;
  // A test for null passes if the field is absent.
  const tests = INTENT_FIELDS.map((field) => ({
    op: 'test',
    path: `/metadata/${field}`,
    value: metadata[field] ?? null,
  }));
  try {
    informer.observe(
      await client.patch(informer.resource, metadata, [...tests, ...diff(seen, next)], { type: 'json' }),
    );
  } catch (error) {
    if (isNotFound(error)) return;
    if (!hasStatus(error, 422)) throw error;
    // The server answers a failed test as it does an invalid object.
    const live = await client.get(informer.resource, metadata);
    if (live?.metadata.resourceVersion === metadata.resourceVersion) throw error;
    if (live) informer.observe(live);
    throw new ApiError(409, 'Conflict', `${informer.resource.kind} ${keyOf(metadata)} has changed since it was read`);
  }
}

export function hasFinalizer({ metadata }: KubeObject): boolean {
  return metadata.finalizers?.includes(IN_USE_FINALIZER) === true;
}

/** Adds or removes the in-use finalizer. Returns whether that took a write. */
export async function setFinalizer<T extends KubeObject>(
  client: KubeClient,
  informer: Informer<T>,
  object: T,
  isWanted: boolean,
): Promise<boolean> {
  // No finalizer can be added to an object that is being deleted.
  if (hasFinalizer(object) === isWanted || (isWanted && object.metadata.deletionTimestamp)) return false;
  const others = object.metadata.finalizers?.filter((finalizer) => finalizer !== IN_USE_FINALIZER) ?? [];
  await patchObserved(client, informer, object, {
    metadata: { finalizers: isWanted ? [...others, IN_USE_FINALIZER] : others },
  });
  return true;
}

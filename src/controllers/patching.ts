import { IN_USE_FINALIZER } from '../api/keys.ts';
import type { KubeObject } from '../api/meta.ts';
import type { KubeClient } from '../kube/client.ts';
import { isNotFound } from '../kube/errors.ts';
import type { Informer } from '../kube/informers/informer.ts';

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

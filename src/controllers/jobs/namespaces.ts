/** The namespaces in which jobs are queued. */
import { sameJson } from '../../api/json.ts';
import type { KubeObject } from '../../api/meta.ts';
import { matchesSelector } from '../../api/selectors.ts';
import type { Informer } from '../../kube/informers/informer.ts';
import type { Context } from '../context.ts';

export function isInManagedNamespace({ caches, settings }: Context, { metadata }: KubeObject): boolean {
  const namespace = caches.namespaces.get(metadata.namespace ?? '');
  return !!namespace && matchesSelector(settings.config.managedJobsNamespaceSelector, namespace.metadata.labels);
}

/** The API server refuses a new Workload in a namespace that is being deleted. */
export function isInDeletedNamespace({ caches }: Context, { metadata }: KubeObject): boolean {
  return caches.namespaces.get(metadata.namespace ?? '')?.metadata.deletionTimestamp !== undefined;
}

/** Calls back with each of an informer's objects for which either answer may have changed. */
export function onNamespaceChange<T extends KubeObject>(
  { caches }: Context,
  informer: Informer<T>,
  handler: (object: T) => void,
): void {
  caches.namespaces.onChange((next, old) => {
    const [now, before] = [next, old].map((it) => it && [it.metadata.labels, it.metadata.deletionTimestamp]);
    if (!next || sameJson(now, before)) return;
    for (const object of informer.values()) if (object.metadata.namespace === next.metadata.name) handler(object);
  });
}

/** Marks the templates of Deployments, StatefulSets and LeaderWorkerSets, by which the pod hook knows their pods. */
import { QUEUE_NAME } from '../api/keys.ts';
import type { KubeObject } from '../api/meta.ts';
import { ancestorOf, hasQueueableOwner } from '../jobs/parents.ts';
import { frameworkOf, LWS_NAME, marked, type Serving, type ServingKind, servingKinds } from '../jobs/pods/serving.ts';
import { validateServing } from '../jobs/pods/validation.ts';
import { asksForQuota, queueOf } from '../jobs/settings.ts';
import { changesAnyOf } from './conditions.ts';
import { DEFAULT_QUEUE } from './default-queues.ts';
import type { Answer, Hook, Review } from './hook.ts';
import type { JobHookOptions } from './job-hooks.ts';
import { jobScopes } from './job-scopes.ts';

export interface GateOptions extends Pick<JobHookOptions, 'client' | 'config'> {
  /** The namespaces that have a default LocalQueue. */
  defaulted(): string[];
}

export function servingHooks(o: GateOptions): Hook[] {
  const changes = changesAnyOf('spec', 'metadata.labels', 'metadata.annotations');
  return servingKinds(o.config).flatMap((kind): Hook<Serving>[] => [
    {
      type: 'mutating',
      resource: kind.resource,
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Fail',
      scopes: () => jobScopes(o.config, o.defaulted(), changes),
      review: (review) => mark(o, kind, review),
    },
    {
      type: 'validating',
      resource: kind.resource,
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Fail',
      scopes: () => jobScopes(o.config, [], changes),
      review: ({ object, oldObject }) => ({
        errors: isAnothers(kind, object) ? [] : validateServing(kind, object, oldObject),
      }),
    },
  ]);
}

/** The object with the queue that it runs in, unless it asks for none or runs on an ancestor's quota. */
export async function queued<T extends KubeObject>(
  { client, config, defaulted }: GateOptions,
  { object, oldObject, namespace = '' }: Review<T>,
): Promise<T | undefined> {
  const isDefaulted =
    !oldObject && !queueOf(object) && !hasQueueableOwner(config, object) && defaulted().includes(namespace);
  if (!isDefaulted && !asksForQuota(config, object)) return undefined;
  if (await ancestorOf(config, object, (resource, { name }) => client.get(resource, { namespace, name })))
    return undefined;
  const labels = { ...object.metadata.labels, [QUEUE_NAME]: DEFAULT_QUEUE };
  return isDefaulted ? { ...object, metadata: { ...object.metadata, labels } } : object;
}

async function mark(o: GateOptions, kind: ServingKind, review: Review<Serving>): Promise<Answer<Serving>> {
  const parent = isAnothers(kind, review.object) ? undefined : await queued(o, review);
  return parent ? { object: marked(kind, parent) } : {};
}

/** A LeaderWorkerSet runs its pods by way of StatefulSets. */
function isAnothers(kind: ServingKind, parent: Serving): boolean {
  if (kind.framework !== 'statefulset') return false;
  if (parent.metadata.labels?.[LWS_NAME] !== undefined) return true;
  return kind.roles(parent).some(({ template }) => (frameworkOf(template) ?? kind.framework) !== kind.framework);
}

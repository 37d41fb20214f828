/** Marks the templates of Deployments, StatefulSets and LeaderWorkerSets, by which the pod hook knows their pods. */
import { PODS } from '../../api/core.ts';
import { WORKLOADS } from '../../api/kueue/index.ts';
import { controllerOf, type KubeObject } from '../../api/meta.ts';
import { ancestorOf, type JobLookup } from '../../jobs/parents.ts';
import { inheriting, mayInherit } from '../../jobs/pods/inheritance.ts';
import { INHERITED_WORKLOAD } from '../../jobs/pods/keys.ts';
import { groupNameOf } from '../../jobs/pods/pod.ts';
import {
  firstOrdinal,
  frameworkOf,
  LWS_NAME,
  marked,
  type Serving,
  type ServingKind,
  servingKinds,
  statefulSet,
} from '../../jobs/pods/serving.ts';
import { validateServing } from '../../jobs/pods/validation.ts';
import { asksForQuota } from '../../jobs/settings.ts';
import type { Answer, Hook, Review } from '../hook.ts';
import { changesAnyOf } from './conditions.ts';
import { type JobHookOptions, withDefaultQueue } from './job-hooks.ts';
import { jobScopes } from './job-scopes.ts';

export function servingHooks(o: JobHookOptions): Hook[] {
  const changes = changesAnyOf('spec', 'metadata.labels', 'metadata.annotations');
  return servingKinds(o.config).flatMap((kind): Hook<Serving>[] => [
    {
      type: 'mutating',
      resource: kind.resource,
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Fail',
      scopes: () => jobScopes(o.config, o.defaults.namespaces(), changes),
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
export async function queued<T extends KubeObject>(o: JobHookOptions, review: Review<T>): Promise<T | undefined> {
  const object = withDefaultQueue(o, review);
  if (!asksForQuota(o.config, object)) return undefined;
  const lookUp: JobLookup = (resource, { name }) => o.client.get(resource, { namespace: review.namespace, name });
  return (await ancestorOf(o.config, object, lookUp)) ? undefined : object;
}

async function mark(o: JobHookOptions, kind: ServingKind, review: Review<Serving>): Promise<Answer<Serving>> {
  const parent = isAnothers(kind, review.object) ? undefined : await queued(o, review);
  if (!parent) return {};
  return {
    object: marked(kind, kind === statefulSet ? inheriting(parent, await inheritance(o, review, parent)) : parent),
  };
}

/** It is settled when a StatefulSet is created, since its pods are put in their group by it. */
async function inheritance(
  { client }: JobHookOptions,
  { oldObject, namespace }: Review<Serving>,
  parent: Serving,
): Promise<string | undefined> {
  if (oldObject) return oldObject.metadata.annotations?.[INHERITED_WORKLOAD];
  const first = await client.get(PODS, { namespace, name: `${parent.metadata.name}-${firstOrdinal(parent)}` });
  const name = first && !controllerOf(first.metadata) ? groupNameOf(first) : undefined;
  const workload = name === undefined ? undefined : await client.get(WORKLOADS, { namespace, name });
  return workload && mayInherit(parent, workload) ? name : undefined;
}

/** A LeaderWorkerSet runs its pods by way of StatefulSets. */
function isAnothers(kind: ServingKind, parent: Serving): boolean {
  if (kind.framework !== 'statefulset') return false;
  if (parent.metadata.labels?.[LWS_NAME] !== undefined) return true;
  return kind.roles(parent).some(({ template }) => (frameworkOf(template) ?? kind.framework) !== kind.framework);
}

import type { Configuration } from '../api/configuration.ts';
import type { KubeObject } from '../api/meta.ts';
import { inDefaultQueue } from '../jobs/default-queue.ts';
import { enabledKinds } from '../jobs/index.ts';
import type { JobKind } from '../jobs/kind.ts';
import { ancestorOf, hasQueueableOwner, type JobLookup } from '../jobs/parents.ts';
import { asksForQuota, validateJob } from '../jobs/settings.ts';
import type { KubeClient } from '../kube/client.ts';
import { changesAnyOf } from './conditions.ts';
import type { DefaultQueues } from './default-queues.ts';
import { withQuotedFractions } from './fractions.ts';
import type { Answer, Hook, Review } from './hook.ts';
import { jobScopes } from './job-scopes.ts';
import type { Standby } from './standby.ts';

export interface JobHookOptions {
  client: KubeClient;
  config: Configuration;
  defaults: DefaultQueues;
  isStandby: Standby;
}

export function jobHooks(o: JobHookOptions): Hook[] {
  const { config, defaults } = o;
  return enabledKinds(config).flatMap((kind): Hook[] => [
    {
      type: 'mutating',
      resource: kind.resource,
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Fail',
      // Only a change to the spec can start the job, or bring a fraction to quote.
      scopes: () => jobScopes(config, defaults.namespaces(), changesAnyOf('spec')),
      review: (review) =>
        kind.isExempt?.(review.object)
          ? { object: review.object }
          : hold(o, kind, { ...review, object: withDefaultQueue(o, review) }),
    },
    {
      type: 'validating',
      resource: kind.resource,
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Fail',
      // A job that was given the default queue has its label by now.
      scopes: () => jobScopes(config, [], changesAnyOf('spec', 'metadata.labels', 'metadata.annotations')),
      review(review) {
        const { object, oldObject } = review;
        return {
          errors: validateJob(
            kind,
            object,
            oldObject,
            defaults.has(review.namespace),
            hasQueueableOwner(config, object),
          ),
        };
      },
    },
  ]);
}

/** The object, labelled for its namespace's default LocalQueue if it is new and that takes it. */
export function withDefaultQueue<T extends KubeObject>(
  { config, defaults }: JobHookOptions,
  { object, oldObject, namespace }: Review<T>,
): T {
  return defaults.has(namespace) && !oldObject ? inDefaultQueue(config, object) : object;
}

/** Only the leader starts a managed job, and Berth's own writes skip the hooks. A child is started by its parent. */
async function hold(
  { client, config, isStandby }: JobHookOptions,
  kind: JobKind,
  { object, oldObject, namespace }: Review<KubeObject>,
): Promise<Answer<KubeObject>> {
  // A new job is suspended even if it says that it is, since that may take more than the one field.
  const isStarting = !oldObject || (kind.isSuspended(oldObject) && !kind.isSuspended(object));
  if (!asksForQuota(config, object)) return { object };
  const draft = withQuotedFractions(object);
  if (!isStarting || (oldObject && (await isStandby()))) return { object: draft };
  const lookUp: JobLookup = (resource, { name }) => client.get(resource, { namespace, name });
  if (!kind.isSuspended(object) && (await ancestorOf(config, object, lookUp))) return { object: draft };
  kind.setSuspended(draft, true);
  return { object: draft, warnings: oldObject && ['the job stays suspended until its Workload is admitted'] };
}

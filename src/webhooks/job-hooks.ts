import type { Configuration } from '../api/configuration.ts';
import { QUEUE_NAME } from '../api/keys.ts';
import type { KubeObject } from '../api/meta.ts';
import { enabledKinds } from '../jobs/index.ts';
import type { JobKind } from '../jobs/kind.ts';
import { ancestorOf, hasQueueableOwner, type JobLookup } from '../jobs/parents.ts';
import { asksForQuota, queueOf, validateJob } from '../jobs/settings.ts';
import type { KubeClient } from '../kube/client.ts';
import { changesAnyOf } from './conditions.ts';
import { DEFAULT_QUEUE, type DefaultQueues } from './default-queues.ts';
import { withQuotedFractions } from './fractions.ts';
import type { Answer, Hook, Review } from './hook.ts';
import { jobScopes } from './job-scopes.ts';

export interface JobHookOptions {
  client: KubeClient;
  config: Configuration;
  defaults: DefaultQueues;
}

export function jobHooks(o: JobHookOptions): Hook[] {
  const { config, defaults } = o;
  return enabledKinds(config).flatMap((kind): Hook[] => [
    {
      type: 'mutating',
      resource: kind.resource,
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Fail',
      // An update matters only if it starts the job.
      scopes: () => jobScopes(config, defaults.namespaces(), changesAnyOf('spec')),
      review: (review) =>
        kind.isExempt?.(review.object)
          ? { object: review.object }
          : hold(o, kind, defaults.has(review.namespace) ? withDefaultQueue(config, review) : review),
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

function withDefaultQueue(config: Configuration, review: Review<KubeObject>): Review<KubeObject> {
  const { object, oldObject } = review;
  if (oldObject || queueOf(object) || hasQueueableOwner(config, object)) return review;
  const labels = { ...object.metadata.labels, [QUEUE_NAME]: DEFAULT_QUEUE };
  return { ...review, object: { ...object, metadata: { ...object.metadata, labels } } };
}

/** Only Berth, whose own writes skip the hooks, starts a managed job. A child is started by its parent. */
async function hold(
  { client, config }: JobHookOptions,
  kind: JobKind,
  { object, oldObject, namespace }: Review<KubeObject>,
): Promise<Answer<KubeObject>> {
  // A new job is suspended even if it says that it is, since that may take more than the one field.
  const isStarting = !oldObject || (kind.isSuspended(oldObject) && !kind.isSuspended(object));
  if (!asksForQuota(config, object)) return { object };
  const draft = withQuotedFractions(object);
  if (!isStarting) return { object: draft };
  const lookUp: JobLookup = (resource, { name }) => client.get(resource, { namespace, name });
  if (!kind.isSuspended(object) && (await ancestorOf(config, object, lookUp))) return { object: draft };
  kind.setSuspended(draft, true);
  return { object: draft, warnings: oldObject && ['the job stays suspended until its Workload is admitted'] };
}

import type { Configuration } from '../../api/configuration/index.ts';
import { POD_SET } from '../../api/keys.ts';
import type { FieldError, KubeObject } from '../../api/meta.ts';
import { inDefaultQueue } from '../../jobs/default-queue.ts';
import { enabledKinds } from '../../jobs/index.ts';
import type { JobKind } from '../../jobs/kind.ts';
import {
  type Ancestor,
  ancestorOf,
  hasQueueableOwner,
  isSuspendedAncestor,
  type JobLookup,
  kindOfAncestor,
} from '../../jobs/parents.ts';
import { asksForQuota, validateJob } from '../../jobs/settings.ts';
import { outgrows } from '../../jobs/workload.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Answer, Hook, Review } from '../hook.ts';
import type { Standby } from '../standby.ts';
import { changesAnyOf } from './conditions.ts';
import type { DefaultQueues } from './default-queues.ts';
import { withQuotedFractions } from './fractions.ts';
import { jobScopes } from './job-scopes.ts';
import { scaleHooks } from './scale-hooks.ts';

const WARNINGS = {
  start: 'the job stays suspended until its Workload is admitted',
  growth: 'this edit needs new pods, so the job is suspended until it has quota for them',
};

export interface JobHookOptions {
  client: KubeClient;
  config: Configuration;
  defaults: DefaultQueues;
  isStandby: Standby;
}

export function jobHooks(o: JobHookOptions): Hook[] {
  const { config, defaults } = o;
  const hooks = enabledKinds(config).flatMap((kind): Hook[] => [
    {
      type: 'mutating',
      resource: kind.resource,
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Fail',
      // Only a change to the spec can give the job pods, or bring a fraction to quote.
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
  return [...hooks, ...scaleHooks(o)];
}

/** The object, labelled for its namespace's default LocalQueue if it is new and that takes it. */
export function withDefaultQueue<T extends KubeObject>(
  { config, defaults }: JobHookOptions,
  { object, oldObject, namespace }: Review<T>,
): T {
  return defaults.has(namespace) && !oldObject ? inDefaultQueue(config, object) : object;
}

/**
 * Only the leader gives a managed job pods, and Berth's own writes skip the hooks. So a write that would start a job, or
 * add to one that runs, leaves it suspended. A child is started by its parent.
 */
async function hold(
  { client, config, isStandby }: JobHookOptions,
  kind: JobKind,
  { object, oldObject, namespace }: Review<KubeObject>,
): Promise<Answer<KubeObject>> {
  if (!asksForQuota(config, object)) return { object };
  const draft = withQuotedFractions(object);
  const change = oldObject && changeOf(kind, draft, oldObject);
  if (oldObject && (!change || (await isStandby()))) return { object: draft };
  const lookUp: JobLookup = (resource, { name }) => client.get(resource, { namespace, name });
  // A new job is suspended even if it says that it is, since that may take more than the one field.
  const ancestor = kind.isSuspended(object) ? undefined : await ancestorOf(config, object, lookUp);
  if (ancestor && change === 'growth') return { object: draft, errors: excessOver(ancestor, kind, draft) };
  if (ancestor && !(change === 'start' && holdsChildren(ancestor))) return { object: draft };
  kind.setSuspended(draft, true);
  return { object: draft, warnings: change && [WARNINGS[change]] };
}

function changeOf(kind: JobKind, job: KubeObject, old: KubeObject): keyof typeof WARNINGS | undefined {
  if (kind.isSuspended(job)) return undefined;
  if (kind.isSuspended(old)) return 'start';
  // An edit that is refused in a running job would pass in a suspended one.
  return outgrows(kind, job, old) && validateJob(kind, job, old, false).length === 0 ? 'growth' : undefined;
}

/** One that is being deleted may need a last child to clean up. */
function holdsChildren(ancestor: Ancestor): boolean {
  return ancestor.type === 'managed' && !ancestor.job.metadata.deletionTimestamp && isSuspendedAncestor(ancestor);
}

/** Nothing would resume a child that was suspended for its size, so the edit is refused instead. */
function excessOver(ancestor: Ancestor, kind: JobKind, child: KubeObject): FieldError[] {
  if (ancestor.type !== 'managed') return [];
  const granted = kindOfAncestor(ancestor)?.roles(ancestor.job) ?? [];
  const parent = `${ancestor.resource.kind} ${ancestor.job.metadata.name}`;
  return kind.roles(child).flatMap(({ name, count, template }) => {
    const most = granted.find((role) => role.name === template.metadata?.labels?.[POD_SET])?.count ?? Infinity;
    const message = `runs on the quota of ${parent}, which covers ${most} such pods: edit that instead`;
    return count > most ? [{ path: `spec: pod set ${name}`, message }] : [];
  });
}

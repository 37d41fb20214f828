import type { KubeObject } from '../../api/meta.ts';
import { enabledKinds } from '../../jobs/index.ts';
import { ancestorOf, type JobLookup } from '../../jobs/parents.ts';
import { asksForQuota } from '../../jobs/settings.ts';
import type { Hook } from '../hook.ts';
import type { JobHookOptions } from './job-hooks.ts';

const replicas = (root: string): string => `(has(${root}.spec.replicas) ? ${root}.spec.replicas : 0)`;
const SCALES_UP = `has(request.subResource) && request.subResource == "scale" && ${replicas('object')} > ${replicas('oldObject')}`;

/**
 * A write to `scale` changes the job without passing its hooks, and cannot suspend it, so scaling a running job up that
 * way is refused. A Scale has no labels to tell a queued job by, so this fails open.
 */
export function scaleHooks({ client, config, isStandby }: JobHookOptions): Hook[] {
  return enabledKinds(config)
    .filter(({ isScalable }) => isScalable)
    .map((kind) => ({
      type: 'validating',
      resource: kind.resource,
      subresources: ['scale'],
      path: `/validate-${kind.resource.plural}-scale`,
      operations: ['UPDATE'],
      failurePolicy: 'Ignore',
      scopes: () => [
        {
          name: 'scale',
          namespaceSelector: config.managedJobsNamespaceSelector,
          matchConditions: [{ name: 'berth.dev/scales-up', expression: SCALES_UP }],
        },
      ],
      async review({ object, namespace }) {
        const lookUp: JobLookup = (resource, { name }) => client.get(resource, { namespace, name });
        const isQueued = async (job: KubeObject): Promise<boolean> =>
          asksForQuota(config, job) || (await ancestorOf(config, job, lookUp))?.type === 'managed';
        const job = await lookUp(kind.resource, object.metadata);
        if (!job || kind.isSuspended(job) || !(await isQueued(job)) || (await isStandby())) return {};
        const message = "a running job has no quota for more pods: edit the job's own spec, which queues it again";
        return { errors: [{ path: 'spec.replicas', message }] };
      },
    }));
}

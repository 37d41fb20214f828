import type { Logger } from 'pino';
import type { Configuration } from '../api/configuration.ts';
import { QUEUE_NAME } from '../api/keys.ts';
import type { KubeObject } from '../api/meta.ts';
import { enabledKinds } from '../jobs/index.ts';
import type { JobKind } from '../jobs/kind.ts';
import { queueOf, validateJob } from '../jobs/settings.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Answer, Hook, Review, Scope } from './hook.ts';

export interface JobHookOptions {
  client: KubeClient;
  config: Configuration;
  namespace: string;
  log: Logger;
  signal: AbortSignal;
  /** The hooks' scopes have changed, and must be registered again. */
  onChange(): void;
}

/** The hooks fail closed, so they are scoped to the jobs that Berth manages: others do not depend on it being up. */
export async function startJobHooks({ config }: JobHookOptions): Promise<Hook[]> {
  // A selector matches the old object too, so taking the label off cannot go unseen.
  const labelled: Scope = {
    name: 'labelled',
    objectSelector: { matchExpressions: [{ key: QUEUE_NAME, operator: 'Exists' }] },
    namespaceSelector: config.managedJobsNamespaceSelector,
  };
  return enabledKinds(config).flatMap((kind): Hook[] => {
    const shared = { resource: kind.resource, failurePolicy: 'Fail', scopes: (): Scope[] => [labelled] } as const;
    return [
      { ...shared, type: 'mutating', operations: ['CREATE', 'UPDATE'], review: (review) => hold(kind, review) },
      {
        ...shared,
        type: 'validating',
        operations: ['CREATE', 'UPDATE'],
        review: ({ object, oldObject }) => ({ errors: validateJob(kind, object, oldObject) }),
      },
    ];
  });
}

/** Only Berth, whose own writes skip the hooks, starts a managed job. */
function hold(kind: JobKind, { object, oldObject }: Review<KubeObject>): Answer<KubeObject> {
  if (!queueOf(object) || kind.isSuspended(object) || (oldObject && !kind.isSuspended(oldObject))) return {};
  const draft = structuredClone(object);
  kind.setSuspended(draft, true);
  return { object: draft, warnings: oldObject && ['the job stays suspended until its Workload is admitted'] };
}

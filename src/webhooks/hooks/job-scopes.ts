/** The job hooks fail closed, so they are scoped to the jobs that Berth manages: others do not depend on it being up. */
import type { Configuration } from '../../api/configuration/index.ts';
import { QUEUE_NAME } from '../../api/keys.ts';
import type { Scope } from '../hook.ts';

/** `defaulted` are the namespaces in which a new job is given a queue. */
export function jobScopes(
  config: Configuration,
  defaulted: readonly string[],
  matchConditions: Scope['matchConditions'],
): Scope[] {
  const namespaceSelector = config.managedJobsNamespaceSelector;
  if (config.manageJobsWithoutQueueName) return [{ name: 'all', namespaceSelector, matchConditions }];
  // A selector matches the old object too, so taking the label off cannot go unseen.
  const labelled: Scope = {
    name: 'labelled',
    objectSelector: { matchExpressions: [{ key: QUEUE_NAME, operator: 'Exists' }] },
    namespaceSelector,
    matchConditions,
  };
  if (defaulted.length === 0) return [labelled];
  const named = { key: 'kubernetes.io/metadata.name', operator: 'In', values: defaulted.toSorted() };
  const unlabelled: Scope = {
    name: 'unlabelled',
    objectSelector: { matchExpressions: [{ key: QUEUE_NAME, operator: 'DoesNotExist' }] },
    namespaceSelector: {
      ...namespaceSelector,
      matchExpressions: [...(namespaceSelector.matchExpressions ?? []), named],
    },
    // A job that is older than the default queue stays outside Berth.
    matchConditions: [{ name: 'berth.dev/new-job', expression: 'request.operation == "CREATE"' }],
  };
  return [labelled, unlabelled];
}

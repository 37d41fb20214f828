import { isTerminal, PODS, type Pod } from '../../api/core.ts';
import type { KubeObject, Resource } from '../../api/meta.ts';
import { JOB_KINDS } from '../../jobs/index.ts';
import { hasSucceeded } from '../../jobs/pods/pod.ts';
import type { Summary } from '../explanation.ts';
import { ending } from './summary.ts';

/** How a job has ended by its own account, which outlasts its Workload. */
export function outcomeOf(resource: Resource, object: KubeObject): Summary | undefined {
  const pod = resource === PODS ? (object as Pod) : undefined;
  if (pod && isTerminal(pod)) return ending(hasSucceeded(pod), pod.status?.reason);
  const outcome = JOB_KINDS.find((kind) => kind.resource === resource)?.outcome(object);
  if (outcome) return ending(outcome.succeeded, outcome.message);
  return object.metadata.deletionTimestamp ? { outlook: 'Never', summary: 'is being deleted' } : undefined;
}

export function hasOwnOutcome(resource: Resource): boolean {
  return resource === PODS || JOB_KINDS.some((kind) => kind.resource === resource);
}

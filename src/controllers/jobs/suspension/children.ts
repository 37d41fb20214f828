import type { Workload } from '../../../api/kueue/index.ts';
import { keyOf } from '../../../api/meta.ts';
import { is, isActive, isReserved } from '../../../api/workload-state.ts';
import { ancestorOf, isSuspendedAncestor, type JobLookup, kindOfAncestor } from '../../../jobs/parents.ts';
import { ownerKey } from '../../../watch/owner-keys.ts';
import type { ManagedJob } from './managed-job.ts';

export function mayRun(workload: Workload): boolean {
  const isOver = workload.metadata.deletionTimestamp || is(workload, 'Evicted') || is(workload, 'Finished');
  return !isOver && is(workload, 'Admitted') !== undefined && isReserved(workload) && isActive(workload);
}

/**
 * Suspends a child job while its ancestor has no admitted Workload, or has been stopped to give its quota back. Returns
 * false if the job is nobody's child.
 */
export async function superviseChild(job: ManagedJob): Promise<boolean> {
  const { caches, client, settings } = job.context;
  // A child can reach the cache before its parent does.
  const lookUp: JobLookup = async (resource, ref) => {
    const informer = caches.jobs.values().find((each) => each.resource === resource);
    return informer?.get(keyOf(ref)) ?? client.get(resource, ref);
  };
  const ancestor = await ancestorOf(settings.config, job.object, lookUp);
  if (ancestor?.type !== 'managed' || job.kind.isSuspended(job.object)) return ancestor !== undefined;
  const { kind } = ancestor.resource;
  const { metadata } = ancestor.job;
  // An operator may need a last Job to clean up before it lets the ancestor go.
  if (metadata.deletionTimestamp) return true;
  // An ancestor that has ended cannot be suspended, so an eviction has to reach its children directly.
  const hasEnded = kindOfAncestor(ancestor)?.outcome(ancestor.job) !== undefined;
  const isStopped = (workload: Workload): boolean =>
    isSuspendedAncestor(ancestor) ? !mayRun(workload) : hasEnded && is(workload, 'Evicted') !== undefined;
  const admitsIt = (workload: Workload): boolean =>
    is(workload, 'Admitted') !== undefined &&
    !isStopped(workload) &&
    workload.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid) === true;
  if (caches.workloadsOwnedBy(ownerKey(kind, keyOf(metadata))).some(admitsIt)) return true;
  // The Workload of a pod group or a StatefulSet has owners but no controller, so the index lacks it.
  const isGated = !caches.jobs.keys().some(({ resource }) => resource === ancestor.resource);
  if (isGated && caches.workloads.values().some(admitsIt)) return true;
  // Resuming it is left to its parent.
  const draft = structuredClone(job.object);
  job.kind.setSuspended(draft, true);
  await job.become(draft);
  job.record('Normal', 'Suspended', `${kind} ${metadata.name}, which this job belongs to, is not admitted`);
  return true;
}

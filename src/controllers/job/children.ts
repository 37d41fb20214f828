import type { Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { is } from '../../api/workload-state.ts';
import { ancestorOf, type JobLookup } from '../../jobs/parents.ts';
import { ownerKey } from '../caches.ts';
import type { ManagedJob } from './managed-job.ts';

/** Suspends a child job while its ancestor has no admitted Workload. Returns false if the job is nobody's child. */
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
  const admitsIt = (workload: Workload): boolean =>
    is(workload, 'Admitted') !== undefined &&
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

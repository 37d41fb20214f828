/** Making a job's Workload, and keeping it true to the job. */
import { ownerReferenceTo } from '../../../api/core.ts';
import { mergePatch, sameJson } from '../../../api/json.ts';
import { ADMISSION_GATED_BY, IN_USE_FINALIZER, JOB_UID, TIME_LIMIT } from '../../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../../api/kueue/index.ts';
import { controllerOf, keyOf } from '../../../api/meta.ts';
import { isReserved } from '../../../api/workload-state.ts';
import { isNewClass, priorityOf } from '../../../jobs/priority.ts';
import { maxExecutionSeconds, queueOf } from '../../../jobs/settings.ts';
import { podSetsFor, standsFor, timeLimitOf, workloadFor } from '../../../jobs/workload.ts';
import { isRefusal, messageOf } from '../../../kube/errors.ts';
import { patchObserved } from '../../patching.ts';
import type { ManagedJob } from './managed-job.ts';

/** Returns false if the job has to wait for something else to appear or go away. */
export async function createWorkload(job: ManagedJob): Promise<boolean> {
  const { client, caches, settings, metrics } = job.context;
  if (job.reportFlaws()) return false;
  const priority = priorityOf(caches, job.kind, job.object);
  if ('missing' in priority) {
    job.record('Warning', 'ErrWorkloadCompose', `${priority.missing} doesn't exist; the job is queued once it does`);
    return false;
  }
  const workload = workloadFor(job.kind, job.object, priority, settings.config.integrations.labelKeysToCopy);
  const key = keyOf(workload.metadata);
  if (caches.workloads.get(key)) {
    job.record('Warning', 'WorkloadNameConflict', `Workload ${key} exists and does not belong to this job`);
    return false;
  }
  try {
    const created = await client.create(WORKLOADS, workload);
    caches.workloads.observe(created);
    metrics.workloadCreated(job.kind.resource.kind, job.object, created);
  } catch (error) {
    if (isRefusal(error))
      job.record('Warning', 'ErrWorkloadCompose', `Cannot create the Workload: ${messageOf(error)}`);
    throw error;
  }
  job.record('Normal', 'CreatedWorkload', `Created Workload: ${key}`);
  return true;
}

/** Makes the job the controller of a Workload that was built for it. Returns false if there is none to adopt. */
export async function adoptWorkload(job: ManagedJob, name: string): Promise<boolean> {
  const { client, caches } = job.context;
  const { metadata } = job.object;
  const workload = caches.workloads.get(keyOf({ namespace: metadata.namespace, name }));
  if (!workload || controllerOf(workload.metadata) || workload.metadata.deletionTimestamp) {
    job.record('Warning', 'ErrWorkloadCompose', `Prebuilt Workload ${name} doesn't exist, or belongs to another job`);
    return false;
  }
  const { ownerReferences = [], finalizers = [] } = workload.metadata;
  const owned = {
    labels: { [JOB_UID]: metadata.uid },
    finalizers: [...new Set([...finalizers, IN_USE_FINALIZER])],
    ownerReferences: [...ownerReferences, ownerReferenceTo(job.kind.resource, metadata)],
  };
  await patchObserved(client, caches.workloads, workload, { metadata: owned });
  return true;
}

/** Whether the Workload's quota is the right quota for the job. */
export function isMatch({ kind, object, isAtRest }: ManagedJob, workload: Workload, isExact: boolean): boolean {
  // Its pods were made from the blueprint as it was then.
  if (kind.blueprints && !isAtRest) return true;
  const hasTemplates = workload.spec.podSets?.every(({ template }) => Array.isArray(template.spec?.containers));
  return hasTemplates === true && standsFor(kind, object, workload, isExact);
}

/** Carries the job's changes over to its Workload. Returns whether that took a write. */
export async function updateWorkload(job: ManagedJob, workload: Workload): Promise<boolean> {
  const { kind, object, context } = job;
  const spec = { ...workload.spec };
  const isOpen = job.isAtRest && !isReserved(workload);
  if (isOpen) spec.queueName = queueOf(object);
  const isReshaped = isOpen && !isMatch(job, workload, true);
  if (isReshaped)
    Object.assign(spec, {
      podSets: podSetsFor(kind, object),
      maximumExecutionTimeSeconds: maxExecutionSeconds(object),
    });
  const priority = priorityOf(context.caches, kind, object);
  if ('missing' in priority) job.record('Warning', 'ErrWorkloadCompose', `${priority.missing} doesn't exist`);
  else if (isNewClass(priority.priorityClassRef, workload)) Object.assign(spec, priority);
  // The pods of a job that waits can be given another PriorityClass, or none.
  else if (isReshaped && !sameJson(priority.priorityClassRef, spec.priorityClassRef))
    Object.assign(spec, { priorityClassRef: undefined, ...priority });
  const gates = (holder: { annotations?: Record<string, string> }): object => ({
    annotations: { [ADMISSION_GATED_BY]: holder.annotations?.[ADMISSION_GATED_BY] },
  });
  const patch = mergePatch(
    { metadata: gates(workload.metadata), spec: workload.spec },
    { metadata: gates(object.metadata), spec },
  );
  if (!patch) return false;
  await patchObserved(context.client, context.caches.workloads, workload, { ...patch });
  if (isReshaped)
    job.record('Normal', 'UpdatedWorkload', `Updated Workload ${keyOf(workload.metadata)} to match the job`);
  return true;
}

/** Backfill trusts the limit, so a prebuilt Workload gets it too. Returns whether that took a write. */
export async function updateTimeLimit(job: ManagedJob, workload: Workload): Promise<boolean> {
  const { kind, object, context } = job;
  // Its pods were made from the blueprint as it was then.
  if (kind.blueprints && !job.isAtRest) return false;
  const limit = timeLimitOf(kind, object);
  if (limit === workload.metadata.annotations?.[TIME_LIMIT]) return false;
  const metadata = { annotations: { [TIME_LIMIT]: limit ?? null } };
  await patchObserved(context.client, context.caches.workloads, workload, { metadata });
  return true;
}

/** Deleting what `objectRetentionPolicies` no longer keeps. */
import type { Configuration } from '../../api/configuration/index.ts';
import { formatDuration } from '../../api/duration.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { is, isActive } from '../../api/workload-state.ts';
import type { JobReport } from '../../lifecycle/facts.ts';
import { DEACTIVATED_DUE_TO } from '../../lifecycle/steps/eviction.ts';
import type { Context } from '../context.ts';
import type { Jobs } from '../jobs/index.ts';

export interface Expiry {
  readonly of: 'workload' | 'job';
  readonly at: number;
  readonly why: string;
}

export function expiryOf(workload: Workload, job: JobReport | undefined, config: Configuration): Expiry | undefined {
  const { afterFinished, afterDeactivatedByKueue } = config.objectRetentionPolicies.workloads;
  if (workload.metadata.deletionTimestamp) return undefined;
  const finished = is(workload, 'Finished');
  if (finished) {
    // A job that failed to start has not ended. Without its Workload it would get a new one, and fail again.
    const isJobLive = job !== undefined && (job.end === undefined || job.end.reason === finished.reason);
    if (afterFinished === undefined || (finished.reason === 'FailedToStart' && isJobLive)) return undefined;
    const at = Date.parse(finished.lastTransitionTime) + afterFinished;
    return { of: 'workload', at, why: `${formatDuration(afterFinished)} after it finished` };
  }
  const evicted = is(workload, 'Evicted');
  if (afterDeactivatedByKueue === undefined || !job || isActive(workload)) return undefined;
  if (!evicted?.reason.startsWith(DEACTIVATED_DUE_TO)) return undefined;
  const at = Date.parse(evicted.lastTransitionTime) + afterDeactivatedByKueue;
  return { of: 'job', at, why: `${formatDuration(afterDeactivatedByKueue)} after it was ${evicted.reason}` };
}

export async function expire(
  { client, recorder, log }: Context,
  jobs: Jobs,
  workload: Workload,
  expiry: Expiry,
): Promise<void> {
  const { metadata } = workload;
  const { why } = expiry;
  // Bare pods go with their Workload.
  const of = jobs.isOfBarePods(workload) ? 'workload' : expiry.of;
  const message = `Deleted by the retention policy, ${why}`;
  if (of === 'workload') {
    await client.delete(WORKLOADS, metadata, { uid: metadata.uid });
    recorder.record(WORKLOADS, workload, 'Normal', 'Deleted', message);
  } else {
    const owner = jobs.ownerOf(workload);
    const job = owner?.informer.get(owner.key);
    if (!owner || !job) return;
    await client.delete(owner.kind.resource, job.metadata, { uid: owner.reference.uid, propagation: 'Background' });
    recorder.record(owner.kind.resource, job, 'Normal', 'Deleted', message);
  }
  log.info({ workload: keyOf(metadata), deleted: of, why }, 'retention ended');
}

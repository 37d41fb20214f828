/** The next write that a Workload needs. One reconcile makes one, and the watch then brings the next reconcile. */
import { sameJson } from '../../api/json.ts';
import type { Workload, WorkloadStatus } from '../../api/kueue/index.ts';
import { is } from '../../api/workload-state.ts';
import type { JobReport, StatusFacts } from '../../lifecycle/facts.ts';
import { nextStatus } from '../../lifecycle/status.ts';
import { awaitsDeactivation } from '../../lifecycle/steps/activation.ts';
import { hasFinalizer } from '../patching.ts';
import { type Expiry, expiryOf } from './retention.ts';

export type Write =
  | { readonly kind: 'removeFinalizer' }
  /** Sets `spec.active` to false. */
  | { readonly kind: 'deactivate' }
  /** A status that is not urgent only explains or informs: nothing waits for it. */
  | { readonly kind: 'status'; readonly status: WorkloadStatus; readonly isUrgent: boolean }
  | { readonly kind: 'delete'; readonly expiry: Expiry };

export interface Plan {
  readonly write?: Write;
  /** When to look again even if nothing happens. */
  readonly wakeAt: number;
  /** Whether a time-out is put off until the caches are current again. */
  readonly awaitsCaches?: boolean;
}

export function planFor(workload: Workload, facts: StatusFacts): Plan {
  const { job, config, now } = facts;
  if (hasFinalizer(workload) && mayRemoveFinalizer(workload, job))
    return { write: { kind: 'removeFinalizer' }, wakeAt: Infinity };
  if (awaitsDeactivation(workload) && !job?.end) return { write: { kind: 'deactivate' }, wakeAt: Infinity };

  const { status, isUrgent, wakeAt, awaitsCaches } = nextStatus(workload, facts);
  if (!sameJson(status, workload.status ?? {}))
    return { write: { kind: 'status', status, isUrgent }, wakeAt, awaitsCaches };

  const expiry = expiryOf(workload, job, config);
  if (expiry && expiry.at <= now) return { write: { kind: 'delete', expiry }, wakeAt, awaitsCaches };
  return { wakeAt: Math.min(wakeAt, expiry?.at ?? Infinity), awaitsCaches };
}

/** The finalizer keeps a Workload, and so its quota, only for as long as its job may be running. */
function mayRemoveFinalizer(workload: Workload, job: JobReport | undefined): boolean {
  const { deletionTimestamp, ownerReferences = [] } = workload.metadata;
  if (!job) return deletionTimestamp !== undefined && ownerReferences.length === 0;
  return (
    is(workload, 'Finished') !== undefined ||
    (deletionTimestamp !== undefined && (job.isStopped || job.end !== undefined))
  );
}

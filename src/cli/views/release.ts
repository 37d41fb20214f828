/** What `berth release` did, as text. */

import type { FailedWrite, Tally } from '../swap/lifting.ts';
import type { StrandedJob, StrandedJobs } from '../swap/stranded-jobs.ts';
import type { Line } from '../terminal.ts';
import { firstOf } from './listing.ts';

export interface Release extends Partial<StrandedJobs> {
  readonly dryRun: boolean;
  /** The configurations that were deleted. */
  readonly webhooks: readonly string[];
  readonly lifted: readonly Tally[];
  /** How many nodes lost the annotation with which Berth kept an autoscaler from removing them. */
  readonly unprotectedNodes: number;
  /** How many Workloads lost the conditions `StartEstimated` and `NodesHeld`. */
  readonly clearedWorkloads: number;
  /** The suspended jobs that were changed so that Kueue can resume them. */
  readonly handedBack?: readonly string[];
  readonly failures: readonly FailedWrite[];
}

export function releaseLines(release: Release, isComplete: boolean): Line[] {
  const { dryRun, webhooks, lifted, unprotectedNodes, clearedWorkloads, failures } = release;
  const { handedBack = [], suspendedJobs = [], gatedTemplates = [] } = release;
  const [deleted, ungated, removed] = dryRun
    ? ['Would delete', 'Would lift', 'Would remove']
    : ['Deleted', 'Lifted', 'Removed'];
  const done = [
    ...webhooks.map((title) => `${deleted} ${title}`),
    ...lifted.flatMap(({ kind, gates, finalizers }) => [
      ...(gates > 0 ? [`${ungated} the gates of ${gates} ${kind}(s)`] : []),
      ...(finalizers > 0 ? [`${removed} the finalizer of ${finalizers} ${kind}(s)`] : []),
    ]),
    ...(unprotectedNodes > 0 ? [`${removed} Berth's protection from scale-down of ${unprotectedNodes} Node(s)`] : []),
    ...(clearedWorkloads > 0 ? [`${removed} the estimates and holds of ${clearedWorkloads} Workload(s)`] : []),
    ...handedBack.map((title) => `${dryRun ? 'Would prepare' : 'Prepared'} ${title} for Kueue to resume`),
  ];
  return [
    ...(done.length === 0 && isComplete ? ['Nothing to release'] : done).map((text) => [text]),
    ...jobLines(
      gatedTemplates,
      'still make gated pods. Release again when they do, or take the gate out of the template, which restarts their pods:',
    ),
    ...jobLines(suspendedJobs, 'are suspended, and nothing will start them. To resume them, with no regard to quota:'),
    ...firstOf(failures, ({ object, message }) => [[['red', 'Failed'], ` ${object}: ${message}`]]),
    ...(isComplete ? [] : [[['red', 'Not everything was released.'], ' It is safe to run this again.'] as const]),
  ];
}

function jobLines(jobs: readonly StrandedJob[], what: string): Line[] {
  if (jobs.length === 0) return [];
  const lines = firstOf(jobs, ({ object, commands }) =>
    (commands.length > 0 ? commands : [`# ${object}: as its operator allows`]).map((text) => ['  ', ['cyan', text]]),
  );
  return [[], [`${jobs.length} job(s) ${what}`], ...lines];
}

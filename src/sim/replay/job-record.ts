/** What became of each job in a replay. Times are in the trace's seconds. */
import { flawOf } from '../../admission/index.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { podRequests, rounded } from '../../api/pod-requests.ts';
import { formatAmount } from '../../api/quantity.ts';
import { podSetsOf } from '../../api/workload-state.ts';
import type { TraceJob } from './trace-job.ts';

/** A time during which a job had the same room. */
export interface Run {
  readonly from: number;
  /** Absent if it was still going on when the replay ended. */
  to?: number;
  /** Whether every pod had a node. Only then does the job work. */
  readonly isWhole: boolean;
  /** How many pods had a node. After a partial admission, a whole job has fewer than it asked for. */
  readonly pods?: number;
  isEvicted: boolean;
}

export interface JobRecord {
  readonly job: TraceJob;
  clusterQueue?: string;
  /** When it first began to work. */
  start?: number;
  end?: number;
  evictions: number;
  readonly runs: Run[];
  /** Why it was left waiting when the replay ended. */
  neverBecause?: string;
}

/** For a Workload that the cluster had at the start. One with unlike pods is given their mean. */
export function traceJobOf(workload: Workload, times: Pick<TraceJob, 'submit' | 'duration' | 'limit'>): TraceJob {
  const { metadata, spec } = workload;
  const podSets = podSetsOf(workload);
  const pods = podSets.reduce((sum, { count }) => sum + count, 0);
  const total = new Map<string, number>();
  for (const { count, template } of flawOf(workload) ? [] : podSets.filter(({ count }) => count > 0)) {
    for (const [resource, amount] of rounded(podRequests(template.spec)))
      total.set(resource, (total.get(resource) ?? 0) + count * amount);
  }
  const meanOf = (resource: string, amount: number): string =>
    amount % pods === 0
      ? formatAmount(resource, amount / pods)
      : `${(amount / pods).toFixed(3)}${resource === 'cpu' ? 'm' : ''}`;
  return {
    name: metadata.name,
    namespace: metadata.namespace ?? '',
    queue: spec.queueName ?? '',
    priority: spec.priority,
    pods,
    requests: Object.fromEntries(total.entries().map(([resource, amount]) => [resource, meanOf(resource, amount)])),
    line: 0,
    ...times,
  };
}

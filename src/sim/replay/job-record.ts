/** What became of each job in a replay. Times are in the trace's seconds. */
import { type Core, flawOf } from '../../admission/index.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { podRequests, rounded } from '../../api/pod-requests.ts';
import { formatAmount } from '../../api/quantity.ts';
import { podSetsOf } from '../../api/workload-state.ts';
import { futurePod } from '../../fit/model/future-pod.ts';
import type { Estimate } from '../forecast/estimate.ts';
import type { Transition } from '../simulation.ts';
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
  clusterQueue?: string | undefined;
  /** When it first began to work. */
  start?: number;
  end?: number;
  evictions: number;
  readonly runs: Run[];
  /** Why it was left waiting when the replay ended. */
  neverBecause?: string;
  /** What it would have been told on submission. */
  estimate?: Estimate;
}

/** `unbound` is how many of the job's pods have no node afterwards. */
export function noteTransition(record: JobRecord, { kind, object }: Transition, second: number, unbound: number): void {
  const { runs, job } = record;
  const open = openRunOf(record);
  if (open && kind === 'Bound' && open.from === second) runs.pop();
  else if (open) Object.assign(open, { to: second, isEvicted: kind === 'Evicted' });
  if (kind === 'Finished') record.end = second;
  else if (kind === 'Evicted') record.evictions += open ? 1 : 0;
  else {
    const { clusterQueue, podSetAssignments = [] } = object.status?.admission ?? {};
    const pods = podSetAssignments.reduce((sum, { count = 0 }) => sum + count, 0) || job.pods;
    record.clusterQueue = clusterQueue;
    if (unbound === 0) record.start ??= second;
    runs.push({ from: second, isWhole: unbound === 0, pods: pods - unbound, isEvicted: false });
  }
}

export function openRunOf({ runs }: JobRecord): Run | undefined {
  const last = runs.at(-1);
  return last?.to === undefined ? last : undefined;
}

export function inSeconds(estimate: Estimate, secondOf: (time: number) => number): Estimate {
  if (estimate.kind === 'later') return { ...estimate, after: secondOf(estimate.after) };
  if (estimate.kind === 'unknown')
    return estimate.reservedAt === undefined ? estimate : { ...estimate, reservedAt: secondOf(estimate.reservedAt) };
  const { start, earliest, latest } = estimate;
  return {
    ...estimate,
    start: secondOf(start),
    earliest: secondOf(earliest),
    latest: latest === undefined ? undefined : secondOf(latest),
  };
}

/** For a Workload that the cluster had at the start. One with unlike pods is given their mean. */
export function traceJobOf(
  workload: Workload,
  catalog: Core['catalog'],
  times: Pick<TraceJob, 'submit' | 'duration' | 'limit'>,
): TraceJob {
  const { metadata, spec } = workload;
  const podSets = podSetsOf(workload);
  const pods = podSets.reduce((sum, { count }) => sum + count, 0);
  const total = new Map<string, number>();
  for (const { count, template } of flawOf(workload) ? [] : podSets.filter(({ count }) => count > 0)) {
    const pod = futurePod(template.spec, catalog.defaultsFor(metadata.namespace ?? '', template.spec));
    for (const [resource, amount] of rounded(podRequests(pod)))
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

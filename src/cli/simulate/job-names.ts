import type { Snapshot } from '../../admission/index.ts';
import { keyOf } from '../../api/meta.ts';
import { jobOf } from '../../reports/job-ref.ts';
import type { JobRecord } from '../../sim/replay/job-record.ts';

/** The cluster's own jobs under the names that their users know. Those that share one keep their Workloads'. */
export function withJobNames(records: readonly JobRecord[], { events }: Snapshot): JobRecord[] {
  const workloads = events.flatMap((event) => (event.kind === 'Workload' && event.object) || []);
  const names = new Map<string, string>();
  for (const [workload, ...others] of Map.groupBy(workloads, (each) => keyOf(jobOf(each))).values())
    if (workload && others.length === 0) names.set(keyOf(workload.metadata), jobOf(workload).name);
  return records.map((record) => {
    const name = record.job.line === 0 ? names.get(keyOf(record.job)) : undefined;
    return name === undefined ? record : { ...record, job: { ...record.job, name } };
  });
}

/**
 * Holds as `berth queues` and `berth nodes` show them. `-o json` prints this, so fields may be added but never changed.
 * They are read off the Workloads' status, since a core that is not the leader's may hold nodes that the leader does not.
 */
import type { Workload } from '../../api/kueue/index.ts';
import { timestamp } from '../../api/meta.ts';
import { publishedHold } from '../../api/outlook.ts';
import { type JobRef, jobOf } from '../job-ref.ts';

/** Times are in RFC 3339. */
export interface HoldView {
  readonly job: JobRef;
  readonly workload: string;
  /** Of a very large hold, only the first of `nodeCount`. */
  readonly nodes: readonly string[];
  readonly nodeCount: number;
  readonly since: string;
  /** When it ends, unless the job has started or the nodes have drained further by then. */
  readonly until: string;
}

export function holdOf(workload: Workload): HoldView | undefined {
  const hold = publishedHold(workload);
  if (!hold) return undefined;
  const { nodes, nodeCount } = hold;
  const [since, until] = [timestamp(hold.since), timestamp(hold.until)];
  return { job: jobOf(workload), workload: workload.metadata.name, nodes, nodeCount, since, until };
}

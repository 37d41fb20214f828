/** What a Workload's status remembers of having been stopped: its last preemption, and a later eviction of another kind. */
import type { Condition } from '../../api/conditions.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { pastEvictionIn, preemptionIn } from '../../api/phrases.ts';
import { conditionOf } from '../../api/workload-state.ts';
import type { PastEviction } from '../explanation.ts';
import { jobOf } from '../job-ref.ts';

/** `byUid` has the Workloads that the user may see. The oldest comes first. */
export function evictionsOf(workload: Workload, byUid: ReadonlyMap<string | undefined, Workload>): PastEviction[] {
  const [preempted, evicted] = ['Preempted', 'Evicted'].map((type) => recordIn(workload, conditionOf(workload, type)));
  const isOther = evicted && !preemptionIn(evicted.message);
  const others = isOther ? [{ kind: 'Evicted' as const, ...evicted.when, why: evicted.message }] : [];
  if (!preempted) return others;
  const { uid, why = preempted.message, clusterQueue } = preemptionIn(preempted.message) ?? {};
  const preemptor = uid === undefined ? undefined : byUid.get(uid);
  const counts = workload.status?.schedulingStats?.evictions?.filter(({ reason }) => reason === 'Preempted') ?? [];
  const count = counts.reduce((sum, each) => sum + each.count, 0) || 1;
  return [
    { kind: 'Preempted', ...preempted.when, why, by: preemptor && jobOf(preemptor), clusterQueue, count },
    ...others,
  ];
}

function recordIn(
  workload: Workload,
  condition: Condition | undefined,
): { message: string; when: Pick<PastEviction, 'at' | 'before'> } | undefined {
  if (!condition) return undefined;
  if (condition.status === 'True') return { message: condition.message, when: { at: condition.lastTransitionTime } };
  const { message, at: stated } = pastEvictionIn(condition.message) ?? {};
  if (message === undefined) return undefined;
  // `Requeued` has the time at which the job had stopped, but only of the first time.
  const requeued = conditionOf(workload, 'Requeued');
  const total = workload.status?.schedulingStats?.evictions?.reduce((sum, { count }) => sum + count, 0);
  const at = stated ?? (total === 1 && requeued?.reason === 'Preempted' ? requeued.lastTransitionTime : undefined);
  return { message, when: at ? { at } : { before: condition.lastTransitionTime } };
}

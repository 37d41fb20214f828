/** What the job reports of itself. */
import type { WorkloadPods } from '../../admission/index.ts';
import { chargedCounts } from '../../admission/index.ts';
import type { Pod } from '../../api/core.ts';
import { sameJson } from '../../api/json.ts';
import { POD_SET } from '../../api/keys.ts';
import type { ReclaimablePod } from '../../api/kueue/index.ts';
import { conditionOf, is, podSetsOf } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';
import { evict, RESTARTED } from './eviction.ts';

export function finish(draft: StatusDraft): void {
  const { end } = draft.facts.job ?? {};
  if (end) draft.set('Finished', 'True', end.reason, end.message);
}

/** While quota is held, a count never falls: the quota may already be someone else's. */
export function reclaimPods(draft: StatusDraft): void {
  const { job } = draft.facts;
  if (!job) return;
  const kept = draft.status.admission && draft.status.reclaimablePods;
  const counts = podSetsOf(draft.workload)
    .map(({ name, count }) => ({
      name,
      count: Math.min(count, Math.max(countIn(kept, name), countIn(job.reclaimable, name))),
    }))
    .filter(({ count }) => count > 0);
  if (sameJson(counts, draft.status.reclaimablePods ?? [])) return;
  draft.status.reclaimablePods = counts.length > 0 ? counts : undefined;
  draft.isUrgent = true;
}

/**
 * A job that makes finished pods again has to queue for the quota that it gave back. The report and the pods come by
 * different watches, so both must show it.
 */
export function evictIfRestarted(draft: StatusDraft): void {
  const { workload, status } = draft;
  const { job, pods } = draft.facts;
  if (!job || !pods || !status.admission || !status.reclaimablePods || is(workload, 'Evicted')) return;
  const charged = chargedCounts(workload, status.admission);
  const regrown = status.reclaimablePods.find(
    ({ name, count }) => countIn(job.reclaimable, name) < count && liveIn(pods, name) > (charged.get(name) ?? 0),
  );
  if (!regrown) return;
  const message = `Requeued because pod set ${regrown.name} has made finished pods again, whose quota was given back`;
  evict(draft, { reason: RESTARTED, message });
}

/** How many pods of a pod set have neither ended nor been deleted. */
function liveIn(pods: WorkloadPods, podSet: string): number {
  const isLive = ({ metadata }: Pod): boolean => !metadata.deletionTimestamp && metadata.labels?.[POD_SET] === podSet;
  return pods.all().reduce((sum, pod) => sum + Number(isLive(pod)), 0);
}

function countIn(list: readonly ReclaimablePod[] | undefined, podSet: string): number {
  return list?.find(({ name }) => name === podSet)?.count ?? 0;
}

export function trackReadiness(draft: StatusDraft): void {
  const { job } = draft.facts;
  if (!job) return;
  const shown = conditionOf(draft.workload, 'PodsReady');
  const wasReady = shown?.status === 'True' || shown?.reason === 'WaitForRecovery';
  if (!is(draft.observed, 'Admitted') || !is(draft.workload, 'Admitted') || (!job.isReady && !wasReady)) {
    if (shown?.reason !== 'WaitForStart')
      draft.inform('PodsReady', 'False', 'WaitForStart', 'Waiting for the pods to start and become ready');
  } else if (job.isReady && shown?.status !== 'True') {
    draft.inform('PodsReady', 'True', wasReady ? 'Recovered' : 'Started', 'Every pod is ready or has succeeded');
  } else if (!job.isReady && shown?.status === 'True') {
    draft.inform('PodsReady', 'False', 'WaitForRecovery', 'A pod is no longer ready');
  }
}

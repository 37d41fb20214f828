/** What the job reports of itself. */
import { conditionOf, is, podSetsOf } from '../../api/workload-state.ts';
import { sameJson } from '../../kube/json.ts';
import type { Draft } from './draft.ts';

export function finish(draft: Draft): void {
  const { end } = draft.facts.job ?? {};
  if (end) draft.set('Finished', 'True', end.reason, end.message);
}

/** While quota is held, a count never falls: the quota may already be someone else's. */
export function reclaim(draft: Draft): void {
  const { job } = draft.facts;
  if (!job) return;
  const countIn = (list: readonly { name: string; count: number }[] | undefined, podSet: string): number =>
    list?.find(({ name }) => name === podSet)?.count ?? 0;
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

export function trackReadiness(draft: Draft): void {
  const { job } = draft.facts;
  if (!job) return;
  const shown = conditionOf(draft.workload, 'PodsReady');
  const wasReady = shown?.status === 'True' || shown?.reason === 'WaitForRecovery';
  if (!is(draft.observed, 'Admitted') || !is(draft.workload, 'Admitted') || (!job.isReady && !wasReady)) {
    if (shown?.reason !== 'WaitForStart')
      draft.note('PodsReady', 'False', 'WaitForStart', 'Not all pods are ready or succeeded');
  } else if (job.isReady && shown?.status !== 'True') {
    draft.note('PodsReady', 'True', wasReady ? 'Recovered' : 'Started', 'All pods are ready or succeeded');
  } else if (!job.isReady && shown?.status === 'True') {
    draft.note('PodsReady', 'False', 'WaitForRecovery', 'A pod is no longer ready');
  }
}

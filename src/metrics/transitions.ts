/** What one version of a Workload adds to the counters and histograms, compared with the one before. */
import type { Core } from '../admission/index.ts';
import type { Workload } from '../api/kueue/index.ts';
import { is, isActive, isReserved, localQueueKey, since } from '../api/workload-state.ts';
import { newEviction } from '../lifecycle/transitions.ts';
import { viewOf } from '../reports/view/index.ts';
import { isMeasured } from './source.ts';
import type { Tallies, Twin } from './tallies.ts';

export function tallyTransition(tallies: Tallies, core: Core, next: Workload, old: Workload, now: number): void {
  const queue = (next.status?.admission ?? old.status?.admission)?.clusterQueue ?? '';
  const local = localQueueKey(next);
  const priorityClass = next.spec.priorityClassRef?.name ?? '';
  const became = (type: string): boolean => !is(old, type) && is(next, type) !== undefined;
  const waited = (): number => secondsBetween(since(next, 'Requeued') ?? createdAt(next), now);
  const twin = (name: Twin, value: number, labels = [priorityClass]): void => {
    tallies.ofQueue[name].add(queue, labels, value);
    if (queue && isMeasured(core, local)) tallies.ofLocal[name].add(local, labels, value);
  };

  if (became('QuotaReserved')) {
    twin('reserved', 1);
    twin('reservedWait', waited());
  }
  if (became('Admitted')) {
    twin('admitted', 1);
    twin('admittedWait', waited());
    if (next.status?.admissionChecks?.length) twin('checksWait', secondsBetween(since(next, 'QuotaReserved'), now));
    for (const cohort of viewOf(core, now).cohortsAbove(queue))
      tallies.ofCohort.admitted.add(cohort, [priorityClass], 1);
  }
  if (became('PodsReady') && is(next, 'PodsReady')?.reason === 'Started') {
    twin('readyWait', waited());
    twin('startWait', secondsBetween(since(next, 'Admitted'), now));
  }
  if (newEviction(next, old)) {
    const { cause, isFirst } = evictionOf(next, old);
    twin('evicted', 1, [...cause, priorityClass]);
    if (isFirst) tallies.ofQueue.evictedOnce.add(queue, [...cause, priorityClass], 1);
    const readyAt = since(old, 'PodsReady');
    if (readyAt !== undefined)
      tallies.ofQueue.readyFor.add(queue, cause, secondsBetween(readyAt, since(next, 'Evicted')));
  }
  // Only a Workload that goes back to its queue is timed.
  const released = isReserved(old) && !isReserved(next) && isActive(next) && !is(next, 'Finished');
  const evicted = released && is(next, 'Evicted');
  if (evicted) tallies.ofQueue.released.add(queue, [evicted.reason], secondsBetween(since(next, 'Evicted'), now));
  if (became('Finished')) twin('finished', 1);
}

/** The cause is that of the count that went up. */
function evictionOf(next: Workload, old: Workload): { cause: string[]; isFirst: boolean } {
  const before = old.status?.schedulingStats?.evictions ?? [];
  const risen = next.status?.schedulingStats?.evictions?.find(
    ({ reason, underlyingCause, count }) =>
      !before.some((was) => was.reason === reason && was.underlyingCause === underlyingCause && was.count === count),
  );
  const cause = [risen?.reason ?? is(next, 'Evicted')?.reason ?? '', risen?.underlyingCause ?? ''];
  return { cause, isFirst: risen?.count === 1 };
}

export function createdAt({ metadata }: Pick<Workload, 'metadata'>): number {
  return Date.parse(metadata.creationTimestamp ?? '');
}

/** 0 if a time is unknown, or if the clocks that gave them disagree on their order. */
export function secondsBetween(start = Number.NaN, end = Number.NaN): number {
  return end > start ? (end - start) / 1000 : 0;
}

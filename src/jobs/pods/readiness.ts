/** From when the time-outs for readiness may count against queued pods. */
import { findCondition } from '../../api/conditions.ts';
import type { Pod } from '../../api/core.ts';
import { isGated, isLive, isReady } from './pod.ts';

/** Eviction deletes a pod, so one that nothing would make again has its time only from when it gets a node. */
export function lastBinding(irreplaceable: readonly Pod[]): number {
  const started = irreplaceable.filter((pod) => isLive(pod) && !isGated(pod));
  return latest(started.map((pod) => (pod.spec.nodeName ? changeOf(pod, 'PodScheduled') : Infinity)));
}

/** A parent may make or replace a pod only once others are ready. That pod has its time from then. */
export function lastStep(pods: readonly Pod[]): number {
  const live = pods.filter((pod) => isLive(pod) && !isGated(pod));
  const madeAt = live
    .filter((pod) => !isReady(pod))
    .reduce((first, { metadata }) => Math.min(first, Date.parse(metadata.creationTimestamp ?? '')), Infinity);
  const readyAt = live.filter(isReady).map((pod) => changeOf(pod, 'Ready'));
  return latest(readyAt.filter((time) => time <= madeAt));
}

/** Whether every pod that is not ready was made after that time, as by a scale-up or a rolling update. */
export function areNewer(pods: readonly Pod[], time: number): boolean {
  return pods.every((pod) => !isLive(pod) || isReady(pod) || Date.parse(pod.metadata.creationTimestamp ?? '') > time);
}

function changeOf({ status }: Pod, type: string): number {
  return Date.parse(findCondition(status?.conditions, type)?.lastTransitionTime ?? '') || 0;
}

function latest(times: readonly number[]): number {
  return times.reduce((last, time) => Math.max(last, time), 0);
}

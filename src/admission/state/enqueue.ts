/** A Workload's place in its ClusterQueue. */
import type { Workload } from '../../api/kueue/index.ts';
import { is, isEligible } from '../../api/workload-state.ts';
import type { Policy } from '../catalog/catalog.ts';
import { classKey } from '../queues/pending-queue.ts';
import type { WorkloadInfo } from '../queues/workload-info.ts';
import type { State } from './state.ts';

/** Puts a Workload in its queue, takes it out, or leaves it where it is. */
export function enqueue(state: State, info: WorkloadInfo): void {
  const { workload, localQueue, eqClass } = info;
  const priority = workload.spec.priority ?? 0;
  const queuedAt = info.reservation?.assumed ? info.queuedAt : queueTime(state.policy, workload);
  if (priority !== info.priority || queuedAt !== info.queuedAt) dequeue(state, info);
  if (priority < info.priority && info.reservation) state.waker.victimsChanged(info.reservation.queue);
  info.priority = priority;
  info.queuedAt = queuedAt;
  const mayQueue = !info.reservation && !info.setAside && !localQueue.obstacle && isEligible(workload);
  const pendingQueue = mayQueue ? localQueue.queue?.pendingQueue : undefined;
  if (pendingQueue) info.sharedRequests ??= state.requestsCache.sharedBy(workload);
  const key = pendingQueue && classKey(info, info.isIsolated || state.occupancy.observedPods.has(info.key));
  if (info.eqClass && eqClass?.pendingQueue === pendingQueue && eqClass?.key === key) return;
  dequeue(state, info);
  if (pendingQueue && key) pendingQueue.add(info, key);
}

export function dequeue({ waker, pendingReservations }: State, info: WorkloadInfo): void {
  const { eqClass } = info;
  eqClass?.pendingQueue.remove(info);
  if (!eqClass || eqClass.members.first) return;
  waker.forget(eqClass);
  pendingReservations.delete(eqClass);
}

/** A preempted Workload keeps its place. One that failed by itself goes to the back. */
function queueTime({ config }: Policy, workload: Workload): number {
  const evicted = is(workload, 'Evicted');
  const byEviction = config.waitForPodsReady.requeuingStrategy.timestamp === 'Eviction';
  const restarts = evicted?.reason === 'AdmissionCheck' || (evicted?.reason === 'PodsReadyTimeout' && byEviction);
  return Date.parse((restarts ? evicted.lastTransitionTime : workload.metadata.creationTimestamp) ?? '') || 0;
}

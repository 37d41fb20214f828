/** A Workload's place in its queue's line. */
import type { Workload } from '../../api/kueue/index.ts';
import { is, isEligible } from '../../api/workload-state.ts';
import type { Policy } from '../catalog/catalog.ts';
import { groupKey } from '../queues/pending-queue.ts';
import type { Entry } from '../queues/workload-info.ts';
import type { State } from './state.ts';

/** Puts a Workload in line, takes it out, or leaves it where it is. */
export function stand(state: State, entry: Entry): void {
  const { workload, local, group } = entry;
  const priority = workload.spec.priority ?? 0;
  const queuedAt = entry.grant?.assumed ? entry.queuedAt : queueTime(state.policy, workload);
  if (priority !== entry.priority || queuedAt !== entry.queuedAt) leaveLine(state, entry);
  if (priority < entry.priority && entry.grant) state.waker.victimsChanged(entry.grant.queue);
  entry.priority = priority;
  entry.queuedAt = queuedAt;
  const mayStand = !entry.grant && !entry.setAside && !local.obstacle && isEligible(workload);
  const line = mayStand ? local.queue?.line : undefined;
  if (line) entry.asks ??= state.demands.askOf(workload);
  const key = line && groupKey(entry, entry.solitary || state.occupancy.lessons.has(entry.key));
  if (entry.group && group?.line === line && group?.key === key) return;
  leaveLine(state, entry);
  if (line && key) line.add(entry, key);
}

export function leaveLine({ waker, claims }: State, entry: Entry): void {
  const { group } = entry;
  group?.line.remove(entry);
  if (!group || group.members.first) return;
  waker.crowds.leave(group);
  claims.delete(group);
}

/** A preempted Workload keeps its place. One that failed by itself goes to the back. */
function queueTime({ config }: Policy, workload: Workload): number {
  const evicted = is(workload, 'Evicted');
  const byEviction = config.waitForPodsReady.requeuingStrategy.timestamp === 'Eviction';
  const restarts = evicted?.reason === 'AdmissionCheck' || (evicted?.reason === 'PodsReadyTimeout' && byEviction);
  return Date.parse((restarts ? evicted.lastTransitionTime : workload.metadata.creationTimestamp) ?? '') || 0;
}

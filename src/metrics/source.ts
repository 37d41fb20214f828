import type { ClusterQueueInfo, LocalQueueInfo } from '../admission/queues/queue-info.ts';
import type { WorkloadInfo } from '../admission/queues/workload-info.ts';
import type { State } from '../admission/state/state.ts';
import type { Workload } from '../api/kueue/index.ts';
import { matchesSelector } from '../api/selectors.ts';
import { admissionGates, conditionOf, is } from '../api/workload-state.ts';

/** What the leader knows. A follower has no source, and so no series. */
export interface Source {
  readonly state: State;
  /** All of them. The state forgets those that have finished. */
  readonly workloads: { values(): Iterable<Workload> };
}

/** Whether the LocalQueue with this key exists and has series of its own. */
export function isMeasured({ policy, catalog }: State, key: string): boolean {
  const object = catalog.localQueues.get(key);
  const { enable, localQueueSelector } = policy.config.metrics.localQueueMetrics;
  return enable && object !== undefined && matchesSelector(localQueueSelector, object.metadata.labels);
}

export function measuredQueues({ state }: Source): ClusterQueueInfo[] {
  return [...state.queues.byName.values()].filter(({ object }) => object);
}

export function measuredLocals({ state }: Source): LocalQueueInfo[] {
  return [...state.queues.localQueues.values()].filter(({ key }) => isMeasured(state, key));
}

/** The labels `name` and `namespace` of the LocalQueue with this key. */
export function localLabels(key: string): string[] {
  return key.split('/').reverse();
}

/** Kueue does not count as pending a Workload that is gated, is on hold or lacks pods. */
export function pendingIn({ isStopped, waiting }: LocalQueueInfo): WorkloadInfo[] {
  if (isStopped) return [];
  return [...waiting].filter(({ eqClass, workload }) => {
    if (eqClass) return true;
    const isOnHold = conditionOf(workload, 'QuotaReserved')?.reason === 'OnHold';
    return !isOnHold && !admissionGates(workload) && !is(workload, 'WaitingForReplacementPods');
  });
}

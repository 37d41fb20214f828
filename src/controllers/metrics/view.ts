import type { Local, Queue } from '../../admission/queue.ts';
import type { State } from '../../admission/state.ts';
import type { LocalQueue, Workload } from '../../api/kueue/index.ts';
import { matchesSelector } from '../../api/selectors.ts';

/** What the leader knows. A follower has no view, and so no series. */
export interface View {
  readonly state: State;
  /** All of them. The state forgets those that have finished. */
  readonly workloads: { values(): Iterable<Workload> };
}

/** Whether a LocalQueue exists and has series of its own. */
export function isMeasured({ policy }: State, object: LocalQueue | undefined): boolean {
  const { enable, localQueueSelector } = policy.config.metrics.localQueueMetrics;
  return enable && object !== undefined && matchesSelector(localQueueSelector, object.metadata.labels);
}

export function measuredQueues({ state }: View): Queue[] {
  return [...state.queues.byName.values()].filter(({ object }) => object);
}

export function measuredLocals({ state }: View): Local[] {
  return [...state.queues.locals.values()].filter(({ object }) => isMeasured(state, object));
}

/** The labels `name` and `namespace` of the LocalQueue with this key. */
export function localLabels(key: string): string[] {
  return key.split('/').reverse();
}

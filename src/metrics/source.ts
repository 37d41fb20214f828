import type { Core } from '../admission/index.ts';
import type { Workload } from '../api/kueue/index.ts';
import { matchesSelector } from '../api/selectors.ts';

/** What the leader knows. A follower has no source, and so no series. */
export interface Source {
  readonly core: Core;
  /** All of them. The core forgets those that have finished. */
  readonly workloads: { values(): Iterable<Workload> };
}

/** Whether the LocalQueue with this key exists and has series of its own. */
export function isMeasured({ policy, catalog }: Core, key: string): boolean {
  const object = catalog.localQueues.get(key);
  const { enable, localQueueSelector } = policy.config.metrics.localQueueMetrics;
  return enable && object !== undefined && matchesSelector(localQueueSelector, object.metadata.labels);
}

/** The labels `name` and `namespace` of the LocalQueue with this key. */
export function localLabels(key: string): string[] {
  return key.split('/').reverse();
}

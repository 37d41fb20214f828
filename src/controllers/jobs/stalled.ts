import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import type { Caches } from '../../watch/caches.ts';

/** Queues the stalled keys again whenever a priority class changes. Returns the same step, for other occasions. */
export function retryOnPriorityChange(caches: Caches, stalled: ReadonlySet<string>, queue: WorkQueue): () => void {
  const retry = (): void => {
    for (const key of stalled) queue.add(key, WritePriority.start);
  };
  caches.priorityClasses.onChange(retry);
  caches.workloadPriorityClasses.onChange(retry);
  return retry;
}

import type { ClusterQueueInfo, LocalQueueInfo } from '../../admission/queues/queue-info.ts';

/** One value for each queue, kept until something that it was computed from changes, or the queue goes. */
export class QueueCache<T> {
  readonly #known = new WeakMap<ClusterQueueInfo | LocalQueueInfo, { inputs: readonly unknown[]; value: T }>();

  /** `inputs` are compared by identity. A queue's `version` stands for its Workloads and their usage. */
  of(queue: ClusterQueueInfo | LocalQueueInfo, inputs: readonly unknown[], compute: () => T): T {
    const known = this.#known.get(queue);
    if (known?.inputs.length === inputs.length && known.inputs.every((input, index) => input === inputs[index]))
      return known.value;
    const value = compute();
    this.#known.set(queue, { inputs, value });
    return value;
  }
}

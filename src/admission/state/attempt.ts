import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import type { WorkloadInfo } from '../queues/workload-info.ts';
import type { PodSetResources } from '../requests/pod-set-requests.ts';
import type { State } from './state.ts';

/** A Workload at the head of its queue, with the pod counts being tried. */
export interface AdmissionAttempt {
  readonly state: State;
  readonly info: WorkloadInfo;
  readonly queue: ClusterQueueInfo;
  readonly podSets: readonly PodSetResources[];
  readonly now: number;
  /**
   * What it may count on: `rank` assumes that anything short can be had and asks no node, which is enough to rank it;
   * `free` is what is free now; `leaving` adds what is being released; `victims` adds what it may preempt;
   * `ever` is what there would be if every other Workload left.
   */
  readonly countsOn: 'rank' | 'free' | 'leaving' | 'victims' | 'ever';
  /** For each request, the only flavor to try. */
  readonly only?: readonly string[];
  /** For each request, the flavor on which victims have been evicted for it. */
  readonly preemptedOn?: readonly string[];
}

/** A job of a trace, and the Workload that stands for it. */
import { TIME_LIMIT, USER } from '../../api/keys.ts';
import type { PodSet, Workload } from '../../api/kueue/index.ts';
import { timestamp } from '../../api/meta.ts';

/** Times are in the trace's seconds. */
export interface TraceJob {
  readonly name: string;
  readonly namespace: string;
  /** The name of a LocalQueue. */
  readonly queue: string;
  readonly submit: number;
  readonly duration: number;
  readonly pods: number;
  readonly priority?: number | undefined;
  /** The job is ended once a run has lasted this long. */
  readonly limit?: number | undefined;
  readonly user?: string | undefined;
  /** Of each pod. */
  readonly requests: Readonly<Record<string, string>>;
  /** In its file. It is 0 for a job that the cluster had at the start. */
  readonly line: number;
  /** The Unix time of second 0, if the trace is written in Unix times. */
  readonly origin?: number;
}

/** Makes Workloads that queue in the order in which they are made, and behind any others of the same second. */
export class Submissions {
  /** Alike jobs share their pod sets, so that the core works out once what they ask for. */
  readonly #podSets = new Map<string, PodSet[]>();
  #serial = 0;

  workloadOf(job: TraceJob, name: string, now: number): Workload {
    const { namespace, queue, priority, limit, user } = job;
    return {
      metadata: {
        name,
        namespace,
        uid: `trace-${String(this.#serial++).padStart(10, '0')}`,
        generation: 1,
        creationTimestamp: timestamp(now),
        annotations: { ...(limit !== undefined && { [TIME_LIMIT]: String(limit) }), ...(user && { [USER]: user }) },
      },
      spec: { queueName: queue, priority: priority ?? 0, podSets: this.#podSetsOf(job) },
    };
  }

  #podSetsOf({ namespace, pods, requests }: TraceJob): PodSet[] {
    const key = JSON.stringify([namespace, pods, requests]);
    const containers = [{ name: 'main', resources: { requests, limits: requests } }];
    const podSets = this.#podSets.get(key) ?? [{ name: 'main', count: pods, template: { spec: { containers } } }];
    this.#podSets.set(key, podSets);
    return podSets;
  }
}

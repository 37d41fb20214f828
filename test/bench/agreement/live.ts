/**
 * Plays a stream as Jobs on a real control plane. After each arrival or end it waits until the cluster has come to rest,
 * and gives what has started the time of that event. When a job ends follows from when it was seen to start.
 */
import type { TraceJob } from '../../../src/sim/replay/replay.ts';
import {
  type Cluster,
  condition,
  eventually,
  flavor,
  type Json,
  job,
  priorityClass,
  startBerth,
  startCluster,
} from '../../harness/index.ts';
import { clusterObjects, HIGH, HOLD_EXPIRY_HOURS, type Start } from './stream.ts';

/** Over a second, so that the timestamps of two events differ, and the Job controller's batches have been sent. */
const QUIET_MS = 1200;

export interface Outcome {
  starts: Start[];
  preemptions: number;
  /** The jobs that were seen to hold nodes. */
  holders: Set<string>;
}

const is = (workload: Json, type: string): boolean => condition(workload, type)?.status === 'True';
const runs = (workload: Json): boolean => is(workload, 'Admitted') && !is(workload, 'Evicted');

export async function play(jobs: TraceJob[]): Promise<Outcome> {
  const cluster = await startCluster({ backend: 'local' });
  try {
    for (const object of [flavor(), priorityClass('high', HIGH), ...clusterObjects()])
      await (object.kind === 'Node'
        ? cluster.addNode({ name: object.metadata.name, gpu: 8 })
        : cluster.api.create(object));
    await startBerth(cluster, { args: ['--hold-after=1ms', `--hold-expiry=${HOLD_EXPIRY_HOURS}h`] });
    return await new Player(cluster, jobs).play();
  } finally {
    await cluster.stop();
  }
}

class Player {
  readonly #cluster: Cluster;
  readonly #jobs: TraceJob[];
  readonly #outcome: Outcome = { starts: [], preemptions: 0, holders: new Set() };
  /** By the name of the Job, as are the ends of those that run. */
  readonly #workloads = new Map<string, Json>();
  readonly #ends = new Map<string, number>();
  #now = 0;
  #heardAt = 0;

  constructor(cluster: Cluster, jobs: TraceJob[]) {
    this.#cluster = cluster;
    this.#jobs = jobs;
  }

  async play(): Promise<Outcome> {
    const { api, kubelet } = this.#cluster;
    await api.watch('Workload', (_, workload) => this.#see(workload));
    await api.watch('Pod', () => {
      this.#heardAt = performance.now();
    });
    const arrivals = [...this.#jobs];
    while (arrivals.length + this.#ends.size > 0) {
      const [name, end] = [...this.#ends].sort(([, a], [, b]) => a - b)[0] ?? ['', Infinity];
      const arrival = (arrivals[0]?.submit ?? Infinity) < end ? arrivals.shift() : undefined;
      this.#now = arrival?.submit ?? end;
      if (arrival) await api.create(jobOf(arrival));
      else await kubelet.finishJob(name);
      await this.#rest(() => (arrival ? this.#workloads.has(arrival.name) : is(this.#workloads.get(name), 'Finished')));
    }
    return this.#outcome;
  }

  #see(workload: Json): void {
    const { name } = workload.metadata.ownerReferences[0];
    const old = this.#workloads.get(name);
    this.#heardAt = performance.now();
    this.#workloads.set(name, workload);
    if (is(workload, 'NodesHeld')) this.#outcome.holders.add(name);
    if (runs(old) && is(workload, 'Preempted')) {
      const { starts } = this.#outcome;
      this.#outcome.starts = starts.filter(({ job, at }) => job !== name || at !== this.#now);
      if (this.#outcome.starts.length === starts.length) this.#outcome.preemptions++;
    }
    if (!runs(workload) || is(workload, 'Finished')) this.#ends.delete(name);
    else if (!runs(old)) {
      this.#outcome.starts.push({ job: name, at: this.#now });
      this.#ends.set(name, this.#now + (this.#jobs.find((each) => each.name === name) as TraceJob).duration);
    }
  }

  /** Until the event shows, every job has ended, runs with all its pods or says why it waits, and nothing stirs. */
  async #rest(hasLanded: () => boolean): Promise<void> {
    const isSettled = (workload: Json): boolean =>
      is(workload, 'Finished') ||
      (runs(workload) ? is(workload, 'PodsReady') : condition(workload, 'QuotaReserved')?.status === 'False');
    const isAtRest = (): boolean =>
      hasLanded() && this.#workloads.values().every(isSettled) && performance.now() - this.#heardAt > QUIET_MS;
    await eventually(isAtRest, { what: `rest after second ${this.#now}`, timeout: 120_000 });
  }
}

function jobOf({ name, queue, pods, priority, limit, requests }: TraceJob): Json {
  const labels = limit === undefined ? undefined : { 'kueue.x-k8s.io/max-exec-time-seconds': String(limit) };
  return job({ name, queue, pods, labels, resources: { ...requests }, priorityClass: priority ? 'high' : undefined });
}

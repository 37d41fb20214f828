/** Submits the jobs of a trace to a simulation, each at its time, and records what becomes of them. */
import type { Snapshot } from '../../admission/index.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { conditionOf, holdsQuota, is, since, wantsQuota } from '../../api/workload-state.ts';
import { Simulation, type SimulationOptions, type Transition } from '../simulation.ts';
import { type JobRecord, traceJobOf } from './job-record.ts';
import { Submissions, type TraceJob } from './trace-job.ts';

export type { JobRecord, Run } from './job-record.ts';
export type { TraceJob };

export interface ReplayOptions {
  /** The time of the trace's second 0. */
  readonly now: number;
  readonly timing: Pick<SimulationOptions, 'raceTimeoutMs' | 'roomGraceMs' | 'scaleUpGraceMs'>;
  /** Which jobs get the estimate that they would have been given on submission. */
  readonly estimates?: boolean | ((job: TraceJob) => boolean) | undefined;
}

/** Of the trace's jobs. */
export interface Progress {
  readonly submitted: number;
  readonly ended: number;
  readonly total: number;
  /** In the trace's seconds. */
  readonly at: number;
}

/** Once nothing is left to arrive or to end, what has not started within this time never will. */
const STANDSTILL_MS = 24 * 3_600_000;

/** The records of the trace's jobs come first, in its order. Then come those of the jobs that the cluster had. */
export function replay(
  snapshot: Snapshot,
  jobs: readonly TraceJob[],
  options: ReplayOptions,
): Generator<Progress | undefined, JobRecord[]> {
  return new Replay(snapshot, jobs, options).run();
}

class Replay {
  readonly #simulation: Simulation;
  readonly #origin: number;
  readonly #ofTrace: JobRecord[];
  readonly #ofCluster: JobRecord[] = [];
  /** By Workload, of the jobs that have not ended. */
  readonly #live = new Map<string, JobRecord>();
  readonly #submissions = new Submissions();
  #submitted = 0;
  #ended = 0;
  /** The latest time at which a job is known to arrive or to end. */
  #busyUntil: number;

  constructor(snapshot: Snapshot, jobs: readonly TraceJob[], { now, timing }: ReplayOptions) {
    // Times in a Workload's status are whole seconds.
    this.#origin = 1000 * Math.ceil(now / 1000);
    this.#busyUntil = this.#origin;
    this.#ofTrace = jobs.map((job) => ({ job, evictions: 0, runs: [] }));
    this.#simulation = new Simulation(snapshot, {
      ...timing,
      now: this.#origin,
      runTimeOf: ({ metadata }) => runTimeOf(this.#live.get(keyOf(metadata))?.job),
    });
    for (const [key, workload] of this.#simulation.workloads) this.#adopt(key, workload);
  }

  *run(): Generator<Progress | undefined, JobRecord[]> {
    const arrivals = Map.groupBy(this.#ofTrace, ({ job }) => this.#origin + Math.max(0, Math.round(1000 * job.submit)));
    for (const [at, records] of [...arrivals].sort(([a], [b]) => a - b)) {
      yield* this.#runUntil(at);
      for (const record of records) this.#submit(record);
      this.#busyUntil = Math.max(this.#busyUntil, at);
      yield this.#progress;
    }
    while (this.#live.size > 0 && this.#simulation.now < this.#busyUntil + STANDSTILL_MS)
      yield* this.#runUntil(this.#busyUntil + STANDSTILL_MS);
    for (const [key, record] of this.#live)
      if (!record.runs.some(({ to }) => to === undefined)) record.neverBecause = this.#whyNot(key);
    return [...this.#ofTrace, ...this.#ofCluster];
  }

  get #progress(): Progress {
    const at = this.#secondOf(this.#simulation.now);
    return { submitted: this.#submitted, ended: this.#ended, total: this.#ofTrace.length, at };
  }

  *#runUntil(until: number): Generator<Progress | undefined> {
    for (const transition of this.#simulation.run(until)) {
      if (transition) this.#record(transition);
      yield transition?.kind === 'Finished' ? this.#progress : undefined;
    }
  }

  #secondOf(time: number): number {
    return (time - this.#origin) / 1000;
  }

  #adopt(key: string, workload: Workload): void {
    if (!holdsQuota(workload) && !wantsQuota(workload)) return;
    const submit = this.#secondOf(Date.parse(workload.metadata.creationTimestamp ?? '') || this.#origin);
    const record = { job: traceJobOf(workload, { submit, duration: Infinity }), evictions: 0, runs: [] };
    this.#ofCluster.push(record);
    this.#live.set(key, record);
    const at = is(workload, 'Evicted') ? undefined : since(workload, 'Admitted');
    if (at !== undefined) this.#record({ kind: 'Admitted', workload: key, at, object: workload });
  }

  #submit(record: JobRecord): void {
    const { job } = record;
    const { workloads, now } = this.#simulation;
    const isTaken = workloads.has(keyOf(job));
    const object = this.#submissions.workloadOf(job, isTaken ? `${job.name} (${this.#submitted})` : job.name, now);
    const key = keyOf(object.metadata);
    this.#live.set(key, record);
    this.#submitted++;
    this.#simulation.apply({ kind: 'Workload', key, object });
  }

  #record({ kind, workload: key, at, object }: Transition): void {
    const record = this.#live.get(key);
    if (!record) return;
    const second = this.#secondOf(at);
    const last = record.runs.at(-1);
    if (last && last.to === undefined) Object.assign(last, { to: second, isEvicted: kind === 'Evicted' });
    if (kind === 'Evicted') record.evictions++;
    else if (kind === 'Finished') {
      record.end = second;
      this.#live.delete(key);
      if (record.job.line > 0) this.#ended++;
    } else {
      record.clusterQueue = object.status?.admission?.clusterQueue;
      record.start ??= second;
      const pods = object.status?.admission?.podSetAssignments?.reduce((sum, { count = 0 }) => sum + count, 0);
      record.runs.push({ from: second, isWhole: true, pods: pods || record.job.pods, isEvicted: false });
      const runTime = runTimeOf(record.job);
      this.#busyUntil = Math.max(this.#busyUntil, at + (runTime < Infinity ? runTime : 0));
    }
  }

  #whyNot(key: string): string {
    const workload = this.#simulation.workloads.get(key) as Workload;
    return this.#simulation.core.factsOf(key).wait?.message ?? conditionOf(workload, 'QuotaReserved')?.message ?? '';
  }
}

function runTimeOf(job: TraceJob | undefined): number {
  return job ? Math.round(1000 * Math.min(job.duration, job.limit ?? Infinity)) : Infinity;
}

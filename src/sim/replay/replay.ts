/** Submits the jobs of a trace to a simulation, each at its time, and records what becomes of them. */
import { type Snapshot, timeLimitMs } from '../../admission/index.ts';
import { FIT_MODE } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { conditionOf, holdsQuota, wantsQuota } from '../../api/workload-state.ts';
import { Binder } from '../binder.ts';
import { forecast } from '../forecast/forecast.ts';
import { RunTimes, runningSince } from '../forecast/run-times.ts';
import { Simulation, type SimulationOptions, type Transition } from '../simulation.ts';
import { inSeconds, type JobRecord, noteTransition, openRunOf, traceJobOf } from './job-record.ts';
import { Submissions, type TraceJob } from './trace-job.ts';

export type { JobRecord, Run } from './job-record.ts';
export type { TraceJob };

export interface ReplayOptions {
  /** The time of the trace's second 0. */
  readonly now: number;
  readonly timing: Pick<SimulationOptions, 'raceTimeoutMs' | 'roomGraceMs' | 'scaleUpGraceMs'>;
  /** The cluster's finished Workloads, which tell how long its other jobs will run. */
  readonly finished?: readonly Workload[] | undefined;
  /** Which jobs get the estimate that they would have been given on submission. */
  readonly estimates?: boolean | ((job: TraceJob) => boolean) | undefined;
  readonly forecaster?: typeof forecast | undefined;
}

/** Of the trace's jobs. */
export interface Progress {
  readonly submitted: number;
  readonly ended: number;
  readonly total: number;
  /** In the trace's seconds. */
  readonly at: number;
}

type Steps<T = void> = Generator<Progress | undefined, T>;

/** Holds and requeues can go on for ever. Once nothing is left to arrive or to end, they are given this long. */
const STANDSTILL_MS = 24 * 3_600_000;

/** The records of the trace's jobs come first, in its order. Then come those of the jobs that the cluster had. */
export function replay(snapshot: Snapshot, jobs: readonly TraceJob[], options: ReplayOptions): Steps<JobRecord[]> {
  return new Replay(snapshot, jobs, options).run();
}

class Replay {
  readonly #simulation: Simulation;
  readonly #options: ReplayOptions;
  readonly #origin: number;
  readonly #ofTrace: JobRecord[];
  readonly #ofCluster: JobRecord[] = [];
  /** By Workload, of the jobs that have not ended. */
  readonly #live = new Map<string, JobRecord>();
  readonly #submissions = new Submissions();
  readonly #runTimes = new RunTimes();
  #submitted = 0;
  #ended = 0;
  /** The latest time at which a job has arrived, started for the first time or ended, or is due to end. */
  #busyUntil: number;

  constructor(snapshot: Snapshot, jobs: readonly TraceJob[], options: ReplayOptions) {
    this.#options = options;
    // Times in a Workload's status are whole seconds.
    this.#origin = 1000 * Math.ceil(options.now / 1000);
    this.#busyUntil = this.#origin;
    this.#ofTrace = jobs.map((job) => ({ job, evictions: 0, runs: [] }));
    this.#simulation = new Simulation(snapshot, {
      ...options.timing,
      now: this.#origin,
      runTimeOf: ({ metadata }) => runTimeOf(this.#live.get(keyOf(metadata))?.job),
      binder: admitsOnQuotaAlone(snapshot) ? new Binder(snapshot.events) : undefined,
    });
    for (const workload of options.finished ?? []) this.#runTimes.learn(workload);
    for (const [key, workload] of this.#simulation.workloads) this.#adopt(key, workload);
  }

  *run(): Steps<JobRecord[]> {
    const arrivals = Map.groupBy(this.#ofTrace, ({ job }) => this.#origin + Math.max(0, Math.round(1000 * job.submit)));
    for (const [at, records] of [...arrivals].sort(([a], [b]) => a - b)) {
      yield* this.#runUntil(at);
      const keys: string[] = [];
      for (const record of records) {
        keys.push(this.#submit(record));
        yield* this.#runUntil(at);
      }
      if (this.#options.estimates) yield* this.#estimate(keys, records);
      yield this.#progress;
    }
    yield* this.#runOut();
    for (const [key, record] of this.#live) {
      record.clusterQueue ??= this.#simulation.core.factsOf(key).queues?.clusterQueue.name || undefined;
      if (!openRunOf(record)?.isWhole) record.neverBecause = this.#whyNot(key, record);
    }
    return [...this.#ofTrace, ...this.#ofCluster];
  }

  get #progress(): Progress {
    const at = this.#secondOf(this.#simulation.now);
    return { submitted: this.#submitted, ended: this.#ended, total: this.#ofTrace.length, at };
  }

  *#runUntil(until: number): Steps {
    for (const transition of this.#simulation.run(until)) {
      if (transition) this.#record(transition);
      yield transition?.kind === 'Finished' ? this.#progress : undefined;
    }
  }

  /** A hold for a job that never gets its nodes keeps others waiting until it expires, however far off that is. */
  *#runOut(): Steps {
    for (let seen = -Infinity; seen < this.#busyUntil && this.#live.size > 0; ) {
      seen = this.#busyUntil;
      yield* this.#runUntil(seen + STANDSTILL_MS);
      if (seen < this.#busyUntil) continue;
      const { pendingReservations } = this.#simulation.core.snapshot();
      const expiries = pendingReservations.flatMap((each) => (each.kind === 'hold' ? each.expiresAt : []));
      yield* this.#runUntil(Math.max(this.#simulation.now, ...expiries.filter(Number.isFinite)));
    }
  }

  #secondOf(time: number): number {
    return (time - this.#origin) / 1000;
  }

  /** A job that the cluster has runs for as long as is likely. With nothing to go on, it never ends. */
  #adopt(key: string, workload: Workload): void {
    if (!holdsQuota(workload) && !wantsQuota(workload)) return;
    const at = runningSince(workload);
    const runTime = this.#runTimes.of(workload, Math.max(0, this.#origin - (at ?? Infinity)));
    const job = traceJobOf(workload, this.#simulation.core.catalog, {
      submit: this.#secondOf(Date.parse(workload.metadata.creationTimestamp ?? '') || this.#origin),
      duration: Math.min(runTime?.quantile(0.5) ?? Infinity, timeLimitMs(workload)) / 1000,
    });
    const record = { job, evictions: 0, runs: [] };
    this.#ofCluster.push(record);
    this.#live.set(key, record);
    if (at !== undefined) this.#record({ kind: 'Admitted', workload: key, at, object: workload });
  }

  #submit(record: JobRecord): string {
    const { job } = record;
    const { workloads, now } = this.#simulation;
    let { name } = job;
    while (workloads.has(keyOf({ namespace: job.namespace, name }))) name += `-${this.#submitted}`;
    const object = this.#submissions.workloadOf(job, name, now);
    const key = keyOf(object.metadata);
    this.#live.set(key, record);
    this.#submitted++;
    this.#busyUntil = Math.max(this.#busyUntil, now);
    this.#simulation.apply({ kind: 'Workload', key, object });
    return key;
  }

  #record(transition: Transition): void {
    const { kind, workload: key, at, object } = transition;
    const record = this.#live.get(key);
    if (!record) return;
    const isFirst = record.start === undefined;
    noteTransition(record, transition, this.#secondOf(at), this.#simulation.unboundOf(key));
    if (openRunOf(record)?.isWhole) {
      const end = at + runTimeOf(record.job);
      if (end < Infinity || isFirst) this.#busyUntil = Math.max(this.#busyUntil, end < Infinity ? end : at);
    }
    if (kind !== 'Finished') return;
    this.#live.delete(key);
    if (record.job.line > 0) this.#ended++;
    if (this.#options.estimates) this.#runTimes.learn(object);
  }

  /** Jobs that are submitted at one time share a forecast. It knows the jobs that have ended, and no other's duration. */
  *#estimate(keys: readonly string[], records: readonly JobRecord[]): Steps {
    const { estimates: isAsked, forecaster = forecast, timing } = this.#options;
    const { now, core } = this.#simulation;
    const waiting = new Map<string, JobRecord>();
    for (const [index, record] of records.entries()) {
      if (typeof isAsked === 'function' && !isAsked(record.job)) continue;
      const start = record.runs[0]?.from;
      if (start === undefined) waiting.set(keys[index] as string, record);
      else record.estimate = { kind: 'starts', start, earliest: start, latest: start, basis: 'now', waitsFor: [] };
    }
    if (waiting.size === 0) return;
    const estimates = yield* forecaster(core.snapshot(), this.#runTimes, { now, wanted: [...waiting.keys()], timing });
    for (const [key, record] of waiting) {
      const estimate = estimates.get(key);
      if (estimate) record.estimate = inSeconds(estimate, (time) => this.#secondOf(time));
    }
  }

  #whyNot(key: string, { job, runs }: JobRecord): string {
    const last = runs.at(-1);
    if (last && !last.isWhole)
      return `it was admitted on quota alone, and ${last.pods} of its ${job.pods} pods found a node`;
    const { core, workloads } = this.#simulation;
    const workload = workloads.get(key) as Workload;
    if (holdsQuota(workload)) return 'it has quota, but no admission check answers in a simulation';
    return core.factsOf(key).wait?.message ?? conditionOf(workload, 'QuotaReserved')?.message ?? 'it is not queued';
  }
}

function runTimeOf(job: TraceJob | undefined): number {
  return job ? Math.round(1000 * Math.min(job.duration, job.limit ?? Infinity)) : Infinity;
}

function admitsOnQuotaAlone({ policy, events }: Snapshot): boolean {
  return (
    policy.fit === 'advise' ||
    events.some(
      (event) => event.kind === 'ResourceFlavor' && event.object?.metadata.annotations?.[FIT_MODE] === 'advise',
    )
  );
}

/** The estimates that jobs of a trace would have been given on submission, beside two rules of thumb. */
import { timeLimitMs } from '../../../src/admission/index.ts';
import type { Workload } from '../../../src/api/kueue/index.ts';
import { type Estimate, forecast } from '../../../src/sim/forecast/forecast.ts';
import { type RunTime, RunTimes } from '../../../src/sim/forecast/run-times.ts';
import { type JobRecord, replay, type TraceJob } from '../../../src/sim/replay/replay.ts';
import { resultOf, TIMING } from '../../model/forecasts.ts';
import { clusterFor, replayed, type Setup } from '../replay/itp.ts';
import { percentile } from '../statistics.ts';

const DAY = 86_400;

/** Shares are of the sampled jobs, and times in seconds. A job without a `start` is a miss, with an endless error. */
export interface Accuracy {
  jobs: number;
  /** The share of all jobs that waited at all, and how many waited over a minute. */
  waiting: number;
  judged: number;
  sampled: number;
  medianWait: number;
  withStart: number;
  inRange: number;
  /** In a range that has no end, and after the end of their range. */
  openEnded: number;
  tooLate: number;
  withinTwo: number;
  error: number;
  limitsError: number;
  rateError: number;
  /** Medians, of the range's length and of that over the wait that followed. */
  width: number;
  relativeWidth: number;
}

/** Every job runs until its limit. One without has the longest run of its namespace, rounded up to a day. */
class Limits extends RunTimes {
  readonly #assumed = new Map<string | undefined, number>();

  constructor(jobs: readonly TraceJob[]) {
    super();
    for (const { namespace, duration } of jobs)
      this.#assumed.set(namespace, Math.max(this.#assumed.get(namespace) ?? 0, 1000 * DAY * Math.ceil(duration / DAY)));
  }

  override of(workload: Workload): RunTime {
    const limit = Math.min(timeLimitMs(workload), this.#assumed.get(workload.metadata.namespace) ?? Infinity);
    return { basis: 'limit', isExact: true, quantile: () => limit };
  }
}

const waitOf = ({ job, start = Infinity }: JobRecord): number => start - job.submit;
const median = (values: number[]): number => percentile(values, 50);

/** The sample is evenly spaced among the jobs that waited over a minute, which a first replay finds. */
export function accuracy(jobs: readonly TraceJob[], setup: Setup, samples: number): Accuracy {
  const cluster = clusterFor(jobs, setup);
  const all = replayed(cluster, jobs);
  const judged = all.filter((record) => waitOf(record) > 60 && record.start !== undefined);
  const step = Math.max(1, judged.length / samples);
  const chosen = new Set(judged.filter((_, index) => index % step < 1).map(({ job }) => job));
  const limits = new Limits(jobs);
  const byLimits = new Map<string, number>();
  const forecaster: typeof forecast = function* (snapshot, runTimes, options) {
    for (const [key, estimate] of yield* forecast(snapshot, limits, { ...options, horizonMs: 1000 * 365 * DAY })) {
      const time = estimate.kind === 'starts' ? estimate.start : estimate.kind === 'later' ? estimate.after : Infinity;
      byLimits.set(key, (time - options.now) / 1000);
    }
    return yield* forecast(snapshot, runTimes, options);
  };
  const options = { now: cluster.now, timing: TIMING, estimates: (job: TraceJob) => chosen.has(job), forecaster };
  const sample = resultOf(replay(cluster.snapshot, jobs, options)).filter(({ job }) => chosen.has(job)) as JobRecord[];
  const rows = sample.map((record) => ({ wait: waitOf(record), ...waitsOf(record.estimate, record.job.submit) }));
  const share = (holds: (row: (typeof rows)[number]) => boolean): number => rows.filter(holds).length / rows.length;
  const errorOf = (guess: (record: JobRecord) => number): number =>
    median(sample.map((record) => Math.abs(guess(record) - waitOf(record))));
  return {
    jobs: jobs.length,
    waiting: all.filter((record) => waitOf(record) > 0).length / all.length,
    judged: judged.length,
    sampled: rows.length,
    medianWait: median(rows.map(({ wait }) => wait)),
    withStart: share(({ start }) => start < Infinity),
    inRange: share(({ wait, earliest, latest }) => earliest <= wait && wait <= latest),
    openEnded: share(({ wait, earliest, latest }) => earliest <= wait && latest === Infinity),
    tooLate: share(({ wait, latest }) => wait > latest),
    withinTwo: share(({ wait, start }) => start <= 2 * wait && wait <= 2 * start),
    error: median(rows.map(({ wait, start }) => Math.abs(start - wait))),
    limitsError: errorOf(({ job }) => byLimits.get(`${job.namespace}/${job.name}`) ?? Infinity),
    rateError: Math.min(...[3600, 6 * 3600, DAY].map((window) => errorOf((record) => byRate(record, all, window)))),
    width: median(rows.map(({ earliest, latest }) => (latest < Infinity ? latest - earliest : Infinity))),
    relativeWidth: median(
      rows.map(({ wait, earliest, latest }) => (latest < Infinity ? (latest - earliest) / wait : Infinity)),
    ),
  };
}

function waitsOf(estimate: Estimate | undefined, submit: number): Record<'start' | 'earliest' | 'latest', number> {
  if (estimate?.kind !== 'starts') return { start: Infinity, earliest: Infinity, latest: Infinity };
  const { start, earliest, latest = Infinity } = estimate;
  return { start: start - submit, earliest: earliest - submit, latest: latest - submit };
}

/** Its position in its ClusterQueue, over the rate at which that has admitted jobs within the window. */
function byRate({ job: { submit, line }, clusterQueue }: JobRecord, all: readonly JobRecord[], window: number): number {
  let [position, admitted] = [0, 0];
  for (const { job, start = Infinity, clusterQueue: queue } of all) {
    if (queue !== clusterQueue || job.line > line) continue;
    if (start > submit) position++;
    else if (start > submit - window) admitted++;
  }
  return (position * window) / Math.max(1, admitted);
}

/** When the Workloads that a command is asked about should start. One forecast serves them all. */
import type { Core } from '../../admission/index.ts';
import { STATE } from '../../admission/state/state.ts';
import { EXPECTED_DURATION } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { timestamp } from '../../api/meta.ts';
import { holdsQuota, is } from '../../api/workload-state.ts';
import { resultOf } from '../../fit/model/task.ts';
import { type Estimate, type ForecastOptions, forecast } from '../../sim/forecast/forecast.ts';
import { RunTimes, runningSince } from '../../sim/forecast/run-times.ts';
import { type Access, isWhole } from '../access.ts';
import type { Explanation, Outlook } from '../explanation.ts';
import { type JobRef, jobOf } from '../job-ref.ts';
import { publishedStart, startOf } from '../start-estimate.ts';

/** A forecast that got no further than this has nothing to tell. */
const LEAST_BOUND_MS = 60_000;
const UNSTARTED: readonly Outlook[] = ['Starts', 'Preempts', 'Waits'];
const UNPUBLISHED =
  'you may not see the whole cluster, and the controller has published none. It does for the first jobs of each queue, ' +
  `if those in their way have a time limit, the annotation ${EXPECTED_DURATION} or finished jobs of the same owner`;

export type Timing = ForecastOptions['timing'];
export type Start = Pick<Explanation, 'estimate' | 'noEstimate'>;

export class Estimator {
  readonly #core: Core;
  readonly #isWhole: boolean;
  readonly #timing: Timing;
  readonly #now: number;
  readonly #runTimes = new RunTimes();

  /** `workloads` are all that can be seen. Run times are learnt from the finished ones. */
  constructor(core: Core, access: Access, workloads: Iterable<Workload>, timing: Timing, now: number) {
    this.#core = core;
    this.#isWhole = isWhole(access);
    this.#timing = timing;
    this.#now = now;
    for (const workload of workloads) if (is(workload, 'Finished')) this.#runTimes.learn(workload);
  }

  /** Whether some Workload that holds quota has a run time. Without one, no forecast gives a time but the present. */
  get hasRunTimes(): boolean {
    return this.#core[STATE].workloads
      .values()
      .some(({ reservation, workload }) => reservation && this.#runTimes.of(workload, 0));
  }

  /** When a Workload that holds quota should end. A partial view gives no times. */
  readonly endOf = (workload: Workload): number | undefined => {
    if (!this.#isWhole) return undefined;
    if (holdsQuota(workload)) return this.#runTimes.expectedEnd(workload, this.#now)?.at;
    // Only the command's own core has admitted it so far.
    const runTime = this.#runTimes.of(workload);
    return runTime && this.#now + runTime.quantile(0.5);
  };

  /** By Workload key. Those that have started, or never will, are left out. */
  startsOf(outlooks: ReadonlyMap<string, Outlook>): Map<string, Start> {
    const { workloads } = this.#core[STATE];
    const starts = new Map<string, Start>();
    const wanted: string[] = [];
    for (const [key, outlook] of outlooks) {
      const info = workloads.get(key);
      if (!info || !UNSTARTED.includes(outlook) || runningSince(info.workload) !== undefined) continue;
      if (!this.#isWhole) starts.set(key, publishedFor(info.workload, this.#now));
      else if (outlook === 'Starts' && info.reservation?.isAdmitted) starts.set(key, { estimate: this.#startNow() });
      else wanted.push(key);
    }
    for (const [key, estimate] of this.#forecast(wanted)) starts.set(key, this.#startFrom(key, estimate));
    return starts;
  }

  #startNow(): Start['estimate'] {
    const now = this.#now;
    return startOf({ kind: 'starts', start: now, earliest: now, latest: now, basis: 'now' });
  }

  #forecast(wanted: readonly string[]): Map<string, Estimate> {
    if (wanted.length === 0) return new Map();
    const options = { now: this.#now, wanted, timing: this.#timing };
    return resultOf(forecast(this.#core.snapshot(), this.#runTimes, options));
  }

  /** The controller may have a time where this has none, since it remembers finished jobs that have been deleted. */
  #startFrom(key: string, estimate: Estimate): Start {
    if (estimate.kind === 'starts')
      return { estimate: { ...startOf(estimate), waitsFor: this.#jobsOf(estimate.waitsFor) } };
    const workload = this.#core[STATE].workloads.get(key)?.workload;
    const isDefinite = estimate.kind === 'unknown' && estimate.lacking.length === 0;
    const published = workload && !isDefinite ? publishedStart(workload, this.#now) : undefined;
    if (published?.start) return { estimate: published };
    if (estimate.kind === 'later' && estimate.after > this.#now + LEAST_BOUND_MS)
      return { estimate: startOf(estimate) };
    if (published) return { estimate: published };
    if (estimate.kind === 'later')
      return { noEstimate: { why: 'the forecast reached its limit of work', lacking: [] } };
    const { why, lacking, reservedAt = 0 } = estimate;
    const quotaAt = reservedAt > this.#now ? timestamp(reservedAt) : undefined;
    return { noEstimate: { why, lacking: this.#jobsOf(lacking), quotaAt } };
  }

  #jobsOf(keys: readonly string[]): JobRef[] {
    const { workloads } = this.#core[STATE];
    return keys.flatMap((key) => workloads.get(key) ?? []).map(({ workload }) => jobOf(workload));
  }
}

function publishedFor(workload: Workload, now: number): Start {
  const estimate = publishedStart(workload, now);
  return estimate ? { estimate } : { noEstimate: { why: UNPUBLISHED, lacking: [] } };
}

/**
 * When waiting Workloads should start. The real core is forked and run ahead, once if the run times are exact, and else
 * once for each scenario that the budget allows. The middle of their starts is the estimate, and the extremes its range.
 */
import { type Snapshot, WORK_PER_MS } from '../../admission/index.ts';
import { Arrivals } from './arrivals.ts';
import { type Estimate, weakest } from './estimate.ts';
import { type Question, Run } from './run.ts';
import type { RunTimes } from './run-times.ts';
import { MIDDLE, ORDER, SLOWEST, SOONEST } from './scenarios.ts';

export type { Basis, Estimate } from './estimate.ts';

export const HORIZON_MS = 14 * 24 * 3_600_000;
export const FORECAST_WORK = 3500 * WORK_PER_MS;

/** Of the budget, where more runs are to follow. A start with an open range is worth more than three runs that reach none. */
const FIRST_RUN_SHARE = 0.6;

export interface ForecastOptions extends Pick<Question, 'now' | 'timing'> {
  /** The keys of Workloads. A run stops once they have all started. */
  readonly wanted: readonly string[];
  readonly horizonMs?: number;
  /** For all runs together, in the units of `Core.work`. Forking is counted, but never cut short. */
  readonly maxWork?: number;
}

/** It yields to offer a pause, and never touches the core that the snapshot came from. */
export function* forecast(
  snapshot: Snapshot,
  runTimes: RunTimes,
  { now, wanted, timing, horizonMs = HORIZON_MS, maxWork = FORECAST_WORK }: ForecastOptions,
): Generator<undefined, Map<string, Estimate>> {
  if (wanted.length === 0) return new Map();
  const arrivals = yield* Arrivals.like(snapshot, runTimes, now);
  const question = { snapshot, runTimes, arrivals, now, until: now + horizonMs, timing };
  const first = new Run(question, MIDDLE);
  yield* first.ahead(wanted, maxWork, FIRST_RUN_SHARE * maxWork);
  const { estimates, isSampled, isBounded, work: cost } = first;
  const open = wanted.filter((key) => dependsOnRunTimes(estimates.get(key) as Estimate, now));
  const scenarios = isSampled ? ORDER.slice(1) : isBounded ? [SOONEST] : [];
  const others: Map<string, Estimate>[] = [];
  let left = maxWork - cost;
  for (const scenario of open.length > 0 ? scenarios : []) {
    // Scenarios come in pairs, one on each side of the middle.
    const isPaired = others.length % 2 === 1;
    if (others.length >= 2 && !isPaired && left < 3 * cost) break;
    if (scenario === SLOWEST && left < cost) break;
    const run = new Run(question, scenario);
    const allowed = isPaired ? Math.max(cost, Math.min(left, maxWork / 2)) : Math.max(left / 2, Math.min(left, cost));
    yield* run.ahead(open, allowed, allowed);
    left -= run.work;
    others.push(run.estimates);
  }
  for (const key of others.length > 0 ? open : []) {
    const [soonest, ...rest] = others.map((each) => each.get(key) as Estimate);
    const estimate = combine(estimates.get(key) as Estimate, soonest as Estimate, rest, question.until);
    const isOpen = isSampled && rest.length === 0 && estimate.kind === 'starts' && !isExact(estimate);
    estimates.set(key, isOpen ? { ...estimate, latest: undefined } : estimate);
    yield;
  }
  return estimates;
}

/** Whether no guess has moved it, whatever was guessed for other jobs. */
function isExact({ basis, earliest, start }: Extract<Estimate, { kind: 'starts' }>): boolean {
  return basis === 'expected-duration' && earliest === start;
}

function dependsOnRunTimes(estimate: Estimate, now: number): boolean {
  if (estimate.kind === 'unknown') return estimate.lacking.length > 0;
  return estimate.kind === 'later' || estimate.start > now;
}

function combine(middle: Estimate, soonest: Estimate, rest: readonly Estimate[], until: number): Estimate {
  const all = [middle, soonest, ...rest];
  const starts = all.filter((each) => each.kind === 'starts').sort((a, b) => a.start - b.start);
  // Of two runs, the second only bounds the first. So does a soonest run that the budget has cut short.
  const isBound = rest.length === 0 || soonest.kind === 'later';
  const median = isBound ? middle : starts[all.length >> 1];
  if (median?.kind === 'starts') {
    const earliest = Math.min(starts[0]?.start ?? Infinity, soonest.kind === 'later' ? soonest.after : Infinity);
    const isClosed = rest.every(({ kind }) => kind === 'starts') && middle.kind === 'starts';
    return { ...median, earliest, latest: isClosed ? starts.at(-1)?.start : undefined };
  }
  // The jobs that lack a run time are not what keeps it waiting if it still waits when they have all ended.
  if (soonest.kind === 'unknown' && soonest.lacking.length === 0) return soonest;
  const unknown = [middle, ...rest].find(({ kind }) => kind === 'unknown');
  if (unknown && (soonest.kind !== 'later' || soonest.after < until)) return unknown;
  const later = all.filter(isLater);
  // The soonest run is only a bound, and would make every such answer "later than now".
  const after = Math.min(...[middle, ...rest].map((each) => notBefore(each) ?? until));
  return { kind: 'later', after, basis: weakest(later.map(({ basis }) => basis)) };
}

function isLater(estimate: Estimate): estimate is Extract<Estimate, { kind: 'later' }> {
  return estimate.kind === 'later';
}

function notBefore(estimate: Estimate): number | undefined {
  if (estimate.kind === 'unknown') return undefined;
  return estimate.kind === 'starts' ? estimate.start : estimate.after;
}

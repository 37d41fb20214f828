/** Forecasts of a world, and what then happens in it, with its pods. */
import { expectedDurationMs } from '../../src/api/expected-duration.ts';
import { EXPECTED_DURATION, TIME_LIMIT } from '../../src/api/keys.ts';
import { keyOf, timestamp } from '../../src/api/meta.ts';
import { forecast } from '../../src/sim/forecast/forecast.ts';
import { RunTimes, runningSince } from '../../src/sim/forecast/run-times.ts';
import { GPU, merge, workload } from '../harness/builders.ts';
import { build, play } from './scenarios.ts';

export const TIMING = { raceTimeoutMs: 30_000, roomGraceMs: 60_000, scaleUpGraceMs: 20_000 };
const HORIZON_MS = 2 * 3_600_000;

export const MINUTE = 60_000;

let serial = 0;

/** A Workload that ran this many minutes, and ended after all that were made before it. */
export function finished(minutes, options = {}) {
  const end = Date.parse('2029-01-01T00:00:00Z') + ++serial * MINUTE;
  const condition = (type, at) => ({ type, status: 'True', lastTransitionTime: timestamp(at) });
  return merge(workload(options), {
    metadata: { uid: `finished-${serial}` },
    status: {
      admission: { podSetAssignments: [{ resourceUsage: options.gpu ? { [GPU]: options.gpu } : {} }] },
      conditions: [condition('Admitted', end - minutes * MINUTE), condition('Finished', end)],
    },
  });
}

export function learnt(workloads) {
  const runTimes = new RunTimes();
  for (const each of workloads) runTimes.learn(each);
  return runTimes;
}

export function forecastOf(world, wanted, { runTimes = new RunTimes(), ...options } = {}) {
  return resultOf(forecast(world.core.snapshot(), runTimes, { now: world.now, wanted, timing: TIMING, ...options }));
}

export function resultOf(steps) {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** With exact run times: by waiting Workload, its range as forecast and as it came: three times each, or none if it does not start. */
export function forecastAndTruth(scenario) {
  const world = build({ ...scenario, slowStops: false });
  for (const [index, each] of scenario.events.entries()) {
    if (each.do !== 'finish' && each.do !== 'restart') play(world, each, index, scenario.queues.length);
    const submitted = world.workload(`w${index}`);
    if (!submitted) continue;
    const seconds = 45 + ((index * 37) % 150);
    // A job with a limit may backfill.
    const limit = index % 4 > 0 && { [TIME_LIMIT]: `${seconds + 1}` };
    world.put(merge(submitted, { metadata: { annotations: { [EXPECTED_DURATION]: `${seconds}s`, ...limit } } }));
  }
  finishDue(world.settle());
  const waiting = world
    .settle()
    .all('Workload')
    .filter((each) => runningSince(each) === undefined);
  const wanted = waiting.map(({ metadata }) => keyOf(metadata));
  const estimates = forecastOf(world, wanted, { horizonMs: HORIZON_MS });
  const before = world.decisions.length;
  const starts = runOn(world);
  const rangeOf = ({ kind, earliest, start, latest }) => (kind === 'starts' ? [earliest, start, latest] : []);
  return {
    forecast: Object.fromEntries(wanted.map((key) => [key, rangeOf(estimates.get(key))])),
    truth: Object.fromEntries(wanted.map((key) => [key, starts.has(key) ? Array(3).fill(starts.get(key)) : []])),
    decisions: world.decisions.slice(before).map(({ kind }) => kind),
  };
}

function runOn(world) {
  const starts = new Map();
  for (const until = world.now + HORIZON_MS; world.now <= until; finishDue(world)) {
    for (const each of world.settle().all('Workload'))
      if (runningSince(each) !== undefined && !starts.has(keyOf(each.metadata)))
        starts.set(keyOf(each.metadata), world.now);
    world.now = Math.min(world.core.dueAt, ...world.all('Workload').map(endOf), until + 1);
  }
  return starts;
}

function endOf(each) {
  return (runningSince(each) ?? Infinity) + expectedDurationMs(each);
}

function finishDue(world) {
  for (const each of world.all('Workload'))
    if (endOf(each) <= world.now) world.remove('Workload', keyOf(each.metadata));
}

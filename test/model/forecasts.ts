/** Forecasts with exact run times, beside what then happens in the same world, with its pods. */
import { EXPECTED_DURATION, TIME_LIMIT } from '../../src/api/keys.ts';
import { keyOf } from '../../src/api/meta.ts';
import { forecast } from '../../src/sim/forecast/forecast.ts';
import { RunTimes, runningSince } from '../../src/sim/forecast/run-times.ts';
import { build, play } from './scenarios.ts';

export const TIMING = { raceTimeoutMs: 30_000, roomGraceMs: 60_000, scaleUpGraceMs: 20_000 };
const HORIZON_MS = 2 * 3_600_000;

export function resultOf(steps) {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** By waiting Workload, its range as forecast and as it came: three times each, or none if it does not start. */
export function forecastAndTruth(scenario) {
  const world = build({ ...scenario, slowStops: false });
  for (const [index, each] of scenario.events.entries())
    if (each.do !== 'finish' && each.do !== 'restart') play(world, each, index, scenario.queues.length);
  const seconds = new Map();
  for (const [index, each] of world.settle().all('Workload').entries()) {
    const length = (world.now - (runningSince(each) ?? world.now)) / 1000 + 5 + ((index * 37) % 90);
    // A job with a limit may backfill.
    const annotations = { [EXPECTED_DURATION]: `${length}s`, ...(index % 4 > 0 && { [TIME_LIMIT]: `${length + 1}` }) };
    seconds.set(each.metadata.name, length);
    world.put({ ...each, metadata: { ...each.metadata, annotations } });
  }
  const waiting = world.settle().all('Workload').filter((each) => runningSince(each) === undefined);
  const wanted = waiting.map(({ metadata }) => keyOf(metadata));
  const options = { now: world.now, wanted, timing: TIMING, horizonMs: HORIZON_MS };
  const estimates = resultOf(forecast(world.core.snapshot(), new RunTimes(), options));
  const before = world.decisions.length;
  const starts = runOn(world, seconds);
  const rangeOf = ({ kind, earliest, start, latest }) => (kind === 'starts' ? [earliest, start, latest] : []);
  return {
    forecast: Object.fromEntries(wanted.map((key) => [key, rangeOf(estimates.get(key))])),
    truth: Object.fromEntries(wanted.map((key) => [key, starts.has(key) ? Array(3).fill(starts.get(key)) : []])),
    decisions: world.decisions.slice(before).map(({ kind }) => kind),
  };
}

function runOn(world, seconds) {
  const starts = new Map();
  const reconcile = world.reconcile.bind(world);
  world.reconcile = (key) => {
    reconcile(key);
    const written = world.objects.get(`Workload/${key}`);
    if (written && runningSince(written) !== undefined && !starts.has(key)) starts.set(key, world.now);
  };
  const endOf = (each) => (runningSince(each) ?? Infinity) + 1000 * seconds.get(each.metadata.name);
  for (const until = world.now + HORIZON_MS; ; world.settle()) {
    world.now = Math.min(world.core.dueAt, ...world.all('Workload').map(endOf));
    if (world.now > until) return starts;
    for (const each of world.all('Workload')) if (endOf(each) <= world.now) world.remove('Workload', keyOf(each.metadata));
  }
}

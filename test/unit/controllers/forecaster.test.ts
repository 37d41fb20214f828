import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { keyOf } from '../../../src/api/meta.ts';
import type { Context } from '../../../src/controllers/context.ts';
import { Forecaster } from '../../../src/controllers/forecasts/forecaster.ts';
import { World } from '../../model/world.ts';

const MINUTE = 60_000;
const lasting = (duration) => ({ cpu: 4, annotations: { 'berth.dev/expected-duration': duration } });

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** One job runs for an hour, and twelve wait that take ten minutes each. */
async function leader() {
  const world = new World().nodes(1, { cpu: 4 }).queue({ cpu: 4 }).submit('running', lasting('1h'));
  const began = world.now;
  for (let i = 1; i <= 12; i++) world.submit(`job-${i}`, lasting('10m'));
  vi.setSystemTime(world.now);
  const workloads = {
    get: (key) => world.objects.get(`Workload/${key}`),
    values: () => world.all('Workload').values(),
    onChange: vi.fn(),
  };
  const [forecasted, error, isIdle] = [vi.fn(), vi.fn(), vi.fn(() => true)];
  const settings = { publishesEstimates: true, raceTimeoutMs: MINUTE, roomGraceMs: MINUTE, scaleUpGraceMs: MINUTE };
  const parts = { core: world.core, caches: { workloads }, metrics: { forecasted }, log: { error }, settings };
  const term = new AbortController();
  onTestFinished(() => term.abort());
  const forecaster = new Forecaster({ ...parts, now: Date.now } as unknown as Context, isIdle, () => {}, term.signal);
  await forecaster.start();
  const minuteOf = (name) => {
    const estimate = forecaster.estimateOf(keyOf({ namespace: 'default', name }));
    return typeof estimate === 'object' && estimate.kind === 'starts' ? (estimate.start - began) / MINUTE : estimate;
  };
  const submit = (name, options) => {
    world.submit(name, options);
    workloads.onChange.mock.calls[0]?.[0](world.workload(name), undefined);
  };
  return { world, term, forecasted, error, isIdle, minuteOf, submit, pass: vi.advanceTimersByTimeAsync };
}

test('the first ten of a queue get estimates, and one that is pushed back loses its own', async () => {
  const { minuteOf, submit, pass } = await leader();
  expect(minuteOf('job-1')).toBeUndefined();
  await pass(5000);
  expect(['job-1', 'job-10', 'job-11'].map(minuteOf)).toEqual([60, 150, 'none']);
  submit('urgent', { ...lasting('5m'), priority: 1 });
  await pass(5000);
  expect(['urgent', 'job-1', 'job-10'].map(minuteOf)).toEqual([60, 65, 'none']);
});

test('nothing is computed while the scheduler has work', async () => {
  const { isIdle, forecasted, minuteOf, pass } = await leader();
  isIdle.mockReturnValue(false);
  await pass(MINUTE);
  expect(forecasted).not.toHaveBeenCalled();
  isIdle.mockReturnValue(true);
  await pass(5000);
  expect(minuteOf('job-1')).toBe(60);
});

test('at rest a forecast is redone only once it is outlived, and not after the term', async () => {
  const { term, forecasted, minuteOf, pass } = await leader();
  await pass(59 * MINUTE);
  expect(forecasted).toHaveBeenCalledOnce();
  await pass(2 * MINUTE);
  expect(minuteOf('job-1')).toBeGreaterThan(61);
  term.abort();
  expect(vi.getTimerCount()).toBe(0);
});

test('a throw withdraws the estimates, and the next change brings them back', async () => {
  const { world, error, minuteOf, submit, pass } = await leader();
  await pass(5000);
  vi.spyOn(world.core, 'snapshot').mockImplementationOnce(() => {
    throw new Error('broken');
  });
  submit('one', lasting('1m'));
  await pass(5000);
  expect([minuteOf('job-1'), error.mock.calls.length]).toEqual(['none', 1]);
  submit('two', lasting('1m'));
  await pass(2 * MINUTE);
  expect(minuteOf('job-1')).toBe(60);
});

import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { EXPECTED_DURATION, TIME_LIMIT, USER } from '../../../src/api/keys.ts';
import { stemOf } from '../../../src/sim/forecast/owners.ts';
import { RunTimes } from '../../../src/sim/forecast/run-times.ts';
import { SCENARIOS, SLOWEST, shareIn } from '../../../src/sim/forecast/scenarios.ts';
import { Interner } from '../../../src/watch/interner.ts';
import { projectWorkload } from '../../../src/watch/projections.ts';
import { merge, workload } from '../../harness/builders.ts';
import { finished, learnt, MINUTE } from '../../model/forecasts.ts';

const minutes = (runTimes, options, { share = 0.5, age = 0 } = {}) =>
  runTimes.of(workload(options), age * MINUTE).quantile(share) / MINUTE;
const times = (count, length, options) => Array.from({ length: count }, () => finished(length, options));
const by = (user) => ({ annotations: { [USER]: user } });

test('the annotation comes before history, history before the limit, and nothing is invented', () => {
  const runTimes = learnt(times(10, 20));
  const limit = { [TIME_LIMIT]: '3600' };
  const basisOf = (from, annotations) => from.of(workload({ annotations }))?.basis;
  expect(basisOf(runTimes, { ...limit, [EXPECTED_DURATION]: '5m' })).toBe('expected-duration');
  expect(basisOf(runTimes, { ...limit, [EXPECTED_DURATION]: 'soon' })).toBe('history');
  expect(basisOf(new RunTimes(), limit)).toBe('limit');
  expect(basisOf(new RunTimes(), {})).toBeUndefined();
});

test('quantiles rise, lie past the age, and never pass the limit', async () => {
  const [length, share] = [fc.integer({ min: 1, max: 500 }), fc.double({ min: 0, max: 0.999, noNaN: true })];
  const expected = fc.option(
    length.map((it) => `${it}m`),
    { nil: undefined },
  );
  await fc.assert(
    fc.property(fc.array(length), expected, length, fc.nat(600), share, share, (past, word, limit, age, a, b) => {
      const annotations = { [TIME_LIMIT]: String(60 * limit), [EXPECTED_DURATION]: word };
      const runTime = learnt(past.map((it) => finished(it))).of(workload({ annotations }), age * MINUTE);
      const [low, high] = [Math.min(a, b), Math.max(a, b)].map((it) => runTime.quantile(it) / MINUTE);
      expect(low).toBeGreaterThanOrEqual(Math.min(age, limit));
      expect(high).toBeGreaterThanOrEqual(low);
      expect(high).toBeLessThanOrEqual(limit);
    }),
    { seed: 1 },
  );
});

test('a job that has outlived the short ones is like the long ones', () => {
  const runTimes = learnt([...times(5, 300), ...times(20, 10)]);
  expect(minutes(runTimes, {})).toBe(10);
  expect(minutes(runTimes, {}, { age: 11 })).toBe(300);
  expect(minutes(runTimes, {}, { age: 1000 })).toBeCloseTo(2010, 0);
});

test('an expected duration that has been outlived is raised, the more the longer', () => {
  const job = { annotations: { [EXPECTED_DURATION]: '100m' } };
  expect([50, 101, 300].map((age) => minutes(new RunTimes(), job, { age }))).toEqual([100, 112, 510]);
});

test.each([
  ['user', by('ann'), by('bob')],
  ['name', { name: 'eval-7' }, { name: 'train-7' }],
  ['size', { gpu: 1 }, { gpu: 8 }],
  ['LocalQueue', { queue: 'short' }, { queue: 'long' }],
])('jobs are told apart by their %s', (_, short, long) => {
  const runTimes = learnt([...times(10, 5, short), ...times(10, 200, long)]);
  expect([minutes(runTimes, short), minutes(runTimes, long)]).toEqual([5, 200]);
});

test("a new user is like the queue's others, but not like another namespace's, and a server is like nobody", () => {
  const runTimes = learnt(times(10, 5, by('ann')));
  expect(minutes(runTimes, by('bob'))).toBe(5);
  expect(runTimes.of(workload({ ...by('ann'), namespace: 'other' }))).toBeUndefined();
  const ownerReferences = [{ kind: 'StatefulSet', name: 'db' }];
  expect(runTimes.of(merge(workload(), { metadata: { ownerReferences } }))).toBeUndefined();
});

test('a finished Workload, which the cache keeps without its containers, still shows its size', () => {
  const cached = (each) => projectWorkload(each, new Interner());
  const runTimes = learnt([...times(10, 5, { gpu: 1 }), ...times(10, 200, { gpu: 8 })].map(cached));
  expect(minutes(runTimes, { gpu: 1 })).toBe(5);
});

test('recent jobs count most, in whatever order and however often they are told', () => {
  const past = [...times(20, 100), ...times(20, 10)];
  const quantiles = (list) => [0.1, 0.5, 0.7, 0.9, 0.99].map((share) => minutes(learnt(list), {}, { share }));
  expect(quantiles(past).slice(0, 3)).toEqual([10, 10, 10]);
  expect(quantiles([...past.toReversed(), ...past.slice(0, 20)])).toEqual(quantiles(past));
});

test('a Workload that never ran, or ended while evicted, teaches nothing', () => {
  const { status, ...rest } = finished(5);
  const [admitted, end] = status.conditions;
  const having = (...conditions) => ({ ...rest, status: { conditions } });
  const runTimes = learnt([having(end), having(admitted), having(admitted, end, { ...end, type: 'Evicted' })]);
  expect(runTimes.of(workload())).toBeUndefined();
});

test('the owners that were heard of least recently are forgotten', () => {
  const runTimes = learnt(Array.from({ length: 1500 }, (_, i) => finished(5, { queue: `q${i}` })));
  expect(['q0', 'q1499'].map((queue) => runTimes.of(workload({ queue }))?.basis)).toEqual([undefined, 'history']);
});

test.each([
  ['train-42-x7k2p', 'train'],
  ['nightly-29384756', 'nightly'],
  ['sweep-3fa9c01e-run12', 'sweep-run'],
  ['bert-large', 'bert-large'],
])('the stem of %s is %s', (name, stem) => expect(stemOf(name)).toBe(stem));

test('a job takes its run times from different parts of its distribution, and a long one in the slowest scenario', () => {
  for (const key of ['a', 'b', 'default/c']) {
    const parts = Array.from({ length: SLOWEST }, (_, scenario) => Math.floor(SCENARIOS * shareIn(scenario, key)));
    expect(new Set(parts).size).toBe(SLOWEST);
    expect(shareIn(SLOWEST, key)).toBeGreaterThan(0.5);
  }
});

test("a namespace with many owners loses its own oldest history, and not another's", () => {
  const endedAt = (each, minute) => {
    const at = (time) => new Date(Date.parse(time) + minute * MINUTE).toISOString();
    const conditions = each.status.conditions.map((it) => ({ ...it, lastTransitionTime: at(it.lastTransitionTime) }));
    return { ...each, status: { ...each.status, conditions } };
  };
  const of = (i) => ({ namespace: 'zeta', ...by(`user-${i}`) });
  const flood = Array.from({ length: 1500 }, (_, i) => endedAt(finished(i === 0 ? 500 : 5, of(i)), 9000 - i));
  const runTimes = learnt([...times(20, 30, { namespace: 'alpha' }), ...flood]);
  expect(minutes(runTimes, { namespace: 'alpha' })).toBeCloseTo(30, 0);
  expect(minutes(runTimes, of(0), { share: 0.7 })).toBeGreaterThan(100);
});

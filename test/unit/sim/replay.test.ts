import { describe, expect, test } from 'vitest';
import { replay } from '../../../src/sim/replay/replay.ts';
import { admissionCheck, GPU, node, pod } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const HOUR = 3600;
const timing = { raceTimeoutMs: 30_000, roomGraceMs: 60_000, scaleUpGraceMs: 20_000 };

function job(name, submit, duration, gpus, more = {}) {
  const requests = { [GPU]: String(gpus) };
  return { name, namespace: 'default', queue: 'main', submit, duration, pods: 1, requests, line: 2, ...more };
}

/** The records, by name. */
function replayed(world, jobs, options = {}) {
  const run = replay(world.core.snapshot(), jobs, { now: world.now, timing, ...options });
  for (;;) {
    const { done, value } = run.next();
    if (done) return Object.fromEntries(value.map((record) => [record.job.name, record]));
  }
}

const times = (records) => Object.fromEntries(Object.entries(records).map(([name, r]) => [name, [r.start, r.end]]));
const cluster = (nodes, queue = {}, options = {}) =>
  new World(options).nodes(nodes, { gpu: 8 }).queue({ gpu: 8 * nodes, ...queue });

test('jobs of one second start in the order of the trace, and times keep their fractions', () => {
  const jobs = [job('late', 20, 1, 8), ...['z', 'm', 'a'].map((name) => job(name, 5.25, 10.5, 8))];
  expect(times(replayed(cluster(1), jobs))).toEqual({
    z: [5.25, 15.75],
    m: [15.75, 26.25],
    a: [26.25, 36.75],
    late: [36.75, 37.75],
  });
});

test('a job is ended at its limit, which is no eviction', () => {
  const records = replayed(cluster(1), [job('a', 0, 500, 8, { limit: 100 }), job('b', 1, 0, 8, { limit: 100 })]);
  expect(times(records)).toEqual({ a: [0, 100], b: [100, 100] });
  expect(records.a.evictions).toBe(0);
});

test('a victim starts over, and its lost run is recorded', () => {
  const world = cluster(1, { preemption: { withinClusterQueue: 'LowerPriority' } });
  const { low, high } = replayed(world, [job('low', 0, 100, 8), job('high', 30, 10, 8, { priority: 1 })]);
  expect(high).toMatchObject({ start: 30, end: 40, evictions: 0, clusterQueue: 'main' });
  expect(low).toMatchObject({ start: 0, end: 140, evictions: 1 });
  expect(low.runs).toEqual([
    { from: 0, to: 30, isWhole: true, pods: 1, isEvicted: true },
    { from: 40, to: 140, isWhole: true, pods: 1, isEvicted: false },
  ]);
});

test('jobs that can never start say why, and stop nothing', () => {
  const world = cluster(2).put(admissionCheck('slow'));
  world.queue({ name: 'checked', gpu: 8, spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'slow' }] } } });
  const { wide, lost, checked, fine } = replayed(world, [
    job('wide', 0, 10, 9),
    job('lost', 0, 10, 1, { queue: 'nowhere' }),
    job('checked', 0, 10, 1, { queue: 'checked' }),
    job('fine', 1, 10, 8),
  ]);
  expect(wide).toMatchObject({ neverBecause: expect.stringContaining(GPU), clusterQueue: 'main', runs: [] });
  expect(lost.neverBecause).toContain('nowhere');
  expect(checked.neverBecause).toMatch(/check/i);
  expect(fine).toMatchObject({ start: 1, end: 11 });
  expect(fine).not.toHaveProperty('neverBecause');
});

test('a hold lets a gang through a stream of small jobs, and a job with a short limit backfills', () => {
  const { gang, long, short } = replayed(cluster(2, { gpu: 32 }), [
    job('first', 0, HOUR, 1, { limit: HOUR }),
    job('gang', 1, 100, 8, { pods: 2 }),
    job('long', 700, 100, 1),
    job('short', 700, 100, 1, { limit: 200 }),
  ]);
  expect([short.start, gang.start, long.start]).toEqual([700, HOUR, HOUR + 100]);
});

describe('the jobs that the cluster has', () => {
  test('run for as long as they say, or until their limit, or for ever', () => {
    const world = cluster(3);
    world.submit('said', { gpu: 8, annotations: { 'berth.dev/expected-duration': '102s' } });
    world.submit('limited', { gpu: 8, spec: { maximumExecutionTimeSeconds: 201 } }).submit('endless', { gpu: 8 });
    const records = replayed(world, [job('a', 0, 500, 8), job('b', 0, 500, 8)]);
    expect(times(records)).toEqual({
      said: [-2, 100],
      limited: [-1, 200],
      endless: [0, undefined],
      a: [100, 600],
      b: [200, 700],
    });
    expect(records.endless).not.toHaveProperty('neverBecause');
  });

  test('keep their name when the trace has it too', () => {
    const world = cluster(2).submit('a', { gpu: 8 });
    expect(times(replayed(world, [job('a', 0, 10, 8), job('b', 20, 10, 8, { pods: 2 })])).b[0]).toBeUndefined();
  });

  test('end the replay by never ending, once the holds for their nodes have let the others by', () => {
    const world = cluster(2, { gpu: 32 }).submit('endless', { gpu: 1 });
    const { gang, small } = replayed(world, [job('gang', 0, 10, 8, { pods: 2 }), job('small', 300 * HOUR, 10, 8)]);
    expect(gang.neverBecause).toContain(GPU);
    expect(small.start).toBeGreaterThan(400 * HOUR);
  });
});

describe('estimates', () => {
  const past = [0, 1, 2, 3].map((i) => job(`run-${i}`, 1000 * i, 600, 8, { user: 'Ann Lee' }));
  const present = (duration) => [job('run-4', 5000, duration, 8, { user: 'Ann Lee' }), job('next', 5100, 10, 8)];

  test('come from the past alone, and change nothing', () => {
    const jobs = [...past, ...present(600)];
    const records = replayed(cluster(1), jobs, { estimates: true });
    expect(records['run-4'].estimate).toMatchObject({ start: 5000, latest: 5000, basis: 'now' });
    expect(records.next.estimate).toMatchObject({ basis: 'history', start: expect.closeTo(5600, -2) });
    expect(times(records)).toEqual(times(replayed(cluster(1), jobs)));
    const otherFuture = [...past, ...present(9000), job('urgent', 5101, 9000, 8, { priority: 1 })];
    expect(replayed(cluster(1), otherFuture, { estimates: true }).next.estimate).toEqual(records.next.estimate);
  });

  test('are not invented, and go only to the jobs that are asked about', () => {
    const records = replayed(cluster(1), present(600), { estimates: ({ name }) => name === 'next' });
    expect(records.next.estimate).toMatchObject({ kind: 'unknown', lacking: ['default/run-4'] });
    expect(records['run-4']).not.toHaveProperty('estimate');
  });
});

describe('on quota alone', () => {
  const advised = (nodes, queue = {}, config = '') => cluster(nodes, queue, { fit: 'advise', config });
  const smallThenWhole = (duration) => [job('a', 0, duration, 1), job('b', 0, duration, 1), job('whole', 10, 100, 8)];

  test('small jobs are spread, and a pod for a whole node waits for one', () => {
    expect(replayed(cluster(2), smallThenWhole(500)).whole.start).toBe(10);
    const { whole } = replayed(advised(2), smallThenWhole(500));
    expect(whole).toMatchObject({ start: 500, end: 600, evictions: 0 });
    expect(whole.runs[0]).toEqual({ from: 10, to: 500, isWhole: false, pods: 0, isEvicted: false });
  });

  test("a flavor's annotation has the same effect", () => {
    const world = cluster(2);
    const flavor = world.objects.get('ResourceFlavor/default-flavor');
    world.put({ ...flavor, metadata: { ...flavor.metadata, annotations: { 'berth.dev/fit': 'advise' } } });
    expect(replayed(world, smallThenWhole(500)).whole.start).toBe(500);
  });

  test('a gang keeps the nodes that it has until it is whole or requeued', () => {
    const { gang, small } = replayed(advised(2, { gpu: 32 }), [
      job('first', 0, 1900, 1),
      job('gang', 0, 100, 8, { pods: 2 }),
      job('small', 10, 20, 8),
    ]);
    expect(small).toMatchObject({ start: 1800, end: 1820 });
    expect(gang).toMatchObject({ start: 1900, end: 2000, evictions: 1 });
    expect(gang.runs).toEqual([
      { from: 0, to: 1800, isWhole: false, pods: 1, isEvicted: true },
      { from: 1860, to: 1900, isWhole: false, pods: 1, isEvicted: false },
      { from: 1900, to: 2000, isWhole: true, pods: 2, isEvicted: false },
    ]);
  });

  test("pods avoid taints and other people's pods", () => {
    const world = advised(2, { gpu: 32 });
    world.put(node({ name: 'tainted', gpu: 8, taints: [{ key: 'own', effect: 'NoSchedule' }] }));
    world.put(pod({ name: 'foreign', gpu: 1, spec: { nodeName: 'node-0' } }));
    expect(times(replayed(world, [job('a', 0, 10, 8), job('b', 0, 10, 8)]))).toEqual({ a: [0, 10], b: [10, 20] });
  });

  test('a job that was running keeps its node and its start', () => {
    const world = advised(1, { gpu: 16 });
    world.submit('old', { gpu: 8, annotations: { 'berth.dev/expected-duration': '100s' } });
    expect(times(replayed(world, [job('new', 0, 10, 8)]))).toEqual({ old: [0, 100], new: [100, 110] });
  });

  const deadlock = [job('first', 0, 100, 4), job('a', 1, 10, 8, { pods: 2 }), job('b', 2, 10, 4, { pods: 3 })];

  test('a deadlock is broken by the time-out, and without one it ends the replay', () => {
    const broken = replayed(advised(2, { gpu: 64 }), deadlock);
    expect(broken.b).toMatchObject({ start: 1801, evictions: 0 });
    expect(broken.a).toMatchObject({ start: 1861, evictions: 1 });
    const { a, b } = replayed(advised(2, { gpu: 64 }, 'waitForPodsReady: {timeout: 100000h}'), deadlock);
    expect(a.neverBecause).toBe('it was admitted on quota alone, and 1 of its 2 pods found a node');
    expect(b.neverBecause).toBe('it was admitted on quota alone, and 2 of its 3 pods found a node');
  });

  test('a gang that is requeued for ever ends the replay', () => {
    const { gang } = replayed(advised(2, { gpu: 64 }), [job('gang', 0, 10, 8, { pods: 3 })]);
    expect(gang).not.toHaveProperty('start');
    expect(gang.evictions).toBeGreaterThan(10);
    expect(gang.neverBecause).toContain('2 of its 3 pods');
  });
});

import { afterEach, describe, expect, test, vi } from 'vitest';
import { ADMISSION_GATED_BY, EXPECTED_DURATION, TIME_LIMIT } from '../../../src/api/keys.ts';
import { timestamp } from '../../../src/api/meta.ts';
import { Simulation } from '../../../src/sim/simulation.ts';
import { KUEUE, merge, workload } from '../../harness/builders.ts';
import { AutoscaledWorld } from '../../model/autoscaled.ts';
import { finished, forecastOf, learnt, MINUTE } from '../../model/forecasts.ts';
import { World } from '../../model/world.ts';

const lasting = (minutes, cpu = 4, more = {}) => ({
  cpu,
  annotations: { [EXPECTED_DURATION]: `${minutes}m` },
  ...more,
});
const limited = (minutes, cpu = 4) => ({ cpu, annotations: { [TIME_LIMIT]: String(60 * minutes) } });
const cluster = (nodes, queue = {}) => new World().nodes(nodes, { cpu: 4 }).queue({ cpu: 4 * nodes, ...queue });

/** With times in minutes from now, and names for keys. */
function estimate(world, name, options) {
  const key = `default/${name}`;
  const plain = (value) => {
    if (Array.isArray(value)) return value.map((each) => each.split('/')[1]);
    return typeof value === 'number' ? Math.round((value - world.now) / MINUTE) + 0 : value;
  };
  const entries = Object.entries(forecastOf(world, [key], options).get(key));
  return Object.fromEntries(entries.map(([field, value]) => [field, plain(value)]));
}

afterEach(() => vi.restoreAllMocks());

describe('with exact run times', () => {
  test('one run gives a point, and names the ends that it waits for', () => {
    const world = cluster(2).submit('a', lasting(10)).submit('b', lasting(30)).submit('c', lasting(5));
    world.submit('gang', { cpu: 4, count: 2 });
    const forks = vi.spyOn(Simulation, 'starting');
    const times = { start: 30, earliest: 30, latest: 30 };
    expect(estimate(world, 'gang')).toEqual({
      kind: 'starts',
      ...times,
      basis: 'expected-duration',
      waitsFor: ['b', 'c', 'a'],
    });
    expect(forks).toHaveBeenCalledTimes(1);
    expect(world.settle().running).toEqual(['a', 'b']);
  });

  test('a job that fits, or may preempt, starts now', () => {
    const world = cluster(2, { preemption: { withinClusterQueue: 'LowerPriority' } }).submit('low', { cpu: 4 });
    world.put(workload({ name: 'fits', cpu: 4, priority: 9 }), workload({ name: 'high', cpu: 4, priority: 5 }));
    for (const name of ['fits', 'high'])
      expect(estimate(world, name)).toMatchObject({ start: 0, latest: 0, basis: 'now' });
  });

  test.each([
    ['BestEffortFIFO', 0],
    ['StrictFIFO', 30],
  ])('in a %s queue a small job behind a large one starts in %i minutes', (strategy, start) => {
    const world = cluster(1, { strategy }).submit('a', lasting(10, 3)).submit('large', lasting(20));
    expect(estimate(world.submit('small', { cpu: 1 }), 'small')).toMatchObject({ start });
  });

  test('a back-off is waited out, even past the horizon', () => {
    const world = cluster(1);
    const status = { requeueState: { count: 1, requeueAt: timestamp(world.now + 7 * MINUTE) } };
    world.put(merge(workload({ name: 'a', cpu: 1 }), { status })).settle();
    expect(estimate(world, 'a')).toMatchObject({ start: 7, basis: 'now' });
    expect(estimate(world, 'a', { horizonMs: MINUTE })).toMatchObject({ kind: 'later', after: 7 });
  });

  test('past the horizon or the budget, it is later', () => {
    const world = cluster(1);
    for (let i = 0; i < 50; i++) world.submit(`w${i}`, lasting(60));
    const later = { kind: 'later', basis: 'expected-duration' };
    expect(estimate(world, 'w49', { horizonMs: 90 * MINUTE })).toEqual({ ...later, after: 90 });
    const cut = estimate(world, 'w49', { maxWork: 600_000 });
    expect(cut).toMatchObject(later);
    expect(cut.after).toBeGreaterThan(0);
    expect(cut.after).toBeLessThan(estimate(world, 'w49').start);
  });
});

describe('a pod that is stopping', () => {
  const terminating = (world, pod, seconds) =>
    merge(pod, { metadata: { deletionTimestamp: timestamp(world.now + 1000 * seconds) } });

  test.each([
    ['within its grace period', 3600],
    ['not yet deleted', undefined],
    ['stuck', -3600],
  ])('goes at once if its job was preempted and it is %s', (_, seconds) => {
    const world = cluster(1, { preemption: { withinClusterQueue: 'LowerPriority' } }).submit('low', lasting(120));
    const [pod] = world.podsOf('low');
    // The world takes away the pods that it knows, and the core alone is told that this one stays.
    const object = merge(seconds ? terminating(world, pod, seconds) : pod, { metadata: { name: 'slow', uid: 'slow' } });
    world.core.apply({ kind: 'Pod', key: 'default/slow', object }, world.now);
    world.submit('urgent', lasting(10, 4, { priority: 9 }));
    expect(world.running).toEqual([]);
    expect(estimate(world, 'urgent')).toMatchObject({ start: 0, latest: 0 });
    expect(estimate(world, 'low')).toMatchObject({ start: 10, latest: 10 });
  });

  test.each([
    [30, { start: 10, latest: 10 }],
    [-3600, { kind: 'unknown', why: "no job's end would let it start" }],
  ])('of a deleted job, with %i s of grace left, gives %j', (seconds, expected) => {
    const world = cluster(1).submit('first', { cpu: 4 });
    const [pod] = world.podsOf('first');
    world.remove('Workload', 'default/first').put(terminating(world, pod, seconds));
    world.submit('a', lasting(10)).submit('b', lasting(10));
    expect(world.running).toEqual([]);
    expect(estimate(world, 'b')).toMatchObject(expected);
  });
});

describe('with less to go on', () => {
  test('history gives a range around its middle, and the same one each time', () => {
    const runTimes = learnt([10, 20, 30, 40, 50, 60, 70, 35, 45, 40].map((minutes) => finished(minutes)));
    const world = cluster(1).submit('a', { cpu: 4 }).submit('b', { cpu: 4 });
    const found = estimate(world, 'b', { runTimes });
    expect(found).toMatchObject({ kind: 'starts', start: 40, basis: 'history', waitsFor: ['a'] });
    expect(found.earliest).toBeLessThanOrEqual(30);
    expect(found.latest).toBeGreaterThanOrEqual(60);
    expect(estimate(world, 'b', { runTimes })).toEqual(found);
  });

  test('a stream of jobs that have overtaken others is expected to go on, unless the run times are exact', () => {
    const startOf = (running, priority) => {
      const world = cluster(1).submit('a', running).submit('b', { cpu: 4 });
      const submitted = (i) => ({ metadata: { creationTimestamp: timestamp(world.now - (i + 1) * 15 * MINUTE) } });
      const stream = Array.from({ length: 90 }, (_, i) => merge(finished(10, { cpu: 4, priority }), submitted(i)));
      return estimate(world, 'b', { runTimes: learnt(stream), horizonMs: 300 * MINUTE });
    };
    const [behind, ahead] = [startOf({ cpu: 4 }, 0), startOf({ cpu: 4 }, 9)];
    expect(behind).toMatchObject({ start: 10, waitsFor: ['a'] });
    expect(ahead).toMatchObject({ kind: 'starts', earliest: behind.earliest, waitsFor: ['a'] });
    expect(ahead.start).toBeGreaterThanOrEqual(20);
    expect(startOf(lasting(10), 9)).toMatchObject({ start: 10, latest: 10 });
  });

  describe('beside a busy queue', () => {
    function scene() {
      const world = cluster(3, { cpu: 4 }).queue({ name: 'exact', cpu: 4 }).queue({ name: 'blocked', cpu: 4 });
      world.submit('a', { cpu: 4 }).submit('guessed', { cpu: 4 });
      world.submit('b', lasting(60, 4, { queue: 'exact' })).submit('sure', { cpu: 4, queue: 'exact' });
      world.submit('mute', { cpu: 4, queue: 'blocked' }).submit('behind', { cpu: 4, queue: 'blocked' });
      const submitted = (i) => ({ metadata: { creationTimestamp: timestamp(world.now - (i + 1) * 15 * MINUTE) } });
      const stream = Array.from({ length: 90 }, (_, i) => merge(finished(5 + (i % 9), { cpu: 4 }), submitted(i)));
      const of = (names, maxWork = 30_000_000) => {
        const wanted = names.map((name) => `default/${name}`);
        return [...forecastOf(world, wanted, { runTimes: learnt(stream), maxWork }).entries()]
          .sort(([a], [b]) => wanted.indexOf(a) - wanted.indexOf(b))
          .map(([, found]) => found);
      };
      return of;
    }

    test("a job that waits for one without a run time leaves the others' ranges as they are", () => {
      const of = scene();
      const [guessed, sure, behind] = of(['guessed', 'sure', 'behind']);
      expect([guessed, sure]).toEqual(of(['guessed', 'sure']));
      expect(guessed.latest).toBeGreaterThan(guessed.start);
      expect(behind).toMatchObject({ kind: 'unknown', lacking: ['default/mute'] });
    });

    test('an exact start stays a point when the budget allows only two runs', () => {
      const forks = vi.spyOn(Simulation, 'starting');
      const [guessed, sure] = scene()(['guessed', 'sure'], 550_000);
      expect(forks).toHaveBeenCalledTimes(2);
      expect(guessed).toMatchObject({ kind: 'starts', latest: undefined });
      expect(sure).toMatchObject({ kind: 'starts', earliest: sure.start, latest: sure.start });
    });
  });

  test("a job behind a blocked head is not given up while another queue's job has an end", () => {
    const world = cluster(2, { strategy: 'StrictFIFO' }).queue({ name: 'other', cpu: 5 });
    world.submit('long', lasting(600, 4, { queue: 'other' }));
    for (let i = 0; i < 30; i++) world.submit(`w${i}`, lasting(1, 1, { queue: 'other' }));
    world.submit('head', lasting(10, 4, { count: 2 })).submit('second', { cpu: 1 });
    expect(estimate(world, 'second', { maxWork: 5_000_000 })).toMatchObject({ kind: 'starts', start: 609 });
  });

  test('a limit gives the latest start, and the job may end at any time before', () => {
    const world = cluster(1).submit('a', lasting(10)).submit('b', limited(60)).submit('c', { cpu: 4 });
    expect(estimate(world, 'c')).toMatchObject({ start: 70, earliest: 10, latest: 70, basis: 'limit' });
  });

  test('the jobs in the way that lack a run time are named, and no others', () => {
    const world = cluster(3, { cpu: 8 }).queue({ name: 'other', cpu: 4 });
    world.submit('far', { cpu: 4, queue: 'other' }).submit('a', { cpu: 4 }).submit('b', lasting(5));
    const found = estimate(world.submit('gang', { cpu: 4, count: 2 }), 'gang');
    expect(found).toEqual({ kind: 'unknown', lacking: ['a'], why: 'it waits for jobs whose run times are unknown' });
  });

  test('a job without a run time that is not in the way spoils nothing', () => {
    const world = cluster(2, { cpu: 4 }).queue({ name: 'other', cpu: 4 }).submit('far', { cpu: 4, queue: 'other' });
    world.submit('a', lasting(10)).submit('b', { cpu: 4 });
    expect(estimate(world, 'b')).toMatchObject({ start: 10, earliest: 10, latest: 10, basis: 'expected-duration' });
  });

  test('one whose end would help, but is not needed, only moves the earliest start', () => {
    const world = cluster(2).submit('a', { cpu: 4 }).submit('b', lasting(10)).submit('c', { cpu: 4 });
    expect(estimate(world, 'c')).toMatchObject({ start: 10, earliest: 0, latest: 10, waitsFor: ['b'] });
  });
});

describe('it is unknown, with the reason,', () => {
  const unknown = (why) => ({ kind: 'unknown', lacking: [], why: expect.stringContaining(why) });

  test.each([
    ['too large', { cpu: 5 }, 'until the job or the cluster is changed'],
    ['deactivated', { spec: { active: false } }, 'deactivated'],
    ['in no queue', { queue: 'missing' }, 'missing'],
    ['gated', { annotations: { [ADMISSION_GATED_BY]: 'example.com/a' } }, 'example.com/a'],
  ])('for a job that is %s', (_, options, why) => {
    const world = cluster(1).submit('a', lasting(10));
    expect(estimate(world.submit('b', { cpu: 1, ...options }), 'b')).toEqual(unknown(why));
  });

  test('for a Workload that does not exist, or whose queue is stopped', () => {
    const world = cluster(1, { spec: { stopPolicy: 'Hold' } }).submit('a', { cpu: 1 });
    expect(estimate(world, 'a')).toEqual(unknown('ClusterQueue main is inactive'));
    expect(estimate(world, 'none')).toEqual(unknown('does not wait'));
  });

  test('when the room is taken by pods that are not queued', () => {
    const spec = { nodeName: 'node-0', containers: [{ name: 'c', resources: { requests: { cpu: '2' } } }] };
    const world = cluster(1).put({ kind: 'Pod', metadata: { name: 'foreign', namespace: 'default' }, spec });
    world.submit('a', { cpu: 1 }).submit('b', { cpu: 3 });
    expect(estimate(world, 'b')).toEqual(unknown("no job's end"));
  });

  test.each([
    ['other nodes', 'b', unknown("no job's end")],
    ['the same nodes', 'a', { kind: 'unknown', lacking: ['far'] }],
  ])('behind a job of another flavor only if that has its nodes: %s', (_, pool, expected) => {
    const world = new World();
    for (const name of ['a', 'b']) world.nodes(1, { name, cpu: 4, labels: { pool: name } });
    for (const [name, nodeLabels] of Object.entries({ main: { pool: 'a' }, other: { pool } })) {
      world.put({ apiVersion: KUEUE, kind: 'ResourceFlavor', metadata: { name }, spec: { nodeLabels } });
      const flavors = [{ name, resources: [{ name: 'cpu', nominalQuota: '4' }] }];
      world.queue({ name, spec: { resourceGroups: [{ coveredResources: ['cpu'], flavors }] } });
    }
    const spec = { nodeName: 'a-0', containers: [{ name: 'c', resources: { requests: { cpu: '3' } } }] };
    world.submit('far', { cpu: pool === 'a' ? 3 : 1, queue: 'other' });
    if (pool === 'b') world.put({ kind: 'Pod', metadata: { name: 'foreign', namespace: 'default' }, spec });
    world.submit('job', { cpu: 3 });
    expect(world.running).toEqual(['far']);
    // The horizon leaves no time for the run in which every job ends to set it right.
    expect(estimate(world, 'job', { horizonMs: 0 })).toMatchObject(expected);
  });

  test("for a job that needs an autoscaler's nodes", () => {
    const world = new AutoscaledWorld()
      .nodes(1, { cpu: 4 })
      .queue({ cpu: 8 })
      .groups([{ max: 5, target: 1 }]);
    world.submit('a', lasting(10)).put(workload({ name: 'b', cpu: 4 }));
    expect(estimate(world, 'b')).toEqual({ ...unknown('autoscaler'), reservedAt: 0 });
  });

  test('at an admission check, and behind one', () => {
    const conditions = [{ type: 'Active', status: 'True', reason: 'Active', message: '' }];
    const check = { apiVersion: KUEUE, kind: 'AdmissionCheck', metadata: { name: 'c' }, spec: { controllerName: 'x' } };
    const world = cluster(1)
      .submit('a', lasting(10))
      .put({ ...check, status: { conditions } });
    world.queue({ cpu: 4, spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'c' }] } } });
    world.submit('b', lasting(10)).submit('c', lasting(10));
    expect(estimate(world, 'b')).toEqual({ ...unknown('it waits for admission checks'), reservedAt: 10 });
    expect(estimate(world, 'c')).toEqual(unknown('jobs that wait for admission checks'));
  });
});

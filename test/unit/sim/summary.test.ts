import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { balanceTables, changeSentences } from '../../../src/cli/views/simulation/tables.ts';
import { capacityOf } from '../../../src/sim/replay/capacity.ts';
import { compare, withQueuesOf } from '../../../src/sim/replay/comparison.ts';
import { summarize } from '../../../src/sim/replay/summary.ts';
import { timelineOf } from '../../../src/sim/replay/timeline.ts';
import { measureOf } from '../../../src/sim/replay/usage.ts';
import type { Json } from '../../harness/api.ts';
import { capacity, GPU, record } from './records.ts';

const EIGHT = capacity({ [GPU]: 8 }, { a: { [GPU]: 4 } });

describe('a summary', () => {
  test('counts use, and what was idle while a job waited, by queue and by size', () => {
    const summary = summarize(
      [
        record('first', { queue: 'a', gpu: 6 }, [0, 100]),
        record('next', { queue: 'b', gpu: 4, submit: 40 }, [100, 200]),
      ],
      EIGHT,
    );
    expect(summary).toMatchObject({
      from: 0,
      to: 200,
      capacity: 8,
      used: 1000,
      utilisation: 0.625,
      idleWhileWaiting: 120,
    });
    expect(summary.byQueue).toMatchObject([
      { queue: 'a', waits: { median: 0 }, utilisation: 0.375, quotaUtilisation: 0.75, idleWhileWaiting: 0 },
      { queue: 'b', waits: { median: 60 }, utilisation: 0.25, quotaUtilisation: null, idleWhileWaiting: 120 },
    ]);
    expect(summary.bySize.map(({ size, used }) => [size, used])).toEqual([
      ['3-4', 400],
      ['5-8', 600],
    ]);
  });

  test('has the median and the 95th percentile of the waits', () => {
    const records = Array.from({ length: 20 }, (_, i) => record(`j${i}`, {}, [20 - i, 30]));
    expect(summarize(records, EIGHT).waits).toEqual({ median: 10.5, p95: 19, mean: 10.5, max: 20 });
  });

  test('counts an evicted run as lost, and the time until the next as waiting', () => {
    const summary = summarize([record('victim', { gpu: 2, pods: 2 }, [0, 30], [50, 150])], EIGHT);
    expect(summary).toMatchObject({ evictions: 1, lostToPreemption: 120, idleWhileWaiting: 160, waits: { max: 0 } });
  });

  test('counts the placed pods of a gang that is not whole as held, and neither as used nor as idle', () => {
    const gang = record('gang', { gpu: 2, pods: 4 }, [0, 10, { isWhole: false, pods: 3, isEvicted: false }], [10, 20]);
    expect(summarize([gang], EIGHT)).toMatchObject({
      heldNotWhole: 60,
      used: 80,
      idleWhileWaiting: 20,
      waits: { max: 10 },
    });
  });

  test('names the jobs that never start, and holds no idle time against them', () => {
    const huge = (name) => record(name, { gpu: 16, neverBecause: 'too big' });
    const lost = record('lost', { clusterQueue: undefined, queue: 'typo', neverBecause: 'no queue' });
    const summary = summarize([record('ok', {}, [0, 10]), lost, huge('x'), huge('y')], EIGHT);
    expect(summary).toMatchObject({ jobs: 4, neverStarted: 3, idleWhileWaiting: 0 });
    expect(summary.stuck).toEqual([
      { reason: 'too big', jobs: ['x', 'y'] },
      { reason: 'no queue', jobs: ['lost'] },
    ]);
    expect(summary.byQueue[0]).toMatchObject({ queue: 'default/typo', neverStarted: 1, waits: null });
  });

  test("leaves out the past of the starting cluster's jobs, but for the work that they lose", () => {
    const running = record('running', { submit: -900 }, [-100, 10], [20, undefined]);
    const summary = summarize([running, record('waiting', { submit: -50 }, [10, 40])], EIGHT);
    expect(summary).toMatchObject({ from: 0, to: 40, used: 60, lostToPreemption: 110, waits: { median: 60 } });
  });

  test('adds up kinds of GPU, of which only the one that a job waits for is idle', () => {
    const of = (vendor) => ({ requests: { [`${vendor}.com/gpu`]: '3', 'rdma/hca': '1' } });
    const records = [
      record('a', of('amd'), [0, 10]),
      record('b', of('amd'), [10, 20]),
      record('c', of('nvidia'), [0, 5]),
    ];
    const summary = summarize(records, capacity({ 'amd.com/gpu': 4, 'nvidia.com/gpu': 8, 'rdma/hca': 100 }));
    expect(summary).toMatchObject({ measure: { unit: 'GPU' }, capacity: 12, used: 75, idleWhileWaiting: 10 });
    expect(summary.byResource.map(({ utilisation }) => utilisation)).toEqual([0.75, 0.0938, 0.0125]);
  });

  test('counts cores where no job asks for an accelerator', () => {
    const summary = summarize([record('a', { requests: { cpu: '500m' }, pods: 6 }, [0, 10])], capacity({ cpu: 4000 }));
    expect(summary).toMatchObject({ measure: { unit: 'core' }, capacity: 4, used: 30, bySize: [{ size: '3-4' }] });
  });

  test.each([
    [{ 'google.com/tpu': '4', cpu: '1' }, 'tpu'],
    [{ [GPU]: '0', cpu: '1' }, 'core'],
    [{}, 'pod'],
  ])('measures %o in %ss', (requests, unit) => {
    expect(measureOf([record('a', { requests })]).unit).toBe(unit);
  });

  test('of no jobs has no ratio', () => {
    expect(summarize([], capacity({}))).toMatchObject({ jobs: 0, from: 0, to: 0, utilisation: null, waits: null });
  });

  test('agrees with a count of each second', async () => {
    const job = fc.record({ submit: fc.nat(20), wait: fc.nat(10), time: fc.nat(10), gpu: fc.nat(4) });
    await fc.assert(
      fc.property(fc.array(job, { maxLength: 12 }), (jobs) => {
        const records = jobs.map(({ wait, time, ...it }) =>
          record('j', it, [it.submit + wait, it.submit + wait + time]),
        );
        let idle = 0;
        for (let t = 0; t < 40; t++) {
          const running = jobs.filter(({ submit, wait, time }) => t >= submit + wait && t < submit + wait + time);
          const free = Math.max(0, 8 - running.reduce((sum, { gpu }) => sum + gpu, 0));
          if (jobs.some(({ submit, wait, gpu }) => gpu > 0 && t >= submit && t < submit + wait)) idle += free;
        }
        expect(summarize(records, EIGHT, { unit: 'GPU', resources: [GPU] }).idleWhileWaiting).toBe(idle);
      }),
    );
  });
});

test('capacity is that of the nodes in service, or else the quota', () => {
  const node = (unschedulable) => ({
    kind: 'Node',
    object: { spec: { unschedulable }, status: { allocatable: { cpu: 4 } } },
  });
  const resources = [
    { name: 'cpu', nominalQuota: 100 },
    { name: GPU, nominalQuota: 6 },
  ];
  const object = { spec: { resourceGroups: [{ flavors: [{ resources }] }] } };
  const events: Json = [
    node(false),
    node(true),
    { kind: 'ClusterQueue', key: 'a', object },
    { kind: 'Cohort', key: 'c', object },
  ];
  expect(capacityOf({ events })).toEqual(capacity({ cpu: 4000, [GPU]: 12 }, { a: { cpu: 100_000, [GPU]: 6 } }));
});

test('a timeline has the mean of each step', () => {
  const records = [record('a', { gpu: 4 }, [0, 15]), record('b', { gpu: 2, submit: 5 }, [15, 30])];
  expect(timelineOf(records, measureOf(records), { from: 0, to: 30 }, 3)).toEqual({
    inUse: [4, 3, 2],
    waiting: [0.5, 0.5, 0],
  });
});

test('a comparison tells who gains and who loses', () => {
  const [sooner, victim, same, stuck, freed] = ['a', 'b', 'b', 'b', 'a'].map((queue, i) => ({
    queue,
    line: i + 1,
    user: `u${i}`,
  }));
  const changes = compare(
    [
      ...[record('sooner', sooner, [50, 60]), record('victim', victim, [0, 50]), record('same', same, [0, 5])],
      ...[record('stuck', stuck, [0, 5]), record('freed', { ...freed, neverBecause: 'x' })],
    ],
    [
      ...[
        record('sooner', sooner, [10, 20]),
        record('victim', victim, [0, 10], [20, 70]),
        record('same', same, [0, 5]),
      ],
      ...[record('stuck', { ...stuck, neverBecause: 'x' }), record('freed', freed, [0, 5]), record('new', {}, [0, 5])],
    ],
  );
  expect(changes.jobs.map(({ name, effect, delay, evictions }) => [name, effect, delay, evictions])).toEqual([
    ['sooner', 'sooner', -40, 0],
    ['victim', 'later', 20, 1],
    ['stuck', 'stuck', 0, 0],
    ['freed', 'freed', 0, 0],
  ]);
  expect(changes.byQueue).toEqual([
    { queue: 'a', gain: 2, lose: 0, freed: 1, stuck: 0, meanDelay: -40 },
    { queue: 'b', gain: 0, lose: 2, freed: 0, stuck: 1, meanDelay: 10 },
  ]);
  expect(changes.byUser.map(({ user }) => user)).toEqual(['u0', 'u3', 'u4', 'u1']);
});

test('a job that no longer runs is neither unchanged nor preempted less often', () => {
  const changes = compare(
    [record('low', { line: 1 }, [0, 5], [10, 20]), record('cut', { line: 2 }, [0, 5], [6, 7], [10, 20])],
    [
      record('low', { line: 1, neverBecause: 'x' }),
      record('cut', { line: 2, neverBecause: 'x' }, [0, 5, { isEvicted: true }]),
    ],
  );
  expect(balanceTables(changes)[0].rows).toEqual([['main', '0', '2', '2 left waiting']]);
  expect(changeSentences(changes).slice(1)).toEqual(['Left waiting for good: low and cut']);
});

test('a queue that only one side has is one row', () => {
  const without = [record('x', { line: 1, clusterQueue: undefined, neverBecause: 'x' })];
  const { byQueue } = summarize(withQueuesOf([record('x', { line: 1, queue: 'b' }, [0, 5])], without), EIGHT);
  expect(byQueue).toMatchObject([{ queue: 'b', jobs: 1, neverStarted: 1 }]);
});

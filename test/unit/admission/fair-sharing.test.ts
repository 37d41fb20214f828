import { describe, expect, test } from 'vitest';
import { weightedShare } from '../../../src/admission/quota/fair-share.ts';
import { localQueue } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const FINAL = 'LessThanOrEqualToFinalShare';
const INITIAL = 'LessThanInitialShare';
const preemption = { reclaimWithinCohort: 'Any', withinClusterQueue: 'LowerPriority' };

/** Queues `a` and `b` have no quota, and borrow from an idle lender. */
function borrowers(cpu, strategies = [FINAL, INITIAL], weights = {}) {
  const world = new World({ config: `\nfairSharing: {preemptionStrategies: [${strategies}]}\n` });
  world.nodes(1, { cpu: 1000, gpu: 10 }).queue({ name: 'lender', cohort: 'c', cpu, gpu: 10, preemption });
  for (const name of 'ab') {
    world.queue({ name, cohort: 'c', cpu: 0, gpu: 0, preemption, spec: { fairSharing: { weight: weights[name] } } });
  }
  return world;
}

function submit(world, queue, sizes) {
  for (const [i, cpu] of sizes.entries()) world.submit(`${queue}${i}`, { queue, cpu });
  return world;
}

const share = (world, queue) => Math.ceil(weightedShare(world.state.queues.byName.get(queue).quotaNode));

describe('a share', () => {
  test('is of the dominant resource, by weight, rounded up', () => {
    const world = borrowers(12, [FINAL], { b: '2' }).submit('a', { queue: 'a', cpu: 4, gpu: 1 });
    world.submit('b', { queue: 'b', cpu: 1, gpu: 5 }).submit('own', { queue: 'lender', cpu: 1 });
    expect(['a', 'b', 'lender'].map((queue) => share(world, queue))).toEqual([334, 250, 0]);
  });

  test('is infinite at weight 0, but only while borrowing', () => {
    const world = borrowers(12, [FINAL], { a: '0' }).settle();
    expect(share(world, 'a')).toBe(0);
    expect(share(submit(world, 'a', [1]), 'a')).toBe(Infinity);
  });
});

describe('fair preemption', () => {
  test('stops at an even split', () => {
    const world = submit(borrowers(12), 'b', [3, 3, 3, 3]);
    expect(share(world, 'b')).toBe(1000);
    expect(submit(world, 'a', [3, 3, 3]).running).toEqual(['a0', 'a1', 'b0', 'b1']);
    expect(world.evictions).toEqual(['b3', 'b2']);
    expect(world.reason('b3', 'Preempted')).toBe('InCohortFairSharing');
  });

  test('does not loop', () => {
    const world = submit(submit(borrowers(8, [FINAL]), 'b', [2, 2, 2, 2]), 'a', [6, 5, 4, 3]).wait(60);
    expect(world.running).toEqual(['a2', 'b0', 'b1']);
    expect(world.evictions.toSorted()).toEqual(['b2', 'b3']);
  });

  test.each([
    [[FINAL], 4, 'b0'],
    [[INITIAL], 4, 'a0'],
    [[FINAL, INITIAL], 4, 'a0'],
    [[INITIAL], 8, 'b0'],
  ])('with %j, after %i CPUs ask against one job of 8, %s runs', (strategies, cpu, runner) => {
    expect(submit(submit(borrowers(8, strategies), 'b', [8]), 'a', [cpu]).running).toEqual([runner]);
  });

  test('splits by weight', () => {
    const world = submit(submit(borrowers(4, [FINAL], { a: '3' }), 'b', [1, 1, 1, 1]), 'a', [1, 1, 1, 1]);
    expect(world.running).toEqual(['a0', 'a1', 'a2', 'b0']);
  });

  test('takes from the highest share, whatever the priorities', () => {
    const world = submit(borrowers(3), 'a', [1]);
    for (const name of ['b0', 'b1']) world.submit(name, { queue: 'b', cpu: 1, priority: 99 });
    expect(world.submit('owner', { queue: 'lender', cpu: 1 }).evictions).toEqual(['b1']);
    expect(world.reason('b1', 'Preempted')).toBe('InCohortReclamation');
  });

  test('leaves a queue of weight 0 only what nobody else wants', () => {
    const world = submit(submit(borrowers(2, [FINAL, INITIAL], { b: '0' }), 'b', [1, 1]), 'a', [1, 1]);
    expect(world.running).toEqual(['a0', 'a1']);
    expect(world.evictions).toEqual(['b1', 'b0']);
  });

  test('compares two queues of weight 0 unweighted', () => {
    const world = submit(submit(borrowers(2, [FINAL], { a: '0', b: '0' }), 'b', [1, 1]), 'a', [1, 1]);
    expect(world.running).toEqual(['a0', 'b0']);
  });

  test('goes by priority within a queue', () => {
    const world = submit(borrowers(1), 'a', [1]).submit('high', { queue: 'a', cpu: 1, priority: 1 });
    expect(world.running).toEqual(['high']);
    expect(world.reason('a0', 'Preempted')).toBe('InClusterQueue');
  });

  test("keeps to the preemptor's policy", () => {
    const world = submit(borrowers(2), 'b', [1, 1]);
    world.queue({ name: 'a', cohort: 'c', cpu: 0, preemption: { reclaimWithinCohort: 'LowerPriority' } });
    expect(submit(world, 'a', [1]).evictions).toEqual([]);
    expect(world.submit('high', { queue: 'a', cpu: 1, priority: 1 }).evictions).toEqual(['b1']);
  });
});

describe('admission fair sharing', () => {
  const METERED = { admissionScope: { admissionMode: 'UsageBasedAdmissionFairSharing' } };

  function teams(cpu, { spec = METERED, halfLife = '10m', weight = '1' } = {}) {
    const config = `\nadmissionFairSharing: {usageHalfLifeTime: ${halfLife}, usageSamplingInterval: 5m}\n`;
    return new World({ config })
      .nodes(1, { cpu: 1000 })
      .queue({ name: 'main', cpu, preemption, spec })
      .put(localQueue({ name: 'a', clusterQueue: 'main', spec: { fairSharing: { weight } } }))
      .put(localQueue({ name: 'b', clusterQueue: 'main' }))
      .settle();
  }

  const local = (world) => world.state.queues.localQueues.get('default/a');

  test('averages usage over time, and counts a reservation at once', () => {
    const world = teams(16, { weight: '2' }).submit('first', { queue: 'a', cpu: 8 });
    const admissionFairSharingStatus = {
      consumedResources: { cpu: '4' },
      lastUpdate: new Date(world.now).toISOString(),
    };
    world.put({
      ...world.objects.get('LocalQueue/default/a'),
      status: { fairSharing: { admissionFairSharingStatus } },
    });
    world.restart().settle().wait(300);
    expect(local(world).consumption.amounts.get('cpu') / 1000).toBeCloseTo(5.17, 2);
    expect(local(world).weightedUsage).toBeCloseTo(2.59, 2);
    world.submit('second', { queue: 'a', cpu: 8 });
    expect(local(world).consumption.amounts.get('cpu') / 1000).toBeCloseTo(5.17 + 2.34, 1);
  });

  test('halves the history in a half-life', () => {
    const world = teams(8).submit('w', { queue: 'a', cpu: 8 }).finish('w');
    const before = local(world).weightedUsage;
    expect(before).toBeCloseTo(2.34, 2);
    expect(local(world.wait(300).wait(300)).weightedUsage).toBeCloseTo(before / 2, 5);
  });

  test.each([
    ['puts the lighter user first, even against priority', {}, 'light'],
    ['needs the admission scope', { spec: {} }, 'heavy'],
    ['keeps no history at a half-life of 0', { halfLife: '0s' }, 'heavy'],
  ])('%s', (_, options, next) => {
    const world = teams(1, options).submit('past', { queue: 'a', cpu: 1, priority: 9 });
    world.submit('light', { queue: 'b', cpu: 1 }).submit('heavy', { queue: 'a', cpu: 1, priority: 1 });
    const from = world.decisions.length;
    const first = world
      .finish('past')
      .decisions.slice(from)
      .find(({ kind }) => kind === 'admitted');
    expect(first.workload).toBe(`default/${next}`);
  });

  test('puts a LocalQueue of weight 0 last', () => {
    const world = teams(1, { weight: '0' }).submit('past', { queue: 'b', cpu: 1 });
    expect(submit(submit(world, 'a', [1]), 'b', [1]).finish('past').running).toEqual(['b0']);
  });

  test('preempts the heavier user first', () => {
    const world = submit(submit(teams(3), 'a', [1, 1]), 'b', [1]);
    expect(world.submit('high', { cpu: 1, priority: 9 }).evictions).toEqual(['a1']);
  });
});

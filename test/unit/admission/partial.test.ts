import { describe, expect, test } from 'vitest';
import { pod } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const preemption = { withinClusterQueue: 'LowerPriority' };
const cluster = (quota, nodes = 10) =>
  new World().nodes(nodes, { cpu: 4 }).queue({ name: 'main', cpu: quota, preemption });
const counts = (world, name = 'w') => world.assignments(name).map(({ count }) => count);

describe('partial admission', () => {
  test.each([
    [10, 9, [10]],
    [9, 9, [9]],
    [8, 9, []],
    [7, 1, [7]],
    [1, 1, [1]],
  ])('with quota for %i, 10 pods with a minimum of %i start as %j', (quota, minCount, expected) => {
    expect(counts(cluster(quota).submit('w', { cpu: 1, pods: 10, minCount }))).toEqual(expected);
  });

  test('is limited by nodes, and charges only what starts', () => {
    const world = cluster(99, 4).put(pod({ node: 'node-0', cpu: 2 }));
    world.submit('w', { cpu: 3, pods: 10, minCount: 2 });
    expect(world.assignments('w')).toMatchObject([{ count: 3, resourceUsage: { cpu: '9' } }]);
    expect(
      world
        .podsOf('w')
        .map(({ spec }) => spec.nodeName)
        .sort(),
    ).toEqual(['node-1', 'node-2', 'node-3']);
  });

  test('says Never only if the minimum can never fit', () => {
    const world = cluster(99, 2).submit('filler', { cpu: 4 });
    world.submit('two', { cpu: 4, pods: 9, minCount: 2 }).submit('three', { cpu: 4, pods: 9, minCount: 3 });
    expect([world.reason('two', 'NodesFit'), world.reason('three', 'NodesFit')]).toEqual(['NotNow', 'Never']);
    expect(counts(world.finish('filler'), 'two')).toEqual([2]);
  });

  test('shrinks only the pod set with a minimum', () => {
    const podSets = [
      { cpu: 1, pods: 2 },
      { cpu: 1, pods: 8, minCount: 1 },
    ];
    expect(counts(cluster(5).submit('w', { podSets }))).toEqual([2, 3]);
  });

  test('preempts for the full count before it shrinks', () => {
    const world = cluster(4).submit('low', { cpu: 2 }).submit('w', { cpu: 1, pods: 4, minCount: 2, priority: 1 });
    expect(counts(world)).toEqual([4]);
    expect(world.evictions).toEqual(['low']);
  });

  test('preempts for the largest count that victims allow', () => {
    const world = cluster(6).submit('low', { cpu: 2 }).submit('top', { cpu: 2, priority: 9 });
    expect(counts(world.submit('w', { cpu: 1, pods: 6, minCount: 1, priority: 1 }))).toEqual([4]);
    expect(world.evictions).toEqual(['low']);
  });

  test('does not grow later', () => {
    const world = cluster(4).submit('other', { cpu: 2 }).submit('w', { cpu: 1, pods: 4, minCount: 1 });
    expect(counts(world.finish('other'))).toEqual([2]);
  });
});

describe('reclaimable pods', () => {
  /** The last pods of the Workload end, and its job says so. */
  function reclaim(world, count) {
    for (const { metadata } of world.podsOf('w').slice(-count)) world.remove('Pod', `default/${metadata.name}`);
    const seen = world.workload('w');
    return world.put({ ...seen, status: { ...seen.status, reclaimablePods: [{ name: 'main', count }] } }).settle();
  }

  test.each([
    ['quota', 4, 10],
    ['room', 99, 1],
  ])('free their %s at once, and leave the admission as it was', (_, quota, nodes) => {
    const world = cluster(quota, nodes).submit('w', { cpu: 1, pods: 4 });
    world.submit('three', { cpu: 3 }).submit('two', { cpu: 2 });
    expect(reclaim(world, 2).running).toEqual(['two', 'w']);
    expect(counts(world)).toEqual([4]);
  });

  test('free nothing while a shrunken Workload still needs all its pods', () => {
    const world = cluster(4).submit('w', { cpu: 1, pods: 6, minCount: 1 }).submit('next', { cpu: 1 });
    expect(reclaim(world, 2).running).toEqual(['w']);
  });

  test('are not asked for again after an eviction', () => {
    const world = reclaim(cluster(4).submit('w', { cpu: 1, pods: 4 }), 3);
    world.submit('high', { cpu: 4, priority: 1 }).finish('high');
    expect(world.evictions).toEqual(['w']);
    expect(world.assignments('w')).toMatchObject([{ count: 1, resourceUsage: { cpu: '1' } }]);
  });
});

import { expect, test } from 'vitest';
import { pod } from '../../../harness/builders.ts';
import { AutoscaledWorld } from '../../../model/autoscaled.ts';

const PREEMPTS = { preemption: { withinClusterQueue: 'LowerPriority' } };
const world = (nodes, max, gpu = 1000) =>
  new AutoscaledWorld()
    .nodes(nodes, { name: 'gpu', gpu: 8 })
    .queue({ gpu, ...PREEMPTS })
    .groups([{ max, target: nodes }]);

test.each([0, 2])('a gang that awaits nodes is preempted for its quota, with %i of them asked for', (target) => {
  const it = world(0, 2, 16)
    .submit('low', { pods: 2, gpu: 8 })
    .groups([{ max: 2, target, ready: 0 }]);
  expect(it.submit('high', { pods: 2, gpu: 8, priority: 9 }).running).toEqual(['high']);
});

test('an owner reclaims from a borrower that awaits nodes', () => {
  const it = new AutoscaledWorld()
    .queue({ name: 'own', gpu: 16, cohort: 'c', preemption: { reclaimWithinCohort: 'Any' } })
    .queue({ name: 'guest', gpu: 0, cohort: 'c' })
    .groups([{ max: 2 }]);
  it.submit('guest', { queue: 'guest', pods: 2, gpu: 8 });
  expect(it.submit('owner', { queue: 'own', pods: 2, gpu: 8 }).running).toEqual(['owner']);
});

test('a gang that awaits nodes goes before one that runs, and no more of them go than must', () => {
  const it = world(1, 3).submit('runs', { gpu: 8 }).submit('a', { gpu: 8 }).submit('b', { gpu: 8 });
  expect([it.submit('high', { gpu: 8, priority: 9 }).evictions, it.running]).toEqual([['b'], ['a', 'high', 'runs']]);
});

test('nobody is evicted while a node is on its way for no gang', () => {
  const it = world(1, 2).submit('low', { gpu: 8 }).submit('gone', { gpu: 8 });
  it.groups([{ max: 2, target: 2, ready: 1 }])
    .finish('gone')
    .submit('high', { gpu: 8, priority: 9 })
    .wait(11);
  expect([it.evictions, it.running]).toEqual([[], ['high', 'low']]);
});

test('nobody is evicted, and no gang is cut down, while the size of new nodes is unknown', () => {
  const it = new AutoscaledWorld()
    .nodes(1, { name: 'static', gpu: 8 })
    .queue({ gpu: 1000, ...PREEMPTS })
    .groups([{ max: 4 }]);
  it.submit('low', { gpu: 8 }).submit('first', { gpu: 1 });
  it.submit('high', { pods: 8, gpu: 1, priority: 9 }).submit('partial', { pods: 16, minCount: 2, gpu: 1 });
  expect([it.evictions, it.running]).toEqual([[], ['first', 'low']]);
  it.nodes(1, { name: 'gpu', gpu: 8 }).groups([{ max: 4, target: 1 }]);
  expect([it.evictions, it.running.length, it.assignments('partial')[0].count]).toEqual([[], 4, 16]);
});

const twoSizes = (options) =>
  new AutoscaledWorld(options)
    .nodes(2, { name: 'large', gpu: 8 })
    .nodes(1, { name: 'small', gpu: 1 })
    .queue({ gpu: 1000, cpu: 1000, ...PREEMPTS })
    .groups([
      { name: 'large', max: 2, target: 2 },
      { name: 'small', max: 20, target: 1 },
    ])
    .put(pod({ node: 'small-0', gpu: 1 }))
    .submit('a', { gpu: 1 })
    .submit('b', { gpu: 1 });

test('a victim does not come back on headroom, and take the node that it has left', () => {
  const it = twoSizes({ slowStops: true }).submit('high', { pods: 2, gpu: 8, priority: 9 }).stop('a');
  expect([it.running, it.why('a')]).toEqual([[], expect.stringMatching(/kept for another job/)]);
  expect([it.stop('b').running, it.pending('high'), it.evictions.sort()]).toEqual([['a', 'b', 'high'], [], ['a', 'b']]);
});

test('a job that would take held nodes does not start on headroom, unlike one that fits beside the holder', () => {
  const it = twoSizes({ holdAfterMs: 10_000 }).submit('big', { pods: 2, gpu: 8 }).wait(11);
  it.submit('gpu', { gpu: 1 }).submit('cpu', { pods: 30, cpu: 1 });
  expect(it.running).toEqual(['a', 'b', 'cpu']);
  expect([it.finish('a').finish('b').running, it.pending('big')]).toEqual([['big', 'cpu', 'gpu'], []]);
});

test('a probe after a stock-out is not preempted for being the probe, nor replaced by another if it is for quota', () => {
  for (const [gpu, evictions] of [
    [1000, []],
    [8, ['a']],
  ]) {
    const it = world(0, 9, gpu).submit('first', { gpu: 8 }).event('first', 'NotTriggerScaleUp', '1 in backoff');
    it.wait(21).finish('first').wait(61).submit('a', { gpu: 8 }).submit('b', { gpu: 1 });
    expect(it.submit('high', { gpu: 2, priority: 9 }).evictions.slice(1)).toEqual(evictions);
  }
});

test("a victim waits until its preemptor's pods are on their nodes", () => {
  const it = twoSizes({ slowStops: true }).submit('high', { pods: 2, gpu: 8, priority: 9 }).stop('a');
  const boundAtStart = [];
  it.onDecision = ({ kind, workload }) => {
    if (kind === 'admitted' && workload !== 'default/high') boundAtStart.push(it.podsOf('high').length);
  };
  it.stop('b');
  expect(boundAtStart).toEqual([2, 2]);
});

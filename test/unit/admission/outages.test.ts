import { expect, test } from 'vitest';
import { node } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const spare = (unschedulable) => node({ name: 'spare', gpu: 8, unschedulable });
const halfCordoned = (options) =>
  new World()
    .nodes(1, { gpu: 8 })
    .put(spare(true))
    .queue({ gpu: 100, ...options });

test('a job that needs a cordoned node keeps its place under StrictFIFO, and starts when the node is back', () => {
  const world = halfCordoned({ strategy: 'StrictFIFO' })
    .submit('wide', { pods: 2, gpu: 8 })
    .submit('small', { gpu: 1 });
  expect([world.running, world.reason('wide', 'NodesFit')]).toEqual([[], 'NotNow']);
  expect(world.why('wide', 'NodesFit')).toMatch(/1 is cordoned/);
  expect(world.put(spare(false)).settle().running).toEqual(['wide']);
});

test('until then it neither preempts nor holds the other nodes', () => {
  const world = halfCordoned({ preemption: { withinClusterQueue: 'LowerPriority' } })
    .submit('low', { gpu: 4 })
    .submit('wide', { pods: 2, gpu: 8, priority: 1 })
    .wait(3600)
    .submit('small', { gpu: 1 });
  expect(world.running).toEqual(['low', 'small']);
  expect(world.reason('low', 'Evicted')).toBeUndefined();
});

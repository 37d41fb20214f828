import { expect, test } from 'vitest';
import { flavor, GPU, node, nodePool } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const ZONE = 'topology.kubernetes.io/zone';
const twoZones = [{ key: ZONE, operator: 'In', values: ['a', 'b'], minValues: 2 }];
const pooled = (pool, options?) => new World(options).put(nodePool(pool)).queue({ gpu: 100 });

test('a job that a pool may launch starts without a node, and is not steered', () => {
  const world = pooled({}).submit('w', { gpu: 8 });
  expect([world.running, world.reason('w', 'NodesFit')]).toEqual([['w'], 'Unknown']);
  expect(world.podsOf('w').map(({ spec }) => spec.nodeName)).toEqual([undefined]);
});

test.each([
  ['strict', [], /NodePool default: .*zone.* 2 .* 1/],
  ['best-effort', ['w'], /has reserved quota for it/],
])('C3: minValues is judged after the pod has narrowed the choice (%s)', (minValuesPolicy, running, message) => {
  const world = pooled({ requirements: twoZones }, { minValuesPolicy });
  world.submit('w', { gpu: 1, nodeSelector: { [ZONE]: 'a' } });
  expect([world.running, world.why('w')]).toEqual([running, expect.stringMatching(message)]);
});

test('a job that every pool refuses still runs on a node that exists', () => {
  const world = pooled({ requirements: twoZones }).put(node({ gpu: 1, labels: { [ZONE]: 'a' } }));
  for (const name of ['first', 'second']) world.submit(name, { gpu: 1, nodeSelector: { [ZONE]: 'a' } });
  expect([world.running, world.reason('second', 'NodesFit')]).toEqual([['first'], 'NotNow']);
  expect(world.finish('first').running).toEqual(['second']);
});

test('a flavor whose pools refuse the job is passed over', () => {
  const taints = [{ key: 'spot', effect: 'NoSchedule' }];
  const world = new World()
    .put(
      nodePool({ name: 'spot', labels: { tier: 'spot' }, taints }),
      nodePool({ name: 'owned', labels: { tier: 'owned' } }),
    )
    .put(...['spot', 'owned'].map((name) => flavor({ name, nodeLabels: { tier: name } })))
    .queue({ flavors: ['spot', 'owned'].map((name) => ({ name, gpu: 8 })) })
    .submit('w', { gpu: 1 });
  expect(world.assignments('w')[0].flavors).toEqual({ [GPU]: 'owned' });
});

test('a flavor that no pool can launch stays fixed, and an annotation beats a pool', () => {
  const world = pooled({ labels: { tier: 'spot' } }).put(flavor({ nodeLabels: { tier: 'owned' } }));
  expect(world.submit('w', { gpu: 1 }).why('w')).toMatch(/has no nodes/);
  world.put(flavor({ annotations: { 'berth.dev/elastic': 'false' } })).settle();
  expect(world.running).toEqual([]);
  expect(world.put(flavor()).settle().running).toEqual(['w']);
});

test('a gang needs room for all its pods, on nodes that exist or under the limits', () => {
  const pool = { limits: { [GPU]: '24' }, used: { [GPU]: '8' } };
  const world = pooled(pool).submit('w', { pods: 3, gpu: 8 });
  expect(world.why('w')).toMatch(/new nodes can take at most 2 of its 3 pods: NodePool default: .*24/);
  expect(world.put(node({ gpu: 8 })).settle().running).toEqual(['w']);
});

test('at the limit, a preemptor takes the node of its victim', () => {
  const world = new World()
    .put(nodePool({ limits: { [GPU]: '8' }, used: { [GPU]: '8' } }), node({ gpu: 8 }))
    .queue({ gpu: 8, preemption: { withinClusterQueue: 'LowerPriority' } })
    .submit('low', { gpu: 8 })
    .submit('impossible', { gpu: 8, priority: 2, nodeSelector: { disk: 'ssd' } });
  expect(world.evictions).toEqual([]);
  expect(world.submit('high', { gpu: 8, priority: 1 }).running).toEqual(['high']);
});

test('the node that was launched for a job is not promised to the next', () => {
  const world = pooled({ limits: { [GPU]: '8' } }).submit('first', { gpu: 8 });
  world.put(nodePool({ limits: { [GPU]: '8' }, used: { [GPU]: '8' } })).submit('second', { gpu: 8 });
  expect(world.put(node({ gpu: 8 })).settle().running).toEqual(['first']);
});

test('the pod sets of a gang share a limit', () => {
  const world = pooled({ limits: { [GPU]: '8' } }).submit('w', { podSets: [{ gpu: 8 }, { gpu: 4 }] });
  expect(world.running).toEqual([]);
  expect(world.put(node({ gpu: 4 })).settle().running).toEqual(['w']);
});

test("a pool does not make a managed node group's flavor elastic", () => {
  const world = pooled({}).put(flavor({ nodeLabels: { 'eks.amazonaws.com/nodegroup': 'a100' } }));
  expect(world.submit('w', { gpu: 1 }).why('w')).toMatch(/no NodePool can launch one with its labels/);
});

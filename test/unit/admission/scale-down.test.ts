import { expect, test } from 'vitest';
import { PENDING } from '../../../src/admission/index.ts';
import { admissionCheck, node } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const taints = [{ key: 'DeletionCandidateOfClusterAutoscaler', value: '1', effect: 'PreferNoSchedule' }];
const on = (index) => ({ nodeSelector: { 'kubernetes.io/hostname': `node-${index}` } });
const promised = (world) => Object.fromEntries(world.core.promisedNodes());
const checked = (options?) =>
  new World(options)
    .nodes(3, { cpu: 4 })
    .put(admissionCheck('budget'))
    .queue({ name: 'main', cpu: 99, spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } } })
    .submit('slow', { cpu: 4, pods: 2 });

test('a job whose pods run is promised nothing', () => {
  const world = new World().nodes(2, { cpu: 4 }).queue({ name: 'main', cpu: 8 }).submit('a', { cpu: 4, pods: 2 });
  expect([world.running, promised(world)]).toEqual([['a'], {}]);
});

test('the nodes of a Workload that waits for a check are promised, under ids that last, until it goes', () => {
  const world = checked();
  const first = promised(world);
  expect(Object.keys(first)).toEqual(['node-0', 'node-1']);
  expect(Object.values(first)).not.toContain(PENDING);
  expect(promised(world.wait(60))).toEqual(first);
  world.finish('slow');
  expect(promised(world)).toEqual({});
  expect(promised(world.submit('next', { cpu: 4 }))['node-0']).not.toBe(first['node-0']);
});

test.each(['advise', 'off'])('nothing is promised under --fit=%s', (fit) => {
  const world = checked({ fit });
  expect([world.running, promised(world)]).toEqual([['slow'], {}]);
});

test("a preemptor's nodes are promised, and it takes a candidate for scale-down last", () => {
  const world = new World({ slowStops: true })
    .nodes(2, { cpu: 4 })
    .queue({ name: 'main', cpu: 8, preemption: { withinClusterQueue: 'LowerPriority' } })
    .submit('low', { cpu: 4, pods: 2 })
    .put(node({ name: 'node-0', cpu: 4, taints }))
    .submit('high', { cpu: 4, priority: 10 });
  expect(promised(world)).toEqual({ 'node-1': PENDING });
  expect(promised(world.stop('low'))).toEqual({});
});

test.each([
  ['drains no sooner', {}, 'node-1'],
  ['drains sooner', { spec: { maximumExecutionTimeSeconds: 300 } }, 'node-0'],
])('a hold, where the emptier node is a candidate for scale-down and %s', (_, limit, held) => {
  const world = new World({ holdAfterMs: 60_000 })
    .put(node({ name: 'node-0', cpu: 4, taints }), node({ name: 'node-1', cpu: 4 }))
    .queue({ name: 'main', cpu: 99 })
    .submit('left', { cpu: 1, ...on(0), ...limit })
    .submit('right', { cpu: 2, ...on(1) })
    .submit('big', { cpu: 4 })
    .wait(60);
  expect(promised(world)).toEqual({ [held]: PENDING });
});

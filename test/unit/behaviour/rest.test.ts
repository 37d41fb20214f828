import { expect, test } from 'vitest';
import { leftoversOf, unrestOf } from '../../behaviour/rest.ts';
import { World } from '../../behaviour/world.ts';
import { admitted, cordoned, edit, evicted, job, pod, queue, waiting } from './objects.ts';

/** A later version of an object replaces the earlier. */
const amiss = (objects, unlucky = []) =>
  unrestOf(new World(objects), new Set(unlucky)).map(({ rule, detail }) => `${rule}: ${detail}`);

const running = [queue('red', { north: 1 }), job('a'), admitted('a'), pod('a')];
const queued = [queue('red', { north: 6, unchecked: 6 }), job('a', { suspend: true }), waiting('a')];
const deleting = { metadata: { deletionTimestamp: 'now' } };
const unsteered = pod('a', { node: null, pool: 'unchecked' });

test.each([
  ['a job that runs', running],
  ['a job that waits for quota', queued],
  ['a job that waits in a held queue', [...queued, queue('red', {}, { stopPolicy: 'Hold' })]],
  ['a job that waits for cordoned nodes', [...queued, queue('red', { unchecked: 6 }), cordoned('north-1')]],
  ['a pod that is not steered and waits for cordoned nodes', [...running, unsteered, cordoned('unchecked-0')]],
])('%s is at rest', (_, objects) => {
  expect(amiss(objects)).toEqual([]);
});

test.each([
  ['stranded: a: its pod a-0 has no node', [...running, pod('a', { node: null }), cordoned('north-0')]],
  ['stranded: a: its pod a-0 has no node', [...running, pod('a', { gate: 'topology' })]],
  ['stranded: a: its pod a-0 has no node', [...running, unsteered]],
  ['stranded: a: its pod a-0 is gated', [...running, pod('a', { gate: 'admission' })]],
  ['stranded: a: its pod a-0 is terminating', [...running, edit(pod('a'), deleting)]],
  ['stranded: a: its pod a-0 has outlived its owner', [pod('a')]],
  ['stranded: a: it runs, and has no Workload', [...running, waiting('a')]],
  [
    'stranded: a: it runs in red, which is drained',
    [...running, queue('red', { north: 1 }, { stopPolicy: 'HoldAndDrain' })],
  ],
  ['stranded: a: it is suspended, and has pods', [...queued, pod('a')]],
  ['stranded: a: it is suspended, and no Workload of it waits', [...queued, admitted('a')]],
  ['stranded: a: it is not suspended, and has no quota', [...queued, job('a')]],
  ['stranded: a: Workload a is being deleted', [...queued, edit(waiting('a'), deleting)]],
  ['stranded: a: Workload a has quota, and neither job nor pods', [edit(job('a'), deleting), admitted('a')]],
  ['stranded: a: Workload a is evicted or inactive', [...running, evicted('a', 'Preempted')]],
  ['stranded: a: Workload a waits beside free quota', [...queued, queue('red', { north: 5, unchecked: 6 })]],
  ['uncharged: queue red runs 3 on north, and is charged 1', [...running, pod('a', { cpu: 3 })]],
  ['eviction: a: its pods all run, and it does not count as ready', [...running, admitted('a', {}, [])]],
])('%s', (expected, objects) => {
  expect(amiss(objects)).toContainEqual(expect.stringContaining(expected));
});

test('a job that has lost a pod need not count as ready', () => {
  expect(amiss([...running, admitted('a', {}, [])], ['a'])).toEqual([]);
});

test('pods, Workloads and charges are left over in a cluster without jobs', () => {
  expect(leftoversOf(new World([queue('red', { north: 0 })]))).toEqual([]);
  expect(leftoversOf(new World(running)).map(({ detail }) => detail)).toEqual([
    'Pod a-0 is left',
    'Workload a is left',
    'queue red is still charged on north',
  ]);
});

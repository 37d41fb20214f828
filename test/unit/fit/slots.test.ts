import { expect, test } from 'vitest';
import { STEERED_TO } from '../../../src/api/keys.ts';
import { isPinned, steeredAffinity } from '../../../src/fit/slots/pins.ts';
import { isStarting, steer } from '../../../src/fit/slots/steering.ts';
import { node, pod } from '../../harness/builders.ts';
import { free, member, OWNER, podSet, scene, terminating } from './scene.ts';

/** Nodes a and b of 4 CPUs, with a slot of 3 CPUs, promised at time 100, on each node named. */
function reserved(...nodes) {
  const occupancy = scene({ a: 4, b: 4 });
  occupancy.reserve(OWNER, [{ ...podSet(nodes.length, { cpu: 3 }), steered: true, nodes }], 100);
  return occupancy;
}

const on = (node, name = 'p') => member(name, { cpu: 3, node });

function settled(occupancy) {
  occupancy.takeChanges();
  return free(occupancy);
}

test('a slot and the pod that fills it are counted once, and the room is kept for a retry', () => {
  const occupancy = reserved('a');
  expect(settled(occupancy)).toEqual({ a: 1, b: 4 });
  occupancy.setPod(on('a'));
  expect(settled(occupancy)).toEqual({ a: 1, b: 4 });
  occupancy.deletePod('default/p');
  expect(settled(occupancy)).toEqual({ a: 1, b: 4 });
  occupancy.release(OWNER);
  expect(settled(occupancy)).toEqual({ a: 4, b: 4 });
});

test('a pod that lands elsewhere moves its slot', () => {
  const occupancy = reserved('a');
  occupancy.setPod(on('b'));
  expect([...occupancy.takeChanges().freed]).toEqual(['a']);
  expect(free(occupancy)).toEqual({ a: 4, b: 1 });
});

test('a pod keeps its room after its Workload is released', () => {
  const occupancy = reserved('a', 'b');
  occupancy.setPod(on('b'));
  occupancy.release(OWNER);
  expect(settled(occupancy)).toEqual({ a: 4, b: 1 });
});

test('shrinking gives back unused room first', () => {
  const occupancy = reserved('a', 'b');
  occupancy.setPod(on('a'));
  occupancy.shrink(OWNER, 'main', 1);
  expect(settled(occupancy)).toEqual({ a: 1, b: 4 });
});

test('no pod is counted twice when the shrinking is seen before the pod that finished', () => {
  const occupancy = reserved('a', 'b');
  occupancy.setPod(on('a', 'stays'));
  occupancy.setPod(on('b', 'ends'));
  occupancy.shrink(OWNER, 'main', 1);
  occupancy.deletePod('default/ends');
  expect(settled(occupancy)).toEqual({ a: 1, b: 4 });
});

test('an unsteered replacement inherits the slot of the pod that it replaces', () => {
  const occupancy = reserved('a');
  occupancy.setPod(on('a', 'old'));
  occupancy.setPod(terminating(on('a', 'old')));
  occupancy.setPod(on('b', 'new'));
  expect(settled(occupancy)).toEqual({ a: 1, b: 1 });
  occupancy.deletePod('default/old');
  expect(settled(occupancy)).toEqual({ a: 4, b: 1 });
});

test.each([
  ['is deleted', (occupancy) => occupancy.deleteNode('a')],
  ['is cordoned', (occupancy) => occupancy.setNode(node({ name: 'a', cpu: 4, unschedulable: true }))],
  ['is taken by a foreign pod', (occupancy) => occupancy.setPod(pod({ node: 'a', cpu: 2 }))],
])('a slot moves when its node %s', (_, lose) => {
  const occupancy = reserved('a');
  lose(occupancy);
  occupancy.takeChanges();
  expect(occupancy.occupantsOf(OWNER).map((each) => each.node)).toEqual(['b']);
});

test('a homeless slot has the first call on new room', () => {
  const occupancy = reserved('a', 'b');
  occupancy.deleteNode('a');
  expect(settled(occupancy)).toEqual({ b: 1 });
  occupancy.setNode(node({ name: 'c', cpu: 4 }));
  expect(settled(occupancy)).toEqual({ b: 1, c: 1 });
});

test('only slots that were never filled lapse, and a late pod gets its slot back', () => {
  const occupancy = reserved('a', 'b');
  occupancy.setPod(on('a'));
  occupancy.deletePod('default/p');
  expect([occupancy.unusedSince(OWNER), occupancy.lapse(OWNER, 99), occupancy.lapse(OWNER, 100)]).toEqual([100, 0, 1]);
  expect(settled(occupancy)).toEqual({ a: 1, b: 4 });
  for (const name of 'pq') occupancy.setPod(on(undefined, name));
  expect(steer(occupancy, 'default/p', 200)).toEqual({ kind: 'prefer', node: 'a' });
  expect(steer(occupancy, 'default/q', 200)).toEqual({ kind: 'pin', node: 'b' });
});

test('a rebuilt plan follows bound pods and pins', () => {
  const occupancy = scene({ a: 4, b: 4, c: 4 });
  occupancy.setPod(on('c'));
  occupancy.setPod(member('pinned', { cpu: 3, podAnnotations: { [STEERED_TO]: 'b' } }));
  occupancy.reserve(OWNER, [{ ...podSet(2, { cpu: 3 }), steered: true }], 0);
  expect(settled(occupancy)).toEqual({ a: 4, b: 1, c: 1 });
});

test('a pod that is steered again keeps its node, as the first patch may have landed', () => {
  const occupancy = reserved('a', 'b');
  for (const name of 'pq') occupancy.setPod(on(undefined, name));
  expect([...'ppq'].map((name) => steer(occupancy, `default/${name}`, 0).node)).toEqual(['a', 'a', 'b']);
});

test('no pod is let go while a sibling has lost its room', () => {
  const occupancy = reserved('a', 'b');
  occupancy.setPod(pod({ node: 'b', cpu: 2 }));
  occupancy.setPod(on(undefined));
  expect(steer(occupancy, 'default/p', 0)).toMatchObject({ kind: 'wait', verdict: { kind: 'NotNow' } });
});

test('a pod larger than its template is planned for anew', () => {
  const occupancy = reserved('a');
  occupancy.setNode(node({ name: 'c', cpu: 8 }));
  occupancy.setPod(member('p', { cpu: 6 }));
  expect(steer(occupancy, 'default/p', 0)).toEqual({ kind: 'pin', node: 'c' });
  expect(settled(occupancy)).toEqual({ a: 4, b: 4, c: 2 });
});

test('a pin is still known after its slot has lapsed, and a leaning is no pin', () => {
  const occupancy = reserved('a');
  const own = { nodeSelectorTerms: [{}, { matchExpressions: [{ key: 'disk', operator: 'DoesNotExist' }] }] };
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: own } };
  const gated = member('p', { cpu: 3, affinity });
  const steered = (kind) => {
    const nodeAffinity = { ...affinity.nodeAffinity, ...steeredAffinity(gated.spec, { kind, node: 'a' }) };
    return member('p', { cpu: 3, affinity: { nodeAffinity }, podAnnotations: { [STEERED_TO]: 'a' } });
  };
  occupancy.setPod(steered('pin'));
  occupancy.lapse(OWNER, 100);
  expect(isStarting(occupancy, 'default/p')).toBe(false);
  expect([gated, steered('prefer'), steered('pin')].map(isPinned)).toEqual([false, false, true]);
});

test('a freed slot passes over surplus pods that have gone or are going', () => {
  const occupancy = scene({ a: 4, b: 4, c: 4, d: 4 });
  occupancy.reserve(OWNER, [{ ...podSet(1, { cpu: 3 }), steered: true, nodes: ['a'] }], 0);
  for (const name of 'abcd') occupancy.setPod(on(name, name));
  occupancy.deletePod('default/b');
  occupancy.setPod(terminating(on('c', 'c')));
  occupancy.deletePod('default/a');
  occupancy.deletePod('default/c');
  expect(settled(occupancy)).toEqual({ a: 4, b: 4, c: 4, d: 1 });
});

test('a slot moves when a foreign pod takes its host port, though the node has room', () => {
  const occupancy = scene({ a: 4, b: 4 });
  const listener = { cpu: 1, container: { ports: [{ containerPort: 80, hostPort: 8080 }] } };
  occupancy.reserve(OWNER, [{ ...podSet(1, listener), steered: true, nodes: ['a'] }], 0);
  occupancy.setPod(pod({ node: 'a', ...listener }));
  expect(settled(occupancy)).toEqual({ a: 3, b: 3 });
});

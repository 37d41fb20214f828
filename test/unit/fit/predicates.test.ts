import { expect, test } from 'vitest';
import { GPU, pod } from '../../harness/builders.ts';
import { scene, shape } from './scene.ts';

const objection = (node, options) => scene({ a: node }).engine.objection(shape(options), 'a');
const requiring = (...nodeSelectorTerms) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});
const label = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
const named = (operator, ...values) => ({ matchFields: [{ key: 'metadata.name', operator, values }] });

test.each([
  [[], 'NodeUnschedulable'],
  [[{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists', effect: 'NoExecute' }], 'NodeUnschedulable'],
  [[{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists', effect: 'NoSchedule' }], undefined],
  [[{ operator: 'Exists' }], undefined],
])('a cordoned node and tolerations %j: %s', (tolerations, predicate) => {
  expect(objection({ unschedulable: true }, { tolerations })?.predicate).toBe(predicate);
});

test.each([
  ['a', undefined],
  ['', undefined],
  ['b', 'NodeName'],
])('nodeName %j on node a: %s', (node, predicate) => {
  expect(objection({}, { node })?.predicate).toBe(predicate);
});

test.each([
  ['NoSchedule', undefined, false],
  ['NoExecute', undefined, false],
  ['PreferNoSchedule', undefined, true],
  ['NoSchedule', { key: 'k', value: 'v' }, true],
  ['NoSchedule', { key: 'k', value: 'other' }, false],
  ['NoSchedule', { key: 'k' }, false],
  ['NoSchedule', { key: 'k', operator: 'Exists' }, true],
  ['NoSchedule', { key: 'other', operator: 'Exists' }, false],
  ['NoSchedule', { key: 'k', operator: 'Exists', effect: 'NoExecute' }, false],
  ['NoExecute', { operator: 'Exists' }, true],
  ['NoExecute', { key: 'k', value: 'v', effect: 'NoExecute', tolerationSeconds: 0 }, true],
])('taint k=v:%s and toleration %j: passes is %s', (effect, toleration, passes) => {
  const found = objection({ taints: [{ key: 'k', value: 'v', effect }] }, { tolerations: toleration && [toleration] });
  expect(found?.predicate).toBe(passes ? undefined : 'TaintToleration');
});

test.each([
  ['a matching selector', { nodeSelector: { disk: 'ssd' } }, true],
  ['an empty value against an absent label', { nodeSelector: { absent: '' } }, false],
  ['a selector and an affinity are ANDed', { nodeSelector: { disk: 'hdd' }, ...requiring(named('In', 'a')) }, false],
  ['terms are ORed', requiring(label('disk', 'In', 'hdd'), label('disk', 'Exists')), true],
  ['expressions and fields are ANDed', requiring({ ...label('disk', 'Exists'), ...named('In', 'b') }), false],
  ['no terms', requiring(), false],
  ['an empty term', requiring({}), false],
  ['an empty term beside a matching one', requiring({}, named('In', 'a')), true],
  ['NotIn on an absent label', requiring(label('absent', 'NotIn', 'x')), true],
  ['NotIn without values', requiring(label('disk', 'NotIn')), false],
  ['DoesNotExist on an absent label', requiring(label('absent', 'DoesNotExist')), true],
  ['a key that every object inherits', requiring(label('constructor', 'Exists')), false],
  ['Gt compares numbers', requiring(label('cores', 'Gt', '9')), true],
  ['Gt is strict', requiring(label('cores', 'Gt', '10')), false],
  ['Lt', requiring(label('cores', 'Lt', '11')), true],
  ['Gt is exact to 64 bits', requiring(label('serial', 'Gt', '9007199254740992')), true],
  ['Lt beyond 64 bits', requiring(label('cores', 'Lt', '9223372036854775808')), false],
  ['Gt on a label that is no integer', requiring(label('disk', 'Gt', '0')), false],
  ['Gt with two values', requiring(label('cores', 'Gt', '1', '2')), false],
  ['there is no Gte', requiring(label('cores', 'Gte', '1')), false],
  ['matchFields NotIn', requiring(named('NotIn', 'b')), true],
  ['matchFields with two values', requiring(named('In', 'a', 'b')), false],
])('NodeAffinity: %s', (_, options, passes) => {
  const labels = { disk: 'ssd', cores: '10', serial: '9007199254740993' };
  expect(objection({ labels }, options)?.predicate).toBe(passes ? undefined : 'NodeAffinity');
});

test.each([
  [{ cpu: 2, memory: '1Gi' }, undefined],
  [{ cpu: '2000001u' }, ['insufficient cpu']],
  [{ cpu: 3, memory: '2Gi' }, ['insufficient cpu', 'insufficient memory']],
  [{ gpu: 1 }, [`insufficient ${GPU}`]],
  [{ gpu: 0 }, undefined],
])('NodeResourcesFit of %j on 2 CPUs and 1Gi: %j', (requests, causes) => {
  expect(objection({ cpu: 2, memory: '1Gi' }, requests)).toEqual(causes && { predicate: 'NodeResourcesFit', causes });
});

test('a zero request passes on an overcommitted node, but every pod needs a pod slot', () => {
  const occupancy = scene({ a: { cpu: 1, pods: 2 } });
  occupancy.setPod(pod({ name: 'greedy', node: 'a', cpu: 2 }));
  expect(occupancy.engine.objection(shape({ cpu: 0 }), 'a')).toBeUndefined();
  occupancy.setPod(pod({ name: 'idle', node: 'a' }));
  expect(occupancy.engine.objection(shape(), 'a').causes).toEqual(['too many pods']);
});

test('a node is charged to the first filter that it fails', () => {
  const node = { cpu: 1, unschedulable: true, taints: [{ key: 'k', effect: 'NoSchedule' }] };
  const options = { cpu: 2, node: 'b', nodeSelector: { disk: 'ssd' } };
  for (const [predicate, cure] of [
    ['NodeUnschedulable', () => delete node.unschedulable],
    ['NodeName', () => delete options.node],
    ['TaintToleration', () => delete node.taints],
    ['NodeAffinity', () => delete options.nodeSelector],
    ['NodeResourcesFit', () => delete options.cpu],
  ]) {
    expect(objection(node, options).predicate).toBe(predicate);
    cure();
  }
  expect(objection(node, options)).toBeUndefined();
});

test('an unknown node is an error, not a refusal', () => {
  expect(() => scene({}).engine.objection(shape(), 'a')).toThrow('not in the ledger');
});

import { expect, test } from 'vitest';
import { topologyErrors, topologyRequestOf } from '../../../src/jobs/topology.ts';

const template = (said) => ({
  metadata: {
    annotations: Object.fromEntries(
      Object.entries(said).map(([key, value]) => [`kueue.x-k8s.io/podset-${key}`, value]),
    ),
  },
});
const LAYERS = 'slice-required-topology-constraints';
const errors = (...sets) =>
  topologyErrors(sets.map(([count, said], i) => ({ name: `s${i}`, count, template: template(said) })));

test.each([
  [{}, undefined],
  [
    { 'required-topology': 'rack', 'group-name': 'g' },
    { required: 'rack', podSetGroupName: 'g' },
  ],
  [{ 'unconstrained-topology': 'True' }, { unconstrained: true }],
  [
    { 'preferred-topology': 'block', 'slice-required-topology': 'rack', 'slice-size': '2' },
    { preferred: 'block', podSetSliceRequiredTopology: 'rack', podSetSliceSize: 2 },
  ],
  [
    { [LAYERS]: '[{"topology":"rack","size":4}]' },
    { podsetSliceRequiredTopologyConstraints: [{ topology: 'rack', size: 4 }] },
  ],
])('%j asks for %j', (said, request) => {
  expect(topologyRequestOf(template(said))).toEqual(request);
});

test.each([
  [{ 'required-topology': 'a', 'preferred-topology': 'b' }, /cannot be combined/],
  [{ 'required-topology': 'not a label' }, /key of a node label/],
  [{ 'unconstrained-topology': 'yes' }, /true or false/],
  [{ 'slice-size': '2' }, /set together/],
  [{ 'slice-required-topology': 'a', 'slice-size': '0' }, /above 0/],
  [{ 'slice-required-topology': 'a', 'slice-size': '5' }, /larger than the pod set's 4 pods/],
  [{ [LAYERS]: '{' }, /must be JSON/],
  [{ [LAYERS]: '[null]' }, /must be JSON/],
  [{ [LAYERS]: '[{"topology":"a","size":4},{"topology":"b","size":3}]' }, /divides/],
  [{ 'required-topology': 'a', 'group-name': 'g' }, /exactly two/],
])('%j is refused', (said, message) => {
  expect(errors([4, said]).map((error) => error.message)).toEqual([expect.stringMatching(message)]);
});

test('a group is a single pod and another pod set that ask alike', () => {
  const said = { 'required-topology': 'a', 'group-name': 'g' };
  expect(errors([1, said], [4, said])).toEqual([]);
  expect(errors([2, said], [4, said])[0].message).toMatch(/single pod/);
  expect(errors([1, said], [4, { ...said, 'required-topology': 'b' }])[0].message).toMatch(/same level/);
});

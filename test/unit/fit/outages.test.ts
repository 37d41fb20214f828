import { expect, test } from 'vitest';
import { describeVerdict } from '../../../src/fit/model/describe.ts';
import { projectNode } from '../../../src/watch/projections.ts';
import { GPU, merge, node } from '../../harness/builders.ts';
import { podSet, scene } from './scene.ts';

const tainted = (key, effect = 'NoSchedule') => ({ taints: [{ key, effect }] });
const pool = (count, name, options = {}) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, i) => [`${name}${i}`, { gpu: 8, labels: { pool: 'a' }, ...options }]),
  );
const gang = (count, options = {}) => [podSet(count, { gpu: 8, nodeSelector: { pool: 'a' }, ...options })];

test('a gang that needs cordoned nodes waits for them, and names those of its own flavor alone', () => {
  const { engine } = scene({
    ...pool(4, 'up'),
    ...pool(4, 'down', { unschedulable: true }),
    ...pool(2, 'other', { unschedulable: true, labels: { pool: 'b' } }),
    ...pool(1, 'small', { unschedulable: true, gpu: 4 }),
  });
  const verdict = engine.check(gang(6));
  expect(verdict).toMatchObject({ kind: 'NotNow', refusal: { outages: [{ state: 'cordoned', nodes: 4 }] } });
  expect(describeVerdict(verdict)).toMatch(
    /only 4 of its 6 pods; it needs nodes that are out of service: 4 are cordoned$/,
  );
  expect(verdict.refusal.outages[0].names).toEqual(['down0', 'down1', 'down2', 'down3']);
  expect(engine.never(gang(6))).toBeUndefined();
});

test('a gang that all the nodes could not hold is Never, and is told what all of them could', () => {
  const { engine } = scene({ ...pool(4, 'up'), ...pool(4, 'down', { unschedulable: true }) });
  expect(engine.check(gang(9))).toMatchObject({ kind: 'Never', refusal: { placed: 8 } });
  expect(engine.never(gang(9))?.kind).toBe('Never');
});

test.each([
  ['node.kubernetes.io/not-ready', 'not ready'],
  ['node.kubernetes.io/network-unavailable', 'not ready'],
  ['node.kubernetes.io/unreachable', 'unreachable'],
  ['node.kubernetes.io/disk-pressure', 'under pressure'],
  ['node.kubernetes.io/out-of-service', 'shut down'],
  ['node.cloudprovider.kubernetes.io/uninitialized', 'starting'],
  ['node.cilium.io/agent-not-ready', 'starting'],
  ['startup-taint.cluster-autoscaler.kubernetes.io/driver', 'starting'],
  ['ToBeDeletedByClusterAutoscaler', 'being removed'],
  ['karpenter.sh/disrupted', 'being removed'],
])('a node with the taint %s is %s', (key, state) => {
  const verdict = scene(pool(1, 'n', tainted(key))).engine.check(gang(1));
  expect(verdict).toMatchObject({ kind: 'NotNow', refusal: { outages: [{ state, nodes: 1 }] } });
});

test('a taint that an administrator set stays in the way of a cordoned node, and comes and goes with it', () => {
  const occupancy = scene(pool(1, 'n', { unschedulable: true, ...tainted('dedicated') }));
  const asked = gang(1);
  expect(occupancy.engine.check(asked)).toMatchObject({
    kind: 'Never',
    refusal: { tallies: [{ predicate: 'TaintToleration' }] },
  });
  occupancy.setNode(node({ name: 'n0', gpu: 8, labels: { pool: 'a' }, ...tainted('node.kubernetes.io/unreachable') }));
  expect(occupancy.engine.check(asked).kind).toBe('NotNow');
});

test('devices that are unhealthy, as while their plugin restarts, are waited for', () => {
  const occupancy = scene(pool(1, 'n'));
  const ailing = merge(node({ name: 'n1', gpu: 8, labels: { pool: 'a' } }), {
    status: { allocatable: { [GPU]: '0' } },
  });
  occupancy.setNode(projectNode(ailing));
  const waits = { kind: 'NotNow', refusal: { outages: [{ state: 'short of devices', names: ['n1'] }] } };
  expect([2, 3, 2].map((count) => occupancy.engine.check(gang(count)))).toMatchObject([
    waits,
    { kind: 'Never' },
    waits,
  ]);
});

test('a rack with a node that is not Ready is waited for', () => {
  const labels = { pool: 'a', rack: 'r' };
  const occupancy = scene(pool(1, 'n', { labels }));
  const conditions = [{ type: 'Ready', status: 'False' }];
  occupancy.setNode(merge(node({ name: 'n1', gpu: 8, labels }), { status: { conditions } }));
  const topology = { levels: ['rack'], mode: 'required', depth: 1, slices: [] };
  const check = (count) => occupancy.engine.check([{ ...gang(count)[0], topology }]);
  expect(check(2)).toMatchObject({ kind: 'NotNow', refusal: { outages: [{ state: 'not ready', nodes: 1 }] } });
  expect(check(3).kind).toBe('Never');
});

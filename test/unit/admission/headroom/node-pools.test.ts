import { expect, test } from 'vitest';
import { flavor, GPU, node, nodePool } from '../../../harness/builders.ts';
import { AutoscaledWorld } from '../../../model/autoscaled.ts';
import { World } from '../../../model/world.ts';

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

const OF_POOL = { 'karpenter.sh/nodepool': 'default' };
const watched = (pool) => new AutoscaledWorld().seeClaims().put(nodePool(pool)).queue({ gpu: 100, cpu: 100 });
const submitAll = (world, names, gang) => names.reduce((_, name) => world.submit(name, gang), world);

test.each([
  ['GPUs', { [GPU]: '32' }],
  ['nodes', { nodes: '4' }],
])('of three gangs, the two that a limit on %s allows start, and the third has no pods', (_, limits) => {
  const world = submitAll(watched({ limits }), ['a', 'b', 'c'], { pods: 2, gpu: 8 });
  expect([world.running, world.podsOf('c'), world.reason('c', 'NodesFit')]).toEqual([['a', 'b'], [], 'NotNow']);
  expect(world.why('c')).toMatch(/NodePool default: .* is limited to .*other jobs count on nodes that can still come/);
  expect(world.finish('a').running).toEqual(['b', 'c']);
});

test('under a limit on CPU, one GPU gang goes first, and its NodeClaim shows how many more can', () => {
  const world = submitAll(watched({ limits: { cpu: '256' } }), ['a', 'b', 'c'], { pods: 2, gpu: 8, cpu: 1 });
  expect(world.running).toEqual(['a']);
  expect(world.claim('default-1', { gpu: 8, cpu: 64 }).running).toEqual(['a', 'b']);
});

test('a launched node counts once, whether the pool, its NodeClaim or the node itself shows it', () => {
  const limits = { [GPU]: '16' };
  const steps = [
    (world) => world.claim('default-1', { gpu: 8 }),
    (world) => world.put(nodePool({ limits, used: { [GPU]: '8' } })),
    (world) => world.put(node({ gpu: 8, labels: OF_POOL })).remove('NodeClaim', 'default-1'),
  ];
  for (const done of [0, 1, 2, 3]) {
    const world = watched({ limits }).submit('a', { gpu: 8 });
    for (const step of steps.slice(0, done)) step(world).settle();
    expect(submitAll(world, ['b', 'c'], { gpu: 8 }).running).toEqual(['a', 'b']);
  }
});

test('a node that is Ready without its devices is still on its way', () => {
  const world = watched({ limits: { [GPU]: '16' }, used: { [GPU]: '8' } }).submit('a', { gpu: 8 });
  world.put(node({ name: 'new', labels: OF_POOL })).claim('default-1', { gpu: 8, nodeName: 'new' });
  expect(submitAll(world, ['b', 'c'], { gpu: 8 }).running).toEqual(['a', 'b']);
});

test('at its limit a pool is NotNow, and Never only for a gang that the whole limit could not hold', () => {
  const world = pooled({ limits: { [GPU]: '16' }, used: { [GPU]: '16' } });
  world.submit('later', { pods: 2, gpu: 8 }).submit('never', { pods: 3, gpu: 8 });
  expect(['later', 'never'].map((name) => world.reason(name, 'NodesFit'))).toEqual(['NotNow', 'Never']);
  expect(world.put(nodePool({ limits: { [GPU]: '16' } })).settle().running).toEqual(['later']);
});

test('a remainder that is smaller than every sibling is tried only after a while', () => {
  const world = watched({ limits: { [GPU]: '12' } }).put(node({ gpu: 8, labels: OF_POOL }));
  expect(world.submit('a', { gpu: 8 }).submit('b', { gpu: 2 }).running).toEqual(['a']);
  expect(world.wait(61).running).toEqual(['a', 'b']);
});

test('a limit on GPUs that is used up does not stop a pod that needs none', () => {
  const world = watched({ limits: { [GPU]: '8' } }).put(node({ gpu: 8, cpu: 4, labels: OF_POOL }));
  expect(world.submit('w', { pods: 4, cpu: 3 }).running).toEqual(['w']);
});

test('a pool whose nodes do not register counts for nothing, until one gang tries it much later', () => {
  const pool = nodePool();
  const lastTransitionTime = '2030-01-01T00:00:00Z';
  pool.status.conditions.push({ type: 'NodeRegistrationHealthy', status: 'False', lastTransitionTime });
  const world = submitAll(watched({}).put(pool), ['a', 'b'], { gpu: 8 });
  expect([world.running, world.why('a')]).toEqual([[], expect.stringMatching(/its nodes do not register/)]);
  expect(world.wait(16 * 60).wait(60).running).toEqual(['a']);
});

test.each([
  [
    'has no stock',
    (world) => world.event({ kind: 'NodeClaim', name: 'default-x7k2p' }, 'InsufficientCapacityError', 'no p5 left'),
  ],
  [
    'cannot launch',
    (world) => {
      const launched = { type: 'Launched', status: 'Unknown', reason: 'LaunchFailed', message: 'no p5 left' };
      world.claim('default-x7k2p', { conditions: [launched] });
    },
  ],
  ['gives up on a pod', (world) => world.event('w', 'FailedScheduling', 'Failed to schedule pod, no p5 left')],
])('when Karpenter %s, the gang is requeued with its reason', (_, fail) => {
  const world = watched({}).submit('w', { pods: 2, gpu: 8 });
  fail(world);
  expect(world.why('w', 'NodesFit')).toMatch(/within 20s: no node is coming .*no p5 left/);
  expect([world.wait(21).evictions, world.running]).toEqual([['w'], []]);
  expect(world.why('w')).toMatch(/NodePool default: it added no nodes for such pods .*no p5 left/);
});

test('a gang is left alone if Karpenter finds other instances after a refusal', () => {
  const world = watched({}).submit('w', { pods: 2, gpu: 8 }).claim('default-1', { gpu: 8 });
  world.event('w', 'FailedScheduling', 'Failed to schedule pod, all available instance types exceed limits');
  expect(world.reason('w', 'NodesFit')).toBe('NotNow');
  world.wait(10).claim('default-2', { gpu: 8 }).wait(600);
  expect([world.evictions, world.reason('w', 'NodesFit')]).toEqual([[], 'Unknown']);
});

test("kube-scheduler's FailedScheduling, and an Event about another namespace's object, are no refusals", () => {
  const world = watched({}).submit('w', { gpu: 8 });
  world.event('w', 'FailedScheduling', '0/0 nodes are available');
  world.event('w', 'NotTriggerScaleUp', 'forged', 'other');
  world.event({ kind: 'NodeClaim', name: 'default-1', namespace: 'other' }, 'InsufficientCapacityError', '', 'other');
  expect(world.wait(600).evictions).toEqual([]);
});

test('under a limit on CPU, jobs that await CPU nodes do not keep the first GPU gang waiting', () => {
  const world = watched({ limits: { cpu: '10000' } }).submit('cpu', { cpu: 4 });
  expect(world.submit('gpu', { gpu: 8, cpu: 1 }).running).toEqual(['cpu', 'gpu']);
});

test('a large GPU node is no measure of the node that a small pod would get', () => {
  const world = watched({ limits: { cpu: '256' } }).put(node({ gpu: 8, cpu: 192, labels: OF_POOL }));
  expect(world.submit('w', { pods: 1, cpu: 2 }).isSteered('w')).toBe(false);
});

test.each([
  [
    'a launch that failed before it started',
    (world) =>
      world
        .claim('default-1', { conditions: [{ type: 'Launched', status: 'Unknown', reason: 'LaunchFailed' }] })
        .wait(120),
    () => {},
  ],
  [
    'an Event about a NodeClaim that never was',
    (world) => world.claim('default-1', { gpu: 1 }),
    (world) => world.event({ kind: 'NodeClaim', name: 'default-2' }, 'InsufficientCapacityError', ''),
  ],
  [
    'a volume that is still being made',
    () => {},
    (world) =>
      world.event('w', 'FailedScheduling', 'Failed to schedule pod, pod has unbound immediate PersistentVolumeClaims'),
  ],
])('a gang is not refused on account of %s', (_, before, after) => {
  const world = watched({});
  before(world);
  after(world.submit('w', { gpu: 8 }));
  expect([world.reason('w', 'NodesFit'), world.wait(60).evictions]).toEqual(['Unknown', []]);
});

test('a pool whose limit is taken by a node in another zone is NotNow', () => {
  const world = watched({ limits: { [GPU]: '8' } }).put(node({ gpu: 8, labels: { ...OF_POOL, [ZONE]: 'a' } }));
  expect(world.submit('w', { gpu: 8, nodeSelector: { [ZONE]: 'b' } }).reason('w', 'NodesFit')).toBe('NotNow');
});

test('a node that has registered counts once before its NodeClaim names it', () => {
  const world = watched({ limits: { [GPU]: '16' } })
    .submit('a', { gpu: 8 })
    .claim('default-1', { gpu: 8 });
  const taints = [{ key: 'karpenter.sh/unregistered', effect: 'NoExecute' }];
  world.put({ ...node({ gpu: 8, labels: OF_POOL }), spec: { taints, providerID: 'default-1' } });
  expect(world.submit('b', { gpu: 8 }).running).toEqual(['a', 'b']);
});

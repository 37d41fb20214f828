import { describe, expect, test } from 'vitest';
import { allotmentsOf } from '../../../src/api/topology.ts';
import { admissionCheck, flavor, node, pod, topology, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const HOST = 'kubernetes.io/hostname';

/** Nodes are named block, rack, number: `a1x` is in block a and rack a1. Each has the CPUs given. */
function placed(cpus, { levels = ['block', 'rack', HOST], queue = {}, ...options } = {}) {
  const world = new World(options).put(topology(levels), flavor({ spec: { topologyName: 'default' } }));
  for (const [name, cpu] of Object.entries(cpus)) world.put(at(name, { cpu }));
  return world.queue({ cpu: 1000, ...queue });
}

const at = (name, options) =>
  node({ name, ...options, labels: { block: name[0], rack: name.slice(0, 2), ...options.labels } });
const asks = (pods, topologyRequest, more = {}) => ({
  pods,
  cpu: 1,
  topologyRequest: { podIndexLabel: 'index', ...topologyRequest },
  ...more,
});
const nodesOf = (world, name) => world.podsOf(name).map(({ spec }) => spec.nodeName);
const domains = (world, name, set = 0) =>
  allotmentsOf(world.assignments(name)[set].topologyAssignment).map(
    ({ values, count }) => `${values.join('/')}=${count}`,
  );

describe('levels', () => {
  test('required takes the tightest domain, and as few nodes in it as will do', () => {
    const world = placed({ a1x: 8, a2x: 3, a2y: 1, a2z: 2, b1x: 4 }).submit('w', asks(5, { required: 'rack' }));
    expect(domains(world, 'w')).toEqual(['a2x=3', 'a2z=2']);
    expect(world.assignments('w')[0].topologyAssignment).toEqual({
      levels: [HOST],
      slices: [
        {
          domainCount: 2,
          valuesPerLevel: [{ individual: { prefix: 'a2', roots: ['x', 'z'] } }],
          podCounts: { individual: [3, 2] },
        },
      ],
    });
    expect(nodesOf(world, 'w')).toEqual(['a2x', 'a2x', 'a2x', 'a2z', 'a2z']);
  });

  test('required waits for one domain, and says how near it is', () => {
    const world = placed({ a1x: 2, a2x: 3 }).submit('first', asks(3, { required: 'rack' }));
    world.submit('second', asks(3, { required: 'rack' })).submit('huge', asks(4, { required: 'rack' }));
    expect(['second', 'huge'].map((name) => world.reason(name, 'NodesFit'))).toEqual(['NotNow', 'Never']);
    expect(world.why('huge')).toMatch(/no rack has room for the 4 pods of pod set "main"; the roomiest has room for 3/);
    expect(world.finish('first').running).toEqual(['second']);
  });

  test.each([
    [2, ['a1x=2']],
    [4, ['b1x=2', 'b2x=2']],
    [8, ['a1x=2', 'a2x=2', 'a3x=2', 'b1x=2']],
  ])('preferred widens only as far as %i pods need', (pods, expected) => {
    const world = placed({ a1x: 2, a2x: 2, a3x: 2, b1x: 2, b2x: 2 });
    expect(domains(world.submit('w', asks(pods, { preferred: 'rack' })), 'w')).toEqual(expected);
  });

  test.each([
    [3, ['b1x=3']],
    [6, ['a1x=1', 'a2x=2', 'b1x=3']],
  ])('unconstrained puts %i pods on one node, or else fills the fullest', (pods, expected) => {
    const world = placed({ a1x: 1, a2x: 2, b1x: 4, b2x: 5 });
    expect(domains(world.submit('w', asks(pods, { unconstrained: true })), 'w')).toEqual(expected);
  });

  test('a node that is not Ready, or lacks a label, is no part of the Topology', () => {
    const unready = at('a1x', { cpu: 4 });
    unready.status.conditions[0].status = 'False';
    const world = placed({})
      .put(unready, node({ name: 'bare' }))
      .submit('w', asks(1, { required: 'rack' }));
    expect(world.why('w')).toMatch(/2 Topology \(not Ready, or lacks a level's label\)/);
  });
});

describe('slices and groups', () => {
  test('each slice lies in one domain', () => {
    const request = { required: 'block', podSetSliceRequiredTopology: 'rack', podSetSliceSize: 2 };
    const world = placed({ a1x: 3, a2x: 1, a3x: 1, a3y: 1 })
      .submit('big', asks(6, request))
      .submit('w', asks(4, request));
    expect(world.why('big')).toMatch(
      /no block has room for the 6 pods .* in slices of 2 to a rack; the roomiest has room for 4/,
    );
    expect(domains(world, 'w')).toEqual(['a1x=2', 'a3x=1', 'a3y=1']);
  });

  test('slices nest', () => {
    const podsetSliceRequiredTopologyConstraints = [
      { topology: 'rack', size: 4 },
      { topology: HOST, size: 2 },
    ];
    const world = placed({ a1x: 3, a1y: 1, a2x: 3, a2y: 3, b1x: 5 }).submit(
      'w',
      asks(8, { podsetSliceRequiredTopologyConstraints }),
    );
    expect(domains(world, 'w')).toEqual(['a2x=2', 'a2y=2', 'b1x=4']);
  });

  const group = { required: 'rack', podSetGroupName: 'g' };

  test('a leader goes with its workers', () => {
    const world = placed({ a1x: 4, a2x: 3, a2y: 2, b1x: 1 }).submit('w', { podSets: [asks(1, group), asks(4, group)] });
    expect(new Set(nodesOf(world, 'w'))).toEqual(new Set(['a2x', 'a2y']));
  });

  test('F11: the leader is judged by its own constraints', () => {
    const world = placed({ a1x: 4, a1y: 4 });
    world.submit('w', { podSets: [asks(1, group, { nodeSelector: { role: 'head' } }), asks(2, group)] });
    expect(world.why('w')).toMatch(/pod set "main": 2 NodeAffinity/);
    world.put(at('a1y', { cpu: 4, labels: { role: 'head' } })).settle();
    expect(domains(world, 'w')).toEqual(['a1y=1']);
  });

  test('a choice of domain that leaves another pod set none is taken back', () => {
    const choosy = asks(2, { required: 'rack' }, { nodeSelector: { rack: 'a1' } });
    const world = placed({ a1x: 3, a2x: 4 }).submit('w', { podSets: [asks(3, { required: 'rack' }), choosy] });
    expect([domains(world, 'w', 0), domains(world, 'w', 1)]).toEqual([['a2x=3'], ['a1x=2']]);
  });
});

describe('every filter applies at every level', () => {
  test('F13: above the hostname, pods must still fit single nodes', () => {
    const world = placed({ a1x: 1, a1y: 1 }, { levels: ['rack'] }).submit(
      'wide',
      asks(1, { required: 'rack' }, { cpu: 2 }),
    );
    world
      .put(at('a1y', { cpu: 1, taints: [{ key: 'k', effect: 'NoSchedule' }] }))
      .submit('pair', asks(2, { required: 'rack' }));
    expect(world.running).toEqual([]);
    world.put(at('a1y', { cpu: 1 })).settle();
    expect([domains(world, 'pair'), nodesOf(world, 'pair')]).toEqual([['a1=2'], ['a1x', 'a1y']]);
  });

  test('anti-affinity rules out a rack that has the room', () => {
    const term = { topologyKey: HOST, labelSelector: { matchLabels: { app: 'w' } } };
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
    const world = placed({ a1x: 2, a2x: 4, a2y: 4 }).submit(
      'w',
      asks(2, { required: 'rack' }, { affinity, podLabels: { app: 'w' } }),
    );
    expect(domains(world, 'w')).toEqual(['a2x=1', 'a2y=1']);
  });
});

describe('flavors', () => {
  const mixed = () =>
    placed({ a1x: 4 }, { queue: { flavors: ['default-flavor', 'plain'].map((name) => ({ name, cpu: 4 })) } }).put(
      flavor({ name: 'plain' }),
    );

  test('a pod set that asks for nothing is placed only if every flavor has a Topology', () => {
    expect(domains(placed({ a1x: 4 }).submit('w', { cpu: 1 }), 'w')).toEqual(['a1x=1']);
    expect(mixed().submit('w', { cpu: 1 }).assignments('w')).toEqual([
      { name: 'main', count: 1, flavors: { cpu: 'plain' }, resourceUsage: { cpu: '1' } },
    ]);
  });

  test('a request needs a flavor with its level', () => {
    expect(
      mixed()
        .submit('w', asks(1, { required: 'row' }))
        .why('w'),
    ).toMatch(/has no level row, only block, rack.*plain .* has no Topology/);
  });

  test('a request is placed whatever the mode, and an autoscaler still sees other pods', () => {
    const world = placed({ a1x: 1 }, { fit: 'off' });
    world.put(flavor({ annotations: { 'berth.dev/elastic': 'true' }, spec: { topologyName: 'default' } }));
    world.submit('asks', asks(2, { required: 'rack' })).submit('plain', { pods: 2, cpu: 1 });
    expect([world.running, world.assignments('plain')[0].topologyAssignment]).toEqual([['plain'], undefined]);
  });

  test('a queue whose Topology is missing is inactive', () => {
    const world = placed({}).remove('Topology', 'default').settle();
    expect(world.state.queues.byName.get('main').inactivity.reason).toBe('TopologyNotFound');
  });
});

test('preemption clears one domain, and spares the rest', () => {
  const world = placed({ a1x: 2, a2x: 2, a3x: 2 }, { queue: { preemption: { withinClusterQueue: 'LowerPriority' } } });
  for (const [name, rack, priority] of [
    ['keep', 'a1', 9],
    ['l1', 'a1', 0],
    ['l2', 'a2', 1],
    ['l3', 'a2', 2],
    ['l4', 'a3', 0],
    ['l5', 'a3', 3],
  ])
    world.submit(name, { cpu: 1, priority, nodeSelector: { rack } });
  world.submit('w', asks(2, { required: 'rack' }, { priority: 5 }));
  expect([world.evictions.sort(), domains(world, 'w')]).toEqual([['l2', 'l3'], ['a2x=2']]);
});

test('behind a provisioning check, placement waits for the nodes', () => {
  const queue = { spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'grow' }] } } };
  const parameters = { apiGroup: 'kueue.x-k8s.io', kind: 'ProvisioningRequestConfig', name: 'config' };
  const world = placed({}, { queue });
  world.state.catalog.servesProvisioningRequests = true;
  world.put({ kind: parameters.kind, metadata: { name: 'config' }, spec: { provisioningClassName: 'class' } });
  world.put(admissionCheck('grow', { controllerName: 'kueue.x-k8s.io/provisioning-request', parameters }));
  world.submit('w', asks(2, { required: 'rack' }));
  expect(world.assignments('w')[0].delayedTopologyRequest).toBe('Pending');

  const { status } = world.workload('w');
  const podSetUpdates = [{ name: 'main', annotations: { 'autoscaling.x-k8s.io/consume-provisioning-request': 'r' } }];
  const admissionChecks = [{ ...status.admissionChecks[0], state: 'Ready', podSetUpdates }];
  world.put({ ...world.workload('w'), status: { ...status, admissionChecks } }, at('a1x', { cpu: 1 })).settle();
  expect([world.running, world.reason('w', 'Admitted')]).toEqual([['w'], undefined]);
  expect(world.why('w', 'NodesFit')).toMatch(/^Waiting for the provisioned nodes/);
  world.put(at('a1y', { cpu: 1 })).settle();
  expect([world.reason('w', 'Admitted'), world.assignments('w')[0].delayedTopologyRequest]).toEqual([
    'Admitted',
    'Ready',
  ]);
  expect(nodesOf(world, 'w')).toEqual(['a1x', 'a1y']);
});

describe('a failed node', () => {
  const running = (cpus, request = { required: 'rack' }, pods = 2) => placed(cpus).submit('w', asks(pods, request));

  test('is replaced within the required domain, and the other ranks stay', () => {
    const world = running({ a1x: 1, a1y: 1, a1z: 1, a2x: 1 }).remove('Node', 'a1x').settle();
    expect([domains(world, 'w'), world.evictions]).toEqual([['a1z=1', 'a1y=1'], []]);
  });

  test('evicts if the domain has no other', () => {
    const world = running({ a1x: 1, a1y: 1, a2x: 1 }).remove('Node', 'a1x').settle();
    expect([world.evictions, world.why('w', 'Evicted')]).toEqual([
      ['w'],
      expect.stringMatching(/^Node a1x has failed, and none can replace it/),
    ]);
  });

  test('is replaced as near as can be under a preference', () => {
    const world = running({ a1x: 1, a1y: 1, a2x: 1, b1x: 1 }, { preferred: 'rack' }).remove('Node', 'a1y').settle();
    expect(domains(world, 'w')).toEqual(['a1x=1', 'a2x=1']);
  });

  test("is replaced within its slice's domain", () => {
    const world = running(
      { a1x: 1, a1y: 1, a2x: 1, a2y: 1 },
      { podSetSliceRequiredTopology: 'rack', podSetSliceSize: 2 },
      4,
    );
    world
      .put(at('a1z', { cpu: 1 }), at('a2z', { cpu: 8 }))
      .remove('Node', 'a2x')
      .settle();
    expect(domains(world, 'w')).toEqual(['a1x=1', 'a1y=1', 'a2z=1', 'a2y=1']);
  });

  test('that is only tainted is kept while a pod lives there', () => {
    const world = running({ a1x: 1, a1y: 1, a1z: 1 });
    world.put(at('a1x', { cpu: 1, taints: [{ key: 'k', effect: 'NoSchedule' }] })).settle();
    expect(domains(world, 'w')).toEqual(['a1x=1', 'a1y=1']);
    expect(domains(world.remove('Pod', 'default/w-main-0').settle(), 'w')).toEqual(['a1z=1', 'a1y=1']);
  });

  test('and a second evict', () => {
    const world = running({ a1w: 1, a1x: 1, a1y: 1, a1z: 1 }).remove('Node', 'a1w').remove('Node', 'a1x').settle();
    expect(world.evictions).toEqual(['w']);
  });

  test('is noticed by a new leader', () => {
    const world = running({ a1x: 1, a1y: 1, a1z: 1 });
    world.objects.delete('Node/a1y');
    expect(domains(world.restart().settle(), 'w')).toEqual(['a1x=1', 'a1z=1']);
  });

  test.each([true, false])('F12: the spare node goes to exactly one (the failure is first: %s)', (isFirst) => {
    const world = running({ a1x: 1, a1y: 1, a1z: 1 });
    if (isFirst) world.remove('Node', 'a1x');
    world.submit('new', { cpu: 1 }).remove('Node', 'a1x').settle();
    expect(world.running).toEqual([isFirst ? 'w' : 'new']);
  });
});

test('a new leader keeps the room of an assignment that has no pods yet', () => {
  const world = placed({ a1x: 2, a2x: 1 }, { levels: ['rack'] }).submit('w', asks(2, { required: 'rack' }));
  for (const { metadata } of world.podsOf('w')) world.objects.delete(`Pod/default/${metadata.name}`);
  world.restart().put(pod({ name: 'foreign', node: 'a2x', cpu: 1 }));
  expect(world.submit('other', { cpu: 1 }).running).toEqual(['w']);
});

describe('ranks that have finished', () => {
  function finish(world, ...ranks) {
    for (const rank of ranks) world.remove('Pod', `default/w-main-${rank}`);
    const before = world.workload('w');
    const reclaimablePods = [{ name: 'main', count: ranks.length }];
    return world.put({ ...before, status: { ...before.status, reclaimablePods } }).settle();
  }
  const held = (world) => world.state.occupancy.plannedNodesOf('default/w').get('main');
  const taken = () =>
    finish(placed({ a1x: 1, a1y: 1, a1z: 1 }).submit('w', asks(3, { required: 'rack' })), 2)
      .submit('other', { cpu: 1 })
      .remove('Pod', 'default/w-main-0');

  test('do not get their room back when a node is replaced', () => {
    expect(
      held(
        taken()
          .put(at('a1w', { cpu: 1 }))
          .remove('Node', 'a1x')
          .settle(),
      ),
    ).toEqual(['a1w']);
  });

  test('do not get their room back from a new leader', () => {
    expect(held(taken().restart().settle())).toEqual(['a1x']);
  });

  test('need no room on the node that replaces theirs', () => {
    const world = finish(placed({ a1x: 4, a1y: 1 }).submit('w', asks(4, { required: 'rack' })), 0, 1, 3);
    world.remove('Node', 'a1x').remove('Pod', 'default/w-main-2').decide();
    expect(held(world)).toEqual(['a1y']);
    expect([world.settle().evictions, domains(world, 'w')]).toEqual([[], ['a1y=4']]);
  });
});

test('a node that fails while the admission is being written is replaced', () => {
  const world = placed({ a1x: 1, a1y: 1, a1z: 1 });
  world.put(workload({ name: 'w', ...asks(2, { required: 'rack' }) })).decide();
  expect(domains(world.remove('Node', 'a1x').decide().settle(), 'w')).toEqual(['a1z=1', 'a1y=1']);
});

test('an assignment that was not asked for is repaired after its flavor has become elastic', () => {
  const world = placed({ a1x: 1, a1y: 1, a1z: 1 }).submit('w', { pods: 2, cpu: 1 });
  world.put(flavor({ annotations: { 'berth.dev/elastic': 'true' }, spec: { topologyName: 'default' } })).restart();
  expect(domains(world.settle().remove('Node', 'a1x').settle(), 'w')).toEqual(['a1z=1', 'a1y=1']);
});

const BY_RACK = { podSetSliceRequiredTopology: 'rack', podSetSliceSize: 4 };

test('slices leave a leader the only node that it can use', () => {
  const world = placed({ a2x: 4, a3x: 4 }).put(at('a1x', { cpu: 4, labels: { head: 'y' } }));
  world.submit('w', { podSets: [asks(8, BY_RACK), asks(1, {}, { nodeSelector: { head: 'y' } })] });
  expect([domains(world, 'w', 0), domains(world, 'w', 1)]).toEqual([['a2x=4', 'a3x=4'], ['a1x=1']]);
});

test.each([
  [{ a1x: 4, a2x: 1 }, 'NotNow'],
  [{ a1x: 3, a2x: 3 }, 'Never'],
])('a short last slice alone never makes a gang hopeless: %o is %s', (cpus, verdict) => {
  expect(placed(cpus).submit('w', asks(5, BY_RACK)).reason('w', 'NodesFit')).toBe(verdict);
});

test('unconstrained pods on equal nodes stay in one block, whatever the nodes are called', () => {
  const world = placed({});
  for (const [name, block] of Object.entries({ n1: 'a', n2: 'b', n3: 'a', n4: 'b' }))
    world.put(at(name, { cpu: 1, labels: { block, rack: block } }));
  expect(domains(world.submit('w', asks(2, { unconstrained: true })), 'w')).toEqual(['n1=1', 'n3=1']);
});

describe('credits on a flavor without a Topology', () => {
  function credited(strategy, cpuFlavor = 'default-flavor') {
    const config = `resources: {transformations: [{input: cpu, strategy: ${strategy}, outputs: {cpu_credits: 1}}]}`;
    const groupOf = (resource, name) => ({
      coveredResources: [resource],
      flavors: [{ name, resources: [{ name: resource, nominalQuota: 9 }] }],
    });
    const spec = { resourceGroups: [groupOf('cpu', cpuFlavor), groupOf('cpu_credits', 'credits')] };
    return placed({ a1x: 4 }, { config, queue: { spec } })
      .put(flavor({ name: 'credits' }), flavor({ name: 'plain' }))
      .submit('w', asks(2, { required: HOST }));
  }

  test('do not keep a job from its topology', () => {
    const world = credited('Retain');
    expect(world.assignments('w')[0].flavors).toEqual({ cpu: 'default-flavor', cpu_credits: 'credits' });
    expect(domains(world, 'w')).toEqual(['a1x=2']);
  });

  test('do not stand in for one', () => {
    expect(credited('Replace').why('w')).toMatch(/none of its flavors has a Topology/);
    expect(credited('Retain', 'plain').why('w')).toMatch(/flavor plain cannot place the pods by topology/);
  });
});

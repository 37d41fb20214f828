import { describe, expect, test } from 'vitest';
import { statusConfigMap } from '../../../harness/autoscalers/status-config-map.ts';
import { FLAVOR, flavor, GPU, node, pod, topology } from '../../../harness/builders.ts';
import { AutoscaledWorld } from '../../../model/autoscaled.ts';

const PREEMPTS = { preemption: { withinClusterQueue: 'LowerPriority' } };
const world = (nodes, group, queue = {}, options = {}) =>
  new AutoscaledWorld(options)
    .nodes(nodes, { name: 'gpu', gpu: 8 })
    .queue({ gpu: 1000, ...queue })
    .groups([{ target: nodes, ...group }]);
const submitAll = (into, names, gang) => names.reduce((_, name) => into.submit(name, gang), into);
const daemon = (name, on, gpu) => {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'd', uid: 'd', controller: true }];
  const made = pod({ name, node: on, gpu });
  return { ...made, metadata: { ...made.metadata, ownerReferences } };
};

describe('a group at its maximum', () => {
  test.each(['yaml', 'text'])('starts no gang that the nodes cannot hold whole (%s)', (format) => {
    const it = world(2, { max: 2 }).groups([{ max: 2, target: 2 }], format);
    it.put(pod({ name: 'x', node: 'gpu-0', gpu: 5 }), pod({ name: 'y', node: 'gpu-1', gpu: 5 }));
    it.submit('w', { pods: 3, gpu: 2 });
    expect([it.podsOf('w'), it.reason('w', 'NodesFit')]).toEqual([[], 'NotNow']);
    expect(it.why('w')).toMatch(/no new node can take it: node group gpu: it is at its maximum of 2 nodes/);
    expect(it.groups([{ max: 4, target: 2 }], format).running).toEqual(['w']);
  });

  test('packs and steers, which one with headroom does not', () => {
    const [full, roomy] = [2, 3].map((max) => world(2, { max }).submit('w', { pods: 2, gpu: 4 }));
    expect([full.isSteered('w'), roomy.isSteered('w')]).toEqual([true, false]);
    expect(new Set(full.podsOf('w').map(({ spec }) => spec.nodeName)).size).toBe(1);
  });

  test('preempts for room, where one with headroom adds a node', () => {
    const [full, roomy] = [1, 2].map((max) =>
      world(1, { max }, PREEMPTS).submit('low', { gpu: 8 }).submit('high', { gpu: 8, priority: 1 }),
    );
    expect([full.running, roomy.running]).toEqual([['high'], ['high', 'low']]);
  });

  test('places a gang by the topology of its flavor', () => {
    const it = world(1, { max: 1 }).put(
      topology(['kubernetes.io/hostname']),
      flavor({ spec: { topologyName: 'default' } }),
    );
    expect(it.submit('w', { gpu: 1 }).assignments('w')[0].topologyAssignment).toBeDefined();
    expect(
      it
        .groups([{ max: 2, target: 1 }])
        .submit('v', { gpu: 1 })
        .assignments('v')[0].topologyAssignment,
    ).toBeUndefined();
  });

  test('is Never only for a gang that it could not hold fully grown', () => {
    const it = world(1, { max: 2, scaleUp: 'Backoff' });
    it.submit('two', { pods: 2, gpu: 8 }).submit('three', { pods: 3, gpu: 8 }).submit('wide', { gpu: 9 });
    expect(['two', 'three', 'wide'].map((name) => it.reason(name, 'NodesFit'))).toEqual(['NotNow', 'Never', 'Never']);
  });
});

describe('headroom', () => {
  test('is booked once, through a scale-up, a restart and a fork', () => {
    const it = submitAll(world(1, { max: 4 }), ['a', 'b', 'c'], { pods: 2, gpu: 8 });
    const steps = [
      () => it.groups([{ max: 4, target: 4, ready: 1 }]),
      () => it.restart(),
      () => it.put(node({ name: 'gpu-1', gpu: 8 })),
      () => it.fork(),
      () => it.nodes(4, { name: 'gpu', gpu: 8 }),
      () => it.groups([{ max: 4, target: 4 }]),
    ];
    for (const step of steps) expect(step().wait(30).running).toEqual(['a', 'b']);
    expect([it.evictions, it.finish('a').running]).toEqual([[], ['b', 'c']]);
  });

  test.each(['gpu', 'unrelated'])('does not come back when nodes named %s arrive ahead of the status', (name) => {
    const it = new AutoscaledWorld().nodes(1, { name, gpu: 8 }).queue({ gpu: 100 });
    submitAll(it.groups([{ max: 2, target: 1 }]), ['a', 'b', 'c'], { gpu: 8 });
    expect(it.put(node({ name: `${name}-1`, gpu: 8 })).settle().running).toEqual(['a', 'b']);
  });

  test('is not booked a second time while a new node is Ready without its devices', () => {
    const it = submitAll(world(1, { max: 3 }), ['a', 'b'], { gpu: 8 });
    it.put(node({ name: 'gpu-1' })).groups([{ max: 3, target: 2, ready: 1 }]);
    expect(submitAll(it, ['c', 'd'], { gpu: 8 }).running).toEqual(['a', 'b', 'c']);
  });

  test('is counted in siblings, less DaemonSets, and gangs share a node to come', () => {
    const it = world(1, { max: 2 }).put(daemon('d', 'gpu-0', 2));
    expect(submitAll(it, ['a', 'b', 'c', 'd', 'e'], { gpu: 3 }).running).toEqual(['a', 'b', 'c', 'd']);
  });

  test('takes a node for each pod that must be alone on one', () => {
    const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'x' } } };
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
    const gang = { gpu: 1, podLabels: { app: 'x' }, podSpec: { affinity } };
    expect(world(1, { max: 3 }).submit('w', { ...gang, pods: 3 }).running).toEqual(['w']);
    expect(world(1, { max: 3 }).submit('w', { ...gang, pods: 4 }).running).toEqual([]);
  });

  test('goes to the pod set that has no room otherwise', () => {
    const it = world(1, { max: 2 }).put(pod({ node: 'gpu-0', gpu: 4 }));
    expect(it.submit('w', { podSets: [{ gpu: 4 }, { gpu: 8 }] }).running).toEqual(['w']);
  });

  test('is kept for a gang on hold, and small jobs keep off its nodes', () => {
    const it = world(2, { max: 3 }, {}, { holdAfterMs: 10_000 }).submit('old', { pods: 2, gpu: 1 });
    it.submit('big', { pods: 3, gpu: 8 }).wait(11).submit('small', { gpu: 1 });
    expect([it.decisions.some(({ kind }) => kind === 'holds'), it.running]).toEqual([true, ['old']]);
    expect(it.finish('old').running).toEqual(['big']);
  });

  test('and victims together make room for a preemptor', () => {
    const it = submitAll(world(2, { max: 3 }, PREEMPTS), ['a', 'b'], { gpu: 8 });
    expect(it.submit('high', { pods: 2, gpu: 8, priority: 1 }).evictions).toHaveLength(1);
    expect(it.running).toHaveLength(2);
  });

  test.each([
    ['a pod of priority -11', {}, { podSpec: { priority: -11 } }, /priority below -10/],
    [
      'a back-off',
      { scaleUp: 'Backoff', backoffInfo: { errorCode: 'QUOTA_EXCEEDED' } },
      {},
      /back-off .*QUOTA_EXCEEDED/,
    ],
    ['an unhealthy group', { scaleUp: 'Unhealthy' }, {}, /unhealthy/],
    ['nodes that never register', { target: 1, ready: 0, longUnregistered: 1 }, {}, /do not register/],
  ])('is none for %s', (_, group, gang, why) => {
    const it = world(0, { max: 4, ...group }).submit('w', { gpu: 8, ...gang });
    expect([it.running, it.why('w')]).toEqual([[], expect.stringMatching(why)]);
  });

  test('is none while the cluster is unhealthy', () => {
    expect(
      world(0, { max: 4 })
        .groups([{ max: 4 }], 'yaml', false)
        .submit('w', { gpu: 8 }).running,
    ).toEqual([]);
  });

  test.each([
    ['true', { max: 0 }, ['w']],
    ['false', { max: 4 }, []],
  ])('is overridden by berth.dev/elastic: %s', (value, group, running) => {
    const it = world(0, group).put(flavor({ annotations: { 'berth.dev/elastic': value } }));
    expect(it.submit('w', { gpu: 8 }).wait(120).running).toEqual(running);
  });
});

describe('a group at zero', () => {
  test('lets one gang of any size try, and the others once the size of its nodes is known', () => {
    const it = submitAll(world(0, { max: 2 }), ['a', 'b', 'c', 'd', 'e'], { pods: 4, gpu: 1 });
    expect([it.running, it.why('b')]).toEqual([['a'], expect.stringMatching(/size of its nodes is not known/)]);
    it.nodes(1, { name: 'gpu', gpu: 8 }).groups([{ max: 2, target: 1 }]);
    expect(it.running).toEqual(['a', 'b', 'c', 'd']);
  });

  test('takes the size from a first node that is in use before the status has it', () => {
    const it = world(0, { max: 4 }).submit('small', { gpu: 2 });
    it.groups([{ max: 4, target: 1, ready: 0 }]).submit('all', { pods: 4, gpu: 8 });
    expect(it.put(node({ name: 'gpu-0', gpu: 8 })).settle().running).toEqual(['small']);
    expect(it.submit('rest', { pods: 3, gpu: 8 }).running).toEqual(['rest', 'small']);
  });

  test('starts as many pods as it can have nodes', () => {
    expect(submitAll(world(0, { max: 4 }), ['a', 'b', 'c'], { pods: 2, gpu: 8 }).running).toEqual(['a', 'b']);
  });

  test('is taken to bring nodes like those that it had', () => {
    const it = world(1, { max: 1 })
      .remove('Node', 'gpu-0')
      .groups([{ max: 1 }]);
    expect(submitAll(it.fork(), ['a', 'b', 'c'], { pods: 4, gpu: 1 }).running).toEqual(['a', 'b']);
  });

  test('leaves a gang alone while its first node has no devices yet', () => {
    const it = world(0, { max: 1 })
      .submit('w', { gpu: 8 })
      .put(node({ name: 'gpu-0' }));
    expect(it.groups([{ max: 1, target: 1, ready: 0 }]).wait(300).evictions).toEqual([]);
  });

  const labelled = (annotations?) =>
    new AutoscaledWorld()
      .put(flavor({ nodeLabels: { model: 'a100' }, annotations }))
      .nodes(1, { name: 'gpu', gpu: 8, labels: { model: 'a100' } })
      .queue({ gpu: 100 })
      .groups([
        { max: 1, target: 1 },
        { name: 'burst-7', max: 4 },
      ])
      .submit('a', { gpu: 8 })
      .submit('b', { gpu: 8 });

  test.each([
    ['is tried after a minute if nothing ties it to a flavor that has nodes', undefined, ['a'], ['a', 'b']],
    ['counts at once for a flavor that lists it', 'gpu, burst-*', ['a', 'b'], ['a', 'b']],
    ['never counts for a flavor that lists others', 'gpu', ['a'], ['a']],
  ])('%s', (_, listed, first, later) => {
    const it = labelled(listed && { 'berth.dev/node-groups': listed });
    expect([it.running, it.wait(61).running]).toEqual([first, later]);
  });
});

describe("the providers' naming", () => {
  const gke = (zone, base) =>
    `https://www.googleapis.com/compute/v1/projects/p/zones/${zone}/instanceGroups/gke-prod-${base}-grp`;
  const uuid = '0cc3a1f2-1111-2222-3333-0123456789ab';
  const scaleSet = 'azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets';
  const machines = { 'cluster.x-k8s.io/cluster-namespace': 'ns', 'cluster.x-k8s.io/owner-name': 'gpu-md-5xk2f' };

  test.each([
    ['AKS', 'aks-gpu-123-vmss', { spec: { providerID: `${scaleSet}/AKS-GPU-123-VMSS/virtualMachines/0` } }],
    ['GKE', gke('z-a', 'gpu-0a1b2c3d'), { name: 'gke-prod-gpu-0a1b2c3d-x1y2' }],
    ['EKS', `eks-gpu-${uuid}`, { labels: { 'eks.amazonaws.com/nodegroup': 'gpu' } }],
    ['Cluster API', 'MachineDeployment/ns/gpu-md', { annotations: machines }],
    ['a label', 'trainers', { labels: { 'kops.k8s.io/instancegroup': 'trainers' } }],
  ])('%s ties a node to its group, so that another group with nodes is no hope', (_, name, { spec, ...meta }) => {
    const it = new AutoscaledWorld().queue({ gpu: 100 }).put(node({ name: 'other' }));
    it.put({ ...node({ name: 'n', gpu: 8, ...meta }), spec });
    it.groups([
      { name, max: 1, target: 1 },
      { name: 'cpu', max: 9, target: 1 },
    ]);
    expect(submitAll(it, ['a', 'b'], { gpu: 8 }).wait(120).running).toEqual(['a']);
  });

  test.each([
    ['kubernetes.azure.com/agentpool', (pool) => `aks-${pool}-123-vmss`, 'gpu'],
    ['eks.amazonaws.com/nodegroup', (pool) => `eks-${pool}-${uuid}`, 'gpu'],
    ['cloud.google.com/gke-nodepool', (pool) => gke('z-a', `${pool.slice(0, 12)}-0a1b2c3d`), 'gpu-with-a-long-name'],
  ])('%s ties a flavor to a group without nodes', (key, named, pool) => {
    const starts = (other) =>
      new AutoscaledWorld()
        .put(flavor({ nodeLabels: { [key]: pool } }))
        .queue({ gpu: 100 })
        .groups([{ name: named(other), max: 2 }])
        .submit('w', { gpu: 8 })
        .wait(120).running;
    expect([starts(pool), starts('cpu')]).toEqual([['w'], []]);
  });

  test("on GKE, a pool's empty zone gets nodes like those of its other zones", () => {
    const it = new AutoscaledWorld().queue({ gpu: 100 }).put(node({ name: 'gke-prod-gpu-0a1b2c3d-x1y2', gpu: 8 }));
    it.groups([
      { name: gke('z-a', 'gpu-0a1b2c3d'), max: 1, target: 1 },
      { name: gke('z-b', 'gpu-4e5f6a7b'), max: 1 },
    ]);
    expect(submitAll(it, ['a', 'b', 'c', 'd', 'e'], { gpu: 4 }).running).toEqual(['a', 'b', 'c', 'd']);
  });

  test('on GKE with auto-provisioning, groups may come that are not listed', () => {
    const it = new AutoscaledWorld().queue({ gpu: 100 }).groups([{ name: gke('z-a', 'nap-n1-0a1b2c3d'), max: 0 }]);
    expect(it.submit('w', { gpu: 8 }).running).toEqual(['w']);
  });

  test('nodes that only look like members of an empty group do not fill it', () => {
    const it = new AutoscaledWorld().nodes(2, { name: 'gpu', cpu: 1 }).queue({ gpu: 100 }).wait(60);
    expect(it.groups([{ max: 2 }]).submit('w', { gpu: 8 }).running).toEqual(['w']);
  });
});

describe("the autoscaler's status", () => {
  test('stays in force through a restart', () => {
    const it = world(1, { max: 2 }, PREEMPTS).submit('low', { gpu: 8 }).deleteStatus().wait(30);
    expect(it.submit('high', { gpu: 8, priority: 1 }).running).toEqual(['high', 'low']);
    it.status(statusConfigMap(undefined, 'yaml', new Date(it.now))).submit('more', { gpu: 8 });
    expect([it.evictions, it.running]).toEqual([[], ['high', 'low']]);
  });

  test('counts for nothing once it is too old, and again when it is renewed', () => {
    const it = world(0, { max: 2 }).submit('w', { gpu: 8 });
    expect(it.wait(590).running).toEqual(['w']);
    it.wait(10).wait(21);
    expect([it.running, it.reason('w', 'NodesFit')]).toEqual([[], 'Never']);
    expect(it.groups([{ max: 2 }]).running).toEqual(['w']);
  });

  test('allows anything if it cannot be read', () => {
    const it = world(0, { max: 0 });
    it.status({ ...statusConfigMap(undefined, 'yaml', new Date(it.now)), data: { status: '{' } });
    expect(submitAll(it, ['a', 'b'], { pods: 9, gpu: 8 }).running).toEqual(['a', 'b']);
  });
});

describe('a gang that has started', () => {
  test('is left alone by a slow scale-up, and keeps its booking', () => {
    const it = world(0, { max: 2 }, {}, { slotLapseMs: 60_000 }).submit('a', { pods: 2, gpu: 8 });
    it.submit('b', { gpu: 8 }).wait(120);
    it.groups([{ max: 2, target: 2, ready: 0 }]).wait(400);
    expect([it.evictions, it.running]).toEqual([[], ['a']]);
  });

  test('keeps the nodes of a slow scale-up until kube-scheduler has bound its pods', () => {
    const it = world(0, { max: 1 }, {}, { slotLapseMs: 60_000 }).submit('a', { gpu: 8 }).submit('b', { gpu: 8 });
    it.groups([{ max: 1, target: 1, ready: 0 }]).wait(50);
    it.put(node({ name: 'gpu-0', gpu: 8 })).decide();
    expect([it.wait(15).running, it.pending('a')]).toEqual([['a'], []]);
  });

  test('waits for the node that replaces one which it has lost', () => {
    const it = world(2, { max: 2 }).submit('w', { pods: 2, gpu: 8 });
    const lost = it.podsOf('w').find(({ spec }) => spec.nodeName === 'gpu-1');
    it.remove('Node', 'gpu-1').put({ ...lost, spec: { ...lost.spec, nodeName: undefined } });
    it.groups([{ max: 2, target: 2, ready: 1 }]).wait(300);
    expect([it.evictions, it.isSteered('w')]).toEqual([[], false]);
  });

  test('is steered in its fixed pod set while another waits for nodes', () => {
    const it = new AutoscaledWorld()
      .put(flavor({ name: 'cpu', nodeLabels: { pool: 'cpu' }, annotations: { 'berth.dev/elastic': 'false' } }))
      .put(node({ name: 'head', labels: { pool: 'cpu' } }))
      .queue({
        spec: {
          resourceGroups: [
            { coveredResources: ['cpu'], flavors: [{ name: 'cpu', resources: [{ name: 'cpu', nominalQuota: 9 }] }] },
            { coveredResources: [GPU], flavors: [{ name: FLAVOR, resources: [{ name: GPU, nominalQuota: 9 }] }] },
          ],
        },
      })
      .groups([{ max: 1 }])
      .submit('w', { podSets: [{ cpu: 1 }, { gpu: 8 }] });
    expect(it.podsOf('w').map(({ spec }) => spec.nodeName)).toEqual(['head', undefined]);
    expect(it.core.steer('default/w-main-0', it.now).kind).not.toBe('wait');
    expect(it.state.occupancy.reservations.of('default/w').unusedUnplaced).toBe(0);
  });
});

describe('doubt', () => {
  const gke = (pool, zone = 'z-a') =>
    `https://www.googleapis.com/compute/v1/projects/p/zones/${zone}/instanceGroups/gke-prod-${pool}-0a1b2c3d-grp`;
  const OF_POOL = { 'cloud.google.com/gke-nodepool': 'a100' };
  const MISMATCH =
    "pod didn't trigger scale-up: 1 max node group size reached, 1 node(s) didn't match Pod's node affinity";

  test.each([0, 1])('a node that is called ready before its devices show is waited for, with %i siblings', (had) => {
    const it = world(had, { max: 2 }).wait(5).submit('w', { pods: 2, gpu: 8 }).submit('next', { gpu: 8 });
    for (let i = had; i < 2; i++) it.put(node({ name: `gpu-${i}` }));
    it.groups([{ max: 2, target: 2 }]).wait(300);
    expect([it.evictions, it.running]).toEqual([[], ['w']]);
    it.wait(299)
      .groups([{ max: 2, target: 2 }])
      .wait(400)
      .groups([{ max: 2, target: 2 }]);
    expect(it.wait(21).evictions).toEqual(['w']);
  });

  test.each([
    [
      'is about to be taken back',
      (it) => ({
        ...it,
        spec: { taints: [{ key: 'cloud.google.com/impending-node-termination', effect: 'NoSchedule' }] },
      }),
    ],
    [
      'has a broken device',
      (it) => ({ ...it, status: { ...it.status, allocatable: { ...it.status.allocatable, [GPU]: '7' } } }),
    ],
  ])('a sibling that %s stands for a sound node', (_, spoil) => {
    const it = world(1, { max: 4 }).put(spoil(node({ name: 'gpu-0', gpu: 8 })));
    expect(it.submit('w', { gpu: 8 }).running).toEqual(['w']);
  });

  test('nodes that were asked for still come while the cluster is unhealthy', () => {
    const it = world(0, { max: 4 }).submit('w', { pods: 2, gpu: 8 });
    expect(it.groups([{ max: 4, target: 2, ready: 0 }], 'yaml', false).wait(60).evictions).toEqual([]);
  });

  test('of several groups at zero that nothing ties to a flavor, only one is counted on', () => {
    const it = new AutoscaledWorld().queue({ gpu: 100 });
    it.groups([
      { name: 'highmem', max: 50 },
      { name: 'a100', max: 2 },
      { name: 'l4', max: 8 },
    ]);
    expect(submitAll(it, ['a', 'b', 'c'], { pods: 2, gpu: 8 }).running).toEqual(['a']);
  });

  test('a long shot that fails is not repeated soon, and a gang on hold takes none', () => {
    const labels = { model: 'a100' };
    const made = (holdAfterMs) =>
      new AutoscaledWorld({ holdAfterMs, autoscalerTimeoutMs: Infinity })
        .put(flavor({ nodeLabels: labels }))
        .nodes(2, { name: 'gpu', gpu: 8, labels })
        .queue({ gpu: 100 })
        .groups([
          { max: 2, target: 2 },
          { name: 'highmem', max: 50 },
        ])
        .submit('small', { gpu: 8 })
        .submit('big', { pods: 2, gpu: 8 });
    expect(made(10_000).wait(11).wait(120).running).toEqual(['small']);
    const it = made(Infinity).wait(61).event('big', 'NotTriggerScaleUp', MISMATCH).wait(21);
    expect([it.wait(3 * 3600).running, it.evictions]).toEqual([['small'], ['big']]);
  });

  test.each([
    ['an auto-provisioned pool', 'nap-e2', {}],
    ['a pool whose name ends like its own', 'spot-a100', {}],
    ['any pool that it does not list', 'nap-e2', { 'berth.dev/node-groups': 'a100' }],
  ])("on GKE, a flavor's full pool is not helped by %s", (_, other, annotations) => {
    const nodeLabels = annotations['berth.dev/node-groups'] ? {} : OF_POOL;
    const it = new AutoscaledWorld().put(flavor({ nodeLabels, annotations })).queue({ gpu: 100 });
    it.put(node({ name: 'gke-prod-a100-0a1b2c3d-x1y2', gpu: 8, labels: OF_POOL }));
    const groups = (max) => [
      { name: gke('a100'), max, target: 1 },
      { name: gke(other), max: 9 },
    ];
    expect(it.groups(groups(1)).submit('w', { pods: 2, gpu: 8 }).wait(120).running).toEqual([]);
    expect(it.groups(groups(2)).running).toEqual(['w']);
  });

  test('on GKE, a job that no node or group is for is tried, in case pools are auto-provisioned', () => {
    const it = new AutoscaledWorld()
      .queue({ gpu: 100 })
      .put(node({ name: 'gke-prod-cpu-0a1b2c3d-x1y2' }))
      .wait(1000);
    expect(it.groups([{ name: gke('cpu'), max: 3, target: 1 }]).submit('w', { gpu: 1 }).running).toEqual(['w']);
    expect(it.event('w', 'NotTriggerScaleUp', '1 Insufficient gpu').wait(21).reason('w', 'NodesFit')).toBe('Never');
  });

  test('a gang is requeued if its flavor is made fixed under it', () => {
    const it = world(1, { max: 4 }).submit('w', { pods: 2, gpu: 8 });
    it.put(flavor({ annotations: { 'berth.dev/elastic': 'false' } })).settle();
    expect([it.reason('w', 'NodesFit'), it.wait(21).evictions]).toEqual(['NotNow', ['w']]);
  });

  test('the booking of pods that no scheduler looks at lapses', () => {
    const it = world(0, { max: 2 }, {}, { slotLapseMs: 60_000 });
    it.submit('odd', { pods: 2, gpu: 8, podSpec: { schedulerName: 'typo' } }).submit('w', { pods: 2, gpu: 8 });
    expect([it.running, it.wait(61).running]).toEqual([['odd'], ['odd', 'w']]);
  });
});

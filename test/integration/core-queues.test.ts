import { describe, expect, test } from 'vitest';
import {
  clusterQueue,
  condition,
  eventually,
  FLAVOR,
  flavor,
  GPU,
  job,
  localQueue,
  namespace,
  priorityClass,
  queues,
  useCluster,
  workload,
} from '../harness/vitest.ts';
import { IN_USE, observe } from './observations.ts';

const { cluster, api, berth } = useCluster({
  berth: { config: { metrics: { enableClusterQueueResources: true } } },
  setup: (it) => it.addNode({ cpu: 64, gpu: 8 }),
});
const { admitted, gone, matches, runs, shows, waits } = observe(cluster);

const submit = (name, options) => api.create(workload({ name, ...options }));
const assignment = async (object) => (await admitted(object)).status.admission.podSetAssignments[0];

describe('a bare Workload', () => {
  test('is admitted with no finalizer, and its deletion frees the quota', async () => {
    await queues(cluster, { cpu: 4, memory: '4Gi' });
    const first = await admitted(await submit('first', { cpu: '1500m', memory: '1Gi', pods: 2 }));
    expect(first.metadata.finalizers).toBeUndefined();
    expect(first.status.admission).toMatchObject({
      clusterQueue: 'main',
      podSetAssignments: [
        {
          name: 'main',
          count: 2,
          flavors: { cpu: FLAVOR, memory: FLAVOR },
          resourceUsage: { cpu: '3', memory: '2Gi' },
        },
      ],
    });
    const second = await waits(await submit('second', { cpu: 2 }));
    expect(second.status.resourceRequests).toEqual([{ name: 'main', resources: { cpu: '2' } }]);
    await api.delete(first);
    expect((await admitted(second)).status.resourceRequests).toBeUndefined();
  });

  test('stops counting once it is deactivated, though only its maker can release its admission', async () => {
    await queues(cluster, { cpu: 2 });
    const first = await admitted(await submit('first', { cpu: 2 }));
    const second = await waits(await submit('second', { cpu: 2 }));
    await api.patch(first, { spec: { active: false } });
    await admitted(second);
    expect((await shows(first, 'Evicted', 'True', 'Deactivated')).status.admission).toEqual(first.status.admission);
  });

  test.each([
    ['asks for a resource with no quota', { resources: { 'example.com/fpga': 1 } }, 'Pending', /example.com\/fpga/],
    ['names no queue that exists', { cpu: 1, queue: 'absent' }, 'Inadmissible', /LocalQueue absent doesn't exist/],
    [
      'claims a device',
      { cpu: 1, podSpec: { resourceClaims: [{ name: 'gpu', resourceClaimTemplateName: 'gpu' }] } },
      'Inadmissible',
      /not supported/,
    ],
    [
      'requests more than its limit',
      { cpu: 1, container: { resources: { limits: { cpu: '500m' } } } },
      undefined,
      /limit/,
    ],
  ])('that %s says so, and the rest carry on', async (_, options, reason, message) => {
    await queues(cluster, { cpu: 2 });
    await shows(await submit('bad', options), 'QuotaReserved', 'False', reason, message);
    await admitted(await submit('good', { cpu: 2 }));
  });
});

describe('behind a Workload that lacks quota', () => {
  async function blocked(strategy) {
    const made = await queues(cluster, { cpu: 4, strategy });
    const running = await admitted(await submit('running', { cpu: 2 }));
    const big = await waits(await submit('big', { cpu: 3 }));
    // Creation times are whole seconds, and Workloads of the same second are ordered by UID.
    await eventually(async () => {
      const { metadata } = await api.create(workload(), { dryRun: 'All' });
      return metadata.creationTimestamp > big.metadata.creationTimestamp;
    });
    return { ...made, running, big, small: await submit('small', { cpu: 1 }) };
  }

  test('BestEffortFIFO admits a smaller one', async () => {
    const { big, small } = await blocked('BestEffortFIFO');
    await admitted(small);
    await waits(big);
  });

  test('StrictFIFO holds it back until the head is admitted', async () => {
    const { running, big, small } = await blocked('StrictFIFO');
    await waits(small, /^waiting behind an earlier Workload/);
    await api.delete(running);
    await Promise.all([admitted(big), admitted(small)]);
  });

  test('StrictFIFO lets a higher priority pass, and the strategy can be changed', async () => {
    const { clusterQueue: queue, small } = await blocked('StrictFIFO');
    await admitted(await submit('urgent', { cpu: 1, priority: 1 }));
    await waits(small, /^waiting behind an earlier Workload/);
    await api.patch(queue, { spec: { queueingStrategy: 'BestEffortFIFO' } });
    await admitted(small);
  });
});

test('a namespace selector keeps Workloads out until their namespace is labelled', async () => {
  const team = await api.create(namespace('team'));
  await queues(cluster, { cpu: 2, namespace: 'team', spec: { namespaceSelector: { matchLabels: { tier: 'gold' } } } });
  const outsider = await submit('outsider', { cpu: 1, namespace: 'team' });
  await shows(outsider, 'QuotaReserved', 'False', undefined, /namespace/i);
  await api.patch(team, { metadata: { labels: { tier: 'gold' } } });
  await admitted(outsider);
});

test('each resource group gives its first flavor with room for all its resources', async () => {
  const group = (...flavors) => clusterQueue({ flavors }).spec.resourceGroups[0];
  const resourceGroups = [
    group({ name: 'small', cpu: 8, memory: '1Gi' }, { name: 'large', cpu: 8, memory: '8Gi' }),
    group({ name: 'gpus', gpu: 2 }),
  ];
  const made = await queues(cluster, {
    flavors: ['small', 'large', 'gpus'].map((name) => ({ name })),
    spec: { resourceGroups },
  });
  const shape = { cpu: 1, memory: '1Gi', gpu: 1 };
  expect((await assignment(await submit('a', shape))).flavors).toEqual({
    cpu: 'small',
    memory: 'small',
    [GPU]: 'gpus',
  });
  expect((await assignment(await submit('b', shape))).flavors).toEqual({
    cpu: 'large',
    memory: 'large',
    [GPU]: 'gpus',
  });
  const third = await waits(await submit('c', shape), /example.com\/gpu/);
  await api.patch(made.clusterQueue, [
    { op: 'replace', path: '/spec/resourceGroups/1/flavors/0/resources/0/nominalQuota', value: 3 },
  ]);
  await admitted(third);
});

test("a LimitRange's defaults are charged, and its maximum is kept", async () => {
  await queues(cluster, { cpu: 8 });
  const limits = [{ type: 'Container', defaultRequest: { cpu: '500m' }, max: { cpu: '2' } }];
  const range = await api.create({
    apiVersion: 'v1',
    kind: 'LimitRange',
    metadata: { name: 'range' },
    spec: { limits },
  });
  const over = await shows(await submit('over', { cpu: 3 }), 'QuotaReserved', 'False', undefined, /LimitRange/);
  const modest = await api.create(job({ pods: 2 }));
  expect((await assignment(modest)).resourceUsage).toEqual({ cpu: '1' });
  await runs(modest, 2);
  await api.delete(range);
  await admitted(over);
});

describe('queues', () => {
  test('count their Workloads and their usage', async () => {
    const made = await queues(cluster, { memory: '4Gi', cpu: 2 });
    const first = await admitted(await submit('first', { cpu: '1500m', memory: '1Gi' }));
    const second = await submit('second', { cpu: 1 });
    const report = async (pendingWorkloads, holding, cpu, memory) => {
      for (const [queue, more] of [
        [made.clusterQueue, { borrowed: '0' }],
        [made.localQueue, {}],
      ]) {
        const resources = [
          { name: 'cpu', total: cpu, ...more },
          { name: 'memory', total: memory, ...more },
        ];
        const usage = [{ name: FLAVOR, resources }];
        const counts = { pendingWorkloads, reservingWorkloads: holding, admittedWorkloads: holding };
        await matches(queue, { status: { ...counts, flavorsReservation: usage, flavorsUsage: usage } });
      }
    };
    await report(1, 1, '1500m', '1Gi');
    await Promise.all([api.delete(first), api.delete(second)]);
    await report(0, 0, '0', '0');
  });

  test('say why they are not active, and so do their Workloads', async () => {
    const local = await api.create(localQueue());
    const waiting = await submit('waiting', { cpu: 1 });
    const inadmissible = (message) => shows(waiting, 'QuotaReserved', 'False', 'Inadmissible', message);
    await shows(local, 'Active', 'False', 'ClusterQueueDoesNotExist');
    await inadmissible(/ClusterQueue main doesn't exist/);

    const queue = await api.create(clusterQueue({ cpu: 1 }));
    await shows(queue, 'Active', 'False', 'FlavorNotFound', /^Admits no Workloads: .*don't exist: default-flavor$/);
    await shows(local, 'Active', 'False', 'ClusterQueueIsInactive');
    await inadmissible(/ClusterQueue main is inactive/);

    await api.create(flavor());
    await shows(queue, 'Active', 'True', 'Ready', /^Admits Workloads$/);
    await shows(local, 'Active', 'True', 'Ready');
    await admitted(waiting);
  });

  test('outlast deletion while their quota is held, as do the flavors that they list', async () => {
    const { clusterQueue: queue } = await queues(cluster, { cpu: 2 });
    const listed = await matches(flavor(), { metadata: { finalizers: [IN_USE] } });
    await api.patch(queue, { metadata: { finalizers: null } });
    await matches(queue, { metadata: { finalizers: [IN_USE] } });
    const holder = await admitted(await submit('holder', { cpu: 1 }));
    await Promise.all([api.delete(listed), api.delete(queue)]);
    await shows(queue, 'Active', 'False', 'Terminating');
    await shows(await submit('late', { cpu: 1 }), 'QuotaReserved', 'False', 'Inadmissible');
    expect((await api.get(listed)).metadata.finalizers).toEqual([IN_USE]);
    expect(condition(await api.get(holder), 'Evicted')).toBeUndefined();
    await api.delete(holder);
    await Promise.all([gone(queue), gone(listed)]);
  });
});

test("metrics carry Kueue's names and labels, and a queue's gauges go with it", async () => {
  const { clusterQueue: queue } = await queues(cluster, { name: 'measured', cpu: 2 });
  await api.create(priorityClass('high', 1));
  const submitJob = (name) => api.create(job({ name, queue: 'measured', cpu: '1500m', priorityClass: 'high' }));
  const done = await submitJob('done');
  await runs(done);
  await cluster.kubelet.finishJob(done);
  const evicted = await admitted(await submitJob('evicted'));
  await api.patch(evicted, { spec: { active: false } });
  const running = await submitJob('running');
  await admitted(running);
  await waits(await submitJob('waiting'));

  const cq = { cluster_queue: 'measured' };
  const lq = { name: 'measured', namespace: 'default' };
  const high = { priority_class: 'high' };
  const cell = { ...cq, cohort: '', flavor: FLAVOR, resource: 'cpu' };
  const expected = [
    ['pending_workloads', { ...cq, status: 'active' }, 0],
    ['pending_workloads', { ...cq, status: 'inadmissible' }, 1],
    ['reserving_active_workloads', cq, 1],
    ['admitted_active_workloads', cq, 1],
    ['cluster_queue_status', { ...cq, status: 'active' }, 1],
    ['cluster_queue_nominal_quota', cell, 2],
    ['cluster_queue_resource_usage', cell, 1.5],
    ['quota_reserved_workloads_total', { ...cq, ...high }, 3],
    ['admitted_workloads_total', { ...cq, ...high }, 3],
    ['admission_wait_time_seconds_count', { ...cq, ...high }, 3],
    ['finished_workloads_total', { ...cq, ...high }, 1],
    ['evicted_workloads_total', { ...cq, ...high, reason: 'Deactivated', underlying_cause: '' }, 1],
    ['local_queue_admitted_workloads_total', { ...lq, ...high }, 3],
    ['local_queue_pending_workloads', { ...lq, status: 'inadmissible' }, 1],
    ['local_queue_resource_usage', { ...lq, flavor: FLAVOR, resource: 'cpu' }, 1.5],
  ];
  const scrape = async () =>
    [...(await berth.metrics()).matchAll(/^kueue_(\w+)\{(.*"measured".*)\} (\S+)$/gm)].map(
      ([, name, labels, value]) => [
        name,
        Object.fromEntries([...labels.matchAll(/(\w+)="(.*?)"/g)].map(([, key, text]) => [key, text])),
        Number(value),
      ],
    );
  await eventually(async () => {
    const samples = await scrape();
    for (const [name, labels, value] of expected) {
      expect(samples.filter(([found]) => found === name)).toContainEqual([
        name,
        { ...labels, replica_role: 'leader' },
        value,
      ]);
    }
  });
  await api.delete(queue);
  await api.delete(running);
  await eventually(async () => expect((await scrape()).map(([name]) => name)).not.toContain('cluster_queue_status'));
});

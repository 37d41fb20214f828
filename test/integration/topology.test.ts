import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Autoscaler, provisioningRequestCrd } from '../harness/autoscalers/provisioning-requests.ts';
import {
  admissionCheck,
  condition,
  eventually,
  flavor,
  installCrds,
  job,
  KUEUE,
  podsOf,
  queues,
  readManifests,
  topology,
  until,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { IN_USE, observe } from './observations.ts';

const { cluster, api, berth } = useCluster({
  berth: true,
  setup: (it) => installCrds(it.api, [provisioningRequestCrd()]),
});
const { announced, gone, matches, runs, shows } = observe(cluster);

const HOST = 'kubernetes.io/hostname';
const INDEX = 'batch.kubernetes.io/job-completion-index';

/** A node's rack is the first letter of its name. */
async function racks(names, size, { levels = ['rack', HOST], ...queue } = {}) {
  await Promise.all([
    api.create(topology(levels)),
    api.create(flavor({ nodeLabels: { pool: 'p' }, spec: { topologyName: 'default' } })),
  ]);
  await Promise.all([queues(cluster, { cpu: 100, gpu: 100, ...queue }), ...names.map((name) => addNode(name, size))]);
}

const addNode = (name, size) => cluster.addNode({ name, ...size, labels: { pool: 'p', rack: name[0] } });
const inOneRack = (options) =>
  api.create(
    job({
      podAnnotations: { 'kueue.x-k8s.io/podset-required-topology': 'rack' },
      spec: { completionMode: 'Indexed' },
      ...options,
    }),
  );
const byRank = (pods) => pods.toSorted((a, b) => a.metadata.labels[INDEX] - b.metadata.labels[INDEX]);
const nodesOf = async (owner, count) => byRank(await runs(owner, count)).map(({ spec }) => spec.nodeName);

test('ranks fill the tightest rack in order, and keep their places through a restart and an eviction', async () => {
  await racks(['a1', 'a2', 'a3', 'b1', 'b2'], { gpu: 2 });
  const train = await inOneRack({ pods: 4, gpu: 1 });
  const pods = byRank(await runs(train, 4));
  expect(pods.map(({ spec }) => [spec.nodeSelector[HOST], spec.nodeName])).toEqual(
    ['b1', 'b1', 'b2', 'b2'].map((n) => [n, n]),
  );
  const its = await workloadOf(cluster, train);
  expect(its.status.admission.podSetAssignments[0].topologyAssignment).toEqual({
    levels: [HOST],
    slices: [
      {
        domainCount: 2,
        valuesPerLevel: [{ individual: { prefix: 'b', roots: ['1', '2'] } }],
        podCounts: { universal: 2 },
      },
    ],
  });

  await berth.restart();
  await api.delete(pods[2]);
  await gone(pods[2]);
  expect(await nodesOf(train, 4)).toEqual(['b1', 'b1', 'b2', 'b2']);

  await api.patch(its, { spec: { active: false } });
  await shows(its, 'QuotaReserved', 'False');
  expect((await api.get(train)).spec.template).toEqual(train.spec.template);
  expect(cluster.unschedulable).toEqual([]);

  const levels = await matches(topology([]), { metadata: { finalizers: [IN_USE] } });
  await api.delete(levels);
  await api.delete('ClusterQueue', 'main');
  await api.delete(flavor());
  await gone(levels);
});

test('F13: a Topology of racks alone still needs single nodes that take the pods', async () => {
  await racks(['a1', 'a2'], { cpu: 1 }, { levels: ['rack'] });
  await shows(await inOneRack({ name: 'wide', cpu: 2 }), 'NodesFit', 'False', 'Never', /no node is large enough/);
  await cluster.addNode({
    name: 'a3',
    cpu: 1,
    labels: { pool: 'p', rack: 'a' },
    taints: [{ key: 'k', effect: 'NoSchedule' }],
  });
  const trio = await inOneRack({ name: 'trio', pods: 3, cpu: 1 });
  await shows(trio, 'NodesFit', 'False', 'Never', /1 TaintToleration/);
  await api.patch('Node', 'a3', { spec: { taints: null } });
  expect((await runs(trio, 3)).map(({ spec }) => spec.nodeSelector)).toEqual(Array(3).fill({ pool: 'p', rack: 'a' }));
  expect(cluster.unschedulable).toEqual([]);
});

test('a pod that waits for a failed node is ended, and its successor goes to the replacement', async () => {
  await racks(['a1', 'a2', 'a3', 'b1'], { gpu: 8 });
  const podSpec = { schedulingGates: [{ name: 'example.com/later' }] };
  const train = await inOneRack({ pods: 2, gpu: 8, podSpec });
  const steered = (count) =>
    eventually(async () => {
      const pods = (await podsOf(cluster, train)).filter(
        ({ spec, status }) => spec.nodeSelector[HOST] && status.phase === 'Pending',
      );
      expect(pods).toHaveLength(count);
      return byRank(pods);
    });
  const [lost] = await steered(2);
  await api.patch('Node', 'a1', { spec: { taints: [{ key: 'broken', effect: 'NoSchedule' }] } });
  await until(async () => condition(await api.get(lost), 'TerminatedByKueue'));
  for (const pod of await steered(2)) await api.patch(pod, { spec: { schedulingGates: null } });
  expect(await nodesOf(train, 2)).toEqual(['a3', 'a2']);
  const its = await workloadOf(cluster, train);
  expect(condition(its, 'Evicted')).toBeUndefined();
  await announced(its, 'Normal NodeReplaced');
});

test.each([1, 2, 3])('F12: the spare node goes to exactly one (round %i)', async () => {
  await racks(['a1', 'a2', 'a3'], { gpu: 8 });
  const old = await inOneRack({ name: 'old', pods: 2, gpu: 8 });
  await runs(old, 2);
  const [fresh] = await Promise.all([inOneRack({ name: 'new', gpu: 8 }), api.delete('Node', 'a1')]);
  await eventually(async () => {
    const assignments = await Promise.all(
      [old, fresh].map(async (it) => (await workloadOf(cluster, it)).status?.admission),
    );
    expect(assignments.filter(Boolean)).toHaveLength(1);
    expect(JSON.stringify(assignments)).not.toMatch(/"a1"|"1"/);
    expect(
      await api.list('Workload').then((all) => all.filter((it) => condition(it, 'NodesFit')?.status === 'False')),
    ).toHaveLength(1);
  });
  expect(cluster.unschedulable.filter(({ spec }) => spec.nodeSelector[HOST] !== 'a1')).toEqual([]);
});

test('placement waits for the nodes that a ProvisioningRequest brings', async () => {
  const parameters = { apiGroup: 'kueue.x-k8s.io', kind: 'ProvisioningRequestConfig', name: 'config' };
  await api.create({
    apiVersion: KUEUE,
    kind: parameters.kind,
    metadata: { name: 'config' },
    spec: { provisioningClassName: 'class' },
  });
  await api.create(admissionCheck('grow', { controllerName: 'kueue.x-k8s.io/provisioning-request', parameters }));
  await racks([], {}, { spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'grow' }] } } });
  const train = await inOneRack({ pods: 2, gpu: 8 });
  const autoscaler = new Autoscaler(cluster);
  await autoscaler.provision(await autoscaler.requestOf(await workloadOf(cluster, train)));
  const waiting = await shows(train, 'NodesFit', 'False', 'NotNow', /Waiting for the provisioned nodes/);
  expect(waiting.status.admission.podSetAssignments[0].delayedTopologyRequest).toBe('Pending');
  await Promise.all(['a1', 'b1', 'b2'].map((name) => addNode(name, { gpu: 8 })));
  expect(await nodesOf(train, 2)).toEqual(['b1', 'b2']);
  expect((await api.get(waiting)).status.admission.podSetAssignments[0].delayedTopologyRequest).toBe('Ready');
});

describe.skipIf(!process.env.BERTH_UPSTREAM)("Kueue's examples", () => {
  const example = (name) => readManifests(join(process.env.BERTH_UPSTREAM, 'examples/tas', `sample-${name}.yaml`));
  const [BLOCK, RACK] = ['block', 'rack'].map((level) => `cloud.provider.com/topology-${level}`);

  test('run unchanged, to the end', async () => {
    const labelled = (name) => ({
      'cloud.provider.com/node-group': 'tas-group',
      [BLOCK]: name[0],
      [RACK]: name.slice(0, 2),
    });
    await Promise.all(
      ['a1x', 'a1y', 'a2x', 'a2y', 'b1x'].map((name) => cluster.addNode({ name, cpu: 12, labels: labelled(name) })),
    );
    for (const object of example('queues')) await api.create(object);
    for (const [name, most] of Object.entries({ required: 2, preferred: 1, unconstrained: 0 })) {
      const train = await api.create(example(`job-${name}`)[0]);
      const nodes = await nodesOf(train, train.spec.parallelism);
      expect(new Set(nodes.map((node) => node.slice(0, most))).size).toBe(1);
      await cluster.kubelet.finishJob(train);
      await shows(train, 'Finished', 'True', 'Succeeded');
    }
    expect(cluster.unschedulable).toEqual([]);
  });

  test('of GPU queues are active', async () => {
    const objects = example('gpu-queues');
    for (const object of objects) await api.create(object);
    await shows(
      objects.find(({ kind }) => kind === 'ClusterQueue'),
      'Active',
      'True',
    );
  });
});

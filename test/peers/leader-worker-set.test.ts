import { describe, expect } from 'vitest';
import { clusterQueue, eventually, flavor, job, priorityClass, queues, until } from '../harness/index.ts';
import { observe } from '../integration/observations.ts';
import { isSteered, nodesOf, queued, template } from './builders.ts';
import { usePeers } from './fixture.ts';
import { LWS } from './programs.ts';

const integrations = { frameworks: ['batch/job', 'statefulset', 'leaderworkerset.x-k8s.io/leaderworkerset'] };
const { cluster, api, witness, test } = usePeers({
  operators: ['lws'],
  programs: [LWS],
  berth: { config: { integrations } },
});
const { matches, shows, waits } = observe(cluster);

const PREEMPTS = { withinClusterQueue: 'LowerPriority' };

const server = (shape) => template({ ...shape, podSpec: { restartPolicy: 'Always' } });

/** Each group is a leader and a worker. */
function serve({ replicas = 1, gpu = 4, leader = undefined, worker = {}, annotations = undefined, spec = {} }) {
  const leaderWorkerTemplate = {
    size: 2,
    leaderTemplate: leader && server({ gpu, ...leader }),
    workerTemplate: server({ gpu, ...worker }),
  };
  const whole = { replicas, leaderWorkerTemplate, ...spec };
  return api.create(queued('leaderworkerset.x-k8s.io/v1', 'LeaderWorkerSet', 'serve', whole, { annotations }));
}

const nodes = (names, labels = {}) => Promise.all(names.map((name) => cluster.addNode({ name, gpu: 8, labels })));
const uidsOf = (pods) => pods.map(({ metadata }) => metadata.uid);
const notAmong = (pods) => (pod) => !uidsOf(pods).includes(pod.metadata.uid);
const workloadsAre = (count) => eventually(async () => expect(await api.list('Workload')).toHaveLength(count));

test.for([
  { templates: 'one template', leader: undefined },
  { templates: 'a template for its leaders', leader: {} },
])('a LeaderWorkerSet with $templates starts group by group, each whole or not at all', async ({ leader }) => {
  await nodes(['a', 'b', 'c']);
  await queues(cluster, { gpu: 64 });
  const set = await serve({ replicas: 2, gpu: 8, leader });
  await matches(set, { status: { readyReplicas: 1 } });
  const running = await witness.runs('serve', 2, isSteered);
  expect(running[1].metadata.name).toBe(`${running[0].metadata.name}-1`);
  expect(witness.peak).toBe(16);

  await nodes(['d']);
  await witness.runs('serve', 4);
  expect(cluster.unschedulable).toEqual([]);
  await api.delete(set);
  await eventually(() => expect(witness.pods()).toEqual([]));
  await workloadsAre(0);
});

test('a group whose workers wait for a ready leader has their room meanwhile', async () => {
  await nodes(['a', 'b']);
  await queues(cluster, { gpu: 32 });
  await serve({ gpu: 8, leader: { neverReady: true }, spec: { startupPolicy: 'LeaderReady' } });
  const [leader] = await witness.runs('serve', 1);
  await shows(await api.create(job({ name: 'late', gpu: 8 })), 'NodesFit', 'False', 'NotNow');
  expect(witness.everCreated('serve')).toHaveLength(1);

  await api.patch(leader, { metadata: { annotations: { 'sim.berth.dev/never-ready': null } } });
  await witness.runs('serve', 2);
  expect(witness.evictions).toEqual([]);
});

test.for([8, 1])('with exclusive placement, each group of 2×%i runs in a rack of its own', async (gpu) => {
  await Promise.all([nodes(['a1', 'a2'], { rack: 'a' }), nodes(['b1', 'b2'], { rack: 'b' })]);
  await queues(cluster, { gpu: 32 });
  await serve({ replicas: 2, gpu, annotations: { 'leaderworkerset.sigs.k8s.io/exclusive-topology': 'rack' } });
  await witness.runs('serve', 4);
  const racks = ['serve-0', 'serve-1'].map((group) => nodesOf(witness.pods(group)).map((name) => name[0]));
  expect(racks.sort()).toEqual([
    ['a', 'a'],
    ['b', 'b'],
  ]);
  expect(witness.evictions).toEqual([]);
});

test('a group that loses a worker is made again on the quota that it holds', async () => {
  await nodes(['a', 'b', 'c']);
  await queues(cluster, { gpu: 16 });
  await serve({ replicas: 2, leader: {}, worker: { terminateFor: '1s' } });
  await witness.runs('serve', 4);
  const [broken, other] = ['serve-0', 'serve-1'].map((group) => witness.pods(group));
  await waits(await api.create(job({ name: 'late', gpu: 4 })));

  await api.delete(broken[1]);
  await witness.runs('serve-0', 2, notAmong(broken));
  expect(uidsOf(await witness.runs('serve-1', 2))).toEqual(uidsOf(other));
  expect(witness.everCreated('late')).toEqual([]);
  expect(witness.evictions).toEqual([]);
});

test('a group stops for a preemptor, and starts again after it', async () => {
  await nodes(['a', 'b', 'c']);
  await queues(cluster, { gpu: 16, preemption: PREEMPTS });
  await api.create(priorityClass('high', 100));
  await serve({ replicas: 2 });
  const before = await witness.runs('serve', 4);
  const urgent = await api.create(job({ name: 'urgent', gpu: 8, priorityClass: 'high' }));
  await witness.runs('urgent', 1);
  expect((await witness.runs('serve', 2)).filter(notAmong(before))).toEqual([]);

  await cluster.kubelet.finishJob(urgent);
  await witness.runs('serve', 4, isSteered);
  expect(witness.evictions).toEqual(['serve: Preempted']);
  expect(witness.peak).toBe(16);
});

test('a preempted group moves to another flavor', async () => {
  const [one, two] = [{ spot: 'true' }, { reserved: 'true' }];
  await Promise.all([nodes(['a'], one), nodes(['b'], two)]);
  await api.create(flavor({ name: 'one', nodeLabels: one }));
  await api.create(flavor({ name: 'two', nodeLabels: two }));
  await queues(cluster, { flavors: ['one', 'two'].map((name) => ({ name, gpu: 8 })), preemption: PREEMPTS });
  await api.create(priorityClass('high', 100));
  await serve({});
  expect(nodesOf(await witness.runs('serve', 2))).toEqual(['a', 'a']);

  await api.create(job({ name: 'urgent', gpu: 8, priorityClass: 'high', nodeSelector: one }));
  await witness.runs('urgent', 1);
  await witness.runs('serve', 2, (pod) => pod.spec.nodeName === 'b' && isSteered(pod));
  expect(witness.evictions).toEqual(['serve: Preempted']);
});

test('scaling adds and removes groups, and leaves the others running', async () => {
  await nodes(['a', 'b', 'c', 'd']);
  await queues(cluster, { gpu: 16 });
  const set = await serve({});
  const first = await witness.runs('serve', 2);
  await api.patch(set, { spec: { replicas: 3 } });
  await workloadsAre(3);
  await witness.runs('serve', 4);
  await waits(await api.create(job({ name: 'late', gpu: 8 })));

  await api.patch(set, { spec: { replicas: 1 } });
  await witness.runs('late', 1);
  expect(uidsOf(await witness.runs('serve', 2))).toEqual(uidsOf(first));
  await workloadsAre(2);
  expect(witness.peak).toBe(16);
});

test('a LeaderWorkerSet that is scaled to nothing holds nothing, and can be scaled up again', async () => {
  await nodes(['a', 'b']);
  await queues(cluster, { gpu: 8 });
  const set = await serve({});
  await witness.runs('serve', 2);
  const late = await api.create(job({ name: 'late', gpu: 8 }));
  await api.patch(set, { spec: { replicas: 0 } });
  await witness.runs('late', 1);

  await api.patch(set, { spec: { replicas: 1 } });
  await workloadsAre(2);
  await cluster.kubelet.finishJob(late);
  await witness.runs('serve', 2);
  expect(witness.peak).toBe(8);
});

describe('a rolling update', () => {
  const isNew = ({ spec }) => spec.containers[0].image === 'next';

  async function update(quota, rollingUpdateConfiguration) {
    await nodes(['a', 'b', 'c', 'd']);
    await queues(cluster, { gpu: quota });
    const rolloutStrategy = { type: 'RollingUpdate', rollingUpdateConfiguration };
    const set = await serve({ replicas: 2, spec: { rolloutStrategy } });
    await matches(set, { status: { readyReplicas: 2 } });
    const path = '/spec/leaderWorkerTemplate/workerTemplate/spec/containers/0/image';
    return api.patch(set, [{ op: 'replace', path, value: 'next' }]);
  }

  async function completes(set) {
    for (const group of ['serve-1', 'serve-0']) await witness.runs(group, 2, isNew);
    await matches(set, { status: { replicas: 2, readyReplicas: 2, updatedReplicas: 2 } });
    await workloadsAre(2);
    expect(witness.evictions).toEqual([]);
  }

  test('replaces every pod on the quota that the groups hold', async () => {
    await completes(await update(16, { maxUnavailable: 1, maxSurge: 0 }));
    expect(witness.peak).toBe(16);
  });

  test('waits for the quota of its spare group, while the old groups serve', async () => {
    const set = await update(16, { maxUnavailable: 0, maxSurge: 1 });
    await waits(
      await until(async () => (await api.list('Workload')).find(({ metadata }) => metadata.name.includes('serve-2'))),
    );
    await witness.runs('serve', 4, (pod) => !isNew(pod));
    expect(witness.peak).toBe(16);

    await api.patch('ClusterQueue', 'main', { spec: clusterQueue({ gpu: 24 }).spec });
    await completes(set);
    expect(witness.peak).toBe(24);
  });
});

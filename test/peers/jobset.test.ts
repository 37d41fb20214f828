import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import {
  clusterQueue,
  eventually,
  flavor,
  job,
  priorityClass,
  queues,
  startBerth,
  topology,
  workloadOf,
} from '../harness/index.ts';
import { LACKS_NODES, observe } from '../integration/observations.ts';
import { isSteered, nodesOf, queued, template } from './builders.ts';
import { usePeers } from './fixture.ts';
import { TRAINER } from './framework-programs.ts';
import { JOBSET } from './programs.ts';

const integrations = { frameworks: ['batch/job', 'jobset.x-k8s.io/jobset', 'trainer.kubeflow.org/trainjob'] };
const { cluster, api, berth, witness, test } = usePeers({
  operators: ['jobset', 'trainer'],
  programs: [JOBSET],
  optionalPrograms: [TRAINER],
  berth: { config: { integrations } },
});
const { matches, shows, waits } = observe(cluster);

const EXCLUSIVE = 'alpha.jobset.sigs.k8s.io/exclusive-topology';
const PREEMPTS = { withinClusterQueue: 'LowerPriority' };

const step = (name, { replicas = 1, pods = 1, after = undefined, role = undefined, ...shape }) => ({
  name,
  replicas,
  dependsOn: after && [{ name: after, status: 'Complete' }],
  template: {
    metadata: role && { labels: { 'trainer.kubeflow.org/trainjob-ancestor-step': role } },
    spec: {
      parallelism: pods,
      completions: pods,
      backoffLimit: 0,
      template: template({ ...shape, container: { name } }),
    },
  },
});
const trainers = (shape) => step('node', { role: 'trainer', ...shape });
const stages = () => [step('fetch', { role: 'dataset-initializer' }), trainers({ pods: 2, gpu: 8, after: 'fetch' })];
const jobSet = (name, replicatedJobs, spec = {}, options = {}) =>
  api.create(queued('jobset.x-k8s.io/v1alpha2', 'JobSet', name, { replicatedJobs, ...spec }, options));

async function trainJob(name, replicatedJobs, trainer = undefined) {
  const apiVersion = 'trainer.kubeflow.org/v1alpha1';
  const spec = {
    mlPolicy: { numNodes: replicatedJobs.at(-1).template.spec.parallelism },
    template: { spec: { replicatedJobs } },
  };
  await api.create({ apiVersion, kind: 'ClusterTrainingRuntime', metadata: { name }, spec });
  return api.create(queued(apiVersion, 'TrainJob', name, { runtimeRef: { name }, trainer }));
}

const nodes = (names, labels = {}) => Promise.all(names.map((name) => cluster.addNode({ name, gpu: 8, labels })));
const finish = (pods, outcome?) => Promise.all(pods.map((pod) => cluster.kubelet.finish(pod, outcome)));
const ends = async (owner, reason) => shows(await workloadOf(cluster, owner), 'Finished', 'True', reason);
const attempt = (number) => (pod) => pod.metadata.labels['jobset.sigs.k8s.io/restart-attempt'] === String(number);

async function replaceBerth({ args = [], config = {} }) {
  await berth.stop();
  await startBerth(cluster, { args, config: { integrations, ...config } });
}

describe.each([
  { kind: 'JobSet', submit: jobSet },
  { kind: 'TrainJob', submit: trainJob },
])('a $kind', ({ submit }) => {
  test('has no pods until all of them fit, and gives its room back when it ends', async () => {
    await nodes(['a', 'b']);
    await queues(cluster, { gpu: 32 });
    const first = await api.create(job({ name: 'first', gpu: 8 }));
    await witness.runs('first', 1);
    const train = await submit('train', [trainers({ pods: 2, gpu: 8 })]);
    await shows(await workloadOf(cluster, train), 'NodesFit', 'False', 'NotNow');
    expect(witness.everCreated('train')).toEqual([]);

    await cluster.kubelet.finishJob(first);
    const pods = await witness.runs('train', 2, isSteered);
    await waits(await api.create(job({ name: 'last', gpu: 8 })), LACKS_NODES);
    await finish(pods);
    await ends(train, 'Succeeded');
    await witness.runs('last', 1);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('ends when a Job of its fails', async () => {
    await nodes(['a', 'b']);
    await queues(cluster, { gpu: 8 });
    const train = await submit('train', [step('side', { gpu: 4 }), trainers({ gpu: 4 })]);
    const [pod] = await witness.runs('train', 2);
    await api.create(job({ name: 'next', gpu: 8 }));
    await finish([pod], 'Failed');
    await ends(train, 'Failed');
    await witness.runs('next', 1);
    expect(witness.peak).toBe(8);
  });

  test('is ready while its first step runs, though the next has no pods yet', async () => {
    await replaceBerth({ config: { waitForPodsReady: { timeout: '10m' } } });
    await nodes(['a', 'b']);
    await queues(cluster, { gpu: 16 });
    const train = await submit('train', stages());
    const fetch = await witness.runs('train-fetch', 1);
    await shows(await workloadOf(cluster, train), 'PodsReady', 'True');
    expect(witness.everCreated('train-node')).toEqual([]);

    await finish(fetch);
    await finish(await witness.runs('train-node', 2));
    await ends(train, 'Succeeded');
    expect(witness.evictions).toEqual([]);
  });

  test('stops for a preemptor, and starts again after it', async () => {
    await nodes(['a', 'b', 'c', 'd']);
    await queues(cluster, { gpu: 16, preemption: PREEMPTS });
    await api.create(priorityClass('high', 100));
    await submit('train', [trainers({ pods: 2, gpu: 8 })]);
    await witness.runs('train', 2);
    const urgent = await api.create(job({ name: 'urgent', gpu: 8, priorityClass: 'high' }));
    await witness.runs('urgent', 1);
    await witness.runs('train', 0);

    await cluster.kubelet.finishJob(urgent);
    await witness.runs('train', 2, isSteered);
    expect(witness.evictions).toEqual(['train: Preempted']);
    expect(witness.peak).toBe(16);
  });

  test('that is preempted in its second step resumes there', async () => {
    await nodes(['a', 'b', 'c', 'd']);
    await queues(cluster, { gpu: 16, preemption: PREEMPTS });
    await api.create(priorityClass('high', 100));
    const train = await submit('train', stages());
    await finish(await witness.runs('train-fetch', 1));
    await witness.runs('train-node', 2);
    const urgent = await api.create(job({ name: 'urgent', gpu: 8, priorityClass: 'high' }));
    await witness.runs('urgent', 1);
    await witness.runs('train', 0);

    await cluster.kubelet.finishJob(urgent);
    await finish(await witness.runs('train-node', 2, isSteered));
    await ends(train, 'Succeeded');
    expect(witness.everCreated('train-fetch')).toHaveLength(1);
    expect(witness.peak).toBe(16);
  });

  test('that is deleted gives its quota back once its pods stop', async () => {
    await nodes(['a', 'b']);
    await queues(cluster, { gpu: 8 });
    const train = await submit('train', [trainers({ pods: 2, gpu: 4 })]);
    await witness.runs('train', 2);
    await waits(await api.create(job({ name: 'next', gpu: 8 })));
    await api.delete(train);
    await witness.runs('next', 1);
    expect(witness.peak).toBe(8);
  });

  test.for([
    { flavors: 'that differ in the value of a label', one: { pool: 'one' }, two: { pool: 'two' } },
    { flavors: 'that select by different labels', one: { spot: 'true' }, two: { reserved: 'true' } },
    { flavors: 'of which the first is elastic', one: { pool: 'one' }, two: { pool: 'two' }, elastic: true },
  ])('moves between flavors $flavors', async ({ one, two, elastic = false }) => {
    await Promise.all([nodes(['a'], one), nodes(['b'], two)]);
    const annotations = { 'berth.dev/elastic': String(elastic) };
    await api.create(flavor({ name: 'one', nodeLabels: one, annotations }));
    await api.create(flavor({ name: 'two', nodeLabels: two }));
    const flavors = ['one', 'two'].map((name) => ({ name, gpu: 8 }));
    await queues(cluster, { flavors, preemption: PREEMPTS });
    await api.create(priorityClass('high', 100));
    await submit('train', [trainers({ pods: 2, gpu: 4 })]);
    const first = await witness.runs('train', 2);
    expect(nodesOf(first)).toEqual(['a', 'a']);
    expect(first.some(isSteered)).toBe(!elastic);

    const nodeSelector = { ...one, 'kubernetes.io/hostname': 'a' };
    await api.create(job({ name: 'urgent', gpu: 8, priorityClass: 'high', nodeSelector }));
    await witness.runs('urgent', 1);
    const second = await witness.runs('train', 2, ({ spec }) => spec.nodeName === 'b');
    expect(second.map(isSteered)).toEqual([true, true]);
    expect(witness.evictions).toEqual(['train: Preempted']);
  });
});

test('a JobSet that was placed by topology starts again on a flavor that has none', async () => {
  await Promise.all([nodes(['a'], { pool: 'one' }), nodes(['b'], { pool: 'two' })]);
  await api.create(topology(['kubernetes.io/hostname']));
  await api.create(flavor({ name: 'one', nodeLabels: { pool: 'one' }, spec: { topologyName: 'default' } }));
  await api.create(flavor({ name: 'two', nodeLabels: { pool: 'two' } }));
  await queues(cluster, { flavor: 'one', gpu: 8, preemption: PREEMPTS });
  await api.create(priorityClass('high', 100));
  await jobSet('train', [trainers({ pods: 2, gpu: 4 })]);
  await witness.runs('train', 2, ({ spec }) => spec.nodeSelector['kubernetes.io/hostname'] === 'a');
  await api.create(job({ name: 'urgent', gpu: 8, priorityClass: 'high' }));
  await witness.runs('urgent', 1);

  const { resourceGroups } = clusterQueue({ flavors: ['one', 'two'].map((name) => ({ name, gpu: 8 })) }).spec;
  await api.patch('ClusterQueue', 'main', { spec: { resourceGroups } });
  await witness.runs('train', 2, (pod) => pod.spec.nodeName === 'b' && isSteered(pod));
  expect(witness.evictions).toEqual(['train: Preempted']);
});

test('a TrainJob is charged for the nodes and resources that it asks of its runtime', async () => {
  await nodes(['a', 'b', 'c']);
  await queues(cluster, { gpu: 12 });
  const resourcesPerNode = template({ gpu: 4 }).spec.containers[0].resources;
  await trainJob('train', [step('node', { role: 'trainer', gpu: 1 })], { numNodes: 3, resourcesPerNode });
  await witness.runs('train', 3);
  await waits(await api.create(job({ gpu: 1 })));
  expect(witness.peak).toBe(12);
});

test('a JobSet keeps the room of its later steps for as long as the first one takes', async () => {
  // The lapse must still outlast the pause between two steps, which the Job controller alone makes a second long.
  await replaceBerth({ args: ['--slot-lapse', '8s'] });
  await nodes(['a', 'b']);
  await queues(cluster, { gpu: 32 });
  await jobSet('train', stages());
  const fetch = await witness.runs('train-fetch', 1);
  // Nothing shows that a slot has not lapsed.
  await sleep(9000);
  await shows(await api.create(job({ name: 'late', gpu: 8 })), 'NodesFit', 'False', 'NotNow');

  await finish(fetch);
  const pods = await witness.runs('train-node', 2);
  expect(witness.everCreated('late')).toEqual([]);
  await finish(pods);
  await witness.runs('late', 1);
  expect(witness.evictions).toEqual([]);
});

test('a JobSet that starts in order has the room of its workers while its driver is not ready', async () => {
  await nodes(['a', 'b']);
  await queues(cluster, { gpu: 32 });
  const steps = [step('driver', { neverReady: true }), step('workers', { replicas: 2, gpu: 8 })];
  await jobSet('train', steps, { startupPolicy: { startupPolicyOrder: 'InOrder' } });
  const [driver] = await witness.runs('train-driver', 1);
  await shows(await api.create(job({ name: 'late', gpu: 8 })), 'NodesFit', 'False', 'NotNow');
  expect(witness.everCreated('train-workers')).toEqual([]);

  await api.patch(driver, { metadata: { annotations: { 'sim.berth.dev/never-ready': null } } });
  await witness.runs('train-workers', 2);
  expect(witness.evictions).toEqual([]);
});

describe('a JobSet with exclusive placement', () => {
  const racks = (...names) => Promise.all(names.map((rack) => nodes([`${rack}1`, `${rack}2`], { rack })));
  /** For each Job, the racks of its pods. */
  const racksOf = (pods) =>
    [...Map.groupBy(pods, ({ metadata }) => metadata.ownerReferences[0].name).values()]
      .map((own) => own.map(({ spec }) => spec.nodeName[0]).join(''))
      .sort();
  const exclusive = (name, shape, spec = {}) =>
    jobSet(name, [step('workers', { pods: 2, ...shape })], spec, { annotations: { [EXCLUSIVE]: 'rack' } });

  test.for([8, 1])('runs each Job of 2×%i in a rack of its own, and again after a restart', async (gpu) => {
    await racks('a', 'b');
    await queues(cluster, { gpu: 32 });
    await exclusive('train', { replicas: 2, gpu }, { failurePolicy: { maxRestarts: 1 } });
    const pods = await witness.runs('train', 4);
    expect(racksOf(pods)).toEqual(['aa', 'bb']);

    await finish([pods[1]], 'Failed');
    expect(racksOf(await witness.runs('train', 4, attempt(1)))).toEqual(['aa', 'bb']);
    expect(witness.evictions).toEqual([]);
  });

  test('keeps out of the rack of another, and of one that is too small', async () => {
    await Promise.all([nodes(['a1'], { rack: 'a' }), racks('b', 'c')]);
    await queues(cluster, { gpu: 32 });
    await exclusive('small', { gpu: 1 });
    const small = await witness.runs('small', 2);
    await exclusive('large', { gpu: 6 });
    const large = await witness.runs('large', 2);
    expect(racksOf(large)).toEqual([expect.stringMatching(/^(bb|cc)$/)]);
    expect(racksOf(large)).not.toEqual(racksOf(small));
    expect(witness.evictions).toEqual([]);
  });

  test('is requeued while it has more Jobs than there are racks, and runs once there are enough', async () => {
    await replaceBerth({ args: ['--race-timeout', '3s'] });
    await racks('a', 'b');
    await queues(cluster, { gpu: 32 });
    await exclusive('train', { replicas: 3, gpu: 1 });
    await eventually(() => expect(witness.evictions).toContain('train: NodeFailures'));

    await racks('c');
    expect(racksOf(await witness.runs('train', 6))).toEqual(['aa', 'bb', 'cc']);
  });
});

describe('a JobSet that restarts', () => {
  async function nearlyDone() {
    await nodes(['a', 'b', 'c', 'd']);
    await queues(cluster, { gpu: 16 });
    const train = await jobSet('train', [step('workers', { replicas: 4, gpu: 4 })], {
      failurePolicy: { maxRestarts: 1 },
    });
    const [last, ...others] = await witness.runs('train', 4);
    await finish(others);
    await matches(train, { status: { replicatedJobsStatus: [{ succeeded: 3 }] } });
    return { train, last };
  }

  test('holds the quota of the Jobs that had succeeded', async () => {
    const { train, last } = await nearlyDone();
    await finish([last], 'Failed');
    const again = await witness.runs('train', 4, attempt(1));
    await waits(await api.create(job({ name: 'late', pods: 3, gpu: 4 })));

    await finish(again);
    await ends(train, 'Succeeded');
    await witness.runs('late', 3);
    expect(witness.peak).toBe(16);
    expect(witness.evictions).toEqual([]);
  });

  test('stays within the quota beside a job that came before the restart', async () => {
    const { train, last } = await nearlyDone();
    const early = await api.create(job({ name: 'early', pods: 3, gpu: 4, runFor: '4s' }));
    await eventually(async () => (await workloadOf(cluster, early)).status?.conditions !== undefined);
    await finish([last], 'Failed');
    await finish(await witness.runs('train', 4, attempt(1)));
    await ends(train, 'Succeeded');
    await ends(early, 'Succeeded');
    expect(witness.peak).toBe(16);
  });
});

/** What users and operators do to jobs that run. The flavor is not fitted, so no gate holds a pod back. */
import { describe, expect, test } from 'vitest';
import { JOB_KINDS } from '../../src/jobs/index.ts';
import { replicated } from '../harness/kinds/specimens.ts';
import { rayCluster, rayJob, rayService, sparkApplication, trainingJob } from '../harness/operators/framework-jobs.ts';
import { startRelease } from '../harness/release.ts';
import {
  condition,
  eventually,
  flavor,
  job,
  priorityClass,
  queues,
  startBerth,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';
import { queued, template } from '../peers/builders.ts';
import { Witness } from '../peers/witness.ts';
import { asKueue } from './as-kueue.ts';
import { observe, QUEUE_LABEL } from './observations.ts';

const K = 'kueue.x-k8s.io';
const UNFITTED = { annotations: { 'berth.dev/fit': 'off' } };

const witness = new Witness();
const integrations = { frameworks: JOB_KINDS.map(({ framework }) => framework) };
const { cluster, api, berth, operators } = useCluster({
  operators: ['jobset', 'kuberay', 'training-operator', 'spark-operator'],
  berth: { config: { integrations } },
  async setup(it) {
    await it.addNode({ name: 'a', cpu: 64, memory: '256Gi', gpu: 32, labels: { spot: 'true' } });
    await it.addNode({ name: 'b', cpu: 64, memory: '256Gi', gpu: 32, labels: { pool: 'fixed' } });
    await witness.start(it.api);
  },
});
const { admitted, announced, gone, matches, runs, shows, waits } = observe(cluster);

async function quota(gpu, more = {}) {
  witness.reset();
  await api.create(flavor({ ...UNFITTED, ...more }));
  return (await queues(cluster, { cpu: 64, memory: '256Gi', gpu })).clusterQueue;
}

const charges = (clusterQueue, gpus) =>
  eventually(async () => {
    const { resources } = (await api.get(clusterQueue)).status.flavorsReservation[0];
    expect(resources.find(({ name }) => name.endsWith('/gpu')).total).toBe(String(gpus));
  });

const jobSet = (name, spec) => queued('jobset.x-k8s.io/v1alpha2', 'JobSet', name, spec);
const step = (name, replicas, pods, spec = {}) => {
  const made = replicated(name, replicas, pods, template({ gpu: 1 }));
  return { ...made, template: { spec: { ...made.template.spec, backoffLimit: 0, ...spec } } };
};
const setting = (object, path, value) =>
  cluster
    .kubectl(
      ...['patch', object.kind, object.metadata.name, '--namespace=default', '--type=json', '--output=json'],
      `--patch=${JSON.stringify([{ op: 'add', path, value }])}`,
    )
    .then(JSON.parse);

describe('a running job that is made larger', () => {
  const shape = { name: 'grown', gpu: 1, leader: { cpu: 1 }, pods: 2 };

  test.for([
    ['Job', job({ ...shape, completions: 20 }), '/spec/parallelism', 2],
    ['RayCluster', rayCluster(shape), '/spec/workerGroupSpecs/0/minReplicas', 3],
    ['RayService', rayService(shape), '/spec/rayClusterConfig/workerGroupSpecs/0/replicas', 3],
    ['PyTorchJob', trainingJob('PyTorchJob', shape), '/spec/pytorchReplicaSpecs/Worker/replicas', 3],
  ])('is suspended in the same write, and starts no pod: %s', async ([, manifest, path, pods]) => {
    await quota(2);
    const created = await api.create(manifest);
    await witness.runs('grown', pods);
    const { spec } = await setting(created, path, 20);
    expect((spec.runPolicy ?? spec).suspend).toBe(true);
    await witness.runs('grown', 0);
    await eventually(async () => {
      const waiting = await workloadOf(cluster, created);
      expect([waiting.spec.podSets.at(-1).count, condition(waiting, 'QuotaReserved')?.status]).toEqual([20, 'False']);
    });
    expect(witness.everCreated('grown')).toHaveLength(pods);
  });

  test('runs on if that adds no pod, and is refused if it was admitted in part', async () => {
    await quota(4);
    const whole = await api.create(job({ name: 'whole', gpu: 1, pods: 2 }));
    await runs(whole, 2);
    expect((await api.patch(whole, { spec: { parallelism: 20 } })).spec.suspend).toBe(false);
    const part = await api.create(job({ gpu: 1, pods: 5, annotations: { [`${K}/job-min-parallelism`]: '1' } }));
    await runs(part, 2);
    await expect(api.patch(part, { spec: { parallelism: 4 } })).rejects.toThrow(/partial admission/);
  });

  test('through its scale is refused, unless it is not queued', async () => {
    await quota(2);
    const name = 'pytorchjobs.kubeflow.org';
    const scale = { specReplicasPath: '.spec.pytorchReplicaSpecs.Worker.replicas', statusReplicasPath: '.status.n' };
    const { spec } = await api.get('CustomResourceDefinition', name);
    if (!spec.versions[0].subresources.scale)
      await setting({ kind: 'crd', metadata: { name } }, '/spec/versions/0/subresources/scale', scale);
    const resize = async (object, replicas) =>
      api.request('PATCH', `${await api.path(object)}/scale`, {
        body: { spec: { replicas } },
        headers: { 'content-type': 'application/merge-patch+json' },
      });
    const free = await api.create(trainingJob('PyTorchJob', { name: 'free', queue: null }));
    await eventually(() => resize(free, 2));
    const created = await api.create(trainingJob('PyTorchJob', shape));
    await witness.runs('grown', 3);
    await expect(resize(created, 20)).rejects.toThrow(/no quota for more pods/);
    await resize(created, 1);
    await witness.runs('grown', 2);
  });

  test("through its child is refused, and a stopped parent's child stays suspended", async () => {
    await quota(2);
    const created = await api.create(rayJob(shape));
    await witness.runs('grown', 4);
    const [child] = await api.list('RayCluster');
    await expect(setting(child, '/spec/workerGroupSpecs/0/replicas', 20)).rejects.toThrow(/quota of RayJob grown/);
    operators.pause();
    await api.patch(await workloadOf(cluster, created), { spec: { active: false } });
    await matches(child, { spec: { suspend: true } });
    expect((await api.patch(child, { spec: { suspend: false } })).spec.suspend).toBe(true);
    operators.resume();
  });
});

test("a RayService's upgrade never runs two clusters", async () => {
  await quota(2);
  const created = await api.create(rayService({ name: 'serve', gpu: 1 }));
  const old = (await witness.runs('serve', 2)).map(({ metadata }) => metadata.uid);
  await api.patch(created, { spec: { rayClusterConfig: { rayVersion: '3.0.0' } } });
  await witness.runs('serve', 2, ({ metadata }) => !old.includes(metadata.uid));
  expect(await api.list('RayCluster')).toMatchObject([{ spec: { rayVersion: '3.0.0' } }]);
});

test('a RayService that only its cluster says is suspended is stopped', async () => {
  const clusterQueue = await quota(2);
  const created = await api.create(rayService({ name: 'serve', gpu: 1 }));
  await witness.runs('serve', 2);
  operators.pause();
  await api.patch(await workloadOf(cluster, created), { spec: { active: false } });
  await matches(created, { spec: { suspend: true } });
  await api.patch(created, { spec: { suspend: null } });
  await matches(created, { spec: { suspend: true } });
  await charges(clusterQueue, 2);
  operators.resume();
  await charges(clusterQueue, 0);
  expect(await api.list('RayCluster')).toEqual([]);
});

test('an evicted SparkApplication keeps its node selector for as long as its driver can make executors', async () => {
  const nodeLabels = { pool: 'fixed' };
  await quota(3, { nodeLabels });
  const created = await api.create(sparkApplication({ name: 'pi', gpu: 1, pods: 1 }));
  await witness.runs('pi', 2);
  await matches(created, { status: { applicationState: { state: 'RUNNING' } } });
  operators.pause();
  await api.patch(await workloadOf(cluster, created), { spec: { active: false } });
  await matches(created, { spec: { suspend: true } });
  // By the time that a later job runs, Berth has done all that it will to this one.
  await runs(await api.create(job({ name: 'later', gpu: 1 })));
  const { spec } = await api.get(created);
  operators.resume();
  expect(spec.executor.nodeSelector).toEqual(nodeLabels);
  await eventually(async () => expect((await api.get(created)).spec.executor.nodeSelector).toBeUndefined());
});

test('a SparkApplication that is edited after its end queues again', async () => {
  await quota(2);
  const created = await api.create(sparkApplication({ name: 'pi', gpu: 1, pods: 1 }));
  const pods = await witness.runs('pi', 2);
  const first = await workloadOf(cluster, created);
  await cluster.kubelet.finish(pods.find(({ metadata }) => metadata.name.endsWith('driver')));
  await shows(first, 'Finished', 'True', 'Succeeded');
  const other = await api.create(job({ name: 'other', gpu: 2 }));
  await runs(other);
  expect((await api.patch(created, { spec: { arguments: ['again'] } })).spec.suspend).toBe(true);
  await eventually(async () => waits(await workloadOf(cluster, created), /quota/), { timeout: 60_000 });
  await cluster.kubelet.finishJob(other);
  await witness.runs('pi', 2);
});

describe('quota', () => {
  test('of a prebuilt Workload that no longer matches is kept until the job has stopped', async () => {
    const clusterQueue = await quota(2);
    const shape = { gpu: 1, container: { name: 'tensorflow' } };
    const podSets = ['chief', 'worker'].map((name) => ({ name, ...shape }));
    const built = await api.create(workload({ name: 'built', podSets }));
    const labels = { [`${K}/prebuilt-workload-name`]: 'built' };
    const created = await api.create(trainingJob('TFJob', { name: 'tf', gpu: 1, labels }));
    await witness.runs('tf', 2);
    await shows(built, 'PodsReady', 'True');
    operators.pause();
    await setting(created, '/spec/tfReplicaSpecs/Worker/template/spec/containers/0/image', 'other');
    await announced(created, 'Normal Stopped');
    expect(condition(await api.get(built), 'Finished')).toBeUndefined();
    await charges(clusterQueue, 2);
    operators.resume();
    await shows(built, 'Finished', 'True', 'OutOfSync');
    await witness.runs('tf', 0);
  });

  test('of a JobSet that may restart is not given back, and that of one that cannot is', async () => {
    const clusterQueue = await quota(4);
    const failurePolicy = { maxRestarts: 1 };
    const created = await api.create(jobSet('set', { replicatedJobs: [step('w', 4, 1)], failurePolicy }));
    const finishThree = async () => {
      const pods = await witness.runs('set', 4);
      for (const pod of pods.slice(0, 3)) await cluster.kubelet.finish(pod);
      await matches(created, { status: { replicatedJobsStatus: [{ succeeded: 3 }] } });
      return pods[3];
    };
    const last = await finishThree();
    const next = await api.create(job({ name: 'next', gpu: 3 }));
    await waits(next, /quota/);
    await cluster.kubelet.finish(last, 'Failed');
    await finishThree();
    await runs(next);
    await charges(clusterQueue, 4);
    expect([witness.peak, witness.evictions]).toEqual([4, []]);
  });

  test('of a Job that was admitted in part follows its indexes, also into a second admission', async () => {
    const clusterQueue = await quota(4);
    const annotations = { [`${K}/job-min-parallelism`]: '3' };
    const spec = { completionMode: 'Indexed', backoffLimitPerIndex: 0 };
    const created = await api.create(job({ gpu: 1, pods: 5, annotations, spec }));
    const pods = await runs(created, 4);
    const held = await workloadOf(cluster, created);
    await cluster.kubelet.finish(pods[0]);
    await matches(held, { status: { reclaimablePods: [{ count: 1 }] } });
    await charges(clusterQueue, 4);
    await cluster.kubelet.finish(pods[1], 'Failed');
    await cluster.kubelet.finish(pods[2]);
    await charges(clusterQueue, 2);
    await shows(held, 'PodsReady', 'True');

    await api.patch(held, { spec: { active: false } });
    await shows(held, 'QuotaReserved', 'False');
    await api.patch(held, { spec: { active: true } });
    const again = await admitted(held);
    expect(again).toMatchObject({
      metadata: { uid: held.metadata.uid },
      status: { admission: { podSetAssignments: [{ count: 2 }] } },
    });
    await matches(created, { spec: { suspend: false, parallelism: 5 } });
  });

  test('of a RayJob lasts as long as its cluster outlives it, unless it is evicted', async () => {
    const clusterQueue = await quota(2);
    const ended = async (name, ttlSecondsAfterFinished) => {
      const created = await api.create(rayJob({ name, gpu: 1, spec: { ttlSecondsAfterFinished } }));
      const pods = await witness.runs(name, 3);
      await cluster.kubelet.finish(pods.find(({ metadata }) => metadata.labels[`${K}/podset`] === 'submitter'));
      await matches(created, { status: { jobDeploymentStatus: 'Complete' } });
      return workloadOf(cluster, created);
    };
    await shows(await ended('brief', 2), 'Finished', 'True', 'Succeeded');
    const held = await ended('kept', 3600);
    await waits(await api.create(job({ name: 'next', gpu: 2 })), /quota/);
    await charges(clusterQueue, 2);
    await api.patch(held, { spec: { active: false } });
    await shows(held, 'Finished', 'True', 'Succeeded');
    await witness.runs('next', 1);
    expect([witness.peak, await witness.runs('kept', 0)]).toEqual([2, []]);
  });

  test('is given up by a job that its user suspends and takes out of its queue', async () => {
    const clusterQueue = await quota(2);
    const created = await api.create(trainingJob('TFJob', { name: 'tf', gpu: 1, terminateFor: 'forever' }));
    const pods = await witness.runs('tf', 2);
    const held = await workloadOf(cluster, created);
    await api.patch(created, { spec: { runPolicy: { suspend: true } } });
    await api.patch(created, { metadata: { labels: { [QUEUE_LABEL]: null } } });
    await gone(held);
    await charges(clusterQueue, 0);
    expect((await api.get(created)).spec).toEqual(created.spec);
    for (const pod of pods) await cluster.kubelet.finish(pod, 'Failed');
  });
});

test('a training job is not resumed while its old pods terminate', async () => {
  await quota(2);
  const created = await api.create(trainingJob('TFJob', { name: 'tf', gpu: 1, terminateFor: 'forever' }));
  const pods = await witness.runs('tf', 2);
  await api.patch(created, { spec: { runPolicy: { suspend: true } } });
  await witness.runs('tf', 0);
  await announced(created, 'Normal StartDelayed');
  expect((await api.get(created)).spec.runPolicy.suspend).toBe(true);
  for (const pod of pods) await cluster.kubelet.finish(pod, 'Failed');
  await witness.runs('tf', 2);
});

test('a JobSet stays ready when an index of one of its Jobs fails for good', async () => {
  await quota(3);
  const indexed = { completionMode: 'Indexed', backoffLimit: undefined, backoffLimitPerIndex: 0 };
  const created = await api.create(jobSet('set', { replicatedJobs: [step('w', 1, 3, indexed)] }));
  const [pod] = await witness.runs('set', 3);
  await matches(created, { status: { replicatedJobsStatus: [{ ready: 1 }] } });
  await cluster.kubelet.finish(pod, 'Failed');
  await matches(created, { status: { replicatedJobsStatus: [{ ready: 0 }] } });
  const [child] = await api.list('Job');
  await matches(child, { status: { failedIndexes: '0' } });
  const held = await workloadOf(cluster, created);
  // The condition is taken off, so that what it shows next is known to be a fresh judgement.
  await api.patchStatus(held, {
    status: { conditions: held.status.conditions.filter(({ type }) => type !== 'PodsReady') },
  });
  await shows(held, 'PodsReady', 'True');
});

test('the Jobs of a JobSet that moves to another flavor keep nothing of the first', async () => {
  const clusterQueue = await quota(2, {
    nodeLabels: { spot: 'true' },
    tolerations: [{ key: 'spot', operator: 'Exists' }],
  });
  const created = await api.create(jobSet('set', { replicatedJobs: [step('w', 2, 1)] }));
  await witness.runs('set', 2, ({ spec }) => spec.nodeName === 'a');
  const held = await workloadOf(cluster, created);
  await api.patch(held, { spec: { active: false } });
  await shows(held, 'QuotaReserved', 'False');
  await api.create(flavor({ name: 'fixed', nodeLabels: { pool: 'fixed' } }));
  await setting(clusterQueue, '/spec/resourceGroups/0/flavors/0/name', 'fixed');
  await matches(clusterQueue, { status: { flavorsReservation: [{ name: 'fixed' }] } });
  await api.patch(held, { spec: { active: true } });
  for (const { metadata, spec } of await witness.runs('set', 2, ({ spec }) => spec.nodeName === 'b')) {
    expect([spec.nodeSelector, metadata.annotations['berth.dev/node']]).toEqual([{ pool: 'fixed' }, 'b']);
    expect(spec.tolerations?.map(({ key }) => key) ?? []).not.toContain('spot');
  }
});

describe('priority', () => {
  test('follows a label that names a class which is created later', async () => {
    await quota(0);
    await api.create(priorityClass('old', 1));
    const created = await api.create(job({ gpu: 1, priorityClass: 'old' }));
    const waiting = await waits(created);
    await api.patch(created, { metadata: { labels: { [`${K}/priority-class`]: 'new' } } });
    await announced(created, 'Warning ErrWorkloadCompose');
    await api.create(priorityClass('new', 9));
    await matches(waiting, { spec: { priority: 9, priorityClassRef: { name: 'new' } } });
  });

  test("follows the PriorityClass of a waiting job's pods", async () => {
    await quota(0);
    await api.create({
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name: 'pods' },
      value: 7,
    });
    const created = await api.create(rayCluster({ gpu: 1 }));
    const waiting = await waits(await workloadOf(cluster, created));
    await setting(created, '/spec/headGroupSpec/template/spec/priorityClassName', 'pods');
    await matches(waiting, { spec: { priority: 7, priorityClassRef: { name: 'pods' } } });
  });
});

test("a Job's Workload keeps its name among the pods' labels, and the Job runs", async () => {
  await quota(1);
  const created = await api.create(job({ gpu: 1 }));
  await runs(created);
  const { metadata, spec } = await workloadOf(cluster, created);
  expect([metadata.generation, spec.podSets[0].template.metadata.labels]).toEqual([
    1,
    { 'batch.kubernetes.io/job-name': 'job' },
  ]);
});

test('a later step has the whole time-out to start, however short the time to recover', async () => {
  await berth.stop();
  const waitForPodsReady = { timeout: '10m', recoveryTimeout: '1s' };
  await startBerth(cluster, { config: { integrations, waitForPodsReady } });
  await quota(4);
  const slow = step('fit', 1, 1, { template: template({ gpu: 1, neverReady: true }) });
  const replicatedJobs = [step('fetch', 1, 1), { ...slow, dependsOn: [{ name: 'fetch', status: 'Complete' }] }];
  const held = await workloadOf(cluster, await api.create(jobSet('set', { replicatedJobs })));
  await shows(held, 'PodsReady', 'True');
  await cluster.kubelet.finish((await witness.runs('set', 1))[0]);
  await shows(held, 'PodsReady', 'False', 'WaitForRecovery');

  // This Job's pod turns unready later, so its eviction shows that the time to recover is over.
  const witnessed = await api.create(job({ name: 'clock', gpu: 1, pods: 1 }));
  await shows(witnessed, 'PodsReady', 'True');
  await api.patch((await runs(witnessed))[0], { metadata: { annotations: { 'sim.berth.dev/never-ready': 'true' } } });
  await eventually(() => expect(witness.evictions).toEqual(['clock: PodsReadyTimeout']));
});

test('while Kueue leads, it is left to deal with a job that is made larger', async () => {
  await quota(2);
  const created = await api.create(job({ gpu: 1, completions: 5 }));
  await runs(created);
  await berth.stop();
  await asKueue(api).lease('kueue-controller-manager-0_1234');
  await startBerth(cluster, { config: { integrations } });
  const { spec } = await api.patch(created, { spec: { parallelism: 2 } }).finally(() => asKueue(api).lease(''));
  expect(spec.suspend).toBe(false);
});

test('jobs that the last release sized otherwise run on, and take their true size when they next stop', async () => {
  await berth.stop();
  for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
    const own = (await api.list(kind)).filter(({ webhooks }) => webhooks?.[0].name.endsWith('.berth.dev'));
    await Promise.all(own.map((each) => api.delete(each)));
  }
  const release = await startRelease(cluster, { config: { integrations } });
  await quota(16);
  const sparkConf = { 'spark.executor.instances': '2' };
  const failurePolicy = { maxRestarts: 1 };
  const jobs = [
    await api.create(rayCluster({ name: 'ray', gpu: 1, pods: 0, group: { minReplicas: 2 } })),
    await api.create(sparkApplication({ name: 'pi', gpu: 1, spec: { sparkConf } })),
    await api.create(jobSet('set', { replicatedJobs: [step('w', 2, 1)], failurePolicy })),
    await api.create(job({ name: 'plain', gpu: 1 })),
  ];
  await cluster.kubelet.finish((await witness.runs('set', 2))[0]);
  const workloads = await Promise.all(jobs.map((each) => workloadOf(cluster, each)));
  await matches(workloads[2], { status: { reclaimablePods: [{ count: 1 }] } });
  expect(workloads.slice(0, 2).map(({ spec }) => spec.podSets[1].count)).toEqual([0, 0]);
  const uids = async () => (await witness.runs('', 8)).map(({ metadata }) => metadata.uid);
  const before = await uids();
  await release.stop();
  await berth.restart();

  // Berth takes a wrong time limit off, which shows that it has reconciled the job.
  const annotations = { 'berth.dev/time-limit-seconds': '1' };
  for (const held of workloads) {
    await api.patch(held, { metadata: { annotations } });
    await eventually(async () => expect((await api.get(held)).metadata.annotations ?? {}).toEqual({}));
  }
  await runs(await api.create(job({ name: 'later', gpu: 1 }))).then(([pod]) => cluster.kubelet.finish(pod));
  expect([await uids(), witness.evictions]).toEqual([before, []]);
  for (const held of workloads) await matches(held, { metadata: { uid: held.metadata.uid, generation: 1 } });

  for (const held of workloads.slice(0, 2)) {
    await api.patch(held, { spec: { active: false } });
    await matches(held, { metadata: { uid: held.metadata.uid }, spec: { active: false, podSets: [{}, { count: 2 }] } });
  }
});

// This changes a CRD for good, so it comes last.
test('a RayService starts and stops where its CRD has no spec.suspend', async () => {
  await quota(2);
  operators.pause();
  const anything = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const properties = { spec: { type: 'object', properties: { rayClusterConfig: anything } }, status: anything };
  const definition = { kind: 'crd', metadata: { name: 'rayservices.ray.io' } };
  await setting(definition, '/spec/versions/0/schema/openAPIV3Schema', { type: 'object', properties });
  await eventually(async () => (await api.create(rayService(), { dryRun: 'All' })).spec.suspend === undefined);
  // A watch that began earlier would still read objects by the old schema.
  await berth.restart();
  const created = await api.create(rayService({ gpu: 1 }));
  await matches(created, { spec: { rayClusterConfig: { suspend: false } } });
  const held = await workloadOf(cluster, created);
  await api.patch(held, { spec: { active: false } });
  await shows(held, 'QuotaReserved', 'False');
  expect((await api.get(created)).spec).toEqual(created.spec);
});

test("a running job's expected duration follows its edits, and a bad one is refused", async () => {
  await quota(8);
  const lasting = (value) => ({ annotations: { 'berth.dev/expected-duration': value } });
  const refusal = 'metadata.annotations[berth.dev/expected-duration]: must be a duration';
  await expect(api.create(job({ name: 'vague', ...lasting('2 days') }))).rejects.toThrow(refusal);
  await expect(api.create(workload({ name: 'vague', ...lasting('90') }))).rejects.toThrow(refusal);
  const timed = await api.create(job({ name: 'timed', gpu: 1, ...lasting('90m') }));
  const its = await workloadOf(cluster, timed);
  expect(its.metadata).toMatchObject(lasting('90m'));
  await admitted(its);
  await api.patch(timed, { metadata: lasting('3h') });
  await matches(its, { metadata: { uid: its.metadata.uid, ...lasting('3h') } });
  await api.patch(timed, { metadata: lasting(null) });
  await eventually(async () => expect((await workloadOf(cluster, timed)).metadata.annotations).toBeUndefined());
});

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { JOB_KINDS } from '../../src/jobs/index.ts';
import { pods, RAY_CLUSTER, RUNTIME, replicated, SPECIMENS } from '../harness/kinds/specimens.ts';
import { looseCrd } from '../harness/loose-crd.ts';
import {
  eventually,
  flavor,
  ignore,
  installCrds,
  job,
  localQueue,
  namespace,
  queues,
  readManifests,
  until,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { observe, QUEUE_LABEL } from './observations.ts';

const K = 'kueue.x-k8s.io';
const UPSTREAM = process.env.BERTH_UPSTREAM;
const POOL = { pool: 'a' };
const SPOT = { key: 'spot', operator: 'Exists' };

const integrations = {
  frameworks: JOB_KINDS.map((kind) => kind.framework),
  externalFrameworks: ['Widget.v1.example.com'],
};
const { cluster, api } = useCluster({
  berth: { config: { integrations, waitForPodsReady: { timeout: '10m' } } },
  reset: false,
  async setup(it) {
    await Promise.all(['a', 'b'].map((name) => it.addNode({ name, cpu: 4, labels: POOL })));
    await it.api.create(flavor({ nodeLabels: POOL, tolerations: [SPOT] }));
  },
});
const { admitted, announced, gone, matches, runs, shows } = observe(cluster);

const resources = JOB_KINDS.flatMap(({ resource, blueprints }) => [resource, ...(blueprints?.resources ?? [])]);
const served = new Set();

/** Every CRD arrives after Berth has started. */
async function serve(...kinds) {
  for (const resource of resources.filter(({ kind }) => kinds.includes(kind) && kind !== 'Job' && !served.has(kind))) {
    const file = `crds/jobs/${resource.group}_${resource.plural}.yaml`;
    await installCrds(api, UPSTREAM ? readManifests(join(UPSTREAM, file)) : [looseCrd(resource)]);
    served.add(resource.kind);
  }
}

async function submit(kind, name, spec, queue = 'main') {
  await serve(kind);
  const { apiVersion } = SPECIMENS.find((each) => each.kind === kind);
  return api.create({
    apiVersion,
    kind,
    metadata: { name, namespace: 'default', labels: { [QUEUE_LABEL]: queue } },
    spec,
  });
}

function childOf({ apiVersion, kind, metadata: { name, uid } }, child) {
  return {
    ...child,
    metadata: { ...child.metadata, ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
  };
}

const podSetsOf = (workload) => workload.spec.podSets.map(({ name, count }) => [name, count]);

test('a TrainJob waits for its runtime, and says so', async () => {
  await queues(cluster, { cpu: 100, memory: '100Gi' });
  const early = await submit('TrainJob', 'early', { runtimeRef: { name: 'torch' } }, 'nowhere');
  await announced(early, 'Warning ErrWorkloadCompose');
  await serve(RUNTIME.kind);
  await api.create(RUNTIME);
  expect(podSetsOf(await workloadOf(cluster, early)).join(' ')).toBe('node,1 side,2');
});

test.for(SPECIMENS)('$kind conforms', async (specimen) => {
  const { kind, podSets, running, stopped, succeeded, partlyDone, isSuspended = (spec) => spec.suspend } = specimen;
  const created = await submit(kind, 'job', specimen.spec);
  expect(isSuspended(created.spec)).toBe(true);
  const workload = await admitted(await workloadOf(cluster, created));
  expect(podSetsOf(workload)).toEqual(Object.entries(podSets));
  const starts = () =>
    eventually(async () => {
      const { spec } = await api.get(created);
      expect(isSuspended(spec)).toBe(false);
      expect(
        specimen.carriers(spec).map((each) => (each.spec ? { ...each.metadata, ...each.spec } : each)),
      ).toMatchObject(
        Object.keys(podSets).map((name) => ({
          labels: { [`${K}/podset`]: name },
          annotations: { [`${K}/workload`]: workload.metadata.name },
          nodeSelector: POOL,
          tolerations: expect.arrayContaining([SPOT]),
        })),
      );
    });
  await starts();
  await shows(workload, 'PodsReady', 'False');
  await api.patchStatus(created, { status: running });
  await shows(workload, 'PodsReady', 'True');

  await api.patch(workload, { spec: { active: false } });
  await eventually(async () => expect(isSuspended((await api.get(created)).spec)).toBe(true));
  await shows(workload, 'QuotaReserved', 'True');
  await api.patchStatus(created, { status: stopped });
  await shows(workload, 'QuotaReserved', 'False');
  const { spec, metadata } = await api.get(created);
  expect([spec, metadata.annotations]).toEqual([created.spec, created.metadata.annotations]);

  await api.patch(workload, { spec: { active: true } });
  await starts();
  if (partlyDone) {
    await api.patchStatus(created, { status: partlyDone.status });
    await matches(workload, { status: { reclaimablePods: partlyDone.reclaimable } });
  }
  if (succeeded) {
    await api.patchStatus(created, { status: succeeded });
    await shows(workload, 'Finished', 'True', 'Succeeded');
  }
  // The garbage collector learns of a new kind only every 30 s.
  await api.delete(created);
  await api.delete(workload).catch(ignore(404));
  await gone(workload);
});

test('what cannot be queued is refused, and a RayJob on an existing cluster is left alone', async () => {
  const many = Array.from({ length: 19 }, (_, index) => replicated(`set-${index}`, 1, 1));
  await expect(submit('JobSet', 'bad', { replicatedJobs: many })).rejects.toThrow(/1 to 18 pod sets/);
  await expect(submit('RayJob', 'bad', { rayClusterSpec: RAY_CLUSTER })).rejects.toThrow(/shutdownAfterJobFinishes/);
  await expect(submit('RayCluster', 'bad', { ...RAY_CLUSTER, enableInTreeAutoscaling: true })).rejects.toThrow(
    /not supported/,
  );
  const components = [{ template: { apiVersion: 'v1', kind: 'Pod', spec: { containers: [null] } } }];
  await expect(submit('AppWrapper', 'bad', { components })).rejects.toThrow(/well-formed pod template/);
  expect((await submit('RayJob', 'guest', { clusterSelector: { name: 'a' } })).spec.suspend).toBeUndefined();
});

test('the pods of a JobSet are fitted and steered across pod sets, and its Jobs get no Workload', async () => {
  const sets = (big) => ({
    replicatedJobs: [replicated('small', 1, 2, pods('1')), replicated('big', 1, big, pods('3'))],
  });
  const tooBig = await submit('JobSet', 'too-big', sets(3));
  await shows(await workloadOf(cluster, tooBig), 'NodesFit', 'False');
  const created = await submit('JobSet', 'fits', sets(2));
  const { spec } = await matches(created, { spec: { suspend: false } });
  const children = [];
  for (const { name, template } of spec.replicatedJobs) {
    const child = await api.create(childOf(created, { ...job({ name }), spec: template.spec }));
    const running = await runs(child, 2);
    expect(running.map(({ metadata }) => metadata.annotations['berth.dev/node']).sort()).toEqual(['a', 'b']);
    children.push(child);
  }
  const owners = (await api.list('Workload')).map(({ metadata }) => metadata.ownerReferences?.[0].kind);
  expect(owners).not.toContain('Job');
  await api.patch(await workloadOf(cluster, created), { spec: { active: false } });
  for (const child of children) await matches(child, { spec: { suspend: true } });
});

test.for([
  ['RayJob', 'RayCluster'],
  ['RayService', 'RayCluster'],
  ['TrainJob', 'JobSet', 'Job'],
  ['AppWrapper', 'PyTorchJob'],
])('%s alone has a Workload, although its %s has the label', async (line) => {
  await serve(...line);
  const specimenOf = (kind) => SPECIMENS.find((each) => each.kind === kind);
  const name = `under-${line[0].toLowerCase()}`;
  const family = [await submit(line[0], name, specimenOf(line[0]).spec, 'nowhere')];
  for (const kind of line.slice(1)) {
    const { apiVersion, spec } = specimenOf(kind) ?? job();
    const isSuspended = (it) => (it.runPolicy ?? it).suspend;
    const metadata = { name, namespace: 'default', labels: { [QUEUE_LABEL]: 'main' } };
    const child = await api.create(childOf(family.at(-1), { apiVersion, kind, metadata, spec }));
    expect(isSuspended(child.spec)).toBeFalsy();
    // This shows that the child has been reconciled.
    await eventually(async () => expect(isSuspended((await api.get(child)).spec)).toBe(true));
    family.push(child);
  }
  await workloadOf(cluster, family[0]);
  const owners = (await api.list('Workload')).flatMap(({ metadata }) => metadata.ownerReferences ?? []);
  expect(owners.filter((owner) => owner.name === name).map(({ kind }) => kind)).toEqual([line[0]]);
});

test('a default LocalQueue takes a job of another kind', async () => {
  await api.create(namespace('defaulted'));
  await api.create(localQueue({ name: 'default', namespace: 'defaulted', clusterQueue: 'nowhere' }));
  await serve('PyTorchJob');
  const { apiVersion, kind, spec } = SPECIMENS.find((each) => each.kind === 'PyTorchJob');
  const bare = { apiVersion, kind, metadata: { name: 'bare', namespace: 'defaulted' }, spec };
  await eventually(async () => (await api.create(bare, { dryRun: 'All' })).spec.runPolicy?.suspend === true);
  expect((await workloadOf(cluster, await api.create(bare))).spec.queueName).toBe('default');
});

test('a Job that cleans up after a deleted parent runs', async () => {
  const parent = await submit('RayCluster', 'leaving', RAY_CLUSTER, 'nowhere');
  await api.patch(parent, { metadata: { finalizers: ['example.com/clean-up'] } });
  const workload = await workloadOf(cluster, parent);
  await api.delete(parent);
  await shows(workload, 'Finished', 'True');
  const cleaner = await api.create(childOf(parent, job({ name: 'cleaner', queue: null, runFor: '500ms' })));
  await matches(cleaner, { spec: { suspend: false }, status: { succeeded: 1 } });
});

test("an external framework's Job is not held, and a CronJob's Job queues alone", async () => {
  const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'widget', uid: 'widget' } };
  expect((await api.create(childOf(widget, job()), { dryRun: 'All' })).spec.suspend).toBe(false);
  const { metadata, spec } = job({ name: 'nightly', cpu: 1, runFor: '100ms' });
  const jobTemplate = { metadata: { labels: metadata.labels }, spec };
  const cron = { schedule: '0 0 1 1 *', jobTemplate };
  await api.create({
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { name: 'nightly', namespace: 'default' },
    spec: cron,
  });
  await cluster.kubectl('create', 'job', 'tonight', '--from=cronjob/nightly', '--namespace=default');
  await shows(await api.get('Job', 'tonight', 'default'), 'Finished', 'True', 'Succeeded');
});

test("deleting a kind's CRD frees its Workloads", async () => {
  const workload = await workloadOf(cluster, await submit('RayService', 'doomed', { rayClusterConfig: RAY_CLUSTER }));
  await api.delete('CustomResourceDefinition', 'rayservices.ray.io');
  await eventually(async () => expect((await api.find(workload))?.metadata.finalizers).toBeUndefined());
  served.delete('RayService');
});

test.skipIf(!UPSTREAM).for([
  ['jobs/ray-cluster-sample', 'head,1 small-group,1'],
  ['jobs/ray-job-sample', 'head,1 small-group,1 submitter,1'],
  ['jobs/ray-service-sample', 'head,1 small-group,1'],
  ['jobs/sample-jaxjob', 'worker,2'],
  ['jobs/sample-job', 'main,3'],
  ['jobs/sample-job-partial-admission', 'main,20'],
  ['jobs/sample-jobset', 'workers,1 driver,1'],
  ['jobs/sample-mpijob', 'launcher,1 worker,2'],
  ['jobs/sample-paddlejob', 'worker,2'],
  ['jobs/sample-pytorchjob', 'master,1 worker,1'],
  ['jobs/sample-sparkapplication', 'driver,1 executor,2'],
  ['jobs/sample-tfjob', 'ps,1 worker,2'],
  ['jobs/sample-xgboostjob', 'master,1 worker,2'],
  ['appwrapper/deployment-sample', 'sample-appwrapper-deployment-0,3'],
  ['appwrapper/leaderworkerset-sample', 'sample-appwrapper-lws-0,2 sample-appwrapper-lws-1,3'],
  ['appwrapper/pytorch-sample', 'sample-appwrapper-pytorch-job-0,1 sample-appwrapper-pytorch-job-1,1'],
])('example %s is accepted', async ([file, expected]) => {
  const manifest = readManifests(join(UPSTREAM, `examples/${file}.yaml`)).find(({ kind }) => kind !== 'ConfigMap');
  await serve(manifest.kind);
  const created = await api.create({ ...manifest, metadata: { namespace: 'default', ...manifest.metadata } });
  expect(podSetsOf(await workloadOf(cluster, created)).join(' ')).toBe(expected);
});

test.skipIf(!UPSTREAM)('the example of an elastic Job is refused', async () => {
  const [manifest] = readManifests(join(UPSTREAM, 'examples/jobs/sample-scalable-job.yaml'));
  await expect(api.create(manifest)).rejects.toThrow(/not supported/);
});

test.skipIf(!UPSTREAM)('the CronJob example runs to its end', async () => {
  await api.create(namespace('cron'));
  await api.create(localQueue({ name: 'user-queue', namespace: 'cron', clusterQueue: 'main' }));
  const [manifest] = readManifests(join(UPSTREAM, 'examples/jobs/sample-cronjob.yaml'));
  const cron = await api.create({ ...manifest, metadata: { ...manifest.metadata, namespace: 'cron' } });
  // A run that was missed is made up at once, which saves waiting for the next minute.
  await api.patchStatus(cron, { status: { lastScheduleTime: new Date(Date.now() - 120_000).toISOString() } });
  const [{ name }] = await until(async () => (await api.get(cron)).status.active);
  const run = await api.get('Job', name, 'cron');
  const workload = await workloadOf(cluster, run);
  expect(podSetsOf(workload)).toEqual([['main', 3]]);
  await runs(run, 3);
  await cluster.kubelet.finishJob(run);
  await shows(workload, 'Finished', 'True', 'Succeeded');
  await api.delete(cron);
});

test
  .skipIf(!UPSTREAM)
  .for([
    'admin/resource-flavor-empty',
    'admin/resource-flavor-taints',
    'admin/resource-flavor-tolerations',
    'admin/single-clusterqueue-setup',
    'admission-fs/admission-fair-sharing-setup',
  ])('example %s passes the webhooks', async (file) => {
  for (const manifest of readManifests(join(UPSTREAM, `examples/${file}.yaml`))) {
    const renamed = { ...manifest, metadata: { ...manifest.metadata, name: 'unused' } };
    expect((await api.create(renamed, { dryRun: 'All' })).spec ?? {}).toMatchObject(manifest.spec ?? {});
  }
});

test.skipIf(!UPSTREAM)(
  'example admin/minimal-cq is refused, since its check names a flavor that it lacks',
  async () => {
    const [manifest] = readManifests(join(UPSTREAM, 'examples/admin/minimal-cq.yaml'));
    await expect(api.create(manifest)).rejects.toThrow(/is not a flavor of this queue/);
  },
);

test('a namespace goes although a job in it is admitted', async () => {
  const doomed = await api.create(namespace('doomed'));
  await api.create(localQueue({ namespace: 'doomed' }));
  await serve('JobSet');
  const { apiVersion, spec } = SPECIMENS.find(({ kind }) => kind === 'JobSet');
  const metadata = { name: 'job', namespace: 'doomed', labels: { [QUEUE_LABEL]: 'main' } };
  await admitted(await workloadOf(cluster, await api.create({ apiVersion, kind: 'JobSet', metadata, spec })));
  await api.delete(doomed);
  await eventually(async () => expect(await api.find(doomed)).toBeUndefined(), { timeout: 60_000 });
});

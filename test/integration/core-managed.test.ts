import { describe, expect, test } from 'vitest';
import {
  eventually,
  job,
  KUEUE,
  localQueue,
  namespace,
  podsOf,
  priorityClass,
  queues,
  startBerth,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { observe, QUEUE_LABEL } from './observations.ts';

const K = 'kueue.x-k8s.io';
const TIME_LIMIT = 'berth.dev/time-limit-seconds';
const WIDGET = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'widget', uid: 'widget' } };

const { cluster, api } = useCluster({ setup: (it) => it.addNode({ cpu: 16, gpu: 4 }) });
const { admitted, matches, runs, shows } = observe(cluster);

const start = (config = {}) => startBerth(cluster, { config });
const cohort = (name, spec = {}) => ({ apiVersion: KUEUE, kind: 'Cohort', metadata: { name }, spec });
const unlabelled = (name, options = {}) => job({ name, queue: null, cpu: 1, ...options });
const dryRun = (object) => api.create(object, { dryRun: 'All' });
const label = (object, queue) => api.patch(object, { metadata: { labels: { [QUEUE_LABEL]: queue } } });
const owners = async () => (await api.list('Workload')).map(({ metadata }) => metadata.ownerReferences[0].name).sort();
const reserves = (queue, total) => matches(queue, { status: { flavorsReservation: [{ resources: [{ total }] }] } });
const defaultsTo = (queue) =>
  eventually(async () => expect((await dryRun(unlabelled('probe'))).metadata.labels[QUEUE_LABEL]).toBe(queue));

function childOf({ apiVersion, kind, metadata: { name, uid } }, child) {
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
  return { ...child, metadata: { ...child.metadata, ownerReferences } };
}

describe('a default LocalQueue', () => {
  test('takes new jobs, keeps them, and leaves older ones alone', async () => {
    await start();
    const older = await api.create(unlabelled('older'));
    const made = await queues(cluster, { name: 'default', cpu: 1 });
    await defaultsTo('default');
    await runs(await api.create(unlabelled('newer')));
    const waiting = await api.create(unlabelled('waiting'));
    await shows(waiting, 'QuotaReserved', 'False', 'Pending');
    await expect(label(waiting, null)).rejects.toThrow(/cannot be removed/);
    await api.patch(older, { metadata: { annotations: { edited: 'true' } } });
    await runs(older);
    expect(await owners()).toEqual(['newer', 'waiting']);

    await api.delete(made.localQueue);
    await defaultsTo(undefined);
    await label(waiting, null);
  });

  test('fails closed for new jobs in its namespace alone, and only while it exists', async () => {
    const berth = await start();
    await api.create(namespace('elsewhere'));
    const older = await api.create(unlabelled('older', { suspend: true }));
    const queue = await api.create(localQueue({ name: 'default' }));
    await defaultsTo('default');
    await berth.stop();
    await expect(dryRun(unlabelled('new'))).rejects.toThrow(/failed calling webhook/);
    await dryRun(unlabelled('new', { namespace: 'elsewhere' }));
    await api.patch(older, { spec: { suspend: false } });

    await berth.restart();
    await api.delete(queue);
    await eventually(async () =>
      expect(JSON.stringify(await api.get('MutatingWebhookConfiguration', 'zz-berth'))).not.toContain('unlabelled'),
    );
    await berth.stop();
    await eventually(() => dryRun(unlabelled('new')));
  });
});

test('manageJobsWithoutQueueName holds old and new jobs until they name a queue', async () => {
  await (await start()).stop();
  const older = await api.create(unlabelled('older'));
  await runs(older);
  await start({ manageJobsWithoutQueueName: true, integrations: { externalFrameworks: ['Widget.v1.example.com'] } });
  await queues(cluster, { cpu: 2 });
  const newer = await api.create(unlabelled('newer'));
  expect(newer.spec.suspend).toBe(true);
  for (const each of [older, newer]) {
    await shows(each, 'QuotaReserved', 'False', 'Inadmissible', /LocalQueue/);
    await label(each, 'main');
    await runs(each);
  }
  expect((await dryRun(unlabelled('system', { namespace: 'kube-system' }))).spec.suspend).toBe(false);
  await runs(await api.create(childOf(WIDGET, unlabelled('external'))));
  expect(await owners()).toEqual(['newer', 'older']);
});

test("a child runs on its ancestor's quota, and only while that is admitted", async () => {
  await start();
  await queues(cluster, { name: 'default', cpu: 1 });
  await defaultsTo('default');
  const parent = await api.create(unlabelled('parent'));
  const held = await admitted(parent);
  const child = await api.create(childOf(parent, unlabelled('child')));
  expect(child.metadata.labels[QUEUE_LABEL]).toBeUndefined();
  const grandchild = await api.create(childOf(child, job({ name: 'grandchild', queue: 'default' })));
  await Promise.all([runs(child), runs(grandchild)]);
  expect(await owners()).toEqual(['parent']);

  const stale = { ...parent, metadata: { name: 'parent', uid: 'another' } };
  expect((await dryRun(childOf(stale, job({ name: 'stray' })))).spec.suspend).toBe(true);

  await api.patch(held, { spec: { active: false } });
  for (const each of [child, grandchild]) await matches(each, { spec: { suspend: true } });
});

test("a Job's deadline follows it to its Workload", async () => {
  await start();
  await queues(cluster, { cpu: 1 });
  const created = await api.create(job({ cpu: 1, spec: { activeDeadlineSeconds: 600 } }));
  const held = await admitted(created);
  expect(held.metadata.annotations[TIME_LIMIT]).toBe('600');
  await api.patch(created, { spec: { activeDeadlineSeconds: 900 } });
  await matches(held, { metadata: { uid: held.metadata.uid, annotations: { [TIME_LIMIT]: '900' } } });
  await api.patch(created, { spec: { activeDeadlineSeconds: null } });
  await eventually(async () => expect((await api.get(held)).metadata.annotations?.[TIME_LIMIT]).toBeUndefined());
});

describe('status', () => {
  const hasShare = (object, weightedShare) => matches(object, { status: { fairSharing: { weightedShare } } });

  test('shows the shares of queues and cohorts while fair sharing is on', async () => {
    const berth = await start({ fairSharing: { preemptionStrategies: ['LessThanInitialShare'] } });
    const team = await api.create(cohort('team', { parentName: 'root', fairSharing: { weight: 2 } }));
    await queues(cluster, { name: 'lender', cpu: 8, cohort: 'root' });
    const { clusterQueue } = await queues(cluster, { cpu: 0, cohort: 'team' });
    await hasShare(team, 0);
    await admitted(await api.create(job({ cpu: 2 })));
    await Promise.all([hasShare(clusterQueue, 250), hasShare(team, 125)]);

    for (const each of [clusterQueue, team]) await api.patch(each, { spec: { fairSharing: { weight: 0 } } });
    await Promise.all([hasShare(clusterQueue, 2 ** 63), hasShare(team, 2 ** 63)]);
    // Parsing would round the number.
    for (const each of [clusterQueue, team])
      expect(await cluster.kubectl('get', '--raw', await api.path(each))).toContain(':9223372036854775807}');

    await api.patch(clusterQueue, { spec: { cohortName: 'root' } });
    await hasShare(team, 0);
    await berth.stop();
    await start();
    for (const each of [clusterQueue, team])
      await eventually(async () => expect((await api.get(each)).status?.fairSharing).toBeUndefined());
  });

  test("keeps a LocalQueue's past usage for the next leader", async () => {
    const berth = await start({ admissionFairSharing: { usageHalfLifeTime: '1h', usageSamplingInterval: '1h' } });
    const spec = { admissionScope: { admissionMode: 'UsageBasedAdmissionFairSharing' } };
    const made = await queues(cluster, { cpu: 8, gpu: 4, spec });
    const consumed = (cpu, gpu) =>
      eventually(async () => {
        const { consumedResources } = (await api.get(made.localQueue)).status.fairSharing.admissionFairSharingStatus;
        const amounts = [consumedResources.cpu, consumedResources['example.com/gpu']];
        const [cores, units] = amounts.map((text) => Number(text.replace('m', 'e-3')));
        expect(cores).toBeCloseTo(cpu, 1);
        expect(units).toBeCloseTo(gpu, 1);
      });
    await admitted(await api.create(job({ name: 'first', cpu: 3, gpu: 1 })));
    await consumed(1.5, 0.5);
    await berth.restart();
    await admitted(await api.create(job({ name: 'second', cpu: 1, gpu: 1 })));
    await consumed(2, 1);
  });

  test('reports a cohort cycle on the queues that it stops', async () => {
    await start();
    const first = await api.create(cohort('a', { parentName: 'b' }));
    await api.create(cohort('b', { parentName: 'a' }));
    const stopped = await queues(cluster, { cpu: 1, cohort: 'a' });
    await queues(cluster, { name: 'apart', cpu: 1, cohort: 'c' });
    await shows(stopped.clusterQueue, 'Active', 'False', 'CohortCycle', /a -> b -> a/);
    await shows(stopped.localQueue, 'Active', 'False', 'ClusterQueueIsInactive');
    const waiting = await api.create(job({ cpu: 1 }));
    await shows(waiting, 'QuotaReserved', 'False', 'Inadmissible', /inactive/);
    await admitted(await api.create(job({ name: 'apart', queue: 'apart', cpu: 1 })));
    await api.patch(first, { spec: { parentName: null } });
    await admitted(waiting);
  });
});

test('a Job starts with as many pods as fit, and gets its size back when evicted', async () => {
  await start();
  await api.create(priorityClass('high', 10));
  await queues(cluster, { cpu: 9, preemption: { withinClusterQueue: 'LowerPriority' } });
  const annotations = { [`${K}/job-min-parallelism`]: '9', [`${K}/job-completions-equal-parallelism`]: 'true' };
  const created = await api.create(job({ cpu: 1, pods: 10, annotations, spec: { completionMode: 'Indexed' } }));
  await runs(created, 9);
  await matches(created, { spec: { parallelism: 9, completions: 9 } });
  const { uid } = (await workloadOf(cluster, created)).metadata;
  await runs(await api.create(job({ name: 'urgent', cpu: 1, priorityClass: 'high' })));
  await matches(created, { spec: { suspend: true, parallelism: 10, completions: 10 } });
  expect((await workloadOf(cluster, created)).metadata.uid).toBe(uid);
});

test('indexes that succeeded or failed for good give their quota back', async () => {
  await start();
  const { clusterQueue } = await queues(cluster, { cpu: 1 });
  const spec = { completionMode: 'Indexed', backoffLimitPerIndex: 0 };
  const created = await api.create(job({ cpu: '100m', pods: 3, spec }));
  await runs(created, 3);
  await reserves(clusterQueue, '300m');
  const [first, second] = await podsOf(cluster, created);
  await cluster.kubelet.finish(first, 'Succeeded');
  await cluster.kubelet.finish(second, 'Failed');
  await reserves(clusterQueue, '100m');
});

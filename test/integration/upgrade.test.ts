/** From the last release to this checkout. A feature that stores something new adds its objects to `populate`. */
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CHART, helmOn, startInstalledBerth } from '../harness/helm.ts';
import { releaseCommand, unpackRelease } from '../harness/release.ts';
import { BERTH_NAMESPACE, cli, condition, eventually, job, pod, queues, useCluster } from '../harness/vitest.ts';
import { observe, QUEUE_LABEL } from './observations.ts';

const K = 'kueue.x-k8s.io';
const frameworks = ['batch/job', 'pod', 'statefulset', 'jobset.x-k8s.io/jobset'];
// The replicas run beside the cluster, and one of them is frozen for a while.
const values = { replicas: 0, config: { integrations: { frameworks }, leaderElection: { retryPeriod: '500ms' } } };

const { cluster, api } = useCluster({
  backend: 'local',
  crds: false,
  operators: ['jobset'],
  setup: async (it) => {
    await Promise.all(['a', 'b', 'c'].map((name) => it.addNode({ name, gpu: 4 })));
    await helmOn(it, BERTH_NAMESPACE, ['install', 'berth', join(unpackRelease(it), 'charts/berth')], values);
  },
});
const { runs, shows, waits } = observe(cluster);

const startOld = () => startInstalledBerth(cluster, BERTH_NAMESPACE, { command: releaseCommand(cluster) });
const startNew = () => startInstalledBerth(cluster, BERTH_NAMESPACE);
const leads = (berth) => eventually(async () => /^berth_leader 1$/m.test(await berth.metrics()));
const warningsOf = (berth) => berth.logs.filter(({ level }) => level !== 'info').map(({ msg }) => msg);
const runningPods = (count) =>
  eventually(async () => expect(await api.list('Pod', { fieldSelector: 'status.phase=Running' })).toHaveLength(count));

/** Berth's configurations, each with the addresses that it calls. */
async function registrations() {
  const lists = await Promise.all(['Mutating', 'Validating'].map((type) => api.list(`${type}WebhookConfiguration`)));
  const own = lists.flat().filter(({ metadata }) => metadata.name.includes('berth'));
  const origins = (webhooks = []) => [...new Set(webhooks.map(({ clientConfig }) => new URL(clientConfig.url).origin))];
  return Object.fromEntries(own.map(({ kind, metadata, webhooks }) => [`${kind} ${metadata.name}`, origins(webhooks)]));
}

function group(name, gpu) {
  const options = { labels: { [`${K}/pod-group-name`]: name }, annotations: { [`${K}/pod-group-total-count`]: '2' } };
  return Promise.all([0, 1].map((i) => api.create(pod({ name: `${name}-${i}`, queue: 'main', gpu, ...options }))));
}

function jobSet(name, gpu) {
  const replicatedJobs = [{ name: 'workers', replicas: 2, template: { spec: job({ gpu }).spec } }];
  const metadata = { name, labels: { [QUEUE_LABEL]: 'main' } };
  return api.create({ apiVersion: 'jobset.x-k8s.io/v1alpha2', kind: 'JobSet', metadata, spec: { replicatedJobs } });
}

function statefulSet(name, gpu) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: pod({ gpu, spec: { restartPolicy: 'Always' } }).spec };
  const metadata = { name, labels: { [QUEUE_LABEL]: 'main' } };
  const spec = { replicas: 2, selector: { matchLabels: labels }, template };
  return api.create({ apiVersion: 'apps/v1', kind: 'StatefulSet', metadata, spec });
}

/** Ten pods use up a quota of 10 GPUs, and a job of each kind waits for 2 more. */
async function populate() {
  await queues(cluster, { gpu: 10 });
  const whole = await api.create(job({ name: 'whole', pods: 2, gpu: 1 }));
  await Promise.all([group('running', 1), jobSet('running', 1), statefulSet('serving', 1)]);
  await runningPods(8);
  const annotations = { [`${K}/job-min-parallelism`]: '1' };
  const partial = await api.create(job({ name: 'partial', pods: 4, gpu: 1, annotations }));
  await runs(partial, 2);
  await Promise.all([
    api.create(job({ name: 'waiting', pods: 2, gpu: 1 })),
    group('waiting', 1),
    jobSet('waiting', 1),
    statefulSet('standing', 1),
  ]);
  await eventually(async () => {
    const states = (await api.list('Workload')).map((it) =>
      condition(it, 'PodsReady')?.status === 'True' ? 'Ready' : condition(it, 'QuotaReserved')?.reason,
    );
    expect(states.sort()).toEqual([...Array(4).fill('Pending'), ...Array(5).fill('Ready')]);
    // The waiting group has both its pods, and the waiting StatefulSet its first.
    expect(await api.list('Pod')).toHaveLength(13);
  });
  return { whole, partial };
}

/** All that would show a disturbance, even one that was undone: a generation never falls, and a UID never returns. */
async function snapshot() {
  const views = {
    Pod: ({ spec, status }) => [spec.nodeName, spec.schedulingGates, status.phase],
    Job: ({ metadata }) => metadata.generation,
    JobSet: ({ metadata }) => metadata.generation,
    StatefulSet: ({ metadata }) => metadata.generation,
    Workload: (it) => [
      it.spec,
      it.status.admission,
      ['QuotaReserved', 'Admitted', 'Evicted', 'Finished']
        .map((type) => condition(it, type))
        .map((shown) => shown && [shown.status, shown.lastTransitionTime]),
    ],
  };
  const found = {};
  for (const [kind, view] of Object.entries(views)) {
    for (const object of await api.list(kind, { namespace: 'default' })) {
      const { name, uid, deletionTimestamp } = object.metadata;
      found[`${kind} ${name}`] = [uid, deletionTimestamp, view(object)];
    }
  }
  return found;
}

test("under the release's roles, Berth and its commands work, and it warns of what it does without", async () => {
  const berth = await startNew();
  await queues(cluster, { gpu: 4 });
  await runs(await api.create(job({ name: 'first', gpu: 4 })));
  await waits(await api.create(job({ name: 'second', gpu: 4 })));
  expect(warningsOf(berth)).toEqual(
    expect.arrayContaining([
      expect.stringContaining('may start unqueued'),
      expect.stringContaining('ResourceQuotas are not checked'),
    ]),
  );
  expect(Object.keys(await registrations())).toEqual([
    'MutatingWebhookConfiguration berth',
    'ValidatingWebhookConfiguration berth',
  ]);

  await cluster.kubectl('create', 'clusterrolebinding', 'viewer', '--clusterrole', 'berth-viewer', '--user', 'viewer');
  await eventually(() => cluster.kubectl('auth', 'can-i', 'list', 'nodes', '--as', 'viewer'));
  const { code, stdout } = await cli(await cluster.kubeconfigFor({ user: 'viewer' }), ['explain', 'job/second']);
  expect([code, stdout]).toEqual([0, expect.stringContaining('quota')]);
});

test('a rolling upgrade disturbs no job, and leaves no old registration', { timeout: 300_000 }, async () => {
  const oldLeader = await startOld();
  const oldFollower = await startOld();
  const { whole, partial } = await populate();
  const before = await snapshot();

  await helmOn(cluster, BERTH_NAMESPACE, ['upgrade', 'berth', CHART, '--reuse-values']);
  const first = await startNew();
  expect(await registrations()).toEqual({
    'MutatingWebhookConfiguration berth': [oldLeader.urls.webhook],
    'ValidatingWebhookConfiguration berth': [oldLeader.urls.webhook],
  });
  oldFollower.signal('SIGSTOP');
  await oldLeader.stop();
  await leads(first).finally(() => oldFollower.signal('SIGCONT'));
  // An old replica must be able to get ready under a new leader, or a rollback would hang.
  await oldFollower.restart();
  const second = await startNew();
  await oldFollower.stop();
  await eventually(async () =>
    expect(await registrations()).toEqual({
      'MutatingWebhookConfiguration zz-berth': [first.urls.webhook],
      'ValidatingWebhookConfiguration berth': [first.urls.webhook],
    }),
  );

  // A leader has looked at all that it found by the time that it has run a later job to its end.
  await queues(cluster, { name: 'other', gpu: 1 });
  const later = await api.create(job({ name: 'later', queue: 'other', gpu: 1 }));
  await runs(later);
  await cluster.kubelet.finishJob(later);
  await shows(later, 'Finished', 'True');
  const after = Object.entries(await snapshot()).filter(([title]) => !title.includes('later'));
  expect(Object.fromEntries(after)).toEqual(before);

  await cluster.kubelet.finishJob(whole);
  await api.delete(partial, { propagationPolicy: 'Background' });
  await api.delete('StatefulSet', 'serving');
  for (const name of ['running-0', 'running-1']) await cluster.kubelet.finish(await api.get('Pod', name));
  await eventually(async () => {
    const running = await api.list('Pod', { fieldSelector: 'status.phase=Running' });
    const owners = running.map(({ metadata }) => metadata.name.replace(/-(\d|\w{5}|\d-\d-\w{5})$/, ''));
    const expected = ['running-workers', 'standing', 'waiting', 'waiting', 'waiting-workers'];
    expect(owners.sort()).toEqual(expected.flatMap((name) => [name, name]));
  });
  expect(cluster.unschedulable).toEqual([]);
  expect([first, second].flatMap(({ logs }) => logs.filter(({ level }) => level === 'error'))).toEqual([]);
});

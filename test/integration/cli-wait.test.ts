import { describe, expect, test } from 'vitest';
import {
  admissionCheck,
  BACKEND,
  cli,
  eventually,
  job,
  pod,
  priorityClass,
  queues,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const admissionChecksStrategy = { admissionChecks: [{ name: 'budget' }] };

const { cluster, api } = useCluster({
  berth: { config: { integrations: { frameworks: ['batch/job', 'pod', 'deployment', 'statefulset'] } } },
  async setup(it) {
    await it.addNode({ gpu: 8, cpu: 64 });
    const check = admissionCheck('budget');
    await it.api.patchStatus(await it.api.create(check), { status: check.status });
    await it.api.create(priorityClass('high', 100));
    await queues(it, { gpu: 16, cpu: 4, preemption: { withinClusterQueue: 'LowerPriority' } });
    await queues(it, { name: 'checked', gpu: 16, spec: { admissionChecksStrategy } });
  },
});
const { runs, shows, waits } = observe(cluster);

const wait = (line) => cli(cluster.kubeconfig, ['wait', ...line.split(' ')]);

/** `shown` resolves once the command has printed that, and rejects if it ends first. */
function waiting(line) {
  const seen = new EventTarget();
  let output = '';
  const onOutput = (text) => {
    output = text;
    seen.dispatchEvent(new Event('more'));
  };
  const result = cli(cluster.kubeconfig, ['wait', ...line.split(' ')], { onOutput });
  const shown = (text) =>
    new Promise((resolve, reject) => {
      const look = () => output.includes(text) && resolve(undefined);
      seen.addEventListener('more', look);
      look();
      void result.then(() => reject(new Error(`it ended without "${text}":\n${output}`)));
    });
  return { result, shown };
}

/** Each of its pods asks for 2 CPUs. */
function serving(kind, name, replicas, more = {}) {
  const { metadata, spec } = pod({ name, queue: 'main', cpu: 2 });
  const template = { metadata: { labels: { app: name } }, spec: { containers: spec.containers } };
  const selector = { matchLabels: { app: name } };
  return api.create({ apiVersion: 'apps/v1', kind, metadata, spec: { replicas, selector, template, ...more } });
}

test('follows a Job from the line to its end', async () => {
  const first = await api.create(job({ name: 'first', cpu: 4 }));
  await runs(first);
  const mine = await api.create(job({ name: 'mine', cpu: 4 }));
  const [admitted, finished] = [
    waiting('job/mine --for admitted'),
    waiting('job/first job/mine --for finished -o json'),
  ];
  await Promise.all([admitted, finished].map(({ shown }) => shown('job/mine waits for quota')));
  await cluster.kubelet.finishJob(first);
  expect(await admitted.result).toMatchObject({ code: 0, stdout: 'job/mine is admitted\n' });
  await finished.shown('job/mine is running');
  await cluster.kubelet.finishJob(mine);
  const { code, stdout } = await finished.result;
  expect([code, JSON.parse(stdout).result]).toEqual([0, 'reached']);
  expect((await wait('job/mine --for admitted')).code).toBe(0);
});

test('a Job that is removed the moment it ends has finished', async () => {
  const mine = await api.create(job({ name: 'mine', spec: { ttlSecondsAfterFinished: 0 } }));
  await runs(mine);
  const { shown, result } = waiting('job/mine --for finished');
  await shown('job/mine is');
  await cluster.kubelet.finishJob(mine);
  expect(await result).toMatchObject({ code: 0, stdout: 'job/mine has finished\n' });
});

test('a time-out exits with 2 and the last reason, and a wait for room is not pointless', async () => {
  await api.create(pod({ name: 'notebook', gpu: 4, node: 'node-1' }));
  await waits(await api.create(job({ name: 'mine', gpu: 6 })), /0\/1 nodes/);
  for (const result of await Promise.all(['0', '2s'].map((it) => wait(`job/mine --for admitted --timeout ${it}`))))
    expect(result).toMatchObject({ code: 2, stdout: expect.stringContaining('waits for room on the nodes') });
});

test('a Deployment is admitted once all its replicas are, and its old pods do not count', async () => {
  const web = await serving('Deployment', 'web', 3);
  const { shown, result } = waiting('deploy/web --for admitted');
  await shown('waits for quota');
  await api.patch(web, { spec: { replicas: 2 } });
  expect((await result).code).toBe(0);
  const { containers } = pod({ gpu: 9 }).spec;
  await api.patch(web, { spec: { template: { spec: { containers } } } });
  expect(await wait('deploy/web --for admitted')).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('fits no node'),
  });
  expect(await wait('deploy/web --for finished')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('never finishes'),
  });
});

test('a StatefulSet that is scaled up is admitted once the added pods are', async () => {
  const first = await api.create(job({ name: 'first', cpu: 2 }));
  await runs(first);
  const db = await serving('StatefulSet', 'db', 1, { podManagementPolicy: 'Parallel' });
  expect((await wait('sts/db --for admitted')).code).toBe(0);
  await api.patch(db, { spec: { replicas: 2 } });
  const { shown, result } = waiting('sts/db --for admitted');
  await shown('waits for quota');
  await eventually(() => api.get({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'db-1', namespace: 'default' } }));
  const added = waiting('pod/db-1 --for admitted');
  await added.shown('waits for quota');
  await cluster.kubelet.finishJob(first);
  expect([(await result).code, (await added.result).code]).toEqual([0, 0]);
});

test('says what a job without a Workload waits for', async () => {
  const labels = { 'kueue.x-k8s.io/pod-group-name': 'gang' };
  const annotations = { 'kueue.x-k8s.io/pod-group-total-count': '3' };
  for (const name of ['a', 'b']) await api.create(pod({ name, queue: 'main', labels, annotations }));
  await api.create(job({ name: 'classy', priorityClass: 'typo' }));
  const { shown, result } = waiting('pod/a --for admitted');
  await shown('waits for the rest of its group');
  const { items } = JSON.parse((await cli(cluster.kubeconfig, ['explain', '-o=json'])).stdout);
  expect(items.map(({ job, outlook }) => [job.name, outlook])).toEqual([
    ['classy', 'Never'],
    ['a', 'Waits'],
  ]);
  await api.create(pod({ name: 'c', queue: 'main', labels, annotations }));
  expect((await result).code).toBe(0);
});

test.runIf(BACKEND === 'local')('outlasts a restart of the API server and a preemption', async () => {
  const mine = await api.create(job({ name: 'mine', cpu: 4 }));
  const { shown, result } = waiting('job/mine --for finished');
  await shown('is running');
  await cluster.restartApiServer(() => shown('lost track'));
  const urgent = await eventually(() => api.create(job({ name: 'urgent', cpu: 4, priorityClass: 'high' })));
  await shown('waits for quota');
  await cluster.kubelet.finishJob(urgent);
  await runs(mine);
  await cluster.kubelet.finishJob(mine);
  expect((await result).code).toBe(0);
});

describe('fails fast', () => {
  const deactivate = async (mine) => api.patch(await workloadOf(cluster, mine), { spec: { active: false } });
  const reject = async (mine) => {
    const workload = await shows(mine, 'QuotaReserved', 'True');
    const admissionChecks = [{ ...workload.status.admissionChecks[0], state: 'Rejected', message: 'over budget' }];
    await api.patchStatus(workload, { status: { admissionChecks } });
  };
  const fail = async (mine) => {
    const [running] = await runs(mine);
    await api.patch(running, { metadata: { annotations: { 'sim.berth.dev/fail': 'true' } } });
  };

  test('on what was so before it started', async () => {
    const CASES = {
      lost: [{ queue: 'typo' }, "LocalQueue typo doesn't exist"],
      greedy: [{ cpu: 5 }, 'more than ClusterQueue main could ever grant'],
      large: [{ gpu: 9 }, 'fits no node'],
      classy: [{ priorityClass: 'typo' }, "typo doesn't exist"],
      unlabelled: [{ queue: null }, 'is not queued'],
    };
    for (const [name, [options]] of Object.entries(CASES)) await api.create(job({ name, ...options }));
    const results = await Promise.all(Object.keys(CASES).map((name) => wait(`job/${name} --for admitted`)));
    expect(results).toMatchObject(
      Object.values(CASES).map(([, why]) => ({ code: 3, stdout: expect.stringContaining(why) })),
    );
  });

  test.for([
    ['a rejected check', { queue: 'checked', gpu: 1 }, 'AdmissionCheck budget', reject, /over budget/],
    ['deactivation', {}, 'is running', deactivate, /is deactivated.*kubectl patch workload/s],
    ['failure', { spec: { backoffLimit: 0 } }, 'is running', fail, /has failed.*backoff limit/s],
    ['deletion', {}, 'is running', (mine) => api.delete(mine), /(was|is being) deleted/],
    [
      'the loss of its queue',
      { queue: 'gone' },
      'gone is inactive',
      () => api.delete('LocalQueue', 'gone'),
      /doesn't exist/,
    ],
  ])('on %s, while it waits and afterwards', async ([, options, progress, happen, why]) => {
    if (options.queue === 'gone')
      await api.patch((await queues(cluster, { name: 'gone' })).localQueue, { spec: { stopPolicy: 'Hold' } });
    const mine = await api.create(job({ name: 'mine', ...options }));
    const { shown, result } = waiting('job/mine --for finished');
    await shown(progress);
    await happen(mine);
    expect(await result).toMatchObject({ code: 3, stdout: expect.stringMatching(why) });
    expect(await wait('job/mine --for finished')).toMatchObject({ code: 3, stdout: expect.stringMatching(why) });
  });

  test('when the only node that suits it goes', async () => {
    await cluster.addNode({ name: 'rare', gpu: 12 });
    await api.create(pod({ name: 'notebook', gpu: 4, node: 'rare' }));
    await api.create(job({ name: 'mine', gpu: 12 }));
    const { shown, result } = waiting('job/mine --for admitted');
    await shown('waits for room');
    await api.delete('Node', 'rare');
    expect(await result).toMatchObject({ code: 3, stdout: expect.stringContaining('fits no node') });
  });
});

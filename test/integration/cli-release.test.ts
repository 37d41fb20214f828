import { expect, test } from 'vitest';
import { looseCrd } from '../harness/loose-crd.ts';
import { cli, eventually, job, pod, podsOf, queues, startBerth, useCluster, workloadOf } from '../harness/vitest.ts';
import { asKueue, K } from './as-kueue.ts';
import { observe } from './observations.ts';
import { paste } from './pasting.ts';

const STEERING = 'berth.dev/placement';
const WEBHOOKS = ['MutatingWebhookConfiguration zz-berth', 'ValidatingWebhookConfiguration berth'];

const RAY_SERVICES = { group: 'ray.io', version: 'v1', kind: 'RayService', plural: 'rayservices', namespaced: true };

const { cluster, api } = useCluster({ backend: 'local', definitions: [looseCrd(RAY_SERVICES)] });
const { gone, matches, runs, waits } = observe(cluster);
const gates = (...names) => ({ schedulingGates: names.map((name) => ({ name })) });
const gatesOf = async (each) => (await api.get(each)).spec.schedulingGates?.map(({ name }) => name) ?? [];
const renew = (lease, leaseDurationSeconds) =>
  api.patch(lease, { spec: { leaseDurationSeconds, renewTime: new Date().toISOString().replace('Z', '000Z') } });

async function ask(args, kubeconfig = cluster.kubeconfig) {
  const { code, stdout, stderr } = await cli(kubeconfig, [...args.split(' '), '-o', 'json']);
  return { code, stderr, ...JSON.parse(stdout || '{}') };
}

test("once Berth has stopped, its webhooks and its gate go, and nobody else's", async () => {
  await cluster.addNode({ gpu: 4 });
  await queues(cluster, { gpu: 4 });
  const berth = await startBerth(cluster);
  const train = await api.create(job({ name: 'train', gpu: 4 }));
  const [{ metadata }] = await runs(train);
  expect(await ask('release')).toMatchObject({ code: 1, stderr: expect.stringMatching(/Berth still runs.*Lease/s) });
  expect(await ask('release --dry-run')).toMatchObject({ code: 0, notes: [expect.stringContaining('refused')] });

  await berth.stop();
  const steered = await api.create(pod({ name: 'steered', spec: gates(STEERING) }));
  const shared = await api.create(pod({ name: 'shared', spec: gates(`${K}/admission`, STEERING, 'example.com/own') }));
  await expect(api.create(job())).rejects.toThrow('failed calling webhook');
  const plan = { code: 0, webhooks: WEBHOOKS, lifted: [{ kind: 'Pod', gates: 2, finalizers: 0 }] };
  expect(await ask('release --dry-run')).toMatchObject(plan);
  const { findings } = await ask('check');
  expect(findings).toMatchObject([{ subjects: [...WEBHOOKS, 'Pod default/shared', 'Pod default/steered'] }]);

  await paste(cluster, findings[0].commands);
  await matches(steered, { status: { phase: 'Running' } });
  expect(await gatesOf(shared)).toEqual([`${K}/admission`, 'example.com/own']);
  await eventually(() => api.create(job()));
  expect((await runs(train))[0].metadata.uid).toBe(metadata.uid);
  expect((await workloadOf(cluster, train)).metadata.finalizers).toEqual([`${K}/resource-in-use`]);
  expect(await ask('check')).toMatchObject({ code: 0, findings: [] });
  expect(await cli(cluster.kubeconfig, ['release'])).toEqual({ code: 0, stdout: 'Nothing to release\n', stderr: '' });
});

test("nodes lose the protection from scale-down that Berth gave them, and keep a user's", async () => {
  const [own, users] = ['karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/scale-down-disabled'];
  const annotations = { [users]: 'true' };
  const nodes = await Promise.all([
    cluster.addNode({ name: 'a', annotations: { ...annotations, [own]: 'true', 'berth.dev/protected-by': own } }),
    cluster.addNode({ name: 'b', annotations }),
  ]);
  expect(await ask('release --dry-run')).toMatchObject({ code: 0, unprotectedNodes: 1 });
  const { stdout } = await cli(cluster.kubeconfig, ['release']);
  expect(stdout).toBe("Removed Berth's protection from scale-down of 1 Node(s)\n");
  for (const node of nodes) {
    const left = Object.keys((await api.get(node)).metadata.annotations);
    expect(left.filter((key) => /karpenter|autoscaler|protected-by/.test(key))).toEqual([users]);
  }
});

test('a RayService that waits is left as Kueue can resume it', async () => {
  const service = (name, spec) =>
    api.create({ apiVersion: 'ray.io/v1', kind: 'RayService', metadata: { name, namespace: 'default' }, spec });
  const waiting = await service('waiting', { suspend: true, rayClusterConfig: { suspend: true } });
  const paused = await service('paused', { suspend: true, rayClusterConfig: {} });
  expect(await ask('release')).toMatchObject({ code: 0, handedBack: ['RayService default/waiting'] });
  expect((await api.get(waiting)).spec).toEqual({ rayClusterConfig: { suspend: true } });
  expect((await api.get(paused)).spec).toEqual(paused.spec);
});

test('--all lets pods run and queues be deleted, and its commands start the jobs that are left', async () => {
  await cluster.addNode({ gpu: 8 });
  const { clusterQueue } = await queues(cluster, { gpu: 1 });
  const berth = await startBerth(cluster, { config: { integrations: { frameworks: ['batch/job', 'pod'] } } });
  const waiting = await api.create(job({ name: 'waiting', gpu: 2 }));
  const queued = await api.create(pod({ name: 'queued', queue: 'main', gpu: 2 }));
  await Promise.all([waits(waiting), workloadOf(cluster, queued)]);
  await api.patch(queued, [{ op: 'add', path: '/metadata/finalizers/-', value: 'example.com/own' }]);
  await matches(clusterQueue, { metadata: { finalizers: [`${K}/resource-in-use`] } });
  await berth.stop();
  await api.create(job({ name: 'paused', queue: null, suspend: true }));
  const placed = await api.create(job({ name: 'placed', queue: null, podSpec: gates(`${K}/topology`) }));
  await eventually(async () => expect(await podsOf(cluster, placed)).toHaveLength(1));

  await renew(await asKueue(api).lease('kueue'), 3600);
  expect(await ask('release --all')).toMatchObject({ code: 1, stderr: expect.stringContaining('Kueue still runs') });
  const { code, suspendedJobs, gatedTemplates } = await ask('release --all --force');
  expect([code, suspendedJobs, gatedTemplates]).toMatchObject([
    0,
    [{ object: 'Job default/waiting' }],
    [{ object: 'Job default/placed' }],
  ]);
  await matches(queued, { metadata: { finalizers: ['example.com/own'] }, status: { phase: 'Running' } });
  for (const object of [clusterQueue, await workloadOf(cluster, waiting)])
    await api.delete(object).then(() => gone(object));

  for (const { commands } of [...suspendedJobs, ...gatedTemplates]) await paste(cluster, commands);
  await Promise.all([runs(waiting), runs(placed)]);
  expect(await ask('release --all --force')).toMatchObject({ code: 0, suspendedJobs: [], gatedTemplates: [] });
});

test('after an uninstall, it waits for the last pod and for a Lease that was not given back', async () => {
  await cluster.addNode();
  const labels = { 'app.kubernetes.io/name': 'berth' };
  const last = await api.create(pod({ labels, container: { args: ['controller'] }, terminateFor: 'forever' }));
  await matches(last, { status: { phase: 'Running' } });
  await api.delete(last);
  const lease = await renew(await asKueue(api).lease('berth/gone'), 55);
  const waiting = Promise.withResolvers();
  const release = cli(cluster.kubeconfig, ['release'], { onOutput: waiting.resolve });
  expect(await waiting.promise).toContain('Waiting for a controller to stop: pod default/pod has not ended');
  await cluster.kubelet.finish(last);
  const { spec } = await renew(lease, 3);
  expect(await release).toMatchObject({ code: 0, stdout: 'Nothing to release\n' });
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(spec.renewTime) + 3000);
});

test('a user who may not look is refused, and one who may not write is told of each object', async () => {
  const gated = await api.create(pod({ spec: gates(STEERING) }));
  const reader = await cluster.kubeconfigFor({ user: 'reader' });
  expect(await ask('release', reader)).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot tell') });
  await cluster.kubectl('create', 'clusterrole', 'reader', '--verb=get,list', '--resource=*.*');
  await cluster.kubectl('create', 'clusterrolebinding', 'reader', '--clusterrole=reader', '--user=reader');
  await eventually(() => cluster.kubectl('auth', 'can-i', 'list', 'pods', '--as=reader'));
  expect(await ask('release', reader)).toMatchObject({
    code: 1,
    complete: false,
    failures: [{ object: 'Pod default/pod', message: expect.stringContaining('forbidden') }],
  });
  expect(await gatesOf(gated)).toEqual([STEERING]);
});

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { expect, test } from 'vitest';
import { Autoscaler } from '../harness/autoscalers/provisioning-requests.ts';
import {
  BACKEND,
  condition,
  eventually,
  ignore,
  job,
  namespace,
  pod,
  podsOf,
  queues,
  ROOT,
  until,
  useCluster,
  workload,
} from '../harness/vitest.ts';

const { cluster, api } = useCluster({ timeScale: 0.001 });

const reaches = (object, phase) => eventually(async () => expect((await api.get(object)).status.phase).toBe(phase));

test('kube-scheduler places a Job, whose pods run until told', async () => {
  await cluster.addNode({ name: 'a', gpu: 4 });
  await cluster.addNode({ name: 'b', gpu: 4 });
  const train = await api.create(job({ queue: null, pods: 2, completions: 3, gpu: 4 }));
  await eventually(async () => expect((await api.get(train)).status.ready).toBe(2));
  expect((await podsOf(cluster, train)).map(({ spec }) => spec.nodeName).sort()).toEqual(['a', 'b']);
  expect((await cluster.kubelet.finishJob(train)).status.succeeded).toBe(3);
});

test('the end of a Job is seen even if the Job is deleted at once', async () => {
  await cluster.addNode({ cpu: 64 });
  const jobs = await Promise.all([...'abcdefgh'].map((name) => api.create(job({ name, queue: null }))));
  const watch = await api.watch('Job', (_, it) => condition(it, 'Complete') && api.delete(it).catch(ignore(404)));
  const ended = await Promise.all(jobs.map((each) => cluster.kubelet.finishJob(each))).finally(watch.stop);
  expect(ended.map(({ status }) => status.succeeded)).toEqual(jobs.map(() => 1));
});

test('pods end as their annotations and commands say', async () => {
  await cluster.addNode();
  await reaches(await api.create(pod({ name: 'timed', runFor: '20ms' })), 'Succeeded');
  await reaches(await api.create(pod({ name: 'sleeps', container: { args: ['-c', 'sleep 100'] } })), 'Succeeded');
  await reaches(await api.create(pod({ name: 'fails', fail: true })), 'Failed');
  const unready = await api.create(pod({ name: 'unready', neverReady: true }));
  await reaches(unready, 'Running');
  expect(condition(await api.get(unready), 'Ready').status).toBe('False');
});

test('a deleted pod gets a terminal phase and goes, a slow one only when told', async () => {
  await cluster.addNode();
  const slow = await api.create(pod({ name: 'slow', terminateFor: 'forever' }));
  const quick = await api.create(pod({ name: 'quick' }));
  await Promise.all([reaches(slow, 'Running'), reaches(quick, 'Running')]);
  const gone = [];
  const watch = await api.watch('Pod', (type, { status }) => type === 'DELETED' && gone.push(status.phase));
  await api.delete(slow);
  await api.delete(quick);
  await eventually(() => expect(gone).toEqual(['Failed']));
  expect((await api.get(slow)).status.phase).toBe('Running');
  await cluster.kubelet.finish(slow);
  await eventually(() => expect(gone).toEqual(['Failed', 'Succeeded']));
  watch.stop();
});

test('a pod that was ever Unschedulable is remembered', async () => {
  const big = await api.create(pod({ name: 'big', cpu: 16 }));
  await until(() => cluster.unschedulable.length);
  await cluster.addNode({ cpu: 16 });
  await reaches(big, 'Running');
  expect(cluster.unschedulable.map(({ metadata }) => metadata.name)).toEqual(['big']);
});

test('the plain autoscaler adds another node when a second pod takes the one meant for the first', async () => {
  const scaling = await new Autoscaler(cluster).scaleOnDemand({ gpu: 8 });
  // Bound in advance, so that it always wins the race for that node.
  await api.create(pod({ name: 'second', gpu: 8, node: 'scaled-1' }));
  const first = await api.create(pod({ name: 'first', gpu: 8 }));
  await reaches(first, 'Running');
  expect((await api.get(first)).spec.nodeName).toBe('scaled-2');
  expect(await scaling.stop()).toHaveLength(2);
});

test('reset removes what was made, finalizers notwithstanding', async () => {
  await cluster.addNode({ name: 'a' });
  await api.create(namespace('team'));
  await queues(cluster, { cpu: 1, namespace: 'team' });
  const held = await api.create(workload({ namespace: 'team', cpu: 1 }));
  await api.patch(held, { metadata: { finalizers: ['example.com/hold'] } });
  const stuck = await api.create(job({ queue: null, pods: 3, terminateFor: 'forever' }));
  await cluster.kubectl('create', 'deployment', 'web', '--image=busybox');
  await eventually(async () => expect((await api.get(stuck)).status.ready).toBe(3));
  await cluster.reset();
  for (const kind of ['Job', 'Pod', 'Deployment', 'Workload', 'LocalQueue', 'ClusterQueue', 'ResourceFlavor']) {
    expect(await api.list(kind, 'default'), kind).toEqual([]);
  }
  expect(await api.find('Node', 'a')).toBeUndefined();
  await api.create(namespace('team'));
  expect(await api.list('Workload', 'team')).toEqual([]);
});

test('other identities are subject to RBAC', async () => {
  for (const identity of [{ serviceAccount: 'nobody' }, { user: 'ada' }]) {
    const kubeconfig = await cluster.kubeconfigFor(identity);
    await expect(cluster.kubectl('get', 'nodes', '--kubeconfig', kubeconfig)).rejects.toThrow(
      new RegExp(`${identity.user ?? identity.serviceAccount}" cannot list`),
    );
  }
});

test.runIf(BACKEND === 'local')('objects and the kubelet outlast an API server restart', async () => {
  await cluster.addNode({ name: 'a' });
  const before = cluster.pids['kube-apiserver'];
  await cluster.restartApiServer();
  expect(cluster.pids['kube-apiserver']).not.toBe(before);
  expect((await api.get('Node', 'a')).metadata.name).toBe('a');
  await reaches(await api.create(pod({ node: 'a' })), 'Running');
});

test('children and scratch files do not outlive a parent killed with SIGKILL', async () => {
  const script = `
    import { Child, tempDir } from './test/harness/child.ts';
    const server = "require('net').createServer((s) => s.end('HTTP/1.0 200 OK\\\\r\\\\n\\\\r\\\\n')).listen(0, '127.0.0.1', function () { console.log(this.address().port) })";
    const child = new Child(process.execPath, ['-e', server]);
    const port = await child.waitFor('a port', () => child.lines[0] ?? null);
    console.log(JSON.stringify({ port, dir: tempDir().path }));`;
  const parent = spawn(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT });
  const [line] = await once(createInterface({ input: parent.stdout }), 'line');
  const { port, dir } = JSON.parse(line);
  const answers = () => fetch(`http://127.0.0.1:${port}`).then(Boolean, () => false);
  expect([await answers(), existsSync(dir)]).toEqual([true, true]);
  parent.kill('SIGKILL');
  await eventually(async () => expect([await answers(), existsSync(dir)]).toEqual([false, false]));
});

import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect as dial } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import pino from 'pino';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CONFIG_MAPS, NAMESPACES } from '../../src/api/core.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { runElected } from '../../src/kube/election/lease.ts';
import { LEASES } from '../../src/kube/election/lease-lock.ts';
import { isAlreadyExists, isConflict } from '../../src/kube/errors.ts';
import { EVENTS, Recorder } from '../../src/kube/events.ts';
import { Informer } from '../../src/kube/informers/informer.ts';
import { applyStatus } from '../../src/kube/status.ts';
import { Workers } from '../../src/kube/workers/work-queue.ts';
import { writeKubeconfig } from '../harness/kubeconfig.ts';
import { BACKEND, eventually, ROOT, until, useCluster } from '../harness/vitest.ts';

const log = pino({ level: 'silent' });
const WIDGETS = { group: 'test.berth.dev', version: 'v1', kind: 'Widget', plural: 'widgets', namespaced: true };
const namespace = 'kube-layer';

const { cluster, api } = useCluster({
  crds: join(ROOT, 'test/unit/kube/widget-crd.yaml'),
  apiServerOnly: true,
  kubelet: false,
  reset: false,
  async setup({ api }) {
    await api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  },
});

async function connect(kubeconfig = cluster.kubeconfig) {
  const client = await KubeClient.connect({ kubeconfig });
  onTestFinished(() => client.close());
  return client;
}

function lifetime() {
  const controller = new AbortController();
  onTestFinished(() => controller.abort());
  return controller;
}

const named = (name) => ({ metadata: { namespace, name } });

describe('the client', () => {
  test('tells a taken name from a failed precondition', async () => {
    const client = await connect();
    const { metadata } = await client.create(WIDGETS, named('once'));
    await expect(client.create(WIDGETS, named('once'))).rejects.toSatisfy(isAlreadyExists);
    await expect(client.delete(WIDGETS, metadata, { uid: 'another' })).rejects.toSatisfy(isConflict);
    await client.delete(WIDGETS, metadata, { uid: metadata.uid });
    await client.delete(WIDGETS, metadata);
    expect(await client.get(WIDGETS, metadata)).toBeUndefined();
  });

  test('impersonates a user and groups', async () => {
    const client = await connect(await cluster.kubeconfigFor({ user: 'ada', groups: ['one', 'two'] }));
    const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
    const { status } = await client.request({
      method: 'POST',
      path: `/apis/${body.apiVersion}/selfsubjectreviews`,
      body,
    });
    expect(status.userInfo).toMatchObject({ username: 'ada', groups: expect.arrayContaining(['one', 'two']) });
  });

  test.runIf(BACKEND === 'local').each(['directly', 'through a proxy'])('checks tls-server-name %s', async (route) => {
    const { cluster: target, user } = cluster.backend.access;
    const { hostname, port } = new URL(target.server);
    let tunnels = 0;
    const proxy = createServer().on('connect', (_, socket) => {
      tunnels++;
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, dial(Number(port), hostname), socket, () => {});
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const via = route === 'directly' ? {} : { 'proxy-url': `http://127.0.0.1:${proxy.address().port}` };
    const list = async (extra) => {
      const access = { cluster: { ...target, ...via, ...extra }, user };
      return (await connect(writeKubeconfig(join(cluster.dir, 'tls.kubeconfig'), access))).list(NAMESPACES);
    };
    expect(await list({})).not.toEqual([]);
    await expect(list({ 'tls-server-name': 'wrong.invalid' })).rejects.toThrow('wrong.invalid');
    expect(tunnels > 0).toBe(route !== 'directly');
  });
});

test.runIf(BACKEND === 'local')('an informer catches up after the API server restarts', async () => {
  const client = await connect();
  for (const name of ['kept', 'gone', 'reborn']) await client.create(CONFIG_MAPS, named(name));
  const informer = new Informer(client, CONFIG_MAPS, { log, namespace });
  const changes = [];
  await informer.start(lifetime().signal);
  informer.onChange((next, old) => changes.push(`${old?.metadata.name ?? ''}>${next?.metadata.name ?? ''}`));
  await cluster.restartApiServer();
  for (const name of ['gone', 'reborn']) await client.delete(CONFIG_MAPS, { namespace, name });
  for (const name of ['reborn', 'new']) await client.create(CONFIG_MAPS, named(name));
  await eventually(() => expect(changes.toSorted()).toEqual(['>new', '>reborn', 'gone>', 'reborn>']));
  expect(informer.get(`${namespace}/kept`)).toMatchObject({ apiVersion: 'v1', kind: 'ConfigMap' });
});

describe('applyStatus', () => {
  /** A widget whose status another manager wrote, and a writer whose informer hears only of replies. */
  async function widget(name, theirs) {
    const client = await connect();
    const informer = new Informer(client, WIDGETS, { log });
    const { metadata } = await client.create(WIDGETS, named(name));
    const options = { subresource: 'status', fieldManager: 'theirs' };
    informer.observe(await client.patch(WIDGETS, metadata, { status: theirs }, options));
    const cached = () => informer.get(`${namespace}/${name}`);
    const write = (o, observed = cached()) => applyStatus(client, informer, observed, { fieldManager: 'ours', ...o });
    return { client, cached, write };
  }

  test("is one apply that leaves other managers' fields, and refuses a stale view", async () => {
    const { cached, write } = await widget('shared', { retry: { at: 'noon' } });
    const stale = cached();
    const note = 'any text: \u007f\u0085\u2028\uffff\u0000 😀 "/\\';
    const reply = await write({ status: { note }, desired: { note, retry: { at: 'noon' } } });
    expect(cached().status).toEqual({ note, retry: { at: 'noon' } });
    const ours = reply.metadata.managedFields.filter(({ manager }) => manager === 'ours');
    expect(ours).toMatchObject([{ operation: 'Apply', subresource: 'status' }]);
    await expect(write({ status: { note: 'late' } }, stale)).rejects.toSatisfy(isConflict);
  });

  test('removes leftovers of another manager at any depth', async () => {
    const checks = [{ id: 'a', state: 'Ready', updates: [{ target: 'x' }, { target: 'y' }] }, { id: 'b' }];
    const { cached, write } = await widget('leftovers', { note: 'old', retry: { at: 'noon', why: 'busy' }, checks });
    const status = { retry: { at: 'one' }, checks: [{ id: 'a', updates: [{ target: 'y' }] }] };
    expect((await write({ status })).status).toEqual(status);
    expect(cached().status).toEqual(status);
  });

  /** Has `change` land between the apply and the removal of its leftovers. */
  async function interrupted(name, change) {
    const { client, cached, write } = await widget(name, { note: 'old' });
    const apply = client.apply.bind(client);
    client.apply = (...args) => apply(...args).finally(() => change(cached()));
    return write({ status: { retry: { at: 'one' } } });
  }

  test('removes leftovers although the object is edited in between, but not what is written to its status', async () => {
    const edited = await interrupted('edited', (it) => api.patch(it, { metadata: { labels: { edited: 'yes' } } }));
    expect(edited.status).toEqual({ retry: { at: 'one' } });
    const rewritten = interrupted('rewritten', (it) => api.patchStatus(it, { status: { note: 'new' } }));
    await expect(rewritten).rejects.toSatisfy(isConflict);
    expect((await api.get('Widget', 'rewritten', namespace)).status.note).toBe('new');
  });

  test('can empty a status', async () => {
    const { write } = await widget('emptied', { note: 'old' });
    await write({ status: { note: 'ours' } });
    expect((await write({ status: {} })).status ?? {}).toEqual({});
  });
});

test('leadership passes on when the leader stops, and only after it has finished', async () => {
  const client = await connect();
  const history = [];
  const candidate = (identity) => {
    const stop = lifetime();
    // A lease that outlasts the test, so that only a release can explain the hand-over.
    const timing = { leaseDurationMs: 600_000, renewDeadlineMs: 500_000, retryPeriodMs: 50 };
    const done = runElected(
      { client, namespace, name: 'lock', identity, log, signal: stop.signal, ...timing },
      async (term) => {
        await term.client.create(WIDGETS, named(`by-${identity}`));
        history.push(`${identity} leads`);
        await once(term.signal, 'abort');
        await expect(term.client.create(WIDGETS, named('late'))).rejects.toBe(term.signal.reason);
        history.push(`${identity} is done`);
      },
    );
    return () => {
      stop.abort();
      return done;
    };
  };
  const spec = async () => (await client.get(LEASES, { namespace, name: 'lock' })).spec;
  const stopA = candidate('a');
  await until(() => history.length === 1);
  const stopB = candidate('b');
  const { renewTime } = await spec();
  await until(async () => (await spec()).renewTime > renewTime);
  await stopA();
  await eventually(() => expect(history).toEqual(['a leads', 'a is done', 'b leads']));
  expect(await spec()).toMatchObject({ holderIdentity: 'b', leaseTransitions: 1 });
  await stopB();
});

test('kubectl describe shows events, with repeats counted', async () => {
  const client = await connect();
  const workers = new Workers({ concurrency: 2, log, signal: lifetime().signal });
  const recorder = new Recorder(client, workers, { component: 'berth', log });
  const long = await client.create(WIDGETS, named('w'.repeat(253)));
  for (const count of [1, 2]) {
    recorder.record(WIDGETS, long, 'Warning', 'Stuck', 'no room');
    await eventually(async () => expect(await client.list(EVENTS, { namespace })).toMatchObject([{ count }]));
  }
  expect(await cluster.kubectl('describe', 'widget', '-n', namespace, long.metadata.name)).toMatch(
    /Warning +Stuck .*x2.* berth +no room/,
  );
  const scoped = await api.get('Namespace', namespace);
  recorder.record(NAMESPACES, scoped, 'Normal', 'Seen', 'cluster-scoped');
  const fieldSelector = `involvedObject.uid=${scoped.metadata.uid}`;
  await eventually(async () =>
    expect(await client.list(EVENTS, { fieldSelector })).toMatchObject([{ reason: 'Seen' }]),
  );
});

import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { CertificateSecret } from '../../src/webhooks/certificate-secret.ts';
import { bundleOf, renew } from '../../src/webhooks/keyring.ts';
import { PROBE_HOOKS, probeWebhooks } from '../../src/webhooks/probe.ts';
import { Registrar } from '../../src/webhooks/registrar.ts';
import {
  BERTH_NAMESPACE,
  clusterQueue,
  eventually,
  flavor,
  KUEUE,
  startBerth,
  useCluster,
  workload,
} from '../harness/vitest.ts';

const { cluster, api } = useCluster({ apiServerOnly: true, kubelet: false });
const MUTATING = ['MutatingWebhookConfiguration', 'berth'];
const VALIDATING = ['ValidatingWebhookConfiguration', 'berth'];
const DRY = { dryRun: 'All' };
const badFlavor = () => flavor({ nodeLabels: { 'not a key': 'a' } });
const origins = async () => [
  ...new Set((await api.get(...VALIDATING)).webhooks.map(({ clientConfig }) => new URL(clientConfig.url).origin)),
];

async function ownClient() {
  const client = await KubeClient.connect({ kubeconfig: cluster.kubeconfig });
  onTestFinished(() => client.close());
  return client;
}

test('once Berth is ready, bad objects of each kind are refused by field', async () => {
  await startBerth(cluster);
  await expect(api.create(badFlavor())).rejects.toThrow(/denied the request: spec.nodeLabels/);
  await expect(api.create(clusterQueue({ cpu: -1 }))).rejects.toThrow(/denied.*nominalQuota/);
  const cohort = { apiVersion: KUEUE, kind: 'Cohort', metadata: { name: 'a' }, spec: { fairSharing: { weight: -1 } } };
  await expect(api.create(cohort)).rejects.toThrow(/denied.*weight/);
  await expect(api.create(workload({ cpu: -1 }))).rejects.toThrow(/denied.*requests/);
  const created = await api.create(workload({ cpu: 1 }));
  const status = { reclaimablePods: [{ name: 'absent', count: 1 }] };
  await expect(api.patchStatus(created, { status })).rejects.toThrow(/denied.*reclaimablePods/);
});

test("only Berth's user with Berth's field manager skips the webhooks", async () => {
  await startBerth(cluster);
  await api.create(badFlavor(), { ...DRY, fieldManager: 'berth' });
  await expect(api.create(badFlavor(), { ...DRY, fieldManager: 'kubectl' })).rejects.toThrow(/denied/);
  await expect(api.create(badFlavor(), { ...DRY, fieldManager: undefined })).rejects.toThrow(/denied/);

  const created = await api.create(workload({ cpu: 1 }));
  const metadata = { name: created.metadata.name, namespace: created.metadata.namespace };
  const bad = {
    apiVersion: KUEUE,
    kind: 'Workload',
    metadata,
    status: { reclaimablePods: [{ name: 'absent', count: 1 }] },
  };
  await expect(api.apply(bad, { subresource: 'status' })).rejects.toThrow(/denied/);
  await api.apply(bad, { subresource: 'status', fieldManager: 'kueue-reclaimable-pods' });

  const headers = { 'impersonate-user': 'colleague', 'impersonate-group': 'system:masters' };
  const options = { body: badFlavor(), query: { ...DRY, fieldManager: 'berth' }, headers };
  await expect(api.request('POST', `/apis/${KUEUE}/resourceflavors`, options)).rejects.toThrow(/denied/);
});

test('while Berth is down its webhooks fail closed, but an object that is being deleted can go', async () => {
  const berth = await startBerth(cluster);
  const doomed = await api.create(flavor({ name: 'doomed' }));
  await api.patch(doomed, { metadata: { finalizers: ['example.com/hold'] } });
  await berth.stop();
  await expect(api.create(flavor())).rejects.toThrow(/failed calling webhook/);
  await api.delete(doomed);
  await api.patch(doomed, { metadata: { finalizers: null } });
  expect(await api.find(doomed)).toBeUndefined();
});

test('an edited or deleted registration is repaired', async () => {
  await startBerth(cluster);
  const [mutating, validating] = [await api.get(...MUTATING), await api.get(...VALIDATING)];
  await api.delete(mutating);
  await api.patch(validating, [
    { op: 'add', path: '/metadata/labels', value: { team: 'a' } },
    { op: 'add', path: '/webhooks/0/matchConditions/-', value: { name: 'never', expression: 'false' } },
    { op: 'replace', path: '/webhooks/1/clientConfig', value: { service: { namespace: 'a', name: 'b' } } },
  ]);
  await eventually(async () => {
    expect((await api.get(...MUTATING)).webhooks).toEqual(mutating.webhooks);
    expect((await api.get(...VALIDATING)).webhooks).toEqual(validating.webhooks);
  });
  expect((await api.get(...VALIDATING)).metadata.labels).toEqual({ team: 'a' });
});

test("a follower is ready on the leader's registration, and puts in its own once it leads", async () => {
  const leader = await startBerth(cluster);
  const { generation } = (await api.get(...VALIDATING)).metadata;
  const follower = await startBerth(cluster);
  expect(await origins()).toEqual([leader.urls.webhook]);
  expect((await api.get(...VALIDATING)).metadata.generation).toBe(generation);
  await leader.stop();
  await eventually(async () => expect(await origins()).toEqual([follower.urls.webhook]));
  await eventually(() => expect(api.create(badFlavor(), DRY)).rejects.toThrow(/denied/));
});

test('behind a Service with no ready pod, the probe does not wait for ever', async () => {
  const stop = new AbortController();
  const common = { client: await ownClient(), log: pino({ enabled: false }), signal: stop.signal };
  const destination = { kind: 'service', namespace: BERTH_NAMESPACE, name: 'absent' };
  await new Registrar({
    ...common,
    isStandby: async () => false,
    enrolment: () => ({ hooks: PROBE_HOOKS, destination, username: 'berth' }),
  }).start();
  let ready = false;
  const onReady = () => {
    ready = true;
    stop.abort();
  };
  await probeWebhooks({ ...common, namespace: BERTH_NAMESPACE, behindService: true, onReady });
  await Promise.all([api.delete(...MUTATING), api.delete(...VALIDATING)]);
  expect(ready).toBe(true);
});

describe('self-managed certificates', () => {
  const source = (client, name, now = Date.now) =>
    new CertificateSecret(client, { namespace: BERTH_NAMESPACE, name }, 'a.example', now);

  test('replicas that start together agree', async () => {
    const client = await ownClient();
    const loaded = await Promise.all([1, 2, 3].map(() => source(client, 'raced').load()));
    expect(loaded).toEqual([loaded[0], loaded[0], loaded[0]]);
  });

  test("are renewed in the Secret, beside Kueue's", async () => {
    const data = { 'tls.crt': btoa('theirs'), 'ca.key': btoa('theirs'), 'berth-ca.crt': btoa('damaged') };
    const metadata = { name: 'shared', namespace: BERTH_NAMESPACE };
    const secret = await api.create({ apiVersion: 'v1', kind: 'Secret', metadata, data });
    const client = await ownClient();
    const first = await source(client, 'shared').load();
    const later = await source(client, 'shared', () => Date.now() + 300 * 86_400_000).load();
    expect(later.cert).not.toBe(first.cert);
    expect(later.caBundle).toBe(first.caBundle);
    expect((await api.get(secret)).data).toMatchObject({ 'tls.crt': data['tls.crt'], 'ca.key': data['ca.key'] });
  });

  test('come back the same if the Secret is deleted', async () => {
    const running = source(await ownClient(), 'lost');
    const before = await running.load();
    await api.delete('Secret', 'lost', BERTH_NAMESPACE);
    await running.load();
    expect(await source(await ownClient(), 'lost').load()).toEqual(before);
  });
});

describe('supplied certificates', () => {
  async function supply(certDir, withCa) {
    const { host } = await cluster.backend.exposeWebhook(0);
    const ring = await renew(undefined, host, Date.now());
    writeFileSync(join(certDir, 'tls.crt'), ring.serving.cert);
    writeFileSync(join(certDir, 'tls.key'), ring.serving.key);
    if (withCa) writeFileSync(join(certDir, 'ca.crt'), bundleOf(ring));
    return ring;
  }

  async function served(berth) {
    const socket = connect({ host: '127.0.0.1', port: new URL(berth.urls.webhook).port, rejectUnauthorized: false });
    await once(socket, 'secureConnect');
    const { serialNumber } = socket.getPeerX509Certificate();
    socket.destroy();
    return serialNumber;
  }

  const configOf = (certDir) => ({ internalCertManagement: { enable: false }, webhook: { certDir } });
  const bundles = async () => new Set((await api.get(...VALIDATING)).webhooks.map((it) => it.clientConfig.caBundle));

  test('are reloaded when they change, unless they are broken', async () => {
    const certDir = mkdtempSync(join(cluster.dir, 'certs-'));
    const first = await supply(certDir, true);
    const berth = await startBerth(cluster, { config: configOf(certDir) });
    writeFileSync(join(certDir, 'tls.key'), 'half written');
    await eventually(() => berth.logs.some(({ msg }) => msg.includes('keeping the old ones')));
    expect(await served(berth)).toBe(new X509Certificate(first.serving.cert).serialNumber);

    const second = await supply(certDir, true);
    await eventually(async () => expect(await bundles()).toEqual(new Set([btoa(bundleOf(second))])));
    expect(await served(berth)).toBe(new X509Certificate(second.serving.cert).serialNumber);
  });

  test('leave caBundle to an injector when there is no ca.crt', async () => {
    const certDir = mkdtempSync(join(cluster.dir, 'certs-'));
    const value = btoa(bundleOf(await supply(certDir, false)));
    const berth = await startBerth(cluster, { config: configOf(certDir), waitReady: false });
    for (const target of [MUTATING, VALIDATING]) {
      const { webhooks } = await eventually(() => api.get(...target));
      await api.patch(
        ...target,
        webhooks.map((_, i) => ({ op: 'add', path: `/webhooks/${i}/clientConfig/caBundle`, value })),
      );
    }
    await berth.ready();
    await berth.restart();
    expect(await bundles()).toEqual(new Set([value]));
  });
});

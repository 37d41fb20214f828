import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { connect, createServer as createTlsServer } from 'node:tls';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test } from 'vitest';
import { unreachable } from '../../src/cli/controller/webhook-service.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { CertificateSecret } from '../../src/webhooks/certificates/certificate-secret.ts';
import { bundleOf, renew } from '../../src/webhooks/certificates/keyring.ts';
import { PROBE_HOOKS, probeWebhooks } from '../../src/webhooks/probe.ts';
import { HOOK_TYPES, registrationOf } from '../../src/webhooks/registration.ts';
import { serveWebhooks } from '../harness/operators/webhooks.ts';
import {
  BACKEND,
  BERTH_NAMESPACE,
  claimPort,
  clusterQueue,
  eventually,
  flavor,
  job,
  KUEUE,
  pod,
  startBerth,
  useCluster,
  workload,
} from '../harness/vitest.ts';

const { cluster, api } = useCluster({ apiServerOnly: true, kubelet: false });
const MUTATING = ['MutatingWebhookConfiguration', 'zz-berth'];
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

test("AKS's enforcer leaves the registrations alone, even ones that it had edited", async () => {
  const term = { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] };
  const hasTerm = ({ namespaceSelector }) => namespaceSelector.matchExpressions?.some(({ key }) => key === term.key);
  /** One round of what AKS does for ever. Returns whether it wrote. */
  const enforce = async (target) => {
    const { metadata, webhooks } = await api.get(...target);
    if (metadata.annotations['admissions.enforcer/disabled'] === 'true' || webhooks.every(hasTerm)) return false;
    for (const { namespaceSelector: it } of webhooks) it.matchExpressions = [...(it.matchExpressions ?? []), term];
    await api.patch(...target, { webhooks });
    return true;
  };
  const round = () => Promise.all([MUTATING, VALIDATING].map(enforce));
  const berth = await startBerth(cluster);
  expect(await round()).toEqual([false, false]);

  await berth.stop();
  await api.patch(...VALIDATING, { metadata: { annotations: { 'admissions.enforcer/disabled': null } } });
  expect(await round()).toEqual([false, true]);
  await berth.restart();
  expect(await round()).toEqual([false, false]);
  expect((await api.get(...VALIDATING)).webhooks.some(hasTerm)).toBe(false);
});

test("a Job or a Pod whose queue label comes from Gatekeeper's or Kyverno's webhook is queued", async () => {
  await startBerth(cluster, { config: { integrations: { frameworks: ['batch/job', 'pod'] } } });
  for (const engine of ['gatekeeper', 'kyverno']) {
    const review = ({ metadata }) => Object.assign(metadata.labels, { 'kueue.x-k8s.io/queue-name': 'main' });
    const rule = { type: 'Mutating', operations: ['CREATE'], label: engine, review };
    await serveWebhooks(cluster, engine, [
      { ...rule, group: 'batch', resource: 'jobs' },
      { ...rule, group: '', resource: 'pods' },
    ]);
    const labels = { [engine]: 'yes' };
    expect((await api.create(job({ queue: null, labels }), DRY)).spec.suspend, engine).toBe(true);
    const { schedulingGates } = (await api.create(pod({ labels }), DRY)).spec;
    expect(schedulingGates, engine).toContainEqual({ name: 'kueue.x-k8s.io/admission' });
  }
});

describe.skipIf(BACKEND !== 'local')('behind a Service with no ready pod, a replica', () => {
  /** Probes as a pod would. The probe's Service, if there is one, leads to `server`. */
  async function outcomeWith(server, patienceMs = 60_000) {
    const destination = { kind: 'service', namespace: BERTH_NAMESPACE, name: 'hooks' };
    const enrolment = { hooks: PROBE_HOOKS, destination, username: 'berth', mutatingName: MUTATING[1] };
    const port = await claimPort();
    if (server) {
      await once(server.listen(port, '127.0.0.1'), 'listening');
      onTestFinished(() => void server.close());
      const metadata = { name: 'hooks-probe', namespace: BERTH_NAMESPACE };
      const spec = { type: 'ExternalName', externalName: 'localhost' };
      await api.create({ apiVersion: 'v1', kind: 'Service', metadata, spec });
    }
    for (const type of HOOK_TYPES) {
      const registration = registrationOf(type, enrolment);
      for (const { clientConfig } of registration.webhooks) clientConfig.service.port = port;
      await api.create(registration);
    }
    const stop = new AbortController();
    const outcome = Promise.withResolvers();
    const probing = probeWebhooks({
      client: await ownClient(),
      namespace: BERTH_NAMESPACE,
      inForce: (type) => api.get(...(type === 'mutating' ? MUTATING : VALIDATING)),
      behindService: true,
      patienceMs,
      onReady: () => outcome.resolve('ready'),
      onUnreachable: (cause) => outcome.resolve(unreachable(cause, 9443).render()),
      log: pino({ enabled: false }),
      signal: stop.signal,
    });
    await outcome.promise;
    stop.abort();
    await probing;
    return outcome.promise;
  }

  test('gets ready once the API server has reached a pod', async () => {
    const { serving } = await renew(undefined, `hooks.${BERTH_NAMESPACE}.svc`, Date.now());
    let connections = 0;
    expect(await outcomeWith(createTlsServer(serving).on('connection', () => connections++))).toBe('ready');
    expect(connections).toBeGreaterThan(0);
  });

  test('never gets ready if calls go unanswered, and names the usual causes', async () => {
    const silent = createServer((socket) => socket.on('error', () => {}).resume());
    expect(await outcomeWith(silent, 1000)).toMatch(/port 9443.*GKE.*hostNetwork.*NetworkPolicy.*failed calling/s);
  });

  test('does not wait for ever if the installation has no Service for the probe', async () => {
    expect(await outcomeWith(undefined)).toBe('ready');
  });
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

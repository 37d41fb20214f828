import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { defaultConfiguration } from '../../src/api/configuration/index.ts';
import { permissionsFor } from '../../src/cli/controller/permissions.ts';
import { OWN_HOLDER } from '../../src/kube/election/lease-lock.ts';
import { grant } from '../harness/roles.ts';
import {
  BERTH_NAMESPACE,
  Berth,
  claimPort,
  eventually,
  installCrds,
  readCrds,
  startBerth,
  useCluster,
} from '../harness/vitest.ts';

const { cluster, api } = useCluster({ apiServerOnly: true, kubelet: false });
const LEASE = ['Lease', 'c1f6bfd2.kueue.x-k8s.io', BERTH_NAMESPACE];

async function failureOf(berth) {
  expect(await berth.exited).toBe(1);
  const text = berth.output.filter((line) => !line.startsWith('{')).join('\n');
  expect(text).toMatch(/^berth: /);
  return text;
}

const failure = async (options) => failureOf(await startBerth(cluster, { ...options, waitReady: false }));

function editedKubeconfig(edit) {
  const config = parse(readFileSync(cluster.kubeconfig, 'utf8'));
  edit(config);
  const path = join(cluster.dir, 'edited.kubeconfig');
  writeFileSync(path, stringify(config));
  return path;
}

describe('Berth stops and says what to do', () => {
  test('with an invalid file, before it looks for a cluster', async () => {
    const text = await failure({ kubeconfig: 'absent', config: { bogus: 1, clientConnection: { qps: 'many' } } });
    expect(text).toContain('bogus: is not a known field');
    expect(text).toContain('clientConnection.qps: must be a number');
  });

  test('with no kubeconfig', async () => {
    expect(await failure({ kubeconfig: join(cluster.dir, 'absent') })).toContain('cannot read kubeconfig');
  });

  test('with no server', async () => {
    const server = `https://127.0.0.1:${await claimPort()}`;
    const kubeconfig = editedKubeconfig((config) => Object.assign(config.clusters[0].cluster, { server }));
    expect(await failure({ kubeconfig })).toContain(`cannot reach the API server at ${server}`);
  });

  test('with an expired token', async () => {
    const kubeconfig = editedKubeconfig((config) => Object.assign(config.users[0], { user: { token: 'stale' } }));
    expect(await failure({ kubeconfig })).toContain('rejects the credentials');
  });

  test('with a CRD missing', async () => {
    onTestFinished(() => installCrds(api, readCrds(process.env.BERTH_CRDS || 'berth')));
    await api.delete('CustomResourceDefinition', 'cohorts.kueue.x-k8s.io');
    await eventually(async () => !(await api.find('CustomResourceDefinition', 'cohorts.kueue.x-k8s.io')));
    const text = await failure();
    expect(text).toMatch(/kubectl apply --server-side -f "\/.*\/crds"\n +cohorts.kueue.x-k8s.io$/);
  });

  test('with permissions missing, all of which it lists', async () => {
    const text = await failure({ kubeconfig: await cluster.kubeconfigFor({ serviceAccount: 'nobody' }) });
    const required = permissionsFor(defaultConfiguration()).filter(({ isOptional }) => !isOptional);
    for (const { resource } of required) expect(text).toContain(` on ${resource}`);
    expect(text).not.toMatch(/resourcequotas|zz-berth/);
  });

  test('with a namespace that it may not create', async () => {
    const read = { group: '', resource: 'namespaces', verbs: ['get'] };
    const kubeconfig = await grant(cluster, 'no-namespace', [read, ...permissionsFor(defaultConfiguration())]);
    expect(await failure({ kubeconfig, config: { namespace: 'absent' } })).toContain('kubectl create namespace absent');
  });

  test('with a port taken', async () => {
    const server = createServer().listen(await claimPort(), '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const text = await failure({ config: { metrics: { bindAddress: `127.0.0.1:${server.address().port}` } } });
    expect(text).toMatch(/port is taken.*metrics.bindAddress/);
  });

  test('out of cluster with no URL', async () => {
    const berth = new Berth(cluster, { webhook: 'none' }, ['controller', '--kubeconfig', cluster.kubeconfig], {});
    expect(await failureOf(berth)).toContain('pass --webhook-url');
  });

  test('with supplied certificates missing', async () => {
    const config = { internalCertManagement: { enable: false }, webhook: { certDir: join(cluster.dir, 'absent') } };
    expect(await failure({ config })).toMatch(/webhook.certDir.*tls\./);
  });

  test('with caches that do not sync in time', async () => {
    expect(await failure({ config: { controller: { cacheSyncTimeout: '1ms' } } })).toContain('cacheSyncTimeout');
  });
});

test('it runs on the permissions that it asks for, logs JSON, and releases the lease when stopped', async () => {
  const kubeconfig = await grant(cluster, 'least', permissionsFor(defaultConfiguration()));
  const berth = await startBerth(cluster, { kubeconfig, config: { pprofBindAddress: ':8083' } });
  expect((await fetch(`${berth.urls.health}/healthz`)).status).toBe(200);
  expect((await api.get(...LEASE)).spec.holderIdentity).toMatch(new RegExp(`^${OWN_HOLDER}.+_[-0-9a-f]{36}$`));
  expect(await berth.stop()).toBe(0);
  expect((await api.get(...LEASE)).spec.holderIdentity).toBeFalsy();
  expect(berth.logs).toHaveLength(berth.output.length);
  expect(berth.logs.filter(({ level }) => level !== 'info')).toMatchObject([{ setting: 'pprofBindAddress' }]);
});

test('it creates its namespace, and runs with no lease and no metrics', async () => {
  const config = { namespace: 'fresh', leaderElection: { leaderElect: false }, metrics: { bindAddress: '0' } };
  const berth = await startBerth(cluster, { config });
  expect(await api.list('Lease', 'fresh')).toEqual([]);
  expect(berth.logs.filter(({ msg }) => msg === 'listening').map(({ server }) => server)).not.toContain('metrics');
  berth.signal('SIGINT');
  expect(await berth.exited).toBe(0);
  // No namespace controller runs here to finish a deletion.
  await cluster.keep();
});

test('it is not ready while the API server cannot reach it', async () => {
  const args = ['--webhook-url', `https://127.0.0.1:${await claimPort()}`];
  const berth = await startBerth(cluster, { args, waitReady: false });
  await eventually(() => berth.logs.some(({ msg }) => msg.includes('check --webhook-url')));
  const response = await fetch(`${berth.urls.health}/readyz`);
  expect([response.status, await response.text()]).toEqual([503, expect.stringContaining('to call the webhooks')]);
  berth.urls.webhook = args[1];
});

test('metrics are for callers whom the cluster allows, over the TLS that was asked for', async () => {
  const berth = await startBerth(cluster, { config: { tls: { minVersion: 'VersionTLS13' } } });
  const scrape = async (token, maxVersion) => {
    const dispatcher = new Agent({ connect: { rejectUnauthorized: false, maxVersion } });
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    return (await request(`${berth.urls.metrics}/metrics`, { dispatcher, headers }).finally(() => dispatcher.destroy()))
      .statusCode;
  };
  expect([await scrape(), await scrape('stale'), await scrape(await cluster.tokenFor('nobody'))]).toEqual([
    401, 401, 403,
  ]);
  await expect(scrape(undefined, 'TLSv1.2')).rejects.toThrow(/version/);
  const text = await berth.metrics();
  expect(text).toMatch(/^kueue_build_info\{git_version="v.*\} 1$/m);
  expect(text).toMatch(/^process_resident_memory_bytes \d+$/m);
});

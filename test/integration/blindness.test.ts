import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { defaultConfiguration } from '../../src/api/configuration/index.ts';
import { permissionsFor } from '../../src/cli/controller/permissions.ts';
import { FaultProxy } from '../chaos/proxy.ts';
import { samplesOf, valuesOf } from '../harness/exposition.ts';
import { writeKubeconfig } from '../harness/kubeconfig.ts';
import { grant } from '../harness/roles.ts';
import {
  BERTH_NAMESPACE,
  eventually,
  job,
  pod,
  queues,
  startBerth,
  until,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const { cluster, api } = useCluster({ backend: 'local', setup: (it) => it.addNode({ name: 'a', gpu: 8 }) });
const { announced, runs, shows } = observe(cluster);

const config = { leaderElection: { leaseDuration: '8s', renewDeadline: '6s', retryPeriod: '500ms' } };
const ALL = permissionsFor(defaultConfiguration());
const unwatched = (plural) =>
  ALL.map((it) => (it.resource === plural ? { ...it, verbs: it.verbs.filter((verb) => verb !== 'watch') } : it));
const lease = () => api.get('Lease', 'c1f6bfd2.kueue.x-k8s.io', BERTH_NAMESPACE);
const gauges = async (berth) => valuesOf(samplesOf(await berth.metrics()));
const isStale = (berth, plural) => eventually(async () => (await gauges(berth)).berth_cache_stale_seconds[plural] > 0);
const logged = (berth, text) => until(() => berth.logs.find(({ msg }) => msg.includes(text)));

/** A replica with a role of its own, behind a proxy. */
async function replica(name) {
  await grant(cluster, name, ALL);
  const proxy = new FaultProxy(cluster.backend.access);
  onTestFinished(() => proxy.close());
  const access = { cluster: { server: await proxy.listen() }, user: { token: await cluster.tokenFor(name) } };
  const berth = await startBerth(cluster, { config, kubeconfig: writeKubeconfig(join(cluster.dir, name), access) });
  const watchesOf = (plural) => [...proxy.watches].filter(({ path }) => path.includes(`/${plural}?`));
  /** A watch that is open keeps the right that it began with. */
  const revoke = async (plural) => {
    await grant(cluster, name, unwatched(plural));
    await eventually(async () => {
      for (const watch of watchesOf(plural)) watch.cut();
      return berth.logs.some(({ resource, error }) => resource === plural && error?.includes('forbidden'));
    });
  };
  return { berth, watchesOf, revoke, restore: () => grant(cluster, name, ALL) };
}

/** Fills the node behind Berth's back, and submits a Job that would have fitted. */
async function fillAndSubmit() {
  const foreign = await api.create(pod({ name: 'foreign', node: 'a', gpu: 8 }));
  return { foreign, train: await api.create(job({ name: 'train', gpu: 8 })) };
}

test('a leader that may not watch pods admits nothing, says so, and gives way only to a replica that can see', async () => {
  const leader = await replica('leader');
  const follower = await replica('follower');
  await queues(cluster, { gpu: 8 });
  await grant(cluster, 'follower', unwatched('pods'));
  await leader.revoke('pods');
  const before = (await lease()).spec;
  const { foreign, train } = await fillAndSubmit();
  expect(train.spec.suspend).toBe(true);
  await announced(await workloadOf(cluster, train), 'Warning CacheStale');
  expect(await logged(leader.berth, 'admitting nothing')).toMatchObject({ level: 'warn', stale: ['pods'] });
  const { berth_cache_stale_seconds: stale } = await gauges(leader.berth);
  expect([stale.pods > 0, stale.nodes]).toEqual([true, 0]);

  await logged(follower.berth, 'nor can this replica');
  expect((await lease()).spec.holderIdentity).toBe(before.holderIdentity);
  await shows(train, 'QuotaReserved', 'False', 'Pending', 'admits nothing until it can watch pods again');
  expect((await fetch(`${leader.berth.urls.health}/readyz`)).status).toBe(200);

  await follower.restore();
  await shows(train, 'NodesFit', 'False', 'NotNow');
  await api.delete(foreign);
  await runs(train);
  const { metadata, spec } = await lease();
  expect([spec.leaseTransitions, metadata.annotations]).toEqual([before.leaseTransitions + 1, undefined]);
  expect([(await gauges(follower.berth)).berth_leader, leader.berth.running]).toEqual([{ '': 1 }, true]);
});

test('a watch that falls silent stops admissions until it has caught up', async () => {
  const { berth, watchesOf } = await replica('alone');
  await queues(cluster, { gpu: 8 });
  const silence = setInterval(() => {
    for (const watch of watchesOf('pods')) if (watch.isFlowing) watch.stall(120_000);
  }, 10);
  onTestFinished(() => clearInterval(silence));
  await isStale(berth, 'pods');
  const { train } = await fillAndSubmit();
  await announced(await workloadOf(cluster, train), 'Warning CacheStale');
  expect(await logged(berth, 'lost track')).toMatchObject({ level: 'warn', resource: 'pods' });

  clearInterval(silence);
  await shows(train, 'NodesFit', 'False', 'NotNow');
  expect((await api.get(train)).metadata.generation).toBe(1);
  expect((await gauges(berth)).berth_cache_stale_seconds.pods).toBe(0);
});

test('a stale cache that no admission rests on, and a reconcile that keeps failing, show and stop no other job', async () => {
  const { berth, revoke, restore } = await replica('hampered');
  await queues(cluster, { gpu: 8 });
  await revoke('podtemplates');
  await isStale(berth, 'podtemplates');
  await runs(await api.create(job({ name: 'first', gpu: 1 })));

  await grant(
    cluster,
    'hampered',
    ALL.filter(({ resource }) => resource !== 'localqueues/status'),
  );
  await runs(await api.create(job({ name: 'second', gpu: 1 })));
  const failing = async () => (await gauges(berth)).berth_reconcile_failing_seconds;
  await eventually(async () => expect((await failing()).localqueue).toBeGreaterThan(0.5));
  await restore();
  await eventually(async () => expect(new Set(Object.values(await failing()))).toEqual(new Set([0])));
});

test('a replica that comes to lead and cannot list keeps its webhooks, and starts work once it can', async () => {
  const first = await startBerth(cluster, { config });
  await queues(cluster, { gpu: 8 });
  const second = await startBerth(cluster, { config, kubeconfig: await grant(cluster, 'heir', ALL) });
  await grant(
    cluster,
    'heir',
    ALL.filter(({ resource }) => resource !== 'nodes'),
  );
  await first.stop();
  await isStale(second, 'nodes');
  const train = await eventually(() => api.create(job({ name: 'train', gpu: 8 })));
  expect(train.spec.suspend).toBe(true);
  await grant(cluster, 'heir', ALL);
  await runs(train);
});

test('after a restart of the API server the same leader has current caches, and admits again', async () => {
  // The Lease outlasts the restart.
  const patient = { leaderElection: { leaseDuration: '100s', renewDeadline: '90s', retryPeriod: '500ms' } };
  const leader = await startBerth(cluster, { config: patient });
  await startBerth(cluster, { config: patient });
  await queues(cluster, { gpu: 8 });
  const { holderIdentity, leaseTransitions } = (await lease()).spec;
  await cluster.restartApiServer(() => logged(leader, 'lost track'));
  await runs(await api.create(job({ name: 'train', gpu: 8 })));
  await eventually(async () => Object.values((await gauges(leader)).berth_cache_stale_seconds).every((it) => it === 0));
  expect((await lease()).spec).toMatchObject({ holderIdentity, leaseTransitions });
});

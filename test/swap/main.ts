/** Swaps the real Kueue for Berth and back, under jobs in every state. CASES and SWAPS choose some, by name and number. */
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import {
  admissionCheck,
  BERTH_NAMESPACE,
  type Cluster,
  eventually,
  flavor,
  ignore,
  KUEUE,
  priorityClass,
  startCluster,
  topology,
  until,
} from '../harness/index.ts';
import { JOB_CASES } from './job-cases.ts';
import { KIND_CASES, lifelikeRuntime } from './kind-cases.ts';
import { POD_CASES } from './pod-cases.ts';
import { berthRival, kueueRivals, LEASE, PATCHING, type Rival } from './rivals.ts';
import { PATIENCE, Scene } from './scene.ts';
import { portrait, quiet } from './witness.ts';

const { KUEUE_BIN, BERTH_UPSTREAM, CASES, SWAPS } = process.env;
if (!KUEUE_BIN || !BERTH_UPSTREAM) {
  console.error("Set KUEUE_BIN to Kueue's manager, and BERTH_UPSTREAM to a directory that holds its CRDs.");
  process.exit(2);
}
const cases = Object.entries({ ...JOB_CASES, ...POD_CASES, ...KIND_CASES }).filter(
  ([name]) => !CASES || CASES.split(',').includes(name),
);

async function furnish(cluster: Cluster): Promise<void> {
  const { api } = cluster;
  const spot = { key: 'spot', operator: 'Exists' };
  for (const name of ['a1', 'a2', 'b1'])
    await cluster.addNode({
      name,
      cpu: 1000,
      memory: '1Ti',
      pods: 1000,
      labels: { pool: 'spot', rack: name[0] ?? '' },
    });
  const check = admissionCheck('check');
  await api.patchStatus(await api.create(check), { status: check.status });
  for (const object of [
    flavor(),
    flavor({ name: 'spot', nodeLabels: { pool: 'spot' }, tolerations: [spot] }),
    topology(['rack', 'kubernetes.io/hostname']),
    flavor({ name: 'racks', nodeLabels: { pool: 'spot' }, spec: { topologyName: 'default' } }),
    { apiVersion: KUEUE, kind: 'Cohort', metadata: { name: 'all' } },
    priorityClass('high', 100),
    lifelikeRuntime(),
  ])
    await api.create(object);
}

/** While both run, the leader's jobs must start, although the other's webhooks see every write. */
async function overlap(s: Scene): Promise<void> {
  await s.open(3);
  await s.job('job');
  await s.pod('pod');
  const labels = { app: 'set' };
  const template = { metadata: { labels }, spec: { containers: (await s.pod('next')).spec.containers } };
  await s.pods('', 'Running', 'Running', 'Running');
  await s.cluster.kubelet.finish(await s.api.get('Pod', 'pod', s.namespace));
  await s.submit('apps/v1', 'StatefulSet', 'set', { selector: { matchLabels: labels }, template });
  await s.pods('set', 'Running');
}

/** Returns the number of failures. */
async function swap(cluster: Cluster, number: number, from: Rival, to: Rival, how: 'stop' | 'kill'): Promise<number> {
  const { api } = cluster;
  console.log(`Swap ${number}: ${from.name} to ${to.name}, by a ${how}`);
  const failed = new Set<string>();
  const scenes = cases.map(([name, play]) => ({
    name,
    play,
    scene: new Scene(cluster, `${name}-${number}`),
    after: async (_next: Rival): Promise<unknown> => undefined,
    before: [''],
  }));
  const step = async (what: string, action: (it: (typeof scenes)[number]) => Promise<unknown>): Promise<void> => {
    const attempt = (it: (typeof scenes)[number]): Promise<unknown> =>
      action(it).catch((error) => {
        failed.add(it.name);
        const { message, actual, expected } = error;
        console.log(`  FAILED ${it.name}, ${what}: ${message}`, ...(expected ? [{ actual, expected }] : []));
      });
    await Promise.all(scenes.filter(({ name }) => !failed.has(name)).map(attempt));
    console.log(`  ${what}: ${scenes.length - failed.size} of ${scenes.length} cases pass`);
  };
  const holder = async (): Promise<string> => (await api.get('Lease', LEASE, BERTH_NAMESPACE)).spec.holderIdentity;

  await step('before', async (it) => {
    it.after = await it.play(it.scene);
    await it.scene.audit();
  });
  await quiet(api);
  for (const it of scenes) it.before = await portrait(api, it.scene.namespace).catch(() => []);
  const leader = await holder();
  await to.start();
  await overlap(new Scene(cluster, `overlap-${number}`));
  expect([await holder(), to.hasLed()], 'the leader while both run').toEqual([leader, false]);

  await from.leave(how, () => overlap(new Scene(cluster, `unhooked-${number}`)));
  await until(() => to.hasLed(), { ...PATIENCE, what: `${to.name} to lead` });
  if (how === 'kill') {
    await expect(new Scene(cluster, 'default').job('refused')).rejects.toThrow('failed calling webhook');
    await from.clearUp();
  }
  await eventually(() => new Scene(cluster, `overlap-${number}`).job('first', { cpu: 0 }), PATIENCE);
  await new Scene(cluster, `overlap-${number}`).pods('first', 'Running');
  await quiet(api);
  await step('untouched', async ({ name, scene, before }) => {
    // A back-off runs out in its own time.
    if (name !== 'backoff') expect(await portrait(api, scene.namespace)).toEqual(before);
    await scene.audit();
  });
  await step('after', async ({ scene, after }) => {
    await after(to);
    await scene.audit();
  });
  await step('deleted', async ({ scene: { namespace } }) => {
    for (const kind of ['Namespace', 'ClusterQueue']) await api.delete(kind, namespace);
    if (to.keepsGroups)
      for (const workload of await api.list('Workload', namespace)) await api.delete(workload).catch(ignore(404));
    await until(
      async () => !(await api.find('Namespace', namespace)) && !(await api.find('ClusterQueue', namespace)),
      PATIENCE,
    );
  });
  return failed.size;
}

const logs = mkdtempSync(join(tmpdir(), 'berth-swap-'));
console.log(`The controllers log to ${logs}`);
const cluster = await startCluster({ crds: ['upstream', join(BERTH_UPSTREAM, 'crds/jobs')] });
try {
  const kueue = await kueueRivals(cluster, logs, KUEUE_BIN);
  await furnish(cluster);
  const berth = (fit: 'advise' | 'enforce'): Rival => berthRival(cluster, logs, fit);
  const line = [kueue(), berth('advise'), kueue(), berth('enforce'), kueue(PATCHING), berth('enforce'), kueue()];
  const [first = 1, last = SWAPS ? first : line.length - 1] = SWAPS?.split('-').map(Number) ?? [];
  let failures = 0;
  await line[first - 1]?.start();
  for (let number = first; number <= last; number++) {
    const [from, to] = line.slice(number - 1) as [Rival, Rival];
    failures += await swap(cluster, number, from, to, number === 3 || number === 4 ? 'kill' : 'stop');
  }
  console.log(failures > 0 ? `${failures} cases failed` : 'Every case passed');
  process.exitCode = failures > 0 ? 1 : 0;
} catch (error) {
  console.error(error);
  process.exitCode = 1;
} finally {
  await cluster.stop();
}
process.exit();

/** No Berth runs here. The objects are as Kueue leaves them. */
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { JOBS, ownerReferenceTo } from '../../src/api/core.ts';
import {
  BERTH_NAMESPACE,
  cli,
  eventually,
  installCrds,
  job,
  localQueue,
  pod,
  queues,
  readCrds,
  useCluster,
} from '../harness/vitest.ts';
import { asKueue, holding, holds, RUNNING } from './as-kueue.ts';
import { observe } from './observations.ts';

const { cluster, api } = useCluster({ crds: false, reset: false });
const { runs } = observe(cluster);
const kueue = asKueue(api);
const berth = (line, input?) => cli(cluster.kubeconfig, line.split(' '), { input });

test('a cluster without the API is told apart from an empty one', async () => {
  expect(await berth('queues')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('does not serve kueue.x-k8s.io/v1beta2'),
  });
  await installCrds(api, readCrds(process.env.BERTH_UPSTREAM ? 'upstream' : 'berth'));
  expect(await berth('queues')).toMatchObject({ code: 0, stdout: 'No queue exists.\n' });
});

test('explain counts what Kueue has admitted, and finds the job that it has stranded', async () => {
  await cluster.addNode({ name: 'a', cpu: 4 });
  await queues(cluster, { cpu: 12 });
  const start = async (name, pods, cpu) => {
    const made = await api.create(job({ name, pods, cpu, suspend: true }));
    await kueue.apply(await kueue.workloadFor(made), holding(pods * cpu, RUNNING, { count: pods }));
    return kueue.start(made);
  };
  await runs(await start('train', 3, 1), 3);
  await start('stranded', 1, 5);
  const next = await api.create(job({ name: 'next', cpu: 2, suspend: true }));
  await kueue.apply(await kueue.workloadFor(next), { conditions: [holds('QuotaReserved', 'Pending', 'False')] });

  const { code, stdout } = await berth('explain job/stranded job/next');
  expect(code).toBe(3);
  expect(stdout).toMatch(/job\/stranded is admitted, but fits no node.*a has 4 of the 5 cpu/s);
  expect(stdout).toMatch(
    /job\/next waits for room on the nodes.*a has 1 of the 2 cpu that a pod needs; it runs job\/train/s,
  );
});

test("explain -f judges by Kueue's configuration, and says whose answer it gives", async () => {
  const metadata = { name: 'kueue', namespace: BERTH_NAMESPACE, labels: { 'app.kubernetes.io/name': 'kueue' } };
  const config = {
    apiVersion: 'config.kueue.x-k8s.io/v1beta2',
    kind: 'Configuration',
    integrations: { frameworks: ['batch/job'] },
    resources: { excludeResourcePrefixes: ['memory'] },
  };
  const volumeMounts = [{ name: 'config', mountPath: '/config.yaml', subPath: 'manager.yaml' }];
  const { spec } = pod({ container: { args: ['--config=/config.yaml'], volumeMounts } });
  const volumes = [{ name: 'config', configMap: { name: 'kueue' } }];
  const template = { metadata: { labels: metadata.labels }, spec: { containers: spec.containers, volumes } };
  const input = [job({ memory: '1Gi' }), job({ name: 'wide', cpu: 2 }), pod({ queue: 'main' })]
    .map((it) => stringify(it))
    .join('---\n');
  const outlooks = async (flags = '') => {
    const { items, notes } = JSON.parse((await berth(`explain -f - -o json${flags}`, input)).stdout);
    return [...items.map(({ outlook }) => outlook), ...notes];
  };
  expect(await outlooks()).toEqual(['Never', 'Waits', 'Starts', expect.stringContaining('by the default settings')]);

  await api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'manager.yaml': stringify(config) } });
  await api.create({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: { selector: { matchLabels: metadata.labels }, template },
  });
  expect(await outlooks()).toEqual(['Starts', 'Waits', 'Unqueued', expect.stringContaining('what Berth would do')]);
  expect(await outlooks(' --fit advise')).toEqual(['Starts', 'Starts', 'Unqueued']);
});

test('wait fails fast on what Kueue does not tell', async () => {
  const untold = await api.create(job({ name: 'untold', cpu: 13, suspend: true }));
  await kueue.workloadFor(untold);
  const results = await Promise.all(['untold', 'stranded'].map((name) => berth(`wait job/${name} --for finished`)));
  expect(results).toMatchObject(
    [/cannot start/, /fits no node/].map((why) => ({ code: 3, stdout: expect.stringMatching(why) })),
  );
});

test('wait on several jobs in doubt tells of each, and blames only the hopeless one', async () => {
  const several = 'wait job/next job/train --for finished -o json --timeout 0';
  const outlooks = async (line) => JSON.parse((await berth(line)).stdout).items.map(({ outlook }) => outlook);
  expect(await outlooks(several)).toEqual(['Waits', 'Admitted']);
  const { result, items } = JSON.parse((await berth('wait job/next job/untold --for finished -o json')).stdout);
  expect([result, items.filter(({ outlook }) => outlook === 'Never')]).toMatchObject([
    'pointless',
    [{ job: { name: 'untold' } }],
  ]);
});

test("with no dry run, a job gets the default queue as the webhook would give it, and a Job's child runs on that Job's quota", async () => {
  await api.create(localQueue({ name: 'default', clusterQueue: 'main' }));
  await cluster.kubectl('create', 'clusterrole', 'looker', '--verb=get,list', '--resource=*.*');
  await cluster.kubectl('create', 'clusterrolebinding', 'looker', '--clusterrole=looker', '--user=looker');
  await eventually(() => cluster.kubectl('auth', 'can-i', 'list', 'nodes', '--as=looker'));
  const child = job({ name: 'child', queue: null, cpu: 1 });
  child.metadata.ownerReferences = [ownerReferenceTo(JOBS, (await api.get('Job', 'train')).metadata)];
  const labelled = job({ name: 'labelled', cpu: 1 });
  labelled.metadata.ownerReferences = child.metadata.ownerReferences;
  const malformed = job({ name: 'malformed', cpu: 1 });
  malformed.metadata.ownerReferences = 'train';
  const input = [child, labelled, malformed, job({ name: 'alone', queue: null, cpu: 1 })]
    .map((it) => stringify(it))
    .join('---\n');
  const as = await cluster.kubeconfigFor({ user: 'looker' });
  const { items, notes } = JSON.parse((await cli(as, ['explain', '-f', '-', '-o', 'json'], { input })).stdout);
  expect(notes).toContainEqual(expect.stringContaining('Judged as written'));
  const provided = { outlook: 'Unqueued', summary: 'is not queued: it runs on the quota of Job train', remedies: [] };
  expect(items).toMatchObject([
    provided,
    provided,
    { summary: 'cannot start: it is not a valid Job' },
    { localQueue: 'default', clusterQueue: 'main' },
  ]);
});

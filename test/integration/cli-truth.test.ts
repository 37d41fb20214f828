/** What the commands say when the cluster changes under a job, to an admin and to a tenant alike. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { EMPTY_CONFIGURATION } from '../../src/api/configuration/index.ts';
import {
  cli,
  clusterQueue,
  eventually,
  flavor,
  job,
  localQueue,
  priorityClass,
  queues,
  useCluster,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

let tenant: string;

const { cluster, api } = useCluster({
  berth: {
    args: ['--room-grace=1h'],
    config: { fairSharing: { preemptionStrategies: ['LessThanOrEqualToFinalShare'] } },
  },
  async setup(it) {
    const resources = 'jobs,workloads,localqueues';
    await it.kubectl('create', 'role', 'tenant', '--verb=get,list,watch', `--resource=${resources}`);
    await it.kubectl('create', 'rolebinding', 'tenant', '--role=tenant', '--user=ada');
    tenant = await it.kubeconfigFor({ user: 'ada' });
  },
});
const { runs, shows, waits } = observe(cluster);

const berth = (line, { as = cluster.kubeconfig, ...options } = {}) => cli(as, line.split(' '), options);
const byBoth = (line) => Promise.all([berth(line), berth(line, { as: tenant })]);
const itemsOf = ({ stdout }) => JSON.parse(stdout).items;
const cordon = (name, unschedulable) =>
  api.patch({ apiVersion: 'v1', kind: 'Node', metadata: { name } }, { spec: { unschedulable } });

test('a job that needs cordoned nodes is told so, and wait waits until they are back', async () => {
  const names = Array.from({ length: 8 }, (_, index) => `n${index}`);
  await Promise.all(names.map((name) => cluster.addNode({ name, gpu: 8, labels: { pool: 'gpu' } })));
  await cluster.addNode({ name: 'elsewhere', gpu: 8 });
  for (const name of names.slice(4)) await cordon(name, true);
  const objects = [flavor({ nodeLabels: { pool: 'gpu' } }), clusterQueue({ gpu: 64 }), localQueue()];
  for (const object of objects) await api.create(object);
  await shows(
    await api.create(job({ name: 'mine', pods: 6, gpu: 8 })),
    'NodesFit',
    'False',
    'NotNow',
    /4 are cordoned/,
  );

  const answers = await byBoth('explain job/mine');
  const told = expect.stringMatching(/^job\/mine waits for nodes that are out of service\n.*4 are cordoned/s);
  expect(answers).toMatchObject([0, 1].map(() => ({ code: 0, stdout: told })));
  expect(answers[0].stdout).toContain('Have n4, n5, n6 and n7 uncordoned');
  expect(answers[0].stdout).not.toMatch(/never|selector|label/);

  const progress = [cluster.kubeconfig, tenant].map((as) => {
    const shown = Promise.withResolvers();
    const onOutput = (text) => text.includes('4 are cordoned') && shown.resolve();
    const result = berth('wait job/mine --for admitted', { as, onOutput });
    return { shown: Promise.race([shown.promise, result]), result };
  });
  await Promise.all(progress.map(({ shown }) => shown));
  for (const name of ['n4', 'n5']) await cordon(name, false);
  for (const { result } of progress) expect(await result).toMatchObject({ code: 0, stdout: 'job/mine is admitted\n' });
});

test('a job that was preempted is told when, by which job and why, before and after it starts again', async () => {
  await cluster.addNode({ gpu: 8 });
  await queues(cluster, { gpu: 8, preemption: { withinClusterQueue: 'LowerPriority' } });
  await api.create(priorityClass('high', 100));
  const mine = await api.create(job({ name: 'mine', gpu: 8 }));
  await runs(mine);
  const urgent = await api.create(job({ name: 'urgent', gpu: 8, priorityClass: 'high' }));
  await runs(urgent);
  const { conditions } = (await waits(mine, /insufficient unused quota/)).status;
  const at = conditions.find(({ type }) => type === 'Preempted').lastTransitionTime;
  const told = `Preempted at ${at} by job/urgent of ClusterQueue main, due to prioritization in the ClusterQueue\n`;
  for (const { stdout } of await byBoth('explain job/mine')) expect(stdout).toContain(told);

  await cluster.kubelet.finishJob(urgent);
  await runs(mine);
  for (const { stdout } of await byBoth('explain job/mine')) expect(stdout).toContain(told);
});

test('explain says that it assumed the defaults, and needs no word of that with --config', async () => {
  await cluster.addNode({ gpu: 8 });
  const preemption = { reclaimWithinCohort: 'Any' };
  for (const [name, gpu] of Object.entries({ a: 0, b: 0, lender: 8 }))
    await queues(cluster, { name, gpu, cohort: 'lab', preemption });
  for (const index of [1, 2, 3, 4, 5, 6, 7, 8]) await api.create(job({ name: `a${index}`, queue: 'a', gpu: 1 }));
  await eventually(async () => expect((await api.get('ClusterQueue', 'a')).status.admittedWorkloads).toBe(8));
  const config = join(cluster.dir, 'fair.yaml');
  writeFileSync(config, `${EMPTY_CONFIGURATION}fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}`);
  const input = JSON.stringify(job({ name: 'mine', queue: 'b', gpu: 3 }));
  const [assumed, given] = await Promise.all(
    ['', ` --config ${config}`].map((flag) => berth(`explain -f -${flag}`, { input })),
  );
  expect(assumed.stdout).toMatch(
    /would wait.*Judged by the default settings, as the controller's Configuration was not found/s,
  );
  expect(given.stdout).toContain('would preempt 3 jobs');
  expect(given.stdout).not.toContain('Judged');
});

test('a job that can never start has no place, and the next has the same one for all', async () => {
  await cluster.addNode({ gpu: 8 });
  await api.create(flavor({ name: 'preemptible' }));
  await queues(cluster, { flavors: [{ name: 'preemptible', gpu: 8 }] });
  await api.create(priorityClass('high', 100));
  await runs(await api.create(job({ name: 'fills', gpu: 8 })));
  await waits(await api.create(job({ name: 'large', gpu: 9, priorityClass: 'high' })), /no node is large enough/);
  await waits(await api.create(job({ name: 'mine', gpu: 1 })));
  for (const answer of await byBoth('explain job/mine job/large -o json'))
    expect(itemsOf(answer).map(({ outlook, place }) => [outlook, place?.position, place?.of])).toEqual([
      ['Waits', 1, 1],
      ['Never', undefined, undefined],
    ]);
  for (const { stdout } of await byBoth('queues'))
    expect(stdout).toMatch(/ 1\. job\/mine .*\n +- {2}job\/large .*cannot start/);
});

test('a job that is relabelled to a priority class that does not exist is told which priority it keeps', async () => {
  await api.create(priorityClass('high', 100));
  const mine = await api.create(job({ name: 'mine', priorityClass: 'high' }));
  await shows(mine, 'QuotaReserved', 'False');
  await api.patch(mine, { metadata: { labels: { 'kueue.x-k8s.io/priority-class': 'typo' } } });
  expect((await berth('explain job/mine')).stdout).toContain("typo doesn't exist, so mine keeps priority 100");
});

test('a running job that has lost a node is listed, with when it is requeued', async () => {
  await Promise.all(['a', 'b'].map((name) => cluster.addNode({ name, gpu: 8 })));
  await queues(cluster, { gpu: 16 });
  const mine = await api.create(job({ name: 'mine', pods: 2, gpu: 8 }));
  const [drained] = await runs(mine, 2);
  await cordon(drained.spec.nodeName, true);
  await api.delete({ apiVersion: 'v1', kind: 'Pod', ...drained });
  await shows(mine, 'NodesFit', 'False', 'NotNow');
  const [all, own, tree] = await Promise.all([berth('explain -A'), berth('explain', { as: tenant }), berth('queues')]);
  for (const { stdout } of [all, own])
    expect(stdout).toMatch(/^job\/mine has lost room on the nodes\n.*is requeued unless/s);
  expect(tree.stdout).toMatch(/job\/mine .*has lost room on the nodes/);
});

test('a job that its ResourceQuota holds back names it, and wait ends only if that is for good', async () => {
  await cluster.addNode({ gpu: 8 });
  await queues(cluster, { gpu: 8 });
  const metadata = { name: 'team', namespace: 'default' };
  const quota = await api.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata, spec: { hard: { pods: '3' } } });
  await api.patchStatus(quota, { status: { hard: { pods: '3' }, used: { pods: '0' } } });
  await runs(await api.create(job({ name: 'runs', pods: 2, gpu: 1 })), 2);
  for (const [name, pods] of Object.entries({ mine: 2, many: 4 }))
    await waits(await api.create(job({ name, pods, gpu: 1 })), /^ResourceQuota/);
  const told =
    /^job\/mine waits for ResourceQuota team\n.*has 1 of pods left.*job\/many cannot start.*allows 3 of pods/s;
  for (const { stdout } of await byBoth('explain job/mine job/many')) expect(stdout).toMatch(told);
  const waitsOf = (name) => byBoth(`wait job/${name} --for admitted --timeout 0`);
  expect([...(await waitsOf('mine')), ...(await waitsOf('many'))].map(({ code }) => code)).toEqual([2, 2, 3, 3]);
});

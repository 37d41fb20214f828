import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { cli, clusterQueue, eventually, job, localQueue, queues, useCluster } from '../harness/vitest.ts';
import { observe } from './observations.ts';

const preemption = { reclaimWithinCohort: 'Any' };
const queue = (name, gpu, more = {}) => clusterQueue({ name, gpu, cohort: 'lab', preemption, ...more });
const lasting = (activeDeadlineSeconds) => ({ spec: { activeDeadlineSeconds } });

// The tests share one scene: `train` has all the quota, and `eval` waits in a queue that has none.
const { cluster, api } = useCluster({
  berth: {},
  reset: false,
  async setup(it) {
    await it.addNode({ name: 'a', gpu: 8 });
    await queues(it, { name: 'vision', gpu: 8, cohort: 'lab', preemption });
    await queues(it, { name: 'speech', gpu: 0, cohort: 'lab', preemption });
  },
});
const { runs, waits } = observe(cluster);

const yaml = (objects) => objects.map((object) => stringify(object, { version: '1.1' })).join('---\n');
const berth = (line, objects: object[] = [], as = cluster.kubeconfig) =>
  cli(as, line.split(' '), { input: yaml(objects) });
const data = async (line, objects) => JSON.parse((await berth(`${line} -o json`, objects)).stdout);
const SWAPPED = [queue('vision', 0), queue('speech', 8)];

test('explain -f of queues says what would start and what would be preempted, and changes nothing', async () => {
  await runs(await api.create(job({ name: 'train', queue: 'vision', gpu: 8, ...lasting(7200) })), 1);
  await waits(await api.create(job({ name: 'eval', queue: 'speech', gpu: 4, ...lasting(600) })));
  const specs = () => cluster.kubectl('get', 'clusterqueues,jobs', '-o', 'jsonpath={.items[*].metadata.generation}');
  const before = await specs();

  const { code, stdout } = await berth('explain -f -', SWAPPED);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^ClusterQueue vision and ClusterQueue speech would start 1 job and preempt 1 job\n/);
  expect(stdout).toMatch(/Starts +job\/eval \(speech\)\n +Preempts +job\/train \(vision\), for job\/eval/);
  expect(await specs()).toEqual(before);
});

test('explain -f names the jobs that could never start any more, and a queue that would be inactive', async () => {
  const { change } = await data('explain -f -', [
    queue('speech', 2, { cohort: undefined }),
    queue('vision', 8, { flavor: 'typo' }),
  ]);
  expect(change).toMatchObject({
    starts: [],
    preempted: [],
    never: [{ job: { name: 'eval' }, why: expect.stringContaining('quota') }],
    inactive: [{ clusterQueue: 'vision', why: expect.stringContaining('typo') }],
  });
});

test('explain -f judges the jobs in a file as if its queues had been applied', async () => {
  const small = job({ name: 'small', queue: 'new', cpu: 1 });
  const objects = [small, clusterQueue({ name: 'new', cpu: 1 }), localQueue({ name: 'new' })];
  expect(await data('explain -f -', objects)).toMatchObject({
    change: { objects: ['ClusterQueue new', 'LocalQueue default/new'], starts: [] },
    items: [{ job: { name: 'small' }, outlook: 'Starts' }],
  });
});

test('a user who may not see the cluster is told so', async () => {
  await cluster.kubectl('create', 'role', 'lister', '--verb=list', '--resource=workloads,localqueues');
  await cluster.kubectl('create', 'rolebinding', 'ada', '--role=lister', '--user=ada');
  await eventually(() => cluster.kubectl('auth', 'can-i', 'list', 'workloads', '--as=ada'));
  const ada = await cluster.kubeconfigFor({ user: 'ada' });
  const [alone, mixed, simulated] = await Promise.all([
    berth('explain -f -', SWAPPED, ada),
    berth('explain -f -', [...SWAPPED, job({ name: 'small', queue: 'vision' })], ada),
    berth('simulate', [], ada),
  ]);
  expect(alone).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/you may not read .*clusterqueues/),
  });
  expect(mixed).toMatchObject({ code: 0, stdout: expect.stringMatching(/^job\/small .*The queues are left out/s) });
  expect(simulated).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('lack of permission') });
});

test('simulate starts from the running and waiting jobs', async () => {
  const { before, jobs, changes } = await data('simulate --with -', SWAPPED);
  const byName = (list) => Object.fromEntries(list.map((each) => [each.name, each]));
  const { train, eval: waiting } = byName(before.jobs);
  expect([train.end - train.start, waiting.start, waiting.end - waiting.start]).toEqual([7200, train.end, 600]);
  expect(byName(jobs)).toMatchObject({ eval: { start: 0, end: 600 }, train: { evictions: 1, end: 7800 } });
  expect(changes).toMatchObject({ gain: 1, lose: 1 });
});

import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { cli, eventually, job, queues, useCluster } from '../harness/vitest.ts';
import { LACKS_NODES, observe } from './observations.ts';

const LIMIT = 'kueue.x-k8s.io/max-exec-time-seconds';
const HOUR = 3_600_000;

// The tests share one scene: `train` has half of the node for an hour, and `big` holds all of it.
const { cluster, api } = useCluster({
  berth: { args: ['--hold-after=1s'] },
  reset: false,
  async setup(it) {
    await it.addNode({ name: 'a', cpu: 64, gpu: 8 });
    await queues(it, { gpu: 99, cpu: 64, memory: '64Gi' });
  },
});
const { runs, shows, waits } = observe(cluster);

const berth = (line, options?) => cli(options?.as ?? cluster.kubeconfig, line.split(' '), options);
const items = async (line, options?) => JSON.parse((await berth(`${line} -o json`, options)).stdout).items;
const lasting = (duration) => ({ annotations: { 'berth.dev/expected-duration': duration } });
let trainEnds: number;

test('an admin is told when jobs start, before and after submitting them, and who holds what', async () => {
  const train = job({ name: 'train', gpu: 4, labels: { [LIMIT]: '7200' }, ...lasting('1h') });
  expect(await items('explain -f -', { input: stringify(train) })).toMatchObject([{ estimate: { basis: 'now' } }]);
  await runs(await api.create(train), 1);
  const [{ status }] = await api.list('Workload');
  trainEnds = Date.parse(status.conditions.find(({ type }) => type === 'Admitted').lastTransitionTime) + HOUR;
  const big = await api.create(job({ name: 'big', gpu: 8, ...lasting('1h') }));
  await waits(big, LACKS_NODES);
  await shows(big, 'NodesHeld', 'True');

  const [[waiting], [draft], [queue], [room]] = await Promise.all([
    items('explain job/big'),
    items('explain -f -', { input: stringify(job({ name: 'small', gpu: 4 })) }),
    items('queues'),
    items('nodes'),
  ]);
  const starts = [waiting, queue.waiting[0], draft].map(({ estimate }) => Date.parse(estimate.start) - trainEnds);
  expect(starts).toEqual([0, 0, HOUR]);
  expect(waiting.estimate).toMatchObject({ basis: 'expected-duration', waitsFor: [{ kind: 'Job', name: 'train' }] });
  const hold = { job: { name: 'big' }, nodes: ['a'] };
  expect([queue.holds, room.holds]).toMatchObject([[hold], [hold]]);
});

test('a job starts once it has the time limit that Help gives', async () => {
  const small = await api.create(job({ name: 'small', gpu: 4, ...lasting('10m') }));
  await waits(small, LACKS_NODES);
  const { stdout } = await berth('explain job/small');
  const [label] = stdout.match(new RegExp(`${LIMIT}=\\d+`));
  await cluster.kubectl('label', 'job', 'small', label);
  await runs(small, 1);
});

test("a tenant gets the controller's estimate, and none before submitting", async () => {
  await cluster.kubectl('create', 'role', 'user', '--verb=get,list,create', '--resource=jobs,workloads,localqueues');
  await cluster.kubectl('create', 'rolebinding', 'ada', '--role=user', '--user=ada');
  await eventually(() => cluster.kubectl('auth', 'can-i', 'list', 'workloads', '--as=ada'));
  const as = await cluster.kubeconfigFor({ user: 'ada' });
  await shows(await api.get('Job', 'big'), 'StartEstimated', 'True');

  const [[waiting], [queue], [draft]] = await Promise.all([
    items('explain job/big', { as }),
    items('queues', { as }),
    items('explain -f -', { as, input: stringify(job({ name: 'next', gpu: 8 })) }),
  ]);
  for (const { estimate } of [waiting, queue.waiting[0]])
    expect([Date.parse(estimate.start), estimate.isPublished]).toEqual([trainEnds, true]);
  expect(queue.holds).toMatchObject([{ nodes: ['a'] }]);
  expect(draft).not.toHaveProperty('estimate');
});

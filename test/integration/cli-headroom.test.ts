/** What the commands say of a cluster with a simulated Cluster Autoscaler. */
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { type NodeGroup, startClusterAutoscaler } from '../harness/autoscalers/cluster-autoscaler.ts';
import { STATUS, statusConfigMap } from '../harness/autoscalers/status-config-map.ts';
import { cli, eventually, flavor, job, queues, useCluster } from '../harness/vitest.ts';
import { observe } from './observations.ts';
import { paste } from './pasting.ts';

const NODE_GROUPS = 'berth.dev/node-groups';

const {
  cluster,
  api,
  berth: run,
} = useCluster({ berth: { args: ['--scale-up-grace=1s', '--stock-out-backoff=10m'] } });
const { runs, shows } = observe(cluster);

const berth = (line, options?) => cli(options?.as ?? cluster.kubeconfig, line.split(' '), options);
const data = async (line) => JSON.parse((await berth(`${line} -o json`)).stdout);

async function autoscale(...groups: NodeGroup[]) {
  const autoscaler = await startClusterAutoscaler(cluster, { groups });
  onTestFinished(() => autoscaler.stop());
  await eventually(() => api.get(STATUS));
  return autoscaler;
}

async function tenant() {
  await cluster.kubectl('create', 'role', 'tenant', '--verb=get,list,watch', '--resource=jobs,workloads,localqueues');
  await cluster.kubectl('create', 'rolebinding', 'tenant', '--role=tenant', '--user=tenant');
  await eventually(() => cluster.kubectl('auth', 'can-i', 'list', 'jobs', '--as=tenant'));
  return cluster.kubeconfigFor({ user: 'tenant' });
}

test('explain, nodes, wait and the metrics follow a group from headroom to a stock-out', async () => {
  const group: NodeGroup = { name: 'gpu', max: 3, size: 1, node: { gpu: 8 } };
  await autoscale(group);
  group.stallAt = 'launched';
  await queues(cluster, { gpu: 100 });
  const first = await api.create(job({ name: 'first', pods: 3, gpu: 8 }));
  await eventually(async () => expect(await run.metrics()).toMatch(/^berth_headroom_coming\{.*"nodes"\} 2$/m));
  const second = await api.create(job({ name: 'second', pods: 2, gpu: 8 }));
  await shows(second, 'NodesFit', 'False', 'NotNow');

  const as = await tenant();
  const [explained, nodes, waited] = await Promise.all([
    berth('explain job/first job/second'),
    berth('nodes'),
    berth('wait job/second --for admitted --timeout 0', { as }),
  ]);
  expect(explained.stdout).toMatch(/job\/first is admitted, and waits for new nodes.*2 nodes with 16 \S+ on the way/s);
  expect(explained.stdout).toMatch(/job\/second waits for new nodes.*Have the maximum of node group gpu raised/s);
  expect(nodes.stdout).toMatch(/From node group gpu \(known by its nodes\)\n +Can add +nothing: it is at its maximum/);
  expect([waited.code, waited.stderr]).toEqual([2, expect.stringMatching(/at its maximum of 3 nodes/)]);

  group.stallAt = undefined;
  await runs(first, 3);
  Object.assign(group, { max: 9, refusal: 'max cluster gpu limit reached' });
  await shows(second, 'NodesFit', 'False', 'NotNow', /avoided until/);
  const [refused, own, draft, { items }] = await Promise.all([
    berth('explain job/second'),
    berth('explain job/second', { as }),
    berth('explain -f -', { input: stringify(job({ name: 'draft', pods: 3, gpu: 8 })) }),
    data('nodes'),
  ]);
  expect(refused.stdout).toMatch(/^job\/second waits for .*Evicted at .*max cluster gpu limit.*then one job tries/s);
  expect(own.stdout).toMatch(/^job\/second waits for .*max cluster gpu limit.*avoided until/s);
  expect(draft.stdout).toMatch(/^job\/draft would wait .*avoided until/s);
  expect(items[0].headroom.sources).toMatchObject([{ avoided: { why: expect.stringMatching(/max cluster gpu/) } }]);
  expect(await run.metrics()).toMatch(/^berth_stock_outs_total\{.*source="gpu".*\} 1$/m);
});

test('check ties flavors to groups, and warns of what it cannot tell', async () => {
  const inPool = (name, pool, more): NodeGroup => ({ name, max: 2, node: { labels: { pool } }, ...more });
  const autoscaler = await autoscale(
    inPool('a', 'full', { size: 2 }),
    inPool('b', 'open', { size: 1 }),
    inPool('c', 'open', {}),
  );
  await cluster.addNode({ name: 'own', labels: { pool: 'owned' } });
  for (const name of ['full', 'open', 'owned'])
    await queues(cluster, { name, flavor: name, nodeLabels: { pool: name }, cpu: 1 });
  const check = async () => {
    const { flavors, findings } = await data('check');
    const own = findings.filter(({ id }) => /^(autoscaler|node-group)-/.test(id));
    const rows = flavors.map(({ name, capacity, reason }) => `${name} ${capacity} ${reason}`);
    return { rows, found: Object.fromEntries(own.map((each) => [each.id, each])) };
  };
  await eventually(async () => expect((await api.get(STATUS)).data.status).toMatch(/nodeGroups/));
  const { subjects, commands } = (await check()).found['node-group-untied'];
  expect(subjects).toEqual(['full', 'open', 'owned'].map((name) => `ResourceFlavor ${name}: c`));
  await paste(cluster, commands);
  const lists = (await api.list('ResourceFlavor')).map(({ metadata }) => metadata.annotations?.[NODE_GROUPS]);
  expect(lists).toEqual(['a', 'b', undefined]);
  await api.patch('ResourceFlavor', 'open', { metadata: { annotations: { [NODE_GROUPS]: 'b,c' } } });
  expect(await check()).toEqual({
    rows: ['full fixed cluster-autoscaler', 'open elastic cluster-autoscaler', 'owned fixed default'],
    found: {},
  });

  const listing = (value) => api.create(flavor({ name: 'typo', annotations: { [NODE_GROUPS]: value } }));
  await expect(listing('')).rejects.toThrow(/must list at least one node group/);
  await listing('a,d*');
  expect((await check()).found).toMatchObject({ 'node-group-unknown': { subjects: ['ResourceFlavor typo: d*'] } });

  await autoscaler.kill();
  await api.apply(statusConfigMap(undefined, 'yaml', new Date(Date.now() - 3_600_000)));
  const { rows, found } = await check();
  expect([rows[1], Object.keys(found)]).toEqual(['open fixed default', ['autoscaler-status-stale']]);
});

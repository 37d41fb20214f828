import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { defaultConfiguration } from '../../src/api/configuration/index.ts';
import { permissionsFor } from '../../src/cli/controller/permissions.ts';
import { UNFILLED_MS } from '../../src/controllers/nodes/protected-nodes.ts';
import { startClusterAutoscaler } from '../harness/autoscalers/cluster-autoscaler.ts';
import { karpenterCrds, startKarpenter } from '../harness/autoscalers/karpenter.ts';
import { grant } from '../harness/roles.ts';
import {
  admissionCheck,
  eventually,
  flavor,
  GPU,
  job,
  nodePool,
  pod,
  queues,
  startBerth,
  until,
  useCluster,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const { cluster, api } = useCluster({ backend: 'local', definitions: karpenterCrds() });
const { gone, runs, shows } = observe(cluster);

const DISABLED = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const UNDISRUPTED = 'karpenter.sh/do-not-disrupt';
const MARK = 'berth.dev/protected-by';

/** Each starts with so many nodes of 8 GPUs, which is all that it may have. It returns their group. */
const AUTOSCALERS = {
  async [DISABLED](size) {
    const group = { name: 'gpu', size, max: size, node: { gpu: 8 } };
    const autoscaler = await startClusterAutoscaler(cluster, { groups: [group] });
    onTestFinished(() => autoscaler.stop());
    return group;
  },
  async [UNDISRUPTED](size) {
    const pool = { name: 'gpu', size, limits: { [GPU]: `${8 * size}` }, node: { gpu: 8 } };
    const karpenter = await startKarpenter(cluster, [pool]);
    onTestFinished(() => karpenter.stop());
    return pool;
  },
};

const names = async () => (await api.list('Node')).map(({ metadata }) => metadata.name);
const annotated = async (key) =>
  (await api.list('Node')).filter(({ metadata }) => metadata.annotations?.[key]).map(({ metadata }) => metadata.name);
const marked = (count) =>
  eventually(async () => {
    const nodes = await annotated(MARK);
    expect(nodes).toHaveLength(count);
    return nodes;
  });

/** Submits a job that gets its quota and its room, and then waits for a check until `pass` is called. */
async function submitChecked(pods) {
  const { status, ...check } = admissionCheck('budget');
  await api.patchStatus(await api.create(check), { status });
  const spec = { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } };
  const { clusterQueue } = await queues(cluster, { gpu: 32, spec });
  const train = await api.create(job({ name: 'train', pods, gpu: 8 }));
  await shows(train, 'NodesFit', 'True');
  return { train, pass: () => api.patch(clusterQueue, { spec: { admissionChecksStrategy: null } }) };
}

test.for([DISABLED, UNDISRUPTED])("%s keeps a job's nodes during its check, and a user's own stays", async (key) => {
  const group = await AUTOSCALERS[key](3);
  const [users] = await names();
  await api.patch('Node', users, { metadata: { annotations: { [key]: 'true' } } });
  await startBerth(cluster);
  const { train, pass } = await submitChecked(2);
  const [berths] = await marked(1);
  expect(await annotated(key)).toEqual([users, berths]);

  group.unneededMs = 0;
  await eventually(async () => expect(await names()).toEqual([users, berths]));
  await pass();
  expect((await runs(train, 2)).map(({ spec }) => spec.nodeName).sort()).toEqual([users, berths]);
  await marked(0);
  expect(await annotated(key)).toEqual([users]);
});

test('a new leader keeps what is still promised without a write, and takes back the rest', async () => {
  await AUTOSCALERS[DISABLED](3);
  const berth = await startBerth(cluster);
  const { train } = await submitChecked(2);
  const [first, second] = await marked(2);
  const versionOf = async (name) => (await api.get('Node', name)).metadata.resourceVersion;
  const version = await versionOf(first);
  await berth.stop();
  const third = (await names()).at(-1);
  await api.patch('Node', third, { metadata: { annotations: { [DISABLED]: 'true', [MARK]: DISABLED } } });
  await berth.restart();
  expect(await marked(2)).toEqual([first, second]);
  expect(await versionOf(first)).toBe(version);

  await api.patch('Node', first, { metadata: { annotations: { [DISABLED]: null } } });
  await eventually(async () => expect(await annotated(DISABLED)).toEqual([first, second]));
  await api.delete(train);
  await marked(0);
  expect(await annotated(DISABLED)).toEqual([]);
});

test('a node on hold outlasts its last pod', async () => {
  const group = await AUTOSCALERS[DISABLED](2);
  await api.create(flavor({ annotations: { 'berth.dev/elastic': 'false' } }));
  await queues(cluster, { gpu: 16 });
  const nodes = await names();
  const [early, late] = await Promise.all(nodes.map((node) => api.create(pod({ name: node, node, gpu: 1 }))));
  await startBerth(cluster, { args: ['--hold-after', '1s'] });
  const big = await api.create(job({ name: 'big', pods: 2, gpu: 8 }));
  await marked(2);
  group.unneededMs = 0;
  await api.delete(early);
  await gone(early);
  await sleep(1000);
  expect(await names()).toEqual(nodes);
  await api.delete(late);
  await runs(big, 2);
  await marked(0);
});

test('without an autoscaler no node is written, but what an earlier leader left is removed', async () => {
  const plain = await cluster.addNode({ name: 'a', gpu: 8 });
  await cluster.addNode({ name: 'b', annotations: { [DISABLED]: 'true', [MARK]: DISABLED } });
  await startBerth(cluster);
  await submitChecked(1);
  await marked(0);
  await sleep(UNFILLED_MS + 2000);
  expect(await annotated(DISABLED)).toEqual([]);
  expect((await api.get(plain)).metadata.annotations?.[MARK]).toBeUndefined();
});

test('a protected node that is deleted stays deleted', async () => {
  const { status: _, ...pool } = nodePool({ name: 'gpu' });
  await api.create(pool);
  const labels = { 'karpenter.sh/nodepool': 'gpu' };
  const [lost] = await Promise.all(['a', 'b'].map((name) => cluster.addNode({ name, gpu: 8, labels })));
  await startBerth(cluster);
  const { train } = await submitChecked(2);
  await marked(2);
  await Promise.all([api.delete(lost), api.delete(train)]);
  await marked(0);
  expect(await names()).toEqual(['b']);
});

test('without the right to patch nodes Berth warns once, and jobs run', async () => {
  await AUTOSCALERS[DISABLED](2);
  const rights = permissionsFor(defaultConfiguration()).filter(
    ({ resource, verbs }) => resource !== 'nodes' || !verbs.includes('patch'),
  );
  const berth = await startBerth(cluster, { kubeconfig: await grant(cluster, 'older', rights) });
  const { train, pass } = await submitChecked(2);
  const complaints = () => berth.logs.filter(({ level }) => ['warn', 'error'].includes(level));
  await until(() => complaints().length > 0);
  await pass();
  await runs(train, 2);
  expect(complaints()).toMatchObject([{ msg: expect.stringContaining('grant patch on nodes') }]);
  expect(await annotated(DISABLED)).toEqual([]);
});

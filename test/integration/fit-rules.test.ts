import { describe, expect, test } from 'vitest';
import {
  condition,
  eventually,
  job,
  pod,
  podsOf,
  queues,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const { cluster, api, berth } = useCluster({ berth: true });
const { shows, runs, matches, admitted, gone } = observe(cluster);

const HOSTNAME = 'kubernetes.io/hostname';

async function nodesOf(sizes) {
  for (const [name, size] of Object.entries(sizes)) {
    await cluster.addNode({ name, ...(typeof size === 'number' ? { cpu: size } : size) });
  }
  await queues(cluster, { cpu: 1000 });
}

const submit = (name, options) => api.create(job({ name, cpu: 1, ...options }));
const refused = (owner, verdict, message?) => shows(owner, 'NodesFit', 'False', verdict, message);
const nodesRunning = async (owner, count = 1) => (await runs(owner, count)).map(({ spec }) => spec.nodeName).sort();
const foreign = async (options) => matches(await api.create(pod(options)), { status: { phase: 'Running' } });
const shunning = (matchLabels) => ({
  podAntiAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: HOSTNAME, labelSelector: { matchLabels } }],
  },
});

describe.each([
  ['InterPodAffinity', { podLabels: { app: 'solo' }, affinity: shunning({ app: 'solo' }) }],
  ['NodePorts', { container: { ports: [{ containerPort: 80, hostPort: 8080 }] } }],
])('%s', (predicate, rule) => {
  test("holds among a gang's own pods", async () => {
    await nodesOf({ a: 8, b: 8 });
    const three = await submit('three', { pods: 3, ...rule });
    await refused(three, 'Never', predicate);
    expect(await nodesRunning(await submit('two', { pods: 2, ...rule }), 2)).toEqual(['a', 'b']);
    expect(await podsOf(cluster, three)).toEqual([]);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('holds against a slot that no pod has filled', async () => {
    await nodesOf({ a: 8 });
    const idle = await admitted(await api.create(workload({ cpu: 1, ...rule })));
    const next = await submit('next', rule);
    await refused(next, 'NotNow', predicate);
    await api.delete(idle);
    await runs(next);
    expect(cluster.unschedulable).toEqual([]);
  });
});

describe('rules between pods', () => {
  test("a slot's anti-affinity keeps away a pod that has none", async () => {
    await nodesOf({ a: 8 });
    await admitted(await api.create(workload({ cpu: 1, affinity: shunning({ app: 'noisy' }) })));
    await refused(await submit('noisy', { podLabels: { app: 'noisy' } }), 'NotNow', 'InterPodAffinity');
    await runs(await submit('quiet', {}));
  });

  test.each(['job-name', 'batch.kubernetes.io/job-name'])(
    "selectors see the Job controller's label %s",
    async (key) => {
      await nodesOf({ a: 8, b: 8 });
      const affinity = shunning({ [key]: 'three' });
      await refused(await submit('three', { pods: 3, affinity }), 'Never', 'InterPodAffinity');
      await runs(await submit('namesake', { pods: 3, affinity }), 3);
      const two = await submit('two', { pods: 2, affinity: shunning({ [key]: 'two' }) });
      expect(await nodesRunning(two, 2)).toEqual(['a', 'b']);
      expect(cluster.unschedulable).toEqual([]);
    },
  );

  test('spread pods lean to their nodes and are not pinned', async () => {
    await nodesOf({ a: 8, b: 2 });
    const spread = (app, pods) => {
      const constraint = { maxSkew: 1, topologyKey: HOSTNAME, whenUnsatisfiable: 'DoNotSchedule' };
      const topologySpreadConstraints = [{ ...constraint, labelSelector: { matchLabels: { app } } }];
      return submit(app, { pods, podLabels: { app }, podSpec: { topologySpreadConstraints } });
    };
    await refused(await spread('six', 6), 'Never', 'PodTopologySpread');
    const pods = await runs(await spread('four', 4), 4);
    expect(pods.map(({ spec }) => spec.nodeName).sort()).toEqual([...'aabb']);
    for (const { spec } of pods) {
      expect(Object.keys(spec.affinity.nodeAffinity)).toEqual(['preferredDuringSchedulingIgnoredDuringExecution']);
    }
    expect(cluster.unschedulable).toEqual([]);
  });
});

describe('pod sets', () => {
  /** Plays the controller of a job with several roles. Returns the nodes of each pod set's pods. */
  async function launch(owner) {
    const { metadata, spec } = await admitted(owner);
    const nodes = {};
    for (const { name, count, template } of spec.podSets) {
      nodes[name] = [];
      for (let i = 0; i < count; i++) {
        const labels = { 'kueue.x-k8s.io/podset': name };
        const annotations = { 'kueue.x-k8s.io/workload': metadata.name };
        const running = await foreign({ name: `${name}-${i}`, labels, annotations, spec: template.spec });
        nodes[name].push(running.spec.nodeName);
      }
      nodes[name].sort();
    }
    expect(cluster.unschedulable).toEqual([]);
    return nodes;
  }

  test('the only placement is found, though a greedy order misses it', async () => {
    await nodesOf({ a: 2, b: 4, c: 3 });
    const podSets = [
      { name: 'leader', cpu: 1 },
      { name: 'workers', cpu: 2, pods: 4 },
    ];
    expect(await launch(await api.create(workload({ podSets })))).toEqual({ leader: ['c'], workers: [...'abbc'] });
  });

  test('a leader is judged by its own constraints', async () => {
    await nodesOf({ a: 4, b: 4 });
    const podSets = [
      { name: 'leader', cpu: 1, nodeSelector: { role: 'head' } },
      { name: 'workers', cpu: 1, pods: 2 },
    ];
    const gang = await api.create(workload({ podSets }));
    await refused(gang, 'Never', 'pod set "leader": 2 NodeAffinity');
    await api.patch(await api.get('Node', 'b'), { metadata: { labels: { role: 'head' } } });
    expect((await launch(gang)).leader).toEqual(['b']);
  });
});

describe('whose room it is', () => {
  test('a terminating pod holds its room', async () => {
    await nodesOf({ a: 4 });
    const leaving = await foreign({ node: 'a', cpu: 4, terminateFor: 'forever' });
    await api.delete(leaving);
    const next = await submit('next', {});
    await refused(next, 'NotNow', 'insufficient cpu');
    await cluster.kubelet.finish(leaving);
    await runs(next);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('a placeholder is room of last resort, and kube-scheduler preempts it', async () => {
    await api.create({
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name: 'spare' },
      value: -10,
    });
    await nodesOf({ a: 4, b: 8 });
    const placeholder = await eventually(() => foreign({ node: 'a', cpu: 4, priorityClassName: 'spare' }));
    expect(await nodesRunning(await submit('first', { pods: 2, cpu: 4 }), 2)).toEqual(['b', 'b']);
    expect((await api.get(placeholder)).metadata.deletionTimestamp).toBeUndefined();
    const last = await submit('last', { cpu: 4 });
    expect(await nodesRunning(last)).toEqual(['a']);
    await gone(placeholder);
    expect(condition(await workloadOf(cluster, last), 'Evicted')).toBeUndefined();
  });
});

describe('the pod that will exist', () => {
  test("takes a LimitRange's defaults", async () => {
    await nodesOf({ a: 4 });
    const limits = [{ type: 'Container', defaultRequest: { cpu: '3' } }];
    const metadata = { name: 'defaults', namespace: 'default' };
    const range = await api.create({ apiVersion: 'v1', kind: 'LimitRange', metadata, spec: { limits } });
    const pair = await submit('pair', { pods: 2, cpu: undefined });
    await refused(pair, 'Never', 'room for only 1 of its 2 pods');
    await api.patch(range, { spec: { limits: [{ type: 'Container', defaultRequest: { cpu: '2' } }] } });
    expect((await runs(pair, 2)).map(({ spec }) => spec.containers[0].resources.requests.cpu)).toEqual(['2', '2']);
    expect(cluster.unschedulable).toEqual([]);
  });

  test("takes a RuntimeClass's overhead, selector and tolerations", async () => {
    const taints = [{ key: 'sandbox', effect: 'NoSchedule' }];
    await nodesOf({ plain: 16, sandbox: { cpu: 4, labels: { sandbox: 'yes' }, taints } });
    await api.create({
      apiVersion: 'node.k8s.io/v1',
      kind: 'RuntimeClass',
      metadata: { name: 'sandbox' },
      handler: 'sandbox',
      overhead: { podFixed: { cpu: '1' } },
      scheduling: { nodeSelector: { sandbox: 'yes' }, tolerations: [{ key: 'sandbox', operator: 'Exists' }] },
    });
    const podSpec = { runtimeClassName: 'sandbox' };
    await refused(await submit('four', { cpu: 4, podSpec }), 'Never', '1 NodeAffinity, 1 NodeResourcesFit');
    expect(await nodesRunning(await submit('three', { cpu: 3, podSpec }))).toEqual(['sandbox']);
    expect(cluster.unschedulable).toEqual([]);
  });
});

describe('the reason', () => {
  const gauge = async () => (await berth.metrics()).match(/^berth_workloads_refused_by_nodes.*/gm)?.sort() ?? [];
  const sample = (predicate, verdict, count) =>
    `berth_workloads_refused_by_nodes{cluster_queue="main",predicate="${predicate}",verdict="${verdict}"} ${count}`;
  const told = async ({ metadata }) =>
    (await api.list('Event', { fieldSelector: `involvedObject.uid=${metadata.uid},reason=Pending` })).map(
      ({ message }) => message,
    );

  test('is counted by predicate for as long as the Workloads wait', async () => {
    await nodesOf({ a: 4, b: { cpu: 4, unschedulable: true } });
    await foreign({ node: 'a', cpu: 4 });
    const jobs = [await submit('one', {}), await submit('two', {}), await submit('huge', { cpu: 8 })];
    const expected = [
      sample('NodeResourcesFit', 'Never', 1),
      sample('NodeResourcesFit', 'NotNow', 2),
      sample('NodeUnschedulable', 'NotNow', 2),
    ];
    await eventually(async () => expect(await gauge()).toEqual(expected));
    await cluster.addNode({ name: 'c', cpu: 16 });
    for (const each of jobs) await runs(each);
    expect(await gauge()).toEqual([]);
  });

  test('is in NodesFit and in an Event on the Job, and is told anew only for more than a count', async () => {
    await nodesOf({ a: 1 });
    const big = await submit('big', { cpu: 4 });
    const first = condition(await refused(big, 'Never', '0/1 nodes.* 1 NodeResourcesFit'), 'NodesFit').message;
    await cluster.addNode({ name: 'b', cpu: 1 });
    await refused(await submit('later', { cpu: 5 }), 'Never', '0/2 nodes');
    expect(condition(await workloadOf(cluster, big), 'NodesFit').message).toBe(first);
    await cluster.addNode({ name: 'c', cpu: 8, unschedulable: true });
    await refused(big, 'NotNow', '1 is cordoned');
    await eventually(async () => expect((await told(big)).join()).toContain('NodeUnschedulable'));
    const messages = await told(big);
    expect(messages).toContainEqual(expect.stringContaining(first));
    expect(messages.join()).not.toContain('0/2 nodes');
  });
});

import { describe, expect, onTestFinished, test } from 'vitest';
import {
  condition,
  eventually,
  FLAVOR,
  flavor,
  GPU,
  job,
  pod,
  podsOf,
  queues,
  startBerth,
  until,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';

const { cluster, api, berth } = useCluster({ berth: true });

const AMPLE = { cpu: 1000, gpu: 1000 };

const addNodes = (names, options) => Promise.all([...names].map((name) => cluster.addNode({ name, ...options })));
const submit = (name, options) => api.create(job({ name, ...options }));
const current = (owner) => (owner.kind === 'Workload' ? api.get(owner) : workloadOf(cluster, owner));
const annotateFlavor = (annotations) => api.create(flavor({ annotations }));
const flavorOf = async (owner) => (await current(owner)).status.admission.podSetAssignments[0].flavors.cpu;

/** Berth watches pods and jobs apart, so a foreign pod is given until it runs to be seen. */
async function foreign(node, options) {
  const created = await api.create(pod({ name: `foreign-${node}`, node, ...options }));
  await eventually(async () => (await api.get(created)).status.phase === 'Running');
  return created;
}

/** The nodes to which kube-scheduler has bound the pods of a Job, once it has bound them all. */
function runs(owner) {
  return eventually(async () => {
    const nodes = (await podsOf(cluster, owner)).map(({ spec }) => spec.nodeName).filter(Boolean);
    expect(nodes).toHaveLength(owner.spec.parallelism);
    return nodes.sort();
  });
}

function judged(owner, reason, message = '') {
  return eventually(async () => {
    const seen = await current(owner);
    expect(condition(seen, 'NodesFit')).toMatchObject({ reason, message: expect.stringContaining(message) });
    return seen;
  });
}

/** Refused by the nodes, with neither quota nor pods. */
async function waits(owner, reason, message = '') {
  const seen = await judged(owner, reason, message);
  expect(condition(seen, 'NodesFit').status).toBe('False');
  expect(condition(seen, 'QuotaReserved')).toMatchObject({
    status: 'False',
    message: expect.stringContaining(condition(seen, 'NodesFit').message),
  });
  expect(seen.status.admission).toBeUndefined();
  expect(await podsOf(cluster, owner)).toEqual([]);
}

/** Admitted on quota alone: its pod reaches kube-scheduler as it was written, and finds no node. */
async function isLeftToScheduler(owner) {
  const refused = await until(async () =>
    (await podsOf(cluster, owner)).find((each) => condition(each, 'PodScheduled')?.reason === 'Unschedulable'),
  );
  expect(refused.spec.affinity).toBeUndefined();
  expect(condition(await current(owner), 'Admitted').status).toBe('True');
}

async function replaceBerth(...args) {
  await berth.stop();
  await startBerth(cluster, { args });
}

describe('room', () => {
  test('room summed over nodes is no fit', async () => {
    await addNodes('abcd', { cpu: 4 });
    await Promise.all([...'abcd'].map((node) => foreign(node, { cpu: 2 })));
    await queues(cluster, AMPLE);
    const three = await submit('three', { cpu: 3 });
    await waits(three, 'NotNow', '0/4 nodes fit pod set "main": 4 NodeResourcesFit (insufficient cpu)');
    await runs(await submit('two', { cpu: 2 }));
    await waits(three, 'NotNow');
    expect(cluster.unschedulable).toEqual([]);
  });

  test('a gang has no pod until all of them fit', async () => {
    await addNodes('abcd', { gpu: 8 });
    const blocker = await foreign('c', { gpu: 1 });
    await queues(cluster, AMPLE);
    const gang = await submit('gang', { pods: 4, gpu: 8 });
    await waits(gang, 'NotNow', 'room for only 3 of its 4 pods');
    await api.delete(blocker);
    expect(await runs(gang)).toEqual([...'abcd']);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('of two gangs that share too little, one runs whole and then the other', async () => {
    await addNodes('abcd', { gpu: 8 });
    await queues(cluster, { gpu: 48 });
    const gangs = await Promise.all(['one', 'two'].map((name) => submit(name, { pods: 3, gpu: 8 })));
    const winner = await until(async () => {
      const workloads = await Promise.all(gangs.map(current));
      return gangs[workloads.findIndex((each) => each.status?.admission)];
    });
    const loser = gangs.find((each) => each !== winner);
    await runs(winner);
    await waits(loser, 'NotNow');
    await cluster.kubelet.finishJob(winner);
    await runs(loser);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('a node in two flavors is counted once', async () => {
    await addNodes('xy', { cpu: 1 });
    for (const name of 'ab') await queues(cluster, { name, flavor: name, cpu: 10 });
    const first = await runs(await submit('first', { queue: 'a', cpu: 1 }));
    const second = await runs(await submit('second', { queue: 'b', cpu: 1 }));
    expect([...first, ...second].sort()).toEqual(['x', 'y']);
    await waits(await submit('third', { queue: 'b', cpu: 1 }), 'NotNow');
    expect(cluster.unschedulable).toEqual([]);
  });

  test('a job starts when a foreign pod leaves', async () => {
    await addNodes('a', { cpu: 4 });
    const blocker = await foreign('a', { cpu: 4 });
    await queues(cluster, AMPLE);
    const next = await submit('next', { cpu: 1 });
    await waits(next, 'NotNow');
    await api.delete(blocker);
    expect(await runs(next)).toEqual(['a']);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('pod slots are counted across pod sets', async () => {
    await addNodes('a', { pods: 2 });
    const blocker = await foreign('a', {});
    await queues(cluster, AMPLE);
    const pair = await api.create(workload({ podSets: [{ cpu: 1 }, { cpu: 1 }] }));
    await waits(pair, 'NotNow', 'NodeResourcesFit (too many pods)');
    await api.delete(blocker);
    expect((await judged(pair, 'Fits')).status.admission.podSetAssignments).toHaveLength(2);
  });

  test('a refusal names each predicate and counts its nodes', async () => {
    const fine = { cpu: 8, labels: { disk: 'ssd' } };
    await addNodes('a', { ...fine, unschedulable: true });
    await addNodes('bc', { ...fine, taints: [{ key: 'reserved', effect: 'NoSchedule' }] });
    await addNodes('d', { cpu: 8 });
    await addNodes('e', { ...fine, cpu: 1 });
    await queues(cluster, AMPLE);
    await waits(
      await submit('choosy', { cpu: 2, nodeSelector: { disk: 'ssd' } }),
      'NotNow',
      '1 NodeAffinity, 1 NodeResourcesFit (insufficient cpu), 1 NodeUnschedulable, 2 TaintToleration',
    );
    await waits(await submit('named', { cpu: 2, podSpec: { nodeName: 'e' } }), 'Never', '4 NodeName');
    const tolerations = [{ key: 'reserved', operator: 'Exists' }];
    const tolerant = await submit('tolerant', { pods: 2, cpu: 8, nodeSelector: { disk: 'ssd' }, tolerations });
    expect(await runs(tolerant)).toEqual(['b', 'c']);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('a flavor whose nodes refuse the job is passed over for the next', async () => {
    for (const [name, cpu] of Object.entries({ small: 2, large: 8 })) {
      await cluster.addNode({ name, cpu, labels: { size: name } });
      await api.create(flavor({ name, nodeLabels: { size: name } }));
    }
    await queues(cluster, { flavors: ['small', 'large'].map((name) => ({ name, cpu: 100 })) });
    for (const [name, cpu, expected] of [
      ['too-big', 4, 'large'],
      ['fits', 2, 'small'],
      ['too-late', 2, 'large'],
    ]) {
      const each = await submit(name, { cpu });
      expect([await runs(each), await flavorOf(each)]).toEqual([[expected], expected]);
    }
    expect(cluster.unschedulable).toEqual([]);
  });
});

describe('what can never fit', () => {
  test('holds no quota', async () => {
    await addNodes('ab', { gpu: 4 });
    await queues(cluster, { gpu: 8 });
    await waits(await submit('big', { gpu: 8 }), 'Never', 'no node is large enough');
    expect(await runs(await submit('halves', { pods: 2, gpu: 4 }))).toEqual(['a', 'b']);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('blocks nobody under StrictFIFO, and starts when a node comes', async () => {
    await addNodes('a', { gpu: 4 });
    await queues(cluster, { ...AMPLE, strategy: 'StrictFIFO' });
    const big = await submit('big', { gpu: 8 });
    await waits(big, 'Never', `insufficient ${GPU}`);
    expect(await runs(await submit('small', { gpu: 4 }))).toEqual(['a']);
    await addNodes('b', { gpu: 8 });
    expect(await runs(big)).toEqual(['b']);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('is told of the annotation if its flavor has no nodes', async () => {
    await addNodes('a', {});
    await queues(cluster, { ...AMPLE, nodeLabels: { pool: 'empty' } });
    const stranded = await submit('stranded', { cpu: 1 });
    await waits(stranded, 'Never', 'berth.dev/elastic');
    await api.patch(await api.get('ResourceFlavor', FLAVOR), {
      metadata: { annotations: { 'berth.dev/elastic': 'true' } },
    });
    await isLeftToScheduler(stranded);
  });
});

describe('steering', () => {
  test('small pods are packed, so that a whole node stays free for a big one', async () => {
    await addNodes('ab', { gpu: 8 });
    await queues(cluster, AMPLE);
    const [first, second] = await runs(await submit('halves', { pods: 2, gpu: 4 }));
    expect(second).toBe(first);
    expect(await runs(await submit('whole', { gpu: 8 }))).not.toContain(first);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('a first pod is gated and then pinned; its retry only leans to the node', async () => {
    const versions = [];
    const watch = await api.watch('Pod', (_type, each) => void versions.push(each));
    onTestFinished(() => watch.stop());
    await addNodes('ab', {});
    await queues(cluster, AMPLE);
    const own = { weight: 1, preference: { matchExpressions: [{ key: 'disk', operator: 'Exists' }] } };
    const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [own] } };
    const retried = await submit('retried', { cpu: 1, affinity });
    const [node] = await runs(retried);
    const term = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] };
    const ungated = await until(() => versions.find(({ spec }) => !spec.schedulingGates));
    expect(versions[0].spec.schedulingGates).toEqual([{ name: 'berth.dev/placement' }]);
    expect(versions[0].spec.affinity).toEqual(affinity);
    expect(ungated.spec.affinity.nodeAffinity).toEqual({
      ...affinity.nodeAffinity,
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] },
    });

    await cluster.kubelet.finish(ungated, 'Failed');
    const retry = await until(() =>
      versions.find(({ metadata, spec }) => metadata.uid !== ungated.metadata.uid && spec.nodeName),
    );
    expect(retry.spec.affinity.nodeAffinity).toEqual({
      preferredDuringSchedulingIgnoredDuringExecution: [own, { weight: 100, preference: term }],
    });
    expect(cluster.unschedulable).toEqual([]);
  });

  test("another scheduler's pods are not pinned, and what can be refuted still is", async () => {
    await addNodes('a', { cpu: 4 });
    await queues(cluster, AMPLE);
    const podSpec = { schedulerName: 'other' };
    await waits(await submit('big', { cpu: 8, podSpec }), 'Never');
    const small = await submit('small', { cpu: 1, podSpec });
    await judged(small, 'Unknown', '"other"');
    const released = await until(async () => (await podsOf(cluster, small)).find(({ spec }) => !spec.schedulingGates));
    expect(released.spec.affinity).toBeUndefined();
  });
});

describe('elastic flavors', () => {
  test('by annotation: lack of room is Unknown, and the pod waits for the new node', async () => {
    await addNodes('a', { cpu: 1 });
    await annotateFlavor({ 'berth.dev/elastic': 'true' });
    await queues(cluster, AMPLE);
    const big = await submit('big', { cpu: 4 });
    expect(condition(await judged(big, 'Unknown', 'autoscaler'), 'NodesFit').status).toBe('Unknown');
    await isLeftToScheduler(big);
    await addNodes('b', { cpu: 4 });
    expect(await runs(big)).toEqual(['b']);
  });

  test("by the autoscaler's ConfigMap, unless the flavor says otherwise", async () => {
    await addNodes('a', { cpu: 1 });
    await api.create(flavor({ name: 'fixed', annotations: { 'berth.dev/elastic': 'false' } }));
    await queues(cluster, { ...AMPLE, name: 'fixed', flavor: 'fixed' });
    await queues(cluster, AMPLE);
    const big = await submit('big', { cpu: 4 });
    await waits(big, 'Never');
    const metadata = { namespace: 'kube-system', name: 'cluster-autoscaler-status' };
    await api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    await judged(big, 'Unknown', 'autoscaler');
    await isLeftToScheduler(big);
    await waits(await submit('fixed', { cpu: 4, queue: 'fixed' }), 'Never');
  });
});

describe.each([
  ['advise', 'Never'],
  ['off', undefined],
])('mode %s', (mode, verdict) => {
  async function admitsOnQuota() {
    await addNodes('a', { cpu: 1 });
    await queues(cluster, AMPLE);
    const small = await submit('small', { cpu: 1 });
    await runs(small);
    expect((await podsOf(cluster, small))[0].spec.affinity).toBeUndefined();
    const big = await submit('big', { cpu: 4 });
    await isLeftToScheduler(big);
    expect(condition(await current(big), 'NodesFit')?.reason).toBe(verdict);
  }

  test('by flavor annotation', async () => {
    await annotateFlavor({ 'berth.dev/fit': mode });
    await admitsOnQuota();
  });

  test('by flag, which a flavor overrides', async () => {
    await replaceBerth('--fit', mode);
    await admitsOnQuota();
    await api.create(flavor({ name: 'strict', annotations: { 'berth.dev/fit': 'enforce' } }));
    await queues(cluster, { ...AMPLE, name: 'strict', flavor: 'strict' });
    await waits(await submit('strict', { cpu: 4, queue: 'strict' }), 'Never');
  });
});

describe('slots', () => {
  test('that no pod fills lapse, while their Workload keeps its quota', async () => {
    await replaceBerth('--slot-lapse', '3s');
    await addNodes('a', { cpu: 4 });
    await queues(cluster, AMPLE);
    const idle = await api.create(workload({ name: 'idle', cpu: 4 }));
    await judged(idle, 'Fits');
    expect(await runs(await submit('next', { cpu: 4 }))).toEqual(['a']);
    await until(async () => (await api.list('Event', 'default')).find(({ reason }) => reason === 'SlotsLapsed'));
    expect(condition(await current(idle), 'QuotaReserved').status).toBe('True');
    expect(cluster.unschedulable).toEqual([]);
  });

  test('are rebuilt after a restart: full nodes admit nothing more, and no pod is counted twice', async () => {
    await addNodes('abcd', { cpu: 4 });
    await foreign('d', { cpu: 4 });
    await queues(cluster, AMPLE);
    const running = await submit('running', { cpu: 4 });
    await runs(running);
    const idle = await api.create(workload({ name: 'idle', pods: 2, cpu: 4 }));
    await judged(idle, 'Fits');
    const waiting = await submit('waiting', { cpu: 4 });
    await waits(waiting, 'NotNow');

    await berth.restart();
    const late = await submit('late', { pods: 2, cpu: 3 });
    await waits(late, 'NotNow');
    await waits(waiting, 'NotNow');
    await api.delete(idle);
    await runs(waiting);
    await waits(late, 'NotNow');
    await cluster.kubelet.finishJob(running);
    await runs(late);
    expect(cluster.unschedulable).toEqual([]);
  });
});

import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { looseCrd } from '../harness/loose-crd.ts';
import {
  clusterQueue,
  condition,
  eventually,
  flavor,
  installCrds,
  job,
  merge,
  namespace,
  pod,
  priorityClass,
  queues,
  readManifests,
  topology,
  until,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { observe, QUEUE_LABEL } from './observations.ts';

const UPSTREAM = process.env.BERTH_UPSTREAM;
const LWS = 'leaderworkerset.sigs.k8s.io';
const GROUP = 'leaderworkerset.x-k8s.io';
const frameworks = ['batch/job', 'deployment', 'statefulset', `${GROUP}/leaderworkerset`];

const { cluster, api, berth } = useCluster({
  berth: { config: { integrations: { frameworks } } },
  setup: (it) => it.addNode({ name: 'node', cpu: 16 }),
});
const { admitted, gone, matches, runs, shows, waits } = observe(cluster);

const template = (app, cpu = 1) => ({
  metadata: { labels: { app } },
  spec: pod({ cpu, spec: { restartPolicy: 'Always' } }).spec,
});
const app = (kind, name, replicas, over = {}) =>
  merge(
    {
      apiVersion: 'apps/v1',
      kind,
      metadata: { name, namespace: 'default', labels: { [QUEUE_LABEL]: 'main' } },
      spec: { replicas, selector: { matchLabels: { app: name } }, template: template(name) },
    },
    over,
  );
const stateOf = ({ metadata, spec, status }) =>
  metadata.deletionTimestamp ? 'Ending' : spec.schedulingGates ? 'Gated' : status.phase;
const podsAre = (states, namespace = 'default', label = stateOf) =>
  eventually(async () => expect((await api.list('Pod', { namespace })).map(label).sort()).toEqual(states));
const times = (count, state) => Array(count).fill(state);
const workloadsAre = (count) => eventually(async () => expect(await api.list('Workload')).toHaveLength(count));
const scale = (object, replicas) => api.patch(object, { spec: { replicas } });
const containers = (cpu, image) => [{ ...template('', cpu).spec.containers[0], image }];

async function installLeaderWorkerSets() {
  const kind = { group: GROUP, version: 'v1', kind: 'LeaderWorkerSet', plural: 'leaderworkersets', namespaced: true };
  const real = UPSTREAM && readManifests(join(UPSTREAM, `crds/jobs/${GROUP}_leaderworkersets.yaml`));
  await installCrds(api, real || [looseCrd(kind)]);
}

/** Does the operator's part once: a StatefulSet of leaders, and one of workers for each of these. */
async function operate(set) {
  const { name } = set.metadata;
  const { size, leaderTemplate, workerTemplate } = set.spec.leaderWorkerTemplate;
  const make = ({ apiVersion, kind, metadata }, own, source, labels, annotations, spec) =>
    api.create({
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata: {
        name: own,
        namespace: 'default',
        labels: { [`${LWS}/name`]: name },
        ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }],
      },
      spec: {
        ...spec,
        podManagementPolicy: 'Parallel',
        selector: { matchLabels: { set: own } },
        template: merge(source, { metadata: { labels: { set: own, [`${LWS}/name`]: name, ...labels }, annotations } }),
      },
    });
  const leaders = await make(set, name, leaderTemplate, {}, {}, { replicas: set.spec.replicas });
  for (let index = 0; index < set.spec.replicas; index++) {
    const own = `${name}-${index}`;
    const leader = await eventually(() => api.get('Pod', own));
    const [labels, annotations] = [{ [`${LWS}/group-index`]: `${index}` }, { [`${LWS}/leader-name`]: own }];
    await make(leader, own, workerTemplate, labels, annotations, { replicas: size - 1, ordinals: { start: 1 } });
  }
  return leaders;
}

test('a Deployment has a Workload for each pod, through a rolling update and its deletion', async () => {
  const made = await queues(cluster, { cpu: 2 });
  const bare = await api.create(pod({ queue: 'main' }), { dryRun: 'All' });
  expect(bare.spec.schedulingGates).toBeUndefined();
  const web = await api.create(app('Deployment', 'web', 3));
  await podsAre(['Gated', 'Running', 'Running']);
  await workloadsAre(3);
  expect((await api.list('Pod')).flatMap(({ metadata }) => metadata.finalizers ?? [])).toEqual([]);
  await api.patch(made.clusterQueue, { spec: clusterQueue({ cpu: 4 }).spec });
  await api.patch(web, { spec: { template: { spec: { containers: containers(1, 'new') } } } });
  await podsAre(times(3, 'new Running'), 'default', (each) => `${each.spec.containers[0].image} ${stateOf(each)}`);
  await workloadsAre(3);
  await api.delete(web);
  await workloadsAre(0);
});

test('a StatefulSet is one gang, through eviction, a rolling update, scaling and the end of its namespace', async () => {
  const doomed = await api.create(namespace('doomed'));
  const there = { namespace: 'doomed' };
  await queues(cluster, { cpu: 3, ...there, preemption: { withinClusterQueue: 'LowerPriority' } });
  const db = await api.create(app('StatefulSet', 'db', 2, { metadata: there }));
  await podsAre(times(2, 'Running'), 'doomed');
  const own = await shows(await workloadOf(cluster, db), 'PodsReady', 'True');
  expect(own.metadata.annotations).toMatchObject({ 'kueue.x-k8s.io/job-owner-gvk': 'apps/v1, Kind=StatefulSet' });
  expect(own.spec.podSets).toMatchObject([{ name: 'main', count: 2 }]);
  const edit = (cpu) => api.patch(db, { spec: { template: { spec: { containers: containers(cpu, 'new') } } } });
  await expect(edit(2)).rejects.toThrow(/requests/);

  await api.create(priorityClass('high', 10));
  const high = await api.create(job({ ...there, cpu: 3, priorityClass: 'high' }));
  await runs(high);
  await shows(own, 'Requeued', 'True', 'Preempted');
  await api.delete(high, { propagationPolicy: 'Background' });
  await edit(1);
  await podsAre(times(2, 'new Running'), 'doomed', (each) => `${each.spec.containers[0].image} ${stateOf(each)}`);

  await scale(db, 0);
  expect((await shows(own, 'QuotaReserved', 'False', 'OnHold')).status.admission).toBeUndefined();
  await scale(db, 1);
  await podsAre(['Running'], 'doomed');
  expect(await admitted(own)).toMatchObject({ metadata: { uid: own.metadata.uid }, spec: { podSets: [{ count: 1 }] } });
  await cluster.kubectl('scale', '-n', 'doomed', 'statefulset/db', '--replicas=3');
  await podsAre(times(3, 'Running'), 'doomed');
  expect((await admitted(own)).status.admission.podSetAssignments).toMatchObject([{ count: 3 }]);
  await api.delete(doomed);
  await eventually(async () => expect(await api.find(doomed)).toBeUndefined(), { timeout: 60_000 });
});

describe('a StatefulSet that is scaled', () => {
  const set = (replicas, spec = {}) => api.create(app('StatefulSet', 'db', replicas, { spec }));
  const uids = async (count) => (await api.list('Pod')).slice(0, count).map(({ metadata }) => metadata.uid);
  const inOrder = (states, label = stateOf) =>
    eventually(async () => expect((await api.list('Pod')).map(label)).toEqual(states));
  const addition = () =>
    until(async () => (await api.list('Workload')).find(({ metadata }) => metadata.annotations?.['berth.dev/adds-to']));
  const uses = (queue, total) => matches(queue, { status: { flavorsUsage: [{ resources: [{ total }] }] } });
  const holds = async (own, count) => {
    await matches(own, { spec: { podSets: [{ count }] }, status: { admission: { podSetAssignments: [{ count }] } } });
    await workloadsAre(1);
  };

  test('keeps its pods, and starts the added ones once they have quota and room', async () => {
    const made = await queues(cluster, { cpu: 3 });
    const db = await set(2, { podManagementPolicy: 'Parallel' });
    await inOrder(times(2, 'Running'));
    const [own, first] = [await workloadOf(cluster, db), await uids(2)];
    await scale(db, 3);
    await inOrder(times(3, 'Running'));
    await holds(own, 3);
    await uses(made.clusterQueue, '3');

    await cluster.kubectl('scale', 'statefulset/db', '--replicas=5');
    await shows(await addition(), 'QuotaReserved', 'False', 'Pending', /quota/);
    await inOrder([...times(3, 'Running'), ...times(2, 'Gated')]);
    // The place of a pod that is made again is kept for it.
    const third = await api.get('Pod', 'db-2');
    await api.delete(third);
    await eventually(async () => expect((await api.get('Pod', 'db-2')).metadata.uid).not.toBe(third.metadata.uid));
    await inOrder([...times(3, 'Running'), ...times(2, 'Gated')]);
    const foreign = await api.create(pod({ name: 'foreign', node: 'node', cpu: 12 }));
    await api.patch(made.clusterQueue, { spec: clusterQueue({ cpu: 5 }).spec });
    await shows(await addition(), 'NodesFit', 'False', 'NotNow');
    await berth.restart();
    await api.delete(foreign);
    await inOrder(times(5, 'Running'));
    await holds(own, 5);
    await uses(made.clusterQueue, '5');
    expect(await uids(2)).toEqual(first);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('past its ResourceQuota keeps serving, and grows once that is raised', async () => {
    await queues(cluster, { cpu: 9 });
    const hard = (pods) => ({ hard: { pods } });
    const metadata = { name: 'team', namespace: 'default' };
    const limit = await api.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata, spec: hard('3') });
    await api.patchStatus(limit, { status: { ...hard('3'), used: { pods: '0' } } });
    const db = await set(2, { podManagementPolicy: 'Parallel' });
    await inOrder(times(2, 'Running'));
    const own = await workloadOf(cluster, db);
    await scale(db, 3);
    await holds(own, 3);
    await scale(db, 4);
    await shows(await addition(), 'QuotaReserved', 'False', 'Pending', /ResourceQuota team allows 3 of pods.*need 4/);
    await shows(own, 'PodsReady', 'True');
    await api.delete(limit);
    await holds(own, 4);
  });

  test('gives quota back as its last pods go, and has to queue for it again', async () => {
    const made = await queues(cluster, { cpu: 3 });
    const db = await set(3, { podManagementPolicy: 'Parallel' });
    await inOrder(times(3, 'Running'));
    const own = await workloadOf(cluster, db);
    // The first pod becomes the youngest, as after a rolling update.
    const [oldest, , last] = await api.list('Pod');
    await until(() => Date.now() > Date.parse(last.metadata.creationTimestamp) + 1000);
    await api.delete(oldest);
    await eventually(async () => expect(await uids(1)).not.toEqual([oldest.metadata.uid]));
    await inOrder(times(3, 'Running'));
    const first = await uids(1);
    await api.patch(last, { metadata: { annotations: { 'sim.berth.dev/terminate-for': 'forever' } } });
    const waiting = await api.create(job({ cpu: 2 }));
    await cluster.kubectl('scale', 'statefulset/db', '--replicas=1');
    await uses(made.clusterQueue, '2');
    await waits(waiting);
    await cluster.kubelet.finish(last);
    await runs(waiting);
    await matches(oldest, { metadata: { annotations: { 'kueue.x-k8s.io/pod-group-total-count': '1' } } });
    await scale(db, 2);
    await waits(await addition());
    await uses(made.clusterQueue, '3');
    await scale(db, 1);
    await api.delete(waiting, { propagationPolicy: 'Background' });
    await holds(own, 1);
    await inOrder(['Running']);
    expect(await uids(1)).toEqual(first);
  });

  test('by being orphaned and made again keeps its pods and their Workload', async () => {
    const made = await queues(cluster, { cpu: 3 });
    const old = await set(2);
    await inOrder(times(2, 'Running'));
    const [own, first] = [await workloadOf(cluster, old), await uids(2)];
    await cluster.kubectl('delete', 'statefulset/db', '--cascade=orphan');
    const db = await set(3, { podManagementPolicy: 'Parallel' });
    await inOrder(times(3, 'Running'));
    await holds(own, 3);
    await uses(made.clusterQueue, '3');
    expect(await uids(2)).toEqual(first);
    await api.patch(db, { metadata: { annotations: null } });
    await api.patch(db, { spec: { template: { spec: { containers: containers(1, 'new') } } } });
    await inOrder(times(3, 'new Running'), (each) => `${each.spec.containers[0].image} ${stateOf(each)}`);
    await holds(own, 3);
  });

  test('adds pods in order, on its own flavor and in its own rack', async () => {
    await api.create(topology(['rack', 'kubernetes.io/hostname']));
    const flavors = ['one', 'two'].map((name) => ({ name, cpu: 9 }));
    for (const { name } of flavors)
      await api.create(flavor({ name, nodeLabels: { pool: name }, spec: { topologyName: 'default' } }));
    await queues(cluster, { flavors });
    const addNode = (name, pool, rack, cpu) => cluster.addNode({ name, cpu, labels: { pool, rack } });
    await addNode('a1', 'one', 'a', 2);
    const annotations = { 'kueue.x-k8s.io/podset-required-topology': 'rack' };
    const db = await set(2, { template: { metadata: { annotations } } });
    const where = (each) => `${each.spec.nodeName} ${stateOf(each)}`;
    await inOrder(times(2, 'a1 Running'), where);
    const [own, first] = [await workloadOf(cluster, db), await uids(2)];
    await Promise.all([addNode('b1', 'one', 'b', 8), addNode('a9', 'two', 'a', 8)]);
    await scale(db, 4);
    await shows(await addition(), 'QuotaReserved', 'False', 'Pending', /flavor two is not that of the running pods/);
    await addNode('a2', 'one', 'a', 2);
    await inOrder([...times(2, 'a1 Running'), ...times(2, 'a2 Running')], where);
    await holds(own, 4);
    await scale(db, 3);
    await holds(own, 3);
    const [{ topologyAssignment }] = (await api.get(own)).status.admission.podSetAssignments;
    expect(topologyAssignment.slices).toMatchObject([{ podCounts: { individual: [2, 1] } }]);
    expect(await uids(2)).toEqual(first);
  });
});

test('a StatefulSet waits for room in the zones that its claims are bound in, and then runs there', async () => {
  const ZONE = 'topology.kubernetes.io/zone';
  const wants = { accessModes: ['ReadWriteOnce'], storageClassName: '', resources: { requests: { storage: '1Gi' } } };
  await queues(cluster, { cpu: 9 });
  for (const [ordinal, zone] of ['west', 'east', 'west'].entries()) {
    const metadata = { name: `data-db-${ordinal}`, namespace: 'default' };
    const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] }];
    const spec = {
      accessModes: wants.accessModes,
      capacity: { storage: '1Gi' },
      csi: { driver: 'disk.example.com', volumeHandle: metadata.name },
      claimRef: metadata,
      nodeAffinity: { required: { nodeSelectorTerms } },
    };
    await api.create({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: metadata.name }, spec });
    const claim = {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata,
      spec: { ...wants, volumeName: metadata.name },
    };
    await matches(await api.create(claim), { status: { phase: 'Bound' } });
  }
  await cluster.addNode({ name: 'west', cpu: 4, labels: { [ZONE]: 'west' } });
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: wants }];
  const db = await api.create(app('StatefulSet', 'db', 3, { spec: { volumeClaimTemplates } }));
  const own = await shows(await workloadOf(cluster, db), 'NodesFit', 'False', 'Never', /"data-db-1" is out of reach/);
  await cluster.addNode({ name: 'east', cpu: 2, labels: { [ZONE]: 'east' } });
  await podsAre(['db-0 west', 'db-1 east', 'db-2 west'], 'default', (it) => `${it.metadata.name} ${it.spec.nodeName}`);
  expect((await shows(own, 'NodesFit', 'True', 'Fits')).status.schedulingStats).toBeUndefined();
  expect(cluster.unschedulable).toEqual([]);
});

test('a LeaderWorkerSet, whose CRD comes late, has a Workload for each replica', async () => {
  await installLeaderWorkerSets();
  await queues(cluster, { cpu: 5 });
  const leaderWorkerTemplate = { size: 3, leaderTemplate: template('lead', 2), workerTemplate: template('work') };
  const set = await api.create({
    apiVersion: `${GROUP}/v1`,
    kind: 'LeaderWorkerSet',
    metadata: { name: 'llm', namespace: 'default', labels: { [QUEUE_LABEL]: 'main' } },
    spec: { replicas: 2, leaderWorkerTemplate },
  });
  const leaders = await operate(set);
  await podsAre([...times(3, 'Gated'), ...times(3, 'Running')]);
  const all = await api.list('Workload');
  expect(all.map(({ metadata }) => metadata.name.slice(0, -6))).toEqual([0, 1].map((i) => `leaderworkerset-llm-${i}`));
  expect(all[0].spec.podSets).toMatchObject([
    { name: 'leader', count: 1 },
    { name: 'worker', count: 2 },
  ]);
  await shows(
    all.find((each) => condition(each, 'Admitted')),
    'PodsReady',
    'True',
  );
  await scale(set, 1);
  await scale(leaders, 1);
  await gone(all[1]);
  await podsAre(times(3, 'Running'));
  await api.delete(set);
  await podsAre([]);
  await workloadsAre(0);
});

test.skipIf(!UPSTREAM)("Kueue's examples of serving kinds get the right pod sets", async () => {
  await installLeaderWorkerSets();
  await queues(cluster, { name: 'user-queue', cpu: 9 });
  await api.create(namespace('tas'));
  for (const each of readManifests(join(UPSTREAM, 'examples/serving-workloads'))) {
    const namespace = each.metadata.labels[QUEUE_LABEL] === 'user-queue' ? 'default' : 'tas';
    await api.create({ ...each, metadata: { ...each.metadata, namespace } });
  }
  await podsAre(times(6, 'Running'));
  const shapes = async (namespace) =>
    (await api.list('Workload', { namespace })).map(({ spec }) =>
      spec.podSets.map(({ name, count, topologyRequest }) =>
        `${count} ${name} ${topologyRequest?.required ?? ''}`.trim(),
      ),
    );
  const rack = 'cloud.provider.com/topology-rack';
  await eventually(async () => {
    expect(await shapes('default')).toEqual([
      ...times(2, ['1 leader', '2 worker']),
      ...times(3, ['1 main']),
      ['3 main'],
    ]);
    expect(await shapes('tas')).toEqual(times(2, [`1 leader ${rack}`, `2 worker ${rack}`]));
  });
});

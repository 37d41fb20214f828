import { describe, expect, test } from 'vitest';
import { applyChanges } from '../../../src/cli/simulate/changes.ts';
import { readClusterFiles } from '../../../src/cli/simulate/cluster-files.ts';
import { replay } from '../../../src/sim/replay/replay.ts';
import {
  clusterQueue,
  flavor,
  GPU,
  job,
  localQueue,
  merge,
  nodePool,
  pod,
  priorityClass,
  workload,
} from '../../harness/builders.ts';
import { RUNTIME, SPECIMENS } from '../../harness/kinds/specimens.ts';
import { refusalOf, useFiles } from './simulate-inputs.ts';

const file = useFiles();
const QUEUED = { 'kueue.x-k8s.io/queue-name': 'main' };
const bareNode = (name, fields: object = { status: { capacity: { [GPU]: 8, cpu: 64, memory: '1Ti' } } }) => ({
  ...{ apiVersion: 'v1', kind: 'Node', metadata: { name } },
  ...fields,
});
const QUEUES = [flavor(), clusterQueue({ gpu: 64, cpu: 64, memory: '1Ti' }), localQueue()];
const BASE = [...QUEUES, bareNode('n1')];
const read = (...objects) => readClusterFiles([file([...BASE, ...objects])]);
const minute = (name, options = {}) => job({ name, gpu: 8, spec: { activeDeadlineSeconds: 60 }, ...options });
const objectsOf = (core, kind) => core.snapshot().events.flatMap((event) => (event.kind === kind ? event.object : []));

function records({ core, now, tuning }) {
  const steps = replay(core.snapshot(), [], { now, timing: tuning });
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}
const starts = (cluster) =>
  Object.fromEntries(records(cluster).map((it) => [it.job.name.replace(/^job-|-\w+$/g, ''), it.start]));

/** A Job that has run on n1 for 10 s of its 60, as kubectl prints it. */
function running() {
  const at = '2026-01-01T00:00:00Z';
  const stored = merge(minute('old'), { metadata: { uid: 'j', creationTimestamp: at }, status: { active: 1 } });
  const since = { status: 'True', reason: 'Admitted', message: '', lastTransitionTime: at };
  const assignment = { name: 'main', count: 1, flavors: { [GPU]: 'default-flavor' }, resourceUsage: { [GPU]: '8' } };
  const name = 'job-old-1';
  const own = merge(workload({ name, gpu: 8, annotations: { 'berth.dev/time-limit-seconds': '60' } }), {
    metadata: {
      uid: 'w',
      ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', name: 'old', uid: 'j', controller: true }],
    },
    status: {
      admission: { clusterQueue: 'main', podSetAssignments: [assignment] },
      conditions: ['QuotaReserved', 'Admitted'].map((type) => ({ type, ...since })),
    },
  });
  const labels = { 'kueue.x-k8s.io/podset': 'main' };
  const bound = merge(pod({ gpu: 8, node: 'n1', labels, annotations: { 'kueue.x-k8s.io/workload': name } }), {
    metadata: { uid: 'p', creationTimestamp: '2026-01-01T00:00:09Z', ownerReferences: own.metadata.ownerReferences },
    status: { phase: 'Running' },
  });
  return { stored, own, bound };
}

describe('a cluster written by hand', () => {
  test('runs its jobs by priority, and then in the order of the files', async () => {
    const jobs = [minute('z'), minute('a'), minute('urgent', { priorityClass: 'high' }), minute('m')];
    expect(starts(await read(...jobs, priorityClass('high', 9)))).toEqual({ urgent: 0, z: 60, a: 120, m: 180 });
  });

  test('is the same each time that it is read', async () => {
    const [first, second] = [await read(minute('a')), await read(minute('a'))];
    expect([second.now, second.core.snapshot().events]).toEqual([first.now, first.core.snapshot().events]);
  });

  test.each(SPECIMENS)('gives a $kind its Workload', async ({ apiVersion, kind, spec }) => {
    const { core } = await read(RUNTIME, { apiVersion, kind, metadata: { name: 'one', labels: QUEUED }, spec });
    expect(objectsOf(core, 'Workload')).toMatchObject([{ metadata: { ownerReferences: [{ kind, name: 'one' }] } }]);
  });

  test('queues a pod group as one, and a Deployment by its replicas', async () => {
    const member = (name) =>
      pod({
        ...{ name, queue: 'main', cpu: 1, labels: { 'kueue.x-k8s.io/pod-group-name': 'group' } },
        annotations: { 'kueue.x-k8s.io/pod-group-total-count': '2' },
      });
    const template = { metadata: { labels: { app: 'web' } }, spec: pod({ cpu: 1 }).spec };
    const spec = { replicas: 2, selector: { matchLabels: { app: 'web' } }, template };
    const web = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web', labels: QUEUED }, spec };
    const { core } = await read(member('a'), member('b'), web);
    expect(objectsOf(core, 'Workload').map((it) => it.spec.podSets[0].count)).toEqual([2, 1, 1]);
    expect(objectsOf(core, 'Pod')).toEqual([]);
  });

  test("gives pods the API server's defaults", async () => {
    const limits = [{ type: 'Container', max: { cpu: 40 } }];
    const range = { apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'range' }, spec: { limits } };
    expect(starts(await read(range, minute('a', { gpu: 1 }), minute('b', { gpu: 1 })))).toEqual({ a: 0, b: 60 });
    const squatter = pod({ node: 'n1', container: { resources: { limits: { [GPU]: 1 } } } });
    expect(starts(await read(squatter, minute('a')))).toEqual({ a: undefined });
  });

  test('is judged by quota alone if it has no nodes', async () => {
    const cluster = await readClusterFiles([file([...QUEUES, minute('a'), minute('b')])]);
    expect([starts(cluster), cluster.notes]).toEqual([{ a: 0, b: 0 }, [expect.stringMatching(/no nodes/)]]);
  });

  test('takes its Configuration, and names what it leaves out', async () => {
    const config = { apiVersion: 'config.kueue.x-k8s.io/v1beta2', kind: 'Configuration' };
    const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' } };
    const { notes } = await read(config, service, pod({ queue: 'main' }));
    expect(notes.join('\n')).toMatch(/Service \(v1\).*Pod default\/pod is not queued: pod is not in/s);
  });

  test('gets no new nodes, and waits for no admission check', async () => {
    const admissionChecksStrategy = { admissionChecks: [{ name: 'budget' }] };
    const elastic = flavor({ annotations: { 'berth.dev/elastic': 'true' } });
    const checked = clusterQueue({ gpu: 64, spec: { admissionChecksStrategy } });
    const cluster = await read(elastic, checked, nodePool({}), minute('a'), minute('b'));
    expect(starts(cluster)).toEqual({ a: 0, b: 60 });
    expect(cluster.notes.join('\n')).toMatch(/Karpenter.*berth.dev\/elastic.*pass at once.*budget/s);
  });

  test.each([
    [clusterQueue({ gpu: 'many' }), /ClusterQueue main: spec.resourceGroups\[0\].*nominalQuota/],
    [clusterQueue({ spec: { cohort: 'all' } }), /ClusterQueue main: spec.cohort: is not a known field/],
    [clusterQueue({ spec: { queueingStrategy: 'FIFO' } }), /queueingStrategy: must be one of/],
    [{ ...localQueue(), apiVersion: 'kueue.x-k8s.io/v1beta1' }, /must be kueue.x-k8s.io\/v1beta2/],
    [bareNode('n2', {}), /Node n2: status.capacity or status.allocatable is required/],
    [bareNode('n2', { status: { capacity: { memory: '1TB' } } }), /capacity\[memory\]: must be a quantity/],
    [bareNode('N 2'), /metadata.name: must be/],
    [job({ priorityClass: 'none' }), /Job default\/job cannot start: WorkloadPriorityClass none doesn't exist/],
    [job({ cpu: 'lots' }), /Job default\/job.*must be a quantity/s],
    [{ ...job(), spec: {} }, /not a valid Job/],
    [{ ...pod(), spec: undefined }, /Pod default\/pod: spec: is required/],
  ])('refuses invalid object %#, with its file', async (object, cause) => {
    const path = file([object]);
    const refusal = await refusalOf(readClusterFiles([file(BASE), path]));
    expect(refusal).toContain(path);
    expect(refusal).toMatch(cause);
  });
});

describe('a cluster as kubectl prints it', () => {
  test('counts a job and its Workload once, and goes on from the last time that it mentions', async () => {
    const items = Object.values(running());
    expect(starts(await read({ apiVersion: 'v1', kind: 'List', items }, minute('new')))).toEqual({ old: -10, new: 50 });
  });

  test('queues a running job anew without its pods, if its Workload is missing', async () => {
    const { stored, bound } = running();
    const cluster = await read(stored, bound);
    expect([starts(cluster), cluster.notes]).toEqual([{ old: 0 }, [expect.stringMatching(/Queued anew.*1 running/)]]);
  });

  test('leaves out a job that has ended', async () => {
    const status = { conditions: [{ type: 'Complete', status: 'True' }] };
    expect(starts(await read({ ...running().stored, status }))).toEqual({});
  });
});

describe('changes', () => {
  const removal = ({ apiVersion, kind, metadata: { name } }) => ({
    apiVersion,
    kind,
    metadata: { name },
    $patch: 'delete',
  });
  async function changed(objects, ...changes) {
    const cluster = await read(...objects);
    await applyChanges(cluster.core, [file(changes)], cluster.now, cluster.classes);
    return cluster;
  }

  test.each([
    ['add a node', [bareNode('n2')], { a: 0, b: 0 }],
    ['enlarge a node', [bareNode('n1', { status: { capacity: { [GPU]: 16 } } })], { a: 0, b: 0 }],
    ['cordon a node', [bareNode('n1', { spec: { unschedulable: true } })], { a: undefined, b: undefined }],
    ['replace a node', [removal(bareNode('n1')), bareNode('n2')], { a: 0, b: 60 }],
    ['lower a quota', [bareNode('n2'), clusterQueue({ gpu: 8, cpu: 8 })], { a: 0, b: 60 }],
    ['add a job', [minute('c', { priorityClass: 'high' })], { c: 0, a: 60, b: 120 }],
  ])('%s', async (_, changes, expected) => {
    const objects = [priorityClass('high', 9), minute('a', { cpu: 1 }), minute('b', { cpu: 1 })];
    expect(starts(await changed(objects, ...changes))).toEqual(expected);
  });

  test('remove a job with its pods', async () => {
    const objects = running();
    expect(starts(await changed([...Object.values(objects), minute('new')], removal(objects.stored)))).toEqual({
      new: 0,
    });
  });

  test('evict a job whose node is removed', async () => {
    const long = { 'berth.dev/time-limit-seconds': '3600' };
    const { own, bound } = running();
    const cluster = await changed([merge(own, { metadata: { annotations: long } }), bound], removal(bareNode('n1')));
    expect(records(cluster)).toMatchObject([{ evictions: 1, neverBecause: expect.any(String) }]);
  });

  test('refuse to remove what is not there', async () => {
    expect(await refusalOf(changed([], removal(bareNode('n9'))))).toMatch(/there is no Node n9 to delete/);
  });
});

test('notes a running job without pods when a node is deleted, and a pod that is not tied to its job', async () => {
  const { stored, own, bound } = running();
  const notesOf = async (...objects) => {
    const { core, now, notes } = await read(...objects);
    return [...notes, ...(await applyChanges(core, [file([bareNode('n1', { $patch: 'delete' })])], now))];
  };
  const podless = 'Deleting a node does not stop jobs that have no pod on a node: old';
  const untied = { ...bound, metadata: { ...bound.metadata, annotations: {} } };
  expect(await notesOf(stored, own, bound)).toEqual([]);
  expect(await notesOf(stored, own)).toEqual([podless]);
  expect(await notesOf(stored, own, untied)).toEqual([expect.stringMatching(/^Pods that outlast their job/), podless]);
});

/** Quota and room, judged by what the pods do while users and other controllers interfere. */
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  condition,
  eventually,
  job,
  pod,
  podsOf,
  queues,
  until,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const K = 'kueue.x-k8s.io';
const OTHER_GATE = { schedulingGates: [{ name: 'example.com/other' }] };

const { cluster, api } = useCluster({
  berth: {
    args: ['--race-timeout', '2s', '--room-grace', '4s', '--slot-lapse', '3s'],
    config: { integrations: { frameworks: ['batch/job', 'pod'] } },
  },
});
const { admitted, announced, matches, runs, shows, waits } = observe(cluster);

async function setUp(names, quota, cpu = 8) {
  for (const name of names) await cluster.addNode({ name, cpu });
  return (await queues(cluster, { cpu: quota })).clusterQueue;
}

const submit = (name, options = {}) => api.create(job({ name, cpu: 8, ...options }));
const running = (each) => matches(each, { status: { phase: 'Running' } });
const gatesOf = async (each) => ((await api.get(each)).spec.schedulingGates ?? []).map(({ name }) => name);
const evictionsOf = async (owner) => (await workloadOf(cluster, owner)).status.schedulingStats?.evictions ?? [];
const reserves = (queue, total) => matches(queue, { status: { flavorsReservation: [{ resources: [{ total }] }] } });

/** A pod of the hand-made Workload `w`. */
const member = (name, podSet, options = {}) =>
  api.create(
    pod({ name, cpu: 8, labels: { [`${K}/podset`]: podSet }, annotations: { [`${K}/workload`]: 'w' }, ...options }),
  );

/** Follows the most pods that were ever on nodes at once, not counting those that were ending. */
async function peakOfPods() {
  const bound = new Set();
  const peak = { pods: 0 };
  const watch = await api.watch('Pod', (type, { metadata, spec, status }) => {
    const isOver = type === 'DELETED' || metadata.deletionTimestamp || ['Succeeded', 'Failed'].includes(status.phase);
    if (spec.nodeName && !isOver) bound.add(metadata.uid);
    else bound.delete(metadata.uid);
    peak.pods = Math.max(peak.pods, bound.size);
  });
  onTestFinished(() => watch.stop());
  return peak;
}

describe('quota', () => {
  test('is not given twice when a Workload is deactivated and activated back to back', async () => {
    await setUp('ab', 8);
    const peak = await peakOfPods();
    const jobs = [await submit('first')];
    await runs(jobs[0]);
    jobs.push(await submit('second'));
    await waits(jobs[1]);
    const workloads = await Promise.all(jobs.map((each) => workloadOf(cluster, each)));
    for (const each of [...workloads, ...workloads]) {
      await api.patch(each, { spec: { active: false } });
      await api.patch(each, { spec: { active: true } });
    }
    const succeeded = async () => (await api.list('Job', 'default')).filter(({ status }) => status.succeeded).length;
    await until(async () => {
      const live = (await api.list('Pod', 'default')).filter(({ status }) => status.phase === 'Running');
      for (const each of live) await cluster.kubelet.finish(each).catch(() => {});
      return (await succeeded()) === 2;
    });
    expect(peak.pods).toBe(1);
  });

  test('is queued for again by a hand-made Workload that is activated after it stopped counting', async () => {
    const queue = await setUp('ab', 8);
    const first = await admitted(await api.create(workload({ name: 'first', cpu: 8 })));
    await api.patch(first, { spec: { active: false } });
    const second = await admitted(await api.create(workload({ name: 'second', cpu: 8 })));
    await api.patch(first, { spec: { active: true } });
    expect((await waits(first, 'insufficient')).status.admission).toBeUndefined();
    await reserves(queue, '8');
    await api.delete(second);
    await admitted(first);
  });

  test('lets no pod go before its Workload is admitted, nor beyond its count', async () => {
    await setUp('abc', 8);
    const peak = await peakOfPods();
    const blocker = await admitted(await api.create(workload({ name: 'blocker', cpu: 8 })));
    await waits(await api.create(workload({ name: 'w', cpu: 8 })));
    const early = await member('early', 'main');
    await api.delete(blocker);
    await running(early);
    const surplus = await member('surplus', 'main');
    await announced(surplus, 'Normal NoQuota');
    expect(await gatesOf(surplus)).toEqual(['berth.dev/placement']);
    await cluster.kubelet.finish(early);
    await running(surplus);
    expect(peak.pods).toBe(1);
  });

  test('holds when the parallelism of a running Job is raised', async () => {
    await setUp('abc', 2);
    const peak = await peakOfPods();
    const wide = await submit('wide', { cpu: 1, pods: 2, completions: 20 });
    await runs(wide, 2);
    await api.patch(wide, { spec: { parallelism: 20 } });
    await waits(wide, 'cpu');
    await runs(wide, 0);
    expect(peak.pods).toBe(2);
  });

  test('is kept for the pods of a deleted Job until they are deleted too', async () => {
    await setUp('ab', 8);
    const peak = await peakOfPods();
    const first = await submit('first');
    const [survivor] = await runs(first);
    // With a second owner the garbage collector leaves the pod, as if it were slow.
    const keeper = await api.create({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'keeper', namespace: 'default' },
    });
    const kept = { apiVersion: 'v1', kind: 'ConfigMap', name: 'keeper', uid: keeper.metadata.uid, controller: true };
    const second = await submit('second');
    await waits(second);
    const held = await workloadOf(cluster, first);
    await api.patch(survivor, { metadata: { ownerReferences: [kept] } });
    const [replacement] = await until(async () =>
      (await podsOf(cluster, first)).length > 0 ? podsOf(cluster, first) : undefined,
    );
    await announced(replacement, 'Normal NoQuota');
    await api.delete(first, { propagationPolicy: 'Background' });
    await until(async () => (await api.get(held)).metadata.deletionTimestamp);
    await api.delete(keeper);
    await runs(second);
    expect(peak.pods).toBe(1);
  });

  test('of a deleted Job comes free in one piece, so that a partial Job starts whole', async () => {
    await setUp('abcd', 16);
    const first = await submit('first', { cpu: 1, pods: 16 });
    await runs(first, 16);
    const partial = await submit('partial', { cpu: 1, pods: 16, annotations: { [`${K}/job-min-parallelism`]: '2' } });
    await waits(partial);
    await api.delete(first, { propagationPolicy: 'Background' });
    expect((await admitted(partial)).status.admission.podSetAssignments[0].count).toBe(16);
  });

  test('follows a queued Pod that is resized in place', async () => {
    const queue = await setUp('ab', 8);
    const grown = await running(await api.create(pod({ name: 'grown', queue: 'main', cpu: 2 })));
    // The API server takes a kubelet that reports a container's resources for one that can resize it.
    const [reported] = grown.status.containerStatuses;
    const containerStatuses = [{ ...reported, resources: grown.spec.containers[0].resources }];
    await api.patchStatus(grown, { status: { containerStatuses } });
    const containers = [{ name: 'main', resources: { requests: { cpu: '7' } } }];
    await cluster.kubectl(
      'patch',
      'pod',
      'grown',
      '--subresource=resize',
      '-p',
      JSON.stringify({ spec: { containers } }),
    );
    await reserves(queue, '7');
    const next = await submit('next', { cpu: 2 });
    await waits(next, 'cpu');
    await cluster.kubelet.finish(grown);
    await runs(next);
    await reserves(queue, '2');
  });
});

describe('room', () => {
  test('is kept for a later step while the first one outlasts the lapse', async () => {
    await setUp('abc', 100);
    const podSets = [
      { name: 'fetch', cpu: 1 },
      { name: 'train', cpu: 7, pods: 2 },
    ];
    await admitted(await api.create(workload({ name: 'w', podSets })));
    const fetch = await running(await member('fetch', 'fetch', { cpu: 1 }));
    // Admitted later, so by the time that its room lapses, the trainers' would have too.
    const idle = await api.create(workload({ name: 'idle', cpu: 8 }));
    await announced(idle, 'Warning SlotsLapsed');
    await api.delete(idle);
    const rival = await submit('rival', { pods: 2 });
    await shows(rival, 'NodesFit', 'False', 'NotNow');
    await cluster.kubelet.finish(fetch);
    for (const name of 'pq') await running(await member(name, 'train', { cpu: 7 }));
    expect(cluster.unschedulable).toEqual([]);
  });

  test('that a foreign pod takes first does not cost a bare Pod its life', async () => {
    await setUp('ab', 100);
    const bare = await api.create(pod({ name: 'bare', queue: 'main', cpu: 8, podSpec: OTHER_GATE }));
    await eventually(async () => expect(await gatesOf(bare)).toEqual(['example.com/other']));
    const planned = (await api.get(bare)).metadata.annotations['berth.dev/node'];
    await running(await api.create(pod({ name: 'foreign', node: planned, cpu: 1 })));
    await api.patch(bare, { spec: { schedulingGates: null } });
    expect((await running(bare)).spec.nodeName).toBe(planned === 'a' ? 'b' : 'a');
  });

  test('that a bare Pod loses with none to spare is waited for, and the Workload says so', async () => {
    await setUp('ab', 100);
    const bare = await api.create(pod({ name: 'bare', queue: 'main', cpu: 8, podSpec: OTHER_GATE }));
    const pinned = await submit('pinned', { podSpec: OTHER_GATE });
    const [rival] = await until(async () =>
      (await podsOf(cluster, pinned)).length > 0 ? podsOf(cluster, pinned) : undefined,
    );
    for (const each of [bare, rival])
      await eventually(async () => expect(await gatesOf(each)).toEqual(['example.com/other']));
    const blockers = await Promise.all([...'ab'].map((node) => api.create(pod({ name: node, node, cpu: 1 }))));
    await api.patch(bare, { spec: { schedulingGates: null } });
    const its = await shows(await workloadOf(cluster, bare), 'NodesFit', 'False', 'NotNow', 'waits for other room');
    // A Job that loses the same race later is requeued, so the Pod's time is up too.
    await api.patch(rival, { spec: { schedulingGates: null } });
    await shows(pinned, 'Evicted', 'True', 'NodeFailures');
    await api.delete(blockers[0]);
    await running(bare);
    expect(condition(await shows(its, 'NodesFit', 'True', 'Fits'), 'Evicted')).toBeUndefined();
  });

  test('is where bare Pods land, also where kube-scheduler scores only a sample of the nodes', async () => {
    await Promise.all(Array.from({ length: 220 }, (_, index) => cluster.addNode({ name: `big-${index}`, cpu: 16 })));
    await setUp(['small'], 100);
    const pods = await Promise.all([...'abcdefgh'].map((name) => api.create(pod({ name, queue: 'main', cpu: 1 }))));
    for (const { metadata, spec } of await Promise.all(pods.map(running)))
      expect(spec.nodeName).toBe(metadata.annotations['berth.dev/node']);
  });

  test('that kube-scheduler has nominated a foreign pod to is left to it', async () => {
    await setUp(['n0', 'n1'], 100);
    await api.create({
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name: 'vip' },
      value: 9,
    });
    await running(await api.create(pod({ name: 'victim', node: 'n0', cpu: 2, terminateFor: 'forever' })));
    const nodeSelector = { 'kubernetes.io/hostname': 'n0' };
    const vip = await api.create(pod({ name: 'vip', cpu: 8, priorityClassName: 'vip', nodeSelector }));
    await matches(vip, { status: { nominatedNodeName: 'n0' } });
    const mine = await submit('mine', { cpu: 4 });
    expect((await runs(mine))[0].spec.nodeName).toBe('n1');
    expect(await evictionsOf(mine)).toEqual([]);
  });

  async function drained() {
    await setUp('abcd', 100);
    const podFailurePolicy = { rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }] };
    const gang = await submit('gang', { pods: 4, spec: { podFailurePolicy } });
    await runs(gang, 4);
    await shows(gang, 'PodsReady', 'True');
    await cluster.kubectl('drain', 'a');
    return gang;
  }

  test('that a running gang loses to a drain is told at once, and the gang is requeued after the grace', async () => {
    const told = [];
    const watch = await api.watch('Workload', (_, each) => void told.push(each));
    onTestFinished(() => watch.stop());
    const gang = await drained();
    await shows(gang, 'QuotaReserved', 'False');
    await runs(gang, 0);
    expect(await evictionsOf(gang)).toEqual([{ reason: 'NodeFailures', underlyingCause: 'RoomLost', count: 1 }]);
    const first = told.find((each) => condition(each, 'NodesFit')?.status === 'False');
    expect([condition(first, 'Admitted').status, condition(first, 'Evicted')]).toEqual(['True', undefined]);
    expect(condition(first, 'NodesFit').message).toMatch(
      /requeued unless it gets other room within 4s.*NodeUnschedulable/,
    );
    await cluster.kubectl('uncordon', 'a');
    await runs(gang, 4);
  });
});

import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  condition,
  eventually,
  job,
  localQueue,
  namespace,
  pod,
  priorityClass,
  queues,
  readManifests,
  startBerth,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const K = 'kueue.x-k8s.io';
const UPSTREAM = process.env.BERTH_UPSTREAM;
const INTEGRATIONS = { frameworks: ['batch/job', 'pod'], labelKeysToCopy: ['team'] };
const PREEMPTING = { withinClusterQueue: 'LowerPriority' };

const { cluster, api, berth } = useCluster({
  berth: { config: { integrations: INTEGRATIONS } },
  setup: (it) => Promise.all([it.addNode({ name: 'a', cpu: 4 }), it.addNode({ name: 'b', cpu: 4 })]),
});
const { admitted, announced, gone, matches, runs, shows, waits } = observe(cluster);

const queued = (name, options = {}) => api.create(pod({ name, queue: 'main', cpu: 1, ...options }));
const member = (name, total, { group = 'group', annotations = {}, labels = {}, ...options } = {}) =>
  queued(name, {
    labels: { [`${K}/pod-group-name`]: group, ...labels },
    annotations: { [`${K}/pod-group-total-count`]: String(total), ...annotations },
    ...options,
  });
const group = (name = 'group', namespace = 'default') => workload({ name, namespace });
const running = (...pods) => Promise.all(pods.map((each) => matches(each, { status: { phase: 'Running' } })));
const gatesOf = async (each) => ((await api.get(each)).spec.schedulingGates ?? []).map(({ name }) => name);
const isGated = async (each) => (await gatesOf(each)).includes(`${K}/admission`);
const letGo = (each) => eventually(async () => expect((await api.get(each)).metadata.finalizers).toBeUndefined());
const urgent = async (cpu) => {
  await api.create(priorityClass('high', 10));
  return api.create(job({ name: 'urgent', cpu, priorityClass: 'high' }));
};

describe('a single Pod', () => {
  test('waits for quota and for room, is steered, runs and ends', async () => {
    await queues(cluster, { cpu: 4 });
    await api.create(pod({ name: 'on-a', node: 'a', cpu: 2 }));
    const foreign = await api.create(pod({ name: 'on-b', node: 'b', cpu: 2 }));
    const first = await queued('first', { cpu: 3 });
    expect(first.metadata).toMatchObject({ finalizers: [`${K}/managed`], labels: { [`${K}/managed`]: 'true' } });
    const own = await shows(await workloadOf(cluster, first), 'NodesFit', 'False', 'NotNow');
    expect(own.metadata.name).toMatch(/^pod-first-[0-9a-f]{5}$/);
    expect(own.spec.podSets[0].template.spec.schedulingGates).toBeUndefined();
    expect(await gatesOf(first)).toEqual([`${K}/admission`, `${K}/topology`]);

    await api.delete(foreign);
    const [started] = await running(first);
    expect([started.spec.nodeName, started.metadata.annotations['berth.dev/node']]).toEqual(['b', 'b']);
    const second = await queued('second', { cpu: 2 });
    await waits(await workloadOf(cluster, second), /quota/);
    await cluster.kubelet.finish(first);
    await shows(own, 'Finished', 'True', 'Succeeded');
    await letGo(first);
    await running(second);
    await announced(first, 'Normal CreatedWorkload', 'Normal Started', 'Normal FinishedWorkload');
    expect(await berth.metrics()).toMatch(/kueue_pod_scheduling_gate_removal_seconds_count\{.*is_group="false".*\} 2/);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('is deleted when preempted, and holds its quota until it has ended', async () => {
    await queues(cluster, { cpu: 2, preemption: PREEMPTING });
    const low = await queued('low', { cpu: 2, terminateFor: 'forever' });
    await api.patch(low, { metadata: { finalizers: [`${K}/managed`, 'example.com/keep'] } });
    await running(low);
    const high = await urgent(2);
    const dying = await matches(low, { metadata: { deletionTimestamp: expect.any(String) } });
    expect(condition(dying, 'TerminationTarget').reason).toBe('WorkloadEvictedDueToPreempted');
    const own = await shows(await workloadOf(cluster, low), 'QuotaReserved', 'True');
    await cluster.kubelet.finish(low, 'Failed');
    await runs(high);
    await shows(own, 'Requeued', 'False', 'Preempted');
    await matches(low, { metadata: { finalizers: ['example.com/keep'] } });
  });

  test('is gated although it has an owner and the label of an admitted pod', async () => {
    const owner = await api.create({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'o', namespace: 'default' },
    });
    const claimant = pod({ name: 'claimant', queue: 'main', cpu: 1, labels: { [`${K}/podset`]: 'main' } });
    claimant.metadata.ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'o', uid: owner.metadata.uid }];
    expect(await isGated(await api.create(claimant))).toBe(true);
  });

  test("a default queue takes bare pods and not a Job's, and a deleted Workload takes its pod along", async () => {
    await queues(cluster, { cpu: 2 });
    await api.create(localQueue({ name: 'default', clusterQueue: 'main' }));
    const dry = (options) => api.create(pod(options), { dryRun: 'All' });
    await eventually(async () => expect((await dry({})).spec.schedulingGates).toHaveLength(2));
    expect((await dry({ namespace: 'kube-system', queue: 'main' })).spec.schedulingGates).toBeUndefined();
    await expect(dry({ queue: 'main', node: 'a' })).rejects.toThrow(/nodeName/);
    const [child] = await runs(await api.create(job({ cpu: 1, podLabels: { [`${K}/queue-name`]: 'main' } })));
    expect(child.metadata.labels[`${K}/managed`]).toBeUndefined();
    const large = await api.create(pod({ name: 'large', cpu: 3 }));
    await api.delete(await waits(await workloadOf(cluster, large)));
    await gone(large);
    expect(await api.list('Workload')).toHaveLength(1);
  });
});

describe('a pod group', () => {
  test('starts whole, outlasts a restart, replaces a pod, loses a surplus one, reclaims and finishes', async () => {
    await queues(cluster, { cpu: 8 });
    const foreign = await api.create(pod({ name: 'foreign', node: 'a', cpu: 3 }));
    const leader = await member('leader', 3, { cpu: 3 });
    const one = await member('one', 3, { cpu: 2 });
    await announced(leader, 'Warning ErrWorkloadCompose');
    await berth.restart();
    const two = await member('two', 3, { cpu: 2 });
    const own = await shows(group(), 'NodesFit', 'False', 'NotNow');
    expect(own.spec.podSets.map(({ count }) => count).sort()).toEqual([1, 2]);
    expect(own.metadata.ownerReferences.map(({ name }) => name).sort()).toEqual(['leader', 'one', 'two']);
    expect(await Promise.all([leader, one, two].map(isGated))).toEqual([true, true, true]);
    await api.delete(foreign);
    await running(leader, one, two);
    await shows(own, 'PodsReady', 'True');

    await gone(await member('surplus', 3, { cpu: 2 }));
    await cluster.kubelet.finish(one, 'Failed');
    const lacking = await shows(own, 'WaitingForReplacementPods', 'True', 'PodsFailed');
    expect(lacking.metadata.managedFields.map(({ manager }) => manager)).toContain('kueue-pod-controller');
    await berth.restart();
    expect((await api.get(one)).metadata.finalizers).toEqual([`${K}/managed`]);
    const three = await member('three', 3, { cpu: 2 });
    await running(three);
    await letGo(one);
    await shows(own, 'WaitingForReplacementPods', 'False', 'PodsReady');

    await cluster.kubelet.finish(two);
    await matches(own, {
      status: { reclaimablePods: [{ name: two.metadata.annotations[`${K}/role-hash`], count: 1 }] },
    });
    await Promise.all([leader, three].map((each) => cluster.kubelet.finish(each)));
    await shows(own, 'Finished', 'True', 'Succeeded', /3\/3/);
    await Promise.all([leader, two, three].map(letGo));
    expect(cluster.unschedulable).toEqual([]);
  });

  test('is admitted from its first pod, ends for good if unretriable, and is held up by no malformed one', async () => {
    await queues(cluster, { cpu: 8 });
    await api.create(workload({ name: 'taken', cpu: 1, queue: 'other' }));
    const clash = await member('clash', 1, { group: 'taken' });
    const odd = await member('odd-1', 2, { group: 'odd' });
    await member('odd-2', 3, { group: 'odd' });
    const annotations = { [`${K}/pod-group-fast-admission`]: 'true', [`${K}/retriable-in-group`]: 'false' };
    const first = await member('first', 2, { annotations });
    await running(first);
    expect((await api.get(group())).spec.podSets).toMatchObject([{ count: 2 }]);
    const second = await member('second', 2, { annotations });
    await running(second);
    await cluster.kubelet.finish(first, 'Failed');
    await cluster.kubelet.finish(second);
    await shows(group(), 'Finished', 'True', 'Succeeded', /1\/2/);
    await announced(clash, 'Warning WorkloadNameConflict');
    await eventually(async () => {
      const events = await api.list('Event', { fieldSelector: `involvedObject.uid=${odd.metadata.uid}` });
      expect(events.map(({ message }) => message).join()).toMatch(/differ in their total count/);
    });
    await Promise.all([clash, odd].map((each) => api.delete(each).then(() => gone(each))));
  });

  test('C1: the pods of an evicted serving group go, and their namesakes run', async () => {
    await queues(cluster, { cpu: 2, preemption: PREEMPTING });
    const annotations = { [`${K}/pod-group-serving`]: 'true' };
    const both = () =>
      Promise.all(['s-0', 's-1'].map((name) => member(name, 2, { annotations, terminateFor: 'forever' })));
    const pods = await both();
    await running(...pods);
    const high = await urgent(2);
    await Promise.all(pods.map((each) => matches(each, { metadata: { deletionTimestamp: expect.any(String) } })));
    await cluster.kubelet.finish(pods[0], 'Succeeded');
    await cluster.kubelet.finish(pods[1], 'Failed');
    await Promise.all(pods.map(gone));
    const namesakes = await both();
    await cluster.kubelet.finishJob(high);
    await running(...namesakes);
  });

  test('waits for replacements once evicted, and lets its namespace go', async () => {
    const doomed = await api.create(namespace('doomed'));
    const made = await queues(cluster, { cpu: 3, namespace: 'doomed' });
    const there = { namespace: 'doomed' };
    const pods = await Promise.all([member('p', 2, there), member('q', 2, there)]);
    await running(...pods);
    await api.patch(made.clusterQueue, { spec: { stopPolicy: 'HoldAndDrain' } });
    await shows(group('group', 'doomed'), 'QuotaReserved', 'False');
    await shows(group('group', 'doomed'), 'WaitingForReplacementPods', 'True', 'ClusterQueueStopped');
    await api.patch(made.clusterQueue, { spec: { stopPolicy: 'None' } });
    await running(await queued('single', there));
    await member('lonely', 2, { ...there, group: 'half' });
    expect((await api.get(pods[0])).metadata.finalizers).toEqual([`${K}/managed`]);
    await api.delete(doomed);
    await eventually(async () => expect(await api.find(doomed)).toBeUndefined(), { timeout: 60_000 });
  });
});

test('a label to be copied reaches the Workload from any pod, and a larger copy of a pod does not replace it', async () => {
  await queues(cluster, { cpu: 4 });
  const [first, second] = [await member('p', 2), await member('q', 2, { labels: { team: 'x' } })];
  await running(first, second);
  await matches(group(), { metadata: { labels: { team: 'x' } } });
  await cluster.kubelet.finish(first, 'Failed');
  const annotations = { [`${K}/role-hash`]: first.metadata.annotations[`${K}/role-hash`] };
  const larger = await member('r', 2, { cpu: 3, annotations });
  await announced(larger, 'Warning ErrWorkloadCompose');
  expect(await isGated(larger)).toBe(true);
  await api.delete(larger);
  await running(second, await member('s', 2, { annotations }));
});

test('the time-out for readiness spares a lone Pod until it has a node, but not a half-bound group', async () => {
  await berth.stop();
  const config = { integrations: INTEGRATIONS, waitForPodsReady: { timeout: '2s' } };
  await startBerth(cluster, { config, args: ['--fit', 'off'] });
  await queues(cluster, { cpu: 100 });
  const pods = [await queued('single', { cpu: 5 }), await member('p', 2), await member('q', 2, { cpu: 5 })];
  await admitted(await workloadOf(cluster, pods[0]));
  await shows(group(), 'Evicted', 'True', 'PodsReadyTimeout');
  await shows(await api.create(job({ name: 'later', cpu: 50 })), 'Requeued', 'False', 'PodsReadyTimeout');
  await cluster.addNode({ name: 'large', cpu: 16 });
  await matches(pods[0], { spec: { nodeName: 'large' } });
});

test("a Pod's deadline is its Workload's time limit", async () => {
  const its = await workloadOf(cluster, await queued('limited', { podSpec: { activeDeadlineSeconds: 60 } }));
  expect(its.metadata.annotations['berth.dev/time-limit-seconds']).toBe('60');
});

test("a Pod's expected duration is its Workload's, also after an edit, and a bad one is refused", async () => {
  const lasting = (value) => ({ annotations: { 'berth.dev/expected-duration': value } });
  await expect(queued('vague', lasting('soon'))).rejects.toThrow('must be a duration');
  const timed = await queued('timed', lasting('1h'));
  const its = await workloadOf(cluster, timed);
  expect(its.metadata).toMatchObject(lasting('1h'));
  await api.patch(timed, { metadata: lasting('2h') });
  await matches(its, { metadata: lasting('2h') });
});

describe('a prebuilt Workload', () => {
  const prebuilt = { [`${K}/prebuilt-workload-name`]: 'built' };

  test('starts no pod that asks for more than it does', async () => {
    await queues(cluster, { cpu: 4 });
    const built = await api.create(workload({ name: 'built', cpu: 1 }));
    const greedy = await queued('greedy', { cpu: 3, labels: prebuilt });
    await shows(built, 'Finished', 'True', 'OutOfSync');
    expect(await isGated(greedy)).toBe(true);
  });

  test('goes with the pods of its group', async () => {
    await queues(cluster, { cpu: 4 });
    const built = await api.create(workload({ name: 'built', cpu: 1, pods: 2 }));
    const options = { group: 'built', annotations: { ...prebuilt, [`${K}/role-hash`]: 'main' } };
    const pods = await Promise.all([member('p', 2, options), member('q', 2, options)]);
    await running(...pods);
    await api.delete(built);
    await Promise.all([built, ...pods].map(gone));
  });
});

test.skipIf(!UPSTREAM)("Kueue's examples of Pods run to their end", async () => {
  await queues(cluster, { name: 'user-queue', cpu: 9 });
  await cluster.addNode({ name: 'c', cpu: 4 });
  for (const each of readManifests(join(UPSTREAM, 'examples/pods-kueue')))
    await api.create({ ...each, metadata: { ...each.metadata, namespace: 'default' } });
  await admitted(group('sample-group'));
  await eventually(async () => {
    const summary = (each) => [each.spec.podSets.map(({ count }) => count), condition(each, 'Finished')?.reason];
    expect((await api.list('Workload')).map(summary)).toEqual([
      [[1], 'Succeeded'],
      [[2], 'Succeeded'],
    ]);
  });
});

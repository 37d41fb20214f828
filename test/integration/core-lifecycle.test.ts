import { expect, test } from 'vitest';
import {
  condition,
  eventually,
  job,
  priorityClass,
  queues,
  startBerth,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const { cluster, api } = useCluster();
const { admitted, announced, gone, matches, runs, shows } = observe(cluster);

const submit = (name, options = {}) => api.create(job({ name, cpu: 1, ...options }));
const setReady = (pod, isReady) =>
  api.patch(pod, { metadata: { annotations: { 'sim.berth.dev/never-ready': String(!isReady) } } });

async function start(config, queue = {}) {
  const berth = await startBerth(cluster, { config });
  await cluster.addNode({ name: 'a', cpu: 8 });
  return { berth, ...(await queues(cluster, { cpu: 4, ...queue })) };
}

test('a job that never gets ready backs off, is deactivated at the limit, and can be reactivated', async () => {
  await start({
    waitForPodsReady: { timeout: '2s', requeuingStrategy: { backoffBaseSeconds: 1, backoffLimitCount: 1 } },
  });
  const stuck = await submit('stuck', { neverReady: true });
  const workload = await shows(stuck, 'Requeued', 'False', 'DeactivatedDueToRequeuingLimitExceeded');
  expect(workload.spec.active).toBe(false);
  expect(workload.status.requeueState).toBeUndefined();
  expect(condition(workload, 'DeactivationTarget')).toBeUndefined();
  expect(workload.status.schedulingStats.evictions).toEqual([
    { reason: 'PodsReadyTimeout', underlyingCause: 'WaitForStart', count: 1 },
    { reason: 'Deactivated', underlyingCause: 'RequeuingLimitExceeded', count: 1 },
  ]);
  await matches(stuck, { spec: { suspend: true } });
  await api.patch(workload, { spec: { active: true } });
  await shows(stuck, 'Requeued', 'True', 'Reactivated');
});

test('blockAdmission waits for ready pods, and a job that does not recover is evicted', async () => {
  await start({ waitForPodsReady: { timeout: '10m', recoveryTimeout: '1s', blockAdmission: true } });
  const first = await submit('first', { neverReady: true });
  const [pod] = await runs(first);
  const second = await submit('second');
  await shows(second, 'QuotaReserved', 'False', 'Waiting');
  await setReady(pod, true);
  await admitted(second);
  await setReady(pod, false);
  const { status } = await shows(first, 'Requeued', 'False', 'PodsReadyTimeout');
  expect(status.schedulingStats.evictions).toMatchObject([{ underlyingCause: 'WaitForRecovery' }]);
  const evictedAt = Date.parse(condition({ status }, 'Evicted').lastTransitionTime);
  expect(status.requeueState.count).toBe(1);
  // The first back-off is 60 s, and its end is rounded up to a second.
  expect(Date.parse(status.requeueState.requeueAt) - evictedAt).toBeOneOf([60_000, 61_000]);
});

test('the maximum execution time runs on across a restart', async () => {
  const { berth } = await start({});
  const limited = await submit('limited', { labels: { 'kueue.x-k8s.io/max-exec-time-seconds': '6' } });
  const admittedAt = Date.parse(condition(await admitted(limited), 'Admitted').lastTransitionTime);
  await berth.restart();
  const workload = await shows(limited, 'Requeued', 'False', 'DeactivatedDueToMaximumExecutionTimeExceeded');
  expect(Date.parse(condition(workload, 'Evicted').lastTransitionTime)).toBeGreaterThanOrEqual(admittedAt + 6000);
  expect(workload.status.accumulatedPastExecutionTimeSeconds).toBeUndefined();
  await matches(limited, { spec: { suspend: true } });
});

test('HoldAndDrain on either queue evicts, and lifting it requeues', async () => {
  const { clusterQueue, localQueue } = await start({});
  const running = await submit('running');
  for (const queue of [clusterQueue, localQueue]) {
    await shows(running, 'PodsReady', 'True');
    await api.patch(queue, { spec: { stopPolicy: 'HoldAndDrain' } });
    await shows(running, 'Requeued', 'False', `${queue.kind}Stopped`);
    await shows(running, 'QuotaReserved', 'False', 'Inadmissible');
    await runs(running, 0);
    await api.patch(queue, { spec: { stopPolicy: 'None' } });
    await shows(running, 'Requeued', 'True', `${queue.kind}Restarted`);
    await runs(running);
  }
});

test('a drained job is back in its place the moment that its queue resumes, so nothing starts ahead of it', async () => {
  const { clusterQueue, localQueue } = await start({}, { cpu: 1, preemption: { withinClusterQueue: 'LowerPriority' } });
  await api.create(priorityClass('high', 10));
  const first = await submit('first', { priorityClass: 'high' });
  await runs(first);
  const second = await submit('second');
  for (const queue of [clusterQueue, localQueue]) {
    await api.patch(queue, { spec: { stopPolicy: 'HoldAndDrain' } });
    await shows(first, 'Requeued', 'False', `${queue.kind}Stopped`);
    for (const each of [first, second]) await shows(each, 'QuotaReserved', 'False', 'Inadmissible');
    await api.patch(queue, { spec: { stopPolicy: 'None' } });
    expect(condition(await admitted(first), 'Requeued')).toMatchObject({ reason: `${queue.kind}Restarted` });
    await runs(first);
    expect(condition(await shows(second, 'QuotaReserved', 'False', 'Pending'), 'Admitted')).toBeUndefined();
  }
});

test('retention deletes a finished Workload and a job that ran out of time, and not what a user paused', async () => {
  await start({ objectRetentionPolicies: { workloads: { afterFinished: '1s', afterDeactivatedByKueue: '1s' } } });
  const [paused, done] = [await submit('paused'), await submit('done')];
  await api.patch(await admitted(paused), { spec: { active: false } });
  await shows(paused, 'Evicted', 'True', 'Deactivated');
  const finished = await admitted(done);
  await cluster.kubelet.finishJob(done);
  const limited = await submit('limited', { labels: { 'kueue.x-k8s.io/max-exec-time-seconds': '2' } });
  const deactivated = await workloadOf(cluster, limited);
  await Promise.all([finished, limited].map(gone));
  await announced(deactivated, 'Warning MaximumExecutionTimeExceeded');
  await announced(limited, 'Normal Deleted');
  for (const kept of [paused, done]) expect(await api.find(kept)).toBeDefined();
});

test('a preemption shows on the victim, on the preemptor and in the metrics', async () => {
  const { berth } = await start(
    { fairSharing: { preemptionStrategies: ['LessThanInitialShare'] }, metrics: { enableClusterQueueResources: true } },
    { cpu: 1, cohort: 'all', preemption: { withinClusterQueue: 'LowerPriority' } },
  );
  await api.create(priorityClass('high', 10));
  const low = await submit('low');
  await runs(low);
  const preemptor = await admitted(await submit('high', { priorityClass: 'high' }));
  await announced(
    await shows(low, 'Preempted', 'True', 'InClusterQueue'),
    'Normal Preempted',
    'Normal EvictedDueToPreempted',
  );
  await announced(preemptor, 'Normal PreemptedWorkload');
  await eventually(async () => {
    const text = await berth.metrics();
    expect(text).toMatch(
      /^kueue_preempted_workloads_total\{preempting_cluster_queue="main",reason="InClusterQueue".*\} 1$/m,
    );
    expect(text).toMatch(/^kueue_cluster_queue_weighted_share\{cluster_queue="main",cohort="all".*\} 0$/m);
    expect(text).toMatch(/^kueue_cohort_weighted_share\{cohort="all".*\} 0$/m);
    expect(text).toMatch(/^berth_holds\{cluster_queue="main"\} 0$/m);
  });
});

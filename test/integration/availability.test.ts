import { expect, test } from 'vitest';
import {
  BACKEND,
  BERTH_NAMESPACE,
  condition,
  eventually,
  job,
  pod,
  priorityClass,
  queues,
  startBerth,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { observe, QUEUE_LABEL } from './observations.ts';

const { cluster, api } = useCluster({ setup: (it) => it.addNode({ cpu: 8 }) });
const { runs, shows, waits } = observe(cluster);

const leaderElection = { leaseDuration: '6s', renewDeadline: '4s', retryPeriod: '500ms' };
const holder = async () => (await api.get('Lease', 'c1f6bfd2.kueue.x-k8s.io', BERTH_NAMESPACE)).spec.holderIdentity;

/** A Job that runs on all the quota, and one that waits for it. */
async function contended(options = {}) {
  await Promise.all([queues(cluster, { cpu: 2 }), api.create(priorityClass('low', -1))]);
  const first = await api.create(job({ name: 'first', cpu: 2, ...options }));
  const [firstPod] = await runs(first);
  const second = await api.create(job({ name: 'second', cpu: 2 }));
  await waits(second);
  return { first, firstPod, second };
}

test('while Berth is down, only what it manages is refused, and it catches up afterwards', async () => {
  const berth = await startBerth(cluster, { config: { leaderElection } });
  const { first, firstPod, second } = await contended({ completions: 2 });
  expect(await berth.stop()).toBe(0);

  await runs(await api.create(job({ name: 'unlabelled', queue: null })));
  expect((await api.create(pod())).spec.schedulingGates).toBeUndefined();
  const refusal = /failed calling webhook/;
  await expect(api.create(job({ name: 'labelled', cpu: 1 }))).rejects.toThrow(refusal);
  await expect(api.patch(second, { metadata: { labels: { [QUEUE_LABEL]: null } } })).rejects.toThrow(refusal);
  await expect(api.patch(second, { spec: { suspend: false } })).rejects.toThrow(refusal);

  await cluster.kubelet.finish(firstPod);
  await eventually(async () => expect((await runs(first))[0].metadata.uid).not.toBe(firstPod.metadata.uid));
  await cluster.kubelet.finishJob(first);

  await berth.restart();
  await shows(first, 'Finished', 'True', 'Succeeded');
  await runs(second);
});

test.each(['stop', 'kill'])(
  'after the leader ends (%s), the other replica carries on from its admissions',
  async (end) => {
    const leader = await startBerth(cluster, { config: { leaderElection } });
    const follower = await startBerth(cluster, { config: { leaderElection } });
    const { first, firstPod, second } = await contended();
    const before = await holder();
    const held = await workloadOf(cluster, first);
    expect(follower.logs.map(({ msg }) => msg)).not.toContain('admitted');

    await leader[end]();
    await eventually(async () => expect([before, '', undefined]).not.toContain(await holder()));
    // Out of cluster, the webhooks are refused until the new leader has registered its own URL.
    await waits(await eventually(() => api.create(job({ name: 'third', cpu: 2, priorityClass: 'low' }))));
    await waits(second);
    expect(condition(await api.get(held), 'QuotaReserved')).toEqual(condition(held, 'QuotaReserved'));
    expect((await runs(first))[0].metadata.uid).toBe(firstPod.metadata.uid);

    await cluster.kubelet.finishJob(first);
    await runs(second);
    expect(await follower.metrics()).toMatch(/^kueue_admitted_workloads_total\{.*replica_role="leader".*\} 1$/m);
  },
);

test.skipIf(BACKEND !== 'local')('work goes on after the API server restarts', async () => {
  // A lease would make the outcome depend on how long the restart takes.
  const berth = await startBerth(cluster, { config: { leaderElection: { leaderElect: false } } });
  const { first, second } = await contended();
  await cluster.restartApiServer();
  const third = await api.create(job({ name: 'third', cpu: 2, priorityClass: 'low' }));
  await waits(third);
  await cluster.kubelet.finishJob(first);
  await runs(second);
  await waits(third);
  expect(berth.running).toBe(true);
});

/** Batch Jobs in each state that a swap can find them in. */
import { expect } from 'vitest';
import { condition, eventually, type Json } from '../harness/index.ts';
import { type Case, K, PATIENCE } from './scene.ts';

export const CHECKED = { spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'check' }] } } };
const HOST = 'kubernetes.io/hostname';
const released = (status: Json): void => expect(status.admission).toBeUndefined();

export const JOB_CASES: Record<string, Case> = {
  async running(s) {
    await s.open(2, { cohort: 'all' });
    const first = await s.job('first', { pods: 2 });
    const [pod] = await s.pods('first', 'Running', 'Running');
    await s.shows(first, { PodsReady: 'True' });
    const next = await s.job('next', { pods: 2 });
    await s.shows(next, { QuotaReserved: 'False' });
    return async ({ keepsRequests }) => {
      await s.api.delete(pod);
      await eventually(async () => !(await s.api.find(pod)), PATIENCE);
      await s.pods('first', 'Running', 'Running');
      await s.cluster.kubelet.finishJob(first);
      await s.shows(first, { Finished: 'True/Succeeded' });
      await s.shows(next, { PodsReady: 'True' }, (status) => expect('resourceRequests' in status).toBe(keepsRequests));
    };
  },

  async preempted(s) {
    await s.open(1, { flavor: 'spot' });
    const low = await s.job('low');
    await s.shows(low, { PodsReady: 'True' });
    return async () => {
      const high = await s.job('high', { priorityClass: 'high' });
      await s.shows(low, { Preempted: 'True', QuotaReserved: 'False', Requeued: 'True' }, released);
      expect((await s.api.get(low)).spec).toEqual(low.spec);
      await s.cluster.kubelet.finishJob(high);
      await s.shows(low, { Evicted: 'False', PodsReady: 'True' });
    };
  },

  async deactivated(s) {
    await s.open(2);
    const off = await s.job('off');
    await s.shows(off, { PodsReady: 'True' });
    const workload = await s.evict(off);
    await s.shows(off, { QuotaReserved: 'False', Requeued: 'False' }, released);
    await s.pods('off');
    return async () => {
      await s.api.patch(workload, { spec: { active: true } });
      await s.shows(off, { PodsReady: 'True', Requeued: 'True/Reactivated' });
    };
  },

  async drained(s) {
    const queue = await s.open(2);
    const job = await s.job('job');
    await s.shows(job, { PodsReady: 'True' });
    await s.api.patch(queue, { spec: { stopPolicy: 'HoldAndDrain' } });
    await s.shows(job, { QuotaReserved: 'False', Requeued: 'False/ClusterQueueStopped' });
    await s.pods('job');
    return async () => {
      await s.api.patch(queue, { spec: { stopPolicy: 'None' } });
      await s.shows(job, { PodsReady: 'True' });
    };
  },

  async finished(s) {
    await s.open(1);
    const done = await s.cluster.kubelet.finishJob(await s.job('done'));
    await s.shows(done, { Finished: 'True/Succeeded' });
    return async () => s.shows(await s.job('next'), { PodsReady: 'True' });
  },

  async partial(s) {
    await s.open(3);
    const job = await s.job('job', { pods: 5, annotations: { [`${K}/job-min-parallelism`]: '2' } });
    await s.pods('job', 'Running', 'Running', 'Running');
    return async () => {
      await s.evict(job);
      await s.shows(job, { QuotaReserved: 'False' }, released);
      await eventually(async () => expect((await s.api.get(job)).spec).toEqual(job.spec), PATIENCE);
    };
  },

  async reclaimed(s) {
    await s.open(3);
    const job = await s.job('job', { pods: 3 });
    const pods = await s.pods('job', 'Running', 'Running', 'Running');
    const reclaims = async (count: number) => {
      await s.cluster.kubelet.finish(pods[count]);
      await s.shows(job, {}, (status) => expect(status.reclaimablePods).toEqual([{ name: 'main', count }]));
    };
    await reclaims(1);
    const next = await s.job('next', { pods: 2 });
    await s.shows(next, { QuotaReserved: 'False' });
    return async () => {
      await reclaims(2);
      await s.pods('next', 'Running', 'Running');
    };
  },

  async checked(s) {
    const queue = await s.open(3, CHECKED);
    const [passes, retries, retried] = await Promise.all(['passes', 'retries', 'retried'].map((name) => s.job(name)));
    await s.answer(retried, 'Ready', { podSetUpdates: [{ name: 'main', labels: { checked: 'yes' } }] });
    await s.shows(retried, { PodsReady: 'True' });
    for (const job of [passes, retries]) await s.shows(job, { QuotaReserved: 'True' });
    return async () => {
      await s.answer(passes, 'Ready');
      await s.shows(passes, { PodsReady: 'True' });
      for (const job of [retries, retried]) {
        await s.answer(job, 'Retry', { message: 'later' });
        await s.shows(job, { Evicted: 'False' }, ({ admissionChecks }) => {
          expect(admissionChecks).toMatchObject([{ state: 'Pending', retryCount: 1 }]);
        });
      }
      await s.api.patch(queue, { spec: { admissionChecksStrategy: null } });
      for (const job of [passes, retries, retried])
        await s.shows(job, { PodsReady: 'True' }, (status) => expect(status.admissionChecks ?? []).toEqual([]));
    };
  },

  async topology(s) {
    await s.open(2, { flavor: 'racks' });
    const podAnnotations = { [`${K}/podset-required-topology`]: 'rack' };
    const job = await s.job('job', { pods: 2, podAnnotations, spec: { completionMode: 'Indexed' } });
    const [pod] = await s.pods('job', 'Running', 'Running');
    return async () => {
      await s.api.delete(pod);
      await eventually(async () => !(await s.api.find(pod)), PATIENCE);
      const hosts = (await s.pods('job', 'Running', 'Running')).map(({ spec }) => spec.nodeSelector[HOST]);
      expect(hosts).toContain(pod.spec.nodeName);
      await s.evict(job);
      await s.shows(job, { QuotaReserved: 'False' }, released);
      await eventually(async () => expect((await s.api.get(job)).spec).toEqual(job.spec), PATIENCE);
    };
  },

  async backoff(s) {
    await s.open(1);
    const job = await s.job('job', { neverReady: true });
    await s.pods('job', 'Running');
    const workload = await s.shows(job, { Admitted: 'True' });
    const index = workload.status.conditions.indexOf(condition(workload, 'Admitted'));
    await s.api.patchStatus(workload, [
      { op: 'test', path: `/status/conditions/${index}/type`, value: 'Admitted' },
      { op: 'replace', path: `/status/conditions/${index}/lastTransitionTime`, value: '2020-01-01T00:00:00Z' },
    ]);
    const { status } = await s.shows(job, { QuotaReserved: 'False', Requeued: 'False/PodsReadyTimeout' });
    await s.pods('job');
    return async ({ forgetsBackoffs }) => {
      const again = await s.shows(job, { Admitted: 'True' }, (now) => expect(now.requeueState).toEqual({ count: 1 }));
      const [at, due] = [condition(again, 'Admitted').lastTransitionTime, status.requeueState.requeueAt];
      if (!forgetsBackoffs) expect(Date.parse(at)).toBeGreaterThanOrEqual(Date.parse(due));
    };
  },
};

/** A little of everything that the metrics tell of. It uses Kueue's API alone, so any controller of that API can run it. */
import {
  admissionCheck,
  FLAVOR,
  flavor,
  job,
  KUEUE,
  priorityClass,
  queues,
  topology,
  until,
  workloadOf,
} from '../harness/index.ts';
import { observe } from './observations.ts';

export const CONFIG = {
  metrics: { enableClusterQueueResources: true },
  fairSharing: { preemptionStrategies: ['LessThanOrEqualToFinalShare', 'LessThanInitialShare'] },
  waitForPodsReady: { timeout: '1h', requeuingStrategy: { backoffBaseSeconds: 3600 } },
};

const WEIGHTLESS = { fairSharing: { weight: '0' } };

export async function runScenario(cluster) {
  await cluster.addNode({ cpu: 64, labels: { pool: 'p' } });
  await cluster.api.create(flavor());
  const { api } = cluster;
  const submit = (queue, name, options = {}) => api.create(job({ queue, name, cpu: 1, ...options }));
  const queue = async (name, options = {}) => (await queues(cluster, { name, cpu: 1, ...options })).clusterQueue;
  const steps = { ...observe(cluster), cluster, api, submit, queue };
  steps.ready = (owner) => steps.shows(owner, 'PodsReady', 'True');
  steps.requeued = async (owner, reason) => {
    await steps.shows(owner, 'Evicted', 'True', reason);
    await steps.shows(owner, 'QuotaReserved', 'False');
  };
  await Promise.all([sharing, checking, timingOut, stopping, placing, deleting].map((part) => part(steps)));
}

/** org has the queue b and the cohorts research, with a, and guests, with guest. */
async function sharing({ cluster, api, submit, queue, ready, waits, shows, requeued }) {
  const cohort = (name, spec) => api.create({ apiVersion: KUEUE, kind: 'Cohort', metadata: { name }, spec });
  const resources = [{ name: 'cpu', nominalQuota: '1' }];
  await cohort('org', { resourceGroups: [{ coveredResources: ['cpu'], flavors: [{ name: FLAVOR, resources }] }] });
  await cohort('research', { parentName: 'org' });
  await cohort('guests', { parentName: 'org', ...WEIGHTLESS });
  await api.create(priorityClass('high', 10));
  const preemption = { withinClusterQueue: 'LowerPriority' };
  await queue('a', { cohort: 'research', cpu: 2, memory: '4Gi', resources: { pods: 10 }, preemption });
  await queue('b', { cohort: 'org', cpu: { nominalQuota: 4, borrowingLimit: 1, lendingLimit: 3 } });
  await queue('guest', { cohort: 'guests', cpu: 0, spec: WEIGHTLESS });

  const done = await submit('b', 'done');
  await ready(done);
  await cluster.kubelet.finishJob(done);
  await shows(done, 'Finished', 'True');
  await ready(await submit('guest', 'visitor', { cpu: '500m' }));
  const victim = await submit('a', 'victim', { pods: 2, cpu: 2, memory: '1Gi' });
  await ready(victim);
  await ready(await submit('a', 'urgent', { cpu: 2, memory: '1Gi', priorityClass: 'high' }));
  await requeued(victim, 'Preempted');
  await ready(await submit('a', 'borrower'));
  await waits(await submit('b', 'huge', { cpu: 9 }));
}

/** One Workload passes its check, one is sent back twice and then left waiting for it, and one is rejected. */
async function checking({ api, submit, queue, ready, shows, matches }) {
  const { status, ...check } = admissionCheck('budget');
  await api.patchStatus(await api.create(check), { status });
  await queue('checked', { cpu: 3, spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } } });
  const answer = async (owner, state) => {
    const { apiVersion, kind, metadata } = await shows(owner, 'QuotaReserved', 'True');
    const admissionChecks = [{ name: 'budget', state, message: '', lastTransitionTime: new Date().toISOString() }];
    const body = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } };
    await api.apply({ ...body, status: { admissionChecks } }, { fieldManager: 'check', subresource: 'status' });
    return body;
  };
  const passed = await submit('checked', 'passed');
  await answer(passed, 'Ready');
  await ready(passed);
  const retried = await submit('checked', 'retried');
  for (const count of [1, 2]) {
    await matches(await answer(retried, 'Retry'), { status: { schedulingStats: { evictions: [{ count }] } } });
    await shows(retried, 'Evicted', 'False');
  }
  const rejected = await submit('checked', 'rejected');
  await answer(rejected, 'Rejected');
  await shows(rejected, 'QuotaReserved', 'False');
}

/** The admission is backdated, so that no other job has to beat a short time-out. */
async function timingOut({ api, submit, queue, admitted, shows, requeued }) {
  await queue('slow');
  const stuck = await submit('slow', 'stuck', { neverReady: true });
  await admitted(stuck);
  await shows(stuck, 'PodsReady', 'False');
  const lastTransitionTime = new Date(Date.now() - 7_200_000).toISOString();
  await until(async () => {
    const workload = await admitted(stuck);
    const conditions = workload.status.conditions.map((it) =>
      it.type === 'Admitted' ? { ...it, lastTransitionTime } : it,
    );
    const { resourceVersion } = workload.metadata;
    return api.patchStatus(workload, { metadata: { resourceVersion }, status: { conditions } });
  });
  await requeued(stuck, 'PodsReadyTimeout');
}

async function stopping({ cluster, api, submit, queue, ready, requeued, shows }) {
  const stopped = await queue('stopped');
  const drained = await submit('stopped', 'drained');
  await ready(drained);
  await api.patch(stopped, { spec: { stopPolicy: 'HoldAndDrain' } });
  await requeued(drained, 'ClusterQueueStopped');
  await workloadOf(cluster, await submit('stopped', 'late', { cpu: 2 }));
  await shows(stopped, 'Active', 'False');
}

async function placing({ api, submit, queue, ready }) {
  await api.create(topology(['kubernetes.io/hostname']));
  await api.create(flavor({ name: 'racked', nodeLabels: { pool: 'p' }, spec: { topologyName: 'default' } }));
  await queue('placed', { flavor: 'racked', cpu: 2 });
  await ready(await submit('placed', 'gang', { pods: 2 }));
}

async function deleting({ cluster, api, submit, queue, ready, shows, gone }) {
  const doomed = await queue('doomed', { cohort: 'doomed' });
  const last = await submit('doomed', 'last');
  await ready(last);
  await cluster.kubelet.finishJob(last);
  await shows(last, 'Finished', 'True');
  await api.delete({ ...doomed, kind: 'LocalQueue', metadata: { name: 'doomed', namespace: 'default' } });
  await api.delete(doomed);
  await gone(doomed);
}

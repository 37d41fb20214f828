import { expect, test } from 'vitest';
import {
  admissionCheck,
  condition,
  eventually,
  job,
  podsOf,
  queues,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';
import { IN_USE, observe } from './observations.ts';

const { cluster, api, berth } = useCluster({ berth: { args: ['--slot-lapse', '2s'] } });
const { admitted, announced, gone, matches, runs, shows } = observe(cluster);

const strategy = { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } };

async function activeCheck() {
  const { status, ...check } = admissionCheck('budget');
  return api.patchStatus(await api.create(check), { status });
}

/** As an outside controller does: by apply, under a name of its own. */
async function answer(owner, change) {
  const { apiVersion, kind, metadata } = await shows(owner, 'QuotaReserved', 'True');
  const check = { name: 'budget', message: '', lastTransitionTime: new Date().toISOString(), ...change };
  const body = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } };
  await api.apply(
    { ...body, status: { admissionChecks: [check] } },
    { fieldManager: 'example.com/check', subresource: 'status' },
  );
}

test('an outside controller holds, changes, retries and rejects a Job', async () => {
  await Promise.all(['a', 'b'].map((zone) => cluster.addNode({ name: zone, labels: { zone } })));
  const { clusterQueue } = await queues(cluster, { cpu: 4, spec: strategy });
  await shows(clusterQueue, 'Active', 'False', 'AdmissionCheckNotFound');
  const check = await activeCheck();
  const train = await api.create(job({ cpu: 1 }));

  await answer(train, { state: 'Pending', message: 'asking finance' });
  await announced(train, 'Normal UpdatedAdmissionCheck');
  await matches(clusterQueue, { status: { reservingWorkloads: 1, admittedWorkloads: 0 } });
  expect(await podsOf(cluster, train)).toEqual([]);

  const podSetUpdates = [{ name: 'main', labels: { paid: 'yes' }, nodeSelector: { zone: 'b' } }];
  await answer(train, { state: 'Ready', podSetUpdates });
  expect(await runs(train)).toMatchObject([{ metadata: { labels: { paid: 'yes' } }, spec: { nodeName: 'b' } }]);

  await answer(train, { state: 'Retry', message: 'overdrawn', podSetUpdates, requeueAfterSeconds: 2 });
  const back = await shows(train, 'Evicted', 'False', 'QuotaReserved', /asked for a retry: overdrawn/);
  expect(back.status.admissionChecks).toMatchObject([{ state: 'Pending', retryCount: 1 }]);
  expect(back.status.admissionChecks[0].podSetUpdates).toBeUndefined();
  expect((await api.get(train)).spec.template.spec.nodeSelector).toBeUndefined();

  await answer(train, { state: 'Rejected', message: 'account closed' });
  const rejected = await shows(train, 'QuotaReserved', 'False', 'Pending', /account closed/);
  expect([rejected.spec.active, condition(rejected, 'Evicted').reason]).toEqual([
    false,
    'DeactivatedDueToAdmissionCheck',
  ]);
  await announced(rejected, 'Warning AdmissionCheckRejected');
  await announced(train, 'Warning EvictedDueToDeactivatedDueToAdmissionCheck');
  expect(await berth.metrics()).toMatch(/^kueue_admission_checks_wait_time_seconds_count\{.*\} 1$/m);

  await matches(check, { metadata: { finalizers: [IN_USE] } });
  await api.delete(check);
  await api.patch(clusterQueue, { spec: { admissionChecksStrategy: null } });
  await gone(check);
  expect(cluster.unschedulable).toEqual([]);
});

test('taking a check off a queue admits the Workloads that waited for it', async () => {
  await Promise.all([cluster.addNode(), activeCheck()]);
  const { clusterQueue } = await queues(cluster, { cpu: 4, spec: strategy });
  const train = await api.create(job({ cpu: 1 }));
  await answer(train, { state: 'Pending', message: 'thinking' });
  await api.patch(clusterQueue, { spec: { admissionChecksStrategy: null } });
  await admitted(train);
  await eventually(async () => expect((await workloadOf(cluster, train)).status.admissionChecks).toBeUndefined());
  await runs(train);
});

test('room does not lapse while a check runs', async () => {
  await Promise.all([cluster.addNode({ cpu: 4 }), activeCheck()]);
  await Promise.all([queues(cluster, { cpu: 8, spec: strategy }), queues(cluster, { name: 'plain', cpu: 8 })]);
  const slow = await api.create(job({ name: 'slow', cpu: 3 }));
  await answer(slow, { state: 'Pending', message: 'thinking' });
  // No pod ever comes for this one, so it shows when the time is up.
  await announced(await api.create(workload({ queue: 'plain', cpu: 1 })), 'Warning SlotsLapsed');
  await shows(await api.create(job({ name: 'next', queue: 'plain', cpu: 3 })), 'NodesFit', 'False', 'NotNow');
});

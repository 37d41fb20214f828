import { expect, test } from 'vitest';
import { samplesOf, valuesOf } from '../harness/exposition.ts';
import { eventually, FLAVOR, startBerth, useCluster } from '../harness/vitest.ts';
import { CONFIG, runScenario } from './metrics-scenario.ts';

const { cluster, berth } = useCluster({ berth: { config: CONFIG }, reset: false });

const GI = 2 ** 30;
const scrape = async (replica) => samplesOf(await replica.metrics()).filter(({ name }) => /^(kueue|berth)_/.test(name));

/** Keys are label values in the order of the labels' names, and the first is the queue. */
const inLocal = (values) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key.replace(/^\w+/, '$&,default'), value]));

const ready = { 'a,': 2, 'a,high': 1, 'b,': 1, 'checked,': 1, 'guest,': 1, 'placed,': 1, 'stopped,': 1 };
const admitted = { ...ready, 'slow,': 1 };
const reserved = { ...admitted, 'checked,': 5 };
const evictedOnce = {
  'a,,Preempted,': 1,
  'checked,,AdmissionCheck,': 1,
  'checked,,Deactivated,AdmissionCheck': 1,
  'slow,,PodsReadyTimeout,WaitForStart': 1,
  'stopped,,ClusterQueueStopped,': 1,
};

const TWINS = {
  pending_workloads: { 'a,inadmissible': 1, 'b,inadmissible': 1, 'slow,inadmissible': 1, 'stopped,inadmissible': 2 },
  reserving_active_workloads: { a: 2, checked: 2, guest: 1, placed: 1 },
  admitted_active_workloads: { a: 2, checked: 1, guest: 1, placed: 1 },
  finished_workloads: { b: 1 },
  quota_reserved_workloads_total: reserved,
  quota_reserved_wait_time_seconds_count: reserved,
  admitted_workloads_total: admitted,
  admission_wait_time_seconds_count: admitted,
  admission_checks_wait_time_seconds_count: { 'checked,': 1 },
  ready_wait_time_seconds_count: ready,
  admitted_until_ready_wait_time_seconds_count: ready,
  evicted_workloads_total: { ...evictedOnce, 'checked,,AdmissionCheck,': 2 },
  finished_workloads_total: { 'b,': 1 },
};

const CELLS = [
  ['a', 'research', FLAVOR, 'cpu'],
  ['a', 'research', FLAVOR, 'memory'],
  ['a', 'research', FLAVOR, 'pods'],
  ['b', 'org', FLAVOR, 'cpu'],
  ['checked', '', FLAVOR, 'cpu'],
  ['guest', 'guests', FLAVOR, 'cpu'],
  ['placed', '', 'racked', 'cpu'],
  ['slow', '', FLAVOR, 'cpu'],
  ['stopped', '', FLAVOR, 'cpu'],
];
const byCell = (values, keyOf = (cell) => cell) =>
  Object.fromEntries(CELLS.map((cell, index) => [keyOf(cell).join(), values[index]]).filter(([, value]) => value));
const byLocalCell = (values) => byCell(values, ([name, , flavor, resource]) => [flavor, name, 'default', resource]);
const limits = (ofB) => byCell(CELLS.map(([queue]) => (queue === 'b' ? ofB : Infinity)));
const reservation = [3, GI, 2, 0, 2, 0.5, 2, 0, 0];
const usage = [3, GI, 2, 0, 1, 0.5, 2, 0, 0];
const ofCohort = (name, cpu, memory, pods) => ({
  [`${name},${FLAVOR},cpu`]: cpu,
  ...(memory && { [`${name},${FLAVOR},memory`]: memory, [`${name},${FLAVOR},pods`]: pods }),
});
const ACTIVE = ['a', 'b', 'checked', 'guest', 'placed', 'slow'];

/** Every series that is not 0. Kueue v0.19.2 gives the same, but leaves out of pending the job that backs off in slow. */
const EXPECTED = {
  berth_leader: { '': 1 },
  ...TWINS,
  ...Object.fromEntries(Object.entries(TWINS).map(([name, values]) => [`local_queue_${name}`, inLocal(values)])),
  evicted_workloads_once_total: evictedOnce,
  preempted_workloads_total: { 'a,InClusterQueue': 1 },
  pods_ready_to_evicted_time_seconds_count: { 'a,Preempted,': 1, 'stopped,ClusterQueueStopped,': 1 },
  workload_eviction_latency_seconds_count: {
    'a,Preempted': 1,
    'checked,AdmissionCheck': 2,
    'slow,PodsReadyTimeout': 1,
    'stopped,ClusterQueueStopped': 1,
  },
  workload_creation_latency_seconds_count: { Job: 14 },
  pod_scheduling_gate_removal_seconds_count: { 'placed,false,kueue.x-k8s.io/topology': 2 },
  cluster_queue_status: { ...Object.fromEntries(ACTIVE.map((name) => [`${name},active`, 1])), 'stopped,pending': 1 },
  local_queue_status: {
    ...Object.fromEntries(ACTIVE.map((name) => [`True,${name},default`, 1])),
    'False,stopped,default': 1,
  },
  cluster_queue_info: {
    'a,research,org': 1,
    'b,org,org': 1,
    'guest,guests,org': 1,
    'checked,,': 1,
    'placed,,': 1,
    'slow,,': 1,
    'stopped,,': 1,
  },
  cluster_queue_nominal_quota: byCell([2, 4 * GI, 10, 4, 3, 0, 2, 1, 1]),
  cluster_queue_borrowing_limit: limits(1),
  cluster_queue_lending_limit: limits(3),
  cluster_queue_resource_reservation: byCell(reservation),
  cluster_queue_resource_usage: byCell(usage),
  local_queue_resource_reservation: byLocalCell(reservation),
  local_queue_resource_usage: byLocalCell(usage),
  cluster_queue_resource_pending: { 'a,cpu': 4, 'a,memory': 2 * GI, 'b,cpu': 9, 'slow,cpu': 1, 'stopped,cpu': 3 },
  cluster_queue_weighted_share: { 'a,research': 1000 / 6, 'guest,guests': Number.NaN },
  cohort_weighted_share: { research: 1000 / 6, guests: Infinity },
  cohort_info: { 'org,,org': 1, 'research,org,org': 1, 'guests,org,org': 1 },
  cohort_subtree_quota: { ...ofCohort('org', 6, 4 * GI, 10), ...ofCohort('research', 2, 4 * GI, 10) },
  cohort_subtree_resource_reservations: {
    ...ofCohort('org', 3.5, GI, 2),
    ...ofCohort('research', 3, GI, 2),
    ...ofCohort('guests', 0.5, 0, 0),
  },
  cohort_subtree_admitted_active_workloads: { org: 3, research: 2, guests: 1 },
  cohort_subtree_admitted_workloads_total: {
    'org,': 4,
    'org,high': 1,
    'research,': 2,
    'research,high': 1,
    'guests,': 1,
  },
};

test("a little of everything gives Kueue's values, and a deleted queue leaves no series", async () => {
  await runScenario(cluster);
  await eventually(async () => {
    const samples = (await scrape(berth)).filter(({ name }) => name !== 'kueue_build_info');
    const steady = samples.filter(({ name, value }) => value !== 0 && !/_(bucket|sum)$|admission_attempt/.test(name));
    const found = valuesOf(steady.map((sample) => ({ ...sample, name: sample.name.replace('kueue_', '') })));
    expect(found).toEqual(EXPECTED);
    expect(samples.filter(({ labels }) => Object.values(labels).includes('doomed'))).toEqual([]);
    const roles = samples.filter(({ name }) => name.startsWith('kueue_')).map(({ labels }) => labels.replica_role);
    expect(new Set(roles)).toEqual(new Set(['leader']));
    const { kueue_admission_attempts_total: attempts, kueue_admission_attempt_duration_seconds_count: timed } =
      valuesOf(samples);
    expect([timed, Object.keys(attempts).sort()]).toEqual([attempts, ['inadmissible', 'success']]);
  });
});

test('a follower adds nothing to a sum, and as leader it has the gauges but not the counts of the last', async () => {
  const follower = await startBerth(cluster, { config: CONFIG });
  const ofWork = (await scrape(follower)).filter(({ name }) => !/^berth_(cache|reconcile)_/.test(name));
  expect(ofWork).toMatchObject([{ name: 'kueue_build_info' }, { name: 'berth_leader', value: 0 }]);
  const before = valuesOf(await scrape(berth));
  await berth.stop();
  await eventually(async () => {
    const after = valuesOf(await scrape(follower));
    for (const name of ['kueue_finished_workloads', 'kueue_pending_workloads', 'kueue_cluster_queue_resource_usage']) {
      expect(after[name]).toEqual(before[name] ?? {});
    }
    expect(after.kueue_admitted_workloads_total).toBeUndefined();
    expect(after.berth_leader).toEqual({ '': 1 });
  });
});

import { readFileSync } from 'node:fs';
import { Registry } from 'prom-client';
import { describe, expect, test } from 'vitest';
import { exposition } from '../../../src/metrics/exposition.ts';
import { Metrics } from '../../../src/metrics/index.ts';
import { clusterQueue, FLAVOR, GPU, job, localQueue, pod, workload } from '../../harness/builders.ts';
import { samplesOf, valuesOf } from '../../harness/exposition.ts';
import { World } from '../../model/world.ts';

const RESOURCES = 'metrics: {enableClusterQueueResources: true}\n';
const FAIR = 'fairSharing: {preemptionStrategies: [LessThanInitialShare]}\n';
const FAIR_ADMISSION = 'admissionFairSharing: {usageHalfLifeTime: 1h}\n';

function measure(config = RESOURCES) {
  const world = new World({ config }).nodes(1, { cpu: 64 });
  const registry = new Registry();
  const metrics = new Metrics(registry, world.policy.config);
  const lead = () => metrics.watch({ core: world.core, workloads: { values: () => world.all('Workload') } });
  metrics.role = 'leader';
  lead();
  const samples = async () => samplesOf(await exposition(registry));
  return { world, registry, metrics, lead, samples, values: async () => valuesOf(await samples()) };
}

const at = (second) => Date.UTC(2030, 0, 1, 0, 0, second);

/** A version of a Workload made at second 0, whose conditions became True at the given seconds. */
function version(seconds, { queue = 'main', spec = {}, status = {}, reasons = {} } = {}) {
  const { metadata, ...rest } = workload({ queue, spec });
  const conditions = Object.entries(seconds).map(([type, second]) => ({
    type,
    status: 'True',
    reason: { PodsReady: 'Started', Evicted: 'Preempted', ...reasons }[type] ?? type,
    lastTransitionTime: new Date(at(second)).toISOString(),
  }));
  return {
    ...rest,
    metadata: { ...metadata, creationTimestamp: new Date(at(0)).toISOString() },
    status: { conditions, admission: 'QuotaReserved' in seconds ? { clusterQueue: queue } : undefined, ...status },
  };
}

const admit = (metrics, options = {}) =>
  metrics.transition(version({ QuotaReserved: 1, Admitted: 1 }, options), version({}, options), at(1));

describe('the catalogue', () => {
  const WAITS = [1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5120, 10240];
  const DEFAULTS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];
  const CELL = 'cohort cluster_queue flavor resource';
  const TWINS = {
    pending_workloads: ['gauge', 'cluster_queue status'],
    reserving_active_workloads: ['gauge', 'cluster_queue'],
    admitted_active_workloads: ['gauge', 'cluster_queue'],
    finished_workloads: ['gauge', 'cluster_queue'],
    quota_reserved_workloads_total: ['counter', 'cluster_queue priority_class'],
    admitted_workloads_total: ['counter', 'cluster_queue priority_class'],
    finished_workloads_total: ['counter', 'cluster_queue priority_class'],
    evicted_workloads_total: ['counter', 'cluster_queue reason underlying_cause priority_class'],
    quota_reserved_wait_time_seconds: ['histogram', 'cluster_queue priority_class', WAITS],
    admission_wait_time_seconds: ['histogram', 'cluster_queue priority_class', WAITS],
    ready_wait_time_seconds: ['histogram', 'cluster_queue priority_class', WAITS],
    admission_checks_wait_time_seconds: ['histogram', 'cluster_queue priority_class', WAITS],
    admitted_until_ready_wait_time_seconds: ['histogram', 'cluster_queue priority_class', WAITS],
  };
  const ALWAYS = {
    ...TWINS,
    ...Object.fromEntries(
      Object.entries(TWINS).map(([name, [type, labels, buckets]]) => [
        `local_queue_${name}`,
        [type, labels.replace('cluster_queue', 'name namespace'), buckets],
      ]),
    ),
    admission_wait_time_seconds: ['histogram', 'cluster_queue priority_class', [...WAITS, 20480, 40960]],
    admission_attempts_total: ['counter', 'result'],
    admission_attempt_duration_seconds: ['histogram', 'result', DEFAULTS],
    admission_cycle_preemption_skips: ['gauge', 'cluster_queue'],
    evicted_workloads_once_total: ['counter', 'cluster_queue reason underlying_cause priority_class'],
    preempted_workloads_total: ['counter', 'preempting_cluster_queue reason'],
    pods_ready_to_evicted_time_seconds: ['histogram', 'cluster_queue reason underlying_cause', WAITS],
    workload_eviction_latency_seconds: ['histogram', 'cluster_queue reason', WAITS],
    workload_creation_latency_seconds: [
      'histogram',
      'job_kind',
      [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24],
    ],
    pod_scheduling_gate_removal_seconds: ['histogram', 'name cluster_queue is_group', DEFAULTS],
    cluster_queue_status: ['gauge', 'cluster_queue status'],
    cluster_queue_info: ['gauge', 'cluster_queue parent_cohort root_cohort'],
    cohort_info: ['gauge', 'cohort parent_cohort root_cohort'],
    cohort_subtree_quota: ['gauge', 'cohort flavor resource'],
    cohort_subtree_resource_reservations: ['gauge', 'cohort flavor resource'],
    cohort_subtree_admitted_workloads_total: ['counter', 'cohort priority_class'],
    cohort_subtree_admitted_active_workloads: ['gauge', 'cohort'],
    local_queue_status: ['gauge', 'name namespace active'],
    local_queue_resource_reservation: ['gauge', 'name namespace flavor resource'],
    local_queue_resource_usage: ['gauge', 'name namespace flavor resource'],
  };
  const OF_RESOURCES = {
    cluster_queue_resource_reservation: ['gauge', CELL],
    cluster_queue_resource_usage: ['gauge', CELL],
    cluster_queue_nominal_quota: ['gauge', CELL],
    cluster_queue_borrowing_limit: ['gauge', CELL],
    cluster_queue_lending_limit: ['gauge', CELL],
    cluster_queue_resource_pending: ['gauge', 'cluster_queue resource'],
  };
  const OF_FAIR = { cohort_weighted_share: ['gauge', 'cohort'] };
  const OF_BOTH = { cluster_queue_weighted_share: ['gauge', 'cluster_queue cohort'] };
  const OF_FAIR_ADMISSION = { local_queue_admission_fair_sharing_usage: ['gauge', 'name namespace cluster_queue'] };

  test.each([
    ['by default', '', {}],
    ['with resources', RESOURCES, OF_RESOURCES],
    ['with fair sharing', FAIR, OF_FAIR],
    ['with both', RESOURCES + FAIR, { ...OF_RESOURCES, ...OF_FAIR, ...OF_BOTH }],
    ['with admission fair sharing', FAIR_ADMISSION, OF_FAIR_ADMISSION],
  ])('has these names, types, labels and buckets %s', (_, config, more) => {
    const expected = Object.entries({ ...ALWAYS, ...more }).map(([name, [type, labels, buckets]]) => [
      `kueue_${name}`,
      [type, `${labels} replica_role`.split(' ').sort(), buckets],
    ]);
    const found = measure(config)
      .registry.getMetricsAsArray()
      .map(({ name, type, labelNames, buckets }) => [name, [type, labelNames.toSorted(), buckets]]);
    expect(Object.fromEntries(found)).toEqual({
      ...Object.fromEntries(expected),
      berth_forecast_duration_seconds: ['histogram', ['result'], [0.005, 0.02, 0.08, 0.32, 1.28, 5.12, 20.48]],
      berth_leader: ['gauge', [], undefined],
      berth_cache_stale_seconds: ['gauge', ['resource'], undefined],
      berth_reconcile_failing_seconds: ['gauge', ['reconciler'], undefined],
      berth_headroom: ['gauge', ['autoscaler', 'resource', 'source'], undefined],
      berth_headroom_booked: ['gauge', ['autoscaler', 'resource', 'source'], undefined],
      berth_headroom_coming: ['gauge', ['autoscaler', 'resource', 'source'], undefined],
      berth_headroom_halted: ['gauge', ['autoscaler', 'reason', 'source'], undefined],
      berth_headroom_avoided: ['gauge', ['autoscaler', 'flavor', 'source'], undefined],
      berth_flavor_source_info: ['gauge', ['autoscaler', 'flavor', 'known_by', 'source'], undefined],
      berth_flavor_headroom: ['gauge', ['flavor', 'resource'], undefined],
      berth_autoscaler_status_age_seconds: ['gauge', ['autoscaler'], undefined],
      berth_stock_outs_total: ['counter', ['autoscaler', 'flavor', 'source'], undefined],
      berth_holds: ['gauge', ['cluster_queue'], undefined],
      berth_workloads_refused_by_nodes: ['gauge', ['cluster_queue', 'predicate', 'verdict'], undefined],
    });
  });

  test('is all in the manual', () => {
    const manual = readFileSync(new URL('../../../docs/metrics.md', import.meta.url), 'utf8');
    const { registry } = measure(RESOURCES + FAIR + FAIR_ADMISSION);
    const isListed = (name) => manual.includes(`\`${name.replace('kueue_', '')}\``);
    const isTwin = (name) => manual.includes(`\`${name.replace('kueue_local_queue_', '')}\` †`);
    const names = registry.getMetricsAsArray().map(({ name }) => name);
    expect(names.filter((name) => !isListed(name) && !isTwin(name))).toEqual([]);
  });
});

describe('times', () => {
  test('run between the right moments of a life with a check, a preemption and a second admission', async () => {
    const { world, metrics, values } = measure();
    world.queue({ cpu: 1 }).settle();
    const checked = { status: { admissionChecks: [{ name: 'budget' }] } };
    const running = { QuotaReserved: 3, Admitted: 10, PodsReady: 30 };
    const life = [
      [0, version({})],
      [3, version({ QuotaReserved: 3 }, checked)],
      [10, version({ QuotaReserved: 3, Admitted: 10 }, checked)],
      [30, version(running)],
      [100, version({ ...running, Evicted: 100 })],
      [109, version({ Evicted: 100, Requeued: 109 })],
      [1109, version({ Requeued: 109, QuotaReserved: 1109, Admitted: 1109 })],
    ];
    for (const [index, [second, next]] of life.slice(1).entries()) metrics.transition(next, life[index][1], at(second));
    expect(await values()).toMatchObject({
      kueue_quota_reserved_wait_time_seconds_sum: { 'main,': 1003 },
      kueue_admission_wait_time_seconds_sum: { 'main,': 1010 },
      kueue_local_queue_admission_wait_time_seconds_bucket: {
        '5,main,default,': 0,
        '10,main,default,': 1,
        '1280,main,default,': 2,
      },
      kueue_admission_checks_wait_time_seconds_sum: { 'main,': 7 },
      kueue_ready_wait_time_seconds_sum: { 'main,': 30 },
      kueue_admitted_until_ready_wait_time_seconds_sum: { 'main,': 20 },
      kueue_pods_ready_to_evicted_time_seconds_sum: { 'main,Preempted,': 70 },
      kueue_workload_eviction_latency_seconds_sum: { 'main,Preempted': 9 },
    });
  });

  test('are 0 when clocks disagree or a time is missing', async () => {
    const { world, metrics, values } = measure();
    world.queue({ cpu: 1 }).settle();
    metrics.transition(version({ QuotaReserved: 0 }), version({}), at(-5));
    metrics.workloadCreated('Job', job(), version({}));
    expect(await values()).toMatchObject({
      kueue_quota_reserved_wait_time_seconds_sum: { 'main,': 0 },
      kueue_workload_creation_latency_seconds_sum: { Job: 0 },
    });
  });

  test("leave out a job that was edited, and a gate that the pod didn't have", async () => {
    const { world, metrics, values } = measure();
    world.queue({ cpu: 1 }).settle();
    const made = (generation) => ({ metadata: { generation, creationTimestamp: new Date(at(-2)).toISOString() } });
    for (const generation of [1, 2]) metrics.workloadCreated('Job', made(generation), version({}));
    const gated = pod({ spec: { schedulingGates: [{ name: 'had' }] } });
    for (const gate of ['had', 'other'])
      metrics.gateRemoved(gate, gated, version({ QuotaReserved: 1, Admitted: 1 }), at(4));
    const found = await values();
    expect(found.kueue_workload_creation_latency_seconds_sum).toEqual({ Job: 2 });
    expect(found.kueue_pod_scheduling_gate_removal_seconds_sum).toEqual({ 'main,false,had': 3 });
  });
});

describe('series', () => {
  test('of a LocalQueue follow the selector, and go when its labels no longer match', async () => {
    const selector = 'localQueueSelector: {matchLabels: {measured: "yes"}}';
    const { world, metrics, samples } = measure(`metrics: {localQueueMetrics: {enable: true, ${selector}}}\n`);
    const locals = async () => [...new Set((await samples()).flatMap(({ labels }) => labels.name ?? []))];
    world.queue({ cpu: 1 }).queue({ name: 'other', cpu: 1 });
    world.put(localQueue({ labels: { measured: 'yes' } })).settle();
    for (const queue of ['main', 'other']) admit(metrics, { queue });
    expect(await locals()).toEqual(['main']);
    world.put(localQueue()).settle();
    expect(await locals()).toEqual([]);
  });

  test('go with their queue and its cohort, and start from nothing when it comes back', async () => {
    const { world, metrics, samples, values } = measure();
    world.queue({ cpu: 1, cohort: 'all' }).settle();
    admit(metrics);
    metrics.preempted('main', 'InClusterQueue');
    expect((await values()).kueue_cohort_subtree_admitted_workloads_total).toEqual({ 'all,': 1 });
    world.remove('ClusterQueue', 'main').remove('LocalQueue', 'default/main').settle();
    expect(await samples()).toEqual([{ name: 'berth_leader', labels: {}, value: 1 }]);
    world.queue({ cpu: 1 }).settle();
    admit(metrics);
    expect((await values()).kueue_admitted_workloads_total).toEqual({ 'main,': 1 });
  });

  test('of deleted queues do not pile up while nobody scrapes', () => {
    const { world, metrics, registry } = measure();
    for (let i = 0; i < 500; i++) {
      world.put(clusterQueue({ name: `q${i}` }));
      admit(metrics, { queue: `q${i}` });
      world.remove('ClusterQueue', `q${i}`);
    }
    const { hashMap } = registry.getSingleMetric('kueue_admitted_workloads_total');
    expect(Object.keys(hashMap).length).toBeLessThanOrEqual(64);
  });

  test('end with the term, also those of writes that were still under way', async () => {
    const { world, metrics, lead, samples, values } = measure();
    world.queue({ cpu: 1 }).settle();
    admit(metrics);
    metrics.watch(undefined);
    metrics.workloadCreated('Job', job(), version({}));
    expect(await samples()).toEqual([{ name: 'berth_leader', labels: {}, value: 0 }]);
    lead();
    admit(metrics);
    expect((await values()).kueue_admitted_workloads_total).toEqual({ 'main,': 1 });
  });

  test("carry users' text as text", async () => {
    const { world, metrics, samples } = measure();
    const text = 'a"} 1\nkueue_forged{b="\\';
    world.queue({ resources: { [text]: 1 } }).settle();
    admit(metrics, { spec: { priorityClassRef: { name: text } } });
    const found = await samples();
    const labelsOf = (metric) => found.filter(({ name }) => name === metric).map(({ labels }) => labels);
    expect(labelsOf('kueue_admission_wait_time_seconds_count')).toMatchObject([{ priority_class: text }]);
    expect(labelsOf('kueue_cluster_queue_nominal_quota')).toMatchObject([{ resource: text }]);
    expect(labelsOf('kueue_forged')).toEqual([]);
  });

  test('count a Workload that finishes without quota under no queue', async () => {
    const { world, metrics, values } = measure();
    world.queue({ cpu: 1 }).settle();
    metrics.transition(version({ Finished: 1 }), version({}), at(1));
    const found = await values();
    expect(found.kueue_finished_workloads_total).toEqual({ ',': 1 });
    expect(found.kueue_local_queue_finished_workloads_total).toBeUndefined();
  });
});

describe('gauges', () => {
  test('count as pending neither gated Workloads nor those of a stopped LocalQueue', async () => {
    const { world, values } = measure();
    world.queue({ cpu: 1, strategy: 'StrictFIFO' });
    world.put(localQueue({ name: 'held', clusterQueue: 'main', spec: { stopPolicy: 'Hold' } }));
    world.submit('runs', { cpu: 1 }).submit('next', { cpu: 1 }).submit('alike', { cpu: 1 });
    world.submit('last', { pods: 3, cpu: '100m', gpu: 2 }).submit('held', { queue: 'held', cpu: 1 });
    world.submit('gated', { cpu: 1, annotations: { 'kueue.x-k8s.io/admission-gated-by': 'example.com/x' } });
    const found = await values();
    expect(found.kueue_pending_workloads).toEqual({ 'main,active': 3, 'main,inadmissible': 0 });
    expect(found.kueue_cluster_queue_resource_pending).toEqual({ 'main,cpu': 2.3, [`main,${GPU}`]: 6 });
  });

  test('survive a Workload whose requests cannot be read', async () => {
    const { world, values } = measure();
    world.queue({ cpu: 1, spec: { stopPolicy: 'Hold' } });
    world.submit('good', { cpu: 2 }).submit('bad', { cpu: 1 });
    Object.defineProperty(world.workload('bad').spec, 'podSets', {
      get() {
        throw new Error('unreadable');
      },
    });
    expect((await values()).kueue_cluster_queue_resource_pending).toEqual({ 'main,cpu': 2 });
  });

  test('drop a resource that the queue no longer lists, though a Workload still holds it', async () => {
    const { world, values } = measure();
    world.queue({ cpu: 1, memory: 1 }).submit('runs', { cpu: 1 });
    world.put(clusterQueue({ memory: 1 })).settle();
    expect((await values()).kueue_cluster_queue_nominal_quota).toEqual({ [`main,,${FLAVOR},memory`]: 1 });
  });

  test('give the usage by which admission fair sharing ranks a LocalQueue', async () => {
    const { world, values } = measure(FAIR_ADMISSION);
    world.queue({ cpu: 4, spec: { admissionScope: { admissionMode: 'UsageBasedAdmissionFairSharing' } } });
    world.submit('runs', { cpu: 4 });
    // An admission is charged at once as one sample of five minutes.
    expect((await values()).kueue_local_queue_admission_fair_sharing_usage).toEqual({
      'main,main,default': expect.closeTo(4 * (1 - 0.5 ** (5 / 60)), 2),
    });
  });
});

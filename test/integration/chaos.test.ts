import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FAULT_KINDS } from '../chaos/faults.ts';
import { History } from '../chaos/history.ts';
import { judge } from '../chaos/observer.ts';
import { FaultProxy } from '../chaos/proxy.ts';
import { runChaos } from '../chaos/run.ts';
import { CAPACITY, furnish } from '../chaos/scenario.ts';
import { trendOf } from '../chaos/trend.ts';
import { writeKubeconfig } from '../harness/kubeconfig.ts';
import {
  BACKEND,
  BERTH_NAMESPACE,
  job,
  merge,
  pod,
  startBerth,
  until,
  useCluster,
  workload,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

describe('the observer', () => {
  const met = (type, rest = {}) => ({ type, status: 'True', ...rest });
  const owned = (name, uid) => ({ metadata: { uid, ownerReferences: [{ uid: name }] } });
  const jobAt = (name, suspend, over = {}) => merge(job({ name, suspend }), { metadata: { uid: name }, ...over });
  const admitted = (name, { queue = 'red', gpu = 4, priority = 0, also = [], holds = true } = {}) => ({
    ...merge(workload({ name, queue, gpu, priority }), owned(name, `of-${name}`)),
    status: holds
      ? {
          admission: { clusterQueue: queue, podSetAssignments: [{ count: 1 }] },
          conditions: [met('Admitted'), ...also],
        }
      : {},
  });
  const evicted = (reason, by = '') => admitted('a', { also: [met('Evicted', { reason, message: `(UID: ${by},` })] });
  const podOf = (name, options = {}) => merge(pod({ name, gpu: 4, ...options }), owned(name, `pod-${name}`));
  const pinned = (name, node?) => {
    const nodeSelectorTerms = [{ matchFields: [{ values: ['node-0'] }] }];
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    return podOf(name, { node, affinity, annotations: { 'berth.dev/node': 'node-0' } });
  };
  const refused = (it) => ({ ...it, status: { conditions: [{ type: 'PodScheduled', reason: 'Unschedulable' }] } });
  const start = [jobAt('a', true), admitted('a'), jobAt('a', false)];
  const end = [
    jobAt('a', false, { status: { conditions: [met('Complete')] } }),
    admitted('a', { also: [met('Finished')] }),
  ];
  const broken = (objects, capacity = CAPACITY) => {
    const history = objects.map((object, revision) => ({ revision, kind: object.kind, isDeleted: false, object }));
    return judge(history, capacity).violations.map(({ rule }) => rule);
  };

  test('accepts a sound history', () => {
    const preemptor = (also) => admitted('b', { priority: 1, also });
    const preemption = [preemptor([]), evicted('Preempted', 'of-b'), jobAt('a', true), preemptor([met('Finished')])];
    expect(broken([...start, pinned('a'), pinned('a', 'node-0'), ...preemption, ...start, ...end])).toEqual([]);
    expect(broken([...start, podOf('b', { node: 'node-0' }), evicted('NodeFailures'), ...end])).toEqual([]);
  });

  test.each([
    ['quota', "a queue's limit is passed", [admitted('b', { gpu: 11 })]],
    [
      'quota',
      "the cohort's is",
      [admitted('b', { queue: 'blue', gpu: 11 }), admitted('c', { queue: 'green', gpu: 10 })],
    ],
    ['room', 'two pods are pinned to room for one', [pinned('a'), pinned('b')]],
    ['room', 'a pod is pinned to a full node', [pinned('a', 'node-0'), pinned('b')]],
    ['unadmitted', 'a Job starts with no Workload', [jobAt('b', false)]],
    ['unadmitted', 'quota is released under a Job', [admitted('a', { holds: false })]],
    ['stopped', 'a Job is suspended with no eviction', [jobAt('a', true)]],
    ['eviction', 'a Job yields to its equal', [admitted('b'), evicted('Preempted', 'of-b')]],
    ['eviction', 'room is lost with no race', [evicted('NodeFailures')]],
    ['gap', 'a version was missed', [jobAt('b', true, { metadata: { uid: 'b', generation: 3 } })]],
  ])('reports %s when %s', (rule, _, doctored) => {
    expect(broken([...start, ...doctored, ...end]).filter((each) => each !== 'leftover')).toEqual([rule]);
  });

  test('excuses a pinned pod only for a stray on its own node', () => {
    const lost = admitted('a', { also: [met('Evicted', { reason: 'NodeFailures', message: 'because pod a no' })] });
    const withStrayOn = (node) => broken([...start, pinned('a'), podOf('b', { node }), lost, ...end]);
    expect(withStrayOn('node-0')).toEqual([]);
    expect(withStrayOn('node-1')).toEqual(['eviction']);
  });

  test('reports an Unschedulable pod only if its room is missing', () => {
    const history = [...start, refused(podOf('a')), ...end];
    expect(broken(history)).toEqual([]);
    expect(broken(history, { ...CAPACITY, nodes: { small: 3 } })).toEqual(['unschedulable']);
  });

  test.each([
    ['an unfinished Job', [jobAt('b', true)]],
    ['a reservation', [admitted('a')]],
    ['a finalizer', [merge(end[1], { metadata: { finalizers: ['in-use'] } })]],
    ['a gate', [podOf('a', { spec: { schedulingGates: [{ name: 'gate' }] } })]],
  ])('reports %s that is left', (_, left) => {
    expect(broken([...start, ...end, ...left])).toEqual(['leftover']);
  });
});

test('the soak tells a leak from warm-up and garbage', () => {
  const series = (leak) => Array.from({ length: 40 }, (_, i) => Math.min(60, 10 * i) + 15 * (i % 3) + leak * i);
  expect(trendOf(series(0), 0.03).isFlat).toBe(true);
  expect(trendOf(series(0.2), 0.03).isFlat).toBe(false);
});

describe.skipIf(BACKEND !== 'local')('under faults', () => {
  const { cluster, api } = useCluster();
  const { admitted, matches, shows, waits } = observe(cluster);

  /** A Job that waits in a held queue, under a Berth that talks through the proxy. */
  async function aboutToStart() {
    const [proxy, history] = [new FaultProxy(cluster.backend.access), new History(cluster)];
    const access = { cluster: { server: await proxy.listen() }, user: cluster.backend.access.user };
    const berth = await startBerth(cluster, { kubeconfig: writeKubeconfig(join(cluster.dir, 'proxied'), access) });
    onTestFinished(async () => {
      await berth.stop();
      await Promise.all([history.stop(), proxy.close()]);
    });
    await Promise.all([furnish(cluster), history.start()]);
    await api.patch('ClusterQueue', 'red', { spec: { stopPolicy: 'Hold' } });
    await shows(await api.get('ClusterQueue', 'red'), 'Active', 'False');
    const train = await api.create(job({ queue: 'red', gpu: 4 }));
    const its = await shows(train, 'QuotaReserved', 'False');
    const release = () => api.patch('ClusterQueue', 'red', { spec: { stopPolicy: 'None' } });
    const rulesBroken = async () => judge(await history.complete(), CAPACITY).violations.map(({ rule }) => rule);
    return { berth, proxy, train, its, release, rulesBroken };
  }

  test('quota stays held for a Job whose start landed unseen', async () => {
    const { proxy, train, its, release, rulesBroken } = await aboutToStart();
    const watch = await until(() => proxy.watches.values().find(({ path }) => path.includes('/jobs?')));
    watch.stall(60_000);
    proxy.arm('dropped-reply', /\/jobs\//, () => {});
    await release();
    await matches(train, { spec: { suspend: false } });
    await api.patch(its, { spec: { active: false } });
    await shows(its, 'Evicted', 'True');
    // An explanation is written after all urgent work, as a release would be.
    const marker = workload({ queue: 'blue', gpu: 100 });
    marker.metadata.ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Test', name: 'test', uid: 'test' }];
    await waits(await api.create(marker), /no node is large enough/);
    watch.cut();
    await shows(its, 'QuotaReserved', 'False');
    expect(await rulesBroken()).not.toContain('unadmitted');
  });

  test('a start that never landed does not hold up an eviction', async () => {
    const { proxy, train, its, release, rulesBroken } = await aboutToStart();
    let hits = 0;
    for (let i = 0; i < 5; i++) proxy.arm('500', /\/jobs\//, () => hits++);
    await release();
    await admitted(its);
    await until(() => hits);
    await api.patch(its, { spec: { active: false } });
    await shows(its, 'QuotaReserved', 'False');
    const stopped = await matches(train, { spec: { suspend: true } });
    // A start is sent on top of one generation, so none can land any more.
    expect(stopped.metadata.generation).toBeGreaterThan(train.metadata.generation);
    expect(stopped.spec.template).toEqual(train.spec.template);
    expect(await rulesBroken()).not.toContain('unadmitted');
  });

  test('a leader hands over only a version that shows all its admissions', async () => {
    const { berth, proxy, its, release } = await aboutToStart();
    const handedOver = async () => {
      await berth.stop();
      const [lease] = await api.list('Lease', BERTH_NAMESPACE);
      return lease.metadata.annotations?.['berth.dev/handover']?.split(' ')[1];
    };
    let refusals = 0;
    for (let i = 0; i < 8; i++) proxy.arm('500', /\/workloads\/.*\/status/, () => refusals++);
    await release();
    await until(() => refusals);
    expect(await handedOver()).toBeUndefined();

    await berth.restart();
    const { metadata } = await shows(its, 'PodsReady', 'True');
    await until(() => berth.logs.some(({ msg }) => msg === 'admitted'));
    const version = Number(await handedOver());
    expect(version).toBeGreaterThan(Number(its.metadata.resourceVersion));
    expect(version).toBeLessThanOrEqual(Number(metadata.resourceVersion));
  });

  test('a short run meets every fault, and breaks no rule', { timeout: 400_000 }, async () => {
    const { hits, tally, violations } = await runChaos(cluster, 1, 35);
    expect(violations).toEqual([]);
    expect(FAULT_KINDS.filter((kind) => hits[kind] === 0)).toEqual([]);
    expect(tally.pins).toBeGreaterThan(0);
  });
});

import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  condition,
  eventually,
  flavor,
  job,
  podsOf,
  priorityClass,
  queues,
  ROOT,
  startBerth,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { LACKS_NODES, observe } from './observations.ts';

const { cluster, api, berth } = useCluster({ berth: true, setup: (it) => it.api.create(priorityClass('high', 10)) });
const { runs, shows, waits } = observe(cluster);

const WITHIN = { withinClusterQueue: 'LowerPriority' };
const RECLAIM = { reclaimWithinCohort: 'Any' };
const HIGH = { priorityClass: 'high' };

const addNodes = (names, options) => Promise.all([...names].map((name) => cluster.addNode({ name, ...options })));
const submit = (name, options) => api.create(job({ name, ...options }));
const on = (name) => ({ nodeSelector: { 'kubernetes.io/hostname': name } });
const remove = (owner) => cluster.kubectl('delete', 'job', owner.metadata.name, '--wait=false');

async function start(name, options) {
  const created = await submit(name, options);
  await runs(created, created.spec.parallelism);
  return created;
}

const startMany = (prefix, count, options) =>
  Promise.all(Array.from({ length: count }, (_, i) => start(`${prefix}-${i}`, options)));

/** The name of each Job, once for every time that it was evicted. */
async function evictions() {
  const names = (await api.list('Workload')).flatMap(({ metadata, status }) =>
    (status?.schedulingStats?.evictions ?? []).flatMap(({ count }) =>
      Array(count).fill(metadata.ownerReferences[0].name),
    ),
  );
  return names.sort();
}

async function replaceBerth(options) {
  await berth.stop();
  await startBerth(cluster, options);
}

describe('preemption', () => {
  test('spares victims that would free quota but no node', async () => {
    await addNodes('abcd', { gpu: 8 });
    await queues(cluster, { gpu: 32, preemption: WITHIN });
    await Promise.all(
      [...'abcd'].flatMap((node) => [
        start(`high-${node}`, { gpu: 6, ...HIGH, ...on(node) }),
        startMany(`low-${node}`, 2, { gpu: 1, ...on(node) }),
      ]),
    );
    await waits(await submit('whole', { gpu: 8, ...HIGH }));
    expect(await evictions()).toEqual([]);
    await start('single', { gpu: 1, ...HIGH });
    expect(await evictions()).toEqual([expect.stringMatching(/^low-/)]);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('passes over a flavor without nodes for one that works', async () => {
    await cluster.addNode({ name: 'a', labels: { pool: 'a' } });
    await cluster.addNode({ name: 'b', labels: { pool: 'b' }, unschedulable: true });
    for (const name of 'ab') await api.create(flavor({ name, nodeLabels: { pool: name } }));
    const spec = { flavorFungibility: { whenCanPreempt: 'TryNextFlavor' } };
    await queues(cluster, { flavors: [...'ab'].map((name) => ({ name, cpu: 1 })), preemption: WITHIN, spec });
    const low = await start('low', { cpu: 1 });
    const [bound] = await runs(await submit('high', { cpu: 1, ...HIGH }));
    expect(bound.spec.nodeName).toBe('a');
    await shows(low, 'Preempted', 'True', 'InClusterQueue');
  });

  test('is not repeated for an impossible head', async () => {
    await cluster.addNode();
    await queues(cluster, { name: 'a', cohort: 'all', cpu: 3, preemption: RECLAIM });
    await queues(cluster, { name: 'b', cohort: 'all', cpu: 0 });
    const one = await start('one', { queue: 'b', cpu: 1 });
    await waits(await submit('four', { queue: 'a', cpu: 4 }), /maximum capacity/);
    await start('three', { queue: 'a', cpu: 3 });
    await shows(one, 'Preempted', 'True', 'InCohortReclamation');
    expect(await evictions()).toEqual(['one']);
  });

  test('does not count one victim for two preemptors', async () => {
    await cluster.addNode({ cpu: 12 });
    for (const name of 'abc') await queues(cluster, { name, cohort: 'all', cpu: 4, preemption: RECLAIM });
    await startMany('a', 2, { queue: 'a', cpu: 6 });
    await Promise.all([...'bc'].map((queue) => start(queue, { queue, cpu: 4 })));
    expect(await evictions()).toEqual(['a-0', 'a-1']);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('counts the room that is already free', async () => {
    await cluster.addNode({ cpu: 4 });
    await queues(cluster, { cpu: 99, preemption: WITHIN });
    await start('low', { cpu: 2 });
    await start('high', { cpu: 4, ...HIGH });
    expect(await evictions()).toEqual(['low']);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('takes one victim of eleven', async () => {
    await Promise.all([cluster.addNode({ name: 'a', cpu: 6 }), cluster.addNode({ name: 'b', cpu: 5 })]);
    await queues(cluster, { cpu: 99, preemption: WITHIN });
    await startMany('low', 11, { cpu: 1 });
    await start('high', { cpu: 1, ...HIGH });
    expect(await evictions()).toHaveLength(1);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('keeps what a quick victim frees until a slow one has gone', async () => {
    await cluster.addNode({ cpu: 4 });
    await queues(cluster, { cpu: 99, preemption: WITHIN });
    const [quick, slow] = await Promise.all([
      start('quick', { cpu: 2 }),
      start('slow', { cpu: 2, terminateFor: 'forever' }),
    ]);
    const high = await submit('high', { cpu: 4, ...HIGH });
    await Promise.all([waits(quick, LACKS_NODES), runs(slow, 0)]);
    await waits(await submit('newcomer', { cpu: 1 }), LACKS_NODES);
    await waits(high, /waiting for preempted Workloads to stop/);
    expect(await podsOf(cluster, high)).toEqual([]);

    const [stuck] = await podsOf(cluster, slow);
    await cluster.kubectl('delete', 'pod', stuck.metadata.name, '--force', '--wait=false');
    await runs(high);
    expect(await evictions()).toEqual(['quick', 'slow']);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('under fair sharing comes to rest at an even split', async () => {
    await replaceBerth({ config: { fairSharing: { preemptionStrategies: ['LessThanOrEqualToFinalShare'] } } });
    await cluster.addNode({ cpu: 8 });
    await queues(cluster, { name: 'lender', cohort: 'all', cpu: 8 });
    for (const name of 'ab') await queues(cluster, { name, cohort: 'all', cpu: 0, preemption: RECLAIM });
    await startMany('b', 4, { queue: 'b', cpu: 2 });
    for (const cpu of [6, 5]) await waits(await submit(`a-${cpu}`, { queue: 'a', cpu }));
    const four = await start('a-4', { queue: 'a', cpu: 4 });
    await waits(await submit('a-3', { queue: 'a', cpu: 3 }));
    await eventually(async () => {
      const shares = (await api.list('ClusterQueue')).map(({ status }) => status.fairSharing?.weightedShare);
      expect(shares).toEqual([500, 500, 0]);
    });
    await runs(four);
    expect(await evictions()).toEqual([expect.stringMatching(/^b-/), expect.stringMatching(/^b-/)]);
    expect(cluster.unschedulable).toEqual([]);
  });
});

describe('a job that needs two whole nodes', () => {
  async function halfTaken(options = {}) {
    await replaceBerth({ args: ['--hold-after', '2s'] });
    await addNodes('ab', { cpu: 4 });
    await queues(cluster, { cpu: 99 });
    return Promise.all([...'ab'].map((node) => start(`on-${node}`, { cpu: 2, ...on(node), ...options })));
  }

  test('starts behind an endless stream of small jobs', async () => {
    const stream = await halfTaken();
    const big = await submit('big', { cpu: 4, pods: 2 });
    await shows(big, 'NodesFit', 'False', 'NotNow');
    // A small job ends only once its successor has been judged, so without a hold the nodes are never both empty.
    let serial = 0;
    await eventually(async () => {
      const next = await submit(`small-${serial++}`, { cpu: 2 });
      await eventually(async () => expect(condition(await workloadOf(cluster, next), 'QuotaReserved')).toBeDefined());
      stream.push(next);
      await remove(stream.shift());
      expect(condition(await workloadOf(cluster, big), 'Admitted')?.status).toBe('True');
    });
    expect((await runs(big, 2)).map(({ spec }) => spec.nodeName).sort()).toEqual(['a', 'b']);
    expect(await evictions()).toEqual([]);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('lends its held room only to jobs that end in time', async () => {
    const limit = (seconds) => ({ labels: { 'kueue.x-k8s.io/max-exec-time-seconds': String(seconds) } });
    const blockers = await halfTaken(limit(600));
    const big = await submit('big', { cpu: 4, pods: 2 });
    // Until the hold begins, a job without a limit is admitted.
    let serial = 0;
    const endless = await eventually(async () => {
      const probe = await submit(`endless-${serial++}`, { cpu: 1 });
      const verdict = await eventually(async () => condition(await workloadOf(cluster, probe), 'QuotaReserved').status);
      if (verdict === 'True') await remove(probe);
      expect(verdict).toBe('False');
      return probe;
    });
    await waits(endless, /on hold/);
    await waits(await submit('long', { cpu: 1, ...limit(900) }), /on hold/);
    const short = await start('short', { cpu: 1, ...limit(120) });
    const deadline = await start('deadline', { cpu: 1, spec: { activeDeadlineSeconds: 120 } });

    await Promise.all([...blockers, short, deadline].map(remove));
    await runs(big, 2);
    expect(await podsOf(cluster, endless)).toEqual([]);
    expect(cluster.unschedulable).toEqual([]);
  });
});

test('the examples borrow, reclaim and preempt as they say', async () => {
  const apply = (file) => cluster.kubectl('apply', '-f', join(ROOT, 'examples/sharing', file));
  const named = (name) => api.get(job({ name }));
  await addNodes('ab', { gpu: 8 });
  await apply('0-teams.yaml');
  await apply('1-borrow.yaml');
  for (const name of ['vision-a', 'vision-b']) await runs(await named(name));
  await apply('2-reclaim.yaml');
  await runs(await named('speech-train'), 2);
  await apply('3-urgent.yaml');
  await runs(await named('speech-fix'));
  expect(await evictions()).toEqual(['speech-train', expect.stringMatching(/^vision-/)]);
  expect(cluster.unschedulable).toEqual([]);
});

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { publishedEstimate, publishedHold } from '../../src/api/outlook.ts';
import {
  cli,
  condition,
  eventually,
  job,
  queues,
  startBerth,
  until,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';
import { asKueue, holding, RUNNING } from './as-kueue.ts';
import { observe } from './observations.ts';

const { cluster, api } = useCluster();
const { admitted, runs, shows, waits } = observe(cluster);

const HOUR = 3_600_000;
/** Longer than a forecast waits for changes to settle. */
const QUIET_MS = 2000;

const lasting = (duration) => ({ annotations: { 'berth.dev/expected-duration': duration } });
const submit = (name, options = {}) => api.create(workload({ name, cpu: 4, ...options }));
const startOf = async (each) => Date.parse(condition(await admitted(each), 'Admitted').lastTransitionTime);
const estimateOf = async (each) => publishedEstimate(await api.get(each));
const startsAt = (each, start) => eventually(async () => expect(await estimateOf(each)).toMatchObject({ start }));
const typesOf = async (each) =>
  (await api.get(each)).status.conditions
    .map(({ type }) => type)
    .filter((type) => type !== 'PodsReady')
    .sort();
const versions = async () => (await api.list('Workload')).map(({ metadata }) => metadata.resourceVersion);
const forecastsBy = async (berth) =>
  Number(/^berth_forecast_duration_seconds_count\{result="success"\} (\d+)/m.exec(await berth.metrics())?.[1] ?? 0);

async function oneNode(args: string[] = []) {
  await Promise.all([cluster.addNode({ name: 'a', cpu: 4 }), queues(cluster, { cpu: 99 })]);
  return startBerth(cluster, { args });
}

test('an estimate appears once there is something to go on, holds still, moves, and goes with the admission', async () => {
  const berth = await oneNode();
  const first = await submit('first');
  const began = await startOf(first);
  const next = await submit('next');
  await shows(next, 'NodesFit', 'False');
  await sleep(QUIET_MS);
  expect(await typesOf(next)).toEqual(['NodesFit', 'QuotaReserved']);
  expect(await forecastsBy(berth)).toBe(0);

  const expectToLast = (duration) => api.patch(first, { metadata: lasting(duration) });
  await expectToLast('2h');
  await startsAt(next, began + 2 * HOUR);
  expect(await cluster.kubectl('describe', 'workload', 'next')).toMatch(/Message: +Should start at 20\d\d-/);

  const { metadata } = await api.get(next);
  const earlier = await forecastsBy(berth);
  await expectToLast('2h10m');
  await eventually(async () => expect(await forecastsBy(berth)).toBeGreaterThan(earlier));
  await sleep(QUIET_MS);
  const forecasts = await forecastsBy(berth);
  await sleep(QUIET_MS);
  expect((await api.get(next)).metadata.resourceVersion).toBe(metadata.resourceVersion);
  expect(await forecastsBy(berth)).toBe(forecasts);

  await expectToLast('5h');
  await startsAt(next, began + 5 * HOUR);

  const seen: unknown[] = [];
  await api.watch('Workload', (_, each) => {
    if (condition(each, 'Admitted') && each.metadata.name === metadata.name)
      seen.push(condition(each, 'StartEstimated'));
  });
  await api.delete(first);
  await until(() => seen.length > 0);
  expect(seen[0]).toBeUndefined();
});

test.each(['stays', 'is deleted at once'])('a run time is learnt from a Workload that %s', async (fate) => {
  const berth = await oneNode();
  const brief = await api.create(job({ name: 'brief', cpu: 4 }));
  await runs(brief);
  const own = await workloadOf(cluster, brief);
  if (fate !== 'stays') berth.signal('SIGSTOP');
  await cluster.kubelet.finishJob(brief);
  if (fate === 'stays') {
    await shows(own, 'Finished', 'True');
    await berth.restart();
  } else {
    await eventually(async () => expect(condition(await api.get(brief), 'Complete')).toBeDefined());
    await api.delete(own);
    berth.signal('SIGCONT');
  }
  await admitted(await submit('first', lasting('1h')));
  await waits(await submit('second', { priority: 1 }), /nodes fit/);
  await shows(await submit('third'), 'StartEstimated', 'True', 'History');
});

test('a new leader lets estimates stand, and removes them if it is told to publish none', async () => {
  const berth = await oneNode(['--hold-after=1ms']);
  const began = await startOf(await submit('first', lasting('2h')));
  const next = await submit('next');
  await startsAt(next, began + 2 * HOUR);
  const hold = await until(async () => publishedHold(await api.get(next)));
  expect(hold).toMatchObject({ nodes: ['a'], nodeCount: 1 });
  expect(Math.abs(hold.until - hold.since - HOUR)).toBeLessThan(30_000);

  const shown = condition(await api.get(next), 'StartEstimated');
  await berth.restart();
  await eventually(async () => expect(await forecastsBy(berth)).toBeGreaterThan(0));
  expect(condition(await api.get(next), 'StartEstimated')).toEqual(shown);

  await berth.stop();
  await startBerth(cluster, { args: ['--hold-after=1ms', '--publish-estimates=false'] });
  await eventually(async () => expect(await typesOf(next)).toEqual(['NodesFit', 'NodesHeld', 'QuotaReserved']));
});

test("Kueue's first write removes both conditions, and so does berth release", async () => {
  const berth = await oneNode(['--hold-after=1ms']);
  await admitted(await submit('first', lasting('2h')));
  const holder = await submit('holder', { ...lasting('1h'), priority: 1 });
  await shows(holder, 'NodesHeld', 'True');
  const last = await submit('last');
  await Promise.all([holder, last].map((each) => shows(each, 'StartEstimated', 'True')));
  await berth.stop();

  const before = await versions();
  const dryRun = await cli(cluster.kubeconfig, ['release', '--dry-run']);
  expect(dryRun.stdout).toContain('Would remove the estimates and holds of 2 Workload(s)');
  expect(await versions()).toEqual(before);
  await Promise.all(
    (await api.list('ValidatingWebhookConfiguration')).map((each) => api.patch(each, { webhooks: [] })),
  );
  await eventually(async () => asKueue(api).apply(await api.get(holder), holding(4, RUNNING)));
  expect(await typesOf(holder)).toEqual(['Admitted', 'QuotaReserved']);
  expect((await cli(cluster.kubeconfig, ['release'])).stdout).toContain('Removed the estimates and holds of 1 Work');
  expect(await typesOf(last)).toEqual(['NodesFit', 'QuotaReserved']);
});

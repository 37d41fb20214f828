import { Registry } from 'prom-client';
import { expect, test, vi } from 'vitest';
import { exposition } from '../../../src/metrics/exposition.ts';
import { Metrics } from '../../../src/metrics/index.ts';
import { samplesOf, valuesOf } from '../../harness/exposition.ts';
import { World } from '../../model/world.ts';

function measured(world) {
  const registry = new Registry();
  const metrics = new Metrics(registry, world.policy.config);
  metrics.role = 'leader';
  const values = vi.fn(() => world.all('Workload'));
  metrics.watch({ core: world.core, workloads: { values } });
  return { metrics, values, scrape: async () => valuesOf(samplesOf(await exposition(registry))) };
}

const gaugesOf = (world) => measured(world).scrape();

test('a preemptor that waits for its victims is active', async () => {
  const world = new World({ slowStops: true }).nodes(1, { cpu: 8 });
  world.queue({ cpu: 1, preemption: { withinClusterQueue: 'LowerPriority' } }).submit('low', { cpu: 1 });
  world.submit('high', { cpu: 1, priority: 9 }).submit('later', { cpu: 1 });
  expect((await gaugesOf(world)).kueue_pending_workloads).toEqual({ 'main,active': 1, 'main,inadmissible': 1 });
});

test('a LocalQueue shows its usage although its ClusterQueue does not rank by it', async () => {
  const config = 'admissionFairSharing: {usageHalfLifeTime: 5m, usageSamplingInterval: 5m}';
  const world = new World({ config }).nodes(1, { cpu: 8 }).queue({ cpu: 8 }).queue({ name: 'idle', cpu: 8 });
  expect((await gaugesOf(world.submit('w', { cpu: 4 }))).kueue_local_queue_admission_fair_sharing_usage).toEqual({
    'main,main,default': 2,
    'idle,idle,default': 0,
  });
});

test('a scrape reads the core once, shows it as it is then, and leaves it as it was', async () => {
  const world = new World({ config: 'metrics: {enableClusterQueueResources: true}' });
  world.queue({ cpu: 1, spec: { stopPolicy: 'Hold' } }).submit('first', { cpu: 1 });
  const { scrape, values } = measured(world);
  expect((await scrape()).kueue_cluster_queue_resource_pending).toEqual({ 'main,cpu': 1 });
  world.submit('second', { cpu: 2 });
  expect((await scrape()).kueue_cluster_queue_resource_pending).toEqual({ 'main,cpu': 3 });
  expect(values).toHaveBeenCalledTimes(2);
  expect([...world.state.workloads.values()].map(({ sharedRequests }) => sharedRequests)).toEqual([
    undefined,
    undefined,
  ]);
});

test('a scrape shows nothing of a term that ends while the core is read', async () => {
  const { scrape, values, metrics } = measured(new World().queue({ cpu: 1 }).settle());
  values.mockImplementation(() => {
    metrics.watch(undefined);
    return [];
  });
  expect(await scrape()).toEqual({ berth_leader: { '': 0 } });
});

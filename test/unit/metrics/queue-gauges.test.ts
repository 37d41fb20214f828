import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { exposition } from '../../../src/metrics/exposition.ts';
import { Metrics } from '../../../src/metrics/index.ts';
import { samplesOf, valuesOf } from '../../harness/exposition.ts';
import { World } from '../../model/world.ts';

async function gaugesOf(world) {
  const registry = new Registry();
  const metrics = new Metrics(registry, world.policy.config);
  metrics.role = 'leader';
  metrics.watch({ core: world.core, workloads: { values: () => world.all('Workload') } });
  return valuesOf(samplesOf(await exposition(registry)));
}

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

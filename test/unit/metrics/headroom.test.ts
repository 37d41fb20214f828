import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { exposition } from '../../../src/metrics/exposition.ts';
import { Metrics } from '../../../src/metrics/index.ts';
import { FLAVOR, GPU, nodePool } from '../../harness/builders.ts';
import { AutoscaledWorld } from '../../model/autoscaled.ts';

const GROUP = 'autoscaler="cluster-autoscaler",source="gpu"';

function measure(nodes = 1) {
  const world = new AutoscaledWorld().nodes(nodes, { name: 'gpu', gpu: 8, cpu: 16 }).queue({ gpu: 1000 });
  const registry = new Registry();
  const metrics = new Metrics(registry, world.policy.config);
  metrics.watch({ core: world.core, workloads: { values: () => world.all('Workload') } });
  world.onDecision = (decision) => metrics.attempted(decision, 0);
  const lines = async () =>
    (await exposition(registry)).split('\n').filter((line) => /^berth_(headroom|flavor|stock|autoscaler)/.test(line));
  return { world, lines };
}

test('headroom is shown by source and by flavor, and goes with its source', async () => {
  const { world, lines } = measure();
  expect(await lines()).toEqual([]);
  world.groups([{ max: 6, target: 1 }]).submit('w', { pods: 4, gpu: 8 });
  world.groups([{ max: 6, target: 2, ready: 1 }]);
  expect(await lines()).toEqual(
    expect.arrayContaining([
      `berth_headroom{${GROUP},resource="nodes"} 4`,
      `berth_headroom{${GROUP},resource="cpu"} 64`,
      `berth_headroom_booked{${GROUP},resource="${GPU}"} 16`,
      `berth_headroom_coming{${GROUP},resource="nodes"} 1`,
      `berth_headroom_halted{${GROUP},reason="stock-out"} 0`,
      `berth_flavor_source_info{${GROUP},flavor="${FLAVOR}",known_by="nodes"} 1`,
      `berth_flavor_headroom{flavor="${FLAVOR}",resource="${GPU}"} 16`,
    ]),
  );
  world.groups([{ max: 6, target: 1, scaleUp: 'Backoff' }]);
  expect(await lines()).toEqual(
    expect.arrayContaining([
      `berth_headroom_halted{${GROUP},reason="stock-out"} 1`,
      `berth_flavor_headroom{flavor="${FLAVOR}",resource="nodes"} 0`,
    ]),
  );
  world.wait(601);
  expect(await lines()).toEqual([expect.stringMatching(/^berth_autoscaler_status_age_seconds\{.*\} \d+$/)]);
  world.deleteStatus();
  expect(await lines()).toEqual([]);
});

test('a flavor has no total of what one of its sources does not limit', async () => {
  const { world, lines } = measure(0);
  world.put(nodePool({ name: 'a', limits: { cpu: '10', [GPU]: '8' } }), nodePool({ name: 'b', limits: { cpu: '5' } }));
  world.settle();
  expect((await lines()).filter((line) => line.startsWith('berth_flavor_headroom'))).toEqual([
    `berth_flavor_headroom{flavor="${FLAVOR}",resource="cpu"} 15`,
  ]);
});

test('a stock-out is counted, and shown while it lasts', async () => {
  const { world, lines } = measure(0);
  world.groups([{ max: 6 }]).submit('w', { gpu: 8 });
  world.event('w', 'NotTriggerScaleUp', '1 in backoff after failed scale-up').wait(21);
  const labels = `{${GROUP},flavor="${FLAVOR}"}`;
  expect(await lines()).toEqual(
    expect.arrayContaining([`berth_stock_outs_total${labels} 1`, `berth_headroom_avoided${labels} 1`]),
  );
  world.groups([{ name: 'other', max: 6 }]);
  expect((await lines()).join()).not.toContain('source="gpu"');
});

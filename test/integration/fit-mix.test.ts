import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { condition, eventually, job, queues, useCluster } from '../harness/vitest.ts';

const { cluster, api } = useCluster({ berth: true });

const size = fc.record({ pods: fc.integer({ min: 1, max: 4 }), gpu: fc.constantFrom(1, 2, 4, 8), ms: fc.nat(500) });

test('of 200 mixed Jobs on 16 nodes all finish, and no pod is ever unschedulable', { timeout: 400_000 }, async () => {
  await Promise.all(Array.from({ length: 16 }, (_, i) => cluster.addNode({ name: `n${i}`, gpu: 8 })));
  // The quota is twice what the nodes have, so only the nodes hold Jobs back.
  await queues(cluster, { gpu: 256 });
  const sizes = await fc.sample(size, { seed: 200, numRuns: 200, unbiased: true });
  for (const [i, { pods, gpu, ms }] of sizes.entries()) {
    await api.create(job({ name: `mix-${i}`, pods, gpu, runFor: `${ms}ms`, spec: { backoffLimit: 0 } }));
  }
  const workloads = await eventually(
    async () => {
      const all = await api.list('Workload');
      expect(all.filter((each) => condition(each, 'Finished')?.reason === 'Succeeded').length).toBe(sizes.length);
      return all;
    },
    { timeout: 360_000, interval: 2000 },
  );
  expect(cluster.unschedulable.map((each) => condition(each, 'PodScheduled').message)).toEqual([]);
  expect(workloads.flatMap(({ status }) => status.schedulingStats?.evictions ?? [])).toEqual([]);
});

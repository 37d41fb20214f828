import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { GPU, node, nodePool } from '../../../harness/builders.ts';
import { AutoscaledWorld } from '../../../model/autoscaled.ts';

const STEP_S = 10;
const MAX_PARTLY_S = 60;
const MAX_STEPS = 400;

const gangs = fc.array(
  fc.record({
    gpu: fc.constantFrom(1, 2, 4, 8),
    pods: fc.integer({ min: 1, max: 3 }),
    arrives: fc.nat(12),
    lasts: fc.integer({ min: 1, max: 6 }),
  }),
  { minLength: 3, maxLength: 10 },
);
const scenarios = fc.record({
  gangs,
  max: fc.integer({ min: 3, max: 5 }),
  bootSteps: fc.nat(3),
  isKarpenter: fc.boolean(),
  upsets: fc.array(fc.constantFrom('none', 'none', 'none', 'restart', 'fork'), { minLength: 8, maxLength: 8 }),
});

/** Adds 8-GPU nodes for the pods that are pending, first fit, up to the cap. */
function autoscale(world, pool, step, { max, bootSteps, isKarpenter }) {
  const labels = isKarpenter ? { 'karpenter.sh/nodepool': 'default' } : {};
  const pending = world.all('Pod').filter(({ spec }) => !spec.nodeName);
  const room = pool.filter(({ isUp }) => !isUp).map(() => 8);
  for (const gpus of pending
    .map(({ spec }) => Number(spec.containers[0].resources.requests[GPU]))
    .sort((a, b) => b - a)) {
    if (room.every((free) => free < gpus) && pool.length < max) {
      pool.push({ name: `gpu-${pool.length}`, upAt: step + bootSteps, isUp: false });
      room.push(8);
      if (isKarpenter) world.claim(pool.at(-1).name, { gpu: 8 });
    }
    const index = room.findIndex((free) => free >= gpus);
    if (index >= 0) room[index] -= gpus;
  }
  for (const each of pool.filter(({ isUp, upAt }) => !isUp && upAt <= step)) {
    each.isUp = true;
    world
      .put(node({ name: each.name, gpu: 8, labels }))
      .remove('NodeClaim', each.name)
      .settle();
  }
  if (isKarpenter)
    world.put(nodePool({ limits: { [GPU]: String(8 * max) }, used: { [GPU]: String(8 * pool.length) } }));
  else world.groups([{ max, target: pool.length, ready: pool.filter(({ isUp }) => isUp).length }]);
}

test('gangs all finish in a capped pool that starts from zero, and none is partly running for long', async () => {
  const property = fc.property(scenarios, (scenario) => {
    const world = new AutoscaledWorld({ holdAfterMs: 60_000 }).seeClaims().queue({ gpu: 1000 });
    const jobs = scenario.gangs.map((gang, i) => ({ ...gang, name: `g${i}`, ran: 0, partly: 0 }));
    const pool = [];
    for (let step = 0; jobs.some(({ ran, lasts }) => ran < lasts); step++) {
      expect(step).toBeLessThan(MAX_STEPS);
      autoscale(world, pool, step, scenario);
      const upset = scenario.upsets[step % 8];
      if (upset === 'restart') world.restart().seeClaims();
      if (upset === 'fork') world.fork();
      for (const { name, gpu, pods } of jobs.filter(({ arrives }) => arrives === step))
        world.submit(name, { gpu, pods });
      world.wait(STEP_S);
      for (const job of jobs) {
        const bound = world.podsOf(job.name).length - world.pending(job.name).length;
        const isBooting = pool.some(({ isUp }) => !isUp);
        job.partly = bound > 0 && bound < job.pods ? job.partly + (isBooting ? 0 : STEP_S) : 0;
        expect(job.partly).toBeLessThanOrEqual(MAX_PARTLY_S);
        if (bound === job.pods && ++job.ran === job.lasts) world.finish(job.name);
      }
    }
  });
  await fc.assert(property, { seed: 15, numRuns: Number(process.env.BERTH_STREAMS ?? 60) });
});

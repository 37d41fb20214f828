import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
  condition,
  eventually,
  type JobOptions,
  type Json,
  job,
  priorityClass,
  queues,
  workloadOf,
} from '../../harness/vitest.ts';
import { flavorOf, POOL_LABEL, type Pool } from './autoscaler.ts';
import { CLUSTER_AUTOSCALER, refuseNodes, STATUS } from './cluster-autoscaler.ts';
import { type AutoscaledFixture, underAutoscaler } from './fixture.ts';
import { KARPENTER, ZONE } from './karpenter.ts';

const MINUTE = 60_000;
const LONG = { timeout: 4 * MINUTE };
const BERTH = { args: ['--hold-after', '2s'] };
const SPOT: Pool = { name: 'spot', maxNodes: 4 };
const ON_DEMAND: Pool = { name: 'on-demand', maxNodes: 4 };

function steps({ cluster, api, witness, autoscale }: AutoscaledFixture) {
  const submit = (options: JobOptions) => api.create(job(options));
  const conditionOf = async (owner: Json, type: string) => condition(await workloadOf(cluster, owner), type);
  return {
    submit,
    /** Each pool is a flavor, with far more quota than the pool can have GPUs. */
    async setUp(pools: Pool[], { bootSeconds = 5, idleSeconds = 600 } = {}) {
      for (const pool of pools) await api.create(flavorOf(pool));
      const flavors = pools.map(({ name }) => ({ name, gpu: 256 }));
      await queues(cluster, { flavors, preemption: { withinClusterQueue: 'LowerPriority' } });
      return autoscale({ pools, bootSeconds, idleSeconds });
    },
    async run(options: JobOptions & { name: string }) {
      const made = await submit(options);
      await witness.runs(options.name, options.pods ?? 1);
      return made;
    },
    async waitsWhole(owner: Json, reason: string, message: string) {
      await eventually(async () => {
        const expected = { status: 'False', reason, message: expect.stringContaining(message) };
        expect(await conditionOf(owner, 'NodesFit')).toMatchObject(expected);
      });
      expect(witness.everCreated(owner.metadata.name)).toEqual([]);
    },
    admitted: (owner: Json) => eventually(async () => (await conditionOf(owner, 'Admitted'))?.status === 'True'),
    /** The first gang learns of the refusal, and the second is spared it. */
    async leavesSpot(reason: RegExp) {
      const evicted: Json[] = [];
      const watch = await api.watch('Workload', (_, workload) => {
        if (condition(workload, 'Evicted')?.status === 'True') evicted.push(condition(workload, 'Evicted'));
      });
      await submit({ name: 'first', pods: 2, gpu: 8 });
      await eventually(() => evicted.length > 0, { what: 'the eviction', timeout: MINUTE }).finally(watch.stop);
      expect(evicted[0].message).toMatch(reason);
      await witness.runs('first', 2, ({ spec }) => spec.nodeSelector[POOL_LABEL] === ON_DEMAND.name);
      await submit({ name: 'second', pods: 2, gpu: 8 });
      await witness.runs('second', 2, ({ spec }) => spec.nodeSelector[POOL_LABEL] === ON_DEMAND.name);
      expect(witness.evictions).toEqual(['first: NodeFailures']);
    },
  };
}

function commonScenarios(fixture: AutoscaledFixture): void {
  const { cluster, api, witness } = fixture;
  const { setUp, submit, run, waitsWhole } = steps(fixture);

  test('a gang gets its nodes from a pool that has none', async () => {
    await setUp([ON_DEMAND]);
    await run({ name: 'train', pods: 3, gpu: 8 });
    expect(await api.list('Node')).toHaveLength(3);
    expect(witness.evictions).toEqual([]);
  });

  test('a gang of more small pods than the empty pool may have nodes gets them too', async () => {
    await setUp([ON_DEMAND]);
    await run({ name: 'train', pods: 12, gpu: 1 });
    expect(witness.evictions).toEqual([]);
  });

  test('a gang whose nodes take twice the grace to boot is left alone', async () => {
    await setUp([{ ...SPOT, maxNodes: 2 }, ON_DEMAND], { bootSeconds: 40 });
    await run({ name: 'train', pods: 2, gpu: 8 });
    expect(witness.evictions).toEqual([]);
  });

  test('a gang waits whole while a pool at its maximum has only scattered room', async () => {
    await setUp([{ ...ON_DEMAND, maxNodes: 2 }]);
    const filler = await run({ name: 'filler', pods: 2, gpu: 5 });
    const train = await submit({ name: 'train', pods: 3, gpu: 2 });
    await waitsWhole(train, 'NotNow', ON_DEMAND.name);
    await cluster.kubelet.finishJob(filler);
    await witness.runs('train', 3);
    expect(witness.evictions).toEqual([]);
  });

  test('of three gangs that arrive together, two share the four nodes to come and the third has no pods', async () => {
    await setUp([ON_DEMAND]);
    const gangs = await Promise.all(['a', 'b', 'c'].map((name) => submit({ name: `gang-${name}`, pods: 2, gpu: 8 })));
    await witness.runs('gang', 4);
    const counts = gangs.map(({ metadata }) => witness.everCreated(metadata.name).length);
    expect(counts.toSorted()).toEqual([0, 2, 2]);
    const third = gangs[counts.indexOf(0)];
    await waitsWhole(third, 'NotNow', ON_DEMAND.name);
    await cluster.kubelet.finishJob(gangs[counts.indexOf(2)]);
    await witness.runs(third.metadata.name, 2);
    expect(witness.evictions).toEqual([]);
  });

  test('only a gang that the fully grown pool could not hold is told never', async () => {
    await setUp([{ ...ON_DEMAND, maxNodes: 2 }]);
    await run({ name: 'filler', pods: 2, gpu: 8 });
    await waitsWhole(await submit({ name: 'large', pods: 2, gpu: 8 }), 'NotNow', ON_DEMAND.name);
    await waitsWhole(await submit({ name: 'huge', pods: 3, gpu: 8 }), 'Never', ON_DEMAND.name);
  });

  test('a gang preempts for room once the pool cannot grow', async () => {
    await setUp([{ ...ON_DEMAND, maxNodes: 2 }]);
    await api.create(priorityClass('high', 100));
    await run({ name: 'filler', pods: 2, gpu: 8 });
    await run({ name: 'urgent', pods: 2, gpu: 8, priorityClass: 'high' });
    expect(witness.evictions).toEqual(['filler: Preempted']);
  });

  test('a pool that has shrunk to nothing grows again', LONG, async () => {
    await setUp([{ ...ON_DEMAND, maxNodes: 2 }], { idleSeconds: 5 });
    await cluster.kubelet.finishJob(await run({ name: 'first', pods: 2, gpu: 8 }));
    await eventually(async () => expect(await api.list('Node')).toEqual([]), { timeout: 2 * MINUTE });
    await run({ name: 'second', pods: 2, gpu: 8 });
    expect(witness.evictions).toEqual([]);
  });

  test('an empty node on hold is not removed, until its holder has run', LONG, async () => {
    await setUp([{ ...ON_DEMAND, maxNodes: 2 }], { idleSeconds: 5 });
    const fillers = await Promise.all(['a', 'b'].map((name) => run({ name: `filler-${name}`, gpu: 8 })));
    const nodeNames = async () => (await api.list('Node')).map(({ metadata }) => metadata.name);
    const held = await nodeNames();
    const large = await submit({ name: 'large', pods: 2, gpu: 8 });
    await eventually(async () => {
      return (await api.list('Node')).every(({ metadata }) => metadata.annotations?.['berth.dev/protected-by']);
    });
    await cluster.kubelet.finishJob(fillers[0]);
    // Karpenter, the slower of the two, looks every 10 s and then waits for 15 s.
    await sleep(45_000);
    expect(await nodeNames()).toEqual(held);
    await cluster.kubelet.finishJob(fillers[1]);
    await witness.runs('large', 2, ({ spec }) => held.includes(spec.nodeName));
    await cluster.kubelet.finishJob(large);
    await eventually(async () => expect(await nodeNames()).toEqual([]), { timeout: 2 * MINUTE });
  });
}

/** A gang that needs new nodes arrives while the autoscaler is down. It must neither be refused nor preempt. */
async function restartScenario(
  fixture: AutoscaledFixture,
  before: () => Promise<unknown>,
  down: () => Promise<unknown>,
) {
  const { setUp, submit, run, admitted } = steps(fixture);
  const autoscaler = await setUp([ON_DEMAND]);
  await fixture.api.create(priorityClass('high', 100));
  await run({ name: 'filler', gpu: 8 });
  await before();
  await autoscaler.restart(async () => {
    await down();
    await admitted(await submit({ name: 'urgent', gpu: 8, priorityClass: 'high' }));
    await admitted(await submit({ name: 'large', pods: 2, gpu: 8 }));
  });
  await fixture.witness.runs('', 4);
  expect(fixture.witness.evictions).toEqual([]);
}

underAutoscaler(CLUSTER_AUTOSCALER, BERTH, (fixture) => {
  const { api } = fixture;
  const { setUp, leavesSpot } = steps(fixture);
  commonScenarios(fixture);

  test('a restart, which deletes the status, changes nothing', LONG, async () => {
    await restartScenario(
      fixture,
      // Unlike a cloud, the kwok provider deletes its nodes when it exits.
      () => refuseNodes(api, 'DELETE', ON_DEMAND, 'the node stays'),
      async () => expect(await api.find(...STATUS)).toBeUndefined(),
    );
  });

  test('a gang that triggers no scale-up takes the next flavor', LONG, async () => {
    await setUp([{ ...SPOT, isUnsuited: true }, ON_DEMAND]);
    await leavesSpot(/didn't trigger scale-up/);
  });

  test('a gang whose group backs off takes the next flavor', LONG, async () => {
    await setUp([SPOT, ON_DEMAND]);
    await refuseNodes(api, 'CREATE', SPOT, 'out of stock');
    await leavesSpot(/back.?off|backing off/i);
  });
});

underAutoscaler(KARPENTER, BERTH, (fixture) => {
  const { cluster, witness } = fixture;
  const { setUp, submit, run, waitsWhole, leavesSpot } = steps(fixture);
  commonScenarios(fixture);

  test('a restart changes nothing', LONG, async () => {
    const nothing = async () => {};
    await restartScenario(fixture, nothing, nothing);
  });

  test('a gang for which there is no offering takes the next flavor', LONG, async () => {
    await setUp([{ ...SPOT, isUnsuited: true }, ON_DEMAND]);
    await leavesSpot(/Failed to schedule pod|instance type/);
  });

  test('a gang waits for a limit that nodes of another zone use up, and starts when they have gone', LONG, async () => {
    await setUp([{ ...ON_DEMAND, maxNodes: 1 }], { idleSeconds: 5 });
    const filler = await run({ name: 'filler', gpu: 8, nodeSelector: { [ZONE]: 'a' } });
    await waitsWhole(await submit({ name: 'train', gpu: 8, nodeSelector: { [ZONE]: 'b' } }), 'NotNow', ON_DEMAND.name);
    await cluster.kubelet.finishJob(filler);
    await eventually(() => witness.pods('train').length > 0, { timeout: 2 * MINUTE });
    await witness.runs('train', 1);
    expect(witness.evictions).toEqual([]);
  });
});

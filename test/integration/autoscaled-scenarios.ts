/** What must hold under either autoscaler. The test file of each runs these. */
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { eventually, podsOf, priorityClass, until, workloadOf } from '../harness/index.ts';
import { Dice } from '../oracle/dice.ts';
import { autoscaled, group } from './autoscaled.ts';

const pinsOf = ({ spec }) =>
  spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms[0].matchFields[0]
    .values;

export function autoscaledScenarios(cluster, simulate) {
  const { begin, calls, everPods, evictionsOf, flavorOf, queueOn, shows, stays, submit, waitsWhole, whole } =
    autoscaled(cluster);

  async function setUp(groups, args: string[] = [], queue = {}) {
    const [autoscaler] = await Promise.all([simulate(cluster, groups), queueOn(groups, queue)]);
    return { autoscaler, berth: await begin(args) };
  }

  describe('headroom', () => {
    test('for four nodes starts two of three gangs of two that arrive together', async () => {
      const { autoscaler } = await setUp([group('gpu', 4)]);
      const gangs = await Promise.all(['a', 'b', 'c'].map((name) => submit(name, 2, 8)));
      const started = await until(() => {
        const found = gangs.filter((gang) => everPods(gang).length > 0);
        return found.length >= 2 && found;
      });
      await Promise.all(started.map(whole));
      const third = gangs.find((gang) => !started.includes(gang));
      await waitsWhole(third, 'NotNow', /gpu/);

      await cluster.kubelet.finishJob(started[0]);
      await whole(third);
      expect(autoscaler.cloud.launches).toHaveLength(4);
      expect(gangs.flatMap(evictionsOf)).toEqual([]);
    });

    test('counts nodes that are coming once, at each stage of their start and across a restart of Berth', async () => {
      const gpu = group('gpu', 5, { size: 1, stallAt: 'launched' });
      const { autoscaler, berth } = await setUp([gpu]);
      await whole(await submit('resident', 1, 8));
      const first = await submit('first', 2, 8);
      await calls(first);
      await until(() => autoscaler.cloud.launches.length === 3);
      const large = await submit('large', 3, 8);
      await waitsWhole(large);

      await berth.restart();
      // Were the two nodes charged twice, as a booking and as part of the group, none would be left for this gang.
      const second = await submit('second', 2, 8);
      await calls(second);
      const small = await submit('small', 1, 8);
      for (const stage of ['launched', 'registered', 'ready']) {
        gpu.stallAt = stage;
        await until(() => autoscaler.cloud.launches.filter((machine) => machine.stage === stage).length === 4);
        await stays(() => Promise.all([waitsWhole(large), waitsWhole(small)]), 500);
      }
      gpu.stallAt = undefined;
      await Promise.all([whole(first), whole(second)]);
      await Promise.all([waitsWhole(large), waitsWhole(small)]);
      expect([first, second].flatMap(evictionsOf)).toEqual([]);
    });

    test("takes a new node's size from its siblings, less their DaemonSets", async () => {
      const { autoscaler } = await setUp([group('gpu', 3, { size: 1, daemon: { cpu: 2 } })]);
      await whole(await submit('resident', 1, 1, { cpu: 6 }));
      // Two more nodes have 6 CPUs each: room for six pods of 2, and not for eight.
      const seven = await submit('seven', 7, 1, { cpu: 2 });
      await waitsWhole(seven);
      await whole(await submit('six', 6, 1, { cpu: 2 }));
      await waitsWhole(seven);
      expect(autoscaler.cloud.launches).toHaveLength(3);
    });

    test('is overridden by berth.dev/elastic, either way', async () => {
      const gpu = group('gpu', 2, { size: 1 });
      await setUp([gpu], [], { annotations: { 'berth.dev/elastic': 'false' } });
      const pair = await submit('pair', 2, 8);
      await waitsWhole(pair, 'Never');
      await cluster.api.patch('ResourceFlavor', 'gpu', { metadata: { annotations: { 'berth.dev/elastic': 'true' } } });
      await whole(pair);
      const beyond = await submit('beyond', 1, 8);
      await calls(beyond);
      await stays(() => expect(evictionsOf(beyond)).toEqual([]), 2500);
    });
  });

  describe('at the cap', () => {
    test('a gang that only the sum of free GPUs would hold gets no pod, until the cap is raised', async () => {
      const gpu = group('gpu', 2, { size: 2 });
      const { autoscaler } = await setUp([gpu]);
      await whole(await submit('resident', 2, 5));
      const gang = await submit('gang', 3, 2);
      await waitsWhole(gang, 'NotNow', /gpu/);
      expect(cluster.unschedulable).toEqual([]);

      await autoscaler.setMax(gpu, 3);
      await whole(gang);
      expect(evictionsOf(gang)).toEqual([]);
    });

    test('gangs are packed and steered', async () => {
      await setUp([group('gpu', 2, { size: 2 })]);
      const pods = [...(await whole(await submit('a', 2, 2))), ...(await whole(await submit('b', 1, 4)))];
      expect(pods.map(pinsOf)).toEqual(Array(3).fill([pods[0].spec.nodeName]));
      await whole(await submit('full', 1, 8));
      expect(cluster.unschedulable).toEqual([]);
    });

    test('a gang preempts for room', async () => {
      await cluster.api.create(priorityClass('high', 100));
      await setUp([group('gpu', 2, { size: 2 })], [], { preemption: { withinClusterQueue: 'LowerPriority' } });
      const low = [await submit('low-1', 1, 5), await submit('low-2', 1, 5)];
      await Promise.all(low.map(whole));
      await whole(await submit('high', 1, 8, { priorityClass: 'high' }));
      expect(low.flatMap((each) => evictionsOf(each)[0]?.reason ?? [])).toEqual(['Preempted']);
      expect(cluster.unschedulable).toEqual([]);
    });

    test('a gang holds nodes as they drain', async () => {
      const { berth } = await setUp([group('gpu', 2, { size: 2 })], ['--hold-after', '1s']);
      const resident = await submit('resident', 1, 8);
      await whole(resident);
      const large = await submit('large', 2, 8);
      await until(() => berth.logs.some(({ msg }) => msg === 'holds nodes'));
      const small = await submit('small', 1, 1);
      await waitsWhole(small);
      await cluster.kubelet.finishJob(resident);
      await whole(large);
      expect(everPods(small)).toEqual([]);
    });
  });

  describe('a stock-out', () => {
    test('moves the gang from spot to on-demand with the reason, and the next gang does not try spot', async () => {
      const [spot, onDemand] = [group('spot', 4, { stockOut: 'no spot machines are left' }), group('on-demand', 4)];
      const { autoscaler } = await setUp([spot, onDemand]);
      const gang = await submit('gang', 2, 8);
      await whole(gang);
      expect(await flavorOf(gang)).toBe('on-demand');
      const message = expect.stringContaining('no spot machines are left');
      expect(evictionsOf(gang)[0]).toMatchObject({ reason: 'NodeFailures', message });
      const { evictions } = (await workloadOf(cluster, gang)).status.schedulingStats;
      expect(evictions).toEqual([{ reason: 'NodeFailures', underlyingCause: 'ScaleUpFailed', count: 1 }]);

      // From here on nothing in the cluster shows that spot has failed.
      autoscaler.restock(spot);
      const next = await submit('next', 2, 8);
      await whole(next);
      expect([await flavorOf(next), evictionsOf(next)]).toEqual(['on-demand', []]);
    });

    test('is probed by one gang, and the rest follow once that has its nodes', async () => {
      const spot = group('spot', 4, { stockOut: 'no spot machines are left' });
      const { autoscaler } = await setUp([spot], ['--stock-out-backoff', '3s']);
      const first = await submit('first', 1, 8);
      await until(() => evictionsOf(first).length > 0);
      await until(async () => (await podsOf(cluster, first)).length === 0);
      spot.stallAt = 'launched';
      autoscaler.restock(spot);
      const gangs = [first, await submit('second', 1, 8), await submit('third', 1, 8)];
      await until(() => autoscaler.cloud.of(spot).length > 0);
      await stays(async () => expect(await cluster.api.list('Pod', 'default')).toHaveLength(1));
      spot.stallAt = undefined;
      await Promise.all(gangs.map(whole));
    });
  });

  test('a scale-up that outlasts every time-out is left alone, and keeps its booking', async () => {
    const gpu = group('gpu', 2, { stallAt: 'launched' });
    const { autoscaler } = await setUp([gpu], ['--slot-lapse', '1s', '--race-timeout', '1s', '--room-grace', '1s']);
    const slow = await submit('slow', 2, 8);
    await calls(slow);
    const late = await submit('late', 1, 8);
    await stays(() => waitsWhole(late), 4000);
    // kube-scheduler's back-off can outlast so short a lapse, and the nodes would then rightly go to the other gang.
    const { metadata } = await workloadOf(cluster, late);
    await cluster.api.delete(late);
    await until(async () => !(await cluster.api.find('Workload', metadata.name)));
    gpu.stallAt = undefined;
    await whole(slow);
    expect(autoscaler.cloud.launches).toHaveLength(2);
    expect([everPods(slow).length, evictionsOf(slow)]).toEqual([2, []]);
  });

  test('a running gang that loses a node at the cap gets a new one, and is not requeued', async () => {
    const gpu = group('gpu', 2, { size: 2, stallAt: 'launched' });
    const { autoscaler } = await setUp([gpu], ['--race-timeout', '2s', '--room-grace', '2s']);
    // The pod is replaced without the Job controller's back-off of ten seconds.
    const rules = [{ action: 'Ignore', onExitCodes: { operator: 'In', values: [1] } }];
    const gang = await submit('gang', 2, 8, { spec: { podFailurePolicy: { rules } } });
    await whole(gang);
    await shows(gang, 'PodsReady', 'True');
    const late = await submit('late', 1, 8);
    await waitsWhole(late);
    await autoscaler.cloud.terminate(autoscaler.cloud.launches[0]);
    await until(() => autoscaler.cloud.launches.length === 3);
    await stays(() => expect(evictionsOf(gang)).toEqual([]), 3000);
    gpu.stallAt = undefined;
    await whole(gang);
    await waitsWhole(late);
    expect([everPods(gang).length, evictionsOf(gang)]).toEqual([3, []]);
  });

  test('a stream of mixed gangs drains through a capped pool that starts from zero', async () => {
    const { autoscaler } = await setUp([group('gpu', 4, { bootMs: 500, daemon: { cpu: 1 } })]);
    const dice = new Dice(process.env.SEED ?? '1');
    const gangs = dice.several(16, 16, (index) => ({
      name: `gang-${index}`,
      count: dice.between(1, 4),
      gpu: dice.pick(1, 2, 4, 8, 8),
      arrivesAfter: index < 6 ? 0 : dice.between(0, 3000),
    }));
    // A gang does no work until it is whole, so two that each hold a part of the pool would wait for ever.
    const lives = gangs.map(async ({ name, count, gpu, arrivesAfter }) => {
      await sleep(arrivesAfter);
      const gang = await submit(name, count, gpu);
      const running = () =>
        everPods(gang).filter((pod) => pod.status.phase === 'Running' && !pod.metadata.deletionTimestamp);
      await eventually(() => running().length === count, { what: `${name} to be whole`, timeout: 90_000 });
      await cluster.kubelet.finishJob(gang);
    });
    const outcomes = await Promise.allSettled(lives);
    expect(outcomes.filter(({ status }) => status === 'rejected')).toEqual([]);
    expect(autoscaler.cloud.launches).toHaveLength(4);
  });
}

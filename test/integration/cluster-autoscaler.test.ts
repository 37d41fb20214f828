import { describe, expect, test } from 'vitest';
import { Autoscaler, provisioningRequestCrd } from '../harness/autoscalers/provisioning-requests.ts';
import { STATUS } from '../harness/autoscalers/status-config-map.ts';
import { admissionCheck, KUEUE, priorityClass, queues, until, useCluster, workloadOf } from '../harness/vitest.ts';
import { AMPLE, autoscaled, clusterAutoscaler, group } from './autoscaled.ts';
import { autoscaledScenarios } from './autoscaled-scenarios.ts';

const { cluster, api } = useCluster({ definitions: [provisioningRequestCrd()] });
const { begin, calls, evictionsOf, flavorOf, queueOn, stays, submit, waitsWhole, whole } = autoscaled(cluster);

autoscaledScenarios(cluster, clusterAutoscaler);

async function setUp(groups, args: string[] = [], options = {}) {
  const [autoscaler] = await Promise.all([clusterAutoscaler(cluster, groups, options), queueOn(groups)]);
  return { autoscaler, berth: await begin(args) };
}

const warningsOf = (berth) => berth.logs.filter(({ level }) => level !== 'info').map(({ msg }) => msg);

describe('the status', () => {
  test('stays in force while the autoscaler restarts', async () => {
    const gpu = group('gpu', 3, { size: 1 });
    await api.create(priorityClass('high', 100));
    const autoscaler = await clusterAutoscaler(cluster, [gpu]);
    await queueOn([gpu], { preemption: { withinClusterQueue: 'LowerPriority' } });
    const berth = await begin();
    const low = await submit('low', 1, 8);
    await whole(low);
    const large = await submit('large', 3, 8);
    await waitsWhole(large);

    const startsBeside = async (name) => {
      const gang = await submit(name, 1, 8, { priorityClass: 'high' });
      await calls(gang);
      await stays(() => waitsWhole(large), 500);
      return gang;
    };
    await autoscaler.stop();
    expect(await api.find(STATUS)).toBeUndefined();
    const gangs = [await startsBeside('while-gone')];
    await autoscaler.start(async () => gangs.push(await startsBeside('while-initializing')));
    await Promise.all(gangs.map(whole));
    expect([low, ...gangs].flatMap(evictionsOf)).toEqual([]);
    expect(warningsOf(berth)).toEqual([]);
  });

  test('of an autoscaler that was killed leaves flavors fixed, with a warning, until it is back', async () => {
    const { autoscaler, berth } = await setUp([group('gpu', 4, { size: 1 })], ['--autoscaler-timeout', '3s']);
    await autoscaler.kill();
    await until(() => warningsOf(berth).some((message) => /autoscaler/i.test(message)));
    const pair = await submit('pair', 2, 8);
    await waitsWhole(pair, 'Never');
    const [steered] = await whole(await submit('single', 1, 4));
    expect(steered.spec.affinity).toBeDefined();

    await autoscaler.start();
    await whole(pair);
  });

  test('is read in the text format too', async () => {
    const [spot, onDemand] = [group('spot', 2, { stockOut: 'none left' }), group('on-demand', 3, { size: 1 })];
    const { autoscaler } = await setUp([spot, onDemand], [], { format: 'text' });
    const gang = await submit('gang', 2, 8);
    await whole(gang);
    expect([await flavorOf(gang), evictionsOf(gang)[0].reason]).toEqual(['on-demand', 'NodeFailures']);
    const next = await submit('next', 2, 8);
    await waitsWhole(next);
    await autoscaler.setMax(onDemand, 4);
    await whole(next);
  });
});

describe('no headroom is counted', () => {
  test('for a pod whose priority is below -10', async () => {
    await api.create({
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name: 'idle' },
      value: -11,
    });
    await setUp([group('gpu', 4, { size: 1 })]);
    await whole(await submit('resident', 1, 8));
    const idle = await submit('idle', 1, 8, { priorityClassName: 'idle' });
    await waitsWhole(idle);
    await whole(await submit('ordinary', 1, 8));
    await waitsWhole(idle);
  });

  test('in a group whose nodes never register', async () => {
    await setUp([group('gpu', 4, { stallAt: 'launched', provisionMs: 1000 })]);
    const first = await submit('first', 1, 8);
    await until(() => evictionsOf(first).length > 0);
    await waitsWhole(await submit('second', 1, 4));
  });

  test('while the group or the cluster is unhealthy', async () => {
    const gpu = group('gpu', 4, { size: 1, isUnhealthy: true });
    const { autoscaler } = await setUp([gpu]);
    const pair = await submit('pair', 2, 8);
    await waitsWhole(pair);
    autoscaler.isUnhealthy = true;
    gpu.isUnhealthy = false;
    await stays(() => waitsWhole(pair));
    autoscaler.isUnhealthy = false;
    await whole(pair);
  });
});

test('a refusal that only an Event shows moves the gang to the next flavor', async () => {
  await setUp([group('spot', 4, { refusal: 'max cluster gpu limit reached' }), group('on-demand', 4)]);
  const gang = await submit('gang', 2, 8);
  await whole(gang);
  expect(await flavorOf(gang)).toBe('on-demand');
  expect(evictionsOf(gang)[0].message).toContain('max cluster gpu limit reached');
  const next = await submit('next', 2, 8);
  await whole(next);
  expect([await flavorOf(next), evictionsOf(next)]).toEqual(['on-demand', []]);
});

describe('scale from zero', () => {
  test('works for a flavor without labels, and for more small pods than the group may have nodes', async () => {
    const autoscaler = await clusterAutoscaler(cluster, [group('gpu', 2)]);
    await queues(cluster, AMPLE);
    await begin();
    await whole(await submit('small-pods', 8, 2));
    expect(autoscaler.cloud.launches).toHaveLength(2);
    await waitsWhole(await submit('beyond', 1, 2));
  });

  test('works for a group that only berth.dev/node-groups ties to its flavor', async () => {
    const gpu = group('gpu', 2, { name: 'asg-7f3', nodePrefix: 'ip-10-0-0' });
    await clusterAutoscaler(cluster, [gpu, group('other', 8)]);
    await queueOn([{ name: 'gpu' }], { annotations: { 'berth.dev/node-groups': 'asg-*' } });
    await begin();
    await whole(await submit('first', 2, 8));
    await waitsWhole(await submit('second', 1, 8), 'NotNow', /asg-7f3/);
  });

  test('works by a ProvisioningRequest, whatever the status says of the group', async () => {
    const gpu = group('gpu', 0);
    await clusterAutoscaler(cluster, [gpu]);
    const parameters = { apiGroup: 'kueue.x-k8s.io', kind: 'ProvisioningRequestConfig', name: 'atomic' };
    const spec = { provisioningClassName: 'best-effort-atomic-scale-up.autoscaling.x-k8s.io' };
    await api.create({ apiVersion: KUEUE, kind: parameters.kind, metadata: { name: parameters.name }, spec });
    await api.create(admissionCheck('nodes', { controllerName: 'kueue.x-k8s.io/provisioning-request', parameters }));
    await queueOn([gpu], { spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'nodes' }] } } });
    await begin();
    const gang = await submit('gang', 2, 8);
    const requests = new Autoscaler(cluster);
    await requests.provision(await requests.requestOf(await workloadOf(cluster, gang)));
    await stays(() => calls(gang), 2500);
    await requests.addNodes(['a', 'b'].map((name) => ({ ...gpu.node, name })));
    await whole(gang);
    expect(evictionsOf(gang)).toEqual([]);
  });

  test('works again after the group has shrunk to zero', async () => {
    const gpu = group('gpu', 2, { size: 2 });
    const { autoscaler } = await setUp([gpu]);
    gpu.unneededMs = 0;
    await until(async () => (await api.list('Node')).length === 0);
    gpu.unneededMs = undefined;
    const gang = await submit('gang', 2, 8);
    await whole(gang);
    expect([autoscaler.cloud.launches.length, evictionsOf(gang)]).toEqual([4, []]);
  });
});

test('victims get new nodes of their own, and keep off those that they have left to their preemptor', async () => {
  const small = { name: 'small', max: 9, size: 1, node: { cpu: 8, gpu: 1, labels: { pool: 'small' } } };
  await clusterAutoscaler(cluster, [group('large', 2, { size: 2 }), small]);
  await queues(cluster, { ...AMPLE, preemption: { withinClusterQueue: 'LowerPriority' } });
  await api.create(priorityClass('high', 100));
  await begin();
  await whole(await submit('filler', 1, 1, { priorityClass: 'high', nodeSelector: { pool: 'small' } }));
  const victims = [];
  for (const [name, terminateFor] of [
    ['quick', '200ms'],
    ['slow', '1500ms'],
  ]) {
    victims.push(await submit(name, 1, 1, { terminateFor }));
    await whole(victims.at(-1));
  }
  const high = await submit('high', 2, 8, { priorityClass: 'high' });
  await whole(high);
  for (const victim of victims) await whole(victim);
  const counts = await Promise.all(
    [high, ...victims].map(
      async (gang) => (await workloadOf(cluster, gang)).status.schedulingStats?.evictions[0].count,
    ),
  );
  expect(counts).toEqual([undefined, 1, 1]);
});

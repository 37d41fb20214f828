import { expect, test } from 'vitest';
import { karpenterCrds } from '../harness/autoscalers/karpenter.ts';
import { condition, until, useCluster } from '../harness/vitest.ts';
import { autoscaled, group, karpenter } from './autoscaled.ts';
import { autoscaledScenarios } from './autoscaled-scenarios.ts';

const { cluster, api } = useCluster({ definitions: karpenterCrds() });
const { begin, evictionsOf, flavorOf, queueOn, submit, waitsWhole, whole } = autoscaled(cluster);

autoscaledScenarios(cluster, karpenter);

async function setUp(pools) {
  await Promise.all([karpenter(cluster, pools), queueOn(pools)]);
  await begin();
}

test('a gang that a pool at its limit could hold once that is raised or freed is NotNow', async () => {
  await setUp([group('gpu', 2, { size: 2 })]);
  await whole(await submit('resident', 2, 8));
  await waitsWhole(await submit('pair', 2, 8), 'NotNow', /NodePool gpu/);
  await waitsWhole(await submit('triple', 3, 8), 'Never');
});

test('a pool whose nodes never register has no headroom', async () => {
  await setUp([group('gpu', 4, { stallAt: 'launched', registrationMs: 500 })]);
  const first = await submit('first', 1, 8);
  await until(async () => condition(await api.get('NodePool', 'gpu'), 'NodeRegistrationHealthy').status === 'False');
  await until(() => evictionsOf(first).length > 0);
  await waitsWhole(await submit('second', 1, 4), 'NotNow', /NodePool gpu/);
});

test.each([
  [
    'a NodeClaim that cannot be launched',
    { launchError: 'the subnet is full', registrationMs: 5000 },
    'the subnet is full',
  ],
  ['a refusal that only an Event shows', { node: { gpu: 4, labels: { pool: 'spot' } } }, 'no instance type has enough'],
])('%s moves the gang to the next flavor', async (_, fault, reason) => {
  await setUp([group('spot', 4, fault), group('on-demand', 4)]);
  const gang = await submit('gang', 2, 8);
  await whole(gang);
  expect(await flavorOf(gang)).toBe('on-demand');
  expect(evictionsOf(gang)[0]).toMatchObject({ reason: 'NodeFailures', message: expect.stringContaining(reason) });
});

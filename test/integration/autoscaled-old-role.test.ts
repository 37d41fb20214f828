/** This Berth on the role of the last release, which may read neither Events nor NodeClaims. */
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { karpenterCrds } from '../harness/autoscalers/karpenter.ts';
import { helmOn, startInstalledBerth } from '../harness/helm.ts';
import { unpackRelease } from '../harness/release.ts';
import { BERTH_NAMESPACE, useCluster } from '../harness/vitest.ts';
import { autoscaled, clusterAutoscaler, group, karpenter } from './autoscaled.ts';

const { cluster } = useCluster({
  backend: 'local',
  crds: false,
  definitions: karpenterCrds(),
  setup: (it) =>
    helmOn(it, BERTH_NAMESPACE, ['install', 'berth', join(unpackRelease(it), 'charts/berth')], { replicas: 0 }),
});
const { begin, calls, evictionsOf, flavorOf, queueOn, submit, waitsWhole, whole } = autoscaled(cluster);

async function setUp(simulate, groups) {
  await Promise.all([simulate(cluster, groups), queueOn(groups)]);
  return begin([], (options) => startInstalledBerth(cluster, BERTH_NAMESPACE, options));
}

const errorsOf = (berth) => berth.logs.filter(({ level }) => level === 'error');

test("Cluster Autoscaler's back-off still moves a gang, and its maximum still holds one back", async () => {
  const berth = await setUp(clusterAutoscaler, [group('spot', 2, { stockOut: 'none left' }), group('on-demand', 3)]);
  const gang = await submit('gang', 2, 8);
  await whole(gang);
  expect([await flavorOf(gang), evictionsOf(gang)[0].message]).toEqual([
    'on-demand',
    expect.stringMatching('none left'),
  ]);
  await waitsWhole(await submit('next', 2, 8));
  expect(errorsOf(berth)).toEqual([]);
});

test("a NodePool's limit is still booked", async () => {
  const gpu = group('gpu', 3, { stallAt: 'launched' });
  const berth = await setUp(karpenter, [gpu]);
  const first = await submit('first', 2, 8);
  await calls(first);
  const second = await submit('second', 2, 8);
  await waitsWhole(second);
  gpu.stallAt = undefined;
  await whole(first);
  await whole(await submit('third', 1, 8));
  await waitsWhole(second);
  expect(errorsOf(berth)).toEqual([]);
});

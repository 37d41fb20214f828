import { describe, expect, test, vi } from 'vitest';
import { PodGroup } from '../../../../src/jobs/pods/group.ts';
import { isGated } from '../../../../src/jobs/pods/pod.ts';
import { groupMember, scene, statefulSetOf } from './scene.ts';

const SIZE = 1000;
const members = (total = SIZE) => Array.from({ length: SIZE }, (_, index) => groupMember(`pod-${index}`, total));
/** Whatever reads a whole group asks it for its roster or its next deadline. */
function countPasses() {
  const spies = ['roster', 'nextDeadline'].map((method) => vi.spyOn(PodGroup.prototype, method));
  return () => Math.max(...spies.map(({ mock }) => mock.calls.length));
}

describe('a hundred events of a large group cost no more than a few passes over it', () => {
  test('while its pods succeed, and its status is computed and written after each', async () => {
    const s = await scene(...members());
    await s.settle(1000);
    await s.admit();
    await s.settle(1000);
    const passes = countPasses();
    for (const [index, pod] of s.api.all('Pod').slice(0, 100).entries()) {
      await s.edit(pod, { status: { phase: 'Succeeded' } });
      await s.report();
      await s.edit(s.workload(), { status: { reclaimablePods: [{ name: 'any', count: index }] } });
    }
    await s.settle(1000);
    expect((await s.report()).reclaimable).toMatchObject([{ count: 100 }]);
    expect(passes()).toBe(3);
  });

  test('whatever total its pods state', async () => {
    const s = await scene(...members(0));
    await s.settle(1000);
    s.events.length = 0;
    for (const pod of s.api.all('Pod').slice(0, 100)) await s.edit(pod, { metadata: { labels: { touched: 'yes' } } });
    await s.settle(1000);
    expect(s.events).toEqual(['Warning ErrWorkloadCompose: Pod group group: pod pod-0 has no valid total count']);
  });

  test('while a StatefulSet is scaled down', async () => {
    const { set, pods } = statefulSetOf(SIZE);
    const s = await scene(set, ...pods);
    await s.admit();
    await s.edit(set, { spec: { replicas: SIZE - 100 } });
    await s.settle(1000);
    const passes = countPasses();
    for (const pod of pods.slice(-100)) {
      s.api.remove(pod);
      await s.settle();
    }
    await s.settle(1000);
    expect(s.workload().spec.podSets[0].count).toBe(SIZE - 100);
    expect(passes()).toBeLessThanOrEqual(6);
  });
});

test('a large group is started, and stopped, without waiting for its changes to be gathered', async () => {
  const s = await scene(...members());
  await s.settle(1000);
  await s.admit();
  expect(s.api.all('Pod').filter(isGated)).toHaveLength(0);
  expect(await s.report()).toMatchObject({ isStopped: false });
  await s.show('Evicted');
  expect(await s.report()).toMatchObject({ isStopped: true });
});

import { expect, test } from 'vitest';
import { condition, K, scene, statefulSetOf } from './scene.ts';

const counts = (s) => s.api.all('Workload').map(({ spec }) => spec.podSets[0].count);

async function running(replicas) {
  const { set, pods } = statefulSetOf(replicas);
  const s = await scene(set, ...pods);
  await s.admit();
  return { ...s, set };
}

test.each([0, 1, 2])(
  'a scale-up asks for the added pods, if its first %i writes meet a newer Workload',
  async (races) => {
    const s = await running(2);
    let left = races;
    s.api.onWrite = () => left-- > 0 && s.api.edit(s.workload(), { metadata: { labels: { race: `${left}` } } });
    await s.edit(s.set, { spec: { replicas: 3 } });
    expect(counts(s)).toEqual([3, 1]);
    await s.edit(s.set, { spec: { replicas: 5 } });
    expect(counts(s)).toEqual([5, 3]);
  },
);

test("an addition's quota goes into the first Workload, and only then is the addition deleted", async () => {
  const s = await running(2);
  await s.edit(s.set, { spec: { replicas: 3 } });
  const { admission } = s.workload().status;
  const podSetAssignments = [{ ...admission.podSetAssignments[0], count: 1, resourceUsage: { cpu: '1' } }];
  const conditions = [condition('QuotaReserved'), condition('Admitted')];
  const addition = () => s.api.all('Workload')[1];
  await s.edit(addition(), { status: { admission: { ...admission, podSetAssignments }, conditions } });
  const { resized } = await s.report();
  expect(resized.podSetAssignments).toMatchObject([{ count: 3, resourceUsage: { cpu: '3' } }]);
  expect(addition().metadata.deletionTimestamp).toBeUndefined();
  await s.edit(s.workload(), { status: { admission: resized } });
  expect(addition().metadata.deletionTimestamp).toBeDefined();
});

test('a StatefulSet that is sent to another queue gives up the Workload that holds its quota', async () => {
  const s = await running(2);
  await s.edit(s.set, { metadata: { labels: { [`${K}/queue-name`]: 'other' } } });
  const key = `default/${s.workload().metadata.name}`;
  expect(s.events).toContain(`Normal DeletedWorkload: Workload ${key} is deleted, as the queue has changed`);
  expect(s.api.all('Pod')).toEqual([]);
});

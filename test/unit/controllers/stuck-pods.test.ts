import { expect, test } from 'vitest';
import { StuckPods } from '../../../src/controllers/pods/stuck-pods.ts';

/** Workload `large` has the stuck pods 0 to 99, and `small` has one. */
function stuck() {
  const woken = [];
  const pods = new StuckPods((pod) => woken.push(pod));
  for (let i = 0; i < 100; i++) pods.since(`${i}`, 'large', i);
  pods.since('only', 'small', 0);
  return { pods, woken };
}

test('a pod is stuck from when it was first found so, until it is let go', () => {
  const { pods } = stuck();
  expect(pods.since('7', 'large', 500)).toBe(7);
  pods.delete('7');
  expect(pods.since('7', 'large', 500)).toBe(500);
});

test('new room wakes a few pods of each Workload, and each pod in its turn', () => {
  const { pods, woken } = stuck();
  pods.wakeSomeOfEach();
  expect([woken.length, woken.at(-1)]).toEqual([17, 'only']);
  for (let i = 0; i < 6; i++) pods.wakeSomeOfEach();
  expect(new Set(woken).size).toBe(101);
});

test('if each pod that is woken gets through, they all do', () => {
  const { pods, woken } = stuck();
  pods.wakeSome('large');
  for (const pod of woken) pods.freed(pod);
  expect(new Set(woken).size).toBe(100);
});

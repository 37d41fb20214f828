import { expect, test } from 'vitest';
import { Congestion } from '../../../src/kube/workers/congestion.ts';

test('writes that queue bring a pause, which grows with the delay up to a second', () => {
  const congestion = new Congestion();
  expect([5, 20, 40, 100, 5000].map((ms) => congestion.pauseAfter(ms, false))).toEqual([0, 0, 80, 560, 1000]);
});

test('a distant API server is not taken for a saturated one, even if it was once near', () => {
  const congestion = new Congestion();
  expect([120, 150, 200].map((ms) => congestion.pauseAfter(ms, true))).toEqual([0, 0, 0]);
  congestion.pauseAfter(5, true);
  expect(Array.from({ length: 300 }, () => congestion.pauseAfter(120, true)).at(-1)).toBe(0);
});

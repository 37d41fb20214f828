import { expect, test } from 'vitest';
import { findCondition, trueCondition, withCondition } from '../../../src/api/conditions.ts';

const waiting = { type: 'QuotaReserved', status: 'False', reason: 'Pending', message: 'no quota' };
const list = Object.freeze(withCondition(undefined, waiting, 1500));

test('the transition time moves only with the status', () => {
  expect(list).toEqual([{ ...waiting, lastTransitionTime: '1970-01-01T00:00:01Z' }]);
  expect(withCondition(list, { ...waiting, message: 'no nodes' }, 9000)).toEqual([{ ...list[0], message: 'no nodes' }]);
  expect(withCondition(list, { ...waiting, status: 'True' }, 9000)[0].lastTransitionTime).toBe('1970-01-01T00:00:09Z');
});

test('a condition keeps its place among the others', () => {
  const both = withCondition(list, { ...waiting, type: 'Admitted' }, 0);
  const next = withCondition(both, { ...waiting, status: 'True' }, 0);
  expect(next.map(({ type }) => type)).toEqual(['QuotaReserved', 'Admitted']);
  expect(trueCondition(next, 'QuotaReserved')).toBe(next[0]);
  expect(trueCondition(next, 'Admitted')).toBeUndefined();
  expect(findCondition(next, 'Admitted')).toBe(both[1]);
});

test('a long message is cut, and setting it again is no change', () => {
  const long = { ...waiting, message: 'x'.repeat(40_000) };
  const once = withCondition([], long, 0);
  expect(once[0].message).toMatch(/^x{2047}…$/);
  expect(withCondition(once, long, 9000)[0]).toBe(once[0]);
});

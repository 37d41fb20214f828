import { expect, test } from 'vitest';
import { Pace } from '../../../src/controllers/pace.ts';

/** The pause after each slice of 10 ms, given the kinds of its decisions. */
function pauses(...slices) {
  const pace = new Pace();
  return slices.map((kinds) => {
    for (const kind of kinds) pace.decided({ kind });
    return pace.pauseAfter(10, false);
  });
}

test('admissions, and the refusals between them, are never slowed', () => {
  expect(pauses(['admitted'], ['waits'], ['waits'], ['waits', 'admitted'], ['admitted'])).toEqual([0, 0, 0, 0, 0]);
});

test('a long search gets half of the time, and an admission beside it is written first', () => {
  expect(pauses([], [], ['admitted'], [], ['waits'])).toEqual([10, 10, 15, 10, 0]);
});

test('so does a long run of refusals', () => {
  expect(pauses(...Array(7).fill(['waits']))).toEqual([0, 0, 0, 0, 0, 10, 10]);
});

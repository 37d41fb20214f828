import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../../src/api/duration.ts';

test.for([
  ['0', 0],
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['1.5m', 90_000],
  ['.5s', 500],
  ['-2ms', -2],
  ['+1000us', 1],
])('%s is %d ms', ([text, ms]) => expect(parseDuration(text)).toBe(ms));

test.for(['', '-', '5', 's', '1d', '1 s', '1s ', '1h-1m', '1e3s'])('%j is no duration', (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

test('units that are zero are left out', () => {
  expect([0, 250, 59_600, 3_601_000].map(formatDuration)).toEqual(['0ms', '250ms', '1m', '1h1s']);
});

test('whole seconds survive being written and read', async () => {
  const property = fc.property(fc.nat(), (seconds) => {
    expect(parseDuration(formatDuration(seconds * 1000))).toBe(seconds * 1000);
  });
  await fc.assert(property, { seed: 1 });
});

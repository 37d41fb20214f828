import { expect, test, vi } from 'vitest';
import { sharedReading } from '../../../src/cli/wait/shared-reading.ts';

function readings() {
  const begun = [];
  const ask = sharedReading(() => begun[begun.push(Promise.withResolvers()) - 1].promise);
  return { ask, begun, reach: (count) => vi.waitFor(() => expect(begun).toHaveLength(count)) };
}

test('those who ask during a reading share the next, which begins once that has ended', async () => {
  const { ask, begun, reach } = readings();
  const early = [ask(), ask()];
  await reach(1);
  const late = Array.from({ length: 50 }, ask);
  await new Promise(setImmediate);
  expect(begun).toHaveLength(1);
  begun[0].resolve('old');
  await reach(2);
  begun[1].resolve('new');
  expect(await Promise.all([...early, ...late])).toEqual(['old', 'old', ...late.map(() => 'new')]);
  expect(begun).toHaveLength(2);
});

test('a failed reading fails only those who shared it', async () => {
  const { ask, begun, reach } = readings();
  const first = ask();
  await reach(1);
  const second = ask();
  begun[0].reject(new Error('down'));
  await expect(first).rejects.toThrow('down');
  await reach(2);
  begun[1].resolve('up');
  expect(await second).toBe('up');
});

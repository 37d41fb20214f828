import { expect, test } from 'vitest';
import { mergeTolerations } from '../../../src/api/taints.ts';

test('a merge adds what is missing once, and takes a default for its value', () => {
  const own = [{ key: 'a', value: '1' }, { operator: 'Exists' }];
  const added = { key: 'a', value: '2' };
  const more = [{ key: 'a', operator: 'Equal', value: '1' }, { key: '', operator: 'Exists' }, added, { ...added }];
  expect(mergeTolerations(own, more)).toEqual([...own, added]);
});

test('a merge reads each toleration at most twice', () => {
  let reads = 0;
  const counted = (length) =>
    Array.from({ length }, (_, index) => ({
      get key() {
        reads++;
        return `key-${index}`;
      },
    }));
  expect(mergeTolerations(counted(5000), counted(125))).toHaveLength(5000);
  expect(reads).toBeLessThanOrEqual(2 * 5125);
});

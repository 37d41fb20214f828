import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { diff } from '../../../src/kube/json-patch.ts';

function patched(document, operations) {
  const root = { value: structuredClone(document) };
  for (const { op, path, value } of operations) {
    const keys = `value${path}`.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    const last = keys.pop();
    const parent = keys.reduce((node, key) => node[key], root);
    expect(Object.hasOwn(parent, last)).toBe(op !== 'add');
    if (op === 'remove') delete parent[last];
    else parent[last] = value;
  }
  return root.value;
}

const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, 0, 1, 'a', false),
    fc.array(tie('json'), { maxLength: 3 }),
    fc.dictionary(fc.constantFrom('a', 'b/c', '~1', '', 'toString'), tie('json'), { noNullPrototype: true }),
  ),
}));

test('the patch turns one value into the other', async () => {
  const property = fc.property(json, json, (before, after) => {
    expect(JSON.parse(JSON.stringify(patched(before, diff(before, after))))).toEqual(after);
    expect(diff(before, structuredClone(before))).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('only what changed is patched', () => {
  expect(diff({ a: { b: 1 }, list: [1], gone: 1 }, { a: { b: 1 }, list: [1, 2], gone: undefined })).toEqual([
    { op: 'add', path: '/list/1', value: 2 },
    { op: 'remove', path: '/gone' },
  ]);
});

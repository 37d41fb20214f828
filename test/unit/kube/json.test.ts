import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { mergePatch, sameJson } from '../../../src/api/json.ts';
import { isJsonObject } from '../../../src/api/meta.ts';

const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(0, 1, '', false),
    fc.array(tie('value'), { maxLength: 2 }),
    tie('object'),
  ),
  object: fc.dictionary(fc.constantFrom('a', 'b', 'constructor', '__proto__'), tie('value'), { maxKeys: 3 }),
}));

function patched(target, patch) {
  if (!isJsonObject(patch)) return patch;
  const fields = new Map(Object.entries(isJsonObject(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, patched(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}

const canonical = (value) =>
  JSON.stringify(value, (_, v) =>
    isJsonObject(v) ? Object.fromEntries(Object.entries(v).sort(([a], [b]) => (a < b ? -1 : 1))) : v,
  );

test('a merge patch leads from one object to the other, and is absent just when they are the same', async () => {
  const property = fc.property(object, object, (from, to) => {
    const patch = mergePatch(from, to);
    expect(canonical(patched(from, patch ?? {}))).toBe(canonical(to));
    expect(sameJson(from, to)).toBe(canonical(from) === canonical(to));
    expect(patch === undefined).toBe(sameJson(from, to));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('an undefined property equals an absent one, and null does not', () => {
  expect(sameJson({ a: { b: undefined } }, { a: {}, c: undefined })).toBe(true);
  expect(sameJson({ a: null }, {})).toBe(false);
  expect(mergePatch({ a: 1, b: undefined }, { a: undefined })).toEqual({ a: null });
});

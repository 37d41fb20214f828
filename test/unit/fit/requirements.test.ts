import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  allows,
  countValues,
  describeValueSet,
  intersect,
  intersectRequirements,
  overlaps,
  requirementsOf,
  valueSetOf,
} from '../../../src/fit/index.ts';

const RUNS = { seed: 1, numRuns: 1000 };
const NAMED = ['a', 'b', '0', '1', '2', '3'];
/** Holds a value that no expression names on each side of every bound, and a second spelling of each integer. */
const UNIVERSE = [...NAMED, 'other', '-1', '4', '00', '01', '02', '03'];

const minValues = fc.integer({ min: 0, max: 4 });
const expression = fc.oneof(
  fc.record({ operator: fc.constantFrom('In', 'NotIn'), values: fc.subarray(NAMED, { minLength: 1 }), minValues }),
  fc.record({ operator: fc.constantFrom('Exists', 'DoesNotExist'), minValues }),
  fc.record({
    operator: fc.constantFrom('Gt', 'Lt', 'Gte', 'Lte'),
    values: fc.tuple(fc.constantFrom('0', '1', '2', '3')),
    minValues,
  }),
);
const expressions = fc.array(expression, { minLength: 1, maxLength: 4 });

function holds({ operator, values = [] }, value) {
  const [have, bound] = [Number(value), Number(values[0])];
  return {
    In: values.includes(value),
    NotIn: !values.includes(value),
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: have > bound,
    Lt: have < bound,
    Gte: have >= bound,
    Lte: have <= bound,
  }[operator];
}

const setOf = (list) => list.map(valueSetOf).reduce(intersect);
const members = (list) => UNIVERSE.filter((value) => list.every((each) => holds(each, value)));

test('an intersection allows just what every expression does', async () => {
  const property = fc.property(expressions, (list) => {
    expect(UNIVERSE.filter((value) => allows(setOf(list), value))).toEqual(members(list));
  });
  await fc.assert(property, RUNS);
});

test('intersection is commutative, associative and idempotent', async () => {
  const set = expressions.map(setOf);
  const property = fc.property(set, set, set, (a, b, c) => {
    expect(intersect(a, b)).toEqual(intersect(b, a));
    expect(intersect(intersect(a, b), c)).toEqual(intersect(a, intersect(b, c)));
    expect(intersect(a, a)).toEqual(a);
  });
  await fc.assert(property, RUNS);
});

test('finite sets are counted exactly and have no bounds, and the largest minValues wins', async () => {
  const property = fc.property(expressions, (list) => {
    const set = setOf(list);
    const isListed = members(list).length === 0 || list.some(({ operator }) => operator === 'In');
    expect(countValues(set)).toBe(isListed ? members(list).length : Number.POSITIVE_INFINITY);
    if (isListed) expect([set.min, set.max]).toEqual([undefined, undefined]);
    expect(set.minValues).toBe(Math.max(...list.map((each) => each.minValues)));
  });
  await fc.assert(property, RUNS);
});

test('two expressions overlap just if a value, or the absence of one, satisfies both', async () => {
  const property = fc.property(expression, expression, (a, b) => {
    const expected = [...UNIVERSE, undefined].some((value) => holds(a, value) && holds(b, value));
    expect(overlaps(valueSetOf(a), valueSetOf(b))).toBe(expected);
  });
  await fc.assert(property, RUNS);
});

test('bounds are exact up to int64, and what is malformed gives no set', () => {
  const above = valueSetOf({ operator: 'Gt', values: ['9007199254740992'] });
  const values = ['9007199254740992', '9007199254740993', '9223372036854775808', '1e30', ''];
  expect(values.filter((value) => allows(above, value))).toEqual(['9007199254740993']);
  for (const values of [[], ['1', '2'], ['1.5']]) expect(valueSetOf({ operator: 'Lte', values })).toBeUndefined();
  expect(requirementsOf([{ key: 'k', operator: 'Near', values: ['1'] }])).toBeUndefined();
});

test('beta spellings meet the current ones', () => {
  const both = intersectRequirements(
    requirementsOf([{ key: 'beta.kubernetes.io/arch', operator: 'In', values: ['amd64', 'arm64'] }]),
    requirementsOf([{ key: 'kubernetes.io/arch', operator: 'NotIn', values: ['arm64'] }]),
  );
  expect([...both].map(([key, set]) => `${key} ${describeValueSet(set)}`)).toEqual(['kubernetes.io/arch In [amd64]']);
});

import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  amountOf,
  amountsOf,
  formatAmount,
  formatAmounts,
  nanosOf,
  parseNanos,
  QuantityError,
} from '../../../src/api/quantity.ts';

const SEEDED = { seed: 1, numRuns: 500 };
const resource = fc.constantFrom('cpu', 'memory', 'hugepages-2Mi', 'example.com/gpu');

test.for([
  ['cpu', '1.5', 1500],
  ['cpu', 2, 2000],
  ['cpu', '100u', 1],
  ['cpu', '.1', 100],
  ['cpu', '1e-30', 1],
  ['memory', '1.5Gi', 1.5 * 2 ** 30],
  ['memory', '1G', 1e9],
  ['memory', '12E2', 1200],
  ['memory', '1E', 1e18],
  ['memory', '100m', 1],
  ['memory', '+5.', 5],
  ['memory', '-1Ki', -1024],
])('%s %s is %d', ([name, quantity, amount]) => {
  expect(amountOf(name, quantity)).toBe(amount);
});

test.for(['', '.', 'Gi', '1K', '1gi', '1 Gi', ' 1', '1\n', '1e', '1e1.5', '1e3Mi', '0x10', '--1', Number.NaN])(
  '%j is no quantity',
  (text) => {
    expect(parseNanos(text)).toBeUndefined();
    expect(() => nanosOf(text)).toThrow(new QuantityError(text));
  },
);

test('a huge quantity stops at the largest int64', () => {
  expect(nanosOf('1e999')).toBe(nanosOf(String(2n ** 63n - 1n)));
});

test('amounts are written canonically', () => {
  const list = { cpu: '1.5', memory: '1.5Gi', 'ephemeral-storage': '1000', 'example.com/gpu': 1024, none: '0m' };
  expect(formatAmounts(amountsOf(list))).toEqual({
    cpu: '1500m',
    memory: '1536Mi',
    'ephemeral-storage': '1k',
    'example.com/gpu': '1024',
    none: '0',
  });
});

test('an amount survives being written and read', async () => {
  const round = fc
    .tuple(fc.nat(8000), fc.constantFrom(1000, 1024), fc.nat(4))
    .map(([n, base, power]) => n * base ** power);
  await fc.assert(
    fc.property(resource, fc.oneof(fc.maxSafeNat(), round), (name, amount) => {
      expect(amountOf(name, formatAmount(name, amount))).toBe(amount);
    }),
    SEEDED,
  );
});

test('every spelling of a value parses alike', async () => {
  await fc.assert(
    fc.property(fc.nat(), (n) => {
      const decimal = `${Math.floor(n / 1000)}.${String(n % 1000).padStart(3, '0')}k`;
      for (const text of [n, `${n}000m`, `${n}0e-1`, decimal]) expect(nanosOf(text)).toBe(BigInt(n) * 10n ** 9n);
      expect(nanosOf(`${n}Mi`)).toBe(nanosOf(`${n * 1024}Ki`));
    }),
    SEEDED,
  );
});

test('rounding goes up, by less than one unit', async () => {
  await fc.assert(
    fc.property(resource, fc.bigInt(0n, 10n ** 18n), (name, nanos) => {
      const unit = name === 'cpu' ? 10n ** 6n : 10n ** 9n;
      const excess = BigInt(amountOf(name, `${nanos}n`)) * unit - nanos;
      expect(excess >= 0n && excess < unit).toBe(true);
    }),
    SEEDED,
  );
});

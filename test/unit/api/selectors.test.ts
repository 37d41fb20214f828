import { expect, test } from 'vitest';
import { matchesSelector, satisfies } from '../../../src/api/selectors.ts';

test('an absent selector matches nothing and an empty one everything', () => {
  expect([undefined, null, {}].map((selector) => matchesSelector(selector, undefined))).toEqual([false, false, true]);
});

test('labels and expressions must all hold', () => {
  const selector = { matchLabels: { a: '' }, matchExpressions: [{ key: 'b', operator: 'Exists' }] };
  const candidates = [{ a: '', b: '1' }, { a: '' }, { b: '1' }, { a: '1', b: '1' }];
  expect(candidates.map((labels) => matchesSelector(selector, labels))).toEqual([true, false, false, false]);
});

test("a key is not found on the labels' prototype", () => {
  expect(matchesSelector({ matchExpressions: [{ key: 'constructor', operator: 'Exists' }] }, {})).toBe(false);
});

test.for([
  ['In', ['5'], ['5']],
  ['NotIn', ['5'], [undefined, '10', 'x']],
  ['Exists', undefined, ['5', '10', 'x']],
  ['DoesNotExist', [], [undefined]],
  ['Gt', ['5'], ['10']],
  ['Lt', ['10'], ['5']],
  ['NotIn', [], []],
  ['Exists', ['5'], []],
  ['Gt', ['1', '2'], []],
  ['Lt', [String(2n ** 63n)], []],
  ['Near', ['5'], []],
])('%s %j matches %j', ([operator, values, matches]) => {
  expect([undefined, '5', '10', 'x'].filter((value) => satisfies({ key: 'a', operator, values }, value))).toEqual(
    matches,
  );
});

import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { pod } from '../../harness/builders.ts';
import { daemon, podSet, scene, terminating } from './scene.ts';

test.each([2, 20])('%i pods fill the tightest nodes first', (count) => {
  const { engine } = scene({ a: 2 * count, b: count / 2, c: count });
  const expected = ['b', 'c'].flatMap((name) => Array(count / 2).fill(name));
  expect(engine.place([podSet(count, { cpu: 1 })])).toEqual([expected]);
});

test('a pod without GPUs keeps off a node with free ones', () => {
  expect(scene({ a: { cpu: 2, gpu: 1 }, b: 64 }).engine.place([podSet(1, { cpu: 1 })])).toEqual([['b']]);
});

test('a pod set without pods needs no node', () => {
  const gang = [podSet(0, { cpu: 9 }, 'none'), podSet(1, { cpu: 1 })];
  expect(scene({ a: 1 }).engine.check(gang)).toEqual({ kind: 'Fits', placement: [[], ['a']] });
});

const bound = (options) => pod({ node: 'a', cpu: 2, ...options });

test.each([
  ['an ordinary pod', bound(), {}, 'NotNow'],
  ['a terminating pod', terminating(bound()), {}, 'NotNow'],
  ['a finished pod', { ...bound(), status: { phase: 'Succeeded' } }, {}, 'Fits'],
  ['a DaemonSet pod', daemon(bound()), {}, 'Never'],
  ['a static pod', bound({ annotations: { 'kubernetes.io/config.mirror': 'x' } }), {}, 'Never'],
  ['a placeholder', bound({ spec: { priority: -1 } }), {}, 'Fits'],
  ['a placeholder that it may not preempt', bound({ spec: { priority: -1 } }), { preemptionPolicy: 'Never' }, 'NotNow'],
])('a gang behind %s', (_, blocker, spec, kind) => {
  const occupancy = scene({ a: 4 });
  occupancy.setPod(blocker);
  expect(occupancy.engine.check([podSet(1, { cpu: 3, spec })]).kind).toBe(kind);
});

test('a gang fits exactly when trying every placement finds one', async () => {
  const exists = (room, [first, ...rest]) =>
    first === undefined || room.some((left, i) => left >= first && exists(room.with(i, left - first), rest));
  const nodes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 4 });
  const set = fc.record({ count: fc.integer({ min: 1, max: 3 }), cpu: fc.integer({ min: 1, max: 5 }) });
  const property = fc.property(nodes, fc.array(set, { minLength: 1, maxLength: 3 }), (room, sets) => {
    const verdict = scene({ ...room }).engine.check(sets.map(({ count, cpu }, i) => podSet(count, { cpu }, `s${i}`)));
    const pods = sets.flatMap(({ count, cpu }) => Array(count).fill(cpu));
    expect(verdict.kind).toBe(exists(room, pods) ? 'Fits' : 'Never');
    if (verdict.kind !== 'Fits') return;
    expect(verdict.placement.map(({ length }) => length)).toEqual(sets.map(({ count }) => count));
    const left = [...room];
    for (const [i, name] of verdict.placement.flat().entries()) left[name] -= pods[i];
    expect(Math.min(...left)).toBeGreaterThanOrEqual(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

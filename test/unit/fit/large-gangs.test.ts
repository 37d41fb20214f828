/** The work that the largest gangs take, in the budget's own units. */
import { expect, test } from 'vitest';
import { WhatIf } from '../../../src/fit/engine/what-if.ts';
import { Budget, WORK_PER_MS } from '../../../src/fit/model/budget.ts';
import { describeVerdict } from '../../../src/fit/model/describe.ts';
import { cluster, gangOf, HOST, inSlices, shapeFor } from './gangs.ts';

const times = (length, set) => Array(length).fill(set);
const decision = () => new Budget(2000 * WORK_PER_MS, 4 * WORK_PER_MS);
const thousand = cluster(1000, 64);
const large = cluster(2000, 64);

function workOf({ ledger }, ask) {
  const budget = new Budget(Infinity);
  return { answer: ledger.within(budget, ask), ms: budget.spent / WORK_PER_MS };
}

test('pod sets that avoid each other and outnumber the CPUs are refused in milliseconds', () => {
  const { answer, ms } = workOf(thousand, () => thousand.check(gangOf(times(8, { count: 8100, rule: 'apart' }))));
  expect(describeVerdict(answer)).toBe(
    '0/1000 nodes fit pod set "s7": 7 InterPodAffinity (its anti-affinity by kubernetes.io/hostname), 993 NodeResourcesFit (insufficient cpu); there is room for only 7104 of its 8100 pods; waiting for other pods to leave cannot help',
  );
  expect(ms).toBeLessThan(10);
});

test('with as many pods as CPUs, each of them gets its own nodes', () => {
  const { answer, ms } = workOf(thousand, () => thousand.place(gangOf(times(8, { count: 8000, rule: 'apart' }))));
  expect(answer.map((nodes) => [nodes.length, new Set(nodes).size])).toEqual(times(8, [8000, 125]));
  expect(new Set(answer.flat()).size).toBe(1000);
  expect(ms).toBeLessThan(10);
});

test('on full nodes a refusal does not depend on how many pods its rules are about', () => {
  const refusal = (set) => {
    const engine = cluster(200, 64);
    for (const { name } of engine.ledger.nodes) engine.ledger.add({ node: name, shape: shapeFor({ set, cpu: 64 }) });
    const ask = () => engine.place(gangOf([{ count: 2, rule: 'alone' }]));
    expect(describeVerdict(engine.check(gangOf([{ count: 2, rule: 'alone' }])))).toBe(
      '0/200 nodes fit pod set "s0": 200 NodeResourcesFit (insufficient cpu)',
    );
    return workOf(engine, ask).ms;
  };
  expect(refusal('s0')).toBe(refusal('other'));
  expect(refusal('s0')).toBeLessThan(0.02);
});

test.each([
  ['spread over nodes', [{ count: 100_000, rule: 'hostSpread' }]],
  ['spread over zones', [{ count: 100_000, rule: 'zoneSpread' }]],
  ['spread over both', [{ count: 100_000, rule: 'bothSpreads' }]],
  ['in pod sets that each keep to a zone', times(18, { count: 5000, rule: 'together' })],
  ['in slices, and apart', times(18, { count: 5500, rule: 'apart', topology: 'sliced' })],
  ['spread, though they prefer a rack', times(18, { count: 5500, rule: 'hostSpread', topology: 'preferred' })],
])(
  'the most pods, %s, are placed in short slices while others take the fullest nodes',
  (_, sets) => {
    const others = [];
    const admitOther = () => {
      const shape = shapeFor({});
      others.push({ node: large.place([{ name: 'other', count: 1, shape }])[0][0], shape });
      large.ledger.add(others.at(-1));
    };
    try {
      const { answer, slices } = inSlices(large, decision(), () => large.place(gangOf(sets)), admitOther);
      expect(answer.map(({ length }) => length)).toEqual(sets.map(({ count }) => count));
      const byNode = Map.groupBy([...answer.flat(), ...others.map(({ node }) => node)], (node) => node);
      expect(Math.max(...byNode.values().map(({ length }) => length))).toBeLessThanOrEqual(64);
      expect(slices.length).toBeGreaterThan(1);
      expect(Math.max(...slices) / WORK_PER_MS).toBeLessThan(45);
    } finally {
      for (const other of others) large.ledger.remove(other);
    }
  },
  60_000,
);

test('pods that are dealt to the zones in turn end up even, on as few nodes as will do', () => {
  const [nodes] = thousand.place(gangOf([{ count: 1024, rule: 'zoneSpread' }]));
  const byLabel = (key) => Map.groupBy(nodes, (name) => thousand.ledger.node(name).labels[key]);
  expect([...byLabel('zone').values()].map(({ length }) => length)).toEqual(times(4, 256));
  expect(byLabel(HOST).size).toBe(16);
});

test('a what-if spares hundreds of victims for the work of a few searches', () => {
  const engine = cluster(500, 64);
  const shape = shapeFor({ cpu: 64 });
  const victims = engine.ledger.nodes.map(({ name }) => ({ node: name, shape }));
  for (const victim of victims) engine.ledger.add(victim);
  const whatIf = new WhatIf(engine, gangOf(times(4, { count: 50 * 64, rule: 'apart' })));
  whatIf.lift(victims);
  const search = workOf(engine, () => whatIf.fits());
  const mustGo = (victim) => {
    whatIf.restore([victim]);
    return !whatIf.fits() && whatIf.lift([victim]).length > 0;
  };
  const sparing = workOf(engine, () => victims.toReversed().filter(mustGo).length);
  expect([search.answer, sparing.answer]).toEqual([true, 200]);
  expect(sparing.ms).toBeLessThan(10 * search.ms);
});

import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { allotmentsOf, assignmentOf } from '../../../src/api/topology.ts';
import { Engine } from '../../../src/fit/engine/engine.ts';
import { shapeOf } from '../../../src/fit/model/shape.ts';
import { DomainAssignment } from '../../../src/fit/slots/domain-assignment.ts';
import { node, pod } from '../../harness/builders.ts';

const LEVELS = ['block', 'rack', 'kubernetes.io/hostname'];
const SEEDED = { seed: 7, numRuns: 400 };
const between = (min, max) => fc.integer({ min, max });

const nodes = fc.array(fc.record({ block: between(0, 1), rack: between(0, 1), cpu: between(1, 4) }), {
  minLength: 1,
  maxLength: 5,
});
const podSet = fc.record({
  count: between(1, 3),
  cpu: between(1, 3),
  mode: fc.constantFrom('required', 'required', 'preferred', undefined),
  depth: between(1, 3),
});

function scene(cluster, sets) {
  const engine = new Engine();
  for (const [i, { block, rack, cpu }] of cluster.entries())
    engine.ledger.setNode(node({ name: `n${i}`, cpu, labels: { block: `b${block}`, rack: `r${rack}` } }));
  const gang = sets.map(({ count, cpu, mode, depth, slices = [] }, i) => ({
    name: `s${i}`,
    count,
    shape: shapeOf('default', {}, pod({ cpu }).spec),
    topology: mode && { levels: LEVELS, mode, depth, slices },
  }));
  return { engine, gang };
}

/** `placement` has node numbers. */
function isValid(cluster, sets, placement) {
  const domain = (n, depth) => [cluster[n].block, cluster[n].rack, n].slice(0, depth).join();
  const together = (some, depth) => new Set(some.map((n) => domain(n, depth))).size <= 1;
  const used = cluster.map((_, n) =>
    sets.reduce((sum, { cpu }, i) => sum + cpu * placement[i].filter((m) => m === n).length, 0),
  );
  return (
    used.every((cpu, n) => cpu <= cluster[n].cpu) &&
    sets.every(({ count, mode, depth, slices = [] }, i) => {
      const sliced = ({ depth, size }) =>
        placement[i].every((_, r) => r % size > 0 || together(placement[i].slice(r, r + size), depth));
      return (
        placement[i].length === count && (mode !== 'required' || together(placement[i], depth)) && slices.every(sliced)
      );
    })
  );
}

function exists(cluster, sets, placement = sets.map(() => [])) {
  const open = sets.findIndex(({ count }, i) => placement[i].length < count);
  if (open < 0) return isValid(cluster, sets, placement);
  return cluster.some((_, n) => exists(cluster, sets, placement.with(open, [...placement[open], n])));
}

function agreesWithBruteForce(cluster, sets) {
  const { engine, gang } = scene(cluster, sets);
  const { kind, placement } = engine.check(gang);
  expect(kind).toBe(exists(cluster, sets) ? 'Fits' : 'Never');
  if (placement)
    expect(
      isValid(
        cluster,
        sets,
        placement.map((names) => names.map((name) => Number(name.slice(1)))),
      ),
    ).toBe(true);
  expect(engine.ledger.nodes.flatMap(({ occupants }) => [...occupants])).toEqual([]);
}

test('a gang is placed by topology exactly when it can be', async () => {
  const gang = fc
    .array(podSet, { minLength: 1, maxLength: 3 })
    .filter((sets) => sets.reduce((sum, { count }) => sum + count, 0) <= 5);
  await fc.assert(fc.property(nodes, gang, agreesWithBruteForce), SEEDED);
});

test('so is a pod set in slices, each of consecutive ranks', async () => {
  const sliced = fc
    .tuple(fc.constantFrom('required', 'preferred'), between(1, 2), between(2, 3), between(1, 2))
    .map(([mode, depth, sliceDepth, slices]) => [
      { count: 2 * slices, cpu: 1, mode, depth, slices: [{ depth: sliceDepth, size: 2 }] },
    ]);
  await fc.assert(fc.property(nodes, sliced, agreesWithBruteForce), SEEDED);
});

test('an assignment reads back as it was written', async () => {
  const value = fc.string({ unit: fc.constantFrom('a', 'b', '-'), maxLength: 4 });
  const allotments = fc.array(fc.record({ values: fc.tuple(value, value), count: between(1, 2) }));
  await fc.assert(
    fc.property(allotments, (given) => void expect(allotmentsOf(assignmentOf(['x', 'y'], given))).toEqual(given)),
    SEEDED,
  );
});

test.each([
  [{ index: '1', group: '0' }, undefined, 'a'],
  [{ index: '0', group: '1' }, undefined, 'b'],
  [{ index: '2', group: '1' }, '1', 'c'],
  [{ index: '2', group: '0' }, undefined, undefined],
  [{ index: '0', group: '1' }, '1', undefined],
  [{ index: 'x', group: '0' }, undefined, undefined],
  [{ index: '0' }, undefined, undefined],
])('labels %j with offset %s rank a pod into domain %s', (labels, offset, expected) => {
  const allotments = Object.entries({ a: 2, b: 1, c: 1 }).map(([value, count]) => ({ values: [value], count }));
  const seating = new DomainAssignment(['rack'], allotments, {
    podIndexLabel: 'index',
    subGroupIndexLabel: 'group',
    subGroupCount: 2,
  });
  const annotations = offset && { 'kueue.x-k8s.io/pod-index-offset': offset };
  expect(seating.forRankOf(pod({ labels, annotations }))?.values[0]).toBe(expected);
});

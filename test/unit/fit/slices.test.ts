/** A search that is stopped and taken up again, on a cluster that is quiet and on one that changes. */
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { WhatIf } from '../../../src/fit/engine/what-if.ts';
import { Budget, OutOfWork } from '../../../src/fit/model/budget.ts';
import { cluster, gangOf, inSlices, LEVELS, nodeAt, RULES, shapeFor, TOPOLOGIES } from './gangs.ts';

const RUNS = Number(process.env.BERTH_GANGS ?? 150);
const [NODES, CPUS, PER_RACK] = [16, 8, 2];
const between = (min, max) => fc.integer({ min, max });

/** All work counts many times over, so that the search for a small gang takes many slices. */
class Dear extends Budget {
  override count(work) {
    super.count(150 * work);
  }
}
const sliced = () => new Dear(1e10, 1);

// Two constraints at once may need an order of binding that `canBind` below does not find.
const rule = fc.constantFrom(...Object.keys(RULES).filter((name) => name !== 'bothSpreads'));
const occupant = fc.record({
  at: fc.nat(NODES - 1),
  cpu: between(1, 4),
  set: fc.constantFrom(undefined, undefined, 's0', 's1'),
  rule: fc.constantFrom('none', 'none', 'apart', 'port'),
  priority: fc.constantFrom(0, 0, 0, -1),
});
const podSet = fc.record({
  count: between(1, 14),
  cpu: between(1, 3),
  rule,
  topology: fc.constantFrom('none', 'none', ...Object.keys(TOPOLOGIES)),
});
const scenario = fc.noBias(
  fc.record({ bound: fc.array(occupant, { maxLength: 12 }), sets: fc.array(podSet, { minLength: 1, maxLength: 3 }) }),
);

const nameAt = (index) => nodeAt(index, NODES, CPUS, PER_RACK).metadata.name;

function occupy(engine, { at, ...rest }) {
  const set = rest.set ?? (rest.rule === 'apart' ? 'other' : undefined);
  const added = { node: nameAt(at), shape: shapeFor({ ...rest, set }), placeholder: rest.priority < 0 };
  engine.ledger.add(added);
  return added;
}

function sceneOf({ bound }) {
  const engine = cluster(NODES, CPUS, PER_RACK);
  return { engine, occupants: bound.map((each) => occupy(engine, each)) };
}

function stateOf({ ledger }) {
  const free = (room) => ['cpu', 'pods'].map((resource) => room.column(resource).join());
  return [
    free(ledger.room),
    free(ledger.floor),
    ledger.nodes.map(({ occupants }) => occupants.size),
    ledger.placeholders.size,
  ];
}

/** Binds the pods one at a time, each as soon as its node takes it. */
function canBind(engine, gang, placement) {
  const pods = gang.flatMap(({ shape }, set) => placement[set].map((node) => ({ node, shape })));
  const bound = new Set();
  for (let before = -1; bound.size > before; ) {
    before = bound.size;
    for (const pod of pods) {
      if (bound.has(pod) || !engine.takes(pod.node, pod.shape)) continue;
      engine.ledger.add(pod);
      bound.add(pod);
    }
  }
  for (const pod of bound) engine.ledger.remove(pod);
  return bound.size === gang.reduce((sum, { count }) => sum + count, 0);
}

function keepsTopology({ ledger }, { topology }, nodes) {
  const isTogether = (some, depth) =>
    new Set(
      some.map((name) =>
        LEVELS.slice(0, depth)
          .map((level) => ledger.node(name).labels[level])
          .join(),
      ),
    ).size === 1;
  return (
    (topology?.mode !== 'required' || isTogether(nodes, topology.depth)) &&
    (topology?.slices ?? []).every(({ depth, size }) =>
      nodes.every((_, rank) => rank % size > 0 || isTogether(nodes.slice(rank, rank + size), depth)),
    )
  );
}

test('on a quiet cluster the slices end as one search does, and each leaves the ledger as it was', async () => {
  const kinds = [];
  const property = fc.property(scenario, (given) => {
    const { engine } = sceneOf(given);
    const before = stateOf(engine);
    const ask = () => engine.check(gangOf(given.sets));
    const { answer, slices } = inSlices(engine, sliced(), ask, () => expect(stateOf(engine)).toEqual(before));
    expect(answer).toEqual(ask());
    if (slices.length > 2) kinds.push(answer.kind);
  });
  await fc.assert(property, { seed: 1, numRuns: RUNS });
  expect(new Set(kinds)).toEqual(new Set(['Fits', 'NotNow', 'Never']));
  expect(kinds.length).toBeGreaterThan(RUNS / 2);
}, 600_000);

test('whatever happens between the slices, the placement is valid when it is returned', async () => {
  const change = fc.record({
    kind: fc.constantFrom('come', 'come', 'come', 'go', 'delete', 'add', 'move', 'cordon'),
    occupant,
  });
  let resumed = 0;
  const property = fc.property(
    scenario,
    fc.noBias(fc.array(change, { minLength: 6, maxLength: 12 })),
    (given, changes) => {
      const { engine, occupants } = sceneOf(given);
      const { ledger } = engine;
      const happen = ({ kind, occupant: each }, slice) => {
        if (kind === 'come') occupants.push(occupy(engine, each));
        if (kind === 'go' && occupants.length > 0) ledger.remove(occupants.shift());
        if (kind === 'delete') ledger.deleteNode(nameAt(each.at));
        if (kind === 'add') ledger.setNode(nodeAt(NODES + slice, NODES, CPUS, PER_RACK));
        if (kind === 'cordon')
          ledger.setNode({ ...nodeAt(each.at, NODES, CPUS, PER_RACK), spec: { unschedulable: true } });
        if (kind === 'move') ledger.setNode(nodeAt(each.at, NODES / 2, CPUS, PER_RACK + 1));
      };
      const ask = () => engine.check(gangOf(given.sets));
      const { answer, slices } = inSlices(
        engine,
        sliced(),
        ask,
        (slice) => changes[slice - 1] && happen(changes[slice - 1], slice),
      );
      if (answer.kind !== 'Fits') return;
      const gang = gangOf(given.sets);
      expect(canBind(engine, gang, answer.placement)).toBe(true);
      expect(gang.map((set, index) => keepsTopology(engine, set, answer.placement[index]))).not.toContain(false);
      if (slices.length > 1) resumed++;
    },
  );
  await fc.assert(property, { seed: 2, numRuns: RUNS });
  expect(resumed).toBeGreaterThan(RUNS / 4);
}, 600_000);

test('a budget that ends at any point leaves the ledger as it was', async () => {
  let throws = 0;
  const property = fc.property(scenario, fc.noBias(fc.nat(99)), (given, percent) => {
    const { engine, occupants } = sceneOf(given);
    const gang = gangOf(given.sets);
    const ask = () => {
      const placement = engine.placeMost(gang);
      engine.takesAll(gang.flatMap(({ shape }, set) => placement[set].map((node) => ({ node, shape }))));
      const whatIf = new WhatIf(engine, gang);
      try {
        whatIf.lift(occupants);
        whatIf.fits();
      } finally {
        whatIf.close();
      }
      engine.check(gang);
    };
    const [before, whole] = [stateOf(engine), new Dear(Infinity)];
    engine.ledger.within(whole, ask);
    try {
      engine.ledger.within(new Dear((whole.spent * percent) / 100), ask);
    } catch (error) {
      expect(error).toBeInstanceOf(OutOfWork);
      throws++;
    }
    expect(stateOf(engine)).toEqual(before);
  });
  await fc.assert(property, { seed: 3, numRuns: RUNS / 3 });
  expect(throws).toBeGreaterThan(RUNS / 6);
}, 600_000);

test('a placement that a what-if says still stands can be bound', async () => {
  let [stood, fell] = [0, 0];
  const property = fc.property(scenario, (given) => {
    const { engine, occupants } = sceneOf(given);
    const gang = gangOf(given.sets);
    const whatIf = new WhatIf(engine, gang);
    whatIf.lift(occupants);
    if (whatIf.isCheap || !whatIf.fits()) return;
    const placement = gang.map((_, set) => [...whatIf.load].flatMap(([node, pods]) => Array(pods[set]).fill(node)));
    for (const each of occupants) {
      whatIf.restore([each]);
      if (whatIf.stands()) {
        expect(canBind(engine, gang, placement)).toBe(true);
        stood++;
      } else {
        whatIf.lift([each]);
        fell++;
      }
    }
  });
  await fc.assert(property, { seed: 4, numRuns: RUNS / 2 });
  expect(Math.min(stood, fell)).toBeGreaterThan(RUNS / 5);
}, 600_000);

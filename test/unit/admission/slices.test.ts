/** A decision that is carried on over many slices. */
import { expect, test } from 'vitest';
import { assess } from '../../../src/admission/flavors/assessment.ts';
import { Budget, OutOfWork } from '../../../src/fit/model/budget.ts';
import { flavor, node, pod, workload } from '../../harness/builders.ts';
import { auditRebuild } from '../../model/audit.ts';
import { build, contest, forWorlds, play, scenario } from '../../model/scenarios.ts';
import { World } from '../../model/world.ts';

/** Assesses a class in the shortest slices that there can be. `between` runs before each but the first. */
function inSlices(world, eqClass, between = (_slice) => {}, budget = new Budget(1e12, 1)) {
  const { state, now } = world;
  for (;;) {
    state.pendingReservations.enable();
    try {
      const result = state.within(budget, () => assess(state, eqClass.head.localQueue.queue, eqClass, now));
      return { slices: budget.slice + 1, outcome: outcomeOf(result) };
    } catch (error) {
      if (!(error instanceof OutOfWork) || budget.slice > 100_000) throw error;
    } finally {
      state.pendingReservations.disable();
    }
    budget.resume();
    between(budget.slice);
  }
}

function outcomeOf({ wait, attempt, assignment }) {
  if (wait) return { why: wait.message };
  return {
    counts: attempt.podSets.map(({ count }) => count),
    flavors: assignment.choices.map(({ flavor }) => flavor.metadata.name),
    victims: assignment.victims?.map(({ info }) => info.workload.metadata.name).sort(),
  };
}

const classOf = (world, name) => world.state.workloads.get(`default/${name}`).eqClass;

test.each([
  ['mixed', scenario, 40],
  ['contended', contest, 20],
])(
  'in %s worlds, slicing changes no answer and leaves nothing behind',
  async (_, worlds, runs) => {
    let slicedPreemptions = 0;
    await forWorlds(worlds, runs, (given) => {
      const world = build(given);
      for (const [index, event] of given.events.entries()) {
        if (event.do !== 'look') play(world, event, index, given.queues.length);
        const eqClass = event.do === 'submit' && classOf(world, `w${index}`);
        if (eqClass) {
          const { slices, outcome } = inSlices(world, eqClass);
          expect(outcome).toEqual(inSlices(world, eqClass, undefined, new Budget(Infinity)).outcome);
          if (slices > 1 && outcome.victims?.length) slicedPreemptions++;
        }
        world.settle();
      }
      auditRebuild(world);
    });
    expect(slicedPreemptions).toBeGreaterThan(10);
  },
  600_000,
);

/** Eight jobs of one CPU fill two nodes, and a preemptor needs six CPUs. */
function preempting() {
  const world = new World().nodes(2, { cpu: 4 }).queue({ cpu: 8, preemption: { withinClusterQueue: 'LowerPriority' } });
  for (let i = 0; i < 8; i++) world.submit(`low-${i}`, { cpu: 1 });
  return world.put(workload({ name: 'high', priority: 9, podSets: [{ cpu: 1, count: 4 }, { cpu: 2 }] }));
}

function atEachSlice(make, name, change, check) {
  const quiet = make();
  const { slices } = inSlices(quiet, classOf(quiet, name));
  expect(slices).toBeGreaterThan(3);
  for (let at = 1; at < slices; at++) {
    const world = make();
    check(inSlices(world, classOf(world, name), (slice) => slice === at && change(world)).outcome);
  }
}

test('a Workload that has ended, or has risen above the preemptor, is no victim, whenever that happens', () => {
  const change = (world) => {
    const risen = world.workload('low-7');
    world.remove('Workload', 'default/low-6').put({ ...risen, spec: { ...risen.spec, priority: 99 } });
  };
  let found = 0;
  atEachSlice(preempting, 'high', change, ({ victims = [] }) => {
    expect(victims.filter((name) => ['low-6', 'low-7'].includes(name))).toEqual([]);
    found += Number(victims.length > 0);
  });
  // After a late change the answer is a refusal, which the scheduler knows to be stale.
  expect(found).toBeGreaterThan(0);
});

test('nobody is evicted for a preemptor that has lost a node meanwhile', () => {
  const change = (world) => world.put(node({ name: 'node-0', cpu: 4, unschedulable: true }));
  atEachSlice(preempting, 'high', change, ({ victims }) => expect(victims).toBeUndefined());
});

test('the size and the flavor that an early slice found are not taken once their room is gone', () => {
  const make = () =>
    new World()
      .put(flavor({ name: 'a', nodeLabels: { pool: 'a' } }), flavor({ name: 'b', nodeLabels: { pool: 'b' } }))
      .put(node({ name: 'a', cpu: 8, labels: { pool: 'a' } }), node({ name: 'b', cpu: 3, labels: { pool: 'b' } }))
      .queue({
        flavors: [
          { name: 'a', cpu: 99 },
          { name: 'b', cpu: 99 },
        ],
      })
      .put(workload({ name: 'w', cpu: 1, count: 30, minCount: 1 }));
  const change = (world) => world.put(pod({ name: 'stray', node: 'a', cpu: 8 }));
  atEachSlice(make, 'w', change, ({ flavors, counts }) => {
    expect(flavors).toEqual(['b']);
    expect(counts[0]).toBeLessThanOrEqual(3);
  });
});

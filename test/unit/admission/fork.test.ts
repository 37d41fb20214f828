import { expect, test } from 'vitest';
import { Core } from '../../../src/admission/index.ts';
import { workload } from '../../harness/builders.ts';
import { build, contest, forWorlds, play, scenario } from '../../model/scenarios.ts';
import { World } from '../../model/world.ts';

const outcomeOf = (world) => ({
  admissions: world.running.map((name) => [name, world.assignments(name)]),
  nodes: world
    .all('Pod')
    .map(({ metadata, spec }) => `${metadata.name} ${spec.nodeName}`)
    .sort(),
  evictions: world.evictions.toSorted(),
  kept: [...world.state.pendingReservations.all].map(({ kind, eqClass }) => `${kind} ${eqClass.head.key}`).sort(),
});

test.each([
  ['mixed', scenario, 40],
  ['contended', contest, 20],
])(
  'a fork of a core at rest decides as its parent does, in %s worlds',
  async (_, worlds, runs) => {
    const kinds = new Set();
    await forWorlds(worlds, runs, (given) => {
      const [parent, fork] = [build(given), build(given)];
      for (const [index, event] of given.events.entries()) {
        if (event.do === 'look') continue;
        for (const world of [parent, fork]) {
          play(world, event, index, given.queues.length);
          world.settle();
        }
        expect(outcomeOf(fork)).toEqual(outcomeOf(parent));
        for (const { kind } of parent.state.pendingReservations.all) kinds.add(kind);
        fork.fork().settle();
      }
    });
    expect(kinds).toContain('nomination');
  },
  600_000,
);

test('a fork knows the admissions and evictions that have yet to be written', () => {
  const world = new World().nodes(1, { cpu: 4 }).queue({ cpu: 4, preemption: { withinClusterQueue: 'LowerPriority' } });
  world
    .submit('low', { cpu: 2 })
    .put(workload({ name: 'early', cpu: 1, priority: 9 }), workload({ name: 'high', cpu: 3, priority: 5 }));
  world.decide().fork();
  expect(world.core.factsOf('default/early').reservation.assumed).toBeDefined();
  expect(world.core.factsOf('default/low').eviction.reason).toBe('Preempted');
  expect(world.submit('thief', { cpu: 1, priority: 1 }).running).toEqual(['early', 'high']);
  expect(world.evictions).toEqual(['low']);
});

test('what happens to a fork leaves its parent and the snapshot as they were', () => {
  const world = new World()
    .nodes(1, { cpu: 4 })
    .queue({ cpu: 4 })
    .submit('first', { cpu: 3 })
    .submit('second', { cpu: 3 });
  const snapshot = world.core.snapshot();
  const copy = structuredClone(snapshot);
  const fork = Core.from(snapshot);
  fork.apply({ kind: 'Pod', key: 'default/first-main-0', object: undefined }, world.now);
  fork.apply({ kind: 'Workload', key: 'default/first', object: undefined }, world.now);
  expect([...fork.decide(world.now)].filter(Boolean)).toEqual([{ kind: 'admitted', workload: 'default/second' }]);
  expect(snapshot).toEqual(copy);
  expect(world.core.snapshot()).toEqual(copy);
  expect(world.settle().running).toEqual(['first']);
});

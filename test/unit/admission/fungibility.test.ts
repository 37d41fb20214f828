import { describe, expect, test } from 'vitest';
import { flavor, node } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const NAMES = ['one', 'two'];
const preemption = { withinClusterQueue: 'LowerPriority', reclaimWithinCohort: 'Any' };

/** How a flavor can meet a request of 2 CPUs: the quota of the queue and of a lender, and who already uses it. */
const WAYS = {
  fits: { own: 2, lent: 0 },
  borrows: { own: 0, lent: 2 },
  preempts: { own: 2, lent: 0, user: 'main' },
  reclaims: { own: 2, lent: 0, user: 'lender' },
  'has no victims': { own: 2, lent: 0, user: 'main', priority: 99 },
  'is too small': { own: 1, lent: 0 },
};

function pools() {
  const world = new World();
  for (const name of NAMES) {
    world.put(flavor({ name, nodeLabels: { pool: name } }), node({ name, labels: { pool: name } }));
  }
  return world;
}

function choose(ways, flavorFungibility) {
  const flavors = (key) => NAMES.map((name, i) => ({ name, cpu: WAYS[ways[i]][key] }));
  const world = pools()
    .queue({ name: 'main', cohort: 'c', flavors: flavors('own'), preemption, spec: { flavorFungibility } })
    .queue({ name: 'lender', cohort: 'c', flavors: flavors('lent') });
  for (const [i, pool] of NAMES.entries()) {
    const { user, priority } = WAYS[ways[i]];
    if (user) world.submit(`in-${pool}`, { queue: user, cpu: 2, priority, nodeSelector: { pool } });
  }
  world.submit('w', { cpu: 2, priority: 10 });
  return { flavor: world.assignments('w')[0]?.flavors.cpu, evictions: world.evictions };
}

const BOTH = { whenCanBorrow: 'TryNextFlavor', whenCanPreempt: 'TryNextFlavor' };

describe('flavor fungibility', () => {
  test.each([
    ['fits', 'fits', {}, 'one', []],
    ['is too small', 'fits', {}, 'two', []],
    ['borrows', 'fits', {}, 'one', []],
    ['borrows', 'fits', BOTH, 'two', []],
    ['borrows', 'borrows', BOTH, 'one', []],
    ['borrows', 'is too small', BOTH, 'one', []],
    ['preempts', 'fits', {}, 'two', []],
    ['preempts', 'borrows', {}, 'two', []],
    ['preempts', 'fits', { whenCanPreempt: 'MayStopSearch' }, 'one', ['in-one']],
    ['has no victims', 'fits', { whenCanPreempt: 'MayStopSearch' }, 'two', []],
    ['has no victims', 'preempts', {}, 'two', ['in-two']],
    ['preempts', 'preempts', {}, 'one', ['in-one']],
    ['preempts', 'reclaims', {}, 'two', ['in-two']],
    ['preempts', 'borrows', BOTH, 'two', []],
    ['preempts', 'borrows', { ...BOTH, preference: 'BorrowingOverPreemption' }, 'two', []],
    ['borrows', 'preempts', { ...BOTH, preference: 'PreemptionOverBorrowing' }, 'two', ['in-two']],
    ['has no victims', 'borrows', { ...BOTH, preference: 'PreemptionOverBorrowing' }, 'two', []],
    ['has no victims', 'is too small', {}, undefined, []],
  ])('where one %s and two %s, %j chooses %s', (first, second, fungibility, chosen, evictions) => {
    expect(choose([first, second], fungibility)).toEqual({ flavor: chosen, evictions });
  });

  test('a flavor without nodes does not hide one that works', () => {
    const world = pools().put(node({ name: 'two', labels: { pool: 'two' }, unschedulable: true }));
    world.queue({ name: 'main', flavors: NAMES.map((name) => ({ name, cpu: 1 })), preemption });
    world.submit('low', { cpu: 1 }).submit('high', { cpu: 1, priority: 10 });
    expect(world.assignments('high')[0].flavors).toEqual({ cpu: 'one' });
    expect(world.evictions).toEqual(['low']);
  });

  test('a flavor with room beats preempting for room', () => {
    const world = pools().queue({ name: 'main', flavors: NAMES.map((name) => ({ name, cpu: 99 })), preemption });
    world.submit('low', { cpu: 8 }).submit('high', { cpu: 8, priority: 10 });
    expect(world.assignments('high')[0].flavors).toEqual({ cpu: 'two' });
    expect(world.evictions).toEqual([]);
  });
});

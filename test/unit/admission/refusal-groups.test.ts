import { expect, test } from 'vitest';
import { node, pod, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

/** A hundred queues, each with one job that waits for the same full node. The later the queue, the higher its priority. */
function waitingAlike(options = {}) {
  const world = new World().put(node({ name: 'n', cpu: 8 }), pod({ name: 'full', node: 'n', cpu: 8 }));
  for (let i = 0; i < 100; i++)
    world
      .queue({ name: `q${i}`, cpu: 99, ...options })
      .put(workload({ name: `w${i}`, queue: `q${i}`, cpu: 1, priority: i }));
  world.settle().decisions.length = 0;
  return world;
}

test('freed room goes to the front of a large refusal group, and the rest are left asleep', () => {
  const world = waitingAlike().remove('Pod', 'default/full').settle();
  expect(world.running).toEqual(['w92', 'w93', 'w94', 'w95', 'w96', 'w97', 'w98', 'w99']);
  expect(world.decisions.length).toBeLessThan(20);
  expect(world.finish('w99').running).toContain('w91');
});

test('room enough for a whole refusal group wakes all of it', () => {
  expect(
    waitingAlike()
      .put(node({ name: 'large', cpu: 100 }))
      .settle().running,
  ).toHaveLength(100);
});

test('members stuck behind StrictFIFO heads do not keep the room from the rest', () => {
  const world = waitingAlike({ strategy: 'StrictFIFO', cpu: 4 });
  for (let i = 80; i < 100; i++) world.put(workload({ name: `head${i}`, queue: `q${i}`, cpu: 5, priority: 1000 }));
  expect(world.settle().remove('Pod', 'default/full').settle().running).toEqual([
    'w72',
    'w73',
    'w74',
    'w75',
    'w76',
    'w77',
    'w78',
    'w79',
  ]);
});

test('a preemptor at the back of a large refusal group still gets its chance', () => {
  const world = new World().put(node({ name: 'n', cpu: 8 }), pod({ name: 'half', node: 'n', cpu: 4 }));
  for (let i = 0; i < 100; i++)
    world.queue({ name: `q${i}`, cpu: 99, preemption: { withinClusterQueue: 'LowerPriority' } });
  world.submit('low', { queue: 'q0', cpu: 4, priority: -1 });
  for (let i = 0; i < 100; i++) world.put(workload({ name: `w${i}`, queue: `q${i}`, cpu: 8, priority: i }));
  expect(world.settle().remove('Pod', 'default/half').settle().wait(1).running).toEqual(['w0']);
});

test('a new leader finds room again for gangs that have no pods yet', () => {
  const world = new World().put(node({ name: 'a', cpu: 3 }), node({ name: 'b', cpu: 4 })).queue({ cpu: 99 });
  world
    .put(workload({ name: 'x', cpu: 2 }), workload({ name: 'y', cpu: 2 }), workload({ name: 'z', cpu: 3, priority: 1 }))
    .decide();
  for (const key of world.unreconciled) world.reconcile(key);
  expect(world.restart().settle().running).toEqual(['x', 'y', 'z']);
  expect(world.evictions).toEqual([]);
});

test.each([
  [
    'distinct resources',
    { resources: Object.fromEntries(Array.from({ length: 129 }, (_, i) => [`example.com/r${i}`, 1])) },
  ],
  [
    'topology spread constraints',
    {
      podSpec: {
        topologySpreadConstraints: Array(33).fill({ topologyKey: 'k', maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }),
      },
    },
  ],
])('a pod with too many %s is refused by name', (what, options) => {
  expect(new World().nodes(1, {}).queue({ cpu: 9 }).submit('odd', options).why('odd')).toMatch(
    new RegExp(`more than the limit of \\d+ ${what}`),
  );
});

test('a queue that has stopped borrowing moves up in a large refusal group', () => {
  const world = waitingAlike().put(
    node({ name: 'other', cpu: 1, labels: { pool: 'other' }, taints: [{ key: 'k', effect: 'NoSchedule' }] }),
  );
  world.queue({ name: 'lender', cohort: 'c', cpu: 9 }).queue({ name: 'owner', cohort: 'c', cpu: 1 });
  world.submit('first', { queue: 'owner', cpu: 1, tolerations: [{ operator: 'Exists' }] });
  world.submit('second', { queue: 'owner', cpu: 1, priority: 1000 }).finish('first');
  expect(world.remove('Pod', 'default/full').settle().running).toContain('second');
});

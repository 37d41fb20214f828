import { describe, expect, test } from 'vitest';
import { World } from '../../model/world.ts';

const AFTER = 60;
const EXPIRY = 600;
const ON_HOLD = 'on hold for a Workload that has waited longer';

const limited = (seconds) => ({ spec: { maximumExecutionTimeSeconds: seconds } });
const on = (index) => ({ nodeSelector: { 'kubernetes.io/hostname': `node-${index}` } });
const holders = (world) =>
  [...world.state.pendingReservations.holds.values()].map(({ eqClass }) => eqClass.head.workload.metadata.name);

/** Two nodes, each half taken, and a Workload that needs both whole. */
function starved(blocker = {}, quota = 99) {
  return new World({ holdAfterMs: AFTER * 1000, holdExpiryMs: EXPIRY * 1000 })
    .nodes(2, { cpu: 4 })
    .queue({ name: 'main', cpu: quota })
    .submit('left', { cpu: 2, ...on(0), ...blocker })
    .submit('right', { cpu: 2, ...on(1), ...blocker })
    .submit('big', { cpu: 4, pods: 2 });
}

describe('a hold', () => {
  test('begins only after the wait', () => {
    const world = starved().wait(AFTER - 2);
    expect(world.submit('early', { cpu: 1 }).running).toContain('early');
    expect(holders(world)).toEqual([]);
    expect(holders(world.wait(1))).toEqual(['big']);
  });

  test('keeps nodes as they drain, and those who wait are told', () => {
    const world = starved().wait(AFTER).submit('small', { cpu: 1 }).finish('left');
    expect(world.running).toEqual(['right']);
    expect(world.why('small')).toContain(ON_HOLD);
    expect(world.why('small', 'NodesFit')).toContain(ON_HOLD);
    expect(world.finish('right').running).toEqual(['big']);
    expect(world.why('small')).not.toContain(ON_HOLD);
    expect(world.evictions).toEqual([]);
  });

  test('ends the starvation by a stream of small jobs', () => {
    const world = starved();
    const stream = ['left', 'right'];
    const rounds = (count) => {
      for (let i = 0; i < count; i++) {
        stream.push(`small-${world.now}`);
        world.submit(stream.at(-1), { cpu: 2 }).finish(stream.shift()).wait(9);
      }
    };
    rounds(5);
    expect(world.running).not.toContain('big');
    rounds(3);
    expect(world.running).toEqual(['big']);
  });

  test('applies to other queues too', () => {
    const world = starved().wait(AFTER).queue({ name: 'other', cpu: 9 }).submit('small', { queue: 'other', cpu: 1 });
    expect(world.why('small')).toContain(ON_HOLD);
  });

  test('leaves the nodes that it does not need', () => {
    const world = starved().wait(AFTER).nodes(1, { name: 'little', cpu: 2 });
    expect(world.submit('small', { cpu: 2 }).podsOf('small')[0].spec.nodeName).toBe('little-0');
  });

  test('takes the nodes that will drain soonest', () => {
    const world = starved(limited(300)).finish('big').nodes(3, { cpu: 4 });
    world
      .submit('endless', { cpu: 1, ...on(2) })
      .submit('big', { cpu: 4, pods: 2 })
      .wait(AFTER);
    expect(world.decisions.findLast(({ kind }) => kind === 'holds').nodes.toSorted()).toEqual(['node-0', 'node-1']);
  });

  test('does not hold up a higher priority', () => {
    expect(starved().wait(AFTER).submit('urgent', { cpu: 1, priority: 1 }).running).toContain('urgent');
  });

  test('is not for a Workload that lacks quota, or that can never fit', () => {
    expect(holders(starved({}, 8).wait(AFTER))).toEqual([]);
    expect(holders(starved().finish('big').submit('huge', { cpu: 5 }).wait(AFTER))).toEqual([]);
  });

  test('goes to the first in line of each queue', () => {
    const world = starved().finish('big').submit('first', { cpu: 4 }).submit('second', { cpu: 3 }).wait(AFTER);
    expect(holders(world)).toEqual(['first']);
    world.queue({ name: 'other', cpu: 9 }).submit('third', { queue: 'other', cpu: 4 }).wait(AFTER);
    expect(holders(world)).toEqual(['first', 'third']);
  });

  test('passes to the next in line when the holder is deleted', () => {
    const world = starved().submit('next', { cpu: 3, pods: 2 }).wait(AFTER);
    expect(holders(world.finish('big'))).toEqual(['next']);
  });

  test('ends with its holder', () => {
    expect(starved().wait(AFTER).submit('small', { cpu: 1 }).finish('big').running).toContain('small');
  });

  test('ends when the loss of a node makes the holder impossible', () => {
    const world = starved().wait(AFTER).submit('small', { cpu: 1 });
    expect(world.finish('right').remove('Node', 'node-1').settle().running).toEqual(['left', 'small']);
  });

  test('is taken up again at once after a restart', () => {
    const world = starved().wait(AFTER).submit('small', { cpu: 1 }).restart().settle();
    expect(holders(world)).toEqual(['big']);
    expect(world.running).toEqual(['left', 'right']);
  });

  test('expires without progress, and cools down for as long', () => {
    const world = starved().wait(AFTER).submit('small', { cpu: 1 });
    expect(world.wait(EXPIRY - 2).running).not.toContain('small');
    expect(world.wait(1).running).toContain('small');
    expect(holders(world.wait(EXPIRY - 1))).toEqual([]);
    expect(holders(world.wait(1))).toEqual(['big']);
  });

  test('lasts longer each time that a blocker leaves', () => {
    const world = starved()
      .wait(AFTER)
      .wait(EXPIRY - 1)
      .finish('left');
    expect(holders(world.wait(EXPIRY - 1))).toEqual(['big']);
    expect(holders(world.wait(1))).toEqual([]);
  });
});

describe('backfill', () => {
  test.each([
    ['a limit that ends in time', limited(200), true],
    ['a pod deadline that ends in time', { podSpec: { activeDeadlineSeconds: 200 } }, true],
    ["its job's deadline ending in time", { annotations: { 'berth.dev/time-limit-seconds': '200' } }, true],
    ["its job's deadline ending too late", { annotations: { 'berth.dev/time-limit-seconds': '280' } }, false],
    ['a limit that ends too late', limited(280), false],
    ['no limit', {}, false],
  ])('a Workload with %s', (_, options, runs) => {
    const world = starved(limited(300))
      .wait(AFTER)
      .submit('small', { cpu: 1, ...options });
    expect(world.running.includes('small')).toBe(runs);
  });

  test('takes a blocker without a limit to last until the hold expires', () => {
    const world = starved()
      .wait(AFTER)
      .submit('long', { cpu: 1, ...limited(EXPIRY + 1) });
    expect(world.submit('short', { cpu: 1, ...limited(EXPIRY - 10) }).running).toEqual(['left', 'right', 'short']);
  });

  test.each([
    [3000, 300, false],
    [300, 3000, true],
  ])('follows a limit of its blockers that is edited from %d s to %d s', (old, edited, runs) => {
    const world = starved(limited(old)).wait(AFTER);
    if (runs) world.submit('small', { cpu: 1, ...limited(1000) });
    for (const name of ['left', 'right']) {
      const blocker = world.workload(name);
      world.put({ ...blocker, spec: { ...blocker.spec, ...limited(edited).spec } }).settle();
    }
    if (!runs) world.submit('small', { cpu: 1, ...limited(1000) });
    expect(world.running.includes('small')).toBe(runs);
  });

  test('does not cost the holder its hold', () => {
    const world = starved(limited(300))
      .wait(AFTER)
      .submit('short', { cpu: 1, ...limited(100) });
    world.submit('endless', { cpu: 1 }).finish('left').finish('short');
    expect(world.finish('right').running).toEqual(['big']);
  });
});

test.each([
  ['with time limits', { maximumExecutionTimeSeconds: 4 * 3600 }],
  ['without', {}],
])('a big job gets its turn among three-hour jobs %s', (_, spec) => {
  const world = new World().nodes(2, { cpu: 8 }).queue({ cpu: 99 }).submit('s0', { cpu: 8, spec }).wait(5400);
  world.submit('s1', { cpu: 8, spec }).submit('big', { pods: 2, cpu: 8 });
  const age = (name) => world.now - world.state.workloads.get(`default/${name}`).reservation.reservedAt;
  for (let step = 2; step < 72 && !world.running.includes('big'); step++) {
    world.wait(600).submit(`s${step}`, { cpu: 8, spec });
    for (const name of world.running) if (age(name) >= 3 * 3_600_000) world.finish(name);
  }
  expect(world.running).toEqual(['big']);
});

test("a borrower's hold does not keep an owner from its own quota", () => {
  const world = new World()
    .nodes(2, { cpu: 4 })
    .queue({ name: 'a', cohort: 'c', cpu: 0 })
    .queue({ name: 'b', cohort: 'c', cpu: 16 });
  world.submit('first', { queue: 'b', cpu: 1 }).submit('big', { queue: 'a', pods: 2, cpu: 4 }).wait(700);
  expect(world.state.pendingReservations.holds.size).toBe(1);
  expect(world.submit('second', { queue: 'b', cpu: 2 }).running).toEqual(['first', 'second']);
});

test('a drained job waits anew before it holds, however old it is', () => {
  const world = new World({ holdAfterMs: AFTER * 1000 }).nodes(1, { cpu: 4 });
  const setPolicy = (stopPolicy) => {
    const main = world.objects.get('ClusterQueue/main');
    world.put({ ...main, spec: { ...main.spec, stopPolicy } }).settle();
  };
  world.queue({ name: 'main', cpu: 9 }).queue({ name: 'other', cpu: 9 }).submit('big', { cpu: 4 }).wait(EXPIRY);
  setPolicy('HoldAndDrain');
  world.submit('first', { queue: 'other', cpu: 1 }).wait(EXPIRY);
  setPolicy('None');
  expect(world.submit('second', { queue: 'other', cpu: 1 }).running).toEqual(['first', 'second']);
  expect(holders(world.wait(AFTER - 2))).toEqual([]);
  expect(holders(world.wait(1))).toEqual(['big']);
});

test('a pod that outlives its Workload does not open the hold to longer jobs', () => {
  const limited = (seconds) => ({ cpu: 2, spec: { maximumExecutionTimeSeconds: seconds } });
  const world = new World({ holdAfterMs: 1000 }).nodes(1, { cpu: 6 }).queue({ cpu: 99 });
  world
    .submit('a', limited(600))
    .submit('b', limited(600))
    .submit('big', { cpu: 6 })
    .wait(5)
    .submit('long', limited(900));
  world.state.deleteWorkload('default/a');
  world.objects.delete('Workload/default/a');
  expect(world.finish('b').running).toEqual([]);
});

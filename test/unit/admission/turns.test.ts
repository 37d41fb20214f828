/** How the scheduler shares its time. Searches are made as costly as a test needs, whatever the engine would take. */
import { describe, expect, test, vi } from 'vitest';
import { WORK_PER_MS } from '../../../src/fit/model/budget.ts';
import { flavor, localQueue, namespace, node, pod, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

/** Makes every check of a gang take as many milliseconds of work as its pods' label `cost` says. */
function withCosts(world) {
  const { engine } = world.state.occupancy;
  const check = engine.check.bind(engine);
  vi.spyOn(engine, 'check').mockImplementation((gang) => {
    const { budget } = engine.ledger;
    const { cost = '0' } = gang[0].shape.labels;
    if (cost === 'throws') throw new Error('a bug');
    budget.step('cost', () => {
      const notes = budget.notes(() => ({ left: Number(cost) }));
      while (notes.left > 0) {
        notes.left--;
        budget.progressed();
        budget.spend(WORK_PER_MS);
      }
    });
    return check(gang);
  });
  return world;
}

const costing = (cost, options) => workload({ podLabels: { cost: String(cost) }, ...options });
const inOther = { namespace: 'other' };

function cluster(options = {}, queue = {}) {
  const world = new World(options)
    .nodes(4, { cpu: 8 })
    .queue({ cpu: 99, ...queue })
    .queue({ name: 'second', cpu: 99 });
  return withCosts(world.put(namespace('other'), localQueue({ name: 'main', namespace: 'other' })).settle());
}

/** Decides all, and gives for each admitted Workload the milliseconds of work that had been done by then. */
function admissions(world) {
  const start = world.core.work;
  const admitted = {};
  world.onDecision = ({ kind, workload }) => {
    if (kind === 'admitted') admitted[workload.split('/')[1]] = (world.core.work - start) / WORK_PER_MS;
  };
  world.decide();
  return admitted;
}

describe.each([
  ['another ClusterQueue', { queue: 'second' }],
  ['another namespace', inOther],
])('a small job of %s', (_, tenant) => {
  const small = (options = {}) => workload({ name: 'small', cpu: 1, ...tenant, ...options });

  test('does not wait for a long search, which still ends in an admission', () => {
    const at = admissions(cluster().put(costing(1000, { name: 'long', cpu: 4, count: 4, priority: 9 }), small()));
    expect(at.small).toBeLessThan(100);
    expect(at.long).toBeGreaterThan(1000);
  });

  test('does not wait for many costly refusals', () => {
    const world = cluster();
    for (let i = 0; i < 200; i++) world.put(costing(3, { name: `w${i}`, cpu: 5, count: 5 + i, priority: 9 }));
    world.queue({ cpu: 9999 });
    expect(admissions(world.put(small())).small).toBeLessThan(100);
  });

  test('does not take room that a long search ahead of it needs', () => {
    const world = cluster().put(costing(1000, { name: 'long', cpu: 8, count: 4, priority: 9 }), small());
    expect(Object.keys(admissions(world))).toEqual(['long']);
  });

  test('does not take the room of one that stands behind a long search', () => {
    const world = cluster().put(costing(500, { name: 'long', cpu: 5, count: 5, priority: 9 }));
    world.put(workload({ name: 'fits', cpu: 8, count: 4, priority: 5 }), small());
    expect(Object.keys(admissions(world))).toEqual(['fits']);
  });

  test('does not take the room of one that stands behind many cheap refusals', () => {
    const world = cluster({}, { cpu: 99_999 });
    for (let i = 0; i < 1500; i++) world.put(workload({ name: `w${i}`, cpu: 5, count: 5 + i, priority: 9 }));
    world.put(workload({ name: 'fits', cpu: 8, count: 4, priority: 5 }), small());
    expect(Object.keys(admissions(world))).toEqual(['fits']);
  });

  test('waits for one decision at most behind searches that would each need its room', () => {
    const world = cluster();
    const cannotFit = { podSets: [{ cpu: 8, count: 4, podLabels: { cost: '9999' } }] };
    for (let i = 0; i < 5; i++) world.put(workload({ name: `w${i}`, ...cannotFit, priority: 9 + i }));
    expect(admissions(world.put(small())).small).toBeLessThan(2300);
  });
});

test('a job does not take quota that a long search ahead of it needs', () => {
  const world = cluster({}, { cpu: 16 });
  world.put(
    costing(1000, { name: 'long', cpu: 4, count: 4, priority: 9 }),
    workload({ name: 'small', cpu: 1, ...inOther }),
  );
  expect(Object.keys(admissions(world))).toEqual(['long']);
});

test('room that comes free is not refilled by a job that the preemptor under way could evict', () => {
  const world = cluster({}, { preemption: { withinClusterQueue: 'LowerPriority' } });
  for (let i = 0; i < 4; i++) world.submit(`low-${i}`, { cpu: 8 });
  world.put(costing(300, { name: 'high', cpu: 8, count: 3, priority: 9 }));
  const start = world.core.work;
  for (const _ of world.core.decide(world.now)) if (world.core.work - start > 400 * WORK_PER_MS) break;
  world.remove('Workload', 'default/low-3').put(workload({ name: 'refill', cpu: 8, ...inOther }));
  expect([world.wait(0).wait(10).running, world.evictions]).toEqual([
    ['high', 'low-0'],
    ['low-1', 'low-2'],
  ]);
});

test('no victims are sought on a flavor that comes before a free one', () => {
  const world = new World();
  const flavors = ['a', 'b', 'c'].map((name) => ({ name, cpu: 9 }));
  for (const { name } of flavors)
    world.put(flavor({ name, nodeLabels: { pool: name } }), node({ name, labels: { pool: name } }));
  world
    .queue({ flavors, preemption: { withinClusterQueue: 'LowerPriority' } })
    .submit('x', { cpu: 8 })
    .submit('y', { cpu: 8 });
  withCosts(world)
    .put(costing(500, { name: 'high', cpu: 8, priority: 9 }))
    .settle();
  expect([world.assignments('high')[0].flavors, world.evictions]).toEqual([{ cpu: 'c' }, []]);
});

test('nobody passes the head of a StrictFIFO queue', () => {
  const world = cluster({}, { strategy: 'StrictFIFO' });
  world.put(costing(500, { name: 'long', cpu: 1, priority: 9 }), workload({ name: 'small', cpu: 1, ...inOther }));
  expect(Object.keys(admissions(world))).toEqual(['long', 'small']);
});

test.each([
  ['by priority', ''],
  ['under fair sharing', 'fairSharing: {preemptionStrategies: [LessThanInitialShare]}\n'],
])('those who are judged out of turn keep their order among themselves, %s', (_, config) => {
  const world = new World({ config }).put(
    node({ name: 'a', cpu: 1, labels: { pool: 'a' } }),
    node({ name: 'b', cpu: 1, labels: { pool: 'b' } }),
  );
  world.put(flavor({ name: 'a', nodeLabels: { pool: 'a' } }), flavor({ name: 'b', nodeLabels: { pool: 'b' } }));
  world.queue({ name: 'heavy', flavors: [{ name: 'a', cpu: 9 }] });
  for (const name of ['q0', 'q1', 'q2']) world.queue({ name, cohort: 'c', flavors: [{ name: 'b', cpu: 9 }] });
  withCosts(world.settle()).put(costing(1000, { name: 'long', queue: 'heavy', cpu: 1, priority: 99 }));
  for (const [i, priority] of [1, 3, 2].entries())
    world.put(workload({ name: `p${priority}`, queue: `q${i}`, cpu: 1, priority }));
  const at = admissions(world);
  expect(Object.keys(at)).toEqual(['p3', 'long']);
  expect(at.p3).toBeLessThan(50);
});

test('two long searches share the time', () => {
  const world = cluster().put(
    costing(1500, { name: 'first', cpu: 1, priority: 9 }),
    costing(300, { name: 'second', cpu: 1, queue: 'second' }),
  );
  expect(admissions(world).second).toBeLessThan(750);
});

test('a search that needs more than its budget says so, and is tried again only after a change and a rest', () => {
  const world = cluster()
    .put(costing(9999, { name: 'endless', cpu: 1 }))
    .settle();
  expect(world.why('endless')).toMatch(/^the search for a way to admit it reached its limit/);
  expect(world.reason('endless', 'NodesFit')).toBe('NotNow');
  const tries = () => Math.round(world.core.work / WORK_PER_MS / 2000);
  world.wait(100);
  expect([tries(), world.core.dueAt]).toEqual([1, Infinity]);
  world.put(node({ name: 'new' })).settle();
  expect(tries()).toBe(2);
  world.put(node({ name: 'newer' })).wait(1);
  expect(tries()).toBe(2);
  world.wait(30);
  expect(tries()).toBe(3);
});

test('a size that has been found is taken when the search for a larger one runs out of its budget', () => {
  const world = cluster({}, { cpu: 9999 }).put(costing(400, { name: 'w', cpu: 1, count: 1000, minCount: 4 }));
  expect(world.settle().assignments('w')).toMatchObject([{ count: 4 }]);
});

describe('a Workload that is slow to refuse', () => {
  const slow = () => {
    const world = new World().put(node({ name: 'n', cpu: 8 }), pod({ name: 'full', node: 'n', cpu: 8 }));
    return withCosts(world.queue({ cpu: 99 }))
      .put(costing(1000, { name: 'slow', cpu: 8 }))
      .settle();
  };

  test('keeps its place', () => {
    expect(slow().remove('Pod', 'default/full').submit('quick', { cpu: 1 }).running).toEqual(['slow']);
  });

  test('rests once it has been refused many times in a row, and runs when its rest is over', () => {
    const world = slow();
    for (let i = 0; i < 20; i++) world.queue({ cpu: 100 + i }).settle();
    expect(Math.round(world.core.work / WORK_PER_MS / 1000)).toBe(6);
    expect(world.remove('Pod', 'default/full').settle().running).toEqual([]);
    expect(world.wait(5).running).toEqual(['slow']);
  });
});

test('jobs that end during a search for victims spare as many others', () => {
  const make = () => {
    const world = cluster({}, { preemption: { withinClusterQueue: 'LowerPriority' } });
    for (let i = 0; i < 4; i++) world.submit(`low-${i}`, { cpu: 8 });
    return world.put(costing(30, { name: 'high', cpu: 8, count: 2, priority: 9 }));
  };
  for (const [ending, evictions] of [
    [['low-0'], 1],
    [['low-0', 'low-1'], 0],
  ]) {
    const world = make();
    const start = world.core.work;
    // The first 30 ms go into the refusal, and the next into the check with the victims lifted.
    for (const _ of world.core.decide(world.now)) if (world.core.work - start > 40 * WORK_PER_MS) break;
    for (const name of ending) world.remove('Workload', `default/${name}`);
    expect(world.wait(0).wait(1).running).toContain('high');
    expect(world.evictions).toHaveLength(evictions);
  }
});

test('room that is freed in the middle of a refusal is not left to a later job', () => {
  const world = new World().put(
    flavor({ name: 'a', nodeLabels: { pool: 'a' } }),
    flavor({ name: 'b', nodeLabels: { pool: 'b' } }),
  );
  for (const name of ['a', 'b'])
    world.put(node({ name, cpu: 1, labels: { pool: name } }), pod({ name, node: name, cpu: 1 }));
  world.queue({
    flavors: [
      { name: 'a', cpu: 9 },
      { name: 'b', cpu: 9 },
    ],
  });
  withCosts(world.settle()).put(costing(20, { name: 'w', cpu: 1 }));
  for (const _ of world.core.decide(world.now)) if (world.core.work > 25 * WORK_PER_MS) break;
  expect(world.remove('Pod', 'default/a').submit('later', { cpu: 1 }).running).toEqual(['w']);
});

test('a refusal that the cluster always changes under is repeated ever more rarely', () => {
  const world = cluster().put(costing(20, { name: 'w', cpu: 5, count: 5 }));
  for (let tick = 0; tick < 600; tick++) {
    world.now += 100;
    const end = world.core.work + 10 * WORK_PER_MS;
    for (const _ of world.core.decide(world.now)) if (world.core.work > end) break;
    world.put(pod({ name: `p${tick}`, node: 'node-0', cpu: 0 }));
  }
  expect(Math.round(world.core.work / WORK_PER_MS / 20)).toBe(6);
});

describe('a throw', () => {
  const failures = (world) =>
    [...world.core.decide(world.now)].filter((each) => each?.kind === 'failed').map(({ workload }) => workload);

  test('costs one Workload its turn, and that one says so and is tried again', () => {
    const world = cluster().put(
      costing('throws', { name: 'bad', cpu: 1, priority: 9 }),
      workload({ name: 'good', cpu: 2 }),
    );
    expect(failures(world)).toEqual(['default/bad']);
    expect(world.settle().running).toEqual(['good']);
    expect(world.why('bad')).toBe('Berth could not judge this Workload, and will try again: Error: a bug');
    vi.restoreAllMocks();
    expect(world.wait(10).running).toEqual(['bad', 'good']);
  });

  test('in a search for victims evicts nobody, and leaves their quota and room taken', () => {
    const world = cluster({}, { cpu: 32, preemption: { withinClusterQueue: 'LowerPriority' } }).submit('low', {
      cpu: 8,
      count: 4,
    });
    expect(failures(world.put(costing('throws', { name: 'bad', cpu: 1, priority: 9 })))).toEqual(['default/bad']);
    world.submit('same', { cpu: 1 }).submit('other', { cpu: 1, queue: 'second' });
    expect([world.running, world.evictions]).toEqual([['low'], []]);
  });

  test('in the plan for a hold is reported, and the hold comes later', () => {
    const world = cluster({ holdAfterMs: 60_000 }).submit('first', { cpu: 1 }).submit('big', { cpu: 8, count: 4 });
    vi.spyOn(world.state.occupancy.engine, 'place').mockImplementation(() => {
      throw new Error('a bug');
    });
    world.now += 60_000;
    expect(failures(world)).toEqual(['default/big']);
    vi.restoreAllMocks();
    expect(world.wait(5).decisions.filter(({ kind }) => kind === 'holds')).toMatchObject([{ workload: 'default/big' }]);
  });

  test('about a running Workload leaves it running', () => {
    const world = cluster().submit('running', { cpu: 1 });
    vi.spyOn(world.state.occupancy, 'setsOf').mockImplementation(() => {
      throw new Error('a bug');
    });
    world.state.occupancy.hosts.suspects.add('default/running');
    expect(failures(world)).toEqual(['default/running']);
    vi.restoreAllMocks();
    expect([world.wait(10).running, world.evictions]).toEqual([['running'], []]);
  });
});

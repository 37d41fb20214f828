import { describe, expect, test } from 'vitest';
import { clusterQueue, FLAVOR, GPU, KUEUE } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const roomy = (options = {}) => new World(options).nodes(1, { cpu: 1000, gpu: 8, resources: { 'vendor.io/nic': 8 } });
const cpuOf = (world, queue) => world.state.queues.byName.get(queue).quotaNode.cell(`${FLAVOR}/cpu`);

function cohort(name, parentName?, cpu?) {
  const { resourceGroups } = clusterQueue({ cpu }).spec;
  return { apiVersion: KUEUE, kind: 'Cohort', metadata: { name }, spec: { parentName, resourceGroups } };
}

/** A request of `cpu` is admitted, and one of a millicore more is not. */
function expectAvailable(world, queue, cpu) {
  expect(world.submit('over', { queue, cpu: `${cpu * 1000 + 1}m` }).running).not.toContain('over');
  expect(world.finish('over').submit('exact', { queue, cpu }).running).toContain('exact');
  world.finish('exact');
}

describe('a borrowing limit', () => {
  const pair = (preemption?) =>
    roomy()
      .queue({ name: 'a', cohort: 'c', cpu: { nominalQuota: 9, borrowingLimit: 1 }, preemption })
      .queue({ name: 'b', cohort: 'c', cpu: 12 });

  test('caps its own queue only', () => {
    expectAvailable(pair(), 'a', 10);
    expectAvailable(pair(), 'b', 21);
  });

  test('does not keep nominal quota from being lent', () => {
    const world = pair().submit('borrower', { queue: 'b', cpu: 15 });
    expectAvailable(world, 'a', 6);
    expect(world.submit('owed', { queue: 'a', cpu: 8 }).why('owed')).toContain('2 more needed');
  });

  test('leaves preemption as the way to get lent quota back', () => {
    const world = pair({ reclaimWithinCohort: 'Any' }).submit('borrower', { queue: 'b', cpu: 15 });
    expect(world.submit('owed', { queue: 'a', cpu: 8 }).running).toEqual(['owed']);
  });
});

describe('a lending limit', () => {
  const pair = () =>
    roomy()
      .queue({ name: 'a', cohort: 'c', cpu: { nominalQuota: 10, lendingLimit: 4 } })
      .queue({ name: 'b', cohort: 'c', cpu: 5 });

  test('caps what others can ever have', () => {
    expectAvailable(pair(), 'a', 15);
    expectAvailable(pair(), 'b', 9);
    expect(pair().submit('big', { queue: 'b', cpu: 10 }).why('big')).toContain('maximum capacity (10 > 9)');
  });

  test('has its queue use what it keeps first', () => {
    expectAvailable(pair().submit('own', { queue: 'a', cpu: 7 }), 'b', 8);
  });

  test('keeps the rest free for its queue', () => {
    expectAvailable(pair().submit('borrower', { queue: 'b', cpu: 9 }), 'a', 6);
  });
});

describe('a tree of cohorts', () => {
  const tree = () =>
    roomy()
      .put(cohort('root', undefined, 4), cohort('x', 'root', { nominalQuota: 2, borrowingLimit: 3, lendingLimit: 5 }))
      .queue({ name: 'y', cohort: 'root', cpu: 10 })
      .queue({ name: 'x1', cohort: 'x', cpu: 6 })
      .queue({ name: 'x2', cohort: 'x', cpu: 0 });

  test('applies the limits of each level', () => {
    expectAvailable(tree(), 'x2', 11);
    expectAvailable(tree(), 'y', 19);
  });

  test('charges the root only for what a cohort does not keep back', () => {
    const world = tree().submit('in-x', { queue: 'x1', cpu: 5 }).submit('in-y', { queue: 'y', cpu: 14 });
    expectAvailable(world, 'x2', 3);
    expectAvailable(world, 'y', 3);
  });

  test.each([
    ['x1', 6, 0],
    ['x1', 7, 1],
    ['x1', 8, 1],
    ['x1', 9, 2],
    ['x1', 100, 2],
    ['x2', 1, 1],
    ['y', 10, 0],
    ['y', 11, 2],
  ])('in %s, %i CPUs borrow at level %i', (queue, cpu, level) => {
    expect(cpuOf(tree().settle(), queue).borrowLevel(cpu * 1000)).toBe(level);
  });

  test('stops the queues under a cycle, and no others, until it is broken', () => {
    const world = tree().put(cohort('root', 'x')).queue({ name: 'apart', cpu: 1 });
    world.submit('stuck', { queue: 'x1', cpu: 1 }).submit('free', { queue: 'apart', cpu: 1 });
    expect(world.running).toEqual(['free']);
    expect(world.why('stuck')).toBe('ClusterQueue x1 is inactive');
    expect(world.state.queues.byName.get('x1').inactivity).toMatchObject({
      reason: 'CohortCycle',
      message: expect.stringContaining('x -> root -> x'),
    });
    expect(world.put(cohort('root')).settle().running).toEqual(['free', 'stuck']);
  });
});

describe('a cohort', () => {
  const pair = () =>
    roomy().queue({ name: 'a', cohort: 'c', cpu: 2 }).queue({ name: 'b', cohort: 'c', cpu: 2, gpu: 4 });

  test('lends only the resources that a queue lists', () => {
    const world = pair().submit('w', { queue: 'a', gpu: 1 });
    expect(world.why('w')).toContain(`resource ${GPU} unavailable in ClusterQueue`);
    expect(world.queue({ name: 'a', cohort: 'c', cpu: 2, gpu: 0 }).settle().running).toEqual(['w']);
  });

  test('passes quota freed in one queue to another', () => {
    const world = pair().submit('first', { queue: 'b', cpu: 4 }).submit('second', { queue: 'a', cpu: 1 });
    expect(world.running).toEqual(['first']);
    expect(world.finish('first').running).toEqual(['second']);
  });

  test('counts the quota and usage of a stopped queue', () => {
    const world = pair().submit('held', { queue: 'b', cpu: 1 });
    expectAvailable(world.queue({ name: 'b', cohort: 'c', cpu: 2, spec: { stopPolicy: 'Hold' } }), 'a', 3);
  });

  test('evicts nobody when quota is lowered', () => {
    const world = pair().submit('big', { queue: 'a', cpu: 4 }).queue({ name: 'b', cohort: 'c', cpu: 1 });
    expect(world.submit('next', { queue: 'b', cpu: 1 }).running).toEqual(['big']);
    expect(world.evictions).toEqual([]);
  });
});

describe('the resources that count', () => {
  const configured = (resources) => roomy({ config: `\nresources: ${JSON.stringify(resources)}\n` });
  const usage = (world, name) => world.assignments(name)[0]?.resourceUsage;
  const nics = (count) => ({ cpu: 1, resources: { 'vendor.io/nic': count } });

  test.each([{ excludeResourcePrefixes: ['vendor.io/'] }, { quotaCheckStrategy: 'IgnoreUndeclared' }])(
    'with %j a resource needs room but no quota',
    (resources) => {
      const world = configured(resources).queue({ name: 'main', cpu: 8 });
      world.submit('first', nics(8)).submit('second', nics(1));
      expect(usage(world, 'first')).toEqual({ cpu: '1' });
      expect(world.why('second')).toContain('insufficient vendor.io/nic');
    },
  );

  test.each([
    ['Replace', { 'example.com/credits': '20' }],
    ['Retain', { 'example.com/credits': '20', [GPU]: '4' }],
  ])('a transformation with %s charges %j', (strategy, expected) => {
    const world = configured({ transformations: [{ input: GPU, strategy, outputs: { 'example.com/credits': '5' } }] });
    world.queue({ name: 'main', gpu: 8, resources: { 'example.com/credits': 24 } });
    world.submit('first', { gpu: 2, pods: 2 }).submit('second', { gpu: 1 });
    expect(usage(world, 'first')).toEqual(expected);
    expect(world.why('second')).toContain('example.com/credits in flavor default-flavor, 1 more needed');
  });

  test('transformations multiply, and do not chain', () => {
    const transformations = [
      { input: GPU, strategy: 'Replace', multiplyBy: 'cpu', outputs: { 'example.com/a': '2' } },
      { input: 'example.com/a', strategy: 'Replace', outputs: { 'example.com/b': '1' } },
    ];
    const world = configured({ transformations }).queue({ name: 'main', cpu: 8, resources: { 'example.com/a': 99 } });
    expect(usage(world.submit('w', { gpu: 2, cpu: 3 }), 'w')).toEqual({ cpu: '3', 'example.com/a': '12' });
  });
});

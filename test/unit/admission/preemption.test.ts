import { describe, expect, test } from 'vitest';
import { node, pod, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const WITHIN = { withinClusterQueue: 'LowerPriority' };
const RECLAIM = { reclaimWithinCohort: 'Any' };
const HIGH = 10;

const roomy = (options = {}) => new World(options).nodes(1, { cpu: 1000 });
const victims = (world) => world.evictions.toSorted();
const on = (name) => ({ nodeSelector: { 'kubernetes.io/hostname': name } });
const nodesOf = (world, name) => world.podsOf(name).map(({ spec }) => spec.nodeName);

function submitMany(world, prefix, count, options) {
  for (let i = 0; i < count; i++) world.submit(`${prefix}-${i}`, options);
  return world;
}

describe('within a queue', () => {
  const full = (preemption, cpu = 1) => roomy().queue({ name: 'main', cpu, preemption });

  test.each([
    ['Never', HIGH, []],
    ['LowerPriority', HIGH, ['first']],
    ['LowerPriority', 0, []],
    ['LowerOrNewerEqualPriority', HIGH, ['first']],
    ['LowerOrNewerEqualPriority', 0, []],
  ])('%s lets a later Workload of priority %i evict %j', (withinClusterQueue, priority, expected) => {
    const world = full({ withinClusterQueue }).submit('first', { cpu: 1 }).submit('second', { cpu: 1, priority });
    expect(world.evictions).toEqual(expected);
    expect(world.running).toEqual([expected.length > 0 ? 'second' : 'first']);
  });

  test.each([
    ['LowerPriority', 'newer'],
    ['LowerOrNewerEqualPriority', 'older'],
  ])('under %s, once a Workload has been overtaken the %s one runs', (withinClusterQueue, runner) => {
    const world = full({ withinClusterQueue }, 3).submit('top', { cpu: 2, priority: HIGH });
    world.submit('older', { cpu: 3 }).submit('newer', { cpu: 1 });
    expect(world.finish('top').running).toEqual([runner]);
  });

  test('the lowest priority goes first, then the latest to start', () => {
    const world = full(WITHIN, 3).submit('early', { cpu: 1 }).submit('late', { cpu: 1 });
    world.submit('middle', { cpu: 1, priority: 5 });
    expect(submitMany(world, 'high', 3, { cpu: 1, priority: HIGH }).evictions).toEqual(['late', 'early', 'middle']);
  });

  test('nobody goes if all who may would not be enough', () => {
    const world = full(WITHIN, 2).submit('low', { cpu: 1 }).submit('peer', { cpu: 1, priority: HIGH });
    expect(world.submit('high', { cpu: 2, priority: HIGH }).evictions).toEqual([]);
  });

  test('a Workload that adds pods to another never evicts that one', () => {
    const world = full(WITHIN, 2).submit('other', { cpu: 1 }).submit('set', { cpu: 1 });
    world.submit('more', { cpu: 1, priority: HIGH, annotations: { 'berth.dev/adds-to': 'set' } });
    expect(world.evictions).toEqual(['other']);
  });

  test('a victim is told by whom, and keeps its place in line', () => {
    const world = full(WITHIN).submit('low', { cpu: 1 }).submit('later', { cpu: 1 });
    world.submit('high', { cpu: 1, priority: HIGH });
    expect(world.reason('low', 'Evicted')).toBe('Preempted');
    expect(world.reason('low', 'Preempted')).toBe('InClusterQueue');
    expect(world.why('low', 'Preempted')).toContain(`UID: ${world.workload('high').metadata.uid}`);
    expect(world.finish('high').running).toEqual(['low']);
  });
});

describe('in a cohort', () => {
  const pair = (preemption, a, b) =>
    roomy().queue({ name: 'a', cohort: 'c', cpu: a, preemption }).queue({ name: 'b', cohort: 'c', cpu: b });

  test.each([
    ['Never', HIGH, false],
    ['LowerPriority', HIGH, true],
    ['LowerPriority', 0, false],
    ['Any', -1, true],
  ])('under %s, a Workload of priority %i reclaims: %s', (reclaimWithinCohort, priority, reclaims) => {
    const world = pair({ reclaimWithinCohort }, 1, 0).submit('borrower', { queue: 'b', cpu: 1 });
    expect(world.submit('owner', { queue: 'a', cpu: 1, priority }).running).toEqual([reclaims ? 'owner' : 'borrower']);
    expect(world.reason('borrower', 'Preempted')).toBe(reclaims ? 'InCohortReclamation' : undefined);
  });

  test('an early pick is spared if a later one is enough', () => {
    const world = pair(RECLAIM, 10, 10).submit('own', { queue: 'a', cpu: 2 });
    for (const [i, cpu] of [2, 6, 10].entries()) world.submit(`w${i + 1}`, { queue: 'b', cpu, priority: i + 1 });
    expect(world.submit('new', { queue: 'a', cpu: 5 }).evictions).toEqual(['w2']);
    expect(world.running).toEqual(['new', 'own', 'w1', 'w3']);
  });

  test('a queue loses Workloads only while it borrows', () => {
    const world = pair(RECLAIM, 2, 1).queue({ name: 'd', cohort: 'c', cpu: 1 });
    submitMany(world, 'd', 2, { queue: 'd', cpu: 1, priority: 5 });
    submitMany(world, 'b', 2, { queue: 'b', cpu: 1 });
    expect(victims(world.submit('owner', { queue: 'a', cpu: 2 }))).toEqual(['b-1', 'd-1']);
  });

  test('a borrower goes before a Workload of the same queue', () => {
    const world = pair({ ...RECLAIM, ...WITHIN }, 2, 0).submit('own', { queue: 'a', cpu: 1 });
    world.submit('borrower', { queue: 'b', cpu: 1, priority: 99 });
    expect(world.submit('high', { queue: 'a', cpu: 1, priority: HIGH }).evictions).toEqual(['borrower']);
  });

  test('a borrower goes with Workloads of the same queue if that ends within nominal quota', () => {
    const world = pair({ ...RECLAIM, ...WITHIN }, 2, 0).submit('own', { queue: 'a', cpu: 1 });
    world.submit('borrower', { queue: 'b', cpu: 1, priority: 99 }).submit('high', { queue: 'a', cpu: 2, priority: 1 });
    expect(world.running).toEqual(['high']);
    expect(world.reason('borrower', 'Preempted')).toBe('InCohortReclamation');
    expect(world.reason('own', 'Preempted')).toBe('InClusterQueue');
  });

  test.each([
    [{ policy: 'Never' }, 5, false],
    [{ policy: 'LowerPriority' }, 5, true],
    [{ policy: 'LowerPriority' }, HIGH, false],
    [{ policy: 'LowerPriority', maxPriorityThreshold: 5 }, 5, true],
    [{ policy: 'LowerPriority', maxPriorityThreshold: 4 }, 5, false],
  ])('with %j, a borrower evicts another of priority %i: %s', (borrowWithinCohort, priority, evicts) => {
    const world = pair({ ...RECLAIM, borrowWithinCohort }, 1, 1).submit('other', { queue: 'b', cpu: 2, priority });
    expect(world.submit('new', { queue: 'a', cpu: 2, priority: HIGH }).running).toEqual([evicts ? 'new' : 'other']);
    expect(world.reason('other', 'Preempted')).toBe(evicts ? 'InCohortReclaimWhileBorrowing' : undefined);
  });

  test("a queue reclaims its cohort's quota from outside that cohort", () => {
    const world = roomy().put({ kind: 'Cohort', metadata: { name: 'team' }, spec: { parentName: 'c' } });
    world.queue({ name: 'a', cohort: 'team', cpu: 0, preemption: RECLAIM }).queue({ name: 'b', cohort: 'c', cpu: 0 });
    world.queue({ name: 'sibling', cohort: 'team', cpu: 2 }).submit('outsider', { queue: 'b', cpu: 2, priority: 99 });
    expect(world.submit('insider', { queue: 'a', cpu: 2 }).running).toEqual(['insider']);
    expect(world.reason('outsider', 'Preempted')).toBe('InCohortReclamation');
  });

  test("an inactive queue's Workloads are out of reach until it is active again", () => {
    const world = pair(RECLAIM, 1, 0).submit('borrower', { queue: 'b', cpu: 1 });
    world.queue({ name: 'b', cohort: 'c', cpu: 0, spec: { stopPolicy: 'Hold' } });
    expect(world.submit('owner', { queue: 'a', cpu: 1 }).running).toEqual(['borrower']);
    expect(world.queue({ name: 'b', cohort: 'c', cpu: 0 }).settle().running).toEqual(['owner']);
  });

  test('an impossible head does not evict without end', () => {
    const world = pair(RECLAIM, 3, 0).submit('one', { queue: 'b', cpu: 1 });
    world.submit('four', { queue: 'a', cpu: 4 }).submit('three', { queue: 'a', cpu: 3 }).wait(60);
    expect(world.evictions).toEqual(['one']);
    expect(world.running).toEqual(['three']);
  });

  test('two preemptors do not count one victim', () => {
    const world = roomy({ slowStops: true });
    for (const name of 'abc') world.queue({ name, cohort: 'all', cpu: 4, preemption: RECLAIM });
    submitMany(world, 'a', 2, { queue: 'a', cpu: 6 });
    world.put(workload({ name: 'b', queue: 'b', cpu: 4 }), workload({ name: 'c', queue: 'c', cpu: 4 })).settle();
    expect(victims(world)).toEqual(['a-0', 'a-1']);
    expect(world.running).toEqual([]);
    expect(world.stop('a-1').running).toHaveLength(1);
    expect(world.stop('a-0').running).toEqual(['b', 'c']);
    expect(world.evictions).toHaveLength(2);
  });
});

describe('on nodes', () => {
  const cluster = (count, size, quota = {}) =>
    new World().nodes(count, size).queue({ name: 'main', cpu: 99, gpu: 99, preemption: WITHIN, ...quota });

  test('victims that would free quota but no node stay', () => {
    const world = cluster(4, { gpu: 8 }, { gpu: 32 });
    for (let i = 0; i < 4; i++) {
      submitMany(world, `high-${i}`, 6, { gpu: 1, priority: HIGH, ...on(`node-${i}`) });
      submitMany(world, `low-${i}`, 2, { gpu: 1, ...on(`node-${i}`) });
    }
    expect(world.submit('whole', { gpu: 8, priority: HIGH }).evictions).toEqual([]);
    expect(world.submit('single', { gpu: 1, priority: HIGH }).evictions).toEqual(['low-3-1']);
    expect(world.running).toContain('single');
  });

  test('room that is already free counts', () => {
    const world = cluster(1, { cpu: 4 }).submit('low', { cpu: 2 }).submit('high', { cpu: 4, priority: HIGH });
    expect(world.evictions).toEqual(['low']);
    expect(world.running).toEqual(['high']);
  });

  test('one victim is enough for one small pod', () => {
    const world = submitMany(cluster(11, { cpu: 1 }), 'low', 11, { cpu: 1 });
    expect(world.submit('high', { cpu: 1, priority: HIGH }).evictions).toEqual(['low-10']);
    expect(world.running).toContain('high');
  });

  test('victims come from one node when one node is needed', () => {
    const world = cluster(3, { cpu: 2 });
    for (let i = 0; i < 6; i++) world.submit(`low-${i}`, { cpu: 1, ...on(`node-${i % 3}`) });
    expect(victims(world.submit('high', { cpu: 2, priority: HIGH }))).toEqual(['low-2', 'low-5']);
    expect(nodesOf(world, 'high')).toEqual(['node-2']);
  });

  test('nobody goes for a pod that a foreign pod would still keep out', () => {
    const world = cluster(1, { cpu: 4 }).put(pod({ node: 'node-0', cpu: 1 }));
    expect(world.submit('low', { cpu: 3 }).submit('high', { cpu: 4, priority: HIGH }).evictions).toEqual([]);
  });

  test('a blocker goes although it uses none of what is short', () => {
    const world = cluster(1, { cpu: 4, gpu: 1 }, { gpu: 1 }).submit('cpus', { cpu: 4 }).submit('gpus', { gpu: 1 });
    world.put(node({ name: 'plain' })).submit('bystander', { cpu: 1 });
    expect(victims(world.submit('high', { cpu: 1, gpu: 1, priority: HIGH }))).toEqual(['cpus', 'gpus']);
    expect(world.running).toContain('high');
  });

  describe('with a queue whose jobs are scattered', () => {
    function scattered(nominal) {
      const world = new World().nodes(4, { gpu: 2 }).queue({ name: 'b', cohort: 'c', gpu: nominal });
      world.queue({ name: 'a', cohort: 'c', gpu: 2, preemption: RECLAIM });
      for (let i = 0; i < 8; i++) world.submit(`b-${i}`, { queue: 'b', gpu: 1, ...on(`node-${i % 4}`) });
      return world.submit('whole', { queue: 'a', gpu: 2 });
    }

    test('what it borrows is reclaimed as one whole node', () => {
      const world = scattered(6);
      expect(victims(world)).toEqual(['b-3', 'b-7']);
      expect(nodesOf(world, 'whole')).toEqual(['node-3']);
    });

    test.each([7, 8])('nothing is taken from its nominal quota of %i', (nominal) => {
      expect(scattered(nominal).evictions).toEqual([]);
    });
  });
});

describe.each([
  ['quota', { cpu: 99 }, 4],
  ['room', { cpu: 4 }, 99],
])('while victims release %s', (_, size, cpu) => {
  const full = () =>
    submitMany(
      new World({ slowStops: true }).nodes(1, size).queue({ name: 'main', cpu, preemption: WITHIN }),
      'low',
      4,
      { cpu: 1 },
    );

  test('each is evicted once, however slowly another stops', () => {
    const world = full().submit('high', { cpu: 2, priority: HIGH }).stop('low-3').wait(30).wait(300);
    expect(world.running).toEqual(['low-0', 'low-1']);
    expect(world.why('high')).toContain('waiting for preempted Workloads to stop');
    expect(world.stop('low-2').running).toEqual(['high', 'low-0', 'low-1']);
    expect(victims(world)).toEqual(['low-2', 'low-3']);
  });

  test.each([0, 99])('a newcomer of priority %i does not take what is freed', (priority) => {
    const world = full().submit('high', { cpu: 2, priority: HIGH }).stop('low-3').submit('new', { cpu: 1, priority });
    expect(world.running).not.toContain('new');
    expect(world.stop('low-2').running).toContain('high');
  });

  test("a nominee does not wait for another's slow victim", () => {
    const world = full().submit('first', { cpu: 1, priority: HIGH }).submit('second', { cpu: 1, priority: HIGH });
    expect(world.evictions).toEqual(['low-3', 'low-2']);
    expect(world.stop('low-2').running.filter((name) => !name.startsWith('low'))).toHaveLength(1);
    expect(world.stop('low-3').running).toEqual(['first', 'low-0', 'low-1', 'second']);
    expect(world.evictions).toHaveLength(2);
  });

  test('the claim ends with the preemptor', () => {
    const world = full().submit('high', { cpu: 2, priority: HIGH }).stop('low-3');
    expect(world.finish('high').running).toEqual(['low-0', 'low-1', 'low-3']);
  });

  test('a restart picks no further victims', () => {
    const world = full().submit('high', { cpu: 2, priority: HIGH }).stop('low-3').restart().settle();
    expect(world.stop('low-2').running).toEqual(['high', 'low-0', 'low-1']);
    expect(victims(world)).toEqual(['low-2', 'low-3']);
  });
});

test('a slow victim keeps no other queue from its own quota, and no job from what is to spare', () => {
  const preemption = { withinClusterQueue: 'LowerPriority' };
  const world = new World({ slowStops: true }).nodes(3, { cpu: 8 });
  world
    .queue({ name: 'a', cohort: 'c', cpu: { nominalQuota: 12, borrowingLimit: 0 }, preemption })
    .queue({ name: 'b', cohort: 'c', cpu: 8 });
  world.submit('low', { queue: 'a', cpu: 8 }).submit('high', { queue: 'a', cpu: 8, priority: 9 });
  world.submit('other', { queue: 'b', cpu: 8 }).submit('spare', { queue: 'a', cpu: 4, priority: 9 });
  expect(world.running).toEqual(['other', 'spare']);
  expect(world.stop('low').running).toEqual(['high', 'other', 'spare']);
});

test('a new leader nominates a preemptor again, even once its victims have given back their quota', () => {
  const world = new World({ slowStops: true })
    .nodes(1, { cpu: 8 })
    .queue({ cpu: 99, preemption: { withinClusterQueue: 'LowerPriority' } });
  world.submit('v1', { cpu: 4 }).submit('v2', { cpu: 4 }).submit('high', { cpu: 8, priority: 9 }).stop('v1');
  const [{ metadata, spec }] = world.podsOf('v2');
  const deletionTimestamp = new Date(world.now).toISOString();
  world
    .put({ kind: 'Pod', metadata: { name: 'lingers', namespace: metadata.namespace, deletionTimestamp }, spec })
    .stop('v2');
  expect(world.restart().settle().running).toEqual([]);
  expect(world.remove('Pod', 'default/lingers').settle().running).toEqual(['high']);
  expect(world.evictions.toSorted()).toEqual(['v1', 'v2']);
});

/** A preemption that the rules allow happens, and what it frees goes where it was meant to. */
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { flavor, node, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const FINAL = 'LessThanOrEqualToFinalShare';
const INITIAL = 'LessThanInitialShare';
const ANY = { reclaimWithinCohort: 'Any', withinClusterQueue: 'LowerPriority' };
const SEED = Number(process.env.BERTH_SEED ?? 1);
const numRuns = Number(process.env.BERTH_WORLDS ?? 60);

const cohort = (name, spec) => ({ kind: 'Cohort', metadata: { name }, spec });

/** The cohort `root` has all the quota. */
function shared(cpu, strategies = [FINAL, INITIAL], options = {}) {
  const resources = [{ name: 'cpu', nominalQuota: String(cpu) }];
  const resourceGroups = [{ coveredResources: ['cpu'], flavors: [{ name: 'default-flavor', resources }] }];
  return new World({ config: `\nfairSharing: {preemptionStrategies: [${strategies}]}\n`, ...options })
    .nodes(1, { cpu: 1000 })
    .put(cohort('root', { resourceGroups }));
}

function running(cpu, strategies, sizes) {
  const world = shared(cpu, strategies);
  for (const [queue, cpus] of Object.entries(sizes)) {
    world.queue({ name: queue, cohort: 'root', cpu: 0, preemption: ANY });
    for (const [i, cpu] of cpus.entries()) world.submit(`${queue}${i}`, { queue, cpu });
  }
  return world;
}

const urgently = (world, cpu) => world.submit('urgent', { queue: 'a', cpu, priority: 9 });
const countsOf = (world, queues) =>
  queues.map((queue) => world.running.filter((name) => world.workload(name).spec.queueName === queue).length);

function stopAll(world) {
  world.options.slowStops = false;
  return world.wait(0);
}

describe("shares are judged again once the preemptor's own victims are out", () => {
  test.each([[[FINAL]], [[FINAL, INITIAL]]])('with %j', (strategies) => {
    const world = urgently(running(19, strategies, { a: [5], b: Array(7).fill(2) }), 8);
    expect(world.evictions.toSorted()).toEqual(['a0', 'b5', 'b6']);
    expect(world.running).toContain('urgent');
  });

  test('also when those are in a neighbouring queue of its cohort', () => {
    const world = shared(19, [FINAL]).put(cohort('team', { parentName: 'root' }));
    for (const name of ['a', 'near']) world.queue({ name, cohort: 'team', cpu: 0, preemption: ANY });
    world.queue({ name: 'b', cohort: 'root', cpu: 0 });
    for (let i = 0; i < 7; i++) world.submit(`near${i}`, { queue: 'near', cpu: 1 });
    for (let i = 0; i < 6; i++) world.submit(`b${i}`, { queue: 'b', cpu: 2 });
    urgently(world, 4);
    expect(world.running).toContain('urgent');
  });

  test('no job of its own goes only to lower its share, and then start again', () => {
    expect(urgently(running(19, [FINAL], { a: [3], b: [8, 8] }), 8).evictions).toEqual([]);
  });

  test('another queue is spared first, if sparing its own would make the rest unfair', () => {
    const world = urgently(running(15, [FINAL], { a: [1], b: [7, 6, 1] }), 7);
    const { victims } = world.decisions.find(({ kind }) => kind === 'preempts');
    expect(victims.toSorted()).toEqual(['default/a0', 'default/b1']);
    expect(world.running).toContain('urgent');
  });
});

describe('a preemptor whose victim is stopping, when another flavor comes free', () => {
  function contended(flavorFungibility, { two = 5, lent = 0 } = {}) {
    const world = new World({ slowStops: true });
    for (const name of ['one', 'two'])
      world.put(flavor({ name, nodeLabels: { pool: name } }), node({ name, labels: { pool: name } }));
    const flavors = (...cpus) => ['one', 'two'].map((name, i) => ({ name, cpu: cpus[i] }));
    world.queue({ name: 'main', cohort: 'c', flavors: flavors(5, two), preemption: ANY, spec: { flavorFungibility } });
    world.queue({ name: 'lender', cohort: 'c', flavors: flavors(0, lent) });
    return world.submit('low', { cpu: 4 }).submit('small', { cpu: '500m', priority: 9, nodeSelector: { pool: 'one' } });
  }
  const high = (world) => world.submit('high', { cpu: 4, priority: 9 });
  const flavorOf = (world) => world.assignments('high')[0]?.flavors.cpu;
  const STOP = { whenCanPreempt: 'MayStopSearch' };

  test.each([
    ['a job ends', (world) => world.finish('small')],
    ['time passes', (world) => world.wait(60)],
    ['the leader changes', (world) => world.restart().settle()],
  ])('keeps to the flavor that its queue prefers when %s', (_, event) => {
    const world = event(high(contended(STOP)));
    expect(flavorOf(world)).toBeUndefined();
    expect(flavorOf(world.stop('low'))).toBe('one');
    expect(world.evictions).toEqual(['low']);
  });

  test('keeps to it rather than borrow, if its queue prefers preemption', () => {
    const fungibility = { whenCanBorrow: 'TryNextFlavor', preference: 'PreemptionOverBorrowing' };
    const world = high(contended(fungibility, { two: 0, lent: 5 })).finish('small');
    expect(flavorOf(world.stop('low'))).toBe('one');
  });

  test('starts there at once if its queue preempted only for want of it', () => {
    const world = high(contended({}).submit('blocker', { cpu: 4, priority: 9 }));
    expect(world.evictions).toEqual(['low']);
    expect(flavorOf(world.finish('blocker'))).toBe('two');
  });

  test('picks no new victim under a new leader, although an earlier flavor has one by then', () => {
    const world = contended(STOP).finish('low').submit('top', { cpu: 4, priority: 9 }).submit('low', { cpu: 4 });
    expect(high(world).evictions).toEqual(['low']);
    const top = world.workload('top');
    world.put({ ...top, spec: { ...top.spec, priority: 0 } });
    expect(flavorOf(world.restart().settle().stop('low'))).toBe('two');
    expect(world.evictions).toEqual(['low']);
  });

  test('another waits for what is leaving on one flavor rather than evict on an earlier one', () => {
    const world = contended({}).finish('low').finish('small');
    for (const name of ['on-one', 'on-two']) world.submit(name, { queue: 'lender', cpu: 4 });
    world.state.evict('default/on-two', { reason: 'NodeFailures', message: '' });
    expect(flavorOf(high(world.settle()).stop('on-two'))).toBe('two');
    expect(world.evictions).toEqual(['on-two']);
  });
});

describe('what victims release goes by share, in whatever order the preemptors came', () => {
  const QUEUES = ['chemistry', 'physics', 'language', 'spare'];

  /** Research gets 8 of the 12 CPUs, which its three queues divide by the weights 1, 1 and 2. */
  function afterBursts(order, reclaimWithinCohort, slowStops = true) {
    const world = shared(12, [FINAL, INITIAL], { slowStops }).put(cohort('research', { parentName: 'root' }));
    for (const [i, name] of QUEUES.entries()) {
      const isSpare = name === 'spare';
      const spec = { fairSharing: { weight: ['1', '1', '2', '500m'][i] } };
      const preemption = isSpare ? undefined : { reclaimWithinCohort };
      world.queue({ name, cohort: isSpare ? 'root' : 'research', cpu: 0, preemption, spec });
    }
    for (const queue of ['spare', 'physics'])
      for (let i = 0; i < 6; i++) world.put(workload({ name: `${queue}-low-${i}`, queue, cpu: 1, priority: -1 }));
    world.settle();
    for (const [i, queue] of order.entries()) world.submit(`${queue}-${i}`, { queue, cpu: 1, priority: 100 });
    return stopAll(world);
  }
  const inTurn = Array(6).fill(QUEUES).flat();

  test.each([
    ['one job each in turn', inTurn],
    ['one queue after another', inTurn.toSorted()],
  ])('%s', (_, order) => {
    const world = afterBursts(order, 'LowerPriority');
    expect(countsOf(world, QUEUES)).toEqual([2, 2, 4, 4]);
    expect(world.evictions).toHaveLength(6);
  });

  test('in any order, and with victims that stop at once if the policy lets peers be preempted', () => {
    const policies = fc.constantFrom(['LowerPriority', true], ['Any', true], ['Any', false]);
    const property = fc.property(fc.shuffledSubarray(inTurn, { minLength: 24 }), policies, (order, policy) => {
      expect(countsOf(afterBursts(order, ...policy), QUEUES)).toEqual([2, 2, 4, 4]);
    });
    return fc.assert(property, { seed: SEED, numRuns: numRuns / 4, endOnFailure: true });
  }, 600_000);

  test('a small job does not take over what was cleared for a large one', () => {
    const world = running(12, [FINAL], { b: [6, 6], a: [], c: [] });
    world.options.slowStops = true;
    world.submit('large', { queue: 'a', cpu: 6 }).submit('small', { queue: 'c', cpu: 1, priority: -1 });
    expect(world.stop('b1').running).toContain('large');
  });
});

import { expect, test } from 'vitest';
import { Simulation } from '../../../src/sim/simulation.ts';
import { workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const MINUTE = 60_000;

/** `minutes` gives each Workload's run time. One that it leaves out runs for ever. */
function simulate(world, minutes) {
  const runTimeOf = ({ metadata }) => MINUTE * (minutes[metadata.name] ?? Infinity);
  return new Simulation(world.core.snapshot(), {
    now: world.now,
    raceTimeoutMs: 30_000,
    roomGraceMs: 30_000,
    runTimeOf,
  });
}

function story(world, simulation, until = Infinity) {
  const told = [...simulation.run(until)].filter(Boolean);
  return told.map(
    ({ kind, workload, at }) => `${Math.round((at - world.now) / MINUTE)} ${kind} ${workload.split('/')[1]}`,
  );
}

test('a job starts when both quota and a node are free, and the real core is left alone', () => {
  const world = new World().nodes(2, { cpu: 4 }).queue({ cpu: 8 });
  world.submit('a', { cpu: 3 }).submit('b', { cpu: 3 }).submit('c', { cpu: 2 }).submit('d', { cpu: 4, count: 2 });
  expect(story(world, simulate(world, { a: 10, b: 20, c: 30, d: 5 }))).toEqual([
    '10 Finished a',
    '10 Admitted c',
    '20 Finished b',
    '40 Finished c',
    '40 Admitted d',
    '45 Finished d',
  ]);
  expect(world.settle().running).toEqual(['a', 'b']);
});

test('a submission preempts, and its victim starts over', () => {
  const world = new World().nodes(1, { cpu: 4 }).queue({ cpu: 4, preemption: { withinClusterQueue: 'LowerPriority' } });
  const simulation = simulate(world.submit('low', { cpu: 4 }), { low: 60, high: 10 });
  expect(story(world, simulation, world.now + 30 * MINUTE)).toEqual([]);
  const high = workload({ name: 'high', cpu: 4, priority: 9 });
  simulation.apply({
    kind: 'Workload',
    key: 'default/high',
    object: { ...high, metadata: { ...high.metadata, uid: 'h' } },
  });
  expect(story(world, simulation)).toEqual([
    '30 Evicted low',
    '30 Admitted high',
    '40 Finished high',
    '40 Admitted low',
    '100 Finished low',
  ]);
});

test('a former victim that is evicted before its admission is written has not started', () => {
  const world = new World().nodes(1, { cpu: 4 }).queue({ cpu: 4, preemption: { withinClusterQueue: 'LowerPriority' } });
  world.submit('low', { cpu: 4 }).submit('high', { cpu: 4, priority: 9 });
  world.remove('Workload', 'default/high').decide();
  world.put(workload({ name: 'next', cpu: 4, priority: 9 })).decide();
  expect(story(world, simulate(world, {}))).toEqual(['0 Evicted low', '0 Admitted next']);
});

test('a time limit ends a job that would run for ever, and one without a limit ends the simulation', () => {
  const world = new World().nodes(1, { cpu: 4 }).queue({ cpu: 4 });
  world.submit('limited', { cpu: 4, spec: { maximumExecutionTimeSeconds: 600 } }).submit('next', { cpu: 4 });
  expect(story(world, simulate(world.submit('never', { cpu: 4 }), {}))).toEqual([
    '10 Evicted limited',
    '10 Admitted next',
  ]);
});

test('stopping at every yield changes nothing', () => {
  const world = new World().nodes(1, { cpu: 4 }).queue({ cpu: 4 });
  for (const name of ['a', 'b', 'c']) world.submit(name, { cpu: 3 });
  const minutes = { a: 1, b: 2, c: 3 };
  const simulation = simulate(world, minutes);
  const told = [];
  for (let isDone = false; !isDone; ) {
    // A pass begins with a yield of its own, so a caller has to take more than that one.
    const steps = [...simulation.run().take(3)];
    told.push(...steps.filter(Boolean));
    isDone = steps.length < 3;
  }
  expect(told).toEqual([...simulate(world, minutes).run()].filter(Boolean));
  expect(told).toHaveLength(5);
});

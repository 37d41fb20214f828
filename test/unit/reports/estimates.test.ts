import { describe, expect, test } from 'vitest';
import { timestamp } from '../../../src/api/meta.ts';
import { estimateCondition } from '../../../src/api/outlook.ts';
import { explanationLines } from '../../../src/cli/views/explanations.ts';
import { roomLines } from '../../../src/cli/views/nodes.ts';
import { treeLines } from '../../../src/cli/views/queues.ts';
import { viewOf } from '../../../src/reports/view/index.ts';
import { admissionCheck, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';
import { accessOf, coreOf, explainerOf, textOf, treeOf } from './reading.ts';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const TENANT = accessOf({ queues: false, workloads: false, nodes: false });

/** A world whose controller publishes its holds. */
class Leader extends World {
  override moreFacts(name, known) {
    return { ...super.moreFacts(name, known), hold: known.heldNodes ?? 'none' };
  }
}

const lasts = (duration) => ({ annotations: { 'berth.dev/expected-duration': duration } });
const limited = (seconds) => ({ spec: { maximumExecutionTimeSeconds: seconds } });
const gpus = (nodes, queue = {}) => new Leader().nodes(nodes, { gpu: 8 }).queue({ gpu: 99, ...queue });
const shown = (world, item) => textOf(explanationLines([item], 'default', world.now));
const queues = (world, access) =>
  textOf(treeLines(treeOf(world, undefined, access), { here: 'default', now: world.now, maxWaiters: 5 }));

function timed(world, name, access?) {
  const explainer = explainerOf(world, access);
  return explainer.timed(explainer.explain(name))[0];
}

function tried(world, options, access?) {
  const explainer = explainerOf(world, access);
  return explainer.timed(explainer.submit('draft', options))[0];
}

function publish(world, name, estimate) {
  const { status, ...rest } = world.workload(name);
  const shows = { ...estimateCondition(estimate), lastTransitionTime: timestamp(world.now) };
  return world.put({ ...rest, status: { ...status, conditions: [...status.conditions, shows] } });
}

describe('the start of a job', () => {
  test('counts the jobs ahead of it, while Help tells when there is first enough', () => {
    const world = gpus(1).submit('runs', { gpu: 8, ...lasts('1h') });
    const start = timestamp(world.now + 1.5 * HOUR);
    world.submit('ahead', { gpu: 8, ...lasts('30m') }).submit('mine', { gpu: 8 });
    const mine = timed(world, 'mine');
    expect(mine.estimate).toMatchObject({ start, earliest: start, latest: start, basis: 'expected-duration' });
    expect(shown(world, mine)).toMatchInlineSnapshot(`
      "workload/mine waits for room on the nodes
        Queue    place 2 of 2 in ClusterQueue main, behind workload/ahead
        Start    in about 1h30m, going by expected durations
                 at 2030-01-01T01:30:01Z, once workload/ahead and workload/runs have ended
        Nodes    default-flavor: 0/1 nodes fit pod set "main": 1 NodeResourcesFit (insufficient example.com/gpu)
        Nearest  node-0 has 0 of the 8 example.com/gpu that a pod needs; it runs workload/runs
        Help     There is enough for it once workload/runs ends, in about 1h
      "
    `);
  });

  test('is a range where only limits are known', () => {
    const world = gpus(1).submit('runs', { gpu: 8, ...limited(7200) });
    const end = timestamp(world.now + 2 * HOUR);
    const mine = timed(world.submit('mine', { gpu: 8 }), 'mine');
    expect(mine.estimate).toMatchObject({ start: end, latest: end, basis: 'limit' });
    expect(shown(world, mine)).toMatch(/Start +in about 2h \(between \S+ and 2h\), going by time limits/);
  });

  test('is learnt from the finished Workloads', () => {
    const world = gpus(1);
    const met = (type, ago) => ({ type, status: 'True', reason: type, lastTransitionTime: timestamp(world.now - ago) });
    for (let run = 0; run < 20; run++) {
      const conditions = [met('Admitted', HOUR), met('Finished', 20 * MINUTE)];
      world.put({ ...workload({ name: `train-${run}`, gpu: 8 }), status: { conditions } });
    }
    const start = timestamp(world.submit('train-20', { gpu: 8 }).now + 40 * MINUTE);
    expect(tried(world, { gpu: 8 }).estimate).toMatchObject({ start, basis: 'history' });
  });

  test('is now for one that would start, and unknown behind an admission check', () => {
    const world = gpus(1);
    const now = timestamp(world.now);
    const draft = tried(world, { gpu: 8 });
    expect(draft.estimate).toEqual({ start: now, earliest: now, latest: now, basis: 'now' });
    expect(shown(world, draft)).not.toContain('Start');
    const spec = { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } };
    const checked = tried(gpus(1, { spec }).put(admissionCheck('budget')), { gpu: 8 });
    expect([checked.estimate, checked.noEstimate.why]).toEqual([undefined, expect.stringContaining('checks')]);
  });

  test('of a preemptor needs no run time', () => {
    const world = gpus(1, { gpu: 8, preemption: { withinClusterQueue: 'LowerPriority' } }).submit('runs', { gpu: 8 });
    expect(tried(world, { gpu: 8, priority: 1 })).toMatchObject({
      outlook: 'Preempts',
      estimate: { start: timestamp(world.now), basis: 'now' },
    });
  });

  test('past the horizon has only a bound', () => {
    const world = gpus(1).submit('runs', { gpu: 8, ...lasts('500h') });
    const draft = tried(world, { gpu: 8 });
    const after = timestamp(world.now + 14 * 24 * HOUR);
    expect(draft.estimate).toEqual({ after, basis: 'expected-duration' });
    expect(shown(world, draft)).toContain(`later than ${after}`);
  });

  test('is not made up, and the jobs that lack a run time are named', () => {
    const world = gpus(1).submit('timed', { gpu: 4, ...lasts('1h') });
    const mine = timed(world.submit('open', { gpu: 4 }).submit('mine', { gpu: 8 }), 'mine');
    expect([mine.estimate, mine.noEstimate.lacking.map(({ name }) => name)]).toEqual([undefined, ['open']]);
    expect(shown(world, mine)).toContain('a time limit or the annotation berth.dev/expected-duration on workload/open');
  });

  test('is not given for one that runs or never can', () => {
    const world = gpus(1).submit('runs', { gpu: 8, ...lasts('1h') });
    for (const item of [timed(world, 'runs'), tried(world, { gpu: 9 })])
      expect([item.estimate, item.noEstimate]).toEqual([undefined, undefined]);
  });
});

describe("the controller's estimate", () => {
  const inHours = ({ now }) => ({
    kind: 'starts',
    ...{ start: now + 2 * HOUR, earliest: now + HOUR, latest: now + 3 * HOUR, basis: 'history' },
  });
  const behind = (options) =>
    gpus(1)
      .submit('runs', { gpu: 8, ...options })
      .submit('mine', { gpu: 8 });

  test.for([TENANT, accessOf({ storage: false })])('is the only one that a partial view gets', (access) => {
    const world = behind(lasts('10m'));
    expect(shown(world, timed(world, 'mine', access))).toMatch(/Start +no estimate: .*published none/s);
    expect(timed(world, 'mine', access).noEstimate.why).toContain('berth.dev/expected-duration');
    expect(tried(gpus(1), { gpu: 1 }, access).estimate).toBeUndefined();
    const mine = timed(publish(world, 'mine', inHours(world)), 'mine', access);
    expect(mine.estimate).toMatchObject({ start: timestamp(world.now + 2 * HOUR), isPublished: true });
    expect(shown(world, mine)).toContain('in about 2h (between 1h and 3h), going by the run times of finished jobs');
    expect(queues(world, access)).toMatch(/workload\/mine.*; should start in about 2h \(between 1h and 3h\)/);
  });

  test('is dropped once it is long past', () => {
    const world = behind({});
    publish(world, 'mine', inHours(world)).wait(2 * 3600 + 301);
    expect([TENANT, undefined].map((access) => timed(world, 'mine', access).estimate)).toEqual([undefined, undefined]);
  });

  test('gives way to a reason that no run time would change', () => {
    const world = behind(lasts('10m')).put(admissionCheck('gate'));
    world.queue({ gpu: 99, spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'gate' }] } } }).settle();
    const mine = timed(publish(world, 'mine', inHours(world)), 'mine');
    expect([mine.estimate, mine.noEstimate.why]).toEqual([undefined, expect.stringContaining('checks')]);
    expect(shown(world, mine)).toMatch(/it should get quota in about (9m5\ds|10m); then it waits for admission checks/);
  });

  test('is not shown in a queue that has been stopped', () => {
    const world = behind(lasts('10m')).queue({ gpu: 99, spec: { stopPolicy: 'Hold' } });
    expect(queues(publish(world.settle(), 'mine', inHours(world)), accessOf())).not.toContain('should start');
  });

  test('stands in for a forecast only if that gives no time', () => {
    const [known, unknown] = [behind(lasts('10m')), behind({})].map(
      (world) => timed(publish(world, 'mine', inHours(world)), 'mine').estimate,
    );
    expect([known.basis, unknown.basis]).toEqual(['expected-duration', 'history']);
  });
});

describe('Help', () => {
  const help = (world, options) => explainerOf(world).submit('draft', options).remedies[0];

  test('names the jobs that end first, even on a node that is not the nearest miss', () => {
    const world = gpus(3);
    const runs = { slow: [3, '5h'], a: [6, '20m'], b: [2, '40m'], idle: [1, '10m'], late: [7, '9h'] };
    const nodes = { slow: 0, a: 1, b: 1, idle: 2, late: 2 };
    for (const [name, [gpu, duration]] of Object.entries(runs))
      world.submit(name, {
        gpu,
        ...lasts(duration),
        nodeSelector: { 'kubernetes.io/hostname': `node-${nodes[name]}` },
      });
    expect([6, 8].map((gpu) => help(world, { gpu }))).toEqual([
      'There is enough for it once workload/a ends, in about 20m',
      'There is enough for it once workload/b and workload/a end, in about 40m',
    ]);
  });

  test('names the last few of many', () => {
    const world = gpus(1, { gpu: 8 });
    for (let job = 1; job <= 8; job++) world.submit(`j${job}`, { gpu: 1, ...lasts(`${job}h`) });
    expect(help(world, { gpu: 6 })).toBe(
      'There is enough for it once workload/j6, workload/j5, workload/j4 and some others end, in about 6h',
    );
  });
});

describe('a hold', () => {
  /** `big` holds the node, half of which `runs` has for 50 minutes more. */
  const held = (queue = {}, options = limited(3600)) =>
    gpus(1, queue)
      .submit('runs', { gpu: 4, ...options })
      .submit('big', { gpu: 8 })
      .wait(600);
  const limitIn = ({ remedies }) => Number(/spec.maximumExecutionTimeSeconds=(\d+)/.exec(remedies.join())?.[1]);

  test.for([limited(3600), {}])('gives a time limit that the controller still accepts a minute later', (options) => {
    const world = held({}, options).wait(900);
    const seconds = limitIn(explainerOf(world).submit('draft', { gpu: 4 }));
    world.wait(60).submit('greedy', { gpu: 4, ...limited(seconds + 180) });
    expect(world.submit('modest', { gpu: 4, ...limited(seconds) }).running).toEqual(['modest', 'runs']);
  });

  test('gives none where no limit would do', () => {
    const limits = [
      explainerOf(held()).submit('draft', { gpu: 5 }),
      explainerOf(held({ strategy: 'StrictFIFO' })).submit('draft', { gpu: 4 }),
      explainerOf(held().wait(2995)).submit('draft', { gpu: 4 }),
      explainerOf(held()).explain('big'),
    ].map(limitIn);
    expect(limits).toEqual([NaN, NaN, NaN, NaN]);
  });

  test('is shown by queues and by nodes', () => {
    const world = held().wait(300);
    const rooms = viewOf(coreOf(world), world.now).flavors();
    const hold = { job: { name: 'big' }, nodes: ['node-0'], since: timestamp(world.now - 5 * MINUTE) };
    expect([treeOf(world, undefined)[0].holds, rooms[0].holds]).toMatchObject([[hold], [hold]]);
    expect(queues(world, accessOf())).toMatchInlineSnapshot(`
      "ClusterQueue main: 1 admitted, 1 waiting
         default-flavor  example.com/gpu  █░░░░░░░░░░░░░░░░░░░  4/99
         1. workload/big  15m  waits for room on the nodes
         workload/big holds node-0: for 5m so far, and until 2030-01-01T01:10:02Z
      "
    `);
    expect(queues(world, TENANT)).toContain('workload/big holds node-0');
    expect(textOf(roomLines(rooms, true, 'default', world.now))).toMatch(
      /workload\/big holds node-0: for 5m.*node-0 +4\/8.*is held for workload\/big/s,
    );
  });
});

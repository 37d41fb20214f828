import { describe, expect, test } from 'vitest';
import { clusterQueue, KUEUE, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const FAIR = '\nfairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}\n';

function cohort(name, parentName?, cpu?) {
  const { resourceGroups } = clusterQueue({ cpu }).spec;
  return { apiVersion: KUEUE, kind: 'Cohort', metadata: { name }, spec: { parentName, resourceGroups } };
}

function shared(quotas, config = '') {
  const world = new World({ config }).nodes(1, { cpu: 1000 });
  for (const [name, cpu] of Object.entries(quotas)) world.queue({ name, cohort: 'c', cpu });
  return world;
}

/** Creates Workloads a second apart, decides on all at once, and returns those admitted, in order. */
function race(world, workloads) {
  const from = world.decisions.length;
  for (const [name, options] of Object.entries(workloads)) {
    world.now += 1000;
    world.put(workload({ name, queue: name[0], cpu: 1, ...options }));
  }
  const admitted = world.settle().decisions.filter(({ kind }, index) => index >= from && kind === 'admitted');
  return admitted.map((decision) => decision.workload.replace('default/', ''));
}

describe.each([
  ['classic order', ''],
  ['fair order', FAIR],
])('%s', (_, config) => {
  test('puts a queue within its quota before a borrower of higher priority', () => {
    expect(race(shared({ a: 0, b: 1 }, config), { a: { priority: 9 }, b: {} })).toEqual(['b']);
  });

  test('goes by priority and then age among equals', () => {
    const world = shared({ a: 0, b: 0, d: 0, lender: 2 }, config);
    expect(race(world, { b: {}, a: {}, d: { priority: 1 } })).toEqual(['d', 'b']);
  });

  test('puts borrowing from a near cohort before borrowing from a far one', () => {
    const world = shared({ a: 0 }, config)
      .put(cohort('near', 'c', 1))
      .queue({ name: 'b', cohort: 'near', cpu: 0 });
    expect(race(world, { a: { priority: 9 }, b: {} })).toEqual(['b']);
  });
});

describe('among borrowers', () => {
  const backlog = { a1: {}, a2: {}, a3: {}, a4: {}, b1: {}, b2: {}, b3: {}, b4: {} };

  test('classic order lets the earliest take everything', () => {
    expect(race(shared({ a: 0, b: 0, lender: 4 }), backlog)).toEqual(['a1', 'a2', 'a3', 'a4']);
  });

  test('fair order ranks again after each admission', () => {
    expect(race(shared({ a: 0, b: 0, lender: 4 }, FAIR), backlog)).toEqual(['a1', 'b1', 'a2', 'b2']);
  });

  test.each([
    ['3', ['a1', 'b1', 'b2', 'b3']],
    ['0', ['a1', 'a2', 'a3', 'a4']],
  ])('fair order at weight %s admits %j', (weight, expected) => {
    const world = shared({ a: 0, lender: 4 }, FAIR);
    world.queue({ name: 'b', cohort: 'c', cpu: 0, spec: { fairSharing: { weight } } });
    expect(race(world, backlog).sort()).toEqual(expected);
  });

  test('fair order counts a head as if it were admitted', () => {
    expect(race(shared({ a: 0, b: 0, lender: 4 }, FAIR), { a: { cpu: 4, priority: 9 }, b: {} })).toEqual(['b']);
  });

  test('fair order treats a cohort as one contender', () => {
    const world = shared({ d: 0, lender: 4 }, FAIR).put(cohort('team', 'c'));
    world.queue({ name: 'a', cohort: 'team', cpu: 0 }).queue({ name: 'b', cohort: 'team', cpu: 0 });
    expect(race(world, { ...backlog, d1: {}, d2: {}, d3: {} }).sort()).toEqual(['a1', 'b1', 'd1', 'd2']);
  });
});

describe('a head that waits for lent quota', () => {
  const lent = (strategy) =>
    shared({ b: 0 })
      .queue({ name: 'a', cohort: 'c', cpu: 4, strategy })
      .submit('b1', { queue: 'b', cpu: 2 })
      .submit('head', { queue: 'a', cpu: 4 })
      .submit('b2', { queue: 'b', cpu: 2 });

  test('keeps it from borrowers under StrictFIFO', () => {
    const world = lent('StrictFIFO');
    expect(world.running).toEqual(['b1']);
    expect(world.why('b2')).toContain('kept for a Workload that is ahead of it');
    expect(world.finish('b1').running).toEqual(['head']);
  });

  test('lets go of it when it is deleted', () => {
    expect(lent('StrictFIFO').finish('head').running).toEqual(['b1', 'b2']);
  });

  test('does not keep it under BestEffortFIFO', () => {
    expect(lent('BestEffortFIFO').running).toEqual(['b1', 'b2']);
  });

  test('keeps it from later heads only', () => {
    const world = lent('StrictFIFO').queue({ name: 'd', cohort: 'c', cpu: 1 });
    world.submit('later', { queue: 'd', cpu: 1 });
    expect(world.running).toEqual(['b1']);
    expect(world.submit('ahead', { queue: 'd', cpu: 1, priority: 1 }).running).toEqual(['ahead', 'b1']);
  });
});

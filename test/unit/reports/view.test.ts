import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Core } from '../../../src/admission/index.ts';
import { readyForReports } from '../../../src/reports/allowances.ts';
import { WorkloadExplainer } from '../../../src/reports/explain/workload-explainer.ts';
import { QueueTree } from '../../../src/reports/queue-tree.ts';
import { viewOf } from '../../../src/reports/view/index.ts';
import { NOT_ADMITTED, PENDING_IN_METRICS, PENDING_IN_STATUS, sumOf } from '../../../src/reports/view/phases.ts';
import { admissionCheck, clusterQueue, FLAVOR, localQueue, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';
import { accessOf } from './reading.ts';
import { play, scenario, worldOf } from './worlds.ts';

const MAIN = { kind: 'ClusterQueue', name: 'main' };
const viewIn = (world) => viewOf(world.core, world.now);
const names = (page) => page.map(({ name }) => name);

function finished(steps) {
  for (;;) {
    const { done, value } = steps.next();
    if (done) return value;
  }
}

function readAll({ core, now }) {
  const view = viewOf(core, now);
  const queues = view.queues();
  return {
    queues,
    tree: new QueueTree(view, accessOf(), undefined).roots,
    flavors: view.flavors(),
    backlogs: queues.clusterQueues.map(({ name }) => [
      finished(view.requests(name)),
      finished(view.nodeRefusals(name)),
      view.available({ kind: 'ClusterQueue', name }, 'unlisted', 'cpu'),
    ]),
    pending: queues.localQueues.map(({ key }) => view.pending({ kind: 'LocalQueue', name: key })),
  };
}

/** Explains every Workload on a fork, and submits one there that preempts what it can. */
function explainAll(world, access) {
  const fork = Core.from(world.core.snapshot());
  readyForReports(fork, access, world.now);
  const explainer = new WorkloadExplainer(fork, access, [], world.now);
  for (const each of world.all('Workload')) explainer.explain(each);
  for (const name of ['draft', 'next']) {
    const { metadata, spec } = workload({ name, queue: 'a', cpu: 5, priority: 9 });
    explainer.submit({ metadata: { ...metadata, uid: name }, spec });
  }
}

/** What a reader could leave behind that a snapshot does not show. */
function insidesOf({ state }) {
  const { byName, cohorts, localQueues } = state.queues;
  return {
    cells: [...byName.values().map(({ quotaNode }) => quotaNode), ...cohorts.values()].map(({ cells }) => [
      ...cells.keys(),
    ]),
    queues: [...byName.values(), ...localQueues.values()].map(({ version }) => version),
    requests: [...state.workloads.values()].map(({ sharedRequests }) => sharedRequests && { ...sharedRequests }),
  };
}

describe('reading', () => {
  test('changes nothing: a core that is read all the time decides as one that never is', async () => {
    let decisions = 0;
    const property = fc.property(scenario, (given) => {
      const [read, unread] = [worldOf(given), worldOf(given)];
      for (const [index, event] of given.events.entries()) {
        for (const world of [read, unread]) play(world, given, event, index);
        const before = insidesOf(read);
        readAll(read);
        expect(insidesOf(read)).toEqual(before);
      }
      const outcomeOf = (world) => ({
        decisions: world.settle().decisions.map(({ kind, workload, wait }) => [kind, workload, wait?.message]),
        snapshot: world.core.snapshot(),
      });
      expect(outcomeOf(read)).toEqual(outcomeOf(unread));
      decisions += read.decisions.length;
    });
    await fc.assert(property, { seed: 1, numRuns: 25, endOnFailure: true });
    expect(decisions).toBeGreaterThan(300);
  });

  test('and explaining on a fork leave the snapshot as it was', async () => {
    const property = fc.property(scenario, fc.boolean(), (given, isTenant) => {
      const world = worldOf(given);
      for (const [index, event] of given.events.entries()) play(world, given, event, index);
      const before = structuredClone(world.decide().core.snapshot());
      readAll(world);
      explainAll(world, accessOf(isTenant ? { workloads: false, checks: false, namespaces: false } : {}));
      expect(structuredClone(world.core.snapshot())).toEqual(before);
    });
    await fc.assert(property, { seed: 1, numRuns: 20, endOnFailure: true });
  });

  test('is never stale, and each count is that of the Workloads in its phase', async () => {
    const phases = new Set();
    const property = fc.property(scenario, (given) => {
      const world = worldOf(given);
      for (const [index, event] of given.events.entries()) {
        play(world, given, event, index);
        const view = viewIn(world);
        for (const { key, counts } of view.queues().localQueues) {
          const inQueue = world.all('Workload').filter(({ spec }) => `default/${spec.queueName}` === key);
          const found = inQueue.flatMap(({ metadata }) => view.workload(`default/${metadata.name}`)?.phase ?? []);
          const counted = Object.entries(counts).flatMap(([phase, count]) => Array(count).fill(phase));
          expect(counted.sort()).toEqual(found.sort());
          for (const phase of found) phases.add(phase);
        }
        const cached = readAll(world);
        const { byName, localQueues } = world.state.queues;
        // Only every third time, so that what was cached earlier has had time to go stale.
        if (index % 3 > 0) continue;
        for (const queue of [...byName.values(), ...localQueues.values()]) queue.version++;
        expect(cached).toEqual(readAll(world));
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 25, endOnFailure: true });
    expect([...phases].sort()).toEqual(['Active', 'Admitted', 'Gated', 'Inadmissible', 'QuotaReserved', 'Stopped']);
  });
});

describe('a queue with a Workload in every phase', () => {
  function crowded() {
    const spec = { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } };
    const world = new World().nodes(1, { cpu: 8 }).queue({ cpu: 2 }).submit('runs', { cpu: 1 });
    world.put(
      admissionCheck('budget'),
      localQueue({ name: 'held', clusterQueue: 'main', spec: { stopPolicy: 'Hold' } }),
    );
    world
      .put(clusterQueue({ cpu: 2, spec }))
      .submit('checked', { cpu: 1 })
      .submit('refused', { cpu: 2 });
    world.submit('gated', { cpu: 4, annotations: { 'kueue.x-k8s.io/admission-gated-by': 'example.com/gate' } });
    return world.submit('stopped', { cpu: 8, queue: 'held' }).put(workload({ name: 'new', cpu: '500m', priority: 1 }));
  }

  test('counts as pending what Kueue does in each place', () => {
    const view = viewIn(crowded());
    const { counts } = view.clusterQueue('main');
    expect(counts).toEqual({ Admitted: 1, QuotaReserved: 1, Active: 1, Inadmissible: 1, Gated: 1, Stopped: 1 });
    expect([PENDING_IN_METRICS, PENDING_IN_STATUS, NOT_ADMITTED].map((it) => sumOf(counts, it))).toEqual([2, 3, 5]);
    expect(new QueueTree(view, accessOf(), undefined).roots).toMatchObject([{ admitted: 1, pending: 4 }]);
    expect(view.workload('default/refused').place).toMatchObject({ position: 2, of: 2, ahead: [{ name: 'new' }] });
    expect(finished(view.requests('main'))).toEqual(new Map([['cpu', 2500]]));
  });

  test('lists them a page at a time', () => {
    const view = viewIn(crowded());
    expect(names(view.pending(MAIN))).toEqual(['checked', 'new', 'refused', 'gated', 'stopped']);
    expect(names(view.pending(MAIN, 1, 2))).toEqual(['new', 'refused']);
    expect(view.pending(MAIN, 5, 2)).toEqual([]);
    expect(names(view.pending({ kind: 'LocalQueue', name: 'default/held' }))).toEqual(['stopped']);
    expect([view.pending({ ...MAIN, name: 'typo' }), view.workload('default/typo')]).toEqual([[], undefined]);
  });
});

test("a queue's figures are kept until it changes, whatever happens in another", () => {
  const world = new World().nodes(1, { cpu: 8 }).queue({ cpu: 2 }).queue({ name: 'other', cpu: 2 }).settle();
  const figures = () => viewIn(world).clusterQueue('main').resources;
  const idle = figures();
  world.submit('elsewhere', { cpu: 1, queue: 'other' });
  expect(figures()).toBe(idle);
  world.submit('here', { cpu: 1 });
  expect(figures()).toMatchObject([{ flavor: FLAVOR, resource: 'cpu', nominal: 2000, reserved: 1000 }]);
});

test('sums over the waiting Workloads offer a pause after each, and survive a change in one', () => {
  const world = new World().nodes(1, { cpu: 1 }).queue({ cpu: 999 });
  for (let i = 0; i < 40; i++) world.put(workload({ name: `w${i}`, cpu: 2 + i }));
  const view = viewIn(world.settle());
  expect([[...view.requests('main')].length, [...view.nodeRefusals('main')].length]).toEqual([40, 40]);
  expect(finished(view.nodeRefusals('main'))).toEqual([
    { predicate: 'NodeResourcesFit', verdict: 'Never', workloads: 40 },
  ]);
  const steps = view.requests('main');
  steps.next();
  world.remove('ClusterQueue', 'main').remove('LocalQueue', 'default/main').settle();
  expect(finished(steps)).toEqual(new Map([['cpu', 860_000]]));
});

/** Random cohort trees, nodes and orders of events. */
import * as fc from 'fast-check';
import { clusterQueue, flavor, KUEUE, node, pod, workload } from '../harness/builders.ts';
import { auditMissedPreemptions } from './audit.ts';
import { World } from './world.ts';

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const between = (min, max) => fc.integer({ min, max });
const quota = fc.record({
  nominalQuota: fc.nat(10),
  borrowingLimit: maybe(fc.nat(12)),
  lendingLimit: maybe(fc.nat(10)),
});
const quotas = fc.array(fc.record({ cpu: quota, gpu: quota }), { minLength: 1, maxLength: 2 });

const queue = fc.record({
  cohort: fc.constantFrom('root', 'root', 'left', 'right', undefined),
  quotas,
  strategy: fc.constantFrom('BestEffortFIFO', 'BestEffortFIFO', 'StrictFIFO'),
  within: fc.constantFrom('LowerPriority', 'LowerOrNewerEqualPriority', 'Never'),
  reclaim: fc.constantFrom('Any', 'LowerPriority', 'Never'),
  whileBorrowing: fc.boolean(),
  weight: fc.constantFrom(1, 1, 2, 0),
  flavorFungibility: fc.record({
    whenCanBorrow: fc.constantFrom('MayStopSearch', 'TryNextFlavor'),
    whenCanPreempt: fc.constantFrom('MayStopSearch', 'TryNextFlavor'),
  }),
});

const podSet = fc.record({ count: between(1, 3), cpu: between(1, 4), gpu: maybe(between(1, 3)) });
const machine = fc.record({ cpu: between(4, 10), gpu: fc.nat(6), pool: fc.constantFrom('a', 'b') });
const pick = fc.nat(1000);
const event = fc.oneof(
  {
    weight: 10,
    arbitrary: fc.record({
      do: fc.constant('submit'),
      queue: pick,
      priority: fc.nat(3),
      podSets: fc.array(podSet, { minLength: 1, maxLength: 2 }),
      isPartial: fc.constantFrom(false, false, true),
      limit: maybe(fc.constantFrom(5000, 50_000)),
    }),
  },
  { weight: 6, arbitrary: fc.record({ do: fc.constantFrom('settle', 'decide', 'write'), pick }) },
  { weight: 5, arbitrary: fc.record({ do: fc.constantFrom('finish', 'stop', 'stop', 'reprioritise'), pick }) },
  {
    weight: 2,
    arbitrary: fc.record({ do: fc.constantFrom('restart', 'wait', 'touch', 'addNode', 'free'), pick, machine }),
  },
);

export const scenario = fc.record({
  strategies: fc.constantFrom(
    '',
    '',
    'LessThanOrEqualToFinalShare',
    'LessThanInitialShare',
    'LessThanOrEqualToFinalShare, LessThanInitialShare',
  ),
  cohorts: fc.tuple(maybe(quotas), maybe(quotas), maybe(quotas)),
  queues: fc.array(queue, { minLength: 2, maxLength: 4 }),
  machines: fc.array(machine, { minLength: 2, maxLength: 4 }),
  slowStops: fc.boolean(),
  events: fc.array(event, { minLength: 20, maxLength: 60, size: 'max' }),
});

/** Two queues contend for a cohort's quota with single pods, on nodes that are never short. So preemptions are many. */
const plain = (nominalQuota) => ({ cpu: { nominalQuota }, gpu: { nominalQuota: 0 } });
export const contest = fc
  .record({
    flavors: between(1, 2),
    shared: between(8, 14),
    small: between(1, 2),
    strategies: fc.constantFrom('LessThanOrEqualToFinalShare', 'LessThanOrEqualToFinalShare, LessThanInitialShare'),
    events: fc.array(
      fc.oneof(
        {
          weight: 4,
          arbitrary: fc.record({
            do: fc.constant('submit'),
            queue: pick,
            priority: fc.nat(3),
            podSets: fc.tuple(fc.record({ count: fc.constant(1), cpu: between(1, 6) })),
          }),
        },
        { weight: 1, arbitrary: fc.record({ do: fc.constantFrom('finish', 'stop', 'stop', 'wait'), pick }) },
      ),
      { minLength: 10, maxLength: 20 },
    ),
  })
  .map(({ flavors, shared, small, strategies, events }) => {
    const flavorFungibility = { whenCanBorrow: 'MayStopSearch', whenCanPreempt: 'MayStopSearch' };
    const rival = { cohort: 'root', within: 'LowerPriority', reclaim: 'Any', weight: 1, flavorFungibility };
    // The second queue's jobs are all small, and it starts with most of a flavor.
    const ofSecond = { do: 'submit', queue: 1, priority: 0, podSets: [{ count: 1, cpu: small }] };
    const filling = Array(Math.floor((shared - 3) / small)).fill(ofSecond);
    const sized = (each) => (each.queue % 2 === 1 ? { ...ofSecond, priority: each.priority } : each);
    return {
      strategies,
      cohorts: [Array(flavors).fill(plain(shared))],
      queues: Array(2).fill({ ...rival, quotas: Array(flavors).fill(plain(0)) }),
      machines: [{ cpu: 99, gpu: 0, pool: 'a' }],
      slowStops: flavors > 1,
      events: [...filling, ...events.map(sized)].flatMap((each) => [each, { do: 'look' }]),
    };
  });

/** Flavor f0 is one pool, and f1 is every node, so the two share nodes. */
function flavorsOf(given, hasParent) {
  const limited = ({ nominalQuota, borrowingLimit, lendingLimit }) =>
    hasParent
      ? { nominalQuota, borrowingLimit, lendingLimit: lendingLimit && Math.min(lendingLimit, nominalQuota) }
      : nominalQuota;
  return given.map(({ cpu, gpu }, i) => ({
    name: `f${given.length === 1 ? 1 : i}`,
    cpu: limited(cpu),
    gpu: limited(gpu),
  }));
}

export function build({ strategies, cohorts, queues, machines, slowStops }) {
  const fair = strategies && `fairSharing: {preemptionStrategies: [${strategies}]}\n`;
  const world = new World({
    config: `${fair}waitForPodsReady: {timeout: 100h}`,
    slowStops,
    holdAfterMs: 30_000,
    holdExpiryMs: 100_000,
  });
  world.put(flavor({ name: 'f0', nodeLabels: { pool: 'a' } }), flavor({ name: 'f1' }));
  for (const [i, name] of ['root', 'left', 'right'].entries()) {
    const resourceGroups = cohorts[i] && clusterQueue({ flavors: flavorsOf(cohorts[i], i > 0) }).spec.resourceGroups;
    world.put({
      apiVersion: KUEUE,
      kind: 'Cohort',
      metadata: { name },
      spec: { parentName: i > 0 ? 'root' : undefined, resourceGroups },
    });
  }
  for (const [
    i,
    { cohort, strategy, within, reclaim, whileBorrowing, weight, flavorFungibility, quotas },
  ] of queues.entries()) {
    const borrowWithinCohort = { policy: whileBorrowing && reclaim !== 'Never' ? 'LowerPriority' : 'Never' };
    const preemption = { withinClusterQueue: within, reclaimWithinCohort: reclaim, borrowWithinCohort };
    world.queue({
      name: `q${i}`,
      cohort,
      strategy,
      preemption,
      flavors: flavorsOf(quotas, cohort),
      spec: { flavorFungibility, fairSharing: { weight } },
    });
  }
  for (const [i, { pool, ...size }] of machines.entries())
    world.put(node({ ...size, name: `n${i}`, labels: { pool } }));
  return world.put(pod({ name: 'foreign', node: 'n0', cpu: 2 }));
}

export function play(world, each, index, queues) {
  const one = (items) => items[each.pick % items.length];
  const some = one(world.all('Workload'));
  const stopping = one([...world.state.leaving].sort((a, b) => (a.uid < b.uid ? -1 : 1)));
  switch (each.do) {
    case 'submit': {
      world.now += 1000 * (index % 2);
      const podSets = each.podSets.map((set, i) => ({ ...set, minCount: each.isPartial && i === 0 ? 1 : undefined }));
      const spec = { maximumExecutionTimeSeconds: each.limit };
      return world.put(
        workload({ name: `w${index}`, queue: `q${each.queue % queues}`, priority: each.priority, podSets, spec }),
      );
    }
    case 'write':
      return world.unreconciled.length > 0 && world.reconcile(one(world.unreconciled));
    case 'finish':
      return some && world.remove('Workload', `default/${some.metadata.name}`);
    case 'stop':
      return stopping && world.stop(stopping.workload.metadata.name);
    case 'reprioritise':
      return some && world.put({ ...some, spec: { ...some.spec, priority: each.pick % 4 } });
    case 'look':
      return auditMissedPreemptions(world.settle());
    case 'wait':
      return world.wait(40);
    case 'touch':
      return world.put(one(world.all('ClusterQueue')));
    case 'addNode':
      return world.put(node({ ...each.machine, name: `n-${index}`, labels: { pool: each.machine.pool } }));
    case 'free':
      return world.remove('Pod', 'default/foreign');
    default:
      return world[each.do]();
  }
}

/** BERTH_WORLDS and BERTH_SEED run other worlds. */
export function forWorlds(worlds, runs, check) {
  const { BERTH_WORLDS = runs, BERTH_SEED = 1 } = process.env;
  return fc.assert(fc.property(worlds, check), {
    seed: Number(BERTH_SEED),
    numRuns: Number(BERTH_WORLDS),
    endOnFailure: true,
  });
}

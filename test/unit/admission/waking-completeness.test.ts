/** No event fails to wake a Workload that it helps. BERTH_WORLDS and BERTH_SEED run other worlds. */
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { keyOf } from '../../../src/api/meta.ts';
import { clusterQueue, flavor, localQueue, namespace, node, pod, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const HOST = 'kubernetes.io/hostname';
const between = (min, max) => fc.integer({ min, max });
const seldom = (...values) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, fc.constantFrom(...values));
const app = fc.constantFrom('a', 'b', 'c');
const rules = fc.record({
  app,
  other: app,
  key: fc.constantFrom(HOST, 'zone'),
  kind: fc.constantFrom(undefined, undefined, 'podAntiAffinity', 'podAntiAffinity', 'podAffinity', 'spread', 'port'),
});
const machine = fc.record({
  name: fc.constantFrom('n0', 'n1', 'n2', 'n3'),
  cpu: fc.constantFrom(4, 8, 8),
  zone: fc.constantFrom('x', 'y'),
  taint: seldom('node.kubernetes.io/not-ready', 'node.kubernetes.io/not-ready', 'dedicated'),
});
const queue = fc.record({
  name: fc.constantFrom('q0', 'q1', 'q2'),
  cpu: fc.constantFrom(2, 8, 16, 99),
  cohort: fc.constantFrom(undefined, 'left', 'left', 'right'),
  strategy: seldom('StrictFIFO'),
  preemption: fc.constantFrom(
    undefined,
    { withinClusterQueue: 'LowerPriority' },
    { withinClusterQueue: 'LowerPriority', reclaimWithinCohort: 'Any' },
  ),
});
const podSet = fc.record({ count: fc.constantFrom(1, 1, 2, 3), cpu: between(1, 4), zone: seldom('x', 'y'), rules });
const action = (name, weight, fields = {}) => ({
  weight,
  arbitrary: fc.record({ do: fc.constant(name), pick: fc.nat(1000), ...fields }),
});
const event = fc.oneof(
  action('submit', 10, {
    priority: fc.nat(3),
    podSets: fc.oneof(fc.tuple(podSet), fc.tuple(podSet), fc.tuple(podSet, podSet)),
  }),
  action('finish', 4),
  action('pod', 4, { cpu: fc.nat(4), rules, sort: seldom('daemon', 'placeholder') }),
  action('podEnds', 4),
  action('node', 4, { machine }),
  action('nodeGoes', 1),
  action('queue', 1, { queue }),
  action('cohort', 1, {
    name: fc.constantFrom('left', 'right'),
    parentName: fc.constantFrom(undefined, 'left', 'top'),
  }),
  action('limits', 1, { cpu: fc.constantFrom(2, undefined) }),
  action('resourceQuota', 1, { cpu: fc.constantFrom(6, 99) }),
  action('flavor', 1, { zone: seldom('x') }),
  action('route', 1),
  action('wait', 1),
  action('rest', 12),
);
const scenario = fc.record({
  config: fc.constantFrom('', '', 'fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}\n'),
  queues: fc.array(queue, { minLength: 3, maxLength: 3 }),
  machines: fc.array(machine, { minLength: 3, maxLength: 6 }),
  events: fc.array(event, { minLength: 30, maxLength: 60, size: 'max' }),
});

function shapeOf({ app, other, key: topologyKey, kind }) {
  const term = { topologyKey, labelSelector: { matchLabels: { app: other } } };
  const spread = { topologySpreadConstraints: [{ ...term, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }] };
  return {
    podLabels: { app },
    affinity: kind?.startsWith('pod')
      ? { [kind]: { requiredDuringSchedulingIgnoredDuringExecution: [term] } }
      : undefined,
    podSpec: kind === 'spread' ? spread : undefined,
    container: kind === 'port' ? { ports: [{ containerPort: 80, hostPort: 80 }] } : undefined,
  };
}

const nodeOf = ({ name, cpu, zone, taint }) =>
  node({ name, cpu, labels: { zone }, taints: taint && [{ key: taint, effect: 'NoSchedule' }] });

function play(world, each, index) {
  const one = (items) => items[each.pick % items.length];
  const remove = (object) => object && world.remove(object.kind, keyOf(object.metadata));
  const inDefault = (kind, spec) => world.put({ kind, metadata: { name: 'only', namespace: 'default' }, spec });
  switch (each.do) {
    case 'submit': {
      const podSets = each.podSets.map(({ zone, rules, ...set }) => ({
        ...set,
        ...shapeOf(rules),
        nodeSelector: zone && { zone },
      }));
      world.now += 1000;
      return world.put(workload({ name: `w${index}`, queue: `q${each.pick % 3}`, priority: each.priority, podSets }));
    }
    case 'finish':
      return remove(one(world.all('Workload')));
    case 'pod': {
      const spec = { priority: each.sort === 'placeholder' ? -10 : 0 };
      const object = pod({ name: `p${index}`, node: `n${each.pick % 4}`, cpu: each.cpu, spec, ...shapeOf(each.rules) });
      if (each.sort === 'daemon')
        object.metadata.ownerReferences = [{ kind: 'DaemonSet', name: 'd', controller: true }];
      return world.put(object);
    }
    case 'podEnds':
      return remove(one(world.all('Pod').filter(({ metadata }) => metadata.name.startsWith('p'))));
    case 'node':
      return world.put(nodeOf(each.machine));
    case 'nodeGoes':
      return remove(one(world.all('Node')));
    case 'queue':
      return world.put(clusterQueue(each.queue));
    case 'cohort':
      return world.put({ kind: 'Cohort', metadata: { name: each.name }, spec: { parentName: each.parentName } });
    case 'limits':
      return inDefault('LimitRange', { limits: each.cpu ? [{ type: 'Container', min: { cpu: each.cpu } }] : [] });
    case 'resourceQuota':
      return inDefault('ResourceQuota', { hard: { 'requests.cpu': each.cpu } });
    case 'flavor':
      return world.put(flavor({ nodeLabels: each.zone && { zone: each.zone } }));
    case 'route':
      return world.put(localQueue({ name: `q${each.pick % 3}`, clusterQueue: `q${each.pick % 4}` }));
    default:
      return world.wait(each.do === 'wait' ? 40 : 0);
  }
}

function waitsIn({ state }) {
  const parked = state.workloads.values().filter(({ eqClass }) => eqClass?.pendingQueue.parked.has(eqClass));
  return new Map(parked.map(({ key, eqClass }) => [key, eqClass.wait]));
}

/** An outage is followed only for a Workload that has quota, which others may take without waking it. */
function kindOf({ reason, isHopeless = false, refused = [] }, hasQuota) {
  return { reason, isHopeless, isOut: hasQuota && refused.some(({ verdict }) => verdict.refusal.outages) };
}

/** The quota trees are those that a new leader would build. */
function treesIn({ state: { queues } }) {
  const quotaOf = ({ path, cells }) => [
    path.map(({ name }) => name),
    [...cells.values()].filter(({ quota, used }) => quota + used > 0).map(({ quota, used }) => [quota, used]),
  ];
  const defined = [...queues.byName.values()].filter(({ object }) => object);
  return Object.fromEntries([
    ...[...queues.cohorts].map(([name, root]) => [name, quotaOf(root)]),
    ...defined.map((each) => [each.name, [quotaOf(each.quotaNode), each.inactivity, queues.inCohortTree(each).length]]),
  ]);
}

/** Returns how many Workloads it judged. */
function auditWaking(world) {
  const before = waitsIn(world);
  const from = world.decisions.length;
  for (const { pendingQueue } of world.state.queues.byName.values())
    for (const eqClass of [...pendingQueue.parked]) pendingQueue.wake(eqClass);
  const decisions = world.decide().decisions.slice(from);
  const started = decisions.filter(({ kind }) => kind === 'admitted' || kind === 'preempts');
  expect(started.map(({ workload }) => `${workload} slept on: ${before.get(workload)?.message}`)).toEqual([]);
  for (const [key, wait] of waitsIn(world)) {
    const was = before.get(key) ?? wait;
    const hasQuota = ![was, wait].some((each) => each.lacksQuota || each.overResourceQuota);
    expect(kindOf(was, hasQuota), `${key}: ${was.message} => ${wait.message}`).toEqual(kindOf(wait, hasQuota));
  }
  return decisions.length;
}

test('once the core is at rest, waking everything starts nothing and changes the kind of no verdict', async () => {
  const seen = { judged: 0, admittedLater: 0, preempts: 0, holds: 0 };
  const property = fc.property(scenario, ({ config, queues, machines, events }) => {
    const world = new World({ config: `${config}waitForPodsReady: {timeout: 100h}`, holdAfterMs: 30_000 });
    world.put(namespace('default'), ...machines.map(nodeOf));
    for (const [i, options] of queues.entries()) world.queue({ ...options, name: `q${i}` });
    for (let i = 0; i < 6; i++) world.put(workload({ name: `low${i}`, queue: `q${i % 3}`, cpu: 2, priority: -1 }));
    world.settle();
    const refused = new Set();
    world.onDecision = ({ kind, workload }) => {
      if (kind === 'waits') refused.add(workload);
      else if (kind === 'admitted') seen.admittedLater += Number(refused.delete(workload));
      else if (kind in seen) seen[kind]++;
    };
    for (const [index, each] of events.entries()) {
      play(world, each, index);
      if (each.do === 'rest') seen.judged += auditWaking(world);
    }
    const trees = treesIn(world.settle());
    expect(treesIn(world.fork().decide())).toEqual(trees);
  });
  const { BERTH_WORLDS = 80, BERTH_SEED = 1 } = process.env;
  await fc.assert(property, { seed: Number(BERTH_SEED), numRuns: Number(BERTH_WORLDS), endOnFailure: true });
  if (process.env.BERTH_WORLDS) console.log(seen);
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(5);
}, 600_000);

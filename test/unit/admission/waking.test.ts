/** An event costs judgements only for the Workloads that it could help. */
import { describe, expect, test } from 'vitest';
import { refresh } from '../../../src/admission/state/refresh.ts';
import * as build from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const { clusterQueue, flavor, localQueue, namespace, node, pod, workload } = build;
const SHAPES = 150;
const FAIR = 'fairSharing: {preemptionStrategies: [LessThanInitialShare]}';
const NOT_READY = [{ key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' }];

const rule = (kind, app) => ({
  [kind]: {
    requiredDuringSchedulingIgnoredDuringExecution: [
      { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app } } },
    ],
  },
});
const limitRange = (namespace, cpu) => ({
  kind: 'LimitRange',
  metadata: { name: 'limits', namespace },
  spec: { limits: [{ type: 'Container', max: { cpu } }] },
});
const annotated = (object) => ({ ...object, metadata: { ...object.metadata, annotations: { note: 'new' } } });

/** Four nodes of 8 CPUs with one CPU free each, and many Workloads that each want a little over 4 in their own way. */
function backlog({ queue = {}, each = () => ({}), options = {} } = {}) {
  const world = new World(options).nodes(4, { cpu: 8 }).put(namespace('heavy'));
  for (let i = 0; i < 4; i++) world.put(pod({ name: `full-${i}`, node: `node-${i}`, cpu: 7 }));
  world.queue({ name: 'light', cpu: 9, cohort: queue.cohort });
  world.put(clusterQueue({ name: 'heavy', cpu: 9999, ...queue }), localQueue({ name: 'heavy', namespace: 'heavy' }));
  for (let i = 0; i < SHAPES; i++) {
    const shape = { cpu: `${4001 + i}m`, podLabels: { app: 'heavy' }, affinity: rule('podAntiAffinity', 'heavy') };
    world.put(workload({ name: `h${i}`, namespace: 'heavy', queue: 'heavy', ...shape, ...each(i) }));
  }
  return atRest(world);
}

function atRest(world) {
  for (let seconds = 0; seconds < 5; seconds++) world.wait(1);
  return world;
}

/** How often the many are judged because of an event, at once and in the seconds after it. */
function judgements(world, event) {
  const from = world.decisions.length;
  event(world);
  atRest(world.settle());
  return world.decisions.slice(from).filter(({ kind, workload }) => kind !== 'holds' && workload.startsWith('heavy/'))
    .length;
}

const lightJob = (world) => expect(world.submit('job', { queue: 'light', cpu: 1 }).running).toContain('job') ?? world;
const comeAndGo = (world) => {
  lightJob(world);
  world.finish('job');
};
const flap = (options) => (world) => {
  world.put(node({ cpu: 8, ...options, taints: [...(options.taints ?? []), ...NOT_READY] })).settle();
  world.put(node({ cpu: 8, ...options }));
};

describe.each([
  ['room', {}],
  ['room, and may preempt', { queue: { preemption: { withinClusterQueue: 'LowerPriority' } } }],
  ['room, under fair sharing', { queue: { cohort: 'c' }, options: { config: FAIR } }],
])('many shapes that lack %s are not judged when', (_, given) => {
  const world = backlog(given);

  test.each([
    ["another queue's job starts and ends", comeAndGo],
    ['a full node flaps', flap({ name: 'node-0' })],
    ['a node that they cannot use joins and flaps', flap({ name: 'x', taints: [{ key: 'k', effect: 'NoSchedule' }] })],
    ['a node that is too small joins', (it) => it.put(node({ name: 'small', cpu: 1 }))],
    [
      'a pod that they avoid comes and goes',
      (it) => {
        it.put(pod({ namespace: 'heavy', node: 'node-1', labels: { app: 'heavy' } })).settle();
        it.remove('Pod', 'heavy/pod');
      },
    ],
    ["another namespace's LimitRange is edited", (it) => it.put(limitRange('default', '9'))],
    ['another LocalQueue is stopped', (it) => it.put(localQueue({ name: 'x', spec: { stopPolicy: 'Hold' } }))],
    ['a queue of another cohort is edited', (it) => it.put(clusterQueue({ name: 'far', cpu: 1, cohort: 'far' }))],
    ['another flavor is made', (it) => it.put(flavor({ name: 'other' }))],
    ['a RuntimeClass is made', (it) => it.put({ kind: 'RuntimeClass', metadata: { name: 'vm' } })],
    ['a PriorityClass is made', (it) => it.put({ kind: 'PriorityClass', metadata: { name: 'p' }, value: 1 })],
    ['another namespace is labelled', (it) => it.put(namespace('default', { team: 'a' }))],
    ...['ClusterQueue/heavy', 'LocalQueue/heavy/heavy', 'ResourceFlavor/default-flavor', 'Namespace/heavy'].map(
      (id) => [`${id} is annotated`, (it) => it.put(annotated(it.objects.get(id)))],
    ),
  ])('%s', (_, event) => expect(judgements(world, event)).toBe(0));
});

test('nothing is due while many shapes wait and nothing happens', () => {
  expect(backlog({ options: { holdAfterMs: Infinity } }).core.dueAt).toBe(Infinity);
});

test.each([
  ['', {}],
  [' under fair sharing', { config: FAIR }],
])('room for one goes to the first%s, and the others are not judged', (_, options) => {
  const world = backlog({ options, each: (i) => ({ priority: i === 99 ? 1 : 0 }) });
  expect(judgements(world, (it) => it.remove('Pod', 'default/full-0'))).toBe(1);
  expect(world.running).toEqual(['h99']);
});

test('those that avoid each other are not judged once one of them has the freed node', () => {
  const world = backlog({ each: (i) => ({ cpu: `${2001 + i}m` }) });
  expect(judgements(world, (it) => it.remove('Pod', 'default/full-0'))).toBe(1);
  expect(judgements(world, (it) => it.remove('Workload', 'heavy/h0').remove('Pod', 'heavy/h0-main-0'))).toBe(1);
  expect(world.running).toEqual(['h1']);
});

test('a newcomer takes freed room only after those that are ahead of it', () => {
  const world = backlog({ each: (i) => ({ priority: 1, cpu: `${2001 + i}m`, affinity: undefined }) });
  world.remove('Pod', 'default/full-0').submit('late', { queue: 'light', cpu: 2 });
  expect(world.running).toEqual(['h0', 'h1', 'h2']);
});

test('gangs are not judged until there is room for all their pods', () => {
  const world = backlog({ each: () => ({ pods: 3 }) });
  const free = (i) => judgements(world, (it) => it.remove('Pod', `default/full-${i}`));
  expect([free(0), free(1), free(2)]).toEqual([0, 0, 1]);
  expect(world.running).toEqual(['h0']);
});

test('only the pod that a gang waits for wakes it', () => {
  const world = backlog({ each: (i) => ({ cpu: '10m', affinity: rule('podAffinity', `app-${i}`) }) });
  const arrival = pod({ namespace: 'heavy', node: 'node-1', labels: { app: 'app-7' } });
  expect(judgements(world, comeAndGo)).toBe(0);
  expect(judgements(world, (it) => it.put(arrival))).toBe(1);
  expect(world.running).toEqual(['h7']);
});

test('freed quota wakes only as many as it is enough for', () => {
  const world = backlog({ queue: { cohort: 'c', cpu: 0 } });
  world.put(node({ name: 'large', cpu: 99 })).settle();
  world.put(node({ name: 'larger', cpu: 99 })).settle();
  expect(atRest(world).running).toEqual(['h0', 'h1']);
  expect(judgements(world, (it) => it.submit('job', { queue: 'light', cpu: '100m' }).finish('job'))).toBe(0);
  expect(judgements(world, (it) => it.remove('Workload', 'heavy/h0'))).toBe(1);
  expect(world.running).toEqual(['h1', 'h2']);
});

test('shapes that no node can hold any more are told so, at a bounded rate', () => {
  const world = backlog();
  const hopeless = () => [...world.state.workloads.values()].filter(({ eqClass }) => eqClass.wait.isHopeless).length;
  world.nodes(4, { cpu: 4 }).settle();
  expect(hopeless()).toBe(64);
  expect([hopeless(atRest(world)), hopeless(atRest(world.nodes(4, { cpu: 8 })))]).toEqual([SHAPES, 0]);
});

test('a tenant that keeps editing its LimitRange is judged again only now and then, and by the last edit', () => {
  const world = backlog();
  const edits = (it) => {
    for (let i = 0; i < 20; i++) it.put(limitRange('heavy', `${1000 + i}m`)).decide();
    it.remove('LimitRange', 'heavy/limits');
  };
  expect(judgements(world, edits)).toBe(2 * SHAPES);
  expect(world.state.waitOf('heavy/h0').nodesFit.kind).toBe('NotNow');
});

test('a long round of waking is done in parts, and nobody overtakes meanwhile', () => {
  const world = new World().put(node({ cpu: 8 }), pod({ node: 'node', cpu: 8 })).queue({ cpu: 9999 });
  const decide = () => [...world.core.decide(world.now)].filter((decision) => decision?.kind === 'admitted');
  for (let i = 0; i < 2500; i++) world.put(workload({ name: `w${i}`, cpu: `${5000 + i}m`, priority: i }));
  expect(decide()).toEqual([]);
  refresh(world.remove('Pod', 'default/pod').state, world.now);
  expect(world.state.waker.isBusy).toBe(true);
  expect(decide()).toEqual([{ kind: 'admitted', workload: 'default/w2499' }]);
});

describe('an edit reaches the Workloads that it concerns:', () => {
  const runtime = (cpu) => ({ kind: 'RuntimeClass', metadata: { name: 'vm' }, overhead: { podFixed: { cpu } } });
  const cohort = (name, spec) => ({ kind: 'Cohort', metadata: { name }, spec });
  const lent = { resourceGroups: clusterQueue({ cpu: 9 }).spec.resourceGroups };

  test.each([
    ['a LimitRange', [limitRange('default', '1')], { ...limitRange('default', '1'), spec: { limits: [] } }],
    ['a RuntimeClass', [runtime('9')], runtime('1')],
    ['a flavor', [flavor({ nodeLabels: { pool: 'none' } })], flavor()],
    [
      'a queue of the cohort',
      [clusterQueue({ cpu: 0, cohort: 'c' })],
      clusterQueue({ name: 'l', cpu: 9, cohort: 'c' }),
    ],
    ["a cohort's parent", [clusterQueue({ cpu: 0, cohort: 'c' }), cohort('p', lent)], cohort('c', { parentName: 'p' })],
    [
      'the end of a cycle',
      [clusterQueue({ cpu: 0, cohort: 'c' }), cohort('c', { parentName: 'p' }), cohort('p', { parentName: 'c' })],
      cohort('p', lent),
    ],
    ['its own resource groups', [clusterQueue({ memory: '1Gi' })], clusterQueue({ cpu: 9 })],
    [
      "its namespace's labels",
      [clusterQueue({ cpu: 9, spec: { namespaceSelector: { matchLabels: { team: 'a' } } } })],
      namespace('default', { team: 'a' }),
    ],
  ])('%s', (_, before, edit) => {
    const world = new World().nodes(1, { cpu: 8 }).queue({ cpu: 9 });
    world.put(runtime('0'), ...before).submit('w', { cpu: 2, podSpec: { runtimeClassName: 'vm' } });
    expect([world.running, world.put(edit).settle().running]).toEqual([[], ['w']]);
  });
});

test("an edit leaves other cohorts' quota trees and other namespaces' requests as they are", () => {
  const world = backlog({ queue: { cohort: 'c' } });
  const { queues, workloads, requestsCache, catalog, policy } = world.state;
  const { sharedRequests, workload: object } = workloads.get('heavy/h0');
  const kept = () => [queues.queue('heavy').quotaNode, requestsCache.of(sharedRequests, object, catalog, policy)];
  const before = kept();
  world.put(clusterQueue({ name: 'far', cpu: 1, cohort: 'far' }), limitRange('default', '1')).settle();
  expect(kept().map((each, i) => each === before[i])).toEqual([true, true]);
});

test('a preemptor that lacks quota tries again when room that it could not preempt is freed', () => {
  const world = new World().put(node({ cpu: 8 }), pod({ node: 'node', cpu: 4 }));
  world.queue({ cpu: 6, preemption: { withinClusterQueue: 'LowerPriority' } });
  expect(world.submit('low', { cpu: 2 }).submit('high', { cpu: 6, priority: 1 }).running).toEqual(['low']);
  expect(world.remove('Pod', 'default/pod').settle().running).toEqual(['high']);
});

test('a preemptor tries again when a pod leaves whose anti-affinity kept it off the nodes that it could clear', () => {
  const avoids = rule('podAntiAffinity', 'high');
  avoids.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey = 'zone';
  const world = new World().put(node({ cpu: 8, labels: { zone: 'a' } }));
  world.put(node({ name: 'small', cpu: 1, labels: { zone: 'a' } }), pod({ node: 'small', affinity: avoids }));
  world.queue({ cpu: 99, preemption: { withinClusterQueue: 'LowerPriority' } }).submit('low', { cpu: 8 });
  expect(world.submit('high', { cpu: 8, priority: 1, podLabels: { app: 'high' } }).running).toEqual(['low']);
  expect(world.remove('Pod', 'default/pod').settle().running).toEqual(['high']);
});

import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Heap } from '../../../src/admission/queues/heap.ts';
import { differsInSubstance } from '../../../src/admission/queues/wait.ts';
import { clusterQueue, namespace, node, pod, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const full = (options = {}) =>
  new World()
    .nodes(1, { cpu: 100 })
    .queue({ cpu: 4, ...options })
    .submit('first', { cpu: 4 });

test('higher priority goes first, then the older', () => {
  const world = full().submit('old', { cpu: 4 }).submit('new', { cpu: 4 }).submit('urgent', { cpu: 4, priority: 1 });
  expect(world.finish('first').running).toEqual(['urgent']);
  expect(world.finish('urgent').running).toEqual(['old']);
  expect(world.finish('old').running).toEqual(['new']);
});

test('BestEffortFIFO passes a head that does not fit', () => {
  const world = full({ cpu: 5 }).submit('big', { cpu: 3 }).submit('small', { cpu: 1 });
  expect(world.running).toEqual(['first', 'small']);
  expect(world.why('big')).toMatch(/^no flavor can take pod set main: insufficient unused quota for cpu/);
});

test('StrictFIFO keeps the rest behind its head, and tells them', () => {
  const world = full({ cpu: 5, strategy: 'StrictFIFO' }).submit('big', { cpu: 3 }).submit('small', { cpu: 1 });
  expect(world.running).toEqual(['first']);
  expect(world.why('small')).toMatch(/behind an earlier Workload/);
  expect(world.submit('urgent', { cpu: 1, priority: 1 }).running).toEqual(['first', 'urgent']);
  expect(world.finish('first').running).toEqual(['big', 'small', 'urgent']);
});

test('what can never fit says so even behind a blocked head, or without quota', () => {
  const world = full({ strategy: 'StrictFIFO' }).submit('next', { cpu: 3 }).submit('huge', { cpu: 101 });
  expect(world.reason('huge', 'NodesFit')).toBe('Never');
});

test('alike Workloads are refused in one decision, and all say why', () => {
  const world = full();
  world.decisions.length = 0;
  for (let i = 0; i < 50; i++) world.put(workload({ name: `w${i}`, cpu: 1 }));
  world.settle();
  expect(world.decisions).toHaveLength(1);
  for (let i = 0; i < 50; i++) expect(world.why(`w${i}`)).toMatch(/1 more needed/);
});

test('a refusal is looked at again only when room is freed where it could help', () => {
  const world = new World().put(node({ name: 'a', cpu: 4 }), node({ name: 'b', cpu: 2 })).queue({ cpu: 100 });
  world.put(pod({ name: 'on-a', node: 'a', cpu: 4 }), pod({ name: 'on-b', node: 'b', cpu: 2 })).submit('w', { cpu: 4 });
  world.decisions.length = 0;
  expect(world.remove('Pod', 'default/on-b').settle().decisions).toEqual([]);
  expect(world.remove('Pod', 'default/on-a').settle().running).toEqual(['w']);
});

test('a queue without a namespace selector admits nobody, and one with a selector follows the labels', () => {
  const closed = clusterQueue({ cpu: 4 });
  delete closed.spec.namespaceSelector;
  const world = new World().nodes(1, {}).queue({ cpu: 4 }).put(closed).submit('w', { cpu: 1 });
  expect(world.why('w')).toMatch(/doesn't match ClusterQueue selector; it has none/);
  world.put(clusterQueue({ cpu: 4, spec: { namespaceSelector: { matchLabels: { team: 'a' } } } })).settle();
  expect(world.running).toEqual([]);
  expect(world.put(namespace('default', { team: 'a' })).settle().running).toEqual(['w']);
});

test('an assumed admission is dropped if the spec changes before the write', () => {
  const world = new World()
    .nodes(1, {})
    .queue({ cpu: 4 })
    .put(workload({ name: 'w', cpu: 4 }))
    .decide();
  expect(world.state.queues.queue('main').usage.workloads.size).toBe(1);
  world.put(workload({ name: 'w', cpu: 5 })).submit('other', { cpu: 4 });
  expect(world.running).toEqual(['other']);
});

test('a Workload whose admission was refused gives back its quota, says why and returns when told', () => {
  const world = new World()
    .nodes(1, {})
    .queue({ cpu: 4 })
    .put(workload({ name: 'w', cpu: 4 }))
    .decide();
  world.core.apply({ kind: 'admissionRefused', workload: 'default/w', message: 'refused' }, world.now);
  expect(world.submit('other', { cpu: 4 }).why('w')).toBe('refused');
  world.wait(10);
  expect(world.finish('other').running).toEqual(['w']);
});

test.each([
  ['2 more needed', '17Gi more needed', false],
  ['0/12 nodes fit: 8 NodeAffinity', '0/9 nodes fit: 9 NodeAffinity', false],
  ['cpu in flavor a100, 2 more', 'cpu in flavor a200, 2 more', true],
  ['0/2 nodes fit: 2 NodeAffinity', '0/2 nodes fit: 2 TaintToleration', true],
])('%s against %s differs in substance: %s', (a, b, differs) => {
  expect(differsInSubstance(a, b)).toBe(differs);
});

test('the heap gives the least item after any sets and deletes', async () => {
  const change = fc.record({ id: fc.nat(15), rank: fc.option(fc.nat(50)) });
  const property = fc.property(fc.array(change, { maxLength: 80 }), (changes) => {
    const items = Array.from({ length: 16 }, () => ({ position: -1, rank: null }));
    const heap = new Heap((a, b) => a.rank - b.rank);
    for (const { id, rank } of changes) {
      if (rank === null) heap.delete(items[id]);
      items[id].rank = rank;
      if (rank !== null) heap.set(items[id]);
      expect(heap.first?.rank ?? Infinity).toBe(Math.min(...items.map((item) => item.rank ?? Infinity)));
    }
  });
  await fc.assert(property, { seed: 1 });
});

test('a StrictFIFO head that lacks quota stops blocking when its nodes go', () => {
  const world = full({ cpu: 5, strategy: 'StrictFIFO' }).put(node({ name: 'x', labels: { pool: 'a' } }));
  world.submit('head', { cpu: 3, nodeSelector: { pool: 'a' } }).submit('small', { cpu: 1 });
  expect(world.running).toEqual(['first']);
  expect(world.put(node({ name: 'x' })).settle().running).toEqual(['first', 'small']);
  expect(world.reason('head', 'NodesFit')).toBe('Never');
});

test('figures in a reason follow a change of quota, but not every change in usage', () => {
  const world = full({ cpu: 5 }).submit('one', { cpu: 1 }).submit('big', { cpu: 4 });
  expect(world.finish('one').why('big')).toMatch(/4 more needed/);
  expect(
    world
      .put(clusterQueue({ cpu: 6 }))
      .settle()
      .why('big'),
  ).toMatch(/2 more needed/);
});

test("a Workload that another pod's anti-affinity refuses does not keep a later one with other labels waiting", () => {
  const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'noisy' } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const world = new World().put(node({ name: 'a' }), pod({ node: 'a', affinity })).queue({ cpu: 9 });
  world.submit('noisy', { cpu: 1, podLabels: { app: 'noisy' } }).submit('quiet', { cpu: 1 });
  expect(world.running).toEqual(['quiet']);
});

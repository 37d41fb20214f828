import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesSelector } from '../../../src/api/selectors.ts';
import { Engine } from '../../../src/fit/engine/engine.ts';
import { SITE_FILTERS } from '../../../src/fit/filters/predicates/index.ts';
import { termsOf } from '../../../src/fit/filters/predicates/pod-terms.ts';
import { BoundedCache } from '../../../src/fit/ledger/bounded-cache.ts';
import { Layer } from '../../../src/fit/ledger/layer.ts';
import { BLOCK_SIZE } from '../../../src/fit/ledger/room.ts';
import { Budget, OutOfWork } from '../../../src/fit/model/budget.ts';
import { shapeOf } from '../../../src/fit/model/shape.ts';
import { GPU, node } from '../../harness/builders.ts';

const LEVELS = ['zone', 'rack'];
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 });
const upTo = (max) => fc.integer({ min: 0, max });
const of = (kind, fields) => fc.record({ kind: fc.constant(kind), ...fields });
const labelsOf = (...keys) =>
  fc.dictionary(fc.constantFrom(...keys), fc.constantFrom('a', 'a-b', 'b'), { noNullPrototype: true });
const nodeName = fc.constantFrom(...'mnopq');
const namespace = fc.constantFrom('x', 'y');
const requirement = fc.oneof(
  fc.record({
    key: fc.constantFrom('app', 'role'),
    operator: fc.constantFrom('In', 'NotIn'),
    values: fc.subarray(['a', 'a-b', 'b']),
  }),
  fc.record({ key: fc.constantFrom('app', 'role'), operator: fc.constantFrom('Exists', 'DoesNotExist') }),
);
const selector = fc.record({
  matchLabels: maybe(labelsOf('app', 'role')),
  matchExpressions: maybe(fc.array(requirement, { maxLength: 2 })),
});
const term = fc.record({
  topologyKey: fc.constant('zone'),
  labelSelector: selector,
  namespaces: maybe(fc.subarray(['x', 'y'])),
  namespaceSelector: fc.constantFrom(undefined, undefined, {}),
});

function shape({ namespace = 'x', labels = {}, cpu = 1, gpu = 0, terms = undefined }) {
  const containers = [{ name: 'main', resources: { requests: { cpu: `${cpu}`, [GPU]: `${gpu}` } } }];
  const affinity = terms && { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } };
  return shapeOf(namespace, labels, { containers, affinity });
}

const shapes = fc.array(
  fc
    .record({
      namespace,
      labels: labelsOf('app', 'role'),
      cpu: upTo(3),
      gpu: upTo(1),
      terms: maybe(fc.array(term, { maxLength: 2 })),
    })
    .map(shape),
  { minLength: 4, maxLength: 4 },
);
const event = fc.oneof(
  {
    weight: 2,
    arbitrary: of('setNode', {
      name: nodeName,
      cpu: upTo(8),
      gpu: maybe(upTo(2)),
      unschedulable: fc.boolean(),
      labels: fc.oneof(labelsOf(...LEVELS), fc.record({ zone: fc.constantFrom('a', 'a-b'), rack: nodeName })),
    }),
  },
  of('deleteNode', { name: nodeName }),
  {
    weight: 3,
    arbitrary: of('add', {
      node: nodeName,
      shape: upTo(3),
      pods: fc.constantFrom(1, 3),
      layer: upTo(5),
      role: fc.constantFrom('permanent', 'placeholder', 'other'),
    }),
  },
  of('remove', { which: upTo(20) }),
  of('without', { which: upTo(20) }),
  of('withEmptied', { names: fc.subarray([...'mnopq']) }),
  of('show', { layer: upTo(3), isShown: fc.boolean() }),
);

/** Plays events to a ledger and to plain lists. It is verified only now and then, so that caches fall behind. */
function forEachState(extra, verify) {
  const steps = fc.array(fc.tuple(event, fc.boolean()), { maxLength: 50, size: 'max' });
  const property = fc.property(shapes, steps, extra, (shapes, steps, extra) => {
    const engine = new Engine();
    const { ledger } = engine;
    const parent = new Layer();
    const layers = [parent, new Layer(), new Layer(parent), new Layer(parent)];
    ledger.show(parent, true);
    const all = [];
    const check = (entries) => {
      const shown = entries
        .filter(({ layer }) => !layer || (layer.isShown && layer.parent?.isShown !== false))
        .map(({ occupant }) => occupant);
      verify({ engine, ledger, shown, shapes, present: ledger.nodes.filter(({ present }) => present) }, extra);
    };
    for (const [{ kind, ...e }, isVerified] of steps) {
      if (kind === 'setNode') ledger.setNode(node(e));
      if (kind === 'deleteNode') ledger.deleteNode(e.name);
      if (kind === 'show') ledger.show(layers[e.layer], e.isShown);
      if (kind === 'remove') for (const { occupant } of all.splice(e.which, 1)) ledger.remove(occupant);
      if (kind === 'without') {
        const lifted = all.slice(e.which).map(({ occupant }) => occupant);
        ledger.without(lifted, () => check(all.slice(0, e.which)));
      }
      if (kind === 'withEmptied') {
        const nodes = e.names.flatMap((name) => ledger.node(name) ?? []);
        const stays = ({ occupant, layer }) =>
          layer || occupant.permanent || !nodes.includes(ledger.node(occupant.node));
        ledger.withEmptied(nodes, () => check(all.filter(stays)));
      }
      if (kind === 'add') {
        const role = layers[e.layer] ? {} : { [e.role]: true };
        all.unshift({
          occupant: { node: e.node, shape: shapes[e.shape], pods: e.pods, ...role },
          layer: layers[e.layer],
        });
        ledger.add(all[0].occupant, all[0].layer);
      }
      if (isVerified) check(all);
    }
  });
  return fc.assert(property, { seed: 1, numRuns: 100 });
}

const isSameSet = (found, wanted) =>
  [...found].length === wanted.length && new Set(wanted).isSubsetOf(new Set([...found]));

function workOf(ledger, ask) {
  const budget = new Budget(Infinity);
  ledger.within(budget, ask);
  return budget.spent;
}

function cluster(nodes) {
  const engine = new Engine();
  for (let i = 0; i < nodes; i++)
    engine.ledger.setNode(node({ name: `n${i}`, labels: { zone: `z${i % 3}`, rack: `r${i % 20}` } }));
  return engine;
}

test('room, its bounds and the occupants of each node are those of the layers that are shown', async () => {
  await forEachState(fc.constant(0), ({ ledger, shown, present }) => {
    const resources = ['cpu', 'pods', GPU].filter((resource) => ledger.room.column(resource));
    for (const { name, index, allocatable, occupants } of present) {
      const here = shown.filter(({ node }) => node === name);
      const free = (r) =>
        here.reduce((left, { shape, pods }) => left - pods * (shape.requests.get(r) ?? 0), allocatable.get(r) ?? 0);
      expect(resources.map((r) => ledger.room.column(r)[index])).toEqual(resources.map(free));
      expect(isSameSet(occupants, here)).toBe(true);
    }
    expect(
      isSameSet(
        ledger.placeholders,
        shown.filter(({ placeholder }) => placeholder),
      ),
    ).toBe(true);
    for (const resource of resources) {
      const [{ least, most }, block] = [
        ledger.room.bounds(resource),
        ledger.room.column(resource).slice(0, BLOCK_SIZE),
      ];
      expect([least[0], most[0]]).toEqual([Math.min(...block), Math.max(...block)]);
    }
  });
});

test('the directory finds exactly the occupants that a selector matches', async () => {
  await forEachState(fc.tuple(selector, maybe(fc.array(namespace))), ({ ledger, shown }, [selector, namespaces]) => {
    const matching = shown.filter(
      ({ shape }) => matchesSelector(selector, shape.labels) && (namespaces?.includes(shape.namespace) ?? true),
    );
    expect(isSameSet(ledger.directory.candidates(selector, namespaces), matching)).toBe(true);
  });
});

test('the directory finds every occupant whose anti-affinity covers a pod, once', async () => {
  await forEachState(fc.boolean(), ({ engine, ledger, shown, shapes }, withLabels) => {
    for (const pod of shapes) {
      const repels = ({ shape }) => termsOf(shape, 'podAntiAffinity').some((term) => term.covers(pod, engine.now));
      const found = ledger.directory.repelling(pod.namespace, withLabels ? pod.labels : undefined);
      expect(isSameSet(found.filter(repels), shown.filter(repels))).toBe(true);
    }
  });
});

test('a site says of each node what its filters say', async () => {
  await forEachState(labelsOf('zone'), ({ engine, present }, nodeSelector) => {
    const spec = { containers: [], nodeSelector };
    const site = engine.now.sites.of(spec);
    const objections = present.map((node) => SITE_FILTERS.find((filter) => !filter.passes(spec, node))?.predicate);
    expect(present.map((node) => site.objection(node))).toEqual(objections);
    expect([...site.eligible]).toEqual(present.filter((_, i) => !objections[i]).map(({ index }) => index));
    const tallied = site.tallies.flatMap(({ predicate, nodes }) => Array(nodes).fill(predicate));
    expect(tallied.sort()).toEqual(objections.filter(Boolean).sort());
  });
});

test('a tree has each labelled node in its domains, in the order of their values, and ranks follow names', async () => {
  await forEachState(fc.constant(0), ({ engine, ledger, present }) => {
    const byName = present.toSorted((a, b) => (a.name < b.name ? -1 : 1));
    expect(
      byName.filter((node, i) => i > 0 && !(ledger.ranks[node.index] > ledger.ranks[byName[i - 1].index])),
    ).toEqual([]);
    const by = (key) => (a, b) => Number(a.labels[key] > b.labels[key]) - Number(a.labels[key] < b.labels[key]);
    const sorted = byName.filter(({ labels }) => labels.zone && labels.rack);
    sorted.sort(by('rack')).sort(by('zone'));
    const tree = engine.now.domains.of(LEVELS);
    expect([...tree.order.keys()]).toEqual(sorted.map(({ index }) => index));
    for (const values of [[], ['a'], ['a-b'], ['c'], ['a', 'b'], ['a', 'm'], ['a-b', 'q']]) {
      const inside = sorted.filter(({ labels }) => values.every((value, depth) => labels[LEVELS[depth]] === value));
      expect(tree.find(values)?.nodes ?? []).toEqual(inside.map(({ index }) => index));
    }
  });
});

test('showing a layer takes the same work however many pods it has on its nodes', () => {
  const work = (podsPerNode) => {
    const [{ ledger }, layer, pod] = [cluster(10), new Layer(), shape({})];
    for (let i = 0; i < 10 * podsPerNode; i++) ledger.add({ node: `n${i % 10}`, shape: pod }, layer);
    return workOf(ledger, () => ledger.show(layer, true));
  };
  expect([work(1), work(100)]).toEqual([30, 30]);
});

test('with 5,000 sites, a node that flaps is the only one that each judges again', () => {
  const { ledger, now } = cluster(40);
  const specs = Array.from({ length: 5000 }, (_, i) => ({ containers: [], tolerations: [{ key: `${i + 1000}` }] }));
  const work = () => workOf(ledger, () => specs.map((spec) => now.sites.of(spec)));
  work();
  expect(work()).toBe(0);
  ledger.setNode(node({ name: 'n7', unschedulable: true }));
  expect(work()).toBe(4 * 5000);
  expect(specs.map((spec) => now.sites.of(spec).eligible.length)).toEqual(specs.map(() => 39));
});

/** Asks in slices, with a change between each two. Returns the answer and the work of each slice that was stopped. */
function inSlices(ledger, ask, change) {
  const [budget, slices] = [new Budget(Infinity, 1000), []];
  for (; ; budget.resume()) {
    const before = budget.spent;
    try {
      return { answer: ledger.within(budget, ask), slices };
    } catch (error) {
      if (!(error instanceof OutOfWork)) throw error;
      change(slices.push(budget.spent - before));
    }
  }
}

test('a site with long rules is judged in slices, and takes in what changes between them', () => {
  const { ledger, now } = cluster(100);
  const values = Array.from({ length: 10_000 }, (_, i) => `z${i}`);
  const nodeSelectorTerms = [{ matchExpressions: [{ key: 'zone', operator: 'In', values }] }];
  const spec = {
    containers: [],
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  };
  const cordon = (i) => ledger.setNode(node({ name: `n${i}`, unschedulable: true }));
  const { answer, slices } = inSlices(ledger, () => now.sites.of(spec), cordon);
  expect(slices.length).toBeGreaterThan(2);
  expect(answer.eligible.length).toBe(100 - slices.length);
  expect(Math.max(...slices)).toBeLessThan(80_000);
});

test('the directory is filled in slices, and takes in what changes between them', () => {
  const { ledger } = cluster(100);
  const pod = shape({});
  const labelled = () => ({ ...pod, labels: { app: 'a' } });
  const occupants = Array.from({ length: 20_000 }, (_, i) => ({ node: `n${i % 100}`, shape: labelled() }));
  for (const occupant of occupants) ledger.add(occupant);
  const replace = () => {
    for (const old of occupants.splice(0, 100)) {
      ledger.remove(old);
      ledger.add(occupants[occupants.push({ ...old, shape: labelled() }) - 1]);
    }
  };
  const { answer, slices } = inSlices(
    ledger,
    () => ledger.directory.candidates({ matchLabels: { app: 'a' } }, ['x']),
    replace,
  );
  expect(slices.length).toBeGreaterThan(6);
  expect(isSameSet(answer, occupants)).toBe(true);
});

test('many tolerations cost work only on nodes with taints, and still tell sites apart', () => {
  const { ledger, now } = cluster(9);
  ledger.setNode(node({ name: 'tainted', taints: [{ key: 'a', effect: 'NoSchedule' }] }));
  const tolerations = Array.from({ length: 1000 }, (_, i) => ({ key: `key${i}` }));
  const spec = { containers: [], tolerations };
  const forKey = JSON.stringify(spec).length >> 2;
  expect(workOf(ledger, () => now.sites.of(spec))).toBe(forKey + 10 * 4 + 500);
  const other = { containers: [], tolerations: [...tolerations.slice(0, -1), { key: 'a', operator: 'Exists' }] };
  expect(now.sites.of({ ...spec })).toBe(now.sites.of(spec));
  expect([spec, other].map((each) => now.sites.of(each).eligible.length)).toEqual([9, 10]);
});

test('a tree is kept when a node changes without moving in it', () => {
  const { ledger, now } = cluster(10);
  const tree = now.domains.of(LEVELS);
  ledger.setNode(node({ name: 'n0', unschedulable: true, labels: { zone: 'z0', rack: 'r0' } }));
  expect(now.domains.of(LEVELS)).toBe(tree);
});

test("selectors with ever new keys cost no look at other namespaces' pods, and leave a key in use indexed", () => {
  const { ledger } = cluster(1);
  for (let i = 0; i < 1000; i++) ledger.add({ node: 'n0', shape: shape({ labels: { app: `a${i}` } }) });
  const work = (key, namespace) =>
    workOf(ledger, () => ledger.directory.candidates({ matchLabels: { [key]: 'a1' } }, [namespace]));
  work('app', 'x');
  const indexed = work('app', 'x');
  for (let i = 0; i < 200; i++) {
    work(`key${i}`, 'x');
    expect([work('app', 'x'), work(`key${i}`, 'y')]).toEqual([indexed, 1]);
  }
  expect(indexed).toBeLessThan(30);
});

test('a bounded cache keeps to its limit, and still hits when asked for too many keys in turn', () => {
  const cache = new BoundedCache(200);
  const keys = Array.from({ length: 120 }, (_, i) => `${i}`);
  const hits = () => keys.filter((key) => cache.get(key) ?? !cache.add(key, true, 2)).length;
  hits();
  expect(hits()).toBeGreaterThan(60);
  expect(keys.filter((key) => cache.get(key)).length).toBe(100);
});

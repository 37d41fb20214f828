/** The gang search against trying every order of every placement, one pod at a time as kube-scheduler would. */
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Engine } from '../../../src/fit/engine/engine.ts';
import { FitChecker } from '../../../src/fit/index.ts';
import { shapeOf } from '../../../src/fit/model/shape.ts';
import { placeGang } from '../../../src/fit/placement/gang.ts';
import { node, pod } from '../../harness/builders.ts';

const HOST = 'kubernetes.io/hostname';
const app = fc.constantFrom('a', 'b', 'c');
const key = fc.constantFrom(HOST, 'zone');
const sometimes = (arbitrary) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });
const term = fc
  .tuple(app, key)
  .map(([name, topologyKey]) => ({ topologyKey, labelSelector: { matchLabels: { app: name } } }));
const required = (each) => each && { requiredDuringSchedulingIgnoredDuringExecution: [each] };

const plainPod = fc.record({ cpu: fc.integer({ min: 1, max: 4 }), gpu: fc.nat(2), podLabels: fc.record({ app }) });
const ruledPod = fc
  .tuple(plainPod, sometimes(term), sometimes(term), sometimes(term), sometimes(fc.constant(80)), sometimes(fc.nat(1)))
  .map(([plain, near, apart, spread, hostPort, zone]) => ({
    ...plain,
    nodeSelector: zone === undefined ? undefined : { zone: `z${zone}` },
    affinity: { podAffinity: required(near), podAntiAffinity: required(apart) },
    container: hostPort && { ports: [{ containerPort: 80, hostPort }] },
    podSpec: spread && { topologySpreadConstraints: [{ ...spread, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }] },
  }));

const instance = (shape, maxSets) =>
  fc.record({
    nodes: fc.array(fc.record({ cpu: fc.integer({ min: 3, max: 10 }), gpu: fc.nat(6), zone: fc.nat(2) }), {
      minLength: 2,
      maxLength: 5,
    }),
    bound: fc.array(fc.record({ on: fc.nat(4), shape }), { maxLength: 2 }),
    sets: fc.array(fc.record({ count: fc.integer({ min: 1, max: maxSets === 1 ? 6 : 3 }), shape }), {
      minLength: 1,
      maxLength: maxSets,
    }),
  });

function checkerOf({ nodes, bound }, withPods = true) {
  return new FitChecker({
    nodes: nodes.map(({ zone, ...size }, i) => node({ ...size, name: `n${i}`, labels: { zone: `z${zone}` } })),
    pods: withPods
      ? bound.map(({ on, shape }, i) => pod({ ...shape, name: `bound-${i}`, node: `n${on % nodes.length}` }))
      : [],
  });
}

/** Whether the pods can be bound one after another, each to one of the nodes that `choices` leaves it. */
function bindable(checker, { sets }, choices) {
  const seen = new Set();
  const extend = (placed) => {
    if (sets.every(({ count }, s) => placed[s].length === count)) return true;
    const state = JSON.stringify(placed.map((names) => names.toSorted()));
    if (seen.size === seen.add(state).size) return false;
    return sets.some(({ count, shape }, s) => {
      if (placed[s].length === count) return false;
      const name = `pod-${s}-${placed[s].length}`;
      const manifest = pod({ ...shape, name });
      return choices(s, placed[s]).some((target) => {
        checker.setPod(manifest);
        const fits = checker.checkPodOnNode(name, target) === undefined;
        if (fits) checker.setPod({ ...manifest, spec: { ...manifest.spec, nodeName: target } });
        const found = fits && extend(placed.with(s, [...placed[s], target]));
        checker.deletePod(name);
        return found;
      });
    });
  };
  return extend(sets.map(() => []));
}

async function survey(arbitrary, numRuns) {
  const counts = { feasible: 0, missed: 0, never: 0 };
  for (const each of await fc.sample(arbitrary, { seed: 7, numRuns })) {
    const anywhere = () => each.nodes.map((_, i) => `n${i}`);
    const verdict = checkerOf(each).checkGang(
      each.sets.map(({ count, shape }, s) => ({ name: `s${s}`, count, template: pod(shape) })),
    );
    const replay = JSON.stringify(each);
    if (verdict.kind === 'Fits') {
      const unused = (s, used) =>
        used.reduce((left, name) => left.toSpliced(left.indexOf(name), 1), verdict.placement[s]);
      expect(bindable(checkerOf(each), each, unused), replay).toBe(true);
      counts.feasible++;
    } else if (bindable(checkerOf(each), each, anywhere)) {
      counts.feasible++;
      counts.missed++;
    }
    if (verdict.kind === 'Never') {
      expect(bindable(checkerOf(each, false), each, anywhere), replay).toBe(false);
      counts.never++;
    }
  }
  return counts;
}

test('with rules between pods, every placement is sound and under 1% of the feasible gangs are missed', async () => {
  const { feasible, missed, never } = await survey(instance(ruledPod, 3), Number(process.env.BERTH_GANGS ?? 600));
  if (process.env.BERTH_GANGS) console.log({ feasible, missed, never });
  expect(Math.min(feasible, never)).toBeGreaterThan(150);
  expect(missed / feasible).toBeLessThan(0.01);
}, 600_000);

test('no gang of alike, independent pods is missed', async () => {
  const { feasible, missed } = await survey(instance(plainPod, 1), 500);
  expect(feasible).toBeGreaterThan(100);
  expect(missed).toBe(0);
});

/** Sizes that no count refutes: a node holds one large pod or two of the middle size, which leaves one over. */
function puzzle() {
  const engine = new Engine();
  for (let i = 0; i < 30; i++) engine.ledger.setNode(node({ name: `n${i}`, cpu: 10 }));
  const set = (cpu, count) => ({ name: `s${cpu}`, count, shape: shapeOf('default', {}, pod({ cpu }).spec) });
  return { engine, gang: [set(4, 31), set(7, 15), set(1, 5)] };
}

test('a search that runs out of budget is NotNow and says so, never Never', () => {
  const { engine, gang } = puzzle();
  expect(placeGang(engine.emptied, gang).value.kind).toBe('gaveUp');
  expect(engine.check(gang)).toMatchObject({ kind: 'NotNow', refusal: { gaveUp: true } });
});

test('counting refutes a large gang that keeps its pods apart, with no search', () => {
  const checker = new FitChecker({
    nodes: Array.from({ length: 200 }, (_, i) => node({ name: `n${i}`, labels: { zone: `z${i % 4}` } })),
  });
  const itself = (topologyKey) => required({ topologyKey, labelSelector: { matchLabels: { app: 'a' } } });
  const check = (count, affinity) =>
    checker.checkGang([{ count, template: pod({ podLabels: { app: 'a' }, affinity }) }]).kind;
  expect([200, 201].map((count) => check(count, { podAntiAffinity: itself(HOST) }))).toEqual(['Fits', 'Never']);
  const together = { podAntiAffinity: itself(HOST), podAffinity: itself('zone') };
  expect([50, 51].map((count) => check(count, together))).toEqual(['Fits', 'Never']);
});

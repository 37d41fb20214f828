import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { node, pod } from '../../harness/builders.ts';
import { podSet, scene } from './scene.ts';

const HOST = 'kubernetes.io/hostname';
const CANDIDATE = [{ key: 'DeletionCandidateOfClusterAutoscaler', value: '1', effect: 'PreferNoSchedule' }];
const candidate = (cpu, labels?) => ({ cpu, labels, taints: CANDIDATE });
const within = (set, mode, depth = 1, slices = []) => ({
  ...set,
  topology: { levels: ['rack', HOST], mode, depth, slices },
});
const nodesOf = ({ engine }, ...gang) => [...new Set(engine.place(gang).flat())].sort();

const apart = {
  labels: { app: 'x' },
  spec: {
    affinity: {
      podAntiAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: [
          { topologyKey: HOST, labelSelector: { matchLabels: { app: 'x' } } },
        ],
      },
    },
  },
};

test.each([
  ['a few pods', [podSet(2, { cpu: 1 })], ['b']],
  ['some pods', [podSet(20, { cpu: 1 })], ['b']],
  ['many pods', [podSet(100, { cpu: '100m' })], ['b']],
  ['two pod sets', [podSet(1, { cpu: 2 }, 'leader'), podSet(2, { cpu: 1 })], ['b']],
  ['pods with a rule between them', [podSet(2, { cpu: 1, ...apart })], ['b', 'c']],
  ['pods that need it', [podSet(3, { cpu: 1, ...apart })], ['a', 'b', 'c']],
])('the tightest node is a candidate for scale-down: %s', (_, gang, expected) => {
  expect(nodesOf(scene({ a: candidate(20), b: 30, c: 40 }), ...gang)).toEqual(expected);
});

test('a candidate takes only what the others cannot', () => {
  expect(scene({ a: candidate(3), b: 4 }).engine.place([podSet(5, { cpu: 1 })])).toEqual([['b', 'b', 'b', 'b', 'a']]);
});

test('a node is filled first again once its taint goes, and so is the node that takes its index', () => {
  const occupancy = scene({ a: candidate(2), b: 4, c: candidate(2) });
  const chosen = () => nodesOf(occupancy, podSet(1, { cpu: 1 }));
  expect(chosen()).toEqual(['b']);
  occupancy.setNode(node({ name: 'a', cpu: 2 }));
  expect(chosen()).toEqual(['a']);
  occupancy.deleteNode('c');
  occupancy.setNode(node({ name: 'd', cpu: 1 }));
  expect(chosen()).toEqual(['d']);
});

test.each(['karpenter.sh/disrupted', 'ToBeDeletedByClusterAutoscaler'])('a pod that tolerates %s avoids it', (key) => {
  const occupancy = scene({ a: { cpu: 1, taints: [{ key, effect: 'NoSchedule' }] }, b: 4 });
  expect(nodesOf(occupancy, podSet(1, { cpu: 1, spec: { tolerations: [{ operator: 'Exists' }] } }))).toEqual(['b']);
});

test.each([
  ['required', 1, 2, ['c']],
  ['required', 1, 5, ['c', 'd']],
  ['required', 1, 9, ['c', 'd', 'e']],
  ['preferred', 2, 2, ['c']],
  ['unconstrained', 0, 2, ['c']],
])('a %s topology at depth %i, with %i pods', (mode, depth, count, expected) => {
  const [one, two] = [{ rack: 'one' }, { rack: 'two' }];
  const occupancy = scene({
    a: candidate(4, one),
    b: { cpu: 1, labels: one },
    c: { cpu: 4, labels: two },
    d: { cpu: 4, labels: two },
    e: candidate(2, two),
  });
  expect(nodesOf(occupancy, within(podSet(count, { cpu: 1 }), mode, depth))).toEqual(expected);
});

test('candidates change no verdict', async () => {
  const between = (min, max) => fc.integer({ min, max });
  const nodes = fc.record({ cpu: between(1, 6), used: between(0, 2), rack: between(0, 1), isCandidate: fc.boolean() });
  const sets = fc.record({
    count: between(1, 4),
    cpu: between(1, 3),
    isApart: fc.boolean(),
    mode: fc.constantFrom(undefined, 'required', 'preferred', 'unconstrained'),
  });
  const some = (item, maxLength) => fc.array(item, { minLength: 1, maxLength });
  const property = fc.property(some(nodes, 5), some(sets, 3), (cluster, specs) => {
    const gang = specs.map(({ count, cpu, isApart, mode }, i) => {
      const set = podSet(count, { cpu, ...(isApart && apart) }, `s${i}`);
      return mode ? within(set, mode, mode === 'unconstrained' ? 0 : 1) : set;
    });
    const [tainted, plain] = [CANDIDATE, []].map((taints) => {
      const occupancy = scene({});
      for (const [i, { cpu, used, rack, isCandidate }] of cluster.entries()) {
        const name = `n${i}`;
        occupancy.setNode(node({ name, cpu, labels: { rack: `r${rack}` }, taints: isCandidate ? taints : [] }));
        occupancy.setPod(pod({ name, node: name, cpu: used }));
      }
      return occupancy.engine.check(gang).kind;
    });
    expect(tainted).toBe(plain);
  });
  await fc.assert(property, { seed: 3, numRuns: 1000 });
});

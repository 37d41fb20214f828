import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { nodePoolView } from '../../../src/api/karpenter.ts';
import { satisfies } from '../../../src/api/selectors.ts';
import { describePoolRefutation, judgePool } from '../../../src/fit/index.ts';
import { canLaunch } from '../../../src/fit/pools/node-pool.ts';

const ZONE = 'topology.kubernetes.io/zone';
const GPU = 'example.com/gpu';
const nodeClassRef = { group: 'cloud.example.org', kind: 'MachineClass', name: 'default' };

const pool = ({ metadata, labels, limits, replicas, status, ...spec } = {}) => ({
  metadata: { name: 'gpu', ...metadata },
  spec: { limits, replicas, template: { metadata: { labels }, spec: { nodeClassRef, requirements: [], ...spec } } },
  status,
});
const pod = ({ requests, terms, ...spec } = {}) => ({
  spec: {
    containers: [{ name: 'main', resources: { requests } }],
    affinity: terms && {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: terms } },
    },
    ...spec,
  },
});
const term = (...matchExpressions) => ({ matchExpressions });
const among = (key, ...values) => ({ key, operator: 'In', values });

/** The cause as text, or undefined if the pool is possible. The projection must give the same verdict. */
function why(nodePool, template, minValuesPolicy = 'strict') {
  const verdict = judgePool(nodePool, template, { minValuesPolicy });
  expect(judgePool(nodePoolView(nodePool), template, { minValuesPolicy })).toEqual(verdict);
  return verdict.kind === 'refuted' ? describePoolRefutation('gpu', verdict.cause) : undefined;
}

const twoZones = pool({ requirements: [{ ...among(ZONE, 'a', 'b'), minValues: 2 }] });

test('minValues is checked after the pod has narrowed the choice, and only under the strict policy', () => {
  const oneZone = pod({ nodeSelector: { [ZONE]: 'a' } });
  expect(why(twoZones, oneZone)).toBe(
    `NodePool gpu: ${ZONE} needs at least 2 values (minValues), but the pod leaves 1`,
  );
  expect(why(twoZones, oneZone, 'best-effort')).toBeUndefined();
  expect(why(twoZones, pod())).toBeUndefined();
  const anyZones = pool({ requirements: [{ key: ZONE, operator: 'Exists', minValues: 50 }] });
  expect(why(anyZones, pod())).toBeUndefined();
  expect(why(anyZones, oneZone)).toContain('at least 50 values');
});

test('terms are ORed, the closest miss is reported, and preferences never refute', () => {
  expect(why(twoZones, pod({ terms: [term(among(ZONE, 'c')), term(among(ZONE, 'a', 'b'))] }))).toBeUndefined();
  expect(why(twoZones, pod({ terms: [term(among(ZONE, 'c')), term(among(ZONE, 'a'))] }))).toContain('minValues');
  expect(why(twoZones, pod({ terms: [term(among(ZONE, 'c'))] }))).toContain('In [a, b], but the pod needs In [c]');
  const preferred = [{ weight: 1, preference: term(among(ZONE, 'c')) }];
  const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: preferred } };
  expect(why(twoZones, pod({ affinity }))).toBeUndefined();
});

test.each([
  [{ nodeSelector: { 'kubernetes.io/hostname': 'n' } }, 'ignores pods that select on kubernetes.io/hostname'],
  [{ nodeSelector: { 'karpenter.sh/initialized': 'true' } }, 'ignores pods that select on karpenter.sh/initialized'],
  [{ terms: [term(among(ZONE, 'a')), { matchFields: [among('metadata.name', 'n')] }] }, 'use matchFields'],
  [{ nodeName: 'n' }, 'use nodeName'],
  [{ terms: [{}] }, 'matches no node'],
  [{ nodeSelector: { [ZONE]: 'a' }, terms: [term(among(ZONE, 'b'))] }, 'contradict'],
  [{ nodeSelector: { team: 'x' } }, 'label team, which the pool does not define'],
  [{ nodeSelector: { 'karpenter.sh/nodepool': 'cpu' } }, 'In [gpu], but the pod needs In [cpu]'],
])('a pool without requirements is refuted for %j', (spec, message) => {
  expect(why(pool(), pod(spec))).toContain(message);
});

test.each([
  ['karpenter.k8s.aws/instance-family', 'p5', true],
  ['topology.k8s.aws/zone-id', 'z', true],
  ['kubernetes.azure.com/mode', 'user', true],
  ['cloud.google.com/gke-accelerator', 'l4', true],
  ['topology.k8s.gcp/zone-id', 'z', true],
  ['projectcalico.org/ds-ready', 'true', true],
  ['gpu.cloud.example.org/model', 'x', true],
  ['karpenter.sh/capacity-type', 'spot', true],
  ['karpenter.sh/registered', 'true', true],
  ['cloud.example.org/machineclass', 'default', true],
  ['tier', 'gold', true],
  ['tier', 'tin', false],
  ['cloud.example.org/machineclass', 'other', false],
  ['notgoogle.com/model', 'x', false],
  ['kubernetes.io/hostname', 'n', false],
  ['constructor', 'x', false],
])('whether a node with %s=%s can be launched: %s', (key, value, expected) => {
  expect(canLaunch(pool({ labels: { tier: 'gold' } }), { [key]: value })).toBe(expected);
});

test('only lasting taints that block refute', () => {
  const taint = { key: 'k', value: 'v', effect: 'NoSchedule' };
  expect(why(pool({ taints: [taint] }), pod())).toContain('taint k=v:NoSchedule');
  expect(why(pool({ taints: [taint] }), pod({ tolerations: [{ key: 'k', operator: 'Exists' }] }))).toBeUndefined();
  expect(
    why(pool({ startupTaints: [taint], taints: [{ key: 'p', effect: 'PreferNoSchedule' }] }), pod()),
  ).toBeUndefined();
});

test('static and deleting pools launch nothing, and an unready one nothing for now', () => {
  const pools = [
    pool({ replicas: 0 }),
    pool({ metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } }),
    pool({ status: { conditions: [{ type: 'Ready', status: 'False', reason: 'NodeClassNotFound' }] } }),
  ];
  expect(pools.map((each) => judgePool(each, pod()).cause.kind)).toEqual(['static', 'deleting', 'not-ready']);
  expect(pools.map((each) => canLaunch(each, undefined))).toEqual([false, false, true]);
  expect(why(pools[2], pod())).toContain('not ready (NodeClassNotFound)');
});

test('limits bound the number of pods, or refute', () => {
  const used = (resources) => pool({ limits: { cpu: '100', [GPU]: 8, nodes: 3 }, status: { resources } });
  const trainer = pod({ requests: { cpu: '1', [GPU]: 2 } });
  expect(judgePool(used({ [GPU]: '3', nodes: '2' }), trainer)).toEqual({
    kind: 'possible',
    pods: 2,
    limit: { kind: 'limit', resource: GPU, limit: 8, used: 3, needed: 2 },
  });
  expect(why(used({ [GPU]: '7' }), trainer)).toContain(`${GPU} is limited to 8, with 7 in use, and each pod needs 2`);
  expect(why(used({ nodes: '3' }), trainer)).toContain('nodes is limited to 3');
  expect(why(used({ cpu: '100' }), pod())).toContain('cpu is limited to 100');
  expect(why(used({ [GPU]: '9' }), pod())).toContain('with 9 in use');
  expect(judgePool(used({ [GPU]: '8' }), pod())).toEqual({ kind: 'possible', pods: Number.POSITIVE_INFINITY });
});

test('the view does not change with timestamps or with usage that has no limit', () => {
  const at = (time, memory) =>
    pool({
      limits: { cpu: 4 },
      status: {
        conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: time }],
        resources: { cpu: 1, memory },
      },
    });
  expect(nodePoolView(at('2026-01-01T00:00:00Z', '1Gi'))).toEqual(nodePoolView(at('2026-01-02T00:00:00Z', '2Gi')));
});

test('a malformed pool claims nothing, and no field makes one throw', async () => {
  const picky = pod({ nodeSelector: { team: 'x' } });
  for (const requirements of [7, [null], [{ key: 'k', operator: 'Near' }], [{ key: 'k', operator: 'In', values: 1 }]]) {
    expect(why(pool({ requirements }), picky)).toBeUndefined();
  }
  const fields = ['labels', 'limits', 'replicas', 'status', 'requirements', 'taints', 'nodeClassRef'];
  const property = fc.property(fc.constantFrom(...fields), fc.jsonValue({ maxDepth: 2 }), (field, junk) => {
    expect(why(pool({ [field]: junk }), pod()) ?? '').toMatch(/^[ -~]{0,600}$/);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a message is one short line whatever the names', () => {
  const text = '\u001b[2J\n'.repeat(1000);
  const message = describePoolRefutation(text, { kind: 'no-overlap', key: text, pool: text, pod: text });
  expect(message).toMatch(/^[ -~]{1,600}$/);
});

test('the library names bad input, and sees a pool that was changed in place', () => {
  expect(() => judgePool({}, pod())).toThrow('no metadata.name');
  expect(() => judgePool(pool(), {})).toThrow('no spec.containers');
  expect(() => judgePool(pool(), pod(), { minValuesPolicy: 'Strict' })).toThrow('not "Strict"');
  const changing = pool();
  expect(why(changing, pod())).toBeUndefined();
  changing.spec.limits = { nodes: 0 };
  expect(why(changing, pod())).toContain('nodes');
});

const NAMED = ['a', '1', '2'];
const VALUES = [undefined, ...NAMED, 'other', '0', '3', '01', '02'];
const NODES = VALUES.flatMap((zone) => VALUES.map((team) => ({ [ZONE]: zone, team })));
const key = fc.constantFrom(ZONE, 'team');
const expression = fc.oneof(
  fc.record({ key, operator: fc.constantFrom('In', 'NotIn'), values: fc.subarray(NAMED, { minLength: 1 }) }),
  fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
  fc.record({ key, operator: fc.constantFrom('Gt', 'Lt'), values: fc.tuple(fc.constantFrom('1', '2')) }),
);
const matches = (list, labels) => list.every((each) => satisfies(each, labels[each.key]));

/** A custom label is only on the nodes of a pool that mentions it. */
function nodesOf(requirements) {
  const definesTeam = requirements.some((each) => each.key === 'team');
  return NODES.filter((labels) => matches(requirements, labels) && (definesTeam || labels.team === undefined));
}

test('a pool is never refuted if one of its nodes would suit the pod', async () => {
  const terms = fc.array(fc.array(expression, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 2 });
  const property = fc.property(fc.array(expression, { maxLength: 3 }), terms, (requirements, lists) => {
    fc.pre(nodesOf(requirements).some((labels) => lists.some((list) => matches(list, labels))));
    expect(why(pool({ requirements }), pod({ terms: lists.map((list) => term(...list)) }))).toBeUndefined();
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('with one expression a key, a pool is refuted just if none of its nodes would suit the pod', async () => {
  const list = (minLength) => fc.uniqueArray(expression, { selector: (each) => each.key, minLength, maxLength: 2 });
  const property = fc.property(list(0), list(1), (requirements, wanted) => {
    const suits = nodesOf(requirements).some((labels) => matches(wanted, labels));
    expect(why(pool({ requirements }), pod({ terms: [term(...wanted)] })) === undefined).toBe(suits);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('minValues refutes just if fewer values suit the pod, and says how many do', async () => {
  const wanted = fc.array(
    expression.map((each) => ({ ...each, key: ZONE })),
    { minLength: 1, maxLength: 2 },
  );
  const property = fc.property(
    fc.subarray(NAMED, { minLength: 1 }),
    fc.integer({ min: 1, max: 3 }),
    wanted,
    (values, needed, list) => {
      const remaining = values.filter((zone) => matches(list, { [ZONE]: zone })).length;
      fc.pre(remaining > 0);
      const verdict = judgePool(
        pool({ requirements: [{ ...among(ZONE, ...values), minValues: needed }] }),
        pod({ terms: [term(...list)] }),
      );
      expect(verdict.cause).toEqual(
        remaining < needed ? { kind: 'min-values', key: ZONE, needed, remaining } : undefined,
      );
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

import { expect, test } from 'vitest';
import { validateClusterQueue, validateCohort, validateResourceFlavor } from '../../../src/api/validation/index.ts';
import { clusterQueue, flavor } from '../../harness/builders.ts';

const paths = (errors) => errors.map(({ path }) => path);
const names = (prefix, length) => Array.from({ length }, (_, i) => `${prefix}-${i}`);
const group = (coveredResources, flavors, order = coveredResources) => ({
  coveredResources,
  flavors: flavors.map((name) => ({ name, resources: order.map((name) => ({ name, nominalQuota: 1 })) })),
});
const grouped = (...resourceGroups) => clusterQueue({ spec: { resourceGroups } });
const weighing = (weight) => clusterQueue({ spec: { fairSharing: { weight } } });
const selecting = (term) =>
  clusterQueue({ spec: { namespaceSelector: { matchExpressions: [{ key: 'a', ...term }] } } });
const checking = (onFlavors, options) =>
  clusterQueue({
    cpu: 1,
    flavor: 'a',
    ...options,
    spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'c', onFlavors }] } },
  });

const GROUPS = 'spec.resourceGroups';
const QUOTAS = `${GROUPS}[0].flavors[0].resources`;
const ON_FLAVOR = 'spec.admissionChecksStrategy.admissionChecks[0].onFlavors[0]';

test.for([
  ['two groups', grouped(group(['cpu', 'memory'], ['a', 'b']), group(['example.com/gpu'], ['c'])), []],
  [
    'a resource in two groups',
    grouped(group(['cpu'], ['a']), group(['cpu'], ['b'])),
    [`${GROUPS}[1].coveredResources[0]`],
  ],
  [
    'a flavor in two groups',
    grouped(group(['cpu'], ['a']), group(['memory'], ['a'])),
    [`${GROUPS}[1].flavors[0].name`],
  ],
  ['a bad resource name', grouped(group(['c p u'], ['a'])), [`${GROUPS}[0].coveredResources[0]`]],
  ['quotas out of order', grouped(group(['a', 'b'], ['f'], ['b', 'a'])), [`${QUOTAS}[0].name`, `${QUOTAS}[1].name`]],
  ['a negative quota', clusterQueue({ cpu: -1 }), [`${QUOTAS}[0].nominalQuota`]],
  [
    'limits without a cohort',
    clusterQueue({ cpu: { nominalQuota: 1, borrowingLimit: 0, lendingLimit: 0 } }),
    [`${QUOTAS}[0].borrowingLimit`, `${QUOTAS}[0].lendingLimit`],
  ],
  ['lending everything', clusterQueue({ cohort: 'c', cpu: { nominalQuota: 1, lendingLimit: '1000m' } }), []],
  [
    'lending more',
    clusterQueue({ cohort: 'c', cpu: { nominalQuota: 1, lendingLimit: '1001m' } }),
    [`${QUOTAS}[0].lendingLimit`],
  ],
  ['weight 0', weighing(0), []],
  ['weight 2n', weighing('2n'), []],
  ['weight 1n', weighing('1n'), ['spec.fairSharing.weight']],
  ['a negative weight', weighing(-1), ['spec.fairSharing.weight']],
  ['512 pairs', grouped(group(names('r', 8), names('f', 64))), []],
  ['513 pairs', grouped(group(names('r', 9), names('f', 57))), [`${GROUPS}[0]`]],
  ['260 flavors', grouped(...names('g', 5).map((g) => group([g], names(g, 52)))), [GROUPS]],
  ['260 resources', grouped(...names('g', 5).map((g) => group(names(g, 52), [g]))), [GROUPS]],
  ['In without values', selecting({ operator: 'In' }), ['spec.namespaceSelector.matchExpressions[0].values']],
  [
    'an operator for nodes',
    selecting({ operator: 'Gt', values: ['1'] }),
    ['spec.namespaceSelector.matchExpressions[0].operator'],
  ],
  ['a check on its own flavor', checking(['a']), []],
  ['a check on another', checking(['b']), [ON_FLAVOR]],
])('a new ClusterQueue: %s', ([, queue, expected]) => {
  expect(paths(validateClusterQueue(queue))).toEqual(expected);
});

test.for([
  ['a stale check, left alone', checking(['b']), checking(['b'], { cpu: 2, strategy: 'StrictFIFO' }), []],
  ['a stale check, edited', checking(['b']), checking(['b', 'a']), [ON_FLAVOR]],
  ['a stale check, with new flavors', checking(['b']), checking(['b'], { flavor: 'c' }), [ON_FLAVOR]],
  [
    'a concurrent admission policy',
    clusterQueue(),
    clusterQueue({ spec: { concurrentAdmissionPolicy: { migration: { mode: 'TryPreferredFlavors' } } } }),
    ['spec.concurrentAdmissionPolicy'],
  ],
  [
    'a label on a queue that was already bad',
    clusterQueue({ cpu: -1 }),
    clusterQueue({ cpu: -1, labels: { a: 'b' } }),
    [],
  ],
])('a ClusterQueue update: %s', ([, old, next, expected]) => {
  expect(paths(validateClusterQueue(next, old))).toEqual(expected);
});

test("a Cohort's limits need a parent, and it may lend more than its own quota", () => {
  const { resourceGroups } = clusterQueue({ cpu: { nominalQuota: 1, lendingLimit: 2 } }).spec;
  expect(paths(validateCohort({ spec: { resourceGroups } }))).toEqual([`${QUOTAS}[0].lendingLimit`]);
  expect(validateCohort({ spec: { resourceGroups, parentName: 'root' } })).toEqual([]);
});

const taint = { key: 'a', effect: 'NoSchedule' };

test.for([
  [
    {
      nodeLabels: { 'example.com/a': '' },
      nodeTaints: [taint, { ...taint, effect: 'NoExecute' }],
      tolerations: [{ key: '' }],
    },
    [],
  ],
  [{ nodeLabels: { a: 'b c' } }, ['spec.nodeLabels[a]']],
  [
    { nodeTaints: [{ key: '', value: '-', effect: '' }] },
    ['key', 'effect', 'value'].map((field) => `spec.nodeTaints[0].${field}`),
  ],
  [{ nodeTaints: [taint, { ...taint, value: 'b' }] }, ['spec.nodeTaints[1]']],
  [{ tolerations: [{ key: 'a/b/c' }] }, ['spec.tolerations[0].key']],
])('a ResourceFlavor with %j', ([options, expected]) => {
  expect(paths(validateResourceFlavor(flavor(options)))).toEqual(expected);
});

test.each([
  ['gpu-a, gpu-b*', []],
  ['', [/at least one node group/]],
  [' , ', [/at least one node group/]],
  ['gpu,'.repeat(2000), [/at most 4096 characters/]],
])('a flavor must list some node groups, and not too many (%#)', (value, messages) => {
  const annotated = flavor({ annotations: { 'berth.dev/node-groups': value } });
  const path = 'metadata.annotations[berth.dev/node-groups]';
  expect(validateResourceFlavor(annotated)).toEqual(
    messages.map((it) => ({ path, message: expect.stringMatching(it) })),
  );
  expect(validateResourceFlavor(annotated, annotated)).toEqual([]);
});

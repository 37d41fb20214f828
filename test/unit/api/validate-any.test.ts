import { expect, test } from 'vitest';
import {
  isDnsLabel,
  isDnsSubdomain,
  isLabelKey,
  isLabelValue,
  validateClusterQueue,
  validateCohort,
  validateResourceFlavor,
  validateWorkload,
} from '../../../src/api/validation/index.ts';
import { clusterQueue, flavor, merge, workload } from '../../harness/builders.ts';

test.for([
  ['isDnsLabel', isDnsLabel, ['a', '0-a', 'a'.repeat(63)], ['', 'A', 'a.b', '-a', 'a\n', 'a'.repeat(64), 1]],
  ['isDnsSubdomain', isDnsSubdomain, ['a.b-c', 'a'.repeat(253)], ['', 'a..b', 'a.', 'a_b', 'a'.repeat(254), null]],
  ['isLabelValue', isLabelValue, ['', 'A_b.c-1'], ['a/b', '_a', 'a.', 'é', 'a'.repeat(64), undefined]],
  ['isLabelKey', isLabelKey, ['A', 'example.com/A_b'], ['', '/a', 'a/', 'A/b', 'a/b/c', `a/${'b'.repeat(64)}`, {}]],
])('%s', ([, isValid, good, bad]) => {
  expect([...good, ...bad].filter(isValid)).toEqual(good);
});

/** The value with each of its parts in turn replaced by each kind of JSON. */
function* damaged(value) {
  yield* [undefined, null, true, -1, 0.5, 'x', [], [null], {}, { toString: 1 }];
  if (typeof value !== 'object') return;
  for (const [key, part] of Object.entries(value)) {
    for (const other of damaged(part))
      yield Array.isArray(value) ? value.with(Number(key), other) : { ...value, [key]: other };
  }
}

const status = {
  conditions: [{ type: 'QuotaReserved', status: 'True' }],
  admission: { podSetAssignments: [{ name: 'main', count: 1, resourceUsage: { cpu: 1 } }] },
  reclaimablePods: [{ name: 'main', count: 1 }],
  admissionChecks: [{ name: 'a', state: 'Ready', podSetUpdates: [{ name: 'main', annotations: { a: 'b' } }] }],
  clusterName: 'a',
  nominatedClusterNames: ['a'],
};
const queue = clusterQueue({
  cohort: 'a',
  flavor: 'f',
  cpu: { nominalQuota: 1, lendingLimit: 1 },
  spec: {
    parentName: 'a',
    fairSharing: { weight: 1 },
    namespaceSelector: { matchExpressions: [{ key: 'a', operator: 'In', values: ['b'] }] },
    admissionChecksStrategy: { admissionChecks: [{ name: 'c', onFlavors: ['f'] }] },
  },
});

test.for([
  [
    'validateWorkload',
    validateWorkload,
    merge(workload({ cpu: 1, annotations: { a: 'b' }, topologyRequest: { required: 'a' } }), { status }),
  ],
  ['validateClusterQueue', validateClusterQueue, queue],
  ['validateCohort', validateCohort, queue],
  [
    'validateResourceFlavor',
    validateResourceFlavor,
    flavor({ nodeTaints: [{ key: 'a', effect: 'NoSchedule' }], tolerations: [{ key: 'a' }] }),
  ],
])('%s reports damage anywhere in an object instead of throwing', ([, validate, sound]) => {
  expect(validate(sound)).toEqual([]);
  const reports = [...damaged(sound)].flatMap((odd) => [
    validate(odd),
    validate(odd, sound),
    validate(sound, odd),
    validate(odd, odd),
  ]);
  expect(reports.every(Array.isArray)).toBe(true);
  expect(reports.flat().length).toBeGreaterThan(0);
});

import { describe, expect, test } from 'vitest';
import { ADMISSION_GATED_BY, ELASTIC_JOB } from '../../../src/api/keys.ts';
import { validateAdmissionGates, validatePodTemplate, validateWorkload } from '../../../src/api/validation/index.ts';
import { merge, workload } from '../../harness/builders.ts';

const paths = (errors) => errors.map(({ path }) => path);
const conditions = [{ type: 'QuotaReserved', status: 'True' }];
const annotations = { [ELASTIC_JOB]: 'true' };
const assigned = (extra) => ({
  admission: { clusterQueue: 'main', podSetAssignments: [{ name: 'main', count: 4, ...extra }] },
});
const waiting = (options, status) => merge(workload({ count: 4, cpu: 1, ...options }), { status });
const reserved = (options, status) => waiting(options, { conditions, ...assigned(), ...status });
const reclaim = (count, name = 'main') => ({ reclaimablePods: [{ name, count }] });
const checked = (state, update) => ({
  admissionChecks: [{ name: 'a', state, podSetUpdates: [{ name: 'main', ...update }] }],
});

const SET = 'spec.podSets[0]';
const REQUESTS = `${SET}.template.spec.containers[0].resources.requests`;
const ASSIGNMENT = 'status.admission.podSetAssignments[0]';
const UPDATE = 'status.admissionChecks[0].podSetUpdates';

test.for([
  ['a plain Workload', waiting(), []],
  ['no spec', { metadata: {} }, ['spec.podSets']],
  ['a bad label', waiting({ podLabels: { a: 'no good' } }), [`${SET}.template.metadata.labels[a]`]],
  [
    'a bad annotation key',
    waiting({ podAnnotations: { 'a b': '', 'Example.com/A': '!' } }),
    [`${SET}.template.metadata.annotations["a b"]`],
  ],
  [
    'huge annotations',
    waiting({ podAnnotations: { a: 'é'.repeat(2 ** 17) } }),
    [`${SET}.template.metadata.annotations`],
  ],
  ['a negative request', waiting({ cpu: -1 }), [`${REQUESTS}[cpu]`]],
  ['a request for pods', waiting({ resources: { pods: 1 } }), [`${REQUESTS}[pods]`]],
  ['one minCount', waiting({ minCount: 1 }), []],
  ['two minCounts', waiting({ podSets: [{ minCount: 1 }, { minCount: 1 }] }), ['spec.podSets']],
  ['minCount on an elastic job', waiting({ minCount: 1, annotations }), ['spec.podSets']],
  ['slices', waiting({ topologyRequest: { podSetSliceSize: 2, podSetSliceRequiredTopology: 'rack' } }), []],
  [
    'a slice size alone',
    waiting({ topologyRequest: { podSetSliceSize: 2 } }),
    [`${SET}.topologyRequest.podSetSliceSize`],
  ],
  [
    'a slice level alone',
    waiting({ topologyRequest: { podSetSliceRequiredTopology: 'rack' } }),
    [`${SET}.topologyRequest.podSetSliceSize`],
  ],
  [
    'an empty slice',
    waiting({ topologyRequest: { podSetSliceSize: 0, podSetSliceRequiredTopology: 'rack' } }),
    [`${SET}.topologyRequest.podSetSliceSize`],
  ],
  [
    'a bad gate',
    waiting({ annotations: { [ADMISSION_GATED_BY]: 'x' } }),
    [`metadata.annotations[${ADMISSION_GATED_BY}]`],
  ],
  ['a reservation without an admission', waiting({}, { conditions }), ['status.admission']],
  ['an assignment to nothing', reserved({}, assigned({ name: 'other' })), [`${ASSIGNMENT}.name`]],
  [
    'usage that does not divide',
    reserved({}, assigned({ resourceUsage: { cpu: 1, memory: 6 } })),
    [`${ASSIGNMENT}.resourceUsage[memory]`],
  ],
  [
    'usage past 2^53 that divides',
    reserved({}, assigned({ count: 3, resourceUsage: { memory: String(3n * (2n ** 53n + 1n)) } })),
    [],
  ],
  ['reclaiming every pod', reserved({}, reclaim(4)), []],
  ['reclaiming too many', reserved({}, reclaim(5)), ['status.reclaimablePods[main].count']],
  ['reclaiming from nothing', reserved({}, reclaim(1, 'other')), ['status.reclaimablePods[other].name']],
  ['an update to nothing', reserved({}, checked('Ready', { name: 'other' })), [`${UPDATE}[0].name`]],
  [
    'bad keys in an update',
    reserved({}, checked('Ready', { nodeSelector: { '-': '' }, tolerations: [{ key: '-' }] })),
    [`${UPDATE}[0].nodeSelector[-]`, `${UPDATE}[0].tolerations[0].key`],
  ],
])('a new Workload: %s', ([, next, expected]) => {
  expect(paths(validateWorkload(next))).toEqual(expected);
});

test.for([
  ['new requests while waiting', waiting(), waiting({ cpu: 2 }), []],
  ['new requests while reserved', reserved(), reserved({ cpu: 2 }), [SET]],
  [
    'the same requests respelled',
    reserved(),
    reserved({ cpu: '1000m', tolerations: [], podSpec: { securityContext: {} } }),
    [],
  ],
  ['a respelled label', reserved({ podLabels: { a: '1' } }), reserved({ podLabels: { a: '1000m' } }), [SET]],
  ['a lower count', reserved(), reserved({ count: 3 }), []],
  ['a higher count', reserved(), reserved({ count: 5 }), [`${SET}.count`]],
  ['another pod set', reserved(), reserved({ podSets: [{}, {}] }), ['spec.podSets']],
  ['releasing quota', reserved({}, reclaim(2)), waiting(), []],
  ['an edited admission', reserved(), reserved({}, assigned({ flavors: { cpu: 'b' } })), ['status.admission']],
  [
    'a late placement',
    reserved(),
    reserved({}, assigned({ delayedTopologyRequest: 'Ready', topologyAssignment: { levels: ['a'] } })),
    [],
  ],
  ['reclaiming more', reserved({}, reclaim(1)), reserved({}, reclaim(2)), []],
  ['reclaiming less', reserved({}, reclaim(2)), reserved({}, reclaim(1)), ['status.reclaimablePods[main]']],
  ['reclaiming no more', reserved({}, reclaim(2)), reserved(), ['status.reclaimablePods[main]']],
  [
    'a count below what is reclaimed',
    reserved({}, reclaim(3)),
    reserved({ count: 2 }, reclaim(3)),
    ['status.reclaimablePods[main].count'],
  ],
  ['an elastic scale-down', reserved({ annotations }, reclaim(3)), reserved({ annotations, count: 2 }, reclaim(3)), []],
  [
    'reclaiming less after one',
    reserved({ annotations, count: 2 }, reclaim(3)),
    reserved({ annotations, count: 2 }, reclaim(1)),
    [],
  ],
  [
    'updates as a check turns Ready',
    reserved({}, checked('Pending')),
    reserved({}, checked('Ready', { labels: { a: 'b' } })),
    [],
  ],
  [
    'updates while it stays Ready',
    reserved({}, checked('Ready')),
    reserved({}, checked('Ready', { labels: { a: 'b' } })),
    [UPDATE],
  ],
  ['a nominated cluster', waiting({}, { nominatedClusterNames: ['a'] }), waiting({}, { clusterName: 'a' }), []],
  [
    'another cluster',
    waiting({}, { nominatedClusterNames: ['a'] }),
    waiting({}, { clusterName: 'b' }),
    ['status.clusterName'],
  ],
  [
    'status on a Workload that was already bad',
    waiting({ cpu: 'lots' }),
    waiting({ cpu: 'lots' }, { conditions: [] }),
    [],
  ],
  ['a further fault in it', waiting({ cpu: 'lots' }), waiting({ cpu: 'lots', memory: -1 }), [`${REQUESTS}[memory]`]],
])('an update: %s', ([, old, next, expected]) => {
  expect(paths(validateWorkload(next, old))).toEqual(expected);
});

test('a deeply nested pod spec is compared without overflowing the stack', () => {
  const [a, b] = [1, 2].map((leaf) => {
    const object = reserved();
    object.spec.podSets[0].template.spec.deep = JSON.parse(`${'['.repeat(20_000)}${leaf}${']'.repeat(20_000)}`);
    return object;
  });
  expect(paths(validateWorkload(a, b))).toEqual([SET]);
});

describe('a pod template', () => {
  test.for([
    [{ containers: undefined }, 'containers'],
    [{ containers: [null] }, 'containers[0]'],
    [
      { initContainers: [{ name: 'a', resources: { limits: { cpu: [1] } } }] },
      'initContainers[0].resources.limits[cpu]',
    ],
    [{ containers: [{ name: 'a', ports: [{ containerPort: '80' }] }] }, 'containers[0].ports[0].containerPort'],
    [{ overhead: { cpu: '-1' } }, 'overhead[cpu]'],
    [{ tolerations: {} }, 'tolerations'],
    [{ nodeSelector: { a: true } }, 'nodeSelector[a]'],
    [{ affinity: null }, 'affinity'],
    [
      { volumes: [{ name: 'a', ephemeral: { volumeClaimTemplate: {} } }] },
      'volumes[0].ephemeral.volumeClaimTemplate.spec',
    ],
  ])('with %j is wrong at %s', ([spec, path]) => {
    expect(paths(validatePodTemplate({ spec: { containers: [], ...spec } }, 't'))).toEqual([`t.spec.${path}`]);
  });

  test('may hold anything in fields that are not read', () => {
    expect(validatePodTemplate({ spec: { containers: [{ name: 'a', args: 1 }], future: null } }, 't')).toEqual([]);
  });

  test('cannot put control characters in a message', () => {
    const [{ path }] = validatePodTemplate(
      { metadata: { labels: { 'a\n\x1b\x9b\u202e': '' } }, spec: { containers: [] } },
      't',
    );
    expect(path).toMatch(/^[ -~]+$/);
  });
});

test.for([
  [undefined, undefined, false, undefined],
  ['a.io/x, b.io/y/z', undefined, false, undefined],
  ['a.io/x,a.io/x', undefined, false, 'twice'],
  ['a.io/x,', undefined, false, 'a domain and a path'],
  ['a.io/x y', undefined, false, 'a domain and a path'],
  ['A.io/x', undefined, false, 'a domain and a path'],
  [`a.io/${'x'.repeat(59)}`, undefined, false, 'longer'],
  ['b.io/y', 'a.io/x,b.io/y', true, undefined],
  [undefined, 'a.io/x', true, undefined],
  ['b.io/y', 'a.io/x', true, 'only be removed'],
  ['a.io/x', undefined, true, 'only be removed'],
])('gates %j after %j (update: %j)', ([value, old, isUpdate, problem]) => {
  const messages = validateAdmissionGates(value, old, isUpdate).map(({ message }) => message);
  expect(messages).toEqual(problem ? [expect.stringContaining(problem)] : []);
});

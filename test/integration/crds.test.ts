import { describe, expect, test } from 'vitest';
import { ApiError, clusterQueue, flavor, KUEUE, localQueue, merge, useCluster, workload } from '../harness/vitest.ts';

const TIME = '2030-01-01T00:00:00Z';
const holds = (...types) =>
  types.map((type) => ({ type, status: 'True', reason: 'Test', message: '', lastTransitionTime: TIME }));
const admission = (extra = {}) => ({ clusterQueue: 'main', podSetAssignments: [{ name: 'main', ...extra }] });
const reserved = { status: { conditions: holds('QuotaReserved'), admission: admission() } };
const admitted = { status: { conditions: holds('QuotaReserved', 'Admitted'), admission: admission() } };
const released = { status: { conditions: [{ ...holds('QuotaReserved')[0], status: 'False' }], admission: null } };
const workloadClass = (name) => ({ group: 'kueue.x-k8s.io', kind: 'WorkloadPriorityClass', name });
const podClass = (name) => ({ group: 'scheduling.k8s.io', kind: 'PriorityClass', name });
const ranked = (priorityClassRef) => workload({ priority: 1, spec: { priorityClassRef } });
const rerank = (priorityClassRef) => ({ spec: { priorityClassRef } });
const kind = (kind, spec) => ({ apiVersion: KUEUE, kind, metadata: {}, spec });
const levels = (...labels) => ({ levels: labels.map((nodeLabel) => ({ nodeLabel })) });
const tolerating = (toleration) => flavor({ tolerations: [toleration] });
const racked = flavor({ nodeLabels: { a: 'b' }, spec: { topologyName: 'racks' } });
const borrower = { nominalQuota: 1, borrowingLimit: 1 };
const HOST = 'kubernetes.io/hostname';

function placed(slice) {
  const slices = [
    { domainCount: 2, podCounts: { universal: 1 }, valuesPerLevel: [{ individual: { roots: ['a', 'b'] } }], ...slice },
  ];
  return { status: { admission: admission({ topologyAssignment: { levels: [HOST], slices } }) } };
}

function updating(toleration) {
  const podSetUpdates = [{ name: 'main', tolerations: [toleration] }];
  return {
    status: { admissionChecks: [{ name: 'a', state: 'Ready', message: '', lastTransitionTime: TIME, podSetUpdates }] },
  };
}

/** A title, an object to create, then merge patches. The last step is the one that is judged. */
const ACCEPTED = [
  ['minCount equal to count', workload({ count: 2, minCount: 2 })],
  ['a Workload without a spec, and its status', kind('Workload'), { status: { conditions: holds('Finished') } }],
  ['reserving and releasing quota', workload(), reserved, admitted, released],
  [
    'too few assignments without a reservation',
    workload({ podSets: [{}, {}] }),
    { status: { admission: admission() } },
  ],
  ['a new queue while waiting', workload(), { spec: { queueName: 'other' } }],
  ['a new queue after release', workload(), reserved, released, { spec: { queueName: 'other' } }],
  ['a new priority while reserved', ranked(podClass('a')), reserved, { spec: { priority: 9 } }],
  ['another WorkloadPriorityClass while reserved', ranked(workloadClass('a')), reserved, rerank(workloadClass('b'))],
  ['another kind of class while waiting', ranked(workloadClass('a')), rerank(podClass('b'))],
  ['a new time limit while only reserved', workload(), reserved, { spec: { maximumExecutionTimeSeconds: 5 } }],
  [
    'removing clusterName',
    workload(),
    { status: { clusterName: 'a' } },
    { status: { clusterName: null, nominatedClusterNames: ['b'] } },
  ],
  ['setting clusterName later', workload(), reserved, { status: { clusterName: 'a', nominatedClusterNames: [] } }],
  ['a topology assignment', workload(), placed({})],
  [
    'individual pod counts',
    workload(),
    placed({ podCounts: { individual: [1, 2] }, valuesPerLevel: [{ universal: 'a' }] }),
  ],
  ['a toleration from a check', workload(), updating({ key: 'a' })],
  ['borrowingLimit in a cohort', clusterQueue({ cpu: borrower, cohort: 'all' })],
  [
    'a preference when every flavor is tried',
    clusterQueue({
      spec: { flavorFungibility: { preference: 'BorrowingOverPreemption', whenCanBorrow: 'TryNextFlavor' } },
    }),
  ],
  [
    'borrowWithinCohort with reclaim',
    clusterQueue({ preemption: { reclaimWithinCohort: 'Any', borrowWithinCohort: { policy: 'LowerPriority' } } }),
  ],
  ['stopping a LocalQueue', localQueue(), { spec: { stopPolicy: 'Hold' } }],
  ['tolerating everything', tolerating({ operator: 'Exists' })],
  [
    'a timed NoExecute toleration',
    tolerating({ key: 'a', operator: 'Equal', value: 'b', effect: 'NoExecute', tolerationSeconds: 1 }),
  ],
  [
    'new labels without a topology',
    flavor({ nodeLabels: { a: 'b' } }),
    { spec: { nodeLabels: { a: 'c' }, topologyName: 'racks' } },
  ],
  ['new taints with a topology', racked, { spec: { nodeTaints: [{ key: 'a', effect: 'NoSchedule' }] } }],
  ['hostname as the last level', kind('Topology', levels('rack', HOST))],
  [
    'parameters of a check',
    kind('AdmissionCheck', { controllerName: 'a', parameters: { apiGroup: 'a.b', kind: 'SomeKind', name: 'c' } }),
  ],
];

/** As above, after a word that the refusal must contain. */
const REFUSED = [
  ['minCount', 'minCount above count', workload({ count: 2, minCount: 3 })],
  ['priority', 'a class without a priority', workload({ spec: { priorityClassRef: podClass('a') } })],
  ['priorityClassRef', 'a PriorityClass in the wrong group', ranked({ ...podClass('a'), group: 'kueue.x-k8s.io' })],
  [
    'priorityClassRef',
    'a WorkloadPriorityClass in the wrong group',
    ranked({ ...podClass('a'), kind: 'WorkloadPriorityClass' }),
  ],
  ['podSets', 'two pod sets of one name', workload({ podSets: [{ name: 'a' }, { name: 'a' }] })],
  ['pod ?set', 'too few assignments', workload({ podSets: [{}, {}] }), reserved],
  [
    'pod ?set',
    'an admission without assignments',
    workload(),
    { status: { conditions: holds('QuotaReserved'), admission: {} } },
  ],
  ['queueName', 'a new queue while reserved', workload(), reserved, { spec: { queueName: 'other' } }],
  ['queueName', 'no queue while reserved', workload(), reserved, { spec: { queueName: null } }],
  ['priorityClassRef', 'adding a class while reserved', ranked(undefined), reserved, rerank(workloadClass('a'))],
  ['priorityClassRef', 'removing the class while reserved', ranked(workloadClass('a')), reserved, rerank(null)],
  ['priorityClassRef', 'another PriorityClass while reserved', ranked(podClass('a')), reserved, rerank(podClass('b'))],
  [
    'priorityClassRef',
    'another kind of class while reserved',
    ranked(podClass('a')),
    reserved,
    rerank(workloadClass('a')),
  ],
  [
    'maximumExecutionTimeSeconds',
    'a new time limit while admitted',
    workload(),
    admitted,
    { spec: { maximumExecutionTimeSeconds: 5 } },
  ],
  [
    'clusterName',
    'another clusterName',
    workload(),
    { status: { clusterName: 'a' } },
    { status: { clusterName: 'b' } },
  ],
  [
    'clusterName',
    'clusterName beside nominations',
    workload(),
    { status: { clusterName: 'a', nominatedClusterNames: ['a'] } },
  ],
  [
    'valuesPerLevel',
    'values for too many levels',
    workload(),
    placed({ valuesPerLevel: [{ universal: 'a' }, { universal: 'b' }] }),
  ],
  ['domainCount', 'too few roots', workload(), placed({ domainCount: 3 })],
  ['domainCount', 'too few pod counts', workload(), placed({ podCounts: { individual: [1] } })],
  ['podCounts', 'both forms of pod counts', workload(), placed({ podCounts: { universal: 1, individual: [1, 1] } })],
  ['podCounts', 'no pod counts', workload(), placed({ podCounts: {} })],
  ['valuesPerLevel', 'a level without values', workload(), placed({ valuesPerLevel: [{}] })],
  ['tolerations', 'a bad toleration from a check', workload(), updating({ value: 'a' })],
  ['borrowingLimit', 'borrowingLimit outside a cohort', clusterQueue({ cpu: borrower })],
  ['nominalQuota', 'a quota that is no quantity', clusterQueue({ cpu: 'lots' })],
  [
    'resourceGroups',
    'a flavor that lacks a quota',
    clusterQueue({
      flavors: [
        { name: 'a', cpu: 1, gpu: 1 },
        { name: 'b', cpu: 1 },
      ],
    }),
  ],
  [
    'preference',
    'a preference when the search may stop',
    clusterQueue({ spec: { flavorFungibility: { preference: 'BorrowingOverPreemption' } } }),
  ],
  [
    'borrowWithinCohort',
    'borrowWithinCohort without reclaim',
    clusterQueue({ preemption: { borrowWithinCohort: { policy: 'LowerPriority' } } }),
  ],
  ['clusterQueue', 'moving a LocalQueue', localQueue(), { spec: { clusterQueue: 'other' } }],
  [
    'controllerName',
    'another controller for a check',
    kind('AdmissionCheck', { controllerName: 'a' }),
    { spec: { controllerName: 'b' } },
  ],
  ['nodeTaints', 'an unknown taint effect', flavor({ nodeTaints: [{ key: 'a', effect: 'Never' }] })],
  ['tolerations', 'an empty toleration', tolerating({})],
  ['tolerations', 'Equal without a key', tolerating({ operator: 'Equal' })],
  ['tolerations', 'Exists with a value', tolerating({ key: 'a', operator: 'Exists', value: 'b' })],
  ['tolerations', 'an unknown operator', tolerating({ key: 'a', operator: 'Gt' })],
  ['tolerations', 'an unknown toleration effect', tolerating({ key: 'a', effect: 'Never' })],
  ['tolerations', 'tolerationSeconds without an effect', tolerating({ key: 'a', tolerationSeconds: 1 })],
  [
    'tolerations',
    'tolerationSeconds with NoSchedule',
    tolerating({ key: 'a', effect: 'NoSchedule', tolerationSeconds: 1 }),
  ],
  ['nodeLabel', 'a topology without labels', flavor({ spec: { topologyName: 'racks' } })],
  ['nodeLabels', 'new labels with a topology', racked, { spec: { nodeLabels: { a: 'c' } } }],
  ['tolerations', 'new tolerations with a topology', racked, { spec: { tolerations: [{ key: 'a' }] } }],
  ['topologyName', 'removing the topology', racked, { spec: { topologyName: null } }],
  ['levels', 'a repeated level', kind('Topology', levels('rack', 'rack'))],
  ['levels', 'a level below hostname', kind('Topology', levels(HOST, 'rack'))],
  ['levels', 'new levels', kind('Topology', levels('rack')), { spec: levels('block') }],
];

describe.for(['berth', 'upstream'])('on the %s CRDs', (crds) => {
  describe.skipIf(crds === 'upstream' && !process.env.BERTH_UPSTREAM)('the API server', () => {
    const { api, cluster } = useCluster({ crds, apiServerOnly: true, kubelet: false, reset: false });
    let serial = 0;

    /** Takes every step but the last, and returns that one. */
    async function lastOf([first, ...patches]) {
      const object = merge(first, { metadata: { name: `case-${++serial}` } });
      const steps = [
        () => api.create(object, { fieldValidation: 'Strict' }),
        ...patches.map((patch) => () => (patch.status ? api.patchStatus(object, patch) : api.patch(object, patch))),
      ];
      for (const step of steps.slice(0, -1)) await step();
      return steps.at(-1);
    }

    test.for(ACCEPTED)('accepts %s', async ([, ...steps]) => {
      const last = await lastOf(steps);
      await expect(last()).resolves.toHaveProperty('metadata.uid');
    });

    test.for(REFUSED)('refuses, naming %s, %s', async ([word, , ...steps]) => {
      const last = await lastOf(steps);
      const refusal = await last().catch((error) => error);
      expect(refusal).toBeInstanceOf(ApiError);
      expect(refusal).toMatchObject({ status: 422, message: expect.stringMatching(new RegExp(word, 'i')) });
    });

    test('fills in nested defaults', async () => {
      const { spec } = await api.create(clusterQueue({ name: 'defaults' }));
      expect(spec).toMatchObject({
        queueingStrategy: 'BestEffortFIFO',
        flavorFungibility: { whenCanBorrow: 'MayStopSearch', whenCanPreempt: 'TryNextFlavor' },
        preemption: { withinClusterQueue: 'Never', borrowWithinCohort: { policy: 'Never' } },
      });
    });

    test.runIf(crds === 'berth')(
      'takes crds/ from kubectl, keeps unknown pod fields and prints the verdict',
      async () => {
        await cluster.kubectl('apply', '--server-side', '-f', 'crds/');
        const created = await api.create(workload({ name: 'printed', podSpec: { futureField: [1] } }));
        expect(created.spec.podSets[0].template.spec.futureField).toEqual([1]);
        const [quota, fit] = holds('QuotaReserved', 'NodesFit');
        const conditions = [
          { ...quota, status: 'False', message: 'no room' },
          { ...fit, status: 'False', reason: 'NotNow' },
        ];
        await api.patchStatus(created, { status: { conditions } });
        expect(await cluster.kubectl('get', 'kwl', 'printed', '-n', 'default', '-o', 'wide')).toMatch(
          /FIT.*MESSAGE\n.*NotNow.*no room/,
        );
      },
    );
  });
});

/** LimitRanges and ResourceQuotas, against the API server that enforces them. */
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  clusterQueue,
  eventually,
  flavor,
  GPU,
  job,
  localQueue,
  namespace,
  pod,
  podsOf,
  queues,
  useCluster,
  workload,
} from '../harness/vitest.ts';
import { World } from '../model/world.ts';
import { IN_USE, observe } from './observations.ts';

const { cluster, api } = useCluster({
  berth: { config: { admissionFairSharing: { usageHalfLifeTime: '1h' } } },
  setup: (it) => it.addNode({ cpu: 16, pods: 10 }),
});
const { admitted, matches, runs, shows, waits } = observe(cluster);

const core = (kind, name, namespace, spec) => ({ apiVersion: 'v1', kind, metadata: { name, namespace }, spec });

async function resourceQuota(spec, namespace = 'default') {
  const created = await api.create(core('ResourceQuota', 'team', namespace, spec));
  return matches(created, { status: { used: expect.anything() } });
}

test.each([
  ['6', '6'],
  ['500m', '500m'],
])('with a default request of 1 CPU, a limit of %s is charged as %s, and runs', async (cpu, charge) => {
  await queues(cluster, { cpu: 8 });
  const limits = [{ type: 'Container', defaultRequest: { cpu: '1' } }];
  await api.create(core('LimitRange', 'defaults', 'default', { limits }));
  const created = await api.create(job({ container: { resources: { limits: { cpu } } } }));
  const [{ spec }] = await runs(created);
  const [{ resourceUsage }] = (await admitted(created)).status.admission.podSetAssignments;
  expect([resourceUsage.cpu, spec.containers[0].resources.requests.cpu]).toEqual([charge, charge]);
});

describe('a ResourceQuota', () => {
  test('that allows no pod keeps a job waiting without room, until it is raised', async () => {
    await queues(cluster, { cpu: 16 });
    await api.create(namespace('other'));
    await api.create(localQueue({ namespace: 'other' }));
    const team = await resourceQuota({ hard: { pods: '0' } });
    const barred = await api.create(job({ name: 'barred', pods: 10 }));
    await waits(barred, /ResourceQuota team allows 0 of pods/);
    const neighbour = await api.create(job({ name: 'neighbour', namespace: 'other', pods: 10 }));
    await runs(neighbour, 10);
    await cluster.kubelet.finishJob(neighbour);
    await api.patch(team, { spec: { hard: { pods: '10' } } });
    await runs(barred, 10);
  });

  test('lets in as many jobs of a burst as it holds, and the next when one ends', async () => {
    await queues(cluster, { cpu: 16 });
    await resourceQuota({ hard: { 'requests.cpu': '4' } });
    const jobs = await Promise.all([...'abc'].map((name) => api.create(job({ name, pods: 2, cpu: 1 }))));
    const [waiting, ...started] = await eventually(async () => {
      const counts = await Promise.all(jobs.map(async (each) => (await podsOf(cluster, each)).length));
      expect(counts.toSorted()).toEqual([0, 2, 2]);
      return [jobs[counts.indexOf(0)], ...jobs.filter((_, i) => counts[i] > 0)];
    });
    await waits(waiting, /ResourceQuota team has 0 of requests.cpu left, and the pods need 2/);
    await runs(started[0], 2);
    await cluster.kubelet.finishJob(started[0]);
    await runs(waiting, 2);
    expect(await api.list('Event', { fieldSelector: 'reason=FailedCreate' })).toEqual([]);
  });

  test('that queued Pods have filled lets them start', async () => {
    await resourceQuota({ hard: { pods: '3' } });
    const labels = { 'kueue.x-k8s.io/pod-group-name': 'pair' };
    const annotations = { 'kueue.x-k8s.io/pod-group-total-count': '2' };
    const pods = [pod({ name: 'single', queue: 'main' })];
    for (const name of 'ab') pods.push(pod({ name, queue: 'main', labels, annotations }));
    for (const each of pods) await api.create(each);
    await queues(cluster, { cpu: 16 });
    for (const each of pods) await matches(each, { status: { phase: 'Running' } });
  });
});

test('a pod is admitted exactly if the API server takes it, and is charged what it is given', async () => {
  const maybe = (arbitrary, freq = 2) => fc.option(arbitrary, { nil: undefined, freq });
  const rarely = (arbitrary) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, arbitrary);
  const amounts = (cpus, memories) =>
    fc.record({ cpu: maybe(fc.constantFrom(...cpus), 4), memory: maybe(fc.constantFrom(...memories), 3) });
  const resources = fc.record({
    requests: maybe(amounts(['0', '500m', '1', '2'], ['1Gi', '2Gi']), 3),
    limits: maybe(amounts(['500m', '2', '3'], ['2Gi', '3Gi']), 3),
  });
  const term = { topologyKey: 'zone', labelSelector: { matchLabels: { app: 'x' } }, namespaces: ['other'] };
  const affinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: term }] };
  const spec = fc
    .record({
      containers: fc.array(fc.record({ resources }), { minLength: 1, maxLength: 2 }),
      initContainers: rarely(fc.tuple(fc.record({ resources, restartPolicy: maybe(fc.constant('Always')) }))),
      resources: rarely(
        fc.record({ requests: maybe(amounts(['3'], ['4Gi'])), limits: maybe(amounts(['4'], ['6Gi'])) }),
      ),
      runtimeClassName: rarely(fc.constant('sandbox')),
      priorityClassName: rarely(fc.constant('urgent')),
      activeDeadlineSeconds: maybe(fc.constant(60)),
      affinity: rarely(fc.constant({ podAntiAffinity: affinity })),
    })
    .map(({ containers, initContainers, ...rest }) => ({
      ...rest,
      containers: containers.map((each, i) => ({ ...each, name: `c${i}`, image: 'busybox' })),
      initContainers: initContainers?.map((each) => ({ ...each, name: 'init', image: 'busybox' })),
    }));
  const byClass = (operator, values) => ({
    scopeSelector: { matchExpressions: [{ scopeName: 'PriorityClass', operator, values }] },
  });
  const none = { hard: { pods: '0' } };
  const NAMESPACES = [
    { limits: [{ type: 'Container', defaultRequest: { cpu: '1' } }] },
    { limits: [{ type: 'Container', default: { cpu: '2', memory: '2Gi' }, min: { cpu: '500m' } }] },
    { limits: [{ type: 'Container', max: { cpu: '2' }, maxLimitRequestRatio: { cpu: '2' } }] },
    { limits: [{ type: 'Pod', max: { cpu: '4' }, min: { memory: '2Gi' } }] },
    { limits: [{ type: 'Pod', maxLimitRequestRatio: { cpu: '2' } }] },
    { limits: [{ type: 'Container', default: { cpu: '2' } }], quota: { hard: { 'limits.cpu': '4' } } },
    { quota: { hard: { cpu: '2' } } },
    { quota: { hard: { 'requests.memory': '3Gi', 'limits.memory': '5Gi', [`requests.${GPU}`]: '0' } } },
    ...['Terminating', 'NotTerminating', 'BestEffort', 'NotBestEffort', 'CrossNamespacePodAffinity'].map((scope) => ({
      quota: { ...none, scopes: [scope] },
    })),
    { quota: { ...none, ...byClass('In', ['usual']) } },
    { quota: { ...none, ...byClass('NotIn', ['urgent']), scopes: ['Terminating'] } },
  ];
  const priorityClass = (name, more) => ({
    ...{ apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name }, value: 1 },
    ...more,
  });
  const classes = await Promise.all(
    [
      priorityClass('urgent'),
      priorityClass('usual', { globalDefault: true }),
      {
        ...{ apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'sandbox' }, handler: 'sandbox' },
        overhead: { podFixed: { cpu: '250m' } },
      },
    ].map((each) => api.create(each)),
  );

  /** What Berth charges a Workload of one such pod, or why it waits. */
  function judged(podSpec, objects) {
    const inDefault = objects.map((each) => ({ ...each, metadata: { ...each.metadata, namespace: 'default' } }));
    const world = new World().nodes(1, { cpu: 99, memory: '99Gi' }).queue({ cpu: 99, memory: '99Gi' });
    world.put(...classes, ...inDefault, workload({ name: 'w', podSpec })).decide();
    const { reservation } = world.state.workloads.get('default/w');
    return reservation
      ? reservation.admission.podSetAssignments[0].resourceUsage
      : world.state.waitOf('default/w').message;
  }

  const perNamespace = Number(process.env.BERTH_PODS ?? 16);
  const outcomes = { taken: 0, refused: 0 };
  const disagreements = [];
  const compare = async ({ limits, quota }, index) => {
    const name = `limited-${index}`;
    await api.create(namespace(name));
    const objects = [
      limits && (await api.create(core('LimitRange', 'limits', name, { limits }))),
      quota && (await resourceQuota(quota, name)),
    ].filter(Boolean);
    for (const podSpec of await fc.sample(spec, { seed: index, numRuns: perNamespace })) {
      const real = await api.create(pod({ namespace: name, podSpec }), { dryRun: 'All' }).catch((error) => {
        if (![403, 422].includes(error.status)) throw error;
        return error.message;
      });
      const ours = judged(podSpec, objects);
      const isRefused = typeof real === 'string';
      outcomes[isRefused ? 'refused' : 'taken']++;
      const theirs = isRefused ? real : judged(real.spec, []);
      const agrees = isRefused
        ? typeof ours === 'string'
        : JSON.stringify(sorted(ours)) === JSON.stringify(sorted(theirs));
      if (!agrees || (!isRefused && typeof ours === 'string'))
        disagreements.push(JSON.stringify({ limits, quota, podSpec, ours, theirs }));
    }
  };
  const sorted = (usage) => Object.entries(usage ?? {}).sort();
  // The admission plugins read the classes from caches of their own.
  await eventually(async () => {
    const { spec: given } = await api.create(pod({ podSpec: { runtimeClassName: 'sandbox' } }), { dryRun: 'All' });
    expect(given.priorityClassName).toBe('usual');
  });
  await Promise.all(NAMESPACES.map(compare));
  expect(disagreements).toEqual([]);
  expect(Math.min(outcomes.taken, outcomes.refused)).toBeGreaterThan(50);
});

describe('a new object', () => {
  test.each([flavor(), clusterQueue()])('of kind $kind has its finalizer from creation', async (object) => {
    const metadata = { ...object.metadata, finalizers: ['example.com/theirs'] };
    expect((await api.create({ ...object, metadata })).metadata.finalizers).toEqual(['example.com/theirs', IN_USE]);
  });

  test.each([
    ['ranks by usage', { admissionScope: { admissionMode: 'UsageBasedAdmissionFairSharing' } }],
    ['does not', {}],
  ])('of kind LocalQueue shows a usage of 0, where its ClusterQueue %s', async (_, spec) => {
    const made = await queues(cluster, { cpu: 16, memory: '1Gi', spec });
    const using = (consumedResources) =>
      matches(made.localQueue, { status: { fairSharing: { admissionFairSharingStatus: { consumedResources } } } });
    await using({ cpu: '0', memory: '0' });
    await shows(await api.create(workload({ cpu: 16 })), 'Admitted', 'True');
    await using({ cpu: expect.stringMatching(/^[1-9]/), memory: '0' });
  });
});

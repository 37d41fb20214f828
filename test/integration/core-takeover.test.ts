import { expect, test } from 'vitest';
import {
  admissionCheck,
  BERTH_NAMESPACE,
  clusterQueue,
  eventually,
  flavor,
  GPU,
  job,
  KUEUE,
  localQueue,
  pod,
  podsOf,
  priorityClass,
  queues,
  startBerth,
  topology,
  useCluster,
} from '../harness/vitest.ts';
import { asKueue, holding, holds, K, RUNNING, workloadName } from './as-kueue.ts';
import { observe, QUEUE_LABEL } from './observations.ts';

const HOST = 'kubernetes.io/hostname';
const { cluster, api } = useCluster({ setup: (it) => it.addNode({ name: 'a', labels: { pool: 'p' } }) });
const { admitted, matches, runs, shows } = observe(cluster);
const kueue = asKueue(api);

const submit = (name, options = {}) => api.create(job({ name, cpu: 1, suspend: true, ...options }));
const uids = (objects) => objects.map(({ metadata }) => metadata.uid).sort();
const hasNoQuota = async (workload) =>
  eventually(async () => expect((await shows(workload, 'QuotaReserved', 'False')).status.admission).toBeUndefined());

test('while Kueue leads, Berth holds new jobs but lets Kueue start them, and steers no pod', async () => {
  await queues(cluster, { cpu: 2 });
  await kueue.lease('berth/another-replica');
  // Under one user name, Kueue's writes would pass for Berth's own and skip its hooks.
  await startBerth(cluster, { kubeconfig: await cluster.kubeconfigFor({ user: 'berth', groups: ['system:masters'] }) });
  const steerable = pod({ labels: { [`${K}/podset`]: 'main' } });
  const gates = async () => (await api.create(steerable, { dryRun: 'All' })).spec.schedulingGates;
  const early = await submit('early');
  expect((await kueue.start(early)).spec.suspend).toBe(true);
  expect(await gates()).toEqual([{ name: 'berth.dev/placement' }]);
  await api.delete(early);

  await kueue.lease('kueue-controller-manager-0_1234');
  expect(await gates()).toBeUndefined();
  const train = await submit('train', { suspend: undefined });
  expect(train.spec.suspend).toBe(true);
  const workload = await kueue.apply(await kueue.workloadFor(train), holding(1, RUNNING));
  const { metadata } = await kueue.start(train);
  const pods = await runs(train);
  expect((await api.get('ClusterQueue', 'main')).status?.conditions).toBeUndefined();

  await kueue.lease('');
  await shows(workload, 'PodsReady', 'True');
  expect(await gates()).toEqual([{ name: 'berth.dev/placement' }]);
  expect(uids(await runs(train))).toEqual(uids(pods));
  await matches(train, { metadata: { generation: metadata.generation } });
});

test('while Kueue leads, a Berth with other kinds and another certificate registers them', async () => {
  await kueue.lease('kueue-controller-manager-0_1234');
  const first = await startBerth(cluster, { config: { integrations: { frameworks: ['batch/job', 'pod'] } } });
  await first.stop();
  await api.delete('Secret', 'kueue-webhook-server-cert', BERTH_NAMESPACE);
  await startBerth(cluster);
  expect((await api.create(pod({ queue: 'main' }))).spec.schedulingGates).toBeUndefined();
  expect((await submit('train', { suspend: undefined })).spec.suspend).toBe(true);
  await kueue.lease('');
});

test.for(['apply', 'update'])('jobs whose status Kueue wrote by %s run on, leave and start', async (operation) => {
  const write = kueue[operation];
  const made = await queues(cluster, { cpu: 4, preemption: { withinClusterQueue: 'LowerPriority' } });
  await api.create(priorityClass('high', 10));
  const [runner, victim, late] = await Promise.all([
    submit('runner', { pods: 2 }),
    submit('victim', { pods: 2, terminateFor: 'forever' }),
    submit('late'),
  ]);
  const preemptor = await submit('preemptor', { pods: 2, priorityClass: 'high' });
  const priorityClassRef = { group: K, kind: 'WorkloadPriorityClass', name: 'high' };
  const workloads = await Promise.all([
    ...[runner, victim, late].map((each) => kueue.workloadFor(each)),
    kueue.workloadFor(preemptor, { spec: { priority: 10, priorityClassRef } }),
  ]);
  const [running, leaving, backingOff, waiting] = workloads;
  const pending = holds('QuotaReserved', 'Pending', 'False');
  await write(running, holding(2, [...RUNNING, 'PodsReady/Started']));
  await write(leaving, holding(2, [...RUNNING, 'Evicted/Preempted', 'Preempted/InClusterQueue']));
  await write(waiting, { conditions: [pending], resourceRequests: [{ name: 'main', resources: { cpu: '2' } }] });
  await write(backingOff, {
    conditions: [pending, holds('Evicted', 'PodsReadyTimeout'), holds('Requeued', 'PodsReadyTimeout', 'False')],
    requeueState: { count: 1, requeueAt: '2020-01-01T00:00:00Z' },
  });
  const [{ metadata }] = await Promise.all([kueue.start(runner), kueue.start(victim)]);
  const [pods] = await Promise.all([runs(runner, 2), runs(victim, 2)]);
  await kueue.suspend(victim);

  await startBerth(cluster);
  await hasNoQuota(leaving);
  await runs(preemptor, 2);
  await eventually(async () => {
    expect((await api.get(waiting)).status.resourceRequests).toBeUndefined();
    expect((await api.get(backingOff)).status.requeueState).toEqual({ count: 1 });
    expect((await api.get(victim)).spec).toEqual(victim.spec);
  });
  await matches(made.clusterQueue, {
    status: { admittedWorkloads: 2, pendingWorkloads: 2, flavorsUsage: [{ resources: [{ total: '4' }] }] },
  });
  expect(uids(await podsOf(cluster, runner))).toEqual(uids(pods));
  await matches(runner, { metadata: { generation: metadata.generation } });
  expect(uids(await api.list('Workload'))).toEqual(uids(workloads));

  await runs(await submit('next', { pods: 2, priorityClass: 'high' }), 2);
  await hasNoQuota(running);
});

test('what Kueue wrote by update is removed, even once Berth owns a part of it', async () => {
  const check = admissionCheck('check');
  await api.patchStatus(await api.create(check), { status: check.status });
  const admissionChecksStrategy = { admissionChecks: [{ name: 'check' }] };
  const flavors = [
    { name: 'default-flavor', cpu: 1 },
    { name: 'old', cpu: 1 },
  ];
  const made = await queues(cluster, { flavors, cohort: 'all', spec: { admissionChecksStrategy } });
  const cohort = await api.create({ apiVersion: KUEUE, kind: 'Cohort', metadata: { name: 'all' } });
  const flavorsUsage = flavors.map(({ name }) => ({ name, resources: [{ name: 'cpu', total: '1' }] }));
  const fairSharing = { weightedShare: 7 };
  for (const queue of [made.clusterQueue, made.localQueue])
    await kueue.update(queue, {
      conditions: [holds('Active', 'Ready')],
      admittedWorkloads: 2,
      flavorsUsage,
      fairSharing,
    });
  await kueue.update(cohort, { fairSharing });
  const train = await submit('train');
  const workload = await kueue.workloadFor(train);
  const { lastTransitionTime } = holds('Past');
  await kueue.update(workload, {
    admissionChecks: [{ name: 'check', state: 'Pending', message: '', lastTransitionTime }],
  });
  await kueue.apply(workload, holding(1, ['QuotaReserved']));

  const berth = await startBerth(cluster, {
    config: { fairSharing: { preemptionStrategies: ['LessThanInitialShare'] } },
  });
  for (const each of [made.clusterQueue, cohort])
    await matches(each, { status: { fairSharing: { weightedShare: 0 } } });
  await api.patchStatus(workload, [{ op: 'replace', path: '/status/admissionChecks/0/state', value: 'Retry' }]);
  await matches(workload, { status: { admissionChecks: [{ state: 'Pending', retryCount: 1 }] } });
  await berth.stop();

  await startBerth(cluster);
  const { resourceGroups } = clusterQueue({ cpu: 1 }).spec;
  await api.patch(made.clusterQueue, { spec: { admissionChecksStrategy: null, resourceGroups } });
  expect((await admitted(workload)).status.admissionChecks).toBeUndefined();
  for (const queue of [made.clusterQueue, made.localQueue])
    await matches(queue, { status: { admittedWorkloads: 1, flavorsUsage: [{ name: 'default-flavor' }] } });
  for (const each of [made.clusterQueue, made.localQueue, cohort])
    await eventually(async () => expect((await api.get(each)).status?.fairSharing).toBeUndefined());
});

test("pods are ungated onto Kueue's topology assignment, which can be mended and released", async () => {
  await cluster.addNode({ name: 'b', labels: { pool: 'p' } });
  await api.create(topology([HOST]));
  await api.create(flavor({ nodeLabels: { pool: 'p' }, spec: { topologyName: 'default' } }));
  await queues(cluster, { cpu: 2 });
  const train = await submit('train');
  const on = (node) => ({
    levels: [HOST],
    slices: [{ domainCount: 1, valuesPerLevel: [{ universal: node }], podCounts: { universal: 1 } }],
  });
  const workload = await kueue.update(
    await kueue.workloadFor(train),
    holding(1, RUNNING, { topologyAssignment: on('b') }),
  );
  await kueue.start(train, { schedulingGates: [{ name: `${K}/topology` }] });

  await startBerth(cluster);
  expect((await runs(train))[0].spec).toMatchObject({ nodeName: 'b', nodeSelector: { [HOST]: 'b' } });
  await api.delete('Node', 'b');
  await matches(workload, { status: { admission: { podSetAssignments: [{ topologyAssignment: on('a') }] } } });
  await api.patch(workload, { spec: { active: false } });
  await hasNoQuota(workload);
});

test("a StatefulSet's pod that Kueue has only gated joins its Workload, under the older name too", async () => {
  await queues(cluster, { cpu: 2 });
  const sets = await Promise.all(
    ['usual', 'older'].map(async (name) => {
      const { spec } = pod({ cpu: 1, spec: { restartPolicy: 'Always' } });
      const metadata = { labels: { app: name }, annotations: { [`${K}/pod-suspending-parent`]: 'statefulset' } };
      // With no webhook to add it, the gate comes with the template.
      const template = { metadata, spec: { ...spec, schedulingGates: [{ name: `${K}/admission` }] } };
      const set = await api.create({
        apiVersion: 'apps/v1',
        kind: 'StatefulSet',
        metadata: { name, labels: { [QUEUE_LABEL]: 'main' } },
        spec: { replicas: 1, selector: { matchLabels: metadata.labels }, template },
      });
      const workload = await kueue.workloadFor(set, {
        metadata: { name: workloadName(set, name === 'older' ? '' : undefined) },
      });
      await eventually(() => api.get('Pod', `${name}-0`));
      return { set, workload: await kueue.apply(workload, holding(1, RUNNING)) };
    }),
  );

  await startBerth(cluster, { config: { integrations: { frameworks: ['statefulset'] } } });
  for (const { set, workload } of sets)
    expect((await runs(set))[0].metadata.annotations[`${K}/pod-group-name`]).toBe(workload.metadata.name);
  expect(uids(await api.list('Workload'))).toEqual(uids(sets.map(({ workload }) => workload)));
});

test('a job that Kueue started without room is requeued, and its neighbour runs on', async () => {
  await cluster.addNode({ name: 'gpus', gpu: 4 });
  await queues(cluster, { cpu: 2, gpu: 8 });
  const start = async (name) => {
    const made = await submit(name, { gpu: 3 });
    const assignment = {
      flavors: { cpu: 'default-flavor', [GPU]: 'default-flavor' },
      resourceUsage: { cpu: '1', [GPU]: '3' },
    };
    await kueue.apply(await kueue.workloadFor(made), holding(1, RUNNING, assignment));
    return kueue.start(made);
  };
  const placed = await start('placed');
  const pods = await runs(placed);
  const stranded = await start('stranded');

  await startBerth(cluster, { args: ['--race-timeout', '1s'] });
  await shows(stranded, 'Evicted', 'True', 'NodeFailures');
  await hasNoQuota(stranded);
  await shows(stranded, 'NodesFit', 'False', 'NotNow');
  expect(uids(await runs(placed))).toEqual(uids(pods));
});

test("kueuectl's requests create, list, stop, resume and delete", async () => {
  await startBerth(cluster);
  // It sends the zero values of Go's types.
  const status = { pendingWorkloads: 0, reservingWorkloads: 0, admittedWorkloads: 0 };
  const preemption = { reclaimWithinCohort: 'Never', withinClusterQueue: 'Never' };
  await api.create({ ...flavor(), spec: {} });
  const queue = await api.create({ ...clusterQueue({ cpu: 1, preemption }), status });
  const local = await api.create({ ...localQueue(), status });
  const first = await submit('first');
  await runs(first);
  const next = await submit('next');
  const waiting = await shows(next, 'QuotaReserved', 'False');
  for (const each of [queue, local]) await matches(each, { status: { pendingWorkloads: 1, admittedWorkloads: 1 } });

  const [running, ...others] = await api.list('Workload', { labelSelector: `${K}/job-uid=${first.metadata.uid}` });
  expect([running.metadata.ownerReferences, others]).toMatchObject([[{ kind: 'Job', name: 'first' }], []]);
  // It lists waiting Workloads without their positions after a 404, and fails on any other error.
  const positions = api.request('GET', `/apis/visibility.${K}/v1beta2/clusterqueues/main/pendingworkloads`);
  await expect(positions).rejects.toMatchObject({ status: 404 });

  await api.patch(running, { spec: { active: false } });
  await runs(next);
  await api.patch(running, { spec: { active: true } });
  await shows(running, 'Requeued', 'True', 'Reactivated');
  // It deletes the job with no propagation policy, which for a Job orphans the Workload.
  await api.delete(next, { propagationPolicy: undefined });
  await shows(waiting, 'Finished', 'True', 'OwnerNotFound');
  await admitted(running);
});

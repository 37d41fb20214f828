import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  condition,
  eventually,
  flavor,
  job,
  podsOf,
  priorityClass,
  queues,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';
import { IN_USE, observe, QUEUE_LABEL } from './observations.ts';

const K = 'kueue.x-k8s.io';
const UPSTREAM = process.env.BERTH_UPSTREAM;

const { cluster, api } = useCluster({
  berth: true,
  timeScale: 0.01,
  setup: (it) => it.addNode({ cpu: 16, labels: { pool: 'a', disk: 'ssd' } }),
});
const { admitted, announced, gone, matches, runs, shows, waits } = observe(cluster);

const released = (object) =>
  eventually(async () => expect((await api.get(object)).metadata.finalizers).toBeUndefined());

/** A Job that runs on all the quota, and one that waits for it. */
async function contended(options = {}) {
  const made = await queues(cluster, { cpu: 2 });
  const first = await api.create(job({ name: 'first', cpu: 2, ...options }));
  await runs(first);
  const second = await api.create(job({ name: 'second', cpu: 2 }));
  await waits(second, /quota/);
  return { ...made, first, second, held: await workloadOf(cluster, first) };
}

describe('a new Job', () => {
  test('is suspended, and gets a Workload that it owns', async () => {
    const created = await api.create(job({ cpu: 1, pods: 3, completions: 2 }));
    expect(created.spec.suspend).toBe(true);
    const { uid } = created.metadata;
    const hash = createHash('sha1').update(`Job\nbatch\njob\n${uid}`).digest('hex').slice(0, 5);
    const made = await shows(created, 'QuotaReserved', 'False', 'Inadmissible', /LocalQueue main doesn't exist/);
    expect(made).toMatchObject({
      metadata: {
        name: `job-job-${hash}`,
        labels: { [`${K}/job-uid`]: uid },
        finalizers: [IN_USE],
        ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', name: 'job', uid, controller: true }],
      },
      spec: { queueName: 'main', priority: 0, podSets: [{ name: 'main', count: 2 }] },
    });
    expect(condition(made, 'Admitted')).toBeUndefined();
  });

  test('is left alone without a queue label', async () => {
    const created = await api.create(job({ queue: null }));
    await runs(created);
    expect(await api.list('Workload')).toEqual([]);
  });

  test('runs with repeated variables, ports and amounts in any spelling', async () => {
    await queues(cluster, { cpu: 2, memory: '4Gi' });
    const env = [
      { name: 'A', value: '1' },
      { name: 'A', value: '2' },
    ];
    const container = { env, ports: [{ containerPort: 80 }] };
    const created = await api.create(job({ cpu: '0.5', memory: '1.5Gi', container }));
    await runs(created);
    expect((await workloadOf(cluster, created)).metadata.generation).toBe(1);
  });

  test('waits until its last admission gate is lifted', async () => {
    await queues(cluster, { cpu: 2 });
    const gates = (value) => ({ annotations: { [`${K}/admission-gated-by`]: value } });
    const gated = await api.create(job({ cpu: 1, ...gates('example.com/a,example.com/b') }));
    await shows(gated, 'QuotaReserved', 'False', 'AdmissionGated', /example.com\/a/);
    await api.patch(gated, { metadata: gates('example.com/b') });
    const held = await shows(gated, 'QuotaReserved', 'False', 'AdmissionGated', /: example.com\/b$/);
    await expect(api.patch(gated, { metadata: gates('example.com/c') })).rejects.toThrow(/admission-gated-by/);
    await api.patch(gated, { metadata: gates(null) });
    await runs(gated);
    await announced(held, 'Normal AdmissionGated', 'Normal AdmissionGateCleared');
  });
});

describe('starting and stopping', () => {
  test('a start injects the flavor and the identity, an eviction takes them out, and it can start again', async () => {
    const own = { key: 'own', operator: 'Exists' };
    const spot = { key: 'spot', operator: 'Exists', effect: 'NoSchedule' };
    await api.create(flavor({ nodeLabels: { pool: 'a' }, tolerations: [spot] }));
    await queues(cluster, { cpu: 2 });
    const created = await api.create(
      job({ cpu: 1, pods: 2, nodeSelector: { disk: 'ssd' }, tolerations: [own], podLabels: { app: 'x' } }),
    );
    await runs(created, 2);
    const held = await shows(created, 'PodsReady', 'True', 'Started');
    const { template } = (await api.get(created)).spec;
    expect(template).toMatchObject({
      metadata: {
        labels: {
          app: 'x',
          [`${K}/podset`]: 'main',
          [`${K}/local-queue-name`]: 'main',
          [`${K}/cluster-queue-name`]: 'main',
        },
        annotations: { [`${K}/workload`]: held.metadata.name },
      },
      spec: { nodeSelector: { disk: 'ssd', pool: 'a' }, tolerations: [own, spot] },
    });

    await api.patch(held, { spec: { active: false } });
    const evicted = await shows(held, 'Requeued', 'False', 'Deactivated');
    expect(evicted.status.admission).toBeUndefined();
    expect(evicted.status.schedulingStats.evictions).toMatchObject([{ reason: 'Deactivated', count: 1 }]);
    expect(condition(evicted, 'Admitted')).toMatchObject({ status: 'False', reason: 'NoReservation' });
    expect(condition(evicted, 'PodsReady')).toMatchObject({ status: 'False', reason: 'WaitForStart' });
    const stopped = await api.get(created);
    expect(stopped.spec).toEqual(created.spec);
    expect(stopped.metadata.annotations).toEqual(created.metadata.annotations);

    await api.patch(held, { spec: { active: true } });
    await shows(held, 'Evicted', 'False', 'QuotaReserved', /^Before it got quota again: /);
    await shows(held, 'Requeued', 'True', 'Reactivated');
    await runs(created, 2);
    const again = await api.get(created);
    expect(again.spec.template).toEqual(template);
    expect(again.status.failed).toBeUndefined();
    await announced(created, 'Normal CreatedWorkload', 'Normal Started', 'Normal Stopped');
    await announced(held, 'Normal QuotaReserved', 'Normal Admitted', 'Normal EvictedDueToDeactivated');
  });

  test('a key that holds another value fails the start, and frees the quota', async () => {
    await queues(cluster, { cpu: 2 });
    const clashing = await api.create(job({ cpu: 2, podLabels: { [`${K}/podset`]: 'other' } }));
    await shows(clashing, 'Finished', 'True', 'FailedToStart', /podset/);
    await runs(await api.create(job({ name: 'next', cpu: 2 })));
    expect((await api.get(clashing)).spec.suspend).toBe(true);
  });

  test.each(['Succeeded', 'Failed'])('a Job that has %s finishes its Workload and frees the quota', async (outcome) => {
    const { first, second, held } = await contended({ spec: { backoffLimit: 0 } });
    await cluster.kubelet.finishJob(first, outcome);
    expect((await shows(held, 'Finished', 'True', outcome)).status.admission).toEqual(held.status.admission);
    await released(held);
    await runs(second);
    await announced(first, 'Normal FinishedWorkload');
    await announced(await workloadOf(cluster, second), 'Warning Pending');
  });

  test('a user cannot start a waiting Job', async () => {
    const { second } = await contended();
    expect((await api.patch(second, { spec: { suspend: false } })).spec.suspend).toBe(true);
    expect(await podsOf(cluster, second)).toEqual([]);
  });
});

describe('deletion', () => {
  test.each(['Background', 'Foreground'])('of a Job (%s) removes its Workload', async (propagationPolicy) => {
    const { first, second, held } = await contended();
    await api.delete(first, { propagationPolicy });
    await Promise.all([gone(first), gone(held), runs(second)]);
  });

  test('of a Job that orphans its Workload finishes it', async () => {
    const { first, second, held } = await contended();
    await api.delete(first, { propagationPolicy: 'Orphan' });
    await shows(held, 'Finished', 'True', 'OwnerNotFound');
    await Promise.all([gone(first), released(held), runs(second)]);
  });

  test('of a Workload stops its Job, which queues again', async () => {
    const { first, second, held } = await contended();
    await api.delete(held);
    await runs(second);
    expect((await waits(first)).metadata.uid).not.toBe(held.metadata.uid);
    expect((await api.get(first)).spec).toEqual(first.spec);
  });
});

describe('editing', () => {
  test("a waiting Job's parallelism updates its Workload in place", async () => {
    await queues(cluster, { cpu: 2 });
    const big = await api.create(job({ cpu: 1, pods: 3 }));
    const { metadata } = await waits(big);
    await api.patch(big, { spec: { parallelism: 2 } });
    await runs(big, 2);
    expect(await workloadOf(cluster, big)).toMatchObject({
      metadata: { uid: metadata.uid },
      spec: { podSets: [{ count: 2 }] },
    });
    await announced(big, 'Normal UpdatedWorkload');
  });

  test('the queue moves a waiting Job, and is refused for a running one', async () => {
    const { first, second } = await contended();
    await queues(cluster, { name: 'spare', cpu: 2 });
    const move = { metadata: { labels: { [QUEUE_LABEL]: 'spare' } } };
    await expect(api.patch(first, move)).rejects.toThrow(/only while the job is suspended/);
    await api.patch(second, move);
    expect((await admitted(second)).status.admission.clusterQueue).toBe('spare');
    await runs(second);
  });

  test("a waiting Job's node selector takes effect", async () => {
    await queues(cluster, { cpu: 2 });
    const picky = await api.create(job({ cpu: 1, nodeSelector: { disk: 'tape' } }));
    await shows(picky, 'NodesFit', 'False', 'Never');
    await api.patch(picky, { spec: { template: { spec: { nodeSelector: { disk: 'ssd' } } } } });
    await runs(picky);
  });

  test("a running Job's parallelism replaces its Workload", async () => {
    await queues(cluster, { cpu: 2 });
    const growing = await api.create(job({ cpu: 1, completions: 5 }));
    await runs(growing);
    const old = await workloadOf(cluster, growing);
    await api.patch(growing, { spec: { parallelism: 3 } });
    const next = await eventually(async () => {
      const found = await waits(growing);
      expect(found.spec.podSets[0].count).toBe(3);
      return found;
    });
    expect(next.metadata.uid).not.toBe(old.metadata.uid);
    await runs(growing, 0);
    await api.patch(growing, { spec: { parallelism: 2 } });
    await runs(growing, 2);
    await announced(growing, 'Normal DeletedWorkload');
  });

  test('the node selector between reservation and start gives up the reservation', async () => {
    await queues(cluster, { cpu: 2 });
    const { metadata } = await api.create(workload({ name: 'filler', cpu: 2 })).then(admitted);
    const edited = await api.create(job({ cpu: 1 }));
    const old = await waits(edited);
    const since = { lastTransitionTime: metadata.creationTimestamp, message: '' };
    const granted = { name: 'main', count: 1, flavors: { cpu: 'default-flavor' }, resourceUsage: { cpu: '1' } };
    // The pending check holds the Workload between the two.
    await api.patchStatus(old, {
      status: {
        admission: { clusterQueue: 'main', podSetAssignments: [granted] },
        admissionChecks: [{ name: 'slow', state: 'Pending', ...since }],
        conditions: [{ type: 'QuotaReserved', status: 'True', reason: 'QuotaReserved', ...since }],
      },
    });
    await api.patch(edited, { spec: { template: { spec: { nodeSelector: { disk: 'ssd' } } } } });
    await eventually(async () => {
      expect((await waits(edited)).spec.podSets[0].template.spec.nodeSelector).toEqual({ disk: 'ssd' });
    });
  });

  test('the queue label away from a Job that failed to start hands it back to its user', async () => {
    await queues(cluster, { cpu: 2 });
    const clashing = await api.create(job({ cpu: 1, podLabels: { [`${K}/podset`]: 'other' } }));
    const failed = await shows(clashing, 'Finished', 'True', 'FailedToStart');
    await api.patch(clashing, { metadata: { labels: { [QUEUE_LABEL]: null } } });
    await gone(failed);
    await api.patch(clashing, { spec: { suspend: false } });
    await runs(clashing);
  });

  test('the queue label away from a waiting Job removes its Workload', async () => {
    const { second } = await contended();
    const waiting = await workloadOf(cluster, second);
    await api.patch(second, { metadata: { labels: { [QUEUE_LABEL]: null } } });
    await gone(waiting);
  });
});

describe('priority', () => {
  const podClass = (name, value) => ({
    apiVersion: 'scheduling.k8s.io/v1',
    kind: 'PriorityClass',
    metadata: { name },
    value,
  });

  test('of a WorkloadPriorityClass wins over that of the pods, and orders the queue', async () => {
    await Promise.all([api.create(priorityClass('high', 100)), api.create(podClass('pods', 50))]);
    const { first, second } = await contended();
    const middle = await api.create(job({ name: 'middle', cpu: 2, priorityClassName: 'pods' }));
    const top = await api.create(job({ name: 'top', cpu: 2, priorityClassName: 'pods', priorityClass: 'high' }));
    expect((await waits(middle)).spec).toMatchObject({
      priority: 50,
      priorityClassRef: { group: 'scheduling.k8s.io', kind: 'PriorityClass', name: 'pods' },
    });
    expect((await waits(top)).spec).toMatchObject({
      priority: 100,
      priorityClassRef: { group: K, kind: 'WorkloadPriorityClass', name: 'high' },
    });
    await api.delete(first);
    await runs(top);
    await api.delete(top);
    await runs(middle);
    await waits(second);
  });

  test('waits for a missing class, then follows its value and the label', async () => {
    await queues(cluster, { cpu: 2 });
    const early = await api.create(job({ cpu: 1, priorityClass: 'late' }));
    await announced(early, 'Warning ErrWorkloadCompose');
    expect(await api.list('Workload')).toEqual([]);
    const late = await api.create(priorityClass('late', 7));
    const held = await admitted(early);
    expect(held.spec.priority).toBe(7);
    await api.patch(late, { value: 8 });
    await matches(held, { spec: { priority: 8 } });
    await api.patch(early, { metadata: { labels: { [`${K}/priority-class`]: 'later' } } });
    await api.create(priorityClass('later', 9));
    await matches(held, { metadata: { uid: held.metadata.uid }, spec: { priority: 9 } });
  });
});

describe('a prebuilt Workload', () => {
  const labels = { [`${K}/prebuilt-workload-name`]: 'built' };

  test('is awaited, adopted and finished', async () => {
    await queues(cluster, { cpu: 2 });
    const adopter = await api.create(job({ cpu: 1, labels }));
    await announced(adopter, 'Warning ErrWorkloadCompose');
    const built = await api.create(workload({ name: 'built', cpu: 1 }));
    await runs(adopter);
    expect(await api.list('Workload')).toMatchObject([
      { metadata: { name: 'built', ownerReferences: [{ uid: adopter.metadata.uid, controller: true }] } },
    ]);
    await cluster.kubelet.finishJob(adopter);
    await shows(built, 'Finished', 'True', 'Succeeded');
  });

  test('that is smaller than its Job does not start it', async () => {
    await queues(cluster, { cpu: 2 });
    const built = await api.create(workload({ name: 'built', cpu: 1 }));
    const adopter = await api.create(job({ cpu: 2, labels }));
    await shows(built, 'Finished', 'True', 'OutOfSync');
    expect((await api.get(adopter)).spec.suspend).toBe(true);
  });
});

test('all status is applied on the status subresource, and Workloads under the managers that Kueue uses', async () => {
  const made = await queues(cluster, { cpu: 2 });
  const created = await api.create(job({ cpu: 1, pods: 2 }));
  const [pod] = await runs(created, 2);
  await shows(created, 'PodsReady', 'True');
  await cluster.kubelet.finish(pod);
  const held = await matches(await workloadOf(cluster, created), {
    status: { reclaimablePods: [{ name: 'main', count: 1 }] },
  });
  const writers = ({ metadata }) =>
    metadata.managedFields
      .filter(({ fieldsV1 }) => 'f:status' in fieldsV1)
      .map(({ manager, operation, subresource }) => `${manager} ${operation} ${subresource}`)
      .sort();
  expect(writers(held)).toEqual([
    'kueue-admission Apply status',
    'kueue-job-controller-PodsReady Apply status',
    'kueue-reclaimable-pods Apply status',
  ]);
  for (const queue of [made.clusterQueue, made.localQueue]) {
    expect(writers(await matches(queue, { status: { admittedWorkloads: 1 } }))).toEqual(['berth Apply status']);
  }
});

test.skipIf(!UPSTREAM)("Kueue's getting-started manifests run to completion", async () => {
  for (const file of ['quick-start-setup.yaml', 'quick-start-job.yaml']) {
    await cluster.kubectl('apply', '-f', join(UPSTREAM, 'examples/getting-started', file));
  }
  await cluster.kubectl('wait', '--for=condition=Complete', '--timeout=60s', 'job/sample-job');
  const sample = await api.get('Job', 'sample-job');
  expect(sample.status.succeeded).toBe(3);
  expect((await shows(sample, 'Finished', 'True', 'Succeeded')).status.admission.clusterQueue).toBe('cluster-queue');
});

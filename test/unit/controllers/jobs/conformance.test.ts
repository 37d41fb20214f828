import { describe, expect, test, vi } from 'vitest';
import { isGated, isLive } from '../../../../src/jobs/pods/pod.ts';
import { workloadName as nameFor } from '../../../../src/jobs/workload.ts';
import { ApiError, TransportError } from '../../../../src/kube/errors.ts';
import * as build from '../../../harness/builders.ts';
import { groupMember, K, queuedPod, scene } from './scene.ts';

const runs = (pod) => isLive(pod) && !isGated(pod);
const pods = { kind: 'Pod', runs, specOf: (pod) => pod.spec };
const KINDS = [
  {
    name: 'a Job',
    kind: 'Job',
    make: (options) => [build.job({ cpu: 1, suspend: true, ...options })],
    runs: (job) => !job.spec.suspend,
    specOf: (job) => job.spec.template.spec,
  },
  { name: 'a Pod', ...pods, make: (options) => [queuedPod(options)] },
  { name: 'a pod group', ...pods, make: (options) => ['a', 'b'].map((name) => groupMember(name, 2, options)) },
];

const labelled = (name) => ({ labels: { [`${K}/priority-class`]: name } });
const podClass = (name, value) => ({ kind: 'PriorityClass', metadata: { name }, value });
const lost = () => new TransportError('PATCH', true, 'the reply was lost');

describe.each(KINDS)('$name', ({ name, kind, make, runs, specOf }) => {
  const size = make({}).length;
  const workloadName = name === 'a pod group' ? 'group' : 'built';
  const prebuilt = { labels: { [`${K}/prebuilt-workload-name`]: workloadName } };
  const built = (cpu) => {
    const [first] = make({});
    const role = name === 'a pod group' ? first.metadata.annotations[`${K}/role-hash`] : 'main';
    return build.workload({ name: workloadName, podSets: [{ name: role, count: size, cpu }] });
  };
  const setUp = async (options = {}, ...others) => {
    const s = await scene(...others, ...make(options));
    const editAll = async (patch) => {
      for (const object of s.api.all(kind)) s.api.edit(object, patch);
      await s.settle();
    };
    const failWrites = (error) => {
      s.api.onWrite = (write) => {
        if (error && write.endsWith(kind)) throw error;
      };
    };
    return { ...s, editAll, failWrites, running: () => s.api.all(kind).filter(runs).length };
  };

  test('waits with one Workload, and starts on its flavor with one write an object', async () => {
    const s = await setUp();
    expect(s.api.writes).toEqual(['create Workload']);
    expect(s.workload().spec).toMatchObject({ queueName: 'main', priority: 0, podSets: [{ count: size }] });
    expect(await s.report()).toMatchObject({ isStopped: true, end: undefined });
    await s.admit();
    expect(s.api.writes).toEqual(['create Workload', ...Array(size).fill(`patch ${kind}`)]);
    expect(s.running()).toBe(size);
    expect(specOf(s.api.all(kind)[0]).nodeSelector).toEqual({ pool: 'a' });
    expect(await s.report()).toMatchObject({ isStopped: false });
    expect(s.events).toEqual([
      `Normal CreatedWorkload: Workload default/${s.workload().metadata.name} now asks for the job's quota`,
      ...Array(size).fill('Normal Started: Started on the quota of ClusterQueue main'),
    ]);
  });

  test.each([
    ['evicted', (s) => s.show('Evicted', 'Preempted', 'Make way'), 'Make way'],
    ['deactivated', (s) => s.edit(s.workload(), { spec: { active: false } }), 'The Workload is inactive'],
    ['finished', (s) => s.show('Finished', 'Failed', 'by hand'), 'The Workload has finished: by hand'],
    ['deleted', (s) => s.api.remove(s.workload()), 'The Workload is being deleted'],
  ])('stops when its Workload is %s', async (_, act, why) => {
    const s = await setUp();
    await s.admit();
    await act(s);
    await s.settle();
    expect(s.running()).toBe(0);
    expect(s.events).toContain(`Normal Stopped: ${why}`);
  });

  test('stops if it runs without a Workload', async () => {
    const s = await setUp();
    await s.admit();
    s.api.edit(s.workload(), { metadata: { finalizers: [], deletionTimestamp: '2030-01-01T00:00:00Z' } });
    await s.settle();
    expect(s.running()).toBe(0);
    expect(s.events).toContain('Normal Stopped: It has no Workload');
  });

  test('is not started once its eviction has been decided', async () => {
    const s = await setUp();
    vi.spyOn(s.core, 'factsOf').mockReturnValue({ eviction: { reason: 'Preempted' } });
    await s.admit();
    expect(s.api.writes).toEqual(['create Workload']);
  });

  test('has not stopped while a start without a reply may land, until that is called off', async () => {
    const s = await setUp();
    const versions = () => s.api.all(kind).map(({ metadata }) => metadata.resourceVersion);
    const before = versions();
    s.failWrites(lost());
    await s.admit();
    await s.show('Evicted');
    expect(await s.report()).toMatchObject({ isStopped: false });
    s.failWrites(undefined);
    await s.settle(1000);
    expect(versions().filter((version) => before.includes(version))).toEqual([]);
    expect(s.running()).toBe(0);
    expect(await s.report()).toMatchObject({ isStopped: true });
  });

  test('is in no doubt about a start that was refused', async () => {
    const s = await setUp();
    s.failWrites(new ApiError(403, 'Forbidden', 'a policy forbids it'));
    await s.admit();
    expect(s.api.writes).toContain(`patch ${kind}`);
    expect(await s.report()).toMatchObject({ isStopped: true });
  });

  test.each([
    ['its flavor is gone', {}, 'gone', /^ResourceFlavor gone is gone$/],
    ['it contradicts its flavor', { nodeSelector: { pool: 'b' } }, build.FLAVOR, /^pod .*pool/],
  ])('fails to start if %s', async (_, options, flavor, message) => {
    const s = await setUp(options);
    await s.admit(flavor);
    expect(s.running()).toBe(0);
    expect((await s.report()).end).toEqual({ reason: 'FailedToStart', message: expect.stringMatching(message) });
  });

  test('runs on when its flavor goes', async () => {
    const s = await setUp();
    await s.admit();
    s.api.remove(build.flavor());
    await s.editAll({ metadata: { labels: { touched: 'yes' } } });
    expect(s.running()).toBe(size);
  });

  test('gets its Workload once its priority class exists, and is woken by no other', async () => {
    const s = await setUp(labelled('high'));
    await s.put(build.priorityClass('other', 1), podClass('high', 2));
    expect(s.events).toEqual([
      "Warning ErrWorkloadCompose: WorkloadPriorityClass high doesn't exist; the job is queued once it does",
    ]);
    await s.put(build.priorityClass('high', 9));
    expect(s.workload().spec).toMatchObject({ priority: 9, priorityClassRef: { name: 'high' } });
  });

  test('takes a new priority class that appears only after it was named', async () => {
    const s = await setUp(labelled('low'), build.priorityClass('low', 1));
    await s.editAll({ metadata: labelled('high') });
    expect(s.workload().spec.priority).toBe(1);
    await s.put(build.priorityClass('high', 9));
    expect(s.workload().spec).toMatchObject({ priority: 9, priorityClassRef: { name: 'high' } });
  });

  test('passes a new queue and lifted admission gates on to its waiting Workload, in one write', async () => {
    const gates = `${K}/admission-gated-by`;
    const s = await setUp({ annotations: { [gates]: 'example.com/gate' } });
    expect(s.workload().metadata.annotations[gates]).toBe('example.com/gate');
    await s.editAll({ metadata: { labels: { [`${K}/queue-name`]: 'other' }, annotations: { [gates]: null } } });
    expect(s.workload().spec.queueName).toBe('other');
    expect(s.workload().metadata.annotations[gates]).toBeUndefined();
    expect(s.api.writes).toEqual(['create Workload', 'patch Workload']);
  });

  test('adopts a prebuilt Workload once that exists, and starts on it', async () => {
    const s = await setUp(prebuilt);
    expect(s.events[0]).toContain(`Warning ErrWorkloadCompose: Prebuilt Workload ${workloadName} doesn't exist`);
    await s.put(built(1));
    const { ownerReferences, finalizers } = s.workload().metadata;
    expect(ownerReferences.map(({ uid }) => uid)).toEqual(s.api.all(kind).map(({ metadata }) => metadata.uid));
    expect(finalizers).toEqual([`${K}/resource-in-use`]);
    await s.admit();
    expect(s.running()).toBe(size);
  });

  test('is never started on a prebuilt Workload that is too small', async () => {
    const s = await setUp(prebuilt, built('500m'));
    await s.admit();
    expect(s.running()).toBe(0);
    expect((await s.report()).end.reason).toBe('OutOfSync');
  });

  test('waits for a name that another Workload has', async () => {
    const s = await setUp(labelled('late'));
    const [object] = s.api.all(kind);
    const taken = size > 1 ? 'group' : nameFor({ kind, group: kind === 'Job' ? 'batch' : '' }, object.metadata);
    await s.put(build.workload({ name: taken, queue: 'foreign' }), build.priorityClass('late', 1));
    expect(s.events).toContain(
      `Warning WorkloadNameConflict: Workload default/${taken} exists, and belongs to another job`,
    );
    s.api.remove(s.workload());
    await s.settle();
    expect(s.workload().spec.queueName).toBe('main');
  });

  test('says why the API server refuses its Workload, and tries again', async () => {
    const s = await scene();
    s.api.onWrite = () => {
      throw new ApiError(403, 'Forbidden', 'exceeded quota');
    };
    await s.put(...make({}));
    expect(s.events).toContain('Warning ErrWorkloadCompose: Cannot create the Workload: exceeded quota');
    s.api.onWrite = () => {};
    await s.settle(1000);
    expect(s.api.all('Workload')).toHaveLength(1);
  });
});

describe('a Workload that is out of sync keeps its quota until its job has stopped:', () => {
  test('a Job', async () => {
    const labels = { [`${K}/prebuilt-workload-name`]: 'built' };
    const job = build.job({ cpu: 1, suspend: true, labels });
    const s = await scene(build.workload({ name: 'built', cpu: 1 }), job);
    await s.admit();
    await s.edit(job, { spec: { parallelism: 2, completions: 2 }, status: { active: 1 } });
    expect(s.api.all('Job')[0].spec.suspend).toBe(true);
    expect(await s.report()).toMatchObject({ isStopped: false, end: undefined });
    await s.edit(job, { status: { active: 0 } });
    expect(await s.report()).toMatchObject({ isStopped: true, end: { reason: 'OutOfSync' } });
  });

  test('a pod group', async () => {
    const labels = { [`${K}/prebuilt-workload-name`]: 'group' };
    const member = (name, cpu) => groupMember(name, 2, { cpu, labels, annotations: { [`${K}/role-hash`]: 'main' } });
    const first = member('a', 1);
    const s = await scene(build.workload({ name: 'group', cpu: 1, pods: 2 }), first);
    await s.admit();
    s.api.edit(first, { metadata: { deletionGracePeriodSeconds: 30 }, spec: { nodeName: 'node' } });
    await s.put(member('b', 2));
    expect(s.api.all('Pod').filter(runs)).toEqual([]);
    expect(await s.report()).toMatchObject({ isStopped: false, end: undefined });
    await s.edit(first, { status: { phase: 'Failed' } });
    expect(await s.report()).toMatchObject({ isStopped: true, end: { reason: 'OutOfSync' } });
  });
});

test("a waiting Job takes its pods' new PriorityClass, also if that appears only later", async () => {
  const job = build.job({ cpu: 1, suspend: true });
  const s = await scene(job);
  await s.edit(job, { spec: { template: { spec: { priorityClassName: 'high' } } } });
  expect(s.workload().spec).toMatchObject({
    priority: 0,
    podSets: [{ template: { spec: { priorityClassName: 'high' } } }],
  });
  await s.put(podClass('high', 9));
  expect(s.workload().spec).toMatchObject({ priority: 9, priorityClassRef: { kind: 'PriorityClass', name: 'high' } });
});

test('a Workload is ended for a job that has gone only once the API server agrees', async () => {
  const job = build.job({ cpu: 1, suspend: true });
  const s = await scene(job);
  const [stored] = s.api.all('Job');
  s.api.remove(job);
  await s.settle();
  vi.spyOn(s.api, 'get').mockResolvedValueOnce(stored);
  expect(await s.report()).toBeUndefined();
  expect((await s.report()).end).toEqual({ reason: 'OwnerNotFound', message: 'The job was deleted' });
});

test('a running Job that is suspended and sent to another queue is restored, and gives up its Workload', async () => {
  const job = build.job({ cpu: 1, suspend: true });
  const s = await scene(job);
  await s.admit();
  await s.edit(job, { metadata: { labels: { [`${K}/queue-name`]: 'other' } }, spec: { suspend: true } });
  expect(s.api.writes.slice(2)).toEqual(['delete Workload', 'patch Job']);
  expect(s.api.all('Job')[0].spec.template.spec.nodeSelector).toBeUndefined();
  expect(await s.report()).toMatchObject({ isStopped: true });
});

test('a restart in doubt is called off although the Job still has what its first start put in it', async () => {
  const job = build.job({ cpu: 1, suspend: true });
  const s = await scene(job);
  await s.admit();
  s.api.onWrite = () => {
    throw lost();
  };
  await s.edit(job, { spec: { suspend: true } });
  s.api.onWrite = () => {};
  await s.show('Evicted');
  expect(await s.report()).toMatchObject({ isStopped: true });
});

import { describe, expect, test } from 'vitest';
import { ADMISSION_GATED_BY, IN_USE_FINALIZER, MANAGER } from '../../../src/api/keys.ts';
import { newsForJob, newsForWorkload } from '../../../src/controllers/workloads/announcements.ts';
import { planFor } from '../../../src/controllers/workloads/plan.ts';
import { newPriorityOf } from '../../../src/controllers/workloads/priorities.ts';
import { statusWrites } from '../../../src/controllers/workloads/writer.ts';
import { Subject } from '../lifecycle/subject.ts';

const END = { reason: 'Succeeded', message: 'done' };
const PREEMPTION = { reason: 'Preempted', message: 'made way', preemption: { reason: 'InClusterQueue' } };
const WAIT = { reason: 'Pending', message: 'no quota' };
const DELETED = { deletionTimestamp: '2030-01-01T00:00:00Z' };
const OWNED = { ownerReferences: [{ kind: 'Job', name: 'job' }] };

describe('the next write', () => {
  const plan = (it, news = {}) => planFor(it.workload, it.facts(news));

  test('an admission is urgent, a reason is not, and what is shown already needs none', () => {
    const it = new Subject().step();
    expect(plan(it, { wait: WAIT }).write).toMatchObject({ kind: 'status', isUrgent: false });
    expect(plan(it.step({ wait: WAIT }), { wait: WAIT })).toEqual({ wakeAt: Infinity, awaitsCaches: false });
    expect(plan(it, { assumed: {} }).write).toMatchObject({
      kind: 'status',
      isUrgent: true,
      status: { admission: { clusterQueue: 'main' } },
    });
  });

  test.each([
    ['its job runs', OWNED, { isStopped: false }, false],
    ['it is deleted and its job runs', { ...OWNED, ...DELETED }, { isStopped: false }, false],
    ['it is deleted and its job has stopped', { ...OWNED, ...DELETED }, { isStopped: true }, true],
    ['it is deleted and its job has ended', { ...OWNED, ...DELETED }, { isStopped: false, end: END }, true],
    ["it is deleted and its job is another controller's", { ...OWNED, ...DELETED }, undefined, false],
    ['it is deleted and has no job', DELETED, undefined, true],
  ])('the finalizer, when %s', (_, metadata, job, isRemoved) => {
    const it = new Subject().admit();
    Object.assign(it.workload.metadata, metadata, { finalizers: [IN_USE_FINALIZER] });
    it.job = job && { ...it.job, ...job };
    expect(plan(it).write?.kind === 'removeFinalizer').toBe(isRemoved);
  });

  test('the end of a job is written before the finalizer is removed', () => {
    const it = new Subject().admit();
    it.workload.metadata.finalizers = [IN_USE_FINALIZER];
    it.job.end = END;
    expect([plan(it).write.kind, plan(it.step()).write.kind]).toEqual(['status', 'removeFinalizer']);
  });

  test('a Workload that is out of time is deactivated, unless its job has ended meanwhile', () => {
    const it = new Subject({}, { maximumExecutionTimeSeconds: 100 }).admit().at(100);
    expect(plan(it).write).toEqual({ kind: 'deactivate' });
    it.job.end = END;
    expect(plan(it).write.status.conditions.at(-1)).toMatchObject({ type: 'Finished', reason: 'Succeeded' });
  });

  test('a finished Workload is looked at again when its retention ends, and is deleted then', () => {
    const it = new Subject({ objectRetentionPolicies: { workloads: { afterFinished: '1m' } } }).admit();
    it.at(10, { end: END });
    expect(plan(it)).toEqual({ wakeAt: it.now + 60_000, awaitsCaches: false });
    const expiry = { of: 'workload', at: it.at(70).now, why: '1m after it finished' };
    expect(plan(it).write).toEqual({ kind: 'delete', expiry });
  });

  test('a time-out waits for a stale cache', () => {
    const it = new Subject({ waitForPodsReady: { timeout: '10s' } }).admit();
    it.now += 10_000;
    expect(plan(it, { hasStaleCache: true })).toEqual({ wakeAt: Infinity, awaitsCaches: true });
    expect(plan(it).write).toMatchObject({ kind: 'status', isUrgent: true });
  });
});

describe('field managers', () => {
  const managersOf = (it, change) => {
    const was = it.status ?? {};
    return statusWrites(was, change(it).status).map(({ fieldManager }) => fieldManager);
  };

  test('an admission takes one write, with all its conditions', () => {
    const [write, ...others] = statusWrites({}, new Subject().admit().status);
    expect([write.fieldManager, others]).toEqual([MANAGER.admission, []]);
    expect(write.status.conditions.map(({ type }) => type)).toEqual(['QuotaReserved', 'Admitted', 'PodsReady']);
  });

  test.each([
    ['nothing', {}, []],
    ['readiness', { isReady: true }, [MANAGER.podsReady]],
    ['reclaimable pods', { reclaimable: [{ name: 'main', count: 1 }] }, [MANAGER.reclaimablePods]],
    [
      'both',
      { isReady: true, reclaimable: [{ name: 'main', count: 1 }] },
      [MANAGER.podsReady, MANAGER.reclaimablePods],
    ],
    ['the end', { end: END }, [MANAGER.admission]],
  ])('a change of %s', (_, job, managers) => {
    expect(managersOf(new Subject().admit(), (it) => it.at(1, job))).toEqual(managers);
  });

  test('a pod group says that it lacks pods before its quota is released', () => {
    const it = new Subject().admit().step({ eviction: PREEMPTION });
    const stop = () => it.at(1, { isStopped: true, lacksPods: true });
    expect(managersOf(it, stop)).toEqual([MANAGER.podGroup, MANAGER.admission]);
  });
});

describe('Events', () => {
  const told = (it, change) => {
    const old = structuredClone(it.workload);
    const { workload } = change(it);
    const shown = (news) => news.map((each) => each.join(' '));
    return { workload: shown(newsForWorkload(workload, old)), job: shown(newsForJob(workload, old)) };
  };

  test('a reason is told once, to the Workload and its job', () => {
    const it = new Subject();
    const wait = () => it.step({ wait: WAIT });
    expect(told(it, wait)).toEqual({ workload: ['Warning Pending no quota'], job: ['Warning Pending no quota'] });
    expect(told(it, wait)).toEqual({ workload: [], job: [] });
  });

  test('an admission and a preemption are told to the Workload, and the release of quota is no new wait', () => {
    const it = new Subject();
    expect(told(it, () => it.admit())).toEqual({
      workload: [
        'Normal QuotaReserved ClusterQueue main has reserved quota for it',
        'Normal Admitted Admitted by ClusterQueue main',
      ],
      job: [],
    });
    expect(told(it, () => it.step({ eviction: PREEMPTION }))).toEqual({
      workload: ['Normal Preempted made way', 'Normal EvictedDueToPreempted made way'],
      job: [],
    });
    expect(told(it, () => it.stop())).toEqual({ workload: [], job: [] });
  });

  test('a job that has not started is told what its checks say, and that it was evicted', () => {
    const it = new Subject().checkedBy([{ name: 'c', state: 'Pending', message: '' }]).admit();
    const answer = () => it.checkedBy([{ name: 'c', state: 'Pending', message: 'soon' }]);
    expect(told(it, answer).job).toEqual(['Normal UpdatedAdmissionCheck c: soon']);
    expect(told(it, () => it.step({ eviction: PREEMPTION })).job).toEqual(['Warning EvictedDueToPreempted made way']);
  });

  test('gates are told as they come and go', () => {
    const it = new Subject();
    const gate = (value) => () => {
      it.workload.metadata.annotations = { [ADMISSION_GATED_BY]: value };
      return it;
    };
    expect(told(it, () => gate('example.com/a')().step()).workload).toEqual([
      'Normal AdmissionGated Waiting until these admission gates are lifted: example.com/a',
    ]);
    expect(told(it, gate(undefined)).workload).toEqual(['Normal AdmissionGateCleared Every gate was lifted']);
  });
});

test.each([
  ['its class has a new value', 'WorkloadPriorityClass', 'high', 1, undefined, 10],
  ['it has that value', 'WorkloadPriorityClass', 'high', 10, undefined, undefined],
  ['its class is gone', 'WorkloadPriorityClass', 'gone', 1, undefined, undefined],
  ["it uses a pods' class of the same name", 'PriorityClass', 'high', 1, undefined, undefined],
  ['it has finished', 'WorkloadPriorityClass', 'high', 1, END, undefined],
])('the new priority when %s', (_, kind, name, priority, end, expected) => {
  const { workload } = new Subject({}, { priorityClassRef: { kind, name }, priority }).at(0, { end });
  expect(newPriorityOf(workload, new Map([['high', { value: 10 }]]))).toBe(expected);
});

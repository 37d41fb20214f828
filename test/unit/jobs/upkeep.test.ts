/** The pure steps of the job reconciler. */
import { describe, expect, test } from 'vitest';
import { batchJob } from '../../../src/jobs/batch-job.ts';
import { annotated } from '../../../src/jobs/desired.ts';
import { ownedByPods, reshapedTo } from '../../../src/jobs/pods/upkeep.ts';
import { priorityFor, reprioritised } from '../../../src/jobs/priority.ts';
import { haveSameTerms, whyStop } from '../../../src/jobs/stop.ts';
import { firstWorkload, nextWorkload } from '../../../src/jobs/upkeep.ts';
import { workloadFor } from '../../../src/jobs/workload.ts';
import { job, merge, pod, workload } from '../../harness/builders.ts';

const K = 'kueue.x-k8s.io';
const condition = (type, reason = type) => ({ type, status: 'True', reason, message: `${type}!` });
const reserved = (each, ...others) =>
  merge(each, { status: { admission: { clusterQueue: 'main' }, conditions: [condition('QuotaReserved'), ...others] } });
const admitted = (each, ...others) => reserved(each, condition('Admitted'), ...others);
const failure = { reason: 'FailedToStart', message: 'no flavor' };

describe('a job has to stop', () => {
  const running = admitted(workload());

  test.each([
    ['without a Workload', undefined, undefined, 'NoMatchingWorkload', true],
    ['while it waits', workload(), undefined, 'NotAdmitted', false],
    ['while its checks run', reserved(workload()), undefined, 'NotAdmitted', false],
    [
      'when evicted',
      admitted(running, condition('Evicted', 'Preempted')),
      undefined,
      'WorkloadEvictedDueToPreempted',
      false,
    ],
    [
      'when deactivated',
      merge(running, { spec: { active: false } }),
      undefined,
      'WorkloadEvictedDueToDeactivated',
      false,
    ],
    ['when deleted', merge(running, { metadata: { deletionTimestamp: 'now' } }), undefined, 'WorkloadDeleted', true],
    ['when finished', admitted(running, condition('Finished')), undefined, 'NotAdmitted', true],
    ['when it has failed', running, failure, 'NotAdmitted', true],
    [
      'for good if it failed before an eviction',
      admitted(running, condition('Evicted', 'X')),
      failure,
      'WorkloadEvictedDueToX',
      true,
    ],
  ])('%s', (_, each, failed, reason, isFinal) => {
    expect(whyStop(each, failed)).toMatchObject({ reason, isFinal });
  });

  test('not while it is admitted', () => {
    expect(whyStop(running)).toBeUndefined();
  });

  test.each([
    [
      true,
      { metadata: { ownerReferences: [{ uid: 'new' }] }, status: { reclaimablePods: [{ name: 'main', count: 1 }] } },
    ],
    [false, { metadata: { generation: 2 } }],
    [false, { metadata: { uid: 'namesake' } }],
    [false, { status: { admission: { podSetAssignments: [{ flavors: { cpu: 'other' } }] } } }],
    [false, admitted({}, condition('Evicted'))],
  ])('a start may go on after a change: %s for %j', (expected, change) => {
    expect(haveSameTerms(merge(running, change), running)).toBe(expected);
  });
});

describe("a Job's Workload", () => {
  const atRest = job({ cpu: 1, suspend: true });
  const own = workloadFor(batchJob, atRest, {}, []);
  const next = (edit, each, isManaged = true) =>
    nextWorkload(batchJob, merge(atRest, edit), each, { stop: whyStop(each), isManaged });
  const larger = { spec: { parallelism: 2, completions: 2 } };
  const moved = { metadata: { labels: { [`${K}/queue-name`]: 'other' } } };
  const prebuilt = { metadata: { labels: { [`${K}/prebuilt-workload-name`]: 'built' } } };
  const selective = { spec: { template: { spec: { nodeSelector: { pool: 'a' } } } } };

  test('is made only for a Job that is sound, suspended and without pods', () => {
    const first = (edit) => firstWorkload(batchJob, merge(atRest, edit), []);
    expect(first({})).toEqual({ kind: 'new', workload: own });
    expect(first(prebuilt)).toEqual({ kind: 'prebuilt', name: 'built' });
    expect(first({ spec: { suspend: false } })).toBeUndefined();
    expect(first({ status: { active: 1 } })).toBeUndefined();
    expect(first({ spec: { template: { spec: { containers: [] } } } })).toEqual({
      kind: 'blocked',
      message: 'spec: pod set main: needs a well-formed pod template with a container',
    });
  });

  test('follows the Job in place while it has no quota', () => {
    expect(next({}, own)).toEqual({ kind: 'kept', workload: own });
    expect(next(merge(larger, moved), own).workload.spec).toMatchObject({
      queueName: 'other',
      podSets: [{ count: 2 }],
    });
  });

  test.each([
    ['size', larger],
    ['queue', moved],
    ['node selector', selective],
  ])('is replaced if the %s changes between the reservation and the start', (_, edit) => {
    expect(next(edit, admitted(own))).toEqual({ kind: 'deleted', why: 'it no longer matches the job' });
  });

  test('is left as it is for what a start put into the Job, and until an eviction has released its quota', () => {
    const evicted = admitted(own, condition('Evicted'));
    expect(next(merge(selective, { spec: { suspend: false } }), admitted(own)).workload).toEqual(admitted(own));
    expect(next(larger, evicted).workload).toBe(evicted);
  });

  test('takes nothing but the time limit if it is prebuilt', () => {
    const timed = next(merge(merge(prebuilt, moved), { spec: { activeDeadlineSeconds: 60 } }), own);
    expect(timed).toMatchObject({ isPrebuilt: true, workload: { spec: own.spec } });
    expect(Object.values(timed.workload.metadata.annotations)).toEqual(['60']);
    expect(next(merge(prebuilt, larger), own).kind).toBe('outOfSync');
  });

  test('goes once its Job is neither managed nor running, even after it has finished', () => {
    const finished = admitted(own, condition('Finished'));
    expect(next({}, finished)).toBeUndefined();
    expect(next({}, finished, false).kind).toBe('deleted');
    expect(next({ spec: { suspend: false } }, admitted(own), false).kind).toBe('kept');
  });
});

describe("a pod group's Workload", () => {
  const member = (uid, phase) => merge(pod({ name: uid }), { metadata: { uid }, status: { phase } });
  const owner = (kind, uid) => ({ kind, uid });

  test('gains the live pods that have a place as owners, and loses those that have gone', () => {
    const ownerReferences = [owner('StatefulSet', 'set'), owner('Pod', 'gone'), owner('Pod', 'failed')];
    const before = merge(workload(), { metadata: { ownerReferences } });
    const [failed, replacement, surplus] = [member('failed', 'Failed'), member('new'), member('surplus')];
    const after = ownedByPods(before, [failed, replacement, surplus], [surplus]);
    expect(after.metadata.ownerReferences.map(({ uid }) => uid)).toEqual(['set', 'failed', 'new']);
    expect(ownedByPods(before, [failed, surplus], [surplus])).toBe(before);
  });

  test('takes new pod sets only without quota, and only if they differ in shape', () => {
    const before = workload({ cpu: 1 });
    const podSetsAfter = (each, shape) => reshapedTo(each, pod(), workload(shape).spec.podSets).spec.podSets;
    expect(podSetsAfter(before, { cpu: 2 })).toEqual(workload({ cpu: 2 }).spec.podSets);
    expect(podSetsAfter(before, { cpu: 1, container: { image: 'other' } })).toBe(before.spec.podSets);
    expect(podSetsAfter(reserved(before), { cpu: 2 })).toBe(before.spec.podSets);
  });
});

describe('priority', () => {
  const named = (...classes) => new Map(classes.map((each) => [each.metadata.name, each]));
  const of = (name, value, globalDefault) => ({ metadata: { name }, value, globalDefault });
  const classes = {
    workloadPriorityClasses: named(of('urgent', 4), of('idle', -1)),
    priorityClasses: named(of('gang', 3), of('pods', 2), of('usual', 1, true)),
  };
  const priority = (label, priorityClassName, gang) =>
    priorityFor(classes, job({ priorityClass: label }), [{ spec: { priorityClassName } }], gang);

  test('comes from the label, the gang, the pods or the default, in that order', () => {
    const found = [priority('urgent', 'pods', 'gang'), priority('', 'pods', 'gang'), priority('', 'pods'), priority()];
    expect(found.map((each) => each.priority)).toEqual([4, 3, 2, 1]);
    expect(priority('none', 'pods')).toEqual({ missing: 'WorkloadPriorityClass none' });
    expect(priority('', 'none')).toEqual({ missing: 'PriorityClass none' });
  });

  test.each([
    ['from label to label', priority('idle'), priority('urgent'), 4, 4],
    ['from the default to a label', priority(), priority('urgent'), 4, 1],
    ['to a new default', { priority: 0 }, priority(), 0, 0],
    ['back from a value that was edited', { ...priority('urgent'), priority: 7 }, priority('urgent'), 7, 7],
  ])('%s, while waiting and while holding quota', (_, from, to, whileWaiting, whileReserved) => {
    const old = workload({ spec: from });
    expect(reprioritised(old, old, to).spec.priority).toBe(whileWaiting);
    expect(reprioritised(reserved(old), reserved(old), to).spec.priority).toBe(whileReserved);
  });

  test('goes with the PriorityClass that waiting pods no longer name', () => {
    const old = workload({ priorityClassName: 'pods', spec: priority('', 'pods') });
    const { spec } = reprioritised(workload({ spec: priority('', 'pods') }), old, { priority: 0 });
    expect([spec.priority, spec.priorityClassRef]).toEqual([0, undefined]);
  });
});

test('an annotation that is as it should be takes no write', () => {
  const plain = workload();
  expect(annotated(plain, 'key', undefined)).toBe(plain);
  expect(annotated(annotated(plain, 'key', 'value'), 'key', undefined).metadata.annotations).toEqual({});
});

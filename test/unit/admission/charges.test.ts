import { describe, expect, test } from 'vitest';
import { IN_USE_FINALIZER } from '../../../src/api/keys.ts';
import { LOST_ROOM } from '../../../src/api/workload-state.ts';
import { nextStatus } from '../../../src/lifecycle/status.ts';
import { clusterQueue, FLAVOR, localQueue, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const world = (options?) => new World(options).nodes(2, { cpu: 16 }).queue({ name: 'main', cpu: 8 });
const used = ({ state }) => state.queues.queue('main').usage.reserved.get(`${FLAVOR}/cpu`) / 1000;

function edit(it, name, change) {
  const seen = it.workload(name);
  return it.put({ ...seen, spec: { ...seen.spec, ...change } });
}

describe.each([
  ['a job', [IN_USE_FINALIZER]],
  ['a hand-made Workload', undefined],
])('%s', (_, finalizers) => {
  function contended() {
    const first = workload({ name: 'first', cpu: 8 });
    first.metadata.finalizers = finalizers;
    return world({ slowStops: true }).put(first).settle().submit('second', { cpu: 8 });
  }

  test('keeps its quota when it is deactivated and activated before anything is written', () => {
    const it = edit(contended(), 'first', { active: false }).decide();
    edit(it, 'first', { active: true }).settle();
    expect([it.running, used(it)]).toEqual([['first'], 8]);
  });

  test('keeps its quota until its pods have stopped, also across a restart', () => {
    const it = edit(contended(), 'first', { active: false }).settle();
    expect([it.evictions, it.running]).toEqual([['first'], []]);
    expect(it.restart().settle().running).toEqual([]);
    expect([it.stop('first').running, used(it)]).toEqual([['second'], 8]);
  });
});

test('a pod is charged what it holds while that is more than was admitted', () => {
  const it = world().submit('w', { cpu: 2, pods: 2 });
  const [first] = it.podsOf('w');
  const resize = (cpu) =>
    it.put({ ...first, spec: { ...first.spec, containers: [{ name: 'main', resources: { requests: { cpu } } }] } });
  expect(used(resize('5').submit('next', { cpu: 2 }))).toBe(7);
  expect([used(it.restart().settle()), it.running]).toEqual([7, ['w']]);
  expect([used(resize('1').settle()), it.running]).toEqual([6, ['next', 'w']]);
  expect(used(resize('3').remove('Pod', 'default/w-main-0'))).toBe(6);
});

describe('a pod that outlives its job', () => {
  function finished() {
    const it = world().submit('w', { cpu: 3, pods: 2 }).submit('next', { cpu: 8 });
    const ownerReferences = [{ kind: 'MPIJob', controller: true }];
    const [left] = it.podsOf('w');
    const put = (metadata) => it.put({ ...left, metadata: { ...left.metadata, ...metadata } });
    put({ ownerReferences }).remove('Pod', 'default/w-main-1');
    const { status, ...rest } = it.workload('w');
    const end = { type: 'Finished', status: 'True', reason: 'Succeeded' };
    it.put({ ...rest, status: { ...status, conditions: [...status.conditions, end] } }).decide();
    return { it, edit: (metadata) => put({ ownerReferences, ...metadata }) };
  }

  test('stays charged, through a reconfiguration and a restart', () => {
    const { it } = finished();
    expect(used(it)).toBe(3);
    expect(used(it.put(localQueue({ name: 'other' })).decide())).toBe(3);
    expect(used(it.restart().decide())).toBe(3);
  });

  test.each([
    ['deleted', { deletionTimestamp: '2030-01-01T00:00:00Z' }],
    ['orphaned', { ownerReferences: [] }],
  ])('frees its quota for the next job once it is %s', (_, metadata) => {
    expect(used(finished().edit(metadata).decide())).toBe(8);
  });
});

test('a preemptor waits for a job that is over, and evicts nobody', () => {
  const it = world().queue({ name: 'main', cpu: 8, preemption: { withinClusterQueue: 'LowerPriority' } });
  it.submit('over', { cpu: 4, priority: 9 }).submit('low', { cpu: 4 }).state.expectEnd('default/over');
  expect(it.submit('high', { cpu: 4, priority: 9 }).finish('over').running).toEqual(['high', 'low']);
  expect(it.evictions).toEqual([]);
});

test('blockAdmission does not wait for a Workload that waits for lost room', () => {
  const it = world({ config: '\nwaitForPodsReady: {timeout: 30m, blockAdmission: true}\n' }).submit('w', { cpu: 1 });
  const show = (...shown) => {
    const { status, ...rest } = it.workload('w');
    const kept = status.conditions.filter(({ type }) => type !== 'PodsReady' && type !== 'NodesFit');
    return it.put({ ...rest, status: { ...status, conditions: [...kept, ...shown] } }).state.isAwaitingReadiness;
  };
  expect([show(), show({ type: 'NodesFit', status: 'False', message: LOST_ROOM })]).toEqual([true, false]);
});

test('an admission that was assumed for fewer pods than the job now needs is dropped', () => {
  const spent = {
    ...workload({ name: 'w', cpu: 4, pods: 4 }),
    status: { reclaimablePods: [{ name: 'main', count: 3 }] },
  };
  const it = world().put(spent).decide();
  expect(used(it)).toBe(4);
  const job = { isStopped: true, isReady: false, reclaimable: [] };
  const facts = { now: it.now, config: it.policy.config, ...it.core.factsOf('default/w'), pods: undefined, job };
  it.put(nextStatus(it.workload('w'), facts).workload);
  expect([it.settle().running, used(it)]).toEqual([[], 0]);
});

test.each([
  ['is refused', (it) => it.state.setAside('default/w', 'refused')],
  ['is overtaken by a deletion', (it) => it.remove('Workload', 'default/w')],
])('admission fair sharing refunds an admission whose write %s', (_, drop) => {
  const config = '\nadmissionFairSharing: {usageHalfLifeTime: 10m, usageSamplingInterval: 5m}\n';
  const spec = { admissionScope: { admissionMode: 'UsageBasedAdmissionFairSharing' } };
  const it = world({ config })
    .put(clusterQueue({ cpu: 8, spec }))
    .submit('past', { cpu: 2 });
  const localQueue = it.state.queues.localQueues.get('default/main');
  const before = localQueue.weightedUsage;
  it.put(workload({ name: 'w', cpu: 6 })).decide();
  expect(localQueue.weightedUsage).toBeCloseTo(4 * before, 5);
  drop(it);
  expect(localQueue.weightedUsage).toBeCloseTo(before, 5);
});

describe('the memory of who displaced whom', () => {
  const shared = { name: 'main', cohort: 'c', cpu: 1, preemption: { withinClusterQueue: 'LowerPriority' } };
  const limits = { kind: 'LimitRange', metadata: { name: 'limits', namespace: 'default' }, spec: { limits: [] } };

  test.each([
    ['a LocalQueue', true, localQueue({ name: 'other' })],
    ['a LimitRange', true, limits],
    ['a ClusterQueue of another cohort', true, clusterQueue({ name: 'far', cpu: 1 })],
    ['the stop policy', true, clusterQueue({ ...shared, spec: { stopPolicy: 'None' } })],
    ['a quota in the cohort', false, clusterQueue({ name: 'near', cohort: 'c', cpu: 0 })],
  ])('after an edit of %s is kept: %s', (_, isKept, edited) => {
    const it = world().queue(shared).submit('low', { cpu: 1 }).submit('high', { cpu: 1, priority: 1 });
    const { workloads, displacements } = it.put(edited).settle().state;
    const mayPreempt = displacements.safe(workloads.get('default/low'), [workloads.get('default/high')], false, it.now);
    expect(mayPreempt).toHaveLength(isKept ? 0 : 1);
  });
});

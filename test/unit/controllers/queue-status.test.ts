import { describe, expect, test } from 'vitest';
import { consumptionStatus, onTheWire, shareStatus } from '../../../src/controllers/queues/fair-sharing.ts';
import { clusterQueueStatus, localQueueStatus } from '../../../src/controllers/queues/status.ts';
import { viewOf } from '../../../src/reports/view/index.ts';
import { admissionCheck, clusterQueue, FLAVOR, flavor, localQueue } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const FAIR = 'fairSharing: {preemptionStrategies: [LessThanInitialShare]}';
const FAIR_ADMISSION = 'admissionFairSharing: {usageHalfLifeTime: 5m, usageSamplingInterval: 5m}';

const viewIn = (world) => viewOf(world.settle().core, world.now);
function ofClusterQueue(world) {
  const queue = viewIn(world).clusterQueue('main');
  return clusterQueueStatus(queue.object, queue, world.now);
}
function ofLocalQueue(world) {
  const queue = viewIn(world).localQueue('default/main');
  return localQueueStatus(queue.object, queue, world.now);
}

describe('counts and usage', () => {
  test('tell reserved quota from admitted, and own from borrowed', () => {
    const spec = { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } };
    const world = new World().nodes(1, { cpu: 16 }).put(admissionCheck('budget'));
    world.queue({ cpu: 2, cohort: 'all' }).queue({ name: 'lender', cpu: 4, cohort: 'all' }).submit('runs', { cpu: 1 });
    world
      .put(clusterQueue({ cpu: 2, cohort: 'all', spec }))
      .submit('checked', { cpu: 4 })
      .submit('waits', { cpu: 2 });
    world.submit('gated', { cpu: 1, annotations: { 'kueue.x-k8s.io/admission-gated-by': 'example.com/gate' } });
    const counts = { pendingWorkloads: 2, reservingWorkloads: 2, admittedWorkloads: 1 };
    const cpu = (total, borrowed) => [{ name: FLAVOR, resources: [{ name: 'cpu', total, borrowed }] }];
    expect(ofClusterQueue(world)).toMatchObject({
      ...counts,
      flavorsReservation: cpu('5', '3'),
      flavorsUsage: cpu('1', '0'),
    });
    expect(ofLocalQueue(world)).toMatchObject({ ...counts, flavorsReservation: cpu('5'), flavorsUsage: cpu('1') });
  });

  test('show no borrowing outside a cohort, even after quota was lowered', () => {
    const world = new World().nodes(1, { cpu: 8 }).queue({ cpu: 4 }).submit('runs', { cpu: 4 });
    expect(ofClusterQueue(world.put(clusterQueue({ cpu: 1 }))).flavorsUsage[0].resources).toEqual([
      { name: 'cpu', total: '4', borrowed: '0' },
    ]);
  });

  test("follow the spec's flavors, with their resources by name, and leave out what it has dropped", () => {
    const world = new World().nodes(1, { cpu: 8 }).queue({ cpu: 4 }).submit('runs', { cpu: 1 });
    const flavors = ['z', 'a'].map((name) => ({ name, resources: { pods: 9, memory: '1Gi' } }));
    world.put(flavor({ name: 'z' }), flavor({ name: 'a' }), clusterQueue({ flavors }));
    for (const { flavorsUsage } of [ofClusterQueue(world), ofLocalQueue(world)]) {
      expect(flavorsUsage.map(({ name, resources }) => `${name}: ${resources.map((it) => it.name)}`)).toEqual([
        'z: memory,pods',
        'a: memory,pods',
      ]);
    }
  });

  test('list no more flavors than the schema allows, and none for a queue that has none', () => {
    const flavors = Array.from({ length: 70 }, (_, i) => ({ name: `f${i}`, cpu: 1 }));
    expect(ofClusterQueue(new World().queue({ flavors })).flavorsUsage).toHaveLength(64);
    expect(ofLocalQueue(new World().put(localQueue())).flavorsUsage).toBeUndefined();
  });

  test("leave out a stopped LocalQueue's waiting Workloads", () => {
    const world = new World().queue({ cpu: 1 }).submit('waits', { cpu: 2 });
    world.put(localQueue({ spec: { stopPolicy: 'Hold' } }));
    expect([ofClusterQueue(world).pendingWorkloads, ofLocalQueue(world).pendingWorkloads]).toEqual([0, 0]);
  });
});

describe('the condition Active', () => {
  const stopped = { spec: { stopPolicy: 'Hold' } };

  test.for([
    [[clusterQueue({ cpu: 1 })], 'True', 'Ready', 'Passes Workloads to ClusterQueue main'],
    [[localQueue(stopped)], 'False', 'Stopped', 'Its Workloads wait: it is stopped'],
    [[], 'False', 'ClusterQueueDoesNotExist', "Its Workloads wait: ClusterQueue main doesn't exist"],
    [[clusterQueue(stopped)], 'False', 'ClusterQueueIsInactive', 'Its Workloads wait: ClusterQueue main is inactive'],
  ])('of a LocalQueue can be $1 for the reason $2', ([objects, status, reason, message]) => {
    const world = new World().put(localQueue(), ...objects);
    expect(ofLocalQueue(world).conditions).toMatchObject([{ type: 'Active', status, reason, message }]);
  });

  test('of a ClusterQueue keeps its time until it changes, and names the generation', () => {
    const world = new World().queue({ cpu: 1 });
    const rewritten = (options) => {
      const status = ofClusterQueue(world);
      world.wait(60).put({ ...clusterQueue(options), status });
      return ofClusterQueue(world).conditions;
    };
    expect(rewritten({ cpu: 2 })).toEqual([
      {
        ...{ type: 'Active', status: 'True', reason: 'Ready', message: 'Admits Workloads' },
        ...{ observedGeneration: 2, lastTransitionTime: '2030-01-01T00:00:00Z' },
      },
    ]);
    expect(rewritten(stopped)).toMatchObject([
      { status: 'False', reason: 'Stopped', observedGeneration: 3, lastTransitionTime: '2030-01-01T00:02:00Z' },
    ]);
  });
});

describe('fair sharing', () => {
  function shareOfBorrower(config, weight) {
    const world = new World({ config }).nodes(1, { cpu: 8 }).queue({ name: 'lender', cpu: 3, cohort: 'all' });
    world.queue({ cpu: 0, cohort: 'all', spec: { fairSharing: { weight } } }).submit('runs', { cpu: 1 });
    return shareStatus(world.policy.config, viewIn(world).clusterQueue('main'));
  }

  test('shows a share rounded up, and only where it is on', () => {
    expect([shareOfBorrower(FAIR, 1), shareOfBorrower('', 1)]).toEqual([{ weightedShare: 334 }, undefined]);
  });

  test('sends the largest int64 for a borrower of weight 0', () => {
    expect(JSON.stringify(onTheWire(shareOfBorrower(FAIR, 0)))).toBe('{"weightedShare":9223372036854775807}');
  });

  test("shows a LocalQueue's recent usage of every resource that its ClusterQueue covers", () => {
    const world = new World({ config: FAIR_ADMISSION }).nodes(1, { cpu: 8, gpu: 8 });
    world.queue({ cpu: 8, gpu: 8, memory: '1Gi' }).submit('runs', { cpu: 3, gpu: 1 });
    const queue = viewIn(world).localQueue('default/main');
    expect(consumptionStatus(world.policy.config, queue.object, queue).admissionFairSharingStatus).toEqual({
      consumedResources: { cpu: '1500m', 'example.com/gpu': '500m', memory: '0' },
      lastUpdate: '2030-01-01T00:00:01Z',
    });
  });

  test('keeps a history that has not been read yet, and drops it once the feature is off', () => {
    const fairSharing = { weightedShare: 0, admissionFairSharingStatus: { consumedResources: { cpu: '2' } } };
    const kept = [FAIR_ADMISSION, ''].map((config) => {
      const world = new World({ config }).put({ ...localQueue(), status: { fairSharing } });
      const queue = viewIn(world).localQueue('default/main');
      return consumptionStatus(world.policy.config, queue.object, queue);
    });
    expect(kept).toEqual([fairSharing, undefined]);
  });
});

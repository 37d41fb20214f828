/** Random small clusters, and events that take their Workloads through every phase. */
import * as fc from 'fast-check';
import { admissionCheck, clusterQueue, flavor, KUEUE, localQueue, pod, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const GATE = { 'kueue.x-k8s.io/admission-gated-by': 'example.com/gate' };
const CLUSTER_QUEUES = ['a', 'b', 'checked'];
const LOCAL_QUEUES = [...CLUSTER_QUEUES, 'also-a'];

const event = fc.record({
  do: fc.constantFrom(
    ...Array(8).fill('submit'),
    ...['gate', 'settle', 'settle', 'settle', 'decide', 'write', 'finish', 'stop', 'wait', 'reprioritise'],
    ...['editClusterQueue', 'editLocalQueue', 'deleteClusterQueue', 'limit'],
  ),
  pick: fc.nat(999),
  size: fc.integer({ min: 1, max: 5 }),
  priority: fc.nat(2),
});

export const scenario = fc.record({
  isFair: fc.boolean(),
  isStrict: fc.boolean(),
  events: fc.array(event, { minLength: 25, maxLength: 40, size: 'max' }),
});

function clusterQueueOf(name, { isStrict, cpu = 6, flavorName = name === 'b' ? 'other' : undefined, stopPolicy }) {
  return clusterQueue({
    name,
    cohort: name === 'checked' ? 'root' : 'left',
    flavors: [{ name: 'default-flavor', cpu }, ...(flavorName ? [{ name: flavorName, cpu: 2 }] : [])],
    strategy: isStrict && name === 'a' ? 'StrictFIFO' : 'BestEffortFIFO',
    preemption: { withinClusterQueue: 'LowerPriority', reclaimWithinCohort: 'Any' },
    spec: {
      stopPolicy,
      admissionScope: { admissionMode: 'UsageBasedAdmissionFairSharing' },
      admissionChecksStrategy: name === 'checked' ? { admissionChecks: [{ name: 'budget' }] } : undefined,
    },
  });
}

export function worldOf({ isFair, isStrict }) {
  const fair =
    'fairSharing: {preemptionStrategies: [LessThanInitialShare]}\nadmissionFairSharing: {usageHalfLifeTime: 1m}';
  const config = `metrics: {enableClusterQueueResources: true}\n${isFair ? fair : ''}`;
  const world = new World({ config, slowStops: true, holdAfterMs: 30_000 }).nodes(3, { cpu: 6 });
  world.put(flavor({ name: 'other' }), admissionCheck('budget'), pod({ name: 'foreign', node: 'node-0', cpu: 3 }));
  world.put({ apiVersion: KUEUE, kind: 'Cohort', metadata: { name: 'left' }, spec: { parentName: 'root' } });
  for (const name of CLUSTER_QUEUES) world.put(clusterQueueOf(name, { isStrict }), localQueue({ name }));
  return world.put(localQueue({ name: 'also-a', clusterQueue: 'a' })).settle();
}

export function play(world, { isStrict }, { do: action, pick, size, priority }, index) {
  const one = (items) => items[pick % items.length];
  const some = one(world.all('Workload'));
  const stopPolicy = priority === 0 ? 'Hold' : 'None';
  switch (action) {
    case 'submit':
    case 'gate': {
      const [queue, annotations] = [one([...LOCAL_QUEUES, 'a', 'a', 'typo']), action === 'gate' ? GATE : undefined];
      const cpu = pick % 11 === 0 ? undefined : size + (pick % 13 === 0 ? 5 : 0);
      world.now += 1000;
      return world.put(workload({ name: `w${index}`, queue, cpu, pods: 1 + (pick % 2), priority, annotations }));
    }
    case 'write':
      return world.unreconciled.length > 0 && world.reconcile(one(world.unreconciled));
    case 'finish':
      return some && world.remove('Workload', `default/${some.metadata.name}`);
    case 'stop':
      return world.evictions.length > 0 && world.stop(one(world.evictions));
    case 'wait':
      return world.wait(400);
    case 'reprioritise':
      return some && world.put({ ...some, spec: { ...some.spec, priority } });
    case 'editClusterQueue':
      return world.put(clusterQueueOf(one(CLUSTER_QUEUES), { isStrict, cpu: 2 * size, flavorName: '', stopPolicy }));
    case 'editLocalQueue': {
      const spec = { stopPolicy, fairSharing: { weight: size } };
      return world.put(localQueue({ name: 'also-a', clusterQueue: one(CLUSTER_QUEUES), spec }));
    }
    case 'deleteClusterQueue':
      return world.remove('ClusterQueue', 'b');
    case 'limit': {
      const limits = [{ type: 'Container', defaultRequest: { cpu: size } }];
      return world.put({ kind: 'LimitRange', metadata: { name: 'limits', namespace: 'default' }, spec: { limits } });
    }
    default:
      return world[action]();
  }
}

import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { GPU, localQueue, namespace, pod, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const WITHIN = { withinClusterQueue: 'LowerPriority' };
const GATED = { schedulingGates: [{ name: 'kueue.x-k8s.io/admission' }] };

const quota = (hard, { used = {}, ...spec } = {}) => ({
  kind: 'ResourceQuota',
  metadata: { name: 'team', namespace: 'default' },
  spec: { hard, ...spec },
  status: { hard, used },
});

function limited(hard, { queue = {}, size = { cpu: 100, gpu: 8 }, scopes = {}, ...options } = {}) {
  return new World(options)
    .nodes(1, size)
    .queue({ cpu: 100, gpu: 8, ...queue })
    .put(namespace('other'), localQueue({ namespace: 'other' }), quota(hard, scopes));
}

const submitElsewhere = (world, options) => world.submit('neighbour', { namespace: 'other', ...options });

describe('a job whose pods a ResourceQuota would refuse', () => {
  test.each(['BestEffortFIFO', 'StrictFIFO'])('takes no room and no quota, and blocks nobody under %s', (strategy) => {
    const world = limited({ pods: 0 }, { size: { pods: 10 }, queue: { strategy } }).submit('w', { pods: 10 });
    expect(world.why('w')).toMatch(/^ResourceQuota team allows 0 of pods, and the pods need 10; it cannot start until/);
    expect(submitElsewhere(world, { pods: 10 }).running).toEqual(['neighbour']);
  });

  test.each([
    ['raised', (world) => world.put(quota({ pods: 2 }))],
    ['deleted', (world) => world.remove('ResourceQuota', 'default/team')],
    ['given another scope', (world) => world.put(quota({ pods: 0 }, { scopes: ['Terminating'] }))],
  ])('starts when that is %s', (_, change) => {
    const world = limited({ pods: 0 }).submit('w', { pods: 2 });
    expect(change(world).settle().running).toEqual(['w']);
  });

  test('waits while only the spec has been raised', () => {
    const world = limited({ pods: 0 }).put({ ...quota({ pods: 0 }), spec: { hard: { pods: 5 } } });
    expect(world.submit('w').running).toEqual([]);
  });

  test('starts when a pod that Berth does not manage has ended, and the status shows it', () => {
    const world = limited({}).put(pod({ cpu: 3 }), quota({ cpu: 4 }, { used: { cpu: 3 } }));
    expect(world.submit('w', { cpu: 2 }).why('w')).toBe('ResourceQuota team has 1 of cpu left, and the pods need 2');
    expect(world.remove('Pod', 'default/pod').settle().running).toEqual([]);
    expect(world.put(quota({ cpu: 4 }, { used: { cpu: 0 } })).settle().running).toEqual(['w']);
  });

  test.each([
    [30, []],
    [-30, ['w']],
  ])('beside a pod whose grace period ends in %i s, %j runs', (seconds, running) => {
    const world = limited({ pods: 1 });
    const ending = pod();
    ending.metadata.deletionTimestamp = new Date(world.now + seconds * 1000).toISOString();
    expect(world.put(ending).submit('w').running).toEqual(running);
  });

  test('gets as many pods as fit, if it can start with fewer', () => {
    expect(limited({ pods: 3 }).submit('w', { pods: 8, minCount: 2 }).assignments('w')[0].count).toBe(3);
  });

  test('holds no nodes, however long it waits', () => {
    const world = limited({ cpu: 4 }, { size: { cpu: 4 } }).submit('first', { cpu: 2 });
    world.submit('w', { cpu: 4 }).wait(700);
    expect(submitElsewhere(world, { cpu: 2 }).running).toEqual(['first', 'neighbour']);
  });

  test('is admitted where room is not enforced', () => {
    expect(limited({ pods: 0 }, { fit: 'advise' }).submit('w').running).toEqual(['w']);
  });
});

test.each([
  [{ 'requests.cpu': 3 }, { cpu: 2 }, /allows 3 of requests.cpu, and the pods need 4/],
  [{ 'count/pods': 1 }, {}, /allows 1 of count\/pods/],
  [{ [`requests.${GPU}`]: 1 }, { gpu: 1 }, /allows 1 of requests.example.com\/gpu/],
  [{ 'limits.cpu': 5 }, { container: { resources: { limits: { cpu: 3 } } } }, /allows 5 of limits.cpu/],
  [{ memory: '1Gi', 'limits.cpu': 9 }, { cpu: 1 }, /requires every container to set limits.cpu and memory/],
])('%j refuses two pods with %j', (hard, shape, why) => {
  const world = limited(hard).submit('w', { pods: 2, ...shape });
  expect(world.why('w')).toMatch(why);
});

test('jobs that differ only in a deadline fall under different scopes', () => {
  const world = limited({ pods: 0 }, { scopes: { scopes: ['NotTerminating'] } }).submit('endless');
  expect(world.submit('timed', { podSpec: { activeDeadlineSeconds: 60 } }).running).toEqual(['timed']);
});

describe('an admitted job counts once', () => {
  test('before its pods exist', () => {
    const world = limited({ pods: 4 }).put(...['a', 'b', 'c'].map((name) => workload({ name, pods: 2 })));
    const admitted = world.decide().decisions.filter(({ kind }) => kind === 'admitted');
    expect(admitted.map((decision) => decision.workload)).toEqual(['default/a', 'default/b']);
  });

  test.each([0, 1, 2])('when they exist, and the status shows %i of them', (pods) => {
    const world = limited({ pods: 4 }).submit('a', { pods: 2 });
    world.put(quota({ pods: 4 }, { used: { pods } }));
    expect(world.submit('big', { pods: 3 }).submit('b', { pods: 2 }).running).toEqual(['a', 'b']);
    expect(world.restart().settle().running).toEqual(['a', 'b']);
  });

  test('when the status shows a pod before the pod itself is seen, once it is', () => {
    const world = limited({ pods: 2 })
      .put(workload({ name: 'a' }))
      .decide();
    world.put(quota({ pods: 2 }, { used: { pods: 1 } }), workload({ name: 'b' })).decide();
    expect(world.decisions.at(-1).kind).toBe('waits');
    world.put(pod({ annotations: { 'kueue.x-k8s.io/workload': 'a' } })).decide();
    expect(world.decisions.at(-1)).toEqual({ kind: 'admitted', workload: 'default/b' });
  });

  test('when the ResourceQuota comes after it', () => {
    const world = limited({}).remove('ResourceQuota', 'default/team');
    world.put(workload({ name: 'a', pods: 2 })).decide();
    expect(world.put(quota({ pods: 3 }), workload({ name: 'b', pods: 2 })).settle().running).toEqual(['a']);
  });

  test('when its pods do not name it, once they are ready', () => {
    const world = limited({ pods: 2 }).submit('theirs');
    world.remove('Pod', 'default/theirs-main-0').put(pod()).restart();
    expect(
      world
        .put(workload({ name: 'w' }))
        .decide()
        .decisions.at(-1).kind,
    ).toBe('admitted');
  });
});

describe('queued pods, which exist already', () => {
  function group(name, count, existing) {
    const labels = { 'kueue.x-k8s.io/pod-group-name': name };
    const pods = Array.from({ length: existing }, (_, i) => pod({ name: `${name}-${i}`, labels, spec: GATED }));
    const made = workload({ name, pods: count });
    made.metadata.ownerReferences = pods.map(({ metadata }) => ({ apiVersion: 'v1', kind: 'Pod', ...metadata }));
    return [...pods, made];
  }
  const isAdmitted = (world, name) => world.decide().state.workloads.get(`default/${name}`).reservation !== undefined;

  test('start although the ResourceQuota is full of them, while a Job like them waits', () => {
    const world = limited({ pods: 2 }).put(workload({ name: 'job', pods: 2 }), ...group('g', 2, 2));
    expect([isAdmitted(world, 'job'), isAdmitted(world, 'g')]).toEqual([false, true]);
  });

  test.each([
    [4, true],
    [3, false],
  ])('need only the rest of their group: with a limit of %i, one of four starts: %s', (pods, starts) => {
    const world = limited({ pods: pods + 1 }).put(pod(), ...group('g', 4, 1));
    expect(isAdmitted(world, 'g')).toBe(starts);
  });
});

describe('preemption', () => {
  const preempting = (hard, cpu, options) => limited(hard, { queue: { cpu, preemption: WITHIN }, ...options });

  test('evicts nobody for a job that would still be refused', () => {
    const world = submitElsewhere(preempting({ cpu: 4 }, 4).put(pod({ cpu: 2 })), { cpu: 4 });
    expect(world.submit('high', { cpu: 4, priority: 9 }).evictions).toEqual([]);
    expect(world.why('high')).toMatch(/^ResourceQuota team has 2 of cpu left.*insufficient unused quota/);
    expect(world.remove('Pod', 'default/pod').settle().running).toEqual(['high']);
  });

  test('evicts nobody for a ResourceQuota alone', () => {
    const world = preempting({ cpu: 4 }, 100).submit('low', { cpu: 4 });
    expect(world.submit('high', { cpu: 4, priority: 9 }).running).toEqual(['low']);
  });

  test('picks the victim that also gives back the ResourceQuota', () => {
    const world = submitElsewhere(preempting({ cpu: 4 }, 8).submit('low', { cpu: 4 }), { cpu: 4 });
    expect(world.submit('high', { cpu: 4, priority: 9 }).running).toEqual(['high', 'neighbour']);
    expect(world.evictions).toEqual(['low']);
  });

  test('keeps what it paid for until the status has caught up', () => {
    const world = preempting({ cpu: 4 }, 4).submit('low', { cpu: 4 });
    world.put(quota({ cpu: 4 }, { used: { cpu: 4 } })).submit('high', { cpu: 4, priority: 9 });
    expect(submitElsewhere(world, { cpu: 4 }).wait(60).running).toEqual([]);
    expect(world.put(quota({ cpu: 4 })).settle().running).toEqual(['high']);
    expect(world.evictions).toEqual(['low']);
  });

  test('keeps the ResourceQuota that it needs from later jobs', () => {
    const world = submitElsewhere(preempting({ pods: 1 }, 4, { slowStops: true }), { cpu: 4 });
    expect(world.submit('high', { cpu: 4, priority: 9 }).submit('later').running).toEqual([]);
    expect(world.finish('high').running).toEqual(['later']);
  });
});

test('in any order of events the pods never pass the limit, and no job that fits is left waiting', () => {
  const event = fc.record({
    act: fc.constantFrom('submit', 'submit', 'submit', 'finish', 'decide', 'write', 'settle', 'restart', 'report'),
    pods: fc.integer({ min: 1, max: 4 }),
    priority: fc.nat(2),
    pick: fc.nat(100),
  });
  const property = fc.property(fc.array(event, { minLength: 30, maxLength: 30 }), fc.nat(10), (events, cpu) => {
    const world = limited({ pods: 6 }, { queue: { cpu: cpu + 4, preemption: WITHIN } });
    const report = () => world.put(quota({ pods: 6 }, { used: { pods: world.all('Pod').length } }));
    for (const [i, { act, pods, priority, pick }] of events.entries()) {
      const one = (items) => items[pick % items.length];
      if (act === 'submit') world.put(workload({ name: `w${i}`, cpu: 1, pods, priority }));
      else if (act === 'finish') world.remove('Workload', `default/${one(world.all('Workload'))?.metadata.name}`);
      else if (act === 'write') world.reconcile(one(world.unreconciled) ?? '');
      else if (act === 'report') report();
      else world[act]();
      expect(world.all('Pod').length).toBeLessThanOrEqual(6);
    }
    for (let i = 0; i < 4; i++) report().settle();
    const left = Math.min(6, cpu + 4) - world.all('Pod').length;
    const waiting = world.all('Workload').filter(({ metadata }) => !world.running.includes(metadata.name));
    expect(waiting.filter(({ spec }) => spec.podSets[0].count <= left)).toEqual([]);
  });
  return fc.assert(property, { seed: 1, numRuns: Number(process.env.BERTH_WORLDS ?? 40) });
}, 600_000);

import { expect, test } from 'vitest';
import { timestamp } from '../../../src/api/meta.ts';
import { admissionCheck, flavor, node, pod } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

function checked(admissionChecks, options = {}) {
  const world = new World().nodes(2, { cpu: 4, labels: { zone: 'a' } });
  for (const { name } of admissionChecks) world.put(admissionCheck(name));
  return world.queue({ cpu: 100, spec: { admissionChecksStrategy: { admissionChecks } }, ...options });
}

const checksOf = (world, name) => world.workload(name).status.admissionChecks ?? [];
const states = (world, name) => checksOf(world, name).map((check) => `${check.name} ${check.state}`);

function answer(world, name, check, change) {
  const seen = world.workload(name);
  const lastTransitionTime = timestamp(world.now);
  const admissionChecks = checksOf(world, name).map((c) =>
    c.name === check ? { ...c, lastTransitionTime, ...change } : c,
  );
  world.put({ ...seen, status: { ...seen.status, admissionChecks } }).settle();
}

test('quota is reserved at once, and the Workload is admitted when the last check is Ready', () => {
  const world = checked([{ name: 'b' }, { name: 'a' }]).submit('w', { cpu: 4 });
  expect([world.reason('w', 'QuotaReserved'), states(world, 'w')]).toEqual([
    'QuotaReserved',
    ['a Pending', 'b Pending'],
  ]);
  answer(world, 'w', 'a', { state: 'Ready' });
  expect(world.reason('w', 'Admitted')).toBeUndefined();
  answer(world, 'w', 'b', { state: 'Ready' });
  expect([world.reason('w', 'Admitted'), world.reason('w', 'NodesFit')]).toEqual(['Admitted', 'Fits']);
  answer(world, 'w', 'b', { state: 'Pending' });
  expect(world.reason('w', 'Admitted')).toBe('Admitted');
});

test('a check applies only on its flavors', () => {
  const flavors = ['spot', 'owned'].map((name) => ({ name, cpu: 1 }));
  const world = checked([{ name: 'all' }, { name: 'cheap', onFlavors: ['spot'] }], { flavors });
  world.put(flavor({ name: 'spot' }), flavor({ name: 'owned' }));
  for (const name of ['first', 'second', 'third']) world.submit(name, { cpu: 1 });
  expect(['first', 'second', 'third'].map((name) => states(world, name))).toEqual([
    ['all Pending', 'cheap Pending'],
    ['all Pending'],
    ['all Pending'],
  ]);
});

test('Retry frees the quota, and the Workload comes back after the longest delay asked for', () => {
  const world = checked([{ name: 'a', onFlavors: ['default-flavor'] }]).submit('w', { cpu: 1 });
  answer(world, 'w', 'a', { state: 'Retry', message: 'no budget', requeueAfterSeconds: 60 });
  expect(world.why('w')).toBe('AdmissionCheck a asked for a retry: no budget');
  expect(checksOf(world, 'w')).toMatchObject([{ state: 'Pending', retryCount: 1, requeueAfterSeconds: 60 }]);
  expect(world.workload('w').status.requeueState.count).toBeUndefined();
  expect(world.wait(59).running).toEqual([]);
  expect(world.wait(1).running).toEqual(['w']);
  expect(world.reason('w', 'Requeued')).toBe('BackoffFinished');
});

test('a check of one flavor keeps its count of retries while the Workload waits', () => {
  const flavors = ['spot', 'owned'].map((name) => ({ name, cpu: 1 }));
  const world = checked([{ name: 'cheap', onFlavors: ['spot'] }], { flavors });
  world.put(flavor({ name: 'spot' }), flavor({ name: 'owned' })).submit('w', { cpu: 1 });
  for (let i = 0; i < 2; i++) {
    answer(world, 'w', 'cheap', { state: 'Retry', requeueAfterSeconds: 5 });
    world.wait(5);
  }
  expect(checksOf(world, 'w')).toMatchObject([{ name: 'cheap', retryCount: 2 }]);
});

test('Rejected wins over Retry', () => {
  const world = checked([{ name: 'a' }, { name: 'b' }]).submit('w', { cpu: 1 });
  const seen = world.workload('w');
  const [a, b] = checksOf(world, 'w');
  const admissionChecks = [
    { ...a, state: 'Retry' },
    { ...b, state: 'Rejected', message: 'forbidden' },
  ];
  world.put({ ...seen, status: { ...seen.status, admissionChecks } }).settle();
  expect(world.why('w', 'DeactivationTarget')).toBe('AdmissionCheck b rejected the Workload: forbidden');
  expect(world.evictions).toEqual([]);
});

test('a Workload without quota says which check keeps it out of line', () => {
  const world = checked([{ name: 'a' }], { cpu: 0 }).submit('w', { cpu: 1 });
  answer(world, 'w', 'a', { state: 'Retry', message: 'closed' });
  expect(world.why('w')).toBe('AdmissionCheck a is in Retry: closed');
});

test('room is held while the checks run, and is looked at again when they pass', () => {
  const world = checked([{ name: 'a' }])
    .submit('big', { pods: 2, cpu: 4 })
    .submit('small', { cpu: 1 });
  expect(world.reason('small', 'NodesFit')).toBe('NotNow');
  world.put(pod({ name: 'foreign', node: 'node-0', cpu: 1 })).settle();
  answer(world, 'big', 'a', { state: 'Ready' });
  expect([world.reason('big', 'Admitted'), world.reason('big', 'NodesFit')]).toEqual([undefined, 'NotNow']);
  expect([world.evictions, world.running]).toEqual([['big'], ['small']]);
});

test("the room is found for the pods as the check's updates leave them", () => {
  const world = checked([{ name: 'a' }]).put(node({ name: 'far', cpu: 8, labels: { zone: 'b' } }));
  for (const [name, zone] of Object.entries({ moved: 'b', lost: 'c' })) {
    world.submit(name, { cpu: 1 });
    answer(world, name, 'a', { state: 'Ready', podSetUpdates: [{ name: 'main', nodeSelector: { zone } }] });
  }
  expect(world.podsOf('moved').map(({ spec }) => spec.nodeName)).toEqual(['far']);
  expect([world.evictions, world.reason('lost', 'Admitted')]).toEqual([['lost'], undefined]);
  expect(world.why('lost', 'Evicted')).toMatch(/no room when the admission checks passed: .*3 NodeAffinity/);
});

test('a new leader admits a Workload whose checks passed while nobody led', () => {
  const world = checked([{ name: 'a' }]).submit('w', { cpu: 4 });
  const seen = world.workload('w');
  seen.status.admissionChecks[0].state = 'Ready';
  expect(world.restart().settle().reason('w', 'Admitted')).toBe('Admitted');
});

test.each([
  [
    'is missing',
    (world) => world.remove('AdmissionCheck', 'a'),
    'AdmissionCheckNotFound',
    /lists AdmissionChecks that don't exist: a/,
  ],
  [
    'is not Active',
    (world) => world.put({ ...admissionCheck('a'), status: {} }),
    'AdmissionCheckInactive',
    /example.com\/check, has not marked it Active/,
  ],
  [
    'needs MultiKueue',
    (world) => world.put(admissionCheck('a', { controllerName: 'kueue.x-k8s.io/multikueue' })),
    'NotSupported',
    /MultiKueue/,
  ],
])('a queue admits nothing if a check %s', (_, change, reason, message) => {
  const world = change(checked([{ name: 'a' }])).submit('w', { cpu: 1 });
  expect(world.state.queues.byName.get('main').inactivity).toEqual({ reason, message: expect.stringMatching(message) });
  expect(world.reason('w', 'QuotaReserved')).toBe('Inadmissible');
});

test("another queue's provisioning check leaves a flavor fixed", () => {
  const world = new World().nodes(1, { cpu: 4 }).queue({ cpu: 100 });
  world.put(admissionCheck('grow', { controllerName: 'kueue.x-k8s.io/provisioning-request' }));
  world.queue({ name: 'other', cpu: 1, spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'grow' }] } } });
  expect(world.submit('w', { cpu: 8 }).reason('w', 'NodesFit')).toBe('Never');
});

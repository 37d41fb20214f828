import { expect, test } from 'vitest';
import { reservationOf } from '../../../src/lifecycle/provisioning/identity.ts';
import { Scene } from './scene.ts';

const saying = (state, words) => ({ state, message: expect.stringContaining(words) });
const ZONE = {
  podSetUpdates: { nodeSelector: ['zone', 'rack'].map((key) => ({ key, valueFromProvisioningClassDetail: key })) },
};

test.each([
  [['Accepted', 'Provisioned', 'BookingExpired', 'CapacityRevoked', 'Failed'], 'Retry', 'about Failed'],
  [['Accepted', 'Provisioned', 'BookingExpired', 'CapacityRevoked'], 'Rejected', 'about CapacityRevoked'],
  [['Accepted', 'Provisioned', 'BookingExpired'], 'Retry', 'about BookingExpired'],
  [['Accepted', 'Provisioned'], 'Ready', 'about Provisioned'],
  [['Accepted'], 'Pending', 'is accepted'],
  [[], 'Pending', 'Waiting for an autoscaler'],
])('%j gives %s', (types, state, words) => {
  expect(new Scene().answer(types).step()).toMatchObject(saying(state, words));
});

test.each([
  [undefined, [60, 120, 240, 'Rejected']],
  [{ backoffLimitCount: 4, backoffBaseSeconds: 10, backoffMaxSeconds: 25 }, [10, 20, 25, 25, 'Rejected']],
  [{ backoffLimitCount: 0 }, ['Rejected']],
])('retries under %j', (retryStrategy, expected) => {
  const outcomes = expected.map((_, retryCount) => {
    const scene = new Scene(undefined, { retryStrategy });
    scene.check.retryCount = retryCount;
    const { state, requeueAfterSeconds } = scene.answer(['Failed']).step();
    return state === 'Retry' ? requeueAfterSeconds : state;
  });
  expect(outcomes).toEqual(expected);
});

test('what the pods are given stays as it is while the check is Ready', () => {
  const scene = new Scene(undefined, ZONE);
  const ready = scene.answer(['Provisioned'], { zone: 'a' }).step();
  const annotations = {
    'autoscaling.x-k8s.io/consume-provisioning-request': 'w-prov-1',
    'autoscaling.x-k8s.io/provisioning-class-name': 'class',
  };
  expect(ready.podSetUpdates).toEqual([{ name: 'main', annotations, nodeSelector: { zone: 'a' } }]);
  expect(scene.answer(['Provisioned'], { zone: 'b' }).configure({ provisioningClassName: 'new' }).step()).toBe(ready);
  scene.workload.status.conditions.push({ type: 'Admitted', status: 'True' });
  scene.facts.requests.clear();
  expect(scene.step()).toBe(ready);
  expect(scene.progress.need).toBeUndefined();
});

test('a request that is deleted before its job starts has failed', () => {
  const scene = new Scene();
  scene.answer(['Provisioned']).step();
  scene.facts.requests.clear();
  expect(scene.step()).toMatchObject(saying('Retry', 'was deleted'));
});

test('nothing is asked for a job that ran before the check was added', () => {
  const scene = new Scene();
  scene.workload.status.conditions.push({ type: 'Admitted', status: 'True' });
  expect(scene.progress.need).toEqual({ kind: 'nothing' });
  expect(scene.step().state).toBe('Ready');
});

test('a detail that no node selector can hold fails the check', () => {
  const check = new Scene(undefined, ZONE).answer(['Provisioned'], { zone: 'not a label' }).step();
  expect(check).toMatchObject(saying('Retry', 'not a valid label value'));
});

test('an expired booking matters only until admission', () => {
  const [waiting, admitted] = [new Scene(), new Scene()];
  admitted.workload.status.conditions.push({ type: 'Admitted', status: 'True' });
  const states = [waiting, admitted].map((scene) => {
    scene.answer(['Provisioned']).step();
    return scene.answer(['Provisioned', 'BookingExpired']).step().state;
  });
  expect(states).toEqual(['Retry', 'Ready']);
});

test.each([
  [
    'an earlier reservation in the same second',
    ({ workload }) => Object.assign(workload.status, { schedulingStats: { evictions: [{ count: 1 }] } }),
  ],
  ['an earlier Workload of the same name', ({ workload }) => Object.assign(workload.metadata, { uid: 'new' })],
  ['other settings', (scene) => scene.configure({ provisioningClassName: 'new' })],
])('a request made for %s is not believed', (_, change) => {
  const scene = new Scene().answer(['Provisioned']);
  change(scene);
  expect(scene.step().state).toBe('Pending');
});

test('a request without a stamp is believed', () => {
  const scene = new Scene().answer(['Provisioned']);
  scene.request.metadata.annotations = undefined;
  expect(scene.step().state).toBe('Ready');
});

test('a refused creation counts as a failure of that reservation alone', () => {
  const scene = new Scene();
  const refusal = { request: 'w-prov-1', reservation: 'earlier', message: 'forbidden' };
  scene.facts.refusals.set('default/w', [refusal]);
  expect(scene.step().state).toBe('Pending');
  refusal.reservation = reservationOf(scene.workload);
  expect(scene.step()).toMatchObject({ ...saying('Retry', 'forbidden'), requeueAfterSeconds: 60 });
});

test('a pending request fails if a template of its own cannot be made again', () => {
  const scene = new Scene().answer(['Accepted']);
  const refusal = { request: 'w-prov-1', reservation: reservationOf(scene.workload), message: 'forbidden' };
  scene.facts.refusals.set('default/w', [refusal]);
  expect(scene.step()).toMatchObject(saying('Retry', 'could not be made again: forbidden'));
});

test.each([
  ['its config is deleted', ['Accepted'], (scene) => scene.catalog.provisioningConfigs.clear()],
  [
    'the CRD goes, with a request that was provisioned',
    ['Provisioned'],
    ({ catalog, facts }) => {
      catalog.servesProvisioningRequests = false;
      facts.requests.clear();
    },
  ],
])('a check that turns inactive as %s gives the quota back, and spends no retry', (_, conditions, change) => {
  const scene = new Scene();
  scene.check.retryCount = 2;
  scene.answer(conditions).step();
  change(scene);
  expect(scene.step()).toMatchObject({ ...saying('Pending', 'is inactive'), retryCount: 2 });
  expect(scene.check.podSetUpdates).toBeUndefined();
  expect(scene.workload.status).toMatchObject({
    admission: undefined,
    conditions: [{ type: 'QuotaReserved', status: 'False', reason: 'Inadmissible' }],
  });
});

test.each([
  ['whose job runs', ['Accepted'], [{ type: 'Admitted', status: 'True' }], 'Pending'],
  ['whose request has failed', ['Failed'], [], 'Retry'],
])('an inactive check leaves the quota to a Workload %s', (_, answer, conditions, state) => {
  const scene = new Scene().answer(answer);
  scene.workload.status.conditions.push(...conditions);
  scene.catalog.provisioningConfigs.clear();
  expect(scene.step().state).toBe(state);
  expect(scene.workload.status.admission).toBeDefined();
});

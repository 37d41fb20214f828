import { expect, test } from 'vitest';
import { planFor } from '../../../src/controllers/provisioning/plan.ts';
import { RESERVATION, reservationOf } from '../../../src/lifecycle/provisioning/identity.ts';
import { Scene } from './scene.ts';

const REQUEST = 'w-prov-1';
const TEMPLATE = 'ppt-w-prov-1-main';

function templateOf({ workload }, name = TEMPLATE, reservation = reservationOf(workload)) {
  const ownerReferences = [{ kind: 'Workload', name: 'w', uid: 'uid', controller: true }];
  return { metadata: { name, annotations: { [RESERVATION]: reservation }, ownerReferences } };
}

function writesOf({ workload, facts }, templates = [], hasTemplate = () => true) {
  const plan = planFor(workload, { requests: [...facts.requests.values()], templates, hasTemplate }, facts);
  return [
    ...[...plan.surplusRequests, ...plan.surplusTemplates].map(({ metadata }) => `delete ${metadata.name}`),
    ...plan.handovers.map(({ template, to }) => `give ${template.metadata.name} to ${to.metadata.name}`),
    ...plan.missing.map(({ name }) => `create ${name}`),
    ...plan.incomplete.map(({ name, order }) => `restore ${order.items.map(({ podSets }) => podSets)} of ${name}`),
  ];
}

test('a request is created once, and then takes over its template', () => {
  const scene = new Scene();
  expect(writesOf(scene)).toEqual([`create ${REQUEST}`]);
  expect(writesOf(scene, [templateOf(scene)])).toEqual([`create ${REQUEST}`]);
  expect(writesOf(scene.answer([]), [templateOf(scene)])).toEqual([`give ${TEMPLATE} to ${REQUEST}`]);
  expect(writesOf(scene)).toEqual([]);
});

test('templates of another attempt or another reservation are deleted', () => {
  const scene = new Scene();
  const templates = [templateOf(scene, 'ppt-w-prov-0-main'), templateOf(scene, TEMPLATE, 'earlier')];
  expect(writesOf(scene, templates)).toEqual(['delete ppt-w-prov-0-main', `delete ${TEMPLATE}`, `create ${REQUEST}`]);
});

test('a failed request stays until the Workload shows its eviction', () => {
  const scene = new Scene().answer(['Failed']);
  expect([scene.step().state, writesOf(scene)]).toEqual(['Retry', []]);
  scene.workload.status.conditions.push({ type: 'Evicted', status: 'True', reason: 'AdmissionCheck' });
  expect(writesOf(scene)).toEqual([`delete ${REQUEST}`]);
});

test('all goes with the Workload', () => {
  const scene = new Scene().answer(['Provisioned']);
  const templates = [templateOf(scene)];
  expect(writesOf({ workload: undefined, facts: scene.facts }, templates)).toEqual([
    `delete ${REQUEST}`,
    `delete ${TEMPLATE}`,
  ]);
});

test('new settings replace a request that is not answered yet, and spare one that is', () => {
  const [waiting, answered] = [new Scene().answer([]), new Scene().answer(['Provisioned'])];
  answered.step();
  for (const scene of [waiting, answered]) scene.configure({ parameters: { a: '1' } });
  expect([writesOf(waiting), writesOf(answered)]).toEqual([[`delete ${REQUEST}`, `create ${REQUEST}`], []]);
});

test('a request is withdrawn when the check no longer manages any of its resources', () => {
  const scene = new Scene().answer([]).configure({ managedResources: ['example.com/other'] });
  expect(writesOf(scene)).toEqual([`delete ${REQUEST}`]);
});

test('a request that was refused is not tried again under the same reservation', () => {
  const scene = new Scene();
  const refuse = (reservation) =>
    scene.facts.refusals.set('default/w', [{ request: REQUEST, reservation, message: 'forbidden' }]);
  refuse(reservationOf(scene.workload));
  expect(writesOf(scene)).toEqual([]);
  refuse('earlier');
  expect(writesOf(scene)).toEqual([`create ${REQUEST}`]);
});

test('a deleted template is made again, before the answer and after it, unless that was refused', () => {
  const scene = new Scene().answer(['Accepted']);
  const writes = () => writesOf(scene, [], () => false);
  expect(writes()).toEqual([`restore main of ${REQUEST}`]);
  expect([scene.answer(['Provisioned']).step().state, writes()]).toEqual(['Ready', [`restore main of ${REQUEST}`]]);
  const refusal = { request: REQUEST, reservation: reservationOf(scene.workload), message: 'forbidden' };
  scene.facts.refusals.set('default/w', [refusal]);
  expect([scene.step().state, writes()]).toEqual(['Ready', []]);
});

test('no template is made for a request that is being replaced', () => {
  const scene = new Scene().answer([]).configure({ parameters: { a: '1' } });
  expect(writesOf(scene, [], () => false)).toEqual([`delete ${REQUEST}`, `create ${REQUEST}`]);
});

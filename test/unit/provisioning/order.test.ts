import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { isDnsSubdomain } from '../../../src/api/validation/index.ts';
import { requestName, templateName } from '../../../src/lifecycle/provisioning/identity.ts';
import { GPU } from '../../harness/builders.ts';
import { Scene } from './scene.ts';

const nameFor = (name, retryCount?) => requestName({ metadata: { name } }, { name: 'prov', retryCount });

test('names count attempts from 1, and long ones are cut and hashed', () => {
  expect([nameFor('w'), nameFor('w', 2)]).toEqual(['w-prov-1', 'w-prov-3']);
  expect(templateName('w-prov-1', 'main')).toBe('ppt-w-prov-1-main');
  expect(nameFor('a'.repeat(240))).toBe(`${'a'.repeat(240)}-prov-1`);
  const full = `${'a'.repeat(241)}-prov-1`;
  const hash = createHash('sha1').update(full).digest('hex').slice(0, 5);
  expect(nameFor('a'.repeat(241))).toBe(`${full.slice(0, 247)}-${hash}`);
  const dotted = `${'a'.repeat(246)}.bcdefg`;
  const names = [nameFor(dotted), nameFor(dotted, 1), ...['x', 'y'].map((set) => templateName(nameFor(dotted), set))];
  expect(new Set(names.filter(isDnsSubdomain)).size).toBe(4);
});

test('managed resources are judged on what the pods will request', () => {
  const podSets = [
    { name: 'driver', cpu: 1 },
    { name: 'zero', gpu: 0 },
    { name: 'limits', count: 2, container: { resources: { limits: { [GPU]: '1' } } } },
    { name: 'init', podSpec: { initContainers: [{ name: 'i', resources: { limits: { [GPU]: '1' } } }] } },
  ];
  const scene = new Scene({ podSets }, { managedResources: [GPU] });
  expect(scene.asked).toEqual(['limits 2', 'init 1']);
  expect(scene.progress.need.items[0].template.spec.containers[0].resources.requests).toEqual({ [GPU]: '1' });
  expect(scene.configure({}).asked).toHaveLength(4);
  expect(scene.configure({ managedResources: ['example.com/tpu'] }).step()).toMatchObject({ state: 'Ready' });
});

test('counts are the admitted ones, less what has been reclaimed', () => {
  const scene = new Scene({ podSets: ['partial', 'reclaimed', 'done'].map((name) => ({ name, count: 8, gpu: 1 })) });
  scene.workload.status.admission.podSetAssignments[0].count = 5;
  scene.workload.status.reclaimablePods = [
    { name: 'reclaimed', count: 6 },
    { name: 'done', count: 8 },
  ];
  expect(scene.asked).toEqual(['partial 5', 'reclaimed 2']);
});

test.each([
  [undefined, ['a 1', 'b 2', 'image 4', 'big 8', 'elsewhere 16']],
  ['IdenticalPodTemplates', ['a+b 3', 'image 4', 'big 8', 'elsewhere 16']],
  ['IdenticalWorkloadSchedulingRequirements', ['a+b+image 7', 'big 8', 'elsewhere 16']],
])('merging by %s', (podSetMergePolicy, asked) => {
  const podSets = [
    { name: 'a', count: 1, cpu: 1 },
    { name: 'b', count: 2, cpu: 1 },
    { name: 'image', count: 4, cpu: '1000m', container: { image: 'other' } },
    { name: 'big', count: 8, cpu: 2 },
    { name: 'elsewhere', count: 16, cpu: 1 },
  ];
  const scene = new Scene({ podSets }, { podSetMergePolicy }).assign(4, { name: 'f', nodeLabels: { pool: 'f' } });
  expect(scene.asked).toEqual(asked);
  const { podSetUpdates } = scene.answer(['Provisioned']).step();
  expect(podSetUpdates.map(({ name }) => name)).toEqual(podSets.map(({ name }) => name));
});

test("templates carry the flavor's selectors and tolerations, and a contradiction fails the check", () => {
  const tolerations = [{ key: 'spot', operator: 'Exists', effect: 'NoSchedule' }];
  const scene = new Scene({ cpu: 1, nodeSelector: { zone: 'a' } });
  scene.assign(0, { name: 'spot', nodeLabels: { pool: 'spot' }, tolerations });
  expect(scene.progress.need.items[0].template.spec).toMatchObject({
    nodeSelector: { zone: 'a', pool: 'spot' },
    tolerations,
  });
  scene.assign(0, { name: 'far', nodeLabels: { zone: 'b' } });
  expect(scene.step()).toMatchObject({ state: 'Retry', message: expect.stringContaining('nodeSelector zone') });
});

test('annotations override parameters', () => {
  const annotations = { 'provreq.kueue.x-k8s.io/b': 'mine', 'provreq.kueue.x-k8s.io/c': 'new', other: 'no' };
  const scene = new Scene({ gpu: 1, annotations }, { parameters: { a: '1', b: '2' } });
  expect(scene.progress.need.parameters).toEqual({ a: '1', b: 'mine', c: 'new' });
});

import { expect, test } from 'vitest';
import { futurePod } from '../../../src/fit/model/future-pod.ts';
import { shapeOf } from '../../../src/fit/model/shape.ts';

const asks = (cpu, more = {}) => ({ name: 'main', resources: { requests: { cpu } }, ...more });
const sidecar = (cpu) => asks(cpu, { name: 'sidecar', restartPolicy: 'Always' });
const limited = { name: 'main', resources: { limits: { cpu: '2' } } };
const millicores = (spec, status) => shapeOf('default', {}, spec, status).requests.get('cpu');

test.each([
  ['containers add up', { containers: [asks('1'), asks('500m')] }, 1500],
  ['the largest init container counts', { containers: [asks('1')], initContainers: [asks('3'), asks('2')] }, 3000],
  ['sidecars add to containers', { containers: [asks('1')], initContainers: [sidecar('2')] }, 3000],
  ['an earlier sidecar adds to an init container', { containers: [], initContainers: [sidecar('1'), asks('4')] }, 5000],
  ['a later one does not', { containers: [], initContainers: [asks('4'), sidecar('1')] }, 4000],
  ['a pod-level request replaces the sum', { containers: [asks('1')], resources: { requests: { cpu: '3' } } }, 3000],
  ['overhead comes last', { containers: [], resources: { requests: { cpu: '3' } }, overhead: { cpu: '1' } }, 4000],
  ['CPU rounds up', { containers: [asks('100u')] }, 1],
  ['zero is no request', { containers: [asks('0')] }, undefined],
])('%s', (_, spec, expected) => {
  expect(millicores(spec)).toBe(expected);
});

test.each([
  ['growing', '4', [], 4000],
  ['shrinking', '1', [], 2000],
  ['infeasible', '4', [{ type: 'PodResizePending', reason: 'Infeasible' }], 2000],
])('a resize from 2 CPUs that is %s', (_, cpu, conditions, expected) => {
  expect(millicores({ containers: [asks(cpu)] }, { containerStatuses: [asks('2')], conditions })).toBe(expected);
});

test.each([
  ['growing', '4', [], 4000],
  ['shrinking', '1', [], 2000],
  ['infeasible', '4', [{ type: 'PodResizePending', reason: 'Infeasible' }], 2000],
])('a pod-level resize from 2 CPUs that is %s', (_, cpu, conditions, expected) => {
  const spec = { containers: [asks('500m')], resources: { requests: { cpu } } };
  expect(millicores(spec, { resources: { requests: { cpu: '2' } }, conditions })).toBe(expected);
});

const limits = [{ type: 'Container', defaultRequest: { cpu: '250m' } }];

test.each([
  ["a limit beats a LimitRange's default", { containers: [limited] }, { limits }, 2000],
  ['a LimitRange fills a missing request', { containers: [{ name: 'main' }] }, { limits }, 250],
  ['a pod-level limit becomes the request', { containers: [], resources: { limits: { cpu: '3' } } }, {}, 3000],
  ['unless containers ask', { containers: [asks('1')], resources: { limits: { cpu: '3' } } }, {}, 1000],
  [
    'a RuntimeClass adds overhead',
    { containers: [] },
    { runtimeClass: { overhead: { podFixed: { cpu: '1' } } } },
    1000,
  ],
])('the pod of a template: %s', (_, template, defaults, expected) => {
  expect(millicores(futurePod(template, defaults))).toBe(expected);
});

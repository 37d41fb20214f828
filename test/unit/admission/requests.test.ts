import { expect, test } from 'vitest';
import { workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const asks = (cpu, more = {}) => ({ name: `c${cpu}`, resources: { requests: { cpu } }, ...more });
const limitRange = (item) => ({
  kind: 'LimitRange',
  metadata: { name: 'limits', namespace: 'default' },
  spec: { limits: [{ type: 'Container', ...item }] },
});
const submit = (podSpec, ...objects) =>
  new World()
    .nodes(1, { cpu: 100 })
    .put(...objects)
    .queue({ cpu: 100 })
    .submit('w', { pods: 2, podSpec });
const cpuOf = (...args) => submit(...args).assignments('w')[0].resourceUsage.cpu;

test('a missing request takes the limit', () => {
  expect(cpuOf({ containers: [{ name: 'c', resources: { limits: { cpu: 3 } } }] })).toBe('6');
});

test.each([
  [{ limits: { cpu: 6 } }, '12'],
  [{ limits: { cpu: '500m' } }, '1'],
  [{}, '2'],
])('with a default request of 1 CPU, two containers with %j are charged %s', (resources, charge) => {
  expect(cpuOf({ containers: [{ name: 'c', resources }] }, limitRange({ defaultRequest: { cpu: 1 } }))).toBe(charge);
});

test('under a pod-level limit, a pod is charged what its containers request, and else that limit', () => {
  const resources = { limits: { cpu: 8 } };
  expect(cpuOf({ containers: [asks(1)], resources })).toBe('2');
  expect(cpuOf({ containers: [{ name: 'c' }], resources })).toBe('16');
});

test('a pod that exists is neither charged nor refused by a LimitRange that came later', () => {
  const queued = workload({ name: 'w', podSpec: { containers: [asks(3), { name: 'bare' }] } });
  queued.metadata.ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name: 'p', uid: 'p', controller: true }];
  const limits = limitRange({ defaultRequest: { cpu: 1 }, default: { cpu: 2 }, max: { cpu: 2 } });
  const world = new World().nodes(1, { cpu: 100 }).queue({ cpu: 100 }).put(limits, queued).settle();
  expect(world.assignments('w')[0].resourceUsage.cpu).toBe('3');
});

test.each([
  [{ type: 'Pod', max: { cpu: 4 } }, { requests: { cpu: 1 } }, /the pod has no limit for cpu/],
  [{ type: 'Pod', max: { cpu: 4 } }, { requests: { cpu: 1 }, limits: { cpu: 5 } }, /the pod is above/],
  [{ type: 'Pod', min: { cpu: 1 } }, {}, /the pod has no request for cpu/],
  [{ maxLimitRequestRatio: { cpu: 2 } }, { requests: { cpu: 1 }, limits: { cpu: 3 } }, /maxLimitRequestRatio/],
])('the LimitRange %j keeps a container with %j waiting', (item, resources, why) => {
  expect(submit({ containers: [{ name: 'c', resources }] }, limitRange(item)).why('w')).toMatch(why);
});

test('an init container counts with the sidecars before it', () => {
  const initContainers = [asks(1, { restartPolicy: 'Always' }), asks(5), asks(2, { restartPolicy: 'Always' })];
  expect(cpuOf({ initContainers, containers: [asks('1500m')] })).toBe('12');
  expect(cpuOf({ initContainers, containers: [asks(4)] })).toBe('14');
});

test('pod-level requests replace those of the containers, and overhead is added', () => {
  const runtime = { kind: 'RuntimeClass', metadata: { name: 'vm' }, overhead: { podFixed: { cpu: '250m' } } };
  expect(cpuOf({ containers: [asks(1)], resources: { requests: { cpu: 3 } }, runtimeClassName: 'vm' }, runtime)).toBe(
    '6500m',
  );
});

test('amounts round up per pod, not per container or per pod set', () => {
  expect(cpuOf({ containers: [asks('0.0004'), asks('0.0003')] })).toBe('2m');
});

test('a pod that the API server would refuse waits and says why', () => {
  expect(submit({ containers: [asks(3)] }, limitRange({ max: { cpu: 2 } })).why('w')).toMatch(
    /above the LimitRange's maximum for cpu/,
  );
  const containers = [{ name: 'c', resources: { requests: { cpu: 2 }, limits: { cpu: 1 } } }];
  expect(submit({ containers }).why('w')).toMatch(/requests more cpu than its limit/);
});

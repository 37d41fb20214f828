import { expect, test } from 'vitest';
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

test("for quota, a LimitRange's default request beats a limit", () => {
  const containers = [{ name: 'c', resources: { limits: { cpu: 3 } } }];
  expect(cpuOf({ containers }, limitRange({ defaultRequest: { cpu: 1 } }))).toBe('2');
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

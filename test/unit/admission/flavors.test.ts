import { expect, test } from 'vitest';
import { flavor, GPU, node } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const pools = (a, b) =>
  new World()
    .put(flavor({ name: 'a', nodeLabels: { pool: 'a' } }), flavor({ name: 'b', nodeLabels: { pool: 'b' } }))
    .put(node({ name: 'a', labels: { pool: 'a' }, ...a }), node({ name: 'b', labels: { pool: 'b' }, ...b }));
const both = (quota) => ({
  flavors: [
    { name: 'a', ...quota },
    { name: 'b', ...quota },
  ],
});
const flavorsOf = (world, name) => world.assignments(name).map(({ flavors }) => flavors.cpu);
const group = (resource, ...names) => ({
  coveredResources: [resource],
  flavors: names.map((name) => ({ name, resources: [{ name: resource, nominalQuota: 100 }] })),
});

test('a flavor is passed over for lack of quota, of room, or of a match', () => {
  expect(
    flavorsOf(
      pools({}, {})
        .queue(both({ cpu: 2 }))
        .submit('x', { cpu: 2 })
        .submit('w', { cpu: 1 }),
      'w',
    ),
  ).toEqual(['b']);
  expect(
    flavorsOf(
      pools({ cpu: 1 }, {})
        .queue(both({ cpu: 9 }))
        .submit('w', { cpu: 2 }),
      'w',
    ),
  ).toEqual(['b']);
  const selective = { cpu: 1, nodeSelector: { pool: 'b' } };
  expect(
    flavorsOf(
      pools({}, {})
        .queue(both({ cpu: 9 }))
        .submit('w', selective),
      'w',
    ),
  ).toEqual(['b']);
});

test("a flavor's taints must be tolerated by the pod or by the flavor", () => {
  const nodeTaints = [{ key: 'spot', value: 'true', effect: 'NoSchedule' }];
  const world = new World().nodes(1, {}).put(flavor({ nodeTaints })).queue({ cpu: 9 }).submit('w', { cpu: 1 });
  expect(world.why('w')).toMatch(/untolerated taint spot=true:NoSchedule in flavor default-flavor/);
  expect(
    world.put(flavor({ nodeTaints, tolerations: [{ key: 'spot', operator: 'Exists' }] })).settle().running,
  ).toEqual(['w']);
});

test('each pod set counts the quota that earlier ones took', () => {
  const world = pools({}, {})
    .queue(both({ cpu: 3 }))
    .submit('w', { podSets: [{ cpu: 2 }, { cpu: 2 }] });
  expect(flavorsOf(world, 'w')).toEqual(['a', 'b']);
});

test('an earlier pod set moves to another flavor when its nodes refuse it', () => {
  const world = pools({ cpu: 2 }, {})
    .queue(both({ cpu: 99 }))
    .submit('w', { podSets: [{ cpu: 4 }, { cpu: 1 }] });
  expect(flavorsOf(world, 'w')).toEqual(['b', 'a']);
});

test("the nodes are judged with every resource group's flavor, and contradictory flavors are passed over", () => {
  const tolerations = [{ key: 'gpu', operator: 'Exists' }];
  const world = pools({}, { gpu: 1, taints: [{ key: 'gpu', effect: 'NoSchedule' }] })
    .put(flavor({ name: 'gpu', nodeLabels: { pool: 'b' }, tolerations }))
    .queue({ spec: { resourceGroups: [group('cpu', 'a', 'b'), group(GPU, 'gpu')] } })
    .submit('w', { cpu: 1, gpu: 1 });
  expect(world.assignments('w')[0].flavors).toEqual({ cpu: 'b', [GPU]: 'gpu' });
});

test('a resource that the queue does not cover blocks, unless it is zero', () => {
  const world = new World().nodes(1, { gpu: 1 }).queue({ cpu: 9 });
  expect(world.submit('gpu', { cpu: 1, gpu: 1 }).why('gpu')).toMatch(
    /resource example.com\/gpu unavailable in ClusterQueue/,
  );
  expect(world.submit('none', { cpu: 1, gpu: 0 }).running).toEqual(['none']);
});

test('a queue that covers pods counts them', () => {
  const world = new World().nodes(1, {}).queue({ cpu: 9, resources: { pods: 3 } });
  expect(world.submit('a', { pods: 2, cpu: '100m' }).submit('b', { pods: 2, cpu: '100m' }).running).toEqual(['a']);
  expect(world.assignments('a')[0].resourceUsage).toEqual({ cpu: '200m', pods: '2' });
});

test('one malformed Workload is told what is wrong, and the rest run', () => {
  const world = new World().nodes(1, {}).queue({ cpu: 9, strategy: 'StrictFIFO' });
  world.submit('bad', { cpu: 'lots' }).submit('claims', { cpu: 1, podSpec: { resourceClaims: [{ name: 'gpu' }] } });
  expect(world.submit('good', { cpu: 1 }).running).toEqual(['good']);
  expect([world.reason('bad', 'QuotaReserved'), world.why('bad')]).toEqual([
    'Inadmissible',
    expect.stringContaining('requests'),
  ]);
  expect(world.why('claims')).toMatch(/claims devices, which is not supported/);
});

/** Rules between pods where they meet slots, placeholders and the proof of Never. */
import { expect, test, vi } from 'vitest';
import { POD_SET, WORKLOAD } from '../../../src/api/keys.ts';
import { shapeOf } from '../../../src/fit/model/shape.ts';
import { steer } from '../../../src/fit/slots/steering.ts';
import { OWNER, scene } from './scene.ts';

const INDEX = 'batch.kubernetes.io/job-completion-index';
const at = (zone, cpu = 8) => ({ cpu, labels: { zone } });
const zones = (count) => scene(Object.fromEntries(Array.from({ length: count }, (_, i) => [`n${i}`, at(`z${i}`)])));
const spec = (cpu, more = {}) => ({ containers: [{ name: 'c', resources: { requests: { cpu } } }], ...more });
const term = (app, more) => ({ topologyKey: 'zone', labelSelector: { matchLabels: { app } }, ...more });
const required = (each) => ({ requiredDuringSchedulingIgnoredDuringExecution: [each] });
const apart = (app, more) => ({ affinity: { podAntiAffinity: required(term(app, more)) } });
const spread = (more) => ({
  topologySpreadConstraints: [{ ...term('x', more), maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }],
});
const set = (count, podSpec, name = 'main') => ({ name, count, shape: shapeOf('default', { app: 'x' }, podSpec) });
const bound = (name, app, nodeName, podSpec) => ({
  metadata: { name, uid: name, namespace: 'default', labels: { app } },
  spec: { ...podSpec, nodeName },
});

function arrive(occupancy, name, podSpec, podSet = 'main') {
  const labels = { app: 'x', [POD_SET]: podSet };
  const metadata = { name, uid: name, namespace: 'default', labels, annotations: { [WORKLOAD]: 'w' } };
  occupancy.setPod({ metadata, spec: podSpec });
  return steer(occupancy, `default/${name}`, 0);
}

function admit(occupancy, gang) {
  const { placement } = occupancy.engine.check(gang);
  occupancy.reserve(
    OWNER,
    gang.map((each, i) => ({ ...each, steered: true, nodes: placement[i] })),
    0,
  );
  return placement;
}

/** Each preparing of the inter-pod filter asks the directory for repelling pods. */
const scans = (occupancy) => vi.spyOn(occupancy.engine.ledger.directory, 'repelling').mock.calls;

test('slots that do not all fit are housed in one pass', () => {
  const occupancy = zones(50);
  occupancy.reserve(OWNER, [{ ...set(51, spec(1, apart('x'))), steered: true }], 0);
  const calls = scans(occupancy);
  occupancy.takeChanges();
  expect(new Set(occupancy.occupantsOf(OWNER).map(({ node }) => node)).size).toBe(50);
  expect(calls.length).toBeLessThan(5);
});

test('slots that were planned later do not fail the spread of an earlier one', () => {
  const occupancy = scene({ a: at('1'), b: at('2', 1) });
  const [even, local] = [spec(1, spread()), spec(1, { nodeSelector: { zone: '1' } })];
  const plan = admit(occupancy, [set(2, even), set(2, local, 'local')]).flat();
  occupancy.setPod(bound('passer-by', 'y', 'a', spec(1)));
  const steered = [arrive(occupancy, 'p', even), arrive(occupancy, 'q', even), arrive(occupancy, 'r', local, 'local')];
  expect(steered.map(({ node }) => node)).toEqual(plan.slice(0, 3));
});

test("bound pods do fail a slot's spread", () => {
  const occupancy = scene({ a: at('1'), b: at('2', 1) });
  admit(occupancy, [set(2, spec(1, spread()))]);
  for (const name of 'uv') occupancy.setPod(bound(name, 'x', 'a', spec(1)));
  expect(arrive(occupancy, 'p', spec(1, spread())).kind).toBe('wait');
});

test('a placeholder is preempted only for a pod on its own node', () => {
  const occupancy = scene({ a: at('1', 1), b: at('1'), c: at('2', 16) });
  const check = (cpu) => occupancy.engine.check([set(1, spec(cpu, apart('idle')))]);
  occupancy.setPod(bound('small', 'idle', 'a', spec(1, { priority: -1 })));
  occupancy.setPod(bound('large', 'idle', 'c', spec(16, { priority: -1 })));
  expect(check(4)).toEqual({ kind: 'Fits', placement: [['c']] });
  occupancy.deleteNode('c');
  expect(check(4).kind).toBe('NotNow');
  expect(check(1)).toEqual({ kind: 'Fits', placement: [['a']] });
});

test('pods that could stay and even out a spread keep a gang from Never', () => {
  const occupancy = scene({ a: at('1'), b: at('2', 2) });
  const check = () => occupancy.engine.check([set(2, spec(4, spread()))]).kind;
  expect(check()).toBe('Never');
  for (const name of 'uv') occupancy.setPod(bound(name, 'x', 'b', spec(1)));
  occupancy.setPod(bound('hog', 'y', 'a', spec(8)));
  expect(check()).toBe('NotNow');
  occupancy.deletePod('default/hog');
  expect(check()).toBe('Fits');
});

test('pod sets that together need more pieces of a size than there are can never fit', () => {
  const check = (count) => zones(16).engine.check([set(8, spec(5)), set(count, spec(5), 'more')]).kind;
  expect([8, 9].map(check)).toEqual(['Fits', 'Never']);
});

test('a gang that starts as planned is steered and bound without a scan for each pod', () => {
  const occupancy = zones(50);
  const podSpec = spec(1, apart('x'));
  admit(occupancy, [set(50, podSpec)]);
  const calls = scans(occupancy);
  for (let i = 0; i < 50; i++) {
    const { kind, node } = arrive(occupancy, `p${i}`, podSpec);
    expect(kind).toBe('pin');
    occupancy.setPod({ ...occupancy.pod(`default/p${i}`).pod, spec: { ...podSpec, nodeName: node } });
  }
  expect(calls.length).toBeLessThan(5);
});

test('the rules are checked again after a foreign pod arrives on another node', () => {
  const occupancy = scene({ a: at('1', 1), b: at('1'), c: at('2') });
  expect(admit(occupancy, [set(1, spec(1, apart('x')))])).toEqual([['a']]);
  occupancy.setPod(bound('rival', 'x', 'b', spec(1)));
  expect(arrive(occupancy, 'p', spec(1, apart('x')))).toEqual({ kind: 'pin', node: 'c' });
});

test('the rules are checked again for a label that only the real pod has', () => {
  const occupancy = scene({ a: at('1'), b: at('2') });
  occupancy.setPod(
    bound('shy', 'y', 'a', spec(1, apart('', { labelSelector: { matchLabels: { [POD_SET]: 'main' } } }))),
  );
  expect(admit(occupancy, [set(1, spec(1))])).toEqual([['a']]);
  expect(arrive(occupancy, 'p', spec(1))).toEqual({ kind: 'pin', node: 'b' });
});

test.each([
  ['anti-affinity', apart('x', { matchLabelKeys: [INDEX] })],
  ['affinity', { affinity: { podAffinity: required(term('', { labelSelector: { matchLabels: { [INDEX]: '0' } } })) } }],
  ['spread', spread({ matchLabelKeys: [INDEX], minDomains: 2 })],
])('%s on the completion index is Unknown, and room is still judged', (_, rule) => {
  const check = (cpu) => zones(1).engine.check([set(2, spec(cpu, rule))]);
  expect(check(1)).toMatchObject({ kind: 'Unknown', reason: expect.stringContaining(INDEX) });
  expect(check(5).kind).toBe('Never');
});

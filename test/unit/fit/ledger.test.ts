import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { workloadOf } from '../../../src/fit/ledger/occupant.ts';
import { steer } from '../../../src/fit/slots/steering.ts';
import { GPU, node, pod } from '../../harness/builders.ts';
import { daemon, member, podSet, scene, terminating, withMeta } from './scene.ts';

const RESOURCES = ['cpu', 'pods', GPU];
const nodeName = fc.constantFrom(...'abc');
const podName = fc.constantFrom(...'pqrst');
const owner = fc.constantFrom(...'vw');
const upTo = (max) => fc.integer({ min: 0, max });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 });
const of = (kind, fields) => fc.record({ kind: fc.constant(kind), ...fields });
const setPod = of('setPod', {
  name: podName,
  node: maybe(nodeName),
  cpu: upTo(3),
  gpu: upTo(1),
  role: fc.constantFrom('v', 'w', 'w', 'foreign', 'daemon', 'placeholder'),
});
const event = fc.oneof(
  of('setNode', { name: nodeName, cpu: upTo(8), gpu: maybe(upTo(2)), unschedulable: maybe(fc.boolean()) }),
  of('deleteNode', { name: nodeName }),
  { arbitrary: setPod, weight: 4 },
  of('terminate', { name: podName }),
  of('deletePod', { name: podName }),
  of('steer', { name: podName }),
  of('reserve', { owner, count: upTo(3), cpu: upTo(3) }),
  of('shrink', { owner, count: upTo(2) }),
  of('lapse', { owner }),
  of('release', { owner }),
  of('settle', {}),
);

function build({ role, ...options }) {
  if (role.length === 1) return member(options.name, options, role);
  const built = pod({ ...options, spec: { priority: role === 'placeholder' ? -1 : 0 } });
  return role === 'daemon' ? daemon(built) : built;
}

/** Plays an event to the occupancy and to a plain model of the cluster. */
function play(occupancy, { nodes, pods, counts }, { kind, ...e }, step) {
  const workload = `default/${e.owner}`;
  const put = (object) => occupancy.setPod(pods.set(e.name, object).get(e.name));
  const plays = {
    setNode: () => occupancy.setNode(nodes.set(e.name, node(e)).get(e.name)),
    deleteNode: () => nodes.delete(e.name) && occupancy.deleteNode(e.name),
    setPod: () => put(withMeta(build(e), { uid: `${step}` })),
    terminate: () => pods.has(e.name) && put(terminating(pods.get(e.name))),
    deletePod: () => pods.delete(e.name) && occupancy.deletePod(`default/${e.name}`),
    steer: () => steer(occupancy, `default/${e.name}`, step),
    reserve: () => {
      const set = podSet(e.count, { cpu: e.cpu });
      counts.set(workload, e.count);
      occupancy.reserve(workload, [{ ...set, steered: true, nodes: occupancy.engine.place([set])?.[0] }], step);
    },
    shrink: () => {
      counts.set(workload, Math.min(e.count, counts.get(workload) ?? 0));
      occupancy.shrink(workload, 'main', e.count);
    },
    lapse: () => occupancy.lapse(workload, step),
    release: () => counts.delete(workload) && occupancy.release(workload),
    settle: () => occupancy.takeChanges(),
  };
  plays[kind]();
}

function columns({ engine: { ledger } }) {
  const read = (room, index) => RESOURCES.map((resource) => room.column(resource)?.[index] ?? 0);
  const present = ledger.nodes.filter((each) => each.present);
  return new Map(present.map(({ name, index }) => [name, [read(ledger.room, index), read(ledger.floor, index)]]));
}

const podsIn = (occupancy, workload) =>
  occupancy.occupantsOf(workload).flatMap((each) => new Array(each.pods ?? 1).fill(each));

function holdsOf(occupancy, { pods }, workload) {
  const bound = new Set(pods.keys().map((name) => occupancy.pod(`default/${name}`)?.occupant));
  return podsIn(occupancy, workload).filter((each) => !bound.has(each));
}

function recount(occupancy, model) {
  const amounts = (list) => [1000 * (list.cpu ?? 0), Number(list.pods ?? 1), Number(list[GPU] ?? 0)];
  const takers = [
    ...model.pods.values().map(({ metadata, spec }) => ({
      node: spec.nodeName,
      takes: amounts(spec.containers[0].resources.requests),
      stays: metadata.ownerReferences && !metadata.deletionTimestamp,
    })),
    ...[...model.counts.keys()]
      .flatMap((workload) => holdsOf(occupancy, model, workload))
      .map(({ node, shape }) => ({ node, takes: RESOURCES.map((resource) => shape.requests.get(resource) ?? 0) })),
  ];
  const left = ({ metadata, status }, some) =>
    amounts(status.allocatable).map((all, r) =>
      // A resource has a column only once some node has advertised it.
      occupancy.engine.ledger.room.column(RESOURCES[r])
        ? some.reduce((rest, { node, takes }) => (node === metadata.name ? rest - takes[r] : rest), all)
        : 0,
    );
  const permanent = takers.filter(({ stays }) => stays);
  return new Map(model.nodes.entries().map(([name, each]) => [name, [left(each, takers), left(each, permanent)]]));
}

function forEachState(verify) {
  const property = fc.property(fc.array(event, { maxLength: 60, size: 'max' }), (events) => {
    const occupancy = scene({});
    const model = { nodes: new Map(), pods: new Map(), counts: new Map() };
    for (const [step, each] of events.entries()) {
      play(occupancy, model, each, step);
      verify(occupancy, model);
    }
  });
  return fc.assert(property, { seed: 1, numRuns: 300 });
}

test('the columns equal a recount', async () => {
  await forEachState((occupancy, model) => expect(columns(occupancy)).toEqual(recount(occupancy, model)));
});

test('a Workload holds no slot for a pod that is already running', async () => {
  await forEachState((occupancy, model) => {
    for (const [workload, count] of model.counts) {
      const holds = holdsOf(occupancy, model, workload).length;
      const running = podsIn(occupancy, workload).filter((each) => !each.terminating).length - holds;
      const unbound = [...model.pods.values()].filter((each) => workloadOf(each) === workload && !each.spec.nodeName);
      expect(holds).toBeLessThanOrEqual(Math.max(unbound.length, count - running));
    }
  });
});

test('a check leaves the ledger as it was', async () => {
  const gangs = [[podSet(2, { cpu: 3 })], [podSet(1, { cpu: 1, gpu: 1 }, 'leader'), podSet(3, { cpu: 2 })]];
  await forEachState((occupancy) => {
    const { ledger } = occupancy.engine;
    const occupants = () =>
      ledger.nodes
        .filter((each) => each.present)
        .map(({ occupants, index }) => [occupants.size, ledger.room.slack[index]]);
    const snapshot = () => [columns(occupancy), occupants(), ledger.placeholders.size];
    const before = snapshot();
    for (const gang of gangs) occupancy.engine.check(gang);
    expect(snapshot()).toEqual(before);
  });
});

test('an absurd request leaves no rounding error behind', () => {
  const occupancy = scene({ a: { cpu: '1001m' } });
  const before = columns(occupancy);
  occupancy.setPod(pod({ node: 'a', cpu: '9P' }));
  occupancy.deletePod('default/pod');
  expect(columns(occupancy)).toEqual(before);
});

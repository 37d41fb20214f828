import { describe, expect, test } from 'vitest';
import { MANAGED, STEERED_TO } from '../../../src/api/keys.ts';
import { lossOf } from '../../../src/fit/slots/loss.ts';
import { steer } from '../../../src/fit/slots/steering.ts';
import { node, pod } from '../../harness/builders.ts';
import { free, member, OWNER, podSet, scene, terminating, withMeta } from './scene.ts';

/** Nodes of 4 CPUs, each in the rack of its first letter, and a slot of 4 CPUs on each planned node. */
function racks(names, planned) {
  const occupancy = scene(Object.fromEntries(names.map((name) => [name, { cpu: 4, labels: { rack: name[0] } }])));
  occupancy.reserve(OWNER, [{ ...podSet(planned.length, { cpu: 4 }), steered: true, nodes: planned }], 0);
  return occupancy;
}

/** Creates a pod, steers it, and binds it if it was given a node. Returns the node, or why it has none. */
function start(occupancy, name, options = {}, metadata = {}) {
  const made = (more) => {
    const each = member(name, { cpu: 4, ...options, ...more });
    return withMeta(each, { ...metadata, labels: { ...each.metadata.labels, ...metadata.labels } });
  };
  occupancy.setPod(made());
  const to = steer(occupancy, `default/${name}`, 0);
  if (to.node) occupancy.setPod(made({ node: to.node }));
  occupancy.takeChanges();
  return to.node ?? to.verdict?.kind ?? to.kind;
}

const inRack = (rack) => ({ nodeSelector: { rack } });

describe('pods of one pod set with rules of their own', () => {
  test('trade slots on a full cluster', () => {
    const occupancy = racks(['a1', 'b1', 'c1'], ['a1', 'b1', 'c1']);
    expect([...'cab'].map((rack) => start(occupancy, rack, inRack(rack)))).toEqual(['c1', 'a1', 'b1']);
    expect(occupancy.observedPods.has(OWNER)).toBe(false);
  });

  test('wait without Never, and teach the next attempt nothing, when one has no node', () => {
    const occupancy = racks(['a1', 'b1'], ['a1', 'b1']);
    expect([start(occupancy, 'p', inRack('b')), start(occupancy, 'q', inRack('z'))]).toEqual(['b1', 'NotNow']);
    expect(occupancy.observedPods.has(OWNER)).toBe(false);
    // Asking again moves nothing, or the pod would wake itself for ever.
    steer(occupancy, 'default/q', 0);
    expect(occupancy.takeChanges().isEmpty).toBe(true);
    occupancy.setNode(node({ name: 'z1', cpu: 4, labels: { rack: 'z' } }));
    expect(steer(occupancy, 'default/q', 0)).toEqual({ kind: 'pin', node: 'z1' });
  });

  test('are planned for alike once two agree, and apart again once a third does not', () => {
    const occupancy = racks(['a1', 'a2', 'a3', 'b1', 'b2'], ['a1', 'a2', 'a3']);
    expect([start(occupancy, 'p', inRack('b')), start(occupancy, 'q', inRack('b'))]).toEqual(['b1', 'NotNow']);
    expect(occupancy.observedPods.has(OWNER)).toBe(true);
    expect(start(occupancy, 'r', inRack('a'))).toBe('a1');
    expect(steer(occupancy, 'default/q', 0)).toEqual({ kind: 'pin', node: 'b2' });
    expect(occupancy.observedPods.has(OWNER)).toBe(false);
  });

  test('that each take a rack for a group get the racks that hold their groups', () => {
    const occupancy = racks(['a1', 'b1', 'b2', 'c1', 'c2'], ['a1', 'b1', 'b2', 'c1']);
    const term = (...matchExpressions) => ({
      requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'rack', labelSelector: { matchExpressions } }],
    });
    const leader = (group) => {
      const among = (operator) => ({ key: 'group', operator, values: [group] });
      const podAntiAffinity = term({ key: 'group', operator: 'Exists' }, among('NotIn'));
      const affinity = { podAffinity: term(among('In')), podAntiAffinity };
      return start(occupancy, `${group}-0`, { affinity }, { labels: { group } });
    };
    const follower = (group, rack) => start(occupancy, `${group}-1`, inRack(rack), { labels: { group } });
    expect([leader('x'), leader('y'), follower('y', 'c'), follower('x', 'b')]).toEqual(['b1', 'c1', 'c2', 'b2']);
    expect(free(occupancy)).toEqual({ a1: 4, b1: 0, b2: 0, c1: 0, c2: 0 });
    expect(occupancy.observedPods.has(OWNER)).toBe(false);
  });
});

test.each([
  ['no controller', 'prefer', undefined],
  ['a controller that Berth does not know', 'prefer', 'Workflow'],
  ['a ReplicaSet', 'pin', 'ReplicaSet'],
])('a queued pod with %s is steered by: %s', (_, expected, kind) => {
  const occupancy = racks(['a1'], ['a1']);
  const queued = member('p', { cpu: 4 });
  const labels = { ...queued.metadata.labels, [MANAGED]: 'true' };
  occupancy.setPod(withMeta(queued, { labels, ownerReferences: kind && [{ kind, controller: true }] }));
  expect(steer(occupancy, 'default/p', 0)).toEqual({ kind: expected, node: 'a1' });
});

test.each([
  ['is pinned stays', {}, 'a1'],
  ['only leans to its node moves', { [MANAGED]: 'true' }, 'b1'],
])('when a foreign pod comes first, the slot of a pod that %s', (_, more, expected) => {
  const occupancy = racks(['a1', 'b1'], ['a1']);
  const mine = member('p', { cpu: 4 });
  occupancy.setPod(withMeta(mine, { labels: { ...mine.metadata.labels, ...more } }));
  steer(occupancy, 'default/p', 0);
  occupancy.setPod(pod({ node: 'a1', cpu: 1 }));
  occupancy.takeChanges();
  expect(occupancy.plannedNodesOf(OWNER).get('main')).toEqual([expected]);
});

describe('a nominated pod', () => {
  const nominated = (each, nominatedNodeName) => ({ ...each, status: { phase: 'Pending', nominatedNodeName } });
  const foreign = pod({ name: 'foreign', cpu: 3 });

  test('takes its room once, from its nomination until it is bound or gone', () => {
    const occupancy = scene({ a: 4, b: 4 });
    const freeWith = (version) => {
      version ? occupancy.setPod(version) : occupancy.deletePod('default/foreign');
      return Object.values(free(occupancy));
    };
    expect(freeWith(nominated(foreign, 'a'))).toEqual([1, 4]);
    expect(freeWith(nominated(foreign, 'b'))).toEqual([4, 1]);
    expect(freeWith(undefined)).toEqual([4, 4]);
    expect(freeWith(nominated(foreign, 'a'))).toEqual([1, 4]);
    expect(freeWith(nominated(pod({ name: 'foreign', cpu: 3, node: 'a' }), 'a'))).toEqual([1, 4]);
  });

  test('moves a slot that is in its way', () => {
    const occupancy = racks(['a1', 'b1'], ['a1']);
    occupancy.setPod(nominated(foreign, 'a1'));
    expect(start(occupancy, 'p')).toBe('b1');
  });

  test('is not counted beside the slot that it was steered to', () => {
    const occupancy = racks(['a1'], ['a1']);
    occupancy.setPod(nominated(member('p', { cpu: 4, podAnnotations: { [STEERED_TO]: 'a1' } }), 'a1'));
    expect(free(occupancy)).toEqual({ a1: 0 });
  });
});

test('unused slots do not lapse while a pod of the gang runs, and get their whole time after it', () => {
  const occupancy = racks(['a1', 'b1'], ['a1', 'b1']);
  start(occupancy, 'first-step');
  expect([occupancy.unusedSince(OWNER), occupancy.lapse(OWNER, 1000)]).toEqual([undefined, 0]);
  occupancy.deletePod('default/first-step');
  occupancy.renew(OWNER, 2000);
  expect([occupancy.lapse(OWNER, 1999), occupancy.lapse(OWNER, 2000)]).toEqual([0, 1]);
});

describe('a replacement pod', () => {
  function replaced() {
    const occupancy = racks(['a1'], ['a1']);
    start(occupancy, 'old');
    occupancy.setPod(terminating(member('old', { cpu: 4, node: 'a1' })));
    expect(start(occupancy, 'new')).toBe('NotNow');
    return occupancy;
  }

  test('has lost nothing while it waits for its predecessor to stop', () => {
    expect(lossOf(replaced(), OWNER)).toBeUndefined();
  });

  test('has lost its room if that node is cordoned', () => {
    const occupancy = replaced();
    occupancy.setNode(node({ name: 'a1', cpu: 4, unschedulable: true }));
    expect(lossOf(occupancy, OWNER)?.pod.metadata.name).toBe('new');
  });
});

/** What the slots of a large gang cost, counted in ledger entries and in work. */
import { describe, expect, test, vi } from 'vitest';
import { POD_SET, STEERED_TO, WORKLOAD } from '../../../src/api/keys.ts';
import { OutOfWork } from '../../../src/fit/model/budget.ts';
import { shapeOf } from '../../../src/fit/model/shape.ts';
import { CREDIT_PER_CALL, FULL_CREDIT, SEARCH_WORK } from '../../../src/fit/slots/effort.ts';
import { lossOf } from '../../../src/fit/slots/loss.ts';
import { restoreSlots, saveSlots } from '../../../src/fit/slots/saved-slots.ts';
import { steer } from '../../../src/fit/slots/steering.ts';
import { node, pod } from '../../harness/builders.ts';
import { free, OWNER, scene } from './scene.ts';

const PLAIN = { containers: [{ name: 'c', resources: { requests: { cpu: 1 } } }] };
const term = (app) => ({ topologyKey: 'zone', labelSelector: { matchLabels: { app } } });
const SHY = {
  ...PLAIN,
  affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term('y')] } },
};
const SPREAD = {
  ...PLAIN,
  topologySpreadConstraints: [{ ...term('x'), maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }],
};

const cluster = (nodes, cpu) =>
  scene(Object.fromEntries(Array.from({ length: nodes }, (_, i) => [`n${i}`, { cpu, labels: { zone: `z${i}` } }])));
const gangOf = (count, spec) => ({ name: 'main', count, shape: shapeOf('default', { app: 'x' }, spec), steered: true });

function admit(occupancy, count, spec = PLAIN) {
  const set = gangOf(count, spec);
  occupancy.reserve(OWNER, [{ ...set, nodes: occupancy.engine.place([set])[0] }], 0);
  occupancy.takeChanges();
  return occupancy;
}

function member(index, spec) {
  const [name, labels] = [`p${index}`, { app: 'x', [POD_SET]: 'main' }];
  return { metadata: { name, uid: name, namespace: 'default', labels, annotations: { [WORKLOAD]: 'w' } }, spec };
}

/** Steers a pod and binds it. */
function start(occupancy, index, spec = PLAIN) {
  occupancy.setPod(member(index, spec));
  const to = steer(occupancy, `default/p${index}`, 0);
  if (to.node) occupancy.setPod(member(index, { ...spec, nodeName: to.node }));
  return to;
}

function ledgerChanges({ engine: { ledger } }, act) {
  const spies = [vi.spyOn(ledger, 'add'), vi.spyOn(ledger, 'remove')];
  act();
  const changes = spies.reduce((sum, { mock }) => sum + mock.calls.length, 0);
  for (const spy of spies) spy.mockRestore();
  return changes;
}

/** Makes every call of an engine's method cost this much more. Returns the count of the calls that were charged. */
function costing({ engine }, method, work, isCharged = (..._) => true) {
  const [real, charged] = [engine[method].bind(engine), { calls: 0 }];
  engine[method] = (...args) => {
    if (isCharged(...args)) {
      charged.calls++;
      engine.ledger.budget.spend(work);
    }
    return real(...args);
  };
  return charged;
}

const checksRules = (_node, _shape, rulesStand) => !rulesStand;

test('100,000 slots are reserved, saved, restored, lapsed and released node by node', () => {
  const [occupancy, fork] = [cluster(1000, 100), cluster(1000, 100)];
  expect(ledgerChanges(occupancy, () => admit(occupancy, 100_000))).toBe(1000);
  const saved = saveSlots(occupancy, OWNER);
  expect(saved[0].runs).toHaveLength(1000);
  expect(ledgerChanges(fork, () => restoreSlots(fork, OWNER, saved))).toBe(1000);
  expect(new Set(Object.values(free(fork)))).toEqual(new Set([0]));
  expect(ledgerChanges(fork, () => expect(fork.lapse(OWNER, 0)).toBe(100_000))).toBe(1000);
  expect(ledgerChanges(occupancy, () => occupancy.release(OWNER))).toBe(1000);
  expect(new Set([...Object.values(free(fork)), ...Object.values(free(occupancy))])).toEqual(new Set([100]));
});

test('running pods need no run of their own, and the slots that they leave join up again', () => {
  const occupancy = admit(cluster(4, 50), 200);
  const runs = () => saveSlots(occupancy, OWNER)[0].runs.map(({ count }) => count);
  for (let i = 0; i < 200; i++) start(occupancy, i);
  expect(runs()).toEqual([]);
  for (let i = 0; i < 200; i++) occupancy.deletePod(`default/p${i}`);
  expect(runs()).toEqual([50, 50, 50, 50]);
});

test('a foreign pod displaces no more slots than it has to', () => {
  const occupancy = admit(cluster(2, 100), 100);
  occupancy.setPod(pod({ node: 'n0', cpu: 37 }));
  occupancy.takeChanges();
  expect(free(occupancy)).toEqual({ n0: 0, n1: 63 });
});

test('pods that are spread get their nodes in an order that kube-scheduler accepts', () => {
  const occupancy = admit(cluster(3, 10), 9, SPREAD);
  const nodes = Array.from({ length: 9 }, (_, i) => start(occupancy, i, SPREAD).node);
  expect([0, 3, 6].map((first) => new Set(nodes.slice(first, first + 3)).size)).toEqual([3, 3, 3]);
});

describe('the rules between pods', () => {
  const foreign = (app) => pod({ node: 'n9', cpu: 0, labels: { app } });

  function startAmid(app, work) {
    const occupancy = admit(cluster(10, 50), 400, SHY);
    const charged = costing(occupancy, 'takes', work, checksRules);
    const kinds = Array.from({ length: 400 }, (_, i) => {
      occupancy.setPod(foreign(app));
      occupancy.deletePod('default/pod');
      return start(occupancy, i, SHY).kind;
    });
    return { checks: charged.calls, kinds: new Set(kinds) };
  }

  test('are not checked again for pods that they do not select', () => {
    expect(startAmid('z', 0)).toEqual({ checks: 0, kinds: new Set(['pin']) });
  });

  test('are checked for every pod if that is cheap', () => {
    expect(startAmid('y', 0)).toEqual({ checks: 400, kinds: new Set(['pin']) });
  });

  test('take a fixed amount of work for each pod on average, and an unchecked pod is not pinned', () => {
    const work = SEARCH_WORK / 2;
    const { checks, kinds } = startAmid('y', work);
    expect(checks * work).toBeLessThanOrEqual(FULL_CREDIT + 400 * CREDIT_PER_CALL + work);
    expect(kinds).toEqual(new Set(['pin', 'prefer']));
  });
});

describe('a search that runs out of work', () => {
  /** The engine's search takes so many slices, each of this much work. */
  function slowed({ engine }, slices, work) {
    const real = engine.placeMost.bind(engine);
    let calls = 0;
    engine.placeMost = (gang) => {
      engine.ledger.budget.count(work);
      if (++calls < slices) throw new OutOfWork();
      return real(gang);
    };
  }

  /** For each call that it takes, whether admissions have to wait after it. */
  function settled(occupancy) {
    const waits = [];
    do {
      occupancy.takeChanges();
      waits.push(occupancy.isRestoring);
    } while (occupancy.hasSearchesLeft);
    return waits;
  }

  test('goes on in later calls, and a new leader admits nothing meanwhile', () => {
    const occupancy = cluster(2, 4);
    slowed(occupancy, 20, SEARCH_WORK / 2);
    occupancy.reserve(OWNER, [gangOf(8, PLAIN)], 0);
    expect([start(occupancy, 0), lossOf(occupancy, OWNER)]).toEqual([{ kind: 'wait', verdict: undefined }, undefined]);
    expect(settled(occupancy)).toEqual([...new Array(18).fill(true), false]);
    expect([free(occupancy), start(occupancy, 0)]).toEqual([
      { n0: 0, n1: 0 },
      { kind: 'pin', node: 'n0' },
    ]);
  });

  test('for the slots of a lost node keeps admissions waiting only briefly', () => {
    const occupancy = admit(cluster(2, 4), 4);
    slowed(occupancy, 20, SEARCH_WORK / 2);
    occupancy.deleteNode('n0');
    expect(settled(occupancy).filter(Boolean)).toHaveLength(3);
    expect(free(occupancy)).toEqual({ n1: 0 });
  });

  test('finds room for the slots that lose theirs while it goes on', () => {
    const occupancy = admit(cluster(4, 4), 8);
    slowed(occupancy, 3, 0);
    occupancy.deleteNode('n0');
    occupancy.takeChanges();
    occupancy.setPod(pod({ node: 'n1', cpu: 4 }));
    settled(occupancy);
    expect(free(occupancy)).toEqual({ n1: 0, n2: 0, n3: 0 });
  });

  test('is given up in the end, and the pods are left to kube-scheduler', () => {
    const occupancy = cluster(1, 4);
    slowed(occupancy, Infinity, 20 * SEARCH_WORK);
    occupancy.reserve(OWNER, [gangOf(8, PLAIN)], 0);
    expect(settled(occupancy)).toHaveLength(9);
    expect([start(occupancy, 0), lossOf(occupancy, OWNER)]).toEqual([{ kind: 'free' }, undefined]);
  });

  test('reports no loss, unless even one pod is found to have no room', () => {
    const lossWhen = (isTooLong) => {
      const occupancy = admit(cluster(2, 4), 8);
      occupancy.deleteNode('n1');
      occupancy.takeChanges();
      costing(occupancy, 'check', SEARCH_WORK / 2 + 1, isTooLong);
      return lossOf(occupancy, OWNER)?.verdict.kind;
    };
    expect([lossWhen(() => true), lossWhen(([{ count }]) => count > 1)]).toEqual([undefined, 'NotNow']);
  });

  test('for a pod with rules of its own leaves its slot where it is, until it is asked again', () => {
    const occupancy = admit(cluster(2, 4), 2);
    const choosy = { ...PLAIN, nodeSelector: { zone: 'z1' } };
    const charged = costing(occupancy, 'place', 2 * SEARCH_WORK, () => charged.calls === 0);
    expect([start(occupancy, 0, choosy), free(occupancy)]).toEqual([
      { kind: 'wait', verdict: undefined },
      { n0: 2, n1: 4 },
    ]);
    expect([start(occupancy, 0, choosy), free(occupancy)]).toEqual([
      { kind: 'pin', node: 'n1' },
      { n0: 3, n1: 3 },
    ]);
  });
});

test('the pods of a gang that has lost room do not each pay for a long search', () => {
  const occupancy = admit(cluster(10, 50), 500);
  occupancy.setNode(node({ name: 'n0', cpu: 50, unschedulable: true }));
  const work = SEARCH_WORK / 4;
  const charged = costing(occupancy, 'check', work);
  const answers = Array.from({ length: 500 }, (_, i) => start(occupancy, i));
  expect(new Set(answers.map(({ kind, verdict }) => `${kind} ${verdict?.kind}`))).toEqual(
    new Set(['wait NotNow', 'wait undefined']),
  );
  expect(charged.calls * work).toBeLessThanOrEqual(FULL_CREDIT + 500 * CREDIT_PER_CALL + work);
});

test('slots without a node are not searched for when the room that comes free is too small for one', () => {
  const occupancy = cluster(1, 4);
  occupancy.setPod(pod({ name: 'large', node: 'n0', cpu: 3.5 }));
  occupancy.setPod(pod({ name: 'small', node: 'n0', cpu: 0.5 }));
  occupancy.reserve(OWNER, [gangOf(2, PLAIN)], 0);
  occupancy.takeChanges();
  const searches = costing(occupancy, 'placeMost', 0);
  const without = (name) => {
    occupancy.deletePod(`default/${name}`);
    occupancy.takeChanges();
    return [searches.calls, free(occupancy).n0];
  };
  expect(['small', 'large'].map(without)).toEqual([
    [0, 0.5],
    [1, 2],
  ]);
});

test('a new leader keeps the slots of steered pods together', () => {
  const occupancy = cluster(2, 50);
  for (let i = 0; i < 100; i++) {
    const steered = member(i, PLAIN);
    steered.metadata.annotations[STEERED_TO] = `n${i % 2}`;
    occupancy.setPod(steered);
  }
  occupancy.reserve(OWNER, [gangOf(100, PLAIN)], 0);
  expect(occupancy.occupantsOf(OWNER).map(({ node, pods }) => [node, pods])).toEqual([
    ['n0', 50],
    ['n1', 50],
  ]);
});

describe('a gang whose 18 pod sets each cover 1,000 nodes', () => {
  const names = Array.from({ length: 1000 }, (_, i) => `n${i}`);
  const levels = (occupancy) => [...new Set(Object.values(free(occupancy)))].sort();

  function reserved() {
    const occupancy = cluster(1000, 19);
    const sets = Array.from({ length: 18 }, (_, i) => ({ ...gangOf(1000, PLAIN), name: `s${i}`, nodes: names }));
    occupancy.reserve(OWNER, sets, 0);
    return occupancy;
  }

  function settled(occupancy) {
    while (occupancy.isRestoring) occupancy.takeChanges();
    return occupancy;
  }

  test('is reserved, lapses and is released over several calls, and nothing is admitted halfway', () => {
    const occupancy = reserved();
    expect([levels(occupancy), occupancy.isRestoring, lossOf(occupancy, OWNER)]).toEqual([[11], true, undefined]);
    expect(levels(settled(occupancy))).toEqual([1]);
    expect([occupancy.lapse(OWNER, 0), occupancy.unusedSince(OWNER), levels(occupancy)]).toEqual([8000, 0, [9]]);
    occupancy.release(OWNER);
    expect([levels(occupancy), occupancy.isRestoring]).toEqual([[17], true]);
    expect(levels(settled(occupancy))).toEqual([19]);
  });

  test('is not given room that a foreign pod has taken meanwhile', () => {
    const occupancy = reserved();
    occupancy.setPod(pod({ node: 'n0', cpu: 11 }));
    const left = Object.values(free(settled(occupancy)));
    expect([Math.min(...left), left.reduce((a, b) => a + b), occupancy.lacksNodes(OWNER)]).toEqual([0, 989, false]);
  });
});

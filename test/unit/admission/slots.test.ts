/** A Workload's slots as the core's callers see them: lapsing, forking, and what a throw costs. */
import { describe, expect, test, vi } from 'vitest';
import { POD_SET, STEERED_TO, WORKLOAD } from '../../../src/api/keys.ts';
import { steeredAffinity } from '../../../src/fit/slots/pins.ts';
import { flavor, node, pod, topology, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const LAPSE_MS = 60_000;
const HOST = 'kubernetes.io/hostname';

/** Three nodes of two CPUs, and a Workload of one-CPU pods that has been admitted and has no pods yet. */
function admitted(pods, options = {}, world = new World({ slotLapseMs: LAPSE_MS })) {
  world.nodes(3, { name: 'n', cpu: 2 }).queue({ cpu: 100 });
  return world.put(workload({ name: 'w', pods, cpu: 1, ...options })).decide();
}

function member(index, options = {}) {
  const podAnnotations = { [WORKLOAD]: 'w', ...options.podAnnotations };
  return pod({
    name: `p${index}`,
    cpu: 1,
    ...options,
    labels: { [POD_SET]: 'main', index: `${index}` },
    podAnnotations,
  });
}

const steer = (world, index) => world.put(member(index)).core.steer(`default/p${index}`, world.now);
const bind = (world, index) => world.put(member(index, { node: steer(world, index).node }));
const lapses = (world) => world.decisions.filter(({ kind }) => kind === 'lapsed');
const planned = (world) => world.state.occupancy.plannedNodesOf('default/w').get('main')?.sort();

function pin(world, index) {
  const to = steer(world, index);
  const affinity = { nodeAffinity: steeredAffinity(member(index).spec, to) };
  return world.put(member(index, { affinity, podAnnotations: { [STEERED_TO]: to.node } }));
}

function later(world, ms) {
  world.now += ms;
  return world.decide();
}

describe('slots that no pod has filled', () => {
  test('lapse when the core is due, and their room goes to a Workload that waits', () => {
    const world = admitted(6);
    const start = world.now;
    world.put(workload({ name: 'next', cpu: 2 })).decide();
    expect(world.core.dueAt).toBe(start + LAPSE_MS);
    expect(lapses(later(world, LAPSE_MS - 1))).toEqual([]);
    expect(later(world, 1).decisions.slice(-2)).toEqual([
      { kind: 'lapsed', workload: 'default/w', slots: 6 },
      { kind: 'admitted', workload: 'default/next' },
    ]);
    expect(world.core.factsOf('default/w').reservation.admission.podSetAssignments[0].count).toBe(6);
  });

  test('stay while a pod of the gang runs, and get their whole time again when it ends', () => {
    const world = later(bind(admitted(3), 0), 2 * LAPSE_MS);
    expect([lapses(world), world.core.dueAt]).toEqual([[], Infinity]);
    world.remove('Pod', 'default/p0').decide();
    expect(world.core.dueAt).toBe(world.now + LAPSE_MS);
    expect(lapses(later(world, LAPSE_MS))).toMatchObject([{ slots: 2 }]);
    expect([planned(world), world.core.dueAt]).toEqual([['n-0'], Infinity]);
  });

  test('are promised anew to a late pod, and lapse again if it is never bound', () => {
    const world = later(admitted(2), LAPSE_MS + 5000);
    expect(steer(world, 0)).toMatchObject({ kind: 'pin', node: 'n-0' });
    expect(world.core.dueAt).toBe(world.now + LAPSE_MS);
    expect(lapses(later(world, LAPSE_MS)).map(({ slots }) => slots)).toEqual([2, 1]);
  });
});

describe('a fork has the slots of its parent', () => {
  const spread = {
    maxSkew: 1,
    topologyKey: HOST,
    whenUnsatisfiable: 'DoNotSchedule',
    labelSelector: { matchLabels: { app: 'w' } },
  };
  const byHost = () =>
    new World({ slotLapseMs: LAPSE_MS }).put(topology([HOST]), flavor({ spec: { topologyName: 'default' } }));
  const leave = (world, index, node) => {
    const { metadata, ...rest } = member(index, { node });
    return world.put({ ...rest, metadata: { ...metadata, deletionTimestamp: '2030-01-01T00:00:00Z' } });
  };
  const steered = (world, index) => steer(world, index) && world;

  /** What the core shows, and what it goes on to do: with a cordon, more pods, and the passing of time. */
  function story(world) {
    const { occupancy } = world.state;
    const { ledger } = occupancy.engine;
    const free = () =>
      ledger.nodes
        .filter(({ present }) => present)
        .map(({ name, index }) => `${name} ${ledger.room.column('cpu')[index]}`)
        .sort();
    const told = [free(), planned(world), world.decide().core.dueAt];
    world.put(node({ name: 'n-0', cpu: 2, unschedulable: true })).decide();
    told.push(
      free(),
      [0, 1, 2, 3, 4].map((index) => world.core.podFactsOf(`default/p${index}`)),
    );
    told.push([5, 6, 7, 8].map((index) => steer(world, index)));
    return [...told, lapses(later(world, LAPSE_MS)), free()];
  }

  test.each([
    ['no pod has come', () => admitted(4), ['n-0', 'n-0', 'n-1', 'n-1']],
    ['a pod has been steered', () => steered(admitted(3), 0), ['n-0', 'n-0', 'n-1']],
    ['a pod is pinned', () => pin(admitted(3), 0), ['n-0', 'n-0', 'n-1']],
    ['pods are bound', () => bind(bind(bind(admitted(4), 0), 1), 2), ['n-1']],
    ['a pod terminates', () => leave(bind(admitted(2), 0), 0, 'n-0'), ['n-0']],
    ['a pod is surplus', () => bind(admitted(1), 0).put(member(1, { node: 'n-2' })), []],
    ['slots have lapsed', () => later(bind(admitted(4), 0).remove('Pod', 'default/p0'), LAPSE_MS), ['n-0']],
    ['a lapsed slot is pinned anew', () => pin(later(admitted(2), LAPSE_MS), 0), ['n-0']],
    ['slots have no node', () => admitted(5).remove('Node', 'n-1').decide(), ['n-0', 'n-0', 'n-2', 'n-2']],
    [
      'they are spread',
      () => admitted(4, { podLabels: { app: 'w' }, podSpec: { topologySpreadConstraints: [spread] } }),
      ['n-0', 'n-1', 'n-2', 'n-2'],
    ],
    [
      'they have a topology assignment',
      () => pin(admitted(4, { topologyRequest: { unconstrained: true, podIndexLabel: 'index' } }, byHost()), 3),
      ['n-0', 'n-0', 'n-1', 'n-1'],
    ],
  ])('when %s', (_, make, nodes) => {
    const fork = make().fork();
    expect(planned(fork)).toEqual(nodes);
    expect(story(fork)).toEqual(story(make()));
  });

  test('and shares none of them', () => {
    const world = admitted(3);
    const { core } = world;
    bind(world.fork(), 0);
    expect(planned(world)).toEqual(['n-0', 'n-1']);
    world.core = core;
    expect(planned(world)).toEqual(['n-0', 'n-0', 'n-1']);
  });
});

describe('a running Workload keeps running, and its quota', () => {
  const error = new Error('broken');
  const breaks = (object, method) =>
    vi.spyOn(object, method).mockImplementationOnce(() => {
      throw error;
    });
  const decisionsOf = (world) => [...world.core.decide(world.now)].filter(Boolean);

  /** The core has the pods of a Workload, one of which has ended, and has yet to be given the Workload. */
  function beforeRebuild() {
    const world = new World().nodes(3, { name: 'n', cpu: 2 }).queue({ cpu: 4 }).submit('w', { pods: 3, cpu: 1 });
    const running = world.workload('w');
    world.objects.delete('Workload/default/w');
    world.remove('Pod', 'default/w-main-2').restart();
    return { world, running };
  }

  test.each([
    ['working out its room throws', ({ engine }) => breaks(engine, 'doubt')],
    ['reserving its room throws halfway', ({ slots }) => breaks(slots, 'fill')],
    ['the search for its nodes throws', ({ engine }) => breaks(engine, 'placeMost')],
  ])('if %s', (_, sabotage) => {
    const { world, running } = beforeRebuild();
    sabotage(world.state.occupancy);
    world.put(running);
    expect(decisionsOf(world)).toEqual([{ kind: 'failed', workload: 'default/w', error }]);
    world.submit('large', { cpu: 2 }).submit('small', { cpu: 1 });
    expect([world.running, world.evictions]).toEqual([['small', 'w'], []]);
    expect(steer(world, 9).kind).toBe('free');
  });

  test('and gets its slots with its next version', () => {
    const { world, running } = beforeRebuild();
    breaks(world.state.occupancy.engine, 'doubt');
    decisionsOf(world.put(running));
    expect(planned(world)).toBeUndefined();
    expect(planned(world.put(running).decide())).toEqual(['n-1']);
  });
});

test('a gang is judged again when a DaemonSet pod may have turned its NotNow into Never', () => {
  const world = new World().nodes(1, { name: 'n', cpu: 4 }).queue({ cpu: 100 });
  world.put(pod({ node: 'n-0', cpu: 1 })).submit('w', { cpu: 4 });
  expect(world.reason('w', 'NodesFit')).toBe('NotNow');
  const agent = pod({ name: 'agent', node: 'n-0', cpu: 1 });
  agent.metadata.ownerReferences = [{ kind: 'DaemonSet', name: 'agents', controller: true }];
  expect(world.put(agent).settle().reason('w', 'NodesFit')).toBe('Never');
});

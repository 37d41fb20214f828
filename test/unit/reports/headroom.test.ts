import { describe, expect, test } from 'vitest';
import { roomLines } from '../../../src/cli/views/nodes.ts';
import { summaryOf } from '../../../src/reports/status/summary.ts';
import { viewOf } from '../../../src/reports/view/index.ts';
import { flavor, GPU, node, nodePool } from '../../harness/builders.ts';
import { AutoscaledWorld } from '../../model/autoscaled.ts';
import { accessOf, coreOf, explainerOf, shown, textOf } from './reading.ts';

const NO_STOCK = "pod didn't trigger scale-up: 1 in backoff after failed scale-up";
const GANG = { pods: 2, gpu: 8 };
const NODE_GROUPS = 'berth.dev/node-groups';

const grouped = (nodes, group) =>
  new AutoscaledWorld()
    .nodes(nodes, { name: 'gpu', gpu: 8 })
    .queue({ gpu: 1000 })
    .groups([{ target: nodes, ...group }]);
const tiers = (...names) =>
  new AutoscaledWorld()
    .put(...names.map((name) => flavor({ name, nodeLabels: { tier: name } })))
    .queue({ flavors: names.map((name) => ({ name, gpu: 1000 })) });
const outOfStock = (world, name = 'w') => world.submit(name, GANG).event(name, 'NotTriggerScaleUp', NO_STOCK).wait(21);
const rooms = (world, ...names) => viewOf(coreOf(world), world.now).flavors(names.length > 0 ? names : undefined);
const nodesText = (world, ...names) => textOf(roomLines(rooms(world, ...names), false, 'default', world.now));
const explained = (world, name) => shown(explainerOf(world).explain(name));
const told = (world, name) => summaryOf(world.workload(name), world.now);

describe('a flavor', () => {
  test('shows what its group can add, what is on the way and what is booked', () => {
    const world = grouped(1, { max: 6 }).submit('w', { pods: 4, gpu: 8 });
    world.groups([{ max: 6, target: 2, ready: 1 }]).wait(4);
    expect(nodesText(world)).toMatchInlineSnapshot(`
      "Flavor default-flavor: 1 usable node
        example.com/gpu  ████████████████████  0 of 8 free
        cpu              ░░░░░░░░░░░░░░░░░░░░  8 of 8 free
        memory           ░░░░░░░░░░░░░░░░░░░░  32Gi of 32Gi free
        Largest pod now   0 example.com/gpu, 8 cpu, 32Gi memory, on gpu-0
        On an empty node  8 example.com/gpu, 8 cpu, 32Gi memory
        From node group gpu (known by its nodes)
          Can add     4 nodes with 32 example.com/gpu: it has or awaits 2 of at most 6 nodes
          Booked      2 nodes with 16 example.com/gpu
          On the way  1 node with 8 example.com/gpu
          New node    8 example.com/gpu, 8 cpu, 32Gi memory
      "
    `);
    expect(rooms(world)[0].headroom.sources).toMatchObject([
      { name: 'gpu', autoscaler: 'cluster-autoscaler', canGrow: true, statusAgeSeconds: 4 },
    ]);
    expect(rooms(world)[0].headroom.sources[0].resources.slice(0, 2)).toEqual([
      { resource: 'nodes', spare: '4', booked: '2', coming: '1' },
      { resource: GPU, spare: '32', booked: '16', coming: '8' },
    ]);
  });

  test("shows a NodePool's limits, and a halt", () => {
    const world = new AutoscaledWorld().put(nodePool({ limits: { [GPU]: '32' } })).queue({ gpu: 100 });
    world.seeClaims().claim('default-a', { gpu: 8 });
    expect(
      textOf(roomLines(viewOf(world.core, world.now).flavors(), false, 'default', world.now)),
    ).toMatchInlineSnapshot(`
      "Flavor default-flavor: 0 usable nodes
        From NodePool default (known by its requirements)
          Can add     24 example.com/gpu: example.com/gpu is limited to 32, with 8 in use
          On the way  8 example.com/gpu
          New node    8 example.com/gpu, 64 cpu, 256Gi memory
      "
    `);
    const backoffInfo = { errorCode: 'RESOURCE_POOL_EXHAUSTED' };
    expect(nodesText(grouped(0, { max: 2, scaleUp: 'Backoff', backoffInfo }))).toMatchInlineSnapshot(`
      "Flavor default-flavor: 0 usable nodes
        From node group gpu (the flavor takes any node)
          Can add  nothing for now: it is in back-off after a failed scale-up (RESOURCE_POOL_EXHAUSTED)
      "
    `);
  });

  test('can grow from a pool that may have no accelerators, but not from one that has all that it may', () => {
    const world = new AutoscaledWorld().put(nodePool({ limits: { [GPU]: '0' } })).settle();
    const canGrow = () => rooms(world)[0].headroom.sources[0].canGrow;
    expect(canGrow()).toBe(true);
    world.put(nodePool({ limits: { [GPU]: '8' } }), node({ gpu: 8, labels: { 'karpenter.sh/nodepool': 'default' } }));
    expect(canGrow()).toBe(false);
  });

  test('says how each of its groups is known', () => {
    const world = tiers('a', 'b', 'c', 'd', 'e');
    world.put(node({ name: 'one-0', labels: { tier: 'a' } }), node({ name: 'own', labels: { tier: 'e' } }));
    world.put(flavor({ name: 'c', nodeLabels: { tier: 'c' }, annotations: { [NODE_GROUPS]: 'thr*,typo' } }));
    world.groups([{ name: 'one', max: 2, target: 1 }, ...['b', 'three', 'four'].map((name) => ({ name, max: 2 }))]);
    const known = rooms(world, 'a', 'b', 'c', 'd', 'e').map(({ headroom: { sources, unknownGroups } }) => [
      ...sources.map(({ name, knownBy }) => `${name} ${knownBy}`),
      ...unknownGroups,
    ]);
    expect(known).toEqual([
      ['one nodes', 'b nothing', 'four nothing'],
      ['b naming', 'four nothing'],
      ['three annotation', 'typo'],
      ['b nothing', 'four guess'],
      ['b nothing', 'four nothing'],
    ]);
  });

  test('has no headroom without an autoscaler, or once its status is too old', () => {
    const world = grouped(1, { max: 2 }).wait(601);
    expect(viewOf(coreOf(world), world.now).autoscalerStatus()).toEqual({ state: 'stale', ageSeconds: 601 });
    expect([rooms(world)[0].headroom, rooms(new AutoscaledWorld())[0].headroom]).toEqual([undefined, undefined]);
    expect(viewOf(world.deleteStatus().core, world.now).autoscalerStatus()).toBeUndefined();
  });

  test('is read without changing the core, or spending its work', () => {
    const world = grouped(1, { max: 6 }).submit('w', { pods: 4, gpu: 8 });
    const state = () => [structuredClone(world.core.snapshot()), world.core.work, world.unreconciled];
    const before = state();
    expect(viewOf(world.core, world.now).flavors()[0].headroom.sources[0].resources[0].booked).toBe('3');
    expect(state()).toEqual(before);
  });
});

describe('explain', () => {
  test('a job that waits at a group that is full', () => {
    const world = grouped(2, { max: 2 }).submit('first', { gpu: 8 }).submit('w', GANG);
    expect(explained(world, 'w')).toMatchInlineSnapshot(`
      "workload/w waits for room on the nodes, or for new ones
        Queue     place 1 of 1 in ClusterQueue main
        Headroom  default-flavor: no new node can take it: node group gpu: it is at its maximum of 2 nodes
                    node group gpu can add nothing (known by its nodes; status 2s old)
        Nodes     default-flavor: 0/2 nodes fit pod set "main": 2 NodeResourcesFit (insufficient example.com/gpu); there is room for only 1 of its 2 pods
        Help      Have the maximum of node group gpu raised
                  It could start now if you ask for at most 1 pod
      "
    `);
  });

  test('a job that has started on headroom, and one that waits as that is booked', () => {
    const world = grouped(1, { max: 4 }).submit('first', { pods: 3, gpu: 8 }).submit('w', { pods: 3, gpu: 8 });
    expect(explained(world, 'first') + explained(world, 'w')).toMatchInlineSnapshot(`
      "workload/first is admitted, and waits for new nodes
        Queue     ClusterQueue main
        Pods      3 pods of flavor default-flavor on gpu-0
        Headroom  default-flavor: 2 pods of pod set "main" need new nodes
                    node group gpu can add 3 nodes with 24 example.com/gpu; 2 nodes with 16 example.com/gpu booked (known by its nodes; status 2s old)
        Note      Admitted 1s ago
      workload/w waits for new nodes
        Queue     place 1 of 1 in ClusterQueue main
        Headroom  default-flavor: new nodes can take at most 1 of its 3 pods: node group gpu: it has or awaits 1 of at most 4 nodes, and other jobs count on nodes that can still come
                    node group gpu can add 3 nodes with 24 example.com/gpu; 2 nodes with 16 example.com/gpu booked (known by its nodes; status 2s old)
        Nodes     default-flavor: 0/1 nodes fit pod set "main": 1 NodeResourcesFit (insufficient example.com/gpu); there is room for only 1 of the other 2 pods
        Help      Have the maximum of node group gpu raised
                  It could start now if you ask for at most 1 pod
      "
    `);
    expect(told(world, 'first')).toMatchObject({
      outlook: 'Admitted',
      summary: 'is admitted, and counts on new nodes',
    });
    expect(explainerOf(world).explain('w').nodes[0].outages).toBeUndefined();
  });

  test('drafts book headroom one after the other', () => {
    const { submit } = explainerOf(grouped(1, { max: 3 }));
    const drafts = [submit('a', GANG), submit('b', GANG), submit('c', { pods: 4, gpu: 8 })];
    expect(drafts.map(({ outlook }) => outlook)).toEqual(['Starts', 'Waits', 'Never']);
    expect(shown(...drafts)).toMatchInlineSnapshot(`
      "workload/a would start now, and then wait for new nodes
        Queue     ClusterQueue main
        Pods      2 pods of flavor default-flavor on gpu-0
        Headroom  default-flavor: 1 pod of pod set "main" needs a new node
                    node group gpu can add 2 nodes with 16 example.com/gpu; 1 node with 8 example.com/gpu booked (known by its nodes; status 1s old)

      workload/b would wait for room on the nodes, or for new ones
        Queue     place 1 of 1 in ClusterQueue main
        Headroom  default-flavor: new nodes can take at most 1 of its 2 pods: node group gpu: it has or awaits 1 of at most 3 nodes, and other jobs count on nodes that can still come
                    node group gpu can add 2 nodes with 16 example.com/gpu; 1 node with 8 example.com/gpu booked (known by its nodes; status 1s old)
        Nodes     default-flavor: 0/1 nodes fit pod set "main": 1 NodeResourcesFit (insufficient example.com/gpu)
        Nearest   gpu-0 has 0 of the 8 example.com/gpu that a pod needs; it runs workload/a
        Help      There is enough for it once workload/a ends
                  Have the maximum of node group gpu raised
                  It could start now if you ask for at most 1 pod, or 4 example.com/gpu a pod

      workload/c cannot start: the nodes could never hold all its pods, even with all that can be added
        Headroom  default-flavor: new nodes can take at most 1 of its 4 pods: node group gpu: it has or awaits 1 of at most 3 nodes, and other jobs count on nodes that can still come
                    node group gpu can add 2 nodes with 16 example.com/gpu; 1 node with 8 example.com/gpu booked (known by its nodes; status 1s old)
        Nodes     default-flavor: 0/1 nodes fit pod set "main": 1 NodeResourcesFit (insufficient example.com/gpu); there is room for only 1 of the other 2 pods; waiting for other pods to leave cannot help
        Help      Have the maximum of node group gpu raised
                  It could run if you ask for at most 3 pods
      "
    `);
  });

  test('a draft that would be the first of a NodePool', () => {
    const world = new AutoscaledWorld().put(nodePool({ limits: { cpu: '100', [GPU]: '32' } })).queue({ gpu: 100 });
    expect(shown(explainerOf(world).submit('w', GANG))).toContain(
      `NodePool default can add 100 cpu and 32 ${GPU}; 16 ${GPU} booked (known by its requirements)`,
    );
  });

  test('a job for which the autoscaler has no such node is hopeless, as its status says', () => {
    const world = grouped(0, { max: 2 }).submit('w', { gpu: 1, nodeSelector: { odd: 'yes' } });
    world.event('w', 'NotTriggerScaleUp', "1 node(s) didn't match Pod's node affinity").wait(21);
    expect([told(world, 'w').outlook, explainerOf(world).explain('w').outlook]).toEqual(['Never', 'Never']);
    expect(explained(world, 'w')).toMatchInlineSnapshot(`
      "workload/w cannot start: it fits no node
        Headroom  default-flavor: no new node can take it: node group gpu: it added no nodes for such pods (1 node(s) didn't match Pod's node affinity), so it is avoided until 2030-01-01T00:01:22Z
                    node group gpu can add 2 nodes; avoided for now (the flavor takes any node; status 22s old)
        Nodes     default-flavor: 0/0 nodes fit pod set "main"; the cluster has no nodes
        Help      Check the pods' size, selectors and tolerations against node group gpu
      "
    `);
  });

  test('a job that waits to try a group which nothing ties to its flavor', () => {
    const world = tiers('a').put(node({ name: 'own', gpu: 8, labels: { tier: 'a' } }));
    world.groups([{ name: 'spare', max: 4 }]).submit('w', GANG);
    expect(explained(world, 'w')).toMatchInlineSnapshot(`
      "workload/w waits for new nodes
        Queue     place 1 of 1 in ClusterQueue main
        Headroom  a: no new node can take it: node group spare: it has or awaits 0 of at most 4 nodes, and it has no nodes, and nothing ties it to the flavor, as berth.dev/node-groups could, so it is only tried after a while
                    node group spare can add 4 nodes (a long shot, as nothing ties it to the flavor; status 1s old)
        Nodes     a: 0/1 nodes fit pod set "main": 1 NodeResourcesFit (insufficient example.com/gpu); there is room for only 1 of its 2 pods
        Help      Once it has waited for 1m, it may try node group spare
                  Have the groups of flavor a listed in its annotation berth.dev/node-groups, so that no job waits to find out
                  It could start now if you ask for at most 1 pod
      "
    `);
  });

  test("a job that is refused, and then requeued, has the autoscaler's reason", () => {
    const world = tiers('spot').groups([{ name: 'spot', max: 9 }]);
    world.submit('w', GANG).event('w', 'NotTriggerScaleUp', NO_STOCK);
    expect(shown(explainerOf(world, accessOf(), ['AutoscalerEvent']).explain('w'))).toMatchInlineSnapshot(`
      "workload/w was refused the new nodes that it needs
        Queue  ClusterQueue main
        Pods   2 pods of flavor spot
        Note   The job gets no new nodes, and is requeued unless it gets other room within 20s: no node is coming for pod set "main": node group spot added none: pod didn't trigger scale-up: 1 in backoff after failed scale-up
               That began 1s ago
      "
    `);
    expect(explained(world.wait(21), 'w')).toMatchInlineSnapshot(`
      "workload/w waits for new nodes
        Queue     place 1 of 1 in ClusterQueue main
        Headroom  spot: no new node can take it: node group spot: it added no nodes for such pods (pod didn't trigger scale-up: 1 in backoff after failed scale-up), so it is avoided until 2030-01-01T00:01:22Z
                    node group spot can add 9 nodes; avoided for now (known by its name; status 22s old)
        Nodes     spot: 0/0 nodes fit pod set "main"
        Help      Wait for 1m: then one job tries node group spot again
      "
    `);
  });

  test('a stock-out that a status tells of holds for like jobs, and no longer than it says', () => {
    const world = outOfStock(tiers('spot').groups([{ name: 'spot', max: 9 }]));
    const { submit } = explainerOf(world);
    expect([submit('like', { gpu: 1 }).outlook, submit('plain', { cpu: 0 }).outlook]).toEqual(['Waits', 'Starts']);
    expect(rooms(world, 'spot')[0].headroom.sources[0].avoided).toMatchObject({ why: NO_STOCK, isPassing: true });
    world.now += 61_000;
    expect(explainerOf(world).explain('w').outlook).toBe('Starts');
  });

  test('a job waits while another probes, and while more sources are avoided than its status names', () => {
    const probed = outOfStock(tiers('spot').groups([{ name: 'spot', max: 9 }])).submit('next', GANG);
    expect(probed.wait(60).running).toEqual(['w']);
    expect(explained(probed, 'next')).toMatch(/waits for new nodes.*another job is trying it again/s);
    const many = outOfStock(tiers('spot').groups(['a', 'b', 'c', 'd'].map((name) => ({ name, max: 9 }))));
    expect(explained(many, 'w')).toMatch(/^workload\/w waits.*avoided until/s);
  });

  test.each([
    ['full', () => grouped(2, { max: 2 }).submit('first', { gpu: 8 }).submit('w', GANG), /at its maximum/],
    ['booked', () => grouped(0, { max: 2 }).submit('first', GANG).submit('w', GANG), /other jobs count on/],
    ['avoided', () => outOfStock(grouped(0, { max: 2 })), /1 in backoff.*avoided until 2030/],
  ])('one who may not see the autoscalers is told that a job waits at a group that is %s', (_, make, why) => {
    const world = make();
    const expected = { outlook: 'Waits', summary: 'waits for room on the nodes, or for new ones' };
    const explanation = explainerOf(world, accessOf({ autoscalers: false }), ['AutoscalerStatus']).explain('w');
    expect([explanation, told(world, 'w')]).toMatchObject([expected, expected]);
    expect(shown(explanation)).toMatch(why);
  });
});

import { expect, test } from 'vitest';
import { roomLines } from '../../../src/cli/views/nodes.ts';
import { treeLines } from '../../../src/cli/views/queues.ts';
import { viewOf } from '../../../src/reports/view/index.ts';
import {
  admissionCheck,
  clusterQueue,
  flavor,
  KUEUE,
  localQueue,
  node,
  pod,
  workload,
} from '../../harness/builders.ts';
import { World } from '../../model/world.ts';
import { coreOf, textOf, treeOf } from './reading.ts';

const cohort = (name, parentName) => ({ apiVersion: KUEUE, kind: 'Cohort', metadata: { name }, spec: { parentName } });

function campus() {
  const world = new World().nodes(2, { gpu: 8 }).put(cohort('campus'), cohort('lab', 'campus'));
  world.queue({ name: 'vision', gpu: 4, cohort: 'lab' }).queue({ name: 'speech', gpu: 4, cohort: 'lab' });
  world.put(
    clusterQueue({ name: 'physics', gpu: 4, cohort: 'campus' }),
    localQueue({ name: 'physics', namespace: 'far' }),
  );
  world.submit('train', { queue: 'vision', pods: 2, gpu: 5 }).submit('sweep', { queue: 'speech', gpu: 3 });
  return world.submit('urgent', { queue: 'speech', gpu: 13, priority: 1 }).submit('lost', { queue: 'typo' }).wait(60);
}

function tree(world, namespace) {
  return textOf(treeLines(treeOf(world, namespace), { here: 'default', now: world.now, maxWaiters: 5 }));
}

test('the tree sums its cohorts, and shows borrowing, the waiting jobs and queues that are not there', () => {
  expect(tree(campus())).toMatchInlineSnapshot(`
    "Cohort campus: 1 admitted, 2 waiting
    │  default-flavor  example.com/gpu  █████████████████░░░  10/12
    ├─ Cohort lab: 1 admitted, 2 waiting
    │  │  default-flavor  example.com/gpu  ████████████████████  10/8  borrows 2
    │  ├─ ClusterQueue speech: 0 admitted, 2 waiting
    │  │     default-flavor  example.com/gpu  ░░░░░░░░░░░░░░░░░░░░  0/4
    │  │     1. workload/sweep   1m2s  waits for quota
    │  │     -  workload/urgent  1m1s  cannot start: it fits no node
    │  └─ ClusterQueue vision: 1 admitted, 0 waiting
    │        default-flavor  example.com/gpu  ████████████████████  10/4  borrows 6
    └─ ClusterQueue physics: 0 admitted, 0 waiting
          default-flavor  example.com/gpu  ░░░░░░░░░░░░░░░░░░░░  0/4

    LocalQueue typo in default: 0 admitted, 1 waiting
       LocalQueue typo doesn't exist
       -  workload/lost  1m  cannot start: LocalQueue typo doesn't exist
    "
  `);
});

test("a namespace sees its own branches, under the whole cohort's totals", () => {
  const text = tree(campus(), 'far');
  expect(text).toMatch(/^Cohort campus: 1 admitted, 2 waiting.*10\/12.*ClusterQueue physics/s);
  expect(text).not.toMatch(/lab|sweep|typo/);
});

test('a job that waits for its check counts as waiting', () => {
  const spec = { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } };
  const world = new World().nodes(1, {}).put(admissionCheck('budget')).queue({ cpu: 1, cohort: 'lab', spec });
  expect(tree(world.submit('mine', { cpu: 1 }))).toMatch(
    /^Cohort lab: 0 admitted, 1 waiting.*main: 0 admitted, 1 waiting.*budget/s,
  );
});

test('cohorts in a cycle are still shown, with the reason', () => {
  const world = new World().put(cohort('a', 'b'), cohort('b', 'a')).queue({ cpu: 1, cohort: 'a' });
  expect(tree(world)).toMatch(/ClusterQueue main.*cycle/s);
});

test("a flavor's room leaves out unusable nodes and promised room, and its largest pod is one node's", () => {
  const gpus = flavor({ nodeLabels: { pool: 'gpu' } });
  const labels = { pool: 'gpu' };
  const world = new World().put(gpus, node({ name: 'cpus' })).queue({ gpu: 32 });
  world.put(...['a', 'b', 'c'].map((name) => node({ name, gpu: 8, labels })));
  world.put(node({ name: 'sick', gpu: 8, labels, unschedulable: true }));
  world.put(pod({ name: 'hog', node: 'a', cpu: 8 }), pod({ name: 'notebook', node: 'b', gpu: 3, memory: '2Gi' }));
  world.put(workload({ gpu: 7 })).decide();
  world.reconcile('default/workload');
  expect(world.podsOf('workload')).toEqual([]);
  expect(
    textOf(roomLines(viewOf(coreOf(world), world.now).flavors(), true, 'default', world.now)),
  ).toMatchInlineSnapshot(`
    "Flavor default-flavor: 3 usable nodes (sick is cordoned)
      example.com/gpu  ████████░░░░░░░░░░░░  14 of 24 free
      cpu              ███████░░░░░░░░░░░░░  16 of 24 free
      memory           █░░░░░░░░░░░░░░░░░░░  94Gi of 96Gi free
      Largest pod now   8 example.com/gpu, 8 cpu, 32Gi memory, on c
      On an empty node  8 example.com/gpu, 8 cpu, 32Gi memory

      NODE  example.com/gpu FREE  cpu FREE  memory FREE
      a     1/8                   0/8       32Gi/32Gi
      b     5/8                   8/8       30Gi/32Gi
      c     8/8                   8/8       32Gi/32Gi
      sick  8/8                   8/8       32Gi/32Gi    is cordoned
    "
  `);
});

import { describe, expect, test } from 'vitest';
import { evictionsOf } from '../../../src/reports/status/evictions.ts';
import { summaryOf } from '../../../src/reports/status/summary.ts';
import { flavor, localQueue, node, pod, workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';
import { accessOf, explainerOf, shown, treeOf } from './reading.ts';

const TENANT = [
  accessOf({ nodes: false, queues: false, workloads: false }),
  ['Node', 'Pod', 'ClusterQueue', 'ResourceFlavor'],
];
const withStatus = (...conditions) => ({ ...workload(), status: { conditions } });
const pending = (message) => ({ type: 'QuotaReserved', status: 'False', reason: 'Pending', message });

describe.for(['plain', 'preemptible', 'topology', 'unused', 'quota', 'more'])('a flavor named %s', (name) => {
  const beyond = `insufficient quota for cpu in flavor ${name}, previously considered podsets requests (0) + current podset request (9) > maximum capacity (8)`;
  const busy = `insufficient unused quota for cpu in flavor ${name}, 1 more needed`;
  const ofSet = (set, ...causes) => `couldn't assign flavors to pod set ${set}: ${causes.join(', ')}`;

  test.for([
    [ofSet(name, beyond), 'Never'],
    [
      ofSet(
        'main',
        `flavor a doesn't match node affinity`,
        `untolerated taint {${name} true NoSchedule <nil>} in flavor ${name}`,
      ),
      'Never',
    ],
    [`${ofSet('a', busy)}; ${ofSet('b', beyond)}`, 'Never'],
    [ofSet('main', beyond, busy), 'Waits'],
    [ofSet('main', beyond, `flavor ${name} not found`), 'Waits'],
    [ofSet('main', beyond, `topology "${name}" doesn't allow to fit any of 1 pod(s)`), 'Waits'],
  ])("leaves the meaning of Kueue's %s", ([message, outlook]) => {
    expect(summaryOf(withStatus(pending(message)), 0).outlook).toBe(outlook);
  });

  test("leaves the meaning of Berth's wait for room", () => {
    const world = new World()
      .nodes(1, { gpu: 8 })
      .put(flavor({ name }), pod({ name: 'notebook', node: 'node-0', gpu: 4 }));
    world.queue({ flavors: [{ name, gpu: 8 }] }).submit('mine', { gpu: 8 });
    expect(summaryOf(world.workload('mine'), world.now).summary).toBe('waits for room on the nodes');
  });
});

describe.for([
  ['BestEffortFIFO', { mine: 1, last: 2 }],
  ['StrictFIFO', { greedy: 1, mine: 2, last: 3 }],
])('in a %s queue', ([strategy, expected]) => {
  test('explain and queues give one place, to an admin and to a tenant', () => {
    const world = new World().nodes(2, { gpu: 8 }).queue({ gpu: 12, strategy }).submit('runs', { pods: 2, gpu: 6 });
    const annotations = { 'kueue.x-k8s.io/admission-gated-by': 'example.com/gate' };
    const jobs = {
      large: { gpu: 9 },
      gated: { gpu: 1, annotations },
      greedy: { pods: 13, gpu: 1 },
      mine: { gpu: 1 },
      last: { gpu: 2 },
    };
    for (const [name, options] of Object.entries(jobs)) world.submit(name, options);
    for (const [access, hidden] of [[accessOf(), []], TENANT]) {
      const { explain } = explainerOf(world, access, hidden);
      const [{ waiting }] = treeOf(world, undefined, access, hidden);
      expect(Object.fromEntries(Object.keys(jobs).map((name) => [name, explain(name).place?.position]))).toEqual(
        expected,
      );
      expect(Object.fromEntries(waiting.map(({ job, place }) => [job.name, place]))).toEqual(expected);
      expect(waiting).toHaveLength(5);
    }
  });
});

test("a namespace's part of the tree keeps the places of the whole queue", () => {
  const world = new World()
    .nodes(1, { gpu: 8 })
    .queue({ gpu: 8 })
    .put(localQueue({ namespace: 'far' }));
  world.submit('runs', { gpu: 8 }).submit('first', { gpu: 1, namespace: 'far' }).submit('mine', { gpu: 1 });
  const [{ waiting }] = treeOf(world, 'default');
  expect(waiting).toMatchObject([{ job: { name: 'mine' }, place: 2 }]);
});

test('a selector that other nodes fail is not blamed for a job that is too large', () => {
  const world = new World().nodes(2, { gpu: 8, labels: { pool: 'a' } }).put(node({ name: 'other', gpu: 8 }));
  world
    .put(flavor({ nodeLabels: { pool: 'a' } }))
    .queue({ gpu: 99 })
    .submit('mine', { pods: 3, gpu: 8 });
  const text = shown(explainerOf(world).explain('mine'));
  expect(text).toContain('the nodes could never hold all its pods');
  expect(text).not.toMatch(/label|selector/);
});

test('a cordon is not blamed for a job that is larger than the node', () => {
  const world = new World().nodes(1, { gpu: 8, unschedulable: true }).queue({ gpu: 99 }).submit('mine', { gpu: 9 });
  const text = shown(explainerOf(world).explain('mine'));
  expect(text).toMatch(/fits no node.*node-0 has 8 of the 9/s);
  expect(text).not.toContain('cordon');
});

test('assumed settings are not held against a job that the controller lets wait', () => {
  const world = new World({ config: 'resources: {excludeResourcePrefixes: [memory]}' })
    .nodes(1, { gpu: 8 })
    .queue({ gpu: 4 });
  world.submit('runs', { gpu: 4 }).submit('mine', { gpu: 1, memory: '1Gi' });
  world.options.config = '';
  expect(explainerOf(world, accessOf({ assumesSettings: true })).explain('mine').summary).toBe('waits for quota');
});

describe('a ResourceQuota', () => {
  const limited = (queue = {}) =>
    new World()
      .nodes(1, { gpu: 8 })
      .queue({ gpu: 8, ...queue })
      .put({
        apiVersion: 'v1',
        kind: 'ResourceQuota',
        metadata: { name: 'team', namespace: 'default' },
        spec: { hard: { pods: '3' } },
      });

  test('is named beside what else a job lacks, and the advice allows for it', () => {
    const world = limited().submit('runs', { pods: 2, gpu: 1 }).submit('mine', { pods: 2, gpu: 1 });
    const { explain, submit } = explainerOf(world);
    expect(explain('mine')).toMatchObject({
      summary: 'waits for ResourceQuota team',
      details: ['ResourceQuota team has 1 of pods left, and the pods need 2'],
      remedies: ['It could start now if you ask for at most 1 pod'],
    });
    expect(submit('wide', { pods: 2, gpu: 4 }).summary).toBe(
      'would wait for ResourceQuota team, for quota and for room on the nodes',
    );
    expect(submit('many', { pods: 4, gpu: 1 }).summary).toBe('cannot start: ResourceQuota team would refuse its pods');
  });

  test("is given back by the victims of a file's earlier job", () => {
    const world = limited({ preemption: { withinClusterQueue: 'LowerPriority' } }).submit('low', { pods: 2, gpu: 4 });
    const { submit } = explainerOf(world);
    const outlooks = [{ pods: 2, gpu: 3 }, { gpu: 1 }].map(
      (it, i) => submit(`new${i}`, { ...it, priority: 1 }).outlook,
    );
    expect(outlooks).toEqual(['Preempts', 'Starts']);
  });
});

describe('a past preemption', () => {
  test('has its time, its preemptor and its reason, before and after the job starts again', () => {
    const world = new World()
      .nodes(1, { gpu: 8 })
      .queue({ gpu: 8, preemption: { withinClusterQueue: 'LowerPriority' } });
    world.submit('mine', { gpu: 8 });
    for (const [index, name] of ['urgent', 'again'].entries()) {
      world.wait(100).submit(name, { gpu: 8, priority: 1 });
      const { lastTransitionTime: at } = world
        .workload('mine')
        .status.conditions.find(({ type }) => type === 'Evicted');
      const preemptor = world.workload(name);
      const past = () => evictionsOf(world.workload('mine'), new Map([[preemptor.metadata.uid, preemptor]]));
      const expected = [
        {
          kind: 'Preempted',
          at,
          by: { name },
          clusterQueue: 'main',
          why: 'prioritization in the ClusterQueue',
          count: index + 1,
        },
      ];
      expect(past()).toMatchObject(expected);
      world.wait(100).finish(name);
      expect(world.running).toEqual(['mine']);
      expect(past()).toMatchObject(expected);
    }
  });

  test('whose time was not kept, and whose preemptor is gone, says no more than is known', () => {
    const past = (type, message) => ({
      type,
      status: 'False',
      lastTransitionTime: '2026-01-02T00:00:00Z',
      message: `Previously: ${message}`,
    });
    const message =
      'Preempted to accommodate a workload (UID: a, JobUID: b) due to Fair Sharing within the cohort; preemptor path: /lab/speech; preemptee path: /lab/main';
    const evictions = evictionsOf(
      withStatus(past('Preempted', message), past('Evicted', 'Exceeded the PodsReady timeout')),
      new Map(),
    );
    const job = { kind: 'Job', namespace: 'default', name: 'mine' };
    expect(shown({ job, outlook: 'Admitted', summary: 'is running', evictions })).toBe(`job/mine is running
  Earlier  Preempted before 2026-01-02T00:00:00Z by a job of ClusterQueue speech, due to Fair Sharing within the cohort
           Evicted before 2026-01-02T00:00:00Z: Exceeded the PodsReady timeout
`);
  });
});

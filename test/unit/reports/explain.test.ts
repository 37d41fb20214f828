import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { summaryOf } from '../../../src/reports/status/summary.ts';
import {
  admissionCheck,
  flavor,
  localQueue,
  node,
  nodePool,
  pod,
  priorityClass,
  workload,
} from '../../harness/builders.ts';
import { World } from '../../model/world.ts';
import { accessOf, explainerOf, shown } from './reading.ts';

const PREEMPTS = { withinClusterQueue: 'LowerPriority', reclaimWithinCohort: 'Any' };
const gpus = (queue, options) => new World(options).nodes(2, { gpu: 8 }).queue({ gpu: 16, ...queue });
const names = (items = []) => items.map(({ job }) => job.name).sort();

describe('a job that waits', () => {
  test('for quota: its place, who holds the quota, and what would help', () => {
    const world = gpus({ gpu: 8, preemption: PREEMPTS }).put(priorityClass('high', 10));
    world.submit('big', { gpu: 5 }).submit('small', { gpu: 1 });
    world.submit('first', { gpu: 8 }).submit('mine', { pods: 2, gpu: 2 });
    expect(shown(explainerOf(world).explain('mine'))).toMatchInlineSnapshot(`
      "workload/mine waits for quota
        Queue  place 2 of 2 in ClusterQueue main, behind workload/first
        Quota  default-flavor: needs 4 example.com/gpu, with 2 of 8 free; held by workload/big (5) and workload/small (1)
        Help   There is enough for it once workload/big ends
               It could start now if you ask for at most 1 pod, or 1 example.com/gpu a pod
               or if you give it the priority class high, which preempts workload/big
      "
    `);
  });

  test('for nodes: the predicates, the nearest miss, and the foreign pod in the way', () => {
    const world = gpus().put(node({ name: 'sick', gpu: 8, unschedulable: true }));
    world.put(pod({ name: 'notebook', node: 'node-0', gpu: 3 }), pod({ name: 'other', node: 'node-1', gpu: 6 }));
    expect(shown(explainerOf(world.submit('mine', { gpu: 6 })).explain('mine'))).toMatchInlineSnapshot(`
      "workload/mine waits for room on the nodes
        Queue    place 1 of 1 in ClusterQueue main
        Nodes    default-flavor: 0/3 nodes fit pod set "main": 2 NodeResourcesFit (insufficient example.com/gpu), 1 NodeUnschedulable
        Nearest  node-0 has 5 of the 6 example.com/gpu that a pod needs; it runs pod/notebook
        Help     There is enough for it once pod/notebook ends
                 It could start now if you ask for at most 5 example.com/gpu a pod
      "
    `);
  });

  test('names borrowers as holders, and a queue that has room', () => {
    const world = gpus({ gpu: 4, cohort: 'lab' }).queue({ name: 'other', gpu: 4, cohort: 'lab' });
    world.queue({ name: 'spare', gpu: 4 }).submit('greedy', { queue: 'other', gpu: 8 }).submit('mine', { gpu: 4 });
    const { quota, remedies } = explainerOf(world).explain('mine');
    expect(quota).toMatchObject([{ needs: '4', free: '0', most: '8', holders: [{ amount: '8', borrows: true }] }]);
    expect(remedies).toContain('It could start now if you submit it to LocalQueue spare');
  });

  test('behind a StrictFIFO head is told so, and is not told to shrink', () => {
    const world = gpus({ gpu: 8, strategy: 'StrictFIFO' }).submit('runs', { gpu: 4 });
    world.submit('head', { gpu: 8 }).submit('mine', { gpu: 1 }).submit('large', { gpu: 6 });
    expect(shown(explainerOf(world).explain('mine'))).toContain('nothing starts before workload/head');
    expect(explainerOf(world).explain('large').remedies).toEqual([]);
  });

  test('behind a StrictFIFO head that can never start is told to have it removed', () => {
    const world = gpus({ gpu: 4, strategy: 'StrictFIFO' }).submit('head', { gpu: 5 }).submit('mine', { gpu: 1 });
    expect(explainerOf(world).explain('mine')).toMatchObject({
      place: { position: 2 },
      remedies: ['Have workload/head deleted or changed: it cannot start as it is'],
    });
  });

  test('is not behind jobs that can never start and block nobody', () => {
    const world = gpus({ gpu: 4 }).submit('runs', { gpu: 4 }).submit('huge', { gpu: 5 }).submit('mine', { gpu: 1 });
    expect(explainerOf(world).explain('mine').place).toMatchObject({ position: 1, of: 1 });
  });

  test('is told to tolerate a taint only if that is enough', () => {
    const taints = [{ key: 'spot', effect: 'NoSchedule' }];
    const flavors = ['default-flavor', 'spot'].map((name) => ({ name, gpu: 4 }));
    const byFlavor = gpus({ flavors }).put(flavor({ name: 'spot', nodeTaints: taints }));
    const byNode = new World().nodes(1, { gpu: 8, taints }).queue({ gpu: 99 });
    const help = (world, gpu) => explainerOf(world).submit('mine', { gpu }).remedies.join();
    expect(help(byFlavor.submit('runs', { gpu: 4 }), 4)).toContain(
      'start now if you tolerate the taint spot:NoSchedule',
    );
    expect([help(byNode, 8), help(byNode, 9)]).toEqual(['It could run if you tolerate the taint spot:NoSchedule', '']);
  });

  test('for a node that is not ready is not hopeless, unless it would be too small anyway', () => {
    const taints = [{ key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' }];
    const { submit } = explainerOf(new World().nodes(1, { gpu: 8, taints }).queue({ gpu: 99 }));
    expect(submit('mine', { gpu: 8 })).toMatchObject({
      outlook: 'Waits',
      summary: 'would wait for node node-0 to recover',
    });
    expect(submit('large', { gpu: 9 }).outlook).toBe('Never');
  });

  test('for a stopped queue is not hopeless', () => {
    const world = gpus({ spec: { stopPolicy: 'Hold' } }).submit('mine', { gpu: 1 });
    expect(explainerOf(world).explain('mine')).toMatchObject({
      outlook: 'Waits',
      summary: 'waits for ClusterQueue main, which is inactive',
    });
  });
});

describe('a hopeless wait', () => {
  const tainted = { name: 'default-flavor', nodeTaints: [{ key: 'spot', effect: 'NoSchedule' }] };
  const CASES = {
    'no such queue': [{ queue: 'typo' }, /LocalQueue typo doesn't exist.*which has main/s],
    'no such ClusterQueue': [
      { queue: 'stray' },
      /ClusterQueue gone doesn't exist/,
      localQueue({ name: 'stray', clusterQueue: 'gone' }),
    ],
    'more than the quota': [{ pods: 2, gpu: 7 }, /could ever grant.*at most 1 pod, or 6 example.com\/gpu a pod/s],
    'larger than a node': [{ gpu: 9 }, /fits no node.*has 8 of the 9/s],
    'more pods than the nodes hold': [
      { pods: 2, gpu: 6, nodeSelector: { 'kubernetes.io/hostname': 'node-0' } },
      /never hold all its pods/,
    ],
    'a selector that nothing matches': [{ gpu: 1, nodeSelector: { zone: 'b' } }, /lacks the label zone=b/],
    'a resource without quota': [{ cpu: 1 }, /cpu unavailable/],
    'a taint of the flavor': [{ gpu: 1 }, /no flavor of ClusterQueue main suits it/, flavor(tainted)],
    'a later pod set that fits no node': [{ podSets: [{ gpu: 1 }, { gpu: 9 }] }, /fits no node/],
  };

  describe.for(['BestEffortFIFO', 'StrictFIFO'])('in a full %s queue', (strategy) => {
    test.for(Object.entries(CASES))(
      '%s: the status and the explanation both say so',
      ([, [options, text, ...more]]) => {
        const world = gpus({ gpu: 12, strategy }).submit('fills', { pods: 2, gpu: 6 });
        world.submit('head', { gpu: 1, tolerations: [{ operator: 'Exists' }] });
        world.put(...more).submit('mine', options);
        const explanation = explainerOf(world).explain('mine');
        expect(shown(explanation)).toMatch(text);
        expect([explanation.outlook, summaryOf(world.workload('mine'), world.now).outlook]).toEqual(['Never', 'Never']);
        expect(summaryOf(world.workload('head'), world.now).outlook).toBe('Waits');
      },
    );
  });

  test('is none while one flavor is only busy, or can grow', () => {
    const flavors = [
      { name: 'small', gpu: 2 },
      { name: 'large', gpu: 8 },
    ];
    const world = gpus({ flavors }).put(flavor({ name: 'small' }), flavor({ name: 'large' }));
    world.submit('fills', { gpu: 8 }).submit('mine', { gpu: 4 });
    expect(summaryOf(world.workload('mine'), world.now).outlook).toBe('Waits');
    expect(explainerOf(world).explain('mine').outlook).toBe('Waits');
    world
      .put(flavor({ name: 'large', annotations: { 'berth.dev/elastic': 'true' } }))
      .finish('fills')
      .finish('mine');
    expect(explainerOf(world.remove('Node', 'node-0').remove('Node', 'node-1')).submit('new', { gpu: 4 }).outlook).toBe(
      'Starts',
    );
  });

  test('includes a job that was admitted on quota alone', () => {
    const world = gpus({}, { fit: 'advise' })
      .put(workload({ name: 'mine', gpu: 9 }))
      .decide();
    world.reconcile('default/mine');
    expect(explainerOf(world).explain('mine')).toMatchObject({
      outlook: 'Never',
      summary: 'is admitted, but fits no node',
    });
  });
});

describe('before submitting', () => {
  test('each job finds those before it started', () => {
    const world = gpus({ preemption: PREEMPTS }).submit('low', { gpu: 8 }).submit('mid', { gpu: 8, priority: 5 });
    const { submit } = explainerOf(world);
    const answers = [1, 2, 3].map((priority) => submit(`p${priority}`, { gpu: 8, priority }));
    expect(answers.map(({ victims }) => names(victims))).toEqual([['low'], ['p1'], ['p2']]);
  });

  test('checks, borrowing and a partial admission are told', () => {
    const spec = { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } };
    const world = gpus({ gpu: 4, cohort: 'lab', spec }).queue({ name: 'other', gpu: 4, cohort: 'lab' });
    const answer = explainerOf(world.put(admissionCheck('budget'))).submit('mine', { pods: 6, minCount: 1, gpu: 2 });
    expect(shown(answer)).toMatchInlineSnapshot(`
      "workload/mine would get quota now, and then wait for AdmissionCheck budget
        Queue  ClusterQueue main
        Pods   4 pods of flavor default-flavor on node-0
        Note   It would get 4 of its 6 pods
               It would borrow from its cohort
      "
    `);
  });

  const request = fc.record({
    queue: fc.constantFrom('a', 'b'),
    pods: fc.integer({ min: 1, max: 4 }),
    gpu: fc.integer({ min: 1, max: 9 }),
    priority: fc.integer({ min: 0, max: 2 }),
  });
  const worldOf = (quota, earlier) => {
    const world = new World().nodes(3, { gpu: 8 });
    for (const name of ['a', 'b']) world.queue({ name, gpu: quota, cohort: 'lab', preemption: PREEMPTS });
    for (const [index, options] of earlier.entries()) world.submit(`w${index}`, options);
    return world;
  };

  test('the answer is what the controller then does, and each smaller size that it offers starts', async () => {
    const seen = new Set();
    const agrees = (quota, earlier, mine) => {
      const world = worldOf(quota, earlier);
      const { outlook, victims, remedies = [] } = explainerOf(world).submit('mine', mine);
      const before = world.decisions.length;
      world.submit('mine', mine);
      const first = world.decisions.slice(before).find(({ workload }) => workload === 'default/mine');
      const waits = summaryOf(world.workload('mine'), world.now).outlook;
      expect(outlook).toBe({ admitted: 'Starts', preempts: 'Preempts' }[first?.kind] ?? waits);
      expect(names(victims)).toEqual((first?.victims ?? []).map((key) => key.split('/')[1]).sort());
      seen.add(outlook);
      const offer = remedies.find((remedy) => remedy.includes('at most')) ?? '';
      for (const [, amount, unit] of offer.matchAll(/(\d+) (pod|example)/g)) {
        const smaller = { ...mine, [unit === 'pod' ? 'pods' : 'gpu']: Number(amount) };
        expect(worldOf(quota, outlook === 'Never' ? [] : earlier).submit('mine', smaller).running).toContain('mine');
        seen.add(unit);
      }
    };
    const cases = [fc.integer({ min: 6, max: 14 }), fc.array(request, { minLength: 2, maxLength: 6 }), request];
    await fc.assert(fc.property(...cases, agrees), { seed: 8, numRuns: 150 });
    expect([...seen].sort()).toEqual(['Never', 'Preempts', 'Starts', 'Waits', 'example', 'pod']);
  });

  test('asking whether jobs are hopeless gives what a submission would, and changes no other answer', async () => {
    const seen = new Set();
    const leavesNoTrace = (quota, earlier, late) => {
      const world = worldOf(quota, earlier);
      const shared = explainerOf(world);
      for (const [index, mine] of late.entries()) {
        const alone = explainerOf(world).submit(`late${index}`, mine);
        expect(shared.objection(`late${index}`, mine)).toEqual(alone.outlook === 'Never' ? alone : undefined);
        seen.add(alone.outlook);
      }
      const answers = ({ explain }) => earlier.map((_, index) => explain(`w${index}`));
      expect(answers(shared)).toEqual(answers(explainerOf(world)));
    };
    const requests = fc.array(request, { minLength: 2, maxLength: 5 });
    await fc.assert(fc.property(fc.integer({ min: 6, max: 14 }), requests, requests, leavesNoTrace), {
      seed: 9,
      numRuns: 60,
    });
    expect([...seen].sort()).toEqual(['Never', 'Preempts', 'Starts', 'Waits']);
  });
});

describe('with a part of the cluster in sight', () => {
  const world = gpus().submit('fills', { pods: 2, gpu: 5 }).submit('mine', { gpu: 6 });

  test("without the nodes, the controller's word stands, and a new job is not promised a start", () => {
    const { explain, submit } = explainerOf(world, accessOf({ nodes: false }), ['Node', 'Pod']);
    expect(shown(explain('mine'))).toMatch(/waits for room on the nodes.*place 1 of 1.*0\/2 nodes fit/s);
    expect(submit('same', { gpu: 6 }).summary).toBe('would wait its turn, as far as can be seen');
    expect(submit('new', { gpu: 5 }).summary).toBe('would start now, as far as can be seen');
    expect(submit('huge', { gpu: 17 }).outlook).toBe('Never');
  });

  test('without the settings, a resource that they may exclude is not held against a job', () => {
    const lenient = gpus({ gpu: 4 }, { config: 'resources: {excludeResourcePrefixes: [memory]}' });
    lenient.submit('runs', { gpu: 4 }).submit('mine', { gpu: 1, memory: '1Gi' });
    lenient.options.config = '';
    const { explain, submit } = explainerOf(lenient, accessOf({ settings: false }));
    expect(explain('mine').summary).toBe('waits for quota');
    expect(submit('new', { memory: '1Gi' })).toMatchObject({
      outlook: 'Unknown',
      summary: expect.stringMatching(/^seems unable/),
    });
  });

  test('without the autoscalers, nor is a lack of nodes', () => {
    const growing = gpus().put(nodePool()).submit('mine', { gpu: 9 });
    const { explain, submit } = explainerOf(growing, accessOf({ autoscalers: false }), ['NodePool']);
    expect([explain('mine').outlook, submit('new', { gpu: 9 }).outlook]).toEqual(['Admitted', 'Unknown']);
  });

  test("without the checks, a queue's spec and status still tell of them", () => {
    const spec = { admissionChecksStrategy: { admissionChecks: [{ name: 'budget' }] } };
    const checked = gpus({ spec });
    const answer = () => explainerOf(checked, accessOf({ checks: false })).submit('new', { gpu: 1 }).summary;
    expect(answer()).toContain('wait for AdmissionCheck budget');
    const conditions = [{ type: 'Active', status: 'False', reason: 'AdmissionCheckInactive', message: '' }];
    checked.put({ ...checked.all('ClusterQueue')[0], status: { conditions } });
    expect(answer()).toBe('would wait for ClusterQueue main, which is inactive');
  });

  test('without the queues, nothing is held against a job but a LocalQueue that is not there', () => {
    const access = accessOf({ nodes: false, queues: false, workloads: false });
    const { explain, submit } = explainerOf(world, access, ['Node', 'Pod', 'ClusterQueue', 'ResourceFlavor']);
    expect(explain('mine')).toMatchObject({ outlook: 'Waits', place: { in: 'LocalQueue', position: 1 } });
    expect([submit('huge', { gpu: 17 }).outlook, submit('lost', { queue: 'typo' }).outlook]).toEqual([
      'Unknown',
      'Never',
    ]);
  });
});

test.for([
  ['insufficient unused quota for cpu in flavor a, 1 more needed', 'Waits'],
  [
    'insufficient quota for cpu in flavor a, previously considered podsets requests (0) + current podset request (9) > maximum capacity (8)',
    'Never',
  ],
  [
    'insufficient quota for cpu in flavor a, request > maximum capacity (9 > 8), insufficient unused quota for cpu in flavor b, 1 more needed',
    'Waits',
  ],
  ['resource example.com/gpu unavailable in ClusterQueue', 'Never'],
  ["LocalQueue typo doesn't exist", 'Never'],
  ["flavor a doesn't match node affinity, untolerated taint {spot  NoSchedule <nil>} in flavor b", 'Never'],
  ['ClusterQueue main is inactive', 'Waits'],
])("Kueue's %j means %s", ([message, outlook]) => {
  const status = { conditions: [{ type: 'QuotaReserved', status: 'False', reason: 'Pending', message }] };
  expect(summaryOf({ ...workload(), status }, 0).outlook).toBe(outlook);
});

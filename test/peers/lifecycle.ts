/** The scenarios that every framework's job goes through. Its workers have the GPUs, and its leader has none. */
import { expect } from 'vitest';
import { eventually, flavor, type Json, job, priorityClass, queues, workloadOf } from '../harness/index.ts';
import type { FrameworkOptions } from '../harness/operators/framework-jobs.ts';
import { LACKS_NODES, observe } from '../integration/observations.ts';
import { isSteered, nodesOf } from './builders.ts';
import type { usePeers } from './fixture.ts';

type Peers = ReturnType<typeof usePeers>;

export interface Subject {
  build(options: FrameworkOptions): Json;
  /** How many pods it has besides its workers. */
  others: number;
  /** The JSON pointer to its count of workers, if that may change. */
  count?: string;
  /** What its spec needs for its operator to take a worker away without failing it. */
  shrinkable?: Json;
  /** The pods whose success ends it. Without this it runs until it is deleted. */
  decides?(pod: Json): boolean;
}

const AMPLE = { cpu: 100, memory: '500Gi' };
const PREEMPTS = { withinClusterQueue: 'LowerPriority' };

export function isWorker({ spec }: Json): boolean {
  return Object.keys(spec.containers[0].resources.limits ?? {}).some((name) => name.endsWith('/gpu'));
}

/** The steps that scenarios are made of. The job under test is named `train`. */
export function steps({ cluster, api, witness }: Peers) {
  const { shows, waits } = observe(cluster);
  return {
    nodes: (names: string, labels = {}) =>
      Promise.all([...names].map((name) => cluster.addNode({ name, gpu: 8, labels }))),
    quota: (amounts: Json) => queues(cluster, { ...AMPLE, preemption: PREEMPTS, ...amounts }),
    submit: (build: Subject['build'], options: Json = {}) =>
      api.create(build({ name: 'train', pods: 2, cpu: 1, gpu: 8, leader: { cpu: 1 }, ...options })),
    finish: (pods: Json[], outcome?: 'Failed') => Promise.all(pods.map((pod) => cluster.kubelet.finish(pod, outcome))),
    ends: async (owner: Json, reason: string) => shows(await workloadOf(cluster, owner), 'Finished', 'True', reason),
    /** Submits a Job that has to wait, for quota unless `why` says otherwise, and returns it once it does. */
    async queueUp(options: Json, why?: RegExp): Promise<Json> {
      const waiting = await api.create(job({ name: 'next', ...options }));
      await waits(waiting, why);
      return waiting;
    },
    async preempt(options: Json): Promise<Json> {
      await api.create(priorityClass('high', 100));
      const urgent = await api.create(job({ name: 'urgent', priorityClass: 'high', ...options }));
      await witness.runs('urgent', 1);
      return urgent;
    },
    /** Runs a tiny Job from start to end, by when Berth has acted on what came before it. */
    async settle(): Promise<void> {
      await cluster.kubelet.finishJob(await api.create(job({ name: `tiny-${Date.now()}`, cpu: '1m' })));
    },
  };
}

/** A job's start and end, which is all that kinds with a common operator need each. */
export function startScenario(peers: Peers, { build, others, decides }: Subject): void {
  const { cluster, api, witness, test } = peers;
  const { nodes, quota, submit, finish, ends, queueUp } = steps(peers);
  const { shows } = observe(cluster);

  test('has no pods until all of them fit, and gives its room back when it ends', async () => {
    await Promise.all([nodes('ab'), quota({ gpu: 32 })]);
    const first = await api.create(job({ name: 'first', gpu: 8 }));
    await witness.runs('first', 1);
    const train = await submit(build);
    await shows(await workloadOf(cluster, train), 'NodesFit', 'False', 'NotNow');
    expect(witness.everCreated('train')).toEqual([]);

    await cluster.kubelet.finishJob(first);
    const pods = await witness.runs('train', 2 + others, isSteered);
    await queueUp({ pods: 2, gpu: 8 }, LACKS_NODES);
    if (decides) await finish(pods.filter(decides)).then(() => ends(train, 'Succeeded'));
    else await api.delete(train);
    await witness.runs('next', 2);
    expect(witness.evictions).toEqual([]);
  });
}

/** For a job whose operator leaves its workers running when it ends. */
export function leftoverScenario(peers: Peers, { build, others, decides }: Subject): void {
  const { witness, test } = peers;
  const { nodes, quota, submit, finish, ends, queueUp, settle } = steps(peers);

  test('holds the quota of the workers that run on after it has ended', async () => {
    await Promise.all([nodes('abcd'), quota({ gpu: 16 })]);
    const train = await submit(build);
    const pods = await witness.runs('train', 2 + others);
    await queueUp({ gpu: 8 });
    await finish(pods.filter((pod) => decides?.(pod)));
    await ends(train, 'Succeeded');
    await settle();
    expect(witness.everCreated('next')).toEqual([]);

    await finish(pods.filter(isWorker));
    await witness.runs('next', 1);
    expect(witness.peak).toBe(16);
  });
}

export function lifecycleScenarios(peers: Peers, subject: Subject): void {
  const { cluster, api, witness, test } = peers;
  const { build, others, count, shrinkable } = subject;
  const { nodes, quota, submit, finish, queueUp, preempt, settle } = steps(peers);
  const { shows } = observe(cluster);

  startScenario(peers, subject);

  test('stops for a preemptor, and starts again after it', async () => {
    await Promise.all([nodes('abcd'), quota({ gpu: 16 })]);
    await submit(build);
    await witness.runs('train', 2 + others);
    const urgent = await preempt({ gpu: 8 });
    await witness.runs('train', 0);

    await cluster.kubelet.finishJob(urgent);
    await witness.runs('train', 2 + others, isSteered);
    expect(witness.evictions).toEqual(['train: Preempted']);
    expect(witness.peak).toBe(16);
  });

  test('survives being reactivated while its old workers are still stopping', async () => {
    await Promise.all([nodes('abcd'), quota({ gpu: 16 })]);
    const workload = await workloadOf(cluster, await submit(build, { terminateFor: 'forever' }));
    const old = (await witness.runs('train', 2 + others)).filter(isWorker);
    await api.patch(workload, { spec: { active: false } });
    await witness.runs('train', 0, isWorker);
    await api.patch(workload, { spec: { active: true } });
    await settle();

    await finish(old, 'Failed');
    await witness.runs('train', 2 + others, isSteered);
    await settle();
    expect((await api.get(workload)).status.conditions.map(({ type }: Json) => type)).not.toContain('Finished');
    expect(witness.peak).toBe(16);
  });

  test('leaves an elastic flavor for a fixed one, where all of its pods are steered', async () => {
    const pools = { spot: { spot: 'true' }, reserved: { reserved: 'true' } };
    await Promise.all([
      cluster.addNode({ name: 'a', ...AMPLE, gpu: 8, labels: pools.spot }),
      nodes('b', pools.reserved),
    ]);
    await api.create(flavor({ name: 'spot', nodeLabels: pools.spot, annotations: { 'berth.dev/elastic': 'true' } }));
    await api.create(flavor({ name: 'reserved', nodeLabels: pools.reserved }));
    await quota({ flavors: Object.keys(pools).map((name) => ({ name, ...AMPLE, gpu: 8 })) });
    await submit(build, { gpu: 4 });
    const first = await witness.runs('train', 2 + others);
    expect([...new Set(nodesOf(first))]).toEqual(['a']);
    expect(first.filter(isSteered)).toEqual([]);

    // It takes every CPU too, so that no leader can stay behind.
    await preempt({ cpu: AMPLE.cpu, gpu: 8, nodeSelector: pools.spot });
    const second = await witness.runs('train', 2 + others, ({ spec }) => spec.nodeName === 'b');
    expect(second.filter((pod) => !isSteered(pod))).toEqual([]);
    expect(witness.evictions).toEqual(['train: Preempted']);
  });

  if (!count) return;

  test('runs more workers only when there is quota for them', async () => {
    await Promise.all([nodes('abcd'), quota({ gpu: 24 })]);
    const train = await submit(build);
    const other = await api.create(job({ name: 'other', gpu: 8 }));
    await Promise.all([witness.runs('train', 2 + others), witness.runs('other', 1)]);
    await api.patch(train, [{ op: 'replace', path: count, value: 3 }]);
    await eventually(async () => {
      const workload = await workloadOf(cluster, train);
      expect(workload.spec.podSets.map((set: Json) => set.count)).toContain(3);
    });
    await shows(await workloadOf(cluster, train), 'QuotaReserved', 'False');

    await cluster.kubelet.finishJob(other);
    await witness.runs('train', 3 + others, isSteered);
    expect(witness.peak).toBe(24);
  });

  test('gives back the quota of the workers that it is scaled down by', async () => {
    await Promise.all([nodes('abcd'), quota({ gpu: 24 })]);
    const train = await submit(build, { pods: 3, spec: shrinkable });
    await witness.runs('train', 3 + others);
    await queueUp({ gpu: 8 });
    await api.patch(train, [{ op: 'replace', path: count, value: 2 }]);
    await witness.runs('next', 1);
    await witness.runs('train', 2 + others);
    expect(witness.peak).toBe(24);
  });
}

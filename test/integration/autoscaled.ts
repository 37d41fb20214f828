/** The set-up and the observations that the tests of autoscaled clusters share. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { startClusterAutoscaler } from '../harness/autoscalers/cluster-autoscaler.ts';
import { startKarpenter } from '../harness/autoscalers/karpenter.ts';
import { condition, eventually, flavor, GPU, job, podsOf, queues, startBerth, workloadOf } from '../harness/index.ts';
import { observe } from './observations.ts';

const GPUS = 8;
export const AMPLE = { cpu: 1000, gpu: 1000 };

/** A node group or NodePool of at most `max` nodes, each of 8 CPUs and 8 GPUs and labelled with its name. */
export function group(name, max, more = {}) {
  return { name, max, node: { cpu: 8, gpu: GPUS, labels: { pool: name } }, ...more };
}

export async function clusterAutoscaler(cluster, groups, options = {}) {
  const autoscaler = await startClusterAutoscaler(cluster, { groups, ...options });
  onTestFinished(() => autoscaler.stop());
  return Object.assign(autoscaler, {
    setMax: async (it, max) => Object.assign(it, { max }),
    restock: (it) => Object.assign(it, { stockOut: undefined, backoffMs: 0 }),
  });
}

export async function karpenter(cluster, groups) {
  const limitsFor = (max) => ({ [GPU]: String(max * GPUS) });
  for (const it of groups) it.limits = limitsFor(it.max);
  const autoscaler = await startKarpenter(cluster, groups);
  onTestFinished(() => autoscaler.stop());
  return Object.assign(autoscaler, {
    setMax: (it, max) => cluster.api.patch('NodePool', it.name, { spec: { limits: limitsFor(max) } }),
    restock: (it) => Object.assign(it, { stockOut: undefined, unavailableMs: 0 }),
  });
}

export function autoscaled(cluster) {
  const seen = observe(cluster);
  /** Every pod that has existed in this test, and the `Evicted` conditions that each job has had, by its name. */
  let pods = new Map();
  let evictions = new Map();

  async function record() {
    pods = new Map();
    evictions = new Map();
    const watches = await Promise.all([
      cluster.api.watch('Pod', (_, pod) => pods.set(pod.metadata.uid, pod)),
      cluster.api.watch('Workload', (_, workload) => {
        const evicted = condition(workload, 'Evicted');
        const name = workload.metadata.ownerReferences?.[0].name;
        if (evicted?.status === 'True') evictions.set(name, [...(evictions.get(name) ?? []), evicted]);
      }),
    ]);
    onTestFinished(() => watches.forEach((watch) => void watch.stop()));
  }

  const everPods = ({ metadata }) =>
    [...pods.values()].filter((pod) => pod.metadata.ownerReferences?.[0].uid === metadata.uid);

  /** Admitted, with every pod as it was written and waiting for a node. */
  async function calls(gang) {
    await eventually(async () => {
      const states = (await podsOf(cluster, gang)).map((pod) => condition(pod, 'PodScheduled')?.reason);
      expect(states, gang.metadata.name).toEqual(Array(gang.spec.parallelism).fill('Unschedulable'));
    });
    for (const pod of await podsOf(cluster, gang)) expect(pod.spec.affinity).toBeUndefined();
  }

  /** Refused by the nodes, with no quota, and it has never had a pod. */
  async function waitsWhole(gang, reason = 'NotNow', message?) {
    const { status } = await seen.shows(gang, 'NodesFit', 'False', reason, message);
    expect(status.admission).toBeUndefined();
    expect(everPods(gang), `pods of ${gang.metadata.name}`).toEqual([]);
  }

  return {
    ...seen,
    calls,
    everPods,
    waitsWhole,
    evictionsOf: ({ metadata }) => evictions.get(metadata.name) ?? [],
    submit: (name, count, gpu, more = {}) => cluster.api.create(job({ name, pods: count, gpu, ...more })),
    whole: (gang) => seen.runs(gang, gang.spec.parallelism),
    flavorOf: async (gang) => (await workloadOf(cluster, gang)).status.admission?.podSetAssignments[0].flavors[GPU],

    /** Each test has a Berth of its own, which has seen all that was set up, and remembers no other test's autoscaler. */
    async begin(args: string[] = [], start = (options) => startBerth(cluster, options)) {
      await record();
      return start({ args: ['--scale-up-grace', '1s', ...args] });
    },

    /** The queue `main`, with ample quota on a flavor for each group, in this order. */
    async queueOn(groups, { annotations = undefined as unknown, ...options } = {}) {
      for (const { name } of groups) {
        await cluster.api.create(flavor({ name, nodeLabels: { pool: name }, annotations } as object));
      }
      return queues(cluster, { flavors: groups.map(({ name }) => ({ name, ...AMPLE })), ...options });
    },

    /** Shows that something does not happen: `check` must hold throughout. */
    async stays(check, ms = 1500) {
      for (const end = Date.now() + ms; Date.now() < end; await sleep(100)) await check();
      await check();
    },
  };
}

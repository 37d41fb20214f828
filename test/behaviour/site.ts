/** The nodes, flavors and queues that the users share. Amounts are CPUs. */
import { type Cluster, flavor, namespace, priorityClass, queues } from '../harness/index.ts';

export interface QueueQuota {
  cohort?: string;
  /** In the order in which they are tried. */
  flavors: Record<string, { nominalQuota: number; borrowingLimit?: number }>;
}

export const NODE_SIZE = 6;
export const PRIORITIES = { low: 10, middle: 20, high: 30 };
/** The name of the namespace, flavor, node and queue of the Jobs that show that Berth has caught up. */
export const PROBE = 'probe';

/** Each flavor has a node more than its quota needs, so that it is never kube-scheduler that keeps the quota. */
export const FLAVORS: Record<string, { nodes: number; annotations?: Record<string, string> }> = {
  north: { nodes: 3 },
  south: { nodes: 2 },
  unchecked: { nodes: 2, annotations: { 'berth.dev/fit': 'off' } },
  elastic: { nodes: 2, annotations: { 'berth.dev/elastic': 'true' } },
};

export const QUEUES: Record<string, QueueQuota> = {
  red: { cohort: 'all', flavors: { north: { nominalQuota: 6, borrowingLimit: 2 }, unchecked: { nominalQuota: 6 } } },
  green: { cohort: 'all', flavors: { north: { nominalQuota: 6, borrowingLimit: 2 }, south: { nominalQuota: 6 } } },
  blue: { flavors: { elastic: { nominalQuota: 6 } } },
};

export const NODES = Object.entries(FLAVORS).flatMap(([name, { nodes }]) =>
  Array.from({ length: nodes }, (_, index) => `${name}-${index}`),
);

export const flavorOf = (node: string): string => node.replace(/-\d+$/, '');
export const isSteered = (name: string): boolean => !FLAVORS[name]?.annotations;
export const nominalQuota = (queue: string, name: string): number => QUEUES[queue]?.flavors[name]?.nominalQuota ?? 0;
export const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0);

/** The queue itself, and those that it can borrow from. */
export function cohortOf(queue: string): string[] {
  const cohort = QUEUES[queue]?.cohort;
  return Object.keys(QUEUES).filter((name) => name === queue || (cohort && QUEUES[name]?.cohort === cohort));
}

export async function furnish(cluster: Cluster): Promise<void> {
  const { api } = cluster;
  for (const name of NODES) await cluster.addNode({ name, cpu: NODE_SIZE, labels: { pool: flavorOf(name) } });
  for (const [name, { annotations }] of Object.entries(FLAVORS))
    await api.create(flavor({ name, annotations, nodeLabels: { pool: name } }));
  for (const [name, { cohort, flavors }] of Object.entries(QUEUES)) {
    const preemption = { withinClusterQueue: 'LowerPriority', reclaimWithinCohort: cohort && 'Any' };
    // Spark gives its pods memory.
    const quotas = Object.entries(flavors).map(([each, cpu]) => ({ name: each, cpu, memory: '1Ti' }));
    await queues(cluster, { name, cohort, preemption, flavors: quotas });
  }
  for (const [name, value] of Object.entries(PRIORITIES)) await api.create(priorityClass(name, value));

  const taint = { key: PROBE, effect: 'NoSchedule' };
  await api.create(namespace(PROBE));
  await cluster.addNode({ name: PROBE, cpu: 100, labels: { pool: PROBE }, taints: [taint] });
  await api.create(flavor({ name: PROBE, nodeLabels: { pool: PROBE }, tolerations: [taint] }));
  await queues(cluster, { name: PROBE, namespace: PROBE, flavor: PROBE, cpu: 100 });
}

/** The objects that several scenarios start from. */
import {
  type ClusterQueueOptions,
  clusterQueue,
  eventually,
  type Json,
  localQueue,
  node,
  workload,
} from '../../harness/index.ts';
import { holds } from '../observer.ts';
import type { Rig } from '../rig.ts';

export const POOL = { 'example.com/pool': 'bench' };

export function names(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
}

/** Of 8 CPUs each. */
export function nodes(count: number): Json[] {
  return names('node', count).map((name) => node({ name, labels: POOL }));
}

export function queuePair(name: string, options: ClusterQueueOptions): Json[] {
  return [clusterQueue({ name, ...options }), localQueue({ name })];
}

/** Of one CPU each, dealt round the queues. As in a sweep, no two have the same arguments. */
export function waiting(count: number, queues: string[]): Json[] {
  return names('waiting', count).map((name, index) =>
    workload({ name, queue: queues[index % queues.length], cpu: 1, container: { args: [`--run=${index}`] } }),
  );
}

/** Resolves once every ClusterQueue is active and, between them, they count this many waiting Workloads. */
export async function queuesReport({ api }: Rig, pending: number): Promise<void> {
  const reported = async (): Promise<boolean> => {
    const queues = await api.list('ClusterQueue');
    const counted = queues.reduce((sum, { status }) => sum + (status?.pendingWorkloads ?? 0), 0);
    return counted === pending && queues.every((queue) => holds(queue, 'Active'));
  };
  await eventually(reported, { what: `active queues with ${pending} waiting`, interval: 500, timeout: 180_000 });
}

/** The ITP trace, and clusters to replay it on. */

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Policy, Snapshot } from '../../../src/admission/index.ts';
import { type JobRecord, replay, type TraceJob } from '../../../src/sim/replay/replay.ts';
import { clusterQueue, GPU, localQueue, namespace, node } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

export const GPUS_PER_NODE = 8;
const TIMING = { raceTimeoutMs: 30_000, roomGraceMs: 60_000, scaleUpGraceMs: 20_000 };

export interface Setup extends Partial<Pick<Policy, 'fit' | 'holdAfterMs' | 'holdExpiryMs'>> {
  nodes: number;
  /** One ClusterQueue for all, or one for each tenant, in a cohort, with quota in proportion to its GPU time. */
  queues: 'one' | 'tenants';
  strategy?: 'StrictFIFO' | 'BestEffortFIFO';
  preemption?: object;
}

/** The tenant is the namespace and the queue. A job of more than a node's GPUs is a gang of whole nodes. */
export function itpJobs(upstream: string): TraceJob[] {
  const rows = readFileSync(join(upstream, 'traces/itp_jobs.csv'), 'utf8').trim().split('\n').slice(1);
  return rows.map((row, index) => {
    const [submit, tenant, duration, gpus] = row.split(',') as [string, string, string, string];
    const pods = Math.ceil(Number(gpus) / GPUS_PER_NODE);
    const requests = { [GPU]: String(Number(gpus) / pods) };
    const times = { submit: Number(submit), duration: Number(duration) };
    return { name: `job-${index}`, namespace: tenant, queue: tenant, ...times, pods, requests, line: index + 2 };
  });
}

export const gpusOf = ({ pods, requests }: TraceJob): number => pods * Number(requests[GPU]);

export function clusterFor(jobs: readonly TraceJob[], setup: Setup): { snapshot: Snapshot; now: number } {
  const { nodes, queues, strategy, preemption, ...policy } = setup;
  const world = new World(policy);
  for (let i = 0; i < nodes; i++) world.put(node({ name: `node-${i}`, gpu: GPUS_PER_NODE, cpu: 96, memory: '768Gi' }));
  const gpuTime = (some: readonly TraceJob[]): number => some.reduce((sum, job) => sum + gpusOf(job) * job.duration, 0);
  const gpus = nodes * GPUS_PER_NODE;
  if (queues === 'one') world.put(clusterQueue({ name: 'all', gpu: gpus, strategy, preemption }));
  let [timeSoFar, given] = [0, 0];
  for (const [name, own] of Map.groupBy(jobs, ({ queue }) => queue)) {
    timeSoFar += gpuTime(own);
    const gpu = Math.round((gpus * timeSoFar) / gpuTime(jobs)) - given;
    given += gpu;
    if (queues === 'tenants') world.put(clusterQueue({ name, gpu, cohort: 'all', strategy, preemption }));
    world.put(namespace(name), localQueue({ name, namespace: name, clusterQueue: queues === 'one' ? 'all' : name }));
  }
  return { snapshot: world.core.snapshot(), now: world.now };
}

export function replayed({ snapshot, now }: ReturnType<typeof clusterFor>, jobs: readonly TraceJob[]): JobRecord[] {
  const run = replay(snapshot, jobs, { now, timing: TIMING });
  for (;;) {
    const step = run.next();
    if (step.done) return step.value;
  }
}

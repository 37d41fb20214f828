/** The cluster and the stream of Jobs that the chaos run and the soak share. */
import { type Cluster, type Json, job, priorityClass, queues } from '../harness/index.ts';
import type { Dice } from '../oracle/dice.ts';
import type { Capacity } from './observer.ts';

const QUEUES = ['red', 'green', 'blue'];
const PRIORITIES = { low: 10, middle: 20, high: 30 };

/** 24 GPUs of quota on 24 of nodes. Pods of 3 GPUs fragment the nodes, so quota and room each bind in turn. */
export const CAPACITY: Capacity = {
  nodes: Object.fromEntries(Array.from({ length: 6 }, (_, index) => [`node-${index}`, 4])),
  queues: Object.fromEntries(QUEUES.map((name) => [name, { nominalQuota: 8, borrowingLimit: 6 }])),
};

export async function furnish(cluster: Cluster): Promise<void> {
  const preemption = { withinClusterQueue: 'LowerPriority', reclaimWithinCohort: 'Any' };
  for (const [name, gpu] of Object.entries(CAPACITY.nodes)) await cluster.addNode({ name, gpu });
  for (const [name, gpu] of Object.entries(CAPACITY.queues))
    await queues(cluster, { name, cohort: 'all', gpu, preemption });
  for (const [name, value] of Object.entries(PRIORITIES)) await cluster.api.create(priorityClass(name, value));
}

/** Every Job fits its queue's nominal quota and the empty cluster, so every Job must finish. */
export function randomJob(dice: Dice, index: number): Json {
  const gpu = dice.pick(1, 2, 3, 4);
  const pods = dice.between(1, gpu > 2 ? 2 : gpu > 1 ? 3 : 4);
  return job({
    name: `job-${index}`,
    queue: dice.pick(...QUEUES),
    priorityClass: dice.pick(...Object.keys(PRIORITIES)),
    gpu,
    pods,
    completions: pods + dice.pick(0, 0, 0, 1),
    runFor: dice.pick('500ms', '1s', '2s', '4s'),
    terminateFor: dice.pick('0ms', '300ms', '1s'),
  });
}

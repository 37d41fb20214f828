/** A large cluster, loaded and then churned in a process of its own. `node scale.ts SCALE` prints the result as JSON. */

import { setImmediate } from 'node:timers/promises';
import type { Decision } from '../../../src/admission/scheduler/decision.ts';
import { TimeSlice } from '../../../src/kube/pacing.ts';
import type { Json } from '../../harness/api.ts';
import { node, pod, workload } from '../../harness/builders.ts';
import { Rig } from './rig.ts';
import { type Stall, Stalls } from './stalls.ts';

export interface Scale {
  waiting: number;
  pods: number;
  peakMiB: number;
  liveMiB: number;
  /** During the churn, with the work of waking and ranking. */
  microsPerDecision: number;
  microsPerAdmission: number;
  /** The longest of each phase. */
  stalls: Stall[];
}

const scale = Number(process.argv[2]);
const [WAITING, QUEUES, NODES, PODS] = [100_000, 2000, 5000, 150_000].map((count) => count * scale) as [
  number,
  number,
  number,
  number,
];
const QUEUES_PER_COHORT = 20;
const CHURN = 500;

const rig = new Rig();
const slice = new TimeSlice();
const running: string[] = [];
/** The informers' maps, which the state does not replace. */
const cached = new Map<string, Json>();
const cachedPods = new Map<string, Json>();
let submitted = 0;

async function repeat(count: number, step: (i: number) => void): Promise<void> {
  for (let i = 0; i < count; i++) {
    step(i);
    if (slice.spent) await slice.next();
  }
}

async function settle(): Promise<void> {
  const note = (decision: Decision): unknown => decision.kind === 'admitted' && running.push(decision.workload);
  while (rig.slice(note)) await setImmediate();
  if (slice.spent) await slice.next();
}

const waitingCount = (): number =>
  rig.state.workloads.values().reduce((sum, { reservation }) => sum + Number(!reservation), 0);

const container = (i: number): Json => ({
  image: `registry.example/team/trainer:${i % 50}`,
  args: ['train.py', `--run=${i}`],
  env: [
    { name: 'RUN_ID', value: `run-${i}` },
    { name: 'LOG_LEVEL', value: 'info' },
  ],
});

/** Each queue gets eight sizes of job at two priorities. */
function submit(): void {
  const i = submitted++;
  const [team, kind] = [`team-${i % QUEUES}`, Math.floor(i / QUEUES) + i];
  const size = { pods: 1 + (kind % 2), gpu: 2 ** ((kind >> 1) % 4), cpu: 4, memory: '16Gi', priority: (kind >> 3) % 2 };
  const object = rig.stored(
    workload({ name: `job-${i}`, namespace: team, queue: team, ...size, container: container(i) }),
  );
  cached.set(`${team}/job-${i}`, rig.addWorkload(object));
}

function addQueue(i: number, gpu: number): void {
  const preemption = i % 4 === 0 ? { withinClusterQueue: 'LowerPriority', reclaimWithinCohort: 'Any' } : undefined;
  rig.queue({
    name: `team-${i}`,
    namespace: `team-${i}`,
    cohort: `c${Math.floor(i / QUEUES_PER_COHORT)}`,
    cpu: 1000,
    memory: '4Ti',
    gpu,
    preemption,
  });
}

const stalls = new Stalls('loading');
// There are 20 GPUs a queue. Half of the cohorts run out of quota first, and the others out of nodes.
await repeat(QUEUES, (i) => addQueue(i, Math.floor(i / QUEUES_PER_COHORT) % 2 ? 18 : 26));
await repeat(NODES, (i) =>
  rig.addNode(node({ name: `n${i}`, cpu: 128, memory: '1Ti', gpu: 8, labels: { zone: `z${i % 3}` } })),
);
await repeat(PODS, (i) => {
  const labels = { app: `service-${i % 1000}`, 'pod-template-hash': `h${i % 1000}` };
  const object = rig.stored(
    pod({
      name: `pod-${i}`,
      namespace: `team-${i % QUEUES}`,
      node: `n${i % NODES}`,
      cpu: '500m',
      memory: '1Gi',
      labels,
      container: container(i),
    }),
  );
  rig.addPod(object);
  const key = `${object.metadata.namespace}/pod-${i}`;
  cachedPods.set(key, rig.state.occupancy.pod(key)?.pod);
});
await repeat(WAITING, submit);
await stalls.begin('first decisions');
await settle();
await repeat(running.length, submit);
await settle();

// Jobs end and as many arrive. Victims stop at once.
await stalls.begin('churn');
const before = { decisions: rig.decisions, admitted: rig.counts.admitted, cpu: performance.now() };
for (let i = 0; i < CHURN; i++) {
  const ending = [...rig.state.leaving].map(({ key }) => key);
  if (ending.length === 0) ending.push(...running.splice((i * 7919) % running.length, 1));
  await repeat(ending.length, (index) => {
    const key = ending[index] as string;
    if (!cached.delete(key)) return;
    rig.state.deleteWorkload(key);
    submit();
  });
  await settle();
}
const micros = 1000 * (performance.now() - before.cpu);
const [decisions, admitted] = [rig.decisions - before.decisions, rig.counts.admitted - before.admitted];

await repeat(WAITING - waitingCount(), submit);
const waiting = waitingCount();

// The rare events that touch everything, and the time at which every long wait has earned a hold.
await stalls.begin('a queue is edited');
addQueue(0, 27);
await settle();
await stalls.begin('a node joins');
rig.addNode(node({ name: 'late', cpu: 128, memory: '1Ti', gpu: 8 }));
await settle();
await stalls.begin('holds begin');
rig.now += 700_000;
await settle();
const longest = await stalls.end();

globalThis.gc?.();
const result: Scale = {
  waiting,
  pods: PODS,
  peakMiB: process.resourceUsage().maxRSS / 1024,
  liveMiB: (cached.size + cachedPods.size > 0 ? process.memoryUsage().heapUsed : 0) / 2 ** 20,
  microsPerDecision: micros / decisions,
  microsPerAdmission: micros / admitted,
  stalls: longest,
};
console.log(JSON.stringify(result));

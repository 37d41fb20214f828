/** What one estimate costs on a large cluster with a long queue. */
import type { Snapshot } from '../../../src/admission/index.ts';
import { EXPECTED_DURATION, USER } from '../../../src/api/keys.ts';
import { keyOf } from '../../../src/api/meta.ts';
import { type Estimate, forecast } from '../../../src/sim/forecast/forecast.ts';
import { RunTimes } from '../../../src/sim/forecast/run-times.ts';
import { Simulation } from '../../../src/sim/simulation.ts';
import { node, workload } from '../../harness/builders.ts';
import { finished, TIMING } from '../../model/forecasts.ts';
import { Rig } from '../core/rig.ts';

const [NODES, QUEUES, WAITING] = [2000, 20, 10_000];
const SIZES = [1, 2, 4, 8, 4, 8, 2];

export interface Backlog {
  readonly snapshot: Snapshot;
  readonly now: number;
  readonly runTimes: RunTimes;
  /** In the order of their submission. */
  readonly waiting: readonly string[];
}

/** 2,000 full nodes of 8 GPUs, and 10,000 more Workloads in the 20 queues of one cohort. They run for 10 minutes to 4 hours. */
export function backlog(basis: 'expected-duration' | 'history'): Backlog {
  const rig = new Rig();
  const runTimes = new RunTimes();
  for (let i = 0; i < QUEUES; i++)
    rig.queue({ name: `team-${i}`, namespace: `team-${i}`, cohort: 'all', cpu: '1M', gpu: (8 * NODES) / QUEUES });
  for (let i = 0; i < NODES; i++) rig.addNode(node({ name: `n${i}`, cpu: 96, gpu: 8 }));
  const minutesOf = (i: number): number => 10 + ((i * 7919) % 13_800) / 60;
  const optionsOf = (i: number): object => {
    const [namespace, gpu] = [`team-${i % QUEUES}`, SIZES[i % SIZES.length]];
    const told =
      basis === 'history' ? { [USER]: `user-${i % 3}` } : { [EXPECTED_DURATION]: `${Math.round(60 * minutesOf(i))}s` };
    return { name: `job-${i}`, namespace, queue: namespace, cpu: 4, gpu, annotations: told };
  };
  for (let i = 0; i < 5000; i++) runTimes.learn(finished(minutesOf(i), optionsOf(i)));
  let count = 0;
  for (let gpus = 0; gpus < 8 * NODES; gpus += SIZES[count++ % SIZES.length] as number)
    rig.addWorkload(rig.stored(workload(optionsOf(count))));
  const simulation = new Simulation(rig.core.snapshot(), { ...TIMING, now: rig.now, runTimeOf: () => Infinity });
  Array.from(simulation.run(rig.now + 1000));
  rig.now += 1000;
  const waiting = Array.from({ length: WAITING }, (_, i) => {
    const object = rig.stored(workload(optionsOf(count + i)));
    simulation.apply({ kind: 'Workload', key: keyOf(object.metadata), object });
    return keyOf(object.metadata);
  });
  Array.from(simulation.run(rig.now));
  return { snapshot: simulation.core.snapshot(), now: rig.now, runTimes, waiting };
}

/** CPU time, in all and between two yields. The second is right to half a millisecond, and includes garbage collection. */
export function cost(
  { snapshot, now, runTimes }: Backlog,
  key: string,
): { seconds: number; longestStepMs: number; estimate: Estimate } {
  const cpuMs = ({ user, system }: NodeJS.CpuUsage): number => (user + system) / 1000;
  const began = process.cpuUsage();
  const steps = forecast(snapshot, runTimes, { now, wanted: [key], timing: TIMING });
  let [longestStepMs, read, readAt] = [0, cpuMs(process.threadCpuUsage()), performance.now()];
  for (;;) {
    const step = steps.next();
    if (performance.now() - readAt > 0.5) {
      const before = read;
      [read, readAt] = [cpuMs(process.threadCpuUsage()), performance.now()];
      longestStepMs = Math.max(longestStepMs, read - before);
    }
    if (step.done)
      return {
        seconds: cpuMs(process.cpuUsage(began)) / 1000,
        longestStepMs,
        estimate: step.value.get(key) as Estimate,
      };
  }
}

import { timestamp } from '../../../src/api/meta.ts';
import { forecast } from '../../../src/sim/forecast/forecast.ts';
import { RunTimes } from '../../../src/sim/forecast/run-times.ts';
import { GPU, merge, workload } from '../../harness/builders.ts';
import { resultOf, TIMING } from '../../model/forecasts.ts';

export const MINUTE = 60_000;

let serial = 0;

/** A Workload that ran this many minutes, and ended after all that were made before it. */
export function finished(minutes, options = {}) {
  const end = Date.parse('2029-01-01T00:00:00Z') + ++serial * MINUTE;
  const condition = (type, at) => ({ type, status: 'True', lastTransitionTime: timestamp(at) });
  return merge(workload(options), {
    metadata: { uid: `finished-${serial}` },
    status: {
      admission: { podSetAssignments: [{ resourceUsage: options.gpu ? { [GPU]: options.gpu } : {} }] },
      conditions: [condition('Admitted', end - minutes * MINUTE), condition('Finished', end)],
    },
  });
}

export function learnt(workloads) {
  const runTimes = new RunTimes();
  for (const each of workloads) runTimes.learn(each);
  return runTimes;
}

export function forecastOf(world, wanted, { runTimes = new RunTimes(), ...options } = {}) {
  return resultOf(forecast(world.core.snapshot(), runTimes, { now: world.now, wanted, timing: TIMING, ...options }));
}

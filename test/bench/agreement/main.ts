/** `make bench-agreement`: does the simulator start the same jobs, in the same order, as Berth on a real control plane? */
import type { TraceJob } from '../../../src/sim/replay/replay.ts';
import { inParallel } from '../rig.ts';
import { play } from './live.ts';
import { type Feature, inOrder, simulate, startsOf, streamOf } from './stream.ts';

/** A control plane is mostly at rest while it plays a stream. */
const AT_ONCE = 3;
const FEATURES: Feature[] = ['holds', 'preemption'];

function firstDifference(real: string[], simulated: string[]): string | undefined {
  const index = [...real, undefined].findIndex((start, i) => start !== simulated[i]);
  if (index < 0) return undefined;
  return `start ${index + 1} is ${real[index] ?? 'missing'} on the cluster, and ${simulated[index] ?? 'missing'} in the simulator`;
}

async function compare({ seed, jobs }: { seed: number; jobs: TraceJob[] }): Promise<void> {
  const { starts, preemptions, holders } = await play(jobs);
  const differenceWithout = (feature?: Feature): string | undefined =>
    firstDifference(inOrder(starts), inOrder(startsOf(simulate(jobs, feature))));
  const problems = [
    differenceWithout(),
    preemptions === 0 && 'nothing was preempted',
    holders.size === 0 && 'nothing held nodes',
    ...FEATURES.map((feature) => !differenceWithout(feature) && `a simulator without ${feature} agrees too`),
  ].filter(Boolean);
  const counts = `${jobs.length} jobs, ${starts.length} starts, ${preemptions} preemptions, ${holders.size} holders`;
  console.log(`Seed ${seed}: ${counts}: ${problems.join('; ') || 'agrees'}`);
  if (problems.length === 0) return;
  console.log(`  On the cluster: ${inOrder(starts).join(', ')}`);
  process.exitCode = 1;
}

const seeds = (process.env.SEEDS || '1,2,3,4,5,6').split(',').map(Number);
if (seeds.every(Number.isInteger))
  await inParallel(
    seeds.map((seed) => ({ seed, jobs: streamOf(seed) })),
    AT_ONCE,
    compare,
  );
else {
  console.error('SEEDS takes whole numbers, with commas between.');
  process.exitCode = 1;
}

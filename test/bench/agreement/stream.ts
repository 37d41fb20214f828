/**
 * A seeded stream of jobs whose outcome no latency can change. Events come one at a time, a hold begins at once and does
 * not expire, and time limits lie hours apart, so that backfill comes out alike whenever it is judged.
 */
import { type JobRecord, replay, type TraceJob } from '../../../src/sim/replay/replay.ts';
import { clusterQueue, GPU, type Json, localQueue, node } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';
import { Dice } from '../../oracle/dice.ts';

const JOBS = 20;
const HOUR = 3600;
const QUEUES = ['red', 'blue'];
export const HIGH = 10;
export const HOLD_EXPIRY_HOURS = 500;

export interface Start {
  job: string;
  /** In the stream's seconds. */
  at: number;
}

/** The simulation may be deprived of either, to show that the comparison notices. */
export type Feature = 'holds' | 'preemption';

/** Four nodes of 8 GPUs, and two queues in a cohort that have more quota than that. */
export function clusterObjects(without?: Feature): Json[] {
  const rules = { withinClusterQueue: 'LowerPriority', reclaimWithinCohort: 'Any' };
  const preemption = without === 'preemption' ? undefined : rules;
  return [
    ...[0, 1, 2, 3].map((index) => node({ name: `node-${index}`, gpu: 8 })),
    ...QUEUES.flatMap((name) => [clusterQueue({ name, gpu: 24, cohort: 'all', preemption }), localQueue({ name })]),
  ];
}

export function simulate(jobs: TraceJob[], without?: Feature): JobRecord[] {
  // Creation times are rounded down to seconds, so the controller's least --hold-after is as good as none.
  const holdAfterMs = without === 'holds' ? Infinity : 0;
  const world = new World({ holdAfterMs, holdExpiryMs: HOLD_EXPIRY_HOURS * HOUR * 1000 });
  const timing = { raceTimeoutMs: 30_000, roomGraceMs: 60_000, scaleUpGraceMs: 20_000 };
  const steps = replay(world.put(...clusterObjects(without)).core.snapshot(), jobs, { now: world.now, timing });
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** Whether a job that is preempted as soon as it is admitted gets to start depends on latency, so that is no start. */
export function startsOf(records: JobRecord[]): Start[] {
  return records.flatMap(({ job, runs }) =>
    runs.filter(({ from, to }) => to !== from).map(({ from }) => ({ job: job.name, at: from })),
  );
}

/** Jobs that one event lets start are written concurrently, so they are put in the order of their names. */
export function inOrder(starts: Start[]): string[] {
  return starts.toSorted((a, b) => a.at - b.at || a.job.localeCompare(b.job)).map(({ job, at }) => `${job} at ${at}`);
}

/** The seed's first stream that has several preemptions and no race, and whose order of starts depends on both holds and preemption. */
export function streamOf(seed: number): TraceJob[] {
  const dice = new Dice(`agreement/${seed}`);
  for (;;) {
    const jobs = draw(dice);
    const records = simulate(jobs);
    const order = (some: JobRecord[]): string =>
      inOrder(startsOf(some))
        .join()
        .replaceAll(/ at \d+/g, '');
    const matters = (feature: Feature): boolean => order(simulate(jobs, feature)) !== order(records);
    const preemptions = records.reduce((sum, { evictions }) => sum + evictions, 0);
    if (preemptions >= 3 && !hasRace(records) && matters('holds') && matters('preemption')) return jobs;
  }
}

function draw(dice: Dice): TraceJob[] {
  let submit = 0;
  return Array.from({ length: JOBS }, (_, index) => {
    submit += dice.between(10, 90);
    const [pods, gpus] = dice.pick([1, 2], [1, 4], [1, 4], [1, 6], [1, 8], [2, 4], [2, 8], [3, 8]) as [number, number];
    return {
      name: `job-${String(index).padStart(2, '0')}`,
      namespace: 'default',
      queue: dice.pick(...QUEUES),
      submit,
      duration: dice.between(100, 600),
      pods,
      priority: dice.chance(20) ? HIGH : 0,
      limit: dice.chance(50) ? 6 * HOUR * (1 + ((7 * index) % JOBS)) : undefined,
      requests: { [GPU]: String(gpus) },
      line: index + 1,
    };
  });
}

/**
 * Whether two things happen at once that a real cluster would put in some order: two arrivals or ends, the evictions of
 * two victims, or the starts of two jobs of which one is later chosen over the other as a victim.
 */
function hasRace(records: JobRecord[]): boolean {
  const runs = records.flatMap(({ runs }) => runs);
  const victims = runs.filter(({ isEvicted }) => isEvicted);
  const hasTwice = (times: unknown[]): boolean => new Set(times).size < times.length;
  return (
    hasTwice(records.flatMap(({ job, end }) => [job.submit, end])) ||
    hasTwice(victims.map(({ to }) => to)) ||
    victims.some((victim) => runs.some((run) => run !== victim && run.from === victim.from))
  );
}

/** A stream of three sizes of Workload through cohorts that borrow and preempt. */
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { type Api, flavor, ignore, type Json, workload } from '../../harness/index.ts';
import { holds, type Sighting } from '../observer.ts';
import { createAll, type Rig } from '../rig.ts';
import type { Measurement, Scenario } from '../scenario.ts';
import { mean } from '../statistics.ts';
import { finish, release } from '../status.ts';
import { names, queuePair, queuesReport } from './fleet.ts';

const SIZES = [
  { size: 'small', count: 350, everyMs: 100, cpu: 1, priority: 50, runsMs: 200 },
  { size: 'medium', count: 100, everyMs: 500, cpu: 5, priority: 100, runsMs: 500 },
  { size: 'large', count: 50, everyMs: 1200, cpu: 20, priority: 200, runsMs: 1000 },
];
type Size = (typeof SIZES)[number];

const QUEUES = names('cohort', 5).flatMap((cohort) => names(`${cohort}-queue`, 6).map((name) => ({ name, cohort })));
const QUOTA = {
  cpu: { nominalQuota: 20, borrowingLimit: 100 },
  preemption: { reclaimWithinCohort: 'Any', withinClusterQueue: 'LowerPriority' },
};
const WRITES_IN_FLIGHT = 16;

/** Plays the jobs: finishes a Workload that has run its time, and gives back the quota of an evicted one. */
class Jobs {
  evictions = 0;
  readonly #api: Api;
  readonly #fail: Rig['fail'];
  readonly #writes = new PQueue({ concurrency: WRITES_IN_FLIGHT });
  readonly #running = new Map<Sighting, NodeJS.Timeout>();

  constructor(rig: Rig) {
    this.#api = rig.connect('driver');
    this.#fail = rig.fail;
  }

  see(sighting: Sighting): void {
    const { workload } = sighting;
    const admitted = holds(workload, 'Admitted') && !holds(workload, 'Finished');
    if (admitted && !holds(workload, 'Evicted')) {
      if (!this.#running.has(sighting)) this.#run(sighting);
      return;
    }
    clearTimeout(this.#running.get(sighting));
    this.#running.delete(sighting);
    if (admitted) this.#write(() => this.#release(sighting, workload));
  }

  #run(sighting: Sighting): void {
    const end = async (): Promise<unknown> =>
      this.#running.get(sighting) === timer && finish(this.#api, sighting.workload);
    const timer = setTimeout(() => this.#write(end), Number(sighting.workload.metadata.labels['runs-ms']));
    this.#running.set(sighting, timer);
  }

  /** After a conflict the watch brings the newer version, and with it another try. */
  async #release(sighting: Sighting, workload: Json): Promise<void> {
    if (sighting.workload !== workload) return;
    if (await release(this.#api, workload).catch(ignore(409))) this.evictions++;
  }

  #write(task: () => Promise<unknown>): void {
    this.#writes.add(task).catch(this.#fail);
  }
}

/** Keeps to the schedule as far as one request at a time can. */
async function submit(api: Api, queue: string, { size, count, everyMs, cpu, priority, runsMs }: Size): Promise<void> {
  const start = performance.now();
  const labels = { size, 'runs-ms': String(runsMs) };
  for (const [index, name] of names(`${queue}-${size}`, count).entries()) {
    await sleep(Math.max(0, start + (index + 1) * everyMs - performance.now()));
    await api.create(workload({ name, queue, cpu, priority, labels }));
  }
}

/** Until the last admission, as Kueue's runner counts it. */
function meanWait({ observer }: Rig, size: string): number {
  const sightings = [...observer.sightings.values()].filter(({ workload }) => workload.metadata.labels.size === size);
  return mean(sightings.map(({ seenAt, lastAdmittedAt = Number.NaN }) => (lastAdmittedAt - seenAt) / 1000));
}

async function run(rig: Rig): Promise<Measurement> {
  const { api, observer } = rig;
  const sizes = SIZES.map((size) => ({ ...size, count: rig.scaled(size.count) }));
  const total = QUEUES.length * sizes.reduce((sum, { count }) => sum + count, 0);
  // There are no nodes, and only an elastic flavor admits without any.
  const elastic = flavor({ annotations: { 'berth.dev/elastic': 'true' } });
  await createAll(api, [elastic, ...QUEUES.flatMap(({ name, cohort }) => queuePair(name, { cohort, ...QUOTA }))]);
  const jobs = new Jobs(rig);
  observer.onChange = (sighting) => jobs.see(sighting);
  await observer.start(api);
  await rig.controller.start();
  await queuesReport(rig, 0);

  const submitter = rig.connect('driver');
  const stop = await rig.profile();
  const start = performance.now();
  await Promise.all(QUEUES.flatMap(({ name }) => sizes.map((size) => submit(submitter, name, size))));
  const submitted = (performance.now() - start) / 1000;
  await observer.until('every Workload to finish', () => observer.counts.finished === total);
  const profile = await stop(total);
  const figures = {
    seconds: (observer.latest('finishedAt') - start) / 1000,
    ...Object.fromEntries(SIZES.map(({ size }) => [size, meanWait(rig, size)])),
    cpu: ((profile.cpuSeconds['kube-apiserver'] ?? Number.NaN) * 1000) / total,
    evictions: jobs.evictions,
    submitted,
  };
  return { figures, profile };
}

export const baseline: Scenario = {
  title: "Kueue's baseline: 15,000 Workloads through 5 cohorts of 6 queues; an elastic flavor, no nodes",
  figures: {
    seconds: { label: 'time until all finish, s', targets: [{ against: 'kueue', is: '<=', bound: 0.5 }] },
    large: { label: 'mean wait, large, s', targets: [{ against: 'kueue', is: '<=', bound: 0.5 }] },
    cpu: { label: 'API server CPU per Workload, ms', targets: [{ against: 'kueue', is: '<=', bound: 0.7 }] },
    medium: { label: 'mean wait, medium, s' },
    small: { label: 'mean wait, small, s' },
    evictions: { label: 'evictions completed' },
    submitted: { label: 'time until all are created, s' },
  },
  run,
};

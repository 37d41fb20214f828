/** A large backlog that has no quota, beside a queue that has; then a restart. */
import { eventually, flavor, type Json, workload } from '../../harness/index.ts';
import { certificateWaitMs } from '../kueue.ts';
import { peakMiB } from '../profile.ts';
import { createAll, type Rig } from '../rig.ts';
import type { Measurement, Scenario } from '../scenario.ts';
import { percentile } from '../statistics.ts';
import { names, nodes, POOL, queuePair, queuesReport, waiting } from './fleet.ts';

const WORKLOADS = 10_000;
const IDLE_PROBES = 21;
const BUSY_PROBE_EVERY_MS = 500;
/** Kueue explains only some, so it is taken to be done after this long without a new reason. */
const KUEUE_SILENCE_MS = 3000;

function probeWorkload(name: string): Json {
  return workload({ name, queue: 'probes', cpu: '1m' });
}

/** Milliseconds from creation to admission. */
export async function probe({ api, observer }: Rig, name: string): Promise<number> {
  const start = performance.now();
  await api.create(probeWorkload(name));
  return (await observer.admission(name)) - start;
}

async function probeWhileExplaining(rig: Rig, count: number): Promise<number[]> {
  const { observer, subject } = rig;
  const done = (): boolean =>
    observer.counts.explained >= count ||
    (subject === 'kueue' && performance.now() - observer.latest('explainedAt') > KUEUE_SILENCE_MS);
  await observer.until('a first reason', () => observer.counts.explained > 0);
  const latencies: number[] = [];
  while (!done()) {
    // The probes' own events keep the observer from noticing a stall.
    if (performance.now() - observer.latest('explainedAt') > 30_000) break;
    const next = performance.now() + BUSY_PROBE_EVERY_MS;
    latencies.push(await probe(rig, `busy-${latencies.length}`));
    await observer.until('the next probe', () => performance.now() >= next);
  }
  return latencies;
}

/** The webhooks of a stopped controller fail closed, so they are lifted for this one write. */
async function createWhileDown({ api }: Rig, object: Json): Promise<void> {
  const kinds = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];
  const registrations = (await Promise.all(kinds.map((kind) => api.list(kind)))).flat();
  await Promise.all(registrations.map((registration) => api.patch(registration, { webhooks: null })));
  await eventually(() => api.create(object));
  await Promise.all(registrations.map((registration) => api.patch(registration, { webhooks: registration.webhooks })));
}

async function restart(rig: Rig): Promise<Record<string, number>> {
  const { controller, observer, subject } = rig;
  await controller.stop('SIGTERM');
  await createWhileDown(rig, probeWorkload('after-restart'));
  const spawnedAt = await controller.start();
  const whole = (await observer.admission('after-restart')) - spawnedAt;
  const excused = subject === 'kueue' ? certificateWaitMs(controller.log()) : 0;
  return { restart: (whole - excused) / 1000, wholeRestart: whole / 1000 };
}

async function run(rig: Rig): Promise<Measurement> {
  const { api, observer, controller } = rig;
  const count = rig.scaled(WORKLOADS);
  const queues = names('queue', 30);
  await createAll(api, [
    flavor({ nodeLabels: POOL }),
    ...nodes(rig.scaled(200, 5)),
    ...queues.flatMap((name) => queuePair(name, { cpu: 0 })),
    ...queuePair('probes', { cpu: 100 }),
    ...waiting(count, queues),
  ]);
  await observer.start(api);

  const stop = await rig.profile();
  const spawnedAt = await controller.start();
  const busy = await probeWhileExplaining(rig, count);
  await queuesReport(rig, count);
  const profile = await stop(count);
  await observer.quiet(1000);
  const idle: number[] = [];
  for (const name of names('idle', IDLE_PROBES)) idle.push(await probe(rig, name));
  const explained = [...observer.sightings].filter(
    ([name, { explainedAt }]) => name.startsWith('waiting') && explainedAt,
  );
  const figures = {
    memory: peakMiB(controller.pid ?? Number.NaN),
    explained: explained.length,
    share: explained.length / count,
    explainedAfter: (observer.latest('explainedAt') - spawnedAt) / 1000,
    busy: percentile(busy, 50),
    busyWorst: percentile(busy, 100),
    idle: percentile(idle, 50),
    slowdown: percentile(busy, 50) / percentile(idle, 50),
  };
  return { figures: { ...figures, ...(await restart(rig)) }, profile };
}

export const backlog: Scenario = {
  title: '10,000 waiting Workloads in 30 queues; 200 nodes; then a restart',
  figures: {
    memory: { label: 'peak RSS, MiB', targets: [{ against: 'kueue', is: '<=', bound: 1 }] },
    explained: { label: 'say why they wait' },
    share: { label: '  as a share of all', targets: [{ is: '>=', bound: 1 }] },
    explainedAfter: { label: '  the last, s after the start' },
    busy: { label: 'median admission meanwhile, ms' },
    busyWorst: { label: 'worst admission meanwhile, ms' },
    idle: { label: 'median admission when idle, ms' },
    slowdown: { label: 'meanwhile over idle', targets: [{ is: '<=', bound: 1.5 }] },
    restart: { label: 'restart to first admission, s', targets: [{ against: 'kueue', is: '<=', bound: 2 }] },
    wholeRestart: { label: "  with Kueue's certificate wait, s" },
  },
  run,
};

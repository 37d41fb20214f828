/** A backlog that has run times to go on, beside a queue with quota to spare: admissions with forecasts and without. */
import { setTimeout as sleep } from 'node:timers/promises';
import { flavor, type Json, merge } from '../../harness/index.ts';
import { holds } from '../observer.ts';
import { peakMiB } from '../profile.ts';
import { createAll, type Rig } from '../rig.ts';
import type { Measurement, Scenario } from '../scenario.ts';
import { percentile } from '../statistics.ts';
import { probe } from './backlog.ts';
import { names, nodes, POOL, queuePair, waiting } from './fleet.ts';

const WORKLOADS = 10_000;
const QUEUES = 30;
const PROBES = 150;
/** Each probe is a change, so a forecast is always due. */
const PROBE_GAP_MS = 100;

function lasting(object: Json, index: number): Json {
  return merge(object, { metadata: { annotations: { 'berth.dev/expected-duration': `${60 + (index % 97)}m` } } });
}

async function term(rig: Rig, name: string, isOn: boolean): Promise<{ latencies: number[]; memory: number }> {
  const { controller, observer } = rig;
  const estimated = (): boolean => observer.sightings.values().some((each) => holds(each.workload, 'StartEstimated'));
  await controller.start([`--publish-estimates=${isOn}`]);
  if (isOn) await observer.until('a first estimate', estimated);
  await observer.until('every reason', () =>
    observer.sightings.values().every((it) => it.explainedAt ?? it.admittedAt),
  );
  await observer.quiet(1000);
  const latencies: number[] = [];
  for (const each of names(name, PROBES)) {
    latencies.push(await probe(rig, each));
    await sleep(PROBE_GAP_MS);
  }
  const memory = peakMiB(controller.pid ?? Number.NaN);
  return { latencies, memory };
}

async function run(rig: Rig): Promise<Measurement> {
  const queues = names('queue', QUEUES);
  await createAll(rig.api, [
    flavor({ nodeLabels: POOL }),
    ...nodes(200),
    ...queues.flatMap((name) => queuePair(name, { cpu: 4 })),
    ...queuePair('probes', { cpu: 100 }),
    ...waiting(rig.scaled(WORKLOADS, 10 * QUEUES), queues).map(lasting),
  ]);
  await rig.observer.start(rig.api);
  const off = await term(rig, 'off', false);
  await rig.controller.stop('SIGTERM');
  const stop = await rig.profile();
  const on = await term(rig, 'on', true);
  const figures = {
    off: percentile(off.latencies, 50),
    on: percentile(on.latencies, 50),
    offTail: percentile(off.latencies, 95),
    onTail: percentile(on.latencies, 95),
    offMemory: off.memory,
    onMemory: on.memory,
  };
  return { figures, profile: await stop(PROBES) };
}

export const forecasts: Scenario = {
  title: 'Admissions beside 10,000 Workloads that have expected durations, without forecasts and with them',
  isBerthOnly: true,
  figures: {
    off: { label: 'median admission without, ms' },
    on: { label: '  with' },
    offTail: { label: '95th percentile without, ms' },
    onTail: { label: '  with' },
    offMemory: { label: 'peak RSS without, MiB' },
    onMemory: { label: '  with' },
  },
  run,
};

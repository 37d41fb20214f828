/** `make soak`: a steady stream of Jobs through one Berth, whose memory must stay flat. Reads MINUTES and SEED. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Berth, type Cluster, condition, ignore, startBerth, startCluster } from '../harness/index.ts';
import { Dice } from '../oracle/dice.ts';
import { furnish, randomJob } from './scenario.ts';
import { wholeNumber } from './settings.ts';
import { trendOf } from './trend.ts';

const SAMPLES = 120;
const MAX_UNFINISHED = 16;
const GAUGES = [
  { name: 'live heap', metric: 'nodejs_heap_size_used_bytes', allowance: 0.03 },
  { name: 'RSS', metric: 'process_resident_memory_bytes', allowance: 0.1 },
];

const minutes = wholeNumber('MINUTES', 20);
const dice = new Dice(String(wholeNumber('SEED', 1)));
const finished = new Set<string>();

async function submit({ api }: Cluster, signal: AbortSignal): Promise<void> {
  await api.watch('Job', (_, job) => {
    if (condition(job, 'Complete')?.status !== 'True' || finished.has(job.metadata.uid)) return;
    finished.add(job.metadata.uid);
    if (!signal.aborted) void api.delete(job).catch(ignore(404));
  });
  for (let created = 0; !signal.aborted; await sleep(600)) {
    if (created - finished.size < MAX_UNFINISHED) await api.create(randomJob(dice, created++));
  }
}

function total(metrics: string, name: string): number {
  const lines = metrics.matchAll(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, 'gm'));
  return lines.reduce((sum, [, value]) => sum + Number(value), 0);
}

async function measure(berth: Berth): Promise<boolean> {
  const began = Date.now();
  const rows: { mib: number[]; jobs: number; preempted: number }[] = [];
  console.log('seconds\tjobs\tpreempted\theap MiB\tRSS MiB');
  for (let sample = 1; sample <= SAMPLES; sample++) {
    await sleep(Math.max(0, began + (sample * minutes * 60_000) / SAMPLES - Date.now()));
    const metrics = await berth.metrics();
    const mib = GAUGES.map(({ metric }) => total(metrics, metric) / 2 ** 20);
    if (mib.includes(0)) throw new Error('/metrics does not report memory');
    const row = { mib, jobs: finished.size, preempted: total(metrics, 'kueue_preempted_workloads_total') };
    rows.push(row);
    const seconds = Math.round((Date.now() - began) / 1000);
    console.log([seconds, row.jobs, row.preempted, ...mib.map((each) => each.toFixed(1))].join('\t'));
  }
  const verdicts = GAUGES.map(({ name, allowance }, index) => {
    const series = rows.map(({ mib }) => mib[index] ?? 0);
    const { early, late, isFlat } = trendOf(series, allowance);
    console.log(`${name}: ${early.toFixed(1)} MiB early, ${late.toFixed(1)} MiB late: ${isFlat ? 'flat' : 'RISING'}`);
    return isFlat;
  });
  const [before, last] = [rows.at(-SAMPLES / 4), rows.at(-1)];
  const wasBusy = !!before && !!last && last.jobs > before.jobs && last.preempted > before.preempted;
  if (!wasBusy) console.log('No Job finished, or none was preempted, in the last quarter.');
  return wasBusy && !verdicts.includes(false);
}

const cluster = await startCluster();
const done = new AbortController();
try {
  const preload = import.meta.resolve('./collect-garbage.ts');
  const berth = await startBerth(cluster, { env: { NODE_OPTIONS: `--expose-gc --import=${preload}` } });
  await furnish(cluster);
  const [isFlat] = await Promise.all([measure(berth).finally(() => done.abort()), submit(cluster, done.signal)]);
  process.exitCode = isFlat ? 0 : 1;
} finally {
  done.abort();
  await cluster.stop();
}

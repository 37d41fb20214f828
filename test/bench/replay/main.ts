/**
 * `make bench-replay`: the ITP trace through the simulator.
 * PARTS=speed,policies picks one, ROWS=1,6 some policies, and NODES the cluster's size.
 */

import { capacityOf } from '../../../src/sim/replay/capacity.ts';
import type { TraceJob } from '../../../src/sim/replay/replay.ts';
import { summarize, waitsIn } from '../../../src/sim/replay/summary.ts';
import { percentile } from '../statistics.ts';
import { clusterFor, gpusOf, itpJobs, replayed, type Setup } from './itp.ts';

const { BERTH_UPSTREAM, PARTS = 'speed,policies', NODES = '170', ROWS } = process.env;
const RUNS = 3;
const TARGET_SECONDS = 60;
const HOUR = 3600;

const SIZES = [
  [1, 1],
  [2, 4],
  [8, 8],
  [16, 64],
];

/** The limits that users are taken to choose from. Each takes the shortest that is half as long again as the job. */
const LIMITS = [1, 4, 12, 24, 72, 168].map((hours) => hours * HOUR);

const POLICIES: Record<string, Partial<Setup> & { hasLimits?: boolean }> = {
  "Berth's defaults": {},
  'With time limits': { hasLimits: true },
  '`--hold-after 1m`': { holdAfterMs: 60_000 },
  '`--hold-after 1h`': { holdAfterMs: 3_600_000 },
  'No holds': { holdAfterMs: Infinity },
  StrictFIFO: { strategy: 'StrictFIFO' },
  'Quota alone': { fit: 'advise' },
  'Tenants that reclaim': { queues: 'tenants', preemption: { reclaimWithinCohort: 'Any' } },
};

function speed(jobs: TraceJob[]): void {
  const cluster = clusterFor(jobs, { nodes: Number(NODES), queues: 'tenants' });
  let waited = 0;
  const seconds = Array.from({ length: RUNS }, () => {
    const before = process.cpuUsage();
    waited = replayed(cluster, jobs).filter(({ job, start }) => start !== job.submit).length / jobs.length;
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1e6;
  });
  const [least, median, most] = [1, 50, 100].map((percent) => percentile(seconds, percent).toFixed(1));
  const isMet = Number(most) < TARGET_SECONDS && waited >= 0.25;
  console.log(
    `${isMet ? 'met   ' : 'MISSED'}  ${jobs.length} jobs on ${NODES} nodes, of which ${Math.round(100 * waited)}% wait: ` +
      `${median} s of CPU, from ${least} to ${most} in ${RUNS} runs (target: ${TARGET_SECONDS} s, with a quarter waiting)`,
  );
}

function policies(trace: TraceJob[]): void {
  const row = (cells: unknown[]): void => console.log(`| ${cells.join(' | ')} |`);
  const hours = (seconds = Number.NaN): string => (seconds / HOUR).toFixed(1);
  const gpuHours = (seconds: number): string => Math.round(seconds / HOUR).toLocaleString('en-US');
  const limited = trace.map((job) => ({ ...job, limit: LIMITS.find((limit) => limit >= 1.5 * job.duration) }));
  const sizes = SIZES.map(([least, most]) => (least === most ? least : `${least} to ${most}`));
  row(['', ...sizes, 'Longest', 'Used', 'Idle', 'Lost']);
  const chosen = Object.entries(POLICIES).filter((_, index) => ROWS?.split(',').includes(String(index + 1)) ?? true);
  for (const [name, { hasLimits, ...setup }] of chosen) {
    const cluster = clusterFor(trace, { nodes: Number(NODES), queues: 'one', ...setup });
    const records = replayed(cluster, hasLimits ? limited : trace);
    const summary = summarize(records, capacityOf(cluster.snapshot));
    const waits = SIZES.map(([least, most]) =>
      waitsIn(records.filter(({ job }) => gpusOf(job) >= least && gpusOf(job) <= most)),
    );
    row([
      summary.neverStarted > 0 ? `${name} (${summary.neverStarted} never start)` : name,
      ...waits.map((each) => `${hours(each?.mean)} / ${hours(each?.p95)}`),
      hours(summary.waits?.max),
      `${(100 * (summary.utilisation ?? 0)).toFixed(1)}%`,
      gpuHours(summary.idleWhileWaiting),
      gpuHours(summary.lostToPreemption + summary.heldNotWhole),
    ]);
  }
}

if (!BERTH_UPSTREAM) throw new Error('Set BERTH_UPSTREAM to a directory that holds traces/itp_jobs.csv.');
if (PARTS.includes('speed')) speed(itpJobs(BERTH_UPSTREAM));
if (PARTS.includes('policies')) policies(itpJobs(BERTH_UPSTREAM));

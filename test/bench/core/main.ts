/** `make bench-core`: the core alone, in memory. PARTS=trace,large,fork,scale picks some of it. */

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { HEAP_FLAGS } from '../../../src/cli/controller/heap.ts';
import { busyCore, fork } from './fork.ts';
import { GANGS, gang, preemption } from './large-decisions.ts';
import { median } from './rig.ts';
import type { Scale } from './scale.ts';
import { replay } from './trace.ts';

const RUNS = 3;

const { BERTH_UPSTREAM, PARTS = 'trace,large,fork,scale' } = process.env;
const whole = (value: number): string => Math.round(value).toLocaleString('en-US');
const repeated = <T>(run: () => T): T[] => Array.from({ length: RUNS }, run);

function report(what: string, figure: string, target: string, isMet: boolean): void {
  console.log(`${isMet ? 'met   ' : 'MISSED'}  ${what}: ${figure} (target: ${target})`);
}

function traces(directory: string): void {
  for (const file of ['openb_pod_list_default.csv', 'openb_pod_list_gpuspec33.csv']) {
    for (const order of ['in time order', 'all at once'] as const) {
      const runs = repeated(() => replay(directory, file, order));
      const rate = median(runs.map(({ perSecond }) => perSecond));
      const { decisions, admitted, gpus } = runs[0] as (typeof runs)[number];
      report(`${file}, ${order}`, `${whole(rate)} decisions/s`, '10,000', rate >= 10_000);
      console.log(
        `        ${decisions} decisions, ${admitted} admitted; at the peak ${gpus.free} of ${gpus.total} GPUs free, ${gpus.unusable} of them unusable`,
      );
    }
  }
}

function large(): void {
  for (const [name, options] of Object.entries(GANGS)) {
    const ms = median(repeated(() => gang(options)));
    report(`1,000 pods on 5,000 nodes, ${name}`, `${ms.toFixed(1)} ms`, '50 ms', ms <= 50);
  }
  const ms = median(repeated(preemption));
  report('700 victims on 2,000 nodes', `${whole(ms)} ms`, '1,000 ms', ms <= 1000);
}

function forks(): void {
  const core = busyCore();
  const runs = repeated(() => fork(core));
  const [snapshot, from] = [median(runs.map((run) => run.snapshotMs)), median(runs.map((run) => run.fromMs))];
  report('a snapshot of 2,000 nodes and 10,000 Workloads', `${snapshot.toFixed(1)} ms`, '20 ms', snapshot <= 20);
  report('a core from that snapshot', `${whole(from)} ms`, '1,000 ms', from <= 1000);
}

function scale(): void {
  const run = (size: string): Scale =>
    JSON.parse(
      execFileSync(process.execPath, [...HEAP_FLAGS, '--expose-gc', join(import.meta.dirname, 'scale.ts'), size], {
        encoding: 'utf8',
      }),
    );
  const [tenth, full] = [run('0.1'), run('1')];
  const growth = (figure: Exclude<keyof Scale, 'stalls'>, unit: string): string =>
    `${whole(tenth[figure])} to ${whole(full[figure])} ${unit}, ${(full[figure] / tenth[figure]).toFixed(1)}×`;
  report(
    `${whole(full.waiting)} waiting and ${whole(full.pods)} pods, peak memory`,
    `${whole(full.peakMiB)} MiB`,
    '1,536 MiB',
    full.peakMiB <= 1536,
  );
  report('live heap from a tenth of that size', growth('liveMiB', 'MiB'), '10×', full.liveMiB <= 10 * tenth.liveMiB);
  report(
    'time per decision',
    growth('microsPerDecision', 'µs'),
    '2×',
    full.microsPerDecision <= 2 * tenth.microsPerDecision,
  );
  console.log(`        time per admission: ${growth('microsPerAdmission', 'µs')}`);
  const longest = Math.max(...full.stalls.map(({ ms }) => ms));
  report('longest stall of the event loop', `${whole(longest)} ms`, '100 ms', longest < 100);
  for (const { phase, ms, cpuMs, gcMs, kernelMs } of full.stalls) {
    console.log(
      `        ${phase}: ${whole(ms)} ms (${whole(cpuMs)} on the CPU, ${whole(gcMs)} collecting garbage, ${whole(kernelMs)} in the kernel)`,
    );
  }
}

if (PARTS.includes('trace')) {
  if (BERTH_UPSTREAM) traces(join(BERTH_UPSTREAM, 'traces'));
  else console.log('skipped the trace: BERTH_UPSTREAM is not set');
}
if (PARTS.includes('large')) large();
if (PARTS.includes('fork')) forks();
if (PARTS.includes('scale')) scale();

/** `make bench`: Berth on a real control plane, beside the ceiling and Kueue. A missed target is not a failure. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join, relative } from 'node:path';
import { ROOT } from '../harness/index.ts';
import { type Options, readOptions, type ScenarioName, type Subject } from './options.ts';
import { judge, type Result, type Results, table } from './report.ts';
import { withRig } from './rig.ts';
import type { Scenario } from './scenario.ts';
import { backlog } from './scenarios/backlog.ts';
import { baseline } from './scenarios/baseline.ts';
import { burst, manyNodes } from './scenarios/burst.ts';
import { forecasts } from './scenarios/forecasts.ts';
import { latency } from './scenarios/latency.ts';
import { stalls } from './scenarios/stalls.ts';

const SCENARIOS: Record<ScenarioName, Scenario> = {
  burst,
  nodes: manyNodes,
  baseline,
  latency,
  backlog,
  forecasts,
  stalls,
};

function takesPart(subject: Subject, scenario: Scenario): boolean {
  // An earlier build may not have the flag that turns forecasts off.
  if (subject === 'before' && scenario === forecasts) return false;
  const { hasCeiling = false, isBerthOnly } = scenario;
  return subject === 'ceiling' ? hasCeiling : subject !== 'kueue' || !isBerthOnly;
}

function measure(options: Options, name: ScenarioName, subject: Subject, dir: string): Promise<Result> {
  const { run, runsPods = false, isBerthOnly = false } = SCENARIOS[name];
  const start = performance.now();
  return withRig(
    { ...options, subject, runsPods, hasDefaultLease: isBerthOnly, logFile: join(dir, `${name}-${subject}.log`) },
    async (rig) => ({
      ...(await run(rig)),
      errors: rig.controller.errors(),
      wallSeconds: (performance.now() - start) / 1000,
    }),
  );
}

async function main(options: Options): Promise<void> {
  const dir = join(ROOT, '.dev/bench', new Date().toISOString().replaceAll(':', '-'));
  const file = join(dir, 'results.json');
  mkdirSync(dir, { recursive: true });
  const hardware = { cpu: cpus()[0]?.model, cores: availableParallelism(), gib: Math.round(totalmem() / 2 ** 30) };
  const record = { hardware, scale: options.scale, notes: options.notes, scenarios: {} as Record<string, unknown> };
  console.log([`${hardware.cores} cores of ${hardware.cpu}, ${hardware.gib} GiB`, ...options.notes].join('\n'));
  if (options.scale !== 1) console.log(`Counts are multiplied by ${options.scale}; the targets are for full size.`);
  for (const name of options.scenarios) {
    const scenario = SCENARIOS[name];
    const results: Results = {};
    const failures: Record<string, string> = {};
    console.log(`\n${name}: ${scenario.title}`);
    for (const subject of options.subjects.filter((subject) => takesPart(subject, scenario))) {
      try {
        results[subject] = await measure(options, name, subject, dir);
      } catch (error) {
        failures[subject] = String(error);
        console.error(`${subject} failed: ${error}`);
        process.exitCode = 1;
      }
      record.scenarios[name] = { results, failures, targets: judge(scenario, results) };
      writeFileSync(file, `${JSON.stringify(record, null, 2)}\n`);
    }
    if (Object.keys(results).length > 0) console.log(table(scenario, results));
  }
  console.log(`\nFigures and logs are in ${relative(process.cwd(), dir)}`);
}

try {
  await main(readOptions(process.env));
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}

/** `make bench-autoscaled`: one stream of gangs under each real autoscaler, queued by Berth and by Kueue. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { installCrds, type Json, ROOT } from '../harness/index.ts';
import { type Autoscaler, absenceOf, startAutoscaler } from '../peers/autoscalers/autoscaler.ts';
import { CLUSTER_AUTOSCALER } from '../peers/autoscalers/cluster-autoscaler.ts';
import { KARPENTER } from '../peers/autoscalers/karpenter.ts';
import {
  CAP,
  CLOUD,
  drawGangs,
  type Gang,
  type Outcome,
  runStream,
  streamQueues,
} from '../peers/autoscalers/stream.ts';
import { choose, readOptions, type Subject } from './options.ts';
import { aligned, digits } from './report.ts';
import { createAll, withRig } from './rig.ts';
import { queuesReport } from './scenarios/fleet.ts';

const LIMIT_SECONDS = 900;
const AUTOSCALERS = { 'cluster-autoscaler': CLUSTER_AUTOSCALER, karpenter: KARPENTER };

interface Setup {
  subject: Subject;
  config?: Json;
  /** In GPUs, if not four times the pool's cap. */
  quota?: number;
}

/** A time-out of 5 minutes and Kueue's default back-off, at the stream's scale of a tenth. */
function waitForPodsReady(blockAdmission: boolean): Json {
  const requeuingStrategy = { backoffBaseSeconds: 6, backoffMaxSeconds: 360 };
  return { waitForPodsReady: { timeout: '30s', blockAdmission, requeuingStrategy } };
}

const SETUPS = {
  berth: { subject: 'berth' },
  kueue: { subject: 'kueue', config: waitForPodsReady(false) },
  'kueue-block': { subject: 'kueue', config: waitForPodsReady(true) },
  'kueue-quota': { subject: 'kueue', config: waitForPodsReady(false), quota: CAP },
} satisfies Record<string, Setup>;

const FIGURES: Record<keyof Outcome, string> = {
  finished: 'gangs finished',
  seconds: `time to finish, s (at most ${LIMIT_SECONDS})`,
  meanWaitSeconds: 'mean wait until whole, s',
  partialGpuSeconds: 'GPU-seconds held by gangs that were not whole',
  longestPartialSeconds: 'longest that a gang was partly running, s',
  requeues: 'requeues',
  peakNodes: 'peak nodes',
};

function chosen<T>(variable: string, known: Record<string, T>): [string, T][] {
  const names = choose(variable, process.env[variable], Object.keys(known));
  return Object.entries(known).filter(([name]) => names.includes(name));
}

function measure(autoscaler: Autoscaler, setup: Setup, gangs: Gang[], logFile: string): Promise<Outcome> {
  const { subject, config, quota } = setup;
  const options = { ...readOptions(process.env), subject, config, runsPods: true, hasDefaultLease: false, logFile };
  return withRig(options, async (rig) => {
    await installCrds(rig.api, autoscaler.crds());
    await createAll(rig.api, streamQueues(quota));
    await startAutoscaler(rig.cluster, autoscaler, CLOUD);
    await rig.controller.start();
    await queuesReport(rig, 0);
    return runStream(rig.cluster, gangs, LIMIT_SECONDS);
  });
}

async function main(): Promise<void> {
  const seed = Number(process.env.SEED || 1);
  if (!Number.isInteger(seed)) throw new Error('SEED must be a whole number.');
  const { subjects, notes } = readOptions(process.env);
  const setups = chosen<Setup>('SETUPS', SETUPS).filter(
    ([, { subject }]) => subject === 'berth' || subjects.includes(subject),
  );
  const autoscalers = chosen('AUTOSCALERS', AUTOSCALERS);
  const gangs = drawGangs(seed);
  const work = gangs.reduce((sum, { pods, gpu, work }) => sum + (pods * gpu * work) / 1000, 0);
  const dir = join(ROOT, '.dev/bench', new Date().toISOString().replaceAll(':', '-'));
  mkdirSync(dir, { recursive: true });
  console.log(
    [`Seed ${seed}: ${gangs.length} gangs, ${digits(work)} GPU-seconds of work, ${CAP} GPUs`, ...notes].join('\n'),
  );
  const record: Record<string, Record<string, Outcome>> = {};
  for (const [key, autoscaler] of autoscalers) {
    const absence = absenceOf(autoscaler);
    console.log(`\n${autoscaler.name}${absence ? ` is left out: ${absence}.` : ''}`);
    if (absence) continue;
    const outcomes: Record<string, Outcome> = {};
    record[key] = outcomes;
    for (const [name, setup] of setups) {
      outcomes[name] = await measure(autoscaler, setup, gangs, join(dir, `${key}-${name}.log`));
      writeFileSync(join(dir, 'results.json'), `${JSON.stringify({ seed, ...record }, null, 2)}\n`);
    }
    const rows = Object.entries(FIGURES).map(([figure, label]) => [
      label,
      ...Object.values(outcomes).map((outcome) => digits(outcome[figure as keyof Outcome])),
    ]);
    console.log(aligned([['', ...Object.keys(outcomes)], ...rows]));
  }
  console.log(`\nFigures and logs are in ${relative(process.cwd(), dir)}`);
}

try {
  await main();
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}

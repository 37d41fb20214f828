/** Plays the input that is its first argument, and prints its figures as JSON each time that they get worse. */
import { writeSync } from 'node:fs';
import { runSlice } from '../../../src/controllers/slice.ts';
import { WORK_PER_MS } from '../../../src/fit/model/budget.ts';
import { type Input, plainlyFits } from '../../worst/inputs.ts';
import { type Meter, type Outcome, play } from '../../worst/play.ts';

/** Times are milliseconds of the main thread's CPU, so other programs on the machine hardly change them. */
export interface Figures {
  /** The longest call of each kind, how much of it a budget counted, and the phase that it was in. */
  longest: Record<string, { ms: number; countedMs: number; phase: string }>;
  phase: string;
  /** Absent if the play threw or was killed. */
  outcome?: Omit<Outcome, 'verdicts'> & { verdict: string | undefined };
  faults: string[];
}

const input: Input = JSON.parse(process.argv[2] ?? '');
const figures: Figures = { longest: {}, phase: '', faults: [] };
const print = (): void => void writeSync(1, `${JSON.stringify(figures)}\n`);

function cpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

let spent = 0;
let countedMs = 0;
let callStart: number | undefined;
const meter: Meter = {
  limit: Number(process.argv[3]) * 1000,
  slice(core, now, onDecision) {
    const before = core.work;
    const isDone = runSlice(core.decide(now), onDecision);
    countedMs = (core.work - before) / WORK_PER_MS;
    return isDone;
  },
  get total(): number {
    return spent + (callStart === undefined ? 0 : cpuMs() - callStart);
  },
  call(what, phase, call) {
    if (phase !== figures.phase) {
      figures.phase = phase;
      print();
    }
    [callStart, countedMs] = [cpuMs(), 0];
    const result = call();
    const ms = cpuMs() - callStart;
    [spent, callStart] = [spent + ms, undefined];
    if (ms > (figures.longest[what]?.ms ?? 0)) {
      figures.longest[what] = { ms, countedMs, phase };
      print();
    }
    return result;
  },
};

try {
  const { verdicts, ...outcome } = play(input, meter);
  figures.outcome = { ...outcome, verdict: verdicts[0]?.slice(0, 200) };
  if (!verdicts.every(Boolean)) figures.faults.push('a Workload does not say why it waits');
  if (plainlyFits(input) && verdicts[0] !== 'admitted') figures.faults.push('a gang that plainly fits is not admitted');
  for (const [phase, ms] of Object.entries(outcome.lightWaits))
    if (ms === Infinity) figures.faults.push(`the other tenant is not admitted in ${phase}`);
} catch (error) {
  figures.faults.push(`in ${figures.phase}: ${(error as Error).stack?.split('\n', 3).join('')}`);
}
print();

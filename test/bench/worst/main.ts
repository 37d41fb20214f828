/** `make bench-worst`: searches for the inputs with which one tenant holds the core longest. */
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { HEAP_FLAGS } from '../../../src/cli/controller/heap.ts';
import { AT_THE_LIMITS, type Input, inputs, NAMED } from '../../worst/inputs.ts';
import type { Figures } from './measure.ts';

const TARGET_MS = 100;
/** A child stops itself between two calls. One that is stuck in a call is killed this long after its limit. */
const GRACE_SECONDS = 60;
const SHOWN = 5;

const { INPUT, PROFILE } = process.env;
const [seed, cases, seconds] = Object.entries({ SEED: 1, CASES: 40, LIMIT: 20 }).map(([name, fallback]) => {
  const value = Number(process.env[name] || fallback);
  if (!Number.isInteger(value) || value < 0) throw new Error(`${name} must be a whole number.`);
  return value;
}) as [number, number, number];

interface Finding {
  input: Input;
  stallMs: number;
  text: string;
  isFaulty: boolean;
}

function worstOf(byPhase: Record<string, number>): string {
  const [phase, ms] = Object.entries(byPhase).reduce((a, b) => (b[1] > a[1] ? b : a));
  return `${Math.round(ms)} ms (${phase})`;
}

function measure(input: Input): Finding {
  const profiling = PROFILE ? ['--cpu-prof', `--cpu-prof-dir=${PROFILE}`] : [];
  const args = [
    ...HEAP_FLAGS,
    ...profiling,
    join(import.meta.dirname, 'measure.ts'),
    JSON.stringify(input),
    `${seconds}`,
  ];
  const timeout = (seconds + GRACE_SECONDS) * 1000;
  const child = spawnSync(process.execPath, args, {
    encoding: 'utf8',
    timeout,
    killSignal: 'SIGKILL',
    maxBuffer: 2 ** 26,
  });
  const last = child.stdout.trim().split('\n').at(-1);
  if (!last) throw new Error(`cannot play ${JSON.stringify(input)}: ${child.stderr}`);
  const { longest, phase, outcome, faults }: Figures = JSON.parse(last);
  if (child.status !== 0) faults.push(`killed in ${phase} (${child.signal ?? child.status})`);
  const calls = Object.entries(longest).sort(([, a], [, b]) => b.ms - a.ms);
  const lines = [
    `make bench-worst INPUT='${JSON.stringify(input)}'`,
    `longest: ${calls
      .slice(0, 4)
      .map(([what, { ms, countedMs, phase }]) => {
        const counted = what === 'decide' ? `, ${Math.round(countedMs)} counted` : '';
        return `${what} ${Math.round(ms)} ms (${phase}${counted})`;
      })
      .join(', ')}`,
    outcome && `other tenant waits ${worstOf(outcome.lightWaits)}; busy for ${worstOf(outcome.costs)}`,
    outcome?.cutShortIn && `cut short in ${outcome.cutShortIn}, after ${seconds} s`,
    outcome?.verdict,
    ...faults.map((fault) => `FAULT: ${fault}`),
  ];
  const stallMs = child.status === 0 ? (calls[0]?.[1].ms ?? 0) : timeout;
  const finding = { input, stallMs, text: lines.filter(Boolean).join('\n    '), isFaulty: faults.length > 0 };
  console.log(finding.text);
  return finding;
}

function chosen(text: string): Input[] {
  if (text.startsWith('{')) return [JSON.parse(text)];
  return text.split(',').flatMap((name) => {
    if (name === 'named') return Object.values(NAMED);
    if (!Object.hasOwn(NAMED, name)) throw new Error(`INPUT takes JSON, named, or some of ${Object.keys(NAMED)}.`);
    return NAMED[name as keyof typeof NAMED];
  });
}

const worstFirst = (findings: Finding[]): Finding[] => findings.toSorted((a, b) => b.stallMs - a.stallMs);

/** Two thirds of the cases are drawn. The rest vary the worst so far, in what leaves the size of its gang alone. */
async function search(): Promise<Finding[]> {
  const drawn = await fc.sample(inputs(AT_THE_LIMITS), { seed, numRuns: cases });
  const findings = drawn.splice(0, Math.ceil((cases * 2) / 3)).map(measure);
  const traits = ['rules', 'topology', 'fill', 'preemption', 'flavors', 'partial', 'resourceGroups'] as const;
  for (const [index, donor] of drawn.entries()) {
    const { input } = worstFirst(findings)[0] as Finding;
    const differing = traits.filter((trait) => JSON.stringify(donor[trait]) !== JSON.stringify(input[trait]));
    const trait = differing[index % differing.length];
    const varied = trait ? { ...input, [trait]: donor[trait] } : input;
    if (findings.every((each) => JSON.stringify(each.input) !== JSON.stringify(varied))) findings.push(measure(varied));
  }
  return findings;
}

const findings = worstFirst(INPUT ? chosen(INPUT).map(measure) : await search());
if (!INPUT)
  console.log(
    `\nThe worst:\n${findings
      .slice(0, SHOWN)
      .map(({ text }) => text)
      .join('\n')}`,
  );
const over = findings.filter(({ stallMs }) => stallMs > TARGET_MS).length;
const faulty = findings.filter(({ isFaulty }) => isFaulty).length;
console.log(`\nOf ${findings.length} inputs, ${over} have a call of over ${TARGET_MS} ms, and ${faulty} have a fault.`);
if (faulty > 0) process.exitCode = 1;

import { accessSync, constants, existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

export const SCENARIOS = ['burst', 'nodes', 'baseline', 'latency', 'backlog', 'forecasts', 'stalls'] as const;
export type ScenarioName = (typeof SCENARIOS)[number];

/** `berth` runs on Kueue's CRDs, `berth-own` on its own. `before` is another checkout's build on the same as that. */
export const SUBJECTS = ['ceiling', 'kueue', 'berth', 'before', 'berth-own'] as const;
export type Subject = (typeof SUBJECTS)[number];

/** Of the scenario `stalls`, in the order in which they run. */
export const CASES = ['apart', 'nearly', 'huge', 'combined', 'stream', 'preempting', 'resources', 'shapes'] as const;
export type Case = (typeof CASES)[number];

export interface Options {
  scenarios: ScenarioName[];
  subjects: Subject[];
  cases: Case[];
  scale: number;
  /** Whether Kueue's CRDs are at hand. */
  upstream: boolean;
  kueueBin: string;
  /** The checkout that `before` was built in. */
  baseline: string;
  /** Why a subject is left out. */
  notes: string[];
}

export function choose<T extends string>(variable: string, text: string | undefined, known: readonly T[]): T[] {
  if (!text) return [...known];
  const names = text.split(',').map((name) => name.trim());
  const unknown = names.find((name) => !known.includes(name as T));
  if (unknown !== undefined) throw new Error(`${variable} takes ${known.join(', ')}, not ${JSON.stringify(unknown)}.`);
  return known.filter((name) => names.includes(name));
}

function obstacle(subject: Subject, env: NodeJS.ProcessEnv): string | undefined {
  if (subject === 'kueue' && !env.KUEUE_BIN) return 'KUEUE_BIN is not set';
  if (subject === 'before' && !env.BASELINE) return 'BASELINE is not set';
  if (['kueue', 'berth'].includes(subject) && !env.BERTH_UPSTREAM)
    return "BERTH_UPSTREAM is not set, so only Berth's CRDs are used";
  return undefined;
}

export function readOptions(env: NodeJS.ProcessEnv): Options {
  const scale = Number(env.SCALE || 1);
  if (!(scale > 0 && scale <= 10)) throw new Error('SCALE must be a number above 0 and at most 10.');
  const wanted = choose('SUBJECTS', env.SUBJECTS, SUBJECTS).filter(
    (subject) => subject !== 'before' || env.SUBJECTS || env.BASELINE,
  );
  const subjects = wanted.filter((subject) => !obstacle(subject, env));
  const notes = wanted
    .filter((subject) => obstacle(subject, env))
    .map((subject) => `Cannot run ${subject}: ${obstacle(subject, env)}.`);
  if (env.SUBJECTS && notes.length > 0) throw new Error(notes.join('\n'));
  const kueueBin = resolve(env.KUEUE_BIN ?? '');
  if (subjects.includes('kueue')) accessSync(kueueBin, constants.X_OK);
  const baseline = resolve(env.BASELINE ?? '');
  if (subjects.includes('before') && !existsSync(join(baseline, 'dist/cli/bin.js')))
    throw new Error(`BASELINE must be a checkout that is built: run "make -C ${baseline} build".`);
  const cases = choose('CASES', env.CASES, CASES);
  const scenarios = choose('SCENARIOS', env.SCENARIOS, SCENARIOS);
  return { scenarios, subjects, cases, scale, upstream: Boolean(env.BERTH_UPSTREAM), kueueBin, baseline, notes };
}

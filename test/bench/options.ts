import { accessSync, constants } from 'node:fs';
import { resolve } from 'node:path';

export const SCENARIOS = ['burst', 'nodes', 'baseline', 'latency', 'backlog'] as const;
export type ScenarioName = (typeof SCENARIOS)[number];

/** `berth` runs on Kueue's CRDs, `berth-own` on its own. */
export const SUBJECTS = ['ceiling', 'kueue', 'berth', 'berth-own'] as const;
export type Subject = (typeof SUBJECTS)[number];

export interface Options {
  scenarios: ScenarioName[];
  subjects: Subject[];
  scale: number;
  /** Whether Kueue's CRDs are at hand. */
  upstream: boolean;
  kueueBin: string;
  /** Why a subject is left out. */
  notes: string[];
}

function choose<T extends string>(variable: string, text: string | undefined, known: readonly T[]): T[] {
  if (!text) return [...known];
  const names = text.split(',').map((name) => name.trim());
  const unknown = names.find((name) => !known.includes(name as T));
  if (unknown !== undefined) throw new Error(`${variable} takes ${known.join(', ')}, not ${JSON.stringify(unknown)}.`);
  return known.filter((name) => names.includes(name));
}

function obstacle(subject: Subject, env: NodeJS.ProcessEnv): string | undefined {
  if (subject === 'kueue' && !env.KUEUE_BIN) return 'KUEUE_BIN is not set';
  if (['kueue', 'berth'].includes(subject) && !env.BERTH_UPSTREAM)
    return "BERTH_UPSTREAM is not set, so only Berth's CRDs are used";
  return undefined;
}

export function readOptions(env: NodeJS.ProcessEnv): Options {
  const scale = Number(env.SCALE || 1);
  if (!(scale > 0 && scale <= 10)) throw new Error('SCALE must be a number above 0 and at most 10.');
  const wanted = choose('SUBJECTS', env.SUBJECTS, SUBJECTS);
  const subjects = wanted.filter((subject) => !obstacle(subject, env));
  const notes = wanted
    .filter((subject) => obstacle(subject, env))
    .map((subject) => `Cannot run ${subject}: ${obstacle(subject, env)}.`);
  if (env.SUBJECTS && notes.length > 0) throw new Error(notes.join('\n'));
  const kueueBin = resolve(env.KUEUE_BIN ?? '');
  if (subjects.includes('kueue')) accessSync(kueueBin, constants.X_OK);
  const scenarios = choose('SCENARIOS', env.SCENARIOS, SCENARIOS);
  return { scenarios, subjects, scale, upstream: Boolean(env.BERTH_UPSTREAM), kueueBin, notes };
}

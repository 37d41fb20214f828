/** `make test-behaviour`: users' behaviour, judged by pods. Reads SEED, ROUNDS, KINDS, PATIENCE and RELEASE. */
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { wholeNumber } from '../chaos/settings.ts';
import { KINDS } from './kinds.ts';
import { describe, historyOf } from './report.ts';
import { runBehaviour } from './run.ts';

const seed = wholeNumber('SEED', 1);
const rounds = wholeNumber('ROUNDS', 60);
const patienceMs = wholeNumber('PATIENCE', 120) * 1000;
const isRelease = wholeNumber('RELEASE', 0) > 0;
const names = KINDS.map(({ name }) => name);
const chosen = process.env.KINDS ? process.env.KINDS.split(',') : names;
const unknown = chosen.filter((name) => !names.includes(name));
if (unknown.length > 0) throw new RangeError(`KINDS has ${unknown.join(', ')}, and may have ${names.join(', ')}.`);
const kinds = KINDS.filter(({ name }) => chosen.includes(name));

const began = Date.now();
console.log(`Seed ${seed}, ${rounds} rounds.`);
const seconds = (): number => Math.round((Date.now() - began) / 1000);
const onRound = (round: number): void => console.log(`Round ${round} came to rest after ${seconds()} s.`);
const { tally, violations, changes, acts, output } = await runBehaviour({
  seed,
  rounds,
  kinds,
  patienceMs,
  isRelease,
  onRound,
});

console.table(Object.fromEntries(Object.entries(tally).sort()));
for (const violation of violations) console.log(`${describe(seed, violation, changes, acts)}\n`);
console.log(`${changes.length} states judged in ${seconds()} s, ${violations.length} violations.`);
if (violations.length > 0) {
  const dir = mkdtempSync(join(tmpdir(), 'berth-behaviour-'));
  const lines = historyOf([...new Set(acts.flatMap(({ job }) => job ?? []))], changes, acts);
  writeFileSync(join(dir, 'history.txt'), lines.map(({ revision, text }) => `${revision} ${text}`).join('\n'));
  writeFileSync(join(dir, 'history.jsonl'), [...changes, ...acts].map((each) => JSON.stringify(each)).join('\n'));
  writeFileSync(join(dir, 'berth.log'), output.join('\n'));
  console.log(`The whole history and Berth's log are in ${dir}.`);
  process.exitCode = 1;
}

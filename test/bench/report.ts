import type { Subject } from './options.ts';
import type { Measurement, Scenario, Target } from './scenario.ts';

export interface Result extends Measurement {
  /** How often the controller logged each error. */
  errors: Record<string, number>;
  /** With set-up. */
  wallSeconds: number;
}

export type Results = Partial<Record<Subject, Result>>;

export interface Judgement extends Target {
  figure: string;
  subject: Subject;
  value: number;
  met: boolean;
}

function measuredFigures({ figures }: Scenario, results: Results): [string, Scenario['figures'][string]][] {
  return Object.entries(figures).filter(([name]) => Object.values(results).some((result) => name in result.figures));
}

/** Leaves out the targets whose yardstick was not run. Yardsticks run on Kueue's CRDs, so only `berth` has them. */
export function judge(scenario: Scenario, results: Results): Judgement[] {
  const targets = measuredFigures(scenario, results).flatMap(([figure, { targets = [] }]) =>
    targets.map((target) => ({ figure, ...target })),
  );
  return targets.flatMap((target) =>
    (['berth', 'before', 'berth-own'] as const).flatMap((subject) => {
      if (!results[subject] || (target.against && (subject !== 'berth' || !results[target.against]))) return [];
      const yardstick = target.against ? results[target.against]?.figures[target.figure] : 1;
      const value = (results[subject]?.figures[target.figure] ?? Number.NaN) / (yardstick ?? Number.NaN);

      return [{ ...target, subject, value, met: target.is === '>=' ? value >= target.bound : value <= target.bound }];
    }),
  );
}

export function digits(value: number | undefined): string {
  if (value === undefined || Number.isNaN(value)) return '-';
  return value.toFixed(Number.isInteger(value) || value >= 100 ? 0 : value >= 10 ? 1 : 2);
}

function total(counts: Record<string, number>, prefix = ''): number {
  return Object.entries(counts).reduce((sum, [name, count]) => sum + (name.startsWith(prefix) ? count : 0), 0);
}

function figureRows(scenario: Scenario, results: Results): string[][] {
  const judgements = judge(scenario, results);
  const subjects = Object.keys(results) as Subject[];
  return measuredFigures(scenario, results).flatMap(([figure, { label, targets = [] }]) => [
    [label, ...subjects.map((subject) => digits(results[subject]?.figures[figure]))],
    ...targets.map(({ against, is, bound }) => [
      `  target ${is} ${bound}${against ? ` x ${against}` : ''}`,
      ...subjects.map((subject) => {
        const found = judgements.find((j) => j.figure === figure && j.against === against && j.subject === subject);
        return found ? `${digits(found.value)} ${found.met ? 'met' : 'MISSED'}` : '-';
      }),
    ]),
  ]);
}

function profileRows(all: Result[]): string[][] {
  const row = (label: string, read: (result: Result) => number | undefined): string[] => [
    label,
    ...all.map((result) => digits(read(result))),
  ];
  const keys = (read: (result: Result) => object): string[] => [...new Set(all.map(read).flatMap(Object.keys))].sort();
  const each = (prefix: string): string[][] => [
    row(`${prefix}s per Workload or Job`, ({ profile }) => total(profile.requests, prefix) / profile.units),
    ...keys(({ profile }) => profile.requests)
      .filter((name) => name.startsWith(prefix))
      .filter((name) => all.some(({ profile }) => (profile.requests[name] ?? 0) / profile.units >= 0.005))
      .map((name) =>
        row(` ${name.slice(prefix.length)}`, ({ profile }) => (profile.requests[name] ?? 0) / profile.units),
      ),
  ];
  return [
    ...each('write'),
    ...each('webhook'),
    row('seconds profiled', ({ profile }) => profile.seconds),
    ...keys(({ profile }) => profile.cpuSeconds).map((name) =>
      row(`  CPU s, ${name}`, ({ profile }) => profile.cpuSeconds[name]),
    ),
    row('errors logged', ({ errors }) => total(errors)),
    ...keys(({ errors }) => errors).map((name) =>
      row(`  ${JSON.stringify(name.slice(0, 50))}`, ({ errors }) => errors[name] ?? 0),
    ),
    row('seconds with set-up', ({ wallSeconds }) => wallSeconds),
  ];
}

export function table(scenario: Scenario, results: Results): string {
  return aligned([
    ['', ...Object.keys(results)],
    ...figureRows(scenario, results),
    [],
    ...profileRows(Object.values(results)),
  ]);
}

/** Each row is a label and its figures. */
export function aligned(rows: string[][]): string {
  const width = Math.max(...rows.map(([label = '']) => label.length));
  return rows
    .map(([label = '', ...cells]) => (label.padEnd(width) + cells.map((cell) => cell.padStart(13)).join('')).trimEnd())
    .join('\n');
}

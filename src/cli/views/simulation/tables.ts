/** The sentences and tables of a simulation, which the terminal and the page both show. */
import { some } from '../../../reports/job-ref.ts';
import type { Balance, Comparison, JobChange } from '../../../sim/replay/comparison.ts';
import type { Figures, QueueFigures, ResourceFigures, Summary } from '../../../sim/replay/summary.ts';
import { sum, waitOf } from '../../../sim/replay/usage.ts';
import { readable } from '../amounts.ts';
import { countText, delayText, numberText, percentText, timeText } from './figures.ts';
import type { Report, Side } from './report.ts';

/** A figure that the changes move has both values. */
export type Cell = string | { readonly before: string; readonly after: string; readonly isBetter: boolean | undefined };

export interface Table {
  readonly head: readonly string[];
  /** The first cell names the row. */
  readonly rows: readonly (readonly Cell[])[];
}

export interface Column<T> {
  readonly title: string;
  readonly value: (figures: T) => number | null | undefined;
  readonly text: (value: number) => string;
  readonly prefers?: 'less' | 'more';
}

/** A row's figures on both sides. Either may lack the row. */
export interface Pair<T> {
  readonly name: string;
  readonly before: T | undefined;
  readonly after: T | undefined;
}

const SHOWN_REASONS = 5;
const hours = (seconds: number): string => numberText(seconds / 3600);
const less = <T>(title: string, value: Column<T>['value'], text: Column<T>['text']): Column<T> => ({
  ...{ title, value, text },
  prefers: 'less',
});

const JOBS: Column<Figures> = { title: 'Jobs', value: (it) => it.jobs, text: numberText };
export const MEDIAN = less<Figures>('Median wait', (it) => it.waits?.median, timeText);
export const P95 = less<Figures>('P95 wait', (it) => it.waits?.p95, timeText);
export const USE: Column<ResourceFigures | Figures> = {
  title: 'Utilisation',
  value: (it) => it.utilisation,
  text: percentText,
};
export const IDLE = less<Figures>('Idle', (it) => it.idleWhileWaiting, hours);
export const LOST = less<Figures>('Lost', (it) => it.lostToPreemption, hours);
export const HELD = less<Figures>('Held', (it) => it.heldNotWhole, hours);
const NEVER = less<Figures>('Never', (it) => it.neverStarted, numberText);
const OF_QUOTA: Column<Partial<QueueFigures>> = {
  title: 'Of quota',
  value: (it) => it.quotaUtilisation,
  text: percentText,
};

export function headline({ summary, before, fit }: Report): string {
  const both = (text: (of: Summary) => string): string =>
    [...new Set([before?.summary ?? summary, summary].map(text))].join(' → ');
  const { jobs, capacity, measure } = summary;
  const size = `${both((it) => numberText(it.capacity))} ${measure.unit}${capacity === 1 ? '' : 's'}`;
  const mode = fit === 'enforce' ? '' : `, admitted by quota alone (--fit ${fit})`;
  return `${countText(jobs, 'job')} on ${size} over ${both(({ from, to }) => timeText(to - from))}${mode}`;
}

export function queuePairs(report: Report): Pair<QueueFigures>[] {
  return pairsOf(report, ({ byQueue }) => byQueue.map((it) => [it.queue, it])).sort((a, b) =>
    a.name < b.name ? -1 : 1,
  );
}

export function sizePairs(report: Report): Pair<Figures>[] {
  const pairs = pairsOf(report, ({ bySize }) => bySize.map((it) => [it.size, it]));
  return pairs.sort((a, b) => Number.parseInt(a.name, 10) - Number.parseInt(b.name, 10));
}

export function totalPair({ before, summary }: Report): Pair<Figures> {
  return { name: 'All', before: (before ?? { summary }).summary, after: summary };
}

export function queueTable(report: Report): Table {
  const columns: Column<Figures>[] = columnsOf(report);
  const withQuota = columns.toSpliced(columns.indexOf(USE) + 1, 0, OF_QUOTA);
  return tableOf('Queue', withQuota, [totalPair(report), ...queuePairs(report)]);
}

export function sizeTable(report: Report): Table {
  return tableOf(`${report.summary.measure.unit}s`, columnsOf(report), sizePairs(report));
}

/** Undefined where it would only repeat the totals. */
export function resourceTable(report: Report): Table | undefined {
  if (report.summary.byResource.length < 2) return undefined;
  const pairs = pairsOf(report, ({ byResource }) => byResource.map((it) => [it.resource, it]));
  const rows = pairs.map((pair) => {
    const text = (amount: number): string => readable(pair.name, String(amount));
    return [pair.name, cellOf({ title: '', value: (it) => it.capacity, text }, pair), cellOf(USE, pair)];
  });
  return { head: ['Resource', 'Capacity', USE.title], rows };
}

export function legend(report: Report): string[] {
  const { unit } = report.summary.measure;
  const columns = columnsOf(report);
  return [
    `Utilisation: the part of the cluster's ${unit}-time that these jobs used. Of quota: the same, of the nominal quota.`,
    `Idle: ${unit}-hours that no job had while one of these waited.`,
    `Lost: ${unit}-hours of work lost to preemption.`,
    ...(columns.includes(HELD) ? [`Held: ${unit}-hours held by gangs that were not whole.`] : []),
    ...(columns.includes(NEVER)
      ? ['Never: jobs that never started. They are in no other figure but Jobs and Held.']
      : []),
  ];
}

export function changeSentences({ gain, lose, jobs }: Comparison): string[] {
  if (jobs.length === 0) return ['The changes make no difference to any job.'];
  const named = (title: string, changes: JobChange[], more = (_: JobChange): string => ''): string[] => {
    const names = changes.slice(0, 4).map((change) => `${change.name}${more(change)}`);
    return changes.length > 0 ? [`${title}: ${some(names, 3, changes.length)}`] : [];
  };
  const having = (effect: JobChange['effect']): JobChange[] =>
    jobs.filter((it) => it.effect === effect).sort((a, b) => Math.abs(b.delay) - Math.abs(a.delay));
  const by = ({ delay }: JobChange): string => ` (${timeText(Math.abs(delay))})`;
  const [preempted, spared] = [
    jobs.filter((it) => it.evictions > 0),
    jobs.filter((it) => it.evictions < 0 && it.effect !== 'stuck'),
  ];
  return [
    `With the changes, ${countText(gain, 'job')} would gain and ${numberText(lose)} would lose.`,
    ...named('Sooner', having('sooner'), by),
    ...named('Later', having('later'), by),
    ...named('Run only with the changes', having('freed')),
    ...named('Left waiting for good', having('stuck')),
    ...named('Preempted more often', preempted),
    ...named('Preempted less often', spared),
  ];
}

export function balanceTables({ byQueue, byUser }: Comparison): Table[] {
  const table = (title: string, balances: (readonly [string, Balance])[]): Table => ({
    head: [title, 'Gain', 'Lose', 'On average'],
    rows: balances
      .sort(([, a], [, b]) => Math.abs(b.meanDelay) - Math.abs(a.meanDelay))
      .map(([name, it]) => [name, numberText(it.gain), numberText(it.lose), averageText(it)]),
  });
  const queues = byQueue.map((it) => [it.queue, it] as const);
  const users = byUser.map((it) => [it.user, it] as const);
  return [table('Queue', queues), table('User', users)].filter(({ rows }) => rows.length > 0);
}

/** The mean leaves out the jobs that run on one side only, so they are counted beside it. */
function averageText({ meanDelay, freed, stuck }: Balance): string {
  return [
    ...(meanDelay !== 0 || freed + stuck === 0 ? [delayText(meanDelay)] : []),
    ...(freed > 0 ? [`${numberText(freed)} no longer left waiting`] : []),
    ...(stuck > 0 ? [`${numberText(stuck)} left waiting`] : []),
  ].join('; ');
}

/** A heading, and then a sentence for each reason. */
export function stuckSentences({ stuck }: Summary): string[] {
  if (stuck.length === 0) return [];
  const countOf = (groups: Summary['stuck']): number => sum(groups, ({ jobs }) => jobs.length);
  const rest = countOf(stuck.slice(SHOWN_REASONS));
  return [
    `${countText(countOf(stuck), 'job')} would be left waiting for good:`,
    ...stuck.slice(0, SHOWN_REASONS).map(({ reason, jobs }) => `${some(jobs)}: ${reason}`),
    ...(rest > 0 ? [`and ${numberText(rest)} more for other reasons, which -o json lists`] : []),
  ];
}

/** How the estimates fared. An estimate is judged on the jobs that did wait. */
export function estimateSentences({ records }: Side): string[] {
  const waited = records.filter((record) => record.estimate && (waitOf(record) ?? 0) > 60);
  if (!records.some(({ estimate }) => estimate)) return [];
  if (waited.length === 0) return ['No job waited over a minute. -o json lists the estimates.'];
  const given = waited.filter(({ estimate }) => estimate?.kind === 'starts');
  const hits = given.filter(
    ({ estimate: it, start = 0 }) => it?.kind === 'starts' && start >= it.earliest && start <= (it.latest ?? Infinity),
  );
  return [
    `Of ${countText(waited.length, 'job')} that waited over a minute, ${numberText(given.length)} would have been given ` +
      `a start, and ${numberText(hits.length)} started within its range. -o json lists the estimates.`,
  ];
}

export function cellOf<T>({ value, text, prefers }: Column<T>, pair: Pair<T>): Cell {
  const [was, is] = [pair.before, pair.after].map((figures) => (figures && value(figures)) ?? undefined);
  const [before = '', after = ''] = [was, is].map((it) => (it === undefined ? '-' : text(it)));
  if (before === after) return after;
  const isJudged = prefers && was !== undefined && is !== undefined;
  return { before, after, isBetter: isJudged ? is < was === (prefers === 'less') : undefined };
}

export function columnsOf({ summary, before, fit }: Report): Column<Figures>[] {
  const hasNever = summary.neverStarted + (before?.summary.neverStarted ?? 0) > 0;
  const hasHeld = fit === 'advise' || summary.heldNotWhole + (before?.summary.heldNotWhole ?? 0) > 0;
  return [JOBS, ...(hasNever ? [NEVER] : []), MEDIAN, P95, USE, IDLE, LOST, ...(hasHeld ? [HELD] : [])];
}

function tableOf<T>(title: string, columns: readonly Column<T>[], pairs: readonly Pair<T>[]): Table {
  return {
    head: [title, ...columns.map((column) => column.title)],
    rows: pairs.map((pair) => [pair.name, ...columns.map((column) => cellOf(column, pair))]),
  };
}

/** Without changes, both sides are the same. */
function pairsOf<T>({ before, summary }: Report, rowsOf: (summary: Summary) => [string, T][]): Pair<T>[] {
  const [earlier, later] = [new Map(rowsOf(before?.summary ?? summary)), new Map(rowsOf(summary))];
  const names = new Set([...later.keys(), ...earlier.keys()]);
  return [...names].map((name) => ({ name, before: earlier.get(name), after: later.get(name) }));
}

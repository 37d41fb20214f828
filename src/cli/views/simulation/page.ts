/** A simulation as one page, which loads nothing and runs no script. Its size does not grow with the number of jobs. */
import type { Figures } from '../../../sim/replay/summary.ts';
import { type Timeline, timelineOf } from '../../../sim/replay/timeline.ts';
import { html, type Markup } from './markup.ts';
import { timePlot, waitPlot } from './plots.ts';
import type { Report } from './report.ts';
import {
  balanceTables,
  type Cell,
  type Column,
  cellOf,
  changeSentences,
  columnsOf,
  estimateSentences,
  HELD,
  headline,
  IDLE,
  LOST,
  legend,
  MEDIAN,
  P95,
  type Pair,
  queuePairs,
  queueTable,
  resourceTable,
  sizePairs,
  sizeTable,
  stuckSentences,
  type Table,
  totalPair,
  USE,
} from './tables.ts';

const POINTS = 300;
const SHOWN_BARS = 20;
const SHOWN_BALANCES = 12;
const SHOWN_ROWS = 200;

const STYLE = html`
:root { color-scheme: light dark; --ink: #1c2430; --dim: #5c6675; --line: #dde1e7; --paper: #fff; --card: #f4f6f9;
  --after: #1f66c1; --before: #c76a10; --better: #17753c; --worse: #b92b27; }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ee; --dim: #9aa4b2; --line: #343c48; --paper: #14181e;
  --card: #1d232c; --after: #6aa9f5; --before: #f0a04b; --better: #5fcf8a; --worse: #f58580; } }
body { max-width: 1000px; margin: 2rem auto; padding: 0 1rem; font: 15px/1.45 system-ui, sans-serif; color: var(--ink);
  background: var(--paper); overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: 0 0 1rem; } h2 { font-size: 1.05rem; margin: 2rem 0 .2rem; }
p, ul { margin: .3rem 0; } small, dt, th, .was { color: var(--dim); font-weight: normal; }
dl { display: flex; flex-wrap: wrap; gap: .6rem; margin: 0; } dt { font-size: .8rem; }
dl div { flex: 1 1 auto; padding: .6rem .8rem; border-radius: 6px; background: var(--card); }
dd { margin: 0; font-size: 1.2rem; font-weight: 600; white-space: nowrap; }
.halves { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 380px), 1fr)); gap: 0 32px; }
.table { overflow-x: auto; margin: .6rem 0 1.2rem; }
table { width: 100%; border-collapse: collapse; font-size: .87rem; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .5rem; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap; }
tr > :first-child { text-align: left; padding-left: 0; }
.better { color: var(--better); } .worse { color: var(--worse); }
.before { color: var(--before); } .after { color: var(--after); }
svg { display: block; width: 100%; margin-top: .4rem; } text { font-size: 12px; fill: var(--dim); }
.name { fill: var(--ink); } .grid { stroke: var(--line); } rect { fill: currentColor; } .p95 { opacity: .3; }
.curve { stroke: currentColor; stroke-width: 1.3; fill: currentColor; fill-opacity: .14; } .before .curve { fill: none; }
.capacity { stroke: currentColor; stroke-dasharray: 5 4; }`;

export function reportPage(report: Report): string {
  const { summary, changes, notes } = report;
  const tables = [queueTable(report), sizeTable(report), resourceTable(report) ?? []].flat();
  const balances =
    changes && html`<div class="halves">${balanceTables(changes).map((it) => table(it, SHOWN_BALANCES))}</div>`;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Berth simulation: ${headline(report)}</title>
<style>${STYLE}</style>
</head>
<body>
<h1>${headline(report)}</h1>
${totals(report)}
${section('Who gains, and who loses', changes ? changeSentences(changes) : [])}${balances}
${section('Jobs left waiting', stuckSentences(summary))}
${overTime(report)}
<div class="halves">
${waits(report, `Waits by size, in ${summary.measure.unit}s`, sizePairs(report))}
${waits(report, 'Waits by queue', queuePairs(report))}
</div>
<h2>By queue and by size</h2>
${tables.map((it) => table(it, SHOWN_ROWS))}
<p><small>${legend(report).join(' ')}</small></p>
${section('Estimates', estimateSentences(report))}
${notes.length > 0 ? html`<h2>Notes</h2>${list(notes)}` : undefined}
</body>
</html>
`.source;
}

function totals(report: Report): Markup {
  const { unit } = report.summary.measure;
  const titles = new Map<Column<Figures>, string>([
    [MEDIAN, 'Median wait'],
    [P95, '95th percentile'],
    [USE, 'Utilisation'],
    [IDLE, `${unit}-hours idle while jobs waited`],
    [LOST, `${unit}-hours lost to preemption`],
    [HELD, `${unit}-hours held by partial gangs`],
  ]);
  const cards = columnsOf(report)
    .filter((column) => titles.has(column))
    .map(
      (column) => html`<div><dt>${titles.get(column)}</dt><dd>${cell(cellOf(column, totalPair(report)))}</dd></div>`,
    );
  return html`<dl>${cards}</dl>`;
}

function overTime(report: Report): Markup {
  const { summary, before } = report;
  const { from, to } = before?.summary ?? summary;
  const span = { from: Math.min(from, summary.from), to: Math.max(to, summary.to) };
  const sides = [...(before ? [['before', before] as const] : []), ['after', report] as const].map(([side, it]) => ({
    side,
    capacity: it.summary.capacity,
    timeline: timelineOf(it.records, summary.measure, span, POINTS),
  }));
  const plot = (title: string, what: keyof Timeline, caption: string): Markup => {
    const series = sides.map(({ side, capacity, timeline }) => ({
      side,
      values: timeline[what],
      capacity: what === 'inUse' ? capacity : undefined,
    }));
    return figure(report, title, caption, timePlot(title, span, series));
  };
  return html`${plot(`${summary.measure.unit}s in use`, 'inUse', 'The dashed line is the capacity.')}
${plot('Jobs waiting', 'waiting', 'The mean over each step, without jobs that never start.')}`;
}

function waits(report: Report, title: string, pairs: readonly Pair<Figures>[]): Markup {
  const longest = ({ before, after }: Pair<Figures>): number =>
    Math.max(before?.waits?.p95 ?? 0, after?.waits?.p95 ?? 0);
  const shown = new Set(pairs.toSorted((a, b) => longest(b) - longest(a)).slice(0, SHOWN_BARS));
  const sides = report.before ? (['before', 'after'] as const) : (['after'] as const);
  const rows = pairs
    .filter((pair) => shown.has(pair))
    .map((pair) => ({ name: pair.name, bars: sides.map((side) => ({ side, waits: pair[side]?.waits })) }));
  const which = pairs.length > shown.size ? `, for the ${shown.size} longest of ${pairs.length}` : '';
  return figure(report, title, `Median / 95th percentile${which}.`, waitPlot(title, rows));
}

function figure({ before }: Report, title: string, caption: string, plot: Markup): Markup {
  const key = before && html`<span class="before">■</span> Before <span class="after">■</span> After. `;
  return html`<section><h2>${title}</h2><small>${key}${caption}</small>${plot}</section>`;
}

function section(title: string, [first, ...rest]: readonly string[]): Markup | undefined {
  return first === undefined ? undefined : html`<h2>${title}</h2><p>${first}</p>${list(rest)}`;
}

function list(sentences: readonly string[]): Markup | undefined {
  return sentences.length > 0 ? html`<ul>${sentences.map((sentence) => html`<li>${sentence}</li>`)}</ul>` : undefined;
}

function table({ head, rows }: Table, most: number): Markup {
  const body = rows.slice(0, most).map((row) => html`<tr>${row.map((it) => html`<td>${cell(it)}</td>`)}</tr>\n`);
  const rest = rows.length - most;
  const more = rest > 0 ? html`<small>and ${String(rest)} more, which -o json lists</small>` : undefined;
  const titles = head.map((title) => html`<th>${title}</th>`);
  return html`<div class="table"><table><tr>${titles}</tr>\n${body}</table>${more}</div>`;
}

function cell(value: Cell): Markup {
  if (typeof value === 'string') return html`${value}`;
  const style = value.isBetter === undefined ? '' : value.isBetter ? 'better' : 'worse';
  return html`<span class="was">${value.before} →</span> <span class="${style}">${value.after}</span>`;
}

/** The plots of a simulation, in SVG. Their colours are in the page's style sheet. */
import type { Interval } from '../../../sim/replay/step-function.ts';
import type { Waits } from '../../../sim/replay/summary.ts';
import { numberText, timeText } from './figures.ts';
import { html, type Markup } from './markup.ts';

/** `after` is also the only side of a simulation without changes. */
type SideName = 'before' | 'after';

export interface Series {
  readonly side: SideName;
  /** Over equal parts of the span. */
  readonly values: readonly number[];
  readonly capacity?: number | undefined;
}

export interface WaitRow {
  readonly name: string;
  readonly bars: readonly { readonly side: SideName; readonly waits: Waits | null | undefined }[];
}

const DAY = 86_400;
const TIME_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const MAX_NAME = 18;

export function timePlot(title: string, span: Interval, series: readonly Series[]): Markup {
  const [left, right, top, bottom] = [56, 976, 12, 196];
  const most = Math.max(1, ...series.flatMap(({ values, capacity = 0 }) => [...values, capacity]));
  const step = Math.max(1, roundStep(most / 5));
  const ceiling = Math.ceil(most / step - 1e-6) * step;
  const x = (part: number): number => left + part * (right - left);
  const y = (value: number): number => bottom - (value / ceiling) * (bottom - top);
  const length = span.to - span.from;
  const levels = ticks({ from: 0, to: ceiling }, step).map(
    (value) => html`<path class="grid" d="M${left} ${y(value)}H${right}"/>
<text x="${left - 8}" y="${y(value) + 4}" text-anchor="end">${numberText(value)}</text>`,
  );
  const times = ticks(span, timeStep(length / 10)).map((time) => {
    const at = x((time - span.from) / (length || 1));
    return html`<path class="grid" d="M${at} ${bottom}v5"/>
<text x="${at}" y="${bottom + 19}" text-anchor="middle">${timeText(time)}</text>`;
  });
  const curves = series.map(({ side, values, capacity }) => {
    const steps = values.map((value, index) => html`V${y(value)}H${x((index + 1) / values.length)}`);
    const limit = capacity ? html`<path class="capacity" d="M${left} ${y(capacity)}H${right}"/>` : undefined;
    return html`<g class="${side}"><path class="curve" d="M${left} ${bottom}${steps}V${bottom}"/>${limit}</g>`;
  });
  return html`<svg viewBox="0 0 1000 222" role="img" aria-label="${title}">${levels}${times}${curves}</svg>`;
}

/** A dark bar to the median, within a pale one to the 95th percentile. */
export function waitPlot(title: string, rows: readonly WaitRow[]): Markup {
  const [right, barHeight, gap] = [380, 15, 10];
  const left = 14 + 7.5 * Math.min(MAX_NAME, Math.max(0, ...rows.map(({ name }) => name.length)));
  const most = Math.max(1, ...rows.flatMap(({ bars }) => bars.map(({ waits }) => waits?.p95 ?? 0)));
  const rowHeight = (rows[0]?.bars.length ?? 1) * barHeight + gap;
  const width = (seconds = 0): number => (seconds / most) * (right - left);
  const groups = rows.map(({ name, bars }, row) => {
    const top = row * rowHeight + gap / 2;
    const shapes = bars.map(({ side, waits }, index) => {
      const y = top + index * barHeight;
      const bar = (style: string, seconds?: number): Markup =>
        html`<rect class="${style}" x="${left}" y="${y}" width="${width(seconds)}" height="${barHeight - 2}"/>`;
      const text = waits ? `${timeText(waits.median)} / ${timeText(waits.p95)}` : 'none started';
      return html`<g class="${side}">${bar('p95', waits?.p95)}${bar('median', waits?.median)}
<text x="${left + width(waits?.p95) + 6}" y="${y + 11}">${text}</text></g>`;
    });
    const short = name.length > MAX_NAME ? `${name.slice(0, MAX_NAME - 1).toWellFormed()}…` : name;
    const middle = top + (rowHeight - gap) / 2 + 3;
    return html`<text class="name" x="${left - 8}" y="${middle}" text-anchor="end"><title>${name}</title>${short}</text>${shapes}`;
  });
  const height = rows.length * rowHeight;
  return html`<svg viewBox="0 0 490 ${height}" role="img" aria-label="${title}">
<path class="grid" d="M${left} 0V${height}"/>${groups}</svg>`;
}

function ticks({ from, to }: Interval, step: number): number[] {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}

/** The next 1, 2 or 5 times a power of ten. */
function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

function timeStep(least: number): number {
  return TIME_STEPS.find((step) => step >= least) ?? DAY * Math.max(1, roundStep(least / DAY));
}

/** Numbers, durations and dates as people and spreadsheets write them. What could be read in two ways is refused. */
import { parseNanos } from '../../api/quantity.ts';

/** Its message goes on from the cell's text. */
export class BadValue extends Error {}

type Mark = '.' | ',';

const NUMBER: Record<Mark, RegExp> = {
  '.': /^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:[,\s'’]\d{3})+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?$/i,
  ',': /^[+-]?(?:\d+|[1-9]\d{0,2}(?:[.\s'’]\d{3})+)(?:,\d+)?(?:e[+-]?\d{1,2})?$/i,
};
const MARKS: readonly Mark[] = ['.', ','];

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|msecs?)$/, 0.001],
  [/^(s|secs?|seconds?)$/, 1],
  [/^(m|mins?|minutes?)$/, 60],
  [/^(h|hrs?|hours?)$/, 3600],
  [/^(d|days?)$/, 86_400],
  [/^(w|weeks?)$/, 604_800],
];
const WITH_UNITS = /(\d+(?:[.,]\d+)?|\.\d+)\s*([a-z]+)[\s,]*/gy;
/** With Slurm's days in front, or Python's. */
const CLOCK = /^(?:(\d+)(?:-| days?,? ))?(\d+)(?::([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?)?$/;
const ISO_DURATION = /^p(?:(\d+[dw]))?(?:t((?:[\d.]+[hms])+))?$/;

const DATE = /^(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:(?:t|,?\s+)(.+))?$/i;
const TIME =
  /^(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s*([ap]m)?\s*(z|utc|gmt|([+-])(\d\d):?(\d\d)?(?: utc)?)?$/i;

/** Reads the cells of one file, in which one cell may show how another is meant. */
export class Spelling {
  /** The decimal mark, by which 1,234 and 1.234 are read. */
  readonly #mark: Mark | undefined;
  readonly #isDayFirst: boolean | undefined;

  constructor(numbers: Iterable<string>, dates: Iterable<string>, delimiter: string) {
    const marks = new Set<Mark>();
    for (const text of numbers) {
      const possible = /[.,]/.test(text) ? marksOf(text) : [];
      if (possible.length === 1) marks.add(possible[0] as Mark);
    }
    // Where the comma is the decimal mark, spreadsheets put semicolons between cells.
    if (marks.size === 0 && delimiter === ',') marks.add('.');
    this.#mark = marks.size === 1 ? [...marks][0] : undefined;
    const orders = new Set<boolean>();
    for (const text of dates) {
      const [, first = '', , second] = DATE.exec(text) ?? [];
      if (first.length <= 2 && Math.max(Number(first), Number(second)) > 12) orders.add(Number(first) > 12);
    }
    this.#isDayFirst = orders.size === 1 ? [...orders][0] : undefined;
  }

  /** The number as a program would write it, if the text is one. A spreadsheet leaves one with a unit as it was typed. */
  #plain(text: string, hasUnit = false): string | undefined {
    if (/^\d+$/.test(text)) return text;
    const possible = marksOf(text);
    if (possible.length === 0) return undefined;
    const usual = hasUnit && this.#mark === ',' ? undefined : this.#mark;
    const mark = possible.length > 1 && /[.,]/.test(text) ? usual : possible[0];
    if (!mark) throw new BadValue('may have a decimal mark or a thousands separator; save numbers without separators');
    return text.replace(mark === '.' ? /[,\s'’]/g : /[.\s'’]/g, '').replace(',', '.');
  }

  integer(text: string, least: number, most: number): number {
    const value = Number(this.#plain(text.replace('−', '-')));
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw new BadValue(`is not a whole number from ${least} to ${most}`);
  }

  quantity(text: string): string {
    const [, number = '', suffix = ''] = /^(.*?)\s*([KMGTPE]i|[mkMGT])?$/.exec(text) ?? [];
    const plain = this.#plain(number, suffix !== '');
    const quantity = plain && (suffix ? plain + suffix : String(Number(plain)));
    if (quantity && (parseNanos(quantity) ?? -1n) >= 0n) return quantity;
    throw new BadValue('is not a quantity, such as 2, 500m or 1.5Gi');
  }

  seconds(text: string): number {
    const seconds = Number(this.#plain(text) ?? clockSeconds(text.toLowerCase()) ?? this.#unitSeconds(text));
    if (seconds >= 0) return Math.round(seconds * 1000) / 1000;
    throw new BadValue(seconds < 0 ? 'is negative' : 'is not a time, such as 5400, 90m, 1h30m, 01:30:00 or 2-03:00:00');
  }

  #unitSeconds(text: string): number | undefined {
    const lower = text.toLowerCase();
    const body = ISO_DURATION.exec(lower)?.slice(1).join('') ?? lower;
    const parts = [...body.matchAll(WITH_UNITS)];
    if (body === '' || parts.map(([part]) => part).join('') !== body) return undefined;
    const secondsIn = (unit: string): number => UNITS.find(([names]) => names.test(unit))?.[1] ?? Number.NaN;
    return parts.reduce(
      (sum, [, value = '', unit = '']) => sum + Number(this.#plain(value, true)) * secondsIn(unit),
      0,
    );
  }

  /** In seconds since the epoch, if the text has the form of a date. One without a zone is taken to be in UTC. */
  date(text: string): { seconds: number; hasZone: boolean } | undefined {
    const [, a = '', separator, b = '', c = '', time = '0:00'] = DATE.exec(text) ?? [];
    if (!separator || marksOf(text).length > 0) return undefined;
    const isDayFirst = separator === '.' || Number(a) === Number(b) || this.#isDayFirst;
    if (a.length < 4 && isDayFirst === undefined)
      throw new BadValue('may have the day or the month first; save dates as 2025-03-04 09:30:00');
    const [year = 0, month = 0, day = 0] = (a.length === 4 ? [a, b, c] : isDayFirst ? [c, b, a] : [c, a, b]).map(
      Number,
    );
    const [, hours, minutes, seconds = '0', half, zone, sign, zoneHours = 0, zoneMinutes = 0] = TIME.exec(time) ?? [];
    const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === 'pm' ? 12 : 0) : Number(hours);
    const date = new Date(Date.UTC(year, month - 1, day, hour, Number(minutes)));
    if (year < 1970 || date.getUTCMonth() !== month - 1 || date.getUTCDate() !== day)
      throw new BadValue('is not a date, such as 2025-03-04 09:30:00 or 2025-03-04T09:30:00Z');
    const offset = (sign === '-' ? -60 : 60) * (Number(zoneHours) * 60 + Number(zoneMinutes));
    return { seconds: date.getTime() / 1000 + Number(seconds.replace(',', '.')) - offset, hasZone: zone !== undefined };
  }
}

/** The decimal marks with which the text is a number. */
function marksOf(text: string): Mark[] {
  return MARKS.filter((mark) => NUMBER[mark].test(text));
}

function clockSeconds(text: string): number | undefined {
  const [, days, hours, minutes = '0', seconds] = CLOCK.exec(text) ?? [];
  if (hours === undefined) return undefined;
  // Slurm means minutes and seconds by this, and a spreadsheet hours and minutes.
  if (days === undefined && seconds === undefined)
    throw new BadValue('may be hours and minutes, or minutes and seconds; write it as HH:MM:SS');
  const whole = (Number(days ?? 0) * 24 + Number(hours)) * 60 + Number(minutes);
  return whole * 60 + Number(seconds?.replace(',', '.') ?? 0);
}

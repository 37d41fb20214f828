/** A trace's rows, and what each of its columns means. */
import { CsvError, parse } from 'csv-parse/sync';
import { quoted } from '../../api/validation/errors.ts';
import { some } from '../../reports/job-ref.ts';
import { readText, unreadable } from '../files.ts';
import { type Columns, FIELDS, IGNORE, isResourceName, REQUIRED_FIELDS } from './column-flag.ts';

const MAX_BYTES = 64 * 2 ** 20;
export const MAX_ROWS = 500_000;
const MAX_COLUMNS = 1000;
/** The header is looked for among so many lines. */
const MAX_TITLE_LINES = 20;
const DELIMITERS = [',', ';', '\t', '|'];

export interface Row {
  readonly line: number;
  readonly cells: readonly string[];
}

export interface Table {
  readonly delimiter: string;
  readonly headers: readonly string[];
  readonly rows: readonly Row[];
  /** By field or resource, the index of its column. */
  readonly indexes: ReadonlyMap<string, number>;
}

/** `resources` are the cluster's, whose spelling a header takes whatever its case. */
export async function readTable(
  file: string,
  columns: Columns,
  resources: readonly string[],
  notes: Set<string>,
): Promise<Table> {
  const text = await readText(file, MAX_BYTES);
  if (text.includes('\0')) throw unreadable(file, 'it is not text; save it as CSV UTF-8');
  const lines = text.split(/\r\n|\r|\n/, MAX_TITLE_LINES);
  const submit = folded(columns.submit ?? 'submit');
  const found = lines.findIndex((line) => line.split(/[,;\t|"]/).some((cell) => folded(cell) === submit));
  const first = lines.findIndex((line) => /[^\s,;|"]/.test(line));
  const skipped = Math.max(0, found, first);
  if (found > first) notes.add(`The trace's header is on line ${found + 1}; what is above it was left out`);
  const widths = DELIMITERS.map((each) => lines[skipped]?.split(each).length ?? 0);
  const delimiter = DELIMITERS[widths.indexOf(Math.max(...widths))] as string;

  const body = text.replace(new RegExp(`^(?:.*(?:\\r\\n|\\r|\\n)){${skipped}}`), '');
  const [header, ...rows] = rowsOf(file, body, delimiter, skipped);
  if (!header) throw unreadable(file, `it is empty; a trace begins with a header such as ${REQUIRED_FIELDS},cpu`);
  if (rows.length > MAX_ROWS) throw unreadable(file, `it has more jobs than the limit of ${MAX_ROWS}`);
  const indexes = indexesOf(header, rows, columns, resources, notes);
  if (Array.isArray(indexes)) throw unreadable(file, ...indexes.map((problem) => `line ${header.line}: ${problem}`));

  // A cell too many or too few moves those after it into other columns.
  const width = header.cells.findLastIndex(Boolean) + 1;
  const isOdd = ({ cells }: Row): boolean =>
    cells.length < width ||
    cells.findLastIndex(Boolean) >= header.cells.length ||
    (cells.length > header.cells.length && cells.length !== rows[0]?.cells.length);
  const odd = rows.find(isOdd);
  if (odd) {
    const advice = odd.cells.length < width ? '' : `; put quotes around a value that has ${quoted(delimiter)} in it`;
    throw unreadable(file, `line ${odd.line}: it has ${odd.cells.length} cells, but the header has ${width}${advice}`);
  }
  return { delimiter, headers: header.cells, rows, indexes };
}

function rowsOf(file: string, text: string, delimiter: string, linesBefore: number): Row[] {
  const rows: Row[] = [];
  try {
    parse(text, {
      delimiter,
      record_delimiter: ['\r\n', '\n', '\r'],
      trim: true,
      relax_column_count: true,
      skip_empty_lines: true,
      skip_records_with_empty_values: true,
      to: MAX_ROWS + 2,
      on_record(cells: string[], { lines }) {
        const line = lines + linesBefore;
        if (cells.length > MAX_COLUMNS)
          throw unreadable(file, `line ${line}: it has more cells than the limit of ${MAX_COLUMNS}`);
        rows.push({ line, cells: cells.map((cell) => cell.trim().normalize()) });
        return null;
      },
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const isOpen = error.code === 'CSV_QUOTE_NOT_CLOSED';
    const line = isOpen ? (rows.at(-1)?.line ?? linesBefore) + 1 : Number(error.lines) + linesBefore;
    const cause = isOpen
      ? 'a quote is never closed'
      : 'a quote is out of place; quote the whole cell, and double those in it';
    throw unreadable(file, `line ${line}: ${cause}`);
  }
  return rows;
}

/** Or else what is wrong with the header. */
function indexesOf(
  { cells: headers }: Row,
  rows: readonly Row[],
  { [IGNORE]: ignored = '', ...mapped }: Columns,
  resources: readonly string[],
  notes: Set<string>,
): Map<string, number> | string[] {
  const indexes = new Map<string, number>();
  const problems: string[] = [];
  const left: string[] = [];
  const unknown: string[] = [];
  const ignores = ignored.split(',').map(folded).filter(Boolean);
  const names = [...FIELDS, ...resources];
  for (const [index, header] of headers.entries()) {
    const name = folded(header);
    const shown = header ? quoted(header) : `number ${index + 1}, which has no header,`;
    const own = names.find((each) => folded(each) === name) ?? [header, name].find(isResourceName);
    const fields = Object.keys(mapped).filter((field) => folded(mapped[field] ?? '') === name);
    if (fields.length === 0 && own && !(own in mapped) && !ignores.includes(name)) fields.push(own);
    for (const field of fields) {
      if (indexes.has(field)) problems.push(`the column ${shown} is there twice`);
      indexes.set(field, index);
    }
    if (fields.length > 0 || ignores.includes(name) || (!header && !rows.some(({ cells }) => cells[index]))) continue;
    (own || ignores.includes('*') ? left : unknown).push(shown);
  }
  for (const field of new Set([...REQUIRED_FIELDS, ...Object.keys(mapped)])) {
    if (indexes.has(field)) continue;
    const advice =
      field in mapped ? ', which --column names' : `; if it has another name, give --column ${field}=HEADER`;
    problems.push(`there is no column ${quoted(mapped[field] ?? field)}${advice}`);
  }
  if (unknown.length > 0)
    problems.push(
      `the column${unknown.length > 1 ? 's' : ''} ${some(unknown, 8)} ${unknown.length > 1 ? 'are' : 'is'} neither a field (${FIELDS.join(', ')}) nor a resource; ` +
        "give --column FIELD=HEADER, as in nvidia.com/gpu=gpus, or --column ignore=HEADER, or --column 'ignore=*'",
    );
  if (left.length > 0) notes.add(`Columns of the trace that were left out: ${some(left, 8)}`);
  return problems.length > 0 ? problems : indexes;
}

function folded(header: string): string {
  return header.trim().toLowerCase();
}

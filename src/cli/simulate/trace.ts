/** The jobs of a trace. docs/simulator.md describes the format. */
import type { Core } from '../../admission/index.ts';
import type { LocalQueue } from '../../api/kueue/index.ts';
import { keyOf, timestamp } from '../../api/meta.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import { amountOf, nanosOf } from '../../api/quantity.ts';
import { quoted } from '../../api/validation/errors.ts';
import type { PriorityClasses } from '../../jobs/priority.ts';
import { counted, some } from '../../reports/job-ref.ts';
import type { TraceJob } from '../../sim/replay/replay.ts';
import { Failure } from '../failure.ts';
import { unreadable } from '../files.ts';
import { type Columns, FIELDS } from './column-flag.ts';
import { type Gang, MAX_PODS, TraceCluster } from './trace-cluster.ts';
import { type Row, readTable, type Table } from './trace-table.ts';
import { BadValue, Spelling } from './trace-values.ts';

/** About 31 years. A `submit` beyond it is a Unix time. */
const MAX_SECONDS = 1e9;
const MAX_UNIX_TIME = 2 ** 32;
const MAX_PRIORITY = 2 ** 31 - 1;
const MAX_CELL = 256;
const MAX_BAD_ROWS = 10;
const NO_LIMIT = /^(unlimited|infinite|partition_limit|none|n\/?a|null|-)$/i;
/** A spreadsheet keeps a date as the days since 1900. These are 2009 and 2050. */
const SERIAL_DATES = { from: 40_000, to: 55_000 };
const MEBIBYTE = 2 ** 20;

export interface TraceOptions {
  readonly columns?: Columns | undefined;
  /** The cluster that the jobs are submitted to. */
  readonly core: Core;
  /** Changed versions of it. A queue that only one of them has may be named too. */
  readonly others?: readonly Core[] | undefined;
  /** With them, a `priority` may be the name of a class. */
  readonly classes?: PriorityClasses | undefined;
  /** Takes what was assumed. */
  readonly notes: Set<string>;
}

/** In the order of submission, and each with a name of its own. */
export async function readTrace(file: string, options: TraceOptions): Promise<TraceJob[]> {
  const { columns = {}, core, others = [], notes } = options;
  const cluster = new TraceCluster([core, ...others]);
  const table = await readTable(file, columns, cluster.resources, notes);
  if (table.rows.length === 0) throw unreadable(file, 'it has a header, but no jobs');
  const reader = new JobReader(file, table, cluster, options);
  const jobs = reader.jobs().sort((a, b) => a.submit - b.submit);
  reader.refuseSerialDates(jobs);
  const origin = reader.hasDates ? (jobs[0]?.submit ?? 0) : 0;
  if (reader.hasDates && !reader.hasUnixTimes)
    notes.add(`The trace's second 0 is its first submission, ${timestamp(origin * 1000)}`);
  for (const note of reader.notes()) notes.add(note);
  const names = distinctNames(jobs, notes);
  return jobs.map((job, index) => ({
    ...job,
    name: names[index] as string,
    submit: Math.round((job.submit - origin) * 1000) / 1000,
    ...(reader.hasUnixTimes && { origin }),
  }));
}

/** How a `submit` is written. A trace keeps to one way, since they have no common origin. */
type Form = 'a time from the start' | 'a Unix time' | 'a date with a zone' | 'a date without a zone';

class JobReader {
  readonly #file: string;
  readonly #table: Table;
  readonly #cluster: TraceCluster;
  readonly #classes: PriorityClasses | undefined;
  readonly #spelling: Spelling;
  readonly #resources: readonly string[];
  /** The resources whose columns hold what a whole job requests. */
  readonly #totals: readonly string[];
  readonly #queues = new Map<string, LocalQueue>();
  readonly #gangs = new Map<string, Gang>();
  #form: Form | undefined;
  #splitJobs = 0;

  constructor(file: string, table: Table, cluster: TraceCluster, { columns = {}, classes }: TraceOptions) {
    const { rows, indexes, delimiter } = table;
    this.#file = file;
    this.#table = table;
    this.#cluster = cluster;
    this.#classes = classes;
    this.#resources = [...indexes.keys()].filter((field) => !FIELDS.includes(field)).sort();
    this.#totals = indexes.has('pods') ? [] : this.#resources.filter((name) => name in columns);
    const cellsOf = (field: string): Iterable<string> =>
      rows
        .values()
        .map((row) => this.#text(row, field))
        .filter(({ length }) => length <= MAX_CELL);
    const numeric = ['submit', 'duration', 'limit', 'pods', 'priority', ...this.#resources];
    this.#spelling = new Spelling(numeric.values().flatMap(cellsOf), cellsOf('submit'), delimiter);
  }

  get hasDates(): boolean {
    return this.#form !== 'a time from the start';
  }

  get hasUnixTimes(): boolean {
    return this.#form === 'a Unix time';
  }

  /** A refusal names the first fault of each of the first bad rows. */
  jobs(): TraceJob[] {
    const jobs: TraceJob[] = [];
    const faults: string[] = [];
    for (const row of this.#table.rows) {
      try {
        jobs.push(this.#jobIn(row));
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        if (faults.length >= MAX_BAD_ROWS) throw unreadable(this.#file, ...faults, `and more, from line ${row.line}`);
        faults.push(...error.details);
      }
    }
    if (faults.length > 0) throw unreadable(this.#file, ...faults);
    return jobs;
  }

  /** Its name may be empty, and its `submit` a Unix time. */
  #jobIn(row: Row): TraceJob {
    const needed = <T>(field: string, read: (text: string) => T): T =>
      this.#read(row, field, read) ?? this.#refuse(row, field, 'is empty');
    const queue = needed('queue', (text) => this.#queue(text));
    return {
      name: this.#read(row, 'name', String) ?? '',
      namespace: queue.metadata.namespace ?? '',
      queue: queue.metadata.name,
      submit: needed('submit', (text) => this.#submit(text)),
      duration: needed('duration', (text) => this.#duration(text)),
      ...this.#gangIn(row, queue),
      priority: this.#read(row, 'priority', (text) => this.#priority(text)),
      limit: this.#read(row, 'limit', (text) => (NO_LIMIT.test(text) ? 0 : this.#duration(text))) || undefined,
      user: this.#read(row, 'user', String),
      line: row.line,
    };
  }

  refuseSerialDates(jobs: readonly TraceJob[]): void {
    if (jobs.some(({ submit }) => submit < SERIAL_DATES.from || submit > SERIAL_DATES.to)) return;
    const row = this.#table.rows.find((each) => /^\d{5}[.,]\d+$/.test(this.#text(each, 'submit')));
    const cause = "may be a spreadsheet's number for a date; format the column as dates, or add s for seconds";
    if (row) this.#refuse(row, 'submit', `${quoted(this.#text(row, 'submit'))} ${cause}`);
  }

  *notes(): Generator<string> {
    const bare = [...this.#queues].filter(([text]) => !text.includes('/'));
    const readings = bare.map(([text, { metadata }]) => `${text} is ${keyOf(metadata)}`).sort();
    if (bare.length > 0) yield `Queues that the trace names without a namespace: ${some(readings)}`;
    if (this.#splitJobs > 0)
      yield `The trace has no column pods, so ${some(this.#totals)} is read as a job's total. ` +
        `Split into the fewest equal pods that fit a node: ${counted(this.#splitJobs, 'job')}`;
    if (this.#gangs.values().every(({ requests }) => Object.keys(requests).length === 0))
      yield 'No job of the trace requests any resource';
    const known = this.#cluster.resources;
    const absent = this.#resources.filter((name) => !known.includes(name));
    if (absent.length > 0) yield `No node and no queue has the trace's ${some(absent)}`;
    const isTiny = ({ requests: { memory } }: Gang): boolean => !!memory && amountOf('memory', memory) < MEBIBYTE;
    if (this.#gangs.values().some(isTiny))
      yield 'Some jobs of the trace request less than 1Mi of memory: a bare number is bytes, so write 16Gi for 16 GiB';
  }

  #text({ cells }: Row, field: string): string {
    const index = this.#table.indexes.get(field);
    return index === undefined ? '' : (cells[index] ?? '');
  }

  /** Undefined for an empty cell. */
  #read<T>(row: Row, field: string, read: (text: string) => T): T | undefined {
    const text = this.#text(row, field);
    if (text === '') return undefined;
    try {
      if (text.length > MAX_CELL) throw new BadValue(`is longer than the limit of ${MAX_CELL} characters`);
      if (text.includes('\uFFFD')) throw new BadValue('is not in UTF-8; save the file as CSV UTF-8');
      return read(text);
    } catch (error) {
      if (!(error instanceof BadValue)) throw error;
      return this.#refuse(row, field, `${quoted(text)} ${error.message}`);
    }
  }

  #refuse({ line }: Row, field: string, cause: string): never {
    const { headers, indexes } = this.#table;
    throw unreadable(this.#file, `line ${line}: ${headers[indexes.get(field) ?? 0]} ${cause}`);
  }

  #queue(text: string): LocalQueue {
    const queue = this.#queues.get(text) ?? this.#cluster.queueNamed(text);
    this.#queues.set(text, queue);
    return queue;
  }

  #submit(text: string): number {
    const date = this.#spelling.date(text);
    const seconds = date?.seconds ?? this.#spelling.seconds(text);
    if (seconds > MAX_UNIX_TIME) throw new BadValue('is too far in the future; a number is read as seconds');
    const ofNumber = seconds > MAX_SECONDS ? 'a Unix time' : 'a time from the start';
    const form = date ? (`a date ${date.hasZone ? 'with' : 'without'} a zone` as const) : ofNumber;
    this.#form ??= form;
    if (form !== this.#form) throw new BadValue(`is ${form}, but the first job's is ${this.#form}`);
    return seconds;
  }

  #duration(text: string): number {
    const seconds = this.#spelling.seconds(text);
    if (seconds > MAX_SECONDS) throw new BadValue(`is longer than the limit of ${MAX_SECONDS} seconds`);
    return seconds;
  }

  #priority(text: string): number {
    if (!/^[a-z]/i.test(text)) return this.#spelling.integer(text, -MAX_PRIORITY, MAX_PRIORITY);
    const name = text.toLowerCase();
    const found = this.#classes?.workloadPriorityClasses.get(name) ?? this.#classes?.priorityClasses.get(name);
    if (!found) throw new BadValue('is neither a number nor a priority class of the cluster');
    return found.value;
  }

  /** Alike rows share one. */
  #gangIn(row: Row, queue: LocalQueue): Gang {
    const key = JSON.stringify(['queue', 'pods', ...this.#resources].map((field) => this.#text(row, field)));
    const gang = this.#gangs.get(key) ?? this.#newGang(row, queue);
    this.#gangs.set(key, gang);
    if (this.#totals.length > 0 && gang.pods > 1) this.#splitJobs++;
    return gang;
  }

  #newGang(row: Row, queue: LocalQueue): Gang {
    const requests: Record<string, string> = {};
    for (const name of this.#resources) {
      const quantity = this.#read(row, name, (text) => this.#spelling.quantity(text)) ?? '0';
      if (isExtendedResource(name) && nanosOf(quantity) % nanosOf(1) !== 0n)
        this.#refuse(
          row,
          name,
          `${quoted(this.#text(row, name))} is not whole, and a pod cannot have part of a device`,
        );
      if (nanosOf(quantity) > 0n) requests[name] = quantity;
    }
    if (this.#totals.length > 0) return this.#cluster.split(queue, requests, this.#totals);
    return { pods: this.#read(row, 'pods', (text) => this.#spelling.integer(text, 1, MAX_PODS)) ?? 1, requests };
  }
}

/** A job without a name is numbered by its turn, which empty rows do not change. */
function distinctNames(jobs: readonly TraceJob[], notes: Set<string>): string[] {
  const taken = new Set(jobs.map(({ name }) => name));
  const unused = new Set(taken);
  const counts = new Map<string, number>();
  return jobs.map(({ name }, index) => {
    if (name && unused.delete(name)) return name;
    if (name) notes.add('Names that the trace repeats are numbered, as in NAME#2');
    const base = name || `job-${index + 1}`;
    let free = base;
    while (taken.has(free)) {
      counts.set(base, (counts.get(base) ?? 1) + 1);
      free = `${base}#${counts.get(base)}`;
    }
    taken.add(free);
    return free;
  });
}

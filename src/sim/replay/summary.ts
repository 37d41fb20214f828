/**
 * The figures of a replay. `berth simulate -o json` prints this, so fields may be added but never changed. Times are
 * seconds, and amounts of work are seconds times the `measure`, such as GPU-seconds.
 */
import type { Amounts } from '../../api/quantity.ts';
import type { Capacity } from './capacity.ts';
import type { JobRecord, Run } from './job-record.ts';
import { type Interval, StepFunction, union } from './step-function.ts';
import {
  amountIn,
  inUnits,
  type Measure,
  measureOf,
  resourcesOf,
  rounded,
  sizeOf,
  spanOf,
  sum,
  waitOf,
  waitsOf,
  within,
} from './usage.ts';

export interface Waits {
  readonly median: number;
  readonly p95: number;
  readonly mean: number;
  readonly max: number;
}

export interface Figures {
  readonly jobs: number;
  readonly neverStarted: number;
  /** Until the first start, over the jobs that started in the replay. Null if none did. */
  readonly waits: Waits | null;
  /** What whole gangs had, also in runs that were evicted. */
  readonly used: number;
  /** That, as a part of all that the cluster could give. Null if that is nothing. */
  readonly utilisation: number | null;
  /** What no job had while one of these jobs waited for that resource. Groups wait at once, so theirs do not add up. */
  readonly idleWhileWaiting: number;
  readonly evictions: number;
  /** What the evicted runs had used. A job starts again from its beginning. */
  readonly lostToPreemption: number;
  /** What gangs had while some of their pods had no node. Only admission by quota alone leads to that. */
  readonly heldNotWhole: number;
}

export interface QueueFigures extends Figures {
  /** The ClusterQueue or, for jobs that reach none, the LocalQueue that they name. */
  readonly queue: string;
  /** `used` as a part of its nominal quota. It passes 1 by borrowing. */
  readonly quotaUtilisation: number | null;
}

export interface SizeFigures extends Figures {
  /** The range, such as `5-8`. */
  readonly size: string;
  readonly upTo: number;
}

export interface ResourceFigures extends Pick<Figures, 'utilisation' | 'idleWhileWaiting'> {
  readonly resource: string;
  readonly capacity: number;
}

/** Jobs that are left waiting when nothing more will happen, for one reason. */
export interface Stuck {
  readonly reason: string;
  readonly jobs: readonly string[];
}

export interface Summary extends Figures, Interval {
  readonly measure: Measure;
  readonly capacity: number;
  readonly byQueue: readonly QueueFigures[];
  readonly bySize: readonly SizeFigures[];
  /** Each that a job asks for, in its own units. */
  readonly byResource: readonly ResourceFigures[];
  /** The commonest reason first. It includes jobs that were evicted and never started again. */
  readonly stuck: readonly Stuck[];
}

/** To compare two replays, give both one measure. */
export function summarize(records: readonly JobRecord[], capacity: Capacity, measure = measureOf(records)): Summary {
  const accounts = new Accounts(records, capacity.total);
  const { resources } = measure;
  const byQueue = [...Map.groupBy(records, queueOf)]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([queue, members]): QueueFigures => {
      const figures = accounts.figures(members, resources);
      const quota = amountOver(capacity.quotas.get(queue), resources);
      return { queue, ...figures, quotaUtilisation: accounts.partOf(quota, figures.used) };
    });
  const bySize = [...Map.groupBy(records, (record) => sizeClassOf(sizeOf(record, measure)))]
    .sort(([a], [b]) => a - b)
    .map(([upTo, members]): SizeFigures => ({ size: rangeUpTo(upTo), upTo, ...accounts.figures(members, resources) }));
  const byResource = resourcesOf(records)
    .sort()
    .map((resource): ResourceFigures => {
      const { utilisation, idleWhileWaiting } = accounts.figures(records, [resource]);
      return { resource, capacity: amountOver(capacity.total, [resource]), utilisation, idleWhileWaiting };
    });
  return {
    ...accounts.span,
    measure,
    capacity: amountOver(capacity.total, resources),
    ...accounts.figures(records, resources),
    ...{ byQueue, bySize, byResource },
    stuck: stuckIn(records),
  };
}

export function queueOf({ clusterQueue, job }: JobRecord): string {
  return clusterQueue ?? `${job.namespace}/${job.queue}`;
}

export function waitsIn(records: readonly JobRecord[]): Waits | null {
  const waits = records.flatMap((record) => waitOf(record) ?? []).sort((a, b) => a - b);
  if (waits.length === 0) return null;
  const at = (index: number): number => waits[index] as number;
  const middle = (waits.length - 1) / 2;
  return {
    median: rounded((at(Math.floor(middle)) + at(Math.ceil(middle))) / 2),
    // By nearest rank, so it is a wait that some job had.
    p95: rounded(at(Math.ceil((95 * waits.length) / 100) - 1)),
    mean: rounded(sum(waits, Number) / waits.length),
    max: rounded(at(waits.length - 1)),
  };
}

class Accounts {
  readonly span: Interval;
  readonly #records: readonly JobRecord[];
  readonly #capacity: Amounts;
  readonly #taken = new Map<string, StepFunction>();

  constructor(records: readonly JobRecord[], capacity: Amounts) {
    this.span = spanOf(records);
    this.#records = records;
    this.#capacity = capacity;
  }

  figures(members: readonly JobRecord[], resources: readonly string[]): Figures {
    const total = (work: (resource: string) => number): number =>
      rounded(sum(resources, (resource) => inUnits(resource, work(resource))));
    const had = (counts: (run: Run) => boolean): number => total((resource) => this.#had(members, resource, counts));
    const used = had(({ isWhole }) => isWhole);
    return {
      jobs: members.length,
      neverStarted: members.filter(({ start }) => start === undefined).length,
      waits: waitsIn(members),
      used,
      utilisation: this.partOf(amountOver(this.#capacity, resources), used),
      idleWhileWaiting: total((resource) => this.#idle(members, resource)),
      evictions: sum(members, ({ evictions }) => evictions),
      // A running job of the starting cluster also loses what it did before the replay.
      lostToPreemption: total((resource) =>
        this.#had(members, resource, ({ isWhole, isEvicted }) => isWhole && isEvicted, -Infinity),
      ),
      heldNotWhole: had(({ isWhole }) => !isWhole),
    };
  }

  partOf(capacity: number, work: number): number | null {
    const most = capacity * (this.span.to - this.span.from);
    return most > 0 ? rounded(work / most, 4) : null;
  }

  #had(members: readonly JobRecord[], resource: string, counts: (run: Run) => boolean, since = this.span.from): number {
    const span = { from: since, to: this.span.to };
    return sum(members, (record) =>
      sum(record.runs, (run) => {
        const { from, to } = within(span, run);
        return counts(run) ? (to - from) * amountIn(record, resource, run) : 0;
      }),
    );
  }

  #idle(members: readonly JobRecord[], resource: string): number {
    const capacity = this.#capacity.get(resource) ?? 0;
    const taken =
      this.#taken.get(resource) ??
      new StepFunction(
        this.#records.flatMap((record) =>
          record.runs.map((run) => ({ ...within(this.span, run), amount: amountIn(record, resource, run) })),
        ),
        capacity,
      );
    this.#taken.set(resource, taken);
    const waits = members.flatMap((record) => (amountIn(record, resource) > 0 ? waitsOf(record, this.span) : []));
    return sum(union(waits), (wait) => Math.max(0, capacity * (wait.to - wait.from) - taken.integral(wait)));
  }
}

function amountOver(amounts: Amounts | undefined, resources: readonly string[]): number {
  return sum(resources, (resource) => inUnits(resource, amounts?.get(resource) ?? 0));
}

/** 0, or the next power of two. */
function sizeClassOf(size: number): number {
  return size === 0 ? 0 : 2 ** Math.max(0, Math.ceil(Math.log2(size)));
}

function rangeUpTo(most: number): string {
  return most <= 2 ? `${most}` : `${most / 2 + 1}-${most}`;
}

function stuckIn(records: readonly JobRecord[]): Stuck[] {
  const stuck = records.filter(({ start, neverBecause }) => start === undefined || neverBecause !== undefined);
  return [...Map.groupBy(stuck, ({ neverBecause }) => neverBecause ?? 'it still waited when nothing more would happen')]
    .map(([reason, members]) => ({ reason, jobs: members.map(({ job }) => job.name) }))
    .sort((a, b) => b.jobs.length - a.jobs.length);
}

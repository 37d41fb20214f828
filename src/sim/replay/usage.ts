/** Who used and who waited for what, and when, in a replay. Times are the trace's seconds. */
import { isExtendedResource } from '../../api/pod-requests.ts';
import { parseNanos } from '../../api/quantity.ts';
import type { JobRecord, Run } from './job-record.ts';
import type { Interval } from './step-function.ts';

/** What jobs are sized and counted in. Several kinds of GPU are added up. */
export interface Measure {
  /** `GPU`, `core`, or the last part of the resource's name. */
  readonly unit: string;
  readonly resources: readonly string[];
}

/** GPUs if any job asks for some, else the accelerator that most jobs ask for, else cores, else pods. */
export function measureOf(records: readonly JobRecord[]): Measure {
  const asked = resourcesOf(records);
  const gpus = asked.filter(isGpu).sort();
  return measureIn(gpus.length > 0 ? gpus : [asked.find(isExtendedResource) ?? asked.find(isCpu) ?? 'pods']);
}

export function measureIn(resources: readonly string[]): Measure {
  const [first = ''] = resources;
  const plain = isCpu(first) ? 'core' : first === 'pods' ? 'pod' : first.slice(first.lastIndexOf('/') + 1);
  return { unit: resources.every(isGpu) ? 'GPU' : plain, resources };
}

/** Those that any job asks for. The more jobs do, the earlier it comes. */
export function resourcesOf(records: readonly JobRecord[]): string[] {
  const counts = new Map<string, number>();
  for (const record of records) {
    for (const resource of Object.keys(record.job.requests))
      if (amountIn(record, resource) > 0) counts.set(resource, (counts.get(resource) ?? 0) + 1);
  }
  return [...counts].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1)).map(([resource]) => resource);
}

/** What a job asks for, or what one of its runs had on the nodes, in millicores or whole units. */
export function amountIn({ job }: JobRecord, resource: string, run?: Run): number {
  const pods = run?.pods ?? job.pods;
  if (resource === 'pods') return pods;
  // A job with unlike pods is given their mean, which may be a fraction.
  return Math.round((pods * Number(parseNanos(job.requests[resource] ?? 0) ?? 0n)) / (isCpu(resource) ? 1e6 : 1e9));
}

/** People count cores, not millicores. */
export function inUnits(resource: string, amount: number): number {
  return isCpu(resource) ? amount / 1000 : amount;
}

export function sizeOf(record: JobRecord, { resources }: Measure, run?: Run): number {
  return sum(resources, (resource) => inUnits(resource, amountIn(record, resource, run)));
}

/**
 * From the first submission to the last one, or to the last start or stop of a whole gang. One that is never whole may be
 * requeued for ever. What a starting cluster did before second 0 is left out.
 */
export function spanOf(records: readonly JobRecord[]): Interval {
  let [from, to] = [Infinity, 0];
  for (const { job, runs } of records) {
    from = Math.min(from, Math.max(0, job.submit));
    const last = runs.findLast(({ isWhole }) => isWhole);
    to = Math.max(to, job.submit, last?.to ?? last?.from ?? 0);
  }
  return { from: Math.min(from, to), to };
}

export function within(span: Interval, { from, to = Infinity }: { from: number; to?: number | undefined }): Interval {
  const clamp = (time: number): number => Math.min(span.to, Math.max(span.from, time));
  return { from: clamp(from), to: clamp(to) };
}

/**
 * The times before each run as a whole gang. A job that never gets that far has none, or a single one that is too big
 * for the cluster would have every idle GPU count as idle while jobs waited.
 */
export function waitsOf({ job, runs }: JobRecord, span: Interval): Interval[] {
  const whole = runs.filter(({ isWhole }) => isWhole);
  return whole
    .map((run, index) => within(span, { from: whole[index - 1]?.to ?? job.submit, to: run.from }))
    .filter(({ from, to }) => to > from);
}

/** From its submission to its first start. Undefined if it never starts, or already ran in the starting cluster. */
export function waitOf({ job, start }: JobRecord): number | undefined {
  return start === undefined || start < 0 ? undefined : Math.max(0, start - job.submit);
}

export function sum<T>(items: readonly T[], amount: (item: T) => number): number {
  return items.reduce((total, item) => total + amount(item), 0);
}

/** Data is printed without the noise of floating point. */
export function rounded(value: number, digits = 3): number {
  return Number(value.toFixed(digits));
}

function isGpu(resource: string): boolean {
  return /\/gpu$|^gpu\.intel\.com\/(i915|xe)$/.test(resource);
}

function isCpu(resource: string): boolean {
  return resource === 'cpu';
}

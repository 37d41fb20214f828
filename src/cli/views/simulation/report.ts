/** What `berth simulate` has found, and the data that `-o json` prints of it. */
import type { FitMode } from '../../../admission/index.ts';
import type { Comparison } from '../../../sim/replay/comparison.ts';
import type { JobRecord } from '../../../sim/replay/job-record.ts';
import { queueOf, type Summary } from '../../../sim/replay/summary.ts';

export interface Side {
  readonly records: readonly JobRecord[];
  readonly summary: Summary;
}

/** With `--with`, its own side is the one with the changes. */
export interface Report extends Side {
  readonly fit: FitMode;
  readonly before?: Side | undefined;
  readonly changes?: Comparison | undefined;
  /** What else the answer rests on. */
  readonly notes: readonly string[];
}

/** Gives a second of the simulation as the trace writes it. */
type Clock = (second: number | undefined) => number | null;

export function reportData({ fit, before, changes, notes, ...side }: Report): object {
  return { ...sideData(side), before: before && sideData(before), changes, fit, notes };
}

/** The trace's jobs come first, in the order of its lines, and then those that the cluster had. */
function sideData({ summary, records }: Side): object {
  const placeOf = ({ job }: JobRecord): number => job.line || Number.MAX_SAFE_INTEGER;
  const sorted = records.toSorted((a, b) => placeOf(a) - placeOf(b));
  const origin = sorted[0]?.job.origin ?? 0;
  const at: Clock = (second) => (second === undefined ? null : origin + second);
  return {
    summary: { ...summary, from: at(summary.from), to: at(summary.to) },
    jobs: sorted.map((record) => jobData(record, at)),
  };
}

function jobData(record: JobRecord, at: Clock): object {
  const { job, start, end, evictions, neverBecause } = record;
  const { name, namespace, submit, user } = job;
  return {
    name,
    submit: at(submit),
    start: at(start),
    end: at(end),
    evictions,
    namespace,
    queue: queueOf(record),
    user,
    neverBecause,
    ...estimateData(record, at),
  };
}

function estimateData({ estimate }: JobRecord, at: Clock): object {
  if (!estimate) return {};
  if (estimate.kind === 'unknown') return { estimate: null, noEstimateBecause: estimate.why };
  const { basis } = estimate;
  if (estimate.kind === 'later')
    return { estimate: { start: null, earliest: at(estimate.after), latest: null, basis } };
  const { start, earliest, latest } = estimate;
  return { estimate: { start: at(start), earliest: at(earliest), latest: at(latest), basis } };
}

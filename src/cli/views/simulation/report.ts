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

export function reportData({ fit, before, changes, notes, ...side }: Report): object {
  return { ...sideData(side), before: before && sideData(before), changes, fit, notes };
}

/** The trace's jobs come first, in the order of its lines, and then those that the cluster had. */
function sideData({ summary, records }: Side): object {
  const placeOf = ({ job }: JobRecord): number => job.line || Number.MAX_SAFE_INTEGER;
  return { summary, jobs: records.toSorted((a, b) => placeOf(a) - placeOf(b)).map(jobData) };
}

function jobData(record: JobRecord): object {
  const { job, start = null, end = null, evictions, neverBecause } = record;
  const { name, namespace, submit, user } = job;
  return {
    name,
    submit,
    start,
    end,
    evictions,
    namespace,
    queue: queueOf(record),
    user,
    neverBecause,
    ...estimateData(record),
  };
}

function estimateData({ estimate }: JobRecord): object {
  if (!estimate) return {};
  if (estimate.kind === 'unknown') return { estimate: null, noEstimateBecause: estimate.why };
  const { basis } = estimate;
  if (estimate.kind === 'later') return { estimate: { start: null, earliest: estimate.after, latest: null, basis } };
  const { start, earliest, latest = null } = estimate;
  return { estimate: { start, earliest, latest, basis } };
}

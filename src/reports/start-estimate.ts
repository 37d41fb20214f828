/** Estimates as the commands print them. */
import type { Workload } from '../api/kueue/index.ts';
import { timestamp } from '../api/meta.ts';
import { publishedEstimate } from '../api/outlook.ts';
import type { Estimate } from '../sim/forecast/forecast.ts';
import type { StartEstimate } from './explanation.ts';

/** A leader rewrites an estimate well within this time of its passing. */
const STALE_MS = 300_000;

type Known = Exclude<Estimate, { kind: 'unknown' }>;
type Times<E> = E extends unknown ? Omit<E, 'waitsFor'> : never;

export function startOf(estimate: Times<Known>): StartEstimate {
  const { basis } = estimate;
  if (estimate.kind === 'later') return { after: timestamp(estimate.after), basis };
  const latest = estimate.latest === undefined ? undefined : timestamp(estimate.latest);
  return { start: timestamp(estimate.start), earliest: timestamp(estimate.earliest), latest, basis };
}

/** The one that the controller has put on a Workload, unless it has evidently stopped keeping it up. */
export function publishedStart(workload: Workload, now: number): StartEstimate | undefined {
  const estimate = publishedEstimate(workload);
  if (!estimate || (estimate.kind === 'later' ? estimate.after : estimate.start) < now - STALE_MS) return undefined;
  return { ...startOf(estimate), isPublished: true };
}

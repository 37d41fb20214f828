/** Estimates as the commands print them. */
import type { Workload } from '../api/kueue/index.ts';
import { timestamp } from '../api/meta.ts';
import { publishedEstimate } from '../api/outlook.ts';
import type { Estimate } from '../sim/forecast/forecast.ts';
import type { StartEstimate } from './explanation.ts';

type Known = Exclude<Estimate, { kind: 'unknown' }>;
type Times<E> = E extends unknown ? Omit<E, 'waitsFor'> : never;

export function startOf(estimate: Times<Known>): StartEstimate {
  const { basis } = estimate;
  if (estimate.kind === 'later') return { after: timestamp(estimate.after), basis };
  const latest = estimate.latest === undefined ? undefined : timestamp(estimate.latest);
  return { start: timestamp(estimate.start), earliest: timestamp(estimate.earliest), latest, basis };
}

/** The one that the controller has put on a Workload. */
export function publishedStart(workload: Workload): StartEstimate | undefined {
  const estimate = publishedEstimate(workload);
  return estimate && { ...startOf(estimate), isPublished: true };
}

/** Estimates and holds in words. */
import { EXPECTED_DURATION } from '../../api/keys.ts';
import type { Explanation, StartEstimate } from '../../reports/explanation.ts';
import { label, some } from '../../reports/job-ref.ts';
import { span } from '../../reports/status/summary.ts';
import type { HoldView } from '../../reports/view/holds.ts';

const BASES: Record<Exclude<StartEstimate['basis'], 'now'>, string> = {
  'expected-duration': 'expected durations',
  history: 'the run times of finished jobs',
  limit: 'time limits',
};

/** Follows "should start". */
export function whenText({ start, earliest, latest, after, basis }: StartEstimate, now: number): string {
  const left = (time: string): string => (Date.parse(time) > now ? span(Date.parse(time) - now) : 'now');
  if (start === undefined) return `later than ${after}`;
  if (basis === 'now' && left(start) === 'now') return 'now';
  const likely = left(start) === 'now' ? 'any moment now' : `in about ${left(start)}`;
  const from = left(earliest ?? start);
  if (latest === undefined) return `${likely} (${from} at the earliest, and perhaps much later)`;
  return from === left(latest) ? likely : `${likely} (between ${from} and ${left(latest)})`;
}

/** Of a job that starts now, the headline says so already. */
export function startTexts({ job, outlook, estimate, noEstimate }: Explanation, now: number): string[] {
  if (outlook === 'Starts') return [];
  if (noEstimate?.quotaAt)
    return [`it should get quota in about ${span(Date.parse(noEstimate.quotaAt) - now)}; then ${noEstimate.why}`];
  if (noEstimate) return unknownTexts(noEstimate, job.namespace);
  if (!estimate) return [];
  const { start, basis, waitsFor = [], isPublished } = estimate;
  const names = [...new Set(waitsFor.map((other) => label(other, job.namespace)))];
  const when = `${whenText(estimate, now)}${basis === 'now' ? '' : `, going by ${BASES[basis]}`}${isPublished ? ', says the controller' : ''}`;
  const once = names.length > 0 ? `, once ${some(names)} ${names.length > 1 ? 'have' : 'has'} ended` : '';
  return start === undefined ? [when] : [when, `at ${start}${once}`];
}

function unknownTexts({ why, lacking }: NonNullable<Explanation['noEstimate']>, here: string): string[] {
  const names = [...new Set(lacking.map((other) => label(other, here)))];
  if (names.length === 0) return [`no estimate: ${why}`];
  return [`no estimate: that takes a time limit or the annotation ${EXPECTED_DURATION} on ${some(names)}`];
}

export function holdText({ job, nodes, nodeCount, since, until }: HoldView, here: string, now: number): string {
  const times = `for ${span(now - Date.parse(since))} so far, and until ${until}`;
  return `${label(job, here)} holds ${some(nodes, 3, nodeCount)}: ${times}`;
}

/** The time limit with which a refused Workload could start on room that is held for another. */
import { assess } from '../../admission/flavors/assessment.ts';
import { EquivalenceClass } from '../../admission/queues/pending-queue.ts';
import { timeLimitMs } from '../../admission/requests/time-limit.ts';
import type { AdmissionAttempt } from '../../admission/state/attempt.ts';

/** The gap shrinks while the user types, so this much of it is left out: a tenth, within these bounds. */
const [LEAST_MARGIN_MS, MOST_MARGIN_MS] = [10_000, 120_000];

/** The longest that the scheduler accepts, in seconds. Pending reservations must be enabled. */
export function backfillLimit(attempt: AdmissionAttempt, eqClass: EquivalenceClass): number | undefined {
  const { state, info, now } = attempt;
  const limits = [...state.pendingReservations.holds.values()]
    .filter((hold) => hold.eqClass !== eqClass)
    .map(({ startsBy }) => limitWithin(startsBy - now))
    .filter((seconds) => seconds > 0 && 1000 * seconds < timeLimitMs(info.workload));
  const passes = (seconds: number): boolean => startsWith(attempt, eqClass, seconds);
  // A shorter limit opens every hold that a longer one does.
  if (limits.length === 0 || !passes(Math.min(...limits))) return undefined;
  return [...new Set(limits)].sort((a, b) => b - a).find(passes);
}

function limitWithin(gapMs: number): number {
  const seconds = (gapMs - Math.min(Math.max(gapMs / 10, LEAST_MARGIN_MS), MOST_MARGIN_MS)) / 1000;
  const unit = seconds >= 600 ? 60 : 1;
  return unit * Math.floor(seconds / unit);
}

function startsWith({ state, queue, info, now }: AdmissionAttempt, own: EquivalenceClass, seconds: number): boolean {
  const { workload } = info;
  const limited = { ...workload, spec: { ...workload.spec, maximumExecutionTimeSeconds: seconds } };
  // The limit counts its earlier runs too.
  if (timeLimitMs(limited) <= 0) return false;
  const eqClass = new EquivalenceClass('', own.namespace, own.pendingQueue);
  eqClass.members.set({ ...info, workload: limited, eqClass, position: -1 });
  const result = assess(state, queue, eqClass, now);
  return result.kind === 'run' && !result.assignment.victims;
}

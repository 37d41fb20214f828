/** The time-outs of an admitted Workload. Each counts from a condition's timestamp, so it outlasts a leader. */
import { formatDuration } from '../../api/duration.ts';
import { conditionOf, is, isActive, since } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';
import { targetForDeactivation } from './activation.ts';
import { BACKING_OFF, backOff } from './backoff.ts';
import { DEACTIVATED, evict, OUT_OF_TIME } from './eviction.ts';

interface ReadinessDeadline {
  readonly cause: 'WaitForStart' | 'WaitForRecovery';
  readonly at: number;
  readonly message: string;
}

export function limitExecution(draft: StatusDraft): void {
  const { workload, status } = draft;
  const limit = workload.spec.maximumExecutionTimeSeconds;
  const admittedAt = runningSince(draft);
  if (limit === undefined || admittedAt === undefined || is(workload, 'Evicted')?.reason.startsWith(DEACTIVATED))
    return;
  if (!draft.hasReached(admittedAt + 1000 * (limit - (status.accumulatedPastExecutionTimeSeconds ?? 0)))) return;
  targetForDeactivation(draft, OUT_OF_TIME, `The maximum execution time of ${formatDuration(1000 * limit)} is used up`);
  status.accumulatedPastExecutionTimeSeconds = undefined;
}

export function limitUnreadiness(draft: StatusDraft): void {
  const deadline = readinessDeadline(draft);
  if (!deadline || !draft.hasTimedOut(deadline.at)) return;
  const { cause, message } = deadline;
  const strategy = draft.facts.config.waitForPodsReady.requeuingStrategy;
  const count = (draft.status.requeueState?.count ?? 0) + 1;
  if (count > (strategy.backoffLimitCount ?? Infinity)) {
    const why = `${message}, and the limit of ${strategy.backoffLimitCount} requeues is reached`;
    targetForDeactivation(draft, 'RequeuingLimitExceeded', why);
    return;
  }
  evict(draft, { reason: BACKING_OFF, underlyingCause: cause, message });
  draft.status.requeueState = { count };
  backOff(draft, count, { baseMs: 1000 * strategy.backoffBaseSeconds, maxMs: 1000 * strategy.backoffMaxSeconds });
}

function readinessDeadline(draft: StatusDraft): ReadinessDeadline | undefined {
  const admittedAt = runningSince(draft);
  const shown = conditionOf(draft.workload, 'PodsReady');
  if (admittedAt === undefined || shown?.status === 'True' || is(draft.workload, 'Evicted')) return undefined;
  const { config, job } = draft.facts;
  const { timeout, recoveryTimeout } = config.waitForPodsReady;
  const earliest = Math.max(admittedAt, job?.unreadySince ?? 0);
  if (shown?.reason !== 'WaitForRecovery') {
    const message = `The pods were not ready within ${formatDuration(timeout)}`;
    return { cause: 'WaitForStart', at: earliest + timeout, message };
  }
  if (recoveryTimeout === 0) return undefined;
  const patience = job?.isStartingStep ? Math.max(timeout, recoveryTimeout) : recoveryTimeout;
  const at = Math.max(earliest, Date.parse(shown.lastTransitionTime)) + patience;
  return {
    cause: 'WaitForRecovery',
    at,
    message: `The pods did not recover within ${formatDuration(patience)}`,
  };
}

/** When it was admitted, unless it is on its way to being inactive. */
function runningSince({ workload }: StatusDraft): number | undefined {
  return isActive(workload) && !is(workload, 'DeactivationTarget') ? since(workload, 'Admitted') : undefined;
}

/** Where a Workload stands by its own status, which is all that a tenant may be able to read. */
import { formatDuration } from '../../api/duration.ts';
import { ADMISSION_GATED_BY } from '../../api/keys.ts';
import type { AdmissionCheckState, Workload } from '../../api/kueue/index.ts';
import * as words from '../../api/phrases.ts';
import {
  admissionGates,
  conditionOf,
  hasLostRoom,
  is,
  isActive,
  isEligible,
  isReserved,
  since,
} from '../../api/workload-state.ts';
import type { Summary } from '../explanation.ts';
import { some } from '../job-ref.ts';

export const UNTOLD = 'waits; the controller has yet to say why';
export const NODES_IN_SERVICE = 'nodes that are out of service';
export const ROOM_OR_NEW_NODES = 'room on the nodes, or for new ones';
export const AWAITS_NODES = 'is admitted, and waits for new nodes';
export const STRANDED = 'is admitted, but fits no node';

export function summaryOf(workload: Workload, now: number): Summary {
  return endOf(workload) ?? (isReserved(workload) ? withQuota(workload, now) : withoutQuota(workload, now));
}

/** Whether it is admitted and has, by its status, nothing to wait for. */
export function isSettled(workload: Workload): boolean {
  return (
    is(workload, 'Admitted') !== undefined &&
    (!!workload.metadata.deletionTimestamp || summaryOf(workload, 0).outlook === 'Admitted')
  );
}

/** How it ended, or what only a person can undo. */
export function endOf(workload: Workload): Summary | undefined {
  const finished = is(workload, 'Finished');
  if (finished) return ending(finished.reason === 'Succeeded', finished.message || finished.reason);
  const { name, namespace, deletionTimestamp } = workload.metadata;
  if (deletionTimestamp) return { outlook: 'Never', summary: 'is being deleted' };
  const rejected = checksIn(workload, 'Rejected');
  if (isActive(workload) && !is(workload, 'DeactivationTarget') && rejected.length === 0) return undefined;
  const evicted = is(workload, 'Evicted');
  const cause = is(workload, 'DeactivationTarget') ?? (evicted?.reason.startsWith('Deactivated') ? evicted : undefined);
  const why = cause && words.deactivationCauseIn(cause.message);
  const revival = `kubectl patch workload ${name} -n ${namespace} --type merge -p '{"spec":{"active":true}}'`;
  return {
    outlook: 'Never',
    summary: rejected.length > 0 ? `was rejected by AdmissionCheck ${namesOf(rejected)}` : 'is deactivated',
    details: rejected.length > 0 ? messagesOf(rejected) : why ? [why] : [],
    remedies: [`To queue it again: ${revival}`],
  };
}

export function ending(succeeded: boolean, message: string | undefined): Summary {
  const details = message ? [message] : [];
  return succeeded
    ? { outlook: 'Succeeded', summary: 'has finished' }
    : { outlook: 'Failed', summary: 'has failed', details };
}

function withQuota(workload: Workload, now: number): Summary {
  const evicted = is(workload, 'Evicted');
  if (evicted) return waits('is being evicted, and is queued again once its pods have stopped', evicted.message);
  const fit = conditionOf(workload, 'NodesFit');
  const doubts = fit && fit.status !== 'True' ? [fit.message] : [];
  const admittedAt = since(workload, 'Admitted');
  if (admittedAt === undefined) {
    const open = workload.status?.admissionChecks?.filter(({ state }) => state !== 'Ready') ?? [];
    if (open.length === 0) return waits('has quota, and waits for its nodes', ...doubts);
    return waits(`has quota, and waits for AdmissionCheck ${namesOf(open)}`, ...messagesOf(open));
  }
  const age = `Admitted ${span(now - admittedAt)} ago`;
  if (fit && hasLostRoom(workload))
    return waits(
      words.isRefusedNodes(fit.message) ? 'was refused the new nodes that it needs' : 'has lost room on the nodes',
      fit.message,
      `That began ${span(now - Date.parse(fit.lastTransitionTime))} ago`,
    );
  if (is(workload, 'PodsReady')) return { outlook: 'Admitted', summary: 'is running', details: [age] };
  if (fit?.reason === 'Never') return { outlook: 'Never', summary: STRANDED, details: doubts };
  // The condition may outlast the wait.
  if (doubts.some(words.countsOnNewNodes))
    return { outlook: 'Admitted', summary: 'is admitted, and counts on new nodes', details: [age, ...doubts] };
  const summary = conditionOf(workload, 'PodsReady') ? 'is admitted, and not all its pods are ready' : 'is admitted';
  return { outlook: 'Admitted', summary, details: [age, ...doubts] };
}

function withoutQuota(workload: Workload, now: number): Summary {
  const shown = conditionOf(workload, 'QuotaReserved');
  if (isEligible(workload)) return whileQueued(workload);
  const gates = admissionGates(workload);
  if (gates) {
    const remedy = `It joins the line once the annotation ${ADMISSION_GATED_BY} is removed from the job`;
    return { ...waits(`is gated by ${gates}`), remedies: [remedy] };
  }
  const retried = checksIn(workload, 'Retry');
  if (retried.length > 0) return waits(`waits for AdmissionCheck ${namesOf(retried)} to retry`, ...messagesOf(retried));
  const requeueAt = workload.status?.requeueState?.requeueAt;
  const why = (is(workload, 'WaitingForReplacementPods') ?? is(workload, 'Evicted') ?? shown)?.message;
  if (!requeueAt) return waits('is out of line for now', why);
  const { details = [], ...backOff } = waits('was evicted, and backs off', why);
  return { ...backOff, details: [...details, `It is queued again in ${span(Date.parse(requeueAt) - now)}`] };
}

/** Why the controller says that it waits, unless that was said of an earlier spec. */
export function reasonOf(workload: Workload): string | undefined {
  const { message, observedGeneration } = conditionOf(workload, 'QuotaReserved') ?? {};
  const isCurrent = (observedGeneration ?? workload.metadata.generation) === workload.metadata.generation;
  return (isCurrent && message) || undefined;
}

/** Of a Workload that is eligible. */
export function whileQueued(workload: Workload): Summary {
  const message = reasonOf(workload);
  if (!message) return waits(UNTOLD);
  const fit = conditionOf(workload, 'NodesFit');
  if (fit?.reason === 'Never')
    return { outlook: 'Never', summary: 'cannot start: it fits no node', details: [fit.message] };
  if (words.namesNoQueue(message)) return { outlook: 'Never', summary: `cannot start: ${message}` };
  if (words.isHopeless(message))
    return { outlook: 'Never', summary: 'cannot start as it is', details: [message.replace(words.HOPELESS, '')] };
  if (words.awaitsVictims(message)) return waits('waits for the jobs that it preempts to stop', message);
  if (words.isBehindHead(message)) return waits('waits its turn', message);
  const resourceQuota = words.resourceQuotaIn(message);
  if (resourceQuota) return waits(`waits for ${resourceQuota}`, message);
  if (words.lacksQuota(message)) return waits('waits for quota', message);
  if (fit?.reason !== 'NotNow') return waits('waits', message);
  const room = words.lacksHeadroom(fit.message) ? ROOM_OR_NEW_NODES : 'room on the nodes';
  return waits(`waits for ${words.awaitsNodesInService(fit.message) ? NODES_IN_SERVICE : room}`, fit.message);
}

function waits(summary: string, ...details: (string | undefined)[]): Summary {
  return { outlook: 'Waits', summary, details: details.filter((detail) => detail !== undefined) };
}

/** In whole seconds, and without those once it is long. */
export function span(ms: number): string {
  const unit = ms >= 600_000 ? 60_000 : 1000;
  return formatDuration(Math.max(1, Math.round(ms / unit)) * unit);
}

function checksIn({ status }: Workload, state: AdmissionCheckState['state']): AdmissionCheckState[] {
  return status?.admissionChecks?.filter((check) => check.state === state) ?? [];
}

function namesOf(checks: readonly AdmissionCheckState[]): string {
  return some(checks.map(({ name }) => name));
}

function messagesOf(checks: readonly AdmissionCheckState[]): string[] {
  return checks.flatMap(({ name, message }) => (message ? `${name}: ${message}` : []));
}

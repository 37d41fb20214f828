/** Whether the API server would let a Workload's pods be created, as far as ResourceQuotas go. */
import { keyOf } from '../../../api/meta.ts';
import { overResourceQuota } from '../../../api/phrases.ts';
import { ADDS_TO } from '../../../api/pod-set-notes.ts';
import { formatAmount } from '../../../api/quantity.ts';
import type { WorkloadInfo } from '../../queues/workload-info.ts';
import type { PodSetResources } from '../../requests/pod-set-requests.ts';
import { hasAllItsPods, isOfQueuedPods } from '../../requests/queued-pods.ts';
import type { AdmissionAttempt } from '../attempt.ts';
import type { Account } from './account.ts';
import { POD_OBJECTS, resourceIn, unsetIn } from './rules.ts';

/** A ResourceQuota of the Workload's namespace would refuse its pods, on any flavor. */
export interface QuotaViolation {
  readonly kind: 'resourceQuota';
  readonly podSet: string;
  readonly text: string;
  /** It would do so even in an empty namespace. */
  readonly isBeyondReach: boolean;
  readonly podSets: readonly PodSetResources[];
}

/**
 * The first ResourceQuota that stands in the way, a hopeless one before any other. With `gone`, the question is about
 * the time when those Workloads, and all that is leaving anyway, have left. Pending reservations count if they are enabled.
 */
export function quotaViolationOf(attempt: AdmissionAttempt, gone?: Iterable<WorkloadInfo>): QuotaViolation | undefined {
  const { state, info, podSets } = attempt;
  const accounts = state.resourceQuotas.accountsIn(info.workload.metadata.namespace);
  if (accounts.length === 0 || (hasAllItsPods(info.workload) && !addsTo(info))) return undefined;
  // Queued pods come back when they are evicted, and count while they wait.
  const leavers = gone && [...new Set([...gone, ...state.leaving])].filter(({ workload }) => !isOfQueuedPods(workload));
  const violations = accounts.flatMap((account): QuotaViolation | QuotaViolation[] => {
    const objection = objectionOf(attempt, account, leavers);
    if (!objection) return [];
    const text = overResourceQuota(account.name, objection.text);
    return { kind: 'resourceQuota', podSet: podSets[0]?.name ?? '', podSets, ...objection, text };
  });
  return violations.find(({ isBeyondReach }) => isBeyondReach) ?? violations[0];
}

function objectionOf(
  attempt: AdmissionAttempt,
  account: Account,
  leavers: readonly WorkloadInfo[] | undefined,
): (Pick<QuotaViolation, 'text' | 'isBeyondReach'> & { podSet?: string }) | undefined {
  const { info, podSets } = attempt;
  const target = addsTo(info);
  const whole = target ? account.grownBy(target, podSets) : account.usageOf(podSets);
  const needs = target
    ? new Map([...whole].map(([name, amount]) => [name, Math.max(0, amount - account.takenBy(target, name))]))
    : account.beyondExisting(info.key, whole);
  if (!needs.get('pods')) return undefined;
  for (const { name, scoped: pod, count } of podSets) {
    const unset = count > 0 && account.covers(pod) ? unsetIn(pod, account.hard.keys()) : [];
    if (unset.length > 0)
      return { podSet: name, text: `requires every container to set ${unset.join(' and ')}`, isBeyondReach: true };
  }
  const limits = [...account.hard].filter(([name]) => needs.get(name));
  const show = (name: string, amount = 0): string => formatAmount(resourceIn(name), Math.max(0, amount));
  for (const [name, hard] of limits) {
    const text = `allows ${show(name, hard)} of ${name}, and the pods need ${show(name, whole.get(name))}`;
    if ((whole.get(name) ?? 0) > hard) return { text, isBeyondReach: true };
  }
  const nominated = nominatedIn(attempt, account);
  for (const [name, hard] of limits) {
    const reserved = nominated.reduce((sum, usage) => sum + (usage.get(name) ?? 0), 0);
    const left = hard - reserved - takenOf(attempt, account, name, leavers);
    const text = `has ${show(name, left)} of ${name} left, and the pods need ${show(name, needs.get(name))}`;
    if ((needs.get(name) ?? 0) > left) return { text, isBeyondReach: false };
  }
  return undefined;
}

/** The key of the Workload whose pods a StatefulSet's added ones count as, once they exist. */
function addsTo({ workload: { metadata } }: WorkloadInfo): string | undefined {
  const name = metadata.annotations?.[ADDS_TO];
  return name && keyOf({ namespace: metadata.namespace, name });
}

function takenOf(
  { now, countsOn }: AdmissionAttempt,
  account: Account,
  name: string,
  leavers: readonly WorkloadInfo[] | undefined,
): number {
  const taken = account.taken(name);
  if (!leavers) return taken + account.terminating(name, now) + account.unexplained(name, now);
  // A preemptor keeps its nomination while the status catches up with its victims' pods.
  const isLag = countsOn === 'leaving' && name !== POD_OBJECTS;
  const freed = leavers.reduce((sum, { key }) => sum + account.takenBy(key, name), 0);
  return taken - freed + (isLag ? 0 : account.unexplained(name, now));
}

/** What each of the namespace's other preemptors will need. */
function nominatedIn({ state, info }: AdmissionAttempt, account: Account): Map<string, number>[] {
  return state.pendingReservations.enabledNominations.flatMap(({ eqClass: { head }, podSets }) => {
    const isRival = head !== info && head.workload.metadata.namespace === info.workload.metadata.namespace;
    return isRival && !hasAllItsPods(head.workload) ? account.beyondExisting(head.key, account.usageOf(podSets)) : [];
  });
}

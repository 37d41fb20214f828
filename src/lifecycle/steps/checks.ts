/** Admission checks: keeping their list, and acting on what their controllers say. */
import { checkNamesOf, checksFor } from '../../admission/index.ts';
import type { AdmissionCheckState } from '../../api/kueue/index.ts';
import { timestamp } from '../../api/meta.ts';
import { is, isActive, isReserved } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';
import { targetForDeactivation } from './activation.ts';
import { backOffUntil } from './backoff.ts';
import { evict } from './eviction.ts';

/** The reason of an eviction, and of a deactivation, that a check asked for. */
export const BY_CHECK = 'AdmissionCheck';

/** Makes `status.admissionChecks` list the checks that its ClusterQueue asks for. */
export function listChecks(draft: StatusDraft): void {
  const { status, facts } = draft;
  const queue = (facts.reservation ?? facts.queues)?.clusterQueue.object;
  if (!queue) return;
  const { spec = {} } = queue;
  const old = status.admissionChecks ?? [];
  const names = checksFor(spec, status.admission);
  if (names.length === old.length && old.every(({ name }) => names.includes(name))) return;
  const added = { state: 'Pending', message: '', lastTransitionTime: timestamp(facts.now) } as const;
  // A check of some flavors only would otherwise lose its count of retries whenever the quota is released.
  const retried = status.admission ? [] : old.filter(({ retryCount }) => retryCount).map(({ name }) => name);
  const kept = new Set([...names, ...retried.filter((name) => checkNamesOf(spec).includes(name))]);
  const checks = [...kept].sort().map((name) => old.find((check) => check.name === name) ?? { name, ...added });
  status.admissionChecks = checks.length > 0 ? checks : undefined;
  draft.isUrgent ||= status.admission !== undefined;
}

/** Rejected wins over Retry. Both act only while quota is held. */
export function obeyChecks(draft: StatusDraft): void {
  const { workload, status } = draft;
  if (!status.admissionChecks || !isReserved(workload) || !isActive(workload)) return;
  if (is(workload, 'DeactivationTarget')) return;
  const [rejected, retried] = [checksIn(draft, 'Rejected'), checksIn(draft, 'Retry')];
  if (rejected.length > 0) targetForDeactivation(draft, BY_CHECK, describe(rejected, 'rejected the Workload'));
  else if (retried.length > 0 && !is(workload, 'Evicted')) {
    evict(draft, { reason: BY_CHECK, message: describe(retried, 'asked for a retry') });
    const ends = retried.map(
      ({ lastTransitionTime, requeueAfterSeconds = 0 }) => Date.parse(lastTransitionTime) + 1000 * requeueAfterSeconds,
    );
    if (retried.some(({ requeueAfterSeconds }) => requeueAfterSeconds)) backOffUntil(draft, Math.max(...ends));
  }
}

/** Why checks keep a Workload without quota out of its queue, if they do. Only their controllers can end that. */
export function checksInTheWay(draft: StatusDraft): string | undefined {
  const [rejected, retried] = [checksIn(draft, 'Rejected'), checksIn(draft, 'Retry')];
  if (rejected.length > 0) return describe(rejected, 'is Rejected');
  return retried.length > 0 ? describe(retried, 'is in Retry') : undefined;
}

function checksIn({ status }: StatusDraft, state: AdmissionCheckState['state']): AdmissionCheckState[] {
  return status.admissionChecks?.filter((check) => check.state === state) ?? [];
}

function describe(checks: readonly AdmissionCheckState[], verb: string): string {
  return checks.map(({ name, message }) => `AdmissionCheck ${name} ${verb}${message && `: ${message}`}`).join('; ');
}

/** Events, metrics and logs follow what the watch shows, so each change is told once, whoever wrote it. */

import type { Eviction } from '../../admission/index.ts';
import type { Condition } from '../../api/conditions.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { admissionGates, conditionOf, is, isReserved } from '../../api/workload-state.ts';
import type { EventType } from '../../kube/events.ts';
import { BY_CHECK } from '../../lifecycle/steps/checks.ts';
import { OUT_OF_TIME } from '../../lifecycle/steps/eviction.ts';
import { newEviction } from '../../lifecycle/transitions.ts';
import type { Context } from '../context.ts';

export type Preemption = NonNullable<Eviction['preemption']>;

export function announce({ recorder, metrics, log, now }: Context, next: Workload, old: Workload | undefined): void {
  if (!old) return;
  const workload = keyOf(next.metadata);
  const clusterQueue = (next.status?.admission ?? old.status?.admission)?.clusterQueue;
  const became = (type: string): Condition | undefined => (is(old, type) ? undefined : is(next, type));
  const record = (type: 'Normal' | 'Warning', reason: string, message: string): void =>
    recorder.record(WORKLOADS, next, type, reason, message);

  const reserved = became('QuotaReserved');
  if (reserved) record('Normal', 'QuotaReserved', reserved.message);
  if (became('Admitted')) {
    record('Normal', 'Admitted', `Admitted by ClusterQueue ${clusterQueue}`);
    log.info({ workload, clusterQueue }, 'admitted');
  }
  const evicted = newEviction(next, old);
  if (evicted) {
    if (evicted.reason === 'Preempted') record('Normal', 'Preempted', evicted.message);
    record('Normal', `EvictedDueTo${evicted.reason}`, evicted.message);
    log.info({ workload, clusterQueue, reason: evicted.reason, why: evicted.message }, 'evicted');
  }
  const target = became('DeactivationTarget');
  if (target?.reason === OUT_OF_TIME) record('Warning', OUT_OF_TIME, target.message);
  if (target?.reason === BY_CHECK) record('Warning', 'AdmissionCheckRejected', target.message);
  const wait = newWait(next, old);
  if (wait?.reason === 'AdmissionGated') record('Normal', 'AdmissionGated', wait.message);
  else if (wait) record('Warning', 'Pending', wait.message);
  if (admissionGates(old) && !admissionGates(next)) record('Normal', 'AdmissionGateCleared', 'Every gate was lifted');
  metrics.transition(next, old, now());
}

/** The preemptor's side of a preemption, which the victim's status does not name. */
export function announcePreemption({ caches, recorder, metrics }: Context, victim: Workload, by: Preemption): void {
  metrics.preempted(by.clusterQueue, by.reason);
  const preemptor = caches.workloads.get(by.preemptor);
  const { metadata, status } = victim;
  const message = `Workload ${keyOf(metadata)} (UID: ${metadata.uid}) of ClusterQueue ${status?.admission?.clusterQueue} is evicted to make way for this one: ${by.reason}`;
  if (preemptor) recorder.record(WORKLOADS, preemptor, 'Normal', 'PreemptedWorkload', message);
}

/** The reason for which the Workload waits, if this version is the first to give it. */
function newWait(next: Workload, old: Workload): Condition | undefined {
  const wait = conditionOf(next, 'QuotaReserved');
  const isNew =
    wait?.status === 'False' && !isReserved(old) && wait.message !== conditionOf(old, 'QuotaReserved')?.message;
  return isNew ? wait : undefined;
}

/** What a job that has not started is told of its Workload, as it has no stop to tell it. */
export function newsForJob(next: Workload, old: Workload): [type: EventType, reason: string, message: string][] {
  const news: [EventType, string, string][] = [];
  const wait = newWait(next, old);
  if (wait) news.push(['Warning', 'Pending', wait.message]);
  const evicted = !is(old, 'Admitted') && newEviction(next, old);
  if (evicted) news.push(['Warning', `EvictedDueTo${evicted.reason}`, evicted.message]);
  for (const { name, state, message } of isReserved(next) && !is(next, 'Evicted')
    ? (next.status?.admissionChecks ?? [])
    : []) {
    const isNew = message !== old.status?.admissionChecks?.find((check) => check.name === name)?.message;
    if (state === 'Pending' && message && isNew) news.push(['Normal', 'UpdatedAdmissionCheck', `${name}: ${message}`]);
  }
  return news;
}

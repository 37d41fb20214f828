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

type Preemption = NonNullable<Eviction['preemption']>;
export type News = [type: EventType, reason: string, message: string];

export class Announcer {
  readonly #context: Context;
  /** By victim, from the write of its eviction until the watch shows it. */
  readonly #preemptions = new Map<string, Preemption>();

  constructor(context: Context) {
    this.#context = context;
  }

  start(): void {
    this.#context.caches.workloads.onChange((next, old) => {
      if (next && old) this.#announce(next, old);
      else if (old) this.#preemptions.delete(keyOf(old.metadata));
    });
  }

  /** Call before an eviction is written: the victim's status does not give its preemptor's name. */
  expectPreemption(victim: string, eviction: Eviction | undefined): void {
    if (eviction?.preemption) this.#preemptions.set(victim, eviction.preemption);
  }

  #announce(next: Workload, old: Workload): void {
    const { recorder, metrics, log, now } = this.#context;
    for (const news of newsForWorkload(next, old)) recorder.record(WORKLOADS, next, ...news);
    metrics.transition(next, old, now());

    const workload = keyOf(next.metadata);
    const clusterQueue = (next.status?.admission ?? old.status?.admission)?.clusterQueue;
    if (became('Admitted', next, old)) log.info({ workload, clusterQueue }, 'admitted');
    const evicted = newEviction(next, old);
    if (!evicted) return;
    log.info({ workload, clusterQueue, reason: evicted.reason, why: evicted.message }, 'evicted');
    const preemption = this.#preemptions.get(workload);
    this.#preemptions.delete(workload);
    if (preemption && evicted.reason === 'Preempted') this.#tellPreemptor(next, preemption);
  }

  #tellPreemptor({ metadata, status }: Workload, by: Preemption): void {
    const { caches, recorder, metrics } = this.#context;
    metrics.preempted(by.clusterQueue, by.reason);
    const preemptor = caches.workloads.get(by.preemptor);
    const message = `Workload ${keyOf(metadata)} (UID: ${metadata.uid}) of ClusterQueue ${status?.admission?.clusterQueue} is evicted to make way for this one: ${by.reason}`;
    if (preemptor) recorder.record(WORKLOADS, preemptor, 'Normal', 'PreemptedWorkload', message);
  }
}

/** The Events that a Workload gets for what is new in this version of it. */
export function newsForWorkload(next: Workload, old: Workload): News[] {
  const news: News[] = [];
  const reserved = became('QuotaReserved', next, old);
  if (reserved) news.push(['Normal', 'QuotaReserved', reserved.message]);
  if (became('Admitted', next, old)) {
    const clusterQueue = (next.status?.admission ?? old.status?.admission)?.clusterQueue;
    news.push(['Normal', 'Admitted', `Admitted by ClusterQueue ${clusterQueue}`]);
  }
  const evicted = newEviction(next, old);
  if (evicted?.reason === 'Preempted') news.push(['Normal', 'Preempted', evicted.message]);
  if (evicted) news.push(['Normal', `EvictedDueTo${evicted.reason}`, evicted.message]);
  const target = became('DeactivationTarget', next, old);
  if (target?.reason === OUT_OF_TIME) news.push(['Warning', OUT_OF_TIME, target.message]);
  if (target?.reason === BY_CHECK) news.push(['Warning', 'AdmissionCheckRejected', target.message]);
  const wait = newWait(next, old);
  if (wait?.reason === 'AdmissionGated') news.push(['Normal', 'AdmissionGated', wait.message]);
  else if (wait) news.push(['Warning', 'Pending', wait.message]);
  if (admissionGates(old) && !admissionGates(next))
    news.push(['Normal', 'AdmissionGateCleared', 'Every gate was lifted']);
  return news;
}

/** The Events that a job gets while it has not started. One that has started gets its Event when it is stopped. */
export function newsForJob(next: Workload, old: Workload): News[] {
  const news: News[] = [];
  const wait = newWait(next, old);
  if (wait) news.push(['Warning', 'Pending', wait.message]);
  const evicted = !is(old, 'Admitted') && newEviction(next, old);
  if (evicted) news.push(['Warning', `EvictedDueTo${evicted.reason}`, evicted.message]);
  const checks = isReserved(next) && !is(next, 'Evicted') ? next.status?.admissionChecks : undefined;
  for (const { name, state, message } of checks ?? []) {
    const isNew = message !== old.status?.admissionChecks?.find((check) => check.name === name)?.message;
    if (state === 'Pending' && message && isNew) news.push(['Normal', 'UpdatedAdmissionCheck', `${name}: ${message}`]);
  }
  return news;
}

/** The condition, if this version is the first in which it is True. */
function became(type: string, next: Workload, old: Workload): Condition | undefined {
  return is(old, type) ? undefined : is(next, type);
}

/** The reason for which the Workload waits, if this version is the first to give it. */
function newWait(next: Workload, old: Workload): Condition | undefined {
  const wait = conditionOf(next, 'QuotaReserved');
  const isNew =
    wait?.status === 'False' && !isReserved(old) && wait.message !== conditionOf(old, 'QuotaReserved')?.message;
  return isNew ? wait : undefined;
}

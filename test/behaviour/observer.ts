/** Judges every state that the cluster went through, by its pods. It shares no code with `src/`. */
import type { Change } from '../chaos/history.ts';
import type { Json } from '../harness/api.ts';
import { condition } from '../harness/queues.ts';
import { cohortOf, flavorOf, nominalQuota, QUEUES, sum } from './site.ts';
import {
  hasEnded,
  hasTimeLimit,
  holds,
  holdsQuota,
  isDeleting,
  isInactive,
  isLive,
  isRunning,
  isSuspendable,
  isSuspended,
  isUnplaced,
  JOB_ID,
  K,
  requestOf,
  World,
} from './world.ts';

/** What a user did, which took effect after this revision. `rest` ends a round: Berth has dealt with all before it. */
export interface Act {
  revision: number;
  action: string;
  job?: string;
  queue?: string;
  /** The names of the pods that it ended. */
  pods?: string[];
  detail?: string;
}

export interface Violation {
  rule: 'quota' | 'eviction' | 'stranded' | 'uncharged' | 'crash';
  revision: number;
  jobs: string[];
  detail: string;
}

export interface Findings {
  violations: Violation[];
  /** How many pods were bound on each flavor, and how many evictions had each reason. */
  tally: Record<string, number>;
}

/** A job is given a new Workload after these. A serving kind has no such excuse for being scaled. */
const STOPPING_ACTIONS = ['deactivate', 'suspend', 'relabel-queue', 'delete-workload'];

/** All that can excuse a stop. It is forgotten at each rest. */
class Round {
  readonly acts: Act[] = [];
  /** By UID, every version in which a Workload was after quota, and every version of any. */
  readonly bids = new Map<string, Json[]>();
  readonly versions = new Map<string, Json[]>();
  /** Jobs with an eviction, which has been judged. */
  readonly evicted = new Map<string, string>();
  /** Jobs with a pod that kube-scheduler refused. */
  readonly refused = new Set<string>();

  note(workload: Json): void {
    const add = (to: Map<string, Json[]>): unknown =>
      to.set(workload.metadata.uid, [...(to.get(workload.metadata.uid) ?? []), workload]);
    add(this.versions);
    if (!holds(workload, 'Finished') && !holdsQuota(workload) && !isInactive(workload)) add(this.bids);
  }

  did(job: string, ...actions: string[]): boolean {
    return this.acts.some((act) => act.job === job && actions.includes(act.action));
  }
}

class Observer {
  readonly findings: Findings = { violations: [], tally: {} };
  readonly #world = new World();
  #round = new Round();
  #revision = 0;
  /** By job, the revision at which it was first seen. */
  readonly #births = new Map<string, number>();
  /** By pod, the least that it has asked for since it was last behind a gate. */
  readonly #floors = new Map<string, number>();
  /** By pod, what it has grown to in place, and the rest by which Berth knew of that. */
  readonly #growths = new Map<string, { request: number; known?: number }>();
  /** By job, how many pods it has lost since its start and not had replaced. */
  readonly #losses = new Map<string, number>();

  hear(act: Act): void {
    this.#round.acts.push(act);
    if (act.action !== 'rest') return;
    this.#round = new Round();
    for (const workload of this.#world.all('Workload')) this.#round.note(workload);
    for (const growth of this.#growths.values()) growth.known ??= act.revision;
  }

  see({ revision, kind, isDeleted, object }: Change): void {
    const world = this.#world;
    const old = world.get(object.metadata.uid);
    const id = world.idOf(object) ?? object.metadata.labels?.[JOB_ID];
    const job = world.job(id);
    this.#revision = revision;
    world.set(object);
    if (isDeleted) world.delete(object);
    if (!id) return;
    if (!this.#births.has(id)) this.#births.set(id, revision);
    if (kind === 'Workload') this.#onWorkload(id, job, object, old);
    else if (kind === 'Pod') this.#onPod(id, job, object, old, isDeleted);
    else if (old && old === job && world.job(id)) this.#onJob(id, object, old);
  }

  #onJob(id: string, job: Json, old: Json): void {
    if (isSuspended(job) && !isSuspended(old)) this.#checkStop(id, job, 'was suspended');
    if (!isSuspended(job) && isSuspended(old)) this.#losses.delete(id);
  }

  #onWorkload(id: string, job: Json, workload: Json, old: Json): void {
    this.#round.note(workload);
    if (!holds(workload, 'Evicted') || holds(old, 'Evicted')) return;
    const { reason, message } = condition(workload, 'Evicted');
    this.#count(`evictions: ${reason}`);
    this.#round.evicted.set(id, reason);
    if (job && holdsQuota(workload) && !this.#isAccountedFor(id, job, workload))
      this.#flag('eviction', [id], `${id} was evicted without cause: ${reason}: ${message}`);
  }

  #onPod(id: string, job: Json, pod: Json, old: Json, isDeleted: boolean): void {
    const isEnding = isDeleted || !isLive(pod);
    const lose = (count: number): unknown => this.#losses.set(id, Math.max(0, (this.#losses.get(id) ?? 0) + count));
    if (condition(pod, 'PodScheduled')?.reason === 'Unschedulable') this.#round.refused.add(id);
    this.#followSize(pod, old);
    if (!isEnding && pod.spec.nodeName && !old?.spec.nodeName) {
      lose(-1);
      this.#checkQuota(id, pod);
    }
    if (!job || !old || !isLive(old)) return;
    if (isEnding && this.#wasEndedByUser(pod)) return void lose(1);
    // No controller deletes a pod that has none. Berth marks the others before it deletes them.
    const isTaken = pod.metadata.ownerReferences
      ? holds(pod, 'TerminationTarget') && !holds(old, 'TerminationTarget')
      : (isDeleted || isDeleting(pod)) && !hasEnded(pod);
    if (isTaken && !this.#world.isDoomed(pod)) this.#checkDeletion(id, job, pod);
  }

  #followSize(pod: Json, old: Json): void {
    const { uid } = pod.metadata;
    const request = requestOf(pod);
    const floor = !old || old.spec.schedulingGates ? request : Math.min(request, this.#floors.get(uid) ?? request);
    this.#floors.set(uid, floor);
    if (request === floor) this.#growths.delete(uid);
    else if (request !== this.#growths.get(uid)?.request) this.#growths.set(uid, { request });
  }

  /**
   * Use grows only when a pod is bound or resized. A resize cannot be prevented, so what it adds counts only against
   * the pods of jobs that were submitted once Berth knew of it.
   */
  #checkQuota(id: string, newcomer: Json): void {
    const world = this.#world;
    if (!world.pods.includes(newcomer)) return;
    const [queue, flavor] = [world.payerOf(newcomer), flavorOf(newcomer.spec.nodeName)];
    this.#count(`pods bound: ${flavor}`);
    const chargeOf = ({ metadata: { uid } }: Json): number => {
      const { request = 0, known = Infinity } = this.#growths.get(uid) ?? {};
      return known < (this.#births.get(id) ?? 0) ? request : (this.#floors.get(uid) ?? 0);
    };
    const shared = sum(cohortOf(queue).map((each) => nominalQuota(each, flavor)));
    const { nominalQuota: own = 0, borrowingLimit = 0 } = QUEUES[queue]?.flavors[flavor] ?? {};
    const limits = [
      { who: `queue ${queue}`, queues: [queue], limit: own + borrowingLimit },
      { who: `the cohort of ${queue}`, queues: cohortOf(queue), limit: shared },
    ];
    for (const { who, queues, limit } of limits) {
      const pods = world.charged(queues, flavor);
      const used = sum(pods.map(chargeOf));
      if (used <= limit) continue;
      const jobs = [...new Set([id, ...pods.map((pod) => world.idOf(pod) ?? '')])];
      const names = pods.map((pod) => `${pod.metadata.name} (${chargeOf(pod)})`).join(', ');
      this.#flag('quota', jobs, `a pod of ${id} takes ${who} to ${used} of ${limit} on ${flavor}: ${names}`);
      return;
    }
  }

  #checkDeletion(id: string, job: Json, pod: Json): void {
    if (this.#round.did(id, 'delete')) return;
    const { name, ownerReferences, labels } = pod.metadata;
    const isBare = !ownerReferences && !labels[`${K}/pod-group-name`];
    if (isBare && !pod.spec.nodeName && this.#round.evicted.get(id) === 'NodeFailures')
      this.#flag('eviction', [id], `${id} lost its node and was deleted, having never run`);
    else this.#checkStop(id, job, `had its pod ${name} deleted`);
  }

  /** A job can be stopped before its Workload shows the eviction, or without one. */
  #checkStop(id: string, job: Json, what: string): void {
    const isLeaving = (workload: Json): boolean =>
      isInactive(workload) || holds(workload, 'DeactivationTarget') || holds(workload, 'Evicted');
    const isEvicted = this.#round.evicted.has(id) || this.#world.all('Workload', id).some(isLeaving);
    if (!isEvicted && !this.#wasStoppedByUser(id, job)) this.#flag('eviction', [id], `${id} ${what} without cause`);
  }

  #isAccountedFor(id: string, job: Json, workload: Json): boolean {
    const { reason, message } = condition(workload, 'Evicted');
    switch (reason) {
      case 'Preempted':
        return this.#isOutranked(workload, /\(UID: ([\w-]+)/.exec(message)?.[1] ?? '');
      case 'Deactivated':
        return this.#round.did(id, 'deactivate');
      case 'DeactivatedDueToMaximumExecutionTimeExceeded':
        return hasTimeLimit(job);
      case 'ClusterQueueStopped':
      case 'LocalQueueStopped':
        return this.#round.acts.some(
          (act) =>
            act.action === 'drain-queue' && act.queue === workload.spec.queueName && reason.startsWith(act.detail),
        );
      case 'NodeFailures':
      case 'PodsReadyTimeout':
        return !this.#isHealthy(id);
      case 'Restarted':
        return this.#round.did(id, 'restart', 'fail', 'drain');
      default:
        return this.#wasStoppedByUser(id, job);
    }
  }

  /** A victim yields to a waiting Workload of higher priority, or of another queue of its cohort. */
  #isOutranked({ metadata, spec }: Json, preemptor: string): boolean {
    const lowest = Math.min(...(this.#round.versions.get(metadata.uid) ?? []).map((it) => it.spec.priority ?? 0));
    return (this.#round.bids.get(preemptor) ?? []).some(({ spec: { queueName, priority = 0 } }) =>
      queueName === spec.queueName ? priority > lowest : cohortOf(spec.queueName).includes(queueName),
    );
  }

  #isHealthy(id: string): boolean {
    const pods = this.#world.podsOf(id);
    const hasLost = !!this.#losses.get(id) || this.#round.refused.has(id);
    return pods.some(isRunning) && !pods.some(isUnplaced) && !hasLost;
  }

  #wasStoppedByUser(id: string, job: Json): boolean {
    return this.#round.did(id, ...STOPPING_ACTIONS, ...(isSuspendable(job) ? ['scale'] : []));
  }

  #wasEndedByUser({ metadata }: Json): boolean {
    return this.#round.acts.some(({ pods, action }) => action !== 'succeed' && pods?.includes(metadata.name));
  }

  #count(what: string): void {
    this.findings.tally[what] = (this.findings.tally[what] ?? 0) + 1;
  }

  /** One fault shows at each pod of a gang, and is told once. */
  #flag(rule: Violation['rule'], jobs: string[], detail: string): void {
    const { violations } = this.findings;
    if (!violations.some((known) => known.rule === rule && known.jobs[0] === jobs[0]))
      violations.push({ rule, revision: this.#revision, jobs, detail });
  }
}

/** Changes and acts in the order in which they happened. An act follows the change of its revision. */
export function interleave(changes: Change[], acts: Act[]): (Change | Act)[] {
  return [...changes, ...acts].sort((a, b) => a.revision - b.revision);
}

export function judge(changes: Change[], acts: Act[]): Findings {
  const observer = new Observer();
  for (const each of interleave(changes, acts)) {
    if ('action' in each) observer.hear(each);
    else observer.see(each);
  }
  return observer.findings;
}

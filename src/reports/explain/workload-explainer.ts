/**
 * Explains Workloads by letting a core decide, and by trying what-ifs on it. That changes the core, so it must be the
 * caller's own: one that a command has built, or a fork of the controller's.
 */

import { type Core, checksFor } from '../../admission/index.ts';
import type { EquivalenceClass } from '../../admission/queues/pending-queue.ts';
import type { PendingReservation } from '../../admission/queues/pending-reservations.ts';
import type { ClusterQueueInfo } from '../../admission/queues/queue-info.ts';
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import { refresh } from '../../admission/state/refresh.ts';
import { STATE, type State } from '../../admission/state/state.ts';
import type { Workload, WorkloadPriorityClass } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { countsOnNewNodes } from '../../api/phrases.ts';
import { is, isEligible, podSetsOf } from '../../api/workload-state.ts';
import { describeVerdict } from '../../fit/model/describe.ts';
import { type Access, isWhole } from '../access.ts';
import { asFarAsSeen } from '../allowances.ts';
import type { Explanation, Summary, Victim } from '../explanation.ts';
import { counted, jobOf, label, some } from '../job-ref.ts';
import { AWAITS_NODES, summaryOf } from '../status/summary.ts';
import { isAvoiding } from '../told-stock-outs.ts';
import { type View, viewOf } from '../view/index.ts';
import { assignmentsOf, strandingOf } from './assignments.ts';
import { Endings, type EndOf } from './endings.ts';
import { awaitedBy } from './new-nodes.ts';
import { type Findings, ofDraft, ofSubmitted } from './partial-access.ts';
import { obstacleBefore } from './queue-obstacles.ts';
import { refusalOf } from './refusal.ts';
import { blockerIn } from './remedies.ts';

export class WorkloadExplainer {
  readonly #core: Core;
  readonly #state: State;
  readonly #access: Access;
  readonly #priorityClasses: readonly WorkloadPriorityClass[];
  readonly #now: number;
  readonly #endings: Endings;
  readonly #refusals = new Map<EquivalenceClass, Findings | undefined>();
  #view: View;
  #lastSubmitted = '';

  constructor(
    core: Core,
    access: Access,
    priorityClasses: readonly WorkloadPriorityClass[],
    now: number,
    endOf: EndOf = () => undefined,
  ) {
    this.#core = core;
    this.#state = core[STATE];
    this.#access = access;
    this.#priorityClasses = priorityClasses;
    this.#now = now;
    this.#endings = new Endings(this.#state, endOf);
    this.#view = viewOf(core, now, access);
    // Those that wait may lack what cannot be seen, so they must not be taken to start.
    for (const { pendingQueue } of isWhole(access) ? [] : this.#state.queues.byName.values()) {
      for (const eqClass of pendingQueue.classes) pendingQueue.park(eqClass, false);
      pendingQueue.unexamined.clear();
    }
    this.#decide();
  }

  /** What would become of a Workload if it were submitted now. It stays, so a later one finds it there. */
  submit(workload: Workload): Explanation {
    this.#letLastStart();
    this.#lastSubmitted = keyOf(workload.metadata);
    this.#set(this.#lastSubmitted, asFarAsSeen(workload, this.#access));
    this.#decide();
    return { ...this.#explain(workload, true), workload: undefined };
  }

  /** Why a Workload could never start if it were submitted. Unlike `submit`, it leaves all other answers as they were. */
  objection(workload: Workload): Explanation | undefined {
    const key = keyOf(workload.metadata);
    try {
      this.#set(key, asFarAsSeen(workload, this.#access));
      refresh(this.#state);
      const explanation = this.#explain(workload, true);
      return explanation.outlook === 'Never' ? { ...explanation, workload: undefined } : undefined;
    } finally {
      this.#set(key, undefined);
    }
  }

  explain(workload: Workload): Explanation {
    return this.#explain(workload, false);
  }

  /** Stops the victims of the last submission, and queues them again. */
  #letLastStart(): void {
    const state = this.#state;
    const eqClass = state.workloads.get(this.#lastSubmitted)?.eqClass;
    const pendingReservation = eqClass && state.pendingReservations.of(eqClass);
    if (pendingReservation?.kind !== 'nomination') return;
    for (const key of pendingReservation.victims) {
      const victim = state.workloads.get(key)?.workload;
      for (const pod of [...this.#core.factsOf(key).pods.all()])
        this.#core.apply({ kind: 'Pod', key: keyOf(pod.metadata), object: undefined }, this.#now);
      this.#set(key, undefined);
      if (victim && isWhole(this.#access)) this.#set(key, { ...victim, status: undefined });
    }
    this.#decide();
  }

  #set(key: string, workload: Workload | undefined): void {
    this.#core.apply({ kind: 'Workload', key, object: workload }, this.#now);
    this.#forget();
  }

  #decide(): void {
    for (const _ of this.#core.decide(this.#now));
    this.#forget();
  }

  #forget(): void {
    this.#refusals.clear();
    this.#endings.forget();
    this.#view = viewOf(this.#core, this.#now, this.#access);
  }

  #explain(workload: Workload, isDraft: boolean): Explanation {
    const state = this.#state;
    const info = state.workloads.get(keyOf(workload.metadata));
    const told = summaryOf(workload, this.#now);
    const subject = {
      job: jobOf(workload),
      workload: workload.metadata.name,
      localQueue: workload.spec.queueName,
      clusterQueue: workload.status?.admission?.clusterQueue ?? info?.localQueue.object?.spec?.clusterQueue,
    };
    if (!info) return { ...subject, ...told };
    if (info.reservation && !info.reservation.assumed) {
      const stranding = this.#access.nodes && this.#access.autoscalers ? strandingOf(state, info, told) : undefined;
      return { ...subject, ...told, podSets: assignmentsOf(state, info), ...this.#awaiting(info, told), ...stranding };
    }
    const obstacle = obstacleBefore(state, this.#access, info, isDraft);
    if (obstacle || !isEligible(workload)) return { ...subject, ...(obstacle ?? told) };
    const judged = this.#access.queues ? this.#judge(info, isDraft) : undefined;
    const findings = isDraft
      ? ofDraft(judged, this.#access)
      : ofSubmitted(judged, told, this.#access, isAvoiding(workload, this.#now));
    const place = isDraft && findings.outlook === 'Never' ? undefined : this.#view.workload(info.key)?.place;
    return { ...subject, ...findings, place };
  }

  #awaiting(info: WorkloadInfo, { outlook, details = [] }: Summary): Partial<Findings> {
    const isStarting = outlook === 'Admitted' && !is(info.workload, 'PodsReady') && this.#access.nodes;
    const headroom = isStarting ? awaitedBy(this.#state, info, this.#now) : [];
    if (headroom.length === 0) return {};
    return { summary: AWAITS_NODES, headroom, details: details.filter((detail) => !countsOnNewNodes(detail)) };
  }

  #judge(info: WorkloadInfo, isDraft: boolean): Findings {
    const state = this.#state;
    if (info.reservation) return this.#start(info, isDraft);
    const [eqClass, queue] = [info.eqClass as EquivalenceClass, info.localQueue.queue as ClusterQueueInfo];
    const pendingReservation = state.pendingReservations.of(eqClass);
    if (pendingReservation?.kind === 'nomination') return this.#preemption(pendingReservation, isDraft);
    if (!this.#refusals.has(eqClass)) {
      const [priorityClasses, endings] = [this.#priorityClasses, this.#endings];
      const question = { state, queue, eqClass, priorityClasses, endings, isDraft, now: this.#now };
      this.#refusals.set(eqClass, refusalOf(question));
    }
    const refusal = this.#refusals.get(eqClass);
    if (refusal?.outlook === 'Never') return refusal;
    const details = [...(refusal?.details ?? [])];
    const remedies = [...(refusal?.remedies ?? [])];
    const blocker = blockerIn(queue);
    if (blocker && blocker.head !== info) {
      const name = label(jobOf(blocker.head.workload), info.workload.metadata.namespace);
      details.push(`The queue is StrictFIFO, so nothing starts before ${name}`);
      if (blocker.wait?.isHopeless) remedies.unshift(`Have ${name} deleted or changed: it cannot start as it is`);
    } else if (!refusal && eqClass.wait) details.push(eqClass.wait.message);
    if (pendingReservation?.kind === 'hold')
      details.push(`It holds ${some(nodesOf(pendingReservation))} as they drain`);
    return {
      outlook: 'Waits',
      summary: isDraft ? 'would wait its turn' : 'waits its turn',
      ...refusal,
      details,
      remedies,
    };
  }

  #start(info: WorkloadInfo, isDraft: boolean): Findings {
    const { queue, admission, assumed, usage } = info.reservation as NonNullable<WorkloadInfo['reservation']>;
    const podSets = assignmentsOf(this.#state, info);
    const checks = checksFor(queue.spec, admission);
    const asked = podSetsOf(info.workload).reduce((sum, { count }) => sum + count, 0);
    const given = podSets.reduce((sum, { count }) => sum + count, 0);
    const headroom = awaitedBy(this.#state, info, this.#now);
    const unchecked = headroom.length > 0 ? 'start now, and then wait for new nodes' : 'start now';
    const start = checks.length > 0 ? `get quota now, and then wait for AdmissionCheck ${some(checks)}` : unchecked;
    const verdict = assumed?.verdict;
    return {
      outlook: 'Starts',
      summary: `${isDraft ? 'would' : 'can'} ${start}`,
      podSets,
      headroom: headroom.length > 0 ? headroom : undefined,
      details: [
        ...(given < asked && isDraft ? [`It would get ${given} of its ${counted(asked, 'pod')}`] : []),
        ...(usage.keys().some((flavorResource) => queue.quotaNode.cell(flavorResource).isBorrowing)
          ? ['It would borrow from its cohort']
          : []),
        ...(verdict && verdict.kind !== 'Fits' && headroom.length === 0 ? [describeVerdict(verdict)] : []),
      ],
    };
  }

  #preemption(pendingReservation: Extract<PendingReservation, { kind: 'nomination' }>, isDraft: boolean): Findings {
    const victims = pendingReservation.victims.flatMap((key): Victim | Victim[] => {
      const { workload, reservation, priority = 0, eviction } = this.#state.workloads.get(key) ?? {};
      if (!workload || !reservation) return [];
      return {
        job: jobOf(workload),
        clusterQueue: reservation.queue.name,
        priority,
        reason: eviction?.preemption?.reason,
      };
    });
    const chosen = victims.filter(({ reason }) => reason).length;
    const awaits = `${isDraft ? 'would start' : 'starts'} once what is being evicted has stopped`;
    const summary =
      chosen > 0 ? `${isDraft ? 'would' : 'can'} preempt ${counted(chosen, 'job')}, and then start` : awaits;
    const nodes = nodesOf(pendingReservation);
    return { outlook: 'Preempts', summary, victims, details: nodes.length > 0 ? [`It would get ${some(nodes)}`] : [] };
  }
}

function nodesOf({ room }: PendingReservation): string[] {
  return [...new Set(room.map(({ node }) => node))].sort();
}

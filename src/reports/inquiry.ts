/** Explains Workloads by running the controller's own scheduler on a copy of the cluster, which nothing writes back. */

import { checksFor } from '../admission/catalog/checks.ts';
import { assess } from '../admission/flavors/assessment.ts';
import type { Group } from '../admission/queues/pending-queue.ts';
import type { Claim } from '../admission/queues/pending-reservations.ts';
import type { Queue } from '../admission/queues/queue-info.ts';
import type { Entry } from '../admission/queues/workload-info.ts';
import { Scheduler } from '../admission/scheduler/scheduler.ts';
import type { State } from '../admission/state/state.ts';
import type { Workload, WorkloadPriorityClass } from '../api/kueue/index.ts';
import { keyOf } from '../api/meta.ts';
import { isEligible, podSetsOf } from '../api/workload-state.ts';
import { describeVerdict } from '../fit/model/describe.ts';
import { asFarAsSeen, isWhole, type Sight } from './access.ts';
import { assignmentsOf, strandingOf } from './assignments.ts';
import type { Explanation, Victim } from './explanation.ts';
import { counted, jobOf, label, some } from './job-ref.ts';
import { outageText } from './node-obstacles.ts';
import { Places } from './places.ts';
import { obstacleBefore } from './queue-obstacles.ts';
import { blockerIn, remediesFor } from './remedies.ts';
import { lacked, whyNever } from './shortage-summaries.ts';
import { shortagesOf } from './shortages.ts';
import { standingOf } from './summary.ts';
import { type Findings, ofDraft, ofSubmitted } from './weighing.ts';

export class Inquiry {
  readonly #state: State;
  readonly #sight: Sight;
  readonly #classes: readonly WorkloadPriorityClass[];
  readonly #now: number;
  readonly #scheduler: Scheduler;
  readonly #refusals = new Map<Group, Findings | undefined>();
  #places: Places;
  #last = '';

  constructor(state: State, sight: Sight, priorityClasses: readonly WorkloadPriorityClass[], now: number) {
    this.#state = state;
    this.#sight = sight;
    this.#classes = priorityClasses;
    this.#now = now;
    this.#scheduler = new Scheduler(state);
    this.#places = new Places(sight);
    // Those that wait may lack what cannot be seen, so they must not be taken to start.
    for (const { line } of isWhole(sight) ? [] : state.queues.byName.values()) {
      for (const group of line.groups) line.park(group, false);
      line.unexamined.clear();
    }
    this.#decide();
  }

  /** What would become of a Workload if it were submitted now. It stays, so a later one finds it there. */
  submit(workload: Workload): Explanation {
    this.#letLastStart();
    this.#last = keyOf(workload.metadata);
    this.#state.setWorkload(asFarAsSeen(workload, this.#sight));
    this.#decide();
    return { ...this.#explain(workload, true), workload: undefined };
  }

  /** Why a Workload could never start if it were submitted. Unlike `submit`, it leaves all other answers as they were. */
  objection(workload: Workload): Explanation | undefined {
    this.#state.setWorkload(asFarAsSeen(workload, this.#sight));
    this.#state.refresh();
    this.#forget();
    const explanation = this.#explain(workload, true);
    this.#state.deleteWorkload(keyOf(workload.metadata));
    this.#forget();
    return explanation.outlook === 'Never' ? { ...explanation, workload: undefined } : undefined;
  }

  explain(workload: Workload): Explanation {
    return this.#explain(workload, false);
  }

  /** Stops the victims of the last submission, and queues them again. */
  #letLastStart(): void {
    const state = this.#state;
    const group = state.entries.get(this.#last)?.group;
    const claim = group && state.claims.of(group);
    if (claim?.kind !== 'nomination') return;
    for (const key of claim.victims) {
      const victim = state.entries.get(key)?.workload;
      for (const { pod } of [...state.occupancy.residentsOf(key)]) {
        state.resourceQuotas.setPod(keyOf(pod.metadata), undefined);
        state.occupancy.deletePod(keyOf(pod.metadata));
      }
      state.deleteWorkload(key);
      if (victim && isWhole(this.#sight)) state.setWorkload({ ...victim, status: undefined });
    }
    this.#decide();
  }

  #decide(): void {
    for (const _ of this.#scheduler.pass(this.#now));
    this.#forget();
  }

  #forget(): void {
    this.#refusals.clear();
    this.#places = new Places(this.#sight);
  }

  #explain(workload: Workload, isDraft: boolean): Explanation {
    const state = this.#state;
    const entry = state.entries.get(keyOf(workload.metadata));
    const told = standingOf(workload, this.#now);
    const subject = {
      job: jobOf(workload),
      workload: workload.metadata.name,
      localQueue: workload.spec.queueName,
      clusterQueue: workload.status?.admission?.clusterQueue ?? entry?.local.object?.spec?.clusterQueue,
    };
    if (!entry) return { ...subject, ...told };
    if (entry.grant && !entry.grant.assumed) {
      const stranding = this.#sight.nodes && this.#sight.autoscalers ? strandingOf(state, entry, told) : undefined;
      return { ...subject, ...told, podSets: assignmentsOf(state, entry), ...stranding };
    }
    const obstacle = obstacleBefore(state, this.#sight, entry, isDraft);
    if (obstacle || !isEligible(workload)) return { ...subject, ...(obstacle ?? told) };
    const judged = this.#sight.queues ? this.#judge(entry, isDraft) : undefined;
    const findings = isDraft ? ofDraft(judged, this.#sight) : ofSubmitted(judged, told, this.#sight);
    const place = isDraft && findings.outlook === 'Never' ? undefined : this.#places.of(entry);
    return { ...subject, ...findings, place };
  }

  #judge(entry: Entry, isDraft: boolean): Findings {
    const state = this.#state;
    if (entry.grant) return this.#start(entry, isDraft);
    const [group, queue] = [entry.group as Group, entry.local.queue as Queue];
    const claim = state.claims.of(group);
    if (claim?.kind === 'nomination') return this.#preemption(claim, isDraft);
    if (!this.#refusals.has(group)) this.#refusals.set(group, this.#refusal(queue, group, isDraft));
    const refusal = this.#refusals.get(group);
    if (refusal?.outlook === 'Never') return refusal;
    const details = [...(refusal?.details ?? [])];
    const remedies = [...(refusal?.remedies ?? [])];
    const blocker = blockerIn(queue);
    if (blocker && blocker.head !== entry) {
      const name = label(jobOf(blocker.head.workload), entry.workload.metadata.namespace);
      details.push(`The queue is StrictFIFO, so nothing starts before ${name}`);
      if (blocker.wait?.isHopeless) remedies.unshift(`Have ${name} deleted or changed: it cannot start as it is`);
    } else if (!refusal && group.wait) details.push(group.wait.message);
    if (claim?.kind === 'hold') details.push(`It holds ${some(nodesOf(claim))} as they drain`);
    return {
      outlook: 'Waits',
      summary: isDraft ? 'would wait its turn' : 'waits its turn',
      ...refusal,
      details,
      remedies,
    };
  }

  #start(entry: Entry, isDraft: boolean): Findings {
    const { queue, admission, assumed, usage } = entry.grant as NonNullable<Entry['grant']>;
    const podSets = assignmentsOf(this.#state, entry);
    const checks = checksFor(queue.spec, admission);
    const asked = podSetsOf(entry.workload).reduce((sum, { count }) => sum + count, 0);
    const given = podSets.reduce((sum, { count }) => sum + count, 0);
    const start = checks.length > 0 ? `get quota now, and then wait for AdmissionCheck ${some(checks)}` : 'start now';
    const verdict = assumed?.verdict;
    return {
      outlook: 'Starts',
      summary: `${isDraft ? 'would' : 'can'} ${start}`,
      podSets,
      details: [
        ...(given < asked && isDraft ? [`It would get ${given} of its ${counted(asked, 'pod')}`] : []),
        ...(usage.keys().some((pair) => queue.node.cell(pair).isBorrowing) ? ['It would borrow from its cohort'] : []),
        ...(verdict && verdict.kind !== 'Fits' ? [describeVerdict(verdict)] : []),
      ],
    };
  }

  #preemption(claim: Extract<Claim, { kind: 'nomination' }>, isDraft: boolean): Findings {
    const victims = claim.victims.flatMap((key): Victim | Victim[] => {
      const { workload, grant, priority = 0, eviction } = this.#state.entries.get(key) ?? {};
      if (!workload || !grant) return [];
      return { job: jobOf(workload), clusterQueue: grant.queue.name, priority, reason: eviction?.preemption?.reason };
    });
    const chosen = victims.filter(({ reason }) => reason).length;
    const awaits = `${isDraft ? 'would start' : 'starts'} once what is being evicted has stopped`;
    const summary =
      chosen > 0 ? `${isDraft ? 'would' : 'can'} preempt ${counted(chosen, 'job')}, and then start` : awaits;
    const nodes = nodesOf(claim);
    return { outlook: 'Preempts', summary, victims, details: nodes.length > 0 ? [`It would get ${some(nodes)}`] : [] };
  }

  #refusal(queue: Queue, group: Group, isDraft: boolean): Findings | undefined {
    const { claims } = this.#state;
    claims.raiseAll();
    try {
      const assessment = assess(this.#state, queue, group, this.#now);
      if (assessment.kind === 'run') return undefined;
      const { wait, refusal } = assessment;
      if (!refusal) return { outlook: 'Never', summary: 'cannot start as it is', details: [wait.message] };
      const own = claims.of(group);
      return claims.without(own ? [own] : [], () => {
        const shortages = shortagesOf(refusal.bid, refusal.causes);
        const isHopeless = wait.isHopeless === true;
        const awaited = isHopeless ? undefined : lacked(shortages);
        const outages = new Set(shortages.nodes.flatMap(({ outages = [] }) => outages.map(outageText)));
        return {
          outlook: awaited ? 'Waits' : 'Never',
          summary: awaited ? `${isDraft ? 'would wait' : 'waits'} for ${awaited}` : whyNever(queue, shortages),
          quota: shortages.quota,
          nodes: shortages.nodes,
          details: [...outages, ...shortages.others, ...(wait.note ? [wait.note] : [])],
          remedies: remediesFor({ bid: refusal.bid, group, shortages, isHopeless, priorityClasses: this.#classes }),
        };
      });
    } catch (error) {
      return { outlook: 'Unknown', summary: 'cannot be judged', details: [String(error)] };
    } finally {
      claims.lowerAll();
    }
  }
}

function nodesOf({ room }: Claim): string[] {
  return [...new Set(room.map(({ node }) => node))].sort();
}

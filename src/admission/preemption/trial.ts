import { WhatIf } from '../../fit/engine/what-if.ts';
import type { Occupant } from '../../fit/ledger/ledger.ts';
import { type Budget, WORK_PER_MS } from '../../fit/model/budget.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import type { Nomination } from '../queues/pending-reservations.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import { isLeaving, type QuotaReservation, type WorkloadInfo } from '../queues/workload-info.ts';
import type { FlavorResource, Usage } from '../quota/quota-tree.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import { quotaViolationOf } from '../state/resource-quotas/check.ts';
import type { State } from '../state/state.ts';
import type { HeadroomTrial } from './headroom.ts';

/** A pod that outlasts its grace period by this much is stuck, and no longer worth waiting for. */
export const TERMINATION_SLACK_MS = 60_000;

/** With more than this on its way out, a trial counts only on what is leaving the preemptor's own cohort tree. */
const MAX_LEAVING = 128;

/** What it takes to lift a Workload's quota and put it back. Its pods are counted by the ledger. */
const LIFT_WORK = WORK_PER_MS / 500;
/** And for each resource of its own or the preemptor's. */
const CELL_WORK = 10;

function isCalm({ leaving, pendingReservations, occupancy }: State): boolean {
  return leaving.size + pendingReservations.nominations.size + occupancy.engine.ledger.terminating.size <= MAX_LEAVING;
}

/** The Workloads on their way out whose quota or room a trial takes to be free. */
export function countedOn({ state, queue }: AdmissionAttempt): WorkloadInfo[] {
  const all = [...state.leaving];
  return isCalm(state)
    ? all
    : all.filter(({ reservation }) => reservation?.queue.quotaNode.root === queue.quotaNode.root);
}

/** The cluster as it would be without some Workloads. It starts without all that is leaving anyway, and with all nominees. */
export class Trial {
  readonly budget: Budget;
  /** Set if the preemptor counts on headroom that victims give back. Like quota, there must be enough of it. */
  headroom: HeadroomTrial | undefined;
  readonly #attempt: AdmissionAttempt;
  readonly #usage: Usage;
  readonly #gang: readonly PodSetRequest[];
  readonly #nominated: readonly Nomination[];
  /** With the occupants that were lifted for each, once the nodes are in play. */
  readonly #lifted = new Map<WorkloadInfo, readonly Occupant[]>();
  /** Those of them that would not leave otherwise. */
  readonly #victims = new Set<WorkloadInfo>();
  /** False once the ResourceQuotas are known to allow the preemptor's pods without any victim. */
  #mayBeBarred = true;
  #nodes: WhatIf | undefined;

  constructor(attempt: AdmissionAttempt, usage: Usage, gang: readonly PodSetRequest[]) {
    const { leaving, pendingReservations, queues } = attempt.state;
    this.budget = attempt.state.budget;
    this.#attempt = attempt;
    this.#usage = usage;
    this.#gang = gang;
    this.#nominated = pendingReservations.enabledNominationsIn(queues.inCohortTree(attempt.queue));
    for (const nomination of this.#nominated) nomination.queue.quotaNode.charge(nomination.usage, 1);
    for (const info of leaving)
      if (info.reservation?.queue.quotaNode.root === attempt.queue.quotaNode.root) this.#lift(info);
  }

  /** Most trials fail on quota, so the nodes are brought into play only when they are first asked. */
  get nodes(): WhatIf {
    if (this.#nodes) return this.#nodes;
    const { state, info: preemptor, now } = this.#attempt;
    const { occupancy, leaving, pendingReservations, queues, workloads, formerVictims } = state;
    const nodes = new WhatIf(occupancy.engine, this.#gang);
    this.#nodes = nodes;
    if (this.#gang.length === 0) return nodes;
    for (const info of this.#lifted.keys()) this.#liftRoom(info);
    const seesAll = isCalm(state);
    for (const { key } of seesAll ? leaving : []) nodes.lift(occupancy.occupantsOf(key));
    const isEnding = ({ endsBy = 0 }: Occupant): boolean => now < endsBy + TERMINATION_SLACK_MS;
    if (seesAll) nodes.lift([...occupancy.engine.ledger.terminating].filter(isEnding));
    // A victim gives back its quota before its pods are gone, however long they take.
    const near = seesAll
      ? [...pendingReservations.nominations]
      : pendingReservations.nominationsIn(queues.inCohortTree(this.queue));
    for (const key of new Set([...near.flatMap(({ victims }) => victims), ...formerVictims.of(preemptor)])) {
      const isBack = workloads.get(key)?.reservation !== undefined;
      nodes.lift(occupancy.occupantsOf(key).filter(({ terminating }) => terminating || !isBack));
    }
    return nodes;
  }

  get hasAskedNodes(): boolean {
    return this.#nodes !== undefined || this.budget.isResumed;
  }

  /** Whether the gang has room as things stand. The caller keeps the answer in its notes. */
  fits(): boolean {
    const { nodes } = this;
    return nodes.isCheap ? nodes.fits() : this.budget.notedStep('fits', () => nodes.fits());
  }

  /** Answers a question with all that is lifted off the nodes as well. */
  onNodes<T>(ask: (nodes: WhatIf) => T): T {
    const { nodes } = this;
    return nodes.onLedger(() => ask(nodes));
  }

  /** Call when the present step's notes say all that has been done so far. */
  mayPause(): void {
    this.budget.progressed();
    this.budget.spend(0);
  }

  /** A step of the budget that finds victims. They are lifted afterwards, even if an earlier slice found them. */
  step<V extends { info: WorkloadInfo }>(question: string, find: () => V[] | undefined): V[] | undefined {
    const found = this.budget.step(question, find);
    const victims = this.liftOnly(found ?? []);
    return found && victims;
  }

  /** Makes these the only victims, and returns those of them that are still there to be evicted. */
  liftOnly<V extends { info: WorkloadInfo }>(victims: readonly V[]): V[] {
    const present = victims.filter(({ info }) => this.#victims.has(info) || (info.reservation && !isLeaving(info)));
    const wanted = new Set(present.map(({ info }) => info));
    for (const info of this.#victims) if (!wanted.has(info)) this.restore(info);
    for (const info of wanted) this.lift(info);
    return present;
  }

  get queue(): ClusterQueueInfo {
    return this.#attempt.queue;
  }

  /** The flavors' resources of which there is too little. */
  get short(): FlavorResource[] {
    return this.queue.quotaNode.shortOf(this.#usage).map(({ flavorResource }) => flavorResource);
  }

  hasQuota(mayBorrow: boolean): boolean {
    for (const [flavorResource, amount] of this.#usage) {
      const cell = this.#attempt.queue.quotaNode.cell(flavorResource);
      if (amount > 0 && (amount > cell.available || (!mayBorrow && cell.used + amount > cell.quota))) return false;
    }
    return !this.isBarred && this.headroom?.isEnoughWithout((info) => this.#lifted.has(info)) !== false;
  }

  /** Whether a ResourceQuota would refuse the preemptor's pods. */
  get isBarred(): boolean {
    if (!this.#mayBeBarred) return false;
    const isBarred = quotaViolationOf(this.#attempt, this.#lifted.keys()) !== undefined;
    if (this.#victims.size === 0) this.#mayBeBarred = isBarred;
    else this.budget.count((LIFT_WORK * this.#lifted.size) / 10);
    return isBarred;
  }

  occupantsOf(info: WorkloadInfo): readonly Occupant[] {
    return this.#lifted.get(info) ?? [];
  }

  isLifted(info: WorkloadInfo): boolean {
    return this.#lifted.has(info);
  }

  lift(victim: WorkloadInfo): void {
    if (this.#lifted.has(victim)) return;
    this.#victims.add(victim);
    this.#lift(victim);
  }

  #lift(info: WorkloadInfo): void {
    const { queue, usage } = info.reservation as QuotaReservation;
    this.budget.count(LIFT_WORK + CELL_WORK * (usage.size + this.#usage.size));
    queue.quotaNode.charge(usage, -1);
    this.#liftRoom(info);
  }

  #liftRoom(info: WorkloadInfo): void {
    const isInPlay = this.#nodes && this.#gang.length > 0;
    this.#lifted.set(info, (isInPlay && this.#nodes?.lift(this.#attempt.state.occupancy.occupantsOf(info.key))) || []);
  }

  restore(info: WorkloadInfo): void {
    const occupants = this.#lifted.get(info);
    if (!occupants) return;
    const { queue, usage } = info.reservation as QuotaReservation;
    queue.quotaNode.charge(usage, 1);
    this.#nodes?.restore(occupants);
    this.#lifted.delete(info);
    this.#victims.delete(info);
  }

  close(): void {
    for (const { queue, usage } of this.#nominated) queue.quotaNode.charge(usage, -1);
    for (const info of this.#lifted.keys()) this.restore(info);
    this.#nodes?.close();
  }

  /** Answers a question in a trial, and leaves the cluster as it was. */
  static run<T>(attempt: AdmissionAttempt, usage: Usage, gang: readonly PodSetRequest[], ask: (trial: Trial) => T): T {
    const trial = new Trial(attempt, usage, gang);
    try {
      return ask(trial);
    } finally {
      trial.close();
    }
  }
}

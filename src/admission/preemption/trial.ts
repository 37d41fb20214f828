import { WhatIf } from '../../fit/engine/what-if.ts';
import type { Occupant } from '../../fit/ledger/ledger.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import type { Nomination } from '../queues/pending-reservations.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import type { QuotaReservation, WorkloadInfo } from '../queues/workload-info.ts';
import type { FlavorResource, Usage } from '../quota/quota-tree.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import { quotaViolationOf } from '../state/resource-quotas/check.ts';
import type { State } from '../state/state.ts';

/** A pod that outlasts its grace period by this much is stuck, and no longer worth waiting for. */
const TERMINATION_SLACK_MS = 60_000;

/** With more than this on its way out, a trial counts only on what is leaving the preemptor's own cohort tree. */
const MAX_LEAVING = 128;

function isCalm({ leaving, pendingReservations, occupancy }: State): boolean {
  return leaving.size + pendingReservations.nominations.size + occupancy.engine.ledger.terminating.size <= MAX_LEAVING;
}

/** The Workloads on their way out whose quota or room a trial takes to be free. */
export function countedOn({ state, queue }: AdmissionAttempt): WorkloadInfo[] {
  const all = [...state.leaving];
  return isCalm(state) ? all : all.filter(({ reservation }) => reservation?.queue.node.root === queue.node.root);
}

/** The cluster as it would be without some Workloads. It starts without all that is leaving anyway, and with all nominees. */
export class Trial {
  readonly #attempt: AdmissionAttempt;
  readonly #usage: Usage;
  readonly #gang: readonly PodSetRequest[];
  readonly #nominated: readonly Nomination[];
  /** With the occupants that were lifted for each, once the nodes are in play. */
  readonly #lifted = new Map<WorkloadInfo, readonly Occupant[]>();
  #nodes: WhatIf | undefined;

  constructor(attempt: AdmissionAttempt, usage: Usage, gang: readonly PodSetRequest[]) {
    const { leaving, pendingReservations, queues } = attempt.state;
    this.#attempt = attempt;
    this.#usage = usage;
    this.#gang = gang;
    this.#nominated = pendingReservations.raisedIn(queues.inCohortTree(attempt.queue));
    for (const { queue, usage: claimed } of this.#nominated) queue.node.charge(claimed, 1);
    for (const info of leaving) if (info.reservation?.queue.node.root === attempt.queue.node.root) this.lift(info);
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
    return this.#nodes !== undefined;
  }

  get queue(): ClusterQueueInfo {
    return this.#attempt.queue;
  }

  /** The pairs of which there is too little. */
  get short(): FlavorResource[] {
    return this.queue.node.shortOf(this.#usage).map(({ flavorResource }) => flavorResource);
  }

  hasQuota(mayBorrow: boolean): boolean {
    for (const [flavorResource, amount] of this.#usage) {
      const cell = this.#attempt.queue.node.cell(flavorResource);
      if (amount > 0 && (amount > cell.available || (!mayBorrow && cell.used + amount > cell.quota))) return false;
    }
    return !this.isBarred;
  }

  /** Whether a ResourceQuota would refuse the preemptor's pods. */
  get isBarred(): boolean {
    return quotaViolationOf(this.#attempt, this.#lifted.keys()) !== undefined;
  }

  occupantsOf(info: WorkloadInfo): readonly Occupant[] {
    return this.#lifted.get(info) ?? [];
  }

  lift(info: WorkloadInfo): void {
    const { queue, usage } = info.reservation as QuotaReservation;
    queue.node.charge(usage, -1);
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
    queue.node.charge(usage, 1);
    this.#nodes?.restore(occupants);
    this.#lifted.delete(info);
  }

  close(): void {
    for (const { queue, usage } of this.#nominated) queue.node.charge(usage, -1);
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

import type { WorkloadFacts } from '../admission/index.ts';
import { type Condition, withCondition } from '../api/conditions.ts';
import type { Configuration } from '../api/configuration/index.ts';
import type { Admission, ReclaimablePod, Workload, WorkloadStatus } from '../api/kueue/index.ts';
import type { ProvisioningFacts } from './provisioning/check-progress.ts';

export const BLIND_RETRY_MS = 1000;

/** How the job behind a Workload stands, for kinds that Berth manages. */
export interface JobReport {
  /** Set when the Workload has nothing more to wait or run for. */
  readonly end: { readonly reason: string; readonly message: string } | undefined;
  /** It is suspended, restored, and has no pod that is meant to run. */
  readonly isStopped: boolean;
  readonly isReady: boolean;
  readonly reclaimable: readonly ReclaimablePod[];
  /** A single Pod that was started cannot be started again. */
  readonly isSpent?: boolean;
  /** Of a pod group: whether it waits for pods to be replaced. */
  readonly lacksPods?: boolean;
  /** Of a StatefulSet: whether it is scaled to zero. */
  readonly isOnHold?: boolean;
  /** Of a StatefulSet that was scaled: the admission that it is to have now. */
  readonly resized?: Admission | undefined;
  /** The time-outs for readiness count from no earlier than this. Infinite while they are not to run at all. */
  readonly unreadySince?: number | undefined;
  /** The pods that are not ready belong to a later step, which gets as long to start as the first did. */
  readonly isStartingStep?: boolean;
}

/** All that a Workload's status is computed from, besides the Workload. */
export interface Facts extends WorkloadFacts {
  readonly now: number;
  readonly config: Configuration;
  readonly raceTimeoutMs: number;
  readonly roomGraceMs: number;
  /** Whether a cache that its readiness or its room is read from is stale. */
  readonly isBlind?: boolean;
  readonly job: JobReport | undefined;
  readonly provisioning?: ProvisioningFacts;
}

/** The status that a Workload should have, in the making. Each step sees what the earlier ones did. */
export class Draft {
  readonly observed: Workload;
  readonly facts: Facts;
  /** The Workload with the status so far. */
  readonly workload: Workload & { status: WorkloadStatus };
  /** Whether anything has changed that something waits for, rather than just how the wait is explained. */
  isUrgent = false;
  /** When to look again even if nothing happens. */
  wakeAt = Infinity;

  constructor(observed: Workload, facts: Facts) {
    this.observed = observed;
    this.facts = facts;
    this.workload = { ...observed, status: { ...observed.status } };
  }

  get status(): WorkloadStatus {
    return this.workload.status;
  }

  set(type: string, status: Condition['status'], reason: string, message: string): void {
    this.note(type, status, reason, message);
    this.isUrgent = true;
  }

  /** As `set`, for a condition that only informs. */
  note(type: string, status: Condition['status'], reason: string, message: string): void {
    const change = { type, status, reason, message, observedGeneration: this.observed.metadata.generation };
    this.status.conditions = withCondition(this.status.conditions, change, this.facts.now);
  }

  unset(type: string): void {
    this.status.conditions = this.status.conditions?.filter((condition) => condition.type !== type);
  }

  /** Whether that time has come. If not, the Workload is looked at again when it does. */
  hasReached(time: number): boolean {
    if (time > this.facts.now) this.wakeAt = Math.min(this.wakeAt, time);
    return time <= this.facts.now;
  }

  /** As `hasReached`, for a time by which something should have been seen. A stale cache may hide that it was. */
  hasWaitedUntil(time: number): boolean {
    const { isBlind, now } = this.facts;
    return this.hasReached(isBlind ? Math.max(time, now + BLIND_RETRY_MS) : time);
  }
}

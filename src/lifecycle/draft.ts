import { type Condition, withCondition } from '../api/conditions.ts';
import type { Workload, WorkloadStatus } from '../api/kueue/index.ts';
import type { StatusFacts } from './facts.ts';

/** The status that a Workload should have, in the making. Each step sees what the earlier ones did. */
export class StatusDraft {
  readonly observed: Workload;
  readonly facts: StatusFacts;
  /** The Workload with the status so far. */
  readonly workload: Workload & { status: WorkloadStatus };
  /** Whether anything has changed that something waits for, rather than just how the wait is explained. */
  isUrgent = false;
  /** When to look again even if nothing happens. */
  wakeAt = Infinity;
  /** Whether a time-out is put off until the caches are current again. */
  awaitsCaches = false;

  constructor(observed: Workload, facts: StatusFacts) {
    this.observed = observed;
    this.facts = facts;
    this.workload = { ...observed, status: { ...observed.status } };
  }

  get status(): WorkloadStatus {
    return this.workload.status;
  }

  set(type: string, status: Condition['status'], reason: string, message: string): void {
    this.inform(type, status, reason, message);
    this.isUrgent = true;
  }

  /** As `set`, for a condition that only informs. */
  inform(type: string, status: Condition['status'], reason: string, message: string): void {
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
  hasTimedOut(time: number): boolean {
    if (!this.hasReached(time)) return false;
    this.awaitsCaches = this.facts.hasStaleCache === true;
    return !this.awaitsCaches;
  }
}

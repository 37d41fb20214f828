/**
 * Whether Cluster Autoscaler is running. Its status ConfigMap vanishes at each restart, and outlives an autoscaler that
 * was killed, so what counts is how old the last status is.
 */
import type { AutoscalerStatus } from '../../api/autoscaler-status.ts';

export interface AutoscalerMemory {
  /** The last status, with the groups of an earlier one if it is initializing. */
  readonly status: AutoscalerStatus | undefined;
  /** When the ConfigMap was deleted, if it has not come back. */
  readonly goneAt: number | undefined;
  /** Whether the status has become too old to count. */
  readonly isSilent: boolean;
}

export class ClusterAutoscaler {
  memory: AutoscalerMemory = { status: undefined, goneAt: undefined, isSilent: false };
  readonly #timeoutMs: number;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** The status that is in force. */
  get status(): AutoscalerStatus | undefined {
    return this.memory.isSilent ? undefined : this.memory.status;
  }

  /** When that will be too old. One that gives no time counts for as long as it exists. */
  get dueAt(): number {
    return this.status ? (this.status.updatedAt ?? this.memory.goneAt ?? Infinity) + this.#timeoutMs : Infinity;
  }

  set(next: AutoscalerStatus | undefined, now: number): void {
    const { status: old, isSilent, goneAt = now } = this.memory;
    if (!next) {
      // No autoscaler writes a status that has neither a time nor groups.
      const isBare = old?.report === 'unreadable' && old.updatedAt === undefined;
      this.memory = { status: isBare ? undefined : old, goneAt, isSilent };
      return;
    }
    const report = next.report === 'initializing' && old && !isSilent ? old.report : next.report;
    const isOld = (next.updatedAt ?? Infinity) + this.#timeoutMs <= now;
    this.memory = { status: { ...next, report }, goneAt: undefined, isSilent: isSilent && isOld };
  }

  /** Returns whether the status has just become too old. */
  expire(now: number): boolean {
    if (now < this.dueAt) return false;
    this.memory = { ...this.memory, isSilent: true };
    return true;
  }
}

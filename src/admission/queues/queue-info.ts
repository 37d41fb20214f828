import type { ClusterQueue, ClusterQueueSpec, LocalQueue } from '../../api/kueue/index.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { Inactivity } from '../catalog/checks.ts';
import { addUsage, QuotaNode, type Usage } from '../quota/quota-tree.ts';
import type { Heaped } from './heap.ts';
import { PendingQueue } from './pending-queue.ts';
import type { QuotaReservation, WorkloadInfo } from './workload-info.ts';

/** Usage by resource, averaged with exponential decay up to a time. */
export interface Consumption {
  readonly amounts: Amounts;
  readonly at: number;
}

/** The quota held through a queue. */
export class QueueUsage {
  readonly workloads = new Set<WorkloadInfo>();
  readonly reserved: Usage = new Map();
  readonly admitted: Usage = new Map();
  admittedCount = 0;

  count(info: WorkloadInfo, { usage, isAdmitted }: QuotaReservation, sign: 1 | -1): void {
    if (sign > 0) this.workloads.add(info);
    else this.workloads.delete(info);
    addUsage(this.reserved, usage, sign);
    if (!isAdmitted) return;
    addUsage(this.admitted, usage, sign);
    this.admittedCount += sign;
  }
}

/** A ClusterQueue. It exists as soon as something names it, and is inactive until its object does. */
export class ClusterQueueInfo implements Heaped {
  readonly name: string;
  readonly pendingQueue: PendingQueue;
  readonly usage = new QueueUsage();
  readonly localQueues = new Set<LocalQueueInfo>();
  object: ClusterQueue | undefined;
  inactivity: Inactivity | undefined = { reason: 'NotFound', message: "doesn't exist" };
  /** Its place in its cohort tree, which keeps the account of its quota. */
  quotaNode: QuotaNode;
  position = -1;
  /** Rises whenever its counts, usage or configuration may have changed. */
  version = 0;

  constructor(name: string, onPendingChange: (queue: ClusterQueueInfo) => void) {
    this.name = name;
    this.quotaNode = new QuotaNode(name, undefined, new Map(), 1);
    this.pendingQueue = new PendingQueue(() => onPendingChange(this));
  }

  get spec(): ClusterQueueSpec {
    return this.object?.spec ?? {};
  }
}

/** A LocalQueue, likewise. */
export class LocalQueueInfo {
  readonly key: string;
  readonly waiting = new Set<WorkloadInfo>();
  readonly usage = new QueueUsage();
  object: LocalQueue | undefined;
  queue: ClusterQueueInfo | undefined;
  /** Why its Workloads cannot be queued, if they cannot. */
  obstacle: string | undefined;
  /** Under admission fair sharing, its recent usage, and that as one weighted number. */
  consumption: Consumption | undefined;
  recentUsage = 0;
  /** That number where its ClusterQueue ranks by it, and otherwise 0. */
  weightedUsage = 0;
  /** Rises whenever its counts, usage or ClusterQueue may have changed. */
  version = 0;

  constructor(key: string) {
    this.key = key;
  }

  get isStopped(): boolean {
    return (
      (this.object?.spec?.stopPolicy ?? 'None') !== 'None' || this.object?.metadata.deletionTimestamp !== undefined
    );
  }
}

export function preempts({ spec: { preemption }, quotaNode: node }: ClusterQueueInfo): boolean {
  const reclaims = node.parent !== undefined && (preemption?.reclaimWithinCohort ?? 'Never') !== 'Never';
  return reclaims || (preemption?.withinClusterQueue ?? 'Never') !== 'Never';
}

import type { ClusterQueue, ClusterQueueSpec, LocalQueue } from '../../api/kueue/index.ts';
import type { Amounts } from '../../api/quantity.ts';
import { addUsage, QuotaNode, type Usage } from '../quota/quota-tree.ts';
import type { Heaped } from './heap.ts';
import { Line } from './pending-queue.ts';
import type { Entry, Grant } from './workload-info.ts';

/** Why a queue admits nothing, as its `Active` condition says it. */
export interface Inactivity {
  readonly reason: string;
  readonly message: string;
}

/** Usage by resource, averaged with exponential decay up to a time. */
export interface Consumption {
  readonly amounts: Amounts;
  readonly at: number;
}

/** The quota held through a queue. */
export class Holdings {
  readonly entries = new Set<Entry>();
  readonly reserved: Usage = new Map();
  readonly admitted: Usage = new Map();
  admittedCount = 0;

  count(entry: Entry, { usage, isAdmitted }: Grant, sign: 1 | -1): void {
    if (sign > 0) this.entries.add(entry);
    else this.entries.delete(entry);
    addUsage(this.reserved, usage, sign);
    if (!isAdmitted) return;
    addUsage(this.admitted, usage, sign);
    this.admittedCount += sign;
  }
}

/** A ClusterQueue. It exists as soon as something names it, and is inactive until its object does. */
export class Queue implements Heaped {
  readonly name: string;
  readonly line: Line;
  readonly holdings = new Holdings();
  readonly locals = new Set<Local>();
  object: ClusterQueue | undefined;
  inactivity: Inactivity | undefined = { reason: 'NotFound', message: "doesn't exist" };
  node: QuotaNode;
  position = -1;

  constructor(name: string, onLineChange: (queue: Queue) => void) {
    this.name = name;
    this.node = new QuotaNode(name, undefined, new Map(), 1);
    this.line = new Line(() => onLineChange(this));
  }

  get spec(): ClusterQueueSpec {
    return this.object?.spec ?? {};
  }

  get pendingCount(): number {
    return this.locals.values().reduce((sum, local) => sum + local.pendingCount, 0);
  }
}

/** A LocalQueue, likewise. */
export class Local {
  readonly key: string;
  readonly waiting = new Set<Entry>();
  readonly holdings = new Holdings();
  object: LocalQueue | undefined;
  queue: Queue | undefined;
  /** Why its Workloads cannot stand in line, if they cannot. */
  obstacle: string | undefined;
  /** Under admission fair sharing, its recent usage, and that as one weighted number. */
  consumption: Consumption | undefined;
  usage = 0;
  /** That number where its ClusterQueue ranks by it, and otherwise 0. */
  standing = 0;

  constructor(key: string) {
    this.key = key;
  }

  get isStopped(): boolean {
    return (
      (this.object?.spec?.stopPolicy ?? 'None') !== 'None' || this.object?.metadata.deletionTimestamp !== undefined
    );
  }

  get pendingCount(): number {
    return this.isStopped ? 0 : this.waiting.size;
  }
}

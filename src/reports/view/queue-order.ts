/**
 * The order of a queue's Workloads. Every command and every user gets the same one, because it rests on their own status.
 * The scheduler's judgement, which needs more rights, counts only for a Workload whose status gives no reason yet.
 */

import type { ClusterQueueInfo, LocalQueueInfo } from '../../admission/queues/queue-info.ts';
import { byQueueOrder, type WorkloadInfo } from '../../admission/queues/workload-info.ts';
import { findsNoFlavor, isBehindHead } from '../../api/phrases.ts';
import { conditionOf, isEligible } from '../../api/workload-state.ts';
import type { Access } from '../access.ts';
import type { Place } from '../explanation.ts';
import { jobOf } from '../job-ref.ts';
import { reasonOf, whileQueued } from '../status/summary.ts';
import { QueueCache } from './queue-cache.ts';

const MAX_AHEAD = 10;

type Queue = ClusterQueueInfo | LocalQueueInfo;

const orders = new QueueCache<readonly WorkloadInfo[]>();

/** The Workloads without quota, in the order of their turns. */
export function waitingIn(queue: Queue): readonly WorkloadInfo[] {
  const localQueues = 'localQueues' in queue ? [...queue.localQueues] : [queue];
  const inputs = localQueues.flatMap((localQueue) => [localQueue, localQueue.version, localQueue.weightedUsage]);
  return orders.of(queue, inputs, () =>
    localQueues
      .flatMap(({ waiting }) => [...waiting])
      .sort((a, b) => a.localQueue.weightedUsage - b.localQueue.weightedUsage || byQueueOrder(a, b)),
  );
}

interface Order {
  readonly in: Place['in'];
  readonly workloads: readonly WorkloadInfo[];
  readonly indexes: ReadonlyMap<WorkloadInfo, number>;
}

/** Each Workload's place in its queue, for as long as the core does not change. */
export class Places {
  readonly #access: Pick<Access, 'workloads'>;
  readonly #orders = new Map<Queue, Order>();

  constructor(access: Pick<Access, 'workloads'>) {
    this.#access = access;
  }

  has(info: WorkloadInfo): boolean {
    return this.#orderOf(info).indexes.has(info);
  }

  of(info: WorkloadInfo): Place | undefined {
    const order = this.#orderOf(info);
    const index = order.indexes.get(info);
    if (index === undefined) return undefined;
    const ahead = order.workloads.slice(0, Math.min(index, MAX_AHEAD)).map(({ workload }) => jobOf(workload));
    return { position: index + 1, of: order.workloads.length, in: order.in, ahead };
  }

  #orderOf({ localQueue }: WorkloadInfo): Order {
    const queue = (this.#access.workloads && localQueue.queue) || localQueue;
    let order = this.#orders.get(queue);
    if (!order) {
      const workloads = placed(waitingIn(queue));
      const indexes = new Map(workloads.map((info, index) => [info, index]));
      order = { in: queue === localQueue ? 'LocalQueue' : 'ClusterQueue', workloads, indexes };
      this.#orders.set(queue, order);
    }
    return order;
  }
}

/** One that can never start has a place only while it keeps another waiting. */
function placed(waiting: readonly WorkloadInfo[]): WorkloadInfo[] {
  const queued = waiting.filter(({ localQueue, workload }) => !localQueue.isStopped && isEligible(workload));
  const lastHeldUp = queued.findLastIndex((info) => isBehindHead(messageOf(info)));
  return queued.filter((info, index) => !isHopeless(info) || (index < lastHeldUp && mayBlock(info)));
}

function messageOf({ workload, eqClass }: WorkloadInfo): string {
  return reasonOf(workload) ?? eqClass?.wait?.message ?? '';
}

function isHopeless({ workload, eqClass, localQueue }: WorkloadInfo): boolean {
  if (reasonOf(workload) !== undefined) return whileQueued(workload).outlook === 'Never';
  return !localQueue.object || eqClass?.wait?.isHopeless === true;
}

function mayBlock(info: WorkloadInfo): boolean {
  const fit = reasonOf(info.workload)
    ? conditionOf(info.workload, 'NodesFit')?.reason
    : info.eqClass?.wait?.nodesFit?.kind;
  return findsNoFlavor(messageOf(info)) && fit !== 'Never';
}

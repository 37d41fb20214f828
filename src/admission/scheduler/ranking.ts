import type { FlavorAssignment } from '../flavors/appraisal.ts';
import { attemptFor } from '../flavors/assessment.ts';
import { searchFlavors } from '../flavors/flavor-search.ts';
import { Heap } from '../queues/heap.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import { byQueueOrder, type Ranked } from '../queues/workload-info.ts';
import type { State } from '../state/state.ts';

/** Whose turn it is among the ClusterQueues. */
export interface Ranking {
  /** The queue's head or usage has changed. */
  update(queue: ClusterQueueInfo): void;
  /** BUSY asks to be called again: after a reconfiguration there may be thousands of heads to look at. */
  next(now: number): ClusterQueueInfo | typeof BUSY | undefined;
}

export const BUSY = Symbol('not ranked yet');
/** How many heads one call of `next` looks at. */
export const HEADS_AT_ONCE = 32;

interface Rank {
  /** Copied, since the entry's own may change before the queue is ranked again. */
  readonly head: Ranked;
  level: number;
}

/**
 * The head that borrows least, then queue order. A borrow level only rises until quota is freed, so each queue enters
 * at level 0 and is looked at properly only when it comes first.
 */
export class ClassicRanking implements Ranking {
  readonly #state: State;
  readonly #ranks = new WeakMap<ClusterQueueInfo, Rank>();
  readonly #heap = new Heap<ClusterQueueInfo>((a, b) => {
    const [first, second] = [this.#ranks.get(a) as Rank, this.#ranks.get(b) as Rank];
    return first.level - second.level || byQueueOrder(first.head, second.head);
  });

  constructor(state: State) {
    this.#state = state;
  }

  update(queue: ClusterQueueInfo): void {
    const head = queue.pendingQueue.next?.head;
    if (!head) {
      this.#heap.delete(queue);
      return;
    }
    this.#ranks.set(queue, { head: { priority: head.priority, queuedAt: head.queuedAt, uid: head.uid }, level: 0 });
    this.#heap.set(queue);
  }

  next(now: number): ClusterQueueInfo | typeof BUSY | undefined {
    for (let queue = this.#heap.first, heads = 0; queue; queue = this.#heap.first) {
      if (heads++ === HEADS_AT_ONCE) return BUSY;
      const rank = this.#ranks.get(queue) as Rank;
      const level = (this.#heap.items.length > 1 && likelyAssignment(this.#state, queue, now)?.level) || 0;
      if (level <= rank.level) return queue;
      rank.level = level;
      this.#heap.set(queue);
    }
    return undefined;
  }
}

/** The flavors that the head of a queue in a cohort would get by quota alone. */
export function likelyAssignment(state: State, queue: ClusterQueueInfo, now: number): FlavorAssignment | undefined {
  const eqClass = queue.pendingQueue.next;
  try {
    const attempt = eqClass && queue.node.parent && attemptFor(state, queue, eqClass, now);
    const result = attempt && 'info' in attempt ? searchFlavors({ ...attempt, reach: 'rank' }) : undefined;
    return result?.kind === 'assigned' ? result : undefined;
  } catch {
    // It will throw again on its turn, where the Workload is told why.
    return undefined;
  }
}

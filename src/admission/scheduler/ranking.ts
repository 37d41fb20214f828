import type { Offer } from '../flavors/appraisal.ts';
import { bidOf } from '../flavors/assessment.ts';
import { searchFlavors } from '../flavors/flavor-search.ts';
import { Heap } from '../queues/heap.ts';
import type { Queue } from '../queues/queue-info.ts';
import { byQueueOrder, type Ranked } from '../queues/workload-info.ts';
import type { State } from '../state/state.ts';

/** Whose turn it is among the ClusterQueues. */
export interface Ranking {
  /** The queue's head or usage has changed. */
  update(queue: Queue): void;
  /** BUSY asks to be called again: after a reconfiguration there may be thousands of heads to look at. */
  next(now: number): Queue | typeof BUSY | undefined;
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
  readonly #ranks = new WeakMap<Queue, Rank>();
  readonly #heap = new Heap<Queue>((a, b) => {
    const [first, second] = [this.#ranks.get(a) as Rank, this.#ranks.get(b) as Rank];
    return first.level - second.level || byQueueOrder(first.head, second.head);
  });

  constructor(state: State) {
    this.#state = state;
  }

  update(queue: Queue): void {
    const head = queue.line.next?.head;
    if (!head) {
      this.#heap.delete(queue);
      return;
    }
    this.#ranks.set(queue, { head: { priority: head.priority, queuedAt: head.queuedAt, uid: head.uid }, level: 0 });
    this.#heap.set(queue);
  }

  next(now: number): Queue | typeof BUSY | undefined {
    for (let queue = this.#heap.first, heads = 0; queue; queue = this.#heap.first) {
      if (heads++ === HEADS_AT_ONCE) return BUSY;
      const rank = this.#ranks.get(queue) as Rank;
      const level = (this.#heap.items.length > 1 && likelyOffer(this.#state, queue, now)?.level) || 0;
      if (level <= rank.level) return queue;
      rank.level = level;
      this.#heap.set(queue);
    }
    return undefined;
  }
}

/** The flavors that the head of a queue in a cohort would get by quota alone. */
export function likelyOffer(state: State, queue: Queue, now: number): Offer | undefined {
  const group = queue.line.next;
  try {
    const bid = group && queue.node.parent && bidOf(state, queue, group, now);
    const result = bid && 'entry' in bid ? searchFlavors({ ...bid, reach: 'rank' }) : undefined;
    return result?.kind === 'offer' ? result : undefined;
  } catch {
    // It will throw again on its turn, where the Workload is told why.
    return undefined;
  }
}

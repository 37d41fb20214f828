import { Budget, WORK_PER_MS } from '../../../fit/model/budget.ts';
import { attemptFor } from '../../flavors/assessment.ts';
import type { FlavorAssignment } from '../../flavors/flavor-check.ts';
import { searchFlavors } from '../../flavors/flavor-search.ts';
import { Heap } from '../../queues/heap.ts';
import type { EquivalenceClass } from '../../queues/pending-queue.ts';
import type { ClusterQueueInfo } from '../../queues/queue-info.ts';
import { byQueueOrder, type Ranked } from '../../queues/workload-info.ts';
import type { State } from '../../state/state.ts';
import { BUSY } from '../decision.ts';
import type { Turn } from './time-shares.ts';

/** Whose turn it is among the ClusterQueues. */
export interface Ranking {
  /** The queue's head or usage has changed. */
  update(queue: ClusterQueueInfo): void;
  /** BUSY asks to be called again: after a reconfiguration there may be thousands of heads to look at. */
  next(now: number): ClusterQueueInfo | typeof BUSY | undefined;
  /** Tells which classes of another queue may be ranked before this one. In doubt it says that a class may. */
  aheadOf(turn: Turn, other: ClusterQueueInfo, now: number): (eqClass: EquivalenceClass) => boolean;
}

/** How many heads one call of `next` looks at. */
export const HEADS_AT_ONCE = 32;
/** A head that takes more work than this to rank is ranked as if it did not borrow. */
const RANK_WORK = WORK_PER_MS;

interface Rank {
  /** Copied, since the Workload's own may change before the queue is ranked again. */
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
      const level = this.#heap.items.length > 1 ? this.#levelOf(queue, queue.pendingQueue.next, now) : 0;
      if (level <= rank.level) return queue;
      rank.level = level;
      this.#heap.set(queue);
    }
    return undefined;
  }

  aheadOf({ queue, eqClass }: Turn, other: ClusterQueueInfo, now: number): (eqClass: EquivalenceClass) => boolean {
    const level = this.#levelOf(queue, eqClass, now);
    const head = other.pendingQueue.next as EquivalenceClass;
    const order = this.#levelOf(other, head, now) - level || byQueueOrder(head.head, eqClass.head);
    // Whether a class behind the head borrows is not worked out.
    return (each) => order < 0 && (level > 0 || byQueueOrder(each.head, eqClass.head) < 0);
  }

  #levelOf(queue: ClusterQueueInfo, eqClass: EquivalenceClass | undefined, now: number): number {
    return (eqClass && likelyAssignment(this.#state, { queue, eqClass }, now)?.level) ?? 0;
  }
}

/** The flavors that the head of a class in a cohort would get by quota alone. */
export function likelyAssignment(state: State, { queue, eqClass }: Turn, now: number): FlavorAssignment | undefined {
  if (!queue.quotaNode.parent) return undefined;
  const budget = new Budget(RANK_WORK);
  try {
    const attempt = attemptFor(state, queue, eqClass, now);
    const result =
      'info' in attempt ? state.within(budget, () => searchFlavors({ ...attempt, countsOn: 'rank' })) : undefined;
    return result?.kind === 'assigned' ? result : undefined;
  } catch {
    // Anything but a lack of work will be thrown again on its turn, where the Workload is told why.
    return undefined;
  } finally {
    state.budget.count(budget.spent);
  }
}

import { branchesOf } from '../../preemption/candidates.ts';
import { Heap } from '../../queues/heap.ts';
import type { EquivalenceClass } from '../../queues/pending-queue.ts';
import type { ClusterQueueInfo } from '../../queues/queue-info.ts';
import { byQueueOrder, type Ranked } from '../../queues/workload-info.ts';
import { shareOf } from '../../quota/fair-share.ts';
import type { QuotaNode, Usage } from '../../quota/quota-tree.ts';
import { usageOfChoices } from '../../requests/group-requests.ts';
import type { State } from '../../state/state.ts';
import { BUSY } from '../decision.ts';
import { HEADS_AT_ONCE, likelyAssignment, type Ranking } from './ranking.ts';
import type { Turn } from './time-shares.ts';

interface Head {
  readonly queue: ClusterQueueInfo;
  readonly head: Ranked;
  readonly usage: Usage;
}

/** The best head under a node, and the node's share if that head were admitted. */
interface Contender extends Head {
  readonly borrows: boolean;
  readonly share: number;
}

interface Tree {
  winner: Contender;
  position: number;
}

/**
 * Whose turn it is under fair sharing: a tournament up each cohort tree. A node's share depends only on what is
 * under it, so a change replays just the matches on its way to the root.
 */
export class FairRanking implements Ranking {
  readonly #state: State;
  readonly #contenders = new WeakMap<QuotaNode, Contender | undefined>();
  readonly #trees = new Map<QuotaNode, Tree>();
  /** Trees share nodes but no quota, so among their winners queue order decides. */
  readonly #heap = new Heap<Tree>((a, b) => byQueueOrder(a.winner.head, b.winner.head));
  readonly #rootOf = new WeakMap<ClusterQueueInfo, QuotaNode>();
  readonly #changed = new Set<ClusterQueueInfo>();
  readonly #stale = new Set<QuotaNode>();

  constructor(state: State) {
    this.#state = state;
  }

  update(queue: ClusterQueueInfo): void {
    for (const node of queue.quotaNode.path) this.#contenders.delete(node);
    this.#changed.add(queue);
    // After a reconfiguration the queue is in a new tree, and its old one has to go.
    this.#stale.add(this.#rootOf.get(queue) ?? queue.quotaNode.root).add(queue.quotaNode.root);
    this.#rootOf.set(queue, queue.quotaNode.root);
  }

  next(now: number): ClusterQueueInfo | typeof BUSY | undefined {
    let heads = 0;
    for (const queue of this.#changed) {
      if (heads++ === HEADS_AT_ONCE) return BUSY;
      this.#changed.delete(queue);
      this.#contenderOf(queue.quotaNode, now);
    }
    for (const root of this.#stale) {
      const old = this.#trees.get(root);
      if (old) this.#heap.delete(old);
      this.#trees.delete(root);
      const winner = this.#state.queues.isCurrent(root) ? this.#contenderOf(root, now) : undefined;
      if (!winner) continue;
      const tree = { winner, position: -1 };
      this.#trees.set(root, tree);
      this.#heap.set(tree);
    }
    this.#stale.clear();
    return this.#heap.first?.winner.queue;
  }

  aheadOf(turn: Turn, other: ClusterQueueInfo, now: number): (eqClass: EquivalenceClass) => boolean {
    if (other.quotaNode.root !== turn.queue.quotaNode.root)
      return ({ head }) => byQueueOrder(head, turn.eqClass.head) < 0;
    const [ours, theirs] = branchesOf(turn.queue.quotaNode, other.quotaNode);
    const head = this.#headOf({ queue: other, eqClass: other.pendingQueue.next as EquivalenceClass }, now);
    const isAhead = byShare(asContender(theirs, head), asContender(ours, this.#headOf(turn, now))) < 0;
    return () => isAhead;
  }

  #contenderOf(node: QuotaNode, now: number): Contender | undefined {
    if (this.#contenders.has(node)) return this.#contenders.get(node);
    const best = node.height === 0 ? this.#nextIn(node, now) : this.#winnerUnder(node, now);
    const contender = best && asContender(node, best);
    this.#contenders.set(node, contender);
    return contender;
  }

  #nextIn(node: QuotaNode, now: number): Head | undefined {
    const queue = this.#state.queues.byName.get(node.name);
    const eqClass = queue?.quotaNode === node ? queue.pendingQueue.next : undefined;
    return queue && eqClass && this.#headOf({ queue, eqClass }, now);
  }

  #headOf(turn: Turn, now: number): Head {
    const { priority, queuedAt, uid } = turn.eqClass.head;
    const usage = usageOfChoices(likelyAssignment(this.#state, turn, now)?.choices ?? []);
    return { queue: turn.queue, head: { priority, queuedAt, uid }, usage };
  }

  #winnerUnder({ children }: QuotaNode, now: number): Contender | undefined {
    let winner: Contender | undefined;
    for (const child of children) {
      const other = this.#contenderOf(child, now);
      if (other && (!winner || byShare(other, winner) < 0)) winner = other;
    }
    return winner;
  }
}

function asContender(node: QuotaNode, best: Head): Contender {
  return best.queue.quotaNode.charged(best.usage, 1, () => ({
    ...best,
    borrows: best.usage
      .entries()
      .some(([flavorResource, amount]) => amount > 0 && node.cell(flavorResource).isBorrowing),
    share: shareOf(node),
  }));
}

/** One that does not borrow, then the lower share, then queue order. */
function byShare(a: Contender, b: Contender): number {
  return Number(a.borrows) - Number(b.borrows) || a.share - b.share || byQueueOrder(a.head, b.head);
}

import type { Budget } from '../../fit/model/budget.ts';
import type { PreemptionReason } from '../queues/workload-info.ts';
import { shareOf } from '../quota/fair-share.ts';
import type { FlavorResource, QuotaNode, Usage } from '../quota/quota-tree.ts';
import {
  branchesOf,
  byExpendability,
  type Contest,
  contested,
  isBorrowed,
  type ReservingWorkload,
  type Rules,
  type Victim,
} from './candidates.ts';

type Strategy = 'LessThanOrEqualToFinalShare' | 'LessThanInitialShare';

/** Answers a question as if the preemptor had been admitted. */
type Counted = <T>(ask: () => T) => T;

/** Chooses victims from whoever has the highest share. */
export function fairRules(
  contest: Contest,
  candidates: readonly ReservingWorkload[],
  [first, second]: readonly Strategy[],
): Rules {
  const { quotaNode: node } = contest.attempt.queue;
  const usage = borrowedPartOf(contest);
  const counted: Counted = (ask) => node.charged(usage, 1, ask);
  const disputed = contested(contest).filter((flavorResource) => usage.has(flavorResource));
  const isOwed = (): boolean =>
    counted(() => disputed.every((flavorResource) => !node.cell(flavorResource).isBorrowing));

  function allows(strategy: Strategy | undefined, { reservation }: ReservingWorkload): boolean {
    const [ours, theirs] = branchesOf(node, reservation.queue.quotaNode);
    if (strategy === 'LessThanInitialShare') return counted(() => shareOf(ours) < shareOf(theirs));
    return counted(
      () => shareOf(ours) <= reservation.queue.quotaNode.charged(reservation.usage, -1, () => shareOf(theirs)),
    );
  }

  function reasonFor(holder: ReservingWorkload): PreemptionReason | undefined {
    if (holder.reservation.queue.quotaNode === node) return 'InClusterQueue';
    if (isOwed()) return 'InCohortReclamation';
    return allows(first, holder) ? 'InCohortFairSharing' : undefined;
  }

  function* pick(pool: readonly ReservingWorkload[]): Iterable<Victim> {
    const refused: ReservingWorkload[] = [];
    let isStale = false;
    for (const info of byShare(contest, counted, pool, false)) {
      const reason = reasonFor(info);
      if (reason) yield { info, reason };
      else refused.push(info);
      isStale ||= reason !== undefined && refused.length > 0;
    }
    // A victim on the preemptor's side lowers its share, so those that were refused before it are judged again.
    if (isStale) return yield* pick(refused);
    for (const info of second ? byShare(contest, counted, refused, true) : []) {
      if (allows(second, info)) yield { info, reason: 'InCohortFairSharing' };
    }
  }

  return { mayBorrow: true, pool: candidates.toSorted(byExpendability), pick };
}

/** What the preemptor needs of that which its queue, or a cohort above it, would borrow. The rest is in no share. */
function borrowedPartOf({ attempt: { queue }, usage }: Contest): Usage {
  const isBorrowing = ([flavorResource]: [FlavorResource, number]): boolean =>
    queue.quotaNode.path.some((node) => node.cell(flavorResource).isBorrowing);
  return queue.quotaNode.charged(usage, 1, () => new Map(usage.entries().filter(isBorrowing)));
}

/** A queue or a cohort with candidates under it. */
interface Branch {
  readonly node: QuotaNode;
  readonly children: Set<Branch>;
  /** Of a queue, with the first to go last. */
  readonly holders: ReservingWorkload[];
  /** With the preemptor counted in. It changes only when something under the node is lifted. */
  share: number | undefined;
}

/** Each time, the next candidate of the queue that is found by always descending into the highest share. */
function* byShare(
  contest: Contest,
  counted: Counted,
  pool: readonly ReservingWorkload[],
  onePerQueue: boolean,
): Iterable<ReservingWorkload> {
  const { queue, state } = contest.attempt;
  const root = branchOf(queue.quotaNode.root, pool.toReversed());
  while (root.children.size + root.holders.length > 0) {
    const path = counted(() => pathToHighest(root, state.budget));
    const target = path.at(-1) as Branch;
    const holder = target.holders.pop() as ReservingWorkload;
    if (onePerQueue) target.holders.length = 0;
    for (let depth = path.length - 1; depth > 0; depth--) {
      const branch = path[depth] as Branch;
      branch.share = undefined;
      if (branch.children.size + branch.holders.length === 0) path[depth - 1]?.children.delete(branch);
    }
    if (target.node === queue.quotaNode || counted(() => isBorrowed(contest, holder))) yield holder;
  }
}

function branchOf(node: QuotaNode, holders: ReservingWorkload[]): Branch {
  if (node.height === 0) return { node, children: new Set(), holders, share: undefined };
  const byChild = Map.groupBy(
    holders,
    ({ reservation }) => reservation.queue.quotaNode.path[node.path.length] as QuotaNode,
  );
  const children = new Set(byChild.entries().map(([child, under]) => branchOf(child, under)));
  return { node, children, holders: [], share: undefined };
}

function pathToHighest(from: Branch, budget: Budget): Branch[] {
  budget.count(from.children.size);
  let top: Branch | undefined;
  for (const branch of from.children) if (!top || goesBefore(branch, top)) top = branch;
  return top ? [from, ...pathToHighest(top, budget)] : [from];
}

/** The higher share, then a cohort before a queue, then by name. */
function goesBefore(a: Branch, b: Branch): boolean {
  a.share ??= shareOf(a.node);
  b.share ??= shareOf(b.node);
  const order = a.share - b.share || Math.sign(a.node.height) - Math.sign(b.node.height);
  return order > 0 || (!order && a.node.name < b.node.name);
}

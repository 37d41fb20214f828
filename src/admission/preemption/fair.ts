import type { PreemptionReason } from '../queues/workload-info.ts';
import { shareOf } from '../quota/fair-share.ts';
import type { QuotaNode } from '../quota/quota-tree.ts';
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

/** Chooses victims from whoever has the highest share. */
export function fairRules(
  contest: Contest,
  candidates: readonly ReservingWorkload[],
  [first, second]: readonly Strategy[],
): Rules {
  const { node } = contest.attempt.queue;
  const counted = <T>(ask: () => T): T => node.charged(contest.usage, 1, ask);
  const isOwed = (): boolean =>
    counted(() => contested(contest).every((flavorResource) => !node.cell(flavorResource).isBorrowing));

  function allows(strategy: Strategy | undefined, { reservation }: ReservingWorkload): boolean {
    const [ours, theirs] = branchesOf(node, reservation.queue.node);
    if (strategy === 'LessThanInitialShare') return counted(() => shareOf(ours) < shareOf(theirs));
    return counted(() => shareOf(ours) <= reservation.queue.node.charged(reservation.usage, -1, () => shareOf(theirs)));
  }

  function reasonFor(holder: ReservingWorkload): PreemptionReason | undefined {
    if (holder.reservation.queue.node === node) return 'InClusterQueue';
    if (isOwed()) return 'InCohortReclamation';
    return allows(first, holder) ? 'InCohortFairSharing' : undefined;
  }

  function* pick(pool: readonly ReservingWorkload[]): Iterable<Victim> {
    const refused: ReservingWorkload[] = [];
    let isStale = false;
    for (const info of byShare(contest, pool, false)) {
      const reason = reasonFor(info);
      if (reason) yield { info, reason };
      else refused.push(info);
      isStale ||= reason !== undefined && refused.length > 0;
    }
    // A victim on the preemptor's side lowers its share, so those that were refused before it are judged again.
    if (isStale) return yield* pick(refused);
    for (const info of second ? byShare(contest, refused, true) : []) {
      if (allows(second, info)) yield { info, reason: 'InCohortFairSharing' };
    }
  }

  return { mayBorrow: true, pool: candidates.toSorted(byExpendability), pick };
}

/** Each time, the next candidate of the queue that is found by always descending into the highest share. */
function* byShare(
  contest: Contest,
  pool: readonly ReservingWorkload[],
  onePerQueue: boolean,
): Iterable<ReservingWorkload> {
  const { node } = contest.attempt.queue;
  const left = Map.groupBy(pool.toReversed(), ({ reservation }) => reservation.queue.node);
  while (left.size > 0) {
    const target = node.charged(contest.usage, 1, () => highest([...left.keys()]));
    const holders = left.get(target) as ReservingWorkload[];
    const holder = holders.pop() as ReservingWorkload;
    if (onePerQueue || holders.length === 0) left.delete(target);
    if (target === node || node.charged(contest.usage, 1, () => isBorrowed(contest, holder))) yield holder;
  }
}

function highest(queues: readonly QuotaNode[], depth = 1): QuotaNode {
  if (queues.length === 1) return queues[0] as QuotaNode;
  const branches = [...Map.groupBy(queues, ({ path }) => path[depth] as QuotaNode)].map(([branch, under]) => ({
    branch,
    under,
    share: shareOf(branch),
  }));
  const top = branches.reduce((a, b) => {
    const order = a.share - b.share || Math.sign(a.branch.height) - Math.sign(b.branch.height);
    return order > 0 || (!order && a.branch.name < b.branch.name) ? a : b;
  });
  return highest(top.under, depth + 1);
}

import type { ClusterQueueInfo } from '../queues/queue-info.ts';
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

/** In the order in which they go. */
const Class = {
  /** In another queue, and the request fits without borrowing on the preemptor's side of the common ancestor. */
  owed: 0,
  /** In another queue otherwise. */
  borrower: 1,
  own: 2,
} as const;

/** The ways of choosing victims by priority, in the order in which they are tried. */
export function classicRules(contest: Contest, candidates: readonly ReservingWorkload[]): Rules[] {
  const { queue, info } = contest.attempt;
  const { policy = 'Never', maxPriorityThreshold = Infinity } = queue.spec.preemption?.borrowWithinCohort ?? {};
  const classes = new Map<ClusterQueueInfo, number>();
  for (const { reservation } of candidates)
    classes.set(reservation.queue, classes.get(reservation.queue) ?? classOf(contest, reservation.queue));
  const rank = ({ reservation }: ReservingWorkload): number => classes.get(reservation.queue) ?? Class.own;
  const pool = candidates.toSorted((a, b) => rank(a) - rank(b) || byExpendability(a, b));

  const rules = (mayBorrow: boolean): Rules => ({
    mayBorrow,
    pool,
    *pick(holders): Iterable<Victim> {
      for (const holder of holders) {
        const yieldsToBorrower =
          policy !== 'Never' && holder.priority < info.priority && holder.priority <= maxPriorityThreshold;
        if (rank(holder) === Class.own) yield { info: holder, reason: 'InClusterQueue' };
        else if (!isBorrowed(contest, holder)) continue;
        else if (rank(holder) === Class.borrower && yieldsToBorrower)
          yield { info: holder, reason: 'InCohortReclaimWhileBorrowing' };
        else if (rank(holder) === Class.owed || !mayBorrow) yield { info: holder, reason: 'InCohortReclamation' };
      }
    },
  });

  const ranks = new Set(classes.values());
  const isAtNominal = contested(contest).some(
    (flavorResource) => queue.quotaNode.cell(flavorResource).used >= queue.quotaNode.cell(flavorResource).quota,
  );
  if ((!ranks.has(Class.owed) && !ranks.has(Class.borrower)) || (policy === 'Never' && isAtNominal))
    return [rules(true)];
  return policy === 'Never' && !ranks.has(Class.owed) ? [rules(false), rules(true)] : [rules(true), rules(false)];
}

function classOf({ attempt: { queue }, usage }: Contest, other: ClusterQueueInfo): number {
  if (other === queue) return Class.own;
  const [{ height }] = branchesOf(queue.quotaNode, other.quotaNode);
  const fitsBelow = ([flavorResource, amount]: [string, number]): boolean =>
    amount === 0 || (queue.quotaNode.cell(flavorResource).holder(amount)?.node.height ?? Infinity) <= height;
  return usage.entries().every(fitsBelow) ? Class.owed : Class.borrower;
}

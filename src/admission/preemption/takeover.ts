/**
 * Under fair sharing, what victims release goes to the lowest share, and not to whoever asked first. So a Workload may
 * take over the nomination of one that has yet to start, which costs no eviction.
 */

import type { Nomination } from '../queues/pending-reservations.ts';
import { shareOf } from '../quota/fair-share.ts';
import { addUsage, type Usage } from '../quota/quota-tree.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import { branchesOf } from './candidates.ts';
import { Trial } from './trial.ts';

const MAX_TAKEN_OVER = 8;

/** The nominations that a Workload with this usage may take over, that of the highest share first. */
export function nominationsToTakeOver(attempt: AdmissionAttempt, usage: Usage): Nomination[] {
  const rivals = nominationsOpenTo(attempt).filter((rival) => covers(usage, [rival]));
  if (rivals.length === 0) return [];
  const { quotaNode: node } = attempt.queue;
  const taken: Nomination[] = [];
  /** How far its side's share is above the attempt's, with both counted in. */
  const leadOf = (rival: Nomination): number => {
    const [ours, theirs] = branchesOf(node, rival.queue.quotaNode);
    const borrows = rival.queue.quotaNode.path
      .slice(theirs.path.length - 1)
      .every((each) => rival.usage.keys().some((flavorResource) => each.cell(flavorResource).isBorrowing));
    return borrows ? shareOf(theirs) - shareOf(ours) : 0;
  };
  Trial.run(attempt, usage, [], () =>
    node.charged(usage, 1, () => {
      try {
        while (taken.length < MAX_TAKEN_OVER) {
          const [next] = rivals
            .filter((rival) => !taken.includes(rival) && covers(usage, [...taken, rival]))
            .map((rival) => ({ rival, lead: leadOf(rival) }))
            .sort((a, b) => b.lead - a.lead);
          if (!next || next.lead <= 0) break;
          taken.push(next.rival);
          next.rival.queue.quotaNode.charge(next.rival.usage, -1);
        }
      } finally {
        for (const rival of taken) rival.queue.quotaNode.charge(rival.usage, 1);
      }
    }),
  );
  return taken;
}

/** Whether a usage needs all that was nominated, so that none of the victims goes for nothing. */
export function covers(usage: Usage, nominations: readonly Nomination[]): boolean {
  const nominated = nominations.reduce((total: Usage, each) => addUsage(total, each.usage), new Map());
  return nominated.entries().every(([flavorResource, amount]) => amount <= (usage.get(flavorResource) ?? 0));
}

/** The latest first. What a queue has made room for among its own Workloads stays its own. */
export function nominationsOpenTo({ state, queue, info, now }: AdmissionAttempt): Nomination[] {
  const { reclaimWithinCohort = 'Never' } = queue.spec.preemption ?? {};
  if (!state.policy.config.fairSharing || reclaimWithinCohort === 'Never') return [];
  const rivals = state.pendingReservations
    .enabledNominationsIn(state.queues.inCohortTree(queue))
    .filter(
      (rival) =>
        rival.queue !== queue &&
        (reclaimWithinCohort === 'Any' || rival.eqClass.head.priority <= info.priority) &&
        rival.victims.every((key) => key !== info.key && state.workloads.get(key)?.localQueue.queue !== rival.queue),
    );
  const heads = rivals.map(({ eqClass }) => eqClass.head);
  const safe = new Set(state.displacements.safe(info, heads, false, now));
  return rivals.filter(({ eqClass }) => safe.has(eqClass.head)).reverse();
}

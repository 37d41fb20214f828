/**
 * A Workload that is judged out of turn may take only what no Workload ahead of it could use. Whether one could is
 * judged without a search, and doubt counts for the one that is ahead.
 *
 * A namespace whose own searches keep others waiting loses that benefit of the doubt. Its first few Workloads are
 * then still protected as far as counting quota and free resources can show, for as long as one decision may take.
 */
import { OutOfWork, WORK_PER_MS } from '../../../fit/model/budget.ts';
import { DECISION_WORK, type WayToRun } from '../../flavors/assessment.ts';
import { byPendingOrder, type EquivalenceClass } from '../../queues/pending-queue.ts';
import type { ClusterQueueInfo } from '../../queues/queue-info.ts';
import type { State } from '../../state/state.ts';
import type { Searches } from '../searches.ts';
import { Footprint, GLANCE_WORK } from './footprint.ts';
import type { Ranking } from './ranking.ts';
import type { TimeShares } from './time-shares.ts';

/** How long a namespace may delay others before it loses the benefit of the doubt. */
const PATIENCE = 12 * WORK_PER_MS;
/** Looking for a rival stops after this much work, and one is assumed. */
const MAX_WORK = 20 * WORK_PER_MS;
/** One look reads no more than this many Workloads for the first time. */
const MAX_FIRST_READINGS = 500;
/** And it counts resources for no more than this many whose search has not begun. They are about the first in order. */
const MAX_COUNTED = 16;

export interface Contention {
  readonly ranking: Ranking;
  readonly shares: TimeShares;
  readonly searches: Searches;
}

/** `unread` if there are more Workloads to read before it can be known, in which another look will get further. */
export type Rivals = 'none' | 'some' | 'unread';

/** Whether a Workload that is ahead could use the quota or the room that this way to run takes. */
export function rivalsFor(run: WayToRun, { ranking, shares, searches }: Contention): Rivals {
  const { state, queue: own } = run.attempt;
  const { budget } = state;
  const footprint = new Footprint(run);
  const limit = budget.spent + MAX_WORK;
  const countingEnd = budget.spent + MAX_WORK / 4;
  let [firstReadings, counted] = [0, 0];
  // With `blockAdmission`, whoever is admitted keeps all the others waiting.
  const isExclusive = state.policy.config.waitForPodsReady.blockAdmission;
  for (const queue of state.queues.byName.values()) {
    if (!queue.pendingQueue.next) continue;
    const flavors = footprint.flavorsOf(queue);
    const sharesQuota = queue.quotaNode.root === own.quotaNode.root;
    if (flavors.length === 0 && !sharesQuota && !isExclusive) continue;
    const isAhead = aheadOf(run, queue, ranking);
    const mayLose = (eqClass: EquivalenceClass): boolean =>
      (flavors.length > 0 && footprint.mayUseNodes(queue, eqClass)) ||
      (sharesQuota && footprint.mayNeedQuota(queue, eqClass));
    const isRival = (eqClass: EquivalenceClass): boolean => {
      const delay = shares.delayOf(queue, eqClass);
      if (delay >= DECISION_WORK) return false;
      if (delay < PATIENCE) {
        if (footprint.read(eqClass)) firstReadings++;
        return isExclusive || mayLose(eqClass);
      }
      const isCounted = searches.isUnfinished(eqClass) || (counted++ < MAX_COUNTED && budget.spent < countingEnd);
      return isCounted && footprint.deprives(queue, eqClass, flavors);
    };
    for (const eqClass of contendersIn(state, queue)) {
      budget.count(GLANCE_WORK);
      if (budget.spent > limit || firstReadings > MAX_FIRST_READINGS) return firstReadings > 0 ? 'unread' : 'some';
      try {
        if (isAhead(eqClass) && isRival(eqClass)) return 'some';
      } catch (error) {
        // A Workload that cannot be read is no rival, and is told so on its own turn.
        if (error instanceof OutOfWork) throw error;
      }
    }
  }
  return 'none';
}

function* contendersIn({ waker }: State, queue: ClusterQueueInfo): Iterable<EquivalenceClass> {
  yield* queue.pendingQueue.awake;
  yield* waker.dueIn(queue);
}

/** Tells which classes of a queue may get their turn before the Workload would. */
function aheadOf(
  { attempt }: WayToRun,
  queue: ClusterQueueInfo,
  ranking: Ranking,
): (eqClass: EquivalenceClass) => boolean {
  const own = { queue: attempt.queue, eqClass: attempt.info.eqClass as EquivalenceClass };
  if (queue === own.queue) return (eqClass) => eqClass !== own.eqClass && byPendingOrder(eqClass, own.eqClass) < 0;
  return ranking.aheadOf(own, queue, attempt.now);
}

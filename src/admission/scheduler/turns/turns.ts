/** Whose turn it is among the Workloads that wait. */
import type { WayToRun } from '../../flavors/assessment.ts';
import type { EquivalenceClass } from '../../queues/pending-queue.ts';
import type { ClusterQueueInfo } from '../../queues/queue-info.ts';
import type { State } from '../../state/state.ts';
import { BUSY } from '../decision.ts';
import type { Searches } from '../searches.ts';
import { FairRanking } from './fair-ranking.ts';
import { ClassicRanking, type Ranking } from './ranking.ts';
import { type Rivals, rivalsFor } from './rivals.ts';
import { TimeShares, type Turn } from './time-shares.ts';

export class Turns {
  readonly shares: TimeShares;
  readonly #state: State;
  readonly #searches: Searches;
  readonly #ranking: Ranking;
  /** Queues in which a class may stand behind a blocked head, with no reason to show. */
  readonly #blocked = new Set<ClusterQueueInfo>();
  /** The classes of nominees that have been woken, and some that no longer are. */
  readonly #nominees = new Set<EquivalenceClass>();

  constructor(state: State, searches: Searches) {
    this.#state = state;
    this.#searches = searches;
    this.#ranking = state.policy.config.fairSharing ? new FairRanking(state) : new ClassicRanking(state);
    this.shares = new TimeShares(state.queues);
  }

  next(now: number): Turn | typeof BUSY | undefined {
    const { toRank, pendingReservations } = this.#state;
    for (const queue of toRank) {
      this.#ranking.update(queue);
      if (queue.pendingQueue.unexamined.size > 0) this.#blocked.add(queue);
      for (const { eqClass } of pendingReservations.nominationsIn([queue]))
        if (!queue.pendingQueue.parked.has(eqClass)) this.#nominees.add(eqClass);
    }
    toRank.clear();
    // What is kept for a nominee is of no use to anyone else, so a nominee does not wait for its turn.
    const nominee = this.#nextNominee();
    if (nominee) return this.shares.next(nominee);
    const queue = this.#ranking.next(now);
    if (queue === BUSY) return BUSY;
    const eqClass = queue?.pendingQueue.next;
    return queue && eqClass && this.shares.next({ queue, eqClass });
  }

  /** A class that stands behind a StrictFIFO queue's blocked head, and has no reason to show. The queues take turns. */
  nextUnexplained(): Turn | undefined {
    for (const queue of this.#blocked) {
      const [eqClass] = queue.pendingQueue.unexamined;
      this.#blocked.delete(queue);
      if (!eqClass) continue;
      this.#blocked.add(queue);
      return { queue, eqClass };
    }
    return undefined;
  }

  /** Whether a way to run that was found out of turn has to be left to a Workload that is ahead. */
  rivalsFor(run: WayToRun): Rivals {
    const { pendingReservations } = this.#state;
    if (pendingReservations.of(run.attempt.info.eqClass as EquivalenceClass)?.kind === 'nomination') return 'none';
    return rivalsFor(run, { ranking: this.#ranking, shares: this.shares, searches: this.#searches });
  }

  #nextNominee(): Turn | undefined {
    for (const eqClass of this.#nominees) {
      const reservation = this.#state.pendingReservations.of(eqClass);
      if (reservation?.kind === 'nomination' && !eqClass.pendingQueue.parked.has(eqClass))
        return { queue: reservation.queue, eqClass };
      this.#nominees.delete(eqClass);
    }
    return undefined;
  }
}

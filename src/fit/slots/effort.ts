/** Bounds the searches that are made for admitted Workloads, outside any decision of the scheduler. */
import type { Ledger } from '../ledger/ledger.ts';
import { Budget, OutOfWork, WORK_PER_MS } from '../model/budget.ts';

/** The most that one search may spend. */
export const SEARCH_WORK = 25 * WORK_PER_MS;
/** A call begins no more searches once it has spent this. */
const CALL_WORK = 15 * WORK_PER_MS;
/** What it takes to set a search up, which the engine does not count. */
const SET_UP_WORK = 200;
export const FULL_CREDIT = 50 * WORK_PER_MS;
/** What a gang earns with each call that concerns it. */
export const CREDIT_PER_CALL = WORK_PER_MS / 2;

interface Account {
  credit: number;
}

/**
 * The searches of one call, such as a pod's event or a `steer`. They are paid for from their gang's credit, and a gang
 * that has none left goes without. So however large it is, its pods cost a fixed amount each on average.
 */
export class Effort {
  readonly #ledger: Ledger;
  readonly #isAllowed = new Map<Account, boolean>();
  #spent = 0;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  get isSpent(): boolean {
    return this.#spent > CALL_WORK;
  }

  /** Whether the gang had credit when this call began. */
  allows(gang: Account): boolean {
    if (!this.#isAllowed.has(gang)) {
      gang.credit = Math.min(FULL_CREDIT, gang.credit + CREDIT_PER_CALL);
      this.#isAllowed.set(gang, gang.credit > 0);
    }
    return this.#isAllowed.get(gang) === true;
  }

  /** Undefined if the gang or the call may not search, or if the search runs out of work. It must change nothing. */
  try<T extends NonNullable<unknown>>(gang: Account, search: () => T, most = SEARCH_WORK): T | undefined {
    return this.allows(gang) && !this.isSpent ? this.within(new Budget(most), gang, search) : undefined;
  }

  /** Searches on a budget of the caller's, whatever the gang's credit. Undefined if it runs out. */
  within<T>(budget: Budget, gang: Account | undefined, search: () => T): T | undefined {
    const before = budget.spent;
    try {
      return this.#ledger.within(budget, search);
    } catch (error) {
      if (error instanceof OutOfWork) return undefined;
      throw error;
    } finally {
      const spent = budget.spent - before;
      this.#spent += spent + SET_UP_WORK;
      if (gang) gang.credit = Math.max(-SEARCH_WORK, gang.credit - spent);
    }
  }
}

/** For work that is small by its nature, and must not be interrupted even if it is done within a decision. */
export function uninterrupted<T>(ledger: Ledger, work: () => T): T {
  return ledger.within(new Budget(Infinity), work);
}

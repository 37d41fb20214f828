import { DECISION_WORK } from '../../admission/flavors/assessment.ts';
import type { State } from '../../admission/state/state.ts';
import { Budget, OutOfWork } from '../../fit/model/budget.ts';

/** The searches that add detail and advice to one explanation. Together they may do as much work as one decision. */
export class WorkLimit {
  readonly #state: State;
  readonly #budget = new Budget(DECISION_WORK);
  #isReached = false;

  constructor(state: State) {
    this.#state = state;
  }

  /** Whether some search went without an answer. */
  get isReached(): boolean {
    return this.#isReached;
  }

  /** Undefined if the work runs out first. */
  ask<T>(search: () => T): T | undefined {
    try {
      return this.#state.within(this.#budget, search);
    } catch (error) {
      if (!(error instanceof OutOfWork)) throw error;
      this.#isReached = true;
      return undefined;
    }
  }
}

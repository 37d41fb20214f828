/** Runs the part of a decision that only computes: on a budget, a slice at a time, and with nothing thrown. */
import { Budget, OutOfWork, WORK_PER_MS } from '../../fit/model/budget.ts';
import { DECISION_WORK } from '../flavors/assessment.ts';
import type { State } from '../state/state.ts';

const SLICE_WORK = 4 * WORK_PER_MS;
/** What any turn takes, besides what the budget counts. */
const TURN_WORK = WORK_PER_MS / 12.5;

interface Effort {
  readonly work: number;
  /** Whether it took several slices, and the cluster changed between them. */
  readonly isStale: boolean;
  /** Whether that change was more than the arrival of pods. */
  readonly mayHaveMissedRoom: boolean;
}

/** A search that has ended. */
export type Ended<T> = Effort &
  (
    | { readonly kind: 'found'; readonly value: T }
    | { readonly kind: 'exhausted' }
    | { readonly kind: 'failed'; readonly error: unknown }
  );

export class Searches {
  /** All the work that searches have done. */
  work = 0;
  readonly #state: State;
  readonly #unfinished = new WeakMap<object, { budget: Budget; version: number; gains: number }>();

  constructor(state: State) {
    this.#state = state;
  }

  isUnfinished(subject: object): boolean {
    return this.#unfinished.has(subject);
  }

  /** Makes the next search about this subject start from nothing. */
  forget(subject: object): void {
    this.#unfinished.delete(subject);
  }

  /** Gives the search about a subject one slice. Returns nothing if it needs another. `search` must change nothing. */
  run<T>(subject: object, search: () => T, limit = DECISION_WORK): Ended<T> | undefined {
    const state = this.#state;
    const earlier = this.#unfinished.get(subject);
    const budget = earlier?.budget ?? new Budget(limit, SLICE_WORK);
    const { version, gains } = earlier ?? state.waker;
    const changed = { isStale: version !== state.waker.version, mayHaveMissedRoom: gains !== state.waker.gains };
    const before = budget.spent;
    if (earlier) budget.resume();
    this.#unfinished.delete(subject);
    budget.count(TURN_WORK);
    try {
      const value = state.within(budget, search);
      return { kind: 'found', value, work: budget.spent, ...changed };
    } catch (error) {
      if (!(error instanceof OutOfWork)) return { kind: 'failed', error, work: budget.spent, ...changed };
      if (budget.isExhausted) return { kind: 'exhausted', work: budget.spent, ...changed };
      this.#unfinished.set(subject, { budget, version, gains });
      return undefined;
    } finally {
      this.work += budget.spent - before;
    }
  }
}

/** Work that may be too long for one slice. A task changes nothing but its own state, so it can stop at any pause. */
import type { Budget } from './budget.ts';

/** It counts its work, and yields wherever it can pause. */
export type Task<T> = Generator<void, T, void>;

/** The work between two pauses, which makes their own cost negligible. */
const BETWEEN_PAUSES = 5000;
/** A task does at least this much in a slice, so that a short one is never split and a long one always gets on. */
const LEAST_PER_SLICE = 100_000;

/** Tells a loop when to pause. It also sees the work that the loop's callees have counted. */
export class Pace {
  readonly #budget: Budget;
  #pausedAt: number;

  constructor(budget: Budget) {
    this.#budget = budget;
    this.#pausedAt = budget.spent;
  }

  /** Counts the work, and returns whether a pause is due. */
  after(work: number): boolean {
    this.#budget.count(work);
    if (this.#budget.spent - this.#pausedAt < BETWEEN_PAUSES) return false;
    this.#pausedAt = this.#budget.spent;
    return true;
  }
}

export interface Outcome<T> {
  readonly value: T;
  /** Whether all of it was computed in this slice. If not, the cluster may have changed under it. */
  readonly isFresh: boolean;
}

/** Runs a task as one step of a decision. A later slice takes it up where it paused. */
export function inSlices<T>(budget: Budget, question: string, start: () => Task<T>): Outcome<T> {
  let isFresh = false;
  const value = budget.step(question, () => {
    budget.spend(0);
    const notes = budget.notes<{ paused?: Task<T> | undefined }>(() => ({}));
    isFresh = !notes.paused;
    const task = notes.paused ?? start();
    const least = budget.spent + LEAST_PER_SLICE;
    for (;;) {
      // A throw from within ends a generator, so the next slice has to start a new one.
      notes.paused = undefined;
      const next = task.next();
      if (next.done) return next.value;
      notes.paused = task;
      if (budget.spent >= least) budget.progressed();
      if (budget.spent >= least || budget.isExhausted) budget.spend(0);
    }
  });
  return { value, isFresh };
}

/** Runs a task without a pause, so that it sees one state of the cluster. Undefined if it takes more than `most`. */
export function atOnce<T>(budget: Budget, task: Task<T>, most = Infinity): T | undefined {
  const end = budget.spent + most;
  for (;;) {
    const next = task.next();
    if (next.done) return next.value;
    if (budget.isExhausted) budget.spend(0);
    if (budget.spent > end) return undefined;
  }
}

/** Takes all the steps of work that offers pauses, for a caller that needs none and has no budget. */
export function resultOf<T>(steps: Iterator<unknown, T>): T {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** The work of sorting so many items. */
export function sortWork(items: number): number {
  return Math.ceil(items * Math.log2(items + 1));
}

/**
 * The work that one decision may do, whatever it is spent on. It is counted, not timed, so that a decision comes out
 * alike on every machine and in every fork.
 *
 * A decision runs in slices. When a slice is used up, `spend` throws, every what-if is undone on the way out, and the
 * decision is later begun again from the top. The steps that it has finished by then are not computed again.
 */

/** The unit is about 20 ns, which is what it takes to test one node's free resources. */
export const WORK_PER_MS = 50_000;

/** An optional step may go on until this share of the budget is spent. */
const OPTIONAL_SHARE = 0.75;
/** One that begins later than that may still be quick, so it gets this share, up to the next. */
const LATE_SHARE = 0.02;
const MAX_LATE_SHARE = 0.9;
const MAX_STRETCH = 4;

/** Thrown by `Budget.spend`. Only whoever made the budget may catch it. */
export class OutOfWork extends Error {
  override readonly name = 'OutOfWork';
}

interface Step {
  readonly question: string;
  /** The steps within it, in order, until it has its answer. */
  steps: Step[];
  answer?: { readonly value: unknown } | undefined;
  notes?: unknown;
}

export class Budget {
  readonly #total: number;
  readonly #perSlice: number;
  readonly #root: Step = { question: '', steps: [] };
  /** The total, but less within an optional step and more once it is extended. */
  #limit: number;
  #step = this.#root;
  #next = 0;
  #spent = 0;
  #sliceStart = 0;
  /** Set once the slice has got further than the last. */
  #sliceEnd = Infinity;
  #slice = 0;

  constructor(total: number, perSlice = total) {
    this.#total = total;
    this.#limit = total;
    this.#perSlice = perSlice;
  }

  get spent(): number {
    return this.#spent;
  }

  /** Whether the decision has to end unfinished. */
  get isExhausted(): boolean {
    return this.#spent > this.#limit;
  }

  /** Whether the cluster may have changed since some answers and notes were made. */
  get isResumed(): boolean {
    return this.#slice > 0;
  }

  /** The number of the present slice, from 0. What was computed in it is true of the cluster as it is. */
  get slice(): number {
    return this.#slice;
  }

  /** Begins the next slice, after `spend` has ended the last. */
  resume(): void {
    this.#slice++;
    this.#sliceStart = this.#spent;
    this.#sliceEnd = Infinity;
    this.#next = 0;
  }

  /** Counts work in a place where the decision cannot stop. */
  count(work: number): void {
    this.#spent += work;
  }

  /** Counts work, and stops the decision if it has had its share. A slice never ends before it has got further. */
  spend(work: number): void {
    this.#spent += work;
    if (this.#spent > this.#limit || this.#spent > this.#sliceEnd) throw new OutOfWork();
  }

  /**
   * Answers a question once. In a later slice the answer is given again, although the cluster may have changed, so
   * whatever is committed on its strength has to be checked first. If a later slice asks something else in its place,
   * the answers from there on are dropped.
   */
  step<T>(question: string, compute: () => T): T {
    if (this.#perSlice >= this.#total) return compute();
    const outer = this.#step;
    const index = this.#next;
    let step = outer.steps[index];
    if (step?.question !== question) {
      step = { question, steps: [], answer: undefined, notes: undefined };
      if (outer.steps.length > index) outer.steps.length = index;
      outer.steps.push(step);
    }
    try {
      this.#step = step;
      this.#next = 0;
      if (!step.answer) {
        step.answer = { value: compute() };
        step.steps = [];
        step.notes = undefined;
        this.progressed();
      }
    } finally {
      this.#step = outer;
      this.#next = index + 1;
    }
    return step.answer?.value as T;
  }

  /** A step whose answer the caller keeps in its notes, and so does not ask for again. */
  notedStep<T>(question: string, compute: () => T): T {
    const answer = this.step(question, compute);
    if (this.#perSlice < this.#total) this.#step.steps.length = --this.#next;
    return answer;
  }

  /** A step that could only improve on an answer in hand. Once most of the budget is spent, it gives up with nothing. */
  optionalStep<T>(question: string, compute: () => T): T | undefined {
    return this.step(question, () => {
      const outer = this.#limit;
      const share = Math.max(this.#spent / this.#total + LATE_SHARE, OPTIONAL_SHARE);
      const { limit } = this.notes(() => ({ limit: Math.min(Math.min(share, MAX_LATE_SHARE) * this.#total, outer) }));
      this.#limit = limit;
      try {
        return this.#spent > limit ? undefined : compute();
      } catch (error) {
        if (error instanceof OutOfWork && this.#spent > this.#limit) return undefined;
        throw error;
      } finally {
        this.#limit = outer;
      }
    });
  }

  /** Call when an answer is in hand that has only to be verified. The decision then gets half as much work again. */
  extend(): void {
    this.#limit = 1.5 * this.#total;
  }

  /** What the present step keeps from one slice to the next, if it is too long for one. */
  notes<T>(create: () => T): T {
    if (this.#perSlice >= this.#total) return create();
    this.#step.notes ??= create();
    return this.#step.notes as T;
  }

  /** Says that the present step's notes have got further. */
  progressed(): void {
    if (this.#sliceEnd < Infinity) return;
    // Where getting back to the place took long, the slice is longer, so that most of the work is not repetition.
    const repeated = this.isResumed ? this.#spent - this.#sliceStart : 0;
    this.#sliceEnd = this.#spent + Math.min(Math.max(this.#perSlice, repeated), MAX_STRETCH * this.#perSlice);
  }
}

import type { Decision } from '../admission/index.ts';

/** Refusals may follow each other without a pause for this long. */
const REFUSALS_MS = 50;
const MAX_PAUSE_MS = 20;
/** About what it takes to write an admission and start its job. */
const WRITE_PAUSE_MS = 15;

/**
 * When the next slice of a scheduling pass runs. A job's start takes a dozen turns of the event loop, and each would
 * wait for a slice. So while the scheduler admits nobody, it leaves half of the time to everything else.
 */
export class Pace {
  #decisions = 0;
  #admissions = 0;
  #sinceAdmissionMs = 0;
  #isSlowed = false;

  /** Whether the present slice is to end now, so that an admission is written before a long search goes on. */
  get endsSlice(): boolean {
    return this.#isSlowed && this.#admissions > 0;
  }

  decided({ kind }: Decision): void {
    this.#decisions++;
    if (kind === 'admitted') this.#admissions++;
  }

  /** Call at the end of each slice. Returns how many milliseconds to wait before the next, if there is more to decide. */
  pauseAfter(sliceMs: number, isDone: boolean): number {
    const isCutShort = this.endsSlice;
    this.#sinceAdmissionMs = isDone || this.#admissions > 0 ? 0 : this.#sinceAdmissionMs + sliceMs;
    this.#isSlowed = !isDone && (this.#decisions === 0 || this.#sinceAdmissionMs > REFUSALS_MS);
    this.#decisions = 0;
    this.#admissions = 0;
    if (isCutShort) return WRITE_PAUSE_MS;
    return this.#isSlowed ? Math.min(sliceMs, MAX_PAUSE_MS) : 0;
  }
}

import { pause } from '../../kube/pacing.ts';

const SLICE_MS = 2;
const GAP_MS = 6;
/** About what it takes to write an admission and start its job. */
const BUSY_GAP_MS = 50;
/** Of one CPU, over a piece of work and the rest that follows it. */
const SHARE = 0.1;

/** Runs work that nothing waits for, in short slices, and only while there is nothing else to do. */
export class SpareTime {
  /** How long the last piece of work has had the event loop. */
  spentMs = 0;
  readonly #isIdle: () => boolean;
  readonly #signal: AbortSignal;
  #beganAt = 0;
  #isInterrupted = false;

  constructor(isIdle: () => boolean, signal: AbortSignal) {
    this.#isIdle = isIdle;
    this.#signal = signal;
  }

  /** Call when something urgent has begun that takes several turns of the event loop. */
  interrupt(): void {
    this.#isInterrupted = true;
  }

  /** The work yields to offer a pause. It is dropped if the signal is aborted, and then there is no result. */
  async run<T>(work: Iterator<unknown, T>): Promise<T | undefined> {
    this.spentMs = 0;
    this.#beganAt = performance.now();
    while (!this.#signal.aborted) {
      const isIdle = this.#isIdle();
      const step = isIdle ? this.#slice(work) : undefined;
      if (step?.done) return step.value;
      await pause(isIdle ? GAP_MS : BUSY_GAP_MS, this.#signal);
      if (this.#isInterrupted) await pause(BUSY_GAP_MS, this.#signal);
      this.#isInterrupted = false;
    }
    return undefined;
  }

  /** Waits until the last piece of work has had no more than its share. */
  rest(): Promise<void> {
    return pause(Math.max(0, this.#beganAt + this.spentMs / SHARE - performance.now()), this.#signal);
  }

  #slice<T>(work: Iterator<unknown, T>): IteratorResult<unknown, T> {
    const began = performance.now();
    try {
      for (;;) {
        const step = work.next();
        if (step.done || performance.now() >= began + SLICE_MS) return step;
      }
    } finally {
      this.spentMs += performance.now() - began;
    }
  }
}

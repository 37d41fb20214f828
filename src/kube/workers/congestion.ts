/** A write that takes up to this many times the quickest, plus a margin, has not queued. */
const NORMAL_FACTOR = 3;
const NORMAL_MARGIN_MS = 15;
const PAUSE_PER_QUEUED_MS = 8;
const MAX_PAUSE_MS = 1000;
/** The quickest write is forgotten at this rate, in case the API server has become slower for good. */
const FORGETTING = 1.01;

/** Tells from how long writes take whether the API server is saturated, whoever is saturating it. */
export class Congestion {
  #quickest = Number.POSITIVE_INFINITY;

  /** Notes a write, and returns how long writes that can wait should now stay away. */
  pauseAfter(tookMs: number, isBackground: boolean): number {
    this.#quickest = Math.min(tookMs, this.#quickest * (isBackground ? FORGETTING : 1));
    const queuedMs = tookMs - NORMAL_FACTOR * this.#quickest - NORMAL_MARGIN_MS;
    return Math.min(Math.max(0, queuedMs) * PAUSE_PER_QUEUED_MS, MAX_PAUSE_MS);
  }
}

import type { Decision } from '../admission/index.ts';

/** How long decisions may keep the event loop from leases and webhooks. */
const SLICE_MS = 10;
/** Raising and lowering many claims takes a while, so a slice lasts some times as long as its start did. */
const START_FACTOR = 4;
const MAX_SLICE_MS = 40;

/** Runs a scheduling pass for one slice of time. Returns whether the pass came to its end. */
export function runSlice(
  pass: Iterable<Decision | undefined>,
  onDecision: (decision: Decision, costMs: number) => void,
): boolean {
  let last = performance.now();
  let end: number | undefined;
  for (const decision of pass) {
    const now = performance.now();
    end ??= now + Math.min(Math.max(SLICE_MS, START_FACTOR * (now - last)), MAX_SLICE_MS);
    if (decision) onDecision(decision, now - last);
    if (now >= end) return false;
    last = now;
  }
  return true;
}

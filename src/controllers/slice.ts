import type { Decision } from '../admission/index.ts';

/** How long decisions may keep the event loop from watches, writes and the lease. The step under way is finished. */
const SLICE_MS = 5;

/** Runs a scheduling pass for one slice of time. Returns whether the pass came to its end. */
export function runSlice(
  pass: Iterable<Decision | undefined>,
  onDecision: (decision: Decision, costMs: number) => void,
  endsEarly = (): boolean => false,
): boolean {
  let last = performance.now();
  // The first step only takes up what has happened since the last slice.
  let end: number | undefined;
  for (const decision of pass) {
    const now = performance.now();
    end ??= now + SLICE_MS;
    if (decision) onDecision(decision, now - last);
    if (now >= end || endsEarly()) return false;
    last = now;
  }
  return true;
}

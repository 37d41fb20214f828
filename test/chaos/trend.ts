export interface Trend {
  early: number;
  late: number;
  isFlat: boolean;
}

/**
 * Compares the lowest sample of the second quarter with that of the last; the first quarter is warm-up.
 * Garbage only ever adds to a sample, so a leak is what lifts the lower envelope.
 */
export function trendOf(samples: number[], allowance: number): Trend {
  const quarter = Math.floor(samples.length / 4);
  if (quarter < 2) throw new RangeError(`${samples.length} samples are too few to show a trend`);
  const early = Math.min(...samples.slice(quarter, 2 * quarter));
  const late = Math.min(...samples.slice(-quarter));
  return { early, late, isFlat: late <= early * (1 + allowance) };
}

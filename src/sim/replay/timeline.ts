/** A replay over time, in a fixed number of points however many jobs it has. */
import type { JobRecord } from './job-record.ts';
import { type Interval, StepFunction } from './step-function.ts';
import { type Measure, sizeOf, waitsOf, within } from './usage.ts';

/** The mean over each of some equal parts of the span. */
export interface Timeline {
  /** By whole gangs. */
  readonly inUse: readonly number[];
  readonly waiting: readonly number[];
}

export function timelineOf(records: readonly JobRecord[], measure: Measure, span: Interval, points: number): Timeline {
  const width = (span.to - span.from) / points;
  const means = (steps: StepFunction): number[] =>
    Array.from({ length: width > 0 ? points : 0 }, (_, index) => {
      const from = span.from + index * width;
      return Math.max(0, steps.integral({ from, to: from + width }) / width);
    });
  const runs = records.flatMap((record) =>
    record.runs.filter((run) => run.isWhole).map((run) => ({ ...within(span, run), amount: sizeOf(record, measure) })),
  );
  const waits = records.flatMap((record) => waitsOf(record, span).map((wait) => ({ ...wait, amount: 1 })));
  return { inUse: means(new StepFunction(runs)), waiting: means(new StepFunction(waits)) };
}

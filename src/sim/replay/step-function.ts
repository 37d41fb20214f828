/** A quantity that changes only at certain times, such as the GPUs in use. */

export interface Interval {
  readonly from: number;
  readonly to: number;
}

export class StepFunction {
  readonly #times: number[] = [];
  /** From each of those times until the next. */
  readonly #values: number[] = [];
  /** Up to each of those times. */
  readonly #areas: number[] = [];

  /** At each time, the sum of the amounts whose intervals cover it, and at most `most`. */
  constructor(parts: Iterable<Interval & { readonly amount: number }>, most = Infinity) {
    const changes = new Map<number, number>();
    for (const { from, to, amount } of parts) {
      if (to <= from) continue;
      changes.set(from, (changes.get(from) ?? 0) + amount);
      changes.set(to, (changes.get(to) ?? 0) - amount);
    }
    let sum = 0;
    for (const time of Float64Array.from(changes.keys()).sort()) {
      this.#areas.push(this.#areaUpTo(time, this.#times.length - 1));
      sum += changes.get(time) ?? 0;
      this.#times.push(time);
      this.#values.push(Math.min(most, sum));
    }
  }

  integral({ from, to }: Interval): number {
    return this.#areaUpTo(to, this.#stepAt(to)) - this.#areaUpTo(from, this.#stepAt(from));
  }

  #areaUpTo(time: number, step: number): number {
    return (this.#areas[step] ?? 0) + (this.#values[step] ?? 0) * (time - (this.#times[step] ?? time));
  }

  /** -1 before the first. */
  #stepAt(time: number): number {
    let [low, high] = [0, this.#times.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#times[middle] as number) <= time) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }
}

/** The same times, with none covered twice. */
export function union(intervals: readonly Interval[]): Interval[] {
  const merged: { from: number; to: number }[] = [];
  for (const { from, to } of intervals.toSorted((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else merged.push({ from, to });
  }
  return merged;
}

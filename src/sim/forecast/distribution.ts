/** The run times that a job may have: those of finished jobs, weighted, and a long tail for all that they do not show. */

export interface WeightedTime {
  readonly ms: number;
  readonly weight: number;
}

export class Distribution {
  /** Ascending. */
  readonly #times: readonly number[];
  /** By index into the times, the weight of that one and all longer ones. The last entry is 0. */
  readonly #weightFrom: number[];
  readonly #tailWeight: number;
  readonly #median: number;

  /** `tailShare` is the chance that the job is like none of the samples. There must be a sample. */
  constructor(samples: readonly WeightedTime[], tailShare: number) {
    const sorted = samples.toSorted((a, b) => a.ms - b.ms);
    const weightFrom = [0];
    for (const { weight } of sorted.toReversed()) weightFrom.push((weightFrom.at(-1) as number) + weight);
    const total = weightFrom.at(-1) as number;
    this.#times = sorted.map(({ ms }) => ms);
    this.#weightFrom = weightFrom.reverse();
    this.#tailWeight = (total * tailShare) / (1 - tailShare);
    this.#median = this.#times[this.#weightFrom.findLastIndex((weight) => weight > total / 2)] as number;
  }

  /** The run time that this share, below 1, of the jobs which reach this age do not exceed. */
  quantile(share: number, age: number): number {
    const times = this.#times;
    const from = (index: number): number => this.#weightFrom[index] as number;
    const longer = (1 - share) * (from(this.#firstWhere((ms) => ms > age)) + this.#tailBeyond(age));
    const index = this.#firstWhere((ms, at) => ms > age && from(at + 1) + this.#tailBeyond(ms) <= longer);
    const ofTail = longer - from(index);
    const inTail = ofTail > 0 ? this.#median * (this.#tailWeight / ofTail - 1) : Infinity;
    return Math.max(age, Math.min(times[index] ?? Infinity, inTail));
  }

  /** The tail is log-logistic: a job that has outlived all samples is as likely as not to run as long again. */
  #tailBeyond(ms: number): number {
    return this.#tailWeight / (1 + ms / this.#median);
  }

  /** By bisection. The number of times, if it holds for none. */
  #firstWhere(holds: (ms: number, index: number) => boolean): number {
    let [low, high] = [0, this.#times.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (holds(this.#times[middle] as number, middle)) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}

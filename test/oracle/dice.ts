import { hash } from 'node:crypto';

/** Random choices that depend on the seed alone. */
export class Dice {
  readonly #seed: string;
  #rolls = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  /** Both bounds are included. */
  between(low: number, high: number): number {
    return low + (hash('sha256', `${this.#seed}/${this.#rolls++}`, 'buffer').readUInt32BE() % (high - low + 1));
  }

  chance(percent: number): boolean {
    return this.between(1, 100) <= percent;
  }

  pick<T>(...choices: T[]): T {
    return choices[this.between(0, choices.length - 1)] as T;
  }

  maybe<T>(percent: number, make: () => T): T | undefined {
    return this.chance(percent) ? make() : undefined;
  }

  several<T>(low: number, high: number, make: (index: number) => T): T[] {
    return Array.from({ length: this.between(low, high) }, (_, index) => make(index));
  }

  /** Up to `most` different choices, and at least one. */
  some<T>(choices: readonly T[], most = 2): T[] {
    return [...new Set(this.several(1, most, () => this.pick(...choices)))];
  }
}

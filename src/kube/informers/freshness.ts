/** Whether a cache shows the cluster as it is. Times are on the monotonic clock. */
export class Freshness {
  /** Something has gone wrong since a list or a watch last ran to its end. */
  #isInDoubt = false;
  #staleSince: number | undefined;
  #failedAt = 0;
  readonly #handlers: (() => void)[] = [];

  get isInDoubt(): boolean {
    return this.#isInDoubt;
  }

  get isStale(): boolean {
    return this.#staleSince !== undefined;
  }

  get staleForMs(): number {
    return this.#staleSince === undefined ? 0 : performance.now() - this.#staleSince;
  }

  /** As `staleForMs`, but only up to the latest failure: a long list that is under way does not count. */
  get failingForMs(): number {
    return this.#staleSince === undefined ? 0 : this.#failedAt - this.#staleSince;
  }

  /** `handler` runs when `isStale` has changed. */
  onChange(handler: () => void): void {
    this.#handlers.push(handler);
  }

  /** A sound watch that was cut is resumed at once, which delays its events no more than load does. */
  cut(): void {
    if (this.#isInDoubt) this.failed();
    this.#isInDoubt = true;
  }

  failed(): void {
    this.#isInDoubt = true;
    this.#failedAt = performance.now();
    if (this.isStale) return;
    this.#staleSince = this.#failedAt;
    for (const handler of this.#handlers) handler();
  }

  confirmed(): void {
    const wasStale = this.isStale;
    this.#isInDoubt = false;
    this.#staleSince = undefined;
    if (wasStale) for (const handler of this.#handlers) handler();
  }
}

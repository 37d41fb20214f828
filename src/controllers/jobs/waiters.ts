/** Which keys wait for what, so that a change wakes only those that it could cure. */
export class Waiters {
  readonly #byAwaited = new Map<string | undefined, Set<string>>();
  readonly #byKey = new Map<string, (string | undefined)[]>();

  add(key: string, awaited: string | undefined): void {
    this.#byAwaited.set(awaited, (this.#byAwaited.get(awaited) ?? new Set<string>()).add(key));
    this.#byKey.set(key, [...(this.#byKey.get(key) ?? []), awaited]);
  }

  delete(key: string): void {
    for (const awaited of this.#byKey.get(key) ?? []) {
      const keys = this.#byAwaited.get(awaited);
      if (keys?.delete(key) && keys.size === 0) this.#byAwaited.delete(awaited);
    }
    this.#byKey.delete(key);
  }

  of(awaited: string | undefined): string[] {
    return [...(this.#byAwaited.get(awaited) ?? [])];
  }
}

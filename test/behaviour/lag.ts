import type { FaultProxy, OpenWatch } from '../chaos/proxy.ts';
import { eventually } from '../harness/index.ts';

/** A watch's path and selectors, which the one that replaces it has too. */
function subjectOf({ path }: OpenWatch): string {
  const { pathname, searchParams } = new URL(path, 'http://proxy');
  return [pathname, searchParams.get('labelSelector'), searchParams.get('fieldSelector')].join(' ');
}

/** Keeps news from Berth. It comes late and in one piece, or merged: the watch expires, and Berth lists the outcome. */
export class Lag {
  readonly #proxy: FaultProxy;
  readonly #plurals: Map<string, string>;
  readonly #releases: (() => void)[] = [];
  readonly #subjects = new Set<string>();

  /** `plurals` has the resource name of each kind. */
  constructor(proxy: FaultProxy, plurals: Map<string, string>) {
    this.#proxy = proxy;
    this.#plurals = plurals;
  }

  /** Returns whether there was a watch to hold. */
  hold(kind: string, how: 'late' | 'merged'): boolean {
    const plural = this.#plurals.get(kind);
    const watches = [...this.#proxy.watches].filter(({ path, isFlowing }) => isFlowing && path.includes(`/${plural}?`));
    for (const watch of watches) {
      const { promise, resolve } = Promise.withResolvers<void>();
      watch.stallUntil(promise);
      this.#subjects.add(subjectOf(watch));
      this.#releases.push(() => {
        if (how === 'merged') watch.expire();
        resolve();
      });
    }
    return watches.length > 0;
  }

  release(): void {
    for (const release of this.#releases.splice(0)) release();
  }

  /** Waits until Berth watches again all that was held. */
  async clear(timeout: number): Promise<void> {
    this.release();
    const flowing = (): string[] => [...this.#proxy.watches].filter(({ isFlowing }) => isFlowing).map(subjectOf);
    await eventually(() => this.#subjects.isSubsetOf(new Set(flowing())), { timeout, what: 'Berth to watch again' });
    this.#subjects.clear();
  }
}

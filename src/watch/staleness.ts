import type { Cache } from '../kube/informers/informer.ts';

type Watched = Pick<Cache, 'resource' | 'freshness'>;

/** Which caches are stale, because their watch is lost. No admission or time-out is decided on a stale cache. */
export class Staleness {
  #resources: readonly string[] = [];
  readonly #handlers: (() => void)[] = [];

  /** `essential` are those of `all` that admissions rest on. */
  constructor(all: readonly Watched[], essential: readonly Watched[]) {
    const update = (): void => {
      this.#resources = pluralsOf(essential.filter(({ freshness }) => freshness.isStale));
      for (const handler of this.#handlers) handler();
    };
    for (const { freshness } of all) freshness.onChange(update);
  }

  /** The resources that admissions rest on, and whose cache is stale. */
  get resources(): readonly string[] {
    return this.#resources;
  }

  get pausesAdmissions(): boolean {
    return this.#resources.length > 0;
  }

  /** Why nothing is admitted, while that is so. */
  get message(): string {
    return `Berth admits nothing until it can watch ${this.#resources.join(', ')} again`;
  }

  /** `handler` runs when any cache, essential or not, has turned stale or has recovered. */
  onChange(handler: () => void): void {
    this.#handlers.push(handler);
  }

  /** Returns a function that sets a key aside. At the next change `retry` is given those keys, once. */
  retryOnChange(retry: (keys: ReadonlySet<string>) => void): (key: string) => void {
    let keys = new Set<string>();
    this.onChange(() => {
      const due = keys;
      keys = new Set();
      if (due.size > 0) retry(due);
    });
    return (key) => void keys.add(key);
  }
}

export function pluralsOf(caches: readonly Watched[]): string[] {
  return [...new Set(caches.map(({ resource }) => resource.plural))];
}

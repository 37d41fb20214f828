/** The health of this replica's own work. Followers have caches and a reconciler too, behind the webhooks. */
import { Gauge, type Registry } from 'prom-client';
import type { Cache } from '../kube/informers/informer.ts';
import type { Failing } from '../kube/workers/work-queue.ts';

export interface VitalSource {
  readonly caches: readonly Cache[];
  failing(): Failing[];
}

export class Vitals {
  readonly #sources = new Set<VitalSource>();

  constructor(registry: Registry) {
    const failing = (): Failing[] => [...this.#sources].flatMap((source) => source.failing());
    const caches = (): Cache[] => [...this.#sources].flatMap((source) => source.caches);
    highest(registry, 'berth_cache_stale_seconds', 'How long the watch of a resource has been lost.', 'resource', () =>
      caches().map(({ resource, freshness }) => [resource.plural, freshness.staleForMs / 1000]),
    );
    highest(
      registry,
      'berth_reconcile_failing_seconds',
      'The longest that one object has failed every reconcile.',
      'reconciler',
      () => failing().map(({ reconciler, forMs }) => [reconciler, forMs / 1000]),
    );
  }

  /** Its series last until the returned function is called. */
  follow(source: VitalSource): () => void {
    this.#sources.add(source);
    return () => void this.#sources.delete(source);
  }
}

/** A gauge of one label. Of the readings with the same label, it shows the highest. */
function highest(registry: Registry, name: string, help: string, label: string, read: () => [string, number][]): void {
  new Gauge({
    name,
    help,
    labelNames: [label],
    registers: [registry],
    collect(): void {
      this.reset();
      for (const [text, value] of read().sort(([, a], [, b]) => a - b)) this.set({ [label]: text }, value);
    },
  });
}

import type { Logger } from 'pino';
import type { Configuration } from '../api/configuration/index.ts';
import type { KubeClient } from '../kube/client.ts';
import type { WatchHealth } from '../kube/election/lease.ts';
import { messageOf } from '../kube/errors.ts';
import { Caches } from './caches.ts';
import { pluralsOf } from './staleness.ts';

/** Tells the election what this replica cannot watch while it leads, and whether it could watch it all if it led. */
export class CacheHealth implements WatchHealth {
  /** Those of the present term. */
  caches: Caches | undefined;
  readonly #client: KubeClient;
  readonly #config: Configuration;
  readonly #log: Logger;

  constructor(client: KubeClient, config: Configuration, log: Logger) {
    this.#client = client;
    this.#config = config;
    this.#log = log;
  }

  /** A watch may fail for as long as a leader may be silent, so a hand-over is no hastier than any other. */
  failingWatches(): string[] {
    const { leaseDuration } = this.#config.leaderElection;
    return pluralsOf(this.caches?.all.filter(({ freshness }) => freshness.failingForMs >= leaseDuration) ?? []);
  }

  async canWatch(signal: AbortSignal): Promise<boolean> {
    const { all } = new Caches(this.#client, this.#config, this.#log);
    try {
      await Promise.all(all.map((cache) => cache.tryOut(signal)));
      return true;
    } catch (error) {
      this.#log.warn({ error: messageOf(error) }, 'the leader cannot watch the cluster, and nor can this replica');
      return false;
    }
  }
}

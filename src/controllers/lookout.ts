import type { Logger } from 'pino';
import type { Configuration } from '../api/configuration/index.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Eyesight } from '../kube/election/lease.ts';
import { messageOf } from '../kube/errors.ts';
import { Caches, pluralsOf } from '../watch/caches.ts';

/** Tells the election what this replica cannot watch while it leads, and whether it could watch it all if it led. */
export class Lookout implements Eyesight {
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
  blindTo(): string[] {
    const { leaseDuration } = this.#config.leaderElection;
    return pluralsOf(this.caches?.all.filter(({ freshness }) => freshness.failingForMs >= leaseDuration) ?? []);
  }

  async canSee(signal: AbortSignal): Promise<boolean> {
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

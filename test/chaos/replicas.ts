import { setTimeout as sleep } from 'node:timers/promises';
import { BERTH_NAMESPACE, type Berth, type Cluster, eventually, startBerth, until } from '../harness/index.ts';

const leaderElection = { leaseDuration: '4s', renewDeadline: '3s', retryPeriod: '500ms', resourceName: 'chaos' };

/** Two replicas of Berth, kept running as a Deployment would keep them. */
export class Replicas {
  /** The last words of each replica that ended by itself after it had been ready. */
  readonly crashes: string[] = [];
  readonly #cluster: Cluster;
  /** Where each replica's present life begins in its output. */
  readonly #lives = new Map<Berth, number>();

  readonly #ended = new Set<Berth>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get output(): string[] {
    return [...this.#lives.keys()].flatMap(({ output }) => output);
  }

  async start(kubeconfig: string, signal: AbortSignal): Promise<void> {
    while (this.#lives.size < 2) {
      const berth = await startBerth(this.#cluster, { kubeconfig, config: { leaderElection } });
      this.#lives.set(berth, 0);
      void this.#supervise(berth, signal);
    }
  }

  async endLeader(how: 'kill' | 'stop'): Promise<void> {
    const { berth } = await this.#leader();
    this.#ended.add(berth);
    await berth[how]();
  }

  /** The old leader thaws only once the other has taken its lease. */
  async freezeLeader(lingerMs: number): Promise<void> {
    const { berth, identity } = await this.#leader();
    berth.signal('SIGSTOP');
    try {
      await eventually(async () => (await this.#holder()) !== identity, { timeout: 90_000, what: 'a fail-over' });
      await sleep(lingerMs);
    } finally {
      berth.signal('SIGCONT');
    }
  }

  async #supervise(berth: Berth, signal: AbortSignal): Promise<void> {
    for (;;) {
      const code = await berth.exited;
      await sleep(300);
      if (signal.aborted) return;
      const isOrderly = this.#ended.delete(berth) && !code;
      if (!isOrderly && this.#hasSaid(berth, '"msg":"ready"')) this.crashes.push(berth.output.slice(-5).join('\n'));
      this.#lives.set(berth, berth.output.length);
      await berth.restart({ waitReady: false });
    }
  }

  #leader(): Promise<{ berth: Berth; identity: string }> {
    const find = async (): Promise<{ berth: Berth; identity: string } | undefined> => {
      const identity = await this.#holder();
      const berth = this.#lives.keys().find((it) => it.running && this.#hasSaid(it, `"identity":"${identity}"`));
      return berth && { berth, identity };
    };
    return until(find, { timeout: 90_000, what: 'a leader' });
  }

  async #holder(): Promise<string> {
    return (await this.#cluster.api.get('Lease', leaderElection.resourceName, BERTH_NAMESPACE)).spec.holderIdentity;
  }

  #hasSaid(berth: Berth, text: string): boolean {
    return berth.output.slice(this.#lives.get(berth)).some((line) => line.includes(text));
  }
}

/** How a Berth controller fares: its event loop, its lease and its CPU. */
import { setTimeout as sleep } from 'node:timers/promises';
import { samplesOf } from '../harness/exposition.ts';
import { Api, BERTH_NAMESPACE, type Json } from '../harness/index.ts';
import { cpuSeconds } from './profile.ts';
import type { Rig } from './rig.ts';

const SCRAPE_MS = 10_000;
const CPU_SAMPLE_MS = 3000;

export class Vitals {
  readonly #rig: Rig;
  /** When the lease ends unless it is renewed. */
  #expiresAt = Infinity;
  #expiries = 0;
  #logged = 0;

  constructor(rig: Rig) {
    this.#rig = rig;
  }

  async start(): Promise<void> {
    const see = (type: string, { spec }: Json): void => {
      if (type !== 'DELETED') this.#checkLease();
      this.#expiresAt = type === 'DELETED' ? Infinity : performance.now() + spec.leaseDurationSeconds * 1000;
    };
    await this.#rig.api.watch('Lease', see, { namespace: BERTH_NAMESPACE });
  }

  /**
   * The longest time in milliseconds between two runs of a 10 ms timer since the last call, from the controller's own
   * metrics, which a scrape resets. Infinity if it does not answer.
   */
  async longestStall(): Promise<number> {
    const { cluster, controller } = this.#rig;
    // The controller is our own child on loopback, and its certificate is self-signed.
    const endpoint = { server: controller.metricsOrigin, 'insecure-skip-tls-verify': true };
    const client = new Api({ cluster: endpoint, user: { token: await cluster.adminToken() } });
    const text = await Promise.race([client.request('GET', '/metrics'), sleep(SCRAPE_MS, '', { ref: false })]).finally(
      () => client.close(),
    );
    if (!text) return Infinity;
    return (
      (samplesOf(text).find(({ name }) => name === 'nodejs_eventloop_lag_max_seconds')?.value ?? Number.NaN) * 1000
    );
  }

  /** Since the last call. A controller that is stuck logs nothing, so the Lease is watched too. */
  leasesLost(): number {
    this.#checkLease();
    const logged = this.#rig.controller.log().filter(({ msg }) => msg.startsWith('lost the lease')).length;
    const lost = Math.max(this.#expiries, logged - this.#logged);
    [this.#expiries, this.#logged] = [0, logged];
    return lost;
  }

  /** What it uses over the next few seconds, in percent of a core. */
  async cpuPercent(): Promise<number> {
    const pid = this.#rig.controller.pid ?? Number.NaN;
    const [before, start] = [cpuSeconds(pid), performance.now()];
    await sleep(CPU_SAMPLE_MS);
    return ((cpuSeconds(pid) - before) * 100_000) / (performance.now() - start);
  }

  #checkLease(): void {
    if (performance.now() < this.#expiresAt) return;
    this.#expiries++;
    this.#expiresAt = Infinity;
  }
}

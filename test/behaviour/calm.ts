import { setTimeout as sleep } from 'node:timers/promises';
import { job, podsOf, until } from '../harness/index.ts';
import type { Lag } from './lag.ts';
import type { Violation } from './observer.ts';
import { type Unrest, unrestOf } from './rest.ts';
import { PROBE } from './site.ts';
import type { Users } from './users.ts';
import { isRunning, type World } from './world.ts';

/** Brings the cluster to rest between bursts. */
export class Calm {
  /** What stayed amiss. */
  readonly violations: Violation[] = [];
  readonly #users: Users;
  readonly #lag: Lag;
  readonly #patienceMs: number;
  #probes = 0;

  constructor(users: Users, lag: Lag, patienceMs: number) {
    this.#users = users;
    this.#lag = lag;
    this.#patienceMs = patienceMs;
  }

  /**
   * Waits until nothing is amiss, `more` included, and nothing changes while a probe passes through Berth. A job that
   * stays amiss is reported and deleted, so that the run can go on.
   */
  async reach(more: (world: World) => Unrest[] = () => []): Promise<void> {
    const users = this.#users;
    const isNew = ({ detail }: Unrest): boolean => !this.violations.some((known) => known.detail === detail);
    await this.#lag.clear(this.#patienceMs);
    let since = new Map<string, number>();
    for (const began = Date.now(); ; await sleep(150)) {
      await users.tendGroups();
      const { revision, world } = users;
      const unrest = [...unrestOf(world, users.unlucky), ...more(world)].filter(isNew);
      if (unrest.length === 0) await this.#probe();
      if (unrest.length === 0 && users.revision === revision) return void users.acts.push({ revision, action: 'rest' });
      const now = Date.now();
      since = new Map(unrest.map(({ detail }) => [detail, since.get(detail) ?? now]));
      for (const stuck of unrest.filter(({ detail }) => now - (since.get(detail) ?? now) > this.#patienceMs)) {
        this.violations.push({ ...stuck, revision });
        for (const each of stuck.jobs.flatMap((id) => users.submissions.get(id) ?? [])) await users.delete(each);
      }
      if (now - began > 4 * this.#patienceMs)
        throw new Error(`the cluster does not come to rest: ${unrest.map(({ detail }) => detail).join('; ')}`);
    }
  }

  /** A watch is in order, so once a new Job runs, Berth has seen all that came before it. */
  async #probe(): Promise<void> {
    const { cluster } = this.#users;
    const name = `${PROBE}-${++this.#probes}`;
    const probe = await cluster.api.create(job({ name, namespace: PROBE, queue: PROBE, cpu: '100m' }));
    const options = { timeout: this.#patienceMs, what: 'a Job of another queue to start' };
    await until(async () => (await podsOf(cluster, probe)).some(isRunning), options);
    await cluster.api.delete(probe);
  }
}

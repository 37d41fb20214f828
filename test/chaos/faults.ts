import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, eventually, until } from '../harness/index.ts';
import { Dice } from '../oracle/dice.ts';
import type { FaultProxy } from './proxy.ts';
import type { Replicas } from './replicas.ts';

const PROCESS_FAULTS = ['kill', 'freeze', 'api-restart', 'stop', 'kill', 'freeze', 'stop'] as const;
const LINK_FAULTS = ['cut-watch', 'stalled-watch', '410', '409', '429', '500', 'dropped-reply', 'late-write'] as const;
export const FAULT_KINDS = [...new Set([...PROCESS_FAULTS, ...LINK_FAULTS])];
export type Fault = (typeof FAULT_KINDS)[number];

const FAULTS_PER_PROCESS_FAULT = 25;
/** Even a short run has one of each kind, and has them soon. */
const FIRST_ROUND = new Set(PROCESS_FAULTS).size;
const MAX_ARMED = 4;
/** Longer than Berth waits for a silent watch, so it has to notice by itself. */
const ENDLESS_STALL_MS = 60_000;
const BUSY = [/\/workloads\b/, /\/jobs\b/, /\/pods\b/];

/** The seed fixes the order, aim and spacing of the faults. What they meet depends on timing. */
export class Faults {
  /** Only those that hit a request, a stream or a process. */
  readonly hits = Object.fromEntries(FAULT_KINDS.map((kind) => [kind, 0])) as Record<Fault, number>;
  readonly #cluster: Cluster;
  readonly #proxy: FaultProxy;
  readonly #replicas: Replicas;

  constructor(cluster: Cluster, proxy: FaultProxy, replicas: Replicas) {
    this.#cluster = cluster;
    this.#proxy = proxy;
    this.#replicas = replicas;
  }

  /** Faults of processes and of links go on side by side, so that they overlap. */
  async inflict(seed: number, count: number): Promise<void> {
    const ofProcesses = Math.max(FIRST_ROUND, Math.floor(count / FAULTS_PER_PROCESS_FAULT));
    await Promise.all([
      this.#hitProcesses(new Dice(`${seed}/processes`), ofProcesses),
      this.#hitLinks(new Dice(`${seed}/links`), Math.max(LINK_FAULTS.length, count - ofProcesses)),
    ]);
  }

  async #hitProcesses(dice: Dice, count: number): Promise<void> {
    for (let index = 0; index < count; index++) {
      await sleep(dice.between(2000, index < FIRST_ROUND ? 5000 : 14_000));
      const fault = PROCESS_FAULTS[index % PROCESS_FAULTS.length] as Fault;
      if (fault === 'kill' || fault === 'stop') await this.#replicas.endLeader(fault);
      else if (fault === 'freeze') await this.#replicas.freezeLeader(dice.between(0, 2000));
      else await this.#cluster.restartApiServer();
      this.hits[fault]++;
    }
  }

  async #hitLinks(dice: Dice, count: number): Promise<void> {
    const patience = { timeout: 120_000, what: 'Berth to make a request' };
    let deck: (typeof LINK_FAULTS)[number][] = [];
    for (let index = 0; index < count; index++) {
      if (deck.length === 0) deck = [...LINK_FAULTS];
      const [fault = '500'] = deck.splice(dice.between(0, deck.length - 1), 1);
      await sleep(dice.between(0, 700));
      if (fault === 'cut-watch' || fault === 'stalled-watch' || fault === '410') {
        await this.#hitWatch(dice, fault);
        continue;
      }
      await eventually(() => this.#proxy.armed < MAX_ARMED, patience);
      this.#proxy.arm(fault, dice.pick(...BUSY, ...BUSY, /\/leases\b/, /./), () => this.hits[fault]++);
    }
    await eventually(() => this.#proxy.armed === 0, patience);
    await eventually(() => LINK_FAULTS.reduce((sum, fault) => sum + this.hits[fault], 0) === count, patience);
  }

  async #hitWatch(dice: Dice, fault: 'cut-watch' | 'stalled-watch' | '410'): Promise<void> {
    const [aim, choice] = [dice.pick(...BUSY, /./), dice.between(0, 999)];
    const stallMs = dice.chance(3) ? ENDLESS_STALL_MS : dice.between(500, 5000);
    const watch = await until(
      () => {
        const flowing = [...this.#proxy.watches].filter(({ isFlowing }) => isFlowing);
        return flowing.find(({ path }) => aim.source !== '.' && aim.test(path)) ?? flowing[choice % flowing.length];
      },
      { timeout: 120_000, what: 'an open watch' },
    );
    if (fault === 'cut-watch') watch.cut();
    else if (fault === '410') watch.expire();
    else watch.stall(stallMs);
    this.hits[fault]++;
  }
}

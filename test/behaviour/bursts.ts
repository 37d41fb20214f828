import { setTimeout as sleep } from 'node:timers/promises';
import { Dice } from '../oracle/dice.ts';
import { JOB_ACTIONS, SITE_ACTIONS, turnOf } from './actions.ts';
import type { Lag } from './lag.ts';
import type { Users } from './users.ts';

/** With jobs of 3 CPUs on average, this many ask for a third more than the quota. */
const OPEN_JOBS = 13;
const NEW_JOBS_PER_ROUND = 2;
const STEPS_PER_ROUND = 14;

/** Plays actions in quick succession. The seed fixes the rolls, and which jobs an action suits depends on timing. */
export class Bursts {
  readonly #seed: number;
  readonly #users: Users;
  readonly #lag: Lag;
  #deck: string[] = [];

  constructor(seed: number, users: Users, lag: Lag) {
    this.#seed = seed;
    this.#users = users;
    this.#lag = lag;
  }

  /** Round 0 only fills the queues. */
  async play(round: number): Promise<void> {
    const users = this.#users;
    await this.#makeWay(new Dice(`${this.#seed}/${round}`));
    let focus: string | undefined;
    for (let step = 0; round > 0 && step < STEPS_PER_ROUND; step++) {
      // Each step has dice of its own, so that what one meets does not change the rolls of the next.
      const dice = new Dice(`${this.#seed}/${round}/${step}`);
      if (dice.chance(25)) this.#lag.release();
      focus = await this.#step(dice, dice.chance(40) ? focus : undefined);
      await sleep(dice.pick(0, 0, 0, 20, 100, 300));
      if (dice.chance(25)) await users.later.shift()?.();
    }
    for (const second of users.later.splice(0)) await second();
  }

  /** The jobs that are over are deleted, and then the oldest. New ones take their places. */
  async #makeWay(dice: Dice): Promise<void> {
    const users = this.#users;
    const { world, submissions } = users;
    for (const each of submissions.values()) if (!world.job(each.id)) await users.delete(each);
    for (const each of submissions.values())
      if (submissions.size > OPEN_JOBS - NEW_JOBS_PER_ROUND) await users.delete(each);
    while (submissions.size < OPEN_JOBS) await users.submit(dice);
  }

  /**
   * Actions are dealt like cards, and one that suits no job stays in the deck. The job in `focus` is preferred, so that
   * edits of one job follow each other. Returns the job that was acted on.
   */
  async #step(dice: Dice, focus: string | undefined): Promise<string | undefined> {
    const users = this.#users;
    const turn = { users, world: users.world, dice };
    const open = [...users.submissions.values()].filter(({ id }) => turn.world.job(id));
    const turns = open.map((each) => turnOf(turn, each));
    const suited = (name: string): typeof turns => turns.filter((each) => JOB_ACTIONS[name]?.suits(each));
    const playable = (): string[] => this.#deck.filter((name) => SITE_ACTIONS[name] || suited(name).length > 0);
    if (playable().length === 0) {
      const all = Object.entries({ ...JOB_ACTIONS, ...SITE_ACTIONS });
      this.#deck = all.flatMap(([name, { weight }]) => Array(weight).fill(name));
    }
    const onFocus = playable().filter((each) => suited(each).some(({ job }) => job.id === focus));
    const name = dice.pick(...(onFocus.length > 0 ? onFocus : playable()));
    this.#deck.splice(this.#deck.indexOf(name), 1);
    const choices = suited(name);
    const target =
      choices.length > 0 ? (choices.find(({ job }) => job.id === focus) ?? dice.pick(...choices)) : undefined;
    if (dice.chance(35)) this.#delay(dice, target?.job.kind.kind ?? dice.pick('Node', 'ClusterQueue'));
    await (target ? JOB_ACTIONS[name]?.run(target) : SITE_ACTIONS[name]?.run(turn));
    return target?.job.id;
  }

  #delay(dice: Dice, concerned: string): void {
    const kind = dice.pick(concerned, concerned, 'Workload', 'Pod');
    const how = dice.pick('late', 'merged');
    const { acts, revision } = this.#users;
    if (this.#lag.hold(kind, how)) acts.push({ revision, action: how, detail: `news of every ${kind}` });
  }
}

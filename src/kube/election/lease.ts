import type { Logger } from 'pino';
import type { KubeClient } from '../client.ts';
import { hasStatus, isConflict, isRefusal, messageOf } from '../errors.ts';
import { pause } from '../pacing.ts';
import { type Held, LeaseLock, type LockOptions } from './lease-lock.ts';

/**
 * A leader whose watches keep failing says so on the Lease, and passes it only to a replica whose own watches work.
 * So a fault that all replicas share moves nothing.
 */
export interface WatchHealth {
  /** The resources that this replica, as the leader, has long been unable to watch. */
  failingWatches(): string[];
  /** Whether it could watch all that a leader must. It never rejects. */
  canWatch(signal: AbortSignal): Promise<boolean>;
}

export interface ElectionOptions extends LockOptions {
  client: KubeClient;
  watchHealth?: WatchHealth;
  renewDeadlineMs: number;
  retryPeriodMs: number;
  log: Logger;
  signal: AbortSignal;
}

export interface Term {
  /** Refuses to write once the term is over. */
  client: KubeClient;
  signal: AbortSignal;
  /** What the leader just before this one handed over, if it stopped in good order. */
  handover?: string | undefined;
}

/** It may resolve to a word for the next leader. */
export type Lead = (term: Term) => Promise<string | undefined>;

/**
 * Runs `lead` whenever this process holds the Lease, until `signal` is aborted or `lead` ends of its own accord.
 * `lead` must return once its term is aborted and its writes have settled. A Lease that we are not allowed to use
 * rejects at the first attempt.
 */
export async function runElected(o: ElectionOptions, lead: Lead): Promise<void> {
  if (!(o.retryPeriodMs > 0 && o.retryPeriodMs < o.renewDeadlineMs && o.renewDeadlineMs < o.leaseDurationMs)) {
    throw new RangeError('leader election needs 0 < retryPeriod < renewDeadline < leaseDuration');
  }
  if (!o.identity) throw new RangeError('leader election needs an identity');
  await new Election(o).run(lead);
}

/** The right to write. It ends `renewDeadlineMs` after the last successful renewal was sent, and never resumes. */
class Mandate {
  readonly #lost = new AbortController();
  readonly #durationMs: number;
  #deadline = Number.POSITIVE_INFINITY;
  #timer: NodeJS.Timeout | undefined;

  constructor(durationMs: number, sentAt: number) {
    this.#durationMs = durationMs;
    this.extend(sentAt);
  }

  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** Reads the clock rather than trusting the timer, which a process that was frozen has not yet run. */
  holds(): boolean {
    if (performance.now() >= this.#deadline) this.#expire();
    return !this.signal.aborted;
  }

  extend(sentAt: number): void {
    if (!this.holds()) return;
    this.#deadline = sentAt + this.#durationMs;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#expire(), Math.max(0, this.#deadline - performance.now()));
  }

  end(why: string): void {
    clearTimeout(this.#timer);
    this.#lost.abort(new Error(`no longer the leader: ${why}`));
  }

  #expire(): void {
    this.end('the lease was not renewed in time');
  }
}

class Election {
  readonly #o: ElectionOptions;
  readonly #log: Logger;
  readonly #lock: LeaseLock;
  #attempted = false;
  #mayVolunteerAt = 0;

  constructor(o: ElectionOptions) {
    this.#o = o;
    this.#log = o.log.child({ lease: `${o.namespace}/${o.name}`, identity: o.identity });
    // Half the deadline, so that one hung renewal leaves time for another.
    this.#lock = new LeaseLock(o.client.unthrottled(o.renewDeadlineMs / 2), o);
  }

  async run(lead: Lead): Promise<void> {
    for (let held = await this.#campaign(); held; held = await this.#campaign()) {
      if ((await this.#serve(held, lead)) === 'finished') return;
    }
  }

  /** Resolves to undefined if we were stopped first. */
  async #campaign(): Promise<Held | undefined> {
    const { signal, retryPeriodMs } = this.#o;
    let leader: string | undefined;
    while (!signal.aborted) {
      try {
        const attempt = await this.#lock.acquire();
        if (attempt.kind === 'held') return attempt;
        if (attempt.kind === 'taken' && attempt.seeksSuccessor) void this.#volunteer();
        if (attempt.kind === 'taken' && attempt.holder !== leader) {
          leader = attempt.holder;
          this.#log.info({ leader }, 'waiting for the lease');
        }
      } catch (error) {
        if (!this.#attempted && (isRefusal(error) || hasStatus(error, 401))) throw error;
        this.#log.warn({ error: messageOf(error) }, 'cannot acquire the lease; retrying');
      } finally {
        this.#attempted = true;
      }
      await pause(retryPeriodMs * (1 + Math.random() / 5), signal);
    }
    return undefined;
  }

  async #volunteer(): Promise<void> {
    const { watchHealth, signal, leaseDurationMs } = this.#o;
    if (!watchHealth || performance.now() < this.#mayVolunteerAt) return;
    this.#mayVolunteerAt = Number.POSITIVE_INFINITY;
    const canWatch = await watchHealth.canWatch(signal);
    if (canWatch && !signal.aborted) {
      await this.#lock.volunteer().catch((error) => {
        this.#log[isConflict(error) ? 'debug' : 'warn']({ error: messageOf(error) }, 'cannot offer to take over');
      });
    }
    this.#mayVolunteerAt = performance.now() + (canWatch ? 0 : leaseDurationMs);
  }

  /** Renewals go on until `lead` has returned, so that a slow stop never overlaps the next leader. */
  async #serve({ sentAt, handover }: Held, lead: Lead): Promise<'lost' | 'finished'> {
    const mandate = new Mandate(this.#o.renewDeadlineMs, sentAt);
    const relieved = new AbortController();
    let successor: string | undefined;
    const term = this.#termUnder(mandate, relieved.signal);
    const renewing = this.#renew(mandate, (volunteer) => {
      successor = volunteer;
      relieved.abort(new Error('no longer the leader: another replica takes over'));
    });
    let lost = false;
    let forNext: string | undefined;
    try {
      this.#log.info('became the leader');
      if (!term.signal.aborted) forNext = await lead({ ...term, handover });
    } catch (err) {
      if (!term.signal.aborted) throw err;
      this.#log.debug({ err }, 'the term ended with work under way');
    } finally {
      lost = mandate.signal.aborted && !this.#o.signal.aborted;
      mandate.end('the term is over');
      await renewing;
      if (!lost) await (successor ? this.#giveWay(successor) : this.#release(forNext));
    }
    if (lost) this.#log.warn({ error: messageOf(mandate.signal.reason) }, 'lost the lease; campaigning again');
    return lost || successor ? 'lost' : 'finished';
  }

  #termUnder(mandate: Mandate, relieved: AbortSignal): Term {
    const { client, leaseDurationMs, renewDeadlineMs } = this.#o;
    const signal = AbortSignal.any([mandate.signal, relieved, this.#o.signal]);
    const check = (): void => {
      if (!mandate.holds()) throw mandate.signal.reason;
    };
    return { client: client.fenced({ check, signal, timeoutMs: leaseDurationMs - renewDeadlineMs }), signal };
  }

  async #renew(mandate: Mandate, onVolunteer: (identity: string) => void): Promise<void> {
    await pause(this.#o.retryPeriodMs, mandate.signal);
    while (mandate.holds()) {
      const next = performance.now() + this.#o.retryPeriodMs;
      try {
        const attempt = await this.#lock.acquire(this.#o.watchHealth?.failingWatches());
        if (attempt.kind === 'held') mandate.extend(attempt.sentAt);
        if (attempt.kind === 'held' && attempt.successor) onVolunteer(attempt.successor);
        if (attempt.kind === 'taken') mandate.end(`${JSON.stringify(attempt.holder)} holds the lease`);
      } catch (error) {
        this.#log.warn({ error: messageOf(error) }, 'cannot renew the lease');
      }
      await pause(Math.max(0, next - performance.now()), mandate.signal);
    }
  }

  async #giveWay(successor: string): Promise<void> {
    try {
      await this.#lock.passTo(successor);
      this.#log.warn({ successor }, 'gave the lease to a replica that can watch the cluster');
    } catch (error) {
      this.#log.warn({ error: messageOf(error) }, 'cannot pass the lease on; campaigning again');
    }
  }

  async #release(handover: string | undefined): Promise<void> {
    try {
      await this.#lock.release(handover);
      this.#log.info('released the lease');
    } catch (error) {
      this.#log.warn({ error: messageOf(error) }, 'cannot release the lease; it will expire');
    }
  }
}

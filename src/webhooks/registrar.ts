import PQueue from 'p-queue';
import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, isRefusal, messageOf } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import type { Term } from '../kube/lease.ts';
import { backOff, pause } from '../kube/pacing.ts';
import {
  type Enrolment,
  HOOK_TYPES,
  type HookType,
  REGISTRATION_NAME,
  REGISTRATIONS,
  REVISION,
  type Registration,
  registrationOf,
  replacementOf,
} from './registration.ts';
import type { Standby } from './standby.ts';

/** Bounds the rate of writes if something else keeps editing the registrations. */
const PASS_INTERVAL_MS = 250;
const REFUSED_RETRY_MS = 5000;

export interface RegistrarOptions {
  client: KubeClient;
  /** What should be registered now. */
  enrolment(): Enrolment;
  isStandby: Standby;
  log: Logger;
  signal: AbortSignal;
}

/**
 * Keeps the webhooks registered. Only the leader changes a registration, so replicas that disagree never fight.
 * While Kueue leads, each replica writes its own once, so the one that started last prevails.
 * It replaces rather than applies: an apply would leave a condition or an address that someone else has added.
 */
export class Registrar {
  readonly #o: RegistrarOptions;
  readonly #passes = new PQueue({ concurrency: 1 });
  /** By type, the resourceVersion and the revision that were last known to agree. */
  readonly #settled = new Map<HookType, string>();
  /** By type, the revision that this replica last wrote. */
  readonly #written = new Map<HookType, string | undefined>();
  #term: Term | undefined;
  #refreshing = false;
  #stale = false;

  constructor(o: RegistrarOptions) {
    this.#o = o;
  }

  get leads(): boolean {
    return this.#term?.signal.aborted === false;
  }

  /** Resolves once both registrations exist. */
  async start(): Promise<void> {
    const { client, log, signal } = this.#o;
    await this.#sync();
    const fieldSelector = `metadata.name=${REGISTRATION_NAME}`;
    const informers = HOOK_TYPES.map((type) => new Informer(client, REGISTRATIONS[type], { fieldSelector, log }));
    for (const informer of informers) informer.onChange(() => this.refresh());
    await Promise.all(informers.map((informer) => informer.start(signal)));
  }

  /** Resolves once both registrations are this replica's, and keeps them so for the term. */
  async lead(term: Term): Promise<void> {
    this.#term = term;
    await this.#sync();
  }

  /** Looks again soon. */
  refresh(): void {
    this.#stale = true;
    if (!this.#refreshing) void this.#refresh();
  }

  async #refresh(): Promise<void> {
    const { log, signal } = this.#o;
    this.#refreshing = true;
    while (this.#stale && !signal.aborted) {
      this.#stale = false;
      await this.#sync().catch((error) => {
        log.error({ error: messageOf(error) }, 'the API server refuses the webhook registration');
        this.#stale = true;
        return pause(REFUSED_RETRY_MS, signal);
      });
      await pause(PASS_INTERVAL_MS, signal);
    }
    this.#refreshing = false;
  }

  /** Retries until it works, is refused, or Berth stops. */
  async #sync(): Promise<void> {
    const { log, signal } = this.#o;
    for (let attempt = 1; !signal.aborted; attempt++) {
      try {
        return await this.#passes.add(async () => {
          for (const type of HOOK_TYPES) await this.#settle(type);
        });
      } catch (error) {
        // A 404 or a 409 means that the object changed under us.
        const raced = hasStatus(error, 404, 409);
        if (!raced && isRefusal(error)) throw error;
        log[raced ? 'debug' : 'warn']({ error: messageOf(error) }, 'cannot register the webhooks; retrying');
        await pause(backOff(attempt, 50, 3000), signal);
      }
    }
  }

  async #settle(type: HookType): Promise<void> {
    const { client, log } = this.#o;
    const resource = REGISTRATIONS[type];
    const live = await client.get(resource, { name: REGISTRATION_NAME });
    const wanted = registrationOf(type, this.#o.enrolment());
    const revision = wanted.metadata.annotations?.[REVISION];
    const stateOf = ({ metadata }: Registration): string => `${metadata.resourceVersion}/${revision}`;
    if (live && this.#settled.get(type) === stateOf(live)) return;
    if (live && !this.leads && (this.#written.get(type) === revision || !(await this.#o.isStandby()))) return;

    const writer = (this.leads && this.#term?.client) || client;
    const written = await (live
      ? writer.update(resource, replacementOf(live, wanted))
      : client.create(resource, wanted));
    this.#written.set(type, revision);
    this.#settled.set(type, stateOf(written));
    if (written.metadata.resourceVersion !== live?.metadata.resourceVersion)
      log.info({ type }, 'registered the webhooks');
  }
}

import PQueue from 'p-queue';
import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import type { Term } from '../kube/election/lease.ts';
import { hasStatus, isRefusal, messageOf } from '../kube/errors.ts';
import { type Cache, Informer } from '../kube/informers/informer.ts';
import { backOff, pause } from '../kube/pacing.ts';
import type { Failing } from '../kube/workers/work-queue.ts';
import {
  type Enrolment,
  HOOK_TYPES,
  type HookType,
  nameOf,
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
/** How long the mutating configuration of an earlier release stays, emptied, before it is deleted. */
const RETIREMENT_MS = 5000;
const FORMER = { name: REGISTRATION_NAME };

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
  readonly caches: Cache[] = [];
  readonly #o: RegistrarOptions;
  readonly #passes = new PQueue({ concurrency: 1 });
  /** By type, the resourceVersion and the revision that were last known to agree. */
  readonly #settled = new Map<HookType, string>();
  /** By type, the revision that this replica last wrote. */
  readonly #written = new Map<HookType, string | undefined>();
  #term: Term | undefined;
  #refreshing = false;
  #stale = false;
  #failingSince: number | undefined;
  #deleteFormerAt = 0;

  constructor(o: RegistrarOptions) {
    this.#o = o;
  }

  get leads(): boolean {
    return this.#term?.signal.aborted === false;
  }

  failing(): Failing[] {
    return [
      { reconciler: 'webhook-registration', forMs: this.#failingSince ? performance.now() - this.#failingSince : 0 },
    ];
  }

  /** As the cluster has it. While an earlier release leads, that is under the name which it uses. */
  async inForce(type: HookType): Promise<Registration | undefined> {
    const live = await this.#o.client.get(REGISTRATIONS[type], { name: nameOf(type, this.#o.enrolment()) });
    return live ?? (type === 'mutating' ? this.#former() : undefined);
  }

  /** Resolves once both registrations exist. */
  async start(): Promise<void> {
    const { client, log, signal } = this.#o;
    await this.#sync();
    for (const type of HOOK_TYPES) {
      for (const name of new Set([REGISTRATION_NAME, nameOf(type, this.#o.enrolment())])) {
        const informer = new Informer(client, REGISTRATIONS[type], { fieldSelector: `metadata.name=${name}`, log });
        informer.onChange(() => this.refresh());
        this.caches.push(informer);
      }
    }
    await Promise.all(this.caches.map((cache) => cache.start(signal)));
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
          await this.#retireFormer();
          this.#failingSince = undefined;
        });
      } catch (error) {
        this.#failingSince ??= performance.now();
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
    const found = await this.inForce(type);
    const wanted = registrationOf(type, this.#o.enrolment());
    const live = found?.metadata.name === wanted.metadata.name ? found : undefined;
    const revision = wanted.metadata.annotations?.[REVISION];
    const stateOf = ({ metadata }: Registration): string => `${metadata.resourceVersion}/${revision}`;
    if (live && this.#settled.get(type) === stateOf(live)) return;
    if (found && !this.leads && (this.#written.get(type) === revision || !(await this.#o.isStandby()))) return;

    const written = await (live
      ? this.#writer.update(resource, replacementOf(live, wanted))
      : client.create(resource, wanted));
    this.#written.set(type, revision);
    this.#settled.set(type, stateOf(written));
    if (written.metadata.resourceVersion !== live?.metadata.resourceVersion)
      log.info({ type }, 'registered the webhooks');
  }

  get #writer(): KubeClient {
    return (this.leads && this.#term?.client) || this.#o.client;
  }

  async #former(): Promise<Registration | undefined> {
    if (this.#o.enrolment().mutatingName === FORMER.name) return undefined;
    return this.#o.client.get(REGISTRATIONS.mutating, FORMER);
  }

  /**
   * A follower of an earlier release makes its configuration again as soon as that is deleted, but lets an empty one
   * be. It probes with the revision that it finds there, so that must be the one in force.
   */
  async #retireFormer(): Promise<void> {
    const { log, signal } = this.#o;
    const former = await this.#former();
    if (!former || !(this.leads || (await this.#o.isStandby()))) return;
    if (former.webhooks?.length) {
      const { metadata } = registrationOf('mutating', this.#o.enrolment());
      await this.#writer.update(REGISTRATIONS.mutating, replacementOf(former, { metadata, webhooks: [] }));
      this.#deleteFormerAt = performance.now() + RETIREMENT_MS;
    }
    const leftMs = this.#deleteFormerAt - performance.now();
    if (leftMs > 0) return void pause(leftMs, signal).then(() => this.refresh());
    await this.#writer.delete(REGISTRATIONS.mutating, FORMER, { uid: former.metadata.uid });
    log.info(FORMER, 'deleted the mutating webhook configuration of an earlier release');
  }
}

/** A throw out of the core leaves it half changed. The term then ends, and the next builds a new core. */
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { Core, type CoreEvent, type Decision, type ObjectEvent, type Policy } from '../admission/index.ts';
import { backOff, pause } from '../kube/pacing.ts';

const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 10_000;
/** A term that lasted this long starts the back-off afresh. */
const SOUND_TERM_MS = 60_000;

/** Runs `term` with a new core each time that the last has thrown. It must return once its signal is aborted. */
export async function withRebuilds<T>(
  { settings, log, signal }: { settings: Policy; log: Logger; signal: AbortSignal },
  term: (core: Core, signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  const suspects = new Suspects(log);
  for (let failures = 1; ; failures++) {
    const core = new GuardedCore(settings, suspects);
    const began = performance.now();
    const ended = AbortSignal.any([signal, core.broken]);
    // Every watch and every pause of the term listens to it.
    setMaxListeners(0, ended);
    const result = await term(core, ended);
    if (!core.broken.aborted) return result;
    log.error({ err: core.broken.reason }, 'the core has failed; listing everything again to rebuild it');
    if (performance.now() - began > SOUND_TERM_MS) failures = 1;
    await pause(backOff(failures, FIRST_PAUSE_MS, MAX_PAUSE_MS), signal);
    if (signal.aborted) return undefined;
  }
}

/** Once it has thrown, it takes no events and decides nothing, and nothing can be written on its word. */
class GuardedCore extends Core {
  readonly #broken = new AbortController();
  readonly #suspects: Suspects;

  constructor(policy: Policy, suspects: Suspects) {
    super(policy);
    this.#suspects = suspects;
  }

  get broken(): AbortSignal {
    return this.#broken.signal;
  }

  override apply(event: CoreEvent, now: number): void {
    if (this.broken.aborted) return;
    try {
      super.apply('key' in event && this.#suspects.isLeftOut(event) ? { ...event, object: undefined } : event, now);
    } catch (error) {
      if ('key' in event) this.#suspects.blame(event);
      this.#broken.abort(error);
    }
  }

  override *decide(now: number): Generator<Decision | undefined> {
    try {
      if (!this.broken.aborted) yield* super.decide(now);
    } catch (error) {
      this.#broken.abort(error);
    }
  }

  override configure(): void {
    try {
      if (!this.broken.aborted) super.configure();
    } catch (error) {
      this.#broken.abort(error);
    }
  }

  override factsOf(workload: string): ReturnType<Core['factsOf']> {
    this.#refuseIfBroken();
    return super.factsOf(workload);
  }

  override steer(pod: string, now: number): ReturnType<Core['steer']> {
    this.#refuseIfBroken();
    return super.steer(pod, now);
  }

  #refuseIfBroken(): void {
    if (this.broken.aborted) throw new Error('the core has failed, and is about to be rebuilt');
  }
}

/**
 * The objects that a core has thrown on. The first time, the core may have been at fault. After a second, the object is
 * left out until it is edited, or it would end every term.
 */
class Suspects {
  readonly #log: Logger;
  /** By kind and key, the version that is left out, if one is. */
  readonly #versions = new Map<string, string | undefined>();

  constructor(log: Logger) {
    this.#log = log;
  }

  blame(event: ObjectEvent): void {
    const { kind, key, object } = event;
    if (!object) return;
    const isAgain = this.#versions.has(`${kind}/${key}`);
    this.#versions.set(`${kind}/${key}`, isAgain ? versionIn(event) : undefined);
    if (isAgain) this.#log.error({ kind, key }, 'the core cannot take in an object; going on without it');
  }

  isLeftOut(event: ObjectEvent): boolean {
    return this.#versions.size > 0 && this.#versions.get(`${event.kind}/${event.key}`) === versionIn(event);
  }
}

function versionIn({ object }: ObjectEvent): string {
  const { uid, generation, resourceVersion } = object?.metadata ?? {};
  return `${uid}/${generation ?? resourceVersion}`;
}

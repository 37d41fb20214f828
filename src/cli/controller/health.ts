import type { RequestListener } from 'node:http';
import type { Configuration } from '../../api/configuration/index.ts';

const STEPS = {
  hooks: 'the caches of the webhooks to sync',
  probe: 'the API server to call the webhooks',
  role: 'the election, and then the caches if this replica leads',
} as const;

/** What a replica still waits for. A step once done stays done: taking over the lease must not unready the webhooks. */
export class Readiness {
  readonly #pending = new Set(Object.keys(STEPS) as (keyof typeof STEPS)[]);
  readonly #signal: AbortSignal;
  readonly #onReady: () => void;

  constructor(signal: AbortSignal, onReady: () => void) {
    this.#signal = signal;
    this.#onReady = onReady;
  }

  done(step: keyof typeof STEPS): void {
    if (this.#pending.delete(step) && this.#pending.size === 0) this.#onReady();
  }

  /** Why the replica is not ready, or undefined if it is. */
  get obstacle(): string | undefined {
    if (this.#signal.aborted) return 'stopping';
    const steps = [...this.#pending].map((step) => STEPS[step]);
    return steps.length > 0 ? `waiting for ${steps.join('; ')}` : undefined;
  }
}

export function healthListener(health: Configuration['health'], readiness: Readiness): RequestListener {
  const rooted = (name: string): string => name.replace(/^\/?/, '/');
  return (request, response) => {
    const reply = (status: number, text: string): void =>
      void response.writeHead(status, { 'content-type': 'text/plain' }).end(`${text}\n`);
    const path = request.url?.split('?', 1)[0];
    const { obstacle } = readiness;
    if (path === rooted(health.readinessEndpointName)) reply(obstacle ? 503 : 200, obstacle ?? 'ok');
    else if (path === rooted(health.livenessEndpointName)) reply(200, 'ok');
    else reply(404, 'not found');
  };
}

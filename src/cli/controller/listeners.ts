import { once } from 'node:events';
import {
  createServer as createHttpServer,
  type Server as HttpServer,
  type RequestListener,
  type ServerResponse,
} from 'node:http';
import { createServer as createHttpsServer, Server as HttpsServer } from 'node:https';
import type { SecureContextOptions } from 'node:tls';
import type { Logger } from 'pino';
import type { Address } from '../../api/configuration/fields.ts';
import { messageOf } from '../../kube/errors.ts';
import { Failure } from '../failure.ts';
import type { Endpoints } from './endpoints.ts';

/** Longer than the 90 s for which the API server keeps an idle connection, so that it is the one to hang up. */
const KEEP_ALIVE_MS = 120_000;
const REQUEST_TIMEOUT_MS = 30_000;
const DRAIN_MS = 2000;

const REMEDIES: Record<string, string> = {
  EADDRINUSE: 'the port is taken; stop what holds it',
  EACCES: 'the port needs privileges; grant them',
  EADDRNOTAVAIL: 'this machine has no such address; add it',
};

export interface Listeners {
  webhook: Listener;
  health: Listener | undefined;
  metrics: Listener | undefined;
}

export async function openListeners({ webhook, health, metrics }: Endpoints, log: Logger): Promise<Listeners> {
  const open = (name: string, address: Address, setting: string, secure: boolean): Promise<Listener> =>
    Listener.open({ name, address, setting, secure, log });
  return {
    webhook: await open('webhooks', webhook, '--webhook-url, or webhook.host and webhook.port', true),
    health: health && (await open('health probes', health, 'health.healthProbeBindAddress ("0" for none)', false)),
    metrics: metrics && (await open('metrics', metrics, 'metrics.bindAddress ("0" for none)', true)),
  };
}

interface ListenerOptions {
  name: string;
  address: Address;
  /** What the user changes to move it. */
  setting: string;
  secure: boolean;
  log: Logger;
}

/** One of Berth's ports. It is taken early, so that a clash is found at once, and answers 503 until it is served. */
export class Listener {
  readonly #server: HttpServer | HttpsServer;
  readonly #inFlight = new Set<ServerResponse>();
  #handle: RequestListener = (_, response) => void response.writeHead(503).end('Berth is starting\n');

  private constructor(secure: boolean) {
    const options = { keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: REQUEST_TIMEOUT_MS };
    const handle: RequestListener = (request, response) => {
      this.#inFlight.add(response);
      response.once('close', () => this.#inFlight.delete(response));
      this.#handle(request, response);
    };
    this.#server = secure ? createHttpsServer(options, handle) : createHttpServer(options, handle);
  }

  static async open({ name, address: { host, port }, setting, secure, log }: ListenerOptions): Promise<Listener> {
    const listener = new Listener(secure);
    const server = listener.#server;
    try {
      await once(server.listen({ port, ...(host && { host }) }), 'listening');
    } catch (error) {
      const remedy = REMEDIES[(error as NodeJS.ErrnoException).code ?? ''] ?? `${messageOf(error)}; fix that`;
      throw new Failure(`cannot serve ${name} on ${host}:${port}: ${remedy}, or change ${setting}`);
    }
    server.on('error', (err) => log.error({ err, server: name }, 'cannot accept a connection'));
    log.info({ server: name, address: server.address() }, 'listening');
    return listener;
  }

  serve(handle: RequestListener): void {
    this.#handle = handle;
  }

  /** Open connections keep the certificate that they began with. */
  secure(options: SecureContextOptions): void {
    if (this.#server instanceof HttpsServer) this.#server.setSecureContext(options);
  }

  /** Lets requests in flight finish, for a short while. It waits for no connection: clients hold unused ones open. */
  async close(): Promise<void> {
    this.#server.close();
    const signal = AbortSignal.timeout(DRAIN_MS);
    await Promise.allSettled([...this.#inFlight].map((response) => once(response, 'close', { signal })));
    this.#server.closeAllConnections();
  }
}

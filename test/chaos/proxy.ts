import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Dispatcher, Pool } from 'undici';
import type { Access } from '../harness/kubeconfig.ts';

/** `dropped-reply` cuts the link once the write has landed; `late-write` cuts it first, and delivers afterwards. */
export type RequestFault = '409' | '429' | '500' | 'dropped-reply' | 'late-write';

interface Trap {
  fault: RequestFault;
  aim: RegExp;
  sprung(): void;
}

const LATE_MS = 1500;
const REASONS = { 409: 'Conflict', 410: 'Expired', 429: 'TooManyRequests', 500: 'InternalError' };

function failure(code: keyof typeof REASONS): object {
  return { kind: 'Status', apiVersion: 'v1', status: 'Failure', code, reason: REASONS[code], message: 'injected' };
}

/** A watch that is passing through. It is relayed in whole lines, so that an event can be put between two. */
export class OpenWatch {
  readonly path: string;
  readonly #response: ServerResponse;
  #stall: Promise<unknown> | undefined;

  constructor(path: string, response: ServerResponse) {
    this.path = path;
    this.#response = response;
  }

  get isFlowing(): boolean {
    return !this.#stall && !this.#response.destroyed && !this.#response.writableEnded;
  }

  cut(): void {
    this.#response.destroy();
  }

  expire(): void {
    this.#response.end(`${JSON.stringify({ type: 'ERROR', object: failure(410) })}\n`);
  }

  /** Holds everything back, the end of the stream included. */
  stall(ms: number): void {
    this.stallUntil(sleep(ms, undefined, { ref: false }));
  }

  stallUntil(end: Promise<unknown>): void {
    this.#stall = end.then(() => {
      this.#stall = undefined;
    });
  }

  async relay(body: AsyncIterable<Buffer>): Promise<void> {
    let partial = Buffer.alloc(0);
    for await (const chunk of body) {
      await this.#stall;
      if (this.#response.writableEnded) return;
      const data = Buffer.concat([partial, chunk]);
      const whole = data.lastIndexOf('\n') + 1;
      this.#response.write(data.subarray(0, whole));
      partial = data.subarray(whole);
    }
    await this.#stall;
    this.#response.end();
  }
}

/** Stands on loopback between Berth and the API server, and passes on all that it is not told to spoil. */
export class FaultProxy {
  readonly watches = new Set<OpenWatch>();
  readonly #traps = new Set<Trap>();
  readonly #upstream: Pool;
  readonly #server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    this.#serve(request, response).catch(() => response.destroy());
  });

  constructor({ cluster }: Access) {
    const ca = Buffer.from(cluster['certificate-authority-data'] ?? '', 'base64');
    this.#upstream = new Pool(cluster.server, { allowH2: false, bodyTimeout: 0, connect: { ca } });
  }

  /** Returns the proxy's URL. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Spoils the next request whose path matches, and calls `sprung` once that has really happened. */
  arm(fault: RequestFault, aim: RegExp, sprung: () => void): void {
    this.#traps.add({ fault, aim, sprung });
  }

  get armed(): number {
    return this.#traps.size;
  }

  async close(): Promise<void> {
    this.#server.close().closeAllConnections();
    await this.#upstream.destroy();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await buffer(request);
    const trap = this.#trapFor(request);
    if (!trap) return this.#pass(request, body, response);
    if (trap.fault === 'dropped-reply') return this.#dropReply(trap, request, body, response);
    if (trap.fault === 'late-write') {
      response.destroy();
      trap.sprung();
      await sleep(LATE_MS);
      await (await this.#forward(request, body)).body.dump();
      return;
    }
    const code = Number(trap.fault) as keyof typeof REASONS;
    response.writeHead(code, { 'content-type': 'application/json', ...(code === 429 && { 'retry-after': '1' }) });
    response.end(JSON.stringify(failure(code)));
    trap.sprung();
  }

  #trapFor({ method, url = '' }: IncomingMessage): Trap | undefined {
    if (url.includes('dryRun=')) return undefined;
    const suits = ({ fault, aim }: Trap): boolean =>
      aim.test(url) && (method !== 'GET' || fault === '429' || fault === '500');
    const trap = this.#traps.values().find(suits);
    if (trap) this.#traps.delete(trap);
    return trap;
  }

  /** A write that does not land is answered as it is, and the trap waits for the next. */
  async #dropReply(trap: Trap, request: IncomingMessage, body: Buffer, response: ServerResponse): Promise<void> {
    const reply = await this.#forward(request, body).catch(() => undefined);
    if (!reply || reply.statusCode >= 300) this.#traps.add(trap);
    if (reply && reply.statusCode >= 300) return this.#answer(reply, response);
    response.destroy();
    if (reply) trap.sprung();
    await reply?.body.dump();
  }

  async #pass(request: IncomingMessage, body: Buffer, response: ServerResponse): Promise<void> {
    const reply = await this.#forward(request, body);
    if (reply.statusCode !== 200 || !request.url?.includes('watch=true')) return this.#answer(reply, response);
    const watch = new OpenWatch(request.url, response);
    response.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();
    response.on('close', () => reply.body.destroy());
    this.watches.add(watch);
    await watch.relay(reply.body).finally(() => this.watches.delete(watch));
  }

  async #answer({ statusCode, headers, body }: Dispatcher.ResponseData, response: ServerResponse): Promise<void> {
    const { 'transfer-encoding': _, connection: __, ...rest } = headers;
    const content = await buffer(body);
    response.writeHead(statusCode, rest).end(content);
  }

  #forward({ method = 'GET', url = '/', headers }: IncomingMessage, body: Buffer): Promise<Dispatcher.ResponseData> {
    const { authorization, accept, 'content-type': type, 'user-agent': agent } = headers;
    return this.#upstream.request({
      method,
      path: url,
      headers: { authorization, accept, 'content-type': type, 'user-agent': agent },
      body: body.length > 0 ? body : undefined,
    });
  }
}

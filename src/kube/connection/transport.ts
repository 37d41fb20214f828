import { getCACertificates } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { type Dispatcher, Pool, ProxyAgent } from 'undici';
import type { JsonObject } from '../../api/json.ts';
import { isJsonObject } from '../../api/meta.ts';
import { ApiError, messageOf, ReplyTooLargeError, TransportError } from '../errors.ts';
import { type Credential, Credentials } from './credentials.ts';
import type { ClusterAccess } from './kubeconfig.ts';

export interface Call {
  method: string;
  /** Path and query, without the server's own path prefix. */
  path: string;
  body?: string | undefined;
  contentType?: string | undefined;
  accept?: string | undefined;
  /** For the whole exchange, body included. */
  timeoutMs: number;
  maxBytes?: number | undefined;
  signal?: AbortSignal | undefined;
  /** Runs once a connection is ready, just before the first byte goes out. Throwing stops the call. */
  beforeSend?: (() => void) | undefined;
  /** Takes a successful body piece by piece instead. Calls never overlap, and a slow one holds the sender back. */
  onData?: ((chunk: Buffer) => Promise<void>) | undefined;
}

/**
 * HTTP/1.1 without a cap on connections: it costs the least CPU per call, no call queues behind another, and a
 * stalled link takes only its own call with it. Deadlines are per call, so undici's own are off.
 */
const POOL_OPTIONS = {
  allowH2: false,
  connectTimeout: 5000,
  keepAliveTimeout: 30_000,
  headersTimeout: 0,
  bodyTimeout: 0,
};

/** Pausing makes undici copy all that the socket has buffered, so it must be rare rather than per chunk. */
const MAX_UNCONSUMED_BYTES = 2 ** 20;

/** One set of kept-alive connections to the API server. */
export class Transport {
  readonly access: ClusterAccess;
  readonly #origin: string;
  readonly #prefix: string;
  readonly #credentials: Credentials;
  readonly #draining = new Set<Dispatcher>();
  #pool: { dispatcher: Dispatcher; tls: Credential['tls'] } | undefined;
  #closed = false;

  constructor(access: ClusterAccess) {
    const url = new URL(access.server);
    this.access = access;
    this.#origin = url.origin;
    this.#prefix = url.pathname.replace(/\/+$/, '');
    this.#credentials = new Credentials(access);
  }

  /** Resolves to the body of a 2xx reply. A 401 is tried once more, with a new credential. */
  async send(call: Call): Promise<string> {
    for (let attempt = 1; ; attempt++) {
      const credential = await this.#credentials.get();
      try {
        return await this.#exchange(call, credential);
      } catch (error) {
        if (!(error instanceof ApiError) || error.status !== 401 || attempt > 1) throw error;
        this.#credentials.reject(credential);
      }
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    const dispatchers = [...this.#draining, ...(this.#pool ? [this.#pool.dispatcher] : [])];
    this.#pool = undefined;
    await Promise.all(dispatchers.map((dispatcher) => dispatcher.destroy()));
  }

  #exchange(call: Call, credential: Credential): Promise<string> {
    call.signal?.throwIfAborted();
    const dispatcher = this.#dispatcherFor(credential.tls);
    const { method, body, contentType, accept } = call;
    const headers = { ...credential.headers, 'content-type': contentType, accept };
    const exchange = new Exchange(call, this.#origin, this.access.proxyUrl, () => this.#retire(dispatcher));
    dispatcher.dispatch({ origin: this.#origin, path: this.#prefix + call.path, method, headers, body }, exchange);
    return exchange.result;
  }

  #dispatcherFor(tls: Credential['tls']): Dispatcher {
    if (this.#closed) throw new Error('the client is closed');
    if (this.#pool && this.#pool.tls !== tls && !isDeepStrictEqual(this.#pool.tls, tls)) {
      this.#retire(this.#pool.dispatcher);
    }
    this.#pool ??= { dispatcher: this.#open(tls), tls };
    this.#pool.tls = tls;
    return this.#pool.dispatcher;
  }

  #open(tls: Credential['tls']): Dispatcher {
    const uri = this.access.proxyUrl;
    if (!uri) return new Pool(this.#origin, { ...POOL_OPTIONS, connect: tls });
    // kubectl checks an https proxy by the cluster's TLS settings. The system's authorities are trusted too.
    const ca = [getCACertificates(), tls.ca ?? []].flat();
    // Given these, undici would speak TLS to a SOCKS proxy as well.
    const proxyTls = /^https:/i.test(uri) ? { ca, rejectUnauthorized: tls.rejectUnauthorized } : undefined;
    return new ProxyAgent({ ...POOL_OPTIONS, uri, proxyTls, requestTls: { ...tls, allowH2: false } });
  }

  /** Lets running calls finish and dials anew for the next: when one link is half-open, its idle siblings are too. */
  #retire(dispatcher: Dispatcher): void {
    if (this.#pool?.dispatcher !== dispatcher) return;
    this.#pool = undefined;
    this.#draining.add(dispatcher);
    dispatcher.close(() => this.#draining.delete(dispatcher));
  }
}

/** One request and its reply. */
class Exchange implements Dispatcher.DispatchHandler {
  readonly #call: Call;
  readonly #origin: string;
  readonly #proxy: string | undefined;
  readonly #outcome = Promise.withResolvers<string>();
  readonly #timer: NodeJS.Timeout;
  readonly #chunks: Buffer[] = [];
  readonly #onAbort = (): void => this.#cut(this.#call.signal?.reason);
  /** Set once the request is on its way. */
  #controller: Dispatcher.DispatchController | undefined;
  #consumed: Promise<void> = Promise.resolve();
  #settled = false;
  #status = 0;
  /** Received and still held. */
  #bytes = 0;
  #retryAfter: unknown;

  constructor(call: Call, origin: string, proxy: string | undefined, onTimeout: () => void) {
    this.#call = call;
    this.#origin = origin;
    this.#proxy = proxy;
    this.#timer = setTimeout(() => {
      onTimeout();
      this.#cut(new Error(`timed out after ${Math.round(call.timeoutMs)} ms`));
    }, call.timeoutMs);
    call.signal?.addEventListener('abort', this.#onAbort);
  }

  /** Settles only after `onData` has dealt with all that it was given. */
  get result(): Promise<string> {
    const { promise } = this.#outcome;
    return this.#call.onData ? promise.finally(() => this.#consumed) : promise;
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    try {
      this.#call.beforeSend?.();
    } catch (error) {
      this.#fail(error);
    }
    if (this.#settled) controller.abort(new Error('not sent'));
    else this.#controller = controller;
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, unknown>): void {
    this.#status = status;
    this.#retryAfter = headers['retry-after'];
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    const { onData, maxBytes = Number.POSITIVE_INFINITY } = this.#call;
    if (!onData || this.#status >= 300) {
      this.#chunks.push(chunk);
      this.#bytes += chunk.length;
      if (this.#bytes > maxBytes) this.#fail(new ReplyTooLargeError(`the reply is over ${maxBytes} bytes`));
      return;
    }
    this.#bytes += chunk.length;
    if (this.#bytes > MAX_UNCONSUMED_BYTES) controller.pause();
    this.#consumed = this.#consumed.then(async () => {
      await onData(chunk);
      this.#bytes -= chunk.length;
      if (this.#bytes === 0 && controller.paused) controller.resume();
    });
    this.#consumed.catch((error) => this.#fail(error));
  }

  onResponseEnd(): void {
    const text = Buffer.concat(this.#chunks).toString();
    this.#settle();
    if (this.#status < 300) this.#outcome.resolve(text);
    else this.#outcome.reject(failureOf(this.#status, text, this.#retryAfter));
  }

  onResponseError(_: unknown, error: Error): void {
    // The host alone, as the URL may hold a password.
    const via = this.#proxy && `${messageOf(error)}, through the proxy ${new URL(this.#proxy).host}`;
    this.#cut(via ? new Error(via, { cause: error }) : error);
  }

  #cut(cause: unknown): void {
    const what = `${this.#call.method} ${this.#origin}${this.#call.path.split('?', 1)[0]}`;
    this.#fail(new TransportError(what, this.#controller !== undefined, cause));
  }

  #fail(error: unknown): void {
    if (this.#settled) return;
    this.#settle();
    this.#outcome.reject(error);
    this.#controller?.abort(new Error('abandoned'));
  }

  #settle(): void {
    this.#settled = true;
    clearTimeout(this.#timer);
    this.#call.signal?.removeEventListener('abort', this.#onAbort);
  }
}

function failureOf(status: number, text: string, retryAfter: unknown): ApiError {
  const { reason, message } = statusIn(text);
  const seconds = Number(retryAfter);
  return new ApiError(
    status,
    typeof reason === 'string' ? reason : '',
    typeof message === 'string' ? message : `HTTP ${status}: ${text.trim().slice(0, 200)}`,
    seconds >= 0 ? seconds * 1000 : undefined,
  );
}

/** Proxies, and the API server when it sheds load, answer in plain text. */
function statusIn(text: string): JsonObject {
  try {
    const body: unknown = JSON.parse(text);
    return isJsonObject(body) ? body : {};
  } catch {
    return {};
  }
}

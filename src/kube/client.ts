import { setMaxListeners } from 'node:events';
import { MANAGER } from '../api/keys.ts';
import { apiVersionOf, type KubeObject, type ObjectMeta, type ObjectRef, type Resource } from '../api/meta.ts';
import { loadClusterAccess } from './connection/kubeconfig.ts';
import { type Call, Transport } from './connection/transport.ts';
import { ApiError, isNotFound, ReplyTooLargeError, TransportError } from './errors.ts';
import { backOff, pause, RateLimiter } from './pacing.ts';
import { collectionPath, isAddressable, objectPath, type Query, withQuery } from './paths.ts';

export interface ConnectOptions {
  kubeconfig?: string | undefined;
  context?: string | undefined;
  /** Unlimited if absent or not positive. */
  qps?: number;
  burst?: number;
  timeoutMs?: number;
}

export interface RequestOptions {
  method: string;
  path: string;
  query?: Query;
  /** Sent as JSON, unless it is a string already. */
  body?: unknown;
  contentType?: string;
  accept?: string | undefined;
  signal?: AbortSignal;
  /** A longer reply is abandoned. */
  maxBytes?: number;
}

export interface Selection {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Has the server leave out all but the metadata. */
  metadataOnly?: boolean;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
}

export interface WriteOptions {
  fieldManager?: string;
  dryRun?: boolean;
}

export interface Fence {
  /** Runs just before each write is sent, and throws to stop it. */
  check(): void;
  /** Ends reads and waits. A write that was sent runs on, so that its outcome is known. */
  signal: AbortSignal;
  timeoutMs: number;
}

type PageQuery = Query & { limit: number; continue: string | undefined };

interface ListReply<T> {
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

export const METADATA_ONLY = 'application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata';

const DEFAULT_TIMEOUT_MS = 30_000;
const PAGE_SIZE = 500;
/** Parsing a page takes up to 10 ms for each MiB, and cannot pause. */
const MAX_PAGE_BYTES = 5 * 2 ** 20;
/** What a page is sized for, so that one whose objects are somewhat larger need not be abandoned. */
const PAGE_BYTES = 3 * 2 ** 20;
const THROTTLED_ATTEMPTS = 5;
const MAX_RETRY_AFTER_MS = 10_000;
const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
} as const;

/** Calls to the API server. Nothing here is cached. */
export class KubeClient {
  readonly server: string;
  /** The namespace of the kubeconfig context, or of the pod. */
  readonly namespace: string | undefined;
  readonly inCluster: boolean;
  readonly #transport: Transport;
  readonly #timeoutMs: number;
  readonly #limiter: RateLimiter | undefined;
  readonly #fence: Fence | undefined;

  private constructor(transport: Transport, timeoutMs: number, limiter?: RateLimiter, fence?: Fence) {
    this.server = transport.access.server;
    this.namespace = transport.access.namespace;
    this.inCluster = transport.access.inCluster;
    this.#transport = transport;
    this.#timeoutMs = timeoutMs;
    this.#limiter = limiter;
    this.#fence = fence;
  }

  /** Finds the cluster through `kubeconfig`, else KUBECONFIG, else the pod's service account, else ~/.kube/config. */
  static async connect(o: ConnectOptions): Promise<KubeClient> {
    const limiter = o.qps && o.qps > 0 ? new RateLimiter(o.qps, Math.max(1, o.burst ?? o.qps)) : undefined;
    return new KubeClient(new Transport(await loadClusterAccess(o)), o.timeoutMs ?? DEFAULT_TIMEOUT_MS, limiter);
  }

  /** A client on the same connections whose writes must pass `fence`. */
  fenced(fence: Fence): KubeClient {
    setMaxListeners(0, fence.signal);
    return new KubeClient(this.#transport, this.#timeoutMs, this.#limiter, fence);
  }

  /** A client on the same connections that never waits for the rate limit. */
  unthrottled(timeoutMs: number = this.#timeoutMs): KubeClient {
    return new KubeClient(this.#transport, timeoutMs, undefined, this.#fence);
  }

  async request<T>(o: RequestOptions): Promise<T> {
    return this.#parse(o, await this.#send(o));
  }

  async get<T extends KubeObject>(r: Resource<T>, ref: ObjectRef): Promise<T | undefined> {
    if (!isAddressable(ref.name)) return undefined;
    return this.request<T>({ method: 'GET', path: objectPath(r, ref) }).catch(ignoreNotFound);
  }

  async list<T extends KubeObject>(r: Resource<T>, o: Selection = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(r, o)) items.push(...page.items);
    return items;
  }

  /**
   * One list, page by page: the latest, unless `notOlderThan` allows an earlier one. Items get the `kind` and
   * `apiVersion` that lists of built-in kinds omit.
   */
  async *pages<T extends KubeObject>(
    r: Resource<T>,
    o: Selection & { notOlderThan?: string | undefined },
    signal?: AbortSignal,
  ): AsyncGenerator<Page<T>> {
    const apiVersion = apiVersionOf(r);
    const { labelSelector, fieldSelector, notOlderThan } = o;
    const accept = o.metadataOnly ? `${METADATA_ONLY}List` : undefined;
    const since = { resourceVersion: notOlderThan, resourceVersionMatch: notOlderThan && 'NotOlderThan' };
    const query: PageQuery = { labelSelector, fieldSelector, ...since, limit: PAGE_SIZE, continue: undefined };
    do {
      const { items, metadata } = await this.#page<T>({ path: collectionPath(r, o.namespace), accept, signal }, query);
      Object.assign(query, {
        continue: metadata.continue,
        resourceVersion: undefined,
        resourceVersionMatch: undefined,
      });
      const typed = (items ?? []).map((item) => ({ apiVersion, kind: r.kind, ...item }));
      yield { items: typed, resourceVersion: metadata.resourceVersion };
    } while (query.continue);
  }

  /** A GET whose body goes to `onData` as it arrives. It is neither rate-limited nor retried. */
  async stream(o: Pick<Call, 'path' | 'accept' | 'timeoutMs' | 'signal' | 'onData'>): Promise<void> {
    await this.#transport.send({ ...o, method: 'GET', signal: this.#orFenced(o.signal) });
  }

  async create<T extends KubeObject>(r: Resource<T>, object: T, o: WriteOptions = {}): Promise<T> {
    const path = collectionPath(r, object.metadata.namespace);
    return this.request({ method: 'POST', path, query: writeQuery(o), body: withKind(r, object) });
  }

  async update<T extends KubeObject>(
    r: Resource<T>,
    object: T,
    o: WriteOptions & { subresource?: string } = {},
  ): Promise<T> {
    const path = objectPath(r, object.metadata, o.subresource);
    return this.request({ method: 'PUT', path, query: writeQuery(o), body: withKind(r, object) });
  }

  async patch<T extends KubeObject>(
    r: Resource<T>,
    ref: ObjectRef,
    patch: unknown,
    o: WriteOptions & { type?: keyof typeof PATCH_TYPES; subresource?: string } = {},
  ): Promise<T> {
    const path = objectPath(r, ref, o.subresource);
    const contentType = PATCH_TYPES[o.type ?? 'merge'];
    return this.request({ method: 'PATCH', path, query: writeQuery(o), body: patch, contentType });
  }

  /** Server-side apply, with force. */
  async apply<T extends KubeObject>(
    r: Resource<T>,
    object: { metadata: ObjectMeta } & Record<string, unknown>,
    o: WriteOptions & { subresource?: string } = {},
  ): Promise<T> {
    return this.request({
      method: 'PATCH',
      path: objectPath(r, object.metadata, o.subresource),
      // An apply refuses undeclared fields anyway. The default would parse the body again, to warn of duplicate keys.
      query: { ...writeQuery(o), force: true, fieldValidation: 'Ignore' },
      body: JSON.stringify(withKind(r, object)).replace(UNSAFE_IN_YAML, escapeCharacter),
      contentType: 'application/apply-patch+yaml',
    });
  }

  /** An object that is already gone counts as deleted. With `uid`, a namesake is spared and the call is a conflict. */
  async delete(
    r: Resource,
    ref: ObjectRef,
    o: { uid?: string; propagation?: 'Background' | 'Foreground'; gracePeriodSeconds?: number } = {},
  ): Promise<void> {
    const body = {
      preconditions: o.uid ? { uid: o.uid } : undefined,
      propagationPolicy: o.propagation,
      gracePeriodSeconds: o.gracePeriodSeconds,
    };
    await this.request({ method: 'DELETE', path: objectPath(r, ref), body }).catch(ignoreNotFound);
  }

  /** Cuts the connections, which every client derived from this one shares. */
  close(): Promise<void> {
    return this.#transport.close();
  }

  /** Reads a page that is small enough to parse without stalling the event loop, and sets `query.limit` for the next. */
  async #page<T>(o: Pick<RequestOptions, 'path' | 'accept' | 'signal'>, query: PageQuery): Promise<ListReply<T>> {
    const request = { ...o, method: 'GET', query, maxBytes: query.limit > 1 ? MAX_PAGE_BYTES : undefined };
    try {
      const text = await this.#send(request);
      query.limit = Math.min(PAGE_SIZE, Math.ceil(query.limit * Math.min(2, PAGE_BYTES / text.length)));
      return this.#parse(request, text);
    } catch (error) {
      if (!(error instanceof ReplyTooLargeError)) throw error;
      query.limit = Math.ceil(query.limit / 8);
      return this.#page(o, query);
    }
  }

  #parse<T>({ method, path }: RequestOptions, text: string): T {
    try {
      return text ? JSON.parse(text) : (undefined as T);
    } catch {
      throw new TransportError(`${method} ${this.server}${path}`, true, 'the reply is not JSON');
    }
  }

  #callFor({
    method,
    path,
    query = {},
    body,
    contentType = 'application/json',
    accept,
    signal,
    maxBytes,
  }: RequestOptions): Call {
    const fence = method === 'GET' ? undefined : this.#fence;
    const timeoutMs = Math.min(this.#timeoutMs, fence?.timeoutMs ?? Number.POSITIVE_INFINITY);
    return {
      method,
      // The server must give up on a fenced write when we do, or it could land in the next leader's term.
      path: withQuery(path, fence ? { ...query, timeout: `${Math.floor(timeoutMs)}ms` } : query),
      body: body === undefined || typeof body === 'string' ? body : JSON.stringify(body),
      contentType: body === undefined ? undefined : contentType,
      accept,
      timeoutMs,
      maxBytes,
      signal: fence ? signal : this.#orFenced(signal),
      beforeSend:
        fence &&
        ((): void => {
          fence.check();
          fence.signal.throwIfAborted();
        }),
    };
  }

  async #send(o: RequestOptions): Promise<string> {
    const [call, waits] = [this.#callFor(o), this.#orFenced(o.signal)];
    for (let attempt = 1; ; attempt++) {
      const delay = this.#limiter?.reserve();
      if (delay) await pause(delay, waits);
      waits?.throwIfAborted();
      try {
        return await this.#transport.send(call);
      } catch (error) {
        if (!(error instanceof ApiError) || error.status !== 429 || attempt === THROTTLED_ATTEMPTS) throw error;
        await pause(Math.min(error.retryAfterMs ?? backOff(attempt, 100, 1000), MAX_RETRY_AFTER_MS), waits);
      }
    }
  }

  #orFenced(signal: AbortSignal | undefined): AbortSignal | undefined {
    const fenced = this.#fence?.signal;
    return signal && fenced && signal !== fenced ? AbortSignal.any([signal, fenced]) : (signal ?? fenced);
  }
}

/** An apply body is read as YAML, which refuses or folds these characters where JSON lets them stand. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

function writeQuery({ fieldManager = MANAGER.berth, dryRun }: WriteOptions): Query {
  return { fieldManager, dryRun: dryRun ? 'All' : undefined };
}

function withKind(r: Resource, object: KubeObject): KubeObject {
  return { ...object, apiVersion: apiVersionOf(r), kind: r.kind };
}

function ignoreNotFound(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
  return undefined;
}

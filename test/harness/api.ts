import { setTimeout as sleep } from 'node:timers/promises';
import { type Dispatcher, Pool } from 'undici';
import type { Access } from './kubeconfig.ts';

// biome-ignore lint/suspicious/noExplicitAny: the harness observes raw JSON and shares no types with the product
export type Json = any;

/** An object (anything with `kind` and `metadata`), or its kind, name and namespace (`default` if left out). */
export type Target = [object: Json] | [kind: string, name: string, namespace?: string];
type Patching = [object: Json, patch: Json] | [string, string, patch: Json] | [string, string, string, patch: Json];

export interface ListOptions {
  /** All namespaces if left out. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface RequestOptions {
  body?: Json;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export type WatchHandler = (type: 'ADDED' | 'MODIFIED' | 'DELETED', object: Json) => void;

interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

export const FIELD_MANAGER = 'berth-test';
const DISCOVERY = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';

export class ApiError extends Error {
  readonly status: number;

  constructor(request: string, status: number, text: string) {
    super(`${request}: ${status} ${text.startsWith('{') ? (JSON.parse(text).message ?? text) : text}`);
    this.status = status;
  }
}

/** For `.catch()`: swallows the given HTTP statuses and nothing else. */
export function ignore(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ApiError && statuses.includes(error.status)) return undefined;
    throw error;
  };
}

/** A small API client that shares no code with `src/`, so that it observes Berth independently. */
export class Api {
  /** What this client created, by uid. */
  readonly created = new Map<string, Json>();
  readonly #pool: Pool;
  readonly #headers: Record<string, string>;
  readonly #closed = new AbortController();
  #resources: Resource[] = [];
  #discovering: Promise<void> | undefined;

  constructor({ cluster, user }: Access) {
    const pem = (data?: string): Buffer | undefined => (data ? Buffer.from(data, 'base64') : undefined);
    this.#headers = user.token ? { authorization: `Bearer ${user.token}` } : {};
    this.#pool = new Pool(cluster.server, {
      allowH2: false,
      connections: 64,
      bodyTimeout: 0,
      headersTimeout: 60_000,
      connect: {
        ca: pem(cluster['certificate-authority-data']),
        cert: pem(user['client-certificate-data']),
        key: pem(user['client-key-data']),
        rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
      },
    });
  }

  /** Returns JSON parsed and anything else as text; throws `ApiError` unless the status is 2xx. */
  async request(method: string, path: string, options: RequestOptions = {}): Promise<Json> {
    const { headers, body } = await this.#send(method, path, options);
    return String(headers['content-type']).startsWith('application/json') ? body.json() : body.text();
  }

  async create(object: Json, query: RequestOptions['query'] = {}): Promise<Json> {
    const path = await this.#collection(object, object.metadata?.namespace ?? 'default');
    return this.#record(
      await this.request('POST', path, { body: object, query: { fieldManager: FIELD_MANAGER, ...query } }),
    );
  }

  async get(...target: Target): Promise<Json> {
    return this.request('GET', await this.path(...target));
  }

  /** Like `get`, but undefined if there is no such object. */
  find(...target: Target): Promise<Json | undefined> {
    return this.get(...target).catch(ignore(404));
  }

  async list(kind: string, options: ListOptions | string = {}): Promise<Json[]> {
    return (await this.#list(kind, typeof options === 'string' ? { namespace: options } : options)).items;
  }

  /** A merge patch, or a JSON patch if it is an array. */
  patch(...args: Patching): Promise<Json> {
    return this.#patch('', args);
  }

  patchStatus(...args: Patching): Promise<Json> {
    return this.#patch('/status', args);
  }

  /** Server-side apply, forced. */
  async apply(object: Json, { fieldManager = FIELD_MANAGER, subresource = '' } = {}): Promise<Json> {
    const response = await this.#send('PATCH', (await this.path(object)) + (subresource && `/${subresource}`), {
      body: object,
      query: { fieldManager, force: true },
      headers: { 'content-type': 'application/apply-patch+yaml' },
    });
    const applied = await response.body.json();
    return response.statusCode === 201 ? this.#record(applied) : applied;
  }

  /** Deletes as kubectl does (dependents follow in the background). DeleteOptions may come last. */
  async delete(...args: Target | Patching): Promise<Json> {
    const hasOptions = args.length > 1 && typeof args.at(-1) === 'object';
    const target = (hasOptions ? args.slice(0, -1) : args) as Target;
    const body = { propagationPolicy: 'Background', ...(hasOptions && args.at(-1)) };
    return this.request('DELETE', await this.path(...target), { body });
  }

  /** Reports what exists, resolves, then reports every change until stopped. Outlasts API server restarts. */
  async watch(kind: string, handler: WatchHandler, options: ListOptions = {}): Promise<{ stop(): void }> {
    const stopped = new AbortController();
    const signal = AbortSignal.any([stopped.signal, this.#closed.signal]);
    const known = new Map<string, Json>();
    const report: WatchHandler = (type, object) => {
      if (type === 'DELETED') known.delete(object.metadata.uid);
      else known.set(object.metadata.uid, object);
      // Outside the loop below, so that a handler's exception is not taken for a broken stream.
      queueMicrotask(() => signal.aborted || handler(type, object));
    };
    const relist = async (): Promise<string> => {
      const { items, metadata } = await this.#list(kind, options);
      const listed = new Set(items.map((item: Json) => item.metadata.uid));
      for (const [uid, object] of known) if (!listed.has(uid)) report('DELETED', object);
      for (const item of items) {
        const seen = known.get(item.metadata.uid)?.metadata.resourceVersion;
        if (seen !== item.metadata.resourceVersion) report(seen ? 'MODIFIED' : 'ADDED', item);
      }
      return metadata.resourceVersion;
    };
    const follow = async (first: string): Promise<void> => {
      for (let version: string | undefined = first; !signal.aborted; version = undefined) {
        try {
          await this.#stream(kind, options, version ?? (await relist()), report, signal);
        } catch {
          await sleep(100);
        }
      }
    };
    void follow(await relist());
    return { stop: () => stopped.abort() };
  }

  async path(...[target, name, namespace]: Target): Promise<string> {
    const metadata = typeof target === 'string' ? { name, namespace } : target.metadata;
    return `${await this.#collection(target, metadata.namespace ?? 'default')}/${encodeURIComponent(metadata.name)}`;
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.#pool.destroy();
  }

  async #send(method: string, path: string, options: RequestOptions): Promise<Dispatcher.ResponseData> {
    const query = Object.entries(options.query ?? {}).filter(([, value]) => value !== undefined);
    const response = await this.#pool.request({
      method,
      path,
      query: query.length > 0 ? Object.fromEntries(query) : undefined,
      headers: {
        'content-type': 'application/json',
        'user-agent': FIELD_MANAGER,
        ...this.#headers,
        ...options.headers,
      },
      body: options.body === undefined ? undefined : JSON.stringify(options.body),
      signal: options.signal,
    });
    if (response.statusCode < 300) return response;
    throw new ApiError(`${method} ${path}`, response.statusCode, await response.body.text());
  }

  async #patch(subresource: string, args: Patching): Promise<Json> {
    const body = args.at(-1);
    const headers = { 'content-type': `application/${Array.isArray(body) ? 'json' : 'merge'}-patch+json` };
    return this.request('PATCH', (await this.path(...(args.slice(0, -1) as Target))) + subresource, { body, headers });
  }

  async #list(target: string, { namespace, ...query }: ListOptions): Promise<Json> {
    const { apiVersion, kind } = await this.#resource(target);
    const list = await this.request('GET', await this.#collection(target, namespace), { query });
    return { ...list, items: list.items.map((item: Json) => ({ apiVersion, kind, ...item })) };
  }

  async #stream(
    kind: string,
    { namespace, ...selectors }: ListOptions,
    resourceVersion: string,
    report: WatchHandler,
    signal: AbortSignal,
  ): Promise<void> {
    const query = { ...selectors, watch: true, resourceVersion };
    const { body } = await this.#send('GET', await this.#collection(kind, namespace), { query, signal });
    const decoder = new TextDecoder();
    let partial = '';
    for await (const chunk of body) {
      const lines = (partial + decoder.decode(chunk, { stream: true })).split('\n');
      partial = lines.pop() ?? '';
      for (const { type, object } of lines.map((line) => JSON.parse(line))) {
        if (type === 'ERROR') throw new Error(object.message);
        report(type, object);
      }
    }
  }

  #record(object: Json): Json {
    const { apiVersion, kind, metadata: { name, namespace, uid } = {} as Json } = object;
    if (uid) this.created.set(uid, { apiVersion, kind, metadata: { name, namespace, uid } });
    return object;
  }

  async #collection(target: Json, namespace: string | undefined): Promise<string> {
    const { apiVersion, plural, namespaced } = await this.#resource(target);
    const scope = namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
    return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${scope}/${plural}`;
  }

  /** A kind named by text is `Kind` (the server's preferred group and version), `Kind.group` or `plural.group`. */
  async #resource(target: Json): Promise<Resource> {
    const matches = ({ kind, plural, apiVersion }: Resource): boolean =>
      typeof target === 'string'
        ? target === kind || [kind, plural].some((name) => target === `${name}.${apiVersion.split('/')[0]}`)
        : target.kind === kind && (target.apiVersion ?? apiVersion) === apiVersion;
    if (!this.#resources.some(matches)) {
      this.#discovering ??= this.#discover().finally(() => {
        this.#discovering = undefined;
      });
      await this.#discovering;
    }
    const resource = this.#resources.find(matches);
    if (!resource) throw new ApiError('discovery', 404, `the cluster does not serve ${target.kind ?? target}`);
    return resource;
  }

  async #discover(): Promise<void> {
    const headers = { accept: DISCOVERY };
    const lists = await Promise.all(['/api', '/apis'].map((path) => this.request('GET', path, { headers })));
    const groups = lists.flatMap((list) => list.items);
    this.#resources = groups.flatMap(({ metadata, versions }) =>
      versions.flatMap(({ version, resources = [] }: Json) =>
        resources.map((resource: Json) => ({
          apiVersion: metadata.name ? `${metadata.name}/${version}` : version,
          kind: resource.responseKind?.kind,
          plural: resource.resource,
          namespaced: resource.scope === 'Namespaced',
        })),
      ),
    );
  }
}

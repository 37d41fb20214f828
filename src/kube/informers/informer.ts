import type { Logger } from 'pino';
import { type KubeObject, keyOf, type Resource } from '../../api/meta.ts';
import type { KubeClient, Selection } from '../client.ts';
import { ApiError, hasStatus, messageOf, TransportError } from '../errors.ts';
import { backOff, pause, TimeSlice } from '../pacing.ts';
import { collectionPath } from '../paths.ts';
import { Freshness } from './freshness.ts';
import { type ChangeHandler, Store } from './store.ts';
import { type WatchEvent, watch } from './watch.ts';

/** The CRD of a kind that may be absent, and may come and go. */
export interface Definition {
  exists(): boolean;
  /** Resolves when a list might no longer get a 404. */
  worthTrying(signal: AbortSignal): Promise<void>;
}

export interface InformerOptions<T> extends Selection {
  log: Logger;
  /** Cuts an object down before it is stored. It must keep the name, namespace, uid and resourceVersion. */
  project?: (object: T) => T;
  /** The shortest life of one watch; the longest is half as much again. It bounds how long a stall goes unseen. */
  watchSeconds?: number;
  /** With this, a kind that is not served is no error: the cache is empty until it is. */
  definition?: Definition | undefined;
  /** With this, a lack of the right to watch is no error: it is logged with this text, and the cache is empty meanwhile. */
  ifForbidden?: string;
  /** A first list that is refused is tried again, like any later one, rather than thrown. */
  isPatient?: boolean;
  /** Lets the first list come from the API server's cache, which is far cheaper, once that has this resourceVersion. */
  notOlderThan?: string | undefined;
}

/** An informer, whatever its kind. */
export interface Cache {
  readonly resource: Resource;
  readonly freshness: Freshness;
  start(signal: AbortSignal): Promise<void>;
  tryOut(signal: AbortSignal): Promise<void>;
}

type State = 'new' | 'first-list' | 'watching' | 'relisting' | 'absent' | 'forbidden';

const WATCH_SECONDS = 16;
/** Only a watch that the server ends shows that events get through, so one that is in doubt is kept short. */
const TRIAL_SECONDS = 1;
const FIRST_RETRY_MS = 100;
const MAX_RETRY_MS = 3000;
const FORBIDDEN_RETRY_MS = 10_000;
/** A watch that lasted this long worked, however it ended. */
const HEALTHY_WATCH_MS = 900;

/** A cache of one kind, kept current by list and watch. Stored objects are shared: never change one. */
export class Informer<T extends KubeObject> implements Cache {
  readonly resource: Resource<T>;
  readonly freshness = new Freshness();
  readonly #client: KubeClient;
  readonly #options: InformerOptions<T>;
  readonly #log: Logger;
  readonly #store: Store<T>;
  #state: State = 'new';
  /** The store reflects every change up to this resourceVersion. */
  #position = '0';
  #failures = 0;
  #newest = 0;
  #isServed = false;
  readonly #onServed: (() => void)[] = [];

  constructor(client: KubeClient, resource: Resource<T>, o: InformerOptions<T>) {
    this.resource = resource;
    this.#client = client;
    this.#options = o;
    this.#log = o.log.child({ resource: resource.plural });
    this.#store = new Store(this.#log);
  }

  get size(): number {
    return this.#store.objects.size;
  }

  /** Whether the cluster has this kind. */
  get isServed(): boolean {
    return this.#isServed;
  }

  /** `handler` runs when `isServed` has changed. */
  onServed(handler: () => void): void {
    this.#onServed.push(handler);
  }

  /** The highest resourceVersion of any object seen. */
  get newest(): string | undefined {
    return this.#newest > 0 ? String(this.#newest) : undefined;
  }

  get(key: string): T | undefined {
    return this.#store.objects.get(key);
  }

  values(): IteratorObject<T> {
    return this.#store.objects.values();
  }

  /** `handler` runs right after each change to the store, those of the first list included. */
  onChange(handler: ChangeHandler<T>): void {
    this.#store.onChange(handler);
  }

  /** Returns a look-up of the objects filed under a key. `keysOf` must depend on the object alone. */
  index(keysOf: (object: T) => readonly string[]): (key: string) => T[] {
    if (this.#state !== 'new' || this.size > 0) throw new Error('an index must be added before the informer starts');
    return this.#store.index(keysOf);
  }

  /** Resolves when the first list is in, and keeps watching until `signal` is aborted. */
  async start(signal: AbortSignal): Promise<void> {
    if (this.#state !== 'new') throw new Error(`the ${this.resource.kind} informer was already started`);
    this.#state = this.#options.definition?.exists() === false ? 'absent' : 'first-list';
    while (this.#state === 'first-list' && !signal.aborted) await this.#step(signal);
    signal.throwIfAborted();
    void this.#follow(signal);
  }

  /** Lists once, for a reader that needs no watch. Any failure is thrown. */
  load(namespace = this.#options.namespace): Promise<void> {
    return this.#list(new AbortController().signal, namespace);
  }

  /** Rejects unless this kind can be listed and watched now, or done without. It stores nothing. */
  async tryOut(signal: AbortSignal): Promise<void> {
    const { namespace, labelSelector, fieldSelector, definition, ifForbidden } = this.#options;
    try {
      const { metadata } = await this.#client.request<{ metadata: { resourceVersion: string } }>({
        method: 'GET',
        path: collectionPath(this.resource, namespace),
        query: { labelSelector, fieldSelector, limit: 1 },
        signal,
      });
      const { resourceVersion } = metadata;
      const options = { ...this.#options, resourceVersion, timeoutSeconds: TRIAL_SECONDS, signal };
      await watch(this.#client, this.resource, options, () => {});
    } catch (error) {
      if (!(definition && hasStatus(error, 404)) && !(ifForbidden && hasStatus(error, 403))) throw error;
    }
  }

  /**
   * Stores the reply to a write or get ahead of the watch, so that the next reconcile sees it. A reply that the
   * stream has passed is dropped: the object may have been deleted since. Under a selector only cached objects are
   * updated, since the watch would never remove one that the selector does not match.
   */
  observe(reply: T): void {
    const { namespace, labelSelector, fieldSelector } = this.#options;
    if (namespace && this.resource.namespaced && reply.metadata.namespace !== namespace) return;
    if ((labelSelector || fieldSelector) && !sameUid(this.get(keyOf(reply.metadata)), reply)) return;
    if (versionOf(reply) > Number(this.#position)) this.#advance(reply);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) await this.#step(signal);
  }

  async #step(signal: AbortSignal): Promise<void> {
    const timeoutSeconds = this.#nextWatchSeconds();
    const overdueAt = performance.now() + timeoutSeconds * 1000;
    try {
      if (this.#state === 'absent') await this.#options.definition?.worthTrying(signal);
      if (this.#state === 'forbidden') await pause(FORBIDDEN_RETRY_MS, signal);
      await (this.#state === 'watching' ? this.#watch(timeoutSeconds, signal) : this.#list(signal));
      if (this.freshness.isStale) this.#log.info('the cache is current again');
      this.freshness.confirmed();
    } catch (error) {
      if (signal.aborted) return;
      if (this.#options.definition && hasStatus(error, 404)) return this.#vanish('absent');
      if (this.#options.ifForbidden && hasStatus(error, 403)) return this.#doWithout(error);
      if (this.#state === 'absent' || this.#state === 'forbidden') this.#state = 'relisting';
      if (this.#state === 'first-list' && !this.#options.isPatient && hasStatus(error, 401, 403, 404)) throw error;
      const isCut = this.#state === 'watching' && error instanceof TransportError && performance.now() < overdueAt;
      if (isCut) this.freshness.cut();
      else this.freshness.failed();
      if (this.#state === 'watching' && isPositionLost(error)) this.#state = 'relisting';
      // The server's cache may not yet have the version that a first list asks for.
      const isFirstTry = this.#state === 'first-list' && this.#failures === 0;
      const level = isPositionLost(error) || isFirstTry || !this.freshness.isStale ? 'debug' : 'warn';
      this.#log[level]({ error: messageOf(error), state: this.#state }, 'lost track of the API server; retrying');
      const asked = error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0;
      const delay = Math.max(asked, backOff(++this.#failures, FIRST_RETRY_MS, MAX_RETRY_MS));
      await pause(Math.min(delay, MAX_RETRY_MS), signal);
    }
  }

  #nextWatchSeconds(): number {
    if (this.freshness.isInDoubt) return TRIAL_SECONDS;
    return Math.floor((this.#options.watchSeconds ?? WATCH_SECONDS) * (1 + Math.random() / 2));
  }

  #doWithout(error: unknown): Promise<void> {
    if (this.#state !== 'forbidden') this.#log.warn({ error: messageOf(error) }, this.#options.ifForbidden);
    return this.#vanish('forbidden');
  }

  async #vanish(state: 'absent' | 'forbidden'): Promise<void> {
    const slice = new TimeSlice();
    this.#state = state;
    for (const key of this.#store.objects.keys()) {
      this.#store.set(key, undefined);
      if (slice.spent) await slice.next();
    }
    this.#setServed(false);
    this.freshness.confirmed();
  }

  #setServed(isServed: boolean): void {
    if (this.#isServed === isServed) return;
    this.#isServed = isServed;
    if (this.#options.definition) this.#log.info(isServed ? 'the kind is served' : 'the kind is no longer served');
    for (const handler of this.#onServed) handler();
  }

  /** Pages are applied as they come, so a relist never holds a second copy of the cluster. */
  async #list(signal: AbortSignal, namespace = this.#options.namespace): Promise<void> {
    const slice = new TimeSlice();
    const listed = new Set<string>();
    let version = this.#position;
    // A list from before our position means that etcd was restored, and cached versions say nothing.
    let rewound = false;
    const isFirstTry = this.#state === 'first-list' && this.#failures === 0;
    const notOlderThan = isFirstTry ? this.#options.notOlderThan : undefined;
    const selection = { ...this.#options, namespace, notOlderThan };
    for await (const page of this.#client.pages(this.resource, selection, signal)) {
      version = page.resourceVersion;
      rewound = Number(version) < Number(this.#position);
      for (const item of page.items) {
        signal.throwIfAborted();
        listed.add(keyOf(item.metadata));
        if (rewound) this.#put(item);
        else this.#advance(item);
        if (slice.spent) await slice.next();
      }
    }
    this.#position = version;
    for (const [key, cached] of this.#store.objects) {
      signal.throwIfAborted();
      if (!listed.has(key) && (rewound || !(versionOf(cached) > Number(version)))) this.#store.set(key, undefined);
      if (slice.spent) await slice.next();
    }
    this.#state = 'watching';
    this.#setServed(true);
  }

  async #watch(timeoutSeconds: number, signal: AbortSignal): Promise<void> {
    const resourceVersion = this.#position;
    const options = { ...this.#options, resourceVersion, timeoutSeconds, signal };
    const began = performance.now();
    const worked = (): boolean => this.#position !== resourceVersion || performance.now() - began >= HEALTHY_WATCH_MS;
    try {
      await watch(this.#client, this.resource, options, (event) => this.#onEvent(event));
    } finally {
      if (worked()) this.#failures = 0;
    }
    if (!worked()) throw new Error('the watch ended at once');
  }

  #onEvent({ type, object }: WatchEvent<T>): void {
    this.#position = object.metadata.resourceVersion ?? this.#position;
    if (type === 'DELETED') this.#remove(object);
    else if (type !== 'BOOKMARK') this.#advance(object);
  }

  /** Spares only a namesake that was created later and observed ahead of the stream. */
  #remove(object: T): void {
    const key = keyOf(object.metadata);
    const cached = this.get(key);
    if (cached && (sameUid(cached, object) || !(versionOf(cached) > versionOf(object))))
      this.#store.set(key, undefined);
  }

  #advance(object: T): void {
    const cached = this.get(keyOf(object.metadata));
    if (!cached || !(versionOf(object) <= versionOf(cached))) this.#put(object);
  }

  #put(object: T): void {
    const key = keyOf(object.metadata);
    this.#newest = Math.max(this.#newest, versionOf(object) || 0);
    if (!sameUid(this.get(key), object)) this.#store.set(key, undefined);
    const { managedFields: _, ...metadata } = object.metadata;
    const lean = { ...object, metadata };
    try {
      this.#store.set(key, this.#options.project ? this.#options.project(lean) : lean);
    } catch (err) {
      this.#log.error({ err, key }, 'cannot read an object; ignoring this version of it');
    }
  }
}

function versionOf(object: KubeObject): number {
  return Number(object.metadata.resourceVersion);
}

function sameUid(cached: KubeObject | undefined, object: KubeObject): boolean {
  return cached !== undefined && cached.metadata.uid === object.metadata.uid;
}

/** Watching again from the same place would fail again: it is too old, is in the future, or cannot be decoded. */
function isPositionLost(error: unknown): boolean {
  if (error instanceof SyntaxError || hasStatus(error, 410)) return true;
  return error instanceof ApiError && error.message.includes('Too large resource version');
}

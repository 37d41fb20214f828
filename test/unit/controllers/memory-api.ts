/** An API server in memory, in the shape of a KubeClient. It knows versions, generations and finalizers. */
import { once } from 'node:events';
import { sameJson } from '../../../src/api/json.ts';
import { apiVersionOf, keyOf, timestamp } from '../../../src/api/meta.ts';
import { ApiError } from '../../../src/kube/errors.ts';
import type { Json } from '../../harness/api.ts';

export class MemoryApi {
  /** Every write of the client, as `verb Kind`. */
  writes: string[] = [];
  /** Runs before each write of the client, and may throw. */
  onWrite: (write: string) => void = () => {};
  version = 1;
  readonly #objects = new Map<string, Json>();
  readonly #history: Json[] = [];
  readonly #watches = new Set<(event: Json) => void>();
  readonly #kinds = new Map<string, string>();

  all(kind: string): Json[] {
    return [...this.#objects.values()].filter((object) => object.kind === kind);
  }

  put(object: Json): Json {
    const old = this.#objects.get(idOf(object.kind, object.metadata));
    const metadata = {
      uid: `uid-${this.version}`,
      creationTimestamp: timestamp(Date.now()),
      ...object.metadata,
      generation: (old?.metadata.generation ?? 0) + Number(!old || !sameJson(old.spec, object.spec)),
    };
    if (old && sameJson({ ...object, metadata }, old)) return old;
    const stored = JSON.parse(
      JSON.stringify({ ...object, metadata: { ...metadata, resourceVersion: `${++this.version}` } }),
    );
    const isGone = metadata.deletionTimestamp && !metadata.finalizers?.length;
    if (isGone) this.#objects.delete(idOf(object.kind, metadata));
    else this.#objects.set(idOf(object.kind, metadata), stored);
    const event = { type: isGone ? 'DELETED' : 'MODIFIED', object: stored };
    this.#history.push(event);
    for (const send of this.#watches) send(event);
    return stored;
  }

  /** Merge-patches the present version of an object. */
  edit({ kind, metadata }: Json, patch: Json): Json {
    return this.put(merged(this.#objects.get(idOf(kind, metadata)), patch));
  }

  remove(object: Json): void {
    this.edit(object, { metadata: { deletionTimestamp: timestamp(Date.now()) } });
  }

  async *pages({ kind, plural }: Json, { labelSelector }: Json): AsyncGenerator<Json> {
    this.#kinds.set(plural, kind);
    yield { items: this.all(kind).filter((each) => selects(labelSelector, each)), resourceVersion: `${this.version}` };
  }

  async stream({ path, signal, onData }: Json): Promise<void> {
    const { pathname, searchParams: query } = new URL(path, 'http://memory');
    const kind = this.#kinds.get(pathname.split('/').at(-1) ?? '');
    let sent = Promise.resolve();
    const send = (event: Json): void => {
      if (event.object.kind === kind && selects(query.get('labelSelector'), event.object))
        sent = sent.then(() => onData(Buffer.from(`${JSON.stringify(event)}\n`)));
    };
    this.#history.slice(Number(query.get('resourceVersion')) - 1).forEach(send);
    this.#watches.add(send);
    if (!signal.aborted) await once(signal, 'abort');
    this.#watches.delete(send);
  }

  async get({ kind }: Json, ref: Json): Promise<Json> {
    return this.#objects.get(idOf(kind, ref));
  }

  async create(resource: Json, object: Json): Promise<Json> {
    await this.#receive('create', resource);
    if (await this.get(resource, object.metadata)) throw new ApiError(409, 'AlreadyExists', 'it exists');
    return this.put({ ...object, apiVersion: apiVersionOf(resource), kind: resource.kind });
  }

  async patch(resource: Json, ref: Json, patch: Json, { type }: Json = {}): Promise<Json> {
    await this.#receive('patch', resource);
    return this.#change(resource, ref, (old) => (type === 'json' ? patched(old, patch) : merged(old, patch)));
  }

  async apply(resource: Json, object: Json): Promise<Json> {
    await this.#receive('apply', resource);
    return this.#change(resource, object.metadata, (old) => merged(old, object));
  }

  async delete(resource: Json, ref: Json): Promise<void> {
    await this.#receive('delete', resource);
    if (await this.get(resource, ref)) this.remove({ kind: resource.kind, metadata: ref });
  }

  async #receive(verb: string, { kind }: Json): Promise<void> {
    this.writes.push(`${verb} ${kind}`);
    this.onWrite(`${verb} ${kind}`);
    await new Promise(setImmediate);
  }

  #change({ kind }: Json, ref: Json, change: (old: Json) => Json): Json {
    const old = this.#objects.get(idOf(kind, ref));
    if (!old) throw new ApiError(404, 'NotFound', 'it is gone');
    const next = change(old);
    if (next.metadata.resourceVersion !== old.metadata.resourceVersion)
      throw new ApiError(409, 'Conflict', 'it changed');
    return this.put(next);
  }
}

function idOf(kind: string, ref: Json): string {
  return `${kind}/${keyOf(ref)}`;
}

function selects(selector: string | null | undefined, { metadata }: Json): boolean {
  const [key, value] = selector?.split('=') ?? [];
  return key === undefined || metadata.labels?.[key] === value;
}

function merged(base: Json, patch: Json): Json {
  if (patch?.constructor !== Object) return patch ?? undefined;
  const changes = Object.entries(patch).filter(([, value]) => value !== undefined);
  return { ...base, ...Object.fromEntries(changes.map(([key, value]) => [key, merged(base?.[key], value)])) };
}

function patched(object: Json, operations: Json[]): Json {
  const draft = structuredClone(object);
  for (const { path, value } of operations) {
    const steps = path.split('/').map((step: string) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
    steps.slice(1, -1).reduce((parent: Json, step: string) => parent[step], draft)[steps.at(-1)] = value;
  }
  return draft;
}

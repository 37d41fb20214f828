import { isDeepStrictEqual } from 'node:util';
import { type Api, ignore, type Json } from '../api.ts';
import { merge } from '../builders.ts';

/** Objects by kind, and then by uid. */
export type Cache = Map<string, Map<string, Json>>;

/** What a simulated operator reads and writes with. What it reads is shared, and must not be changed in place. */
export class Client {
  readonly api: Api;
  /** Asks for another pass after so many milliseconds. */
  readonly requeueAfter: (milliseconds: number) => void;
  readonly #cache: Cache;

  constructor(api: Api, cache: Cache, requeueAfter: (milliseconds: number) => void) {
    this.api = api;
    this.#cache = cache;
    this.requeueAfter = requeueAfter;
  }

  list(kind: string, namespace?: string, labels: Record<string, string> = {}): Json[] {
    const objects = this.#cache.get(kind);
    if (!objects) throw new Error(`No controller reads ${kind}`);
    return [...objects.values()].filter(
      ({ metadata }) =>
        (!namespace || metadata.namespace === namespace) &&
        Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value),
    );
  }

  find(kind: string, name: string, namespace?: string): Json | undefined {
    return this.list(kind, namespace).find(({ metadata }) => metadata.name === name);
  }

  /** What `owner` controls, including what is being deleted. */
  owned(owner: Json, kind: string): Json[] {
    const { namespace, uid } = owner.metadata;
    return this.list(kind, namespace).filter((object) => controllerOf(object)?.uid === uid);
  }

  /** Creates `object` under the control of `owner`, unless its name is taken. Its kind must be one that is read. */
  async create(owner: Json, object: Json): Promise<void> {
    const { apiVersion, kind, metadata } = owner;
    const { name, namespace, uid } = metadata;
    if (this.find(object.kind, object.metadata.name, namespace)) return;
    const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
    await this.api.create(merge(object, { metadata: { namespace, ownerReferences } })).catch(ignore(409));
  }

  /** Deletes this very object, once. */
  async delete(object: Json, options: Json = {}): Promise<void> {
    const { uid, deletionTimestamp } = object.metadata;
    if (!deletionTimestamp) await this.api.delete(object, { preconditions: { uid }, ...options }).catch(ignore(404));
  }

  /** Replaces `object` with a copy that `change` has edited, if that differs. */
  async update(object: Json, change: (copy: Json) => unknown): Promise<void> {
    const copy = structuredClone(object);
    change(copy);
    await this.#replace(object, copy, '');
  }

  /** Replaces the whole status, if it differs. */
  setStatus(object: Json, status: Json): Promise<void> {
    return this.#replace(object, { ...object, status }, '/status');
  }

  async #replace(object: Json, replacement: Json, subresource: string): Promise<void> {
    const body = JSON.parse(JSON.stringify(replacement));
    if (isDeepStrictEqual(body, object)) return;
    await this.api.request('PUT', (await this.api.path(object)) + subresource, { body });
  }
}

export function controllerOf({ metadata }: Json): Json | undefined {
  return metadata.ownerReferences?.find(({ controller }: Json) => controller);
}

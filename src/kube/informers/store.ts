import type { Logger } from 'pino';
import type { KubeObject } from '../../api/meta.ts';

export type ChangeHandler<T> = (next: T | undefined, old: T | undefined) => void;

interface Index<T> {
  keysOf: (object: T) => readonly string[];
  buckets: Map<string, Set<T>>;
}

/** Objects by key, with indexes and change handlers. A callback that throws affects nothing else. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #indexes: Index<T>[] = [];
  readonly #handlers: ChangeHandler<T>[] = [];
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  get objects(): ReadonlyMap<string, T> {
    return this.#objects;
  }

  onChange(handler: ChangeHandler<T>): void {
    this.#handlers.push(handler);
  }

  index(keysOf: (object: T) => readonly string[]): (key: string) => T[] {
    const buckets = new Map<string, Set<T>>();
    this.#indexes.push({ keysOf, buckets });
    return (key) => [...(buckets.get(key) ?? [])];
  }

  /** Stores `next`, or removes the object if it is undefined. */
  set(key: string, next: T | undefined): void {
    const old = this.#objects.get(key);
    if (next === old) return;
    if (next) this.#objects.set(key, next);
    else this.#objects.delete(key);
    for (const index of this.#indexes) {
      if (old) this.#unfile(index, key, old);
      if (next) this.#file(index, key, next);
    }
    for (const handler of this.#handlers) {
      try {
        handler(next, old);
      } catch (err) {
        this.#log.error({ err, key }, 'a change handler failed');
      }
    }
  }

  #file(index: Index<T>, key: string, object: T): void {
    for (const name of this.#bucketsOf(index, key, object)) {
      const bucket = index.buckets.get(name);
      if (bucket) bucket.add(object);
      else index.buckets.set(name, new Set([object]));
    }
  }

  #unfile(index: Index<T>, key: string, object: T): void {
    for (const name of this.#bucketsOf(index, key, object)) {
      const bucket = index.buckets.get(name);
      if (bucket?.delete(object) && bucket.size === 0) index.buckets.delete(name);
    }
  }

  #bucketsOf(index: Index<T>, key: string, object: T): readonly string[] {
    try {
      return index.keysOf(object);
    } catch (err) {
      this.#log.error({ err, key }, 'cannot index an object');
      return [];
    }
  }
}

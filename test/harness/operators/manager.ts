import { type Api, ApiError, type Json } from '../api.ts';
import { type Cache, Client } from './client.ts';
import type { Controller } from './operator.ts';

const RETRY_MS = 250;
const KEPT_ERRORS = 100;

interface Loop {
  controller: Controller;
  client: Client;
  due: boolean;
  running: boolean;
  timer?: { at: number; handle: NodeJS.Timeout };
}

/** Runs controllers from one watch per kind. A pass visits every object, so no event needs to be traced to an owner. */
export class Manager {
  /** The latest distinct failures, other than those that a stale cache explains. Each is retried. */
  readonly errors = new Set<string>();
  readonly #api: Api;
  readonly #cache: Cache = new Map();
  readonly #loops: Loop[];
  #active = false;

  constructor(api: Api, controllers: Controller[]) {
    this.#api = api;
    this.#loops = controllers.map((controller) => {
      const client = new Client(api, this.#cache, (wait) => this.#wakeAfter(loop, wait));
      const loop: Loop = { controller, client, due: false, running: false };
      return loop;
    });
  }

  async start(): Promise<void> {
    const kinds = new Set(this.#loops.flatMap(({ controller }) => [controller.kind, ...controller.reads]));
    await Promise.all(kinds.values().map((kind) => this.#watch(kind)));
    this.resume();
  }

  /** Holds the controllers still, as if their process were down. A pass that is under way ends first. */
  pause(): void {
    this.#active = false;
  }

  resume(): void {
    this.#active = true;
    for (const loop of this.#loops) void this.#wake(loop);
  }

  async stop(): Promise<void> {
    this.pause();
    await this.#api.close();
  }

  async #watch(kind: string): Promise<void> {
    const objects = new Map<string, Json>();
    this.#cache.set(kind, objects);
    const loops = this.#loops.filter(({ controller }) => controller.kind === kind || controller.reads.includes(kind));
    await this.#api.watch(kind, (type, object) => {
      if (type === 'DELETED') objects.delete(object.metadata.uid);
      else objects.set(object.metadata.uid, object);
      for (const loop of loops) this.#wakeAfter(loop, 0);
    });
  }

  #wakeAfter(loop: Loop, wait: number): void {
    const at = Date.now() + wait;
    if (loop.timer && loop.timer.at <= at) return;
    clearTimeout(loop.timer?.handle);
    const handle = setTimeout(() => {
      loop.timer = undefined;
      void this.#wake(loop);
    }, wait).unref();
    loop.timer = { at, handle };
  }

  async #wake(loop: Loop): Promise<void> {
    loop.due = true;
    if (loop.running) return;
    loop.running = true;
    while (loop.due && this.#active) {
      loop.due = false;
      const objects = loop.client.list(loop.controller.kind).filter(({ metadata }) => !metadata.deletionTimestamp);
      await Promise.all(objects.map((object) => this.#reconcile(loop, object)));
    }
    loop.running = false;
  }

  async #reconcile(loop: Loop, object: Json): Promise<void> {
    try {
      await loop.controller.reconcile(object, loop.client);
    } catch (error) {
      this.#wakeAfter(loop, RETRY_MS);
      if (error instanceof ApiError && [404, 409].includes(error.status)) return;
      this.errors.add(
        `${object.kind} ${object.metadata.name}: ${error instanceof ApiError ? error : (error as Error).stack}`,
      );
      if (this.errors.size > KEPT_ERRORS) this.errors.delete(this.errors.values().next().value as string);
    }
  }
}

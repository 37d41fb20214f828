import type { Node } from '../../api/core.ts';
import {
  DO_NOT_DISRUPT,
  PROTECTED_BY,
  type Protection,
  protectionPatch,
  SCALE_DOWN_DISABLED,
} from '../../api/scale-down.ts';
import { NODE_POOL_LABEL } from '../../fit/pools/label-keys.ts';
import { hasStatus, messageOf } from '../../kube/errors.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import { follow } from '../../watch/follow.ts';
import type { Context } from '../context.ts';
import { patchObserved } from '../patching.ts';
import { ProtectedNodes } from './protected-nodes.ts';

/** However much the core changes, its promises are looked at no more often than this. */
const SURVEY_MS = 1000;
const FORBIDDEN_RETRY_MS = 60_000;

/** Annotates the nodes whose room is promised, so that their autoscaler leaves them, and takes that back afterwards. */
export class ProtectionReconciler {
  readonly #context: Context;
  readonly #nodes = new ProtectedNodes();
  readonly #timer: WorkQueue;
  readonly #queue: WorkQueue;
  #hasWarned = false;

  constructor(context: Context) {
    this.#context = context;
    this.#timer = context.workers.queue('node-timer', () => this.#survey());
    this.#queue = context.workers.queue('node', (name) => this.#reconcile(name));
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    await follow(caches.nodes, log, (name, next, old) => {
      if (!next) return;
      if (!old && next.metadata.annotations?.[PROTECTED_BY] !== undefined) this.#nodes.adopt(name);
      if (this.#patchFor(next)) this.#queue.add(name, WritePriority.status);
    });
    caches.staleness.onChange(() => this.coreChanged());
    this.coreChanged();
  }

  /** The scheduling loop calls it after each slice. */
  coreChanged(): void {
    if (this.#hasAutoscaler || !this.#nodes.isEmpty) this.#timer.addAfter('', WritePriority.start, SURVEY_MS);
  }

  get #hasAutoscaler(): boolean {
    const { catalog } = this.#context.core;
    return catalog.hasAutoscaler || catalog.nodePools.size > 0;
  }

  #survey(): void {
    const { core, caches, now } = this.#context;
    // Nothing is decided on a stale cache, so a new leader may not have planned its holds yet.
    if (caches.staleness.pausesAdmissions) return;
    const promised = core.promisedNodes();
    for (const name of promised.keys()) {
      const node = caches.nodes.get(name);
      if (!node || !this.#protectionOf(node)) promised.delete(name);
    }
    this.#queue.addAll(this.#nodes.update(promised, now()), WritePriority.status);
    const { dueAt } = this.#nodes;
    if (dueAt < Infinity) this.#timer.addAfter('', WritePriority.start, Math.max(dueAt - now(), SURVEY_MS));
  }

  /** The annotation that the node's autoscaler obeys, if it may have one. */
  #protectionOf({ metadata }: Node): Protection | undefined {
    const { catalog } = this.#context.core;
    if (catalog.nodePools.has(metadata.labels?.[NODE_POOL_LABEL] ?? '')) return DO_NOT_DISRUPT;
    return catalog.hasAutoscaler ? SCALE_DOWN_DISABLED : undefined;
  }

  #patchFor(node: Node): ReturnType<typeof protectionPatch> {
    if (!this.#nodes.has(node.metadata.name)) return protectionPatch(node, undefined);
    const protection = this.#protectionOf(node);
    return protection && protectionPatch(node, protection);
  }

  /** A merge patch cannot create a node, and its version keeps it from overwriting an annotation that has just been set. */
  async #reconcile(name: string): Promise<void> {
    const { client, caches, log } = this.#context;
    const node = caches.nodes.get(name);
    const annotations = node && this.#patchFor(node);
    if (!node || !annotations) return;
    try {
      await patchObserved(client, caches.nodes, node, { metadata: { annotations } });
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      const why = messageOf(error);
      if (!this.#hasWarned) log.warn({ why }, 'promised nodes are not protected from scale-down; grant patch on nodes');
      this.#hasWarned = true;
      this.#queue.addAfter(name, WritePriority.status, FORBIDDEN_RETRY_MS);
    }
  }
}

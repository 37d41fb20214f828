import type { Workload } from '../../api/kueue/index.ts';
import type { KubeObject } from '../../api/meta.ts';
import { isRefusal } from '../../kube/errors.ts';
import type { Informer } from '../../kube/informers/informer.ts';
import type { Context } from '../context.ts';

/** The field of an object's metadata that a start changes. */
type Version = 'generation' | 'resourceVersion';

/**
 * A start that got no reply may have landed, or may yet, so its job counts as running. The doubt lasts until the cache
 * holds a later version of the object, which either shows the start or makes the API server refuse it.
 */
export class Starts<T extends KubeObject> {
  readonly #context: Context;
  readonly #informer: Informer<T>;
  readonly #version: Version;
  /** By UID, the version on top of which a start was sent. */
  readonly #sent = new Map<string | undefined, unknown>();

  constructor(context: Context, informer: Informer<T>, version: Version) {
    this.#context = context;
    this.#informer = informer;
    this.#version = version;
    informer.onChange((next, old) => (next && this.isInDoubt(next)) || this.#sent.delete(old?.metadata.uid));
  }

  isInDoubt({ metadata }: T): boolean {
    return this.#sent.has(metadata.uid) && this.#sent.get(metadata.uid) === metadata[this.#version];
  }

  async attempt(object: T, workload: Workload, write: () => Promise<unknown>): Promise<void> {
    const wasInDoubt = this.isInDoubt(object);
    this.#sent.set(object.metadata.uid, object.metadata[this.#version]);
    try {
      await write();
    } catch (error) {
      if (isRefusal(error) && !wasInDoubt) this.#sent.delete(object.metadata.uid);
      throw error;
    }
    const message = `Started on the quota of ClusterQueue ${workload.status?.admission?.clusterQueue}`;
    this.#context.recorder.record(this.#informer.resource, object, 'Normal', 'Started', message);
  }
}

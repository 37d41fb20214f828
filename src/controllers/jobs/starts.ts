import type { Workload } from '../../api/kueue/index.ts';
import type { KubeObject } from '../../api/meta.ts';
import { isRefusal } from '../../kube/errors.ts';
import type { Informer } from '../../kube/informers/informer.ts';
import type { Context } from '../context.ts';

/**
 * A start that got no reply may have landed, or may yet, so its job counts as running. The doubt lasts until the cache
 * holds a later version of the object, which either shows the start or makes the API server refuse it.
 */
export class Starts<T extends KubeObject> {
  readonly #context: Context;
  readonly #informer: Informer<T>;
  /** By UID, the resourceVersion on top of which a start was sent. */
  readonly #sent = new Map<string | undefined, string | undefined>();

  constructor(context: Context, informer: Informer<T>) {
    this.#context = context;
    this.#informer = informer;
    informer.onChange((next, old) => (next && this.isInDoubt(next)) || this.#sent.delete(old?.metadata.uid));
  }

  isInDoubt({ metadata }: T): boolean {
    return this.#sent.has(metadata.uid) && this.#sent.get(metadata.uid) === metadata.resourceVersion;
  }

  async attempt(object: T, workload: Workload, write: () => Promise<unknown>): Promise<void> {
    const wasInDoubt = this.isInDoubt(object);
    this.#sent.set(object.metadata.uid, object.metadata.resourceVersion);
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

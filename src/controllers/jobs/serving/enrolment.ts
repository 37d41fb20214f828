import { PODS } from '../../../api/core.ts';
import { mergePatch } from '../../../api/json.ts';
import { MANAGED } from '../../../api/keys.ts';
import { keyOf } from '../../../api/meta.ts';
import { isWaiting } from '../../../jobs/pods/pod.ts';
import { enrolled, frameworkOf, ORDINAL, olderWorkloadName } from '../../../jobs/pods/serving.ts';
import { type WorkQueue, WritePriority } from '../../../kube/workers/work-queue.ts';
import { follow } from '../../../watch/follow.ts';
import type { GatedCaches } from '../../../watch/gated-caches.ts';
import type { Context } from '../../context.ts';
import { patchObserved } from '../../patching.ts';

/**
 * Berth's webhook gates a StatefulSet's pod and puts it in its group at once. Kueue's only gates it, and leaves the
 * rest to its leader, so a swap can leave a gated pod in no group.
 */
export class EnrolmentReconciler {
  readonly #context: Context;
  readonly #gated: GatedCaches;
  readonly #queue: WorkQueue;

  constructor(context: Context, gated: GatedCaches) {
    this.#context = context;
    this.#gated = gated;
    this.#queue = context.workers.queue('enrolment', (key) => this.#reconcile(key));
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    if (this.#gated.parents.size === 0) return;
    await follow(caches.pods, log, (key, pod) => {
      const labels = pod?.metadata.labels;
      if (pod && labels?.[ORDINAL] && !labels[MANAGED] && isWaiting(pod)) this.#queue.add(key, WritePriority.start);
    });
  }

  async #reconcile(key: string): Promise<void> {
    const { client, caches } = this.#context;
    const seen = caches.pods.get(key);
    const pod = seen && (await client.get(PODS, seen.metadata));
    const [kind, parents] = [...this.#gated.parents].find(([it]) => pod && it.framework === frameworkOf(pod)) ?? [];
    const name = pod && kind?.parentNameOf(pod);
    if (!pod || !kind || !name || !isWaiting(pod)) return;
    const ref = { namespace: pod.metadata.namespace, name };
    const parent = parents?.get(keyOf(ref)) ?? (await client.get(kind.resource, ref));
    const older = parent && olderWorkloadName(kind, parent);
    const next =
      parent && enrolled(kind, parent, pod, older ? caches.workloads.get(keyOf({ ...ref, name: older })) : undefined);
    const patch = next && mergePatch(pod, next);
    if (patch) await patchObserved(client, caches.pods, pod, { ...patch });
  }
}

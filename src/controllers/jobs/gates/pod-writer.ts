import { PODS, type Pod } from '../../../api/core.ts';
import { type Injection, inject } from '../../../api/injection.ts';
import { mergePatch } from '../../../api/json.ts';
import { ADMISSION_GATE, MANAGED, MANAGER } from '../../../api/keys.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { timestamp } from '../../../api/meta.ts';
import { GROUP_TOTAL, START_CALLED_OFF, TERMINATION_TARGET } from '../../../jobs/pods/keys.ts';
import { hasPodFinalizer, isGated, isLive, totalOf } from '../../../jobs/pods/pod.ts';
import type { Stop } from '../../../jobs/stop.ts';
import { isNotFound, isRefusal, messageOf } from '../../../kube/errors.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import type { Context } from '../../context.ts';
import { patchObserved } from '../../patching.ts';
import type { Starts } from '../starts.ts';

/** Writes in flight for one group. */
const WIDTH = 8;

/** The writes that can be made to queued pods. One pod that is refused does not hold up the others. */
export class PodWriter {
  readonly #context: Context;
  readonly #pods: Informer<Pod>;
  readonly #starts: Starts<Pod>;

  constructor(context: Context, pods: Informer<Pod>, starts: Starts<Pod>) {
    this.#context = context;
    this.#pods = pods;
    this.#starts = starts;
  }

  /** Lifts the admission gate alone; steering lifts the other. `mayStart` is asked anew just before each write. */
  start(
    pods: readonly Pod[],
    workload: Workload,
    injectionsOf: (pod: Pod) => readonly Injection[],
    mayStart: () => boolean,
  ): Promise<void> {
    const { recorder, metrics, now } = this.#context;
    const whileAllowed = function* (): Generator<Pod> {
      for (const pod of pods) {
        if (!mayStart()) return;
        yield pod;
      }
    };
    return this.#each(whileAllowed(), async (pod) => {
      const injected = inject(pod, injectionsOf(pod));
      if ('conflict' in injected) return;
      const schedulingGates = pod.spec.schedulingGates?.filter(({ name }) => name !== ADMISSION_GATE);
      const next = { ...pod, metadata: injected.metadata, spec: { ...injected.spec, schedulingGates } };
      try {
        await this.#starts.attempt(pod, workload, () => this.#patch(pod, { ...mergePatch(pod, next) }));
      } catch (error) {
        if (isRefusal(error)) recorder.record(PODS, pod, 'Warning', 'FailedToStart', messageOf(error));
        throw error;
      }
      metrics.gateRemoved(ADMISSION_GATE, pod, workload, now());
    });
  }

  /** Settles the starts that got no reply: each either shows, or can no longer land. */
  callOff(pods: readonly Pod[]): Promise<void> {
    return this.#each(
      pods.filter((pod) => this.#starts.isInDoubt(pod)),
      (pod) => this.#patch(pod, { metadata: { annotations: { [START_CALLED_OFF]: pod.metadata.resourceVersion } } }),
    );
  }

  /** A pod cannot be gated again, so it is deleted, with a condition that tells its owner why. */
  stop(pods: readonly Pod[], { reason, message }: Stop): Promise<void> {
    const { client, recorder, now } = this.#context;
    const condition = { type: TERMINATION_TARGET, status: 'True', reason, message };
    const status = { conditions: [{ ...condition, lastTransitionTime: timestamp(now()) }] };
    return this.#each(pods, async (pod) => {
      const { name, namespace, uid } = pod.metadata;
      const options = { fieldManager: MANAGER.podStatus, subresource: 'status' };
      await client.apply(PODS, { metadata: { name, namespace, uid }, status }, options);
      await this.#delete(pod);
      recorder.record(PODS, pod, 'Normal', 'Stopped', message);
    });
  }

  /** Deletes pods that the group has no place for. */
  dismiss(surplus: readonly Pod[]): Promise<void> {
    return this.#each(surplus, async (pod) => {
      // The patch names the version that was seen, so a pod that has been started since is spared.
      await this.#dropFinalizer(pod);
      await this.#delete(pod);
      this.#context.recorder.record(PODS, pod, 'Normal', 'ExcessPodDeleted', 'The group has all its pods already');
    });
  }

  /** Kueue takes a group to be unready while it has fewer pods than one of them gives as the total. */
  lowerTotal(pods: readonly Pod[], total: number): Promise<void> {
    const stale = pods.filter((pod) => total > 0 && isLive(pod) && !isGated(pod) && (totalOf(pod) ?? 0) > total);
    return this.#each(stale, (pod) =>
      this.#patch(pod, { metadata: { annotations: { [GROUP_TOTAL]: String(total) } } }),
    );
  }

  /** Removes the finalizer, so that the pods can go. */
  release(pods: readonly Pod[]): Promise<void> {
    return this.#each(pods.filter(hasPodFinalizer), (pod) => this.#dropFinalizer(pod));
  }

  #dropFinalizer(pod: Pod): Promise<unknown> {
    return this.#patch(pod, { metadata: { finalizers: pod.metadata.finalizers?.filter((it) => it !== MANAGED) } });
  }

  #delete({ metadata }: Pod): Promise<void> {
    return this.#context.client.delete(PODS, metadata, { uid: metadata.uid });
  }

  #patch(pod: Pod, patch: Record<string, unknown>): Promise<unknown> {
    return patchObserved(this.#context.client, this.#pods, pod, patch);
  }

  async #each(pods: Iterable<Pod>, write: (pod: Pod) => Promise<unknown>): Promise<void> {
    const remaining = Iterator.from(pods);
    const errors: unknown[] = [];
    const drain = async (): Promise<void> => {
      for (const pod of remaining) await write(pod).catch((error) => isNotFound(error) || errors.push(error));
    };
    await Promise.all(Array.from({ length: WIDTH }, () => drain().catch((error) => errors.push(error))));
    if (errors.length > 0) throw errors[0];
  }
}

import { PODS, type Pod } from '../../../api/core.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { controllerOf, keyOf } from '../../../api/meta.ts';
import { compose, workloadOfPods } from '../../../jobs/pods/composition.ts';
import { PodGroup } from '../../../jobs/pods/group.ts';
import { groupNameOf, isGated, isLive } from '../../../jobs/pods/pod.ts';
import { frameworkOf, queuesPlainPods, servingKinds } from '../../../jobs/pods/serving.ts';
import { asksForQuota, prebuiltWorkloadOf } from '../../../jobs/settings.ts';
import type { Context } from '../../context.ts';
import type { PodWriter } from './pod-writer.ts';
import { createWorkload, isOpenNamespace } from './workload-upkeep.ts';

/** Deals with queued pods that have no Workload. */
export class Newcomers {
  readonly #context: Context;
  readonly #writer: PodWriter;

  constructor(context: Context, writer: PodWriter) {
    this.#context = context;
    this.#writer = writer;
  }

  /** `namesake` is another's Workload that has the name they need. Returns false if they wait for a priority class. */
  async receive(pods: readonly Pod[], namesake: Workload | undefined): Promise<boolean> {
    await this.#writer.release(pods.filter((pod) => !isLive(pod)));
    const live = pods.filter((pod) => isLive(pod) && this.#isManaged(pod));
    const running = live.filter((pod) => !isGated(pod));
    await this.#writer.stop(running, { reason: 'NoMatchingWorkload', message: 'The pod has no Workload' });
    const waiting = live.filter(isGated);
    const [first] = waiting;
    if (!first) return true;
    if (!namesake) return this.#queue(waiting.filter((pod) => groupNameOf(pod) === groupNameOf(first)));
    this.#warn(
      first,
      'WorkloadNameConflict',
      `Workload ${keyOf(namesake.metadata)} exists, and belongs to another job`,
    );
    return true;
  }

  async #queue(pods: readonly Pod[]): Promise<boolean> {
    const { labelKeysToCopy } = this.#context.settings.config.integrations;
    const group = new PodGroup(pods);
    const [first] = group.pods;
    const prebuilt = first && prebuiltWorkloadOf(first);
    // A StatefulSet's pods wait for it to make their Workload, unless it has left them behind.
    if (prebuilt && !frameworkOf(first))
      this.#warn(first, 'ErrWorkloadCompose', `Prebuilt Workload ${prebuilt} doesn't exist`);
    if (prebuilt && (!frameworkOf(first) || controllerOf(first.metadata))) return true;
    const made = compose(group, labelKeysToCopy);
    if (made.kind === 'empty') return true;
    if (made.kind !== 'complete') {
      this.#warn(made.lead, 'ErrWorkloadCompose', made.message);
      return true;
    }
    const workload = workloadOfPods(group, made, labelKeysToCopy);
    return createWorkload(this.#context, { resource: PODS, object: made.lead }, workload);
  }

  #isManaged(pod: Pod): boolean {
    const { config } = this.#context.settings;
    const isEnabled = queuesPlainPods(config) || servingKinds(config).some((it) => it.framework === frameworkOf(pod));
    return isEnabled && asksForQuota(config, pod) && isOpenNamespace(this.#context, pod.metadata.namespace);
  }

  #warn(pod: Pod, reason: string, message: string): void {
    this.#context.recorder.record(PODS, pod, 'Warning', reason, message);
  }
}

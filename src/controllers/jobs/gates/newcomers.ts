import { PODS, type Pod } from '../../../api/core.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { controllerOf, keyOf } from '../../../api/meta.ts';
import type { Desired } from '../../../jobs/desired.ts';
import { PodGroup } from '../../../jobs/pods/group.ts';
import { groupNameOf, isGated, isLive, isWaiting } from '../../../jobs/pods/pod.ts';
import { frameworkOf, queuesPlainPods, servingKinds } from '../../../jobs/pods/serving.ts';
import { firstWorkloadOfPods } from '../../../jobs/pods/upkeep.ts';
import { asksForQuota, prebuiltWorkloadOf } from '../../../jobs/settings.ts';
import type { Stop } from '../../../jobs/stop.ts';
import type { Context } from '../../context.ts';
import type { Job, Subject } from '../job.ts';
import { isInDeletedNamespace, isInManagedNamespace } from '../namespaces.ts';
import type { PodWriter } from './pod-writer.ts';

/** Queued pods that name the same Workload, and do not have it. There is at least one. */
export class Newcomers implements Job {
  readonly subject: Subject;
  readonly workload = undefined;
  readonly #context: Context;
  readonly #writer: PodWriter;
  readonly #pods: readonly Pod[];
  /** Those that are live, and that Berth is to queue. */
  readonly #managed: readonly Pod[];
  readonly #waiting: PodGroup;
  readonly #namesake: Workload | undefined;
  /** A single pod that the namesake was built for. */
  readonly #adopter: Pod | undefined;

  /** `namesake` is a Workload that has the name they need. It `isInUse` if other pods run on it. */
  constructor(context: Context, writer: PodWriter, pods: Pod[], namesake: Workload | undefined, isInUse: boolean) {
    this.#context = context;
    this.#writer = writer;
    this.#pods = pods;
    this.#managed = managedAmong(context, pods);
    const gated = this.#managed.filter(isGated);
    this.#waiting = new PodGroup(gated.filter((pod) => groupNameOf(pod) === groupNameOf(gated[0] as Pod)));
    this.#namesake = namesake;
    const isFree = namesake && !isInUse && !namesake.metadata.deletionTimestamp && !controllerOf(namesake.metadata);
    this.#adopter = pods.find((pod) => isFree && isWaiting(pod) && !groupNameOf(pod) && prebuiltWorkloadOf(pod));
    this.subject = { resource: PODS, object: this.#adopter ?? this.#waiting.pods[0] ?? (pods[0] as Pod) };
  }

  async stop(stop: Stop): Promise<boolean> {
    await this.#writer.release(this.#pods.filter((pod) => !isLive(pod)));
    const running = this.#managed.filter((pod) => !isGated(pod));
    await this.#writer.stop(running, stop);
    return false;
  }

  desired(): Desired | undefined {
    const namesake = this.#namesake?.metadata;
    if (!namesake)
      return firstWorkloadOfPods(this.#waiting, this.#context.settings.config.integrations.labelKeysToCopy);
    if (this.#adopter) return { kind: 'prebuilt', name: namesake.name };
    return this.#waiting.pods.length > 0 ? { kind: 'nameTaken', key: keyOf(namesake) } : undefined;
  }
}

/** The pods are all of one namespace. */
function managedAmong(context: Context, pods: readonly Pod[]): Pod[] {
  const { config } = context.settings;
  const [first] = pods;
  if (!first || !isInManagedNamespace(context, first) || isInDeletedNamespace(context, first)) return [];
  const isEnabled = (pod: Pod): boolean =>
    queuesPlainPods(config) || servingKinds(config).some(({ framework }) => framework === frameworkOf(pod));
  return pods.filter((pod) => isLive(pod) && isEnabled(pod) && asksForQuota(config, pod));
}

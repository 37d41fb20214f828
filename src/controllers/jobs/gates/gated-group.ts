import { PODS, type Pod } from '../../../api/core.ts';
import { type Injection, inject } from '../../../api/injection.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { keyOf } from '../../../api/meta.ts';
import { is, isReserved } from '../../../api/workload-state.ts';
import type { Desired } from '../../../jobs/desired.ts';
import { compose } from '../../../jobs/pods/composition.ts';
import { isGarbage, releasable } from '../../../jobs/pods/finalizers.ts';
import type { PodGroup, Roster } from '../../../jobs/pods/group.ts';
import { isGated, isLive, isWaiting, roleOf } from '../../../jobs/pods/pod.ts';
import { groupSize } from '../../../jobs/pods/serving.ts';
import { ownedByPods, ownersAmong, reshapedTo } from '../../../jobs/pods/upkeep.ts';
import { prebuiltWorkloadOf } from '../../../jobs/settings.ts';
import type { Failure, Stop } from '../../../jobs/stop.ts';
import type { Launch } from '../../../jobs/transitions.ts';
import { TimeSlice } from '../../../kube/pacing.ts';
import type { Context } from '../../context.ts';
import type { Job, Subject } from '../job.ts';
import { isInDeletedNamespace } from '../namespaces.ts';
import { excessOver } from './excess.ts';
import type { Groups, Parent } from './groups.ts';
import type { PodWriter } from './pod-writer.ts';

/** The pods that run on one Workload. There is at least one. */
export class GatedGroup implements Job {
  readonly subject: Subject;
  readonly workload: Workload;
  readonly #context: Context;
  readonly #writer: PodWriter;
  readonly #group: PodGroup;
  readonly #parent: Parent | undefined;
  readonly #roster: Roster;
  /** The most senior pod that is live. */
  readonly #lead: Pod | undefined;
  /** Whether the Workload is being deleted, or soon will be by the garbage collector. */
  readonly #isGoing: boolean;

  constructor(context: Context, groups: Groups, writer: PodWriter, group: PodGroup, workload: Workload) {
    this.#context = context;
    this.#writer = writer;
    this.#group = group;
    this.#parent = groups.parentOf(workload);
    this.#roster = group.roster(groups.sizesOf(workload, this.#parent), context.now());
    this.#lead = group.pods.find(isLive);
    this.#isGoing = workload.metadata.deletionTimestamp !== undefined || isGarbage(workload, group.pods);
    this.subject = { resource: PODS, object: this.#lead ?? (group.pods[0] as Pod) };
    this.workload = workload;
  }

  async stop(stop: Stop): Promise<boolean> {
    const { pods } = this.#group;
    await this.#writer.callOff(pods);
    // Gated pods go with their Workload, unless a parent would only make them again.
    const taken = this.workload.metadata.deletionTimestamp && !this.#parent ? ownersAmong(pods, this.workload) : [];
    const started = pods.filter((pod) => isLive(pod) && !isGated(pod));
    await this.#writer.stop([...started, ...taken.filter(isWaiting)], stop);
    return false;
  }

  /** Replacements become owners before `prepare` lets go of the pods that they replace, or the Workload would go too. */
  desired(): Desired | undefined {
    const { settings, now } = this.#context;
    const [group, lead] = [this.#group, this.#lead];
    if (!lead || this.#isGoing || is(this.workload, 'Finished')) return undefined;
    const workload = ownedByPods(this.workload, group.pods, this.#roster.surplus);
    if (this.#parent || prebuiltWorkloadOf(lead)) return { kind: 'kept', workload, isPrebuilt: true };
    const isOpen = !isReserved(workload) && !group.isRunning(now());
    const made = isOpen ? compose(group, settings.config.integrations.labelKeysToCopy) : undefined;
    // With surplus pods about, it is the Workload that says which of them belong.
    const isExact = made?.kind === 'complete' && made.surplus.length === 0;
    return { kind: 'kept', workload: isExact ? reshapedTo(workload, lead, made.podSets) : workload };
  }

  async prepare(): Promise<boolean> {
    const [group, roster, parent] = [this.#group, this.#roster, this.#parent];
    const key = keyOf(this.workload.metadata);
    const facts = { isNamespaceDeleted: isInDeletedNamespace(this.#context, this.workload), now: this.#context.now() };
    await this.#writer.release(releasable(group, roster, this.workload, facts));
    if (this.#isGoing) return false;
    if (is(this.workload, 'Finished')) {
      const message = `Workload ${key} has finished; the pod is queued once that is deleted`;
      this.#warn(group.pods.find(isWaiting), 'WorkloadNameConflict', message);
      return false;
    }
    const [stray] = roster.strays;
    if (stray) {
      const message = `Workload ${key} has no pod set ${roleOf(stray)}: a replacement must be like the pod it replaces`;
      this.#warn(stray, 'ErrWorkloadCompose', message);
    }
    await this.#writer.dismiss(roster.surplus);
    if (parent) await this.#writer.lowerTotal(group.pods, groupSize(parent.kind, parent.object));
    return roster.startable.length > 0;
  }

  /** Every pod is checked before the first is started, so that a group which fails has not half run. */
  async start(launches: ReadonlyMap<string, Launch>, mayStart: () => boolean): Promise<Failure | undefined> {
    const injectionsOf = (pod: Pod): readonly Injection[] => launches.get(roleOf(pod))?.injections ?? [];
    const slice = new TimeSlice();
    const excessOf = excessOver(this.#context.core, this.workload);
    const covered: Pod[] = [];
    for (const pod of this.#roster.startable) {
      if (slice.spent) await slice.next();
      const resource = this.#mayExceedQuota(pod) && excessOf(pod);
      const excess = resource && `${pod.metadata.name} asks for more ${resource}`;
      if (excess && prebuiltWorkloadOf(pod))
        return { reason: 'OutOfSync', message: `pod ${excess} than the prebuilt Workload does` };
      if (excess) {
        this.#warn(pod, 'ErrWorkloadCompose', `Pod ${excess} than its pod set, and stays gated`);
        continue;
      }
      const injected = inject(pod, injectionsOf(pod));
      if ('conflict' in injected)
        return { reason: 'FailedToStart', message: `pod ${pod.metadata.name}: ${injected.conflict}` };
      covered.push(pod);
    }
    await this.#writer.start(covered, this.workload, injectionsOf, mayStart);
    return undefined;
  }

  /** A prebuilt Workload may be too small, and a pod of a group may have copied its role hash from a smaller pod. */
  #mayExceedQuota(pod: Pod): boolean {
    return !this.#parent && (!this.#group.isSingle || prebuiltWorkloadOf(pod) !== undefined);
  }

  #warn(pod: Pod | undefined, reason: string, message: string): void {
    if (pod) this.#context.recorder.record(PODS, pod, 'Warning', reason, message);
  }
}

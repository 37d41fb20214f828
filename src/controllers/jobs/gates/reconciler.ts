import { ownerReferenceTo, PODS, type Pod } from '../../../api/core.ts';
import { type Injection, inject } from '../../../api/injection.ts';
import { sameJson } from '../../../api/json.ts';
import { IN_USE_FINALIZER, JOB_UID } from '../../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../../api/kueue/index.ts';
import { controllerOf, keyOf } from '../../../api/meta.ts';
import { is, isActive, isReserved } from '../../../api/workload-state.ts';
import { compose, sharedOwnership } from '../../../jobs/pods/composition.ts';
import { PodGroup, type Roster } from '../../../jobs/pods/group.ts';
import { IS_GROUP_WORKLOAD } from '../../../jobs/pods/keys.ts';
import { groupNameOf, isGated, isLive, isWaiting, roleOf, totalOf } from '../../../jobs/pods/pod.ts';
import { groupSize } from '../../../jobs/pods/serving.ts';
import { prebuiltWorkloadOf } from '../../../jobs/settings.ts';
import { type WorkQueue, WritePriority } from '../../../kube/workers/work-queue.ts';
import { follow } from '../../../watch/follow.ts';
import { workloadKeyOf } from '../../../watch/gated-caches.ts';
import type { Context } from '../../context.ts';
import { patchObserved } from '../../patching.ts';
import { newsForJob } from '../../workloads/announcements.ts';
import { launchesOf } from '../launch.ts';
import { retryOnPriorityChange } from '../stalled.ts';
import { excessOf } from './excess.ts';
import { isGarbage, releasable } from './finalizers.ts';
import { Newcomers } from './newcomers.ts';
import { PodWriter, type Stop } from './pod-writer.ts';
import { ownersAmong, type PodReports } from './reports.ts';
import { updateWorkload } from './workload-upkeep.ts';

/** A pass reads the whole group, so changes to a larger one are gathered for a millisecond a pod, up to a limit. */
const SMALL_GROUP = 16;
const MAX_GATHER_MS = 1000;

/** Keeps queued pods running exactly while their Workload is admitted. Its keys are those of Workloads. */
export class PodGroupReconciler {
  readonly #context: Context;
  readonly #reports: PodReports;
  readonly #writer: PodWriter;
  readonly #newcomers: Newcomers;
  readonly #workloadQueue: WorkQueue;
  readonly queue: WorkQueue;
  /** Those that wait for a priority class. */
  readonly #stalled = new Set<string>();

  constructor(context: Context, reports: PodReports, workloadQueue: WorkQueue) {
    this.#context = context;
    this.#reports = reports;
    this.#writer = new PodWriter(context, reports);
    this.#newcomers = new Newcomers(context, this.#writer);
    this.#workloadQueue = workloadQueue;
    this.queue = context.workers.queue('pod-group', async (key) => {
      try {
        await this.#reconcile(key);
      } finally {
        if (context.caches.workloads.get(key)) workloadQueue.add(key, WritePriority.start);
      }
    });
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    const { pods } = this.#reports.gated;
    retryOnPriorityChange(caches, this.#stalled, this.queue);
    caches.workloads.onChange((next, old) => this.#onWorkload(next, old));
    caches.namespaces.onChange((next, old) => {
      const [now, before] = [next, old].map((it) => [it?.metadata.labels, it?.metadata.deletionTimestamp]);
      if (!next || sameJson(now, before)) return;
      for (const pod of pods.values()) if (pod.metadata.namespace === next.metadata.name) this.#onPod(pod);
    });
    await follow(pods, log, (_, next, old) => {
      for (const pod of [next, old]) if (pod) this.#onPod(pod);
    });
  }

  #onPod(pod: Pod): void {
    const total = totalOf(pod) ?? 1;
    this.queue.addAfter(
      workloadKeyOf(pod),
      WritePriority.start,
      total > SMALL_GROUP ? Math.min(total, MAX_GATHER_MS) : 0,
    );
  }

  #onWorkload(next: Workload | undefined, old: Workload | undefined): void {
    const key = keyOf(((next ?? old) as Workload).metadata);
    if (this.#reports.gated.podsOf(key).length === 0) return;
    // Stopping the pods is half of an eviction, and someone is waiting for their quota.
    this.queue.add(key, next && is(next, 'Evicted') && isReserved(next) ? WritePriority.decision : WritePriority.start);
    if (!next || !old) return;
    const news = newsForJob(next, old);
    const end = !is(old, 'Finished') && is(next, 'Finished');
    if (end)
      news.push(['Normal', 'FinishedWorkload', `Workload ${key} finished: ${end.reason}. ${end.message}`.trim()]);
    if (news.length === 0) return;
    const parent = this.#reports.parentOf(next);
    const object = parent?.object ?? new PodGroup(this.#reports.membersOf(next)).pods[0];
    for (const item of news) if (object) this.#context.recorder.record(parent?.kind.resource ?? PODS, object, ...item);
  }

  async #reconcile(key: string): Promise<void> {
    this.#stalled.delete(key);
    const workload = this.#context.caches.workloads.get(key);
    const members = workload ? this.#reports.membersOf(workload) : [];
    const placed = new Set(members);
    const others = this.#reports.gated.podsOf(key).filter((pod) => !placed.has(pod));
    if (workload && members.length > 0) await this.#follow(key, new PodGroup(members), workload);
    if (workload && members.length === 0 && (await this.#adopt(others, workload))) return;
    if (others.length > 0 && !(await this.#newcomers.receive(others, workload))) this.#stalled.add(key);
  }

  async #follow(key: string, group: PodGroup, workload: Workload): Promise<void> {
    const { caches, now } = this.#context;
    const parent = this.#reports.parentOf(workload);
    const roster = group.roster(this.#reports.sizesOf(workload, parent), now());
    const deadline = group.nextDeadline(now());
    if (deadline < Infinity) this.queue.addAfter(key, WritePriority.start, deadline - now());
    const stop = this.#stopFor(workload);
    if (stop) {
      await this.#writer.callOff(group.pods);
      const taken = workload.metadata.deletionTimestamp && !parent ? ownersAmong(group.pods, workload) : [];
      const started = group.pods.filter((pod) => isLive(pod) && !isGated(pod));
      await this.#writer.stop([...started, ...taken.filter(isWaiting)], stop);
    }
    const isGoing = workload.metadata.deletionTimestamp !== undefined || isGarbage(workload, group.pods);
    const isOver = isGoing || is(workload, 'Finished') !== undefined;
    // Replacements become owners before the pods that they replace are let go, or the Workload would go with those.
    const current = isOver ? workload : await this.#own(group, roster, workload);
    if (!current) return;
    const isNamespaceDeleted = caches.namespaces.get(workload.metadata.namespace ?? '')?.metadata.deletionTimestamp;
    const facts = { isNamespaceDeleted: isNamespaceDeleted !== undefined, now: now() };
    await this.#writer.release(releasable(group, roster, workload, facts));
    if (isGoing) return;
    if (isOver) return this.#explainFinished(group, workload);
    if (!parent && !(await this.#update(group, current))) this.#stalled.add(key);
    // A Workload without quota takes the shape of its pods, so they are counted against it only afterwards.
    if (caches.workloads.get(key)?.metadata.generation !== workload.metadata.generation) return;
    this.#explainStrays(roster, key);
    await this.#writer.dismiss(roster.surplus);
    if (parent) await this.#writer.lowerTotal(group.pods, groupSize(parent.kind, parent.object));
    if (stop || roster.startable.length === 0) return;
    await this.#start(key, parent ? roster.startable : this.#covered(group, roster.startable, workload), workload);
  }

  /** Those of the pods that the Workload's quota covers. A role hash may have been copied from a smaller pod. */
  #covered({ isSingle }: PodGroup, pods: readonly Pod[], workload: Workload): Pod[] {
    const { core, recorder } = this.#context;
    return pods.filter((pod) => {
      const isPrebuilt = prebuiltWorkloadOf(pod) !== undefined;
      const resource = (isPrebuilt || !isSingle) && excessOf(core, workload, pod);
      if (!resource) return true;
      const excess = `${pod.metadata.name} asks for more ${resource} than`;
      if (isPrebuilt) this.#fail(workload, `pod ${excess} the prebuilt Workload does`, 'OutOfSync');
      else recorder.record(PODS, pod, 'Warning', 'ErrWorkloadCompose', `Pod ${excess} its pod set, and stays gated`);
      return false;
    });
  }

  #stopFor(workload: Workload): Stop | undefined {
    if (workload.metadata.deletionTimestamp) return { reason: 'WorkloadDeleted', message: 'The Workload is deleted' };
    const evicted = is(workload, 'Evicted');
    if (evicted) return { reason: `WorkloadEvictedDueTo${evicted.reason}`, message: evicted.message };
    if (!isActive(workload)) return { reason: 'WorkloadEvictedDueToDeactivated', message: 'The Workload is inactive' };
    const end = is(workload, 'Finished') ?? this.#reports.failures.get(workload.metadata.uid);
    if (end) return { reason: 'NotAdmitted', message: `The Workload has finished: ${end.message}` };
    const isAdmitted = is(workload, 'Admitted') && isReserved(workload);
    return isAdmitted ? undefined : { reason: 'NotAdmitted', message: 'Not admitted by a ClusterQueue' };
  }

  async #start(key: string, pods: readonly Pod[], workload: Workload): Promise<void> {
    const { caches, core } = this.#context;
    const launches = launchesOf(core, workload);
    if ('missing' in launches) return this.#fail(workload, `ResourceFlavor ${launches.missing} is gone`);
    const injectionsOf = (pod: Pod): readonly Injection[] => launches.get(roleOf(pod))?.injections ?? [];
    for (const pod of pods) {
      const injected = inject(pod, injectionsOf(pod));
      if ('conflict' in injected) return this.#fail(workload, `pod ${pod.metadata.name}: ${injected.conflict}`);
    }
    await this.#writer.start(pods, workload, injectionsOf, () => {
      const current = caches.workloads.get(key);
      // A pod that is started once its eviction has been decided would only be deleted.
      return !!current && sameAdmission(current, workload) && !this.#stopFor(current) && !core.factsOf(key).eviction;
    });
  }

  #fail({ metadata }: Workload, message: string, reason: 'FailedToStart' | 'OutOfSync' = 'FailedToStart'): void {
    this.#reports.failures.set(metadata.uid, { reason, message });
    this.queue.add(keyOf(metadata), WritePriority.start);
    this.#workloadQueue.add(keyOf(metadata), WritePriority.start);
  }

  async #own(group: PodGroup, { surplus }: Roster, workload: Workload): Promise<Workload | undefined> {
    const { client, caches, recorder } = this.#context;
    const skipped = new Set([...ownersAmong(group.pods, workload), ...surplus]);
    const added = group.pods.filter((pod) => isLive(pod) && !skipped.has(pod)).map((pod) => sharedOwnership(PODS, pod));
    if (added.length === 0) return workload;
    const { ownerReferences = [], finalizers = [] } = workload.metadata;
    const present = new Set(group.pods.map(({ metadata }) => metadata.uid));
    const kept = ownerReferences.filter(({ kind, uid }) => kind !== PODS.kind || present.has(uid));
    const metadata = {
      // By this a prebuilt Workload is still known for a group's once its pods have gone.
      annotations: { [IS_GROUP_WORKLOAD]: 'true' },
      ownerReferences: [...kept, ...added],
      finalizers: [...new Set([...finalizers, IN_USE_FINALIZER])],
    };
    const owned = await patchObserved(client, caches.workloads, workload, { metadata });
    recorder.record(WORKLOADS, workload, 'Normal', 'OwnerReferencesAdded', `Added ${added.length} pods as owners`);
    return owned;
  }

  /** Makes a single pod the controller of the Workload that was built for it. Returns whether it did. */
  async #adopt(pods: readonly Pod[], workload: Workload): Promise<boolean> {
    const { client, caches } = this.#context;
    const { ownerReferences = [], finalizers = [], deletionTimestamp } = workload.metadata;
    const pod = pods.find((each) => isWaiting(each) && !groupNameOf(each) && prebuiltWorkloadOf(each));
    if (!pod || deletionTimestamp || controllerOf(workload.metadata)) return false;
    const metadata = {
      labels: { [JOB_UID]: pod.metadata.uid },
      finalizers: [...new Set([...finalizers, IN_USE_FINALIZER])],
      ownerReferences: [...ownerReferences, ownerReferenceTo(PODS, pod.metadata)],
    };
    await patchObserved(client, caches.workloads, workload, { metadata });
    return true;
  }

  async #update(group: PodGroup, workload: Workload): Promise<boolean> {
    const lead = group.pods.find(isLive);
    if (!lead || prebuiltWorkloadOf(lead)) return true;
    const isOpen = !isReserved(workload) && !group.isRunning(this.#context.now());
    const made = isOpen ? compose(group, this.#context.settings.config.integrations.labelKeysToCopy) : undefined;
    // With surplus pods about, it is the Workload that says which of them belong.
    const podSets = made?.kind === 'complete' && made.surplus.length === 0 ? made.podSets : undefined;
    return updateWorkload(this.#context, { resource: PODS, object: lead }, workload, podSets);
  }

  #explainStrays({ strays: [stray] }: Roster, key: string): void {
    if (!stray) return;
    const message = `Workload ${key} has no pod set ${roleOf(stray)}: a replacement must be like the pod it replaces`;
    this.#context.recorder.record(PODS, stray, 'Warning', 'ErrWorkloadCompose', message);
  }

  #explainFinished({ pods }: PodGroup, workload: Workload): void {
    const waiting = pods.find(isWaiting);
    if (!waiting) return;
    const message = `Workload ${keyOf(workload.metadata)} has finished; the pod is queued once that is deleted`;
    this.#context.recorder.record(PODS, waiting, 'Warning', 'WorkloadNameConflict', message);
  }
}

function sameAdmission(a: Workload, b: Workload): boolean {
  const termsOf = (workload: Workload): unknown => {
    const { uid, generation } = workload.metadata;
    return [uid, generation, is(workload, 'Admitted')?.lastTransitionTime];
  };
  return sameJson(termsOf(a), termsOf(b));
}

import type { Pod } from '../../../api/core.ts';
import { sameJson } from '../../../api/json.ts';
import { JOB_UID } from '../../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../../api/kueue/index.ts';
import { keyOf } from '../../../api/meta.ts';
import { is } from '../../../api/workload-state.ts';
import { refersTo, sharedOwnership } from '../../../jobs/pods/composition.ts';
import { PodGroup } from '../../../jobs/pods/group.ts';
import { mayInherit } from '../../../jobs/pods/inheritance.ts';
import { COMPONENT_INDEX } from '../../../jobs/pods/keys.ts';
import { isLive } from '../../../jobs/pods/pod.ts';
import { isStanding } from '../../../jobs/pods/scaling.ts';
import {
  frameworkOf,
  type GroupedKind,
  groupNameIn,
  groupSize,
  isAmongFirst,
  isMarked,
  MAX_GROUPS,
  olderWorkloadName,
  replicasOf,
  type Serving,
  servingPodSets,
  servingWorkload,
  statefulSet,
} from '../../../jobs/pods/serving.ts';
import { asksForQuota, queueOf } from '../../../jobs/settings.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import { type WorkQueue, WritePriority } from '../../../kube/workers/work-queue.ts';
import { follow } from '../../../watch/follow.ts';
import type { GatedCaches } from '../../../watch/gated-caches.ts';
import type { Context } from '../../context.ts';
import { patchObserved } from '../../patching.ts';
import type { PodReports } from '../gates/reports.ts';
import { createWorkload, isOpenNamespace, updateWorkload } from '../gates/workload-upkeep.ts';
import { retryOnPriorityChange } from '../stalled.ts';
import { Scaler } from './scaler.ts';

/** Gives each group of a StatefulSet or a LeaderWorkerSet its Workload. Its keys are `namespace/name/index`. */
export class ServingReconciler {
  readonly #context: Context;
  readonly #gated: GatedCaches;
  readonly #scaler: Scaler;
  readonly #kind: GroupedKind;
  readonly #informer: Informer<Serving>;
  readonly #queue: WorkQueue;
  /** Has the pods and the status of a Workload looked at again. */
  readonly #revisit: (workload: string) => void;
  /** Those that wait for a priority class, or for another Workload to go. */
  readonly #stalled = new Set<string>();

  constructor(context: Context, reports: PodReports, kind: GroupedKind, revisit: (workload: string) => void) {
    this.#context = context;
    this.#gated = reports.gated;
    this.#scaler = new Scaler(context, reports);
    this.#kind = kind;
    this.#informer = reports.gated.parents.get(kind) as Informer<Serving>;
    this.#revisit = revisit;
    this.#queue = context.workers.queue(kind.framework, (key) => this.#reconcile(key));
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    const retry = retryOnPriorityChange(caches, this.#stalled, this.#queue);
    caches.namespaces.onChange((next, old) => {
      if (!next || sameJson(next.metadata.labels, old?.metadata.labels)) return;
      for (const parent of this.#informer.values()) {
        if (parent.metadata.namespace === next.metadata.name) this.#addGroups(parent);
      }
    });
    await follow(this.#informer, log, (_, next, old) => {
      const [now, before] = [next, old].map((it) => [
        it?.spec,
        it?.metadata.uid,
        it?.metadata.labels,
        it?.metadata.annotations,
      ]);
      if (!sameJson(now, before)) for (const parent of [next, old]) if (parent) this.#addGroups(parent);
    });
    await follow(caches.workloads, log, (_, next, old) => {
      const { namespace, ownerReferences, annotations } = ((next ?? old) as Workload).metadata;
      const owner = ownerReferences?.find((each) => refersTo(this.#kind.resource, each));
      if (owner) this.#add(namespace, owner.name, Number(annotations?.[COMPONENT_INDEX] ?? 0));
      // A Workload that has gone frees its name, and one that has lost its owner may be inherited.
      else if (!next || old?.metadata.ownerReferences?.some((each) => refersTo(this.#kind.resource, each))) retry();
    });
    await follow(this.#gated.pods, log, (_, next, old) => this.#onPod((next ?? old) as Pod));
  }

  #add(namespace: string | undefined, name: string, index: number): void {
    this.#queue.add(`${keyOf({ namespace, name })}/${index}`, WritePriority.start);
  }

  #addGroups(parent: Serving): void {
    const { namespace, name } = parent.metadata;
    const groups = isMarked(this.#kind, parent) ? this.#groupsOf(parent) : 0;
    for (let index = 0; index < groups; index++) this.#add(namespace, name, index);
  }

  #groupsOf(parent: Serving): number {
    return this.#kind.isIndexed ? Math.min(replicasOf(parent), MAX_GROUPS) : 1;
  }

  /** What lies beyond the replicas, from a rolling update's surge or a scale-down, has quota while it has pods. */
  #onPod(pod: Pod): void {
    const { namespace } = pod.metadata;
    const name = frameworkOf(pod) === this.#kind.framework ? this.#kind.parentNameOf(pod) : undefined;
    const parent = name === undefined ? undefined : this.#informer.get(keyOf({ namespace, name }));
    const place = parent && this.#kind.placeOf(parent, pod);
    if (!parent || !place) return;
    const replicas = this.#kind.isIndexed ? this.#groupsOf(parent) : replicasOf(parent);
    const isBeyond = this.#kind.isIndexed ? place.index >= replicas : !isAmongFirst(parent, replicas, pod);
    if (isBeyond) this.#add(namespace, parent.metadata.name, place.index);
  }

  async #reconcile(key: string): Promise<void> {
    this.#stalled.delete(key);
    const cut = key.lastIndexOf('/');
    const [parent, index] = [this.#informer.get(key.slice(0, cut)), Number(key.slice(cut + 1))];
    if (!parent || parent.metadata.deletionTimestamp || !isMarked(this.#kind, parent)) return;
    const { caches, now } = this.#context;
    const { namespace, uid } = parent.metadata;
    const named = (name = ''): Workload | undefined => caches.workloads.get(keyOf({ namespace, name }));
    const name = groupNameIn(this.#kind, parent, index, named(olderWorkloadName(this.#kind, parent)));
    const found = named(name);
    const workload = found?.metadata.ownerReferences?.some((owner) => owner.uid === uid) ? found : undefined;
    const pods = this.#gated.podsOf(keyOf({ namespace, name }));
    const isWanted = index < this.#groupsOf(parent) || pods.some(isLive);
    // No event tells that a pod on a lost node is given up on.
    const deadline = new PodGroup(pods).nextDeadline(now());
    if (deadline < Infinity) this.#queue.addAfter(key, WritePriority.start, deadline - now());
    if (await this.#scaler.sweep(keyOf({ namespace, name }))) {
      this.#stalled.add(key);
      return;
    }
    if (found && this.#kind === statefulSet && mayInherit(parent, found)) return this.#adopt(parent, found);
    if (workload && !isWanted) return this.#delete(parent, workload, 'its replica is gone');
    const isDone = workload
      ? await this.#follow(parent, index, workload)
      : !isWanted || (await this.#create(parent, index));
    if (!isDone) this.#stalled.add(key);
  }

  async #create(parent: Serving, index: number): Promise<boolean> {
    const { caches, settings, recorder } = this.#context;
    const { resource } = this.#kind;
    const isManaged =
      asksForQuota(settings.config, parent) && isOpenNamespace(this.#context, parent.metadata.namespace);
    if (!isManaged || groupSize(this.#kind, parent) === 0) return true;
    const workload = servingWorkload(this.#kind, parent, index, settings.config.integrations.labelKeysToCopy);
    const key = keyOf(workload.metadata);
    if (!caches.workloads.get(key)) return createWorkload(this.#context, { resource, object: parent }, workload);
    recorder.record(
      resource,
      parent,
      'Warning',
      'WorkloadNameConflict',
      `Workload ${key} exists, and has another owner`,
    );
    return false;
  }

  async #adopt(parent: Serving, workload: Workload): Promise<void> {
    const { client, caches } = this.#context;
    const ownerReferences = [
      sharedOwnership(this.#kind.resource, parent),
      ...(workload.metadata.ownerReferences ?? []),
    ];
    const metadata = { labels: { [JOB_UID]: parent.metadata.uid }, ownerReferences };
    await patchObserved(client, caches.workloads, workload, { metadata });
  }

  async #follow(parent: Serving, index: number, workload: Workload): Promise<boolean> {
    if (workload.metadata.deletionTimestamp || is(workload, 'Finished')) return true;
    const key = keyOf(workload.metadata);
    this.#revisit(key);
    const isScaledToZero = groupSize(this.#kind, parent) === 0;
    if (!isScaledToZero && isStanding(workload) && queueOf(parent) !== workload.spec.queueName) {
      await this.#delete(parent, workload, 'the queue has changed');
      return true;
    }
    const podSets = isScaledToZero ? undefined : servingPodSets(this.#kind, parent, index);
    const isDone = await updateWorkload(
      this.#context,
      { resource: this.#kind.resource, object: parent },
      workload,
      podSets,
    );
    // A Workload that has changed meanwhile is looked at again.
    const isScalable = this.#kind === statefulSet && !isScaledToZero && isStanding(workload);
    if (!isScalable || this.#context.caches.workloads.get(key) !== workload) return isDone;
    return (await this.#scaler.scale(parent, workload)) && isDone;
  }

  async #delete(parent: Serving, { metadata }: Workload, why: string): Promise<void> {
    const { client, recorder } = this.#context;
    if (metadata.deletionTimestamp) return;
    await client.delete(WORKLOADS, metadata, { uid: metadata.uid });
    const message = `Deleted Workload ${keyOf(metadata)}: ${why}`;
    recorder.record(this.#kind.resource, parent, 'Normal', 'DeletedWorkload', message);
  }
}

import type { Pod } from '../../../api/core.ts';
import { sameJson } from '../../../api/json.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { keyOf } from '../../../api/meta.ts';
import { is } from '../../../api/workload-state.ts';
import type { Desired } from '../../../jobs/desired.ts';
import { refersTo } from '../../../jobs/pods/composition.ts';
import { PodGroup } from '../../../jobs/pods/group.ts';
import { inherited, mayInherit } from '../../../jobs/pods/inheritance.ts';
import { COMPONENT_INDEX } from '../../../jobs/pods/keys.ts';
import { isLive } from '../../../jobs/pods/pod.ts';
import { keepsQuota } from '../../../jobs/pods/scaling.ts';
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
import { reshapedTo } from '../../../jobs/pods/upkeep.ts';
import { asksForQuota, queueOf } from '../../../jobs/settings.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import { type WorkQueue, WritePriority } from '../../../kube/workers/work-queue.ts';
import { follow } from '../../../watch/follow.ts';
import type { Context } from '../../context.ts';
import type { Gates } from '../gates/source.ts';
import type { Job, JobSource } from '../job.ts';
import { isInDeletedNamespace, isInManagedNamespace, onNamespaceChange } from '../namespaces.ts';
import { Scaler } from './scaler.ts';

/** Asks for a Workload for each group of a StatefulSet or a LeaderWorkerSet. Its keys are `namespace/name/index`. */
export class ServingGroups implements JobSource {
  readonly #context: Context;
  readonly #gates: Gates;
  readonly #scaler: Scaler;
  readonly #kind: GroupedKind;
  readonly #informer: Informer<Serving>;
  readonly #queue: WorkQueue;

  constructor(context: Context, gates: Gates, kind: GroupedKind, queue: WorkQueue) {
    this.#context = context;
    this.#gates = gates;
    this.#scaler = new Scaler(context, gates.groups);
    this.#kind = kind;
    this.#informer = gates.groups.gated.parents.get(kind) as Informer<Serving>;
    this.#queue = queue;
  }

  async watch(): Promise<void> {
    const { caches, log } = this.#context;
    onNamespaceChange(this.#context, this.#informer, (parent) => this.#addGroups(parent));
    await follow(this.#informer, log, (_, next, old) => {
      const [now, before] = [next, old].map(
        (it) => it && [it.spec, it.metadata.uid, it.metadata.labels, it.metadata.annotations],
      );
      if (!sameJson(now, before)) for (const parent of [next, old]) if (parent) this.#addGroups(parent);
    });
    // A Workload may be left from a replica that went while nobody led.
    const keys = caches.workloads.values().flatMap((workload) => [this.keyFor(workload) ?? []].flat());
    this.#queue.addAll(keys, WritePriority.start);
    await follow(this.#gates.groups.gated.pods, log, (_, next, old) => this.#onPod((next ?? old) as Pod));
  }

  keyFor({ metadata: { namespace, ownerReferences, annotations } }: Workload): string | undefined {
    const owner = ownerReferences?.find((each) => refersTo(this.#kind.resource, each));
    return owner && groupKey(namespace, owner.name, Number(annotations?.[COMPONENT_INDEX] ?? 0));
  }

  gatherMs(key: string): number {
    const group = this.#groupAt(key);
    return group ? this.#gates.gatherMs(group.workloadKey) : 0;
  }

  *jobsAt(key: string): Generator<Job> {
    const { caches, now } = this.#context;
    const group = this.#groupAt(key);
    if (!group) return;
    const { parent, index, workloadKey } = group;
    const subject = { resource: this.#kind.resource, object: parent };
    const job = (workload: Workload | undefined, desired: Desired | undefined): Job => ({
      subject,
      workload,
      desired: () => desired,
    });
    const { gated, additions } = this.#gates.groups;
    const pods = gated.podsOf(workloadKey);
    // No event tells that a pod on a lost node is given up on.
    const deadline = new PodGroup(pods).nextDeadline(now());
    if (deadline < Infinity) this.#queue.addAfter(key, WritePriority.start, deadline - now());

    // An addition that is spent must go before the size changes again.
    const spent = additions.of(workloadKey).filter((addition) => additions.isSpent(addition));
    for (const addition of spent) yield job(addition, { kind: 'deleted' });
    if (spent.length > 0) return;

    const found = caches.workloads.get(workloadKey);
    const isOwn = found?.metadata.ownerReferences?.some(({ uid }) => uid === parent.metadata.uid);
    const isWanted = index < this.#groupCount(parent) || pods.some(isLive);
    if (found && this.#kind === statefulSet && mayInherit(parent, found))
      yield job(found, { kind: 'kept', workload: inherited(parent, found) });
    else if (!found || !isOwn) yield job(undefined, isWanted ? this.#firstWorkload(parent, index) : undefined);
    else if (!isWanted) yield job(found, { kind: 'deleted', why: 'its replica is gone' });
    else if (!found.metadata.deletionTimestamp && !is(found, 'Finished')) {
      this.#gates.recheck(workloadKey);
      const desired = this.#nextWorkload(parent, index, found);
      yield job(found, desired);
      // A Workload that has changed meanwhile is looked at again.
      const isSettled = desired.kind === 'kept' && caches.workloads.get(workloadKey) === found;
      const addition = isSettled && this.#isScalable(parent, found) && this.#scaler.additionFor(parent, found);
      if (addition) yield job(addition.workload, addition.desired);
    }
  }

  #firstWorkload(parent: Serving, index: number): Desired | undefined {
    const { config } = this.#context.settings;
    const isOpen = isInManagedNamespace(this.#context, parent) && !isInDeletedNamespace(this.#context, parent);
    if (!isOpen || !asksForQuota(config, parent) || groupSize(this.#kind, parent) === 0) return undefined;
    return { kind: 'new', workload: servingWorkload(this.#kind, parent, index, config.integrations.labelKeysToCopy) };
  }

  #nextWorkload(parent: Serving, index: number, workload: Workload): Desired {
    if (groupSize(this.#kind, parent) === 0) return { kind: 'kept', workload };
    if (keepsQuota(workload) && queueOf(parent) !== workload.spec.queueName)
      return { kind: 'deleted', why: 'the queue has changed' };
    if (this.#isScalable(parent, workload)) return { kind: 'kept', workload: this.#scaler.scaled(parent, workload) };
    return { kind: 'kept', workload: reshapedTo(workload, parent, servingPodSets(this.#kind, parent, index)) };
  }

  #isScalable(parent: Serving, workload: Workload): boolean {
    return this.#kind === statefulSet && groupSize(this.#kind, parent) > 0 && keepsQuota(workload);
  }

  /** Undefined unless Berth queues the parent's pods. */
  #groupAt(key: string): { parent: Serving; index: number; workloadKey: string } | undefined {
    const cut = key.lastIndexOf('/');
    const [parent, index] = [this.#informer.get(key.slice(0, cut)), Number(key.slice(cut + 1))];
    if (!parent || parent.metadata.deletionTimestamp || !isMarked(this.#kind, parent)) return undefined;
    const { namespace } = parent.metadata;
    const older = this.#context.caches.workloads.get(
      keyOf({ namespace, name: olderWorkloadName(this.#kind, parent) ?? '' }),
    );
    return { parent, index, workloadKey: keyOf({ namespace, name: groupNameIn(this.#kind, parent, index, older) }) };
  }

  #groupCount(parent: Serving): number {
    return this.#kind.isIndexed ? Math.min(replicasOf(parent), MAX_GROUPS) : 1;
  }

  #addGroups(parent: Serving): void {
    const { namespace, name } = parent.metadata;
    const length = isMarked(this.#kind, parent) ? this.#groupCount(parent) : 0;
    const keys = Array.from({ length }, (_, index) => groupKey(namespace, name, index));
    this.#queue.addAll(keys, WritePriority.start);
  }

  /** What lies beyond the replicas, from a rolling update's surge or a scale-down, has quota while it has pods. */
  #onPod(pod: Pod): void {
    const { namespace } = pod.metadata;
    const name = frameworkOf(pod) === this.#kind.framework ? this.#kind.parentNameOf(pod) : undefined;
    const parent = name === undefined ? undefined : this.#informer.get(keyOf({ namespace, name }));
    const place = parent && this.#kind.placeOf(parent, pod);
    if (!parent || !place) return;
    const isBeyond = this.#kind.isIndexed
      ? place.index >= this.#groupCount(parent)
      : !isAmongFirst(parent, replicasOf(parent), pod);
    const key = groupKey(namespace, parent.metadata.name, place.index);
    if (isBeyond) this.#queue.addAfter(key, WritePriority.start, this.gatherMs(key));
  }
}

function groupKey(namespace: string | undefined, name: string, index: number): string {
  return `${keyOf({ namespace, name })}/${index}`;
}

/** What follows from changes to the catalog and to the nodes. Changes are collected, and acted on together. */
import { sameJson } from '../../api/json.ts';
import type { ClusterQueue, LocalQueue } from '../../api/kueue/index.ts';
import type { KubeObject } from '../../api/meta.ts';
import { conditionOf } from '../../api/workload-state.ts';
import type { Changes } from '../../fit/engine/changes.ts';
import { stopPolicyOf } from '../catalog/activity.ts';
import type { Autoscaling, CatalogKind, CatalogObjects } from '../catalog/catalog.ts';
import type { ClusterQueueInfo, LocalQueueInfo, QueueUsage } from '../queues/queue-info.ts';
import { enqueue } from './enqueue.ts';
import type { State } from './state.ts';

const FEW_NOMINEES = 16;

export function setInCatalog<K extends CatalogKind>(
  state: State,
  kind: K,
  key: string,
  object: CatalogObjects[K] | undefined,
): void {
  const old = state.catalog.set(kind, key, object);
  if (kind === 'ClusterQueue') clusterQueueChanged(state, key, object as ClusterQueue, old as ClusterQueue);
  if (kind === 'LocalQueue') localQueueChanged(state, key, object as LocalQueue, old as LocalQueue);
  // An AdmissionCheck's status says whether its queues may admit, and a NodePool's how far it can still grow.
  const hasNewStatus = (): boolean => !sameJson(statusOf(object), statusOf(old));
  if (!sameJson(intentOf(object), intentOf(old)) || (kind === 'AdmissionCheck' && hasNewStatus())) {
    if (kind === 'Namespace') state.waker.namespaceChanged(key);
    else state.isReconfigured = true;
  } else if (kind === 'NodePool' && hasNewStatus()) state.occupancy.reshaped();
}

export function setAutoscaling(state: State, autoscaling: Autoscaling): void {
  const { catalog } = state;
  const { hasAutoscaler, servesProvisioningRequests } = autoscaling;
  if (catalog.hasAutoscaler === hasAutoscaler && catalog.servesProvisioningRequests === servesProvisioningRequests)
    return;
  Object.assign(catalog, { hasAutoscaler, servesProvisioningRequests });
  state.isReconfigured = true;
}

/** Brings the queues in line with the catalog. */
export function configure(state: State): void {
  if (!state.isReconfigured) return;
  state.isReconfigured = false;
  state.waker.version++;
  state.meter.reset();
  state.requestsCache.clear();
  for (const localQueue of state.queues.rebuild()) {
    for (const info of localQueue.waiting) {
      enqueue(state, info);
      state.dirty.explained.add(info.key);
    }
    state.localQueueChanged(localQueue);
  }
  for (const queue of state.queues.byName.values()) {
    for (const eqClass of queue.pendingQueue.classes) {
      eqClass.toldAt = -Infinity;
      queue.pendingQueue.wake(eqClass);
    }
    state.toRank.add(queue);
    state.clusterQueueChanged(queue);
  }
}

/** Wakes the parked classes that recent events may have helped, and returns what happened to the nodes. */
export function refresh(state: State): Changes {
  configure(state);
  const changes = state.occupancy.takeChanges();
  const hasNewRoom = changes.reshaped || changes.freed.size > 0;
  if (hasNewRoom) {
    state.dirty.hasNewRoom = true;
    for (const info of state.awaitingNodes) state.toRecheck.add(info);
    state.awaitingNodes.clear();
  }
  const relieved = state.waker.wake(changes);
  for (const queue of relieved) if (queue.pendingQueue.next) state.toRank.add(queue);
  if (relieved.length > 0 || hasNewRoom) wakeNominees(state, changes, relieved);
  return changes;
}

/** While they are few, whatever is released anywhere is worth a look. The rest wait for the periodic one. */
function wakeNominees(state: State, { freed }: Changes, relieved: readonly ClusterQueueInfo[]): void {
  const { nominations } = state.pendingReservations;
  const roots = new Set(relieved.map(({ node }) => node.root));
  for (const { eqClass, queue, room } of nominations) {
    const isNear = roots.has(queue.node.root) || room.some(({ node }) => freed.has(node));
    if (isNear || nominations.size <= FEW_NOMINEES) eqClass.pendingQueue.wake(eqClass);
  }
}

function clusterQueueChanged(
  state: State,
  name: string,
  next: ClusterQueue | undefined,
  old: ClusterQueue | undefined,
): void {
  const queue = state.queues.byName.get(name);
  if (!queue) return;
  if (stopPolicyOf(next) !== stopPolicyOf(old)) stopPolicyChanged(state, queue.usage, queue.localQueues);
  const hasChecks = next?.spec?.admissionChecksStrategy ?? old?.spec?.admissionChecksStrategy;
  if (!next || !hasChecks || next.metadata.generation === old?.metadata.generation) return;
  // A queue's checks are listed on its Workloads. For those that wait, that is no more urgent than a reason.
  for (const { key } of queue.usage.workloads) state.dirty.changed.add(key);
  for (const { waiting } of queue.localQueues) for (const { key } of waiting) state.dirty.explained.add(key);
}

function localQueueChanged(state: State, key: string, next: LocalQueue | undefined, old: LocalQueue | undefined): void {
  const localQueue = state.queues.localQueues.get(key);
  if (localQueue && stopPolicyOf(next) !== stopPolicyOf(old)) stopPolicyChanged(state, localQueue.usage, [localQueue]);
}

/** A change of policy concerns the Workloads that hold the queue's quota, and those that it may have evicted. */
function stopPolicyChanged({ dirty }: State, usage: QueueUsage, localQueues: Iterable<LocalQueueInfo>): void {
  for (const { key } of usage.workloads) dirty.changed.add(key);
  for (const { waiting } of localQueues) {
    for (const { key, workload } of waiting)
      if (conditionOf(workload, 'Requeued')?.status === 'False') dirty.changed.add(key);
  }
}

/** An object without what its controllers write, so that a status update is no reconfiguration. */
function intentOf(object: KubeObject | undefined): object | undefined {
  if (!object) return undefined;
  const { labels, annotations, deletionTimestamp } = object.metadata;
  return { ...object, status: undefined, metadata: { labels, annotations, deletionTimestamp } };
}

function statusOf(object: object | undefined): unknown {
  return object && 'status' in object ? object.status : undefined;
}

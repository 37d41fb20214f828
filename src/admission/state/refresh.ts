/** What follows from changes to the catalog, Workloads and nodes. Changes are collected, and acted on together. */

import type { PodSpec } from '../../api/core.ts';
import { sameJson } from '../../api/json.ts';
import type { ClusterQueue, LocalQueue, Workload } from '../../api/kueue/index.ts';
import { conditionOf } from '../../api/workload-state.ts';
import type { Changes } from '../../fit/engine/changes.ts';
import { stopPolicyOf } from '../catalog/activity.ts';
import type { Autoscaling, CatalogKind, CatalogObjects } from '../catalog/catalog.ts';
import { dependsOn, relevantPartOf } from '../catalog/relevance.ts';
import { titleOfPool } from '../headroom/node-pools.ts';
import type { ClusterQueueInfo, LocalQueueInfo, QueueUsage } from '../queues/queue-info.ts';
import { namespaceIn } from '../queues/queues.ts';
import type { WorkloadInfo } from '../queues/workload-info.ts';
import { podSpecsOf } from '../requests/pod-set-requests.ts';
import { timeLimitMs } from '../requests/time-limit.ts';
import { enqueue } from './enqueue.ts';
import type { State } from './state.ts';

const FEW_NOMINEES = 16;

/** Stores an object of the catalog, and notes what its change concerns. */
export function setInCatalog<K extends CatalogKind>(
  state: State,
  kind: K,
  key: string,
  object: CatalogObjects[K] | undefined,
): void {
  const { catalog, queues, waker, occupancy, scaleUps } = state;
  const defaultPriority = catalog.defaultPriority?.metadata.name;
  const old = catalog.set(kind, key, object);
  if (kind === 'ClusterQueue') clusterQueueChanged(state, key, object as ClusterQueue, old as ClusterQueue);
  if (kind === 'LocalQueue') localQueueChanged(state, key, object as LocalQueue, old as LocalQueue);
  if (kind === 'NodePool') scaleUps.sources.outdated();
  if (sameJson(relevantPartOf(kind, object), relevantPartOf(kind, old))) return;
  switch (kind) {
    case 'ClusterQueue':
      queues.clusterQueueEdited(key);
      break;
    case 'Cohort':
      queues.edits.cohorts.add(key);
      break;
    case 'LocalQueue':
      queues.edits.localQueues.add(key);
      break;
    case 'LimitRange':
      waker.namespaceChanged(namespaceIn(key));
      break;
    case 'Namespace':
      waker.namespaceChanged(key);
      occupancy.changes.namespaces = true;
      break;
    case 'RuntimeClass':
      podDefaultsChanged(state, ({ runtimeClassName }) => runtimeClassName === key);
      break;
    case 'PriorityClass': {
      const isDefault = key === defaultPriority || key === catalog.defaultPriority?.metadata.name;
      podDefaultsChanged(state, ({ priorityClassName }) => (priorityClassName ? priorityClassName === key : isDefault));
      break;
    }
    default:
      if (kind === 'ResourceFlavor') {
        state.requestsCache.flavorsChanged();
        scaleUps.sources.flavorsChanged();
      }
      if (kind === 'NodePool') scaleUps.stockOuts.forget(titleOfPool(key));
      dependencyChanged(state, ({ spec }) => dependsOn(spec, kind, key, catalog));
  }
}

export function setAutoscaling(state: State, { seesNodeClaims, servesProvisioningRequests }: Autoscaling): void {
  const { catalog, scaleUps } = state;
  if (catalog.servesProvisioningRequests !== servesProvisioningRequests) dependencyChanged(state, () => true);
  Object.assign(catalog, { seesNodeClaims, servesProvisioningRequests });
  scaleUps.sources.outdated();
}

/** Call when Cluster Autoscaler's status has changed. Its coming or going changes how every flavor is judged. */
export function followAutoscaler(state: State): void {
  const { catalog, scaleUps } = state;
  const hasAutoscaler = scaleUps.sources.autoscaler.status !== undefined;
  if (catalog.hasAutoscaler !== hasAutoscaler) dependencyChanged(state, () => true);
  catalog.hasAutoscaler = hasAutoscaler;
  scaleUps.sources.outdated();
}

/** Call before a Workload's new version takes the place of the old. */
export function followEdit(
  { pendingReservations: { holds }, occupancy }: State,
  info: WorkloadInfo,
  next: Workload,
): void {
  const old = info.workload;
  if (
    next.metadata.generation !== old.metadata.generation ||
    next.status?.reclaimablePods ||
    old.status?.reclaimablePods
  )
    info.sharedRequests = undefined;
  // A running Workload's time limit decides when a hold's nodes will have drained, and so who may backfill on them.
  if (!info.reservation || holds.size === 0 || timeLimitMs(old) === timeLimitMs(next)) return;
  for (const { room } of holds.values()) occupancy.reopened(room.map(({ node }) => node));
}

/** Makes the queues follow the edits to the catalog. */
export function configure(state: State): void {
  const { queues, waker, meter } = state;
  if (queues.edits.isEmpty) return;
  const edited = Array.from(queues.edits.localQueues, (key) => queues.localQueue(key));
  // A ClusterQueue counts the Workloads of its LocalQueues, so one that loses a LocalQueue changes too.
  const counting = edited.flatMap(({ queue }) => queue ?? []);
  const { queues: reconfigured, rerouted } = queues.reconfigure();
  for (const localQueue of edited) meter.reconfigured(localQueue);
  for (const queue of [...counting, ...edited.flatMap(({ queue }) => queue ?? [])]) state.clusterQueueChanged(queue);
  for (const localQueue of rerouted) {
    for (const info of localQueue.waiting) {
      enqueue(state, info);
      state.dirty.explained.add(info.key);
    }
    state.localQueueChanged(localQueue);
  }
  for (const queue of reconfigured) {
    for (const localQueue of queue.localQueues) meter.reconfigured(localQueue);
    waker.reconfigured(queue);
    // The Workloads of an inactive queue are out of a preemptor's reach.
    waker.victimsChanged(queue);
    state.toRank.add(queue);
    state.clusterQueueChanged(queue);
  }
}

/**
 * Wakes the parked classes that recent events may have helped, and returns what happened to the nodes. Without `now`,
 * nothing that has been put off falls due.
 */
export function refresh(state: State, now = 0): Changes {
  const { occupancy, pendingReservations, scaleUps } = state;
  if (scaleUps.sources.autoscaler.expire(now)) {
    state.dirty.hasLostAutoscaler = true;
    followAutoscaler(state);
  }
  configure(state);
  // Slots that are still being placed were promised their room before any pending reservation.
  const disabled = occupancy.hasSearchesLeft ? pendingReservations.all : [];
  const changes = pendingReservations.without(disabled, () => occupancy.takeChanges());
  if (changes.reshaped) scaleUps.sources.outdated();
  if (!occupancy.isRestoring) scaleUps.refresh(now);
  const hasNewRoom = changes.reshaped || changes.freed.size > 0;
  if (hasNewRoom) {
    state.dirty.hasNewRoom = true;
    for (const info of state.awaitingNodes) state.toRecheck.add(info);
    state.awaitingNodes.clear();
  }
  state.resourceQuotas.wake(now);
  const withFreedQuota = state.waker.wake(changes, now);
  for (const queue of withFreedQuota) if (queue.pendingQueue.next) state.toRank.add(queue);
  if (withFreedQuota.length > 0 || hasNewRoom) wakeNominees(state, changes, withFreedQuota);
  return changes;
}

function dependencyChanged({ queues }: State, isConcerned: (queue: ClusterQueueInfo) => boolean): void {
  for (const queue of queues.byName.values())
    if (queue.object && isConcerned(queue)) queues.edits.dependents.add(queue);
}

function podDefaultsChanged({ waker }: State, isConcerned: (spec: PodSpec) => boolean): void {
  waker.podDefaultsChanged(({ head }) => podSpecsOf(head.workload).some(isConcerned));
}

/** While they are few, whatever is released anywhere is worth a look. The rest wait for the periodic one. */
function wakeNominees(state: State, { freed }: Changes, withFreedQuota: readonly ClusterQueueInfo[]): void {
  const { nominations } = state.pendingReservations;
  const roots = new Set(withFreedQuota.map(({ quotaNode }) => quotaNode.root));
  for (const { eqClass, queue, room } of nominations) {
    const isNear = roots.has(queue.quotaNode.root) || room.some(({ node }) => freed.has(node));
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
  if (sameJson(relevantPartOf('ClusterQueue', next), relevantPartOf('ClusterQueue', queue.object))) queue.object = next;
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

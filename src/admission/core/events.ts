/** Everything that can happen to the core from outside. */
import type { AutoscalerEvent } from '../../api/autoscaler-events.ts';
import type { AutoscalerStatus } from '../../api/autoscaler-status.ts';
import type { Node, Pod } from '../../api/core.ts';
import type { NodeClaim } from '../../api/karpenter.ts';
import type { Workload } from '../../api/kueue/index.ts';
import type { ResourceQuota } from '../../api/resource-quota.ts';
import type { StorageKind, StorageObjects } from '../../api/storage.ts';
import type { Autoscaling, CatalogKind, CatalogObjects } from '../catalog/catalog.ts';
import type { Eviction } from '../queues/workload-info.ts';
import { followAutoscaler, setAutoscaling, setInCatalog } from '../state/refresh.ts';
import type { State } from '../state/state.ts';

/** How long a Workload stays out of its queue after the API server refused its admission. */
const RETRY_REFUSED_MS = 10_000;

/** The kinds of object that the core follows. */
export interface CoreObjects extends CatalogObjects, StorageObjects {
  AutoscalerStatus: AutoscalerStatus;
  AutoscalerEvent: AutoscalerEvent;
  NodeClaim: NodeClaim;
  Node: Node;
  ResourceQuota: ResourceQuota;
  Pod: Pod;
  Workload: Workload;
}

/** An object has come or changed. Without `object`, it has gone. The core keeps the object, so never change it. */
export type ObjectEvent = {
  [K in keyof CoreObjects]: { readonly kind: K; readonly key: string; readonly object: CoreObjects[K] | undefined };
}[keyof CoreObjects];

export type CoreEvent =
  | ObjectEvent
  | ({ readonly kind: 'autoscaling' } & Autoscaling)
  /** The API server will not store the admission that was assumed. */
  | { readonly kind: 'admissionRefused'; readonly workload: string; readonly message: string }
  /** A pod of an admitted Workload cannot get the room that was planned for it. */
  | { readonly kind: 'roomLost'; readonly workload: string; readonly eviction: Eviction }
  /** A Workload's job is over and its pods are being deleted, so preemptors may count on its quota. */
  | { readonly kind: 'jobEnding'; readonly workload: string };

export function applyEvent(state: State, event: CoreEvent, now: number): void {
  if (event.kind === 'Workload') {
    if (event.object) state.setWorkload(event.object);
    else state.deleteWorkload(event.key);
  } else if (event.kind === 'Pod') setPod(state, event.key, event.object, now);
  else if (event.kind === 'autoscaling') setAutoscaling(state, event);
  else if (event.kind === 'AutoscalerStatus') {
    state.scaleUps.sources.autoscaler.set(event.object, now);
    followAutoscaler(state);
  } else if (event.kind === 'AutoscalerEvent') {
    if (event.object?.answer) state.scaleUps.answered(event.object.answer, now);
  } else if (event.kind === 'admissionRefused') state.setAside(event.workload, event.message, now + RETRY_REFUSED_MS);
  else if (event.kind === 'roomLost') state.evict(event.workload, event.eviction);
  else if (event.kind === 'jobEnding') state.expectEnd(event.workload);
  else setObject(state, event);
}

function setObject(state: State, event: ObjectEvent): void {
  const { occupancy, resourceQuotas, catalog, otherObjects } = state;
  const { kind, key, object } = event;
  if (kind in catalog.byKind) {
    setInCatalog(state, kind as CatalogKind, key, object as CatalogObjects[CatalogKind]);
    return;
  }
  if (event.kind === 'ResourceQuota') resourceQuotas.setQuota(key, event.object);
  else if (event.kind === 'NodeClaim') state.scaleUps.sources.setClaim(key, event.object);
  else if (event.kind !== 'Node') occupancy.setStorage(kind as StorageKind, key, object);
  else if (event.object) occupancy.setNode(event.object);
  else occupancy.deleteNode(key);
  if (object) otherObjects.set(`${kind}/${key}`, { kind, key, object });
  else otherObjects.delete(`${kind}/${key}`);
}

function setPod({ occupancy, resourceQuotas, scaleUps }: State, key: string, pod: Pod | undefined, now: number): void {
  const workload = occupancy.pod(key)?.workload;
  const wasOnNodes = workload !== undefined && occupancy.isOnNodes(workload);
  resourceQuotas.setPod(key, pod);
  if (pod) occupancy.setPod(pod);
  else occupancy.deletePod(key);
  const owner = workload ?? occupancy.pod(key)?.workload;
  if (owner !== undefined) scaleUps.changed(owner, key);
  if (wasOnNodes && !occupancy.isOnNodes(workload)) occupancy.renew(workload, now);
}

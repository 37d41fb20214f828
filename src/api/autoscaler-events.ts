/** The Events in which an autoscaler answers for one pending pod, or for one launch. */
import { type KubeObject, keyOf, type Resource } from './meta.ts';
import { clipped } from './printable.ts';

export interface ScaleUpAnswer {
  /** Of a pod, that nodes will or will not be added for it. Of a NodeClaim, that the provider had no such instance. */
  readonly kind: 'triggered' | 'refused' | 'outOfStock';
  /** The key of the pod or the NodeClaim. */
  readonly subject: string;
  readonly uid: string | undefined;
  readonly message: string;
  readonly at: number;
}

/** Without an answer, it is an Event of no concern. */
export interface AutoscalerEvent extends KubeObject {
  readonly answer?: ScaleUpAnswer | undefined;
}

interface WireEvent extends KubeObject {
  involvedObject?: { kind?: string; namespace?: string; name?: string; uid?: string };
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  eventTime?: string | null;
  series?: { lastObservedTime?: string };
}

export const AUTOSCALER_EVENTS: Resource<AutoscalerEvent> = {
  group: '',
  version: 'v1',
  kind: 'Event',
  plural: 'events',
  namespaced: true,
};

/**
 * A selector cannot list alternatives, managed autoscalers go by names of their own, and each watch of Events costs the
 * API server a read of every Event. So one watch leaves out the sources that make most of them.
 */
export const AUTOSCALER_EVENT_SELECTOR = [
  ...['kubelet', 'default-scheduler', 'berth', 'job-controller', 'cronjob-controller', 'node-controller'],
  ...['replicaset-controller', 'deployment-controller', 'statefulset-controller', 'daemonset-controller'],
]
  .map((source) => `source!=${source}`)
  .join();

export function autoscalerEventView(event: KubeObject): AutoscalerEvent {
  const { name, namespace, uid, resourceVersion } = event.metadata;
  return { metadata: { name, namespace, uid, resourceVersion }, answer: answerIn(event) };
}

function answerIn(event: WireEvent): ScaleUpAnswer | undefined {
  const { metadata, involvedObject: { namespace, name, uid } = {}, message = '' } = event;
  const kind = kindOf(event);
  // Whoever may write Events in one namespace has no say about objects outside it.
  if (!kind || !name || (namespace || 'default') !== metadata.namespace) return undefined;
  if (kind === 'outOfStock' && namespace) return undefined;
  const time = event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? metadata.creationTimestamp;
  return { kind, subject: keyOf({ namespace, name }), uid, message: clipped(message), at: Date.parse(time ?? '') || 0 };
}

function kindOf({ involvedObject, reason, message }: WireEvent): ScaleUpAnswer['kind'] | undefined {
  if (involvedObject?.kind === 'NodeClaim') return reason === 'InsufficientCapacityError' ? 'outOfStock' : undefined;
  if (involvedObject?.kind !== 'Pod') return undefined;
  if (reason === 'TriggeredScaleUp' || reason === 'Nominated') return 'triggered';
  // Schedulers give the reason FailedScheduling too, but not Karpenter's opening words.
  const isKarpenters = reason === 'FailedScheduling' && message?.startsWith('Failed to schedule pod');
  return reason === 'NotTriggerScaleUp' || isKarpenters ? 'refused' : undefined;
}

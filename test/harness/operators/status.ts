import type { Json } from '../api.ts';
import { condition } from '../queues.ts';

export function isTrue(object: Json, type: string): boolean {
  return condition(object, type)?.status === 'True';
}

export function isReady(pod: Json): boolean {
  return pod.status.phase === 'Running' && isTrue(pod, 'Ready');
}

export function hasEnded(pod: Json): boolean {
  return pod.status.phase === 'Succeeded' || pod.status.phase === 'Failed';
}

/** A copy of `conditions` with this one set. Its time moves only when its status does. */
export function withCondition(conditions: Json[] | undefined, type: string, met: boolean, reason = type): Json[] {
  const status = met ? 'True' : 'False';
  const all = conditions ?? [];
  const old = all.find((each) => each.type === type);
  const lastTransitionTime = old?.status === status ? old.lastTransitionTime : timestamp();
  const next = { type, status, reason, message: reason, lastTransitionTime };
  return old ? all.map((each) => (each === old ? next : each)) : [...all, next];
}

/** Now, in whole seconds, as Kubernetes writes times. */
export function timestamp(): string {
  return new Date().toISOString().replace(/\.\d+/, '');
}

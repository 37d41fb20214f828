import { timestamp } from './meta.ts';

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  lastTransitionTime: string;
  observedGeneration?: number | undefined;
}

export type ConditionChange = Omit<Condition, 'lastTransitionTime'>;

/** Far below the API server's limit of 32,768, since a message is also an Event and a line of `kubectl describe`. */
const MAX_MESSAGE = 2048;

export function findCondition<C extends { type: string }>(list: readonly C[] | undefined, type: string): C | undefined {
  return list?.find((condition) => condition.type === type);
}

/** The condition of this type, if it is True. */
export function trueCondition<C extends { type: string; status: string }>(
  list: readonly C[] | undefined,
  type: string,
): C | undefined {
  const condition = findCondition(list, type);
  return condition?.status === 'True' ? condition : undefined;
}

/** A copy of the list with the change made. The transition time moves only when the status does. */
export function withCondition(list: readonly Condition[] = [], change: ConditionChange, now: number): Condition[] {
  const old = findCondition(list, change.type);
  const message =
    change.message.length > MAX_MESSAGE
      ? `${change.message.slice(0, MAX_MESSAGE - 1).toWellFormed()}…`
      : change.message;
  const isSame = old?.status === change.status && old.reason === change.reason && old.message === message;
  if (isSame && old.observedGeneration === change.observedGeneration) return [...list];
  const lastTransitionTime = old?.status === change.status ? old.lastTransitionTime : timestamp(now);
  const next = { ...change, message, lastTransitionTime };
  return old ? list.map((condition) => (condition === old ? next : condition)) : [...list, next];
}

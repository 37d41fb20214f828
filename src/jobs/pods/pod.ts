/** What one queued pod says of itself. */
import { findCondition } from '../../api/conditions.ts';
import { isTerminal, PODS, type Pod } from '../../api/core.ts';
import { ADMISSION_GATE, MANAGED, TOPOLOGY_GATE } from '../../api/keys.ts';
import { own } from '../../api/meta.ts';
import { positiveInteger, prebuiltWorkloadOf } from '../settings.ts';
import { workloadName } from '../workload.ts';
import { GROUP_NAME, GROUP_TOTAL, POD_INDEX, POD_INDEX_SOURCE, ROLE_HASH } from './keys.ts';
import { roleHash } from './role-hash.ts';

export const GATES = [ADMISSION_GATE, TOPOLOGY_GATE];

export function groupNameOf({ metadata }: Pod): string | undefined {
  return metadata.annotations?.[GROUP_NAME] || metadata.labels?.[GROUP_NAME] || undefined;
}

export function totalOf({ metadata }: Pod): number | undefined {
  return positiveInteger(metadata.annotations?.[GROUP_TOTAL]);
}

export function workloadNameOf(pod: Pod): string {
  return groupNameOf(pod) ?? prebuiltWorkloadOf(pod) ?? workloadName(PODS, pod.metadata);
}

/** The name of the pod's pod set. */
export function roleOf(pod: Pod): string {
  if (groupNameOf(pod) === undefined) return 'main';
  return pod.metadata.annotations?.[ROLE_HASH]?.toLowerCase() ?? roleHash(pod.spec);
}

export function isGated({ spec }: Pod): boolean {
  return spec.schedulingGates?.some(({ name }) => name === ADMISSION_GATE) === true;
}

export function isDeleted({ metadata }: Pod): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/** Whether it waits to run, or runs, and nobody has asked it to end. */
export function isLive(pod: Pod): boolean {
  return !isTerminal(pod) && !isDeleted(pod);
}

export function isWaiting(pod: Pod): boolean {
  return isLive(pod) && isGated(pod);
}

export function hasSucceeded({ status }: Pod): boolean {
  return status?.phase === 'Succeeded';
}

export function isReady({ status }: Pod): boolean {
  return findCondition(status?.conditions, 'Ready')?.status === 'True';
}

export function hasPodFinalizer({ metadata }: Pod): boolean {
  return metadata.finalizers?.includes(MANAGED) === true;
}

/**
 * Until when the pod's containers may run. A kubelet that is lost never reports their end, so it is given the grace
 * period once more after the deadline.
 */
export function runsUntil(pod: Pod): number {
  const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
  if (isGated(pod) || isTerminal(pod)) return -Infinity;
  if (!deletionTimestamp) return Infinity;
  return pod.spec.nodeName ? Date.parse(deletionTimestamp) + deletionGracePeriodSeconds * 1000 : -Infinity;
}

/** A new pod as Berth holds it. A pod that its parent replaces needs no finalizer to be remembered by. */
export function held(pod: Pod, { finalizer }: { finalizer: boolean }): Pod {
  const { labels, annotations, finalizers = [] } = pod.metadata;
  const source = annotations?.[POD_INDEX_SOURCE];
  const index = source === undefined ? undefined : own(labels, source);
  const gates = pod.spec.schedulingGates ?? [];
  const added = GATES.filter((gate) => !gates.some(({ name }) => name === gate)).map((name) => ({ name }));
  return {
    ...pod,
    metadata: {
      ...pod.metadata,
      labels: { ...labels, [MANAGED]: 'true', ...(index !== undefined && { [POD_INDEX]: index }) },
      annotations: { ...annotations, [ROLE_HASH]: annotations?.[ROLE_HASH] ?? roleHash(pod.spec) },
      ...(finalizer && { finalizers: [...new Set([...finalizers, MANAGED])] }),
    },
    spec: { ...pod.spec, schedulingGates: [...gates, ...added] },
  };
}

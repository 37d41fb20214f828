import type { Pod } from '../../api/core.ts';
import { WORKLOAD } from '../../api/keys.ts';
import { controllerOf, keyOf } from '../../api/meta.ts';
import { type PodShape, shapeOf } from '../model/shape.ts';
import type { Occupant } from './ledger.ts';

export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

export function shapeOfPod({ metadata, spec, status }: Pod): PodShape {
  return { ...shapeOf(metadata.namespace ?? 'default', metadata.labels ?? {}, spec, status), podName: metadata.name };
}

/** The room that a pod bound to this node takes. */
export function occupantOf(pod: Pod, node: string): Occupant {
  const { annotations, deletionTimestamp } = pod.metadata;
  const terminating = Boolean(deletionTimestamp);
  const staysPut = controllerOf(pod.metadata)?.kind === 'DaemonSet' || annotations?.[MIRROR_ANNOTATION] !== undefined;
  return {
    node,
    shape: shapeOfPod(pod),
    permanent: staysPut && !terminating,
    placeholder: (pod.spec.priority ?? 0) < 0 && !staysPut && annotations?.[WORKLOAD] === undefined,
    terminating,
    endsBy: deletionTimestamp ? new Date(deletionTimestamp).getTime() : undefined,
    workload: workloadOf(pod),
  };
}

export function isSameOccupant(a: Occupant, b: Occupant): boolean {
  const fingerprint = ({ node, terminating, permanent, shape }: Occupant): string =>
    JSON.stringify([node, terminating, permanent, shape.labels, [...shape.requests]]);
  return fingerprint(a) === fingerprint(b);
}

/** The key of the Workload that a pod was started for. */
export function workloadOf({ metadata }: Pod): string | undefined {
  const name = metadata.annotations?.[WORKLOAD];
  return name ? keyOf({ namespace: metadata.namespace, name }) : undefined;
}

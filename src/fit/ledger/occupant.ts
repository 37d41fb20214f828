import type { Pod } from '../../api/core.ts';
import { WORKLOAD } from '../../api/keys.ts';
import { controllerOf, keyOf } from '../../api/meta.ts';
import type { Amounts } from '../../api/quantity.ts';
import { type PodShape, shapeOf } from '../model/shape.ts';
import { BoundedCache } from './bounded-cache.ts';
import type { Occupant } from './ledger.ts';

export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

/** A cluster's pods come in few sizes, so those of one size share a Map. The limit is in characters. */
const sharedRequests = new BoundedCache<Amounts>(2 ** 18);

export function shapeOfPod({ metadata, spec, status }: Pod): PodShape {
  const { namespace, labels, requests } = shapeOf(metadata.namespace ?? 'default', metadata.labels ?? {}, spec, status);
  return { namespace, labels, spec, requests: shared(requests), podName: metadata.name };
}

function shared(requests: Amounts): Amounts {
  let key = '';
  for (const [resource, amount] of requests) key += `${resource}=${amount} `;
  return sharedRequests.get(key) ?? sharedRequests.add(key, requests, key.length);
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

/** How a pod is tied to a node, and which pods must not be. */
import type { Affinity, Pod, PodSpec } from '../../api/core.ts';
import { MANAGED, STEERED_TO } from '../../api/keys.ts';
import { controllerOf } from '../../api/meta.ts';
import { isEmptyTerm } from '../filters/predicates/node-affinity.ts';

/** The controllers that are known to make a pod again. */
const REPLACERS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'Job'];

/** Whether stopping the pod's Workload would delete it for good. A pin cannot be undone, so such a pod gets none. */
export function isIrreplaceable({ metadata }: Pod): boolean {
  return metadata.labels?.[MANAGED] !== undefined && !REPLACERS.includes(controllerOf(metadata)?.kind ?? '');
}

/** Whether Berth has tied the pod to one node. The pod itself tells, as a pin outlasts its slot and its leader. */
export function isPinned({ metadata, spec }: Pod): boolean {
  const node = metadata.annotations?.[STEERED_TO];
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  if (node === undefined || !terms) return false;
  return terms.every(
    (term) =>
      isEmptyTerm(term) || term.matchFields?.some(({ operator, values }) => operator === 'In' && values?.[0] === node),
  );
}

/** The pod's node affinity, narrowed to a node or leaning to it, in a way that the API server allows on a gated pod. */
export function steeredAffinity(spec: PodSpec, to: { kind: 'pin' | 'prefer'; node: string }): Affinity['nodeAffinity'] {
  const own = spec.affinity?.nodeAffinity;
  const field = { key: 'metadata.name', operator: 'In', values: [to.node] };
  if (to.kind === 'prefer') {
    const preferred = own?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
    const leaning = { weight: 100, preference: { matchFields: [field] } };
    return { preferredDuringSchedulingIgnoredDuringExecution: [...preferred, leaning] };
  }
  const terms = own?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms.map((term) =>
    isEmptyTerm(term) ? term : { ...term, matchFields: [...(term.matchFields ?? []), field] },
  );
  return { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: terms ?? [{ matchFields: [field] }] } };
}

/** Under the default policy a pinned pod would see one node only, so its constraint would mean something else. */
export function pinDistortsSpread({ topologySpreadConstraints = [] }: PodSpec): boolean {
  return topologySpreadConstraints.some(
    (constraint) => constraint.whenUnsatisfiable === 'DoNotSchedule' && constraint.nodeAffinityPolicy !== 'Ignore',
  );
}

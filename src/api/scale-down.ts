/** What autoscalers show on a node that they mean to remove, and the annotations that keep them from it. */
import type { Taint } from './core.ts';
import type { KubeObject } from './meta.ts';

/** Node annotations of Cluster Autoscaler and of Karpenter. Only the value `"true"` counts. */
export const SCALE_DOWN_DISABLED = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
export type Protection = typeof SCALE_DOWN_DISABLED | typeof DO_NOT_DISRUPT;

/** Node annotation: which of those two Berth has set. It is written and removed in the same patch. */
export const PROTECTED_BY = 'berth.dev/protected-by';

const PROTECTIONS: readonly string[] = [SCALE_DOWN_DISABLED, DO_NOT_DISRUPT];
export const PROTECTION_ANNOTATIONS: readonly string[] = [...PROTECTIONS, PROTECTED_BY];

/** The first is a preference, on a node that is unneeded. The others bar all but the pods that tolerate every taint. */
const REMOVAL_TAINTS: readonly string[] = [
  'DeletionCandidateOfClusterAutoscaler',
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
];

export function isScaleDownCandidate(taints: readonly Taint[]): boolean {
  return taints.some(({ key }) => REMOVAL_TAINTS.includes(key));
}

/**
 * The merge patch of a node's annotations that leaves it with this protection from Berth, or with none. It is undefined
 * if there is nothing to change. An annotation that someone else has set or changed stays, whatever its value.
 */
export function protectionPatch(
  { metadata: { annotations = {} } }: KubeObject,
  wanted: Protection | undefined,
): Record<string, string | null> | undefined {
  const marked = annotations[PROTECTED_BY];
  const own = PROTECTIONS.find((key) => key === marked && annotations[key] === 'true');
  if (own && own === wanted) return undefined;
  const removal = own && { [own]: null };
  if (wanted && annotations[wanted] === undefined) return { ...removal, [wanted]: 'true', [PROTECTED_BY]: wanted };
  return marked === undefined ? undefined : { ...removal, [PROTECTED_BY]: null };
}

import type { PodSpec } from '../../api/core.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { own } from '../../api/meta.ts';
import { affinityMismatch, untoleratedTaint } from '../../api/phrases.ts';
import { satisfies } from '../../api/selectors.ts';
import { mergeTolerations, taintText, untolerated } from '../../api/taints.ts';

/** Why a pod cannot use a flavor whatever the quota and the nodes, if it cannot. */
export function mismatch(pod: PodSpec, { metadata: { name }, spec = {} }: ResourceFlavor): string | undefined {
  const taint = spec.nodeTaints && untolerated(spec.nodeTaints, mergeTolerations(pod.tolerations, spec.tolerations));
  if (taint) return untoleratedTaint(taintText(taint), name);
  return spec.nodeLabels && !allows(pod, spec.nodeLabels) ? affinityMismatch(name) : undefined;
}

/** Only the keys that the flavor defines are compared: it says nothing of the others. */
function allows({ nodeSelector = {}, affinity }: PodSpec, labels: Record<string, string>): boolean {
  if (Object.entries(nodeSelector).some(([key, value]) => (own(labels, key) ?? value) !== value)) return false;
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return (
    !terms?.length ||
    terms.some(({ matchExpressions = [] }) =>
      matchExpressions.every((term) => !Object.hasOwn(labels, term.key) || satisfies(term, labels[term.key])),
    )
  );
}

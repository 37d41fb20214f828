import type { PodSpec } from '../../api/core.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { schedulingView } from '../../api/scheduling-view.ts';
import { validatePodTemplate } from '../../api/validation/index.ts';
import { podSetsOf } from '../../api/workload-state.ts';

/** The most parallelism that Kubernetes allows an Indexed Job. */
export const MAX_PODS = 100_000;

/** What makes the Workload unreadable, or asks for something that Berth does not do. */
export function flawOf(workload: Workload): string | undefined {
  const podSets = podSetsOf(workload);
  if (podSets.length === 0) return 'spec.podSets is empty';
  for (const [index, { name, template }] of podSets.entries()) {
    const [error] = validatePodTemplate(template, `spec.podSets[${index}].template`);
    if (error) return `${error.path}: ${error.message}`;
    const excess = excessOf(template.spec);
    if (excess) return `pod set ${name} has ${excess}`;
    if (template.spec.resourceClaims?.length) return `pod set ${name} claims devices, which is not supported`;
  }
  const pods = podSets.reduce((sum, { count }) => sum + count, 0);
  return pods > MAX_PODS ? `${pods} pods are more than the limit of ${MAX_PODS} for one Workload` : undefined;
}

/** Each of these multiplies the work of testing a node. The limits are far above what real pods have. */
const LIMITS: readonly [what: string, most: number, count: (spec: PodSpec) => number][] = [
  [
    'distinct resources',
    128,
    ({ containers, initContainers = [] }) => {
      const names = new Set<string>();
      for (const { resources } of [...containers, ...initContainers]) {
        for (const name in resources?.requests) names.add(name);
        for (const name in resources?.limits) names.add(name);
      }
      return names.size;
    },
  ],
  ['volumes that bear on placement', 256, (spec) => (spec.volumes ? (schedulingView(spec).volumes?.length ?? 0) : 0)],
  ['topology spread constraints', 32, (spec) => spec.topologySpreadConstraints?.length ?? 0],
  [
    'node affinity terms',
    1024,
    (spec) =>
      spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms.length ?? 0,
  ],
];

function excessOf(spec: PodSpec): string | undefined {
  const [what, most] = LIMITS.find(([, limit, count]) => count(spec) > limit) ?? [];
  return what && `more than the limit of ${most} ${what}`;
}

import type { PodSpec } from '../api/core.ts';
import type { Workload } from '../api/kueue/index.ts';
import type { Amounts } from '../api/quantity.ts';
import { schedulingView } from '../api/scheduling-view.ts';
import { validatePodTemplate } from '../api/validation/index.ts';
import { type NamedPodSet, podSetsOf, podsNeeded } from '../api/workload-state.ts';
import { futurePod, rejectionOf } from '../fit/future-pod.ts';
import type { PodShape } from '../fit/shape.ts';
import type { Catalog, Policy } from './catalog.ts';
import { limitViolations, quotaRequests, withQuotaDefaults } from './quota-requests.ts';

/** The most parallelism that Kubernetes allows an Indexed Job. */
export const MAX_PODS = 100_000;
const TOPOLOGY_ANNOTATION = /^kueue\.x-k8s\.io\/podset-(required|preferred|slice-required)-topology/;

export interface PodSetDemand {
  readonly name: string;
  /** Pods that still need quota. */
  readonly count: number;
  readonly minCount: number | undefined;
  /** Pod sets of one group get the same flavors. */
  readonly group: string | undefined;
  readonly perPod: Amounts;
  /** The pod that will exist, before any flavor's injections. */
  readonly pod: PodSpec;
  /** That pod on each combination of flavors that has been tried. */
  readonly onFlavors: Map<string, PodShape | { conflict: string }>;
}

/** What a Workload asks for. It is the same for all Workloads that wait in one group. */
export type Demand =
  | { readonly kind: 'valid'; readonly podSets: readonly PodSetDemand[] }
  | { readonly kind: 'invalid'; readonly reason: 'Inadmissible' | 'Pending'; readonly message: string };

export function demandOf(workload: Workload, catalog: Catalog, policy: Policy): Demand {
  const flaw = flawOf(workload);
  if (flaw) return { kind: 'invalid', reason: 'Inadmissible', message: flaw };
  const namespace = workload.metadata.namespace ?? '';
  const podSets: PodSetDemand[] = [];
  for (const podSet of podSetsOf(workload)) {
    const demand = podSetDemand(workload, podSet, catalog, policy);
    const view = schedulingView(podSet.template.spec);
    const defaults = catalog.defaultsFor(namespace, view);
    const violations = limitViolations(withQuotaDefaults(view, defaults), defaults.limits ?? []);
    const rejection = policy.fit === 'enforce' ? rejectionOf(view, defaults) : undefined;
    if (rejection) violations.push(rejection);
    if (violations.length > 0) {
      return { kind: 'invalid', reason: 'Pending', message: `pod set ${podSet.name}: ${violations.join(', ')}` };
    }
    const huge = demand.perPod.entries().find(([, amount]) => amount * demand.count > Number.MAX_SAFE_INTEGER);
    if (huge) {
      const message = `pod set ${podSet.name} asks for more ${huge[0]} than Berth can count (2^53 units)`;
      return { kind: 'invalid', reason: 'Inadmissible', message };
    }
    podSets.push(demand);
  }
  return { kind: 'valid', podSets };
}

/** The template must be well formed. */
export function podSetDemand(workload: Workload, podSet: NamedPodSet, catalog: Catalog, policy: Policy): PodSetDemand {
  const view = schedulingView(podSet.template.spec);
  const defaults = catalog.defaultsFor(workload.metadata.namespace ?? '', view);
  return {
    name: podSet.name,
    count: podsNeeded(workload, podSet),
    minCount: podSet.minCount,
    group: podSet.topologyRequest?.podSetGroupName,
    perPod: quotaRequests(withQuotaDefaults(view, defaults), policy.config.resources),
    pod: futurePod(view, { ...defaults, toleratesExtendedResources: policy.assumesExtendedTolerations }),
    onFlavors: new Map(),
  };
}

/** What makes the Workload unreadable, or asks for something that Berth does not do. */
export function flawOf(workload: Workload): string | undefined {
  const podSets = podSetsOf(workload);
  if (podSets.length === 0) return 'spec.podSets is empty';
  for (const [index, { name, template, topologyRequest }] of podSets.entries()) {
    const [error] = validatePodTemplate(template, `spec.podSets[${index}].template`);
    if (error) return `${error.path}: ${error.message}`;
    if (template.spec.resourceClaims?.length) return `pod set ${name} claims devices, which is not supported`;
    const asksForTopology =
      (topologyRequest?.required ?? topologyRequest?.preferred ?? topologyRequest?.podSetSliceRequiredTopology) ||
      Object.keys(template.metadata?.annotations ?? {}).some((key) => TOPOLOGY_ANNOTATION.test(key));
    if (asksForTopology) return `pod set ${name} asks for topology-aware placement, which is not supported`;
  }
  const pods = podSets.reduce((sum, { count }) => sum + count, 0);
  return pods > MAX_PODS ? `${pods} pods are more than the limit of ${MAX_PODS} for one Workload` : undefined;
}

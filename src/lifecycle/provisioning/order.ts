/** What one check asks of the autoscaler for one reservation. */
import { createHash } from 'node:crypto';
import type { Catalog, Policy } from '../../admission/index.ts';
import { flawOf } from '../../admission/index.ts';
import type { Container, PodSpec, PodTemplate, Toleration } from '../../api/core.ts';
import { flavorInjection, inject } from '../../api/injection.ts';
import { sameJson } from '../../api/json.ts';
import { PROVISIONING_PREFIX } from '../../api/keys.ts';
import type { ProvisioningRequestConfig, Workload } from '../../api/kueue/index.ts';
import type { Labels } from '../../api/meta.ts';
import { nanosIn, podRequests } from '../../api/pod-requests.ts';
import type { ResourceList } from '../../api/quantity.ts';
import { podSetsOf, podsNeeded } from '../../api/workload-state.ts';
import { futurePod } from '../../fit/model/future-pod.ts';

export type ConfigSpec = NonNullable<ProvisioningRequestConfig['spec']>;

/** Pods that are asked for as one pod set, which takes the name and the template of the first. */
export interface Item {
  readonly podSets: [string, ...string[]];
  readonly template: PodTemplate;
  count: number;
}

export interface Order {
  readonly kind: 'order';
  readonly className: string;
  readonly parameters: Labels;
  readonly items: readonly Item[];
  /** Changes with the settings, but not with the counts, which fall as pods are reclaimed. */
  readonly digest: string;
}

export type Need = Order | { readonly kind: 'nothing' } | { readonly kind: 'impossible'; readonly message: string };

export interface Surroundings {
  readonly catalog: Catalog;
  readonly policy: Pick<Policy, 'assumesExtendedTolerations'>;
}

export function needOf(workload: Workload, config: ConfigSpec, around: Surroundings): Need {
  const flaw = flawOf(workload);
  if (flaw) return { kind: 'impossible', message: flaw };
  const assignments = workload.status?.admission?.podSetAssignments ?? [];
  const items: Item[] = [];
  for (const podSet of podSetsOf(workload)) {
    const assignment = assignments.find(({ name = 'main' }) => name === podSet.name);
    const count = Math.min(assignment?.count ?? podSet.count, podsNeeded(workload, podSet));
    if (count === 0) continue;
    const template = templateOn(Object.values(assignment?.flavors ?? {}), podSet.template, workload, around);
    if ('conflict' in template) return { kind: 'impossible', message: `pod set ${podSet.name}: ${template.conflict}` };
    if (!isManaged(template.spec, config.managedResources)) continue;
    const alike = items.find((item) => areAlike(item.template, template, config.podSetMergePolicy));
    if (alike) {
      alike.podSets.push(podSet.name);
      alike.count += count;
    } else items.push({ podSets: [podSet.name], template, count });
  }
  if (items.length === 0) return { kind: 'nothing' };
  const className = config.provisioningClassName;
  const parameters = parametersOf(workload, config);
  const settings = [className, Object.entries(parameters).sort(), items.map(({ podSets }) => podSets)];
  const digest = createHash('sha256').update(JSON.stringify(settings)).digest('hex').slice(0, 16);
  return { kind: 'order', className, parameters, items, digest };
}

function parametersOf({ metadata }: Workload, { parameters }: ConfigSpec): Labels {
  const overrides = Object.entries(metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(PROVISIONING_PREFIX))
    .map(([key, value]) => [key.slice(PROVISIONING_PREFIX.length), value]);
  return { ...parameters, ...Object.fromEntries(overrides) };
}

/** The API server gives a PodTemplate none of a pod's defaults, and the autoscaler must size nodes for the real pod. */
function templateOn(
  flavorNames: string[],
  template: PodTemplate,
  { metadata }: Workload,
  { catalog, policy }: Surroundings,
): PodTemplate | { conflict: string } {
  const missing = flavorNames.find((name) => !catalog.flavors.has(name));
  if (missing) return { conflict: `ResourceFlavor ${missing} doesn't exist` };
  const flavors = [...new Set(flavorNames)].sort().flatMap((name) => catalog.flavors.get(name) ?? []);
  const injected = inject(template, flavors.map(flavorInjection));
  if ('conflict' in injected) return injected;
  const { spec } = injected;
  const defaults = catalog.defaultsFor(metadata.namespace ?? '', spec);
  const pod = futurePod(spec, { ...defaults, toleratesExtendedResources: policy.assumesExtendedTolerations });
  // The few minutes for which every pod bears an unhealthy node say nothing about the node that it needs.
  const matters = (toleration: Toleration): boolean =>
    toleration.effect !== 'NoExecute' ||
    !toleration.key?.startsWith('node.kubernetes.io/') ||
    spec.tolerations?.some((own) => sameJson(own, toleration)) === true;
  const { initContainers, resources, overhead, nodeSelector } = pod;
  // A request that a limit stood in for may not exceed what the pod asks for as a whole.
  const whole = spec.resources?.requests ?? {};
  const containers = pod.containers.map((container, index) => {
    const stated = spec.containers[index]?.resources?.requests ?? {};
    const requests = Object.entries(container.resources?.requests ?? {}).filter(
      ([name]) => name in stated || !(name in whole),
    );
    return { ...container, resources: { ...container.resources, requests: Object.fromEntries(requests) } };
  });
  const tolerations = pod.tolerations?.filter(matters);
  return { ...injected, spec: { ...spec, containers, initContainers, resources, overhead, nodeSelector, tolerations } };
}

function isManaged(pod: PodSpec, managedResources: readonly string[] = []): boolean {
  const requests = podRequests(pod);
  return managedResources.length === 0 || managedResources.some((resource) => (requests.get(resource) ?? 0n) > 0n);
}

/** The templates have their flavors merged in, so pod sets that are bound for different nodes stay apart. */
function areAlike(a: PodTemplate, b: PodTemplate, policy: ConfigSpec['podSetMergePolicy']): boolean {
  if (policy === 'IdenticalPodTemplates') return sameJson(a, b);
  return policy !== undefined && sameJson(requirementsOf(a.spec), requirementsOf(b.spec));
}

function requirementsOf(spec: PodSpec): object {
  const amounts = (list: ResourceList | undefined): object => Object.fromEntries(nanosIn(list));
  const requests = ({ resources }: Container): object => amounts(resources?.requests);
  return {
    containers: spec.containers.map(requests),
    initContainers: (spec.initContainers ?? []).map(requests),
    pod: amounts(spec.resources?.requests),
    total: Object.fromEntries(podRequests(spec)),
    nodeSelector: spec.nodeSelector,
    tolerations: spec.tolerations,
    affinity: spec.affinity,
  };
}

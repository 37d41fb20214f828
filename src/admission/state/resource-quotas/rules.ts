/** How the API server judges one pod against one ResourceQuota. */
import type { Affinity, PodAffinityTerm, PodSpec, PodStatus, ResourceRequirements } from '../../../api/core.ts';
import { own } from '../../../api/meta.ts';
import { isExtendedResource, isPodLevelResource, nanosIn, podRequests, rounded } from '../../../api/pod-requests.ts';
import { type Amounts, amountOrZero } from '../../../api/quantity.ts';
import type { ResourceQuota, ScopeRequirement } from '../../../api/resource-quota.ts';
import { satisfies } from '../../../api/selectors.ts';
import { podLimits } from '../../requests/limit-ranges.ts';

/** Unlike `pods`, it also counts those that have ended. */
export const POD_OBJECTS = 'count/pods';

const COMPUTE = ['cpu', 'memory', 'ephemeral-storage'];
/** A quota on one of these refuses a container that leaves it out. */
const MANDATORY = ['cpu', 'memory'];

/** The pod's resource that a name in a quota stands for, which gives its unit. */
export function resourceIn(name: string): string {
  return name.replace(/^(requests|limits)\./, '');
}

/** The API server goes by the status, which follows the spec a moment later. So both bind. */
export function hardLimitsOf({ spec, status }: ResourceQuota): Amounts {
  const limits: Amounts = new Map();
  for (const [name, quantity] of [...Object.entries(spec?.hard ?? {}), ...Object.entries(status?.hard ?? {})])
    limits.set(name, Math.min(limits.get(name) ?? Infinity, amountOrZero(resourceIn(name), quantity)));
  return limits;
}

/** What a pod counts for, under every name that a quota may use. */
export function usageOfPod(pod: PodSpec, status?: PodStatus): Amounts {
  const usage: Amounts = new Map([
    ['pods', 1],
    [POD_OBJECTS, 1],
  ]);
  for (const [resource, amount] of rounded(podRequests(pod, status))) {
    const isNative = COMPUTE.includes(resource) || resource.startsWith('hugepages-');
    if (isNative) usage.set(resource, amount);
    if (isNative || isExtendedResource(resource)) usage.set(`requests.${resource}`, amount);
  }
  const [limits, overhead] = [podLimits(pod), nanosIn(pod.overhead)];
  for (const [resource, nanos] of limits) if (nanos > 0n) limits.set(resource, nanos + (overhead.get(resource) ?? 0n));
  for (const [resource, amount] of rounded(limits))
    if (COMPUTE.includes(resource)) usage.set(`limits.${resource}`, amount);
  return usage;
}

/** Those of a quota's names that some container has to set and does not. Pod-level resources waive that. */
export function unsetIn(pod: PodSpec, names: Iterable<string>): string[] {
  if (hasPodLevelResources(pod)) return [];
  const isUnset = (name: string): boolean =>
    [...pod.containers, ...(pod.initContainers ?? [])].some(
      ({ resources }) =>
        own(name.startsWith('limits.') ? resources?.limits : resources?.requests, resourceIn(name)) === undefined,
    );
  return [...names].filter((name) => MANDATORY.includes(resourceIn(name)) && isUnset(name)).sort();
}

export function scopesOf({ spec }: ResourceQuota): ScopeRequirement[] {
  const named = (spec?.scopes ?? []).map((scopeName): ScopeRequirement => ({ scopeName, operator: 'Exists' }));
  return [...named, ...(spec?.scopeSelector?.matchExpressions ?? [])];
}

export function isInScope(pod: PodSpec, { scopeName, operator, values }: ScopeRequirement): boolean {
  switch (scopeName) {
    case 'Terminating':
      return pod.activeDeadlineSeconds !== undefined;
    case 'NotTerminating':
      return pod.activeDeadlineSeconds === undefined;
    case 'BestEffort':
      return isBestEffort(pod);
    case 'NotBestEffort':
      return !isBestEffort(pod);
    case 'PriorityClass':
      return satisfies({ key: scopeName, operator, values }, pod.priorityClassName || undefined);
    case 'CrossNamespacePodAffinity':
      return looksAcrossNamespaces(pod.affinity);
    default:
      return false;
  }
}

function hasPodLevelResources({ resources }: PodSpec): boolean {
  return Object.keys({ ...resources?.requests, ...resources?.limits }).some(isPodLevelResource);
}

function isBestEffort(pod: PodSpec): boolean {
  const asks = (resources: ResourceRequirements | undefined): boolean =>
    [resources?.requests, resources?.limits].some((list) =>
      MANDATORY.some((resource) => amountOrZero(resource, own(list, resource) ?? 0) > 0),
    );
  const parts = pod.resources ? [pod] : [...pod.containers, ...(pod.initContainers ?? [])];
  return !parts.some(({ resources }) => asks(resources));
}

interface PodTerms {
  requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[];
  preferredDuringSchedulingIgnoredDuringExecution?: { podAffinityTerm?: PodAffinityTerm }[];
}

function looksAcrossNamespaces({ podAffinity, podAntiAffinity }: Affinity = {}): boolean {
  const termsIn = (rules: PodTerms = {}): (PodAffinityTerm | undefined)[] => [
    ...(rules.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(rules.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(({ podAffinityTerm }) => podAffinityTerm),
  ];
  return [...termsIn(podAffinity), ...termsIn(podAntiAffinity)].some(
    (term) => term?.namespaces?.length || term?.namespaceSelector,
  );
}

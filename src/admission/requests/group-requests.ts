import type {
  Admission,
  ClusterQueueSpec,
  PodSetAssignment,
  ResourceFlavor,
  ResourceGroup,
} from '../../api/kueue/index.ts';
import { type Amounts, formatAmount } from '../../api/quantity.ts';
import type { Policy } from '../catalog/catalog.ts';
import { flavorResourceOf, type Usage } from '../quota/quota-tree.ts';
import type { PodSetFlavors } from './pod-set-fits.ts';
import type { PodSetResources } from './pod-set-requests.ts';

interface NamedQueue {
  readonly name: string;
  readonly spec: ClusterQueueSpec;
}

/** What some pod sets need of one resource group. It is met by one flavor. */
export interface GroupRequest {
  readonly podSets: readonly PodSetResources[];
  readonly group: ResourceGroup;
  readonly amounts: Amounts;
}

export interface FlavorChoice {
  readonly request: GroupRequest;
  readonly flavor: ResourceFlavor;
}

/** The quota that all pods of a pod set take in a queue. */
export function totalsOf({ perPod, count }: PodSetResources, queue?: NamedQueue): Amounts {
  const totals: Amounts = new Map();
  for (const [resource, amount] of perPod) totals.set(resource, amount * count);
  return queue && groupOf(queue, 'pods') ? totals.set('pods', count) : totals;
}

type GroupRequests = readonly GroupRequest[] | { podSet: string; uncovered: string };

/** By the pod sets, for the last queue that was asked about. An edit to the queue gives it another spec. */
const known = new WeakMap<readonly PodSetResources[], { spec: ClusterQueueSpec; requests: GroupRequests }>();

/** The needs in the order in which they are met, or a resource that the queue has no quota for. */
export function groupRequestsOf(podSets: readonly PodSetResources[], queue: NamedQueue, policy: Policy): GroupRequests {
  const last = known.get(podSets);
  if (last?.spec === queue.spec) return last.requests;
  const requests = computeGroupRequests(podSets, queue, policy);
  known.set(podSets, { spec: queue.spec, requests });
  return requests;
}

function computeGroupRequests(
  podSets: readonly PodSetResources[],
  queue: NamedQueue,
  { config }: Policy,
): GroupRequests {
  const requests: GroupRequest[] = [];
  for (const together of Map.groupBy(podSets, (podSet) => podSet.group ?? podSet).values()) {
    const byGroup = new Map<ResourceGroup, Amounts>();
    for (const podSet of together) {
      for (const [resource, amount] of totalsOf(podSet, queue)) {
        const group = groupOf(queue, resource);
        if (!group && amount > 0 && config.resources.quotaCheckStrategy === 'BlockUndeclared') {
          return { podSet: podSet.name, uncovered: resource };
        }
        if (!group) continue;
        const amounts: Amounts = byGroup.get(group) ?? new Map();
        byGroup.set(group, amounts.set(resource, (amounts.get(resource) ?? 0) + amount));
      }
    }
    for (const group of queue.spec.resourceGroups ?? []) {
      const amounts = byGroup.get(group);
      if (amounts) requests.push({ podSets: together, group, amounts });
    }
  }
  return requests;
}

export function usageOfChoices(choices: readonly FlavorChoice[]): Usage {
  const usage: Usage = new Map();
  for (const { request, flavor } of choices) {
    for (const [resource, amount] of request.amounts) {
      const flavorResource = flavorResourceOf(flavor.metadata.name, resource);
      usage.set(flavorResource, (usage.get(flavorResource) ?? 0) + amount);
    }
  }
  return usage;
}

export function flavorsByPodSet(
  podSets: readonly PodSetResources[],
  choices: readonly FlavorChoice[],
): PodSetFlavors[] {
  return podSets.map((resources) => ({
    resources,
    flavors: choices.filter(({ request }) => request.podSets.includes(resources)).map(({ flavor }) => flavor),
  }));
}

export function admissionOf(
  queue: NamedQueue,
  podSets: readonly PodSetResources[],
  choices: readonly FlavorChoice[],
): Admission {
  const podSetAssignments = podSets.map((podSet) => {
    const assignment: PodSetAssignment = { name: podSet.name, count: podSet.count };
    for (const [resource, amount] of totalsOf(podSet, queue)) {
      const choice = choices.find(({ request }) => request.podSets.includes(podSet) && request.amounts.has(resource));
      if (!choice) continue;
      assignment.flavors ??= {};
      assignment.resourceUsage ??= {};
      assignment.flavors[resource] = choice.flavor.metadata.name;
      assignment.resourceUsage[resource] = formatAmount(resource, amount);
    }
    return assignment;
  });
  return { clusterQueue: queue.name, podSetAssignments };
}

function groupOf(queue: NamedQueue, resource: string): ResourceGroup | undefined {
  return queue.spec.resourceGroups?.find(({ coveredResources }) => coveredResources.includes(resource));
}

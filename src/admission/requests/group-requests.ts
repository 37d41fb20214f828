import type { Admission, PodSetAssignment, ResourceFlavor, ResourceGroup } from '../../api/kueue/index.ts';
import { type Amounts, formatAmount } from '../../api/quantity.ts';
import type { Policy } from '../catalog/catalog.ts';
import type { Queue } from '../queues/queue-info.ts';
import { pairOf, type Usage } from '../quota/quota-tree.ts';
import type { Choice } from './pod-set-fits.ts';
import type { PodSetDemand } from './pod-set-requests.ts';

/** What some pod sets need of one resource group. It is met by one flavor. */
export interface Need {
  readonly podSets: readonly PodSetDemand[];
  readonly group: ResourceGroup;
  readonly amounts: Amounts;
}

export interface Pick {
  readonly need: Need;
  readonly flavor: ResourceFlavor;
}

/** The quota that all pods of a pod set take in a queue. */
export function totalsOf({ perPod, count }: PodSetDemand, queue?: Queue): Amounts {
  const totals: Amounts = new Map();
  for (const [resource, amount] of perPod) totals.set(resource, amount * count);
  return queue && groupOf(queue, 'pods') ? totals.set('pods', count) : totals;
}

type Needs = readonly Need[] | { podSet: string; uncovered: string };

/** A demand is worked out anew after every reconfiguration, so what is kept under it cannot go stale. */
const known = new WeakMap<readonly PodSetDemand[], { queue: Queue; needs: Needs }>();

/** The needs in the order in which they are met, or a resource that the queue has no quota for. */
export function needsOf(podSets: readonly PodSetDemand[], queue: Queue, policy: Policy): Needs {
  const last = known.get(podSets);
  if (last?.queue === queue) return last.needs;
  const needs = computeNeeds(podSets, queue, policy);
  known.set(podSets, { queue, needs });
  return needs;
}

function computeNeeds(podSets: readonly PodSetDemand[], queue: Queue, { config }: Policy): Needs {
  const needs: Need[] = [];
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
      if (amounts) needs.push({ podSets: together, group, amounts });
    }
  }
  return needs;
}

export function usageOfPicks(picks: readonly Pick[]): Usage {
  const usage: Usage = new Map();
  for (const { need, flavor } of picks) {
    for (const [resource, amount] of need.amounts) {
      const pair = pairOf(flavor.metadata.name, resource);
      usage.set(pair, (usage.get(pair) ?? 0) + amount);
    }
  }
  return usage;
}

export function choicesOf(podSets: readonly PodSetDemand[], picks: readonly Pick[]): Choice[] {
  return podSets.map((demand) => ({
    demand,
    flavors: picks.filter(({ need }) => need.podSets.includes(demand)).map(({ flavor }) => flavor),
  }));
}

export function admissionOf(queue: Queue, podSets: readonly PodSetDemand[], picks: readonly Pick[]): Admission {
  const podSetAssignments = podSets.map((podSet) => {
    const assignment: PodSetAssignment = { name: podSet.name, count: podSet.count };
    for (const [resource, amount] of totalsOf(podSet, queue)) {
      const pick = picks.find(({ need }) => need.podSets.includes(podSet) && need.amounts.has(resource));
      if (!pick) continue;
      assignment.flavors = { ...assignment.flavors, [resource]: pick.flavor.metadata.name };
      assignment.resourceUsage = { ...assignment.resourceUsage, [resource]: formatAmount(resource, amount) };
    }
    return assignment;
  });
  return { clusterQueue: queue.name, podSetAssignments };
}

function groupOf(queue: Queue, resource: string): ResourceGroup | undefined {
  return queue.spec.resourceGroups?.find(({ coveredResources }) => coveredResources.includes(resource));
}

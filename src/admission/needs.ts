import type { Admission, ResourceFlavor, ResourceGroup } from '../api/kueue/index.ts';
import { type Amounts, formatAmounts } from '../api/quantity.ts';
import type { Policy } from './catalog.ts';
import type { PodSetDemand } from './demand.ts';
import type { Choice } from './node-check.ts';
import type { Queue } from './queue.ts';
import { pairOf, type Usage } from './quota-tree.ts';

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

/** The needs in the order in which they are met, or a resource that the queue has no quota for. */
export function needsOf(
  podSets: readonly PodSetDemand[],
  queue: Queue,
  { config }: Policy,
): Need[] | { podSet: string; uncovered: string } {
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
    const flavors = new Map<string, string>();
    const totals = totalsOf(podSet, queue);
    for (const resource of totals.keys()) {
      const pick = picks.find(({ need }) => need.podSets.includes(podSet) && need.amounts.has(resource));
      if (pick) flavors.set(resource, pick.flavor.metadata.name);
      else totals.delete(resource);
    }
    const assigned = totals.size > 0 && { flavors: Object.fromEntries(flavors), resourceUsage: formatAmounts(totals) };
    return { name: podSet.name, count: podSet.count, ...assigned };
  });
  return { clusterQueue: queue.name, podSetAssignments };
}

function groupOf(queue: Queue, resource: string): ResourceGroup | undefined {
  return queue.spec.resourceGroups?.find(({ coveredResources }) => coveredResources.includes(resource));
}

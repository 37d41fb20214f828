/** What ClusterQueues, Cohorts and LocalQueues have in common. */
import { z } from 'zod';
import { atomicList, dnsSubdomain, int32, int64, keyedList, quantity, rules, text } from './fields.ts';

const resourceQuota = z.object({
  name: text.describe('The resource, such as cpu.'),
  nominalQuota: quantity.describe('How much is guaranteed.'),
  borrowingLimit: quantity.optional().describe('The most that may be borrowed on top; no limit if left out.'),
  lendingLimit: quantity.optional().describe('The most that others may borrow while it is idle; all if left out.'),
});

const flavorQuotas = z.object({
  name: dnsSubdomain.describe('The ResourceFlavor.'),
  resources: keyedList(resourceQuota, 'name')
    .min(1)
    .max(64)
    .describe('One quota per covered resource, in their order.'),
});

const resourceGroup = z
  .object({
    coveredResources: atomicList(text)
      .min(1)
      .max(64)
      .describe('Resources that a pod set takes from one flavor together.'),
    flavors: keyedList(flavorQuotas, 'name')
      .min(1)
      .max(64)
      .describe('The flavors on offer, in the order they are tried.'),
  })
  .meta(
    rules({
      'each flavor needs exactly one quota per covered resource':
        'self.flavors.all(flavor, size(self.coveredResources) == size(flavor.resources))',
    }),
  );

export type ResourceGroup = z.input<typeof resourceGroup>;

export const resourceGroups = atomicList(resourceGroup)
  .max(16)
  .optional()
  .describe('Quotas by flavor. A resource or a flavor belongs to one group only.');

export const fairSharing = z
  .object({ weight: quantity.default(1).describe('The claim on shared quota, relative to its peers. 0 comes last.') })
  .optional()
  .describe('Settings for fair sharing.');

export const weightedShare = int64.describe('The share in use, divided by the weight. The lowest is served first.');

export const fairSharingStatus = z.object({ weightedShare }).optional().describe('The standing under fair sharing.');

export const stopPolicy = z
  .enum(['None', 'Hold', 'HoldAndDrain'])
  .default('None')
  .describe('Hold stops admission. HoldAndDrain also evicts what is admitted.');

export const resourceUsage = z.object({
  name: text.describe('The resource.'),
  total: quantity.optional().describe('How much is taken.'),
});

/** The counts and totals in the status of a queue. */
export function queueUsage<R extends z.ZodType<unknown, { name: string }>>(resource: R) {
  const flavor = z.object({
    name: dnsSubdomain.describe('The ResourceFlavor.'),
    resources: keyedList<R>(resource, 'name').max(64).describe('The amounts by resource.'),
  });
  const flavors = keyedList(flavor, 'name').max(64).optional();
  return {
    pendingWorkloads: int32.optional().describe('How many Workloads wait for quota.'),
    reservingWorkloads: int32.optional().describe('How many Workloads hold quota.'),
    admittedWorkloads: int32.optional().describe('How many Workloads are admitted and unfinished.'),
    flavorsReservation: flavors.describe('The quota taken by all Workloads that hold any.'),
    flavorsUsage: flavors.describe('The quota taken by admitted Workloads.'),
  };
}

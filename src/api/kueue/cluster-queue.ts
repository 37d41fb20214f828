import { z } from 'zod';
import type { KubeObject } from '../meta.ts';
import type { KindDefinition } from './definition.ts';
import { conditions, dnsSubdomain, int32, keyedList, labelSelector, quantity, rules, setOf, text } from './fields.ts';
import { fairSharing, fairSharingStatus, queueUsage, resourceGroups, resourceUsage, stopPolicy } from './quota.ts';
import { CLUSTER_QUEUES } from './resources.ts';

const search = z.enum(['MayStopSearch', 'TryNextFlavor']);

const flavorFungibility = z
  .object({
    whenCanBorrow: search.default('MayStopSearch').describe('Whether to settle for a flavor that needs borrowing.'),
    whenCanPreempt: search.default('TryNextFlavor').describe('Whether to settle for a flavor that needs preemption.'),
    preference: z
      .enum(['BorrowingOverPreemption', 'PreemptionOverBorrowing'])
      .optional()
      .describe('Which to choose once every flavor has been tried.'),
  })
  .meta(
    rules({
      'preference needs whenCanBorrow and whenCanPreempt to be TryNextFlavor':
        "!has(self.preference) || [self.whenCanBorrow, self.whenCanPreempt].all(when, when == 'TryNextFlavor')",
    }),
  );

const preemption = z
  .object({
    withinClusterQueue: z
      .enum(['Never', 'LowerPriority', 'LowerOrNewerEqualPriority'])
      .default('Never')
      .describe('Which Workloads of this queue may be preempted.'),
    reclaimWithinCohort: z
      .enum(['Never', 'LowerPriority', 'Any'])
      .default('Never')
      .describe('Which Workloads of borrowing queues may be preempted to get nominal quota back.'),
    borrowWithinCohort: z
      .object({
        policy: z.enum(['Never', 'LowerPriority']).default('Never').describe('Which Workloads may be preempted.'),
        maxPriorityThreshold: int32.optional().describe('The highest priority that such a victim may have.'),
      })
      .prefault({})
      .describe('Preemption in other queues by a Workload that has to borrow.'),
  })
  .meta(
    rules({
      'borrowWithinCohort needs a reclaimWithinCohort other than Never':
        "self.reclaimWithinCohort != 'Never' || !has(self.borrowWithinCohort) || self.borrowWithinCohort.policy == 'Never'",
    }),
  );

const admissionCheckRule = z.object({
  name: text.min(1).max(316).describe('The AdmissionCheck.'),
  onFlavors: setOf(dnsSubdomain).max(64).optional().describe('The flavors it applies to; all if empty.'),
});

const migration = z.object({
  mode: z
    .enum(['TryPreferredFlavors', 'RetainFirstAdmission'])
    .meta({ maxLength: 253 })
    .describe('Whether a running Workload moves to a better flavor.'),
  constraints: z
    .object({ lastAcceptableFlavorName: dnsSubdomain.optional().describe('The worst flavor worth moving to.') })
    .optional()
    .describe('Limits on moving.'),
});

const spec = z
  .object({
    resourceGroups,
    cohortName: dnsSubdomain.optional().describe('The Cohort within which this queue lends and borrows.'),
    queueingStrategy: z
      .enum(['StrictFIFO', 'BestEffortFIFO'])
      .default('BestEffortFIFO')
      .describe('Under StrictFIFO a waiting Workload blocks those behind it; under BestEffortFIFO they may pass.'),
    namespaceSelector: labelSelector
      .optional()
      .describe('The namespaces that may use this queue: all if {}, none if left out.'),
    flavorFungibility: flavorFungibility.prefault({}).describe('When to go on to the next flavor.'),
    preemption: preemption.prefault({}).describe('Whom a waiting Workload may evict.'),
    admissionChecksStrategy: z
      .object({ admissionChecks: keyedList(admissionCheckRule, 'name').min(1).max(64).describe('The checks to run.') })
      .optional()
      .describe('Checks that a Workload must pass after it gets quota and before it starts.'),
    stopPolicy,
    fairSharing,
    admissionScope: z
      .object({
        admissionMode: z
          .enum(['UsageBasedAdmissionFairSharing', 'NoAdmissionFairSharing'])
          .describe('Whether LocalQueues that have used less go first.'),
      })
      .optional()
      .describe('How the LocalQueues of this queue share it.'),
    concurrentAdmissionPolicy: z
      .object({ migration: migration.describe('What happens when a better flavor frees up.') })
      .optional()
      .describe('Lets a Workload wait for several flavors at once. Cannot be changed.'),
  })
  .meta(
    rules({
      'borrowingLimit needs cohortName':
        'has(self.cohortName) || !has(self.resourceGroups) || ' +
        '!self.resourceGroups.exists(group, group.flavors.exists(flavor, flavor.resources.exists(quota, has(quota.borrowingLimit))))',
    }),
  );

const status = z.object({
  conditions: conditions.optional().describe('Active says whether the queue admits, and if not, why.'),
  ...queueUsage(resourceUsage.extend({ borrowed: quantity.optional().describe('The part above the nominal quota.') })),
  fairSharing: fairSharingStatus,
});

export type ClusterQueueSpec = z.input<typeof spec>;
export type ClusterQueueStatus = z.input<typeof status>;

export interface ClusterQueue extends KubeObject {
  spec?: ClusterQueueSpec;
  status?: ClusterQueueStatus;
}

export const clusterQueueDefinition: KindDefinition = {
  resource: CLUSTER_QUEUES,
  shortNames: ['cq'],
  schema: z
    .object({
      spec: spec.optional().describe('Quotas and policies.'),
      status: status.optional().describe('What waits and what is in use.'),
    })
    .describe('A pool of quota, and the rules by which Workloads get it.'),
  columns: [
    { name: 'Cohort', type: 'string', jsonPath: '.spec.cohortName', description: 'Where it lends and borrows' },
    { name: 'Strategy', type: 'string', jsonPath: '.spec.queueingStrategy', description: 'Queue order', priority: 1 },
    { name: 'Pending Workloads', type: 'integer', jsonPath: '.status.pendingWorkloads', description: 'Waiting' },
    {
      name: 'Admitted Workloads',
      type: 'integer',
      jsonPath: '.status.admittedWorkloads',
      description: 'Admitted and unfinished',
      priority: 1,
    },
  ],
};

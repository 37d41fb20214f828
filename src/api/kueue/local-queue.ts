import { z } from 'zod';
import type { KubeObject } from '../meta.ts';
import type { KindDefinition } from './definition.ts';
import { conditions, dnsSubdomain, IMMUTABLE, resourceList, time } from './fields.ts';
import { fairSharing, queueUsage, resourceUsage, stopPolicy, weightedShare } from './quota.ts';
import { LOCAL_QUEUES } from './resources.ts';

const spec = z.object({
  clusterQueue: dnsSubdomain.meta(IMMUTABLE).optional().describe('The ClusterQueue that this queue feeds.'),
  stopPolicy,
  fairSharing,
});

const pastUsage = z.object({
  consumedResources: resourceList.describe('Usage averaged over time, with older usage counting less.'),
  lastUpdate: time.describe('When the average was last taken.'),
});

const status = z.object({
  conditions: conditions.optional().describe('Active says whether the queue admits, and if not, why.'),
  ...queueUsage(resourceUsage),
  fairSharing: z
    .object({ weightedShare, admissionFairSharingStatus: pastUsage.optional().describe('Past usage.') })
    .optional()
    .describe('The standing under fair sharing.'),
});

export type LocalQueueStatus = z.input<typeof status>;

export interface LocalQueue extends KubeObject {
  spec?: z.input<typeof spec>;
  status?: LocalQueueStatus;
}

export const localQueueDefinition: KindDefinition = {
  resource: LOCAL_QUEUES,
  shortNames: ['queue', 'queues', 'lq'],
  schema: z
    .object({
      spec: spec.optional().describe('Where the queue leads.'),
      status: status.optional().describe('What waits and what is in use.'),
    })
    .describe("A namespace's way into a ClusterQueue. Jobs name it in the label kueue.x-k8s.io/queue-name."),
  columns: [
    { name: 'ClusterQueue', type: 'string', jsonPath: '.spec.clusterQueue', description: 'The queue it feeds' },
    { name: 'Pending Workloads', type: 'integer', jsonPath: '.status.pendingWorkloads', description: 'Waiting' },
    {
      name: 'Admitted Workloads',
      type: 'integer',
      jsonPath: '.status.admittedWorkloads',
      description: 'Admitted and unfinished',
    },
  ],
};

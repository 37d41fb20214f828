import { z } from 'zod';
import {
  atomicList,
  conditions,
  dnsLabel,
  dnsSubdomain,
  int32,
  keyedList,
  resourceList,
  rules,
  text,
  textMap,
  time,
  tolerations,
} from './fields.ts';
import { topologyAssignment } from './topology-assignment.ts';

export const MAX_POD_SETS = 18;

const podSetName = dnsLabel.describe('The pod set.');
const count = int32.min(0);

const podSetAssignment = z.object({
  name: dnsLabel.default('main').describe('The pod set.'),
  count: count.optional().describe('How many of its pods were admitted.'),
  flavors: z.record(text, dnsSubdomain).optional().describe('The flavor given for each resource.'),
  resourceUsage: resourceList.optional().describe('The quota taken by all these pods together.'),
  topologyAssignment: topologyAssignment.optional().describe('Where the pods go, on a flavor with a Topology.'),
  delayedTopologyRequest: z
    .enum(['Pending', 'Ready'])
    .meta({ maxLength: 7 })
    .optional()
    .describe('Pending while placement waits for nodes to be provisioned.'),
});

const admission = z.object({
  clusterQueue: dnsSubdomain.optional().describe('The ClusterQueue whose quota is held.'),
  podSetAssignments: keyedList(podSetAssignment, 'name')
    .max(MAX_POD_SETS)
    .optional()
    .describe('What each pod set was given.'),
});

const podSetUpdate = z.object({
  name: podSetName,
  labels: textMap.optional().describe('Labels to add to the pods.'),
  annotations: textMap.optional().describe('Annotations to add to the pods.'),
  nodeSelector: textMap.optional().describe('Node selector entries to add to the pods.'),
  tolerations: tolerations.optional().describe('Tolerations to add to the pods.'),
});

const admissionCheckState = z.object({
  name: text.min(1).max(316).describe('The AdmissionCheck.'),
  state: z
    .enum(['Pending', 'Ready', 'Retry', 'Rejected'])
    .describe('Ready lets the Workload start, Retry requeues it and Rejected deactivates it.'),
  message: text.max(32768).describe('Why, for people.'),
  lastTransitionTime: time.describe('When the state last changed.'),
  requeueAfterSeconds: count.optional().describe('With Retry, how long to wait before queueing again.'),
  retryCount: count.optional().describe('How often the check has asked for a retry.'),
  podSetUpdates: atomicList(podSetUpdate)
    .max(MAX_POD_SETS)
    .optional()
    .describe('Changes to make to the pods when they start.'),
});

const reclaimablePod = z.object({
  name: podSetName,
  count: count.describe('How many of its pods need no quota any more.'),
});

const resourceRequest = z.object({
  name: podSetName,
  resources: resourceList.optional().describe('What all its pods ask for together.'),
});

const requeueState = z.object({
  count: count.optional().describe('How often the Workload has been requeued with a back-off.'),
  requeueAt: time.optional().describe('When it may queue again.'),
});

const evictionCount = z.object({
  reason: text.max(316).describe('The reason of the Evicted condition.'),
  underlyingCause: text.max(316).describe('The cause in more detail, or empty.'),
  count: count.describe('How often it happened.'),
});

const preemptionGateState = z.object({
  name: text.min(1).max(63).describe('The gate.'),
  position: z.enum(['Closed', 'Open']).describe('While a gate is closed, the Workload preempts nobody.'),
  lastTransitionTime: time.describe('When the position last changed.'),
});

export const workloadStatus = z
  .object({
    conditions: conditions
      .optional()
      .describe('Where the Workload stands and why: QuotaReserved, NodesFit, Admitted, Evicted, Finished and others.'),
    admission: admission.optional().describe('The quota that the Workload holds.'),
    admissionChecks: keyedList(admissionCheckState, 'name').max(8).optional().describe('The checks that it must pass.'),
    reclaimablePods: keyedList(reclaimablePod, 'name')
      .max(MAX_POD_SETS)
      .optional()
      .describe('Pods whose quota has been given back early.'),
    resourceRequests: keyedList(resourceRequest, 'name')
      .max(MAX_POD_SETS)
      .optional()
      .describe('The quota that a waiting Workload needs.'),
    requeueState: requeueState.optional().describe('The back-off after an eviction.'),
    accumulatedPastExecutionTimeSeconds: int32
      .optional()
      .describe('The time spent admitted before the present admission.'),
    schedulingStats: z
      .object({
        evictions: keyedList(evictionCount, 'reason', 'underlyingCause')
          .max(256)
          .optional()
          .describe('Evictions by cause.'),
      })
      .optional()
      .describe("Counts over the Workload's life."),
    unhealthyNodes: keyedList(z.object({ name: text.max(63).describe('The node.') }), 'name')
      .max(8)
      .optional()
      .describe('Assigned nodes that have failed and need replacing.'),
    preemptionGates: keyedList(preemptionGateState, 'name')
      .max(8)
      .optional()
      .describe('The position of each preemption gate.'),
    nominatedClusterNames: atomicList(text.max(256))
      .max(20)
      .optional()
      .describe('With several clusters, those that may run the Workload.'),
    clusterName: text.max(256).optional().describe('With several clusters, the one that runs the Workload.'),
  })
  .meta(
    rules({
      'clusterName can be set or removed, but not changed':
        '!has(self.clusterName) || !has(oldSelf.clusterName) || self.clusterName == oldSelf.clusterName',
      'nominatedClusterNames must be empty while clusterName is set':
        '!has(self.clusterName) || !has(self.nominatedClusterNames) || size(self.nominatedClusterNames) == 0',
    }),
  );

export type WorkloadStatus = z.input<typeof workloadStatus>;
export type Admission = z.input<typeof admission>;
export type PodSetAssignment = z.input<typeof podSetAssignment>;
export type AdmissionCheckState = z.input<typeof admissionCheckState>;
export type PodSetUpdate = z.input<typeof podSetUpdate>;
export type ReclaimablePod = z.input<typeof reclaimablePod>;

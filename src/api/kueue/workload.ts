import { z } from 'zod';
import type { PodTemplate } from '../core.ts';
import type { KubeObject } from '../meta.ts';
import type { KindDefinition } from './definition.ts';
import { atomicList, dnsLabel, dnsSubdomain, int32, keyedList, rules, text, textMap, unchanged } from './fields.ts';
import { WORKLOADS } from './resources.ts';
import { MAX_POD_SETS, type WorkloadStatus, workloadStatus } from './workload-status.ts';

/**
 * The pod spec is opaque to the API server, so that it keeps the fields of any Kubernetes version and does not
 * walk a large schema on each write. The type holds only once `validatePodTemplate` has passed.
 */
const template = z.object({
  metadata: z
    .object({
      name: text.optional().describe('The name in the template.'),
      namespace: text.optional().describe('The namespace in the template.'),
      labels: textMap.optional().describe("The pods' labels."),
      annotations: textMap.optional().describe("The pods' annotations."),
      finalizers: z.array(text).optional().describe("The pods' finalizers."),
    })
    .optional()
    .describe("The pods' metadata."),
  spec: z
    .looseObject({})
    .meta({ 'x-kubernetes-preserve-unknown-fields': true })
    .optional()
    .describe('A pod spec; see `kubectl explain pod.spec`.'),
}) as z.ZodType as z.ZodType<PodTemplate, PodTemplate>;

const level = text.max(63);

const sliceConstraint = z.object({
  topology: level.min(1).describe('The level at which a slice must lie within one domain.'),
  size: int32.min(1).describe('The pods in a slice.'),
});

const topologyRequest = z.object({
  required: level.optional().describe('The level at which all pods must lie within one domain.'),
  preferred: level.optional().describe('The level at which all pods should lie within one domain.'),
  unconstrained: z.boolean().optional().describe('Place the pods wherever there is room.'),
  podIndexLabel: text.max(317).optional().describe('The pod label that holds its rank.'),
  subGroupIndexLabel: text.max(317).optional().describe("The pod label that holds its subgroup's index."),
  subGroupCount: int32.optional().describe('How many subgroups there are.'),
  podSetGroupName: text.max(256).optional().describe('Pod sets with the same group name share a flavor and a domain.'),
  podSetSliceRequiredTopology: level.optional().describe('The level at which a slice must lie within one domain.'),
  podSetSliceSize: int32.optional().describe('The pods in a slice.'),
  podsetSliceRequiredTopologyConstraints: atomicList(sliceConstraint)
    .max(3)
    .optional()
    .describe('Slices within slices, widest first.'),
});

const podSet = z
  .object({
    name: dnsLabel.default('main').describe('A name that is unique in the Workload.'),
    count: int32.min(0).default(1).describe('How many pods run at once.'),
    minCount: int32.min(1).optional().describe('The fewest pods worth starting when quota is short.'),
    template: template.describe('What the pods look like.'),
    topologyRequest: topologyRequest.optional().describe('How close together the pods must be.'),
  })
  .meta(rules({ 'minCount cannot exceed count': '!has(self.minCount) || self.count >= self.minCount' }));

const priorityClassRef = z
  .object({
    group: z.enum(['kueue.x-k8s.io', 'scheduling.k8s.io']).describe('The API group of the class.'),
    kind: z.enum(['WorkloadPriorityClass', 'PriorityClass']).describe('Its kind.'),
    name: dnsSubdomain.min(1).describe('Its name.'),
  })
  .meta(
    rules({
      'WorkloadPriorityClass is in group kueue.x-k8s.io, and PriorityClass in scheduling.k8s.io':
        "(self.kind == 'PriorityClass') == (self.group == 'scheduling.k8s.io')",
    }),
  );

const spec = z
  .object({
    podSets: keyedList(podSet, 'name')
      .min(1)
      .max(MAX_POD_SETS)
      .optional()
      .describe('Groups of identical pods, all admitted together.'),
    queueName: dnsSubdomain.optional().describe('The LocalQueue to wait in.'),
    priority: int32.optional().describe('Higher goes first.'),
    priorityClassRef: priorityClassRef.optional().describe('The class that the priority comes from.'),
    active: z.boolean().default(true).describe('False evicts the Workload and keeps it out of the queue.'),
    maximumExecutionTimeSeconds: int32
      .min(1)
      .optional()
      .describe('The Workload is deactivated after being admitted this long in all.'),
    preemptionGates: keyedList(z.object({ name: text.min(1).max(63).describe('The gate.') }), 'name')
      .max(8)
      .optional()
      .describe('Gates that must open before the Workload may preempt.'),
  })
  .meta(rules({ 'priorityClassRef needs priority': 'has(self.priority) || !has(self.priorityClassRef)' }));

function lacks(object: 'self' | 'oldSelf', type: string): string {
  const list = `${object}.status.conditions`;
  return `!(has(${object}.status) && has(${list}) && ${list}.exists(c, c.type == '${type}' && c.status == 'True'))`;
}

/** These run on every status write, so each starts with the test that settles such a write and scans conditions last. */
const lifecycleRules = rules({
  'status.admission needs one assignment per pod set while quota is reserved': [
    '!has(self.status) || !has(self.status.admission)',
    'size(self.status.admission.podSetAssignments) == size(self.spec.podSets)',
    lacks('self', 'QuotaReserved'),
  ].join(' || '),
  'while quota is reserved, spec.priorityClassRef can only change from one WorkloadPriorityClass to another': [
    unchanged('spec.priorityClassRef'),
    lacks('oldSelf', 'QuotaReserved'),
    "[self, oldSelf].all(w, has(w.spec.priorityClassRef) && w.spec.priorityClassRef.kind == 'WorkloadPriorityClass')",
  ].join(' || '),
  'spec.queueName cannot change while quota is reserved': [
    unchanged('spec.queueName'),
    lacks('oldSelf', 'QuotaReserved'),
    lacks('self', 'QuotaReserved'),
  ].join(' || '),
  'spec.maximumExecutionTimeSeconds cannot change while the Workload is admitted': [
    unchanged('spec.maximumExecutionTimeSeconds'),
    lacks('oldSelf', 'Admitted'),
    lacks('self', 'Admitted'),
  ].join(' || '),
});

export type PodSet = z.input<typeof podSet>;
export type WorkloadSpec = z.input<typeof spec>;

export interface Workload extends KubeObject {
  spec: WorkloadSpec;
  status?: WorkloadStatus;
}

function conditionPath(type: string, field: string): string {
  return `.status.conditions[?(@.type=='${type}')].${field}`;
}

export const workloadDefinition: KindDefinition = {
  resource: WORKLOADS,
  shortNames: ['kwl', 'kueueworkload', 'kueueworkloads'],
  schema: z
    .object({
      spec: spec.optional().describe('What the job needs.'),
      status: workloadStatus.optional().describe('What it was given, or why it waits.'),
    })
    .meta(lifecycleRules)
    .describe("A job's request for quota and nodes: the unit that is queued, admitted and evicted."),
  selectableFields: ['.status.admission.clusterQueue'],
  columns: [
    { name: 'Queue', type: 'string', jsonPath: '.spec.queueName', description: 'The LocalQueue' },
    {
      name: 'Reserved in',
      type: 'string',
      jsonPath: '.status.admission.clusterQueue',
      description: 'Whose quota it holds',
    },
    {
      name: 'Fit',
      type: 'string',
      jsonPath: conditionPath('NodesFit', 'reason'),
      description: 'Whether the nodes have room',
    },
    {
      name: 'Admitted',
      type: 'string',
      jsonPath: conditionPath('Admitted', 'status'),
      description: 'Whether it may run',
    },
    {
      name: 'Finished',
      type: 'string',
      jsonPath: conditionPath('Finished', 'status'),
      description: 'Whether it has ended',
    },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp', description: 'Time since creation' },
    {
      name: 'Estimate',
      type: 'string',
      jsonPath: conditionPath('StartEstimated', 'message'),
      description: 'When it should start',
      priority: 1,
    },
    {
      name: 'Message',
      type: 'string',
      jsonPath: conditionPath('QuotaReserved', 'message'),
      description: 'Why it waits, or what it was given',
      priority: 1,
    },
  ],
};

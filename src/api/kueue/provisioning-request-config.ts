import { z } from 'zod';
import type { KubeObject } from '../meta.ts';
import type { KindDefinition } from './definition.ts';
import { dnsSubdomain, int32, keyedList, labelKey, setOf, text } from './fields.ts';
import { PROVISIONING_REQUEST_CONFIGS } from './resources.ts';

const RETRY = { backoffLimitCount: 3, backoffBaseSeconds: 60, backoffMaxSeconds: 1800 };

const retryStrategy = z.object({
  backoffLimitCount: int32.default(RETRY.backoffLimitCount).describe('Retries before the Workload is deactivated.'),
  backoffBaseSeconds: int32.default(RETRY.backoffBaseSeconds).describe('The first wait, which doubles each time.'),
  backoffMaxSeconds: int32.default(RETRY.backoffMaxSeconds).describe('The longest wait.'),
});

const selectorFromDetail = z.object({
  key: labelKey.min(1).max(317).describe('The node label to select on.'),
  valueFromProvisioningClassDetail: text
    .min(1)
    .max(32768)
    .describe("The key in the request's provisioningClassDetails that holds the label's value."),
});

const spec = z.object({
  provisioningClassName: dnsSubdomain.min(1).describe('The provisioning class to ask the autoscaler for.'),
  parameters: z
    .record(text, text.max(255))
    .meta({ maxProperties: 100 })
    .optional()
    .describe('Settings passed on in each request.'),
  managedResources: setOf(text)
    .max(100)
    .optional()
    .describe('Only pod sets that request one of these are provisioned for; all are if empty.'),
  retryStrategy: retryStrategy.default(RETRY).describe('How a failed request is retried.'),
  podSetUpdates: z
    .object({
      nodeSelector: keyedList(selectorFromDetail, 'key').max(8).optional().describe('Node selector entries to add.'),
    })
    .optional()
    .describe('Changes that send the pods to the new nodes.'),
  podSetMergePolicy: z
    .enum(['IdenticalPodTemplates', 'IdenticalWorkloadSchedulingRequirements'])
    .optional()
    .describe('Which pod sets are asked for as one; none if left out.'),
});

const schema = z
  .object({ spec: spec.optional().describe('What to ask for.') })
  .describe('The settings of an AdmissionCheck that asks an autoscaler for nodes.');

export interface ProvisioningRequestConfig extends KubeObject, z.input<typeof schema> {}

export const provisioningRequestConfigDefinition: KindDefinition = {
  resource: PROVISIONING_REQUEST_CONFIGS,
  shortNames: ['prc'],
  schema,
};

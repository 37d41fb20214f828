import { z } from 'zod';
import type { KubeObject } from '../meta.ts';
import type { KindDefinition } from './definition.ts';
import { dnsSubdomain } from './fields.ts';
import { fairSharing, fairSharingStatus, resourceGroups } from './quota.ts';
import { COHORTS } from './resources.ts';

const spec = z.object({
  parentName: dnsSubdomain.optional().describe('The Cohort above this one; a root has none.'),
  resourceGroups,
  fairSharing,
});

const schema = z
  .object({
    spec: spec.optional().describe("The Cohort's place in the tree, and quota that it adds to its members'."),
    status: z.object({ fairSharing: fairSharingStatus }).optional().describe('What is in use.'),
  })
  .describe('A group of ClusterQueues and other Cohorts that lend each other idle quota.');

export interface Cohort extends KubeObject, z.input<typeof schema> {}

export const cohortDefinition: KindDefinition = { resource: COHORTS, shortNames: ['co'], schema };
